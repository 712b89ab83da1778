//! The queries of the `postgres` capability.

use crate::connection::{Rows, pins, text};
use crate::{Address, Connection, Error, lexer};
use attestor_sandbox::Database;
use attestor_sandbox::api::{Problem, Query};
use attestor_sandbox::lock;
use std::sync::Mutex;
use std::time::Duration;

const SETTINGS: &[&str] = &["search_path", "TimeZone", "DateStyle", "IntervalStyle"];

pub struct Reader {
    address: Address,
    timeout: Duration,
    idle: Mutex<Vec<Connection>>,
}

impl Reader {
    pub fn new(address: Address, timeout: Duration) -> Self {
        Self { address, timeout, idle: Mutex::default() }
    }

    fn run(
        &self,
        connection: Option<Connection>,
        query: &Query,
        timeout: Duration,
    ) -> Result<Rows, Error> {
        let mut connection =
            connection.map_or_else(|| Connection::open(&self.address, timeout), Ok)?;
        connection.stream.socket.set_timeout(Some(timeout))?;
        // The SELECT takes the snapshot, after which the transaction cannot be made writable.
        let milliseconds = timeout.as_millis().clamp(1, i32::MAX as u128);
        connection.execute(&format!(
            "BEGIN READ ONLY; SET LOCAL statement_timeout = {milliseconds}; {} SELECT",
            pins("LOCAL")
        ))?;
        let mut settings = query.settings.iter();
        let set = settings.try_for_each(|(name, value)| {
            connection
                .query("SELECT pg_catalog.set_config($1, $2, true)", &[text(name), text(value)])
                .map(drop)
        });
        let rows = set.and_then(|()| connection.query(&query.sql, &query.parameters));
        let is_in_step = rows.as_ref().err().is_none_or(|error| error.sqlstate().is_some());
        if is_in_step
            && connection.execute("ROLLBACK; SELECT pg_catalog.pg_advisory_unlock_all()").is_ok()
        {
            lock(&self.idle).push(connection);
        }
        rows
    }
}

impl Database for Reader {
    fn select(&self, query: &Query, budget: Duration) -> Result<Rows, Problem> {
        let first = lexer::split(query.sql.as_bytes(), true)
            .and_then(|all| all.first()?.words.first().cloned());
        if !matches!(first.as_deref(), Some("SELECT" | "WITH"))
            || query.settings.iter().any(|(name, _)| !SETTINGS.contains(&name.as_str()))
        {
            let message =
                format!("a connector may only SELECT, and set only {}", SETTINGS.join(", "));
            return Err(Problem { code: "denied".to_owned(), message });
        }
        let timeout = self.timeout.min(budget);
        let kept = lock(&self.idle).pop();
        let was_kept = kept.is_some();
        Ok(match self.run(kept, query, timeout) {
            // The server may have closed the connection while it was idle.
            Err(error)
                if was_kept
                    && (matches!(error, Error::Io(_))
                        || error.sqlstate().is_some_and(|it| it.starts_with("57P"))) =>
            {
                self.run(None, query, timeout)
            }
            result => result,
        }?)
    }
}
