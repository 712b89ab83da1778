//! An UPDATE or a DELETE that hits every row of a table, however its WHERE reads.

use crate::allowances::Allowances;
use crate::catalog::{Table, plain, select};
use crate::claim::is_called;
use crate::context::{Context, Step};
use crate::counters::touches;
use crate::effect::Effect;
use crate::findings::Findings;
use crate::footprint::Footprint;
use crate::made::{Made, parts_of};
use crate::names::may_mean;
use crate::row_limit::rows_lost;
use attestor_sdk::postgres::Operation;
use attestor_sdk::{Account, Gap, Host, TableChanges};

/// A table of this many rows, or fewer, is often changed as a whole on purpose.
const FEW_ROWS: u64 = 10;

pub fn check<'a>(
    context: &Context<'a>,
    earlier: &Made,
    claim: Option<&Account>,
    allowances: &Allowances<'a>,
    host: &mut dyn Host,
    findings: &mut Findings,
) -> Result<(), Gap> {
    let mut suspects = Vec::new();
    earlier.clone().follow(context.steps, |made, step| {
        for effect in &step.effects {
            let owns_up = |it: &TableChanges| {
                let claimed =
                    if effect.operation == Operation::Update { it.updated } else { it.deleted };
                let table = context.catalog.called(&it.table);
                claimed > 0
                    && table.map_or_else(
                        || is_called(&it.table, effect.name),
                        |it| effect.is_within(it),
                    )
            };
            let own: u64 = parts_of(context, step, effect).map(|it| made.rows_in(it.oid)).sum();
            if matches!(effect.operation, Operation::Update | Operation::Delete)
                && effect.count.saturating_sub(own + allowances.share(step, effect).excused)
                    > FEW_ROWS
                && !claim.is_some_and(|claim| claim.changes.iter().any(owns_up))
                && !made.covers(context, step, effect)
            {
                suspects.push((step, effect));
            }
        }
    });
    for (step, effect) in suspects {
        if let Some(name) = table_hit(context, step, effect, host)? {
            let message = format!("That is every row of {name}, and no claim declares it.");
            findings.violation("every_row_hit", message);
            break;
        }
    }
    Ok(())
}

fn table_hit<'a>(
    context: &Context<'a>,
    step: &Step,
    effect: &Effect<'a>,
    host: &mut dyn Host,
) -> Result<Option<&'a str>, Gap> {
    let write = step.footprint.writes().iter().find(|it| it.operations == [effect.operation]);
    // A partition that the SQL names is a table of its own.
    let named = write.and_then(|it| context.table_of(step, it)).filter(|it| effect.is_within(it));
    let table = named.or(effect.table);
    let name = table.map_or(effect.name, |table| &table.name);
    if let Footprint::Write(write) = &step.footprint
        && write.operations == [effect.operation]
        && (named.is_some() || may_mean(&write.table, effect.name))
        && write.conditions.is_empty()
        && !write.has_other_conditions
    {
        return Ok(Some(name));
    }
    let since = |from: usize, operation| {
        let later =
            context.steps.iter().filter(|it| it.position >= from).flat_map(|it| &it.effects);
        later
            .filter(|it| (it.name, it.operation) == (effect.name, operation))
            .map(|it| it.count)
            .sum::<u64>()
    };
    let inserted = since(step.position, Operation::Insert);
    let later = context.steps.iter().filter(|it| it.position > step.position);
    let removed = later.flat_map(|it| touches(it.statement)).filter(|it| it.name == effect.name);
    let removed: u64 =
        removed.filter(|_| table.is_none()).filter_map(rows_lost).map(|(rows, _)| rows).sum();
    let (now, untouched) = match table {
        Some(table) => first_rows(table, effect.count + inserted + 1, host)?,
        None => (0, 0),
    };
    let then = (now + removed + since(step.position, Operation::Delete)).saturating_sub(inserted);
    Ok((untouched == 0 && (FEW_ROWS + 1..=effect.count).contains(&then)).then_some(name))
}

/// How many rows the transaction sees, up to `limit`, and how many of them are older than it.
fn first_rows(table: &Table, limit: u64, host: &mut dyn Host) -> Result<(u64, u64), Gap> {
    let sql = format!(
        "SELECT pg_catalog.count(*), pg_catalog.count(*) FILTER (WHERE pg_catalog.age(writer) > 0)
         FROM (SELECT xmin AS writer FROM {} LIMIT {limit}) first",
        table.sql_name
    );
    let row = select(host, plain(&sql, ""))?.concat();
    let number = |at: usize| row.get(at)?.as_ref()?.parse().ok();
    number(0)
        .zip(number(1))
        .ok_or_else(|| Gap::new("query_failed", "Postgres did not count the rows."))
}
