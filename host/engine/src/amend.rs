//! Late evidence: judges a pending action again, with its recorded rule and components.

use super::{Attestor, now};
use crate::evidence::{Evidence, random_hex};
use crate::hearing::{Hearing, OTHER_ACTION_OPEN};
use crate::{Checked, Error, ErrorKind, log};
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
        late: Option<Arc<BoundActivity>>,
    ) -> Result<Amended, Error> {
        self.follow_rotation()?;
        let (components, key) = (&mut self.components, self.signer.verifier_key());
        let (deeds, latest, evidence, panel, is_pending) = self.ledger.read(|view| {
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
            Ok::<_, Error>((deeds, latest.deed, evidence, panel, view.is_pending(id)?))
        })?;
        let first = latest.amends.unwrap_or(latest.index);
        let checked = Checked::new(latest, evidence.finding.clone());
        if !is_pending && late.is_none() {
            // Another process may have settled it since the caller listed it.
            return Ok(Amended { checked, sealed: false, pending: false });
        }

        // Others may have moved the record on since a read-back that was final. So that is made again only
        // if the action itself has committed more, and then a new difference may be anyone's.
        let was_final = !checked.pending && evidence.observer.is_some();
        let commits = |it: Option<&BoundActivity>| {
            it.map(|it| it.statements.iter().filter(|it| it.committed).count())
        };
        // What was found stands, and only whether another action explains it is still open.
        let awaited_another = evidence.later_is_open && late.is_none();
        let keeps_read_back = awaited_another
            || (was_final && commits(late.as_deref()) == commits(evidence.activity()));
        let was_unread = !evidence.obstacles.is_empty();
        let had_differed =
            checked.reasons.iter().any(|it| (it.level, it.class) == (Level::L1, Class::Violation));
        let mut evidence = Evidence { salt: random_hex()?, ..evidence };
        if awaited_another || !keeps_read_back {
            (evidence.later_action, evidence.later_is_open) = (None, false);
        }
        if !keeps_read_back {
            evidence.first_judged.get_or_insert(evidence.now);
            evidence.later_action =
                (was_final && !had_differed).then(|| format!("{id} (late commit)"));
            (evidence.now, evidence.obstacles) = (now(), Vec::new());
        }
        let mut hearing = Hearing {
            keeps_read_back,
            read_by: checked
                .time
                .parse()
                .ok()
                .filter(|_| awaited_another)
                .map(jiff::Timestamp::as_millisecond),
            first_deed: Some(first),
            activity: late.clone(),
            ..Hearing::from_evidence(evidence, panel)?
        };
        self.resume_mask(&mut hearing)?;
        let log = if late.is_none() { self.reopen_log(&mut hearing)? } else { None };
        let heard = self.hear(&mut hearing)?;
        let draft = self.draft(hearing, heard)?;

        let found = &draft.deed;
        let still_awaits = found.reasons.iter().any(|it| it.code == OTHER_ACTION_OPEN);
        let differs = (found.verdict, found.level, found.effect, found.pending)
            != (checked.verdict, checked.level, checked.effect, checked.pending)
            || was_unread
            || awaited_another != still_awaits;
        // The next look starts from the latest deed, which must then hold the late commit.
        let is_needed_later = late.is_some() && (found.pending || checked.pending);
        let amended = self.commit(|sealer| {
            if sealer.writer.deeds_of(id)? != deeds {
                return Ok(None);
            }
            if differs || is_needed_later {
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
            // Whoever came first did not know of the late commit.
            None if late.is_some() => self.amend_with(id, late),
            None => {
                let checked = self.recall(&draft.action)?;
                Ok(Amended { pending: checked.pending, checked, sealed: false })
            }
        }
    }
}
