//! Late evidence: judges a pending action again, with its recorded rule and components.

use super::{Attestor, now};
use crate::evidence::{Evidence, random_hex};
use crate::hearing::Hearing;
use crate::{Checked, Error, ErrorKind, log};
use attestor_sandbox::api::BoundActivity;

/// What a later look came to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Amended {
    /// The action's latest deed.
    pub checked: Checked,
    /// Whether that deed is new. If the verdict, level and effect are as they were, none is sealed.
    pub sealed: bool,
    /// Whether another look may still change it.
    pub pending: bool,
}

impl Attestor {
    /// The ids of the actions that await late evidence.
    pub fn pending(&mut self) -> Result<Vec<String>, Error> {
        self.seal_lapsed_attempts()?;
        Ok(self.ledger.read(|view| view.pending(i64::MAX))?)
    }

    /// Looks again at a pending action. No deed ever changes: a new one names the first.
    pub fn amend(&mut self, id: &str) -> Result<Amended, Error> {
        self.amend_with(id, None)
    }

    /// With `late`, what it has done through the relay by now, it need not be pending.
    pub(super) fn amend_with(
        &mut self,
        id: &str,
        late: Option<BoundActivity>,
    ) -> Result<Amended, Error> {
        self.follow_rotation()?;
        let (components, key) = (&mut self.components, self.signer.verifier_key());
        let (deeds, latest, evidence, panel) = self.ledger.read(|view| {
            let deeds = view.deeds_of(id)?;
            let missing =
                || Error::new(ErrorKind::NotFound, format!("the ledger has no action `{id}`"));
            let latest =
                log::proven(view, &components.core, &key, *deeds.last().ok_or_else(missing)?)?;
            let pruned = || {
                Error::new(ErrorKind::NotFound, format!("the evidence of `{id}` has been pruned"))
            };
            let evidence = Evidence::parse(latest.evidence.as_deref().ok_or_else(pruned)?)?;
            let panel = components.recorded_panel(view, &evidence)?;
            Ok::<_, Error>((deeds, latest.deed, evidence, panel))
        })?;
        let first = latest.amends.unwrap_or(latest.index);
        let checked = Checked::new(latest, evidence.finding.clone());
        if !checked.pending && late.is_none() {
            // Another process may have settled it since the caller listed it.
            return Ok(Amended { checked, sealed: false, pending: false });
        }

        let first_judged = evidence.first_judged.or(Some(evidence.now));
        let evidence = Evidence {
            salt: random_hex()?,
            now: now(),
            first_judged,
            later_action: None,
            obstacles: Vec::new(),
            ..evidence
        };
        let mut hearing = Hearing::from_evidence(evidence, panel)?;
        let log = if late.is_none() { self.reopen_log(&mut hearing)? } else { None };
        hearing.activity = late.map(Into::into).or(hearing.activity);
        let heard = self.hear(&mut hearing)?;
        let draft = self.draft(hearing, heard, Some(first))?;

        let found = &draft.deed;
        let differs = (found.verdict, found.level, found.effect)
            != (checked.verdict, checked.level, checked.effect);
        let amended = self.commit(|sealer| {
            if sealer.writer.deeds_of(id)? != deeds {
                return Ok(None);
            }
            if differs {
                return Ok(Some(Amended {
                    checked: sealer.push(&draft, Some(first))?,
                    sealed: true,
                    pending: found.pending,
                }));
            }
            sealer.writer.set_pending(id, draft.look_again_at)?;
            Ok(Some(Amended { checked, sealed: false, pending: found.pending }))
        })?;
        if let Some(log) = &log {
            self.acknowledge(log)?;
        }
        match amended {
            Some(amended) => Ok(amended),
            None => {
                let checked = self.recall(&draft.action)?;
                Ok(Amended { pending: checked.pending, checked, sealed: false })
            }
        }
    }
}
