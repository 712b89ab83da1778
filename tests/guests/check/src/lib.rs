//! A check that does what its `does` setting says.

use attestor_sdk::json::{FieldError, Fields, Value};
use attestor_sdk::{Action, Check, Description, Level, Objection, ObjectionClass, Observation};

pub struct Unruly;

#[cfg(target_arch = "wasm32")]
attestor_sdk::export_check!(Unruly);

impl Check for Unruly {
    fn describe() -> Description {
        Description::new("unruly-check", "1.0.0", Level::L0).with_code(
            "objected",
            "The check objected.",
            "",
        )
    }

    fn check_settings(settings: Fields) -> Result<(), FieldError> {
        settings.only(&["does"]).map(drop)
    }

    fn review(
        _: &Action,
        observations: &[Observation],
        settings: Option<&Value>,
    ) -> Vec<Objection> {
        let class = match settings.and_then(|it| it.get("does")?.as_str()) {
            Some("gap") => ObjectionClass::Gap,
            Some("violation") => ObjectionClass::Violation,
            Some("trap") => std::process::abort(),
            _ => ObjectionClass::Note,
        };
        let message = observations.iter().filter_map(|it| it.data.as_deref()).collect();
        vec![Objection { class, code: "objected".to_owned(), message }]
    }
}
