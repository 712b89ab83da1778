//! What the relay learned of one action. It is kept with the evidence, so that a later look can
//! find the same transactions. A stored format.

use crate::relay::Traffic;
use crate::witness::{Sightings, Span};
use attestor_sandbox::api::{BoundActivity, Problem, Statement};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Past either, statements are counted together as one of unknown text.
const MAX_STATEMENTS: usize = 20_000;
const MAX_TEXT_BYTES: usize = 16 << 20;

/// Past this, the text of reads and failures is not kept.
const MAX_OTHER_BYTES: usize = 1 << 20;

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
    other_sql: BTreeSet<String>,
    lacks_other_sql: bool,
    /// Absent until the witness has been asked.
    pub(crate) delivered: Option<Result<Vec<(String, u64)>, String>>,
    pub(crate) unnamed_channel: bool,
    #[serde(skip)]
    pub(crate) sightings: Sightings,
    #[serde(skip)]
    pub(crate) traffic: Traffic,
    /// Each of its markers starts with this, so that a standing log can sort them.
    #[serde(skip)]
    pub(crate) key: String,
    /// Why its transactions hold what may be someone else's.
    #[serde(skip)]
    pub(crate) entanglement: Option<&'static str>,
    #[serde(skip)]
    other_bytes: usize,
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
                watches: Vec::new(),
                ..statement
            });
            self.statements.len() - 1
        });
        if let Some(overflow) = self.statements.get_mut(position) {
            overflow.followed &= followed;
        }
        position
    }

    pub(crate) fn has_overflowed(&self) -> bool {
        self.overflow.is_some()
    }

    /// Forgets all but what the connections are doing.
    pub(crate) fn clear(&mut self) {
        let (traffic, key) = (std::mem::take(&mut self.traffic), std::mem::take(&mut self.key));
        *self = Self { traffic, key, ..Self::default() };
    }

    /// A copy with just the statements at these positions, which are in order.
    pub(crate) fn only(&self, positions: &[usize]) -> Self {
        let moved = |position| positions.binary_search(&position).ok();
        let marker = |(nonce, it): (&String, &Marker)| {
            Some((nonce.clone(), Marker { statement: moved(it.statement)?, at: it.at }))
        };
        let span = |it: &Span| Some(Span { statement: moved(it.statement)?, ..it.clone() });
        let mut copy = self.clone();
        copy.statements =
            positions.iter().filter_map(|it| self.statements.get(*it).cloned()).collect();
        copy.markers = self.markers.iter().filter_map(marker).collect();
        copy.sightings.spans = self.sightings.spans.iter().filter_map(span).collect();
        copy.overflow = self.overflow.and_then(moved);
        copy
    }

    /// The statement at `position`, unless that stands for many.
    pub(crate) fn single(&mut self, position: usize) -> Option<&mut Statement> {
        self.statements.get_mut(position).filter(|_| self.overflow != Some(position))
    }

    /// Keeps the text of a read, since even that can call dblink, or of what failed or never ran.
    pub(crate) fn add_other(&mut self, sql: Option<&str>) {
        match sql {
            Some(sql) if self.other_sql.contains(sql) => {}
            Some(sql) if self.other_bytes + sql.len() <= MAX_OTHER_BYTES => {
                self.other_bytes += sql.len();
                self.other_sql.insert(sql.to_owned());
            }
            _ => self.lacks_other_sql = true,
        }
    }

    /// Its statements, if none marked a transaction, so that the log could have nothing of them.
    pub(crate) fn without_log(&self) -> Option<Vec<Statement>> {
        (self.markers.is_empty() && self.lost_backends.is_empty()).then(|| self.statements.clone())
    }

    /// `read` is the statements with what the change log holds of them.
    pub fn activity(&self, read: Result<Vec<Statement>, Problem>) -> BoundActivity {
        let unproven = || {
            self.statements.iter().map(|it| Statement { committed: false, ..it.clone() }).collect()
        };
        BoundActivity {
            connected: self.connected || !self.statements.is_empty(),
            other_sql: (!self.lacks_other_sql).then(|| self.other_sql.iter().cloned().collect()),
            delivered: self
                .delivered
                .clone()
                .unwrap_or_else(|| Err("nothing listened for them".to_owned())),
            unnamed_channel: self.unnamed_channel,
            log_problem: read.as_ref().err().cloned(),
            statements: read.unwrap_or_else(|_| unproven()),
            may_arrive: false,
        }
    }

    /// Lets `change` rewrite the statements, and the texts of reads and failures.
    pub fn rewrite(&mut self, change: impl FnOnce(&mut [Statement], &mut [String])) {
        let mut other_sql = Vec::from_iter(std::mem::take(&mut self.other_sql));
        change(&mut self.statements, &mut other_sql);
        self.other_sql = other_sql.into_iter().collect();
    }

    /// Applies `scrub` to the text that the client sent.
    pub fn scrub(&mut self, scrub: impl Fn(&str) -> String) {
        self.other_sql = self.other_sql.iter().map(|sql| scrub(sql)).collect();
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
