//! What an action's transactions have used of its claim and of `max_rows`. Each hands it on to the next.

use crate::catalog::CatalogAnswers;
use crate::claim::is_called;
use crate::listing::is_removal;
use crate::made::Made;
use crate::settings::name_of;
use attestor_sdk::Gap;
use attestor_sdk::json::{self, Value};
use attestor_sdk::postgres::Operation;
use std::collections::BTreeMap;

const NOTIFY: &str = "notify";

#[derive(Clone, Default)]
pub struct Spent {
    /// Towards `max_rows`.
    pub rows: u64,
    /// By table or channel and operation: how many there were, and how many of them `also` covers.
    counts: BTreeMap<(String, String), (u64, u64)>,
    pub made: Made,
    /// As the last transaction saw it, which spares the action's final judgement the same queries.
    pub catalog: CatalogAnswers,
}

impl Spent {
    /// Returns the totals so far. A table that an earlier transaction dropped has only the claim's name for it.
    pub fn add(
        &mut self,
        table: &str,
        operation: Operation,
        changed: u64,
        excused: u64,
    ) -> (u64, u64) {
        let kind = name_of(operation);
        let mut known = self.counts.keys().filter(|(_, of)| of == kind).map(|(name, _)| name);
        let name = known
            .find(|name| changed == 0 && is_called(table, name))
            .map_or(table, String::as_str)
            .to_owned();
        let (changed, excused) = self.count(&name, kind, changed, excused);
        (if is_removal(operation) { changed.min(1) } else { changed }, excused)
    }

    pub fn add_dropped(&mut self, column: &str) {
        self.add(column, Operation::Drop, 1, 0);
    }

    pub fn add_notifications(&mut self, channel: &str, sent: u64, excused: u64) -> (u64, u64) {
        self.count(channel, NOTIFY, sent, excused)
    }

    fn count(&mut self, name: &str, kind: &str, more: u64, excused: u64) -> (u64, u64) {
        if more == 0 {
            return self
                .counts
                .get(&(name.to_owned(), kind.to_owned()))
                .copied()
                .unwrap_or_default();
        }
        let totals = self.counts.entry((name.to_owned(), kind.to_owned())).or_default();
        *totals = (totals.0.saturating_add(more), totals.1.saturating_add(excused));
        *totals
    }

    /// A list of entries, each a list of strings that starts with its kind.
    pub fn to_json(&self) -> String {
        let Made { tables, columns, rows } = &self.made;
        let mut entries = vec![vec!["rows".to_owned(), self.rows.to_string()]];
        entries.extend(tables.iter().map(|oid| vec!["table".to_owned(), oid.to_string()]));
        entries.extend(
            columns
                .iter()
                .map(|(oid, name)| vec!["column".to_owned(), oid.to_string(), name.clone()]),
        );
        entries.extend(
            rows.iter()
                .map(|(oid, rows)| vec!["own".to_owned(), oid.to_string(), rows.to_string()]),
        );
        entries.extend(self.counts.iter().map(|((name, kind), (all, excused))| {
            vec![kind.clone(), name.clone(), all.to_string(), excused.to_string()]
        }));
        entries.extend(self.catalog.iter().map(|(asked, rows)| {
            let cell = |it: &Option<String>| it.clone().map_or(Value::Null, Value::String);
            let rows = rows.iter().map(|row| Value::Array(row.iter().map(cell).collect()));
            vec!["catalog".to_owned(), asked.clone(), Value::Array(rows.collect()).to_string()]
        }));
        let list =
            |entry: Vec<String>| Value::Array(entry.into_iter().map(Value::String).collect());
        Value::Array(entries.into_iter().map(list).collect()).to_string()
    }

    pub fn parse(text: &str) -> Result<Self, Gap> {
        let read = || {
            let mut spent = Self::default();
            for entry in json::parse(text).ok()?.as_array()? {
                match entry.as_array()?.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?[..] {
                    ["rows", rows] => spent.rows = rows.parse().ok()?,
                    ["table", oid] => _ = spent.made.tables.insert(oid.parse().ok()?),
                    ["column", oid, name] => {
                        _ = spent.made.columns.insert((oid.parse().ok()?, name.to_owned()))
                    }
                    ["own", oid, rows] => {
                        _ = spent.made.rows.insert(oid.parse().ok()?, rows.parse().ok()?)
                    }
                    ["catalog", asked, rows] => {
                        let cell = |it: &Value| it.as_str().map(str::to_owned);
                        let row = |it: &Value| Some(it.as_array()?.iter().map(cell).collect());
                        let rows = json::parse(rows)
                            .ok()?
                            .as_array()?
                            .iter()
                            .map(row)
                            .collect::<Option<_>>()?;
                        spent.catalog.insert(asked.to_owned(), rows);
                    }
                    [kind, name, all, excused] => {
                        _ = spent.count(name, kind, all.parse().ok()?, excused.parse().ok()?)
                    }
                    _ => return None,
                }
            }
            Some(spent)
        };
        read().ok_or_else(|| {
            Gap::new("statement_not_followed", "What the action did before is not known.")
        })
    }
}
