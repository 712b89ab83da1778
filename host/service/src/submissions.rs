//! Actions that have run, and attempts with their reports. Each may be sent again.

use crate::api::{Answer, Caller, Operation};
use crate::backend::{Backend, json};
use attestor_engine::attempt::{self, AttemptState};
use attestor_engine::evidence::Relayed;
use attestor_engine::postgres::relay;
use attestor_engine::{Action, Checked, Error, ErrorKind, time};
use attestor_json::Value;
use serde::Deserialize;
use std::time::Duration;

/// For a report that does not say whose it is.
const SOURCE: &str = "api";

/// What `sql` and `run` report under. Their answers are not compared with what ran, as a tool's are.
const OWN_SOURCES: [&str; 2] = ["attestor sql", "exit status"];

/// `at` is known only of an action that is about to run.
fn read(action: &str, caller: &Caller, at: Option<String>) -> Result<Action, Error> {
    let defaults = [("actor", caller.name.clone()), ("trace", caller.trace.clone()), ("at", at)];
    let mut action = Action::parse(action)?.filled(&defaults)?;
    (action.submitter, action.is_submitted) = (caller.name.clone(), true);
    Ok(action)
}

fn with_source(report: &str) -> Result<String, Error> {
    let mut report =
        attestor_json::parse(report).map_err(|error| Error::input(error.line, error.message))?;
    if let Some(source) =
        report.get("source").and_then(Value::as_str).filter(|source| OWN_SOURCES.contains(source))
    {
        return Err(Error::input(
            1,
            format!("the source `{source}` is kept for Attestor's own commands"),
        ));
    }
    if let (true, Value::Object(members)) =
        (report.get("source").is_none_or(|report| *report == Value::Null), &mut report)
    {
        members.insert("source".to_owned(), SOURCE.into());
    }
    Ok(report.to_string())
}

/// Of a submission, without building its action in memory. `None` for a query.
pub fn target_and_size(
    backend: &Backend,
    operation: &Operation,
) -> Result<Option<(Option<String>, usize)>, Error> {
    #[derive(Default, Deserialize)]
    struct Head {
        target: Option<String>,
        action: Option<Box<Head>>,
    }
    let head = |json: &str| serde_json::from_str::<Head>(json).unwrap_or_default();
    match operation {
        Operation::Submit { action } | Operation::Open { action, .. } => {
            Ok(Some((head(action).target, action.len())))
        }
        Operation::Report { id, report } => backend.engine.store.read(|view| {
            let evidence = match view.deeds_of(id)?.pop() {
                Some(latest) => view.deed(latest)?.and_then(|sealed| sealed.evidence),
                None => view.unsigned_attempt(id)?,
            };
            let evidence = evidence.unwrap_or_default();
            let target = head(&evidence).action.and_then(|action| action.target);
            Ok(Some((target, evidence.len() + report.len())))
        }),
        _ => Ok(None),
    }
}

pub fn submit(backend: &Backend, action: &str, caller: &Caller) -> Result<Answer, Error> {
    match backend.engine.check(read(action, caller, None)?)? {
        (checked, true) => created(backend, &checked),
        (checked, false) => json(&checked).map(Answer::Json),
    }
}

pub fn open(
    backend: &Backend,
    action: &str,
    lease: Duration,
    caller: &Caller,
) -> Result<Answer, Error> {
    let Backend { engine, watches, .. } = backend;
    let (action, is_new) = engine.admit(read(action, caller, Some(time::now()))?)?;
    let (id, lease_until) = (action.id(), time::ms_after(lease));
    let terms =
        json(&serde_json::json!({"id": id, "leaseUntil": time::of_millisecond(lease_until)}))?;
    // Watched before it is on record, so that whoever is told that it is open is told the truth.
    let relay = watches.relay_for(&engine.config, &action).filter(|_| is_new);
    let worker = relay.and_then(|_| engine.worker(&action.call.target));
    let watch = relay.map(|relay| relay.watch(engine, &action, lease)).transpose()?.flatten();
    drop(worker);
    let relayed = relay.map(|_| Relayed { tagged: true, ..Relayed::default() });
    let answer = match is_new.then(|| engine.begin(action.clone(), lease, relayed)) {
        Some(Ok(_)) => Answer::Created(terms),
        Some(Err(error)) if error.kind() != ErrorKind::Conflict => {
            error.refusal().into_iter().for_each(|checked| backend.announce(checked));
            return Err(error);
        }
        _ => attempt::reopen(engine, &action, lease_until).map(|()| Answer::Json(terms))?,
    };
    // Of two requests that open the same, the one that lost may hold the only watch.
    watch.into_iter().for_each(|watch| watches.keep(id, watch));
    watches.extend(id, lease);
    Ok(answer)
}

pub fn report(backend: &Backend, id: &str, report: &str, caller: &Caller) -> Result<Answer, Error> {
    let (engine, report, watch) = (&backend.engine, with_source(report)?, backend.watches.get(id));
    // So that a late commit is not looked at in the middle of this.
    let mut judged = watch.as_ref().map(|watch| watch.judged());
    // Each further round follows another deed of this action.
    loop {
        let mut attempt = match attempt::state_of(engine, id, caller.name.as_ref())? {
            AttemptState::Unreported(attempt) => *attempt,
            AttemptState::Reported(action) => {
                let action = engine.scrub(action.with_report(&report)?)?;
                return json(&engine.recall(&action)?).map(Answer::Json);
            }
        };
        engine.add_report(&mut attempt, &report)?;
        let worker = engine.worker(&attempt.action.call.target);
        let (activity, progress) =
            watch.as_ref().map(|watch| watch.activity(&engine.access.scrubber)).unzip();
        match activity {
            Some(activity) => attempt.activity = Some(activity.into()),
            None => drop(relay::reopen_log(engine, &mut attempt)?),
        }
        drop(worker);
        watch.iter().flat_map(|watch| &watch.guard).for_each(|guard| guard.add_to(&mut attempt));
        if let Some(checked) = engine.complete(attempt)? {
            judged.iter_mut().for_each(|judged| judged.reported(progress.flatten()));
            return created(backend, &checked);
        }
    }
}

fn created(backend: &Backend, checked: &Checked) -> Result<Answer, Error> {
    backend.announce(checked);
    json(checked).map(Answer::Created)
}
