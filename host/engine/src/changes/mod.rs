//! An action's rows as people read them: by table and operation, with those that the SQL did not ask for first.

mod strays;

use crate::evidence::Evidence;
use crate::postgres::relay::recorded_activity;
use attestor_sandbox::api::{Account, Operation, Parameter, Row, Statement};
use serde::Serialize;
use std::collections::BTreeMap;

/// One transaction that was rolled back, or all that committed.
#[derive(Serialize)]
pub struct Part {
    pub committed: bool,
    /// Whether a person was asked to approve it.
    pub asked: bool,
    pub statements: Vec<Sql>,
    pub tables: Vec<TableRows>,
}

#[derive(Serialize)]
pub struct Sql {
    pub sql: Option<String>,
    pub parameters: Vec<Option<String>>,
}

#[derive(Serialize)]
pub struct TableRows {
    pub table: String,
    pub operation: Operation,
    /// For a truncation or a drop, the rows that it takes, where those were counted.
    pub count: u64,
    /// How many of them the evidence has, and how many of those are stray.
    pub kept: usize,
    pub stray: usize,
    pub columns: Vec<String>,
    pub rows: Vec<ChangedRow>,
}

/// By column. One that is not known is left out.
pub type Values = BTreeMap<String, Option<String>>;

#[derive(Serialize)]
pub struct ChangedRow {
    /// The statement did not ask for it, so a trigger, a rule or a cascade brought it.
    pub stray: bool,
    pub before: Option<Values>,
    pub after: Option<Values>,
}

impl TableRows {
    pub(crate) fn new(table: &str, operation: Operation) -> Self {
        Self {
            table: table.to_owned(),
            operation,
            count: 0,
            kept: 0,
            stray: 0,
            columns: Vec::new(),
            rows: Vec::new(),
        }
    }

    pub fn is_removal(&self) -> bool {
        matches!(self.operation, Operation::Truncate | Operation::Drop)
    }

    /// Leaves one page of its rows.
    pub fn cut(&mut self, offset: usize, limit: usize) {
        self.rows = std::mem::take(&mut self.rows).into_iter().skip(offset).take(limit).collect();
    }
}

/// The statements of the action that went through the relay, each with all of its changes that were kept.
pub(crate) fn statements(evidence: &mut Evidence) -> Option<Vec<Statement>> {
    let mut statements = recorded_activity(evidence)?.statements.clone();
    let all = std::mem::take(&mut evidence.all_changes);
    // A later look may have found more than was set aside.
    for (statement, changes) in statements.iter_mut().zip(all) {
        if changes.iter().map(|set| set.count).eq(statement.changes.iter().map(|set| set.count)) {
            statement.changes = changes;
        }
    }
    Some(statements)
}

/// What was stopped or tried comes first.
pub fn of(mut evidence: Evidence) -> Vec<Part> {
    let mut parts = Vec::new();
    for (guarded, record) in
        evidence.guard.iter().flat_map(|it| std::iter::repeat(it).zip(&it.rulings))
    {
        let tried =
            evidence.finding.guard.as_ref().filter(|_| guarded.is_dry_run).map(|it| &it.would);
        if let Some(held) = record.activity().filter(|_| record.is_refusal() || guarded.is_dry_run)
        {
            let would = record.stop.as_ref().map_or(tried, |stop| stop.would.as_ref());
            parts.push(Part {
                asked: record.request().is_some(),
                ..part(held.statements.clone(), would, false)
            });
        }
    }
    let mut statements = statements(&mut evidence).unwrap_or_default();
    let has_log = recorded_activity(&evidence).is_some_and(|it| it.log_problem.is_none());
    statements.retain(|it| it.committed || (!has_log && it.stands));
    parts.extend(
        Some(part(statements, evidence.finding.observed.as_ref(), true))
            .filter(|it| !it.tables.is_empty()),
    );
    parts
}

fn part(statements: Vec<Statement>, account: Option<&Account>, committed: bool) -> Part {
    let touches = || statements.iter().flat_map(|it| &it.watches).flat_map(|it| &it.touches);
    let names = BTreeMap::from_iter(
        touches().filter(|it| !it.name.is_empty()).map(|it| (it.oid, it.name.clone())),
    );
    let wholes = BTreeMap::from_iter(
        touches().filter_map(|it| Some((it.oid, names.get(&it.whole?)?.clone()))),
    );
    let mut lost = BTreeMap::<String, u64>::new();
    for counted in touches().filter(|it| it.kind == "rows") {
        *lost.entry(wholes.get(&counted.oid).unwrap_or(&counted.name).clone()).or_default() +=
            counted.rows_before.unwrap_or(0);
    }
    let (mut tables, mut sent) = (BTreeMap::<(String, u8), TableRows>::new(), Vec::new());
    for statement in statements {
        let parameters = Vec::from_iter(statement.parameters.iter().map(as_text));
        let strays = strays::of(&statement, &parameters, &wholes);
        for (set, strays) in statement
            .changes
            .into_iter()
            .zip(strays)
            .filter(|(set, _)| set.operation != Operation::Truncate)
        {
            let name = wholes.get(&set.table_oid).unwrap_or(&set.table);
            let table = tables
                .entry((name.clone(), set.operation as u8))
                .or_insert_with(|| TableRows::new(name, set.operation));
            let unseen = Vec::from_iter(
                set.columns.iter().filter(|it| !table.columns.contains(it)).cloned(),
            );
            table.columns.extend(unseen);
            table.count += set.count;
            let values = |row: Option<Row>| row.map(|row| values(&set.columns, row));
            let rows = set.rows.into_iter().zip(strays);
            table.rows.extend(rows.map(|(it, stray)| ChangedRow {
                stray,
                before: values(it.old),
                after: values(it.new),
            }));
        }
        sent.push(Sql { sql: statement.sql, parameters });
    }
    // The counters tell of tables whose rows the log lacks.
    for counted in account.iter().flat_map(|account| &account.changes) {
        let has_rows = tables.keys().any(|(name, _)| *name == counted.table)
            && wholes.values().any(|it| *it == counted.table);
        let removed = || lost.get(&counted.table).copied().unwrap_or(0);
        let written = [
            (Operation::Insert, counted.inserted),
            (Operation::Update, counted.updated),
            (Operation::Delete, counted.deleted),
        ];
        let removals =
            [(Operation::Truncate, counted.truncated), (Operation::Drop, counted.dropped)];
        let written = written.into_iter().filter(|(_, count)| *count > 0 && !has_rows);
        for (operation, count) in
            written.chain(removals.into_iter().filter(|it| it.1).map(|it| (it.0, removed())))
        {
            let missing = || TableRows { count, ..TableRows::new(&counted.table, operation) };
            tables.entry((counted.table.clone(), operation as u8)).or_insert_with(missing);
        }
    }
    let mut tables = Vec::from_iter(tables.into_values());
    for table in &mut tables {
        table.rows.sort_by_key(|row| !row.stray);
        (table.kept, table.stray) =
            (table.rows.len(), table.rows.iter().filter(|row| row.stray).count());
    }
    tables.sort_by_key(|table| table.stray == 0);
    Part { committed, asked: false, statements: sent, tables }
}

fn values(columns: &[String], Row { values, unsent }: Row) -> Values {
    let cells = (0..).zip(columns.iter().cloned().zip(values));
    cells.filter(|(at, _)| !unsent.contains(at)).map(|(_, cell)| cell).collect()
}

/// A binary form is shown in hexadecimal, unless it is an integer's or plain text.
fn as_text(Parameter { type_oid, text, binary }: &Parameter) -> Option<String> {
    const INTEGERS: [u32; 3] = [20, 21, 23];
    let Some(bytes) = binary else { return text.clone() };
    let sign = -i64::from(bytes.first().is_some_and(|first| *first > 127));
    Some(match std::str::from_utf8(bytes) {
        _ if INTEGERS.contains(type_oid) => {
            bytes.iter().fold(sign, |number, byte| number << 8 | i64::from(*byte)).to_string()
        }
        Ok(text) if !text.contains(|it: char| it.is_control() && !it.is_whitespace()) => {
            text.to_owned()
        }
        _ => format!("\\x{}", hex::encode(bytes)),
    })
}
