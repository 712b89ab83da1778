//! Rows as they were, which the log has only under REPLICA IDENTITY FULL.
//!
//! A transaction that waits before its COMMIT has locked each row that it changed. So a snapshot that
//! another connection takes meanwhile shows those rows as they were just before.

use crate::binding::PREFIX;
use crate::pgoutput::{Relation, relation, row_change};
use crate::{LARGE_VALUE_BYTES, RowLimits};
use attestor_pg_wire::{
    Connection, Error, Fields, MAX_RESULT_BYTES, Message, PINNED_LATER, Rows, escape_identifier,
    escape_literal,
};
use attestor_sandbox::api::{Row, RowChange};
use std::collections::{BTreeMap, BTreeSet, HashMap};

const KEYS_PER_QUERY: usize = 200;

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
pub(crate) struct Keys {
    limits: RowLimits,
    relations: HashMap<u32, Relation>,
    /// Each with the positions of the large values that the change left as they were.
    changed: Vec<(u32, Key, Vec<u32>)>,
    /// How many of them came before a marker. The rest may have been locked only during COMMIT.
    marked: usize,
}

impl Keys {
    pub fn new(limits: RowLimits) -> Self {
        Self { limits, relations: HashMap::new(), changed: Vec::new(), marked: 0 }
    }

    /// `None` if the message cannot be read.
    pub fn take(&mut self, message: &[u8]) -> Option<()> {
        let mut fields = Fields(message);
        match fields.u8()? {
            b'R' => drop(self.relations.insert(fields.u32()?, relation(&mut fields)?)),
            b'M' if fields.bytes(9).and_then(|_| fields.text())? == PREFIX.as_bytes() => {
                self.marked = self.changed.len()
            }
            b'U' | b'D' if self.changed.len() < self.limits.rows => {
                let table = fields.u32()?;
                let relation = self.relations.get(&table)?;
                if !relation.full_identity {
                    let change = row_change(&mut fields, relation)?;
                    let key = key_of(relation, change.old.as_ref().or(change.new.as_ref())?);
                    let left = change.new.map(|new| new.unsent).unwrap_or_default();
                    self.changed.extend(key.map(|key| (table, key, left)));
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

    /// `snapshot` is from [`ask_for_snapshot`]. A table that the role cannot read, or that is `altered`, is left out.
    pub fn read(
        &self,
        snapshot: &mut Connection,
        altered: &BTreeSet<u32>,
    ) -> Result<KnownRows, Error> {
        let mut by_table = BTreeMap::<u32, BTreeMap<&Key, Vec<u32>>>::new();
        for (table, key, left) in
            self.changed.iter().take(self.marked).filter(|(it, ..)| !altered.contains(it))
        {
            let always_left = by_table.entry(*table).or_default().entry(key);
            always_left.or_insert_with(|| left.clone()).retain(|at| left.contains(at));
        }
        let (mut known, mut bytes, mut large_bytes) = (KnownRows::default(), 0, 0);
        for (table, left) in by_table {
            let Some(relation) = self.relations.get(&table) else { continue };
            let (source, mut rows) = (Source { table, relation }, HashMap::new());
            for keys in Vec::from_iter(left.keys().copied()).chunks(KEYS_PER_QUERY) {
                for mut row in source.rows(snapshot, keys)? {
                    let Some(key) = key_of(relation, &row) else { continue };
                    bytes += size(&row);
                    let is_left = |at: &u32| left.get(&key).is_some_and(|it| it.contains(at));
                    for at in row.unsent.clone().into_iter().filter(|at| !is_left(at)) {
                        let room = self.limits.large_bytes.saturating_sub(large_bytes);
                        let Some(value) = source.large_value(snapshot, &key, at, room)? else {
                            break;
                        };
                        large_bytes += value.len();
                        row.unsent.retain(|it| *it != at);
                        row.values.get_mut(at as usize).map(|it| it.replace(value));
                    }
                    rows.insert(key, row);
                }
                if bytes > self.limits.bytes {
                    break;
                }
            }
            known.0.insert(table, (relation.clone(), rows));
        }
        Ok(known)
    }
}

struct Source<'a> {
    table: u32,
    relation: &'a Relation,
}

impl Source<'_> {
    /// Large values are left unsent.
    fn rows(&self, snapshot: &mut Connection, keys: &[&Key]) -> Result<Vec<Row>, Error> {
        let names = Vec::from_iter(self.relation.columns.iter().map(|it| escape_identifier(it)));
        // A value that is stored compressed may be a hundred times as long.
        let is_large = |name: &String| {
            format!(
                "CASE WHEN pg_catalog.pg_column_size({name}) > {LARGE_VALUE_BYTES} THEN true
                 WHEN pg_catalog.pg_column_compression({name}) IS NOT NULL THEN pg_catalog.octet_length({name}::pg_catalog.text) > {LARGE_VALUE_BYTES} END"
            )
        };
        let values = names
            .iter()
            .map(|name| format!("CASE WHEN {} THEN NULL ELSE {name} END, ", is_large(name)));
        let large = names
            .iter()
            .enumerate()
            .map(|(at, name)| format!("CASE WHEN {} THEN {at} END", is_large(name)));
        let list = format!(
            "{}pg_catalog.array_to_string(ARRAY[{}], ' ')",
            String::from_iter(values),
            Vec::from_iter(large).join(",")
        );
        let row = |mut values: Vec<Option<String>>| {
            let unsent = values.pop()??.split(' ').filter_map(|at| at.parse().ok()).collect();
            Some(Row { values, unsent })
        };
        Ok(self.select(snapshot, &list, keys, "")?.into_iter().filter_map(row).collect())
    }

    /// `None` if it is longer than `room`.
    fn large_value(
        &self,
        snapshot: &mut Connection,
        key: &Key,
        at: u32,
        room: usize,
    ) -> Result<Option<String>, Error> {
        let name = self.relation.columns.get(at as usize).filter(|_| room > LARGE_VALUE_BYTES);
        let Some(name) = name.map(|name| escape_identifier(name)) else { return Ok(None) };
        let room = room.min(MAX_RESULT_BYTES - 1024);
        let fits = format!(
            "AND pg_catalog.pg_column_size({name}) <= {room} AND pg_catalog.octet_length({name}::pg_catalog.text) <= {room}"
        );
        Ok(self.select(snapshot, &name, &[key], &fits)?.into_iter().flatten().next().flatten())
    }

    /// No rows if the server refuses.
    fn select(
        &self,
        snapshot: &mut Connection,
        list: &str,
        keys: &[&Key],
        condition: &str,
    ) -> Result<Rows, Error> {
        let Relation { schema, name, columns, identity, .. } = self.relation;
        let key = columns.iter().zip(identity).filter(|(_, is_key)| **is_key);
        let written = |key: &&Key| {
            format!("({})", Vec::from_iter(key.iter().map(|part| escape_literal(part))).join(","))
        };
        let query = format!(
            "SELECT {list} FROM ONLY {}.{} WHERE tableoid = {} AND ({}) IN ({}) {condition}",
            escape_identifier(schema),
            escape_identifier(name),
            self.table,
            Vec::from_iter(key.map(|(name, _)| escape_identifier(name))).join(","),
            Vec::from_iter(keys.iter().map(written)).join(",")
        );
        match snapshot.execute(&query) {
            Err(Error::Server { .. }) => snapshot.execute("ROLLBACK TO start"),
            found => found,
        }
    }
}

/// The answer is still to be read. End it with ROLLBACK.
pub(crate) fn ask_for_snapshot(connection: &mut Connection) -> Result<(), Error> {
    let pins = PINNED_LATER.map(|(name, value)| format!("SET LOCAL {name} = '{value}';")).concat();
    let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL lock_timeout = 100; SET LOCAL jit = off;";
    connection.send(&[Message::query(format!("{begin} {pins} SELECT; SAVEPOINT start").as_bytes())])
}
