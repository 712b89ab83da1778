//! Finds another action that could have written what a read-back found in place of the intended state.

use super::Unsealed;
use super::history::{Neighbour, Timing};
use super::records::Records;
use crate::batch::Batch;
use crate::evaluation::{Answers, Evaluation};
use crate::evidence::Evidence;
use crate::time::now_ms;
use crate::{Engine, Error};
use attestor_common::lock;
use attestor_ledger::Toucher;
use attestor_sandbox::api::{Change, Effect, Found, Observation, Outcome, Verdict};

/// How well another action explains what was found, from worst to best.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Explanation {
    WroteNothing,
    /// It may have written something that it did not mean to.
    Possible,
    /// It is open or unread, and may yet turn out to have written nothing.
    Unknown,
    Likely,
}

enum Candidate {
    Unsealed(Box<Neighbour>),
    /// It is loaded only if those before it did not settle the matter.
    Stored(Toucher),
}

/// The other action's id, and whether it is still open.
pub fn superseder(
    engine: &Engine,
    evaluation: &Evaluation,
    answers: &Answers,
    batch: Option<&mut Batch>,
) -> Result<Option<(String, bool)>, Error> {
    let is_settled = evaluation.keeps_read_back && evaluation.read_by.is_none();
    if is_settled || evaluation.evidence.later_action.is_some() {
        return Ok(None);
    }
    let (Some(records), Some(own)) = (evaluation.differing_records(answers), answers.observation())
    else {
        return Ok(None);
    };
    let unsealed = batch.as_ref().map(|batch| batch.unsealed.clone()).unwrap_or_default();
    if let Some(batch) = batch
        && let Some(name) = batch.superseder_ahead(engine, &evaluation.action, &records, own)?
    {
        return Ok(Some((name, false)));
    }
    let mut best: Option<(String, Explanation)> = None;
    for other in later_writers(engine, &unsealed, evaluation, &records)? {
        let other = match other {
            Candidate::Unsealed(it) => *it,
            Candidate::Stored(stored) => {
                engine.store.read(|view| Neighbour::load(view, &engine.components.core, stored))?
            }
        };
        if evaluation.read_by.zip(other.began()).is_some_and(|(read_by, began)| began > read_by) {
            continue;
        }
        let id = other.toucher.action_id.clone();
        let explanation = explanation_by(engine, own, other)?;
        if explanation > best.as_ref().map_or(Explanation::WroteNothing, |(_, best)| *best) {
            best = Some((id, explanation));
        }
        if explanation == Explanation::Likely {
            break;
        }
    }
    Ok(best.map(|(id, explanation)| (id, explanation == Explanation::Unknown)))
}

/// Those that meant something else for the same records, and may have ended after this action began.
fn later_writers(
    engine: &Engine,
    unsealed: &Unsealed,
    evaluation: &Evaluation,
    records: &Records,
) -> Result<Vec<Candidate>, Error> {
    let (timing, now) = (Timing::of(evaluation), now_ms());
    let (intent, start) = (evaluation.action.intent(), timing.start());
    let is_later = |toucher: &Toucher| {
        // An action that is dated in the future is later only than one that is dated so too.
        let by_time = start.is_some_and(|(first, last)| {
            (toucher.at > last || (toucher.at == last && timing.attempt.is_some()))
                && (toucher.at <= now || first > now)
        });
        let may_tie = start.is_none_or(|(first, _)| {
            !toucher.dated || toucher.at >= first - first.rem_euclid(1000)
        });
        toucher.intent != intent && (by_time || (may_tie && timing.is_sealed_before(toucher)))
    };
    let mut all = Vec::new();
    for draft in lock(unsealed).iter().rev() {
        if draft.touch.as_ref().is_some_and(|touch| records.meet_any_of(&touch.records)) {
            all.extend(
                Neighbour::of_draft(draft)
                    .filter(|other| is_later(&other.toucher))
                    .map(|other| Candidate::Unsealed(other.into())),
            );
        }
    }
    engine.store.read(|view| {
        for whole in records.wholes() {
            let since = start.map_or(i64::MAX, |(first, _)| first);
            for it in view
                .touchers(whole, since, timing.first_deed, u32::MAX)?
                .into_iter()
                .filter(is_later)
            {
                let position = it.position.unwrap_or_default();
                all.extend(
                    records
                        .meet(|record| view.has_touched(position, record))?
                        .then_some(Candidate::Stored(it)),
                );
            }
        }
        let open = view.open_touchers()?.into_iter();
        let open =
            open.filter(|(other, theirs)| other.intent != intent && records.meet_any_of(theirs));
        all.extend(open.map(|(other, _)| Candidate::Stored(other)));
        Ok(all)
    })
}

fn explanation_by(
    engine: &Engine,
    own: &Observation,
    other: Neighbour,
) -> Result<Explanation, Error> {
    let Some(deed) = other.deed else { return Ok(Explanation::Unknown) };
    let Some(evidence) = other.evidence else { return Ok(Explanation::Possible) };
    if deed.verdict == Verdict::Verified && deed.effect == Effect::FailedEffect {
        return Ok(Explanation::WroteNothing);
    }
    let answers = engine.resume(Evidence::parse(&evidence)?)?.run_guests(None);
    let is_unread = answers
        .observation()
        .is_none_or(|seen| seen.read_back.is_none() && seen.change == Change::NotObserved);
    if is_unread && deed.pending && engine.store.read(|view| Ok(view.is_pending(&deed.id)?))? {
        return Ok(Explanation::Unknown);
    }
    Ok(explanation(own, deed.outcome, answers.observation()))
}

/// Whether an action with this outcome, of which `theirs` was observed, could have left what `own` found.
pub fn explanation(
    own: &Observation,
    outcome: Option<Outcome>,
    theirs: Option<&Observation>,
) -> Explanation {
    if matches!(outcome, None | Some(Outcome::Refused)) {
        return Explanation::WroteNothing;
    }
    let Some(theirs) = theirs else { return Explanation::Possible };
    let meant_what_was_found = theirs.differences.iter().any(|meant| {
        own.differences.iter().any(|found| {
            (&found.subject, &found.field, &found.observed)
                == (&meant.subject, &meant.field, &meant.expected)
        })
    });
    let succeeded = outcome == Some(Outcome::Success);
    match (theirs.read_back.as_ref().map(|read| read.found), theirs.change) {
        (None, Change::Unchanged) => Explanation::WroteNothing,
        (_, Change::Unchanged) if outcome == Some(Outcome::Failure) => Explanation::WroteNothing,
        (None, _) => Explanation::Possible,
        (Some(Found::Intended | Found::IntendedByThisAction), _) => Explanation::Likely,
        // Its value was there when this action looked, and has been overwritten since.
        (Some(Found::Other), _) if meant_what_was_found => Explanation::Likely,
        _ if own.change == Change::Unchanged => Explanation::WroteNothing,
        (_, Change::Changed) => Explanation::Possible,
        (_, Change::NotObserved) if succeeded => Explanation::Possible,
        _ => Explanation::WroteNothing,
    }
}
