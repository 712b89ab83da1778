//! The user's relations, as the catalog has them.

use attestor_pg_wire::{Connection, Error, Rows};
use attestor_sandbox::api::Touch;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// By oid. Shared until an action changes one.
pub(crate) type Relations = Arc<HashMap<u32, Relation>>;

/// Any change to an entry gives it another writer.
const FINGERPRINT: &str = "
    SELECT sum(pg_catalog.hashtextextended(oid || ' ' || xmin, 0)) FROM
      (SELECT oid, xmin FROM pg_catalog.pg_class WHERE oid >= 16384 AND relpersistence <> 't'
       UNION ALL SELECT oid, xmin FROM pg_catalog.pg_namespace) entries";

/// The estimates of rows change with no trace in the catalog.
const MAX_AGE: Duration = Duration::from_secs(1);

const RELATIONS: &str = "
    SELECT c.oid, nspname || '.' || relname,
      CASE WHEN relkind IN ('r', 'p') THEN 'table' WHEN relkind IN ('i', 'I') THEN 'index' ELSE (pg_identify_object_as_address(1259, c.oid, 0)).type END, nullif(relfilenode, 0),
      CASE WHEN relispartition THEN pg_partition_root(c.oid)::oid END,
      CASE WHEN relkind = 'r' THEN coalesce(nullif(pg_stat_get_live_tuples(c.oid), 0), reltuples::bigint) END, c.xmin
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE c.oid >= 16384 AND relpersistence <> 't' AND nspname <> 'pg_toast'";

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Relation {
    pub name: String,
    pub kind: String,
    pub file: Option<u32>,
    pub whole: Option<u32>,
    pub rows: Option<u64>,
    /// The transaction that last wrote its catalog entry.
    pub writer: Option<u32>,
}

impl Relation {
    /// One with no name came and went between two looks.
    pub fn touch(&self, oid: u32) -> Touch {
        Touch {
            oid,
            name: self.name.clone(),
            kind: self.kind.clone(),
            temporary: self.name.is_empty() || self.name.starts_with("pg_temp"),
            write_lock: false,
            schema_lock: false,
            created: false,
            counts: Vec::new(),
            whole: self.whole,
            rows_before: self.rows,
        }
    }
}

pub(crate) fn relations(connection: &mut Connection) -> Result<Relations, Error> {
    connection.execute(RELATIONS).map(from_rows)
}

/// The query for some of them.
pub(crate) fn query_of(oids: &[u32]) -> String {
    format!(
        "{RELATIONS} AND c.oid IN ({})",
        Vec::from_iter(oids.iter().map(u32::to_string)).join(",")
    )
}

pub(crate) fn from_rows(rows: Rows) -> Relations {
    fn number<T: std::str::FromStr>(text: Option<String>) -> Option<T> {
        text?.parse().ok()
    }
    let relation = |row: Vec<_>| {
        let [oid, name, kind, file, whole, rows, writer] = row.try_into().ok()?;
        let rows = number(rows).filter(|rows| *rows > 0);
        Some((
            number(oid)?,
            Relation {
                name: name?,
                kind: kind?,
                file: number(file),
                whole: number(whole),
                rows,
                writer: number(writer),
            },
        ))
    };
    Arc::new(rows.into_iter().filter_map(relation).collect())
}

/// Lets actions share one copy for as long as it is true.
#[derive(Clone, Default)]
pub(crate) struct Recent(Option<(Option<String>, Instant, Relations)>);

impl Recent {
    pub fn relations(&mut self, connection: &mut Connection) -> Result<Relations, Error> {
        let now = connection.value(FINGERPRINT)?;
        let kept = self.0.take().filter(|(then, read, _)| *then == now && read.elapsed() < MAX_AGE);
        let current =
            kept.map_or_else(|| Ok::<_, Error>((now, Instant::now(), relations(connection)?)), Ok)?;
        Ok(Arc::clone(&self.0.insert(current).2))
    }
}
