//! Judges a stream of actions, and seals them in groups so that one signature and one sync serve many.

mod lookahead;
mod prefetch;
mod split;

use crate::neighbours::records::Records;
use crate::neighbours::{Explanation, Unsealed, explanation};
use crate::store::Draft;
use crate::{Action, Checked, Engine, Error, ErrorKind};
use attestor_common::lock;
use attestor_sandbox::api::{Observation, Outcome};
use lookahead::{Foreseen, Lookahead};
use prefetch::{Observed, Prefetch};
use split::Piece;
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

pub(crate) struct Batch {
    ahead: Lookahead,
    pub unsealed: Unsealed,
    /// The lines that await their answers, in order.
    slots: Vec<(usize, Slot)>,
    ids: HashSet<String>,
}

/// Judges one JSON object, an array of them, or JSON Lines.
///
/// `answer` is called for each action in order, once its deed is durable. A bad action comes as an
/// error with its line, and the rest are still judged. An error that this returns ended the batch.
pub fn check_all(
    engine: &Engine,
    input: impl Read + Send + 'static,
    mut answer: impl FnMut(Result<Checked, Error>),
) -> Result<(), Error> {
    let (unsealed, slots, ids) = Default::default();
    let mut batch = Batch { ahead: Lookahead::start(input), unsealed, slots, ids };
    std::thread::scope(|scope| {
        let mut prefetch = Prefetch::new(scope, engine, batch.unsealed.clone());
        loop {
            let has_more = batch.fill_group(engine, &mut prefetch);
            batch.seal_group(engine, &mut answer)?;
            if !has_more? {
                return Ok(());
            }
        }
    })
}

impl Batch {
    /// False at the end of the input.
    fn fill_group(&mut self, engine: &Engine, prefetch: &mut Prefetch) -> Result<bool, Error> {
        let (mut bytes, started) = (0, Instant::now());
        while bytes < GROUP_BYTES && started.elapsed() < GROUP_AGE {
            let read = prefetch.next(&mut self.ahead);
            let observe = |action| prefetch.observe(action, read);
            let (line, slot) = match self.ahead.next((!self.slots.is_empty()).then_some(PAUSE)) {
                Ok(Ok(piece)) => match self.judge_line(engine, &piece, observe) {
                    Ok(slot) => (piece.line, slot),
                    Err(error) if is_about_one_action(&error) => (piece.line, Slot::Refused(error)),
                    Err(error) => return Err(error),
                },
                Ok(Err(error)) => (1, Slot::Refused(error)),
                Err(end) => return Ok(end == RecvTimeoutError::Timeout),
            };
            bytes += match &slot {
                Slot::Judged(draft) => draft.evidence.len(),
                Slot::Repeated(action) => action.call.arguments.len(),
                Slot::Refused(_) => 0,
            };
            self.slots.push((line, slot));
        }
        Ok(true)
    }

    fn judge_line(
        &mut self,
        engine: &Engine,
        piece: &Piece,
        observe: impl FnOnce(Action) -> Result<Observed, Error>,
    ) -> Result<Slot, Error> {
        let (action, is_new) = engine.admit(Action::parse(&piece.text)?)?;
        if !is_new || self.ids.contains(action.id()) {
            return Ok(Slot::Repeated(Box::new(action)));
        }
        self.ahead.pass(action.id());
        let Observed { evaluation, answers, .. } = observe(action)?;
        let draft = Arc::new(engine.judge(evaluation, answers, Some(self))?);
        self.ids.insert(draft.action.id().to_owned());
        lock(&self.unsealed).push(Arc::clone(&draft));
        Ok(Slot::Judged(draft))
    }

    /// Names a line further down that could have written what `own` found in `records`.
    pub fn superseder_ahead(
        &mut self,
        engine: &Engine,
        action: &Action,
        records: &Records,
        own: &Observation,
    ) -> Result<Option<String>, Error> {
        self.ahead.fill(|piece| foresee(engine, piece));
        for (name, later) in self.ahead.later_actions(records, &action.intent(), action.call.at) {
            // Only the target can tell whether a call that did not succeed wrote all the same.
            let Some(text) = &later.unless_successful else { return Ok(Some(name)) };
            let mut other = engine.plan(engine.scrub(Action::parse(text)?)?)?;
            let theirs = engine.observe(&mut other, &self.unsealed)?;
            let outcome = theirs.outcome(&other.action);
            if explanation(own, outcome, theirs.observation()) != Explanation::WroteNothing {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    fn seal_group(
        &mut self,
        engine: &Engine,
        mut answer: impl FnMut(Result<Checked, Error>),
    ) -> Result<(), Error> {
        let drafts = std::mem::take(&mut *lock(&self.unsealed));
        let sealed = if drafts.is_empty() { Vec::new() } else { engine.store.seal_all(drafts)? };
        let mut sealed = sealed.into_iter();
        for (line, slot) in self.slots.drain(..) {
            let result = match slot {
                Slot::Judged(draft) => {
                    sealed.next().flatten().map_or_else(|| engine.recall(&draft.action), Ok)
                }
                Slot::Repeated(action) => engine.recall(&action),
                Slot::Refused(error) => Err(error),
            };
            answer(
                result.map_err(|error| error.in_action_at(line).scrubbed(&engine.access.scrubber)),
            );
        }
        self.ids.clear();
        Ok(())
    }
}

fn foresee(engine: &Engine, piece: &Piece) -> Option<Foreseen> {
    let action = engine.scrub(Action::parse(&piece.text).ok()?).ok()?;
    let id = Some(action.id().to_owned()).filter(|id| !id.is_empty());
    let evaluation = engine.plan(action).ok()?;
    let interpretation = evaluation.interpretation()?;
    let outcome = interpretation.outcome.unwrap_or(evaluation.action.call.report.as_ref()?.outcome);
    let unless_successful = (outcome != Outcome::Success).then(|| piece.text.clone());
    Some(Foreseen { id, touch: evaluation.foreseen_touch(&interpretation)?, unless_successful })
}

fn is_about_one_action(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Input | ErrorKind::Conflict | ErrorKind::Config)
}
