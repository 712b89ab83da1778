//! A claim is the account of counts: it must equal what committed.

use crate::allowances::{Allowances, Share};
use crate::catalog::Table;
use crate::context::Context;
use crate::effect::Effect;
use crate::findings::{Findings, count_differs, phrase};
use crate::guard::Spent;
use crate::guard::data_loss::columns_altered;
use crate::listing::is_removal;
use crate::statement::unpublished;
use attestor_sdk::postgres::Operation;
use attestor_sdk::{Account, Gap};
use std::collections::BTreeMap;

/// By table and operation.
type Counts<'a> = BTreeMap<(&'a str, Operation), Count<'a>>;

#[derive(Default)]
struct Count<'a> {
    claimed: u64,
    changed: u64,
    example: Option<&'a Effect<'a>>,
    allowed: Share,
}

pub fn check<'a>(
    context: &Context<'a>,
    claim: &Account,
    allowances: &Allowances<'a>,
    spent: &mut Spent,
    findings: &mut Findings,
) {
    let effects: Vec<_> = context.steps.iter().flat_map(|step| &step.effects).collect();
    let mut counts = Counts::new();
    let (mut tables, mut unseen) = (Vec::new(), Vec::new());
    let said_emptied: Vec<_> = claim
        .changes
        .iter()
        .filter(|it| it.truncated)
        .filter_map(|it| context.catalog.called_exactly(&it.table))
        .collect();
    let as_emptied = |part: &'a Table| {
        context
            .catalog
            .whole(part.oid)
            .filter(|whole| whole.is_covered_by(&said_emptied))
            .unwrap_or(part)
    };
    let emptied: Vec<_> = effects
        .iter()
        .filter(|it| it.operation == Operation::Truncate)
        .filter_map(|it| it.table)
        .collect();
    let columns = Vec::from_iter(context.steps.iter().flat_map(columns_altered));
    for entry in &claim.changes {
        let table = context.catalog.called(&entry.table);
        if entry.dropped && table.is_none() && columns.iter().any(|it| is_called(&entry.table, it))
        {
            continue;
        }
        tables.extend(table);
        let claimed = [
            (Operation::Insert, entry.inserted),
            (Operation::Update, entry.updated),
            (Operation::Delete, entry.deleted),
            (Operation::Truncate, entry.truncated.into()),
            (Operation::Drop, entry.dropped.into()),
        ];
        for (operation, count) in claimed.into_iter().filter(|(_, count)| *count > 0) {
            let table = if operation == Operation::Truncate {
                context.catalog.called_exactly(&entry.table).map(as_emptied)
            } else {
                table
            };
            let is_gone = |it: &&&Effect| {
                it.table.is_none()
                    && (it.operation == operation || table.is_none())
                    && is_called(&entry.table, it.name)
            };
            let gone = effects.iter().find(is_gone).map(|it| it.name);
            let name = gone.or(table.map(|it| it.name.as_str())).unwrap_or(&entry.table);
            let may_be_renamed =
                table.is_none() && gone.is_none() && context.schema_words.contains_key("RENAME");
            if may_be_renamed
                || !table.map_or_else(
                    || gone.is_none() || context.counts_exactly(name, operation),
                    |it| context.sees(it, operation),
                )
            {
                unseen.push((name, operation));
            }
            let Count { claimed, .. } = counts.entry((name, operation)).or_default();
            *claimed = if is_removal(operation) { 1 } else { claimed.saturating_add(count) };
        }
    }
    if unseen.iter().any(|(name, _)| context.catalog.called(name).is_none())
        && context.schema_words.contains_key("RENAME")
    {
        findings.gap(Gap::new(
            "statement_not_checked",
            "The claim names a table that the action may have renamed.",
        ));
        return;
    }
    for (step, effect) in context.steps.iter().flat_map(|it| std::iter::repeat(it).zip(&it.effects))
    {
        let is_named = tables.iter().any(|table| table.name == effect.name);
        let parent = match effect.table.filter(|_| effect.operation == Operation::Truncate) {
            Some(part) if said_emptied.iter().any(|it| as_emptied(it).oid == part.oid) => None,
            Some(part) => said_emptied
                .iter()
                .map(|it| as_emptied(it))
                .find(|it| part.descends_from(it) && it.is_covered_by(&emptied)),
            None => tables.iter().copied().find(|table| !is_named && effect.is_within(table)),
        };
        let Count { changed, example, allowed, .. } = counts
            .entry((parent.map_or(effect.name, |it| &it.name), effect.operation))
            .or_default();
        *changed = if is_removal(effect.operation) { 1 } else { *changed + effect.count };
        *example = example.or(Some(effect));
        *allowed = allowances.share(step, effect).plus(std::mem::take(allowed));
    }

    for table in tables.iter().filter(|table| table.is_partitioned) {
        count_moves_as_updates(&mut counts, &table.name);
    }

    for ((name, operation), Count { claimed, mut changed, example, mut allowed }) in counts {
        if context.hold.is_some() {
            (changed, allowed.excused) = spent.add(name, operation, changed, allowed.excused);
            allowed.unsure = 0;
        }
        let surplus = changed.saturating_sub(claimed);
        match example {
            _ if changed < claimed && context.hold.is_some_and(|hold| !hold.is_last) => {}
            _ if changed < claimed && unseen.contains(&(name, operation)) => {
                findings.gap(unpublished(name, Some(operation)))
            }
            _ if changed < claimed && is_removal(operation) => {
                findings.violation(
                    "missing_change",
                    format!(
                        "The claim says that Postgres {}, and it did not.",
                        phrase(operation, 1, name)
                    ),
                );
            }
            _ if changed < claimed => {
                findings.violation(
                    "missing_change",
                    format!(
                        "Postgres {}. The claim says {claimed}.",
                        phrase(operation, changed, name)
                    ),
                );
            }
            _ if surplus <= allowed.excused => {}
            Some(effect) if surplus <= allowed.excused + allowed.unsure => {
                let did = context.phrase(effect, changed);
                let message = format!(
                    "Postgres {did}. The claim says {claimed}, and `also` covers the rest only if the SQL did not write them itself, which it does not tell."
                );
                findings.gap(Gap::new("footprint_unknown", message));
            }
            Some(effect) if claimed > 0 => {
                findings.violation(
                    "row_count_exceeded",
                    count_differs(name, changed, "claim says", claimed),
                );
                effect.show(findings);
            }
            Some(effect) => {
                let is_named = tables.iter().any(|table| table.name == name);
                findings.unexpected(
                    effect,
                    is_named,
                    &context.phrase(effect, changed),
                    "the claim leaves out",
                );
                findings.suggest(allowed.suggestion);
            }
            None => {}
        }
    }
}

/// A row that a trigger or a routine moved between partitions is a delete and an insert. Only the claim tells.
fn count_moves_as_updates(counts: &mut Counts, table: &str) {
    let surplus = |operation| {
        let counted = counts.iter().find(|(key, _)| **key == (table, operation));
        counted.map_or(0, |(_, it)| i128::from(it.changed) - i128::from(it.claimed))
    };
    let moved =
        surplus(Operation::Insert).min(surplus(Operation::Delete)).min(-surplus(Operation::Update));
    let moved = u64::try_from(moved).unwrap_or(0);
    for ((_, operation), Count { changed, .. }) in
        counts.iter_mut().filter(|((name, it), _)| *name == table && !is_removal(*it))
    {
        *changed =
            if *operation == Operation::Update { *changed + moved } else { *changed - moved };
    }
}

/// Whether a person's name for a table, with or without its schema and quotes, can mean `full`.
pub fn is_called(name: &str, full: &str) -> bool {
    let spellings = [name.to_owned(), name.replace('"', ""), name.to_lowercase()];
    spellings.iter().any(|it| full == it || full.ends_with(&format!(".{it}")))
}
