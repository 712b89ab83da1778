//! Holds the rows that a plain statement changed against its keys, values and columns.

use crate::catalog::{Column, Table};
use crate::constant::Constant;
use crate::context::{Context, Step};
use crate::effect::{Cell, Edit, Effect, shown};
use crate::findings::Findings;
use crate::footprint::Write;
use crate::matching::pair;
use crate::scrubbed::{is_scrubbed, not_comparable};
use attestor_sdk::json::{Number, Value};
use attestor_sdk::postgres::Operation;
use attestor_sdk::{Class, Gap, Level, shorten};
use std::collections::{BTreeMap, BTreeSet};

/// A column, and what it should hold.
type Wanted<'a> = Vec<(&'a Column, Option<String>)>;

/// Each column that one list of values fills, with its constant.
pub fn assignments<'a>(
    write: &'a Write,
    table: &'a Table,
    values: &'a [Option<Constant>],
) -> impl Iterator<Item = (&'a Column, &'a Constant)> {
    let column = |position: usize| {
        if write.columns.is_empty() {
            table.columns.get(position)
        } else {
            table.column(write.columns.get(position)?)
        }
    };
    values
        .iter()
        .enumerate()
        .filter_map(move |(position, constant)| Some((column(position)?, constant.as_ref()?)))
}

/// The key columns that the WHERE clause ties down, with their constants.
pub fn key_conditions<'a>(
    write: &'a Write,
    table: &'a Table,
) -> impl Iterator<Item = (&'a Column, &'a [Constant])> {
    write.conditions.iter().filter_map(|(name, values)| {
        Some((table.column(name).filter(|it| it.is_key)?, values.as_slice()))
    })
}

/// Of the effect's rows, `surplus` are a trigger's, and are accounted for.
pub fn check(
    context: &Context,
    step: &Step,
    write: &Write,
    effect: &Effect,
    surplus: u64,
    findings: &mut Findings,
) {
    let Some(table) = context.table_of(step, write) else {
        return;
    };
    // In a partitioned table, a row that a MERGE moved cannot be told from one that it inserted.
    let clause = write
        .clauses
        .iter()
        .find(|it| it.operations == [effect.operation])
        .filter(|_| !table.is_partitioned || write.operations.len() == 1);
    let write = clause.unwrap_or(write);
    let stored = |constant, column| context.stored.get(&step.statement.settings, constant, column);
    let is_compared =
        |(column, _): &(&Column, _)| !context.bounds.is_automatic(&table.name, &column.name);
    let sets_columns = effect.operation == Operation::Update && !write.columns.is_empty();
    if sets_columns && !effect.full_identity {
        let message = format!(
            "Other columns of {} were not compared, which takes REPLICA IDENTITY FULL.",
            table.name
        );
        findings.add(Class::Note, "columns_not_compared", message);
    }
    if !effect.has_every_row() {
        let has_values = write
            .values
            .iter()
            .any(|values| assignments(write, table, values).any(|it| is_compared(&it)));
        if has_values
            || key_conditions(write, table).next().is_some()
            || (sets_columns && effect.full_identity)
        {
            let (code, why) = if effect.is_counted {
                ("table_not_published", "the change log does not have its rows")
            } else {
                ("too_many_rows", "not every row was kept")
            };
            findings.gap(Gap::new(
                code,
                format!(
                    "The rows in {} were counted, but {why} to compare their values.",
                    table.name
                ),
            ));
        }
        return;
    }

    let keys = |(column, constants): (&'_ Column, &'_ [Constant])| {
        let values = constants
            .iter()
            .map(|constant| context.stored.get(&step.statement.settings, constant, column));
        Some((
            column.name.clone(),
            values
                .map(|it| Some(it?.and_then(|it| as_key(column, &it))))
                .collect::<Option<BTreeSet<_>>>()?,
        ))
    };
    let keys: Vec<_> = key_conditions(write, table)
        .filter(|(column, _)| as_key(column, "0").is_some())
        .filter_map(keys)
        .collect();
    // Keys tell one row from another, which only a delete that names none has no need of.
    let has_scrubbed_key = |edit: &Edit| {
        table.key().any(|it| any_is_scrubbed([edit.before(&it.name), edit.after(&it.name)]))
    };
    if keys.iter().flat_map(|(_, allowed)| allowed).flatten().any(|it| is_scrubbed(it))
        || ((effect.operation != Operation::Delete || !keys.is_empty())
            && effect.edits.iter().any(has_scrubbed_key))
    {
        return findings.gap(not_comparable(&format!("A key of {}", table.name)));
    }
    let is_named = |edit: &&Edit| {
        // Where the replica identity is another index, the log lacks the old value of a key that was set.
        let was = |name: &String| {
            if write.columns.contains(name) { edit.before(name) } else { edit.key(name) }
        };
        let key = |name: &String| as_key(table.column(name)?, was(name)??);
        keys.iter().all(|(name, allowed)| was(name).is_none() || allowed.contains(&key(name)))
    };
    let (named, strangers): (Vec<&Edit>, Vec<&Edit>) = effect.edits.iter().partition(is_named);
    if let Some(stranger) = strangers.first().filter(|_| strangers.len() as u64 > surplus) {
        findings.violation(
            "unexpected_key",
            format!("Postgres changed {}, which the SQL did not name.", stranger.subject(table)),
        );
        effect.show(findings);
    }

    let wanted = |values| {
        let known = assignments(write, table, values).filter(is_compared);
        known
            .filter_map(|(column, constant)| Some((column, stored(constant, column)?)))
            .collect::<Wanted>()
    };
    if let Some(values) = write.values.first() {
        let known = wanted(values);
        let is_unknown = |name: &&str| {
            known.iter().all(|(it, _)| it.name != *name)
                && !context.bounds.is_automatic(&table.name, name)
        };
        findings.computed(write.columns.iter().map(String::as_str).filter(is_unknown), Level::L2);
    }
    let mut compare = Comparison { table, findings };
    match (effect.operation, write.values.as_slice()) {
        (Operation::Insert, rows) => {
            // A trigger may have updated the new row, and it counts as it ended.
            let updates = step
                .effects
                .iter()
                .filter(|it| it.name == effect.name && it.operation == Operation::Update);
            let ended: BTreeMap<_, _> = updates
                .flat_map(|it| &it.edits)
                .map(|edit| (final_key(table, edit), edit))
                .filter(|(key, _)| !key.is_empty())
                .collect();
            let edits = named
                .into_iter()
                .map(|edit| ended.get(&final_key(table, edit)).copied().unwrap_or(edit));
            let (rows, edits) =
                (Vec::from_iter(rows.iter().map(|values| wanted(values))), Vec::from_iter(edits));
            match (clause, rows.first()) {
                (Some(_), Some(wanted)) => compare.updated(wanted, &[], edits, surplus),
                _ => compare.inserted(&rows, &edits),
            }
        }
        (Operation::Update, [values]) => {
            let is_unasked = |it: &&Column| {
                !it.is_generated
                    && !write.columns.contains(&it.name)
                    && !context.bounds.is_automatic(&table.name, &it.name)
            };
            let unasked: Vec<_> = table.columns.iter().filter(is_unasked).collect();
            // Rows that the SQL named by key are all its own.
            let spare = if keys.len() == table.key().count() && !keys.is_empty() {
                0
            } else {
                surplus.saturating_sub(strangers.len() as u64)
            };
            compare.updated(&wanted(values), &unasked, named, spare);
        }
        _ => {}
    }
}

/// One spelling for equal keys. `None` for a type whose equal values are not known to print alike.
fn as_key(column: &Column, text: &str) -> Option<String> {
    const PRINTED_ALIKE: &[&str] = &[
        "smallint",
        "integer",
        "bigint",
        "uuid",
        "date",
        "timestamp",
        "boolean",
        "bytea",
        "text",
        "character",
    ];
    match column.type_name.split(['(', ' ']).next()? {
        _ if column.is_loosely_collated => None,
        "numeric" => {
            Some(Number::parse(text).map_or_else(|| text.to_owned(), |number| number.canonical()))
        }
        name => PRINTED_ALIKE.contains(&name).then(|| text.to_owned()),
    }
}

struct Comparison<'a> {
    table: &'a Table,
    findings: &'a mut Findings,
}

impl Comparison<'_> {
    /// Each row of VALUES needs a row of its own.
    fn inserted(&mut self, rows: &[Wanted], edits: &[&Edit]) {
        let pairs = pair(rows.len(), edits.len(), |row, edit| {
            rows.get(row).zip(edits.get(edit)).is_some_and(|(wanted, edit)| fits(wanted, edit))
        });
        let taken: BTreeSet<_> = pairs.values().collect();
        let mut rest = (0..edits.len()).filter(|it| !taken.contains(it));
        for (row, wanted) in rows.iter().enumerate() {
            if let Some(edit) =
                pairs.get(&row).copied().or_else(|| rest.next()).and_then(|it| edits.get(it))
            {
                self.values(wanted, edit, "unexpected_key");
            }
        }
    }

    /// A row that was updated twice counts as it ended. Up to `spare` rows are not the statement's own.
    fn updated(&mut self, wanted: &Wanted, unasked: &[&Column], edits: Vec<&Edit>, spare: u64) {
        let identity = |(position, edit): (usize, &Edit)| {
            let key = final_key(self.table, edit);
            (if key.is_empty() { position } else { 0 }, key)
        };
        let last: BTreeMap<_, _> =
            edits.iter().copied().enumerate().map(|it| (identity(it), it.1)).collect();
        let strayed = |edit: &Edit| {
            unasked.iter().find(|column| !edit.moved && edit.changed(&column.name)).copied()
        };
        let (fitting, wrong): (Vec<_>, Vec<_>) =
            last.into_values().partition(|edit| fits(wanted, edit) && strayed(edit).is_none());
        for edit in fitting {
            self.values(wanted, edit, "value_mismatch");
            let was_scrubbed =
                |it: &&&Column| edit.before(&it.name).flatten().is_some_and(is_scrubbed);
            if let Some(column) = unasked.iter().find(was_scrubbed).filter(|_| !edit.moved) {
                self.scrubbed(edit, column);
            }
        }
        let revisits = spare.min(
            (edits.len()
                - edits.iter().copied().enumerate().map(identity).collect::<BTreeSet<_>>().len())
                as u64,
        );
        if wrong.len() as u64 <= spare - revisits {
            return;
        }
        for edit in wrong {
            self.values(wanted, edit, "value_mismatch");
            if let Some(column) = strayed(edit) {
                self.findings.violation(
                    "unexpected_column",
                    format!(
                        "Postgres changed {} of {}, which the SQL did not set.",
                        column.name,
                        edit.subject(self.table)
                    ),
                );
                self.settle(edit, column, None);
            }
        }
    }

    fn values(&mut self, wanted: &Wanted, edit: &Edit, code_for_key: &str) {
        for (column, value) in wanted {
            let (expected, observed) = (Some(value.as_deref()), edit.after(&column.name));
            if observed.is_none() {
                self.findings.gap(Gap::new(
                    "not_comparable",
                    format!(
                        "The change log does not have {} of {}.",
                        column.name,
                        edit.subject(self.table)
                    ),
                ));
            } else if any_is_scrubbed([expected, observed]) {
                self.scrubbed(edit, column);
            } else if observed != expected {
                let code = if column.is_key { code_for_key } else { "value_mismatch" };
                self.findings.violation(
                    code,
                    differs(&edit.subject(self.table), &column.name, observed, expected),
                );
                self.settle(edit, column, expected);
            }
        }
    }

    fn scrubbed(&mut self, edit: &Edit, column: &Column) {
        self.findings.gap(not_comparable(&format!(
            "{} of {}",
            column.name,
            edit.subject(self.table)
        )));
    }

    fn settle(&mut self, edit: &Edit, column: &Column, expected: Cell) {
        self.findings.suggest(&format!(
            "auto_columns = [{}]",
            Value::String(format!("{}.{}", self.table.name, column.name))
        ));
        self.findings.show(edit.difference(self.table, &column.name, expected));
    }
}

fn final_key(table: &Table, edit: &Edit) -> Vec<Option<String>> {
    table.key().map(|column| edit.after(&column.name).flatten().map(str::to_owned)).collect()
}

/// A scrubbed value may be any, so a row that fits still needs its values compared.
fn fits(wanted: &Wanted, edit: &Edit) -> bool {
    wanted.iter().all(|(column, value)| {
        let (expected, observed) = (Some(value.as_deref()), edit.after(&column.name));
        observed == expected || any_is_scrubbed([expected, observed])
    })
}

fn any_is_scrubbed(cells: [Cell; 2]) -> bool {
    cells.into_iter().flatten().flatten().any(is_scrubbed)
}

pub fn differs(subject: &str, column: &str, observed: Cell, expected: Cell) -> String {
    let [observed, expected] =
        [observed, expected].map(|cell| shorten(&shown(cell).unwrap_or_default(), 80));
    format!("{subject} has {column} {observed}, not {expected}.")
}
