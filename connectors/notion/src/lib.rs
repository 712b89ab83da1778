//! Reads back what the tools of Notion's MCP servers write.

mod api;
mod arguments;
mod batch;
mod compare;
mod ddl;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod id;
mod remembering;
#[cfg(test)]
mod tests;
mod tools;
mod writes;

use attestor_sdk::intent::{self, Patience};
use attestor_sdk::json::{self, FieldError, Value};
use attestor_sdk::{
    Call, Connector, Description, Gap, Host, Interpretation, Level, Observation, Settings,
};
use remembering::Remembering;

pub struct Notion;

#[cfg(target_arch = "wasm32")]
attestor_sdk::export_connector!(Notion);

impl Connector for Notion {
    fn describe() -> Description {
        let description = Description::new("notion", env!("CARGO_PKG_VERSION"), Level::L1)
            .wanting(&["http", "wait"])
            .usually_at("https://api.notion.com")
            .with_codes(intent::CODES)
            .with_code(
                compare::INCONCLUSIVE,
                "What Notion shows neither confirms nor contradicts a value.",
                "Look at the record in Notion before you retry.",
            );
        tools::verbs().fold(description, |it, (name, writes)| it.with_verb(name, writes))
    }

    fn check_settings(settings: &Settings) -> Result<(), FieldError> {
        Patience::read(settings, &[]).map(drop)
    }

    fn interpret(call: &Call) -> Interpretation {
        Interpretation {
            outcome: tools::outcome(call),
            writes: tools::verbs().find(|(name, _)| *name == call.action.verb).map(|it| it.1),
            locators: tools::intents(call, None)
                .iter()
                .flatten()
                .flat_map(|it| it.locators())
                .collect(),
        }
    }

    /// Gives what the call starts from, and each intent's own before-look.
    fn look_before(call: &Call, host: &mut dyn Host) -> Option<String> {
        let (host, patience) =
            (&mut Remembering::new(host), Patience::read(&call.settings, &[]).ok()?);
        let original = tools::original(call, host);
        let text = |it: Option<String>| it.map_or(Value::Null, Value::String);
        let looks = (tools::intents(call, original.as_deref()).ok()?.iter())
            .map(|it| text(intent::look_before(&**it, call, patience, host)))
            .collect();
        Some(Value::Array(vec![text(original), Value::Array(looks)]).to_string())
    }

    fn observe(call: &Call, before: Option<&str>, host: &mut dyn Host) -> Result<Observation, Gap> {
        let (host, patience) = (&mut Remembering::new(host), Patience::read(&call.settings, &[])?);
        let before = before.and_then(|it| json::parse(it).ok()).unwrap_or(Value::Null);
        let intents = tools::intents(call, before.get("0").and_then(Value::as_str))?;
        let observations = intents.iter().enumerate().map(|(position, it)| {
            let look = before.at(&["1", &position.to_string()]).and_then(Value::as_str);
            intent::observe(&**it, call, look, patience, host).unwrap_or_else(Observation::from)
        });
        Ok(batch::join(observations.collect(), call.has_failed()))
    }
}
