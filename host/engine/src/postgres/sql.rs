//! A tool of Attestor's own, which runs SQL behind the relay.

use super::guard::ActionGuard;
use crate::{Action, Checked, Engine, Error};
use attestor_pg_relay::{Event, Script, ScriptEnd};
use attestor_pg_wire::Address;
use serde_json::json;

/// Runs the action's `sql` argument as psql would, behind the relay. `on_line` gets each line of output.
pub fn run(
    engine: &Engine,
    action: Action,
    is_dry_run: bool,
    mut on_line: impl FnMut(&str),
) -> Result<Checked, Error> {
    let arguments = attestor_json::parse(&action.call.arguments).ok();
    let sql = arguments
        .as_ref()
        .and_then(|arguments| arguments.get("sql")?.as_str())
        .filter(|sql| !sql.contains('\0'));
    let sql = sql.ok_or_else(|| {
        Error::invalid("the action needs an `sql` argument: text with no zero byte")
    })?;
    let timeout = engine.access.database(&action.call.target)?.timeout;
    // Longer than the relay's own, so that the relay's account of a failed login arrives.
    let script = Script { sql, timeout: timeout * 2, is_dry_run };
    super::relay::run_script(engine, action, Some(&script), |gateway, guard| {
        let mut last_tag = None;
        let say = |event| match event {
            Event::Row(values) => on_line(
                &values
                    .iter()
                    .map(|value| value.as_deref().unwrap_or_default())
                    .collect::<Vec<_>>()
                    .join(" | "),
            ),
            Event::Done(tag) => on_line(last_tag.insert(tag)),
            Event::Notice(text) => on_line(&format!("NOTICE: {text}")),
            Event::Last => guard.into_iter().for_each(ActionGuard::expect_last),
        };
        let run = |address| script.run(&address, say);
        let (outcome, error) =
            match Address::parse(&gateway.url()).map_or_else(ScriptEnd::Refused, run) {
                ScriptEnd::Completed if is_dry_run => ("refused", None),
                ScriptEnd::Completed => ("success", None),
                ScriptEnd::Refused(error) if is_dry_run => ("failure", Some(error.to_string())),
                ScriptEnd::Refused(error) => ("refused", Some(error.to_string())),
                ScriptEnd::Failed(error) => ("failure", Some(error.to_string())),
                ScriptEnd::Lost(error) => ("unknown", Some(error.to_string())),
            };
        if let Some(error) = &error {
            on_line(&format!("ERROR: {error}"));
        }
        json!({"outcome": outcome, "source": "attestor sql", "output": {"tag": last_tag, "error": error}}).to_string()
    })
}
