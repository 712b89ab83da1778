use crate::{Amended, Checked, Config, Error, Gateway};
use attestor_engine::evaluation::Evaluation;
use attestor_engine::{Engine, amend, postgres};
use std::sync::Arc;
use std::time::Duration;

/// What an agent did, and what the tool said of it.
#[derive(Clone)]
pub struct Action(attestor_engine::Action);

impl Action {
    /// Reads one action from JSON text.
    pub fn parse(json: &str) -> Result<Self, Error> {
        attestor_engine::Action::parse(json).map(Self).map_err(Error)
    }
}

/// A call that is on record as begun. Hand it to [`Attestor::finish`] with the tool's answer.
///
/// If its lease lapses first, any process seals it as UNVERIFIABLE.
#[must_use]
pub struct Attempt(Evaluation);

impl Attempt {
    /// The action's id.
    pub fn id(&self) -> &str {
        self.0.action.id()
    }
}

/// Checks actions against their targets. Any number of processes may share one ledger.
///
/// A clone is cheap and shares the engine, so give one to each thread.
#[derive(Clone)]
pub struct Attestor(Arc<Engine>);

impl Attestor {
    /// Loads the configuration's components and opens its ledger, which is made on first use with
    /// a new key. Any attempt whose lease has lapsed is sealed.
    pub fn open(config: Config) -> Result<Self, Error> {
        Ok(Self(Arc::new(Engine::open(config.0, None).map_err(Error)?)))
    }

    /// The public key that verifies this ledger, on one line.
    pub fn verifier_key(&self) -> String {
        self.0.store.known_signer().verifier_key()
    }

    /// Judges an action that has already run. The deed is durable when this returns.
    ///
    /// An action whose id is already sealed is not judged again: it gets its latest deed.
    pub fn check(&mut self, action: Action) -> Result<Checked, Error> {
        Ok(self.0.check(action.0).map_err(Error)?.0)
    }

    /// Looks at the target, and records the attempt. Run the tool only after this returns.
    /// If the guard stops the call, the error has its [result](Error::refusal).
    pub fn begin(&mut self, action: Action, lease: Duration) -> Result<Attempt, Error> {
        self.0.begin(action.0, lease, None).map(Attempt).map_err(Error)
    }

    /// Starts the lease afresh. False if it had lapsed, and the attempt has been sealed.
    pub fn renew(&mut self, attempt: &Attempt, lease: Duration) -> Result<bool, Error> {
        self.0.store.renew(&[attempt.id().to_owned()], lease).map_err(Error)
    }

    /// Judges an attempt by its `report`, as JSON text. If the lease had lapsed, the deed is an amendment.
    /// After an error the attempt stays on record, and is sealed once its lease lapses.
    pub fn finish(&mut self, attempt: Attempt, report: &str) -> Result<Checked, Error> {
        self.0.finish(attempt.0, report).map_err(Error)
    }

    /// Runs `tool` behind the relay of the action's Postgres target, and judges all that it commits
    /// as one action. `tool` returns its report as JSON text. The attempt is durable before it runs.
    pub fn relay(
        &mut self,
        action: Action,
        tool: impl FnOnce(&Gateway) -> String + Send,
    ) -> Result<Checked, Error> {
        postgres::relay::run(&self.0, action.0, tool).map_err(Error)
    }

    /// Runs the action's `sql` argument as psql would, behind the relay. `on_line` gets each line of output.
    pub fn sql(
        &mut self,
        action: Action,
        on_line: impl FnMut(&str) + Send,
    ) -> Result<Checked, Error> {
        postgres::sql::run(&self.0, action.0, false, on_line).map_err(Error)
    }

    /// The ids of the actions that await late evidence.
    pub fn pending(&mut self) -> Result<Vec<String>, Error> {
        amend::pending(&self.0).map_err(Error)
    }

    /// Looks again at a pending action. No deed ever changes: a new one names the first.
    pub fn amend(&mut self, id: &str) -> Result<Amended, Error> {
        amend::amend(&self.0, id, None).map_err(Error)
    }
}
