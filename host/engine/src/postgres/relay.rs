//! Runs a tool behind the relay, and gathers what its transactions committed.

use super::gateway::{self, Gateway};
use super::guard::ActionGuard;
use super::row_budget;
use crate::evaluation::Evaluation;
use crate::evidence::{Evidence, Relayed, RulingRecord, from_raw, raw};
use crate::store::Lease;
use crate::{Action, Checked, Engine, Error};
use attestor_capabilities::postgres::Database;
use attestor_common::lock;
use attestor_pg_relay::{Binding, ChangeLog, Endpoint, LogSource, Relay, Script};
use attestor_sandbox::api::{self, BoundActivity, Problem};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

/// What the action did, and what a later look needs if the log was not complete.
pub type Gathered = (BoundActivity, Option<Binding>);

/// `tool` returns its report as JSON text.
pub fn run(
    engine: &Engine,
    action: Action,
    tool: impl FnOnce(&Gateway) -> String,
) -> Result<Checked, Error> {
    run_script(engine, action, None, |gateway, _| tool(gateway))
}

/// `script` is all that the tool will run, where that is known.
pub(crate) fn run_script(
    engine: &Engine,
    action: Action,
    script: Option<&Script>,
    tool: impl FnOnce(&Gateway, Option<&ActionGuard>) -> String,
) -> Result<Checked, Error> {
    let database = engine.access.database(&action.call.target)?;
    let attempt = match engine.begin(action, Lease::LENGTH, Some(Relayed::default())) {
        Ok(attempt) => attempt,
        Err(error) => return refusal_in(error),
    };
    let _lease = Lease::keep(&engine.store, attempt.action.id());
    let guard = match script.is_some_and(|script| script.is_dry_run) {
        true => Some(ActionGuard::new(engine, &attempt.action, true)?),
        false => ActionGuard::if_due(engine, &attempt.action)?,
    };
    let relay = ActionRelay::start(engine, &attempt, database, guard, script.map(|it| it.sql))?;
    let report = catch_unwind(AssertUnwindSafe(|| tool(&relay.gateway, relay.guard.as_deref())));
    relay.finish(engine, attempt, &report.map_err(|_| Error::runtime("the tool panicked"))?)
}

/// The relay of one action, whose attempt is on record.
pub struct ActionRelay {
    gateway: Gateway,
    relay: Relay,
    log: ChangeLog,
    database: Arc<Database>,
    guard: Option<Arc<ActionGuard>>,
}

impl ActionRelay {
    fn start(
        engine: &Engine,
        attempt: &Evaluation,
        database: Arc<Database>,
        guard: Option<Arc<ActionGuard>>,
        sql: Option<&str>,
    ) -> Result<Self, Error> {
        let source = database.log_source(guard.is_some());
        let relay = Relay::start(source.clone(), database.timeout).map_err(failed)?;
        let gateway = gateway::to(&relay, &database, &engine.config);
        let mut log = open_log(engine, attempt.action.id(), &database, source, sql)?;
        relay.watch(&mut log, guard.clone().map(|guard| guard as _)).map_err(failed)?;
        Ok(Self { gateway, relay, log, database, guard })
    }

    /// For an attempt that was begun with no relay. It is guarded, whatever the configuration says.
    pub fn guarded(
        engine: &Engine,
        attempt: &mut Evaluation,
        claim: Option<&str>,
    ) -> Result<Self, Error> {
        let database = engine.access.database(attempt.observed_target())?;
        if let Some(claim) = claim {
            engine.replace_action(attempt, attempt.action.clone().with_claim(claim)?)?;
            attempt.evidence.claim_came_later = true;
        }
        attempt.evidence.oldest_open_xid = database.oldest_open_xid();
        attempt.evidence.relay = Some(Relayed::default());
        // The guard adds what it stops to the stored attempt, which must be the one that it rules on.
        engine.store.revise_attempt(attempt)?;
        let guard = ActionGuard::new(engine, &attempt.action, false)?;
        Self::start(engine, attempt, database, Some(guard), None)
    }

    pub fn endpoint(&self) -> &Endpoint {
        self.relay.endpoint()
    }

    /// Ends its connections, and judges the attempt by its report and by what they committed.
    pub fn finish(
        mut self,
        engine: &Engine,
        mut attempt: Evaluation,
        report: &str,
    ) -> Result<Checked, Error> {
        let binding =
            self.relay.close(Instant::now() + self.database.source.timeout).map_err(failed)?;
        let gathered = gather(engine, &mut self.log, binding, &self.database);
        self.guard.inspect(|guard| guard.add_to(&mut attempt));
        finish(engine, attempt, Some(&self.log), gathered, report)
    }
}

/// A call that the guard stopped has a result like any other.
pub(super) fn refusal_in(error: Error) -> Result<Checked, Error> {
    error.refusal().cloned().ok_or(error)
}

pub fn open_log(
    engine: &Engine,
    id: &str,
    database: &Database,
    source: LogSource,
    sql: Option<&str>,
) -> Result<ChangeLog, Error> {
    // Held from the very start, so that no other process acknowledges what this one has yet to read.
    let hold = |lsn| match &database.slot {
        Some(slot) => engine.store.commit(|sealer| Ok(sealer.writer.hold(id, slot, lsn)?)),
        None => Ok(()),
    };
    hold(0)?;
    let log = ChangeLog::open(source, database.slot.as_deref(), sql);
    hold(log.position().map_or(0, |position| position.lsn))?;
    Ok(log)
}

pub fn gather(
    engine: &Engine,
    log: &mut ChangeLog,
    mut binding: Binding,
    database: &Database,
) -> Gathered {
    let scrub = |text: &str| engine.access.scrubber.text(text);
    binding.scrub(scrub);
    let activity = log.collect(&binding, Instant::now() + database.source.timeout, &scrub);
    let binding = activity.log_problem.is_some().then_some(binding);
    (activity, binding)
}

pub fn finish(
    engine: &Engine,
    mut attempt: Evaluation,
    log: Option<&ChangeLog>,
    (activity, binding): Gathered,
    report: &str,
) -> Result<Checked, Error> {
    let binding = binding.as_ref().map(raw).transpose()?;
    let position = log.and_then(ChangeLog::position).map(raw).transpose()?;
    attempt.evidence.relay = Some(Relayed { binding, position, tagged: false });
    attempt.activity = Some(Arc::new(activity));
    let checked = engine.finish(attempt, report)?;
    acknowledge(engine, log).map(|()| checked)
}

/// For a later look: gives the evaluation the action's change log, from the evidence or from the slot.
pub fn reopen_log(
    engine: &Engine,
    evaluation: &mut Evaluation,
) -> Result<Option<ChangeLog>, Error> {
    let Some(relayed) = &evaluation.evidence.relay else { return Ok(None) };
    let (Some(binding), Some(position)) = (&relayed.binding, &relayed.position) else {
        let message = "the relay stopped before the action ended, or is another instance's".into();
        let lost = || unknown_activity(Problem { code: "log_lost".to_owned(), message });
        let recorded = recorded_activity(&evaluation.evidence).cloned();
        evaluation.activity = Some(Arc::new(recorded.unwrap_or_else(lost)));
        return Ok(None);
    };
    let database = engine.access.database(evaluation.observed_target())?;
    let mut log = ChangeLog::resume(database.source.clone(), from_raw(position)?);
    let (activity, _) = gather(engine, &mut log, from_raw(binding)?, &database);
    evaluation.activity = Some(Arc::new(activity));
    Ok(Some(log))
}

/// Call it only once what was read is sealed. It stops short of any action that still needs the log.
pub(crate) fn acknowledge(engine: &Engine, log: Option<&ChangeLog>) -> Result<(), Error> {
    if let Some(log) = log
        && let (Some(position), Some(read_to)) = (log.position(), log.read_to)
    {
        let held = engine.store.read(|view| Ok(view.held_from(&position.slot)?))?;
        log.acknowledge(held.map_or(read_to, |held| held.min(read_to)));
    }
    Ok(())
}

/// Masks it, and cuts it to what a connector is shown. False if the evaluation has none.
pub(crate) fn prepare_activity(evaluation: &mut Evaluation) -> Result<bool, Error> {
    let Some(activity) = evaluation.activity.as_mut().map(Arc::make_mut) else { return Ok(false) };
    let mut mask = lock(&evaluation.action.mask);
    let other_sql = activity.other_sql.as_deref_mut().unwrap_or_default();
    mask.statements(&mut activity.statements, other_sql);
    if let Some(Relayed { binding: Some(stored), .. }) = &mut evaluation.evidence.relay {
        let mut binding: Binding = from_raw(stored)?;
        binding.rewrite(|statements, other_sql| mask.statements(statements, other_sql));
        *stored = raw(&binding)?;
    }
    // A ruling on the counters alone was made before any row could show which values are secret.
    if let Some(guarded) = evaluation.evidence.guard.as_mut().filter(|_| mask.has_secrets()) {
        let lacked_rows =
            |it: &RulingRecord| matches!(it.connector, Some((_, api::ChangeLog::Partial)));
        let decided = |it: &RulingRecord| it.is_refusal() || it.is_approved();
        guarded.rulings.retain(|it| guarded.is_dry_run || decided(it) || !lacked_rows(it));
    }
    if let Some(all) = row_budget::trim(&mut activity.statements) {
        evaluation.evidence.all_changes = all;
    }
    Ok(true)
}

/// What the action had done through the relay, as a connector was told.
pub(crate) fn recorded_activity(evidence: &Evidence) -> Option<&BoundActivity> {
    let records = evidence.connector.iter().chain(&evidence.observer);
    records.into_iter().find_map(|record| record.transcript.activity())
}

pub(crate) fn no_activity() -> Arc<BoundActivity> {
    Arc::new(Binding::default().activity(Ok(Vec::new())))
}

/// For an action whose transactions are not known.
pub fn unknown_activity(why: Problem) -> BoundActivity {
    BoundActivity { connected: true, ..Binding::default().activity(Err(why)) }
}

pub fn failed(error: impl std::fmt::Display) -> Error {
    Error::runtime(format!("the relay failed: {error}"))
}
