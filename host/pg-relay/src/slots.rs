//! Gets a replication slot without stalling the action, and without crowding out the server's standbys.

use crate::change_log::problem;
use crate::{CHANGES_PUBLICATION, INSERTS_PUBLICATION, lexer};
use attestor_common::random_hex;
use attestor_pg_wire::{
    Address, Connection, Error, Message, escape_identifier, escape_literal, pins,
};
use attestor_sandbox::api::Problem;
use std::io::BufRead;
use std::time::{Duration, Instant};

/// A short `l2_timeout` is for the log, and must not make logging in fail.
const MIN_PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(50);

/// A copy must read all the log that its original holds, so past this a new slot is tried first.
const MAX_BYTES_TO_COPY: u64 = 64 << 20;

/// The code of a problem that ends when another client's transaction does.
pub(crate) const BLOCKED: &str = "blocked";

/// The `application_name` of a sender that stays, and whose turn is not worth waiting for.
const SHARED_READER: &str = "attestor standing";

/// Whether two more senders would still be free, whether two slots would, and whether an action is about to give its
/// turn back. A sender of Attestor's that has no slot yet is about to make one.
const ROOM: &str = "
    SELECT (SELECT count(*) FROM pg_catalog.pg_stat_replication) + 3 <= current_setting('max_wal_senders')::int,
      (SELECT count(*) FROM pg_catalog.pg_replication_slots) + (SELECT count(*) FROM pg_catalog.pg_stat_replication WHERE application_name LIKE 'attestor%'
        AND NOT EXISTS (SELECT FROM pg_catalog.pg_replication_slots WHERE active_pid = pid)) + 3 <= current_setting('max_replication_slots')::int,
      EXISTS (SELECT FROM pg_catalog.pg_stat_replication WHERE application_name = 'attestor')";

/// Where a target's change log comes from.
#[derive(Clone)]
pub struct LogSource {
    pub database: Address,
    pub replication: Address,
    /// For the log, and for a turn.
    pub timeout: Duration,
    /// For other clients' transactions, which a new slot must outwait.
    pub slot_timeout: Duration,
    /// For the guard's ruling on a transaction.
    pub hold_timeout: Duration,
    /// Whether the log of open transactions is wanted.
    pub streams: bool,
}

/// How long a slot is waited for.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    pub for_turn: Duration,
    pub for_others: Duration,
    pub is_shared: bool,
}

pub(crate) fn unavailable(error: Error) -> Problem {
    problem("log_unavailable", error.to_string())
}

impl LogSource {
    pub(crate) fn connect(&self, address: &Address) -> Result<Connection, Error> {
        Connection::open(address, self.timeout.max(MIN_PATIENCE))
    }

    /// An action whose `sql` only reads waits for nothing.
    pub(crate) fn patience(&self, database: &mut Connection, sql: Option<&str>) -> Patience {
        let calls_nothing = |sql: &&str| {
            let query = format!(
                "SELECT FROM pg_catalog.pg_proc WHERE oid >= 16384 AND provolatile = 'v' AND strpos(lower({}), lower(proname)) > 0 LIMIT 1",
                escape_literal(sql)
            );
            database.execute(&query).is_ok_and(|rows| rows.is_empty())
        };
        match sql.filter(|sql| lexer::only_selects(sql)).filter(calls_nothing) {
            Some(_) => Patience { for_turn: Duration::ZERO, for_others: POLL, is_shared: false },
            None => {
                Patience { for_turn: self.timeout, for_others: self.slot_timeout, is_shared: false }
            }
        }
    }

    /// A connection to a database whose log can be decoded.
    pub(crate) fn prepared_database(&self) -> Result<Connection, Problem> {
        let mut database = self.connect(&self.database).map_err(unavailable)?;
        // A change that is older than the publication cannot be decoded.
        let obstacle = format!(
            "SELECT CASE WHEN current_setting('wal_level') <> 'logical' THEN 'the server''s wal_level is not logical'
               WHEN count(*) < 2 THEN 'the database has not been prepared by `attestor pg init`' END
             FROM pg_catalog.pg_publication WHERE pubname IN ('{INSERTS_PUBLICATION}', '{CHANGES_PUBLICATION}')"
        );
        match database.value(&obstacle).map_err(unavailable)? {
            Some(why) => Err(problem("log_unavailable", why)),
            None => Ok(database),
        }
    }

    /// The slot goes when its connection does, so nothing is left behind to fill a disk.
    pub(crate) fn temporary_slot(
        &self,
        database: &mut Connection,
        patience: Patience,
    ) -> Result<(Connection, String), Problem> {
        let name = format!("attestor_{}", random_hex().map_err(|error| unavailable(error.into()))?);
        let mut sender = self.take_turn(database, true, patience).map_err(unavailable)?;
        if copy_slot(&mut sender, &name, MAX_BYTES_TO_COPY) {
            return Ok((sender, name));
        }
        match self.create_slot(&mut sender, database, &name, "TEMPORARY", patience) {
            Ok(()) => Ok((sender, name)),
            Err(blocked) if blocked.code == BLOCKED && copy_slot(&mut sender, &name, u64::MAX) => {
                Ok((sender, name))
            }
            Err(problem) => Err(problem),
        }
    }

    /// A replication connection, once it leaves two senders free, and two slots if it `makes_a_slot`.
    pub(crate) fn take_turn(
        &self,
        database: &mut Connection,
        makes_a_slot: bool,
        patience: Patience,
    ) -> Result<Connection, Error> {
        let started = Instant::now();
        let name = if patience.is_shared { SHARED_READER } else { "attestor" };
        loop {
            // One at a time looks for room and takes it.
            database.execute(
                "BEGIN; SELECT pg_catalog.pg_advisory_xact_lock(1635021925, 1936486260)",
            )?;
            let room = Vec::from_iter(
                database.execute(ROOM)?.concat().iter().map(|flag| flag.as_deref() == Some("t")),
            );
            let has_room = matches!(room[..], [true, has_slots, _] if has_slots || !makes_a_slot);
            let parameters = [("replication", "database"), ("application_name", name)];
            let sender = has_room.then(|| {
                Connection::open_pinned(
                    &self.replication,
                    &parameters,
                    self.timeout.max(MIN_PATIENCE),
                )
            });
            database.execute("COMMIT")?;
            if let Some(mut sender) = sender.transpose()? {
                sender.execute(&(pins() + "SET idle_session_timeout = 0"))?;
                return Ok(sender);
            }
            if room.last() != Some(&true) || started.elapsed() >= patience.for_turn {
                return Err(Error::Protocol(
                    "one more reader would leave the server's standbys fewer than two senders or slots; raise max_wal_senders and max_replication_slots".to_owned(),
                ));
            }
            std::thread::sleep(POLL);
        }
    }

    /// Making a slot waits for every open transaction that has written, in any database.
    pub(crate) fn create_slot(
        &self,
        sender: &mut Connection,
        database: &mut Connection,
        name: &str,
        kind: &str,
        patience: Patience,
    ) -> Result<(), Problem> {
        let mut create = || {
            let process = sender.own_process()?.unwrap_or_default();
            // This ends the wait even if this process dies.
            let limit = (patience.for_others + MIN_PATIENCE).as_millis().min(i32::MAX as u128);
            sender.execute(&format!("SET lock_timeout = {limit}"))?;
            let name = escape_identifier(name);
            let command =
                format!("CREATE_REPLICATION_SLOT {name} {kind} LOGICAL pgoutput NOEXPORT_SNAPSHOT");
            sender.send(&[Message::query(command.as_bytes())])?;
            let (mut wait, mut blocker) = (patience.for_others, None);
            let deadline = Instant::now() + wait + self.timeout.max(MIN_PATIENCE);
            while blocker.is_none() && !has_answered(sender, wait)? {
                (wait, blocker) = (POLL, blocker_of(process, database)?);
                (Instant::now() < deadline).then_some(()).ok_or(Error::Timeout)?;
            }
            sender.stream.socket.set_timeout(Some(self.timeout.max(MIN_PATIENCE)))?;
            if blocker.is_some() {
                sender.cancel(&self.replication, MIN_PATIENCE)?;
            }
            match sender.rows() {
                Ok(_) => Ok(None),
                Err(error) => blocker.map(Some).ok_or(error),
            }
        };
        match create() {
            Ok(None) => Ok(()),
            Ok(Some(blocker)) => {
                Err(problem(BLOCKED, format!("a new replication slot must wait for {blocker}")))
            }
            Err(error) => Err(Problem {
                code: error.sqlstate().unwrap_or_default().to_owned(),
                ..unavailable(error)
            }),
        }
    }
}

/// A copy of another action's slot waits for no transaction.
fn copy_slot(sender: &mut Connection, name: &str, max_bytes: u64) -> bool {
    let copy = format!(
        "SELECT pg_catalog.pg_copy_logical_replication_slot(slot_name, {}, true) FROM (SELECT slot_name FROM pg_catalog.pg_replication_slots
           WHERE temporary AND slot_name ^@ 'attestor_' AND database = current_database() AND confirmed_flush_lsn IS NOT NULL
             AND pg_catalog.pg_current_wal_lsn() - restart_lsn <= {max_bytes} ORDER BY confirmed_flush_lsn DESC LIMIT 1) newest",
        escape_literal(name)
    );
    sender.execute(&copy).is_ok_and(|rows| !rows.is_empty())
}

fn has_answered(connection: &mut Connection, wait: Duration) -> Result<bool, Error> {
    connection.stream.socket.set_timeout(Some(wait))?;
    match connection.stream.reader.fill_buf().map_err(Error::from) {
        Ok(_) => Ok(true),
        Err(Error::Timeout) => Ok(false),
        Err(error) => Err(error),
    }
}

fn blocker_of(process: u32, database: &mut Connection) -> Result<Option<String>, Error> {
    database.value(&format!(
        "SELECT CASE blocker WHEN 0 THEN 'a prepared transaction' ELSE concat('the open transaction of process ', blocker,
           ' (role ' || usename || ', database ' || datname || coalesce(', application ' || nullif(application_name, ''), '') || ')') END
         FROM unnest(pg_catalog.pg_blocking_pids({process})) blocker LEFT JOIN pg_catalog.pg_stat_activity ON pid = blocker"
    ))
}
