//! Checks `deeds.jsonl` against its checkpoint as it streams by.

use crate::api::{Checkpoint, Rejection};
use crate::merkle::Accumulator;
use crate::note;
use memchr::memmem::Finder;

/// Far more than a deed can be, and it bounds the memory that a line without end can take.
const MAX_LINE: usize = 1 << 20;

pub struct ExportVerifier {
    /// Turns into the first rejection, and stays so.
    checkpoint: Result<Checkpoint, Rejection>,
    tree: Accumulator,
    unfinished_line: Vec<u8>,
    index_key: Finder<'static>,
}

impl ExportVerifier {
    pub fn new(note: &str, key: Option<&str>) -> Self {
        Self {
            checkpoint: note::open_checkpoint(note, key),
            tree: Accumulator::default(),
            unfinished_line: Vec::new(),
            // Inside a JSON string the quotes would be escaped, so this finds only the real key.
            index_key: Finder::new(r#","index":"#),
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) -> bool {
        if self.checkpoint.is_ok()
            && let Err(rejection) = self.take_lines(bytes)
        {
            self.checkpoint = Err(rejection);
        }
        self.checkpoint.is_ok()
    }

    pub fn finish(&mut self) -> Result<Checkpoint, Rejection> {
        if !self.unfinished_line.is_empty() {
            self.feed(b"\n");
        }
        let checkpoint = self.checkpoint.clone()?;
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

    fn take_lines(&mut self, mut bytes: &[u8]) -> Result<(), Rejection> {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            let (line, rest) = bytes.split_at(end);
            if self.unfinished_line.is_empty() {
                self.take_line(line)?;
            } else {
                let mut whole = std::mem::take(&mut self.unfinished_line);
                whole.extend_from_slice(line);
                self.take_line(&whole)?;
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

    fn take_line(&mut self, line: &[u8]) -> Result<(), Rejection> {
        // Canonical JSON never holds a bare carriage return, so one is only a line end from Windows.
        let leaf = line.strip_suffix(b"\r").unwrap_or(line);
        let expected = self.tree.size();
        let number = expected + 1;
        match self.index_of(leaf) {
            Some(index) if index == expected => {
                self.tree.push(leaf);
                Ok(())
            }
            Some(index) => Err(Rejection::altered(format!(
                "line {number} holds deed {index} in place of deed {expected}: a line was dropped, added or moved"
            ))),
            None => Err(Rejection::altered(format!("line {number} is not a deed"))),
        }
    }

    fn index_of(&self, leaf: &[u8]) -> Option<u64> {
        let value = leaf.get(self.index_key.find(leaf)? + self.index_key.needle().len()..)?;
        let digits = value.split(|byte| !byte.is_ascii_digit()).next()?;
        std::str::from_utf8(digits).ok()?.parse().ok()
    }
}
