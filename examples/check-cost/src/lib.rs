//! A check that a work order costs no more than a limit.

use attestor_sdk::json::{FieldError, Fields, Value};
use attestor_sdk::{Action, Check, Description, Objection, Observation};

pub struct Cost;

#[cfg(target_arch = "wasm32")]
attestor_sdk::export_check!(Cost);

impl Check for Cost {
    fn describe() -> Description {
        Description::of_check("cost", "1.0.0")
            .with_code(
                "cost_over_limit",
                "The work order costs more than the limit.",
                "Have it approved, or cancel it.",
            )
            .with_code("cost_unknown", "The work order's cost cannot be read.", "")
    }

    fn check_settings(settings: Fields) -> Result<(), FieldError> {
        let settings = settings.only(&["limit_cents"])?;
        settings.required("limit_cents", settings.count("limit_cents")?).map(drop)
    }

    fn review(action: &Action, _: &[Observation], settings: Option<&Value>) -> Vec<Objection> {
        let limit = settings.and_then(|it| it.get("limit_cents")?.as_u64()).unwrap_or(0);
        match action.argument("cost_cents").and_then(|it| it.as_u64()) {
            Some(cost) if cost <= limit => Vec::new(),
            Some(cost) => vec![Objection::violation(
                "cost_over_limit",
                format!("It costs {cost} cents, and the limit is {limit}."),
            )],
            None => vec![Objection::gap("cost_unknown", "Its `cost_cents` is not a whole number.")],
        }
    }
}
