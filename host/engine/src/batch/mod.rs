//! Judges a stream of actions, and seals them in groups so that one signature and one sync serve many.

use super::Attestor;
use super::lookahead::{Foreseen, Lookahead};
use super::seal::Draft;
use super::supersession::{Explanation, explanation};
use crate::hearing::{Heard, Hearing};
use crate::input::Piece;
use crate::{Action, Checked, Error, ErrorKind};
use attestor_sandbox::api::Outcome;
use attestor_sandbox::lock;
use std::collections::HashSet;
use std::io::Read;
use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

/// A group is sealed once it is this old or this large, or when input pauses.
const GROUP_AGE: Duration = Duration::from_millis(100);
const GROUP_BYTES: usize = 16 << 20;
const PAUSE: Duration = Duration::from_millis(2);

enum Slot {
    Judged(Arc<Draft>),
    /// Its id was given before. It is answered once this group is sealed, since that may be where.
    Repeated(Box<Action>),
    Refused(Error),
}

/// The lines that await their answers, in order.
struct Group<'a> {
    slots: Vec<(usize, Slot)>,
    ids: HashSet<String>,
    bytes: usize,
    started: Instant,
    answer: &'a mut dyn FnMut(Result<Checked, Error>),
}

impl Attestor {
    /// Judges one JSON object, an array of them, or JSON Lines, in UTF-8 or UTF-16.
    ///
    /// `answer` hears of each action in order, once its deed is durable. A bad action comes as an
    /// error with its line, and the rest are still judged. An error that this returns ended the batch.
    #[doc(hidden)]
    pub fn check_all(
        &mut self,
        input: impl Read + Send + 'static,
        mut answer: impl FnMut(Result<Checked, Error>),
    ) -> Result<(), Error> {
        let mut lines = Lookahead::start(input);
        let mut group = Group {
            slots: Vec::new(),
            ids: HashSet::new(),
            bytes: 0,
            started: Instant::now(),
            answer: &mut answer,
        };
        loop {
            let (line, slot) = match lines.next((!group.slots.is_empty()).then_some(PAUSE)) {
                Ok(Ok(piece)) => match self.judge_line(&piece, &mut lines, &mut group) {
                    Ok(slot) => (piece.line, slot),
                    Err(error) if is_about_one_action(&error) => (piece.line, Slot::Refused(error)),
                    Err(error) => return self.seal_group(&mut group).and(Err(error)),
                },
                Ok(Err(error)) => (1, Slot::Refused(error)),
                Err(RecvTimeoutError::Timeout) => {
                    self.seal_group(&mut group)?;
                    continue;
                }
                Err(RecvTimeoutError::Disconnected) => return self.seal_group(&mut group),
            };
            group.bytes += match &slot {
                Slot::Judged(draft) => draft.evidence.len(),
                Slot::Repeated(action) => action.call.arguments.len(),
                Slot::Refused(_) => 0,
            };
            group.slots.push((line, slot));
            if group.bytes >= GROUP_BYTES || group.started.elapsed() >= GROUP_AGE {
                self.seal_group(&mut group)?;
            }
        }
    }

    fn judge_line(
        &mut self,
        piece: &Piece,
        ahead: &mut Lookahead,
        group: &mut Group,
    ) -> Result<Slot, Error> {
        let (action, is_new) = self.admit(Action::parse(&piece.text)?)?;
        if !is_new || group.ids.contains(action.id()) {
            return Ok(Slot::Repeated(Box::new(action)));
        }
        ahead.pass(action.id());
        let mut hearing = self.prepare(action)?;
        let heard = self.hear(&mut hearing)?;
        hearing.evidence.later_action = self.superseder_ahead(&hearing, &heard, ahead)?;
        let draft = Arc::new(self.draft(hearing, heard)?);
        group.ids.insert(draft.action.id().to_owned());
        lock(&self.unsealed).push(Arc::clone(&draft));
        Ok(Slot::Judged(draft))
    }

    /// Names a line further down that could have written what was found.
    fn superseder_ahead(
        &mut self,
        hearing: &Hearing,
        heard: &Heard,
        ahead: &mut Lookahead,
    ) -> Result<Option<String>, Error> {
        let (Some(records), Some(own)) = (hearing.differing_records(heard), heard.observation())
        else {
            return Ok(None);
        };
        ahead.fill(|piece| self.foresee(piece));
        for (name, later) in
            ahead.later_actions(&records, &hearing.action.intent(), hearing.action.call.at)
        {
            // Only the target can tell whether a call that did not succeed wrote all the same.
            let Some(text) = &later.unless_successful else { return Ok(Some(name)) };
            let mut other = self.prepare(self.scrub(Action::parse(text)?)?)?;
            let theirs = self.hear(&mut other)?;
            if explanation(own, theirs.outcome(&other.action), theirs.observation())
                != Explanation::WroteNothing
            {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    fn foresee(&mut self, piece: &Piece) -> Option<Foreseen> {
        let action = self.scrub(Action::parse(&piece.text).ok()?).ok()?;
        let id = Some(action.id().to_owned()).filter(|id| !id.is_empty());
        let hearing = self.prepare(action).ok()?;
        let interpretation = hearing.interpretation()?;
        let outcome =
            interpretation.outcome.unwrap_or(hearing.action.call.report.as_ref()?.outcome);
        Some(Foreseen {
            id,
            touch: hearing.foreseen_touch(&interpretation)?,
            unless_successful: (outcome != Outcome::Success).then(|| piece.text.clone()),
        })
    }

    fn seal_group(&mut self, group: &mut Group) -> Result<(), Error> {
        let slots = std::mem::take(&mut group.slots);
        lock(&self.unsealed).clear();
        let drafts = slots.iter().filter_map(|(_, slot)| {
            if let Slot::Judged(draft) = slot { Some(draft) } else { None }
        });
        let sealed: Vec<_> = if group.ids.is_empty() {
            Vec::new()
        } else {
            self.commit(|sealer| drafts.map(|draft| sealer.push_first(draft)).collect())?
        };
        let mut sealed = sealed.into_iter();
        for (line, slot) in slots {
            let result = match slot {
                Slot::Judged(draft) => {
                    sealed.next().flatten().map_or_else(|| self.recall(&draft.action), Ok)
                }
                Slot::Repeated(action) => self.recall(&action),
                Slot::Refused(error) => Err(error),
            };
            (group.answer)(
                result.map_err(|error| error.in_action_at(line).scrubbed(&self.access.scrubber)),
            );
        }
        group.ids.clear();
        (group.bytes, group.started) = (0, Instant::now());
        Ok(())
    }
}

fn is_about_one_action(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Input | ErrorKind::Conflict | ErrorKind::Config)
}
