//! Tables and columns that would be dropped, emptied or rewritten while they hold data.

use crate::catalog::{plain, select};
use crate::claim::is_called;
use crate::context::{Context, Step};
use crate::counters::{count, holds_users_rows, touches};
use crate::ddl::Aim;
use crate::findings::{Findings, rows};
use crate::footprint::Footprint;
use crate::made::{Made, column_aims};
use crate::row_limit::rows_lost;
use crate::schema_changes::{LostColumn, lost_columns};
use attestor_sdk::postgres::{Operation, Touch};
use attestor_sdk::{Account, Gap, Host, TableChanges};

const CODE: &str = "data_would_be_lost";

/// What a claim calls the columns that a statement may drop or rewrite. `*` is for those that it does not name.
pub fn columns_altered(step: &Step) -> Vec<String> {
    let locked = touches(step.statement).filter(|it| holds_users_rows(it) && it.schema_lock);
    let named = column_aims(step).map(|(table, aim)| format!("{}.{}", table.name, aim.part));
    named.chain(locked.map(|table| format!("{}.*", table.name))).collect()
}

/// Returns the columns that lose data, as a claim would declare them.
pub fn check(
    context: &Context,
    earlier: &Made,
    claim: Option<&Account>,
    host: &mut dyn Host,
    findings: &mut Findings,
) -> Result<Vec<TableChanges>, Gap> {
    let (mut made, mut columns) = (earlier.clone(), Vec::new());
    made.follow(context.steps, |made, step| {
        check_tables(context, made, step, claim, findings);
        columns.extend(named_columns(made, step));
    });
    for LostColumn { oid, table, .. } in lost_columns(context.steps, host)? {
        let all = context.steps.iter().flat_map(|step| touches(step.statement));
        let is_counted = all.filter(|it| it.oid == oid).any(|it| rows_lost(it).is_some());
        if !made.tables.contains(&oid) && !is_counted && has_rows(context, oid, host)? {
            columns.push((format!("{table}.*"), None));
        }
    }
    for (name, lost) in &columns {
        let owns_up = |it: &TableChanges| it.dropped && is_called(&it.table, name);
        if !claim.is_some_and(|claim| claim.changes.iter().any(owns_up)) {
            let what = name
                .strip_suffix(".*")
                .map_or(name.clone(), |table| format!("A column of {table}"));
            let from =
                lost.map_or("its values".to_owned(), |lost| format!("its value in {}", rows(lost)));
            findings
                .violation(CODE, format!("{what} would lose {from}, and no claim declares that."));
        }
    }
    let as_claimed = |(table, _)| TableChanges {
        table,
        inserted: 0,
        updated: 0,
        deleted: 0,
        truncated: false,
        dropped: true,
    };
    Ok(columns.into_iter().map(as_claimed).collect())
}

/// The operation that takes all of a table's rows. A rewrite replaces its storage too, and is no such effect.
fn removal(step: &Step, table: &Touch) -> Option<Operation> {
    let truncates = || step.effects.iter().any(|it| it.operation == Operation::Truncate);
    match (count(table, Operation::Drop), count(table, Operation::Truncate)) {
        (1.., _) => Some(Operation::Drop),
        (_, 1..) if truncates() => Some(Operation::Truncate),
        _ => None,
    }
}

fn check_tables(
    context: &Context,
    made: &Made,
    step: &Step,
    claim: Option<&Account>,
    findings: &mut Findings,
) {
    let all = || touches(step.statement);
    // The claim's own check holds each removal against it, unless a rename leaves it in doubt.
    let is_claimed = |name: &str| {
        let removals = claim.iter().flat_map(|claim| &claim.changes);
        let mut removals = removals.filter(|it| it.dropped || it.truncated);
        removals
            .any(|it| is_called(&it.table, name) || !context.schema_words.contains_key("RENAME"))
    };
    let mut object = |name: &str, holds: String| {
        if !is_claimed(name) {
            findings.violation(CODE, format!("{name} {holds}, and no claim declares its removal."));
        }
    };
    for table in all().filter(|it| holds_users_rows(it) && it.kind == "table") {
        let has_parts = all().any(|part| part.whole == Some(table.oid) && part.oid != table.oid)
            || context.catalog.part(table.oid).is_some_and(|it| it.is_partitioned);
        if removal(step, table).is_none() || made.tables.contains(&table.oid) {
            continue;
        }
        match all().filter(|it| it.oid == table.oid).find_map(rows_lost) {
            Some((lost, true)) if lost <= made.rows_in(table.oid) => {}
            Some((lost, true)) => object(&table.name, format!("holds {}", rows(lost))),
            Some((lost @ 1.., false)) => {
                object(&table.name, format!("holds at least {}", rows(lost)))
            }
            None if has_parts => {}
            _ => object(&table.name, "may hold data".to_owned()),
        }
    }
    if !all().any(|it| count(it, Operation::Truncate) > 0) {
        let emptied = step.effects.iter().filter(|it| it.operation == Operation::Truncate);
        let is_made = |oid| made.tables.contains(&oid);
        let emptied = emptied.filter(|it| !it.table.is_some_and(|table| is_made(table.oid)));
        emptied.for_each(|effect| object(effect.name, "may hold data".to_owned()));
    }
}

/// The columns that an ALTER TABLE takes data from, with the number of rows if that is known.
fn named_columns(made: &Made, step: &Step) -> Vec<(String, Option<u64>)> {
    let all = || touches(step.statement);
    let stays = |counted: &&Touch| {
        !made.tables.contains(&counted.oid)
            && !all().any(|it| it.oid == counted.oid && removal(step, it).is_some())
    };
    let counts = Vec::from_iter(all().filter(stays).filter_map(|it| Some((it, rows_lost(it)?))));
    let (lost, is_exact) = (
        counts.iter().map(|(_, (rows, _))| rows).sum::<u64>(),
        counts.iter().all(|(_, (_, is_exact))| *is_exact),
    );
    let Footprint::Ddl(ddl) = &step.footprint else {
        let losing =
            counts.iter().filter(|(it, (rows, is_exact))| it.oid != 0 && (*rows > 0 || !is_exact));
        return losing.map(|(table, _)| (format!("{}.*", table.name), None)).collect();
    };
    let may_lose = |(table, aim): &(&Touch, &Aim)| {
        (aim.drops() || ddl.retypes)
            && (lost > 0 || !is_exact)
            && !made.columns.contains(&(table.oid, aim.part.clone()))
    };
    let named = |(table, aim): (&Touch, &Aim)| {
        (format!("{}.{}", table.name, aim.part), is_exact.then_some(lost))
    };
    column_aims(step).filter(may_lose).map(named).collect()
}

fn has_rows(context: &Context, oid: u32, host: &mut dyn Host) -> Result<bool, Gap> {
    let Some(table) = context.catalog.part(oid).filter(|it| !it.hides_rows) else {
        return Ok(true);
    };
    let sql = format!("SELECT 1 FROM {} LIMIT 1", table.sql_name);
    Ok(!select(host, plain(&sql, ""))?.is_empty())
}
