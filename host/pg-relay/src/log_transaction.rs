//! One transaction's messages of pgoutput, as protocol 1 has them, kept until it is known whose it is.

use crate::binding::{HOLD_PREFIX, PREFIX};
use attestor_pg_wire::{Fields, lossy};
use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use tempfile::SpooledTempFile;

/// Past this, messages go to a nameless file.
pub(crate) const MAX_BYTES_IN_MEMORY: usize = 256 << 10;
const MAX_BYTES: u64 = 1 << 30;
pub(crate) const KEY_LENGTH: usize = 32;

/// The latest description of each table, which the server sends only once.
pub(crate) type Descriptions = HashMap<u32, Vec<u8>>;

pub(crate) struct Transaction {
    pub xid: u32,
    messages: BufWriter<SpooledTempFile>,
    bytes: u64,
    /// The tables that its messages describe so far.
    described: HashSet<u32>,
    /// Those that came with it. They hold for others only once it has committed.
    pub descriptions: Descriptions,
    /// Where each subtransaction's first change is.
    subtransactions: HashMap<u32, u64>,
    pub nonces: Vec<String>,
    /// Of the holds that wait to see it.
    pub holds: Vec<String>,
    failure: Option<io::Error>,
}

impl Transaction {
    pub fn new(xid: u32) -> Self {
        let mut transaction = Self {
            xid,
            messages: BufWriter::new(SpooledTempFile::new(MAX_BYTES_IN_MEMORY)),
            bytes: 0,
            described: HashSet::new(),
            descriptions: Descriptions::new(),
            subtransactions: HashMap::new(),
            nonces: Vec::new(),
            holds: Vec::new(),
            failure: None,
        };
        transaction.keep(&[b"B", &[0; 16], &xid.to_be_bytes()]);
        transaction
    }

    /// `body` follows the message's kind and, in a stream, the id of its `writer`. `None` if it cannot be read.
    pub fn take(&mut self, kind: u8, writer: u32, body: &[u8], known: &Descriptions) -> Option<()> {
        let mut fields = Fields(body);
        let named = match kind {
            b'R' => {
                let oid = fields.u32()?;
                self.descriptions.insert(oid, body.to_vec());
                self.described.remove(&oid);
                return Some(());
            }
            b'I' | b'U' | b'D' => vec![fields.u32()?],
            b'T' => (0..fields.u32().filter(|_| fields.u8().is_some())?)
                .map(|_| fields.u32())
                .collect::<Option<_>>()?,
            b'M' => {
                let prefix = fields.bytes(9).and_then(|_| fields.text())?;
                let nonce = fields.value()?.and_then(|text| text.get(..2 * KEY_LENGTH)).map(lossy);
                if prefix == HOLD_PREFIX.as_bytes() {
                    self.holds.extend(nonce);
                } else if prefix == PREFIX.as_bytes() {
                    self.nonces.extend(nonce);
                    self.keep(&[b"M", body]);
                }
                return Some(());
            }
            _ => return Some(()),
        };
        if writer != self.xid {
            self.subtransactions.entry(writer).or_insert(self.bytes);
        }
        for oid in named {
            if self.described.insert(oid) {
                let description = self.descriptions.get(&oid).or(known.get(&oid))?.clone();
                self.keep(&[b"R", &description]);
            }
        }
        self.keep(&[&[kind], body]);
        Some(())
    }

    /// All that has come since a subtransaction's first change was part of it.
    pub fn undo(&mut self, subtransaction: u32) {
        let Some(start) =
            self.subtransactions.remove(&subtransaction).filter(|start| *start < self.bytes)
        else {
            return;
        };
        self.subtransactions.retain(|_, other| *other < start);
        self.described.clear();
        self.bytes = start;
        let cut = self
            .messages
            .seek(SeekFrom::Start(start))
            .and_then(|_| self.messages.get_mut().set_len(start));
        self.failure = self.failure.take().or(cut.err());
    }

    fn keep(&mut self, parts: &[&[u8]]) {
        let length: usize = parts.iter().map(|part| part.len()).sum();
        self.bytes += 4 + length as u64;
        if self.bytes > MAX_BYTES {
            self.failure.get_or_insert_with(|| {
                io::Error::other(format!("it is past {} GiB", MAX_BYTES >> 30))
            });
        }
        if self.failure.is_none() {
            let header = (length as u32).to_be_bytes();
            let mut parts = [header.as_slice()].into_iter().chain(parts.iter().copied());
            self.failure = parts.try_for_each(|part| self.messages.write_all(part)).err();
        }
    }

    /// Adds it to `file` as a transaction that has committed, and returns where.
    pub fn append_to(&mut self, file: &mut SpooledTempFile) -> Result<Range<u64>, String> {
        let commit = [&26_u32.to_be_bytes(), b"C".as_slice(), &[0; 25]].concat();
        let mut copy = || {
            self.messages.rewind()?;
            let start = file.seek(SeekFrom::End(0))?;
            let length = io::copy(&mut self.messages.get_mut().chain(commit.as_slice()), file)?;
            Ok(start..start + length)
        };
        let copied = match &self.failure {
            Some(failure) => Err(failure.to_string()),
            None => copy().map_err(|error: io::Error| error.to_string()),
        };
        copied.map_err(|why| format!("a transaction could not be kept: {why}"))
    }
}

/// Hands each message in that part of `file` to `take`, which gives `None` for one that it cannot read.
pub(crate) fn replay(
    file: &mut SpooledTempFile,
    part: Range<u64>,
    mut take: impl FnMut(&[u8]) -> Option<()>,
) -> io::Result<()> {
    file.seek(SeekFrom::Start(part.start))?;
    let (mut messages, mut length, mut message) =
        (BufReader::new(file.take(part.end - part.start)), [0; 4], Vec::new());
    while !messages.fill_buf()?.is_empty() {
        messages.read_exact(&mut length)?;
        message.resize(u32::from_be_bytes(length) as usize, 0);
        messages.read_exact(&mut message)?;
        take(&message).ok_or(io::ErrorKind::InvalidData)?;
    }
    Ok(())
}
