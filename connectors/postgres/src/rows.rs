//! Holds the rows that a plain statement changed against its keys, values and columns.

use crate::catalog::{Column, Table};
use crate::comparison::{Comparison, Wanted, any_is_scrubbed, final_key};
use crate::computed;
use crate::constant::Constant;
use crate::context::{Context, Step};
use crate::effect::{Edit, Effect};
use crate::findings::Findings;
use crate::footprint::Write;
use crate::scrubbed::{is_scrubbed, not_comparable};
use attestor_sdk::json::Number;
use attestor_sdk::postgres::Operation;
use attestor_sdk::{Class, Gap, Level};
use std::collections::{BTreeMap, BTreeSet};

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
    if let Some(rows) = context.read_rows.get(&(step.position, effect.operation)) {
        let mut found = Findings::default();
        let read = Effect::logged(rows, context.catalog);
        compare(context, step, write, &read, surplus, &mut found);
        // A read-back shows the rows as the whole transaction left them.
        let of_table = |step: &Step| {
            Vec::from_iter(
                step.effects.iter().filter(|it| it.name == effect.name).map(|it| it.count),
            )
        };
        let all = Vec::from_iter(context.steps.iter().flat_map(of_table));
        // An upsert writes each row once, so its inserts and its updates are of different rows.
        let is_one_upsert = write.offered.is_some()
            && all == of_table(step)
            && step.reported() == Some(all.iter().sum());
        let is_as_written = (all.len() == 1 || is_one_upsert) && rows.count == effect.count;
        if !found.has(Class::Violation) || is_as_written {
            return findings.absorb(found);
        }
    }
    compare(context, step, write, effect, surplus, findings);
}

fn compare<'a>(
    context: &Context<'a>,
    step: &Step,
    write: &'a Write,
    effect: &Effect,
    surplus: u64,
    findings: &mut Findings,
) {
    let Some(table) = context.table_of(step, write) else {
        return;
    };
    let clause_for =
        |operation| write.clause(operation).filter(|it| !it.is_selected || effect.has_every_row());
    if write.clauses.iter().any(|it| it.is_selected) && !effect.has_every_row() {
        let message = format!(
            "The values that the SELECT gave {} were not compared, since not every row was kept.",
            table.name
        );
        findings.add(Class::Note, "columns_not_compared", message);
    }
    // In a partitioned table, a row that a MERGE moved cannot be told from one that it inserted.
    let clause = clause_for(effect.operation).filter(|_| {
        !table.is_partitioned || write.operations.len() == 1 || write.offered.is_some()
    });
    let (offer, write) = (clause_for(Operation::Insert), clause.unwrap_or(write));
    let stored = |constant, column| context.stored.get(&step.statement.settings, constant, column);
    let sets_columns = effect.operation == Operation::Update && !write.columns.is_empty();
    computed::check_unseen(context, step, (write, table), effect, findings);
    if !effect.has_every_row() {
        // Unless something stands in its way, a DELETE takes the rows that it names and no others.
        if effect.is_counted && effect.operation == Operation::Delete && !table.intercepts {
            return;
        }
        let has_values =
            write.values.iter().any(|values| assignments(write, table, values).next().is_some());
        if has_values
            || (offer.is_some() && !write.copied.is_empty())
            || key_conditions(write, table).next().is_some()
            || (sets_columns && effect.full_identity)
        {
            let (code, why) = if effect.is_counted {
                ("table_not_published", "neither the change log nor a read-back has them")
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

    let wanted = |write: &'a Write| {
        let known = |values: &'a Vec<_>| {
            assignments(write, table, values)
                .filter_map(|(column, constant)| Some((column, stored(constant, column)?)))
                .collect()
        };
        write.values.iter().map(known).collect::<Vec<Wanted>>()
    };
    let mut lists = wanted(write);
    if let (Some(offer), [set]) = (offer.filter(|_| !write.copied.is_empty()), lists.as_slice()) {
        lists = after_conflicts(write, set, wanted(offer));
    }
    if let Some(known) = lists.first() {
        let is_unknown = |name: &&str| {
            known.iter().all(|(it, _)| it.name != *name)
                && !context.bounds.is_automatic(&table.name, name)
                && !context.computed.contains_key(&(step.position, (*name).to_owned()))
        };
        findings.computed(write.columns.iter().map(String::as_str).filter(is_unknown), Level::L2);
    }
    let mut effects = context.steps.iter().flat_map(|step| &step.effects);
    let has_other_writers =
        effects.any(|it| !it.is_within(table) && it.table.is_some_and(|it| !it.brings_nothing));
    let mut compare = Comparison { table, findings, has_other_writers };
    match effect.operation {
        _ if lists.is_empty() => {}
        Operation::Insert => {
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
                .map(|edit| ended.get(&final_key(table, edit)).copied().unwrap_or(edit))
                .collect::<Vec<_>>();
            match clause {
                Some(_) => compare.each_edit(&lists, &[], &edits, surplus),
                None => compare.each_row(&lists, &edits),
            }
        }
        Operation::Update => {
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
            compare.each_edit(&lists, &unasked, &named, spare);
            computed::compare(context, step, effect, is_named, spare, &mut compare);
        }
        _ => {}
    }
}

/// What DO UPDATE should leave for each of the `offered` rows, of which `set` is the same for all.
fn after_conflicts<'a>(
    update: &Write,
    set: &Wanted<'a>,
    offered: Vec<Wanted<'a>>,
) -> Vec<Wanted<'a>> {
    // The row keeps its own spelling of what it was found by.
    let carries_over = |(column, _): &(&Column, _)| {
        update.copied.contains(&column.name)
            || (update.found_by.contains(&column.name) && is_printed_alike(column))
    };
    let left =
        |row: Wanted<'a>| row.into_iter().filter(carries_over).chain(set.iter().cloned()).collect();
    if offered.is_empty() { vec![set.clone()] } else { offered.into_iter().map(left).collect() }
}

/// One spelling for equal keys. `None` for a type whose equal values are not known to print alike.
fn as_key(column: &Column, text: &str) -> Option<String> {
    if column.type_name.split('(').next() == Some("numeric") {
        return Some(
            Number::parse(text).map_or_else(|| text.to_owned(), |number| number.canonical()),
        );
    }
    is_printed_alike(column).then(|| text.to_owned())
}

fn is_printed_alike(column: &Column) -> bool {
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
    let name = column.type_name.split(['(', ' ']).next().unwrap_or_default();
    PRINTED_ALIKE.contains(&name) && !column.is_loosely_collated
}
