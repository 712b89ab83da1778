//! Takes back what an action committed in Postgres, as a guarded action whose claim is the plan.

mod catalog;
mod coverage;
mod net;
mod plan;
mod session;
mod sql;

pub use plan::{Conflict, Plan, plan};

use crate::postgres::relay;
use crate::{Action, Checked, Engine, Error};
use attestor_pg_wire::Address;
use serde_json::json;
use session::Session;

const VERB: &str = "undo";

/// The deed's public link to the action, whose first deed is `first`. Tries count from 1.
fn id_of(first: u64, attempt: u64) -> String {
    format!("undo-{first}-{attempt}")
}

/// Runs a plan that nothing stands in the way of. The rows are looked at again, under lock, and `plan` gets any conflicts.
pub fn apply(engine: &Engine, plan: &mut Plan, actor: Option<&str>) -> Result<Checked, Error> {
    if !plan.can_apply() {
        return Err(Error::invalid("the plan cannot be applied"));
    }
    let action = json!({
        "id": plan.next_id, "verb": VERB, "target": plan.target, "actor": actor,
        "arguments": {"action": plan.id}, "claim": plan.claim(),
    });
    let mut action = Action::parse(&action.to_string())?;
    action.undoes = Some(plan.id.clone());
    let database = engine.access.database(&plan.target)?;
    relay::run_script(engine, action, None, |gateway, guard| {
        let opened = Address::parse(&gateway.url()).and_then(|mut address| {
            address.search_path.clone_from(&database.source.database.search_path);
            Session::begin(&address, database.timeout, &plan.work)
        });
        let restored = opened.and_then(|mut session| {
            (plan.conflicts, plan.conflict_count) = session.conflicts(true)?;
            let is_clear = plan.conflict_count == 0;
            is_clear
                .then(|| session.restore(plan.switches_triggers_off).map(|()| session))
                .transpose()
        });
        guard.inspect(|guard| guard.expect_last());
        let (outcome, error) = match restored.map(|session| session.map(Session::commit)) {
            Ok(Some(Ok(()))) => ("success", None),
            Ok(None) => ("failure", Some("rows have changed since the action".to_owned())),
            // The connection broke, and the commit may have gone through.
            Ok(Some(Err(error))) if error.sqlstate().is_none() => {
                ("unknown", Some(error.to_string()))
            }
            Ok(Some(Err(error))) | Err(error) => ("failure", Some(error.to_string())),
        };
        plan.failure = error.map(|error| engine.access.scrubber.text(&error));
        json!({"outcome": outcome, "source": "attestor sql", "output": {"error": plan.failure}})
            .to_string()
    })
}
