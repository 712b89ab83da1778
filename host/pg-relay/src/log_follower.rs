//! One slot that is read all the time, for many actions. Each keeps the transactions that bear its markers.

use crate::Binding;
use crate::binding::PREFIX;
use crate::change_log::problem;
use crate::pgoutput::Collector;
use attestor_common::lock;
use attestor_pg_wire::{Connection, Error, Fields, Message, Reply, lossy};
use attestor_sandbox::api::{Problem, Statement};
use std::collections::{HashMap, HashSet};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};
use tempfile::SpooledTempFile;

/// Whose a transaction is shows only at its markers, so each is kept until it ends: in memory, then in a nameless file.
const MAX_BYTES_IN_MEMORY: usize = 256 << 10;
const MAX_BYTES: u64 = 1 << 30;

/// The server speaks well within this, even when nothing is written.
const MAX_SILENCE: Duration = Duration::from_secs(300);

pub(crate) const KEY_LENGTH: usize = 32;

/// The spools by their key. Absent once the stream has ended.
#[derive(Default)]
pub(crate) struct LogFollower(Mutex<Option<HashMap<String, Vec<Weak<Spool>>>>>);

/// One action's share of the log.
pub(crate) struct Spool {
    kept: Mutex<Kept>,
    grown: Condvar,
}

struct Kept {
    messages: SpooledTempFile,
    xids: HashSet<u32>,
    nonces: HashSet<String>,
    /// Why nothing more will come.
    end: Option<String>,
}

pub(crate) struct Transaction {
    xid: u32,
    messages: BufWriter<SpooledTempFile>,
    bytes: u64,
    /// The tables that it has described.
    tables: HashSet<u32>,
    nonces: Vec<String>,
    failure: Option<io::Error>,
}

impl LogFollower {
    pub fn open() -> Self {
        Self(Mutex::new(Some(HashMap::new())))
    }

    /// Reads until the stream breaks, or `go_on` fails. That is told how far the log has been read.
    pub fn follow(&self, stream: Connection, go_on: impl FnMut(u64) -> Result<(), Error>) {
        let Err(error) = self.sort(stream, go_on);
        let spools = lock(&self.0).take().unwrap_or_default();
        for spool in spools.values().flatten().filter_map(Weak::upgrade) {
            spool.change(|kept| kept.end = Some(error.to_string()));
        }
    }

    /// `None` if the stream has ended.
    pub fn spool(&self, key: &str) -> Option<Arc<Spool>> {
        let kept = Kept {
            messages: SpooledTempFile::new(MAX_BYTES_IN_MEMORY),
            xids: HashSet::new(),
            nonces: HashSet::new(),
            end: None,
        };
        let (spool, mut spools) =
            (Arc::new(Spool { kept: Mutex::new(kept), grown: Condvar::new() }), lock(&self.0));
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
        let (mut stream, mut tables, mut current) =
            (stream.waiting(MAX_SILENCE)?, HashMap::new(), None);
        let (mut done, mut answered) = (0, Instant::now());
        loop {
            let message = stream.expect()?;
            let mut fields = Fields(&message.body);
            let wants_answer = match (Reply::of(&message), fields.u8()) {
                (Reply::CopyData, Some(b'w')) => fields
                    .bytes(24)
                    .and_then(|_| self.take(fields.0, &mut current, &mut tables, &mut done))
                    .map(|()| false)
                    .ok_or_else(unreadable)?,
                (Reply::CopyData, Some(b'k')) => {
                    done = fields.u64().filter(|_| current.is_none()).unwrap_or(done).max(done);
                    message.body.last() == Some(&1)
                }
                _ => return Err(Error::Protocol("the server ended the change log".to_owned())),
            };
            if wants_answer || answered.elapsed() > Duration::from_secs(1) {
                // The slot goes with this process, so nothing is gained by holding the log back.
                let at = done.to_be_bytes();
                stream.send(&[Message::new(b'd', &[b"r", &at, &at, &at, &[0; 9]])])?;
                answered = Instant::now();
                go_on(done)?;
            }
        }
    }

    /// `tables` has the latest description of each, which the server sends only once.
    pub fn take(
        &self,
        message: &[u8],
        current: &mut Option<Transaction>,
        tables: &mut HashMap<u32, Vec<u8>>,
        done: &mut u64,
    ) -> Option<()> {
        let mut fields = Fields(message);
        let kind = fields.u8()?;
        if kind == b'B' {
            *current = Some(Transaction::new(fields.bytes(16).and_then(|_| fields.u32())?));
        }
        let Some(transaction) = current else {
            return Some(());
        };
        let named = match kind {
            b'R' => {
                let oid = fields.u32()?;
                tables.insert(oid, message.to_vec());
                transaction.tables.insert(oid);
                Vec::new()
            }
            b'I' | b'U' | b'D' => vec![fields.u32()?],
            b'T' => (0..fields.u32().filter(|_| fields.u8().is_some())?)
                .map(|_| fields.u32())
                .collect::<Option<_>>()?,
            b'M' if fields.bytes(9).and_then(|_| fields.text())? == PREFIX.as_bytes() => {
                transaction.nonces.extend(
                    fields.value()?.filter(|nonce| nonce.len() == 2 * KEY_LENGTH).map(lossy),
                );
                Vec::new()
            }
            _ => Vec::new(),
        };
        for oid in named {
            if transaction.tables.insert(oid) {
                transaction.keep(tables.get(&oid)?);
            }
        }
        transaction.keep(message);
        if kind == b'C' {
            *done = fields.bytes(9).and_then(|_| fields.u64())?;
            self.deliver(current.take()?);
        }
        Some(())
    }

    fn deliver(&self, mut transaction: Transaction) {
        let nonces = std::mem::take(&mut transaction.nonces);
        let keys: HashSet<_> = nonces.iter().filter_map(|nonce| nonce.get(..KEY_LENGTH)).collect();
        let spools = keys.into_iter().filter_map(|key| lock(&self.0).as_ref()?.get(key).cloned());
        for spool in spools.flatten().filter_map(|spool| spool.upgrade()) {
            spool.change(|kept| {
                match transaction
                    .append_to(&mut kept.messages)
                    .ok_or_else(|| transaction.failure.as_ref().map(ToString::to_string))
                {
                    Ok(()) if kept.end.is_none() => {
                        kept.xids.insert(transaction.xid);
                        kept.nonces.extend(nonces.iter().cloned());
                    }
                    Ok(()) => {}
                    Err(why) => {
                        kept.end = Some(format!(
                            "a transaction could not be kept: {}",
                            why.unwrap_or_default()
                        ))
                    }
                }
            });
        }
    }
}

impl Transaction {
    fn new(xid: u32) -> Self {
        let messages = BufWriter::new(SpooledTempFile::new(MAX_BYTES_IN_MEMORY));
        Self { xid, messages, bytes: 0, tables: HashSet::new(), nonces: Vec::new(), failure: None }
    }

    fn keep(&mut self, message: &[u8]) {
        self.bytes += message.len() as u64;
        if self.bytes > MAX_BYTES {
            self.failure.get_or_insert_with(|| {
                io::Error::other(format!("it is past {} GiB", MAX_BYTES >> 30))
            });
        }
        if self.failure.is_none() {
            self.failure = self
                .messages
                .write_all(&(message.len() as u32).to_be_bytes())
                .and_then(|()| self.messages.write_all(message))
                .err();
        }
    }

    fn append_to(&mut self, spool: &mut SpooledTempFile) -> Option<()> {
        let mut copy = || {
            self.messages.rewind()?;
            spool.seek(SeekFrom::End(0))?;
            io::copy(self.messages.get_mut(), spool)
        };
        if self.failure.is_none() {
            self.failure = copy().err();
        }
        self.failure.is_none().then_some(())
    }
}

impl Spool {
    fn change(&self, change: impl FnOnce(&mut Kept)) {
        change(&mut lock(&self.kept));
        self.grown.notify_all();
    }

    /// True once every transaction with a marker has come. One that was rolled back never does.
    pub fn has_all(&self, binding: &Binding, patience: Duration) -> bool {
        let has_all = |kept: &Kept| {
            binding
                .markers
                .values()
                .all(|marker| marker.at.is_some_and(|(xid, _)| kept.xids.contains(&(xid as u32))))
        };
        binding.lost_backends.is_empty() && self.wait(patience, has_all).is_ok()
    }

    pub fn await_fence(&self, fence: &str, patience: Duration) -> Result<(), Problem> {
        self.wait(patience, |kept| kept.nonces.contains(fence))
    }

    fn wait(&self, patience: Duration, is_done: impl Fn(&Kept) -> bool) -> Result<(), Problem> {
        let waited = self.grown.wait_timeout_while(lock(&self.kept), patience, |kept| {
            !is_done(kept) && kept.end.is_none()
        });
        let (kept, _) = waited.unwrap_or_else(PoisonError::into_inner);
        match &kept.end {
            _ if is_done(&kept) => Ok(()),
            Some(why) => Err(problem("log_lost", why)),
            None => Err(problem("log_behind", "it had not caught up within `l2_timeout`")),
        }
    }

    /// The binding's statements, with what has come of them.
    pub fn read(
        &self,
        binding: &Binding,
        scrub: &dyn Fn(&str) -> String,
    ) -> Result<Vec<Statement>, Problem> {
        let (mut kept, mut collector) = (lock(&self.kept), Collector::new(binding, PREFIX, scrub));
        let mut replay = || {
            kept.messages.rewind()?;
            let (mut messages, mut length, mut message) =
                (BufReader::new(&mut kept.messages), [0; 4], Vec::new());
            while !io::BufRead::fill_buf(&mut messages)?.is_empty() {
                messages.read_exact(&mut length)?;
                message.resize(u32::from_be_bytes(length) as usize, 0);
                messages.read_exact(&mut message)?;
                collector.take(&message).ok_or(io::ErrorKind::InvalidData)?;
            }
            Ok::<_, io::Error>(())
        };
        replay().map_err(|error| {
            problem("log_lost", format!("what was kept of it cannot be read: {error}"))
        })?;
        collector.finish()
    }
}
