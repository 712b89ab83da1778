//! Reads an action's transactions from a logical replication slot.
//!
//! The slot exists before the action begins, and is read up to a fence once it has ended. Delivery
//! is in commit order, so what has not come by then did not commit.

use crate::binding::PREFIX;
use crate::log_follower::Spool;
use crate::pgoutput::Collector;
use crate::shared_slot::{Share, SharedSlot};
use crate::slots::{Patience, unavailable};
use crate::{Binding, CHANGES_PUBLICATION, INSERTS_PUBLICATION, LogSource, format_lsn, parse_lsn};
use attestor_common::random_hex;
use attestor_pg_wire::{
    Connection, Error, Fields, Message, Reply, escape_identifier, escape_literal,
};
use attestor_sandbox::api::{BoundActivity, Problem, Statement};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(10);

/// Where in a durable slot an action begins. A stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Position {
    pub slot: String,
    pub lsn: u64,
    /// The cluster's identifier and timeline. A position means nothing in another.
    history: String,
}

enum Slot {
    /// It is read all along, for the markers with this key.
    Temporary(Arc<SharedSlot>, Arc<Spool>, String),
    Durable(Position),
    Unavailable(Problem),
}

pub struct ChangeLog {
    source: LogSource,
    slot: Slot,
    beside: Option<Arc<SharedSlot>>,
    /// How far the slot may be advanced once the action's deed is durable.
    pub read_to: Option<u64>,
}

pub(crate) fn problem(code: &str, message: impl Into<String>) -> Problem {
    Problem { code: code.to_owned(), message: message.into() }
}

pub(crate) fn timed_out() -> Problem {
    problem("log_behind", "it had not caught up within `l2_timeout`")
}

impl ChangeLog {
    /// Call it before the action, with its `sql` if that is known. If the log cannot be had, `collect` says why.
    pub fn open(source: LogSource, durable: Option<&str>, sql: Option<&str>) -> Self {
        let slot = source.prepared_database().and_then(|mut database| {
            let patience = source.patience(&mut database, sql);
            let Some(slot) = durable else {
                let (connection, name) = source.temporary_slot(&mut database, patience)?;
                let key = random_hex().map_err(|error| unavailable(error.into()))?;
                let (slot, spool) = SharedSlot::reading(source.clone(), connection, name, &key)?;
                return Ok(Slot::Temporary(slot, spool, key));
            };
            make_durable_slot(&source, &mut database, slot, patience)?;
            position_in(slot, &mut database, source.timeout).map(Slot::Durable).map_err(unavailable)
        });
        let slot =
            slot.unwrap_or_else(|slot| Slot::Unavailable(problem("log_unavailable", slot.message)));
        Self { source, slot, beside: None, read_to: None }
    }

    /// For a later look.
    pub fn resume(source: LogSource, position: Position) -> Self {
        Self { source, slot: Slot::Durable(position), beside: None, read_to: None }
    }

    /// The key for the action's markers, and its share of a log that is read while it runs.
    /// A durable slot has one reader at a time, so it needs a temporary one beside it.
    pub(crate) fn follow(&mut self) -> Result<(String, Share), Error> {
        let key = random_hex()?;
        Ok(match &self.slot {
            Slot::Temporary(_, spool, key) => (key.clone(), Ok(Arc::clone(spool))),
            Slot::Unavailable(problem) => (key, Err(problem.clone())),
            Slot::Durable(_) => {
                let slot = self.beside.insert(SharedSlot::new(self.source.clone()));
                let share = slot.share(&key, self.source.streams);
                (key, share)
            }
        })
    }

    pub fn position(&self) -> Option<&Position> {
        match &self.slot {
            Slot::Durable(position) => Some(position),
            _ => None,
        }
    }

    pub fn require_available(&self) -> Result<(), Problem> {
        if let Slot::Unavailable(problem) = &self.slot { Err(problem.clone()) } else { Ok(()) }
    }

    /// What the bound statements committed, or why that is not known. `scrub` is applied to each value.
    pub fn collect(
        &mut self,
        binding: &Binding,
        deadline: Instant,
        scrub: &dyn Fn(&str) -> String,
    ) -> BoundActivity {
        let read = self.read(binding, deadline, scrub);
        let may_arrive = self.position().is_some()
            && read.as_ref().is_err_and(|problem| problem.code == "log_behind");
        BoundActivity { may_arrive, ..binding.activity(read) }
    }

    fn read(
        &mut self,
        binding: &Binding,
        deadline: Instant,
        scrub: &dyn Fn(&str) -> String,
    ) -> Result<Vec<Statement>, Problem> {
        self.beside = None;
        let position = match &self.slot {
            Slot::Unavailable(problem) => {
                return binding.without_log().ok_or_else(|| problem.clone());
            }
            Slot::Temporary(slot, spool, key) => {
                return slot.read(&Ok(Arc::clone(spool)), binding, key, None, scrub);
            }
            Slot::Durable(position) => position,
        };
        let failed = |error: Error| match error {
            Error::Timeout => timed_out(),
            // These say that the slot, its log or the publication is gone for good.
            error if !matches!(error.sqlstate(), Some("42704" | "55000" | "58P01")) => {
                problem("log_behind", error.to_string())
            }
            error => problem("log_lost", error.to_string()),
        };
        let mut database = self.source.connect(&self.source.database).map_err(failed)?;
        let fence = emit_fence(&mut database, binding, "", deadline, failed)?;

        let mut stream = self.own(position, &mut database, deadline).map_err(failed)?;
        // Asked only now that nobody else can move the slot.
        let confirmed = confirmed(&mut database, &position.slot).map_err(failed)?;
        let is_whole = confirmed.is_some_and(|lsn| lsn <= position.lsn);
        if !is_whole || history(&mut database).map_err(failed)? != position.history {
            let why =
                format!("the slot {} no longer holds the start of this action", position.slot);
            return Err(problem("log_lost", why));
        }
        let mut collector = Collector::new(binding, &fence, scrub);
        stream_to_fence(&mut stream, &mut collector, deadline, self.source.timeout)
            .map_err(failed)?;
        self.read_to = collector.fence_end.filter(|_| !collector.ambiguous);
        collector.finish()
    }

    /// A slot has one owner at a time, so this waits its turn.
    fn own(
        &self,
        position: &Position,
        database: &mut Connection,
        deadline: Instant,
    ) -> Result<Connection, Error> {
        loop {
            let for_turn = deadline.saturating_duration_since(Instant::now());
            let patience = Patience { for_turn, for_others: Duration::ZERO, is_shared: false };
            let mut connection = self.source.take_turn(database, false, patience)?;
            match start(&mut connection, &position.slot, position.lsn, false) {
                Err(error) if error.sqlstate() == Some("55006") => {
                    (0..5).try_for_each(|_| pause(deadline))?
                }
                started => return started.map(|()| connection),
            }
        }
    }

    /// Lets the server forget the log before `lsn`. If the slot is busy, the next action does it.
    pub fn acknowledge(&self, lsn: u64) {
        let advance = |position: &Position| {
            let (slot, lsn) = (escape_literal(&position.slot), format_lsn(lsn));
            self.source
                .connect(&self.source.replication)?
                .execute(&format!("SELECT pg_catalog.pg_replication_slot_advance({slot}, '{lsn}')"))
        };
        self.position().map(advance);
    }
}

/// A slot that exists keeps the log by itself, even if nothing can replicate just now.
fn make_durable_slot(
    source: &LogSource,
    database: &mut Connection,
    slot: &str,
    patience: Patience,
) -> Result<(), Problem> {
    if confirmed(database, slot).map_err(unavailable)?.is_some() {
        return Ok(());
    }
    let mut sender = source.take_turn(database, true, patience).map_err(unavailable)?;
    match source.create_slot(&mut sender, database, slot, "", patience) {
        // Another process has just made it.
        Err(problem) if problem.code == "42710" => Ok(()),
        made => made,
    }
}

fn position_in(
    slot: &str,
    database: &mut Connection,
    timeout: Duration,
) -> Result<Position, Error> {
    let history = history(database)?;
    // Another process may still be making it.
    let deadline = Instant::now() + timeout;
    while confirmed(database, slot)?.is_none() {
        pause(deadline)?;
    }
    let flushed = database.value("SELECT pg_catalog.pg_current_wal_flush_lsn()")?;
    let lsn = flushed.as_deref().and_then(parse_lsn).max(confirmed(database, slot)?).unwrap_or(0);
    Ok(Position { slot: slot.to_owned(), lsn, history })
}

fn history(database: &mut Connection) -> Result<String, Error> {
    let query = "SELECT system_identifier || '/' || left(pg_walfile_name(pg_current_wal_lsn()), 8) FROM pg_control_system()";
    Ok(database.value(query)?.unwrap_or_default())
}

fn confirmed(database: &mut Connection, slot: &str) -> Result<Option<u64>, Error> {
    let query = format!(
        "SELECT confirmed_flush_lsn FROM pg_catalog.pg_replication_slots WHERE slot_name = {}",
        escape_literal(slot)
    );
    Ok(database.value(&query)?.as_deref().and_then(parse_lsn))
}

/// Waits for the bound transactions to end, and then writes a message that the log will have after them all.
pub(crate) fn emit_fence(
    database: &mut Connection,
    binding: &Binding,
    key: &str,
    deadline: Instant,
    failed: impl Fn(Error) -> Problem,
) -> Result<String, Problem> {
    while !has_settled(database, binding).map_err(&failed)? {
        pause(deadline).map_err(|_| {
            problem("log_behind", "a transaction was still running when `l2_timeout` passed")
        })?;
    }
    let fence = key.to_owned() + &random_hex().map_err(|error| failed(error.into()))?;
    database.execute(&message_sql(&fence)).map_err(failed)?;
    Ok(fence)
}

/// A transaction that writes only this message to the log.
pub(crate) fn message_sql(text: &str) -> String {
    let emit =
        format!("SELECT pg_catalog.pg_logical_emit_message(true, '{PREFIX}', '{text}'::text)");
    format!("BEGIN READ WRITE; SET LOCAL synchronous_commit = local; {emit}; COMMIT")
}

/// A fence says nothing of a transaction that is still running.
fn has_settled(database: &mut Connection, binding: &Binding) -> Result<bool, Error> {
    let xids: Vec<_> =
        binding.markers.values().filter_map(|marker| Some(marker.at?.0.to_string())).collect();
    let pids: Vec<_> = binding.lost_backends.iter().map(u32::to_string).collect();
    // Each running or prepared transaction holds a lock on its own id. An id that a crash took back holds none.
    let running = format!(
        "SELECT EXISTS (SELECT FROM pg_catalog.pg_locks WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock' AND granted
                        AND transactionid::text::bigint IN (SELECT x % 4294967296 FROM unnest('{{{}}}'::bigint[]) x))
             OR EXISTS (SELECT FROM pg_catalog.pg_stat_activity WHERE pid = ANY ('{{{}}}'::bigint[]))",
        xids.join(","),
        pids.join(",")
    );
    Ok(database.value(&running)?.as_deref() == Some("f"))
}

/// If it `streams`, an open transaction comes as soon as it is past the least that the server will keep.
pub(crate) fn start(
    connection: &mut Connection,
    slot: &str,
    lsn: u64,
    streams: bool,
) -> Result<(), Error> {
    if streams {
        connection.execute("SET logical_decoding_work_mem = '64kB'")?;
    }
    let version = if streams { "'2', streaming 'on'" } else { "'1'" };
    let options = format!(
        "proto_version {version}, publication_names '{INSERTS_PUBLICATION},{CHANGES_PUBLICATION}', messages 'true'"
    );
    let command = format!(
        "START_REPLICATION SLOT {} LOGICAL {} ({options})",
        escape_identifier(slot),
        format_lsn(lsn)
    );
    connection.send(&[Message::query(command.as_bytes())])?;
    while Reply::of(&connection.expect()?) != Reply::CopyBoth {}
    Ok(())
}

fn stream_to_fence(
    stream: &mut Connection,
    collector: &mut Collector,
    mut deadline: Instant,
    timeout: Duration,
) -> Result<(), Error> {
    let mut answered = Instant::now();
    while collector.fence_end.is_none() {
        let now = Instant::now();
        // A log that is busy delivering this very action is not behind.
        if collector.is_in_bound_transaction() {
            deadline = now + timeout;
        }
        if stream.stream.reader.buffer().is_empty() {
            stream
                .stream
                .socket
                .set_timeout(Some(deadline.checked_duration_since(now).ok_or(Error::Timeout)?))?;
        }
        let message = stream.expect()?;
        let mut fields = Fields(&message.body);
        let wants_answer = match (Reply::of(&message), fields.u8()) {
            (Reply::CopyData, Some(b'w')) => {
                let taken = fields.bytes(24).and_then(|_| collector.take(fields.0));
                taken.map(|()| false).ok_or_else(|| {
                    Error::Protocol("the change log holds a message that cannot be read".to_owned())
                })?
            }
            (Reply::CopyData, Some(b'k')) => message.body.last() == Some(&1),
            _ => false,
        };
        if wants_answer || now - answered > Duration::from_secs(1) {
            // Positions of zero keep the connection alive, and acknowledge nothing.
            stream.send(&[Message::new(b'd', &[b"r", &[0; 33]])])?;
            answered = now;
        }
    }
    // Waits for the slot to be let go, so that it can be advanced or taken at once.
    stream.send(&[Message::TERMINATE]).ok();
    stream.stream.socket.set_timeout(Some(Duration::from_millis(200)))?;
    let leaving = Instant::now();
    while stream.receive().is_ok() && leaving.elapsed() < Duration::from_millis(200) {}
    Ok(())
}

fn pause(deadline: Instant) -> Result<(), Error> {
    std::thread::sleep(POLL);
    if Instant::now() < deadline { Ok(()) } else { Err(Error::Timeout) }
}
