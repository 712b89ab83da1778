//! Runs a tool behind the relay, and gathers what its transactions committed.

use super::gateway::{self, Gateway};
use crate::evaluation::Evaluation;
use crate::evidence::{Evidence, Relayed, from_raw, raw};
use crate::store::Lease;
use crate::{Action, Checked, Engine, Error};
use attestor_capabilities::postgres::Database;
use attestor_common::lock;
use attestor_pg_relay::{Binding, ChangeLog, Relay};
use attestor_sandbox::Exchange;
use attestor_sandbox::api::{BoundActivity, Problem};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

/// What the action did, and what a later look needs if the log was not complete.
pub type Gathered = (BoundActivity, Option<Binding>);

/// `tool` returns its report as JSON text. `sql` is all that it will run, where that is known.
pub fn run(
    engine: &Engine,
    action: Action,
    sql: Option<&str>,
    tool: impl FnOnce(&Gateway) -> String,
) -> Result<Checked, Error> {
    let database = engine.access.database(&action.call.target)?;
    let source = &database.source;
    let relay = Relay::start(source.database.clone(), database.timeout).map_err(failed)?;
    let gateway = gateway::to(&relay, &database, &engine.config);
    let attempt = engine.begin(action, Lease::LENGTH, Some(Relayed::default()))?;
    let _lease = Lease::keep(&engine.store, attempt.action.id());
    let mut log = open_log(engine, attempt.action.id(), &database, sql)?;
    relay.watch(&source.replication);
    let report = catch_unwind(AssertUnwindSafe(|| tool(&gateway)));
    let report = report.map_err(|_| Error::runtime("the tool panicked"))?;
    let binding = relay.close(Instant::now() + source.timeout).map_err(failed)?;
    let gathered = gather(engine, &mut log, binding, &database);
    finish(engine, attempt, Some(&log), gathered, &report)
}

pub fn open_log(
    engine: &Engine,
    id: &str,
    database: &Database,
    sql: Option<&str>,
) -> Result<ChangeLog, Error> {
    // Held from the very start, so that no other process acknowledges what this one has yet to read.
    let hold = |lsn| match &database.slot {
        Some(slot) => engine.store.commit(|sealer| Ok(sealer.writer.hold(id, slot, lsn)?)),
        None => Ok(()),
    };
    hold(0)?;
    let log = ChangeLog::open(database.source.clone(), database.slot.as_deref(), sql);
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
    let database = engine.access.database(&evaluation.action.call.target)?;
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

/// False if the evaluation has no activity.
pub(crate) fn mask_activity(evaluation: &mut Evaluation) -> Result<bool, Error> {
    let Some(activity) = evaluation.activity.as_mut().map(Arc::make_mut) else { return Ok(false) };
    let mut mask = lock(&evaluation.action.mask);
    let other_sql = activity.other_sql.as_deref_mut().unwrap_or_default();
    mask.statements(&mut activity.statements, other_sql);
    if let Some(Relayed { binding: Some(stored), .. }) = &mut evaluation.evidence.relay {
        let mut binding: Binding = from_raw(stored)?;
        binding.rewrite(|statements, other_sql| mask.statements(statements, other_sql));
        *stored = raw(&binding)?;
    }
    Ok(true)
}

/// What the action had done through the relay, as a connector was told.
pub(crate) fn recorded_activity(evidence: &Evidence) -> Option<&BoundActivity> {
    let records = evidence.connector.iter().chain(&evidence.observer);
    records.flat_map(|record| &record.transcript.exchanges).find_map(|exchange| match exchange {
        Exchange::Activity { activity } => activity.as_ref(),
        _ => None,
    })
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
