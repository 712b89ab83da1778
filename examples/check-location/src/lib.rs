//! A check that a work order says where the work is.

use attestor_sdk::json::Value;
use attestor_sdk::{Action, Check, Description, Objection, Observation};

pub struct Location;

#[cfg(target_arch = "wasm32")]
attestor_sdk::export_check!(Location);

impl Check for Location {
    fn describe() -> Description {
        Description::of_check("location", "1.0.0").with_code(
            "location_missing",
            "The work order has no location.",
            "Ask where the work is, and correct the order.",
        )
    }

    fn review(action: &Action, _: &[Observation], _: Option<&Value>) -> Vec<Objection> {
        match action.argument("location") {
            Some(Value::String(place)) if !place.trim().is_empty() => Vec::new(),
            _ => vec![Objection::violation("location_missing", "The work order has no location.")],
        }
    }
}
