//! What an action did, as the difference between two snapshots.

use super::listener::Notification;
use super::schema::Schema;
use super::writers::FIRST_WRITER_KEY;
use attestor_pg_wire::Connection;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

pub struct Snapshot(BTreeMap<String, Contents>);

struct Contents {
    /// TRUNCATE gives a table new files, which tells it from a DELETE of every row.
    files: String,
    rows: BTreeMap<usize, String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    pub table: String,
    pub operation: &'static str,
    /// As it ended, or as it was when deleted. Empty for a change to the whole table.
    pub row: String,
    pub key: usize,
    /// More than one for a change to the whole table.
    pub rows: usize,
}

#[derive(Clone, Default, PartialEq)]
pub struct Effects {
    pub changes: BTreeSet<Change>,
    pub notifications: Vec<Notification>,
}

impl Snapshot {
    /// Leaves out the concurrent writers' rows.
    pub fn take(connection: &mut Connection, schema: &Schema) -> Self {
        let mut tables = BTreeMap::new();
        for name in schema.tables.iter().map(|table| &table.name) {
            let files = format!(
                "SELECT string_agg(relfilenode::text, ' ' ORDER BY oid) FROM pg_class WHERE oid = to_regclass('{name}')
                 OR oid IN (SELECT relid FROM pg_partition_tree(to_regclass('{name}')))"
            );
            let Some(files) = connection.value(&files).unwrap() else { continue };
            let select = format!(
                "SELECT id, (id, n, note, parent) FROM {name} WHERE id < {FIRST_WRITER_KEY}"
            );
            let mut rows = BTreeMap::new();
            for row in connection.execute(&select).unwrap() {
                let [id, row] = [0, 1].map(|column| row[column].clone().unwrap());
                assert!(rows.insert(id.parse().unwrap(), row).is_none(), "{name} has {id} twice");
            }
            tables.insert(name.clone(), Contents { files, rows });
        }
        Self(tables)
    }

    pub fn changes_until(self, later: &Self) -> BTreeSet<Change> {
        let mut changes = BTreeSet::new();
        for (table, mut before) in self.0 {
            let all = before.rows.len();
            let mut note = |operation, key, row: &str| {
                let rows = if row.is_empty() { all } else { 1 };
                changes.insert(Change {
                    table: table.clone(),
                    operation,
                    row: row.to_owned(),
                    key,
                    rows,
                });
            };
            let Some(after) = later.0.get(&table) else {
                note("drop", 0, "");
                continue;
            };
            if after.files != before.files {
                note("truncate", 0, "");
                before.rows.clear();
            }
            for (id, row) in &after.rows {
                match before.rows.remove(id) {
                    None => note("insert", *id, row),
                    Some(old) if old != *row => note("update", *id, row),
                    Some(_) => {}
                }
            }
            before.rows.iter().for_each(|(id, row)| note("delete", *id, row));
        }
        changes
    }
}

impl fmt::Display for Effects {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for Change { table, operation, row, .. } in &self.changes {
            writeln!(out, "{operation} {table} {row}")?;
        }
        for Notification { channel, payload } in &self.notifications {
            writeln!(out, "notify {channel} '{payload}'")?;
        }
        Ok(())
    }
}
