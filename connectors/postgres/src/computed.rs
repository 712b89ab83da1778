//! Holds the values that the SQL computes, and the columns that it leaves, against what a trigger could do to them.

use crate::catalog::{Column, Table, select, text};
use crate::comparison::{Comparison, Wanted, final_key};
use crate::constant::AS_IN_THE_LOG;
use crate::context::{Context, Step};
use crate::effect::{Edit, Effect};
use crate::findings::Findings;
use crate::footprint::Write;
use crate::formula::Formula;
use crate::scrubbed::is_scrubbed;
use attestor_sdk::json::Value;
use attestor_sdk::postgres::{Operation, Query};
use attestor_sdk::{Gap, Host};
use std::collections::{BTreeMap, BTreeSet};

/// One query each, so this stays within the host's cap on exchanges.
const MAX_QUERIES: usize = 100;

/// By the statement's position and the column: what each row of its update should hold, in the order of the log.
pub type Computed = BTreeMap<(usize, String), Vec<Option<String>>>;

/// Only for tables where something could have come between the SQL and the row.
pub fn work_out(context: &Context, host: &mut dyn Host) -> Computed {
    let mut queries = Vec::new();
    for step in context.steps {
        let [(write, table)] = context.tables_written(step).unwrap_or_default()[..] else {
            continue;
        };
        let is_update = |it: &&Effect| it.operation == Operation::Update && it.is_within(table);
        let Some(effect) = step.effects.iter().find(is_update).filter(|_| !table.brings_nothing)
        else {
            continue;
        };
        for (name, formula) in &write.clause(Operation::Update).unwrap_or(write).computed {
            let query = formula.as_ref().and_then(|it| query(it, name, table, step, effect));
            queries.extend(query.map(|query| ((step.position, name.clone()), query)));
        }
    }
    let answer = |(key, query)| {
        let rows = select(host, query).ok()?;
        Some((key, rows.into_iter().map(|row| row.into_iter().next().flatten()).collect()))
    };
    queries.into_iter().take(MAX_QUERIES).filter_map(answer).collect()
}

fn query(
    formula: &Formula,
    name: &str,
    table: &Table,
    step: &Step,
    effect: &Effect,
) -> Option<Query> {
    let mut parameters = Vec::new();
    let (sql, columns) = formula.over(table, table.column(name)?, &mut parameters)?;
    let old_values = |edit: &Edit| {
        let value = |column: &&Column| match edit.before(&column.name).filter(|_| !edit.moved)? {
            Some(text) if is_scrubbed(text) => None,
            value => Some(value.map_or(Value::Null, Value::from)),
        };
        columns.iter().map(value).collect::<Option<_>>().map(Value::Array)
    };
    let rows = effect.edits.iter().map(old_values).collect::<Option<_>>();
    parameters.push(text(Value::Array(rows.filter(|_| effect.has_every_row())?).to_string()));
    // Sorting computes every value before the settings change.
    let sql = format!(
        "WITH it AS MATERIALIZED (SELECT n, {sql} AS value FROM pg_catalog.json_array_elements(${}) WITH ORDINALITY rows (old, n) ORDER BY n + 0)
         SELECT value, {AS_IN_THE_LOG} FROM it",
        parameters.len()
    );
    Some(Query { sql, parameters, settings: step.statement.settings.clone() })
}

/// The gaps of a write whose rows a trigger could have altered unseen.
pub fn check_unseen(
    context: &Context,
    step: &Step,
    (write, table): (&Write, &Table),
    effect: &Effect,
    findings: &mut Findings,
) {
    let keys: BTreeSet<_> = effect.edits.iter().map(|edit| final_key(table, edit)).collect();
    let is_revisited = keys.len() < effect.edits.len() && table.key().next().is_some();
    let may_be_set = |name: &&String| {
        (table.trigger_may_set(effect.operation, name) || is_revisited)
            && !context.bounds.is_automatic(&table.name, name)
    };
    let is_unknown =
        |name: &&String| !context.computed.contains_key(&(step.position, (*name).clone()));
    let computed = write.computed.iter().map(|(name, _)| name);
    if let Some(name) = computed.filter(may_be_set).find(is_unknown) {
        let message = format!(
            "A trigger could have set {name} of {}, whose value the SQL computes.",
            table.name
        );
        findings.gap(Gap::new("value_not_worked_out", message));
    }
    let is_updated = effect.operation == Operation::Update && !write.columns.is_empty();
    let lacks_old_rows = !effect.full_identity || !effect.has_every_row();
    let left =
        table.columns.iter().filter(|it| !it.is_generated && !write.columns.contains(&it.name));
    if let Some(name) =
        left.map(|it| &it.name).find(may_be_set).filter(|_| is_updated && lacks_old_rows)
    {
        let message = format!(
            "A trigger could have set {name} of {}, whose rows are not known as they were.",
            table.name
        );
        findings.gap(Gap::new("old_row_unknown", message));
    }
}

/// A row counts from its first edit to its last. Up to `spare` of the named rows are not the statement's own.
pub fn compare(
    context: &Context,
    step: &Step,
    effect: &Effect,
    is_named: impl Fn(&&Edit) -> bool,
    spare: u64,
    comparison: &mut Comparison,
) {
    let table = comparison.table;
    let wanted = |position: usize| {
        let values = |column: &Column| context.computed.get(&(step.position, column.name.clone()));
        table
            .columns
            .iter()
            .filter_map(|it| Some((it, values(it)?.get(position)?.clone())))
            .collect()
    };
    let (mut rows, mut revisits) = (BTreeMap::<_, (Wanted, &Edit)>::new(), 0);
    for (position, edit) in effect.edits.iter().enumerate().filter(|(_, edit)| is_named(edit)) {
        let key = final_key(table, edit);
        let identity = (key.is_empty().then_some(position), key);
        revisits += u64::from(rows.contains_key(&identity));
        rows.entry(identity).or_insert_with(|| (wanted(position), edit)).1 = edit;
    }
    comparison.each_own(rows.into_values().collect(), spare.saturating_sub(revisits));
}
