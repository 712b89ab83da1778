//! Reads back what the tools of GitHub's MCP servers write.

mod background;
mod branch;
mod branch_update;
mod comment;
mod comment_edit;
mod fields;
mod files;
mod fork;
mod issue;
mod label;
mod members;
mod merge;
mod modes;
mod new_repository;
mod output;
mod pending_review;
mod place;
mod pull;
mod repo;
mod review;
mod reviews;
mod sub_issue;
#[cfg(test)]
mod tests;
mod tools;
mod writer;

use attestor_sdk::intent::{self, Patience};
use attestor_sdk::json::{self, FieldError, Value};
use attestor_sdk::{
    Call, Connector, Description, Gap, Host, Interpretation, Level, Observation, Settings,
};

pub struct GitHub;

#[cfg(target_arch = "wasm32")]
attestor_sdk::export_connector!(GitHub);

const CODES: &[(&str, &str, &str)] = &[
    (
        "record_moved",
        "The record is now in another repository.",
        "Look at it there before you retry.",
    ),
    (
        "changed_since",
        "A branch or an issue has changed since, so it no longer shows what the call did.",
        "Look at its history before you retry.",
    ),
    (
        "only_suggested",
        "GitHub may hold the change as a suggestion, and not apply it.",
        "Look at the issue to see whether it waits for approval.",
    ),
    (
        "writer_unknown",
        "The read-back needs to know which account the tool writes as.",
        "Set the target's `with.writer` to that account's login.",
    ),
    ("added_by_others", "The issue has a label or an assignee that the call did not name.", ""),
];

impl Connector for GitHub {
    fn describe() -> Description {
        let description = Description::new("github", env!("CARGO_PKG_VERSION"), Level::L1)
            .wanting(&["http", "wait"])
            .usually_at("https://api.github.com")
            .with_codes(intent::CODES)
            .with_codes(CODES);
        tools::all().fold(description, |it, (name, writes)| it.with_verb(name, writes))
    }

    fn check_settings(settings: &Settings) -> Result<(), FieldError> {
        Patience::read(settings, &[writer::KEY]).and(writer::setting(settings)).map(drop)
    }

    fn interpret(call: &Call) -> Interpretation {
        let call = &tools::spelled_out(call);
        let writes = tools::all().find(|(name, _)| *name == call.action.verb).map(|(_, it)| it);
        Interpretation {
            // What a read returns is somebody's text, and may look like anything.
            outcome: output::hidden_outcome(call).filter(|_| writes == Some(true)),
            writes,
            locators: tools::intent(call, None).map(|it| it.locators()).unwrap_or_default(),
        }
    }

    fn look_before(call: &Call, host: &mut dyn Host) -> Option<String> {
        let call = &tools::spelled_out(call);
        let patience = Patience::read(&call.settings, &[writer::KEY]).ok()?;
        let earlier = tools::look_before(call, host);
        let intent = tools::intent(call, earlier.as_ref())?;
        let look = intent::look_before(&*intent, call, patience, host)?;
        drop(intent);
        Some(Value::Array(vec![Value::String(look), earlier.unwrap_or(Value::Null)]).to_string())
    }

    fn observe(call: &Call, before: Option<&str>, host: &mut dyn Host) -> Result<Observation, Gap> {
        let call = &tools::spelled_out(call);
        let patience = Patience::read(&call.settings, &[writer::KEY])?;
        let before = before.and_then(|it| json::parse(it).ok()).unwrap_or(Value::Null);
        let earlier = before.present("1");
        let intent = tools::intent(call, earlier).ok_or_else(|| intent::unknown_tool(call))?;
        intent::observe(&*intent, call, before.text("0"), patience, host)
    }
}
