//! What the catalog says of the tables that an action names or changed.

use crate::scrubbed::{is_scrubbed, not_comparable};
use attestor_sdk::json::{self, Value};
use attestor_sdk::postgres::{Operation, Parameter, Query, Touch};
use attestor_sdk::{Gap, Host};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

const RESOLVE: &str = "SELECT pg_catalog.to_regclass(name)::pg_catalog.oid FROM pg_catalog.json_array_elements_text($1) name";

/// People write a table's name as it reads, with or without its schema and quotes. This gives
/// every table that it could mean, the likeliest first.
const RESOLVE_LOOSELY: &str = "
    SELECT (SELECT string_agg(c.oid::text, ' ' ORDER BY rank, pg_table_is_visible(c.oid) DESC) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace,
              unnest(ARRAY[name, translate(name, '\"', ''), lower(name)]) WITH ORDINALITY spelling (text, rank)
            WHERE relkind IN ('r', 'p', 'f') AND spelling.text IN (relname::text, nspname || '.' || relname))
    FROM json_array_elements_text($1) name";

/// Whether a publication has had the table `t` since before the transaction `$2`.
macro_rules! published {
    ($publication:literal) => {
        concat!(
            "(t.relkind = 'r' AND t.relpersistence = 'p' AND EXISTS (SELECT FROM pg_publication p WHERE pubname = '", $publication,
            "' AND (puballtables OR EXISTS (SELECT FROM (SELECT xmin FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = t.oid
                UNION ALL SELECT xmin FROM pg_publication_namespace WHERE pnpubid = p.oid AND pnnspid = t.relnamespace) entries (writer)
              WHERE (age(writer) BETWEEN 0 AND age($2::xid)) IS NOT TRUE))))"
        )
    };
}

/// A RETURN of anything but the row, which may be null and so skip it. On a delete, NEW is null too.
macro_rules! other_return {
    () => {
        "[[:<:]]return[[:>:]](?![[:space:]]*(new|old|coalesce[[:space:]]*[(][newold,[:space:]]*[)])[[:space:]]*;)"
    };
}

/// The columns that the BEFORE triggers of the table `t` may set, each with the bits of its operations. `*` is any.
macro_rules! set_by_triggers {
    () => {
        r#"(SELECT string_agg((tgtype & 20) || ' ' || lower(name), E'\n') FROM pg_trigger JOIN pg_proc f ON f.oid = tgfoid JOIN pg_language l ON l.oid = prolang,
    regexp_replace(prosrc, '--[^\n]*|/\*([^*]|\*+[^*/])*\*+/', ' ', 'g') code,
    LATERAL (SELECT coalesce(it[1], it[2]) FROM regexp_matches(code,
        '(?:;|\m(?:begin|then|else|loop))\s*new\s*\.\s*"?([^"\s:=.[;]+)"?\s*[:=.[]|\minto\s+(?:strict\s+)?new\s*\.\s*"?([^"\s,;]+)', 'gi') it
      UNION SELECT split_part(encode(tgargs, 'escape'), '\000', 1) WHERE proname ~ '^(tsvector_update_trigger|moddatetime)'
      UNION SELECT '*' WHERE CASE lanname WHEN 'plpgsql'
        THEN code ~* '\mnew\s*:?=|\minto\s+(strict\s+)?(new\M(?!\s*\.)|[\w."]+\s*,[^;]*\mnew\M)|\malias\s+for\M|\mnew\s*\.\s*"[^"]*\W[^"]*"\s*:?='
          OR code ~* ('\mreturn\M(?!\s*(new|null|coalesce\s*\(\s*new\s*,\s*old\s*\)' || CASE WHEN tgtype & 8 > 0 THEN '|old' ELSE '' END || ')\s*;)')
        ELSE proname !~ '^(tsvector_update_trigger|moddatetime|suppress_redundant_updates_trigger)' END) names (name)
  WHERE tgrelid = t.oid AND tgtype & 3 = 3 AND tgenabled <> 'D')"#
    };
}

/// With `= ANY (ARRAY(…))` the server looks each table up by its index. For a join it would read the whole catalog.
const TABLES: &str = concat!(
    "SELECT c.oid, n.nspname, c.relname, c.relkind, coalesce(pg_partition_root(c.oid)::oid, c.oid), c.relrowsecurity, c.relhasindex,
       (WITH RECURSIVE up (oid) AS (SELECT c.oid UNION SELECT inhparent FROM pg_inherits, up WHERE inhrelid = up.oid) SELECT json_agg(oid::text) FROM up),
       (SELECT json_agg(json_build_array(attname, format_type(atttypid, atttypmod), attgenerated <> '',
                 attnum = ANY (ARRAY(SELECT unnest(conkey) FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p')),
                 CASE WHEN atttypid >= 16384 THEN (SELECT typcategory IN ('A', 'C', 'D', 'R') FROM pg_type WHERE oid = atttypid) END,
                 CASE WHEN attcollation > 100 THEN (SELECT NOT collisdeterministic FROM pg_collation WHERE oid = attcollation) END) ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
       leaves.*
     FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace,
       LATERAL (WITH RECURSIVE down (oid) AS (SELECT c.oid UNION SELECT inhrelid FROM pg_inherits, down WHERE inhparent = down.oid)
                SELECT bool_or(EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t.oid AND tgtype & 3 = 3 AND tgtype & 24 <> 0 AND tgenabled <> 'D')
                    OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class IN (t.oid, c.oid) AND is_instead)),
                  coalesce(bool_and(", published!("attestor_inserts"), "), true), coalesce(bool_and(", published!("attestor_changes"), "), true),
                  bool_or(t.relkind = 'f'), count(*),
                  coalesce(bit_or((SELECT bit_or(CASE WHEN regexp_replace(prosrc, '--.*', '', 'gn') ~* '", other_return!(), "' THEN tgtype
                        WHEN prosrc ~* 'return[[:space:]]+new' AND prosrc !~* 'tg_op|null' THEN tgtype & 8 END)
                      FROM pg_trigger JOIN pg_proc f ON f.oid = tgfoid WHERE tgrelid = t.oid AND tgtype & 3 = 3 AND tgenabled <> 'D')), 0)
                    | coalesce(bit_or((SELECT bit_or(CASE ev_type WHEN '3' THEN 4 WHEN '4' THEN 8 WHEN '2' THEN 16 END)
                      FROM pg_rewrite WHERE ev_class IN (t.oid, c.oid) AND is_instead)), 0),
                  bool_or(EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t.oid AND tgdeferrable AND NOT tgisinternal)),
                  bool_or(EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t.oid AND NOT tgisinternal) OR t.relhasrules OR c.relhasrules
                    OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal)
                    OR EXISTS (SELECT FROM pg_constraint WHERE confrelid = t.oid AND (confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd')))),
      string_agg(DISTINCT ", set_by_triggers!(), ", E'\\n')
                FROM pg_class t WHERE t.oid = ANY (ARRAY(SELECT oid FROM down)) AND t.relkind <> 'p') leaves
     WHERE c.oid = ANY (ARRAY(SELECT unnest(ARRAY[it::oid, pg_partition_root(it::oid)::oid]) FROM json_array_elements_text($1) it))"
);

pub struct Table {
    pub oid: u32,
    /// Schema and name, as people read them.
    pub name: String,
    pub sql_name: String,
    pub is_view: bool,
    pub is_partitioned: bool,
    /// It or a part of it is a foreign table.
    pub is_foreign: bool,
    pub has_index: bool,
    /// A row that this role cannot see may still be there.
    pub hides_rows: bool,
    /// Whether a trigger or a rule could swallow an update or a delete.
    pub intercepts: bool,
    /// The operations of which a trigger or a rule may skip a row, as the bits of `tgtype`.
    skipped: u16,
    pub has_deferred_trigger: bool,
    /// As `set_by_triggers!` gives them.
    set_by_triggers: String,
    /// A write to it runs no trigger, rule or cascade.
    pub brings_nothing: bool,
    /// How many tables hold its rows: itself, its partitions or its heirs.
    pub leaves: usize,
    pub columns: Vec<Column>,
    root: u32,
    /// Itself and all that it inherits from.
    lineage: Vec<u32>,
    publishes_inserts: bool,
    publishes_changes: bool,
}

pub struct Column {
    pub name: String,
    pub type_name: String,
    pub is_generated: bool,
    pub is_key: bool,
    /// Its type may read `now` as a time.
    pub may_hold_time: bool,
    /// Its collation takes different texts for equal.
    pub is_loosely_collated: bool,
    pub has_own_collation: bool,
}

/// For a type of which only the name is known.
pub fn is_named_for_time(type_name: &str) -> bool {
    ["time", "date", "range"].iter().any(|it| type_name.to_ascii_lowercase().contains(it))
}

impl Table {
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn key(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.is_key)
    }

    /// Whether a write that names `other` may land here.
    pub fn is_within(&self, other: &Self) -> bool {
        self.root == other.root || self.descends_from(other)
    }

    /// Whether these tables hold all of its rows.
    pub fn is_covered_by(&self, tables: &[&Self]) -> bool {
        let within: BTreeMap<_, _> = tables
            .iter()
            .filter(|it| it.descends_from(self))
            .map(|it| (it.oid, if it.is_partitioned { it.leaves } else { 1 }))
            .collect();
        within.values().sum::<usize>() >= self.leaves
    }

    /// Whether it is one of these tables, or a part or an heir of one.
    pub fn is_among(&self, oids: &[u32]) -> bool {
        self.lineage.iter().any(|oid| oids.contains(oid))
    }

    pub fn descends_from(&self, other: &Self) -> bool {
        self.lineage.contains(&other.oid)
    }

    /// Its key is then no longer unique among its rows.
    pub fn has_heirs(&self) -> bool {
        self.leaves > 1 && !self.is_partitioned
    }

    pub fn may_skip(&self, operation: Operation) -> bool {
        self.skipped & trigger_bit(operation) != 0
    }

    /// Whether a trigger may change the column on a row's way in.
    pub fn trigger_may_set(&self, operation: Operation, column: &str) -> bool {
        self.set_by_triggers.lines().filter_map(|line| line.split_once(' ')).any(|(bits, name)| {
            bits.parse().is_ok_and(|bits: u16| bits & trigger_bit(operation) != 0)
                && (name == "*" || name == column.to_lowercase())
        })
    }

    pub fn publishes(&self, operation: Operation) -> bool {
        match operation {
            Operation::Insert | Operation::Truncate => self.publishes_inserts,
            Operation::Drop => false,
            // A row that moves between partitions arrives as a delete and an insert.
            Operation::Update | Operation::Delete => {
                self.publishes_changes && (self.publishes_inserts || !self.is_partitioned)
            }
        }
    }
}

/// As `tgtype` has it.
fn trigger_bit(operation: Operation) -> u16 {
    match operation {
        Operation::Insert => 4,
        Operation::Delete => 8,
        Operation::Update => 16,
        Operation::Truncate | Operation::Drop => 0,
    }
}

type Settings = [(String, String)];

/// Say what is wanted, then `load`, then look things up.
#[derive(Default)]
pub struct Catalog {
    /// By search path. Names from a claim or the configuration have `None`.
    names: BTreeMap<Option<String>, BTreeMap<String, Option<u32>>>,
    oids: BTreeSet<u32>,
    first_xid: Option<u64>,
    tables: BTreeMap<u32, Table>,
    /// The partitions that the action dropped, each with its whole.
    dropped_parts: BTreeMap<u32, u32>,
    dropped_names: BTreeMap<u32, String>,
    /// The answers that it rests on. One that is here beforehand is not asked for.
    pub answers: CatalogAnswers,
}

/// By what was asked.
pub type CatalogAnswers = BTreeMap<String, Rows>;

type Rows = Vec<Vec<Option<String>>>;

impl Catalog {
    /// A table that was published after this transaction began counts as not published.
    pub fn as_of(first_xid: Option<u64>, answers: CatalogAnswers) -> Self {
        Self { first_xid, answers, ..Self::default() }
    }

    pub fn want_named(&mut self, settings: &Settings, name: &str) {
        self.names.entry(Some(search_path(settings))).or_default().insert(name.to_owned(), None);
    }

    pub fn want_called(&mut self, name: &str) {
        self.names.entry(None).or_default().insert(name.to_owned(), None);
    }

    pub fn want(&mut self, oid: u32) {
        self.oids.insert(oid);
    }

    /// The catalog no longer has it, but the action may have written to it first.
    pub fn note_dropped(&mut self, touch: &Touch) {
        self.dropped_names.insert(touch.oid, touch.name.clone());
        self.dropped_parts.extend(touch.whole.map(|whole| (touch.oid, whole)));
        self.oids.extend(touch.whole);
    }

    pub fn load(&mut self, host: &mut dyn Host) -> Result<(), Gap> {
        let mut ask = |query: Query| {
            let asked = Vec::from_iter(query.parameters.iter().flat_map(|it| &it.text));
            let key =
                format!("{:?} {} {:?} {asked:?}", self.first_xid, query.sql.len(), query.settings);
            let rows = self.answers.get(&key).cloned().map_or_else(|| select(host, query), Ok)?;
            self.answers.insert(key, rows.clone());
            Ok::<_, Gap>(rows)
        };
        for (path, names) in &mut self.names {
            let sql = if path.is_some() { RESOLVE } else { RESOLVE_LOOSELY };
            let rows =
                ask(over_list(sql, names.keys().cloned(), path.as_deref().unwrap_or_default()))?;
            for (oid, found) in names.values_mut().zip(rows.into_iter().flatten()) {
                let candidates: Vec<u32> =
                    found.unwrap_or_default().split(' ').filter_map(|it| it.parse().ok()).collect();
                // Where schemas share a name, it means the table that the action changed.
                *oid = candidates
                    .iter()
                    .find(|it| self.oids.contains(it))
                    .or(candidates.first())
                    .copied();
                self.oids.extend(*oid);
            }
        }
        // With this path, the name of a type outside pg_catalog comes with its schema.
        let mut query = over_list(TABLES, self.oids.iter().map(u32::to_string), "pg_catalog");
        query.parameters.push(text(self.first_xid.map(|xid| (xid as u32).to_string())));
        let rows = ask(query)?;
        self.tables.extend(rows.into_iter().filter_map(table).map(|table| (table.oid, table)));
        let of_tables = self
            .tables
            .values()
            .flat_map(|table| table.columns.iter().map(|it| &it.name).chain([&table.name]));
        if self.names.values().flat_map(BTreeMap::keys).chain(of_tables).any(|it| is_scrubbed(it)) {
            return Err(not_comparable("The name of a table or a column"));
        }
        Ok(())
    }

    /// Without the change log, every table is known by its counters alone.
    pub fn unpublish(&mut self) {
        for table in self.tables.values_mut() {
            (table.publishes_inserts, table.publishes_changes) = (false, false);
        }
    }

    /// The table that a statement's name for it meant.
    pub fn named(&self, settings: &Settings, name: &str) -> Option<&Table> {
        self.tables.get(&(*self.names.get(&Some(search_path(settings)))?.get(name)?)?)
    }

    /// The table that a person's name for it means, or for a partition the whole that it is part of.
    pub fn called(&self, name: &str) -> Option<&Table> {
        self.whole(self.called_exactly(name)?.oid)
    }

    pub fn called_exactly(&self, name: &str) -> Option<&Table> {
        self.part((*self.names.get(&None)?.get(name)?)?)
    }

    /// The table that a change to `oid` counts towards, and its name. `name` is what it was called then.
    /// A partition's rows are its whole's, but emptying or dropping one is not doing so to the whole.
    pub fn counted_as<'a>(
        &'a self,
        oid: u32,
        name: &'a str,
        operation: Operation,
    ) -> (Option<&'a Table>, &'a str) {
        match (operation, self.part(oid)) {
            (Operation::Drop, _) => return (None, name),
            (Operation::Truncate, Some(part)) => return (Some(part), &part.name),
            _ => {}
        }
        let oid = self.dropped_parts.get(&oid).copied().unwrap_or(oid);
        let table = self.whole(oid);
        (
            table,
            table.map(|it| &it.name).or(self.dropped_names.get(&oid)).map_or(name, String::as_str),
        )
    }

    pub fn part(&self, oid: u32) -> Option<&Table> {
        self.tables.get(&oid)
    }

    /// The table, or for a partition the whole that it is part of.
    pub fn whole(&self, oid: u32) -> Option<&Table> {
        self.tables.get(&self.tables.get(&oid)?.root)
    }
}

pub fn select(host: &mut dyn Host, query: Query) -> Result<Rows, Gap> {
    host.select(&query).map_err(|problem| {
        let gap =
            Gap::new("query_failed", format!("Postgres could not be asked: {}.", problem.message));
        let may_pass = ["timeout", "unreachable", "57", "53", "08", "28"]
            .iter()
            .any(|class| problem.code.starts_with(class));
        if may_pass { gap.pending(Duration::from_secs(30)) } else { gap }
    })
}

pub fn text(text: impl Into<Option<String>>) -> Parameter {
    Parameter { type_oid: 0, text: text.into(), binary: None }
}

/// A query with no parameter. An empty `path` leaves the role's own.
pub fn plain(sql: &str, path: &str) -> Query {
    let settings = (!path.is_empty()).then(|| ("search_path".to_owned(), path.to_owned()));
    Query { sql: sql.to_owned(), parameters: Vec::new(), settings: settings.into_iter().collect() }
}

/// The same with one parameter, a JSON list of strings.
pub fn over_list(sql: &str, list: impl IntoIterator<Item = String>, path: &str) -> Query {
    let list = Value::Array(list.into_iter().map(Value::String).collect());
    Query { parameters: vec![text(list.to_string())], ..plain(sql, path) }
}

fn search_path(settings: &Settings) -> String {
    settings
        .iter()
        .find(|(name, _)| name == "search_path")
        .map(|(_, path)| path.clone())
        .unwrap_or_default()
}

fn table(row: Vec<Option<String>>) -> Option<Table> {
    let row: [String; 18] =
        row.into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>().try_into().ok()?;
    let [
        oid,
        schema,
        name,
        kind,
        root,
        hides_rows,
        has_index,
        lineage,
        columns,
        intercepts,
        inserts,
        changes,
        foreign,
        leaves,
        skips,
        defers,
        brings,
        set_by_triggers,
    ] = row;
    let list = |text: &str| {
        if let Ok(Value::Array(items)) = json::parse(text) { items } else { Vec::new() }
    };
    let column = |it: &Value| {
        let [name, type_name] =
            ["0", "1"].map(|at| it.get(at).and_then(Value::as_str).map(str::to_owned));
        let [is_generated, is_key, may_hold_time, is_loosely_collated] =
            ["2", "3", "4", "5"].map(|at| it.get(at).and_then(Value::as_bool));
        let type_name = type_name?;
        Some(Column {
            name: name?,
            is_generated: is_generated?,
            is_key: is_key?,
            may_hold_time: may_hold_time.unwrap_or_else(|| is_named_for_time(&type_name)),
            has_own_collation: is_loosely_collated.is_some(),
            is_loosely_collated: is_loosely_collated == Some(true),
            type_name,
        })
    };
    Some(Table {
        oid: oid.parse().ok()?,
        sql_name: [&schema, &name].map(|it| crate::names::quote(it)).join("."),
        name: format!("{schema}.{name}"),
        is_view: kind == "v",
        is_partitioned: kind == "p",
        hides_rows: hides_rows == "t",
        has_index: has_index == "t",
        is_foreign: foreign == "t",
        intercepts: intercepts == "t",
        skipped: skips.parse().ok()?,
        has_deferred_trigger: defers == "t",
        set_by_triggers,
        brings_nothing: brings != "t",
        leaves: leaves.parse().ok()?,
        columns: list(&columns).iter().filter_map(column).collect(),
        root: root.parse().ok()?,
        lineage: list(&lineage).iter().filter_map(|it| it.as_str()?.parse().ok()).collect(),
        publishes_inserts: inserts == "t",
        publishes_changes: changes == "t",
    })
}
