//! Puts probes into a simple query without the client noticing.

use crate::lexer::Statement;
use attestor_pg_wire::{Message, POSITION, TEXT};

/// How much of a statement is repeated in front of its probe.
const PREVIEW_BYTES: usize = 300;

/// A query with probes in it, and the way back to the positions of the original.
#[derive(Default)]
pub(super) struct Splice {
    pub sql: Vec<u8>,
    copied: usize,
    characters: usize,
    /// The characters of the parts that were sent before this one.
    earlier: usize,
    /// Where each probe starts in the original and how long it is, in characters.
    insertions: Vec<(usize, usize)>,
}

impl Splice {
    pub fn add_before(&mut self, original: &[u8], statement: &Statement, probes: &[String]) {
        if probes.is_empty() {
            return;
        }
        self.copy(original, statement.range.start);
        // `pg_stat_activity` keeps only the start of a query, which should still tell what is running.
        let text =
            original.get(statement.range.clone()).unwrap_or_default().iter().take(PREVIEW_BYTES);
        let preview: String = text
            .map(|&byte| if byte.is_ascii_graphic() { char::from(byte) } else { ' ' })
            .collect();
        self.insert(&format!("-- {preview}\n{};", probes.join(";")));
    }

    /// Behind all that has been copied.
    pub fn add(&mut self, probes: &[String]) {
        // The line break ends a final comment.
        if !probes.is_empty() {
            self.insert(&format!("\n;{};", probes.join(";")));
        }
    }

    /// For what follows this part of the query.
    pub fn next_part(&self) -> Self {
        Self { copied: self.copied, earlier: self.earlier + self.characters, ..Self::default() }
    }

    fn insert(&mut self, ascii: &str) {
        match self.insertions.last_mut() {
            Some((start, length)) if *start == self.characters => *length += ascii.len(),
            _ => self.insertions.push((self.characters, ascii.len())),
        }
        self.sql.extend(ascii.bytes());
    }

    pub fn copy(&mut self, original: &[u8], end: usize) {
        let part = original.get(self.copied..end).unwrap_or_default();
        self.characters +=
            std::str::from_utf8(part).map_or(part.len(), |text| text.chars().count());
        self.sql.extend(part);
        self.copied = end;
    }

    /// An error or a notice as it would have been without the probes.
    pub fn restore(&self, report: Message) -> Message {
        let Ok(mut position) = report.report_field(POSITION).parse::<usize>() else {
            return report;
        };
        let mut in_probe = false;
        for &(start, length) in &self.insertions {
            if position > start {
                in_probe |= position <= start + length;
                position = position.saturating_sub(length).max(start + 1);
            }
        }
        let position = (position + self.earlier).to_string();
        let field = |(code, text): (u8, &[u8])| {
            let text = match (code, text) {
                (POSITION, _) => position.as_bytes(),
                (TEXT, br#"syntax error at or near ";""#) if in_probe => {
                    b"syntax error at end of input"
                }
                _ => text,
            };
            [&[code], text, b"\0"].concat()
        };
        Message {
            tag: report.tag,
            body: report.report_fields().flat_map(field).chain([0]).collect(),
        }
    }
}
