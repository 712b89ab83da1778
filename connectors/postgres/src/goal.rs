//! The state in which plain statements should leave each row that they name, and reading that row.

use crate::catalog::{Catalog, Column, Table, select, text};
use crate::comparison::differs;
use crate::constant::{Constant, Stored};
use crate::effect::shown;
use crate::footprint::{Footprint, Write};
use crate::names::quote;
use crate::rows::{assignments, key_conditions};
use crate::scrubbed::{hides_whether_equal, is_scrubbed, not_comparable};
use crate::settings::Bounds;
use crate::tokens::words;
use attestor_sdk::json::Value;
use attestor_sdk::postgres::{Operation, Query, Statement};
use attestor_sdk::{Difference, Gap, Host, shorten};
use std::collections::BTreeSet;

/// One query each, so this stays within the host's cap on exchanges.
const MAX_ROWS: usize = 100;

/// One row as a statement should have left it.
#[derive(Clone)]
pub struct Goal<'a> {
    pub table: &'a Table,
    key: Vec<(&'a Column, String)>,
    /// `None` for a delete.
    pub values: Option<Vec<(&'a Column, Option<String>)>>,
    /// Columns that are set to something not known beforehand.
    pub computed: Vec<&'a str>,
    /// The WHERE clause says more than the key, so it may have matched no row.
    pub is_conditional: bool,
    pub xid: Option<u64>,
    /// How many statements name it.
    pub mentions: usize,
}

pub struct Sighting {
    pub xmin: Option<u32>,
    /// Whether it was last written before the statement's transaction began.
    pub is_older: bool,
    pub differences: Vec<Difference>,
    pub complaint: Option<String>,
    /// A column that could not be compared.
    pub gap: Option<Gap>,
}

/// Works out each row's last state, and hands them to `then`.
pub fn with_goals<T>(
    statements: &[&Statement],
    output: Option<&Value>,
    bounds: &Bounds,
    host: &mut dyn Host,
    then: impl FnOnce(&[Goal], &mut dyn Host) -> Result<T, Gap>,
) -> Result<T, Gap> {
    let mut catalog = Catalog::default();
    let mut writes = Vec::new();
    for &statement in statements {
        let Footprint::Write(write) = Footprint::of(statement) else {
            return Err(unknown("Not every statement is a plain INSERT, UPDATE or DELETE"));
        };
        catalog.want_named(&statement.settings, &write.table);
        writes.push((statement, write));
    }
    catalog.load(host)?;

    let mut stored = Stored::default();
    let mut drafts = Vec::new();
    for (statement, write) in &writes {
        let table = catalog
            .named(&statement.settings, &write.table)
            .ok_or_else(|| unknown(&format!("There is no table {}", write.table)))?;
        if table.has_heirs()
            && words(statement.sql.as_deref().unwrap_or_default()).iter().any(|it| it == "ONLY")
        {
            return Err(unknown(
                "A table that inherits from this one may have a row with the same key",
            ));
        }
        for key in
            keys(write, table, output.filter(|_| statement.xid.is_none() && writes.len() == 1))
                .ok_or_else(|| unknown("The SQL does not name its rows by their primary key"))?
        {
            let (key, values): (Vec<_>, &[_]) = key;
            let assigned = assignments(write, table, values);
            let assigned: Vec<_> =
                assigned.map(|(column, constant)| (column, constant.clone())).collect();
            key.iter()
                .chain(&assigned)
                .for_each(|(column, constant)| stored.want(&statement.settings, constant, column));
            drafts.push((statement, write, table, key, assigned));
        }
        if drafts.len() > MAX_ROWS {
            return Err(Gap::new(
                "too_many_rows",
                format!("The SQL names more than the {MAX_ROWS} rows that are read back."),
            ));
        }
    }
    stored.fetch(host)?;

    let (mut goals, mut inserted): (Vec<Goal>, BTreeSet<String>) = Default::default();
    for (statement, write, table, key, assigned) in drafts.into_iter().rev() {
        let known = |(column, constant)| {
            Some((column, stored.get(&statement.settings, &constant, column)?))
        };
        let key = key
            .into_iter()
            .map(|it| known(it).and_then(|(column, value)| Some((column, value?))))
            .collect::<Option<_>>();
        let values: Vec<_> = assigned.into_iter().filter_map(known).collect();
        let is_computed = |name: &&str| {
            values.iter().all(|(column, _)| column.name != *name)
                && !bounds.is_automatic(&table.name, name)
        };
        let goal = Goal {
            table,
            computed: write.columns.iter().map(String::as_str).filter(is_computed).collect(),
            key: key.ok_or_else(|| unknown("The SQL's key is null, or not known beforehand"))?,
            values: (write.operations != [Operation::Delete]).then_some(values),
            is_conditional: write.is_conditional(table),
            xid: statement.xid,
            mentions: 1,
        };
        // Going back in time, an earlier statement speaks for the columns that no later one set.
        let is_insert = write.operations.contains(&Operation::Insert);
        match goals.iter_mut().find(|later| later.subject_in_full() == goal.subject_in_full()) {
            Some(later) => {
                later.mentions += 1;
                if !inserted.contains(&goal.subject_in_full()) {
                    later.add_earlier(&goal);
                }
            }
            None => goals.push(goal.clone()),
        }
        inserted.extend(is_insert.then(|| goal.subject_in_full()));
    }
    then(&goals, host)
}

type Key<'a> = Vec<(&'a Column, Constant)>;
type Values = [Option<Constant>];

/// The key of each row that a statement names, with the values for that row.
fn keys<'a>(
    write: &'a Write,
    table: &'a Table,
    output: Option<&Value>,
) -> Option<Vec<(Key<'a>, &'a Values)>> {
    table.key().next()?;
    if write.operations.contains(&Operation::Insert) {
        // A key that the server made can come only from the tool, and only says where to look.
        let returned = |column: &Column| {
            let output = output.filter(|_| write.values.len() == 1)?;
            let value =
                [Some(output), output.get("0"), output.get("rows").and_then(|it| it.get("0"))]
                    .into_iter()
                    .find_map(|it| it?.get(&column.name))?;
            Some(Constant::text(0, value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
        };
        let row = |values: &'a Vec<_>| {
            let requested = |column: &Column| {
                assignments(write, table, values)
                    .find(|(it, _)| it.name == column.name)
                    .map(|(_, it)| it.clone())
            };
            let key = table
                .key()
                .map(|column| Some((column, requested(column).or_else(|| returned(column))?)));
            Some((key.collect::<Option<_>>()?, values.as_slice()))
        };
        return write
            .values
            .iter()
            .map(row)
            .collect::<Option<Vec<_>>>()
            .filter(|rows| !rows.is_empty());
    }
    let mut keys: Vec<Key> = vec![Vec::new()];
    for column in table.key() {
        let (_, choices) = key_conditions(write, table)
            .find(|(it, _)| it.name == column.name && !write.columns.contains(&it.name))?;
        let extend = |key: &Key<'a>| {
            choices
                .iter()
                .map(|choice| [key.clone(), vec![(column, choice.clone())]].concat())
                .collect::<Vec<_>>()
        };
        keys = keys.iter().flat_map(extend).take(MAX_ROWS + 1).collect();
    }
    let values = write.values.first().map_or([].as_slice(), Vec::as_slice);
    Some(keys.into_iter().map(|key| (key, values)).collect())
}

impl Goal<'_> {
    fn add_earlier(&mut self, earlier: &Self) {
        let (Some(values), Some(earlier_values)) = (&mut self.values, &earlier.values) else {
            return;
        };
        for (column, value) in earlier_values {
            if !self.computed.contains(&column.name.as_str())
                && values.iter().all(|(it, _)| it.name != column.name)
            {
                values.push((column, value.clone()));
            }
        }
        self.computed.extend(
            earlier.computed.iter().filter(|name| values.iter().all(|(it, _)| it.name != **name)),
        );
        self.is_conditional |= earlier.is_conditional;
    }

    pub fn subject_in_full(&self) -> String {
        self.table.name.clone()
            + &self
                .key
                .iter()
                .map(|(column, value)| format!(" {}={value}", column.name))
                .collect::<String>()
    }

    pub fn subject(&self) -> String {
        shorten(&self.subject_in_full(), 200)
    }

    pub fn read(&self, host: &mut dyn Host) -> Result<Sighting, Gap> {
        if self.key.iter().any(|(_, value)| is_scrubbed(value)) {
            return Err(not_comparable(&format!("A key of {}", self.table.name)));
        }
        let wanted = self.values.as_deref().unwrap_or_default();
        let columns: String =
            wanted.iter().map(|(column, _)| format!(", {}", quote(&column.name))).collect();
        let matches: Vec<_> = self
            .key
            .iter()
            .zip(2..)
            .map(|((column, _), number)| format!("{} = ${number}", quote(&column.name)))
            .collect();
        let sql = format!(
            "SELECT xmin, age(xmin) > age($1::xid){columns} FROM {} WHERE {}",
            self.table.sql_name,
            matches.join(" AND ")
        );
        let xid = text(self.xid.map(|xid| (xid as u32).to_string()));
        let parameters = [xid]
            .into_iter()
            .chain(self.key.iter().map(|(_, value)| text(value.clone())))
            .collect();
        let row = select(host, Query { sql, parameters, settings: Vec::new() })?.into_iter().next();

        let subject = self.subject();
        let Some([xmin, is_older, observed @ ..]) = row.as_deref() else {
            let complaint = self.values.as_ref().map(|_| format!("{subject} does not exist."));
            return Ok(Sighting {
                xmin: None,
                is_older: false,
                differences: Vec::new(),
                complaint,
                gap: None,
            });
        };
        let mut complaint = self.values.is_none().then(|| format!("{subject} is still there."));
        let (mut differences, mut gap) = (Vec::new(), None);
        for ((column, expected), observed) in wanted.iter().zip(observed) {
            if hides_whether_equal(expected.as_deref(), observed.as_deref()) {
                gap = Some(not_comparable(&format!("{} of {subject}", column.name)));
                continue;
            }
            if expected == observed {
                continue;
            }
            let (expected, observed) = (Some(expected.as_deref()), Some(observed.as_deref()));
            complaint.get_or_insert_with(|| differs(&subject, &column.name, observed, expected));
            differences.push(Difference {
                subject: Some(subject.clone()),
                field: column.name.clone(),
                before: None,
                expected: shown(expected),
                observed: shown(observed),
            });
        }
        Ok(Sighting {
            xmin: xmin.as_ref().and_then(|it| it.parse().ok()),
            is_older: is_older.as_deref() == Some("t"),
            differences,
            complaint,
            gap,
        })
    }
}

pub fn unknown(why: &str) -> Gap {
    Gap::new("footprint_unknown", format!("{why}, so a read-back cannot settle it."))
}
