//! Turns judgements into deeds in the ledger.

use super::Store;
use crate::components::Guests;
use crate::evaluation::{Answers, Evaluation, Precondition};
use crate::evidence::Finding;
use crate::time::now_ms;
use crate::{Action, Checked, Error};
use attestor_ledger::{Entry, Listing, Touch, Writer};
use attestor_sandbox::api::{Class, Deed, Event, Happening};
use attestor_sandbox::{Core, Named, Wasm};

const MAX_BACK_OFF_MS: u64 = 86_400_000;

/// A judgement that is not yet sealed.
pub struct Draft {
    pub action: Action,
    pub deed: Deed,
    pub evidence: String,
    pub touch: Option<Touch>,
    pub look_again_at: Option<i64>,
    finding: Finding,
    objections: Vec<String>,
    guests: Guests,
    precondition: Precondition,
}

impl Draft {
    pub fn new(mut evaluation: Evaluation, answers: Answers, core: &Core) -> Result<Self, Error> {
        let (touch, objections) = (evaluation.touch(&answers), answers.objections());
        let judgement = evaluation.judge(core, answers)?;
        let evidence = evaluation.evidence.to_json()?;
        // What has been pending for long is looked at ever more rarely.
        let age = evaluation.evidence.first_judged.map_or(0, |first| now_ms().abs_diff(first));
        let wait = judgement.look_again_ms.map(|wait| wait.max((age / 2).min(MAX_BACK_OFF_MS)));
        Ok(Self {
            deed: evaluation.deed(core, &judgement, &evidence),
            look_again_at: wait.map(|wait| now_ms().saturating_add_unsigned(wait)),
            evidence,
            touch,
            objections,
            action: evaluation.action,
            finding: evaluation.evidence.finding,
            guests: evaluation.guests,
            precondition: evaluation.precondition,
        })
    }
}

/// One commit's worth of deeds.
pub struct Sealer<'a, 'w> {
    pub writer: &'a mut Writer<'w>,
    pub(super) store: &'a Store,
    pub(super) time: String,
    pub(super) kept: Vec<String>,
}

impl Sealer<'_, '_> {
    /// `None` if the draft's precondition no longer holds. An action's later deeds amend its first.
    pub fn push(&mut self, draft: &Draft) -> Result<Option<Checked>, Error> {
        let (id, store) = (&draft.deed.id, self.store);
        let earlier = self.writer.deeds_of(id)?;
        let holds = match &draft.precondition {
            Precondition::NewId => earlier.is_empty() && !self.writer.has_attempt(id)?,
            Precondition::LapsedAttempt => self.writer.lapsed_attempts(now_ms())?.contains(id),
            Precondition::Deeds(expected) => *expected == earlier,
            Precondition::None => true,
        };
        if !holds {
            return Ok(None);
        }
        let (index, amends) = (self.writer.next_index(), earlier.first().copied());
        let (time, revision) = (self.time.clone(), store.revision.clone());
        let deed = Deed { index, time, revision, amends, ..draft.deed.clone() };
        self.keep(draft.guests.wasm().chain([&store.core.wasm]))?;
        // An amendment is a later look, not a later write.
        let touch = draft.touch.as_ref().filter(|_| amends.is_none());
        self.writer.push(&Entry {
            action_id: &deed.id,
            leaf: &self.store.core.encode(&deed)?,
            evidence: &draft.evidence,
            touch,
            listing: Listing {
                time: &deed.time,
                verdict: deed.verdict.name(),
                level: deed.level.name(),
                target: &deed.target,
                verb: &deed.verb,
                actor: deed.actor.as_deref(),
            },
        })?;
        self.writer.set_pending(&deed.id, draft.look_again_at)?;
        let mut violations =
            draft.finding.reasons.iter().filter(|reason| reason.class == Class::Violation);
        let only_checks_object =
            violations.all(|reason| draft.objections.contains(&reason.message));
        Ok(Some(Checked { only_checks_object, ..Checked::new(deed, draft.finding.clone()) }))
    }

    pub(super) fn keep<'a>(
        &mut self,
        components: impl Iterator<Item = &'a Wasm>,
    ) -> Result<(), Error> {
        for wasm in components {
            if !self.kept.iter().any(|digest| digest == wasm.digest()) {
                self.writer.keep_component(wasm.digest(), wasm.bytes())?;
                self.kept.push(wasm.digest().to_owned());
            }
        }
        Ok(())
    }

    pub fn push_event(&mut self, what: Happening) -> Result<u64, Error> {
        let index = self.writer.next_index();
        self.writer.push_event(&self.store.core.encode_event(&Event {
            index,
            time: self.time.clone(),
            what,
        })?)?;
        Ok(index)
    }
}
