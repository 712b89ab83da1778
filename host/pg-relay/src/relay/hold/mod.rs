//! Holds a statement before it runs, or a transaction before its COMMIT, until a guard has ruled on it.

mod held;
mod rows;
mod stops;

pub(super) use stops::see_through;

use self::held::held_transaction;
use super::Shared;
use super::link::{HeldConnection, Link};
use super::probe::Probe;
use super::reading::{Reading, Scope};
use super::snapshot::Snapshot;
use super::stop::Clearance;
use super::tagging::{Bound, Ownership};
use super::tracker::Tracker;
use crate::binding::Binding;
use crate::lexer::first_word;
use crate::{RowLimits, relations};
use attestor_common::lock;
use attestor_pg_wire::{Error, FIRST_USER_OID, Message};
use attestor_sandbox::api::{Operation, Statement, Touch};
use sha2::Digest;
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// So long past the deadline, the server ends the session of a relay that hangs.
const SERVER_GRACE: Duration = Duration::from_secs(5);

pub trait Guard: Send + Sync {
    /// Whether a transaction that begins now is to be guarded.
    fn is_on(&self) -> bool {
        true
    }

    /// Whether it must see each statement before that runs, and not just those that may write beyond a rollback.
    fn screens_everything(&self) -> bool {
        false
    }

    /// It may call [`Hold::commit`] itself, to learn what came of that.
    fn rule(&self, hold: &mut Hold) -> Result<(), Refusal>;
}

pub struct Refusal {
    pub message: String,
    pub hint: String,
}

pub struct Hold<'a> {
    link: &'a Arc<Link>,
    shared: &'a Shared,
    /// What is still being read of the connection's last transaction.
    reading: &'a mut Option<JoinHandle<()>>,
    recording: Bound,
    /// Just what is held.
    binding: Binding,
    pub deadline: Instant,
    /// False for a statement that has yet to run.
    pub is_transaction: bool,
    /// Why it cannot be judged.
    pub obstacle: Option<String>,
    /// False for a transaction that will be ruled on again at its end.
    pub is_at_commit: bool,
    has_triggers: bool,
    has_old_rows: bool,
    early_snapshot: Option<Snapshot>,
    has_gone_on: bool,
}

impl Hold<'_> {
    /// The error is what the client gets.
    fn ask_guard(&mut self) -> Result<(), Message> {
        match self.prepare() {
            Ok(None) => {}
            Ok(Some(error)) => return Err(error),
            Err(error) => self.obstacle = Some(error.to_string()),
        }
        self.deadline = Instant::now() + self.shared.source.hold_timeout;
        let guard = lock(&self.recording).guard.clone();
        let ruling =
            guard.and_then(|guard| catch_unwind(AssertUnwindSafe(|| guard.rule(self))).ok());
        let Refusal { message, hint } = match ruling {
            Some(Ok(())) => return Ok(()),
            Some(Err(refusal)) => refusal,
            None => Refusal {
                message: "Attestor stopped this, so nothing changed. Its guard failed.".to_owned(),
                hint: "Tell the person in charge.".to_owned(),
            },
        };
        Err(lock(&self.link.tracker).refusal(&message, &hint))
    }

    /// Runs what would have run during COMMIT, and returns the error of that if it has one.
    fn prepare(&mut self) -> Result<Option<Message>, Error> {
        let (mut tracker, mut out) = (lock(&self.link.tracker), Vec::new());
        let block = tracker.plan.wrap();
        tracker.send_probes(block, &mut out);
        let reading = self.has_triggers.then(|| tracker.sql_of(&Probe::Interim));
        drop(tracker);
        if self.link.wait(&mut out, Tracker::is_settled).transaction.failed {
            return Err(Error::Protocol("the transaction failed".to_owned()));
        }
        if !self.is_at_commit {
            return Ok(None);
        }
        let limit =
            (self.shared.source.hold_timeout + SERVER_GRACE).as_millis().min(i32::MAX as u128);
        let limit = format!("SET LOCAL idle_in_transaction_session_timeout = {limit}");
        if let Some(reading) = reading {
            let statements = [limit.as_str(), "SET CONSTRAINTS ALL IMMEDIATE", &reading];
            let answer = self.link.run(&statements.map(|sql| (sql, [].as_slice())))?;
            if answer.error.is_some() {
                return Ok(answer.error);
            }
            let reading = answer.rows.concat().into_iter().flatten().next();
            let mut tracker = lock(&self.link.tracker);
            match reading.and_then(|hex| Reading::parse(&hex, Scope::Locked)) {
                Some(reading) => tracker.take_deferred(reading),
                None => tracker.miss_reading(),
            }
        } else {
            self.link.start(&[(&limit, &[])])?;
        }
        self.recognise_relations()?;
        self.binding = held_transaction(&lock(&self.link.tracker)).unwrap_or_default();
        // The server takes it while the guard is at work.
        self.early_snapshot =
            self.is_within(RowLimits::GUARDED).then(|| self.start_snapshot()).flatten();
        Ok(None)
    }

    /// A relation that another client made after the action began seems to be this transaction's own, or a passing one.
    fn recognise_relations(&self) -> Result<(), Error> {
        let tracker = lock(&self.link.tracker);
        let (open, last) = (
            tracker.transaction.open.clone(),
            tracker.transaction.readings.as_ref().map(|it| Arc::clone(&it.last)),
        );
        drop(tracker);
        let recording = lock(&self.recording);
        let statements =
            open.iter().filter_map(|position| recording.binding.statements.get(*position));
        let unknown = touches(statements)
            .filter(|it| it.schema_lock && !recording.relations.contains_key(&it.oid));
        let unknown = Vec::from_iter(unknown.map(|touch| touch.oid));
        drop(recording);
        if unknown.is_empty() {
            return Ok(());
        }
        let found = relations::from_rows(self.shared.side.execute(&relations::query_of(&unknown))?);
        let mut recording = lock(&self.recording);
        let mut seen = BTreeSet::new();
        for position in open {
            let watches =
                recording.single(position).into_iter().flat_map(|statement| &mut statement.watches);
            for touch in watches.flat_map(|watch| &mut watch.touches).filter(|it| it.schema_lock) {
                let Some(was) = found.get(&touch.oid).filter(|_| seen.insert(touch.oid)) else {
                    continue;
                };
                let file = last.as_ref().and_then(|reading| reading.file_of(touch.oid));
                let fate = match touch.name.is_empty() {
                    true => Some(Operation::Drop),
                    false => (file.is_some() && file != was.file).then_some(Operation::Truncate),
                };
                let counts =
                    touch.counts.iter().copied().chain(fate.map(|fate| (fate, 1))).collect();
                *touch =
                    Touch { write_lock: true, schema_lock: true, counts, ..was.touch(touch.oid) };
            }
        }
        Ok(())
    }

    pub fn statements(&self) -> &[Statement] {
        &self.binding.statements
    }

    /// Of the data that the transaction's COPY statements were sent.
    pub fn copied_digest(&self) -> String {
        hex::encode(lock(&self.link.tracker).transaction.copied.clone().finalize())
    }

    /// For a connector's queries. `None` where there is no transaction whose work they would miss.
    pub fn connection(&self) -> Option<HeldConnection> {
        let tracker = lock(&self.link.tracker);
        let alters = touches(&self.binding.statements)
            .any(|it| it.oid < FIRST_USER_OID || it.schema_lock || it.temporary);
        let shares_catalog = self.is_transaction && !alters && tracker.backend.process.is_some();
        let is_due = tracker.plan.is_in_transaction() && tracker.ownership != Ownership::Untagged;
        is_due.then(|| HeldConnection { link: Arc::clone(self.link), shares_catalog })
    }

    /// Lets it go ahead, once. True if a transaction then committed.
    pub fn commit(&mut self) -> bool {
        if std::mem::replace(&mut self.has_gone_on, true) {
            return false;
        }
        // A cancel request may have hit it, and a COMMIT would then roll back with no error.
        if let Err(error) = self.link.catch_up() {
            let message = format!(
                "Attestor stopped this transaction, so nothing changed. It could not be held: {error}."
            );
            let error = lock(&self.link.tracker).refusal(&message, "Send it again.");
            self.fail(error);
            return false;
        }
        let (tracker, mut out) = (lock(&self.link.tracker), Vec::new());
        let (position, is_guarded) =
            (tracker.transaction.open.last().copied(), tracker.guarding.is_on);
        // An application's own writes pay for old rows only where the verdict or an undo may need them.
        let is_worth_it = self.has_triggers || is_guarded || tracker.ownership == Ownership::Whole;
        drop(tracker);
        let mut recording = lock(&self.recording);
        recording.binding.is_guarded |= is_guarded && self.is_at_commit;
        let is_due = self.is_at_commit
            && is_worth_it
            && !self.has_old_rows
            && self.is_within(recording.binding.row_limits());
        drop(recording);
        self.reading.take_if(|_| is_due).map(JoinHandle::join);
        let log = lock(&self.recording).log_for_old_rows().filter(|_| is_due);
        let snapshot = log.and_then(|log| Some((self.snapshot()?, log)));

        let mut tracker = lock(&self.link.tracker);
        if !self.is_transaction {
            tracker.note_cleared(self.binding.statements.pop().and_then(|statement| statement.sql));
        }
        let ticket = lock(&self.recording).traffic.take_ticket();
        tracker.resume(Some(Clearance::Go), &mut out);
        tracker.announce();
        drop(tracker);
        let is_answered = |tracker: &Tracker| !self.is_transaction || tracker.is_settled();
        drop(self.link.wait(&mut out, is_answered));
        let mut recording = lock(&self.recording);
        recording.traffic.tickets.remove(&ticket);
        let has_committed = position
            .and_then(|at| recording.binding.statements.get(at))
            .is_some_and(|it| it.stands);
        drop(recording);
        if let Some((snapshot, log)) = snapshot.filter(|_| has_committed) {
            *self.reading = Some(std::thread::spawn(move || snapshot.read_from(&log, is_guarded)));
        }
        has_committed
    }

    fn fail(&self, error: Message) {
        self.link.catch_up().ok();
        let is_prepare = |sql: &String| first_word(sql).as_deref() == Some("PREPARE");
        let ends_transaction = self.is_transaction
            || self.binding.statements.iter().flat_map(|it| &it.sql).any(is_prepare);
        self.xid().into_iter().for_each(|xid| lock(&self.recording).forget_old_rows(xid));
        let (mut tracker, mut out) = (lock(&self.link.tracker), Vec::new());
        tracker.resume(Some(Clearance::Fail { error, ends_transaction }), &mut out);
        tracker.announce();
        drop(tracker);
        drop(self.link.wait(&mut out, Tracker::is_settled));
    }
}

fn touches<'a>(
    statements: impl IntoIterator<Item = &'a Statement>,
) -> impl Iterator<Item = &'a Touch> {
    statements.into_iter().flat_map(|statement| &statement.watches).flat_map(|watch| &watch.touches)
}
