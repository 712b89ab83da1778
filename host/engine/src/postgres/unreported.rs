//! An action made of SQL that no call asked for and nobody reports on: a shell's, or a server's between its calls.

use super::guard::{ActionGuard, refusal_for};
use super::relay;
use crate::evaluation::Evaluation;
use crate::evidence::Relayed;
use crate::store::Lease;
use crate::{Action, Checked, Engine, Error};
use attestor_common::lock;
use attestor_pg_relay::{Guard, Hold, Refusal};
use attestor_sandbox::api::{BoundActivity, Statement};
use serde_json::json;
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub struct Origin {
    pub engine: Arc<Engine>,
    pub target: String,
    pub verb: &'static str,
    /// For the report.
    pub source: &'static str,
    pub trace: String,
    pub actor: Option<String>,
}

/// It goes on record only once it has something to commit, or has been refused.
pub struct Unreported {
    origin: Origin,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    guarded: Option<(Action, Arc<ActionGuard>)>,
    attempt: Option<Result<(Evaluation, Lease), Error>>,
}

impl Unreported {
    pub fn new(origin: Origin) -> Self {
        Self { origin, state: Mutex::default() }
    }

    fn action(&self) -> Result<Action, Error> {
        let Origin { engine, target, verb, trace, actor, .. } = &self.origin;
        let action = json!({"verb": verb, "target": target, "trace": trace, "actor": actor, "at": crate::time::now()});
        Ok(engine.admit(Action::parse(&action.to_string())?)?.0)
    }

    fn begin(&self, action: Action) -> Result<(Evaluation, Lease), Error> {
        let engine = &self.origin.engine;
        let attempt = engine.begin(action, Lease::LENGTH, Some(Relayed::default()))?;
        let lease = Lease::keep(&engine.store, attempt.action.id());
        Ok((attempt, lease))
    }

    fn guard(&self, must_be_on_record: bool) -> Result<Arc<ActionGuard>, Error> {
        let mut state = lock(&self.state);
        let (action, guard) = match &state.guarded {
            Some(guarded) => guarded.clone(),
            None => {
                let action = self.action()?;
                let guard = ActionGuard::new(&self.origin.engine, &action, false)?;
                state.guarded.insert((action, guard)).clone()
            }
        };
        if must_be_on_record {
            state
                .attempt
                .get_or_insert_with(|| self.begin(action))
                .as_ref()
                .map_err(Error::clone)?;
        }
        Ok(guard)
    }

    pub fn has_refused(&self) -> bool {
        lock(&self.state).guarded.as_ref().is_some_and(|(_, guard)| guard.has_refused())
    }

    /// `None` if nothing of it committed or was refused.
    pub fn seal(&self, activity: Option<BoundActivity>) -> Result<Option<Checked>, Error> {
        let (has_refused, State { guarded, attempt }) =
            (self.has_refused(), std::mem::take(&mut *lock(&self.state)));
        let mut activity = activity.unwrap_or_else(|| BoundActivity {
            connected: true,
            ..Arc::unwrap_or_clone(relay::no_activity())
        });
        let has_log = activity.log_problem.is_none();
        // Nobody was told of the rest, so it is no fault that they did not commit.
        activity.statements.retain(|it| {
            it.committed
                || !it.followed
                || (!has_log && it.tag.is_some() && (it.stands || guarded.is_none()))
        });
        let may_have_changed = |it: &Statement| {
            !it.committed || !it.watched || !it.changes.is_empty() || !it.watches.is_empty()
        };
        let has_changed = activity.statements.iter().any(may_have_changed);
        if !(has_changed || has_refused || attempt.is_some()) {
            return Ok(None);
        }
        let (action, guard) = guarded.unzip();
        let begun =
            attempt.unwrap_or_else(|| self.begin(action.map_or_else(|| self.action(), Ok)?));
        let (mut attempt, _lease) = match begun {
            Ok(begun) => begun,
            Err(error) => return relay::refusal_in(error).map(Some),
        };
        guard.inspect(|guard| guard.add_to(&mut attempt));
        let outcome = if has_refused && !has_changed { "failure" } else { "unknown" };
        let report = json!({"outcome": outcome, "source": self.origin.source}).to_string();
        relay::finish(&self.origin.engine, attempt, None, (activity, None), &report).map(Some)
    }
}

impl Guard for Unreported {
    fn rule(&self, hold: &mut Hold) -> Result<(), Refusal> {
        let refusal = |error: Error| match error.refusal() {
            Some(checked) => Refusal {
                message: checked.summary.clone(),
                hint: checked.advice.clone().unwrap_or_default(),
            },
            None => refusal_for(&error),
        };
        let ruling = self.guard(hold.is_transaction).map_err(refusal)?.rule(hold);
        if ruling.is_err() && !hold.is_transaction {
            self.guard(true).and_then(|guard| guard.record_stop()).map_err(refusal)?;
        }
        ruling
    }
}
