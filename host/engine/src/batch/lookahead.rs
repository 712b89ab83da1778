//! The part of a batch that is still to come.
//!
//! A batch that pays an order and then ships it would find the first action's status gone. So when
//! a record differs, the lines ahead are searched for a later action on the same record.

use super::split::{Piece, Splitter, Stall};
use crate::Error;
use crate::neighbours::records::Records;
use attestor_common::lock;
use attestor_common::text::to_utf8;
use attestor_ledger::Touch;
use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::BuildHasher;
use std::io::{BufReader, Read};
use std::rc::Rc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

/// How much of the batch is held to search it.
const WINDOW_BYTES: usize = 64 << 20;

/// What a line costs beyond its text, for each record that it writes.
const OVERHEAD: usize = 128;

/// A pipe that is silent for this long has nothing more for now: its writer may await our answer.
const SILENCE: Duration = Duration::from_millis(250);

/// A pipe that never falls silent is not waited on for longer than this.
const PATIENCE: Duration = Duration::from_secs(10);

/// How long the rest of an action may take to follow its first line.
const STALL: Duration = Duration::from_secs(1);

pub(super) type Line = Result<Piece, Error>;

/// A write that a later line tells of.
pub(super) struct Foreseen {
    pub id: Option<String>,
    pub touch: Touch,
    /// The line itself, if it does not report success.
    pub unless_successful: Option<String>,
}

pub(super) struct Lookahead {
    source: Receiver<Line>,
    stall: Stall,
    /// Each with what it writes.
    window: VecDeque<(Line, Option<Rc<Foreseen>>)>,
    window_bytes: usize,
    /// By record, with their lines.
    writes: HashMap<String, VecDeque<(usize, Rc<Foreseen>)>>,
    /// Hashes of the ids so far. A line ahead that repeats one is a retry, not a later action.
    passed: HashSet<u64>,
}

impl Lookahead {
    /// Reads on a thread of its own, so that the caller can tell when input has paused.
    pub fn start(input: impl Read + Send + 'static) -> Self {
        let (sender, source) = sync_channel(32);
        let stall = Stall::default();
        let shared = stall.clone();
        std::thread::spawn(move || {
            let text = BufReader::with_capacity(64 << 10, to_utf8(input));
            Splitter::new(text, shared).try_for_each(|line| sender.send(line))
        });
        Self {
            source,
            stall,
            window: VecDeque::new(),
            window_bytes: 0,
            writes: HashMap::new(),
            passed: HashSet::new(),
        }
    }

    /// With no `patience`, waits for as long as it takes.
    pub fn next(&mut self, patience: Option<Duration>) -> Result<Line, RecvTimeoutError> {
        let Some((line, foreseen)) = self.window.pop_front() else {
            return patience
                .map_or_else(|| self.wait(), |patience| self.source.recv_timeout(patience));
        };
        self.window_bytes -= size(&line, foreseen.as_deref());
        for record in foreseen.iter().flat_map(|later| &later.touch.records) {
            let writes = self.writes.get_mut(record);
            if writes.is_some_and(|writes| writes.pop_front().is_some() && writes.is_empty()) {
                self.writes.remove(record);
            }
        }
        Ok(line)
    }

    /// A caller that has sent a line which is cut short awaits its answer, and sends nothing that would end it.
    fn wait(&self) -> Result<Line, RecvTimeoutError> {
        loop {
            let stalled = *lock(&self.stall);
            match self.source.recv_timeout(STALL) {
                Err(RecvTimeoutError::Timeout) => {}
                received => return received,
            }
            if let Some(line) = lock(&self.stall).take_if(|line| Some(*line) == stalled) {
                return Ok(Err(Error::input(line, "the line ends before the action does")));
            }
        }
    }

    pub fn pass(&mut self, id: &str) {
        self.passed.insert(self.passed.hasher().hash_one(id));
    }

    /// Takes in what has arrived, up to the size of the window.
    pub fn fill(&mut self, mut foresee: impl FnMut(&Piece) -> Option<Foreseen>) {
        let mut waited = Duration::ZERO;
        while self.window_bytes < WINDOW_BYTES && waited < PATIENCE {
            let started = Instant::now();
            let Ok(line) = self.source.recv_timeout(SILENCE) else {
                break;
            };
            waited += started.elapsed();
            self.hold(line, &mut foresee);
        }
    }

    /// The same without waiting, and only until the window has `count` lines.
    pub fn take_arrived(
        &mut self,
        count: usize,
        mut foresee: impl FnMut(&Piece) -> Option<Foreseen>,
    ) {
        while self.window_bytes < WINDOW_BYTES
            && self.window.len() < count
            && let Ok(line) = self.source.try_recv()
        {
            self.hold(line, &mut foresee);
        }
    }

    fn hold(&mut self, line: Line, foresee: impl FnOnce(&Piece) -> Option<Foreseen>) {
        let foreseen = line.as_ref().ok().and_then(foresee).map(Rc::new);
        if let (Ok(piece), Some(foreseen)) = (&line, &foreseen) {
            for record in &foreseen.touch.records {
                let writes = self.writes.entry(record.clone()).or_default();
                writes.push_back((piece.line, Rc::clone(foreseen)));
            }
        }
        self.window_bytes += size(&line, foreseen.as_deref());
        self.window.push_back((line, foreseen));
    }

    pub fn len(&self) -> usize {
        self.window.len()
    }

    /// The text at that position in the window, unless a line above it writes to one of the same records.
    pub fn independent_line(&self, position: usize) -> Option<&str> {
        let (line, foreseen) = self.window.get(position)?;
        let is_first = |own: &Rc<Foreseen>| {
            let mut firsts =
                own.touch.records.iter().filter_map(|record| self.writes.get(record)?.front());
            firsts.all(|(_, first)| Rc::ptr_eq(first, own))
        };
        foreseen.as_ref().is_none_or(is_first).then_some(&line.as_ref().ok()?.text)
    }

    /// The actions ahead that write something else to `records`, and are not dated before `at`, each with its name.
    pub fn later_actions<'a>(
        &'a self,
        records: &'a Records,
        intent: &'a str,
        at: Option<i64>,
    ) -> impl Iterator<Item = (String, &'a Foreseen)> {
        let is_later = move |Foreseen { id: other, touch, .. }: &Foreseen| {
            let dated_earlier = touch.dated && at.is_some_and(|at| touch.at < at);
            let is_retry = other
                .as_deref()
                .is_some_and(|id| self.passed.contains(&self.passed.hasher().hash_one(id)));
            !is_retry
                && touch.intent != intent
                && !dated_earlier
                && records.meet_any_of(&touch.records)
        };
        let writes = records.wholes().filter_map(|whole| self.writes.get(whole)).flatten();
        writes.filter(move |(_, later)| is_later(later)).map(|(line, later)| {
            (later.id.clone().unwrap_or_else(|| format!("line {line}")), &**later)
        })
    }
}

fn size(line: &Line, foreseen: Option<&Foreseen>) -> usize {
    let records = foreseen.map_or(0, |later| later.touch.records.len());
    OVERHEAD * records.max(1) + line.as_ref().map_or(0, |piece| piece.text.len())
}
