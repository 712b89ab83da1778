//! Connections for what cannot be asked on a client's own, while that waits before its COMMIT.

use crate::LogSource;
use crate::change_log::message_sql;
use attestor_common::lock;
use attestor_pg_wire::{Address, Connection, Error};
use std::sync::Mutex;
use std::time::Duration;

/// Each busy client needs one for each commit, and a login costs more than several of those.
const MAX_IDLE: usize = 16;
/// As clients leave, the idle ones go down to this many.
const MIN_IDLE: usize = 2;

pub(crate) struct SideConnections {
    /// Around any pooler first, since the clients that wait may hold all of its connections.
    addresses: Mutex<[Address; 2]>,
    timeout: Duration,
    idle: Mutex<Vec<Connection>>,
}

impl SideConnections {
    pub fn new(source: &LogSource, timeout: Duration) -> Self {
        let addresses = [source.replication.as_user_of(&source.database), source.database.clone()];
        Self { addresses: Mutex::new(addresses), timeout, idle: Mutex::default() }
    }

    /// Runs `first` on a connection, and hands that over. An idle one may have been closed by the server.
    pub fn take<T>(
        &self,
        first: impl Fn(&mut Connection) -> Result<T, Error>,
    ) -> Result<(Connection, T), Error> {
        let run = |mut connection| first(&mut connection).map(|answer| (connection, answer));
        let idle = lock(&self.idle).pop();
        match idle.map(run) {
            Some(Ok(answered)) => Ok(answered),
            _ => run(self.open()?),
        }
    }

    fn open(&self) -> Result<Connection, Error> {
        let [first, second] = lock(&self.addresses).clone();
        Connection::open(&first, self.timeout).or_else(|_| {
            let connection = Connection::open(&second, self.timeout)?;
            *lock(&self.addresses) = [second, first];
            Ok(connection)
        })
    }

    /// Where one has been closed by the server, so have the others.
    pub fn forget_idle(&self) {
        lock(&self.idle).clear();
    }

    pub fn client_left(&self) {
        let mut idle = lock(&self.idle);
        let kept = idle.len().saturating_sub(1).max(MIN_IDLE);
        idle.truncate(kept);
    }

    /// It must be in no transaction.
    pub fn give_back(&self, connection: Connection) {
        let mut idle = lock(&self.idle);
        if idle.len() < MAX_IDLE {
            idle.push(connection);
        }
    }

    pub fn execute(&self, sql: &str) -> Result<attestor_pg_wire::Rows, Error> {
        let (connection, rows) = self.take(|connection| connection.execute(sql))?;
        self.give_back(connection);
        Ok(rows)
    }

    /// The log is read only as far as it has been flushed, which any commit brings about.
    pub fn flush_log(&self) -> Result<(), Error> {
        self.execute(&message_sql("")).map(drop)
    }
}
