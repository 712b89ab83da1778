//! Compares changed rows with the values that they should hold.

use crate::catalog::{Column, Table};
use crate::effect::{Cell, Edit, shown};
use crate::findings::Findings;
use crate::matching::pair;
use crate::scrubbed::{hides_whether_equal, is_ambiguous, is_scrubbed, not_comparable};
use attestor_sdk::json::Value;
use attestor_sdk::{Gap, shorten};
use std::collections::{BTreeMap, BTreeSet};

/// A column, and what it should hold.
pub type Wanted<'a> = Vec<(&'a Column, Option<String>)>;

pub struct Comparison<'a> {
    pub table: &'a Table,
    pub findings: &'a mut Findings,
    /// Whether a trigger of another table may have updated its rows.
    pub has_other_writers: bool,
}

impl Comparison<'_> {
    /// Each row of VALUES needs a row of its own.
    pub fn each_row(&mut self, rows: &[Wanted], edits: &[&Edit]) {
        let pairs = pair(rows.len(), edits.len(), |row, edit| {
            rows.get(row).zip(edits.get(edit)).is_some_and(|(wanted, edit)| fits(wanted, edit))
        });
        let taken: BTreeSet<_> = pairs.values().collect();
        let mut rest = (0..edits.len()).filter(|it| !taken.contains(it));
        for (row, wanted) in rows.iter().enumerate() {
            if let Some(edit) =
                pairs.get(&row).copied().or_else(|| rest.next()).and_then(|it| edits.get(it))
            {
                self.values(wanted, edit, "unexpected_key");
            }
        }
    }

    /// Each edit needs one of `lists` to itself, unless there is only one. A row that was updated
    /// twice counts as it ended. Up to `spare` rows are not the statement's own.
    pub fn each_edit(
        &mut self,
        lists: &[Wanted],
        unasked: &[&Column],
        edits: &[&Edit],
        spare: u64,
    ) {
        let ended = as_ended(self.table, edits);
        let (table, revisits) = (self.table, (edits.len() - ended.len()) as u64);
        let mut by_row: BTreeMap<_, Vec<&Edit>> = BTreeMap::new();
        for edit in edits.iter().filter(|_| revisits > 0) {
            by_row.entry(final_key(table, edit)).or_default().push(edit);
        }
        // What another table's trigger does to a row is held to `also`. A table's own needs `auto_columns`.
        let has_other_writers = self.has_other_writers;
        let strayed = |last: &Edit, wanted: &Wanted| {
            let (key, alone) = (final_key(table, last), [last]);
            let all =
                by_row.get(&key).filter(|_| !key.is_empty()).map_or(&alone[..], Vec::as_slice);
            let own = all.iter().find(|edit| has_other_writers && fits(wanted, edit));
            own.map_or(all, std::slice::from_ref).iter().filter(|edit| !edit.moved).find_map(
                |edit| {
                    let column = unasked.iter().find(|column| edit.changed(&column.name))?;
                    Some((*column, edit.difference(table, &column.name, None)))
                },
            )
        };
        let (fitting, wrong): (Vec<_>, Vec<_>) = with_lists(&ended, lists)
            .into_iter()
            .partition(|(edit, wanted)| fits(wanted, edit) && strayed(edit, wanted).is_none());
        for (edit, wanted) in fitting {
            self.values(wanted, edit, "value_mismatch");
            let was_scrubbed =
                |it: &&&Column| edit.before(&it.name).flatten().is_some_and(is_ambiguous);
            if let Some(column) = unasked.iter().find(was_scrubbed).filter(|_| !edit.moved) {
                self.scrubbed(edit, column);
            }
        }
        if wrong.len() as u64 <= spare.saturating_sub(revisits) {
            return;
        }
        for (edit, wanted) in wrong {
            self.values(wanted, edit, "value_mismatch");
            if let Some((column, difference)) = strayed(edit, wanted) {
                self.findings.violation(
                    "unexpected_column",
                    format!(
                        "Postgres changed {} of {}, which the SQL did not set.",
                        column.name,
                        edit.subject(self.table)
                    ),
                );
                let name = Value::String(format!("{}.{}", self.table.name, column.name));
                self.findings.suggest(Some(format!("auto_columns = [{name}]")));
                self.findings.show(difference);
            }
        }
    }

    /// Each edit comes with what it should hold. Up to `spare` rows are not the statement's own.
    pub fn each_own(&mut self, rows: Vec<(Wanted, &Edit)>, spare: u64) {
        let wrong = rows.iter().filter(|(wanted, edit)| !fits(wanted, edit)).count() as u64;
        for (wanted, edit) in
            rows.iter().filter(|(wanted, edit)| wrong > spare || fits(wanted, edit))
        {
            self.values(wanted, edit, "value_mismatch");
        }
    }

    fn values(&mut self, wanted: &Wanted, edit: &Edit, code_for_key: &str) {
        for (column, value) in wanted {
            let (expected, observed) = (Some(value.as_deref()), edit.after(&column.name));
            if observed.is_none() {
                self.findings.gap(Gap::new(
                    "not_comparable",
                    format!(
                        "The change log does not have {} of {}.",
                        column.name,
                        edit.subject(self.table)
                    ),
                ));
            } else if hides_whether_equal(expected.flatten(), observed.flatten()) {
                self.scrubbed(edit, column);
            } else if observed != expected {
                let code = if column.is_key { code_for_key } else { "value_mismatch" };
                self.findings.violation(
                    code,
                    differs(&edit.subject(self.table), &column.name, observed, expected),
                );
                self.findings.show(edit.difference(self.table, &column.name, expected));
            }
        }
    }

    fn scrubbed(&mut self, edit: &Edit, column: &Column) {
        self.findings.gap(not_comparable(&format!(
            "{} of {}",
            column.name,
            edit.subject(self.table)
        )));
    }
}

/// The last edit of each row, in the order of the log.
fn as_ended<'e, 'a>(table: &Table, edits: &[&'e Edit<'a>]) -> Vec<&'e Edit<'a>> {
    let mut seen = BTreeSet::new();
    let is_last = |edit: &&Edit| {
        let key = final_key(table, edit);
        key.is_empty() || seen.insert(key)
    };
    let mut ended: Vec<_> = edits.iter().copied().rev().filter(is_last).collect();
    ended.reverse();
    ended
}

/// An edit that fits no list of its own gets the nearest of those that are left.
fn with_lists<'e, 'a, 'w, 'c>(
    edits: &[&'e Edit<'a>],
    lists: &'w [Wanted<'c>],
) -> Vec<(&'e Edit<'a>, &'w Wanted<'c>)> {
    if let [list] = lists {
        return edits.iter().map(|edit| (*edit, list)).collect();
    }
    let pairs = pair(edits.len(), lists.len(), |edit, list| {
        lists.get(list).zip(edits.get(edit)).is_some_and(|(wanted, edit)| fits(wanted, edit))
    });
    let taken: BTreeSet<_> = pairs.values().collect();
    let left: Vec<_> =
        lists.iter().enumerate().filter(|(it, _)| !taken.contains(it)).map(|it| it.1).collect();
    let list_of = |position, edit: &Edit| match pairs.get(&position) {
        Some(list) => lists.get(*list),
        None => left
            .iter()
            .copied()
            .min_by_key(|it| it.iter().filter(|it| !holds(edit, it)).count())
            .or(lists.first()),
    };
    edits
        .iter()
        .enumerate()
        .filter_map(|(position, edit)| Some((*edit, list_of(position, edit)?)))
        .collect()
}

pub fn final_key(table: &Table, edit: &Edit) -> Vec<Option<String>> {
    table.key().map(|column| edit.after(&column.name).flatten().map(str::to_owned)).collect()
}

/// A scrubbed value may be any, so a row that fits still needs its values compared.
fn fits(wanted: &Wanted, edit: &Edit) -> bool {
    wanted.iter().all(|it| holds(edit, it))
}

fn holds(edit: &Edit, (column, value): &(&Column, Option<String>)) -> bool {
    let (expected, observed) = (Some(value.as_deref()), edit.after(&column.name));
    observed == expected || any_is_scrubbed([expected, observed])
}

pub fn any_is_scrubbed(cells: [Cell; 2]) -> bool {
    cells.into_iter().flatten().flatten().any(is_scrubbed)
}

pub fn differs(subject: &str, column: &str, observed: Cell, expected: Cell) -> String {
    let [observed, expected] =
        [observed, expected].map(|cell| shorten(&shown(cell).unwrap_or_default(), 80));
    format!("{subject} has {column} {observed}, not {expected}.")
}
