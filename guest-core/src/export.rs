//! Checks `deeds.jsonl` against its checkpoint as it streams by.

use crate::api::{Checkpoint, Event, Happening, Rejection};
use crate::keys::Keys;
use crate::leaf::Header;
use crate::merkle::{Accumulator, Hash, leaf_hash};
use crate::{event, note};
use memchr::memmem::Finder;

/// Far more than a deed can be, and it bounds the memory that a line without end can take.
const MAX_LINE: usize = 1 << 20;

/// Of each line but the first, which may have begun earlier, and the last, which may go on.
pub fn hash_lines(bytes: &[u8]) -> Vec<Hash> {
    let ends = Vec::from_iter(memchr::memchr_iter(b'\n', bytes));
    let lines = ends.array_windows().filter_map(|&[before, end]| bytes.get(before + 1..end));
    lines.map(|line| leaf_hash(leaf_of(line))).collect()
}

/// Canonical JSON never holds a bare carriage return, so one is only a line end from Windows.
fn leaf_of(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r").unwrap_or(line)
}

pub struct ExportVerifier {
    /// Turns into the first rejection, and stays so.
    checkpoint: Result<Checkpoint, Rejection>,
    note: String,
    key: Option<String>,
    pub(crate) keys: Keys,
    /// An earlier checkpoint's note and size, and the root that the log had at that size.
    since: Option<(String, u64, Option<Hash>)>,
    tree: Accumulator,
    unfinished_line: Vec<u8>,
    /// Editors leave empty lines at the end, and only there are they forgiven.
    has_ended: bool,
    /// What the first leaf is that a later release wrote. It may have changed the key, for one.
    newer: Option<String>,
    index_key: Finder<'static>,
}

impl ExportVerifier {
    pub fn new(note: &str, key: Option<&str>, since: Option<&str>) -> Self {
        let earlier = since.map(|it| note::open_checkpoint(it, None)).transpose();
        let earlier = earlier.map_err(|it| {
            Rejection::new(
                "bad_since",
                format!("the earlier checkpoint cannot be read: {}", it.message),
            )
        });
        let size = earlier.as_ref().ok().and_then(|it| Some(it.as_ref()?.size));
        Self {
            // Which key should have signed it is known only at the end.
            checkpoint: key
                .map_or(Ok(()), note::check_key)
                .and(earlier)
                .and_then(|_| note::open_checkpoint(note, None)),
            note: note.to_owned(),
            key: key.map(str::to_owned),
            keys: Keys::default(),
            since: since.zip(size).map(|(note, size)| {
                (note.to_owned(), size, (size == 0).then(|| Accumulator::default().root()))
            }),
            tree: Accumulator::default(),
            unfinished_line: Vec::new(),
            has_ended: false,
            newer: None,
            // Inside a JSON string the quotes would be escaped, so this finds only the real key.
            index_key: Finder::new(r#","index":"#),
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) -> bool {
        self.feed_and(bytes, &mut |_| ())
    }

    /// `hashes` are what [`hash_lines`] gave for `bytes`.
    pub fn feed_hashed(&mut self, bytes: &[u8], hashes: &[Hash]) -> bool {
        self.take(bytes, hashes, &mut |_| ())
    }

    /// `visit` sees each leaf before it is known to be signed.
    pub(crate) fn feed_and(&mut self, bytes: &[u8], visit: &mut dyn FnMut(&[u8])) -> bool {
        self.take(bytes, &[], visit)
    }

    fn take(&mut self, bytes: &[u8], hashes: &[Hash], visit: &mut dyn FnMut(&[u8])) -> bool {
        if self.checkpoint.is_ok()
            && let Err(rejection) = self.take_lines(bytes, hashes, visit)
        {
            self.checkpoint = Err(rejection);
        }
        self.checkpoint.is_ok()
    }

    pub fn finish(&mut self) -> Result<Checkpoint, Rejection> {
        let checkpoint = self.finish_and(&mut |_| ())?;
        self.check_growth(&checkpoint).map(|()| checkpoint)
    }

    /// Whether the log, which is whole, has only grown since the earlier checkpoint.
    pub(crate) fn check_growth(&self, latest: &Checkpoint) -> Result<(), Rejection> {
        let Some((note, size, root)) = &self.since else {
            return Ok(());
        };
        let earlier = self.keys.open(note, self.key.as_deref()).map_err(|it| Rejection {
            message: it.message.replace("the checkpoint", "the earlier checkpoint"),
            ..it
        })?;
        match root {
            _ if earlier.origin != latest.origin => Err(Rejection::altered(format!(
                "the earlier checkpoint is of another log, {}",
                earlier.origin
            ))),
            None => Err(Rejection::new(
                "shorter",
                format!(
                    "the earlier checkpoint covers {size} deeds, and the log holds only {}",
                    latest.size
                ),
            )),
            Some(root) if *root != *earlier.root => Err(Rejection::altered(format!(
                "its first {size} deeds are not those of the earlier checkpoint"
            ))),
            Some(_) => Ok(()),
        }
    }

    pub(crate) fn finish_and(
        &mut self,
        visit: &mut dyn FnMut(&[u8]),
    ) -> Result<Checkpoint, Rejection> {
        if !self.unfinished_line.is_empty() {
            self.feed_and(b"\n", visit);
        }
        self.checkpoint.clone()?;
        let covering = self.checkpoint.as_ref().ok().filter(|it| self.tree.root() == *it.root);
        if let (Some(newer), Some(_)) = (&self.newer, covering) {
            return Err(Rejection::new("newer_format", format!("{newer}; upgrade Attestor")));
        }
        let checkpoint = self.keys.open(&self.note, self.key.as_deref())?;
        let (found, signed) = (self.tree.size(), checkpoint.size);
        if found != signed {
            let message =
                format!("the checkpoint covers {signed} deeds, and the log holds {found}");
            return Err(Rejection::altered(message));
        }
        if self.tree.root() != *checkpoint.root {
            return Err(Rejection::altered(
                "a deed was changed: the deeds do not hash to the checkpoint's root",
            ));
        }
        Ok(checkpoint)
    }

    fn take_lines(
        &mut self,
        mut bytes: &[u8],
        hashes: &[Hash],
        visit: &mut dyn FnMut(&[u8]),
    ) -> Result<(), Rejection> {
        let mut hashes = [None].into_iter().chain(hashes.iter().map(Some));
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            let ((line, rest), hash) = (bytes.split_at(end), hashes.next().flatten());
            if self.unfinished_line.is_empty() {
                self.take_line(line, hash, visit)?;
            } else {
                let mut whole = std::mem::take(&mut self.unfinished_line);
                whole.extend_from_slice(line);
                self.take_line(&whole, None, visit)?;
            }
            bytes = rest.get(1..).unwrap_or_default();
        }
        if self.unfinished_line.len() + bytes.len() > MAX_LINE {
            return Err(Rejection::altered(format!(
                "line {} is too long to be a deed",
                self.tree.size() + 1
            )));
        }
        self.unfinished_line.extend_from_slice(bytes);
        Ok(())
    }

    fn take_line(
        &mut self,
        line: &[u8],
        hash: Option<&Hash>,
        visit: &mut dyn FnMut(&[u8]),
    ) -> Result<(), Rejection> {
        let leaf = leaf_of(line);
        let expected = self.tree.size();
        let number = expected + 1;
        if leaf.is_empty() {
            self.has_ended = true;
            return Ok(());
        }
        let is_deed = leaf.starts_with(br#"{"actor":"#) && leaf.ends_with(br#","version":1}"#);
        let header = if is_deed { None } else { Header::of(leaf) };
        match header.as_ref().map_or_else(|| self.index_of(leaf), |it| Some(it.index)) {
            _ if self.has_ended => {
                return Err(Rejection::altered(format!("line {number} is empty")));
            }
            Some(index) if index == expected => {}
            Some(index) => {
                return Err(Rejection::altered(format!(
                    "line {number} holds deed {index} in place of deed {expected}: a line was dropped, added or moved"
                )));
            }
            None => return Err(Rejection::altered(format!("line {number} is not a deed"))),
        }
        self.tree.push_hash(hash.copied().unwrap_or_else(|| leaf_hash(leaf)));
        if let Some((.., root)) = self.since.as_mut().filter(|(_, size, _)| *size == number) {
            *root = Some(self.tree.root());
        }
        visit(leaf);
        if let Some(news) = header.and_then(|it| it.news()) {
            self.newer.get_or_insert(format!("line {number} {news}"));
        }
        match (!is_deed && self.newer.is_none())
            .then(|| event::decode(&String::from_utf8_lossy(leaf)))
        {
            Some(Ok(Event { what: Happening::Rotation(rotation), .. })) => {
                self.keys.rotate(expected, rotation)
            }
            _ => Ok(()),
        }
    }

    /// Faster than parsing, for the leaves that make up nearly all of a log.
    fn index_of(&self, leaf: &[u8]) -> Option<u64> {
        let value = leaf.get(self.index_key.find(leaf)? + self.index_key.needle().len()..)?;
        let digits = value.split(|byte| !byte.is_ascii_digit()).next()?;
        std::str::from_utf8(digits).ok()?.parse().ok()
    }
}
