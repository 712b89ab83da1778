//! The ledger as a schema in Postgres, for several hosts.

use crate::ledger::PATIENCE;
use crate::{Error, schema};
use attestor_pg_wire::{
    Address, Argument, BinaryRows, Connection, escape_identifier, escape_literal,
};
use std::time::Duration;

const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);

/// A host that freezes while it holds the lock is cut off after this.
const MAX_IDLE_WHILE_WRITING: &str = "'60s'";

#[derive(Clone)]
pub struct Shared {
    pub address: Address,
    pub schema: String,
}

/// All its settings are a transaction's, so it works behind a pooler.
pub(crate) struct Postgres {
    place: Shared,
    /// Absent once it has broken, until the next transaction.
    connection: Option<Connection>,
}

impl Postgres {
    pub fn new(place: &Shared) -> Self {
        Self { place: place.clone(), connection: None }
    }

    pub fn begin(&mut self, mode: &str, then: &str) -> Result<(), Error> {
        let script = format!(
            "BEGIN {mode}; SET LOCAL search_path = {}; {then}",
            escape_identifier(&self.place.schema)
        );
        // The server may have restarted since the last transaction.
        if self.connection.is_some() && self.run(&script).is_ok() {
            return Ok(());
        }
        let connection = Connection::open(&self.place.address, LOGIN_TIMEOUT)
            .and_then(|it| it.waiting(PATIENCE + LOGIN_TIMEOUT));
        self.connection = Some(connection.map_err(|error| self.failed(&error))?);
        self.run(&script).inspect_err(|_| self.connection = None)
    }

    /// The lock is not on a table, so that it also covers making the tables.
    pub fn begin_writing(&mut self) -> Result<(), Error> {
        let then = format!(
            "SET LOCAL lock_timeout = {}; SET LOCAL idle_in_transaction_session_timeout = {MAX_IDLE_WHILE_WRITING};
             SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
             SELECT pg_advisory_xact_lock({}, ('x' || md5({}))::bit(32)::int)",
            PATIENCE.as_millis(), schema::APPLICATION_ID, escape_literal(&self.place.schema)
        );
        self.begin("ISOLATION LEVEL READ COMMITTED READ WRITE", &then)
    }

    pub fn run(&mut self, script: &str) -> Result<(), Error> {
        self.on_connection(|it| it.execute(script).map(drop))
    }

    pub fn query(&mut self, sql: &str, arguments: &[Argument]) -> Result<(BinaryRows, u64), Error> {
        self.on_connection(|it| it.query_binary(sql, arguments))
    }

    fn on_connection<T>(
        &mut self,
        work: impl FnOnce(&mut Connection) -> Result<T, attestor_pg_wire::Error>,
    ) -> Result<T, Error> {
        let broken = || attestor_pg_wire::Error::Protocol("the connection was lost".to_owned());
        let result = self.connection.as_mut().ok_or_else(broken).and_then(work);
        // Closing it also ends the transaction, so a COMMIT can never seem to succeed after an error.
        result.inspect_err(|_| self.connection = None).map_err(|error| self.failed(&error))
    }

    fn failed(&self, error: &attestor_pg_wire::Error) -> Error {
        Error::Database(format!("{}: {error}", self.place.address.origin()))
    }

    /// `None` if it has no tables yet. Call it in a transaction.
    pub fn version(&mut self) -> Result<Option<u32>, Error> {
        let marked =
            "SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'attestor_format'";
        if self.query(marked, &[self.place.schema.clone().as_str().into()])?.0.is_empty() {
            return Ok(None);
        }
        let version = self.on_connection(|it| it.value("SELECT version FROM attestor_format"))?;
        match version.and_then(|it| it.parse().ok()) {
            Some(version @ 1..) => Ok(Some(version)),
            _ => Err(Error::Damaged("it names no format version".to_owned())),
        }
    }

    pub fn create_schema(&mut self) -> Result<(), Error> {
        let encoding =
            self.on_connection(|it| it.value("SHOW server_encoding"))?.unwrap_or_default();
        if !["UTF8", "SQL_ASCII"].contains(&encoding.as_str()) {
            return Err(Error::Database(format!(
                "the database's encoding is {encoding}, and must be UTF8"
            )));
        }
        let name = self.place.schema.clone();
        // Even `IF NOT EXISTS` needs a right that the owner of a ready-made schema may lack.
        if self
            .query("SELECT FROM pg_namespace WHERE nspname = $1", &[name.as_str().into()])?
            .0
            .is_empty()
        {
            self.run(&format!("CREATE SCHEMA {}", escape_identifier(&name)))?;
        }
        self.run("CREATE TABLE attestor_format AS SELECT 0 AS version")
    }

    /// `sql` is in SQLite's dialect.
    pub fn change_format(&mut self, sql: &str, version: u32) -> Result<(), Error> {
        let words = [
            ("INTEGER", "bigint"),
            ("BLOB", "bytea"),
            ("TEXT", "text COLLATE \"C\""),
            (" STRICT", ""),
            (", WITHOUT ROWID", ""),
        ];
        let sql = words.iter().fold(sql.to_owned(), |sql, (from, to)| sql.replace(from, to));
        self.run(&format!("{sql}; UPDATE attestor_format SET version = {version}"))
    }
}
