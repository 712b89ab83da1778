use attestor_sdk::json::{FieldError, Fields, Value};
use attestor_sdk::{Action, Check, Description, Objection, Observation};

pub struct Required;

#[cfg(target_arch = "wasm32")]
attestor_sdk::export_check!(Required);

impl Check for Required {
    fn describe() -> Description {
        Description::of_check("plugin-name", "0.1.0")
            .with_code("argument_missing", "The action lacks an argument that it needs.", "")
    }

    fn check_settings(settings: Fields) -> Result<(), FieldError> {
        let settings = settings.only(&["required"])?;
        settings.required("required", settings.text("required")?).map(drop)
    }

    /// Each observation's `data` is what the connector read, as JSON text.
    fn review(action: &Action, _: &[Observation], settings: Option<&Value>) -> Vec<Objection> {
        let key = settings.and_then(|it| it.get("required")?.as_str()).unwrap_or_default();
        match action.argument(key) {
            Some(_) => Vec::new(),
            None => vec![Objection::violation("argument_missing", format!("It has no `{key}`."))],
        }
    }
}
