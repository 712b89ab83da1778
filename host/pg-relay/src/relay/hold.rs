//! Holds a statement before it runs, or a transaction before its COMMIT, until a guard has ruled on it.

use super::Shared;
use super::link::{HeldConnection, Link};
use super::probe::Probe;
use super::reading::{Reading, Scope};
use super::snapshot::Snapshot;
use super::state::{Flow, Peers, unfollowed};
use super::stop::{Clearance, Rest, Stop};
use super::tagging::{Bound, Ownership};
use super::tracker::Tracker;
use crate::binding::{Binding, HOLD_PREFIX, Marker, PREFIX};
use crate::change_log::problem;
use crate::lexer::first_word;
use crate::log_transaction::replay;
use crate::old_rows::Keys;
use crate::pgoutput::{Collector, MAX_ROWS};
use crate::relations;
use attestor_common::{lock, random_hex};
use attestor_pg_wire::{Error, Message, ROUTINE};
use attestor_sandbox::api::{BoundActivity, Operation, Problem, Statement, Touch};
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// Past the 64 kB that the log's reader lets the server keep of open transactions.
const PADDING_BYTES: usize = 66_000;
/// So long past the deadline, the server ends the session of a relay that hangs.
const SERVER_GRACE: Duration = Duration::from_secs(5);
const FIRST_USER_OID: u32 = 16384;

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
    has_triggers: bool,
    has_old_rows: bool,
    has_gone_on: bool,
}

/// Takes the connection through each stop of its last request. `None` ends the connection.
pub(super) fn see_through(
    link: &Arc<Link>,
    shared: &Shared,
    reading: &mut Option<JoinHandle<()>>,
    out: &mut Vec<u8>,
) -> Option<()> {
    while lock(&link.tracker).must_wait() {
        let mut tracker = link.wait(out, Tracker::is_settled);
        let Some(paused) =
            tracker.pipeline.paused.as_ref().filter(|_| !tracker.pipeline.is_taking_copy)
        else {
            break;
        };
        let has_failed = tracker.transaction.failed || tracker.pipeline.flow == Flow::Skipping;
        let (binding, is_transaction) = match &paused.stop {
            Stop::Syntax => {
                drop(tracker);
                check_syntax(link, out)?;
                continue;
            }
            Stop::Answer => (None, false),
            Stop::Statement(statement) => {
                ((!has_failed).then(|| about_to_run(&tracker, statement)), false)
            }
            Stop::Commit => (held_transaction(&tracker).filter(|_| !has_failed), true),
        };
        let Some(binding) = binding else {
            let clearance = (!matches!(paused.stop, Stop::Answer)).then_some(Clearance::Go);
            tracker.resume(clearance, out)?;
            tracker.announce();
            continue;
        };
        let is_guarded = tracker.guarding.is_on || !is_transaction;
        let mut hold = Hold {
            link,
            shared,
            reading,
            recording: Arc::clone(&tracker.recording),
            binding,
            deadline: Instant::now() + shared.source.hold_timeout,
            is_transaction,
            obstacle: None,
            has_triggers: tracker
                .transaction
                .readings
                .as_ref()
                .is_some_and(|it| it.last.has_triggers),
            has_old_rows: false,
            has_gone_on: false,
        };
        drop(tracker);
        match is_guarded.then(|| hold.ask_guard()).and_then(Result::err) {
            Some(error) if !hold.has_gone_on => hold.fail(error),
            _ => drop(hold.commit()),
        }
    }
    (lock(&link.tracker).peers != Peers::ServerLeft).then_some(())
}

/// The server will not prepare several statements at once, but says so only once it has read them all.
fn check_syntax(link: &Link, out: &mut Vec<u8>) -> Option<()> {
    let mut tracker = lock(&link.tracker);
    let Rest::Query(query) = &tracker.pipeline.paused.as_ref()?.rest else { return None };
    let (sql, block) = (String::from_utf8(query.sql.clone()).ok(), tracker.plan.wrap());
    tracker.send_probes(block, out);
    drop(tracker);
    let tracker = link.wait(out, Tracker::is_settled);
    let is_in_block = tracker.plan.is_in_transaction() && !tracker.transaction.failed;
    let sql = sql.filter(|_| tracker.pipeline.flow == Flow::Normal);
    drop(tracker);
    let error = sql.map(|sql| link.error_of(&sql, is_in_block)).transpose().ok()?.flatten();
    let mut tracker = lock(&link.tracker);
    let clearance =
        error.filter(|error| error.report_field(ROUTINE) != "exec_parse_message").map(|_| {
            Clearance::Fail {
                error: tracker.unreadable("this text", "Send its statements one at a time."),
                ends_transaction: false,
            }
        });
    tracker.resume(clearance, out)?;
    tracker.announce();
    Some(())
}

/// With the texts that an EXECUTE or a FETCH may run.
fn binding_of(tracker: &Tracker) -> Binding {
    let recording = lock(&tracker.recording);
    let is_kept = |sql: &&String| {
        let may_be = sql
            .as_bytes()
            .array_windows::<7>()
            .any(|it| it.eq_ignore_ascii_case(b"prepare") || it.eq_ignore_ascii_case(b"declare"));
        may_be && matches!(first_word(sql).as_deref(), Some("PREPARE" | "DECLARE"))
    };
    let other_sql = recording
        .binding
        .other_sql
        .iter()
        .filter(|_| tracker.guarding.is_on)
        .filter(is_kept)
        .cloned()
        .collect();
    Binding { connected: true, other_sql, ..Binding::default() }
}

fn about_to_run(tracker: &Tracker, statement: &Statement) -> Binding {
    Binding { statements: vec![statement.clone()], ..binding_of(tracker) }
}

/// `None` if the transaction has written nothing.
fn held_transaction(tracker: &Tracker) -> Option<Binding> {
    let transaction = &tracker.transaction;
    let is_entangled = lock(&tracker.recording).entanglement.is_some();
    if transaction.open.is_empty() && !transaction.is_lost && !is_entangled {
        return None;
    }
    let mut binding = binding_of(tracker);
    let mut recording = lock(&tracker.recording);
    let is_watched = transaction.readings.as_ref().is_some_and(|readings| readings.is_unbroken);
    for position in &transaction.open {
        let single = recording.single(*position).map(|it| Statement {
            stands: true,
            watched: is_watched,
            ..it.clone()
        });
        binding.statements.push(single.unwrap_or_else(|| unfollowed(None)));
    }
    binding.statements.extend((transaction.is_lost || is_entangled).then(|| unfollowed(None)));
    for (statement, nonce) in &transaction.nonces {
        let at = recording.binding.markers.get(nonce).and_then(|marker| marker.at);
        binding.markers.insert(nonce.clone(), Marker { statement: *statement, at });
    }
    Some(binding)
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
        let reading = tracker.sql_of(&Probe::Interim);
        drop(tracker);
        if self.link.wait(&mut out, Tracker::is_settled).transaction.failed {
            return Err(Error::Protocol("the transaction failed".to_owned()));
        }
        if !self.is_transaction {
            return Ok(None);
        }
        let limit =
            (self.shared.source.hold_timeout + SERVER_GRACE).as_millis().min(i32::MAX as u128);
        let limit = format!("SET LOCAL idle_in_transaction_session_timeout = {limit}");
        let deferred =
            ["SET CONSTRAINTS ALL IMMEDIATE", &reading].into_iter().filter(|_| self.has_triggers);
        let statements = Vec::from_iter(
            [limit.as_str()].into_iter().chain(deferred).map(|sql| (sql, [].as_slice())),
        );
        let answer = self.link.run(&statements)?;
        if answer.error.is_some() {
            return Ok(answer.error);
        }
        if self.has_triggers {
            let reading = answer.rows.concat().into_iter().flatten().next();
            let mut tracker = lock(&self.link.tracker);
            match reading.and_then(|hex| Reading::parse(&hex, Scope::Locked)) {
                Some(reading) => tracker.take_deferred(reading),
                None => tracker.miss_reading(),
            }
        }
        self.recognise_relations()?;
        self.binding = held_transaction(&lock(&self.link.tracker)).unwrap_or_default();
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

    fn rows_written(&self) -> u64 {
        let counts = touches(&self.binding.statements)
            .filter(|it| it.oid >= FIRST_USER_OID && !it.temporary);
        counts.flat_map(|touch| &touch.counts).map(|(_, rows)| rows).sum()
    }

    /// Whether the log can show its rows, and they are few enough to be compared.
    pub fn has_rows(&self) -> bool {
        let has_log =
            matches!(lock(&self.recording).log, Some(Ok(_))) && self.shared.source.streams;
        has_log && (1..=MAX_ROWS as u64).contains(&self.rows_written())
    }

    /// Without a trigger, the rows hold what the SQL gave them, and the counters tell the rest.
    pub fn needs_rows(&self) -> bool {
        self.has_triggers && self.has_rows()
    }

    /// What is held, as if it had committed. `scrub` is applied to each value.
    pub fn activity(
        &mut self,
        with_rows: bool,
        scrub: &dyn Fn(&str) -> String,
    ) -> Result<BoundActivity, String> {
        self.binding.scrub(scrub);
        let log = lock(&self.recording).log.clone();
        let read = match log {
            _ if !self.is_transaction => Ok(self.binding.statements.clone()),
            Some(Ok(_)) if with_rows => {
                Ok(self.read_log(scrub).map_err(|why| match why.code.as_str() {
                    "log_behind" => {
                        "the change log did not show it within `hold_timeout`".to_owned()
                    }
                    _ => format!("the change log broke off: {}", why.message),
                })?)
            }
            Some(Err(why)) => Err(problem("log_unavailable", why.message)),
            _ => Err(problem("not_read", "the counters were enough")),
        };
        let mut activity = self.binding.activity(read);
        activity
            .statements
            .iter_mut()
            .for_each(|statement| statement.committed = self.is_transaction);
        Ok(activity)
    }

    fn read_log(&mut self, scrub: &dyn Fn(&str) -> String) -> Result<Vec<Statement>, Problem> {
        let (key, log) = {
            let recording = lock(&self.recording);
            (recording.key.clone(), recording.log.clone())
        };
        let lost = |why: &dyn ToString| problem("log_lost", why.to_string());
        let nonce = key + &random_hex().map_err(|error| lost(&error))?;
        let mut messages = log.ok_or_else(|| lost(&"there is none"))??.open_transaction(
            &nonce,
            self.deadline,
            || {
                let text = format!("pg_catalog.rpad('{nonce}', {PADDING_BYTES})");
                let emit = format!(
                    "SELECT pg_catalog.pg_logical_emit_message(true, '{HOLD_PREFIX}', {text})"
                );
                self.link.run(&[(&emit, &[])])?.or_error()?;
                self.shared.side.flush_log()
            },
        )?;
        let mut keys = Keys::default();
        replay(&mut messages, 0..u64::MAX, |message| keys.take(message))
            .map_err(|error| lost(&error))?;
        keys.mark_all();
        let old_rows = self.snapshot().and_then(|snapshot| snapshot.read(&keys));
        self.has_old_rows = true;
        self.binding.old_rows.extend(self.xid().zip(old_rows));
        let mut collector = Collector::new(&self.binding, PREFIX, scrub);
        replay(&mut messages, 0..u64::MAX, |message| collector.take(message))
            .map_err(|error| lost(&error))?;
        let statements = collector.finish()?;
        let has_come =
            |marker: &Marker| statements.get(marker.statement).is_none_or(|it| it.committed);
        self.binding
            .markers
            .values()
            .all(has_come)
            .then_some(statements)
            .ok_or_else(|| lost(&"it lacks a statement"))
    }

    fn xid(&self) -> Option<u32> {
        self.binding.statements.iter().find_map(|statement| Some(statement.xid? as u32))
    }

    /// `None` if the transaction has no old rows.
    fn snapshot(&self) -> Option<Snapshot> {
        let all = || {
            touches(&self.binding.statements).filter(|it| it.oid >= FIRST_USER_OID && !it.temporary)
        };
        let altered: BTreeSet<_> =
            all().filter(|touch| touch.schema_lock).map(|touch| touch.oid).collect();
        let mut counts =
            all().filter(|touch| !altered.contains(&touch.oid)).flat_map(|touch| &touch.counts);
        counts.find(|(operation, _)| matches!(operation, Operation::Update | Operation::Delete))?;
        Snapshot::take(&self.shared.side, &self.recording, self.xid()?, altered.clone())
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
        let (tracker, mut out) = (lock(&self.link.tracker), Vec::new());
        // An application's own writes pay for old rows only where the verdict may need them.
        let is_worth_it = self.has_triggers || tracker.ownership == Ownership::Whole;
        let (position, ran_deferred) =
            (tracker.transaction.open.last().copied(), tracker.guarding.is_on);
        drop(tracker);
        let is_due = self.is_transaction
            && is_worth_it
            && !self.has_old_rows
            && self.rows_written() <= MAX_ROWS as u64;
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
            *self.reading =
                Some(std::thread::spawn(move || snapshot.read_from(&log, ran_deferred)));
        }
        has_committed
    }

    fn fail(&self, error: Message) {
        let is_prepare = |sql: &String| first_word(sql).as_deref() == Some("PREPARE");
        let ends_transaction = self.is_transaction
            || self.binding.statements.iter().flat_map(|it| &it.sql).any(is_prepare);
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
