//! Late evidence: judges a pending action again, with its recorded rule and components.

use crate::evaluation::{Evaluation, OTHER_ACTION_OPEN, Precondition};
use crate::evidence::{Evidence, random_hex};
use crate::postgres::guard::ActionGuard;
use crate::postgres::relay;
use crate::time::now_ms;
use crate::{Checked, Engine, Error, attempt, log, was_stopped};
use attestor_sandbox::api::{BoundActivity, Class, Level};
use std::sync::Arc;

/// What a later look came to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Amended {
    /// The action's latest deed.
    pub checked: Checked,
    /// Whether that deed is new. If the look changed nothing, none is sealed.
    pub sealed: bool,
    /// Whether another look may still change it.
    pub pending: bool,
}

/// The ids of the actions that await late evidence.
pub fn pending(engine: &Engine) -> Result<Vec<String>, Error> {
    attempt::seal_lapsed(engine)?;
    engine.store.read(|view| Ok(view.pending(i64::MAX)?))
}

/// With `late`, what the action has done through the relay by now, it need not be pending.
pub fn amend(
    engine: &Engine,
    id: &str,
    late: Option<(Arc<BoundActivity>, Option<&ActionGuard>)>,
) -> Result<Amended, Error> {
    let (late, guard) = late.unzip();
    let (deeds, latest, is_pending) = engine.store.read(|view| {
        let deeds = view.deeds_of(id)?;
        let last = deeds.last().ok_or_else(|| Error::no_action(id))?;
        let latest = log::proven(view, &engine.components.core, &engine.store.key(view)?, *last)?;
        Ok((deeds, latest, view.is_pending(id)?))
    })?;
    let evidence = Evidence::parse(latest.evidence.as_deref().ok_or_else(|| Error::pruned(id))?)?;
    let checked = Checked::new(latest.deed, evidence.finding.clone());
    if !is_pending && late.is_none() {
        // Another process may have settled it since the caller listed it.
        return Ok(Amended { checked, sealed: false, pending: false });
    }

    // Others may have moved the record on since a read-back that was final. So that is made again only
    // if the action itself has committed more, and then a new difference may be anyone's.
    let was_final = !checked.pending && evidence.observer.is_some();
    let commits = |activity: Option<&BoundActivity>| {
        activity.map(|seen| seen.statements.iter().filter(|statement| statement.committed).count())
    };
    // What was found stands, and only whether another action explains it is still open.
    let awaited_another = evidence.later_is_open && late.is_none();
    let keeps_read_back = awaited_another
        || (was_final && commits(late.as_deref()) == commits(relay::recorded_activity(&evidence)));
    let was_unread = !evidence.obstacles.is_empty();
    let had_differed = checked
        .reasons
        .iter()
        .any(|reason| (reason.level, reason.class) == (Level::L1, Class::Violation));
    let mut evidence = Evidence { salt: random_hex()?, ..evidence };
    if awaited_another || !keeps_read_back {
        (evidence.later_action, evidence.later_is_open) = (None, false);
    }
    if !keeps_read_back {
        evidence.first_judged.get_or_insert(evidence.now);
        evidence.later_action = (was_final && !had_differed).then(|| format!("{id} (late commit)"));
        (evidence.now, evidence.obstacles) = (now_ms(), Vec::new());
    }
    let mut evaluation = Evaluation {
        keeps_read_back,
        read_by: checked
            .time
            .parse()
            .ok()
            .filter(|_| awaited_another)
            .map(jiff::Timestamp::as_millisecond),
        precondition: Precondition::Deeds(deeds.clone()),
        activity: late.clone(),
        ..engine.resume(evidence)?
    };
    guard.flatten().into_iter().for_each(|guard| guard.add_to(&mut evaluation));
    let log = if late.is_none() { relay::reopen_log(engine, &mut evaluation)? } else { None };
    let draft = engine.evaluate(evaluation)?;

    let found = &draft.deed;
    let still_awaits = found.reasons.iter().any(|reason| reason.code == OTHER_ACTION_OPEN);
    let differs = (found.verdict, found.level, found.effect, found.pending)
        != (checked.verdict, checked.level, checked.effect, checked.pending)
        || was_unread
        || (log::is_stop(found) && !was_stopped(&checked))
        || awaited_another != still_awaits;
    // The next look starts from the latest deed, which must then hold the late commit.
    let is_needed_later = late.is_some() && (found.pending || checked.pending);
    let (sealed, pending) = (differs || is_needed_later, found.pending);
    let latest = engine.store.commit(|sealer| match sealed {
        true => sealer.push(&draft),
        false if sealer.writer.deeds_of(id)? != deeds => Ok(None),
        false => Ok(sealer.writer.set_pending(id, draft.look_again_at).map(|()| Some(checked))?),
    })?;
    relay::acknowledge(engine, log.as_ref())?;
    match latest {
        Some(checked) => Ok(Amended { checked, sealed, pending }),
        // Whoever came first did not know of the late commit.
        None if late.is_some() => amend(engine, id, late.zip(guard)),
        None => {
            let checked = engine.recall(&draft.action)?;
            Ok(Amended { pending: checked.pending, checked, sealed: false })
        }
    }
}
