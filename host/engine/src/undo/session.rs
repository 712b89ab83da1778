//! The undo's one transaction. Dropping it rolls that back.

use super::net::{Cell, Image, NetRow};
use super::plan::{Conflict, Work};
use super::sql;
use attestor_pg_wire::{Address, Connection, Error, Message, PINNED_LATER, Reply, escape_literal};
use std::time::Duration;

const MAX_CONFLICTS: usize = 1000;
const ROWS_PER_MESSAGE: usize = 100;

pub struct Session<'a> {
    connection: Connection,
    work: &'a Work,
}

impl<'a> Session<'a> {
    /// Loads the rows into a temporary table. `timeout` is for logging in, and for each lock.
    pub fn begin(address: &Address, timeout: Duration, work: &'a Work) -> Result<Self, Error> {
        let mut connection = Connection::open(address, timeout)?;
        connection.stream.socket.set_timeout(None)?;
        let milliseconds = timeout.as_millis().clamp(1, i32::MAX as u128).to_string();
        let own = [("lock_timeout", milliseconds.as_str()), ("jit", "off")];
        let settings = own
            .into_iter()
            .chain(PINNED_LATER)
            .chain(address.search_path.as_deref().map(|path| ("search_path", path)));
        let calls = settings.map(|(name, value)| {
            format!("pg_catalog.set_config('{name}', {}, true)", escape_literal(value))
        });
        connection.execute(&format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT {}",
            Vec::from_iter(calls).join(", ")
        ))?;
        connection.execute(sql::CREATE)?;

        connection.send(&[Message::query(sql::COPY.as_bytes())])?;
        while Reply::of(&connection.expect()?) != Reply::CopyIn {}
        for (part, (table, rows)) in work.iter().enumerate() {
            let is_told_by_xid = table.key.is_empty()
                && rows.iter().flat_map(|row| &row.now).flatten().any(Cell::is_hidden);
            let mut lines = rows
                .iter()
                .enumerate()
                .map(|(number, row)| line(part, number, row, is_told_by_xid));
            while let text @ [_, ..] =
                String::from_iter(lines.by_ref().take(ROWS_PER_MESSAGE)).as_bytes()
            {
                connection.send(&[Message::new(b'd', &[text])])?;
            }
        }
        connection.send(&[Message::new(b'c', &[])])?;
        connection.rows()?;
        Ok(Self { connection, work })
    }

    /// Finds each row, and returns the first of those that are not as the action left them, and how many there are.
    pub fn conflicts(&mut self, locks: bool) -> Result<(Vec<Conflict>, u64), Error> {
        self.connection.execute(&sql::find_rows(self.work, locks))?;
        let rows = self.connection.execute(&format!("{} LIMIT {MAX_CONFLICTS}", sql::CONFLICTS))?;
        let number =
            |row: &[Option<String>], at: usize| row.get(at)?.as_ref()?.parse::<usize>().ok();
        let conflict = |found: &Vec<Option<String>>| {
            let (table, rows) = self.work.get(number(found, 0)?)?;
            let why = match number(found, 2)? {
                0 if table.key.is_empty() => "has been changed or deleted",
                0 => "has been deleted",
                1 => "has been changed",
                _ => "has its old key taken by another row",
            };
            Some(Conflict { row: rows.get(number(found, 1)?)?.subject(table), why })
        };
        let count = rows.first().and_then(|row| number(row, 3)).unwrap_or(rows.len());
        Ok((rows.iter().filter_map(conflict).collect(), count as u64))
    }

    /// Call it once `conflicts` has locked the rows, and found none.
    pub fn restore(&mut self, switches_triggers_off: bool) -> Result<(), Error> {
        if switches_triggers_off {
            // A row that a policy hides would pass for one that is not there.
            self.connection.execute(
                "SET LOCAL session_replication_role = replica; SET LOCAL row_security = off",
            )?;
        }
        self.connection.execute(&sql::restore(self.work, switches_triggers_off)).map(drop)
    }

    pub fn commit(mut self) -> Result<(), Error> {
        self.connection.execute("COMMIT").map(drop)
    }
}

/// In COPY's text format, with the columns that [`sql::COPY`] names.
fn line(part: usize, number: usize, row: &NetRow, is_told_by_xid: bool) -> String {
    let image = row.now.as_ref().or(row.was.as_ref()).map_or(&[][..], Vec::as_slice);
    let positions = |is_in: &dyn Fn(usize, &Cell) -> bool| {
        let chosen = image.iter().enumerate().filter(|(at, cell)| is_in(*at, cell));
        format!("{{{}}}", Vec::from_iter(chosen.map(|(at, _)| (at + 1).to_string())).join(","))
    };
    // A value that cannot be compared may be overwritten only if nobody has written the row since.
    let needs_xid = is_told_by_xid
        || image.iter().enumerate().any(|(at, cell)| cell.is_hidden() && row.changes(at));
    let xid = if needs_xid { (row.xid.unwrap_or(0) as u32).to_string() } else { "\\N".to_owned() };
    let [was, now] =
        [&row.was, &row.now].map(|image| image.as_ref().map_or("\\N".to_owned(), as_array));
    let (hidden, changed) =
        (positions(&|_, cell| cell.is_hidden()), positions(&|at, _| row.changes(at)));
    format!("{part}\t{number}\t{was}\t{now}\t{hidden}\t{changed}\t{xid}\n")
}

fn as_array(image: &Image) -> String {
    let element = |cell: &Cell| match cell {
        Cell::Text(text) if !cell.is_masked() => {
            format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
        }
        _ => "NULL".to_owned(),
    };
    let array = format!("{{{}}}", Vec::from_iter(image.iter().map(element)).join(","));
    array.replace('\\', "\\\\").replace('\n', "\\n").replace('\r', "\\r").replace('\t', "\\t")
}
