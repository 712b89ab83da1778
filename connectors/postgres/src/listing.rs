//! All that the action did, as counts and in words.

use crate::context::Step;
use crate::counters::{count, holds_users_rows, is_catalog, touches};
use crate::ddl::Object;
use crate::findings::{notified, phrase, rows};
use crate::footprint::Footprint;
use crate::notifications::Channel;
use crate::schema_changes;
use attestor_sdk::postgres::Operation;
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
    pub fn of(steps: &[Step], channels: &BTreeMap<String, Channel>) -> Self {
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

/// `dropped public.orders (about 500 rows)`.
pub fn removal(steps: &[Step], name: &str, operation: Operation) -> String {
    let all = || steps.iter().flat_map(|step| touches(step.statement));
    let oids: Vec<_> = all().filter(|it| it.name == name).map(|it| it.oid).collect();
    let parts = all().filter(|it| {
        count(it, operation) > 0
            && (it.name == name || it.whole.is_some_and(|whole| oids.contains(&whole)))
    });
    let estimates: BTreeMap<_, _> =
        parts.filter_map(|it| Some((it.oid, it.rows_before?))).collect();
    let size = Some(estimates.values().sum())
        .filter(|sum| *sum > 0)
        .map(|sum| format!(" (about {})", rows(sum)));
    phrase(operation, 1, name) + &size.unwrap_or_default()
}

/// What DDL did, apart from dropping and emptying tables.
fn of_schema(steps: &[Step]) -> Vec<String> {
    let (mut phrases, temporary) = (Vec::new(), schema_changes::with_temporary_ddl(steps));
    for step in steps
        .iter()
        .filter(|step| schema_changes::is_certain(step, temporary.contains(&step.statement.xid)))
    {
        let lasting: Vec<_> =
            touches(step.statement).filter(|it| !it.temporary && !is_catalog(it)).collect();
        // A table's indexes and sequences come and go with it.
        let has_table = lasting
            .iter()
            .any(|it| holds_users_rows(it) && (it.created || count(it, Operation::Drop) > 0));
        let of_relation = lasting
            .iter()
            .filter(|it| !has_table || !matches!(it.kind.as_str(), "index" | "sequence"))
            .filter_map(|it| {
                let verb = if it.created {
                    Some("created")
                } else {
                    (count(it, Operation::Drop) > 0 && !holds_users_rows(it)).then_some("dropped")
                };
                Some(format!("{} the {} {}", verb?, it.kind, it.name))
            });
        let mut own: Vec<_> = of_relation.collect();
        if let Footprint::Ddl(ddl) = &step.footprint {
            let aims = ddl.aims.iter().filter(|aim| {
                !aim.is_of_new_table
                    && (aim.object != Object::Relation || (own.is_empty() && !has_table))
            });
            let of_aims: Vec<_> = aims
                .map(|aim| {
                    format!(
                        "{} {}",
                        if aim.exists { "now has" } else { "no longer has" },
                        aim.subject()
                    )
                })
                .collect();
            own.extend(of_aims);
        }
        if own.is_empty() && !step.effects.iter().any(|it| is_removal(it.operation)) {
            own.push("changed the catalog".to_owned());
        }
        own.retain(|it| !phrases.contains(it));
        phrases.append(&mut own);
    }
    phrases
}
