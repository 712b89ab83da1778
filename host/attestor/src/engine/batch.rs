//! Judges a stream of actions, and seals them in groups so that one signature and one sync serve many.

use super::Attestor;
use super::lookahead::{Foreseen, Lookahead};
use super::seal::Draft;
use crate::input::Piece;
use crate::{Action, Checked, Error, ErrorKind};
use std::collections::HashSet;
use std::io::Read;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

/// A group is sealed once it is this old or this large, or when input pauses.
const GROUP_AGE: Duration = Duration::from_millis(100);
const GROUP_BYTES: usize = 16 << 20;
const PAUSE: Duration = Duration::from_millis(2);

enum Slot {
    Judged(Box<Draft>),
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
        if let Some(records) = hearing.differing_records(&heard) {
            let action = &hearing.action;
            // An earlier line may be dated later, and is looked for in the ledger.
            let wrote_there = |(_, slot): &(_, Slot)| matches!(slot, Slot::Judged(it) if it.touch.as_ref().is_some_and(|it| !it.records.is_disjoint(&records)));
            if action.call.at.is_some() && group.slots.iter().any(wrote_there) {
                self.seal_group(group)?;
            }
            ahead.fill(|piece| self.foresee(piece));
            hearing.evidence.later_action =
                ahead.later_action(&records, &action.intent(), action.call.at);
        }
        let draft = self.draft(hearing, heard, None)?;
        group.ids.insert(draft.action.id().to_owned());
        Ok(Slot::Judged(Box::new(draft)))
    }

    fn foresee(&mut self, piece: &Piece) -> Option<Foreseen> {
        let action = self.scrub(Action::parse(&piece.text).ok()?).ok()?;
        let id = Some(action.id().to_owned()).filter(|id| !id.is_empty());
        Some(Foreseen { id, touch: self.prepare(action).ok()?.foreseen_touch()? })
    }

    fn seal_group(&mut self, group: &mut Group) -> Result<(), Error> {
        let slots = std::mem::take(&mut group.slots);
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
