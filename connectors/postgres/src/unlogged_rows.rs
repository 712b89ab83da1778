//! Reads back the rows that a committed statement wrote, where the change log does not have them.

use crate::catalog::{Column, Table, select, text};
use crate::constant::Constant;
use crate::context::{Context, Step};
use crate::effect::Effect;
use crate::footprint::Write;
use crate::names::quote;
use crate::rows::assignments;
use attestor_sdk::Host;
use attestor_sdk::postgres::{ChangeSet, Operation, Query, Row, RowChange};
use std::collections::{BTreeMap, BTreeSet};

/// One query each, so this stays within the host's cap on exchanges.
const MAX_STATEMENTS: usize = 50;
const MAX_ROWS: u64 = 1000;

/// With nothing to find the rows by, only a table's first 32 MiB are searched.
const FIRST_PAGES: &str = "ctid < '(4096,0)'";

/// By the statement's position and the operation.
pub type ReadRows = BTreeMap<(usize, Operation), ChangeSet>;

/// Whether reading its rows back could let them be compared.
pub fn is_worth_reading(effect: &Effect) -> bool {
    effect.is_counted
        && effect.count <= MAX_ROWS
        && matches!(effect.operation, Operation::Insert | Operation::Update)
}

/// Leaves out each effect of which a row is gone, or was last written by another transaction or in a savepoint.
pub fn read(context: &Context, host: &mut dyn Host) -> ReadRows {
    let mut queries = Vec::new();
    for step in context.steps {
        let [(write, table)] = context.tables_written(step).unwrap_or_default()[..] else {
            continue;
        };
        let is_own = |it: &&Effect| it.is_within(table) && write.operations.contains(&it.operation);
        let effects = step.effects.iter().filter(is_own).filter(|it| is_worth_reading(it));
        queries.extend(effects.map(|effect| (step, write, table, effect)));
    }
    let mut all = ReadRows::new();
    for (step, write, table, effect) in queries.into_iter().take(MAX_STATEMENTS) {
        let (columns, query) = query(context, step, write, table, effect.operation);
        let rows = select(host, query).unwrap_or_default();
        let count = rows.len() as u64;
        let row = |values| RowChange { old: None, new: Some(Row { values, unsent: Vec::new() }) };
        let set = ChangeSet {
            table_oid: table.oid,
            table: table.name.clone(),
            columns,
            full_identity: false,
            operation: effect.operation,
            count,
            rows: rows.into_iter().map(row).collect(),
        };
        if (effect.count..=MAX_ROWS).contains(&count) {
            all.insert((step.position, effect.operation), set);
        }
    }
    all
}

/// The rows that the step's transaction wrote last, among those that its SQL could mean.
fn query(
    context: &Context,
    step: &Step,
    write: &Write,
    table: &Table,
    operation: Operation,
) -> (Vec<String>, Query) {
    let clauses = || write.clauses.iter().chain([write]);
    let assigned: Vec<_> = clauses()
        .flat_map(|it| it.values.iter().flat_map(move |values| assignments(it, table, values)))
        .collect();
    let columns = assigned.iter().map(|(column, _)| *column).chain(table.key());
    let columns = Vec::from_iter(columns.map(|it| it.name.clone()).collect::<BTreeSet<_>>());

    let mut choices: Vec<(&Column, Vec<&Constant>)> = Vec::new();
    for (name, constants) in write.conditions.iter().filter(|it| !write.columns.contains(&it.0)) {
        choices.extend(table.column(name).map(|column| (column, constants.iter().collect())));
    }
    for key in table.key().filter(|_| write.operations == [Operation::Insert]) {
        let requested = assigned.iter().filter(|(it, _)| it.name == key.name).map(|(_, it)| *it);
        let requested: Vec<_> = requested.collect();
        choices.extend(
            (!requested.is_empty() && requested.len() == write.values.len())
                .then_some((key, requested)),
        );
    }
    let mut parameters = vec![text(step.statement.xid.map(|xid| (xid as u32).to_string()))];
    let mut conditions = Vec::new();
    for (column, constants) in choices {
        let stored = |it| context.stored.get(&step.statement.settings, it, column);
        let Some(values) = constants.into_iter().map(stored).collect::<Option<Vec<_>>>() else {
            continue;
        };
        let numbers = (parameters.len() + 1..).take(values.len()).map(|it| format!("${it}"));
        conditions.push(format!(
            "{} IN ({})",
            quote(&column.name),
            Vec::from_iter(numbers).join(", ")
        ));
        parameters.extend(values.into_iter().map(text));
    }
    conditions.extend(conditions.is_empty().then(|| FIRST_PAGES.to_owned()));
    // A row that ON CONFLICT updates keeps the lock that was taken on it, and a new one has none.
    if write.offered.is_some() && write.operations.contains(&Operation::Update) {
        conditions.push(format!("(xmax = 0) = {}", operation == Operation::Insert));
    }
    let sql = format!(
        "SELECT {} FROM {} WHERE xmin = $1::xid AND {} LIMIT {}",
        Vec::from_iter(columns.iter().map(|it| quote(it))).join(", "),
        table.sql_name,
        conditions.join(" AND "),
        MAX_ROWS + 1
    );
    (columns, Query { sql, parameters, settings: Vec::new() })
}
