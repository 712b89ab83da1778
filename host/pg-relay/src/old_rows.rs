//! Rows as they were, which the log has only under REPLICA IDENTITY FULL.
//!
//! A transaction that waits before its COMMIT has locked each row that it changed. So a snapshot that
//! another connection takes meanwhile shows those rows as they were just before.

use crate::binding::PREFIX;
use crate::pgoutput::{MAX_ROW_BYTES, MAX_ROWS, Relation, relation, row_change};
use attestor_pg_wire::{
    Connection, Error, Fields, PINNED_LATER, escape_identifier, escape_literal,
};
use attestor_sandbox::api::{Row, RowChange};
use std::collections::{BTreeMap, BTreeSet, HashMap};

const KEYS_PER_QUERY: usize = 200;
/// A value that takes more room than this is not read.
const MAX_VALUE_BYTES: usize = 16 << 10;

type Key = Vec<String>;

/// By table: its description, and its rows by their key.
#[derive(Clone, Debug, Default)]
pub(crate) struct KnownRows(HashMap<u32, (Relation, HashMap<Key, Row>)>);

fn key_of(relation: &Relation, row: &Row) -> Option<Key> {
    let parts = row.values.iter().zip(&relation.identity).filter(|(_, is_key)| **is_key);
    parts.map(|(value, _)| value.clone()).collect::<Option<Key>>().filter(|key| !key.is_empty())
}

fn size(row: &Row) -> usize {
    row.values.iter().flatten().map(String::len).sum()
}

impl KnownRows {
    pub fn forget(&mut self, table: u32) {
        self.0.remove(&table);
    }

    /// How many rows and bytes it has.
    pub fn size(&self) -> (usize, usize) {
        let rows = || self.0.values().flat_map(|(_, rows)| rows.values());
        (rows().count(), rows().map(size).sum())
    }

    /// Gives a change its old row, and takes note of the new one. Returns the old row's size if all
    /// that could have changed is known of it.
    pub fn complete(
        &mut self,
        table: u32,
        relation: &Relation,
        change: &mut RowChange,
    ) -> Option<usize> {
        let (described, rows) =
            self.0.entry(table).or_insert_with(|| (relation.clone(), HashMap::new()));
        if described != relation {
            (*described, *rows) = (relation.clone(), HashMap::new());
        }
        let key = key_of(relation, change.old.as_ref().or(change.new.as_ref())?);
        let old = key.and_then(|key| rows.remove(&key));
        if let Some(mut new) = change.new.clone() {
            // A large value that was not changed is left out of the new row.
            for source in old.iter().chain(&change.old) {
                for position in new.unsent.extract_if(.., |at| !source.unsent.contains(at)) {
                    let at = position as usize;
                    *new.values.get_mut(at)? = source.values.get(at)?.clone();
                }
            }
            rows.extend(key_of(relation, &new).map(|key| (key, new)));
        }
        let old = change.old.insert(old?);
        let is_whole =
            change.new.iter().all(|new| old.unsent.iter().all(|at| new.unsent.contains(at)));
        is_whole.then(|| size(old))
    }
}

/// The keys of the rows that one transaction updated or deleted, from its messages of the log.
#[derive(Default)]
pub(crate) struct Keys {
    relations: HashMap<u32, Relation>,
    changed: Vec<(u32, Key)>,
    /// How many of them came before a marker. The rest may have been locked only during COMMIT.
    marked: usize,
}

impl Keys {
    /// `None` if the message cannot be read.
    pub fn take(&mut self, message: &[u8]) -> Option<()> {
        let mut fields = Fields(message);
        match fields.u8()? {
            b'R' => drop(self.relations.insert(fields.u32()?, relation(&mut fields)?)),
            b'M' if fields.bytes(9).and_then(|_| fields.text())? == PREFIX.as_bytes() => {
                self.marked = self.changed.len()
            }
            b'U' | b'D' if self.changed.len() < MAX_ROWS => {
                let table = fields.u32()?;
                let relation = self.relations.get(&table)?;
                if !relation.full_identity {
                    let change = row_change(&mut fields, relation)?;
                    let key = key_of(relation, change.old.as_ref().or(change.new.as_ref())?);
                    self.changed.extend(key.map(|key| (table, key)));
                }
            }
            _ => {}
        }
        Some(())
    }

    /// For a transaction whose deferred triggers ran before the snapshot.
    pub fn mark_all(&mut self) {
        self.marked = self.changed.len();
    }

    /// `snapshot` is from [`take_snapshot`]. A table that the role cannot read, or that is `altered`, is left out.
    pub fn read(
        &self,
        snapshot: &mut Connection,
        altered: &BTreeSet<u32>,
    ) -> Result<KnownRows, Error> {
        let mut by_table = BTreeMap::<u32, BTreeSet<&Key>>::new();
        for (table, key) in
            self.changed.iter().take(self.marked).filter(|(it, _)| !altered.contains(it))
        {
            by_table.entry(*table).or_default().insert(key);
        }
        let (mut known, mut bytes) = (KnownRows::default(), 0);
        for (table, keys) in by_table {
            let Some(relation) = self.relations.get(&table) else { continue };
            let mut rows = HashMap::new();
            for keys in Vec::from_iter(keys).chunks(KEYS_PER_QUERY) {
                let found = match snapshot.execute(&query(table, relation, keys)) {
                    Err(Error::Server { .. }) => {
                        snapshot.execute("ROLLBACK TO start").map(|_| Vec::new())?
                    }
                    found => found?,
                };
                let found = found.into_iter().filter_map(|mut values| {
                    let unsent =
                        values.pop()??.split(' ').filter_map(|at| at.parse().ok()).collect();
                    let row = Row { values, unsent };
                    bytes += size(&row);
                    Some((key_of(relation, &row)?, row))
                });
                rows.extend(found);
                if bytes > MAX_ROW_BYTES {
                    break;
                }
            }
            known.0.insert(table, (relation.clone(), rows));
        }
        Ok(known)
    }
}

/// The last value of each row lists the columns that were too large.
fn query(table: u32, relation: &Relation, keys: &[&Key]) -> String {
    let names = Vec::from_iter(relation.columns.iter().map(|name| escape_identifier(name)));
    let is_large = |name: &String| format!("pg_catalog.pg_column_size({name}) > {MAX_VALUE_BYTES}");
    let values = names
        .iter()
        .map(|name| format!("CASE WHEN {} THEN NULL ELSE {name} END, ", is_large(name)));
    let large = names
        .iter()
        .enumerate()
        .map(|(at, name)| format!("CASE WHEN {} THEN {at} END", is_large(name)));
    let key = names
        .iter()
        .zip(&relation.identity)
        .filter(|(_, is_key)| **is_key)
        .map(|(name, _)| name.as_str());
    let written = |key: &&Key| {
        format!("({})", Vec::from_iter(key.iter().map(|part| escape_literal(part))).join(","))
    };
    format!(
        "SELECT {}pg_catalog.array_to_string(ARRAY[{}], ' ') FROM ONLY {}.{} WHERE tableoid = {table} AND ({}) IN ({})",
        String::from_iter(values),
        Vec::from_iter(large).join(","),
        escape_identifier(&relation.schema),
        escape_identifier(&relation.name),
        Vec::from_iter(key).join(","),
        Vec::from_iter(keys.iter().map(written)).join(",")
    )
}

/// End it with ROLLBACK.
pub(crate) fn take_snapshot(connection: &mut Connection) -> Result<(), Error> {
    let pins = PINNED_LATER.map(|(name, value)| format!("SET LOCAL {name} = '{value}';")).concat();
    let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL lock_timeout = 100; SET LOCAL jit = off;";
    connection.execute(&format!("{begin} {pins} SELECT; SAVEPOINT start")).map(drop)
}
