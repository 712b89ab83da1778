//! Actions that have run, and attempts with their reports. Each may be sent again.

use super::{Desk, json};
use crate::engine::attempt::{ABANDONED, lease_end};
use crate::evidence::{Evidence, Relayed, random_hex};
use crate::hearing::Hearing;
use crate::{Action, Attestor, Checked, Error, ErrorKind, log, time};
use attestor_json::Value;
use attestor_service::{Answer, Caller};
use std::time::Duration;

/// For a report that does not say whose it is.
const SOURCE: &str = "api";

/// What `sql` and `run` report under. Their answers are not compared with what ran, as a tool's are.
const OWN_SOURCES: [&str; 2] = ["attestor sql", "exit status"];

/// What has become of an action that was opened.
enum AttemptState {
    /// With the deeds that it got for lack of a report, if its lease has lapsed.
    Unreported(Box<Hearing>, Vec<u64>),
    Reported(Box<Action>),
}

/// `at` is known only of an action that is about to run.
fn read(action: &str, caller: &Caller, at: Option<String>) -> Result<Action, Error> {
    let defaults = [("actor", caller.name.clone()), ("trace", caller.trace.clone()), ("at", at)];
    let mut action = Action::parse(action)?.filled(&defaults)?;
    action.submitter.clone_from(&caller.name);
    Ok(action)
}

fn with_source(report: &str) -> Result<String, Error> {
    let mut report =
        attestor_json::parse(report).map_err(|error| Error::input(error.line, error.message))?;
    if let Some(source) =
        report.get("source").and_then(Value::as_str).filter(|it| OWN_SOURCES.contains(it))
    {
        return Err(Error::input(
            1,
            format!("the source `{source}` is kept for Attestor's own commands"),
        ));
    }
    if let (true, Value::Object(members)) =
        (report.get("source").is_none_or(|it| *it == Value::Null), &mut report)
    {
        members.insert("source".to_owned(), SOURCE.into());
    }
    Ok(report.to_string())
}

impl Desk {
    pub(super) fn submit(&self, action: &str, caller: &Caller) -> Result<Answer, Error> {
        let action = read(action, caller, None)?;
        let (action, draft) = self.judges.with(|engine| {
            let (action, is_new) = engine.admit(action)?;
            let judge = || {
                let mut hearing = engine.prepare(action.clone())?;
                let heard = engine.hear(&mut hearing)?;
                engine.draft(hearing, heard)
            };
            let draft = is_new.then(judge).transpose()?;
            Ok((action, draft))
        })?;
        match draft.map(|it| self.sealing.seal(it, None)).transpose()?.flatten() {
            Some(checked) => self.created(&checked),
            None => self.repeated(&action),
        }
    }

    pub(super) fn open(
        &self,
        action: &str,
        lease: Duration,
        caller: &Caller,
    ) -> Result<Answer, Error> {
        let action = read(action, caller, Some(time::now()))?;
        let id = action.id().to_owned();
        let answer = self.judges.with(|engine| {
            let (action, is_new) = engine.admit(action)?;
            let lease_until = lease_end(lease);
            let until = time::of_millisecond(lease_until);
            let terms = json(&serde_json::json!({"id": action.id(), "leaseUntil": until}))?;
            // Watched before it is on record, so that whoever is told that it is open is told the truth.
            let relay = self.watches.relay_for(&engine.config, &action).filter(|_| is_new);
            let watch = relay.map(|it| it.watch(action.id(), lease)).transpose()?.flatten();
            let relayed = relay.map(|_| Relayed { tagged: true, ..Relayed::default() });
            let answer = match is_new.then(|| engine.begin_as(action.clone(), lease, relayed)) {
                Some(Ok(_)) => Answer::Created(terms),
                Some(Err(error)) if error.kind() != ErrorKind::Conflict => return Err(error),
                _ => engine.reopen(&action, lease_until).map(|()| Answer::Json(terms))?,
            };
            // Of two requests that open the same, the one that lost may hold the only watch.
            watch.into_iter().for_each(|it| self.watches.keep(action.id(), it));
            Ok(answer)
        })?;
        self.watches.extend(&id, lease);
        Ok(answer)
    }

    pub(super) fn report(&self, id: &str, report: &str, caller: &Caller) -> Result<Answer, Error> {
        let (report, watch) = (with_source(report)?, self.watches.get(id));
        // So that a late commit is not looked at in the middle of this.
        let mut judged = watch.as_ref().map(|it| it.judged());
        // Each further round follows another deed of this action.
        loop {
            let (mut hearing, earlier) = match self
                .judges
                .with(|engine| engine.state_of(id, caller))?
            {
                AttemptState::Reported(action) => {
                    return self.repeated(
                        &self.judges.with(|engine| engine.scrub(action.with_report(&report)?))?,
                    );
                }
                AttemptState::Unreported(hearing, earlier) => (hearing, earlier),
            };
            let (draft, progress) = self.judges.with(|engine| {
                engine.take_report(&mut hearing, &report)?;
                let progress = match &watch {
                    Some(watch) => {
                        let (activity, progress) = watch.activity(&self.scrubber);
                        hearing.activity = Some(activity.into());
                        progress
                    }
                    None => engine.reopen_log(&mut hearing).map(|_| None)?,
                };
                hearing.first_deed = earlier.first().copied();
                let heard = engine.hear(&mut hearing)?;
                Ok((engine.draft(*hearing, heard)?, progress))
            })?;
            if let Some(checked) = self.sealing.seal(draft, Some(earlier))? {
                judged.iter_mut().for_each(|it| it.reported(progress));
                return self.created(&checked);
            }
        }
    }

    fn created(&self, checked: &Checked) -> Result<Answer, Error> {
        self.announce(checked);
        json(checked).map(Answer::Created)
    }

    fn repeated(&self, action: &Action) -> Result<Answer, Error> {
        json(&self.judges.with(|engine| engine.recall(action))?).map(Answer::Json)
    }
}

impl Attestor {
    /// Renews the lease of the same attempt.
    fn reopen(&mut self, action: &Action, lease_until: i64) -> Result<(), Error> {
        let id = action.id();
        let conflict = |why: &str| Error::new(ErrorKind::Conflict, format!("the id `{id}` {why}"));
        self.commit(|sealer| {
            let evidence = sealer
                .writer
                .attempt(id)?
                .ok_or_else(|| conflict("has a deed already; do not run its tool again"))?;
            if !action.repeats(&Evidence::parse(&evidence)?.action()?) {
                return Err(conflict(
                    "is open with other content or from another token; give this action an id of its own",
                ));
            }
            Ok(sealer.writer.renew_attempt(id, lease_until).map(drop)?)
        })
    }

    fn state_of(&mut self, id: &str, caller: &Caller) -> Result<AttemptState, Error> {
        self.follow_rotation()?;
        let (core, key) = (&self.components.core, self.signer.verifier_key());
        let (open, deeds) = self.ledger.read(|view| {
            Ok::<_, Error>((view.attempt(id, &self.signer)?, log::deeds_of(view, core, &key, id)?))
        })?;
        let missing = || {
            Error::new(
                ErrorKind::NotFound,
                format!("there is no attempt `{id}`, or its evidence has been pruned"),
            )
        };
        let evidence = Evidence::parse(
            open.as_deref().or_else(|| deeds.last()?.evidence.as_deref()).ok_or_else(missing)?,
        )?;
        if caller.name.is_some() && caller.name != evidence.submitter {
            return Err(Error::new(
                ErrorKind::Conflict,
                format!("the id `{id}` was opened with another token"),
            ));
        }
        let action = evidence.action()?;
        // The report that stands in for a missing one has no source.
        let was_abandoned =
            deeds.first().is_none_or(|it| it.deed.reasons.iter().any(|it| it.code == ABANDONED));
        if !was_abandoned || action.call.report.as_ref().is_some_and(|it| it.source.is_some()) {
            return Ok(AttemptState::Reported(Box::new(action)));
        }
        let evidence = Evidence {
            salt: random_hex()?,
            first_judged: None,
            later_action: None,
            later_is_open: false,
            obstacles: Vec::new(),
            ..evidence
        };
        Ok(AttemptState::Unreported(
            Box::new(self.reconvene(evidence)?),
            deeds.iter().map(|it| it.deed.index).collect(),
        ))
    }
}
