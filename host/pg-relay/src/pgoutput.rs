//! Sorts the messages of pgoutput, protocol 1, into what each bound statement changed.
//!
//! The changes before a marker, back to the marker before it, are its statement's. A marker that
//! was rolled back is not in the log, and neither are its statement's changes. Taken set by set, the
//! changes of any one row come in the order in which they were made.

use crate::binding::{Binding, PREFIX};
use crate::old_rows::KnownRows;
use attestor_pg_wire::{Fields, lossy};
use attestor_sandbox::api::{ChangeSet, Operation, Problem, Row, RowChange, Statement};
use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Relation {
    pub schema: String,
    pub name: String,
    pub columns: Vec<String>,
    /// Which columns an old row carries.
    pub identity: Vec<bool>,
    pub full_identity: bool,
}

pub(crate) struct Collector<'a> {
    binding: &'a Binding,
    fence: &'a str,
    scrub: &'a dyn Fn(&str) -> String,
    /// The low 32 bits of each bound transaction's id, as the log has them.
    xids: HashSet<u32>,
    /// Whether any marker's transaction is unknown, so that every transaction must be read.
    reads_all: bool,
    relations: HashMap<u32, Relation>,
    xid: u32,
    /// As the transaction has left them so far. Absent once one of its changes has been skipped.
    known: Option<KnownRows>,
    unassigned: Vec<ChangeSet>,
    /// By a hash of its table and key: the last of those sets that has a row.
    last_sets: HashMap<u64, usize>,
    /// The statement that takes what deferred triggers change at commit.
    last_writer: Option<usize>,
    seen: HashSet<String>,
    budget: (usize, usize),
    budget_at_begin: (usize, usize),
    statements: Vec<Statement>,
    /// Where the fence's transaction ended, once it has come.
    pub fence_end: Option<u64>,
    in_fence: bool,
    /// A nonce turned up twice, and nothing tells which is the relay's.
    pub ambiguous: bool,
}

impl<'a> Collector<'a> {
    pub fn new(binding: &'a Binding, fence: &'a str, scrub: &'a dyn Fn(&str) -> String) -> Self {
        Self {
            binding,
            fence,
            scrub,
            xids: binding.markers.values().filter_map(|marker| Some(marker.at?.0 as u32)).collect(),
            reads_all: binding.markers.values().any(|marker| marker.at.is_none()),
            relations: HashMap::new(),
            xid: 0,
            known: None,
            unassigned: Vec::new(),
            last_sets: HashMap::new(),
            last_writer: None,
            seen: HashSet::new(),
            budget: (binding.row_limits().rows, binding.row_limits().bytes),
            budget_at_begin: (0, 0),
            statements: binding.statements.clone(),
            fence_end: None,
            in_fence: false,
            ambiguous: false,
        }
    }

    pub fn finish(self) -> Result<Vec<Statement>, Problem> {
        let doubt = || {
            crate::change_log::problem(
                "log_lost",
                "the connection broke, and two transactions bear the same marker",
            )
        };
        (!self.ambiguous).then_some(self.statements).ok_or_else(doubt)
    }

    pub fn is_in_bound_transaction(&self) -> bool {
        self.xids.contains(&self.xid)
    }

    /// `None` if the message cannot be read.
    pub fn take(&mut self, message: &[u8]) -> Option<()> {
        let mut fields = Fields(message);
        let wanted = self.reads_all || self.is_in_bound_transaction();
        match fields.u8()? {
            b'B' => {
                fields.bytes(16)?;
                (self.xid, self.budget_at_begin) = (fields.u32()?, self.budget);
                self.known = Some(
                    self.binding
                        .old_rows
                        .get(&self.xid)
                        .map(Arc::as_ref)
                        .cloned()
                        .unwrap_or_default(),
                );
            }
            b'C' => {
                fields.bytes(9)?;
                self.fence_end = self.fence_end.or(fields.u64().filter(|_| self.in_fence));
                self.commit();
            }
            b'R' => {
                let oid = fields.u32()?;
                self.relations.insert(oid, relation(&mut fields)?);
            }
            b'M' => {
                let (is_transactional, lsn, prefix) =
                    (fields.u8()? == 1, fields.u64()?, fields.text()?);
                if is_transactional && prefix == PREFIX.as_bytes() {
                    self.marker(&lossy(fields.value()??), lsn);
                }
            }
            b'I' if wanted => self.change(Operation::Insert, fields.u32()?, &mut fields)?,
            b'U' if wanted => self.change(Operation::Update, fields.u32()?, &mut fields)?,
            b'D' if wanted => self.change(Operation::Delete, fields.u32()?, &mut fields)?,
            b'T' if wanted => {
                let (tables, _options) = (fields.u32()?, fields.u8()?);
                for _ in 0..tables {
                    self.change(Operation::Truncate, fields.u32()?, &mut Fields(&[]))?;
                }
            }
            _ => {}
        }
        Some(())
    }

    /// Any role can write a message, so its text alone proves nothing: it must be in the transaction,
    /// and at the very place, that the server told the relay.
    fn marker(&mut self, nonce: &str, lsn: u64) {
        self.in_fence |= nonce == self.fence;
        let Some(marker) = self.binding.markers.get(nonce) else {
            return;
        };
        match marker.at {
            Some((xid, at)) if (xid as u32, at) != (self.xid, lsn) => return,
            Some(_) => {}
            None => self.ambiguous |= !self.seen.insert(nonce.to_owned()),
        }
        if !self.unassigned.is_empty() || self.last_writer.is_none() {
            self.last_writer = Some(marker.statement);
        }
        self.assign(marker.statement);
    }

    fn commit(&mut self) {
        match self.last_writer.take() {
            Some(statement) => self.assign(statement),
            None => {
                self.unassigned.clear();
                self.last_sets.clear();
                self.budget = self.budget_at_begin;
            }
        }
        self.xid = 0;
    }

    fn assign(&mut self, position: usize) {
        let Some(statement) = self.statements.get_mut(position) else {
            return;
        };
        statement.committed = true;
        self.last_sets.clear();
        for set in self.unassigned.drain(..) {
            let is_alike = |other: &&mut ChangeSet| {
                (other.operation, &other.columns) == (set.operation, &set.columns)
            };
            let last = statement.changes.iter_mut().rfind(|it| it.table_oid == set.table_oid);
            match last.filter(is_alike) {
                Some(earlier) => {
                    earlier.count += set.count;
                    earlier.rows.extend(set.rows);
                    earlier.full_identity &= set.full_identity;
                }
                None => statement.changes.push(set),
            }
        }
    }

    fn change(&mut self, operation: Operation, oid: u32, fields: &mut Fields) -> Option<()> {
        let relation = self.relations.get(&oid)?;
        let (rows, bytes) = self.budget;
        let left = rows.checked_sub(1).zip(bytes.checked_sub(fields.0.len()));
        let kept = match left.filter(|_| operation != Operation::Truncate) {
            Some(left) => Some((row_change(fields, relation)?, left)),
            None => None,
        };
        let keys =
            Vec::from_iter(kept.iter().flat_map(|(change, _)| key_hashes(oid, relation, change)));
        let earliest = keys.iter().filter_map(|key| self.last_sets.get(key)).max();
        let is_alike = |set: &ChangeSet| {
            (set.table_oid, set.operation, &set.columns) == (oid, operation, &relation.columns)
        };
        let position = self.unassigned.iter().rposition(is_alike).filter(|it| Some(it) >= earliest);
        let position = position.unwrap_or_else(|| {
            self.unassigned.push(ChangeSet {
                table_oid: oid,
                table: format!("{}.{}", relation.schema, relation.name),
                columns: relation.columns.clone(),
                full_identity: relation.full_identity
                    || matches!(operation, Operation::Update | Operation::Delete),
                operation,
                count: 0,
                rows: Vec::new(),
            });
            self.unassigned.len() - 1
        });
        self.last_sets.extend(keys.into_iter().map(|key| (key, position)));
        let set = self.unassigned.get_mut(position)?;
        set.count += 1;
        if operation == Operation::Truncate {
            self.known.iter_mut().for_each(|known| known.forget(oid));
            return Some(());
        }
        let Some((mut change, (rows, bytes))) = kept else {
            (set.full_identity, self.known) = (relation.full_identity, None);
            return Some(());
        };
        let known = self.known.as_mut().filter(|_| !relation.full_identity);
        let added = known.and_then(|known| known.complete(oid, relation, &mut change));
        set.full_identity &= relation.full_identity || added.is_some();
        self.budget = (rows, bytes.saturating_sub(added.unwrap_or(0)));
        for row in change.old.iter_mut().chain(&mut change.new) {
            row.values.iter_mut().flatten().for_each(|value| *value = (self.scrub)(value));
        }
        set.rows.push(change);
        Some(())
    }
}

/// Of the row as it was, and as it is. There are none in a table with no replica identity.
fn key_hashes(table: u32, relation: &Relation, change: &RowChange) -> Vec<u64> {
    let hash = |row: &Row| {
        let mut hasher = DefaultHasher::new();
        for (at, _) in relation.identity.iter().enumerate().filter(|(_, is_key)| **is_key) {
            let source = change.old.as_ref().filter(|_| row.unsent.contains(&(at as u32)));
            (table, source.unwrap_or(row).values.get(at)).hash(&mut hasher);
        }
        hasher.finish()
    };
    let rows = change.old.iter().chain(&change.new);
    rows.filter(|_| relation.identity.contains(&true)).map(hash).collect()
}

pub(crate) fn relation(fields: &mut Fields) -> Option<Relation> {
    let (schema, name) = (lossy(fields.text()?), lossy(fields.text()?));
    let full_identity = fields.u8()? == b'f';
    let column = |fields: &mut Fields| {
        let column = (fields.u8()? & 1 == 1, lossy(fields.text()?));
        fields.bytes(8).map(|_| column)
    };
    let (identity, columns) = (0..fields.u16()?).map(|_| column(fields)).collect::<Option<_>>()?;
    Some(Relation { schema, name, columns, identity, full_identity })
}

pub(crate) fn row_change(fields: &mut Fields, relation: &Relation) -> Option<RowChange> {
    let mut change = RowChange { old: None, new: None };
    while let Some(kind) = fields.u8() {
        let is_sent = |column| kind != b'K' || relation.identity.get(column) == Some(&true);
        let row = Some(row(fields, is_sent)?);
        if kind == b'N' { change.new = row } else { change.old = row }
    }
    Some(change)
}

fn row(fields: &mut Fields, is_sent: impl Fn(usize) -> bool) -> Option<Row> {
    let mut row = Row { values: Vec::new(), unsent: Vec::new() };
    for column in 0..fields.u16()? {
        let kind = fields.u8()?;
        row.values.push(if kind == b't' { Some(lossy(fields.value()??)) } else { None });
        // `u` is a value that is stored out of line and was not changed.
        if kind == b'u' || !is_sent(column.into()) {
            row.unsent.push(column.into());
        }
    }
    Some(row)
}
