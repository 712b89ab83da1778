//! A statement's changes as its author would count them: by whole table, with a row that moved
//! between partitions as one update.

use crate::catalog::{Catalog, Table};
use crate::findings::Findings;
use crate::footprint::Footprint;
use attestor_sdk::expect::for_diff;
use attestor_sdk::json::Value;
use attestor_sdk::postgres::{ChangeSet, Operation, Row, Statement, Touch};
use attestor_sdk::{Difference, shorten};

pub struct Effect<'a> {
    pub name: &'a str,
    /// Absent if it has been dropped since.
    pub table: Option<&'a Table>,
    pub operation: Operation,
    pub count: u64,
    pub edits: Vec<Edit<'a>>,
    pub full_identity: bool,
    /// Some of it is known only from the counters.
    pub is_counted: bool,
}

#[derive(Clone, Copy)]
pub struct Edit<'a> {
    old: Option<Version<'a>>,
    new: Option<Version<'a>>,
    /// The two versions of a row that moved may not be of the same row.
    pub moved: bool,
}

#[derive(Clone, Copy)]
struct Version<'a>(&'a [String], &'a Row);

/// The outer `None` is a value that the log does not have, and the inner one is null.
pub type Cell<'a> = Option<Option<&'a str>>;

impl<'a> Version<'a> {
    fn get(self, column: &str) -> Cell<'a> {
        let position = self
            .0
            .iter()
            .position(|it| it == column)
            .filter(|it| !self.1.unsent.contains(&(*it as u32)))?;
        Some(self.1.values.get(position)?.as_deref())
    }
}

impl<'a> Edit<'a> {
    pub fn before(&self, column: &str) -> Cell<'a> {
        self.old?.get(column)
    }

    /// A large value that was not changed is left out of the new row.
    pub fn after(&self, column: &str) -> Cell<'a> {
        self.new?.get(column).or_else(|| self.before(column))
    }

    /// A key column as it was. The log leaves out the old key if it did not change.
    pub fn key(&self, column: &str) -> Cell<'a> {
        self.before(column).or_else(|| self.after(column))
    }

    pub fn changed(&self, column: &str) -> bool {
        self.before(column).zip(self.after(column)).is_some_and(|(before, after)| before != after)
    }

    /// `public.orders id=42`.
    pub fn subject(&self, table: &Table) -> String {
        let part = |name: &str| Some(format!(" {name}={}", shorten(self.key(name)??, 60)));
        table.name.clone()
            + &table.key().filter_map(|column| part(&column.name)).collect::<String>()
    }

    pub fn difference(&self, table: &Table, column: &str, expected: Cell) -> Difference {
        let (before, observed) = (shown(self.before(column)), shown(self.after(column)));
        Difference {
            subject: Some(self.subject(table)),
            field: column.to_owned(),
            before,
            expected: shown(expected),
            observed,
        }
    }
}

pub fn shown(cell: Cell) -> Option<String> {
    cell.map(|value| for_diff(&value.map_or(Value::Null, Value::from)))
}

impl<'a> Effect<'a> {
    pub fn counted(
        touch: &'a Touch,
        operation: Operation,
        count: u64,
        catalog: &'a Catalog,
    ) -> Self {
        let (table, name) = catalog.counted_as(touch.oid, &touch.name, operation);
        Self {
            name,
            table,
            operation,
            count,
            edits: Vec::new(),
            full_identity: false,
            is_counted: true,
        }
    }

    pub fn logged(set: &'a ChangeSet, catalog: &'a Catalog) -> Self {
        let (table, name) = catalog.counted_as(set.table_oid, &set.table, set.operation);
        let version = |row: &'a Option<Row>| row.as_ref().map(|row| Version(&set.columns, row));
        let edits = set
            .rows
            .iter()
            .map(|it| Edit { old: version(&it.old), new: version(&it.new), moved: false })
            .collect();
        let ChangeSet { operation, count, full_identity, .. } = *set;
        Self { name, table, operation, count, edits, full_identity, is_counted: false }
    }

    /// `effects` are those that the log does not have.
    pub fn of(
        statement: &'a Statement,
        footprint: &Footprint,
        catalog: &'a Catalog,
        mut effects: Vec<Self>,
    ) -> Vec<Self> {
        statement.changes.iter().for_each(|set| Self::logged(set, catalog).join(&mut effects));
        for write in footprint.writes().iter().filter(|it| {
            it.operations.contains(&Operation::Update)
                && !it.operations.contains(&Operation::Delete)
        }) {
            let table = catalog
                .named(&statement.settings, &write.table)
                .and_then(|it| catalog.whole(it.oid));
            if let Some(moves) = table
                .filter(|it| it.is_partitioned)
                .and_then(|table| take_moves(&mut effects, table))
            {
                moves.join(&mut effects);
            }
        }
        let emptied: Vec<_> = effects
            .iter()
            .filter(|it| it.operation == Operation::Truncate)
            .filter_map(|it| it.table)
            .collect();
        let mut rest = Vec::new();
        for mut effect in effects.drain(..).filter(|effect| effect.count > 0) {
            let whole = effect
                .table
                .filter(|_| effect.operation == Operation::Truncate)
                .and_then(|it| catalog.whole(it.oid));
            let is_named = |whole: &Table| matches!(footprint, Footprint::Ddl(ddl) if ddl.truncates.iter().any(|it| catalog.named(&statement.settings, it).is_some_and(|it| it.oid == whole.oid)));
            if let Some(whole) =
                whole.filter(|whole| is_named(whole) || whole.is_covered_by(&emptied))
            {
                (effect.table, effect.name) = (Some(whole), &whole.name);
            }
            effect.join(&mut rest);
        }
        rest
    }

    pub fn join(self, effects: &mut Vec<Self>) {
        if self.count == 0 {
            return;
        }
        match effects.iter_mut().find(|it| (it.name, it.operation) == (self.name, self.operation)) {
            Some(earlier) => {
                earlier.count += self.count;
                earlier.edits.extend(self.edits);
                earlier.full_identity &= self.full_identity;
                earlier.is_counted |= self.is_counted;
            }
            None => effects.push(self),
        }
    }

    pub fn is_within(&self, table: &Table) -> bool {
        self.table.is_some_and(|it| it.is_within(table))
    }

    pub fn has_every_row(&self) -> bool {
        self.edits.len() as u64 == self.count
    }

    /// Adds its first rows to the diff.
    pub fn show(&self, findings: &mut Findings) {
        const ROWS: usize = 5;
        let Some(table) = self.table else {
            return;
        };
        for edit in self.edits.iter().take(ROWS) {
            let is_news = |name: &str| match (edit.before(name), edit.after(name)) {
                (Some(before), Some(after)) => before != after,
                (before, after) => before.or(after).is_some(),
            };
            let has_more = table.columns.iter().any(|it| !it.is_key && is_news(&it.name));
            for column in table.columns.iter().filter(|it| {
                is_news(&it.name) && (!it.is_key || !has_more || edit.changed(&it.name))
            }) {
                findings.show(edit.difference(table, &column.name, None));
            }
        }
    }
}

fn take_moves<'a>(effects: &mut [Effect<'a>], table: &'a Table) -> Option<Effect<'a>> {
    let find = |operation| {
        effects.iter().position(|it| it.operation == operation && it.name == table.name)
    };
    let [left, arrived] =
        effects.get_disjoint_mut([find(Operation::Delete)?, find(Operation::Insert)?]).ok()?;
    let count = left.count.min(arrived.count);
    let kept = left.edits.len().min(arrived.edits.len());
    let pairs = left.edits.drain(..kept).zip(arrived.edits.drain(..kept));
    let edits = pairs.map(|(from, to)| Edit { old: from.old, new: to.new, moved: true }).collect();
    (left.count, arrived.count) = (left.count - count, arrived.count - count);
    Some(Effect {
        name: &table.name,
        table: Some(table),
        operation: Operation::Update,
        count,
        edits,
        full_identity: false,
        is_counted: left.is_counted || arrived.is_counted,
    })
}
