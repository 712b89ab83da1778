//! Attempts that are on record, and have no deed yet or only one for lack of a report.

use crate::evaluation::{Evaluation, Precondition};
use crate::evidence::{Evidence, random_hex};
use crate::time::now_ms;
use crate::{Action, Checked, Engine, Error, log, plan, postgres, withholding};
use attestor_sandbox::api::Obstacle;

const ABANDONED: &str = "attempt_abandoned";

pub enum AttemptState {
    Unreported(Box<Evaluation>),
    Reported(Box<Action>),
}

fn load(engine: &Engine, id: &str) -> Result<Option<Evaluation>, Error> {
    let store = &engine.store;
    let evidence = store.read(|view| Ok(view.attempt(id, &*store.signer(view)?)?))?;
    evidence.map(|json| engine.resume(Evidence::parse(&json)?)).transpose()
}

/// Puts the report on record with its attempt, so that it is judged even if this process dies first.
pub fn store_report(engine: &Engine, action: Action, report: &str) -> Result<(), Error> {
    let Some(stored) = load(engine, action.id())? else { return Ok(()) };
    let mut attempt = Evaluation { action, ..stored };
    engine.add_report(&mut attempt, report)?;
    plan::add_validator(&mut attempt, &engine.components)?;
    withholding::withhold_output(&mut attempt, &engine.config)?;
    engine.store.revise_attempt(&attempt)
}

pub fn seal_lapsed(engine: &Engine) -> Result<Vec<Checked>, Error> {
    let mut sealed = Vec::new();
    for id in engine.store.read(|view| Ok(view.lapsed_attempts(now_ms())?))? {
        let Some(mut attempt) = load(engine, &id)? else { continue };
        let obstacle =
            |code: &str, message: &str| Obstacle { code: code.into(), message: message.into() };
        if attempt.action.call.report.is_none() {
            engine.add_report(&mut attempt, r#"{"outcome": "unknown"}"#)?;
            let why =
                "The tool was about to be called, and no report came before the lease lapsed.";
            attempt.evidence.obstacles.push(obstacle(ABANDONED, why));
        } else if engine.grants(&mut attempt).is_err() {
            // This process may lack the target's credential, which must not keep it from starting.
            let why = "The tool answered, and Attestor was stopped before it had read the target.";
            attempt.evidence.obstacles.push(obstacle("check_interrupted", why));
        } else {
            attempt.evidence.first_judged =
                Some(std::mem::replace(&mut attempt.evidence.now, now_ms()));
            postgres::relay::reopen_log(engine, &mut attempt)?;
        }
        attempt.precondition = Precondition::LapsedAttempt;
        sealed.extend(engine.complete(attempt)?);
    }
    Ok(sealed)
}

/// Renews the lease of an attempt that is opened again.
pub fn reopen(engine: &Engine, action: &Action, lease_until: i64) -> Result<(), Error> {
    let id = action.id();
    engine.store.commit(|sealer| {
        let is_sealed = || Error::conflict(id, "has a deed already; do not run its tool again");
        let evidence = sealer.writer.attempt(id)?.ok_or_else(is_sealed)?;
        if !action.repeats(&Evidence::parse(&evidence)?.action()?) {
            let why = "is open with other content or from another token; give this action an id of its own";
            return Err(Error::conflict(id, why));
        }
        Ok(sealer.writer.renew_attempt(id, lease_until).map(drop)?)
    })
}

/// A `submitter` gets only an attempt of its own.
pub fn state_of(
    engine: &Engine,
    id: &str,
    submitter: Option<&String>,
) -> Result<AttemptState, Error> {
    let (open, deeds) = engine.store.read(|view| {
        let signer = engine.store.signer(view)?;
        let deeds = log::deeds_of(view, &engine.components.core, &signer.verifier_key(), id)?;
        Ok((view.attempt(id, &signer)?, deeds))
    })?;
    let missing = format!("there is no attempt `{id}`, or its evidence has been pruned");
    let json = open.as_deref().or_else(|| deeds.last()?.evidence.as_deref());
    let mut evidence = Evidence::parse(json.ok_or(Error::not_found(missing))?)?;
    if submitter.is_some() && submitter != evidence.submitter.as_ref() {
        return Err(Error::conflict(id, "was opened with another token"));
    }
    let action = evidence.action()?;
    let was_abandoned = deeds
        .first()
        .is_none_or(|first| first.deed.reasons.iter().any(|reason| reason.code == ABANDONED));
    // The report that stands in for a missing one has no source.
    if !was_abandoned || action.call.report.as_ref().is_some_and(|report| report.source.is_some()) {
        return Ok(AttemptState::Reported(Box::new(action)));
    }
    (evidence.salt, evidence.first_judged, evidence.obstacles) = (random_hex()?, None, Vec::new());
    (evidence.later_action, evidence.later_is_open) = (None, false);
    let precondition = Precondition::Deeds(deeds.iter().map(|proven| proven.deed.index).collect());
    Ok(AttemptState::Unreported(Box::new(Evaluation { precondition, ..engine.resume(evidence)? })))
}
