//! What `also` excuses: rows that the SQL did not write itself, up to what their cause may bring.

use crate::catalog::Table;
use crate::context::{Context, Step};
use crate::effect::Effect;
use crate::listing::is_removal;
use crate::origin::Origin;
use crate::settings::Allowance;
use attestor_sdk::Account;
use attestor_sdk::postgres::Operation;
use std::collections::{BTreeMap, BTreeSet};

/// A statement's position, and the table and operation of one of its effects.
type Key<'a> = (usize, &'a str, Operation);

#[derive(Default)]
pub struct Allowances<'a> {
    shares: BTreeMap<Key<'a>, Share>,
    harmless_doubts: BTreeSet<Key<'a>>,
}

/// What `also` makes of some rows.
#[derive(Clone, Default)]
pub struct Share {
    pub excused: u64,
    /// It would excuse these too, unless the SQL wrote them itself.
    pub unsure: u64,
    /// The line that would excuse the rest of what was brought.
    pub suggestion: Option<String>,
}

impl<'a> Allowances<'a> {
    pub fn of(context: &Context<'a>, claim: Option<&Account>) -> Self {
        let (mut credits, mut all) = (Credits::new(context, claim), Self::default());
        for step in context.steps {
            let key = |effect: &Effect<'a>| (step.position, effect.name, effect.operation);
            all.shares.extend(step.effects.iter().map(key).zip(credits.spend_on(context, step)));
            let is_covered =
                |doubt: &&Effect| credits.take(step, doubt, doubt.count) == doubt.count;
            all.harmless_doubts.extend(step.doubts.iter().filter(is_covered).map(key));
            credits.end_statement(step);
        }
        all
    }

    pub fn share(&self, step: &Step, effect: &Effect<'a>) -> Share {
        self.shares
            .get(&(step.position, effect.name, effect.operation))
            .cloned()
            .unwrap_or_default()
    }

    /// An attempt does no harm if `also` would allow all of it.
    pub fn covers_doubt(&self, step: &Step, doubt: &Effect<'a>) -> bool {
        self.harmless_doubts.contains(&(step.position, doubt.name, doubt.operation))
    }

    pub fn total(&self) -> Share {
        self.shares.values().cloned().fold(Share::default(), Share::plus)
    }
}

impl Share {
    pub fn plus(self, other: Self) -> Self {
        Self {
            excused: self.excused + other.excused,
            unsure: self.unsure + other.unsure,
            suggestion: self.suggestion.or(other.suggestion),
        }
    }
}

/// An allowance, with its names looked up.
struct Line<'a> {
    table: &'a Table,
    operation: Operation,
    rows: u64,
    cause: Option<(&'a Table, Operation)>,
}

impl Line<'_> {
    fn allows(&self, effect: &Effect) -> bool {
        self.operation == effect.operation && effect.is_within(self.table)
    }

    fn identity(&self) -> (u32, Operation, Option<(u32, Operation)>) {
        (self.table.oid, self.operation, self.cause.map(|(table, it)| (table.oid, it)))
    }
}

/// How many rows each line may still excuse.
struct Credits<'a> {
    lines: Vec<Line<'a>>,
    /// By transaction and line.
    left: BTreeMap<(Option<u64>, usize), u64>,
    /// What the claim names, if there is one.
    claimed: Option<Vec<(&'a Table, Operation, u64)>>,
}

impl<'a> Credits<'a> {
    fn new(context: &Context<'a>, claim: Option<&Account>) -> Self {
        let called = |name: &str| context.catalog.called(name);
        let resolve = |it: &Allowance| {
            let cause = match &it.cause {
                Some((table, operation)) => Some((called(table)?, *operation)),
                None => None,
            };
            Some(Line { table: called(&it.name)?, operation: it.operation?, rows: it.count, cause })
        };
        let mut lines: Vec<_> = context.bounds.also.iter().filter_map(resolve).collect();
        lines.sort_by_key(|line| (line.identity(), std::cmp::Reverse(line.rows)));
        lines.dedup_by_key(|line| line.identity());
        let claimed = claim.map(|claim| {
            let entries = claim.changes.iter().filter_map(|it| Some((called(&it.table)?, it)));
            let counts = entries.flat_map(|(table, it)| {
                [
                    (table, Operation::Insert, it.inserted),
                    (table, Operation::Update, it.updated),
                    (table, Operation::Delete, it.deleted),
                ]
            });
            counts.filter(|(.., rows)| *rows > 0).collect()
        });
        let mut credits = Self { lines, left: BTreeMap::new(), claimed };
        for (scope, meant) in credits.rows_meant(context) {
            for (at, line) in credits.lines.iter().enumerate().filter(|(_, it)| it.cause.is_none())
            {
                credits.left.insert((scope, at), line.rows.saturating_mul(meant.max(1)));
            }
        }
        credits
    }

    /// The cause of a line that names none: the rows in the claim, or else those of each transaction's SQL.
    fn rows_meant(&self, context: &Context) -> BTreeMap<Option<u64>, u64> {
        if let Some(claimed) = &self.claimed {
            let is_allowed = |table: &Table, operation| {
                self.lines.iter().any(|it| {
                    it.cause.is_none() && (it.table.oid, it.operation) == (table.oid, operation)
                })
            };
            let meant = claimed
                .iter()
                .filter(|(table, it, _)| claimed.len() == 1 || !is_allowed(table, *it));
            return [(None, meant.fold(0, |sum: u64, (.., rows)| sum.saturating_add(*rows)))]
                .into();
        }
        let mut meant = BTreeMap::new();
        for step in context.steps {
            let origins = Origin::of(context, step, |_| false);
            let rows: u64 = origins.iter().map(|it| it.own + it.unsure).sum();
            let writes = !step.footprint.writes().is_empty();
            *meant.entry(step.statement.xid).or_default() += if writes { rows.max(1) } else { 0 };
        }
        meant
    }

    /// One share for each of the step's effects.
    fn spend_on(&mut self, context: &Context, step: &Step) -> Vec<Share> {
        let origins = Origin::of(context, step, |it| self.lines.iter().any(|line| line.allows(it)));
        let effects: Vec<_> = step.effects.iter().zip(&origins).collect();
        for (effect, origin) in &effects {
            self.earn_by(step, effect, origin.own + origin.unsure, true);
        }
        // A trigger runs even for a statement that matches no row, and for a new row that then meets a conflict.
        for (write, table) in context.tables_written(step).unwrap_or_default() {
            for &operation in &write.operations {
                let offered = write.offered.filter(|_| operation == Operation::Insert);
                let alike = step
                    .effects
                    .iter()
                    .filter(|it| it.operation == operation && it.is_within(table));
                let unseen = offered
                    .map_or(1, |(rows, _)| rows)
                    .saturating_sub(alike.map(|it| it.count).sum());
                self.earn(step, table, operation, unseen, |_| true);
            }
        }

        let mut left: Vec<_> =
            effects.iter().map(|(it, of)| it.count - of.own - of.unsure).collect();
        let mut shares = vec![Share::default(); effects.len()];
        self.excuse(step, &mut left, &mut shares);
        // Rows that the claim declares are causes too.
        for (effect, left) in step.effects.iter().zip(&mut left) {
            let is_named = |(table, operation, _): &(&Table, Operation, u64)| {
                *operation == effect.operation && effect.is_within(table)
            };
            if self.claimed.iter().flatten().any(is_named) {
                self.earn_by(step, effect, std::mem::take(left), false);
            }
        }
        self.excuse(step, &mut left, &mut shares);

        let cause = effects.iter().map(|(it, of)| (it, of.own + of.unsure)).filter(|it| it.1 > 0);
        let cause = cause.max_by_key(|(_, rows)| *rows);
        for ((effect, origin), share) in effects.iter().zip(&mut shares) {
            share.unsure = self.take(step, effect, origin.unsure);
            let brought = effect.count - origin.own - origin.unsure;
            share.suggestion =
                cause.filter(|_| brought > share.excused).and_then(|(cause, rows)| {
                    let line = Allowance {
                        name: effect.name.to_owned(),
                        operation: Some(effect.operation),
                        count: brought.div_ceil(rows),
                        cause: Some((cause.name.to_owned(), cause.operation)),
                    };
                    line.line()
                });
        }
        shares
    }

    /// Rows that are excused may be the cause of others, through a chain no longer than the effects are many.
    fn excuse(&mut self, step: &Step, left: &mut [u64], shares: &mut [Share]) {
        for _ in 0..step.effects.len() {
            let mut has_moved = false;
            for ((effect, left), share) in step.effects.iter().zip(&mut *left).zip(&mut *shares) {
                let taken = self.take(step, effect, *left);
                (*left, share.excused) = (*left - taken, share.excused + taken);
                self.earn_by(step, effect, taken, false);
                has_moved |= taken > 0;
            }
            if !has_moved {
                return;
            }
        }
    }

    /// Only the SQL's own rows are a cause for more of their own kind, or there would be no end to it.
    fn earn_by(&mut self, step: &Step, effect: &Effect, rows: u64, are_own: bool) {
        let Some(table) = effect.table else { return };
        let applies = |line: &Line| are_own || !line.allows(effect);
        self.earn(step, table, effect.operation, rows, applies);
        // A row that moves between partitions runs the triggers of a delete and an insert.
        let moved = rows.min(effect.edits.iter().filter(|it| it.moved).count() as u64);
        for operation in [Operation::Delete, Operation::Insert] {
            self.earn(step, table, operation, moved, applies);
        }
    }

    fn earn(
        &mut self,
        step: &Step,
        table: &Table,
        operation: Operation,
        rows: u64,
        applies: impl Fn(&Line) -> bool,
    ) {
        for (at, line) in self.lines.iter().enumerate().filter(|(_, line)| applies(line)) {
            if line.cause.is_some_and(|(cause, it)| it == operation && table.is_within(cause)) {
                let left = self.left.entry((step.statement.xid, at)).or_default();
                *left = left.saturating_add(line.rows.saturating_mul(rows));
            }
        }
    }

    /// Returns how many it got of `wanted` rows like the effect's.
    fn take(&mut self, step: &Step, effect: &Effect, wanted: u64) -> u64 {
        let mut taken = 0;
        // Lines with a cause come first, since theirs may end with the statement.
        let lines = self.lines.iter().enumerate().rev();
        for (at, line) in lines.filter(|(_, it)| it.allows(effect) && !is_removal(effect.operation))
        {
            let scope =
                step.statement.xid.filter(|_| line.cause.is_some() || self.claimed.is_none());
            let left = self.left.entry((scope, at)).or_default();
            let more = (wanted - taken).min(*left);
            (*left, taken) = (*left - more, taken + more);
        }
        taken
    }

    /// A cause brings its rows within its statement, unless a deferred trigger brings them at the commit.
    fn end_statement(&mut self, step: &Step) {
        for (at, line) in self.lines.iter().enumerate() {
            if line.cause.is_some_and(|(table, _)| !table.has_deferred_trigger) {
                self.left.remove(&(step.statement.xid, at));
            }
        }
    }
}
