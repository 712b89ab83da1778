//! Standing before the tool: the attempt is durable before the tool runs, and is sealed even if
//! this process dies.

use super::seal::Draft;
use super::{Attestor, now};
use crate::evidence::{self, Evidence, Relayed};
use crate::hearing::Hearing;
use crate::{Action, Checked, Error, ErrorKind};
use attestor_sandbox::api::Obstacle;
use std::time::Duration;

pub(super) const ABANDONED: &str = "attempt_abandoned";

/// A call that is on record as begun. Hand it to [`Attestor::finish`] with the tool's answer.
///
/// If its lease lapses first, any process seals it as UNVERIFIABLE.
#[must_use]
pub struct Attempt(pub(super) Hearing);

impl Attempt {
    pub fn id(&self) -> &str {
        self.0.action.id()
    }
}

impl Attestor {
    /// Looks at the target, and records the attempt. Run the tool only after this returns.
    pub fn begin(&mut self, action: Action, lease: Duration) -> Result<Attempt, Error> {
        self.begin_as(action, lease, None)
    }

    pub(super) fn begin_as(
        &mut self,
        action: Action,
        lease: Duration,
        relay: Option<Relayed>,
    ) -> Result<Attempt, Error> {
        if action.call.report.is_some() {
            return Err(Error::new(
                ErrorKind::Input,
                "an action that has not run yet has no `report`",
            ));
        }
        let (action, _) = self.admit(action)?;
        let mut hearing = self.prepare(action)?;
        hearing.evidence.relay = relay.or(hearing.evidence.relay);
        let grants = self.grants(&mut hearing)?;
        hearing.look_before(grants);
        let (id, evidence) = (hearing.action.id(), hearing.evidence.to_json()?);
        let touch = hearing.foreseen_touch();
        let begun = self.commit(|sealer| {
            for wasm in hearing.panel.wasm() {
                sealer.writer.keep_component(wasm.digest(), wasm.bytes())?;
            }
            Ok(sealer.writer.begin_attempt(id, &evidence, lease_end(lease), touch.as_ref())?)
        })?;
        if !begun {
            return Err(Error::new(
                ErrorKind::Conflict,
                format!("the id `{id}` has been attempted before"),
            ));
        }
        Ok(Attempt(hearing))
    }

    /// Starts the lease afresh. False if it had lapsed, and the attempt has been sealed.
    pub fn renew(&mut self, attempt: &Attempt, lease: Duration) -> Result<bool, Error> {
        self.commit(|sealer| Ok(sealer.writer.renew_attempt(attempt.id(), lease_end(lease))?))
    }

    /// Judges an attempt by its `report`, as JSON text. If the lease had lapsed, the deed is an amendment.
    /// After an error the attempt stays on record, and is sealed once its lease lapses.
    pub fn finish(
        &mut self,
        Attempt(mut hearing): Attempt,
        report: &str,
    ) -> Result<Checked, Error> {
        self.take_report(&mut hearing, report)?;
        let heard = self.hear(&mut hearing)?;
        let draft = self.draft(hearing, heard, None)?;
        self.commit(|sealer| {
            let first = sealer.writer.deeds_of(draft.action.id())?.first().copied();
            sealer.push(&draft, first)
        })
    }

    /// Takes up what was recorded, with the components that it names.
    pub(super) fn reconvene(&mut self, evidence: Evidence) -> Result<Hearing, Error> {
        let panel = self.ledger.read(|view| self.components.recorded_panel(view, &evidence))?;
        Hearing::from_evidence(evidence, panel)
    }

    pub(super) fn seal_lapsed_attempts(&mut self) -> Result<Vec<Checked>, Error> {
        let mut sealed = Vec::new();
        for id in self.ledger.read(|view| view.lapsed_attempts(now()))? {
            self.follow_rotation()?;
            let Some(evidence) = self.ledger.read(|view| view.attempt(&id, &self.signer))? else {
                continue;
            };
            let mut hearing = self.reconvene(Evidence::parse(&evidence)?)?;
            self.take_report(&mut hearing, r#"{"outcome": "unknown"}"#)?;
            let message =
                "The tool was about to be called, and no report came before the lease lapsed."
                    .to_owned();
            hearing.evidence.obstacles.push(Obstacle { code: ABANDONED.to_owned(), message });
            let heard = self.hear(&mut hearing)?;
            let draft = Draft::new(hearing, heard, &self.components.core)?;
            sealed.extend(self.commit(|sealer| {
                // Its owner may have renewed or finished it meanwhile.
                let still_lapsed = sealer.writer.lapsed_attempts(now())?.contains(&id);
                still_lapsed.then(|| sealer.push(&draft, None)).transpose()
            })?);
        }
        Ok(sealed)
    }

    pub(super) fn take_report(&self, hearing: &mut Hearing, report: &str) -> Result<(), Error> {
        hearing.action = self.scrub(hearing.action.with_report(report)?)?;
        hearing.evidence.action = evidence::raw_action(&hearing.action)?;
        hearing.evidence.now = now();
        Ok(())
    }
}

pub(super) fn lease_end(lease: Duration) -> i64 {
    now().saturating_add(lease.as_millis().try_into().unwrap_or(i64::MAX))
}
