//! The ledger as one file.

use crate::fork::Counted;
use crate::ledger::PATIENCE;
use crate::{Error, schema};
use attestor_common::create_private_folder;
use attestor_pg_wire::{Argument, BinaryRows};
use cap_std::fs::Dir;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::types::ValueRef;
use rusqlite::{ErrorCode, OpenFlags};
use std::path::Path;
use std::time::{Duration, Instant};

const FILE: &str = "ledger.sqlite";

pub(crate) struct Connection {
    inner: rusqlite::Connection,
    /// Dropped only once the connection is closed.
    _counted: Counted,
}

impl std::ops::Deref for Connection {
    type Target = rusqlite::Connection;

    fn deref(&self) -> &Self::Target {
        &self.inner
    }
}

/// `None` if there is none, and then nothing is made.
pub(crate) fn open(folder: &Path) -> Result<Option<Connection>, Error> {
    let file = folder.join(FILE);
    if !file.try_exists().map_err(Error::at(&file))? {
        return Ok(None);
    }
    // Where no index of the write-ahead log can be made, a file that has no such log can still be read.
    let is_frozen = is_read_only(folder) && !folder.join(format!("{FILE}-wal")).exists();
    let connection =
        if is_frozen { connect_frozen(&file)? } else { connect(&file, OpenFlags::empty())? };
    Ok(version(&connection, folder)?.map(|_| connection))
}

/// Makes the file if need be, with no tables yet.
pub(crate) fn create(folder: &Path) -> Result<Connection, Error> {
    let prepare = || {
        create_private_folder(folder)?;
        Dir::open_ambient_dir(folder, cap_std::ambient_authority())?.write(".gitignore", "*\n")
    };
    prepare().map_err(Error::at(folder))?;
    let connection = connect(&folder.join(FILE), OpenFlags::SQLITE_OPEN_CREATE)?;
    use_write_ahead_log(&connection).map(|()| connection)
}

pub(crate) fn change_format(connection: &Connection, sql: &str, version: u32) -> Result<(), Error> {
    connection.execute_batch(sql)?;
    connection.pragma_update(None, "application_id", schema::APPLICATION_ID)?;
    Ok(connection.pragma_update(None, "user_version", version)?)
}

/// Writes the file anew. False if a reader keeps the old pages alive.
pub(crate) fn vacuum(connection: &Connection) -> Result<bool, Error> {
    connection.execute_batch("VACUUM")?;
    Ok(!connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?)
}

pub(crate) fn query(
    connection: &Connection,
    sql: &str,
    arguments: &[Argument],
) -> Result<(BinaryRows, u64), Error> {
    let arguments = arguments.iter().map(|it| match *it {
        Argument::Number(number) => number.map_or(ValueRef::Null, ValueRef::Integer),
        Argument::Text(text) => text.map_or(ValueRef::Null, |it| ValueRef::Text(it.as_bytes())),
        Argument::Bytes(bytes) => ValueRef::Blob(bytes),
    });
    let mut statement = connection.prepare_cached(sql)?;
    let columns = statement.column_count();
    let bytes = |value: ValueRef| match value {
        ValueRef::Integer(number) => Some(number.to_be_bytes().to_vec()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(bytes.to_vec()),
        ValueRef::Null | ValueRef::Real(_) => None,
    };
    let rows = statement.query_map(rusqlite::params_from_iter(arguments), |row| {
        (0..columns).map(|it| row.get_ref(it).map(bytes)).collect()
    })?;
    Ok((rows.collect::<Result<_, _>>()?, connection.changes()))
}

fn connect(file: &Path, more: OpenFlags) -> Result<Connection, Error> {
    let _counted = Counted::new()?;
    let connection = rusqlite::Connection::open_with_flags(
        file,
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX | more,
    )?;
    connection.busy_timeout(PATIENCE)?;
    connection.set_prepared_statement_cache_capacity(64);
    connection
        .execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA trusted_schema = OFF",
        )
        .map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => Error::NotALedger(file.to_owned()),
            _ => error.into(),
        })?;
    Ok(Connection { inner: connection, _counted })
}

pub(crate) fn is_read_only(folder: &Path) -> bool {
    use rustix::io::Errno;
    matches!(
        rustix::fs::access(folder, rustix::fs::Access::WRITE_OK),
        Err(Errno::ROFS | Errno::ACCESS)
    )
}

/// It takes no lock. Should the file change after all, what was read does not verify.
fn connect_frozen(file: &Path) -> Result<Connection, Error> {
    let path = percent_encode(file.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    connect(Path::new(&format!("file:{path}?immutable=1")), OpenFlags::SQLITE_OPEN_URI)
}

/// SQLite does not wait for the lock that this switch needs, so processes that start together must.
fn use_write_ahead_log(connection: &Connection) -> Result<(), Error> {
    let started = Instant::now();
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && started.elapsed() < PATIENCE =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            result => return Ok(result?),
        }
    }
}

/// `None` if it has no tables yet.
pub(crate) fn version(connection: &Connection, folder: &Path) -> Result<Option<u32>, Error> {
    let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    match connection.query_row(query, [], |row| <(u32, u32, u32)>::try_from(row))? {
        (0, 0, 0) => Ok(None),
        (schema::APPLICATION_ID, version @ 1.., _) => Ok(Some(version)),
        _ => Err(Error::NotALedger(folder.join(FILE))),
    }
}
