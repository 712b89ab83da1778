//! A claim is the account of counts: it must equal what committed.

use crate::effect::Effect;
use crate::findings::{Findings, exceeded, phrase};
use crate::proven::Context;
use crate::statement::{suggest_also, unpublished};
use attestor_sdk::postgres::Operation;
use attestor_sdk::{Account, Gap};
use std::collections::BTreeMap;

/// Returns how many rows `also` accounts for.
pub fn check(
    context: &Context,
    claim: &Account,
    effects: &[&Effect],
    findings: &mut Findings,
) -> u64 {
    if claim.notifications.iter().any(|(_, count)| *count > 0) {
        findings.gap(Gap::new(
            "statement_not_checked",
            "The claim counts notifications, and only changes to rows are checked.",
        ));
    }
    // By table and operation: the rows claimed, the rows changed, and one of the changes.
    let mut counts: BTreeMap<(&str, Operation), (u64, u64, Option<&Effect>)> = BTreeMap::new();
    let mut tables = Vec::new();
    for entry in &claim.changes {
        let table = context.catalog.called(&entry.table);
        tables.extend(table);
        let claimed = [
            (Operation::Insert, entry.inserted),
            (Operation::Update, entry.updated),
            (Operation::Delete, entry.deleted),
        ];
        for (operation, count) in claimed.into_iter().filter(|(_, count)| *count > 0) {
            match table {
                Some(table) if !table.publishes(operation) => {
                    findings.gap(unpublished(table, Some(operation)))
                }
                None if context.changed_schema => {
                    findings.gap(Gap::new(
                        "statement_not_checked",
                        format!(
                            "The claim names {}, which the action may have dropped.",
                            entry.table
                        ),
                    ));
                }
                _ => {
                    let (claimed, ..) = counts
                        .entry((table.map_or(&entry.table, |it| &it.name), operation))
                        .or_default();
                    *claimed = claimed.saturating_add(count);
                }
            }
        }
    }
    let is_side_effect = |name: &str, operation: Operation| {
        context.bounds.also.iter().any(|(table, it, _)| {
            *it == operation
                && context.catalog.called(table).is_some_and(|table| table.name == name)
        })
    };
    let meant = counts
        .iter()
        .filter(|((name, operation), _)| counts.len() == 1 || !is_side_effect(name, *operation));
    let base = meant.fold(0, |sum: u64, (_, (claimed, ..))| sum.saturating_add(*claimed)).max(1);
    for &effect in effects {
        let is_named = tables.iter().any(|table| table.name == effect.name);
        let parent = tables.iter().find(|table| !is_named && effect.is_within(table));
        let was_skipped = tables
            .iter()
            .any(|table| effect.is_within(table) && !table.publishes(effect.operation));
        if !was_skipped && (effect.table.is_some() || !context.changed_schema) {
            let (_, changed, example) = counts
                .entry((parent.map_or(effect.name, |it| &it.name), effect.operation))
                .or_default();
            (*changed, *example) = (*changed + effect.count, example.or(Some(effect)));
        }
    }

    // Where the SQL does not show it, a row that moved between partitions is a delete and an insert.
    for table in tables.iter().filter(|table| table.is_partitioned) {
        let balance = |operation| {
            counts
                .get(&(table.name.as_str(), operation))
                .map_or(0, |&(claimed, changed, _)| i128::from(changed) - i128::from(claimed))
        };
        let moved = balance(Operation::Insert)
            .min(balance(Operation::Delete))
            .min(-balance(Operation::Update));
        let moved = u64::try_from(moved).unwrap_or(0);
        for ((_, operation), (_, changed, _)) in counts
            .iter_mut()
            .filter(|((name, it), _)| *name == table.name && *it != Operation::Truncate)
        {
            *changed =
                if *operation == Operation::Update { *changed + moved } else { *changed - moved };
        }
    }

    let mut excused = 0;
    for (&(name, operation), &(claimed, changed, example)) in &counts {
        let surplus = changed.saturating_sub(claimed);
        match example {
            _ if changed < claimed => {
                findings.violation(
                    "missing_change",
                    format!(
                        "Postgres {}. The claim says {claimed}.",
                        phrase(operation, changed, name)
                    ),
                );
            }
            Some(effect) if surplus > context.allowance(effect, base) => {
                if claimed > 0 {
                    findings.violation(
                        "row_count_exceeded",
                        exceeded(name, changed, "claim says", claimed),
                    );
                } else {
                    let code = if tables.iter().any(|table| table.name == name) {
                        "unexpected_operation"
                    } else {
                        "unexpected_table"
                    };
                    findings.violation(
                        code,
                        format!(
                            "Postgres {}, which the claim leaves out.",
                            phrase(operation, changed, name)
                        ),
                    );
                    suggest_also(findings, effect, surplus, base);
                }
                effect.show(findings);
            }
            _ => excused += surplus,
        }
    }
    excused
}
