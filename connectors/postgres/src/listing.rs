//! All that the action did, as counts and in words.

use crate::context::Step;
use crate::counters::{count, touches};
use crate::findings::{notified, phrase, rows};
use crate::notifications::Channel;
use crate::row_limit::rows_lost;
use crate::schema_listing::of_schema;
use crate::sequences;
use attestor_sdk::postgres::{Operation, Statement, Touch};
use attestor_sdk::{Account, TableChanges};
use std::collections::BTreeMap;

const NAMED: usize = 4;

pub struct Listing {
    pub account: Account,
    /// Drops and truncations come first, and each of them is named.
    phrases: Vec<String>,
    removals: usize,
}

impl Listing {
    pub fn of(
        statements: &[Statement],
        steps: &[Step],
        channels: &BTreeMap<String, Channel>,
    ) -> Self {
        let mut counts: BTreeMap<(&str, Operation), u64> = BTreeMap::new();
        for effect in steps.iter().flat_map(|step| &step.effects) {
            *counts.entry((effect.name, effect.operation)).or_default() += effect.count;
        }
        let mut tables: Vec<_> = counts.keys().map(|(name, _)| *name).collect();
        tables.dedup();
        let of_table = |name: &str| {
            let count = |operation| counts.get(&(name, operation)).copied().unwrap_or(0);
            let [inserted, updated, deleted] =
                [Operation::Insert, Operation::Update, Operation::Delete].map(count);
            let [truncated, dropped] =
                [Operation::Truncate, Operation::Drop].map(|it| count(it) > 0);
            TableChanges { table: name.to_owned(), inserted, updated, deleted, truncated, dropped }
        };
        let sent = channels
            .iter()
            .filter(|(_, it)| it.at_least > 0)
            .map(|(name, it)| (name.clone(), it.at_least));
        let account = Account {
            changes: tables.into_iter().map(of_table).collect(),
            notifications: sent.collect(),
        };

        let (removed, written): (Vec<_>, Vec<_>) =
            counts.into_iter().partition(|((_, it), _)| is_removal(*it));
        let mut phrases: Vec<_> = removed
            .into_iter()
            .map(|((name, operation), _)| removal(steps, name, operation))
            .collect();
        let removals = phrases.len();
        phrases.extend(of_schema(steps));
        phrases.extend(sequences::phrases(statements));
        phrases.extend(
            written.into_iter().map(|((name, operation), count)| phrase(operation, count, name)),
        );
        phrases.extend(account.notifications.iter().map(|(name, count)| notified(*count, name)));
        Self { account, phrases, removals }
    }

    pub fn is_empty(&self) -> bool {
        self.phrases.is_empty()
    }

    pub fn words(&self) -> String {
        let named = NAMED.max(self.removals.min(5 * NAMED));
        let first: Vec<_> = self.phrases.iter().take(named).map(String::as_str).collect();
        match self.phrases.len().saturating_sub(named) {
            _ if first.is_empty() => "changed no row".to_owned(),
            0 => first.join(", "),
            _ => first.join(", ") + ", and more",
        }
    }
}

pub fn is_removal(operation: Operation) -> bool {
    matches!(operation, Operation::Truncate | Operation::Drop)
}

/// `dropped public.orders (500 rows)`, with the server's estimate where they were not all counted.
pub fn removal(steps: &[Step], name: &str, operation: Operation) -> String {
    let all = || steps.iter().flat_map(|step| touches(step.statement));
    let oids: Vec<_> = all().filter(|it| it.name == name).map(|it| it.oid).collect();
    let parts = all().filter(|it| {
        count(it, operation) > 0
            && (it.name == name || it.whole.is_some_and(|whole| oids.contains(&whole)))
    });
    let size_of = |part: &Touch| {
        let counted = all().filter(|it| it.oid == part.oid).find_map(rows_lost);
        let estimate =
            part.rows_before.max(counted.map(|(rows, _)| rows)).map(|rows| (rows, false));
        Some((part.oid, counted.filter(|(_, are_all)| *are_all).or(estimate)?))
    };
    let sizes: BTreeMap<_, _> = parts.filter_map(size_of).collect();
    let about = if sizes.values().all(|(_, is_exact)| *is_exact) { "" } else { "about " };
    let size = Some(sizes.values().map(|(rows, _)| rows).sum())
        .filter(|sum| *sum > 0)
        .map(|sum| format!(" ({about}{})", rows(sum)));
    phrase(operation, 1, name) + &size.unwrap_or_default()
}
