//! Turns judgements into deeds in the ledger.

use super::{Attestor, now};
use crate::components::Panel;
use crate::evidence::Finding;
use crate::hearing::{Heard, Hearing};
use crate::{Action, Checked, Error};
use attestor_ledger::{Entry, Listing, Touch, Writer};
use attestor_sandbox::api::{Class, Deed, Event, Happening};
use attestor_sandbox::{Core, Named};

const MAX_BACK_OFF_MS: u64 = 86_400_000;

/// A judgement that is not yet sealed.
pub(super) struct Draft {
    pub action: Action,
    pub deed: Deed,
    pub evidence: String,
    pub touch: Option<Touch>,
    pub look_again_at: Option<i64>,
    finding: Finding,
    objections: Vec<String>,
    panel: Panel,
}

impl Draft {
    pub fn new(mut hearing: Hearing, heard: Heard, core: &Core) -> Result<Self, Error> {
        let (touch, objections) = (hearing.touch(&heard), heard.objections());
        let judgement = hearing.judge(core, heard)?;
        let evidence = hearing.evidence.to_json()?;
        // What has been pending for long is looked at ever more rarely.
        let age = hearing.evidence.first_judged.map_or(0, |first| now().abs_diff(first));
        let wait = judgement.look_again_ms.map(|wait| wait.max((age / 2).min(MAX_BACK_OFF_MS)));
        Ok(Self {
            deed: hearing.deed(core, &judgement, &evidence),
            look_again_at: wait.map(|wait| now().saturating_add_unsigned(wait)),
            evidence,
            touch,
            objections,
            action: hearing.action,
            finding: hearing.evidence.finding,
            panel: hearing.panel,
        })
    }
}

/// One commit's worth of deeds.
pub(super) struct Sealer<'a, 'w> {
    pub writer: &'a mut Writer<'w>,
    pub core: &'a Core,
    time: String,
    revision: Option<String>,
    kept: Vec<String>,
}

impl Sealer<'_, '_> {
    /// `amends` is the action's first deed, if it has one.
    pub fn push(&mut self, draft: &Draft, amends: Option<u64>) -> Result<Checked, Error> {
        let (index, time, revision) =
            (self.writer.next_index(), self.time.clone(), self.revision.clone());
        let deed = Deed { index, time, revision, amends, ..draft.deed.clone() };
        for wasm in draft.panel.wasm().chain([&self.core.wasm]) {
            if !self.kept.iter().any(|digest| digest == wasm.digest()) {
                self.writer.keep_component(wasm.digest(), wasm.bytes())?;
                self.kept.push(wasm.digest().to_owned());
            }
        }
        // An amendment is a later look, not a later write.
        let touch = draft.touch.as_ref().filter(|_| amends.is_none());
        self.writer.push(&Entry {
            action_id: &deed.id,
            leaf: &self.core.encode(&deed)?,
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
        let mut violations = draft.finding.reasons.iter().filter(|it| it.class == Class::Violation);
        let only_checks_object = violations.all(|it| draft.objections.contains(&it.message));
        Ok(Checked { only_checks_object, ..Checked::new(deed, draft.finding.clone()) })
    }

    pub fn push_event(&mut self, what: Happening) -> Result<u64, Error> {
        let index = self.writer.next_index();
        self.writer.push_event(&self.core.encode_event(&Event {
            index,
            time: self.time.clone(),
            what,
        })?)?;
        Ok(index)
    }

    /// `None` unless the action's deeds are still just `earlier`.
    pub fn push_after(&mut self, draft: &Draft, earlier: &[u64]) -> Result<Option<Checked>, Error> {
        (self.writer.deeds_of(draft.action.id())? == earlier)
            .then(|| self.push(draft, earlier.first().copied()))
            .transpose()
    }

    /// `None` if another process took the action's id while it was being judged.
    pub fn push_first(&mut self, draft: &Draft) -> Result<Option<Checked>, Error> {
        let id = draft.action.id();
        let is_free = self.writer.deeds_of(id)?.is_empty() && !self.writer.has_attempt(id)?;
        is_free.then(|| self.push(draft, None)).transpose()
    }
}

impl Attestor {
    /// Commits all that `write` seals under one checkpoint.
    pub(super) fn commit<T>(
        &mut self,
        write: impl FnOnce(&mut Sealer) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.follow_rotation()?;
        let (core, revision) = (&*self.components.core, self.config.revision());
        self.ledger.append(&self.signer, |writer| {
            let time = crate::time::now();
            write(&mut Sealer { writer, core, time, revision, kept: Vec::new() })
        })
    }

    pub(crate) fn between_commits<T>(
        &mut self,
        work: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.commit(|_| work())
    }

    pub(super) fn seal_one(&mut self, draft: &Draft) -> Result<Checked, Error> {
        self.commit(|sealer| sealer.push_first(draft))?
            .map_or_else(|| self.recall(&draft.action), Ok)
    }
}
