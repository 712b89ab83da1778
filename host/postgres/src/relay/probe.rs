//! The probe, and how it is spliced into a simple query without the client noticing.

use crate::binding::PREFIX;
use crate::lexer::{Kind, Statement};
use crate::wire::Message;

/// The settings that decide what a constant means. The server announces a change only at the end of
/// a query or a pipeline, so the probe asks.
pub(super) const SHAPING: [&str; 3] = ["TimeZone", "DateStyle", "IntervalStyle"];

/// Every name is qualified and no operator is used, so a client's `search_path` cannot bend it.
pub(super) fn sql(kind: Kind, nonce: &str) -> Option<String> {
    let condition = match kind {
        Kind::Write | Kind::CopyIn | Kind::Routine => "",
        Kind::Other => " WHERE pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL",
        Kind::Inert | Kind::RollbackTo | Kind::Unmarkable => return None,
    };
    let settings = SHAPING.map(|name| format!(", pg_catalog.current_setting('{name}')")).concat();
    Some(format!(
        "SELECT pg_catalog.pg_logical_emit_message(true, '{PREFIX}'::pg_catalog.text, '{nonce}'::pg_catalog.text), \
         pg_catalog.pg_current_xact_id(), pg_catalog.current_schemas(false){settings}{condition}"
    ))
}

/// Turns an array such as `{Tenant,"a,b"}` into a `search_path`, where a name without quotes would be folded.
pub(super) fn search_path(array: &str) -> String {
    let mut characters = array.get(1..array.len().saturating_sub(1)).unwrap_or_default().chars();
    let (mut path, mut quoted) = (String::new(), false);
    while let Some(character) = characters.next() {
        match character {
            '"' => quoted = !quoted,
            ',' if !quoted => path.push_str("\",\""),
            '\\' => path.extend(characters.next().map(|it| it.to_string().replace('"', "\"\""))),
            other => path.push(other),
        }
    }
    format!("\"{path}\"")
}

/// A query with probes in it, and the way back to the positions of the original.
#[derive(Default)]
pub(super) struct Splice {
    pub sql: Vec<u8>,
    copied: usize,
    characters: usize,
    /// Where each probe starts in the original and how long it is, in characters.
    insertions: Vec<(usize, usize)>,
}

impl Splice {
    pub fn add(&mut self, original: &[u8], statement: &Statement, probe: &str) {
        self.copy(original, statement.range.end);
        // The line break ends a final comment.
        let inserted =
            if statement.terminated { format!("{probe};") } else { format!("\n;{probe}") };
        self.insertions.push((self.characters, inserted.len()));
        self.sql.extend(inserted.bytes());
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
        let Ok(mut position) = report.report_field(b'P').parse::<usize>() else {
            return report;
        };
        let mut in_probe = false;
        for &(start, length) in &self.insertions {
            if position > start {
                in_probe |= position <= start + length;
                position = position.saturating_sub(length).max(start + 1);
            }
        }
        let position = position.to_string();
        let field = |(code, text): (u8, &[u8])| {
            let text = match (code, text) {
                (b'P', _) => position.as_bytes(),
                (b'M', br#"syntax error at or near ";""#) if in_probe => {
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
