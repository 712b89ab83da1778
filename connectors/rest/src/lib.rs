//! Reads a record back from any JSON API, as a rule describes.

mod creation;
mod look;
mod rule;
mod shape;
mod snapshot;
#[cfg(test)]
mod tests;

use attestor_sdk::json::FieldError;
use attestor_sdk::{
    Call, Connector, Description, Gap, Host, Interpretation, Level, Observation, Settings, intent,
};
use look::Look;
use rule::Rule;
use snapshot::Snapshot;

pub struct Rest;

#[cfg(target_arch = "wasm32")]
attestor_sdk::export_connector!(Rest);

/// The codes that mean here what they mean for a connector that needs no rule.
fn shared_codes(names: &[&str]) -> Vec<(&'static str, &'static str, &'static str)> {
    intent::CODES.iter().copied().filter(|(code, ..)| names.contains(code)).collect()
}

impl Connector for Rest {
    fn describe() -> Description {
        Description::new("rest", env!("CARGO_PKG_VERSION"), Level::L1)
            .wanting(&["http", "wait"])
            .with_codes(&shared_codes(&[
                "record_matches",
                "record_gone",
                "value_mismatch",
                "record_not_found",
                "record_still_present",
                "record_preexisted",
            ]))
            .with_code(
                "absence_unproven",
                "The record was not found, but nothing shows that the reader would see it.",
                "Give the rule a `container` path that the reader can list.",
            )
            .with_code(
                "not_found_inconclusive",
                "The record was not found, and the rule says that this proves nothing.",
                "Run `attestor amend` to look again.",
            )
            .with_code(
                "failure_unconfirmed",
                "A failure was reported, and what was read does not bear it out.",
                "Look at the record before you retry.",
            )
            .with_codes(&shared_codes(&["not_settled"]))
            .with_code(
                "nothing_to_compare",
                "Every expected field is optional, and the action has none of them.",
                "Check the argument names in the rule's `expect`.",
            )
            .with_code(
                "no_rule",
                "No rule says how to read this verb's record back.",
                "Add a rule for this verb with `get` and `expect`, or with `writes = false`.",
            )
    }

    fn check_settings(settings: &Settings) -> Result<(), FieldError> {
        settings.target()?.only(&[])?;
        Rule::read(settings).map(drop)
    }

    fn interpret(call: &Call) -> Interpretation {
        let Ok(Some(rule)) = Rule::read(&call.settings) else {
            return Interpretation::default();
        };
        Interpretation {
            outcome: None,
            writes: Some(true),
            locators: Vec::from_iter(rule.get.locator(&rule.scope(call))),
        }
    }

    fn look_before(call: &Call, host: &mut dyn Host) -> Option<String> {
        let rule = Rule::read(&call.settings).ok()??;
        Some(Look::prepare(&rule, call).ok()?.before(host)?.to_string())
    }

    fn observe(call: &Call, before: Option<&str>, host: &mut dyn Host) -> Result<Observation, Gap> {
        let no_rule = || {
            Gap::new("no_rule", format!("No rule says how to read `{}` back.", call.action.verb))
        };
        let rule = Rule::read(&call.settings)?.ok_or_else(no_rule)?;
        Look::prepare(&rule, call)?.after(before.and_then(Snapshot::parse).as_ref(), host)
    }
}
