//! From the server to the client: learns from the probes' answers, and takes them out.

use super::probe::{SHAPING, search_path};
use super::tracker::{Awaited, Running, Tracker, unfollowed};
use crate::lexer::{Kind, is_inert_tag};
use crate::parse_lsn;
use crate::stream::lock;
use crate::wire::{Message, lossy};

impl Tracker<'_> {
    pub fn reply(&mut self, mut message: Message, out: &mut Vec<u8>) {
        if let Some(Awaited::Query(splice)) =
            self.awaited.pop_front_if(|it| matches!(it, Awaited::Query(_)))
        {
            self.splice = Some(splice);
        }
        if let (b'E' | b'N', Some(splice)) = (message.tag, &self.splice) {
            message = splice.restore(message);
        }
        let shown = match (message.tag, self.awaited.front()) {
            (b'S', _) => {
                self.note_setting(&message);
                true
            }
            (b'E', _) => {
                self.error(&message);
                true
            }
            (b'Z', _) => {
                self.ready(&message, out);
                true
            }
            (b'G', _) => {
                self.start_copy();
                true
            }
            (
                b'1' | b'2' | b'3' | b'n' | b'T',
                Some(Awaited::Parse { .. } | Awaited::Acknowledgement { .. }),
            ) => {
                // A routine that came as a simple query still owes its client the description of its rows.
                !matches!(self.awaited.pop_front(), Some(Awaited::Acknowledgement { hidden: true }))
                    || message.tag == b'T'
            }
            (b'T' | b'D' | b'C', Some(Awaited::Probe)) => {
                self.probe_answer(&message);
                false
            }
            (b'C' | b'I' | b's', _) => self.statement_end(&message),
            _ => true,
        };
        if shown {
            message.append_to(out);
        }
    }

    /// False if the message is held back.
    fn statement_end(&mut self, message: &Message) -> bool {
        let tag = message.fields().text().map(lossy);
        let Some(Awaited::Statement(mut running)) =
            self.awaited.pop_front_if(|it| matches!(it, Awaited::Statement(_)))
        else {
            if tag.is_some() {
                lock(self.binding).add(unfollowed(tag));
            }
            return true;
        };
        match tag.as_deref() {
            Some(tag)
                if running.kind == Kind::RollbackTo || tag == "SAVEPOINT" || tag == "RELEASE" =>
            {
                self.savepoint(tag, running.statement.sql.as_deref())
            }
            Some(end @ ("COMMIT" | "ROLLBACK" | "PREPARE TRANSACTION")) => {
                self.end_transaction(end == "COMMIT")
            }
            _ => {}
        }
        running.statement.tag = tag;
        if running.nonce.is_some() {
            let holds = running.holds_tag;
            self.held = holds.then(|| message.clone());
            if let Some(unanswered) = self.probed.replace(*running) {
                self.lose_track_of(unanswered);
            }
            return !holds;
        }
        // The tag tells what really ran, even if a statement's name was made to mean something else.
        if running.statement.tag.as_deref().is_some_and(|tag| !is_inert_tag(tag)) {
            self.lose_track_of(*running);
        }
        true
    }

    fn probe_answer(&mut self, message: &Message) {
        match (message.tag, &mut self.probed) {
            (b'D', Some(running)) => {
                if let Some([Some(lsn), Some(xid), Some(schemas), shaping @ ..]) =
                    message.row().as_deref()
                {
                    running.marked_at = xid.parse().ok().zip(parse_lsn(lsn));
                    let shaping = SHAPING
                        .iter()
                        .map(|&name| name.to_owned())
                        .zip(shaping.iter().flatten().cloned());
                    running.statement.settings =
                        shaping.chain([("search_path".to_owned(), search_path(schemas))]).collect();
                }
            }
            (b'C', _) => {
                self.awaited.pop_front();
                let only_read = message.body == b"SELECT 0\0";
                match self.probed.take() {
                    Some(running) if running.marked_at.is_some() => self.record(running, true),
                    Some(running) if only_read && running.kind == Kind::Other => {}
                    other => self.lose_track_of(
                        other.unwrap_or_else(|| Running::new(None, Kind::Other, Vec::new())),
                    ),
                }
            }
            _ => {}
        }
    }

    fn error(&mut self, message: &Message) {
        self.held = None;
        // The server is leaving, perhaps in the middle of a commit. Only the log can tell.
        if matches!(message.report_field(b'V').as_str(), "FATAL" | "PANIC") {
            return;
        }
        self.failed = true;
        self.probe_after_copy = None;
        self.copying = false;
        // A simple query ends by itself. Anything else is ignored up to a Sync, whole simple queries too.
        let is_simple = self.splice.is_some();
        let end = self
            .awaited
            .iter()
            .position(|it| matches!(it, Awaited::Ready { sync } if *sync || is_simple));
        self.skipping = end.is_none();
        let dropped: Vec<_> = self.awaited.drain(..end.unwrap_or(self.awaited.len())).collect();
        let failing = match (self.probed.take(), dropped.first()) {
            (None, Some(Awaited::Statement(running))) => Some(running.as_ref().clone()),
            (probed, _) => probed,
        };
        // A failed statement leaves nothing, unless it can commit by itself.
        if let Some(mut running) =
            failing.filter(|it| matches!(it.kind, Kind::Routine | Kind::Unmarkable))
        {
            running.statement.tag = None;
            running.statement.followed &= running.kind == Kind::Routine;
            self.record(running, false);
        }
        for awaited in dropped.into_iter().rev() {
            if let Awaited::Parse { name, replaced } = awaited {
                self.prepared.remove(&name);
                self.prepared.extend(replaced.map(|it| (name, it)));
            }
        }
    }

    fn ready(&mut self, message: &Message, out: &mut Vec<u8>) {
        if let Some(held) = self.held.take() {
            held.append_to(out);
        }
        self.splice = None;
        if !matches!(self.awaited.pop_front(), Some(Awaited::Ready { .. })) || self.probed.is_some()
        {
            let unanswered =
                self.probed.take().unwrap_or_else(|| Running::new(None, Kind::Other, Vec::new()));
            self.lose_track_of(unanswered);
        }
        if message.body == b"I" {
            self.end_transaction(!self.failed);
            // Portals end with their transaction, but the client may have bound more since.
            if self.awaited.is_empty() {
                self.portals.clear();
            }
        }
    }

    /// A Sync that the client sent behind its Execute will be swallowed by the COPY.
    fn start_copy(&mut self) {
        if self.probe_after_copy.is_some() {
            self.copying = true;
            self.awaited.retain(|it| !matches!(it, Awaited::Ready { sync: true }));
        }
    }

    fn lose_track_of(&mut self, mut running: Running) {
        running.statement.followed = false;
        self.record(running, false);
    }
}
