//! Follows one connection: what has been asked and not yet answered, and what became of each statement.
//!
//! It does no I/O. `requests` and `replies` feed it the two directions.

use super::backend::Backend;
use super::plan::Plan;
use super::probe::SHAPING;
use super::state::{Awaited, Peers, Pipeline, Running, Session, Transaction};
use super::stop::Guarding;
use super::tagging::Ownership;
use super::trace::Trace;
use crate::binding::Marker;
use crate::lexer::{self, Kind};
use crate::recording::Recording;
use attestor_common::lock;
use attestor_pg_wire::{Message, Reply, lossy};
use std::sync::{Arc, Mutex};

pub(super) struct Tracker {
    pub recording: Arc<Mutex<Recording>>,
    pub ownership: Ownership,
    pub peers: Peers,
    pub backend: Backend,
    pub plan: Plan,
    pub trace: Trace,
    pub session: Session,
    pub pipeline: Pipeline,
    pub transaction: Transaction,
    pub guarding: Guarding,
    announced: Announced,
}

/// What the recording was last told of this connection.
#[derive(Default)]
struct Announced {
    /// Held while an answer is awaited.
    ticket: Option<u64>,
    open: Vec<usize>,
}

fn last_name(sql: Option<&str>) -> Vec<u8> {
    sql.and_then(|sql| lexer::last_name(sql.as_bytes())).unwrap_or_default()
}

impl Tracker {
    /// With no recording, it waits for tags.
    pub fn new(
        recording: Option<Arc<Mutex<Recording>>>,
        greeting: &[Message],
        backend: Backend,
    ) -> Self {
        let mut tracker = Self {
            ownership: if recording.is_some() { Ownership::Whole } else { Ownership::Untagged },
            recording: recording.unwrap_or_default(),
            peers: Peers::Connected,
            backend,
            plan: Plan::default(),
            trace: Trace::default(),
            session: Session::default(),
            pipeline: Pipeline::default(),
            transaction: Transaction::default(),
            guarding: Guarding::default(),
            announced: Announced::default(),
        };
        let settings =
            greeting.iter().filter(|message| Reply::of(message) == Reply::ParameterStatus);
        settings.for_each(|setting| tracker.note_setting(setting));
        tracker
    }

    /// Lets the end of a call know what this connection is in the middle of. Call it after each message.
    pub fn announce(&mut self) {
        let is_busy = match self.ownership {
            Ownership::Whole => {
                !self.pipeline.awaited.is_empty()
                    || (self.peers == Peers::ClientLeft && !self.transaction.open.is_empty())
            }
            Ownership::Tagged => {
                self.peers != Peers::ServerLeft
                    && (self.plan.is_in_transaction() || self.awaits_a_statement())
            }
            Ownership::Untagged => false,
        };
        let is_busy =
            is_busy || (self.pipeline.paused.is_some() && self.peers != Peers::ServerLeft);
        if is_busy == self.announced.ticket.is_some()
            && self.announced.open.last() == self.transaction.open.last()
        {
            return;
        }
        let traffic = &mut lock(&self.recording).traffic;
        if let Some(ticket) = self.announced.ticket.take_if(|_| !is_busy) {
            traffic.tickets.remove(&ticket);
        } else if is_busy && self.announced.ticket.is_none() {
            self.announced.ticket = Some(traffic.take_ticket());
        }
        let kept = self
            .announced
            .open
            .partition_point(|position| self.transaction.open.binary_search(position).is_ok());
        for ended in self.announced.open.drain(kept..) {
            traffic.open.remove(&ended);
        }
        self.announced.open.extend(self.transaction.open.iter().skip(kept));
        traffic.open.extend(self.transaction.open.iter().skip(kept));
    }

    pub fn count_request(&self) {
        let mut recording = lock(&self.recording);
        (recording.binding.connected, recording.traffic.requests) =
            (true, recording.traffic.requests + 1);
    }

    pub fn note_setting(&mut self, message: &Message) {
        let mut fields = message.fields();
        self.session.settings.extend(fields.text().map(lossy).zip(fields.text().map(lossy)));
    }

    pub fn split(&self, sql: &[u8]) -> Option<Vec<lexer::Statement>> {
        lexer::split(sql, self.has_standard_strings())
    }

    pub fn has_standard_strings(&self) -> bool {
        self.is("standard_conforming_strings", "on")
    }

    /// The client's text, unless the connector would read it otherwise than the server did.
    pub fn decode(&self, bytes: &[u8]) -> Option<String> {
        let is_unicode = self.is("client_encoding", "UTF8")
            || (self.is("client_encoding", "SQL_ASCII") && self.is("server_encoding", "UTF8"));
        String::from_utf8(bytes.to_vec()).ok().filter(|text| is_unicode || text.is_ascii())
    }

    pub fn decode_sql(&self, bytes: &[u8]) -> Option<String> {
        self.decode(bytes).filter(|sql| self.has_standard_strings() || !sql.contains('\\'))
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.session.settings.get(name).is_some_and(|setting| setting == value)
    }

    /// Puts a statement in the recording, with its marker if it may have one.
    pub fn record(&mut self, running: Running, has_marker: bool) {
        let Running { mut statement, nonce, marked_at, sighting, is_suspended, .. } = running;
        if statement.settings.is_empty() {
            // The probe never answered, so these are as the server last announced them.
            statement.settings.extend(SHAPING.iter().filter_map(|&name| {
                Some((name.to_owned(), self.session.settings.get(name)?.clone()))
            }));
        }
        statement.xid = marked_at.map(|(xid, _)| xid);
        let succeeded = statement.tag.is_some() || is_suspended;
        let mut recording = lock(&self.recording);
        let position = recording.add(statement);
        if let Some(nonce) = nonce.filter(|_| has_marker) {
            self.transaction.nonces.push((self.transaction.open.len(), nonce.clone()));
            recording.binding.markers.insert(nonce, Marker { statement: position, at: marked_at });
        }
        drop(recording);
        self.transaction.open.extend(succeeded.then_some(position));
        if let Some(sighting) = sighting {
            self.attach(position, sighting);
        }
    }

    /// The transaction is over, and the client was told that it committed, or that it did not.
    pub fn end_transaction(&mut self, committed: bool) {
        let mut recording = lock(&self.recording);
        for position in self.transaction.open.drain(..).filter(|_| committed) {
            if let Some(statement) = recording.binding.statements.get_mut(position) {
                statement.stands = true;
            }
        }
        self.trace.end_transaction();
        self.transaction = Transaction::default();
    }

    /// The statements after the first `kept` have surely been undone. A log that streams may have their markers all the same.
    pub fn forget_markers(&mut self, kept: usize) {
        let mut recording = lock(&self.recording);
        while let Some((_, nonce)) = self.transaction.nonces.pop_if(|(before, _)| *before >= kept) {
            recording.binding.markers.remove(&nonce);
        }
    }

    /// Follows a SAVEPOINT, RELEASE or ROLLBACK TO that succeeded.
    pub fn savepoint(&mut self, tag: &str, sql: Option<&str>) {
        let name = last_name(sql);
        let position = self.transaction.savepoints.iter().rposition(|(saved, ..)| *saved == name);
        match (tag, position) {
            ("SAVEPOINT", _) => self.transaction.savepoints.push((
                name,
                self.transaction.open.len(),
                self.trace.client_level.clone(),
            )),
            ("RELEASE", _) => self.transaction.savepoints.truncate(position.unwrap_or(0)),
            (_, Some(position)) => {
                self.transaction.savepoints.truncate(position + 1);
                let (_, open, level) =
                    self.transaction.savepoints.last().cloned().unwrap_or_default();
                self.transaction.open.truncate(open);
                match sql {
                    Some(_) => self.forget_markers(open),
                    None => self.transaction.is_lost = true,
                }
                self.trace.client_level = level.or(self.trace.client_level.take());
                self.transaction.failed = false;
            }
            // The log still shows which of them committed.
            (_, None) => {
                self.end_transaction(false);
                self.transaction.is_lost = true;
            }
        }
    }

    /// Follows a DEALLOCATE of the statement that `sql` names, or else of all. A name that has been prepared again stays.
    pub fn deallocate(&mut self, sql: Option<&str>) {
        let is_renewed = |name: &Vec<u8>| {
            self.pipeline.awaited.iter().any(
                |awaited| matches!(awaited, Awaited::Parse { name: again, .. } if again == name),
            )
        };
        match sql.map(|_| last_name(sql)) {
            Some(name) if is_renewed(&name) => {}
            Some(name) => drop(self.session.prepared.remove(&name)),
            None => self.session.prepared.retain(|name, _| name.is_empty() || is_renewed(name)),
        }
    }

    pub fn client_left(&mut self) {
        if self.peers == Peers::Connected {
            self.peers = Peers::ClientLeft;
        }
        self.announce();
    }

    /// Whatever was not answered may have run, and only the log can tell.
    pub fn server_left(&mut self) {
        let answered = self.pipeline.awaited.is_empty();
        self.pipeline.paused = None;
        let before = std::mem::replace(&mut self.peers, Peers::ServerLeft);
        let waiting = self.pipeline.awaited.drain(..).filter_map(|awaited| {
            if let Awaited::Statement(running) = awaited { Some(*running) } else { None }
        });
        let lost: Vec<_> = self.pipeline.probed.take().into_iter().chain(waiting).collect();
        for mut running in lost.into_iter().filter(|running| running.kind != Kind::Inert) {
            // Behind a pooler, nothing tells whether it is still running.
            running.statement.followed &= running.nonce.is_some() && self.backend.process.is_some();
            self.record(running, true);
        }
        lock(&self.recording)
            .binding
            .lost_backends
            .extend(self.backend.process.filter(|_| !answered));
        // A client that leaves without COMMIT was told of its writes, and never saw them undone.
        self.end_transaction(answered && before == Peers::ClientLeft && !self.transaction.failed);
        self.announce();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use attestor_pg_wire::Request;

    #[test]
    fn a_statement_that_sql_deallocates_is_forgotten() {
        let (mut tracker, out) = (Tracker::new(None, &[], Backend::default()), &mut Vec::new());
        let request = |tracker: &mut Tracker, message: Message| {
            tracker.request(Request::decode(&message)?, &message, &mut Vec::new())
        };
        for name in [b"a", b"b", b"c"] {
            request(&mut tracker, Message::new(b'P', &[name, b"\0SELECT 1\0\0\0"])).unwrap();
            tracker.reply(Message::new(b'1', &[]), out);
        }
        for (sql, tag, left) in
            [("DEALLOCATE A", "DEALLOCATE\0", 2), ("DISCARD ALL", "DISCARD ALL\0", 0)]
        {
            request(&mut tracker, Message::query(sql.as_bytes())).unwrap();
            tracker.reply(Message::new(b'C', &[tag.as_bytes()]), out);
            tracker.reply(Message::new(b'Z', &[b"I"]), out);
            assert_eq!(tracker.session.prepared.len(), left);
        }
    }
}
