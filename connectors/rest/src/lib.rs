//! Reads a record back from any JSON API, as a rule describes.
#![cfg_attr(
    not(target_arch = "wasm32"),
    allow(dead_code, reason = "only the component has exports")
)]

mod look;
mod rule;
mod shape;
mod snapshot;
#[cfg(test)]
mod tests;

use attestor_sdk::json::FieldError;
use attestor_sdk::{
    Call, Connector, Description, Gap, Host, Interpretation, Level, Observation, Settings,
};
use look::Look;
use rule::Rule;
use snapshot::Snapshot;

struct Rest;

#[cfg(target_arch = "wasm32")]
attestor_sdk::export_connector!(Rest);

const DO_IT_AGAIN: &str = "Do not rely on the report: correct the record, or run the action again.";

impl Connector for Rest {
    fn describe() -> Description {
        Description::new("rest", env!("CARGO_PKG_VERSION"), Level::L1)
            .wanting(&["http", "wait"])
            .with_code("record_matches", "The record is there, and each named field matches.", "")
            .with_code("record_gone", "The deleted record is not there.", "")
            .with_code(
                "value_mismatch",
                "A named field is missing or has another value.",
                DO_IT_AGAIN,
            )
            .with_code("record_not_found", "The record is not there.", DO_IT_AGAIN)
            .with_code("record_still_present", "The deleted record is still there.", DO_IT_AGAIN)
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
            .with_code(
                "not_settled",
                "The deadline came before the rule's last attempt.",
                "Run `attestor amend`, or raise the target's `limits.time`.",
            )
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
            locator: rule.get.locator(&rule.scope(call)),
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
