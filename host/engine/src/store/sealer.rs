//! Turns judgements into deeds in the ledger.

use super::Store;
use crate::components::Guests;
use crate::evaluation::{Answers, Evaluation, Precondition};
use crate::evidence::{Finding, random_hex};
use crate::time::now_ms;
use crate::{Action, Checked, Error, alerts, log};
use attestor_ledger::{Alert, Entry, Touch, Writer};
use attestor_sandbox::api::{Class, Deed, Event, GuardDecision, Happening, Verdict};
use attestor_sandbox::{Core, Wasm};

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
    has_alerted: bool,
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
            has_alerted: evaluation.evidence.guard.as_ref().is_some_and(|it| it.has_alerted),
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
    pub(super) has_alert: bool,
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
            listing: log::listing_of(&deed),
        })?;
        self.writer.set_pending(&deed.id, draft.look_again_at)?;
        let decision = draft.finding.guard.as_ref().map(|guard| guard.decision);
        if decision.is_some() || draft.has_alerted {
            self.has_alert |= self.writer.complete_alerts(id, index)?;
        }
        if deed.verdict == Verdict::Mismatch {
            self.alert(alerts::MISMATCH, id, Some(index))?;
        } else if decision == Some(GuardDecision::Refused) && !draft.has_alerted {
            self.alert(alerts::REFUSED, id, Some(index))?;
        }
        let mut violations =
            draft.finding.reasons.iter().filter(|reason| reason.class == Class::Violation);
        let only_checks_object =
            violations.all(|reason| draft.objections.contains(&reason.message));
        Ok(Some(Checked { only_checks_object, ..Checked::new(deed, draft.finding.clone()) }))
    }

    pub(crate) fn alert(
        &mut self,
        kind: &str,
        action_id: &str,
        position: Option<u64>,
    ) -> Result<(), Error> {
        let (id, kind, action_id) =
            (format!("msg_{}", random_hex()?), kind.to_owned(), action_id.to_owned());
        let alert = Alert { id, kind, action_id, position, at: now_ms(), claimed_until: 0 };
        self.has_alert |= self.writer.queue_alert(&alert)?;
        Ok(())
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
