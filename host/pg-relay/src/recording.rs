//! What the relay keeps of an action while it runs. Only its binding is stored.

use crate::Guard;
use crate::binding::{Binding, Marker};
use crate::log_follower::Spool;
use crate::old_rows::KnownRows;
use crate::relations::Relations;
use crate::shared_slot::Share;
use attestor_sandbox::api::Statement;
use std::collections::BTreeSet;
use std::sync::Arc;

/// Past either, statements are counted together as one of unknown text.
const MAX_STATEMENTS: usize = 20_000;
const MAX_TEXT_BYTES: usize = 16 << 20;

/// Past this, the text of reads and failures is not kept.
const MAX_OTHER_BYTES: usize = 1 << 20;

#[derive(Clone, Default)]
pub(crate) struct Recording {
    pub binding: Binding,
    /// As the monitor found them, and as the action's commits have left them since.
    pub relations: Relations,
    pub spans: Vec<Span>,
    /// The server process of each transaction that committed a notification. `None` is a pooler's.
    pub senders: BTreeSet<Option<u32>>,
    pub traffic: Traffic,
    /// Each of its markers starts with this, so that a shared slot can sort them.
    pub key: String,
    /// Why its transactions may hold someone else's work.
    pub entanglement: Option<&'static str>,
    pub guard: Option<Arc<dyn Guard>>,
    /// The log as it comes, for what must be read before a commit or just after.
    pub log: Option<Share>,
    /// The log was late once, and no client is held up for old rows again.
    pub is_log_late: bool,
    /// How many old rows the binding has, and how many bytes.
    old_rows: (usize, usize),
    other_bytes: usize,
    text_bytes: usize,
    /// The position of the statement that stands for all past the limits.
    overflow: Option<usize>,
}

/// The ids that a subtransaction could have had during one watch.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub statement: usize,
    pub watch: usize,
    pub from: u64,
    /// Absent where it lasts to the end of a transaction that has not been seen to end.
    pub to: Option<u64>,
}

/// What the connections are in the middle of.
#[derive(Clone, Debug, Default)]
pub(crate) struct Traffic {
    /// How many statements have come through.
    pub requests: u64,
    /// One for each connection that awaits an answer, numbered in order.
    pub tickets: BTreeSet<u64>,
    pub next_ticket: u64,
    /// The statements whose transactions have not ended.
    pub open: BTreeSet<usize>,
}

impl Traffic {
    pub fn take_ticket(&mut self) -> u64 {
        self.tickets.insert(self.next_ticket);
        self.next_ticket += 1;
        self.next_ticket - 1
    }

    pub fn is_at_rest(&self) -> bool {
        self.open.is_empty() && self.tickets.is_empty()
    }
}

impl Recording {
    /// Returns the statement's position.
    pub(crate) fn add(&mut self, statement: Statement) -> usize {
        let of_parameters = statement.parameters.iter().map(|parameter| {
            32 + parameter.text.as_ref().map_or(0, String::len)
                + parameter.binary.as_ref().map_or(0, Vec::len)
        });
        self.text_bytes +=
            statement.sql.as_ref().map_or(0, String::len) + of_parameters.sum::<usize>();
        if self.binding.statements.len() < MAX_STATEMENTS && self.text_bytes < MAX_TEXT_BYTES {
            self.binding.statements.push(statement);
            return self.binding.statements.len() - 1;
        }
        // What an unread routine commits by itself cannot be ruled out.
        let followed = statement.followed
            && statement.tag.as_deref().is_some_and(|tag| tag != "DO" && tag != "CALL");
        let position = *self.overflow.get_or_insert_with(|| {
            self.binding.statements.push(Statement {
                sql: None,
                parameters: Vec::new(),
                tag: None,
                watches: Vec::new(),
                ..statement
            });
            self.binding.statements.len() - 1
        });
        if let Some(overflow) = self.binding.statements.get_mut(position) {
            overflow.followed &= followed;
        }
        position
    }

    /// The log, if more old rows could be kept.
    pub(crate) fn log_for_old_rows(&self) -> Option<Arc<Spool>> {
        let ((rows, bytes), limits) = (self.old_rows, self.binding.row_limits());
        let has_room = rows < limits.rows && bytes < limits.bytes;
        self.log.clone()?.ok().filter(|_| !self.is_log_late && has_room)
    }

    pub(crate) fn keep_old_rows(&mut self, xid: u32, known: Arc<KnownRows>) {
        self.forget_old_rows(xid);
        let (rows, bytes) = known.size();
        self.old_rows = (self.old_rows.0 + rows, self.old_rows.1 + bytes);
        self.binding.old_rows.insert(xid, known);
    }

    pub(crate) fn forget_old_rows(&mut self, xid: u32) {
        let (rows, bytes) = self.binding.old_rows.remove(&xid).map_or((0, 0), |it| it.size());
        self.old_rows = (self.old_rows.0 - rows, self.old_rows.1 - bytes);
    }

    pub(crate) fn has_overflowed(&self) -> bool {
        self.overflow.is_some()
    }

    /// Forgets all but what the connections are doing.
    pub(crate) fn clear(&mut self) {
        let (traffic, key) = (std::mem::take(&mut self.traffic), std::mem::take(&mut self.key));
        *self = Self {
            traffic,
            key,
            guard: self.guard.take(),
            log: self.log.take(),
            ..Self::default()
        };
    }

    /// A copy with just the statements at these positions, which are in order.
    pub(crate) fn only(&self, positions: &[usize]) -> Self {
        let moved = |position| positions.binary_search(&position).ok();
        let marker = |(nonce, marker): (&String, &Marker)| {
            Some((nonce.clone(), Marker { statement: moved(marker.statement)?, at: marker.at }))
        };
        let span = |span: &Span| Some(Span { statement: moved(span.statement)?, ..span.clone() });
        let mut copy = self.clone();
        copy.binding.statements = positions
            .iter()
            .filter_map(|position| self.binding.statements.get(*position).cloned())
            .collect();
        copy.binding.markers = self.binding.markers.iter().filter_map(marker).collect();
        copy.spans = self.spans.iter().filter_map(span).collect();
        copy.overflow = self.overflow.and_then(moved);
        copy
    }

    /// The statement at `position`, unless that stands for many.
    pub(crate) fn single(&mut self, position: usize) -> Option<&mut Statement> {
        self.binding.statements.get_mut(position).filter(|_| self.overflow != Some(position))
    }

    /// Keeps the text of a read, since even that can call dblink, or of what failed or never ran.
    pub(crate) fn add_other(&mut self, sql: Option<&str>) {
        match sql {
            Some(sql) if self.binding.other_sql.contains(sql) => {}
            Some(sql) if self.other_bytes + sql.len() <= MAX_OTHER_BYTES => {
                self.other_bytes += sql.len();
                self.binding.other_sql.insert(sql.to_owned());
            }
            _ => self.binding.lacks_other_sql = true,
        }
    }
}
