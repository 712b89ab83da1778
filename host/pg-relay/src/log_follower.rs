//! One slot that is read all the time, for many actions. Each keeps the transactions that bear its markers.

use crate::Binding;
use crate::binding::PREFIX;
use crate::change_log::{problem, timed_out};
use crate::log_transaction::{self, Descriptions, KEY_LENGTH, MAX_BYTES_IN_MEMORY, Transaction};
use crate::pgoutput::Collector;
use attestor_common::lock;
use attestor_pg_wire::{Connection, Error, Fields, Message, Reply};
use attestor_sandbox::api::{Problem, Statement};
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};
use tempfile::SpooledTempFile;

/// The server speaks well within this, even when nothing is written.
const MAX_SILENCE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(crate) struct LogFollower {
    /// By their key. Absent once the stream has ended.
    spools: Mutex<Option<HashMap<String, Vec<Weak<Spool>>>>>,
    /// The transaction that is coming in, or zero.
    arriving: Arc<AtomicU32>,
}

/// One action's share of the log.
pub(crate) struct Spool {
    kept: Mutex<Kept>,
    grown: Condvar,
    arriving: Arc<AtomicU32>,
}

struct Kept {
    messages: SpooledTempFile,
    /// Where each transaction is among the messages.
    transactions: HashMap<u32, Range<u64>>,
    nonces: HashSet<String>,
    /// By the nonce of a hold that waits for it: its open transaction, once that has come.
    held: HashMap<String, Option<Result<SpooledTempFile, String>>>,
    /// Why nothing more will come.
    end: Option<String>,
}

/// What the stream is in the middle of.
#[derive(Default)]
pub(crate) struct Progress {
    /// With whether it is open, and comes in parts.
    current: Option<(Transaction, bool)>,
    /// The open transactions between two of their parts.
    streamed: HashMap<u32, Transaction>,
    descriptions: Descriptions,
    /// How far the log has been read.
    done: u64,
}

impl LogFollower {
    pub fn open() -> Self {
        Self { spools: Mutex::new(Some(HashMap::new())), ..Self::default() }
    }

    /// Reads until the stream breaks, or `go_on` fails. That is told how far the log has been read.
    pub fn follow(&self, stream: Connection, go_on: impl FnMut(u64) -> Result<(), Error>) {
        let Err(error) = self.sort(stream, go_on);
        let spools = lock(&self.spools).take().unwrap_or_default();
        for spool in spools.values().flatten().filter_map(Weak::upgrade) {
            spool.change(|kept| kept.end = Some(error.to_string()));
        }
    }

    /// `None` if the stream has ended.
    pub fn spool(&self, key: &str) -> Option<Arc<Spool>> {
        let kept = Kept {
            messages: SpooledTempFile::new(MAX_BYTES_IN_MEMORY),
            transactions: HashMap::new(),
            nonces: HashSet::new(),
            held: HashMap::new(),
            end: None,
        };
        let arriving = Arc::clone(&self.arriving);
        let spool = Arc::new(Spool { kept: Mutex::new(kept), grown: Condvar::new(), arriving });
        let mut spools = lock(&self.spools);
        let spools = spools.as_mut()?;
        if spools.len() == spools.capacity() {
            spools.retain(|_, all| all.iter().any(|spool| spool.strong_count() > 0));
        }
        let of_key = spools.entry(key.to_owned()).or_default();
        of_key.retain(|key| key.strong_count() > 0);
        of_key.push(Arc::downgrade(&spool));
        Some(spool)
    }

    fn sort(
        &self,
        stream: Connection,
        mut go_on: impl FnMut(u64) -> Result<(), Error>,
    ) -> Result<std::convert::Infallible, Error> {
        let unreadable =
            || Error::Protocol("the change log holds a message that cannot be read".to_owned());
        let mut stream = stream.waiting(MAX_SILENCE)?;
        let (mut progress, mut answered) = (Progress::default(), Instant::now());
        loop {
            let message = stream.expect()?;
            let mut fields = Fields(&message.body);
            let wants_answer = match (Reply::of(&message), fields.u8()) {
                (Reply::CopyData, Some(b'w')) => fields
                    .bytes(24)
                    .and_then(|_| self.take(fields.0, &mut progress))
                    .map(|()| false)
                    .ok_or_else(unreadable)?,
                (Reply::CopyData, Some(b'k')) => {
                    let sent = fields.u64().filter(|_| progress.current.is_none());
                    progress.done = sent.unwrap_or(0).max(progress.done);
                    message.body.last() == Some(&1)
                }
                _ => return Err(Error::Protocol("the server ended the change log".to_owned())),
            };
            if wants_answer || answered.elapsed() > Duration::from_secs(1) {
                // The slot goes with this process, so nothing is gained by holding the log back.
                let at = progress.done.to_be_bytes();
                stream.send(&[Message::new(b'd', &[b"r", &at, &at, &at, &[0; 9]])])?;
                answered = Instant::now();
                go_on(progress.done)?;
            }
        }
    }

    /// `None` if the message cannot be read.
    pub fn take(&self, message: &[u8], progress: &mut Progress) -> Option<()> {
        let Progress { current, streamed, descriptions, done } = progress;
        let mut fields = Fields(message);
        match fields.u8()? {
            b'B' => {
                *current =
                    Some((Transaction::new(fields.bytes(16).and_then(|_| fields.u32())?), false))
            }
            b'S' => {
                let xid = fields.u32()?;
                *current =
                    Some((streamed.remove(&xid).unwrap_or_else(|| Transaction::new(xid)), true));
            }
            b'E' => {
                let (mut transaction, _) = current.take()?;
                self.show(&mut transaction);
                streamed.insert(transaction.xid, transaction);
            }
            b'A' => match (fields.u32()?, fields.u32()?) {
                (xid, undone) if xid == undone => drop(streamed.remove(&xid)),
                (xid, undone) => {
                    streamed.get_mut(&xid).into_iter().for_each(|open| open.undo(undone))
                }
            },
            kind @ (b'C' | b'c') => {
                let ended = if kind == b'c' {
                    streamed.remove(&fields.u32()?)
                } else {
                    Some(current.take()?.0)
                };
                *done = fields.bytes(9).and_then(|_| fields.u64())?;
                if let Some(mut transaction) = ended {
                    descriptions.extend(transaction.descriptions.drain());
                    self.deliver(transaction);
                }
            }
            kind => {
                if let Some((transaction, is_streamed)) = current {
                    let writer = if *is_streamed { fields.u32()? } else { transaction.xid };
                    transaction.take(kind, writer, fields.0, descriptions)?;
                }
            }
        }
        let arriving = current.as_ref().map_or(0, |(transaction, _)| transaction.xid);
        self.arriving.store(arriving, Ordering::Relaxed);
        Some(())
    }

    fn spools_of(&self, nonces: &[String]) -> Vec<Arc<Spool>> {
        let keys: HashSet<_> = nonces.iter().filter_map(|nonce| nonce.get(..KEY_LENGTH)).collect();
        let spools =
            keys.into_iter().filter_map(|key| lock(&self.spools).as_ref()?.get(key).cloned());
        spools.flatten().filter_map(|spool| spool.upgrade()).collect()
    }

    /// Hands an open transaction to the hold that waits for it.
    fn show(&self, transaction: &mut Transaction) {
        let nonces = std::mem::take(&mut transaction.holds);
        for spool in self.spools_of(&nonces) {
            spool.change(|kept| {
                for (_, place) in kept.held.iter_mut().filter(|(nonce, _)| nonces.contains(nonce)) {
                    let mut file = SpooledTempFile::new(MAX_BYTES_IN_MEMORY);
                    *place = Some(transaction.append_to(&mut file).map(|_| file));
                }
            });
        }
    }

    fn deliver(&self, mut transaction: Transaction) {
        let nonces = std::mem::take(&mut transaction.nonces);
        for spool in self.spools_of(&nonces) {
            spool.change(|kept| match transaction.append_to(&mut kept.messages) {
                Ok(place) if kept.end.is_none() => {
                    kept.transactions.insert(transaction.xid, place);
                    kept.nonces.extend(nonces.iter().cloned());
                }
                Ok(_) => {}
                Err(why) => kept.end = Some(why),
            });
        }
    }
}

fn unreadable(error: std::io::Error) -> Problem {
    problem("log_lost", format!("what was kept of it cannot be read: {error}"))
}

impl Spool {
    fn change(&self, change: impl FnOnce(&mut Kept)) {
        change(&mut lock(&self.kept));
        self.grown.notify_all();
    }

    /// True once every transaction with a marker has come. One that was rolled back never does.
    pub fn has_all(&self, binding: &Binding, patience: Duration) -> bool {
        let has_all = |kept: &Kept| {
            let mut places = binding.markers.values().map(|marker| marker.at);
            places
                .all(|at| at.is_some_and(|(xid, _)| kept.transactions.contains_key(&(xid as u32))))
        };
        binding.lost_backends.is_empty() && self.wait(patience, has_all).is_ok()
    }

    /// A log that is busy delivering this very action is not behind.
    pub fn await_fence(
        &self,
        fence: &str,
        binding: &Binding,
        patience: Duration,
    ) -> Result<(), Problem> {
        loop {
            let waited = self.wait(patience, |kept| kept.nonces.contains(fence));
            let arriving = self.arriving.load(Ordering::Relaxed);
            let is_own = binding
                .markers
                .values()
                .filter_map(|marker| marker.at)
                .any(|(xid, _)| xid as u32 == arriving);
            if !(is_own && waited.as_ref().is_err_and(|problem| problem.code == "log_behind")) {
                return waited;
            }
        }
    }

    fn wait(&self, patience: Duration, is_done: impl Fn(&Kept) -> bool) -> Result<(), Problem> {
        let waited = self.grown.wait_timeout_while(lock(&self.kept), patience, |kept| {
            !is_done(kept) && kept.end.is_none()
        });
        let (kept, _) = waited.unwrap_or_else(PoisonError::into_inner);
        match &kept.end {
            _ if is_done(&kept) => Ok(()),
            Some(why) => Err(problem("log_lost", why)),
            None => Err(timed_out()),
        }
    }

    /// The binding's statements, with what has come of them.
    pub fn read(
        &self,
        binding: &Binding,
        scrub: &dyn Fn(&str) -> String,
    ) -> Result<Vec<Statement>, Problem> {
        let mut collector = Collector::new(binding, PREFIX, scrub);
        let take = |message: &[u8]| collector.take(message);
        log_transaction::replay(&mut lock(&self.kept).messages, 0..u64::MAX, take)
            .map_err(unreadable)?;
        collector.finish()
    }

    /// Waits for one transaction that has committed, and hands its messages to `take`.
    pub fn replay(
        &self,
        xid: u32,
        patience: Duration,
        take: impl FnMut(&[u8]) -> Option<()>,
    ) -> Result<(), Problem> {
        self.wait(patience, |kept| kept.transactions.contains_key(&xid))?;
        let mut kept = lock(&self.kept);
        let place = kept.transactions.get(&xid).cloned().unwrap_or_default();
        log_transaction::replay(&mut kept.messages, place, take).map_err(unreadable)
    }

    /// The messages of the open transaction in which `mark` writes this nonce.
    pub fn open_transaction(
        &self,
        nonce: &str,
        deadline: Instant,
        mark: impl FnOnce() -> Result<(), Error>,
    ) -> Result<SpooledTempFile, Problem> {
        lock(&self.kept).held.insert(nonce.to_owned(), None);
        let has_come = |kept: &Kept| kept.held.get(nonce).is_some_and(Option::is_some);
        let marked = mark().map_err(crate::problem_of);
        let waited = marked
            .and_then(|()| self.wait(deadline.saturating_duration_since(Instant::now()), has_come));
        let file = lock(&self.kept).held.remove(nonce).flatten();
        waited?;
        file.unwrap_or_else(|| Err(String::new())).map_err(|why| problem("log_lost", why))
    }
}
