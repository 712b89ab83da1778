//! Finds another action that could have written what a read-back found in place of the intended state.

use super::Attestor;
use super::history::{Neighbour, Timing};
use crate::Error;
use crate::evidence::Evidence;
use crate::hearing::{Heard, Hearing};
use crate::records::Records;
use attestor_ledger::Toucher;
use attestor_sandbox::api::{Change, Effect, Found, Observation, Outcome, Verdict};
use attestor_sandbox::lock;

pub(super) struct Superseder {
    pub id: String,
    pub explanation: Explanation,
}

/// How well another action explains what was found, from worst to best.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Explanation {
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

impl Attestor {
    pub(super) fn superseder(
        &mut self,
        hearing: &Hearing,
        heard: &Heard,
    ) -> Result<Option<Superseder>, Error> {
        let (Some(records), Some(own)) = (hearing.differing_records(heard), heard.observation())
        else {
            return Ok(None);
        };
        let mut best: Option<Superseder> = None;
        for other in self.later_writers(hearing, &records)? {
            let other = match other {
                Candidate::Unsealed(it) => *it,
                Candidate::Stored(stored) => {
                    self.ledger.read(|view| Neighbour::load(view, &self.components.core, stored))?
                }
            };
            if hearing.read_by.zip(other.began()).is_some_and(|(read_by, began)| began > read_by) {
                continue;
            }
            let id = other.toucher.action_id.clone();
            let explanation = self.explanation_by(own, other)?;
            if explanation > best.as_ref().map_or(Explanation::WroteNothing, |it| it.explanation) {
                best = Some(Superseder { id, explanation });
            }
            if explanation == Explanation::Likely {
                break;
            }
        }
        Ok(best)
    }

    /// Those that meant something else for the same records, and may have ended after this action began.
    fn later_writers(&self, hearing: &Hearing, records: &Records) -> Result<Vec<Candidate>, Error> {
        let (timing, now) = (Timing::of(hearing), super::now());
        let (intent, start) = (hearing.action.intent(), timing.start());
        let is_later = |it: &Toucher| {
            // An action that is dated in the future is later only than one that is dated so too.
            let by_time = start.is_some_and(|(first, last)| {
                (it.at > last || (it.at == last && timing.attempt.is_some()))
                    && (it.at <= now || first > now)
            });
            let may_tie =
                start.is_none_or(|(first, _)| !it.dated || it.at >= first - first.rem_euclid(1000));
            it.intent != intent && (by_time || (may_tie && timing.is_sealed_before(it)))
        };
        let mut all = Vec::new();
        for draft in lock(&self.unsealed).iter().rev() {
            if draft.touch.as_ref().is_some_and(|it| records.meet_any_of(&it.records)) {
                all.extend(
                    Neighbour::of_draft(draft)
                        .filter(|it| is_later(&it.toucher))
                        .map(|it| Candidate::Unsealed(it.into())),
                );
            }
        }
        self.ledger.read(|view| {
            for whole in records.wholes() {
                let since = start.map_or(i64::MAX, |(first, _)| first);
                for it in view
                    .touchers(whole, since, hearing.first_deed, u32::MAX)?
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
                open.filter(|(it, theirs)| it.intent != intent && records.meet_any_of(theirs));
            all.extend(open.map(|(it, _)| Candidate::Stored(it)));
            Ok(all)
        })
    }

    fn explanation_by(
        &mut self,
        own: &Observation,
        other: Neighbour,
    ) -> Result<Explanation, Error> {
        let Some(deed) = other.deed else { return Ok(Explanation::Unknown) };
        let Some(evidence) = other.evidence else { return Ok(Explanation::Possible) };
        if deed.verdict == Verdict::Verified && deed.effect == Effect::FailedEffect {
            return Ok(Explanation::WroteNothing);
        }
        let heard = self.reconvene(Evidence::parse(&evidence)?)?.hear(None);
        let is_unread = heard
            .observation()
            .is_none_or(|it| it.read_back.is_none() && it.change == Change::NotObserved);
        if is_unread && deed.pending && self.ledger.read(|view| view.is_pending(&deed.id))? {
            return Ok(Explanation::Unknown);
        }
        Ok(explanation(own, deed.outcome, heard.observation()))
    }
}

/// Whether an action with this outcome, of which `theirs` was observed, could have left what `own` found.
pub(super) fn explanation(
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
    match (theirs.read_back.as_ref().map(|it| it.found), theirs.change) {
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
