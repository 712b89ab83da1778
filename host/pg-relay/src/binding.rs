//! What the relay learned of one action. It is kept with the evidence, so that a later look can
//! find the same transactions. A stored format.

use crate::RowLimits;
use crate::old_rows::KnownRows;
use attestor_sandbox::api::{BoundActivity, Problem, Statement};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The prefix of the relay's logical messages.
pub(crate) const PREFIX: &str = "attestor";
/// That of the message which makes the server stream an open transaction.
pub(crate) const HOLD_PREFIX: &str = "attestor_hold";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Binding {
    pub(crate) connected: bool,
    pub(crate) statements: Vec<Statement>,
    /// The statements' markers, by nonce.
    pub(crate) markers: BTreeMap<String, Marker>,
    /// Server processes that may still be running a statement whose answer never came.
    pub(crate) lost_backends: Vec<u32>,
    pub(crate) other_sql: BTreeSet<String>,
    pub(crate) lacks_other_sql: bool,
    /// Absent until the monitor has been asked.
    pub(crate) delivered: Option<Result<Vec<(String, u64)>, String>>,
    pub(crate) unnamed_channel: bool,
    /// By transaction. They are not masked, and so are never stored.
    #[serde(skip)]
    pub(crate) old_rows: BTreeMap<u32, Arc<KnownRows>>,
    /// A guard has let one of its transactions commit.
    #[serde(skip)]
    pub(crate) is_guarded: bool,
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
    pub(crate) fn row_limits(&self) -> RowLimits {
        if self.is_guarded { RowLimits::GUARDED } else { RowLimits::COMPARED }
    }

    /// Its statements, if none marked a transaction, so that the log could have nothing of them.
    pub(crate) fn without_log(&self) -> Option<Vec<Statement>> {
        (self.markers.is_empty() && self.lost_backends.is_empty()).then(|| self.statements.clone())
    }

    /// `read` is the statements with what the change log holds of them.
    pub fn activity(&self, read: Result<Vec<Statement>, Problem>) -> BoundActivity {
        let unproven = || {
            self.statements
                .iter()
                .map(|statement| Statement { committed: false, ..statement.clone() })
                .collect()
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
            for text in sql
                .iter_mut()
                .chain(parameters.iter_mut().filter_map(|parameter| parameter.text.as_mut()))
            {
                *text = scrub(text);
            }
            for bytes in parameters.iter_mut().filter_map(|parameter| parameter.binary.as_mut()) {
                if let Ok(text) = std::str::from_utf8(bytes) {
                    *bytes = scrub(text).into();
                }
            }
        }
    }
}
