//! The changes that only counters and locks show. Counters count attempts, so a change is certain only
//! where nothing could have undone it.

use crate::catalog::Catalog;
use crate::effect::Effect;
use crate::footprint::Footprint;
use crate::listing::is_removal;
use crate::tokens::words;
use attestor_sdk::postgres::{Operation, Statement, Touch, Watch};
use std::collections::BTreeMap;

const PG_CLASS: u32 = 1259;

pub fn touches(statement: &Statement) -> impl Iterator<Item = &Touch> {
    statement.watches.iter().flat_map(|watch| &watch.touches)
}

pub fn is_catalog(touch: &Touch) -> bool {
    touch.oid < 16384
}

pub fn holds_users_rows(touch: &Touch) -> bool {
    !is_catalog(touch)
        && !touch.temporary
        && matches!(touch.kind.as_str(), "table" | "materialized view" | "foreign table")
}

pub fn count(touch: &Touch, operation: Operation) -> u64 {
    touch.counts.iter().find(|(it, _)| *it == operation).map_or(0, |(_, count)| *count)
}

/// By transaction, table and operation: the rows in the log, and the rows that were counted. A deferred
/// trigger's rows may be given to one statement in the log and to another in the counters.
pub struct Totals(BTreeMap<(Option<u64>, u32, Operation), (u64, u64)>);

/// What becomes of a counted change that may have been undone.
#[derive(Clone, Copy, PartialEq)]
pub enum Attempts {
    AreDoubted,
    /// The guard must allow for the most that may have changed.
    Count,
}

#[derive(Default)]
pub struct Counted<'a> {
    pub certain: Vec<Effect<'a>>,
    /// Each count is the most that may have changed besides.
    pub doubtful: Vec<Effect<'a>>,
}

impl Totals {
    pub fn of(statements: &[Statement]) -> Self {
        let mut totals: BTreeMap<_, (u64, u64)> = BTreeMap::new();
        for statement in statements.iter().filter(|it| it.committed) {
            for set in &statement.changes {
                totals.entry((statement.xid, set.table_oid, set.operation)).or_default().0 +=
                    set.count;
            }
            for touch in touches(statement) {
                for &(operation, count) in &touch.counts {
                    totals.entry((statement.xid, touch.oid, operation)).or_default().1 += count;
                }
            }
        }
        Self(totals)
    }

    /// Whether a rollback may have undone something that only the counters show.
    pub fn are_in_doubt(&self, statements: &[Statement]) -> bool {
        statements.iter().filter(|it| it.committed).any(|statement| {
            let is_unlogged = |touch: &Touch| {
                let totals = |(operation, _): &(Operation, u64)| {
                    self.0.get(&(statement.xid, touch.oid, *operation))
                };
                touch.counts.iter().filter_map(totals).any(|(logged, _)| *logged == 0)
                    && (holds_users_rows(touch)
                        || (is_catalog(touch)
                            && !matches!(Footprint::of(statement), Footprint::Ddl(_))))
            };
            statement
                .watches
                .iter()
                .any(|it| it.may_have_undone && it.touches.iter().any(is_unlogged))
        })
    }

    pub fn beyond_the_log<'a>(
        &self,
        statement: &'a Statement,
        footprint: &Footprint,
        catalog: &'a Catalog,
        attempts: Attempts,
    ) -> Counted<'a> {
        let mut counted = Counted::default();
        let is_doubted = attempts == Attempts::AreDoubted;
        let may_conflict =
            || words(statement.sql.as_deref().unwrap_or_default()).contains(&"CONFLICT".to_owned());
        for watch in statement.watches.iter().filter(|_| statement.committed) {
            for touch in watch.touches.iter().filter(|it| holds_users_rows(it)) {
                let totals = |operation| {
                    self.0.get(&(statement.xid, touch.oid, operation)).copied().unwrap_or_default()
                };
                let table = catalog.part(touch.oid);
                let publishes = |operation| table.is_some_and(|it| it.publishes(operation));
                // An ON CONFLICT that loses a race takes its row back, which counts as an insert and a delete.
                let (logged_inserts, counted_inserts) = totals(Operation::Insert);
                let taken_back = counted_inserts
                    .saturating_sub(logged_inserts)
                    .min(count(touch, Operation::Insert))
                    .min(count(touch, Operation::Delete));
                let taken_back = if table.is_none_or(|it| it.has_index) { taken_back } else { 0 };
                for &(operation, all) in touch.counts.iter().filter(|(it, _)| totals(*it).0 == 0) {
                    let (certain, doubtful) = match operation {
                        Operation::Drop if is_dropped_with_whole(watch, touch) => (0, 0),
                        Operation::Truncate if publishes(operation) || rewrites(footprint) => {
                            (0, 0)
                        }
                        Operation::Truncate if may_be_rewrite(watch, footprint) => (0, 1),
                        Operation::Drop | Operation::Truncate if touch.schema_lock => (1, 0),
                        Operation::Drop | Operation::Truncate => (0, 1),
                        // A subtransaction that is rolled back lets go of its locks.
                        _ if watch.may_have_undone && watch.locks_known && !touch.write_lock => {
                            (0, 0)
                        }
                        _ if watch.may_have_undone && (is_doubted || publishes(operation)) => {
                            (0, all)
                        }
                        Operation::Update => (all, 0),
                        Operation::Insert | Operation::Delete if publishes(Operation::Insert) => {
                            (all - taken_back, 0)
                        }
                        Operation::Insert | Operation::Delete => (all - taken_back, taken_back),
                    };
                    let (certain, doubtful) = match doubtful {
                        _ if is_doubted || publishes(operation) => (certain, doubtful),
                        1.. if !is_removal(operation) && may_conflict() => (certain, 0),
                        _ => (certain + doubtful, 0),
                    };
                    Effect::counted(touch, operation, certain, catalog).join(&mut counted.certain);
                    Effect::counted(
                        touch,
                        operation,
                        if publishes(operation) { 0 } else { doubtful },
                        catalog,
                    )
                    .join(&mut counted.doubtful);
                }
            }
        }
        counted
    }
}

fn is_dropped_with_whole(watch: &Watch, part: &Touch) -> bool {
    watch
        .touches
        .iter()
        .any(|whole| Some(whole.oid) == part.whole && count(whole, Operation::Drop) > 0)
}

fn rewrites(footprint: &Footprint) -> bool {
    match footprint {
        Footprint::Ddl(ddl) => ddl.truncates.is_empty(),
        Footprint::Other(word) => word != "TRUNCATE",
        _ => false,
    }
}

/// A rewrite copies the rows to a new relation, and TRUNCATE makes none.
fn may_be_rewrite(watch: &Watch, footprint: &Footprint) -> bool {
    !matches!(footprint, Footprint::Ddl(_))
        && watch.touches.iter().any(|it| it.oid == PG_CLASS && count(it, Operation::Insert) > 0)
}
