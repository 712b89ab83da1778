//! What all of an action's changes to one table come to: each row as it was before, and as the action left it.

use super::catalog::Table;
use attestor_sandbox::api::{ChangeSet, Operation, Row, RowChange};
use std::collections::{HashMap, HashSet};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Cell {
    /// In both versions of a row, it is a large value that did not change.
    Unknown,
    Null,
    Text(String),
}

/// In the order of the table's columns.
pub type Image = Vec<Cell>;

pub struct NetRow {
    /// Absent if the action inserted it.
    pub was: Option<Image>,
    /// Absent if the action deleted it.
    pub now: Option<Image>,
    /// The transaction that wrote it last.
    pub xid: Option<u64>,
}

impl Cell {
    pub fn is_masked(&self) -> bool {
        matches!(self, Self::Text(text) if text.contains("[redacted]"))
    }

    /// Whether its true value is not at hand.
    pub fn is_hidden(&self) -> bool {
        *self == Self::Unknown || self.is_masked()
    }
}

impl NetRow {
    /// What the undo does to it.
    pub fn remedy(&self) -> Operation {
        match (&self.was, &self.now) {
            (None, _) => Operation::Delete,
            (_, None) => Operation::Insert,
            _ => Operation::Update,
        }
    }

    pub fn changes(&self, at: usize) -> bool {
        let [was, now] = [&self.was, &self.now].map(|image| image.as_ref()?.get(at));
        was != now
    }

    /// Its key as it is now, or else as it was.
    pub fn subject(&self, table: &Table) -> String {
        subject(table, self.now.as_ref().or(self.was.as_ref()).map_or(&[], Vec::as_slice))
    }
}

fn subject(table: &Table, image: &[Cell]) -> String {
    let shown = table
        .columns
        .iter()
        .zip(image)
        .filter(|(column, _)| table.key.is_empty() || table.key.contains(&column.name));
    let part = |(column, cell): (&super::catalog::Column, &Cell)| match cell {
        Cell::Text(text) => Some(format!(" {}={text:.60}", column.name)),
        _ => None,
    };
    table.whole.clone() + &String::from_iter(shown.filter_map(part).take(6))
}

struct Net<'a> {
    table: &'a Table,
    key: Vec<usize>,
    rows: Vec<NetRow>,
    /// By key: the rows that have it now. Only a table with no key can have several.
    current: HashMap<Image, Vec<usize>>,
}

/// `sets` are the table's, in order, each with its transaction. The error says why the rows cannot be restored.
pub fn of(
    table: &Table,
    sets: Vec<(ChangeSet, Option<u64>)>,
    oldest_open_xid: u64,
) -> Result<Vec<NetRow>, String> {
    let mut net =
        Net { table, key: table.key_positions(), rows: Vec::new(), current: HashMap::new() };
    for (set, xid) in sets {
        let lasting = set.columns.iter().filter(|name| !table.generated.contains(name));
        let places: Option<Vec<_>> = table
            .columns
            .iter()
            .map(|it| set.columns.iter().position(|name| *name == it.name))
            .collect();
        // An ALTER that came later may belong to a transaction with an earlier id.
        let is_altered = table.is_altered_from(oldest_open_xid.min(xid.unwrap_or(u64::MAX)));
        let places = places
            .filter(|places| places.len() == lasting.count() && places.is_sorted() && !is_altered);
        let places =
            places.ok_or_else(|| format!("The columns of {} have changed since.", table.name))?;
        let image = |Row { mut values, unsent }: Row| {
            let cell = |at: &usize| match values.get_mut(*at).map(Option::take) {
                Some(value) if !unsent.contains(&(*at as u32)) => {
                    value.map_or(Cell::Null, Cell::Text)
                }
                _ => Cell::Unknown,
            };
            places.iter().map(cell).collect::<Image>()
        };
        for RowChange { old, new } in set.rows {
            net.take(set.operation, old.map(image), new.map(image), xid)?;
        }
    }
    net.finish()
}

impl Net<'_> {
    fn key_of(&self, image: &Image) -> Image {
        if self.key.is_empty() {
            image.clone()
        } else {
            self.key.iter().filter_map(|at| image.get(*at).cloned()).collect()
        }
    }

    fn take(
        &mut self,
        operation: Operation,
        old: Option<Image>,
        new: Option<Image>,
        xid: Option<u64>,
    ) -> Result<(), String> {
        // The log leaves out the old key where that did not change.
        let only_key = |new: &Image| {
            let cells = new.iter().enumerate();
            cells
                .map(|(at, cell)| if self.key.contains(&at) { cell.clone() } else { Cell::Unknown })
                .collect()
        };
        let old =
            old.or_else(|| new.as_ref().filter(|_| operation == Operation::Update).map(only_key));
        let earlier = old
            .as_ref()
            .map(|old| self.key_of(old))
            .and_then(|key| self.current.get_mut(&key)?.pop());
        let position = earlier.unwrap_or_else(|| {
            self.rows.push(NetRow { was: old.clone(), now: old.clone(), xid });
            self.rows.len() - 1
        });
        let Some(NetRow { was, now, xid: last }) = self.rows.get_mut(position) else {
            return Ok(());
        };
        for (at, (known, found)) in now.iter_mut().flatten().zip(old.iter().flatten()).enumerate() {
            if *known == Cell::Unknown {
                *known = found.clone();
                was.iter_mut()
                    .filter_map(|was| was.get_mut(at))
                    .for_each(|cell| *cell = found.clone());
            } else if known != found && *found != Cell::Unknown {
                let row = subject(self.table, old.as_deref().unwrap_or_default());
                return Err(format!(
                    "Someone else changed {row} between two of its transactions, and an undo would erase that."
                ));
            }
        }
        let mut new = new;
        for (cell, earlier) in new.iter_mut().flatten().zip(now.take().into_iter().flatten()) {
            if *cell == Cell::Unknown {
                *cell = earlier;
            }
        }
        (*now, *last) = (new, xid);
        if let Some(key) = now.clone().map(|image| self.key_of(&image)) {
            self.current.entry(key).or_default().push(position);
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<NetRow>, String> {
        let rows = self.pair_by_key();
        for (row, was) in rows.iter().filter_map(|row| Some((row, row.was.as_ref()?))) {
            let needed =
                self.table.columns.iter().zip(was).enumerate().filter(|(at, _)| row.changes(*at));
            if let Some((_, (column, cell))) =
                needed.into_iter().find(|(_, (_, cell))| cell.is_hidden())
            {
                let (name, row) = (&column.name, row.subject(self.table));
                return Err(match cell.is_masked() {
                    true => format!(
                        "The old {name} of {row} is a masked column, which the evidence never holds."
                    ),
                    false => format!(
                        "The old {name} of {row} is not known, since that row was not read as it was."
                    ),
                });
            }
        }
        let keys = rows
            .iter()
            .flat_map(|row| row.was.iter().chain(&row.now))
            .flat_map(|image| self.key.iter().filter_map(|at| image.get(*at)));
        match keys.into_iter().any(Cell::is_hidden) {
            true => Err(format!(
                "The key of {} is a masked column, so its rows cannot be found.",
                self.table.whole
            )),
            false => Ok(rows),
        }
    }

    /// Where a key passed from one row to another, the row that has it now gets the values of the one that had it.
    fn pair_by_key(&mut self) -> Vec<NetRow> {
        let rows = Vec::from_iter(
            std::mem::take(&mut self.rows).into_iter().filter(|row| row.was != row.now),
        );
        let keys = |side: fn(&NetRow) -> &Option<Image>| {
            HashSet::<_>::from_iter(rows.iter().flat_map(side).map(|it| self.key_of(it)))
        };
        let (old_keys, new_keys) = (keys(|row| &row.was), keys(|row| &row.now));
        let is_settable = |row: &NetRow| {
            self.table
                .columns
                .iter()
                .enumerate()
                .all(|(at, it)| !it.is_identity || !row.changes(at))
        };
        let (mut paired, mut gone, mut come) =
            (Vec::new(), HashMap::<Image, Vec<Image>>::new(), Vec::new());
        for row in rows {
            let stays_whole = row.was.as_ref().zip(row.now.as_ref()).is_some_and(|(was, now)| {
                let (was_key, now_key) = (self.key_of(was), self.key_of(now));
                let collides = was_key != now_key
                    && (new_keys.contains(&was_key) || old_keys.contains(&now_key));
                was.iter().any(Cell::is_hidden) || (!collides && is_settable(&row))
            });
            if stays_whole {
                paired.push(row);
                continue;
            }
            row.was
                .into_iter()
                .for_each(|was| gone.entry(self.key_of(&was)).or_default().push(was));
            come.extend(row.now.map(|now| NetRow { was: None, now: Some(now), xid: row.xid }));
        }
        for mut row in come {
            let earlier = row.now.as_ref().and_then(|now| gone.get_mut(&self.key_of(now)));
            if let Some(earlier) = earlier {
                row.was = earlier.pop();
                earlier.extend(if is_settable(&row) { None } else { row.was.take() });
            }
            paired.extend(Some(row).filter(|row| row.was != row.now));
        }
        let mut gone = Vec::from_iter(gone.into_values().flatten());
        gone.sort_by_cached_key(|image| Some(subject(self.table, image)).map(|it| (it.len(), it)));
        paired.extend(gone.into_iter().map(|was| NetRow { was: Some(was), now: None, xid: None }));
        paired
    }
}
