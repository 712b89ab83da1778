use crate::key::create_private_folder;
use crate::tree::Frontier;
use crate::{Error, KeySource, Signer, View, Writer, schema};
use cap_std::fs::Dir;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};
use std::path::Path;
use std::time::{Duration, Instant};

const FILE: &str = "ledger.sqlite";

/// How long to wait for other processes. Each holds the lock for one commit at a time.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Ledger {
    connection: Connection,
}

impl Ledger {
    /// Opens the ledger in `folder` to read it. `None` if there is none, and then nothing is made.
    pub fn open(folder: &Path) -> Result<Option<Self>, Error> {
        let file = folder.join(FILE);
        if !file.try_exists().map_err(Error::at(&file))? {
            return Ok(None);
        }
        let connection = connect(&file, OpenFlags::empty())?;
        Ok(is_set_up(&connection, &file)?.then_some(Self { connection }))
    }

    /// Opens the ledger in `folder` with its key, and makes both on first use.
    pub fn open_to_append(folder: &Path, key: &KeySource) -> Result<(Self, Signer), Error> {
        let mut ledger = match Self::open(folder)? {
            Some(ledger) => ledger,
            None => Self::create(folder, key)?,
        };
        let signer = Signer::load(key, &ledger.read(|view| view.verifier_key())?)?;
        Ok((ledger, signer))
    }

    fn create(folder: &Path, key: &KeySource) -> Result<Self, Error> {
        let prepare = || {
            create_private_folder(folder)?;
            Dir::open_ambient_dir(folder, cap_std::ambient_authority())?.write(".gitignore", "*\n")
        };
        prepare().map_err(Error::at(folder))?;
        let file = folder.join(FILE);
        let mut connection = connect(&file, OpenFlags::SQLITE_OPEN_CREATE)?;
        use_write_ahead_log(&connection)?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another process may have got here first.
        if !is_set_up(&transaction, &file)? {
            let signer = Signer::create(key)?;
            transaction.execute_batch(schema::TABLES)?;
            let empty = Frontier::load(&View(&transaction), 0)?;
            transaction.execute(
                "INSERT INTO log VALUES (?, ?)",
                (signer.verifier_key(), signer.checkpoint(0, &empty.root())),
            )?;
            transaction.pragma_update(None, "application_id", schema::APPLICATION_ID)?;
            transaction.pragma_update(None, "user_version", schema::VERSION)?;
        }
        transaction.commit()?;
        Ok(Self { connection })
    }

    /// Writes the file anew, so that nothing erased is left in it. False if a reader keeps the old pages alive.
    pub fn scrub(&mut self) -> Result<bool, Error> {
        self.connection.execute_batch("VACUUM")?;
        Ok(!self.connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?)
    }

    /// Reads from one snapshot, while other processes go on appending.
    pub fn read<T, E: From<Error>>(
        &mut self,
        read: impl FnOnce(&View) -> Result<T, E>,
    ) -> Result<T, E> {
        let transaction = self.connection.transaction().map_err(Error::from)?;
        read(&View(&transaction))
    }

    /// Commits all that `write` does, under one new checkpoint, or nothing.
    pub fn append<T, E: From<Error>>(
        &mut self,
        signer: &Signer,
        write: impl FnOnce(&mut Writer) -> Result<T, E>,
    ) -> Result<T, E> {
        let transaction = self
            .connection
            .transaction_with_behavior(TransactionBehavior::Immediate)
            .map_err(Error::from)?;
        let mut writer = Writer::begin(View(&transaction), signer)?;
        let result = write(&mut writer)?;
        writer.sign()?;
        transaction.commit().map_err(Error::from)?;
        Ok(result)
    }
}

fn connect(file: &Path, more: OpenFlags) -> Result<Connection, Error> {
    let connection = Connection::open_with_flags(
        file,
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX | more,
    )?;
    connection.busy_timeout(PATIENCE)?;
    connection.set_prepared_statement_cache_capacity(32);
    connection
        .execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA trusted_schema = OFF",
        )
        .map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => Error::NotALedger(file.to_owned()),
            _ => error.into(),
        })?;
    Ok(connection)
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

fn is_set_up(connection: &Connection, file: &Path) -> Result<bool, Error> {
    let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    match connection.query_row(query, [], |row| <(u32, u32, u32)>::try_from(row))? {
        (0, 0, 0) => Ok(false),
        (schema::APPLICATION_ID, schema::VERSION, _) => Ok(true),
        (schema::APPLICATION_ID, found, _) if found > schema::VERSION => {
            Err(Error::NewerFormat { found, known: schema::VERSION })
        }
        _ => Err(Error::NotALedger(file.to_owned())),
    }
}
