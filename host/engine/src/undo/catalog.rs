//! The tables of an undo, as they are now.

use crate::Error;
use attestor_pg_wire::Connection;
use serde::Deserialize;

/// A foreign key is copied to each partition on either side. Of those copies, the one that faces the whole other side is kept.
const TABLES: &str = "
    WITH keys AS (
      SELECT k.conrelid, k.confrelid, k.conname, up.conrelid AS up_from, up.confrelid AS up_to,
        ARRAY(SELECT attname FROM unnest(k.conkey) WITH ORDINALITY it (number, at) JOIN pg_attribute ON (attrelid, attnum) = (k.conrelid, number) ORDER BY at) AS from_columns,
        ARRAY(SELECT attname FROM unnest(k.confkey) WITH ORDINALITY it (number, at) JOIN pg_attribute ON (attrelid, attnum) = (k.confrelid, number) ORDER BY at) AS to_columns
      FROM pg_constraint k LEFT JOIN pg_constraint up ON up.oid = k.conparentid
      WHERE k.contype = 'f' AND (k.conrelid = ANY (OIDS) OR k.confrelid = ANY (OIDS))),
    names AS NOT MATERIALIZED (
      SELECT c.oid, nspname || '.' || relname AS name, coalesce(pg_partition_root(c.oid), c.oid) AS root,
        format('%s%I.%I', CASE relkind WHEN 'r' THEN 'ONLY ' END, nspname, relname) AS source, format('%I.%I', nspname, relname) AS sql_name
      FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace)
    SELECT json_build_object('oid', c.oid::int8, 'name', own.name, 'whole', whole.name, 'sql_name', own.sql_name,
      'columns', (SELECT json_agg(json_build_object('name', attname, 'type_name', format_type(atttypid, -1), 'is_generated', attgenerated <> '',
          'is_identity', attidentity = 'a') ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
      'key', ARRAY(SELECT attname FROM pg_attribute, (SELECT indkey, indnkeyatts FROM pg_index WHERE indrelid = c.oid AND (indisreplident OR indisprimary)
          ORDER BY indisreplident DESC LIMIT 1) i WHERE attrelid = c.oid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]) ORDER BY attnum),
      'altered_by', ARRAY(SELECT xmin::text::int8 FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
      'next_xid', pg_snapshot_xmax(pg_current_snapshot())::text::int8,
      'has_triggers', c.relhasrules OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal AND tgenabled = 'O'),
      'has_deferrable_index', EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND NOT indimmediate),
      'has_sequence', EXISTS (SELECT FROM pg_attribute WHERE attrelid IN (c.oid, own.root) AND attidentity <> '')
          OR EXISTS (SELECT FROM pg_attrdef WHERE adrelid IN (c.oid, own.root) AND pg_get_expr(adbin, adrelid) LIKE '%nextval(%'),
      'parents', ARRAY(SELECT json_build_object('name', conname, 'other', source, 'other_whole', (SELECT name FROM names r WHERE r.oid = names.root),
          'own_columns', from_columns, 'other_columns', to_columns) FROM keys JOIN names ON names.oid = confrelid WHERE conrelid = c.oid AND up_from IS DISTINCT FROM conrelid),
      'children', ARRAY(SELECT json_build_object('name', conname, 'other', source, 'other_whole', name,
          'own_columns', to_columns, 'other_columns', from_columns) FROM keys JOIN names ON names.oid = conrelid WHERE confrelid = c.oid AND up_to IS DISTINCT FROM confrelid))
    FROM pg_class c JOIN names own USING (oid) JOIN names whole ON whole.oid = own.root WHERE c.oid = ANY (OIDS)";

/// One that holds rows, so a partition and not its whole.
#[derive(Deserialize)]
pub struct Table {
    pub oid: u32,
    pub name: String,
    /// Its own name, or for a partition that of the whole.
    pub whole: String,
    pub sql_name: String,
    /// Once it is read, without the generated ones.
    pub columns: Vec<Column>,
    #[serde(skip)]
    pub generated: Vec<String>,
    /// Empty if its rows can be told apart only by all their values.
    pub key: Vec<String>,
    /// The transactions that made or last altered its columns, in 32 bits.
    altered_by: Vec<u32>,
    next_xid: u64,
    pub has_triggers: bool,
    pub has_deferrable_index: bool,
    pub has_sequence: bool,
    pub parents: Vec<ForeignKey>,
    pub children: Vec<ForeignKey>,
}

#[derive(Deserialize)]
pub struct Column {
    pub name: String,
    /// Without its length, so that a cast cuts nothing short.
    pub type_name: String,
    is_generated: bool,
    /// No UPDATE can set it.
    pub is_identity: bool,
}

#[derive(Deserialize)]
pub struct ForeignKey {
    pub name: String,
    /// The other table, as it stands after FROM.
    pub other: String,
    pub other_whole: String,
    pub own_columns: Vec<String>,
    pub other_columns: Vec<String>,
}

impl Table {
    /// `None` if one of them is generated.
    pub fn positions(&self, names: &[String]) -> Option<Vec<usize>> {
        names.iter().map(|name| self.columns.iter().position(|it| it.name == *name)).collect()
    }

    /// A column can keep its name, and even its type, while its values come to mean something else.
    pub fn is_altered_from(&self, xid: u64) -> bool {
        let since = 0..self.next_xid.saturating_sub(xid);
        self.altered_by.iter().any(|it| since.contains(&it.wrapping_sub(xid as u32).into()))
    }

    /// SQL for whether one of its columns has been altered since it was read.
    pub fn is_altered_now(&self) -> String {
        let known = Vec::from_iter(self.altered_by.iter().map(u32::to_string)).join(",");
        format!(
            "EXISTS (SELECT FROM pg_catalog.pg_attribute WHERE attrelid = {} AND attnum > 0 AND xmin::text::int8 <> ALL ('{{{known}}}'))",
            self.oid
        )
    }

    pub fn key_positions(&self) -> Vec<usize> {
        self.positions(&self.key).unwrap_or_default()
    }
}

/// Those of `oids` that still exist, parents first.
pub fn read(connection: &mut Connection, oids: &[u32]) -> Result<Vec<Table>, Error> {
    let list =
        format!("'{{{}}}'::oid[]", Vec::from_iter(oids.iter().map(u32::to_string)).join(","));
    let query = format!(
        "BEGIN READ ONLY; SET LOCAL search_path = pg_catalog; SET LOCAL jit = off; {}; COMMIT",
        TABLES.replace("OIDS", &list)
    );
    let rows = connection.execute(&query).map_err(super::plan::unreachable)?;
    let table = |json: String| {
        let mut table: Table = serde_json::from_str(&json)
            .map_err(|error| Error::runtime(format!("the catalog cannot be read: {error}")))?;
        table.generated =
            table.columns.extract_if(.., |it| it.is_generated).map(|it| it.name).collect();
        Ok(table)
    };
    let mut left: Vec<Table> =
        rows.into_iter().flatten().flatten().map(table).collect::<Result<_, Error>>()?;
    left.sort_by(|a, b| (&a.whole, &a.name).cmp(&(&b.whole, &b.name)));
    let mut ordered = Vec::new();
    while !left.is_empty() {
        let waits = |table: &Table| {
            let mut parents = table.parents.iter().filter(|it| it.other_whole != table.whole);
            parents.any(|parent| left.iter().any(|it| it.whole == parent.other_whole))
        };
        // In a cycle, any will do.
        ordered.push(left.remove(left.iter().position(|table| !waits(table)).unwrap_or(0)));
    }
    Ok(ordered)
}
