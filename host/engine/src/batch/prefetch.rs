//! Reads the target for the next lines of a batch while the present one waits for it.
//!
//! The lines are still judged in order. A read that might have come out otherwise in its turn is made again.

use super::lookahead::Lookahead;
use crate::evaluation::{Answers, Evaluation};
use crate::neighbours::{LedgerHistory, Unsealed};
use crate::{Action, Engine, Error};
use attestor_sandbox::{Exchange, History};
use std::collections::VecDeque;
use std::thread::{Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

/// A target that answers sooner is read for one line at a time, which costs less than threads do.
const SLOW: Duration = Duration::from_millis(5);

pub(super) struct Observed {
    pub evaluation: Evaluation,
    pub answers: Answers,
    took: Duration,
}

impl Observed {
    fn of(engine: &Engine, mut evaluation: Evaluation, unsealed: &Unsealed) -> Result<Self, Error> {
        let started = Instant::now();
        let answers = engine.observe(&mut evaluation, unsealed)?;
        Ok(Self { evaluation, answers, took: started.elapsed() })
    }

    /// Whether the target refused, failed or timed out, as one does that is asked too much at once.
    fn has_failed(&self) -> bool {
        let is_refusal = |exchange: &Exchange| match exchange {
            Exchange::Http { response, .. } => matches!(response.status, 403 | 408 | 429 | 500..),
            Exchange::Grpc { reply, .. } => !matches!(reply.status.as_str(), "OK" | "NOT_FOUND"),
            other => matches!(
                other,
                Exchange::HttpFailure { .. }
                    | Exchange::GrpcFailure { .. }
                    | Exchange::SelectFailure { .. }
            ),
        };
        let connector = self.evaluation.evidence.connector.as_ref();
        connector.is_some_and(|record| {
            record.transcript.fault.is_some() || record.transcript.exchanges.iter().any(is_refusal)
        })
    }

    /// Whether the connector would be told the same of other actions, now that the lines above are judged.
    fn has_current_history(&self, engine: &Engine, unsealed: &Unsealed) -> bool {
        let history = LedgerHistory::new(engine, &self.evaluation, unsealed.clone());
        let records = self.evaluation.evidence.connector.iter();
        records.flat_map(|record| &record.transcript.exchanges).all(|exchange| match exchange {
            Exchange::History { locator, actions } => {
                history.other_actions(locator.as_deref()).as_ref() == Ok(actions)
            }
            _ => true,
        })
    }
}

/// It gives nothing for a line that is bad or repeated. That is found out again in its turn.
pub(super) type Read<'scope> = ScopedJoinHandle<'scope, Option<Observed>>;

pub(super) struct Prefetch<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    engine: &'env Engine,
    unsealed: Unsealed,
    /// One for each of the next lines. `None` is for a line that waits for its turn.
    reads: VecDeque<Option<Read<'scope>>>,
    /// How many lines are read at once. Each slow read adds one, up to `limit`.
    width: usize,
    /// It is halved whenever a read that failed among others succeeds alone.
    limit: usize,
}

impl<'scope, 'env> Prefetch<'scope, 'env> {
    pub fn new(
        scope: &'scope Scope<'scope, 'env>,
        engine: &'env Engine,
        unsealed: Unsealed,
    ) -> Self {
        let limit = engine.config.service.workers;
        Self { scope, engine, unsealed, reads: VecDeque::new(), width: 1, limit }
    }

    /// Starts the reads of the lines that have arrived, and returns that of the next line.
    pub fn next(&mut self, ahead: &mut Lookahead) -> Option<Read<'scope>> {
        let engine = self.engine;
        if self.width > 1 {
            ahead.take_arrived(self.width, |piece| super::foresee(engine, piece));
            for position in self.reads.len()..self.width.min(ahead.len()) {
                let read =
                    ahead.independent_line(position).and_then(|text| self.start(text.to_owned()));
                self.reads.push_back(read);
            }
        }
        self.reads.pop_front().flatten()
    }

    fn start(&self, line: String) -> Option<Read<'scope>> {
        let (engine, unsealed) = (self.engine, self.unsealed.clone());
        let read = move || {
            let (action, is_new) = engine.admit(Action::parse(&line).ok()?).ok()?;
            Observed::of(engine, engine.plan(is_new.then_some(action)?).ok()?, &unsealed).ok()
        };
        std::thread::Builder::new().spawn_scoped(self.scope, read).ok()
    }

    /// `read` is what `next` gave for this action's line.
    pub fn observe(&mut self, action: Action, read: Option<Read>) -> Result<Observed, Error> {
        let (engine, early) = (self.engine, read.and_then(|read| read.join().ok()?));
        let has_failed = early.as_ref().is_some_and(Observed::has_failed);
        if has_failed {
            // The other reads end first, so that this line has the target to itself.
            self.reads.drain(..).flatten().for_each(|read| drop(read.join()));
        }
        let observed = match early {
            Some(early) if !has_failed && early.has_current_history(engine, &self.unsealed) => {
                early
            }
            _ => Observed::of(engine, engine.plan(action)?, &self.unsealed)?,
        };
        if has_failed && !observed.has_failed() {
            self.limit = self.limit.min(self.width / 2).max(1);
        }
        self.width = match has_failed || observed.has_failed() {
            true => 1,
            false if observed.took > SLOW => (self.width + 1).min(self.limit),
            false => (self.width - 1).max(1),
        };
        Ok(observed)
    }
}
