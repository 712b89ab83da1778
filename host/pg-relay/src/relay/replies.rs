//! From the server to the client: learns from the probes' answers, and takes them out.

use super::probe::{FAIL_CODE, Probe, SHAPING, search_path};
use super::reading::Reading;
use super::state::{Awaited, Flow, Prepared, Running, unfollowed};
use super::stop::{Paused, Rest};
use super::tagging::{Ownership, WROTE_BEFORE};
use super::tracker::Tracker;
use crate::lexer::{Control, Kind, is_inert_tag};
use crate::parse_lsn;
use attestor_common::lock;
use attestor_pg_wire::{CODE, Message, Reply, SEVERITY, lossy};
use attestor_sandbox::api::Statement;
use std::collections::VecDeque;

impl Tracker {
    pub fn reply(&mut self, mut message: Message, out: &mut Vec<u8>) {
        if let Some(Awaited::Query(splice)) =
            self.pipeline.awaited.pop_front_if(|awaited| matches!(awaited, Awaited::Query(_)))
        {
            self.pipeline.splice = Some(splice);
        }
        let reply = Reply::of(&message);
        if let (Reply::Error | Reply::Notice, Some(splice)) = (reply, &self.pipeline.splice) {
            message = splice.restore(message);
        }
        let goes_on = matches!(
            self.pipeline.awaited.front(),
            Some(
                Awaited::Release
                    | Awaited::Parse { .. }
                    | Awaited::Acknowledgement { hidden: false }
                    | Awaited::Statement(_)
            )
        );
        if let Some(tag) = self.pipeline.held.take_if(|_| goes_on) {
            tag.append_to(out);
        }
        let shown = match (reply, self.pipeline.awaited.front()) {
            (Reply::Acknowledgement, Some(Awaited::Release)) => {
                self.pipeline.awaited.pop_front();
                false
            }
            (Reply::ParameterStatus, _) => {
                self.note_setting(&message);
                true
            }
            (Reply::Error, _) => {
                let substitute = self.pipeline.substitute.take();
                message = substitute
                    .filter(|_| message.report_field(CODE) == FAIL_CODE)
                    .unwrap_or(message);
                self.error(&message)
            }
            // To the client, no transaction is in progress yet.
            (Reply::Notice, _)
                if self.transaction.is_wrapped && message.report_field(CODE) == "25001" =>
            {
                false
            }
            (Reply::Notice, Some(Awaited::Probe(Probe::RowCount(_)))) => {
                self.count_rows(&message);
                false
            }
            (Reply::Notice, _) => self
                .trace
                .notice(&message, message.notified_channel().and_then(|name| self.decode(name))),
            (Reply::DataRow, Some(Awaited::Statement(running))) if running.kind == Kind::Inert => {
                let shown = running.statement.sql.as_deref().and_then(|sql| {
                    sql.split([' ', '\n', ';', '"']).rfind(|word| !word.is_empty())
                });
                if let Some(value) = shown.and_then(|name| self.trace.setting(name)) {
                    message = Message::row_of(value);
                }
                true
            }
            (Reply::Ready, Some(Awaited::PartEnd)) => {
                self.end_part(&message);
                false
            }
            (Reply::Ready, _) => self.ready(&message, out),
            (Reply::CopyIn, _) => {
                self.start_copy();
                true
            }
            (
                Reply::Acknowledgement | Reply::RowDescription,
                Some(Awaited::Parse { .. } | Awaited::Acknowledgement { .. }),
            ) => {
                // A routine that came as a simple query still owes its client the description of its rows.
                !matches!(
                    self.pipeline.awaited.pop_front(),
                    Some(Awaited::Acknowledgement { hidden: true })
                ) || reply == Reply::RowDescription
            }
            (
                Reply::RowDescription | Reply::DataRow | Reply::CommandComplete,
                Some(Awaited::Probe(probe)),
            ) => {
                self.probe_answer(&probe.clone(), &message);
                false
            }
            (Reply::CommandComplete | Reply::EmptyQuery | Reply::PortalSuspended, _) => {
                self.statement_end(&message)
            }
            _ => true,
        };
        if shown {
            message.append_to(out);
        }
    }

    /// The counts are for the statement that follows their probe.
    fn count_rows(&mut self, notice: &Message) {
        let next = self.pipeline.awaited.iter_mut().find_map(|awaited| match awaited {
            Awaited::Statement(running) => Some(running),
            _ => None,
        });
        if let Some(counts) = next.and_then(|running| running.row_counts.as_mut()) {
            counts.take_notice(notice);
        }
    }

    /// False if the message is held back.
    fn statement_end(&mut self, message: &Message) -> bool {
        let tag = message.fields().text().map(lossy);
        self.pipeline.is_taking_copy = false;
        let Some(Awaited::Statement(mut running)) =
            self.pipeline.awaited.pop_front_if(|awaited| matches!(awaited, Awaited::Statement(_)))
        else {
            if tag.is_some() {
                lock(&self.recording).add(unfollowed(tag));
            }
            return true;
        };
        match tag.as_deref() {
            Some(tag)
                if running.control == Control::RollbackTo
                    || tag == "SAVEPOINT"
                    || tag == "RELEASE" =>
            {
                self.savepoint(tag, running.statement.sql.as_deref())
            }
            Some("BEGIN" | "START TRANSACTION") => self.transaction.is_wrapped = false,
            Some("COMMIT") => self.conclude(),
            Some("ROLLBACK" | "PREPARE TRANSACTION") => self.end_transaction(false),
            Some("SET" | "RESET" | "DISCARD ALL") => {
                self.trace.was_set(running.statement.sql.as_deref().unwrap_or("all"))
            }
            Some("LISTEN" | "UNLISTEN") => self.trace.has_listened(),
            Some("PREPARE" | "DECLARE CURSOR") => {
                lock(&self.recording).add_other(running.statement.sql.as_deref())
            }
            _ => {}
        }
        match (tag.as_deref(), running.statement.sql.as_deref()) {
            (Some("DEALLOCATE"), sql @ Some(_)) => self.deallocate(sql),
            (Some("DEALLOCATE ALL" | "DISCARD ALL"), _) => self.deallocate(None),
            _ => {}
        }
        let holds = running.holds_tag;
        self.pipeline.held = holds.then(|| message.clone());
        (running.statement.tag, running.is_suspended) =
            (tag, Reply::of(message) == Reply::PortalSuspended);
        if running.nonce.is_some() {
            if let Some(unanswered) = self.pipeline.probed.replace(*running) {
                self.lose_track_of(unanswered);
            }
        // The tag tells what really ran, even if a statement's name was made to mean something else.
        } else if running.statement.tag.as_deref().is_some_and(|tag| !is_inert_tag(tag)) {
            self.lose_track_of(*running);
        }
        !holds
    }

    fn probe_answer(&mut self, probe: &Probe, message: &Message) {
        if Reply::of(message) == Reply::CommandComplete {
            self.pipeline.awaited.pop_front();
        }
        match (Reply::of(message), probe) {
            (Reply::DataRow, Probe::Untouched)
                if message.row().is_some_and(|row| row == [None]) => {}
            (Reply::DataRow, Probe::Untouched) => {
                lock(&self.recording).entanglement = Some(WROTE_BEFORE)
            }
            (Reply::DataRow, _) => self.probe_row(probe, &message.row().unwrap_or_default()),
            (Reply::CommandComplete, Probe::Commit) => self.conclude(),
            (Reply::CommandComplete, Probe::Wrap) => self.transaction.is_wrapped = true,
            (Reply::CommandComplete, Probe::Rollback) => {
                self.transaction.savepoints.clear();
                self.note_undone();
                self.forget_markers(0);
                self.end_transaction(false);
            }
            (Reply::CommandComplete, Probe::Marker { always, .. }) => {
                match self.pipeline.probed.take() {
                    Some(mut running) if running.marked_at.is_some() => {
                        self.notice_inner_commit(&mut running);
                        self.record(running, true);
                    }
                    Some(running)
                        if !always
                            && running
                                .sighting
                                .as_ref()
                                .is_some_and(|sighting| sighting.shows_a_write()) =>
                    {
                        self.record(running, false)
                    }
                    Some(running) if !always && running.sighting.is_some() => {
                        lock(&self.recording).add_other(running.statement.sql.as_deref())
                    }
                    other => self.lose_track_of(other.unwrap_or_else(Running::unknown)),
                }
            }
            _ => {}
        }
    }

    fn probe_row(&mut self, probe: &Probe, row: &[Option<String>]) {
        if let (Some(running), [_, _, _, Some(lsn), Some(xid), Some(schemas), shaping @ ..]) =
            (&mut self.pipeline.probed, row)
        {
            running.marked_at = xid.parse().ok().zip(parse_lsn(lsn));
            let shaping =
                SHAPING.iter().map(|&name| name.to_owned()).zip(shaping.iter().flatten().cloned());
            running.statement.settings =
                shaping.chain([("search_path".to_owned(), search_path(schemas))]).collect();
        }
        let Some(reading) =
            row.first().and_then(|cell| Reading::parse(cell.as_deref()?, probe.scope()))
        else {
            return self.miss_reading();
        };
        if *probe != Probe::Final {
            self.trace.lowered_from(
                &reading.level,
                self.transaction.readings.is_none() || self.has_just_committed(),
            );
        }
        match probe {
            Probe::Baseline { .. } => self.take_baseline(reading),
            Probe::Interim => self.take_interim(reading),
            Probe::Final => self.take_final(reading),
            _ => {
                if !reading.was_tracing {
                    self.trace.was_interrupted();
                }
                let sighting = self.sight(reading);
                if let Some(running) = &mut self.pipeline.probed {
                    running.sighting =
                        sighting.map(|sighting| sighting.with(running.row_counts.take()));
                }
            }
        }
    }

    /// False if the client must not see it.
    fn error(&mut self, message: &Message) -> bool {
        // The server is leaving, perhaps in the middle of a commit. Only the log can tell.
        if matches!(message.report_field(SEVERITY).as_str(), "FATAL" | "PANIC") {
            self.pipeline.held = None;
            return true;
        }
        // A simple query ends by itself. Anything else is ignored up to a Sync, whole simple queries too.
        let is_simple = self.pipeline.splice.is_some();
        let end = self.pipeline.awaited.iter().position(|awaited| match awaited {
            Awaited::Ready { sync } => *sync || is_simple,
            Awaited::PartEnd => is_simple,
            _ => false,
        });
        (self.pipeline.is_taking_copy, self.pipeline.early_copy_ends) = (false, 0);
        self.pipeline.flow = if end.is_none() { Flow::Skipping } else { Flow::Normal };
        let mut dropped: VecDeque<_> =
            self.pipeline.awaited.drain(..end.unwrap_or(self.pipeline.awaited.len())).collect();
        // All that the client asked for has committed, and it must not be told otherwise.
        let is_trailing = |awaited: &Awaited| {
            matches!(
                awaited,
                Awaited::Probe(Probe::Final) | Awaited::Acknowledgement { hidden: true }
            )
        };
        if end.is_some() && self.has_just_committed() && dropped.iter().all(is_trailing) {
            return false;
        }
        let last = self.pipeline.awaited.front_mut().or(dropped.back_mut());
        let is_cut_short = last
            .filter(|last| matches!(last, Awaited::PartEnd))
            .map(|last| *last = Awaited::Ready { sync: false });
        let unsent = self.pipeline.paused.take_if(|_| is_cut_short.is_some());
        if !self.transaction.failed {
            self.note_undone();
        }
        (self.transaction.failed, self.pipeline.held) = (true, None);
        let is_statement = |awaited: &mut Awaited| matches!(awaited, Awaited::Statement(_));
        let failing =
            self.pipeline.probed.take().or_else(|| match dropped.pop_front_if(is_statement)? {
                Awaited::Statement(running) => Some(*running),
                _ => None,
            });
        match failing {
            Some(mut running)
                if self.ownership != Ownership::Untagged
                    && (running.kind == Kind::Unmarkable
                        || (running.kind == Kind::Routine && !self.guarding.is_on)) =>
            {
                running.statement.tag = None;
                running.statement.followed &= running.kind == Kind::Routine;
                self.record(running, false);
            }
            Some(running) => self.record_failure(running),
            None => {}
        }
        // What never ran still tells what the client meant to do.
        let mut unrun = Vec::new();
        for awaited in dropped.into_iter().rev() {
            match awaited {
                Awaited::Parse { name, replaced } => {
                    let is_bound = |prepared: &Prepared| {
                        unrun.iter().any(|run: &Running| run.statement.sql == prepared.sql)
                    };
                    if let Some(unprepared) =
                        self.session.prepared.remove(&name).filter(|prepared| !is_bound(prepared))
                    {
                        unrun.push(Running::new(
                            unprepared.sql.clone(),
                            unprepared.kind,
                            Vec::new(),
                        ));
                    }
                    self.session.prepared.extend(replaced.map(|earlier| (name, earlier)));
                }
                Awaited::Statement(running) => unrun.push(*running),
                _ => {}
            }
        }
        unrun.into_iter().rev().for_each(|running| self.record_failure(running));
        if let Some(Paused { rest: Rest::Query(query), .. }) = unsent {
            self.give_up(*query);
        }
        true
    }

    /// It cannot commit by itself, so it has left no row. Its parameters tell whether it succeeded later.
    pub fn record_failure(&mut self, running: Running) {
        lock(&self.recording).add_other(running.statement.sql.as_deref());
        if running.kind != Kind::Inert && self.ownership != Ownership::Untagged {
            let Statement { sql, parameters, .. } = running.statement;
            self.record(Running::new(sql, running.kind, parameters), false);
        }
    }

    /// An error takes back all since the last savepoint, so those statements have failed too.
    fn note_undone(&self) {
        let kept = self.transaction.savepoints.last().map_or(0, |(_, open, _)| *open);
        let mut recording = lock(&self.recording);
        for position in self.transaction.open.iter().skip(kept) {
            let sql = recording
                .binding
                .statements
                .get(*position)
                .and_then(|statement| statement.sql.clone());
            recording.add_other(sql.as_deref());
        }
    }

    fn end_part(&mut self, message: &Message) {
        self.pipeline.awaited.pop_front();
        self.pipeline.splice = None;
        if let Some(unanswered) = self.pipeline.probed.take() {
            self.lose_track_of(unanswered);
        }
        if message.body == b"I" {
            self.trace.idle();
        }
    }

    /// False if the client must not see it.
    fn ready(&mut self, message: &Message, out: &mut Vec<u8>) -> bool {
        if let Some(held) = self.pipeline.held.take() {
            held.append_to(out);
        }
        self.pipeline.splice = None;
        if !matches!(self.pipeline.awaited.pop_front(), Some(Awaited::Ready { .. }))
            || self.pipeline.probed.is_some()
        {
            let unanswered = self.pipeline.probed.take().unwrap_or_else(Running::unknown);
            self.lose_track_of(unanswered);
        }
        // An error would have ended the client's implicit transaction, so the relay's block ends too.
        if message.body == b"E" && self.transaction.is_wrapped && self.pipeline.awaited.is_empty() {
            let mut follow_up = Vec::new();
            self.transaction.is_wrapped = false;
            self.send_probes([Probe::Rollback], &mut follow_up);
            Message::SYNC.append_to(&mut follow_up);
            self.pipeline.awaited.push_back(Awaited::Ready { sync: true });
            self.pipeline.follow_up = follow_up;
            return false;
        }
        let is_idle = message.body == b"I";
        if is_idle {
            if !self.transaction.failed {
                self.conclude();
            }
            self.end_transaction(false);
            self.trace.idle();
        }
        // Otherwise the client has asked for more since.
        let is_parse = |awaited: &Awaited| matches!(awaited, Awaited::Parse { .. });
        if self.pipeline.awaited.iter().all(is_parse) {
            self.plan.correct(!is_idle, self.transaction.readings.is_some());
            self.session.portals.retain(|_, _| !is_idle);
        }
        true
    }

    /// A Sync that the client sent behind its Execute will be swallowed by the COPY.
    fn start_copy(&mut self) {
        self.pipeline.is_taking_copy = self.pipeline.early_copy_ends == 0;
        self.pipeline.early_copy_ends = self.pipeline.early_copy_ends.saturating_sub(1);
        let probe = match &self.pipeline.flow {
            Flow::CopyRequested(probe) => Some(probe.clone()),
            _ if self.ownership == Ownership::Untagged && self.pipeline.splice.is_none() => None,
            _ => return,
        };
        self.pipeline.flow = Flow::Copying(probe);
        self.pipeline.awaited.retain(|awaited| !matches!(awaited, Awaited::Ready { sync: true }));
    }

    fn lose_track_of(&mut self, mut running: Running) {
        running.statement.followed = false;
        if self.ownership != Ownership::Untagged {
            self.record(running, false);
        }
    }
}
