//! The queries of the `postgres` capability.

use attestor_common::lock;
use attestor_pg_relay::{HeldConnection, bound_values, first_word, problem_of};
use attestor_pg_wire::{
    Address, Connection, Error, FIRST_USER_OID, Format, Message, PINNED_LATER, Reply, Rows, lossy,
};
use attestor_sandbox::api::{Parameter, Problem, Query};
use std::sync::Mutex;
use std::time::Duration;

const SETTINGS: &[&str] = &["search_path", "TimeZone", "DateStyle", "IntervalStyle"];

/// On one connection.
const MAX_PREPARED: usize = 32;

const TEXT_OID: u32 = 25;

pub struct Reader {
    address: Address,
    timeout: Duration,
    idle: Mutex<Vec<Session>>,
}

pub struct Selected {
    pub rows: Rows,
    /// The position and name of each result column that is a column of a user's table.
    pub stored_columns: Vec<(usize, String)>,
}

fn columns_of_users(description: &Message) -> Option<Vec<(usize, String)>> {
    let (mut fields, mut all) = (description.fields(), Vec::new());
    for position in 0..fields.u16()?.into() {
        let (name, table) = (lossy(fields.text()?), fields.u32()?);
        // The column's number, its type, size and modifier, and its format.
        fields.bytes(14)?;
        all.extend((table >= FIRST_USER_OID).then_some((position, name)));
    }
    Some(all)
}

struct Session {
    connection: Connection,
    /// The texts, each named by its position. Absent behind a pooler, where a name would not last.
    prepared: Option<Vec<String>>,
}

impl Session {
    fn open(address: &Address, timeout: Duration) -> Result<Self, Error> {
        let mut connection = Connection::open(address, timeout)?;
        Ok(Self { prepared: connection.own_process()?.map(|_| Vec::new()), connection })
    }

    /// The messages that run one statement. If it `recurs`, the server keeps its plan.
    fn statement(
        &mut self,
        sql: &str,
        parameters: &[Parameter],
        recurs: bool,
    ) -> Result<Vec<Message>, Error> {
        let (types, values) = bound_values(sql, parameters)?;
        let key = format!("{types:?}{sql}");
        let prepared = self.prepared.as_mut().filter(|_| recurs);
        let known = prepared.as_ref().and_then(|all| all.iter().position(|known| *known == key));
        let position = known.or_else(|| {
            let all = prepared.filter(|all| all.len() < MAX_PREPARED)?;
            all.push(key);
            Some(all.len() - 1)
        });
        let name = position
            .map(|position| format!("attestor_{position}"))
            .unwrap_or_default()
            .into_bytes();
        let parse = known.is_none().then(|| Message::parse(&name, sql.as_bytes(), &types));
        let bind = Message::bind(b"", &name, &values, Format::Text);
        let describe = (!recurs).then(|| Message::describe_portal(b""));
        Ok(parse.into_iter().chain([bind]).chain(describe).chain([Message::execute(b"")]).collect())
    }

    /// In one round trip. After an error the server skips all up to the Sync, so the query never runs
    /// outside the read-only transaction.
    fn send(&mut self, query: &Query, timeout: Duration) -> Result<(), Error> {
        let milliseconds = timeout.as_millis().clamp(1, i32::MAX as u128).to_string();
        let asked = query.settings.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        // A prepared statement keeps its parameters' types, which is safe with the catalog's tables alone.
        let is_of_catalog = asked.clone().any(|setting| setting == ("search_path", "pg_catalog"));
        let plans = if is_of_catalog { "force_generic_plan" } else { "auto" };
        let own = [
            ("statement_timeout", milliseconds.as_str()),
            ("jit", "off"),
            ("plan_cache_mode", plans),
        ];
        let settings: Vec<_> = own.into_iter().chain(PINNED_LATER).chain(asked).collect();
        let calls: Vec<_> = (1..=settings.len())
            .map(|pair| format!("pg_catalog.set_config(${}, ${}, true)", 2 * pair - 1, 2 * pair))
            .collect();
        let text = |value: &str| Parameter {
            type_oid: TEXT_OID,
            text: Some(value.to_owned()),
            binary: None,
        };
        let values: Vec<_> =
            settings.iter().flat_map(|(name, value)| [text(name), text(value)]).collect();
        let messages = [
            self.statement("BEGIN READ ONLY", &[], true)?,
            // This takes the snapshot, after which the transaction cannot be made writable.
            self.statement(&format!("SELECT {}", calls.join(", ")), &values, true)?,
            self.statement(&query.sql, &query.parameters, is_of_catalog)?,
            vec![
                Message::SYNC,
                Message::query(b"ROLLBACK; SELECT pg_catalog.pg_advisory_unlock_all()"),
            ],
        ];
        self.connection.stream.socket.set_timeout(Some(timeout))?;
        self.connection.send(&messages.concat())
    }
}

impl Reader {
    pub fn new(address: Address, timeout: Duration) -> Self {
        Self { address, timeout, idle: Mutex::default() }
    }

    fn run(
        &self,
        session: Option<Session>,
        query: &Query,
        timeout: Duration,
    ) -> Result<Selected, Error> {
        // The answer to its last ROLLBACK has not been read yet.
        let kept = session.and_then(|mut idle| idle.connection.rows().is_ok().then_some(idle));
        let mut session = kept.map_or_else(|| Session::open(&self.address, timeout), Ok)?;
        session.send(query, timeout)?;
        let mut stored_columns = Vec::new();
        let rows = session.connection.rows_and(|message| {
            if Reply::of(&message) == Reply::RowDescription {
                stored_columns = columns_of_users(&message).unwrap_or_default();
            }
        });
        // After an error, it is not known which names the server has.
        if rows.is_ok() {
            lock(&self.idle).push(session);
        }
        // The first row is that of the settings.
        Ok(Selected { rows: rows?.into_iter().skip(1).collect(), stored_columns })
    }

    /// With `held`, it sees what that transaction does.
    pub fn select(
        &self,
        query: &Query,
        held: Option<&HeldConnection>,
        budget: Duration,
    ) -> Result<Selected, Problem> {
        if !matches!(first_word(&query.sql).as_deref(), Some("SELECT" | "WITH"))
            || query.settings.iter().any(|(name, _)| !SETTINGS.contains(&name.as_str()))
        {
            let message =
                format!("a connector may only SELECT, and set only {}", SETTINGS.join(", "));
            return Err(Problem { code: "denied".to_owned(), message });
        }
        let timeout = self.timeout.min(budget);
        // The query's own comes later, and so wins.
        let path =
            self.address.search_path.iter().map(|path| ("search_path".to_owned(), path.clone()));
        let query =
            &Query { settings: path.chain(query.settings.clone()).collect(), ..query.clone() };
        // Another connection has the plans of the catalog's queries at hand.
        let is_of_catalog = query
            .settings
            .last()
            .is_some_and(|(name, value)| name == "search_path" && value == "pg_catalog");
        if let Some(held) = held.filter(|held| !(held.shares_catalog && is_of_catalog)) {
            let (rows, description) = held.select(query, timeout).map_err(problem_of)?;
            let stored_columns =
                description.as_ref().and_then(columns_of_users).unwrap_or_default();
            return Ok(Selected { rows, stored_columns });
        }
        let kept = lock(&self.idle).pop();
        let was_kept = kept.is_some();
        let result = match self.run(kept, query, timeout) {
            // The server may have closed the connection while it was idle.
            Err(error)
                if was_kept
                    && (matches!(error, Error::Io(_))
                        || error.sqlstate().is_some_and(|code| code.starts_with("57P"))) =>
            {
                self.run(None, query, timeout)
            }
            result => result,
        };
        result.map_err(problem_of)
    }
}
