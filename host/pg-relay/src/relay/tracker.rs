//! Follows one connection: what has been asked and not yet answered, and what became of each statement.
//!
//! It does no I/O. `requests` and `replies` feed it the two directions.

use super::backend::Backend;
use super::plan::Plan;
use super::probe::{Probe, SHAPING};
use super::row_count::RowCounts;
use super::splice::Splice;
use super::tagging::Ownership;
use super::trace::Trace;
use super::watching::{Readings, Sighting};
use crate::Binding;
use crate::binding::Marker;
use crate::lexer::{self, Control, Kind};
use crate::tag::Tag;
use crate::wire::{Message, lossy};
use attestor_sandbox::api::{Parameter, Statement};
use attestor_sandbox::lock;
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

pub(super) struct Tracker {
    pub binding: Arc<Mutex<Binding>>,
    pub ownership: Ownership,
    pub server_has_left: bool,
    pub backend: Backend,
    pub plan: Plan,
    pub trace: Trace,
    pub readings: Option<Readings>,
    /// The server's, as it last told them.
    settings: HashMap<String, String>,
    pub prepared: HashMap<Vec<u8>, Arc<Prepared>>,
    pub portals: HashMap<Vec<u8>, Running>,
    /// In the order that the server will answer.
    pub awaited: VecDeque<Awaited>,
    /// After an error in the extended protocol, the server ignores everything up to a Sync.
    pub skipping: bool,
    /// The server is taking COPY data, and ignores any Sync among it.
    pub copying: bool,
    /// The probe that must wait until COPY data has ended.
    pub probe_after_copy: Option<Probe>,
    /// The statement that has been answered, while its probe has not.
    pub probed: Option<Running>,
    /// A command tag that an error at commit would have replaced.
    pub held: Option<Message>,
    pub splice: Option<Splice>,
    /// The statements of the transaction so far, by their position in the binding.
    pub open: Vec<usize>,
    /// Each with the number of statements that were open when it was set, and the client's level of messages.
    pub savepoints: Vec<(Vec<u8>, usize, Option<String>)>,
    pub failed: bool,
    pub client_left: bool,
    /// Held while an answer is awaited.
    ticket: Option<u64>,
    /// The open statements, as the binding was last told.
    announced: Vec<usize>,
}

pub(super) struct Prepared {
    pub sql: Option<String>,
    pub kind: Kind,
    pub control: Control,
    pub types: Vec<u32>,
    pub tags: Vec<Tag>,
}

/// A statement on its way.
#[derive(Clone)]
pub(super) struct Running {
    pub statement: Statement,
    pub kind: Kind,
    pub control: Control,
    /// Of its probe, if it has one.
    pub nonce: Option<String>,
    /// Whether its tag is held back until its transaction has ended.
    pub holds_tag: bool,
    /// What its probe answered: its transaction, and the marker's place in the log.
    pub marked_at: Option<(u64, u64)>,
    pub sighting: Option<Sighting>,
    /// Present if it removes data.
    pub row_counts: Option<RowCounts>,
    /// It has run, and the client took only some of its rows, so it has no tag.
    pub is_suspended: bool,
}

pub(super) enum Awaited {
    /// The statement that this replaced comes back if it fails.
    Parse {
        name: Vec<u8>,
        replaced: Option<Arc<Prepared>>,
    },
    /// A Bind, Close or Describe, or a Parse of the relay's own.
    Acknowledgement {
        hidden: bool,
    },
    Statement(Box<Running>),
    Probe(Probe),
    /// The start of a simple query, with the way back from its probes.
    Query(Splice),
    /// The end of a simple query, or a Sync.
    Ready {
        sync: bool,
    },
}

pub(super) fn unfollowed(tag: Option<String>) -> Statement {
    Statement { tag, followed: false, ..Running::new(None, Kind::Unmarkable, Vec::new()).statement }
}

fn last_name(sql: Option<&str>) -> Vec<u8> {
    sql.and_then(|it| lexer::last_name(it.as_bytes())).unwrap_or_default()
}

impl Running {
    pub fn new(sql: Option<String>, kind: Kind, parameters: Vec<Parameter>) -> Self {
        let statement = Statement {
            sql,
            parameters,
            settings: Vec::new(),
            tag: None,
            stands: false,
            followed: true,
            xid: None,
            committed: false,
            changes: Vec::new(),
            watches: Vec::new(),
            watched: false,
        };
        Self {
            statement,
            kind,
            control: Control::Nothing,
            nonce: None,
            holds_tag: false,
            marked_at: None,
            sighting: None,
            row_counts: None,
            is_suspended: false,
        }
    }

    pub fn unknown() -> Self {
        Self { control: Control::Unknown, ..Self::new(None, Kind::Other, Vec::new()) }
    }
}

impl Tracker {
    /// With no binding, it waits for tags.
    pub fn new(
        binding: Option<Arc<Mutex<Binding>>>,
        greeting: &[Message],
        backend: Backend,
    ) -> Self {
        let mut tracker = Self {
            ownership: if binding.is_some() { Ownership::Whole } else { Ownership::Untagged },
            binding: binding.unwrap_or_default(),
            server_has_left: false,
            plan: Plan::new(backend.process.is_some()),
            backend,
            trace: Trace::default(),
            readings: None,
            settings: HashMap::new(),
            prepared: HashMap::new(),
            portals: HashMap::new(),
            awaited: VecDeque::new(),
            skipping: false,
            copying: false,
            probe_after_copy: None,
            probed: None,
            held: None,
            splice: None,
            open: Vec::new(),
            savepoints: Vec::new(),
            failed: false,
            client_left: false,
            ticket: None,
            announced: Vec::new(),
        };
        greeting.iter().filter(|it| it.tag == b'S').for_each(|it| tracker.note_setting(it));
        tracker
    }

    /// Lets the end of a call know what this connection is in the middle of. Call it after each message.
    pub fn announce(&mut self) {
        let is_busy = match self.ownership {
            Ownership::Whole => {
                !self.awaited.is_empty() || (self.client_left && !self.open.is_empty())
            }
            Ownership::Tagged => {
                !self.server_has_left && (self.plan.is_in_transaction || self.awaits_a_statement())
            }
            Ownership::Untagged => false,
        };
        if is_busy == self.ticket.is_some() && self.announced.last() == self.open.last() {
            return;
        }
        let traffic = &mut lock(&self.binding).traffic;
        if let Some(ticket) = self.ticket.take_if(|_| !is_busy) {
            traffic.tickets.remove(&ticket);
        } else if is_busy && self.ticket.is_none() {
            traffic.tickets.insert(*self.ticket.insert(traffic.next_ticket));
            traffic.next_ticket += 1;
        }
        let kept = self.announced.partition_point(|it| self.open.binary_search(it).is_ok());
        for ended in self.announced.drain(kept..) {
            traffic.open.remove(&ended);
        }
        self.announced.extend(self.open.iter().skip(kept));
        traffic.open.extend(self.open.iter().skip(kept));
    }

    pub fn count_request(&self) {
        let mut binding = lock(&self.binding);
        (binding.connected, binding.traffic.requests) = (true, binding.traffic.requests + 1);
    }

    pub fn note_setting(&mut self, message: &Message) {
        let mut fields = message.fields();
        self.settings.extend(fields.text().map(lossy).zip(fields.text().map(lossy)));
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

    fn is(&self, name: &str, value: &str) -> bool {
        self.settings.get(name).is_some_and(|it| it == value)
    }

    /// Puts a statement in the binding, with its marker if it may have one.
    pub fn record(&mut self, running: Running, has_marker: bool) {
        let Running { mut statement, nonce, marked_at, sighting, is_suspended, .. } = running;
        if statement.settings.is_empty() {
            // The probe never answered, so these are as the server last announced them.
            statement.settings.extend(
                SHAPING
                    .iter()
                    .filter_map(|&name| Some((name.to_owned(), self.settings.get(name)?.clone()))),
            );
        }
        statement.xid = marked_at.map(|(xid, _)| xid);
        let succeeded = statement.tag.is_some() || is_suspended;
        let mut binding = lock(&self.binding);
        let position = binding.add(statement);
        binding.markers.extend(
            nonce
                .filter(|_| has_marker)
                .map(|nonce| (nonce, Marker { statement: position, at: marked_at })),
        );
        drop(binding);
        self.open.extend(succeeded.then_some(position));
        if let Some(sighting) = sighting {
            self.attach(position, sighting);
        }
    }

    /// The transaction is over, and the client was told that it committed, or that it did not.
    pub fn end_transaction(&mut self, committed: bool) {
        let mut binding = lock(&self.binding);
        for position in self.open.drain(..).filter(|_| committed) {
            if let Some(statement) = binding.statements.get_mut(position) {
                statement.stands = true;
            }
        }
        self.savepoints.clear();
        self.trace.end_transaction();
        (self.readings, self.failed) = (None, false);
    }

    /// Follows a SAVEPOINT, RELEASE or ROLLBACK TO that succeeded.
    pub fn savepoint(&mut self, tag: &str, sql: Option<&str>) {
        let name = last_name(sql);
        let position = self.savepoints.iter().rposition(|(it, ..)| *it == name);
        match (tag, position) {
            ("SAVEPOINT", _) => {
                self.savepoints.push((name, self.open.len(), self.trace.client_level.clone()))
            }
            ("RELEASE", _) => self.savepoints.truncate(position.unwrap_or(0)),
            (_, Some(position)) => {
                self.savepoints.truncate(position + 1);
                let (_, open, level) = self.savepoints.last().cloned().unwrap_or_default();
                self.open.truncate(open);
                self.trace.client_level = level.or(self.trace.client_level.take());
                self.failed = false;
            }
            // The log still shows which of them committed.
            (_, None) => self.end_transaction(false),
        }
    }

    /// Follows a DEALLOCATE of the statement that `sql` names, or else of all. A name that has been prepared again stays.
    pub fn deallocate(&mut self, sql: Option<&str>) {
        let is_renewed = |name: &Vec<u8>| {
            self.awaited
                .iter()
                .any(|it| matches!(it, Awaited::Parse { name: again, .. } if again == name))
        };
        match sql.map(|_| last_name(sql)) {
            Some(name) if is_renewed(&name) => {}
            Some(name) => drop(self.prepared.remove(&name)),
            None => self.prepared.retain(|name, _| name.is_empty() || is_renewed(name)),
        }
    }

    /// Whatever was not answered may have run, and only the log can tell.
    pub fn server_left(&mut self) {
        let answered = self.awaited.is_empty();
        self.server_has_left = true;
        let waiting = self.awaited.drain(..).filter_map(|it| {
            if let Awaited::Statement(running) = it { Some(*running) } else { None }
        });
        let lost: Vec<_> = self.probed.take().into_iter().chain(waiting).collect();
        for mut running in lost.into_iter().filter(|it| it.kind != Kind::Inert) {
            // Behind a pooler, nothing tells whether it is still running.
            running.statement.followed &= running.nonce.is_some() && self.backend.process.is_some();
            self.record(running, true);
        }
        lock(&self.binding).lost_backends.extend(self.backend.process.filter(|_| !answered));
        // A client that leaves without COMMIT was told of its writes, and never saw them undone.
        self.end_transaction(answered && self.client_left && !self.failed);
        self.announce();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_that_sql_deallocates_is_forgotten() {
        let (mut tracker, out) = (Tracker::new(None, &[], Backend::default()), &mut Vec::new());
        for name in [b"a", b"b", b"c"] {
            tracker.request(Message::new(b'P', &[name, b"\0SELECT 1\0\0\0"]), out).unwrap();
            tracker.reply(Message::new(b'1', &[]), out);
        }
        for (sql, tag, left) in
            [("DEALLOCATE A", "DEALLOCATE\0", 2), ("DISCARD ALL", "DISCARD ALL\0", 0)]
        {
            tracker.request(Message::query(sql.as_bytes()), out).unwrap();
            tracker.reply(Message::new(b'C', &[tag.as_bytes()]), out);
            tracker.reply(Message::new(b'Z', &[b"I"]), out);
            assert_eq!(tracker.prepared.len(), left);
        }
    }
}
