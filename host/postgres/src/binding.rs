//! What the relay learned of one action. It is kept with the evidence, so that a later look can
//! find the same transactions. A stored format.

use attestor_sandbox::api::Statement;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Past either, statements are counted together as one of unknown text.
const MAX_STATEMENTS: usize = 20_000;
const MAX_TEXT_BYTES: usize = 16 << 20;

/// The prefix of the relay's logical messages.
pub(crate) const PREFIX: &str = "attestor";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Binding {
    pub(crate) connected: bool,
    pub(crate) statements: Vec<Statement>,
    /// By their nonce.
    pub(crate) markers: BTreeMap<String, Marker>,
    /// Server processes that may still be running a statement whose answer never came.
    pub(crate) lost_backends: Vec<u32>,
    #[serde(skip)]
    text_bytes: usize,
    #[serde(skip)]
    overflow: Option<usize>,
}

/// The message that follows a statement in its transaction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Marker {
    pub statement: usize,
    /// Its transaction and its place in the log, as the server told them on that very connection.
    /// Absent only if the connection broke first.
    pub at: Option<(u64, u64)>,
}

impl Binding {
    /// Returns the statement's position.
    pub(crate) fn add(&mut self, statement: Statement) -> usize {
        let of_parameters = statement.parameters.iter().map(|it| {
            32 + it.text.as_ref().map_or(0, String::len) + it.binary.as_ref().map_or(0, Vec::len)
        });
        self.text_bytes +=
            statement.sql.as_ref().map_or(0, String::len) + of_parameters.sum::<usize>();
        if self.statements.len() < MAX_STATEMENTS && self.text_bytes < MAX_TEXT_BYTES {
            self.statements.push(statement);
            return self.statements.len() - 1;
        }
        // What an unread routine commits by itself cannot be ruled out.
        let followed = statement.followed
            && statement.tag.as_deref().is_some_and(|tag| tag != "DO" && tag != "CALL");
        let position = *self.overflow.get_or_insert_with(|| {
            self.statements.push(Statement {
                sql: None,
                parameters: Vec::new(),
                tag: None,
                ..statement
            });
            self.statements.len() - 1
        });
        if let Some(overflow) = self.statements.get_mut(position) {
            overflow.followed &= followed;
        }
        position
    }

    /// Applies `scrub` to the text that the client sent.
    pub fn scrub(&mut self, scrub: impl Fn(&str) -> String) {
        for Statement { sql, parameters, .. } in &mut self.statements {
            for text in
                sql.iter_mut().chain(parameters.iter_mut().filter_map(|it| it.text.as_mut()))
            {
                *text = scrub(text);
            }
            for bytes in parameters.iter_mut().filter_map(|it| it.binary.as_mut()) {
                if let Ok(text) = std::str::from_utf8(bytes) {
                    *bytes = scrub(text).into();
                }
            }
        }
    }
}
