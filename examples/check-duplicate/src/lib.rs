//! A check that no earlier work order at the same place asks for the same task.

use attestor_sdk::json::{self, Value};
use attestor_sdk::{Action, Check, Description, Objection, Observation};

pub struct Duplicate;

#[cfg(target_arch = "wasm32")]
attestor_sdk::export_check!(Duplicate);

impl Check for Duplicate {
    fn describe() -> Description {
        Description::of_check("duplicate", "1.0.0")
            .with_code(
                "duplicate_order",
                "An earlier work order asks for the same.",
                "Cancel one of them.",
            )
            .with_code(
                "neighbours_unknown",
                "The other work orders at the place were not read.",
                "",
            )
    }

    /// A check reads nothing itself. The record that the connector read lists the `earlier` orders at its place.
    fn review(action: &Action, observations: &[Observation], _: Option<&Value>) -> Vec<Objection> {
        let record = observations
            .iter()
            .filter_map(|it| json::parse(it.data.as_deref()?).ok())
            .find(|it| it.get("earlier").is_some());
        let Some(earlier) = record.as_ref().and_then(|it| it.get("earlier")?.as_array()) else {
            return vec![Objection::gap(
                "neighbours_unknown",
                "The earlier work orders at its place were not read.",
            )];
        };
        let words = |task: &Value| {
            Some(task.as_str()?.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" "))
        };
        let task = action.argument("task").as_ref().and_then(words);
        let twin =
            earlier.iter().find(|it| task.is_some() && it.get("task").and_then(words) == task);
        let objection = |twin: &Value| {
            Objection::violation(
                "duplicate_order",
                format!("Work order {} asks for the same.", twin.get("id").unwrap_or(&Value::Null)),
            )
        };
        twin.map(objection).into_iter().collect()
    }
}
