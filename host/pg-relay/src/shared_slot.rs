//! Keeps one temporary slot open and read, for a process that sees many actions.

use crate::change_log::{emit_fence, problem, start, timed_out};
use crate::log_follower::{LogFollower, Spool};
use crate::slots::{BLOCKED, Patience, unavailable};
use crate::{Binding, LogSource};
use attestor_common::lock;
use attestor_pg_wire::{Connection, Error, Socket, escape_literal};
use attestor_sandbox::api::{Problem, Statement};
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

/// How long the first try waits for other clients. Reads wait for that one alone.
const FIRST_TRY: Duration = Duration::from_millis(100);
const LATER_TRY: Duration = Duration::from_secs(10);

/// A commit reaches the log well within this. Past it, a fence settles the matter.
const USUAL_LAG: Duration = Duration::from_millis(100);

/// A slot holds the log back to the oldest open transaction. Past this it is given up, so that no disk fills.
const MAX_HELD_BYTES: u64 = 1 << 30;

pub(crate) struct SharedSlot {
    pub source: LogSource,
    state: Mutex<State>,
    changed: Condvar,
    /// Of the stream that is being read.
    socket: Mutex<Option<Socket>>,
}

enum State {
    Starting,
    /// Since when, and by whom.
    Blocked(Instant, Problem),
    Reading(Arc<LogFollower>),
    /// The next action tries again.
    Down(Problem),
}

/// An action's share of the log, or why it has none.
pub(crate) type Share = Result<Arc<Spool>, Problem>;

impl SharedSlot {
    pub fn new(source: LogSource) -> Arc<Self> {
        let state = Mutex::new(State::Down(problem("log_unavailable", "it has not been opened")));
        Arc::new(Self { source, state, changed: Condvar::new(), socket: Mutex::default() })
    }

    /// For one action, which has made the slot `name` on `stream`.
    pub fn reading(
        source: LogSource,
        mut stream: Connection,
        name: String,
        key: &str,
    ) -> Result<(Arc<Self>, Arc<Spool>), Problem> {
        start(&mut stream, &name, 0, source.streams).map_err(unavailable)?;
        let (slot, log) = (Self::new(source), Arc::new(LogFollower::open()));
        let spool = log.spool(key).ok_or_else(|| problem("log_unavailable", "it ended at once"))?;
        let weak = Arc::downgrade(&slot);
        std::thread::spawn(move || follow(&weak, &log, stream, &name));
        Ok((slot, spool))
    }

    /// The transactions with this key, from now on. Only a write waits for other clients, until `slot_timeout` into their blocking.
    pub fn share(self: &Arc<Self>, key: &str, is_for_write: bool) -> Share {
        let mut state = lock(&self.state);
        if let State::Reading(log) = &*state
            && let Some(spool) = log.spool(key)
        {
            return Ok(spool);
        }
        if matches!(*state, State::Down(_) | State::Reading(_)) {
            *state = State::Starting;
            let slot = Arc::downgrade(self);
            std::thread::spawn(move || keep(&slot));
        }
        let started = Instant::now();
        loop {
            let (limit, since, problem) = match &*state {
                State::Reading(log) => {
                    return log
                        .spool(key)
                        .ok_or_else(|| problem("log_unavailable", "it ended at once"));
                }
                State::Down(problem) => return Err(problem.clone()),
                State::Starting => (
                    self.source.timeout,
                    started,
                    problem("log_unavailable", "it did not open in time"),
                ),
                State::Blocked(since, why) => {
                    let limit =
                        if is_for_write { self.source.slot_timeout } else { Duration::ZERO };
                    (limit, *since, problem("log_unavailable", &why.message))
                }
            };
            let left = limit.checked_sub(since.elapsed()).ok_or(problem)?;
            state =
                self.changed.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// The binding's statements, with what they committed. `database` is for a fence, if one is at hand.
    pub fn read(
        &self,
        share: &Share,
        binding: &Binding,
        key: &str,
        database: Option<&mut Connection>,
        scrub: &dyn Fn(&str) -> String,
    ) -> Result<Vec<Statement>, Problem> {
        let spool = match share {
            Ok(spool) => spool,
            Err(problem) => return binding.without_log().ok_or_else(|| problem.clone()),
        };
        let (patience, all_stand) =
            (self.source.timeout, binding.statements.iter().all(|statement| statement.stands));
        if !spool.has_all(binding, if all_stand { USUAL_LAG } else { Duration::ZERO }) {
            let lost = |error: Error| match error {
                Error::Timeout => timed_out(),
                error => problem("log_lost", error.to_string()),
            };
            let mut opened = None;
            let database = match database {
                Some(database) => database,
                None => opened.insert(self.source.connect(&self.source.database).map_err(lost)?),
            };
            let fence = emit_fence(database, binding, key, Instant::now() + patience, lost)?;
            spool.await_fence(&fence, binding, patience)?;
        }
        spool.read(binding, scrub)
    }

    fn set(&self, state: State) {
        *lock(&self.state) = state;
        self.changed.notify_all();
    }
}

/// The slot goes with its connection.
impl Drop for SharedSlot {
    fn drop(&mut self) {
        lock(&self.socket).iter().for_each(Socket::close);
    }
}

/// Opens the slot and reads it, until it breaks or nothing needs it.
fn keep(slot: &Weak<SharedSlot>) -> Option<()> {
    let (source, started) = (slot.upgrade()?.source.clone(), Instant::now());
    let mut patience =
        Patience { for_turn: Duration::ZERO, for_others: FIRST_TRY, is_shared: true };
    let (stream, name) = loop {
        let opened = source
            .prepared_database()
            .and_then(|mut database| source.temporary_slot(&mut database, patience));
        let opened = opened.and_then(|(mut stream, name)| {
            start(&mut stream, &name, 0, source.streams)
                .map_err(unavailable)
                .map(|()| (stream, name))
        });
        match opened {
            Ok(opened) => break opened,
            Err(why) if why.code == BLOCKED => slot.upgrade()?.set(State::Blocked(started, why)),
            Err(why) => {
                slot.upgrade()?.set(State::Down(problem("log_unavailable", why.message)));
                return None;
            }
        }
        patience.for_others = LATER_TRY;
    };
    follow(slot, &Arc::new(LogFollower::open()), stream, &name)
}

fn follow(
    slot: &Weak<SharedSlot>,
    log: &Arc<LogFollower>,
    stream: Connection,
    name: &str,
) -> Option<()> {
    let owner = slot.upgrade()?;
    *lock(&owner.socket) = Some(stream.stream.socket.clone());
    owner.set(State::Reading(Arc::clone(log)));
    let source = owner.source.clone();
    drop(owner);
    let mut checked_at = 0;
    log.follow(stream, |position| {
        if position.saturating_sub(checked_at) < MAX_HELD_BYTES / 8 {
            return Ok(());
        }
        checked_at = position;
        let query = format!(
            "SELECT FROM pg_catalog.pg_replication_slots WHERE slot_name = {} AND pg_catalog.pg_current_wal_lsn() - restart_lsn > {MAX_HELD_BYTES}",
            escape_literal(name)
        );
        match source.connect(&source.database).and_then(|mut database| database.execute(&query)) {
            Ok(rows) if !rows.is_empty() => Err(Error::Protocol("a long transaction made its slot hold too much of the log".to_owned())),
            _ => Ok(()),
        }
    });
    Some(())
}
