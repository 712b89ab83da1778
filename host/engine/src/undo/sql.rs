//! The undo's SQL. Values come from a temporary table `u`, and only names from the catalog are written into it.

use super::catalog::{ForeignKey, Table};
use super::net::NetRow;
use super::plan::Work;
use attestor_pg_wire::{escape_identifier, escape_literal};
use attestor_sandbox::api::Operation;

const ROWS: &str = "pg_temp.attestor_undo";

/// `hidden` and `changed` list positions in `was` and `now`.
pub const CREATE: &str = "CREATE TEMPORARY TABLE attestor_undo (part int, number int, was text[], now text[], hidden int[], changed int[],
    writer xid, place tid, is_same bool, is_taken bool) ON COMMIT DROP";
pub const COPY: &str =
    "COPY pg_temp.attestor_undo (part, number, was, now, hidden, changed, writer) FROM STDIN";
pub const CONFLICTS: &str = "SELECT part, number, CASE WHEN is_taken THEN 2 WHEN place IS NULL THEN 0 ELSE 1 END, pg_catalog.count(*) OVER ()
    FROM pg_temp.attestor_undo WHERE (now IS NOT NULL AND is_same IS NOT TRUE) OR is_taken ORDER BY part, number";

/// One table's share.
struct Part<'a> {
    number: usize,
    table: &'a Table,
    rows: &'a [NetRow],
}

fn parts(work: &Work) -> impl Iterator<Item = Part<'_>> {
    work.iter().enumerate().map(|(number, (table, rows))| Part { number, table, rows })
}

fn join(items: impl IntoIterator<Item = String>, between: &str) -> String {
    Vec::from_iter(items).join(between)
}

/// To the guard, a block is held to the claim.
fn block(body: &str) -> String {
    let tag = (0..)
        .map(|number| format!("$undo{number}$"))
        .find(|tag| !body.contains(tag))
        .unwrap_or_default();
    format!("DO {tag} DECLARE attestor_fault text; BEGIN\n{body}\nEND {tag}")
}

/// Fills in `place`, `is_same` and `is_taken`.
pub fn find_rows(work: &Work, locks: bool) -> String {
    let lock = if locks { "FOR UPDATE OF t" } else { "" };
    let statements = parts(work).map(|part| part.find(lock) + &part.find_taken_keys());
    block(&format!("ANALYZE {ROWS} (part, number);\n{}", join(statements, "\n")))
}

/// It is one statement, so the server checks foreign keys and runs cascades only once every row is back.
/// Deletes come first and inserts last, which frees each unique value before it is needed.
pub fn restore(work: &Work, checks_keys: bool) -> String {
    // The statement has each table's lock by then, so no ALTER is still under way.
    let is_altered = |(table, _): &(Table, _)| {
        let fault = format!("the columns of {} have changed since", table.name);
        format!("WHEN {} THEN {}", table.is_altered_now(), escape_literal(&fault))
    };
    let (mut writes, mut checks) = (Vec::new(), Vec::from_iter(work.iter().map(is_altered)));
    for operation in [Operation::Delete, Operation::Update, Operation::Insert] {
        for part in parts(work) {
            let count = part.rows.iter().filter(|row| row.remedy() == operation).count();
            if count > 0 {
                let name = format!("attestor_{}", writes.len());
                let (write, restored) = part.write(operation, &name);
                let fault = format!(
                    "a trigger, a rule or a policy kept a row of {} from being as it was",
                    part.table.whole
                );
                writes.push(format!("{name} AS ({write})"));
                checks.push(format!(
                    "WHEN (SELECT pg_catalog.count(*) FROM {restored}) <> {count} THEN {}",
                    escape_literal(&fault)
                ));
            }
        }
    }
    let fail = "IF attestor_fault IS NOT NULL THEN RAISE '%', attestor_fault; END IF;";
    let keys = parts(work).filter(|_| checks_keys).flat_map(|part| part.key_checks());
    block(&format!(
        "WITH {}\nSELECT CASE {} END INTO attestor_fault;\n{fail}\n{}",
        join(writes, ",\n"),
        join(checks, "\n"),
        join(keys, "\n")
    ))
}

impl Part<'_> {
    /// The offset keeps the planner from casting the values of other rows.
    fn source(&self, condition: &str) -> String {
        format!("(SELECT * FROM {ROWS} WHERE part = {} AND {condition} OFFSET 0) u", self.number)
    }

    fn all(&self) -> impl Iterator<Item = usize> + Clone {
        0..self.table.columns.len()
    }

    fn name(&self, at: usize) -> String {
        self.table.columns.get(at).map(|it| escape_identifier(&it.name)).unwrap_or_default()
    }

    /// `side` is `was` or `now`.
    fn value(&self, side: &str, at: usize) -> String {
        let type_name = self.table.columns.get(at).map_or("text", |it| &it.type_name);
        format!("CAST(u.{side}[{}] AS {type_name})", at + 1)
    }

    /// Not every type has an equality, and not every equality means the same value. Their texts do.
    fn texts(&self, values: impl Iterator<Item = String>) -> String {
        format!(
            "ARRAY[{}] COLLATE pg_catalog.\"C\"",
            join(values.map(|it| format!("{it}::text COLLATE pg_catalog.\"C\"")), ", ")
        )
    }

    /// Whether `t` has each value of that side which is at hand.
    fn is_same(&self, side: &str) -> String {
        let same = |at: usize| {
            let unchanged = if side == "was" {
                format!(" AND {} <> ALL (u.changed)", at + 1)
            } else {
                String::new()
            };
            format!(
                "CASE WHEN {} = ANY (u.hidden){unchanged} THEN true ELSE t.{}::text COLLATE pg_catalog.\"C\" IS NOT DISTINCT FROM {}::text END",
                at + 1,
                self.name(at),
                self.value(side, at)
            )
        };
        join(self.all().map(same), " AND ")
    }

    fn has_key(&self, side: &str) -> String {
        join(
            self.table
                .key_positions()
                .into_iter()
                .map(|at| format!("t.{} = {}", self.name(at), self.value(side, at))),
            " AND ",
        )
    }

    fn find(&self, lock: &str) -> String {
        let (table, source) = (&self.table.sql_name, self.source("now IS NOT NULL"));
        let found = if self.table.key_positions().is_empty() {
            let is_hidden = |at: &usize| {
                self.rows
                    .iter()
                    .filter_map(|row| row.now.as_ref()?.get(*at))
                    .any(|it| it.is_hidden())
            };
            let plain = self.all().filter(|at| !is_hidden(at));
            let writers = if self.all().any(|at| is_hidden(&at)) {
                ["u.writer", "t.xmin"]
            } else {
                ["''"; 2]
            };
            let [wanted, stored] = writers.map(str::to_owned);
            let wanted = self.texts(plain.clone().map(|at| self.value("now", at)).chain([wanted]));
            let stored = self.texts(plain.map(|at| format!("t.{}", self.name(at))).chain([stored]));
            // Equal rows are paired off one by one, the latest first.
            format!(
                "WITH wanted AS MATERIALIZED (SELECT u.number, {wanted} AS image FROM {source}),
                 stored AS MATERIALIZED (SELECT t.ctid AS place, pg_catalog.age(t.xmin) AS age, {stored} AS image FROM ONLY {table} t WHERE {stored} IN (SELECT image FROM wanted) {lock})
                 SELECT number, place, true AS is_same FROM (SELECT *, pg_catalog.row_number() OVER (PARTITION BY image) AS nth FROM wanted) w
                 JOIN (SELECT *, pg_catalog.row_number() OVER (PARTITION BY image ORDER BY age) AS nth FROM stored) s USING (image, nth)"
            )
        } else {
            format!(
                "SELECT u.number, t.ctid AS place, {} AND (u.writer IS NULL OR t.xmin = u.writer) AS is_same FROM {source} JOIN ONLY {table} t ON {} {lock}",
                self.is_same("now"),
                self.has_key("now")
            )
        };
        format!(
            "UPDATE {ROWS} r SET place = f.place, is_same = f.is_same FROM ({found}) f WHERE r.part = {} AND r.number = f.number;",
            self.number
        )
    }

    fn find_taken_keys(&self) -> String {
        let key = join(self.table.key_positions().iter().map(|at| (at + 1).to_string()), ",");
        if key.is_empty() {
            return String::new();
        }
        format!(
            "\nUPDATE {ROWS} r SET is_taken = true FROM (SELECT u.number FROM {} JOIN ONLY {} t ON {}
               WHERE NOT EXISTS (SELECT FROM {ROWS} own WHERE own.part = {part} AND own.place = t.ctid)) f WHERE r.part = {part} AND r.number = f.number;",
            self.source(&format!("was IS NOT NULL AND changed && '{{{key}}}'")),
            self.table.sql_name,
            self.has_key("was"),
            part = self.number
        )
    }

    /// The write, and a source with a row for each that it left as it should. `name` will be the write's.
    fn write(&self, operation: Operation, name: &str) -> (String, String) {
        let table = &self.table.sql_name;
        match operation {
            Operation::Delete => (
                format!(
                    "DELETE FROM ONLY {table} t USING {} WHERE t.ctid = u.place RETURNING true",
                    self.source("was IS NULL")
                ),
                name.to_owned(),
            ),
            Operation::Update => {
                let updates = |at: &usize| {
                    self.rows.iter().any(|row| row.remedy() == operation && row.changes(*at))
                };
                let set = |at| {
                    format!(
                        "{0} = CASE WHEN {1} = ANY (u.changed) THEN {2} ELSE t.{0} END",
                        self.name(at),
                        at + 1,
                        self.value("was", at)
                    )
                };
                let write = format!(
                    "UPDATE ONLY {table} t SET {} FROM {} WHERE t.ctid = u.place RETURNING {} AS is_restored",
                    join(self.all().filter(updates).map(set), ", "),
                    self.source("was IS NOT NULL AND now IS NOT NULL"),
                    self.is_same("was")
                );
                (write, format!("{name} WHERE is_restored"))
            }
            _ => {
                let (source, values) =
                    (self.source("now IS NULL"), self.all().map(|at| self.value("was", at)));
                let write = format!(
                    "INSERT INTO {table} AS t ({}) OVERRIDING SYSTEM VALUE SELECT {} FROM {source} RETURNING {} AS image",
                    join(self.all().map(|at| self.name(at)), ", "),
                    join(values.clone(), ", "),
                    self.texts(self.all().map(|at| format!("t.{}", self.name(at))))
                );
                (
                    write,
                    format!(
                        "(SELECT image FROM {name} INTERSECT ALL SELECT {} FROM {source}) restored",
                        self.texts(values)
                    ),
                )
            }
        }
    }

    /// What the server would check of its foreign keys, were triggers on. Parents are locked as it would lock them.
    fn key_checks(&self) -> Vec<String> {
        let check = |key: &ForeignKey, side: &str| {
            let own = self.table.positions(&key.own_columns).unwrap_or_default();
            let places = join(own.iter().map(|at| (at + 1).to_string()), ",");
            let are_set =
                join(own.iter().map(|at| format!("{side}[{}] IS NOT NULL", at + 1)), " AND ");
            let has_values = |alias: &str, names: &[String]| {
                let pairs = names.iter().zip(&own).map(|(name, at)| {
                    format!("{alias}.{} = {}", escape_identifier(name), self.value(side, *at))
                });
                join(pairs, " AND ")
            };
            let other = format!(
                "SELECT FROM {} o WHERE {}",
                key.other,
                has_values("o", &key.other_columns)
            );
            let (is_broken, fault) = match side {
                "was" => (
                    format!("NOT EXISTS ({other} FOR KEY SHARE)"),
                    format!(
                        "a row of {} would refer to one of {} that is gone",
                        self.table.whole, key.other_whole
                    ),
                ),
                _ => (
                    format!(
                        "EXISTS ({other}) AND NOT EXISTS (SELECT FROM ONLY {} t WHERE {})",
                        self.table.sql_name,
                        has_values("t", &key.own_columns)
                    ),
                    format!(
                        "a later row of {} refers to one of {} that would go",
                        key.other_whole, self.table.whole
                    ),
                ),
            };
            format!(
                "IF EXISTS (SELECT FROM {} WHERE {is_broken}) THEN RAISE '%', {}; END IF;",
                self.source(&format!("changed && '{{{places}}}' AND {are_set}")),
                escape_literal(&format!("{fault} (the foreign key {})", key.name))
            )
        };
        let parents = self.table.parents.iter().map(|key| check(key, "was"));
        parents.chain(self.table.children.iter().map(|key| check(key, "now"))).collect()
    }
}
