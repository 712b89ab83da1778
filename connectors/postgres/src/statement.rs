//! Holds one committed statement's changes against its footprint.

use crate::catalog::Table;
use crate::effect::Effect;
use crate::findings::{Findings, exceeded, phrase, rows};
use crate::footprint::{Footprint, Write};
use crate::proven::{Context, Step};
use crate::settings::OPERATIONS;
use attestor_sdk::json::Value;
use attestor_sdk::postgres::Operation;
use attestor_sdk::{Class, Gap};
use std::collections::BTreeMap;

/// What `also` allows, by transaction: a deferred trigger's rows all come at its end.
pub struct Allowances<'a> {
    rows_meant: BTreeMap<Option<u64>, u64>,
    used: BTreeMap<(Option<u64>, &'a str, Operation), u64>,
}

impl<'a> Allowances<'a> {
    pub fn of(steps: &[Step]) -> Self {
        let mut rows_meant = BTreeMap::new();
        for step in steps.iter().filter(|step| !step.footprint.writes().is_empty()) {
            let named = |effect: &&Effect| {
                step.footprint.writes().iter().any(|it| it.operations.contains(&effect.operation))
            };
            let counted = || step.effects.iter().find(named).map(|effect| effect.count);
            *rows_meant.entry(step.statement.xid).or_default() +=
                step.reported().or_else(counted).unwrap_or(0).max(1);
        }
        Self { rows_meant, used: BTreeMap::new() }
    }

    fn take(&mut self, context: &Context, step: &Step, effect: &Effect<'a>) -> bool {
        let xid = step.statement.xid;
        let used = self.used.entry((xid, effect.name, effect.operation)).or_default();
        *used += effect.count;
        *used <= context.allowance(effect, self.rows_meant.get(&xid).copied().unwrap_or(1))
    }
}

/// Returns how many of its rows `also` accounts for.
pub fn check<'a>(
    context: &Context,
    step: &Step<'a>,
    allowances: &mut Allowances<'a>,
    findings: &mut Findings,
) -> u64 {
    let unknown = |findings: &mut Findings, why: &str| {
        if !context.has_claim {
            findings.gap(Gap::new("footprint_unknown", format!("{why}, and there is no claim.")));
        }
    };
    let named: Option<Vec<_>> = step
        .footprint
        .writes()
        .iter()
        .map(|write| Some((write, context.table_of(step, write)?)))
        .collect();
    let named = match (&step.footprint, named) {
        (Footprint::Other(word), _) => {
            findings.gap(Gap::new(
                "statement_not_checked",
                format!("The action ran {word}, and only changes to rows are checked."),
            ));
            return 0;
        }
        (Footprint::Read, _) if step.effects.is_empty() => return 0,
        (Footprint::Write(_) | Footprint::Joined(_), Some(named))
            if named.iter().all(|(_, table)| !table.is_view) =>
        {
            named
        }
        (Footprint::Write(_), Some(_))
            if step.effects.is_empty()
                && step.reported() > Some(0)
                && context.sees_every_table
                && !context.has_claim =>
        {
            findings.violation(
                "missing_change",
                "The tool reported a write through a view, and Postgres changed nothing.",
            );
            return 0;
        }
        _ => {
            unknown(findings, "The SQL does not tell which tables it writes");
            if context.has_claim {
                findings.add(
                    Class::Note,
                    "columns_not_compared",
                    "The SQL does not tell what it sets, so only counts were compared.",
                );
            }
            return 0;
        }
    };
    let mut is_covered = true;
    for (write, table) in named
        .iter()
        .filter(|(write, table)| !write.operations.iter().all(|it| table.publishes(*it)))
    {
        findings.gap(unpublished(table, write.operations.first().copied()));
        is_covered = false;
    }

    let is_own = |effect: &&Effect| {
        named.iter().any(|(write, table)| {
            effect.is_within(table) && write.operations.contains(&effect.operation)
        })
    };
    let (own, others): (Vec<_>, Vec<_>) = step.effects.iter().partition(is_own);
    let changed: u64 = own.iter().map(|effect| effect.count).sum();
    let meant = match named.as_slice() {
        [(write, table)] => count_meant(step, write, table, changed),
        _ => None,
    };
    let base = meant.unwrap_or(changed).max(1);
    let mut excused = 0;
    for effect in others {
        if allowances.take(context, step, effect) {
            excused += effect.count;
        } else if !context.has_claim {
            let code = if named.iter().any(|(_, table)| effect.is_within(table)) {
                "unexpected_operation"
            } else {
                "unexpected_table"
            };
            findings.violation(
                code,
                format!(
                    "Postgres {}, which the SQL did not ask for.",
                    phrase(effect.operation, effect.count, effect.name)
                ),
            );
            suggest_also(findings, effect, effect.count, base);
            effect.show(findings);
        }
    }

    let (Some((write, table)), Some(meant)) = (named.first(), meant.filter(|_| is_covered)) else {
        if is_covered && context.bounds.max_rows.is_none() {
            unknown(findings, "Nothing tells how many rows the SQL should change");
        }
        return excused;
    };
    let surplus = changed.saturating_sub(meant);
    let is_surplus_allowed =
        surplus <= own.iter().map(|effect| context.allowance(effect, base)).sum();
    excused += if is_surplus_allowed { surplus } else { 0 };
    match own.first() {
        _ if context.has_claim => {}
        Some(effect) if !is_surplus_allowed => {
            findings.violation(
                "row_count_exceeded",
                exceeded(&table.name, changed, "tool reported", meant),
            );
            suggest_also(findings, effect, surplus, base);
            effect.show(findings);
            return excused;
        }
        _ if changed < meant => findings
            .violation("missing_change", exceeded(&table.name, changed, "SQL was for", meant)),
        _ => {}
    }
    if matches!(step.footprint, Footprint::Joined(_)) && context.bounds.max_rows.is_none() {
        unknown(findings, "A join, CTE or MERGE does not tell which rows it means");
    }
    own.iter()
        .for_each(|effect| crate::rows::check(context, step, write, effect, surplus, findings));
    excused
}

/// The rows in VALUES, or else the count in the command tag.
fn count_meant(step: &Step, write: &Write, table: &Table, changed: u64) -> Option<u64> {
    if write.operations == [Operation::Insert] && !write.values.is_empty() {
        return Some(write.values.len() as u64);
    }
    // With the tag lost, a whole primary key still bounds it.
    step.reported().or_else(|| Some(rows_named(write, table)?.min(changed)))
}

/// How many rows a WHERE clause can match, if it ties down the whole primary key.
pub fn rows_named(write: &Write, table: &Table) -> Option<u64> {
    let choices = |name: &str| {
        write
            .conditions
            .iter()
            .find(|(column, _)| column == name)
            .map(|(_, values)| values.len() as u64)
    };
    table.key().map(|column| choices(&column.name)).reduce(|a, b| a?.checked_mul(b?))?
}

pub fn unpublished(table: &Table, operation: Option<Operation>) -> Gap {
    let what = if operation == Some(Operation::Insert) && !table.publishes(Operation::Insert) {
        "inserts into"
    } else {
        "updates and deletes in"
    };
    Gap::new("table_not_published", format!("The change log does not show {what} {}.", table.name))
}

pub fn suggest_also(findings: &mut Findings, effect: &Effect, extra: u64, base: u64) {
    if let Some((name, _)) = OPERATIONS.iter().find(|(_, operation)| *operation == effect.operation)
    {
        findings.suggest(&format!(
            "also.{}.{name} = {}",
            Value::from(effect.name),
            extra.div_ceil(base)
        ));
    }
}

pub fn not_committed(step: &Step) -> String {
    let count = step.reported().unwrap_or_default();
    format!("The tool reported {} as written, and the transaction did not commit.", rows(count))
}
