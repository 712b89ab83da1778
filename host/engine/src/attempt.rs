//! Standing before the tool: the attempt is durable before the tool runs, and is sealed even if
//! this process dies.

use super::seal::Draft;
use super::{Attestor, now};
use crate::evidence::{self, Evidence, Relayed};
use crate::hearing::Hearing;
use crate::{Action, Checked, Error, ErrorKind};
use attestor_sandbox::api::Obstacle;
use attestor_sandbox::lock;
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
        let touch = hearing.interpretation().and_then(|it| hearing.foreseen_touch(&it));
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
        let draft = self.draft(hearing, heard)?;
        self.commit(|sealer| {
            let first = sealer.writer.deeds_of(draft.action.id())?.first().copied();
            sealer.push(&draft, first)
        })
    }

    /// Takes up what was recorded, with the components that it names.
    pub(super) fn reconvene(&mut self, evidence: Evidence) -> Result<Hearing, Error> {
        let panel = self.ledger.read(|view| self.components.recorded_panel(view, &evidence))?;
        let mut hearing = Hearing::from_evidence(evidence, panel)?;
        self.resume_mask(&mut hearing)?;
        Ok(hearing)
    }

    /// Readies the mask of an action that was stored, and whose secrets are not known any more.
    pub(super) fn resume_mask(&self, hearing: &mut Hearing) -> Result<(), Error> {
        let mut mask = lock(&hearing.action.mask);
        mask.names = self.secret_names(&hearing.action);
        mask.go_past(&hearing.evidence.to_json()?);
        Ok(())
    }

    /// Puts the report on record with its attempt, so that it is judged even if this process dies first.
    pub(super) fn store_report(
        &mut self,
        action: Action,
        is_said_to_read: bool,
        report: &str,
    ) -> Result<(), Error> {
        self.follow_rotation()?;
        let Some(evidence) = self.ledger.read(|view| view.attempt(action.id(), &self.signer))?
        else {
            return Ok(());
        };
        let mut hearing =
            Hearing { action, is_said_to_read, ..self.reconvene(Evidence::parse(&evidence)?)? };
        self.take_report(&mut hearing, report)?;
        hearing.withhold_output(&self.config)?;
        let evidence = hearing.evidence.to_json()?;
        self.commit(|sealer| Ok(sealer.writer.revise_attempt(hearing.action.id(), &evidence)?))
    }

    pub(super) fn seal_lapsed_attempts(&mut self) -> Result<Vec<Checked>, Error> {
        let mut sealed = Vec::new();
        for id in self.ledger.read(|view| view.lapsed_attempts(now()))? {
            self.follow_rotation()?;
            let Some(evidence) = self.ledger.read(|view| view.attempt(&id, &self.signer))? else {
                continue;
            };
            let mut hearing = self.reconvene(Evidence::parse(&evidence)?)?;
            let draft = if hearing.action.call.report.is_some() {
                self.judge_stored_report(hearing)?
            } else {
                self.take_report(&mut hearing, r#"{"outcome": "unknown"}"#)?;
                self.judge_unread(
                    hearing,
                    ABANDONED,
                    "The tool was about to be called, and no report came before the lease lapsed.",
                )?
            };
            sealed.extend(self.commit(|sealer| {
                // Its owner may have renewed or finished it meanwhile.
                let still_lapsed = sealer.writer.lapsed_attempts(now())?.contains(&id);
                still_lapsed.then(|| sealer.push(&draft, None)).transpose()
            })?);
        }
        Ok(sealed)
    }

    fn judge_stored_report(&mut self, mut hearing: Hearing) -> Result<Draft, Error> {
        // This process may lack the target's credential, which must not keep it from starting.
        if self.grants(&mut hearing).is_err() {
            let message =
                "The tool answered, and Attestor was stopped before it had read the target.";
            return self.judge_unread(hearing, "check_interrupted", message);
        }
        hearing.evidence.first_judged = Some(std::mem::replace(&mut hearing.evidence.now, now()));
        self.reopen_log(&mut hearing)?;
        let heard = self.hear(&mut hearing)?;
        self.draft(hearing, heard)
    }

    fn judge_unread(
        &mut self,
        mut hearing: Hearing,
        code: &str,
        message: &str,
    ) -> Result<Draft, Error> {
        hearing
            .evidence
            .obstacles
            .push(Obstacle { code: code.to_owned(), message: message.to_owned() });
        let heard = self.hear(&mut hearing)?;
        Draft::new(hearing, heard, &self.components.core)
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
