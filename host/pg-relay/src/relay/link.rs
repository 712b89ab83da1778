//! What a connection's two threads share, and the relay's own statements on it while it is held.

use super::probe::NAME;
use super::state::Peers;
use super::tracker::Tracker;
use attestor_common::lock;
use attestor_pg_wire::{
    Error, Format, MAX_RESULT_BYTES, Message, PINNED_AT_LOGIN, PINNED_LATER, Reply, Rows,
    escape_literal, server_error,
};
use attestor_sandbox::api::{Parameter, Query};
use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

const SAVE: &str = "SAVEPOINT attestor_guard";
const UNDO: [&str; 2] = ["ROLLBACK TO attestor_guard", "RELEASE attestor_guard"];

pub(super) struct Link {
    pub tracker: Mutex<Tracker>,
    /// Locked after the tracker, if at all.
    waiting: Mutex<Waiting>,
    answered: Condvar,
    server: Mutex<Box<dyn Write + Send>>,
}

#[derive(Default)]
struct Waiting {
    has_waiter: bool,
    /// Present while the relay's own statements are being answered.
    own: Option<Answer>,
}

#[derive(Default)]
pub(super) struct Answer {
    pub rows: Rows,
    pub description: Option<Message>,
    pub error: Option<Message>,
    bytes: usize,
    is_whole: bool,
}

impl Write for &Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.server).write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Link {
    pub fn new(tracker: Tracker, server: Box<dyn Write + Send>) -> Self {
        Self {
            tracker: Mutex::new(tracker),
            waiting: Mutex::default(),
            answered: Condvar::new(),
            server: Mutex::new(server),
        }
    }

    /// A failure shows on the other thread, as the end of the server's messages.
    pub fn send(mut self: &Self, out: &mut Vec<u8>) {
        self.write_all(&std::mem::take(out)).ok();
    }

    /// Takes a message from the server.
    pub fn reply(&self, message: Message, out: &mut Vec<u8>) {
        let mut tracker = lock(&self.tracker);
        let mut waiting = lock(&self.waiting);
        let is_for_client = matches!(
            Reply::of(&message),
            Reply::Notice | Reply::Notification | Reply::ParameterStatus
        );
        let is_due = match waiting.own.as_mut().filter(|_| !is_for_client) {
            Some(answer) => answer.take(message),
            None => {
                tracker.reply(message, out);
                tracker.announce();
                waiting.has_waiter
                    && (tracker.pipeline.is_taking_copy || !tracker.awaits_a_statement())
            }
        };
        let mut follow_up = std::mem::take(&mut tracker.pipeline.follow_up);
        drop((tracker, waiting));
        self.send(&mut follow_up);
        if is_due {
            self.answered.notify_all();
        }
    }

    pub fn server_left(&self) {
        lock(&self.tracker).server_left();
        self.answered.notify_all();
    }

    /// Sends `out`, and waits until `is_done` or the server has left.
    pub fn wait(
        &self,
        out: &mut Vec<u8>,
        is_done: impl Fn(&Tracker) -> bool,
    ) -> MutexGuard<'_, Tracker> {
        lock(&self.tracker).flush(out);
        lock(&self.waiting).has_waiter = true;
        self.send(out);
        let goes_on =
            |tracker: &mut Tracker| !is_done(tracker) && tracker.peers != Peers::ServerLeft;
        let tracker = self
            .answered
            .wait_while(lock(&self.tracker), goes_on)
            .unwrap_or_else(PoisonError::into_inner);
        lock(&self.waiting).has_waiter = false;
        tracker
    }

    /// Runs statements of the relay's own, up to the first error. Call it only with nothing awaited, and no implicit transaction open.
    pub fn run(&self, statements: &[(&str, &[Parameter])]) -> Result<Answer, Error> {
        self.start(statements)?;
        self.finish()
    }

    /// Sends them, and does not wait. Call `catch_up` before the tracker sends anything.
    pub fn start(&self, statements: &[(&str, &[Parameter])]) -> Result<(), Error> {
        self.catch_up()?;
        let mut out = Vec::new();
        let mut add = |message: Message| message.append_to(&mut out);
        for (sql, parameters) in statements {
            let (types, values) = crate::bound_values(sql, parameters)?;
            Message::close(NAME).into_iter().for_each(&mut add);
            add(Message::parse(NAME, sql.as_bytes(), &types));
            add(Message::bind(NAME, NAME, &values, Format::Text));
            [Message::describe_portal(NAME), Message::execute(NAME)].into_iter().for_each(&mut add);
        }
        Message::close(NAME).into_iter().chain([Message::SYNC]).for_each(add);
        lock(&self.waiting).own = Some(Answer::default());
        self.send(&mut out);
        Ok(())
    }

    /// Waits for what was started, if anything was.
    pub fn catch_up(&self) -> Result<(), Error> {
        let is_running = lock(&self.waiting).own.is_some();
        if is_running { self.finish()?.or_error().map(drop) } else { Ok(()) }
    }

    fn finish(&self) -> Result<Answer, Error> {
        drop(self.wait(&mut Vec::new(), |_| {
            lock(&self.waiting).own.as_ref().is_some_and(|answer| answer.is_whole)
        }));
        let answer = lock(&self.waiting).own.take().filter(|answer| answer.is_whole);
        answer.ok_or_else(|| io::Error::from(io::ErrorKind::UnexpectedEof).into())
    }

    /// For a text that cannot run. The block, if there is one, stays as it was.
    pub fn error_of(&self, sql: &str, is_in_block: bool) -> Result<Option<Message>, Error> {
        let statements = is_in_block.then_some(SAVE).into_iter().chain([sql]);
        let answer = self.run(&Vec::from_iter(statements.map(|sql| (sql, [].as_slice()))))?;
        if is_in_block {
            self.run(&UNDO.map(|sql| (sql, [].as_slice())))?;
        }
        Ok(answer.error)
    }
}

impl Answer {
    /// True once it is whole.
    fn take(&mut self, message: Message) -> bool {
        match Reply::of(&message) {
            Reply::Ready => self.is_whole = true,
            Reply::Error => self.error = Some(message),
            Reply::RowDescription => self.description = Some(message),
            Reply::DataRow => {
                self.bytes += message.body.len() + size_of::<Vec<u8>>();
                self.rows.extend(message.row().filter(|_| self.bytes <= MAX_RESULT_BYTES));
            }
            _ => {}
        }
        self.is_whole
    }

    pub fn or_error(self) -> Result<Self, Error> {
        match self.error {
            Some(error) => Err(server_error(error)),
            None if self.bytes > MAX_RESULT_BYTES => {
                Err(Error::Protocol("the result is too large".to_owned()))
            }
            None => Ok(self),
        }
    }
}

/// A client's connection while its transaction waits, for queries that must see what that has done.
#[derive(Clone)]
pub struct HeldConnection {
    pub(super) link: Arc<Link>,
    /// Whether any other connection sees the same catalog, and can be had.
    pub shares_catalog: bool,
}

impl HeldConnection {
    /// Runs in a read-only savepoint that is always rolled back. The rows come with their description.
    pub fn select(
        &self,
        query: &Query,
        timeout: Duration,
    ) -> Result<(Rows, Option<Message>), Error> {
        let milliseconds = timeout.as_millis().clamp(1, i32::MAX as u128).to_string();
        let own = [
            ("transaction_read_only", "on"),
            ("statement_timeout", &milliseconds),
            ("jit", "off"),
            ("client_min_messages", "error"),
        ];
        let asked = query.settings.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let settings =
            own.into_iter().chain(PINNED_AT_LOGIN.iter().copied()).chain(PINNED_LATER).chain(asked);
        let set = |(name, value)| {
            format!(
                "pg_catalog.set_config({}, {}, true)",
                escape_literal(name),
                escape_literal(value)
            )
        };
        let settings = format!("SELECT {}", Vec::from_iter(settings.map(set)).join(", "));
        let plain = |sql| (sql, [].as_slice());
        let before = [SAVE, "SET LOCAL client_encoding = 'UTF8'", &settings].map(plain);
        let statements =
            [&before[..], &[(query.sql.as_str(), query.parameters.as_slice())], &UNDO.map(plain)]
                .concat();
        let answer = self.link.run(&statements)?;
        if answer.error.is_some() {
            self.link.run(&UNDO.map(plain))?.or_error()?;
        }
        let Answer { rows, description, .. } = answer.or_error()?;
        // The first row is that of the settings.
        Ok((rows.into_iter().skip(1).collect(), description))
    }
}
