//! A tool of Attestor's own, which runs SQL behind the relay.

use crate::{Action, Attestor, Checked, Error, ErrorKind};
use attestor_postgres::{Address, Event, ScriptEnd};
use serde_json::json;

impl Attestor {
    /// Runs the action's `sql` argument as psql would, behind the relay. `hear` gets each line of output.
    pub fn sql(
        &mut self,
        action: Action,
        mut hear: impl FnMut(&str) + Send,
    ) -> Result<Checked, Error> {
        let arguments = attestor_json::parse(&action.call.arguments).ok();
        let sql = arguments
            .as_ref()
            .and_then(|it| it.get("sql")?.as_str())
            .filter(|sql| !sql.contains('\0'));
        let sql = sql.ok_or_else(|| {
            Error::new(
                ErrorKind::Input,
                "the action needs an `sql` argument: text with no zero byte",
            )
        })?;
        let timeout = self.access.database(&self.config, &action.call.target)?.timeout;
        self.relay_sql(action, Some(sql), |gateway| {
            let mut last_tag = None;
            let say = |event| match event {
                Event::Row(values) => hear(&values.iter().map(|it| it.as_deref().unwrap_or_default()).collect::<Vec<_>>().join(" | ")),
                Event::Done(tag) => hear(last_tag.insert(tag)),
                Event::Notice(text) => hear(&format!("NOTICE: {text}")),
            };
            // Longer than the relay's own, so that the relay's account of a failed login arrives.
            let run = |address| attestor_postgres::run_script(&address, sql, timeout * 2, say);
            let (outcome, error) = match Address::parse(&gateway.url()).map_or_else(ScriptEnd::Refused, run) {
                ScriptEnd::Completed => ("success", None),
                ScriptEnd::Refused(error) => ("refused", Some(error.to_string())),
                ScriptEnd::Failed(error) => ("failure", Some(error.to_string())),
                ScriptEnd::Lost(error) => ("unknown", Some(error.to_string())),
            };
            if let Some(error) = &error {
                hear(&format!("ERROR: {error}"));
            }
            json!({"outcome": outcome, "source": "attestor sql", "output": {"tag": last_tag, "error": error}}).to_string()
        })
    }
}
