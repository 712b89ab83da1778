//! Which rows an action's SQL could reach, so that a write to other rows does not supersede it.
//!
//! The key is not known without the catalog. But two statements that tie one column to different values
//! reach different rows, whichever column that is.

use crate::constant::Constant;
use crate::footprint::{Footprint, Write};
use crate::names::unqualified;
use attestor_sdk::postgres::{Operation, Statement};
use std::collections::{BTreeMap, BTreeSet};

/// Each costs the ledger a row.
const MAX_COLUMNS: usize = 2;
const MAX_VALUES: usize = 50;

/// Stands in for a column, and tells rows that were there from rows that are new.
const AGE: &str = "";

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Writer,
    /// It found a difference, which a later change of its new rows could explain too.
    Reader,
}

type Parts = BTreeMap<String, BTreeSet<String>>;

pub fn tables(statements: &[Statement]) -> Vec<String> {
    reach(statements, Role::Writer).into_keys().collect()
}

pub fn of(statements: &[Statement], role: Role) -> Vec<String> {
    let mut locators = Vec::new();
    for (table, mut parts) in reach(statements, role) {
        parts.retain(|_, values| values.len() <= MAX_VALUES);
        let mut parts = Vec::from_iter(parts);
        parts.sort_by_key(|(name, _)| (name != AGE, name != "id", !name.ends_with("id")));
        locators.extend(parts.is_empty().then(|| table.clone()));
        for (name, values) in parts.into_iter().take(MAX_COLUMNS + 1) {
            locators.extend(values.iter().map(|value| format!("{table}\n{name}\n{value}")));
        }
    }
    locators
}

/// By table, the columns that every write to it ties down.
fn reach(statements: &[Statement], role: Role) -> BTreeMap<String, Parts> {
    let mut all = BTreeMap::<String, Parts>::new();
    let mut add = |table: &str, mut parts: Parts| {
        if let Some(earlier) = all.remove(&unqualified(table)) {
            parts.retain(|name, values| {
                earlier.get(name).map(|it| values.extend(it.clone())).is_some()
            });
        }
        all.insert(unqualified(table), parts);
    };
    for statement in statements {
        match Footprint::of(statement) {
            Footprint::Ddl(ddl) => (ddl.aims.iter().map(|aim| &aim.owner).chain(&ddl.truncates))
                .for_each(|table| add(table, Parts::new())),
            Footprint::Write(write) => add(&write.table, parts(&write, role)),
            other => other.writes().iter().for_each(|write| add(&write.table, Parts::new())),
        }
    }
    all
}

fn parts(write: &Write, role: Role) -> Parts {
    let ages = |ages: &[&str]| (AGE.to_owned(), ages.iter().map(|&it| it.to_owned()).collect());
    let tied = (write.conditions.iter())
        .filter(|(name, _)| !write.columns.contains(name))
        .filter_map(|(name, constants)| {
            Some((
                name.clone(),
                constants.iter().map(Constant::as_plain_key).collect::<Option<_>>()?,
            ))
        });
    let requested = write.columns.iter().enumerate().filter_map(|(position, name)| {
        let values = write.values.iter().map(|row| row.get(position)?.as_ref()?.as_plain_key());
        let values: BTreeSet<_> = values.collect::<Option<_>>()?;
        (!values.is_empty() && !write.is_selected).then(|| (name.clone(), values))
    });
    match write.operations[..] {
        [Operation::Update] => tied.chain([ages(&["old"])]).collect(),
        [Operation::Delete] => tied.chain([ages(&["old", "new"])]).collect(),
        [Operation::Insert] if role == Role::Writer => requested.chain([ages(&["new"])]).collect(),
        [Operation::Insert] => requested.collect(),
        _ => Parts::new(),
    }
}
