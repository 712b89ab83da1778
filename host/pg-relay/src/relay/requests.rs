//! From the client to the server: notes what is asked, and adds the probes.

use super::probe::{NAME, Probe};
use super::query::Query;
use super::removal::removals;
use super::row_count::{self, RowCounts};
use super::splice::Splice;
use super::state::{Awaited, Flow, Prepared, Running, unfollowed};
use super::stop::{Clearance, Paused, Rest, Stop};
use super::tagging::Ownership;
use super::tracker::Tracker;
use crate::lexer::{Control, Kind};
use attestor_common::{lock, random_hex};
use attestor_pg_wire::{FIRST_USER_OID, Format, Message, Request};
use attestor_sandbox::api::Parameter;
use sha2::Digest;
use std::sync::Arc;

impl Tracker {
    /// `request` is `message`, decoded. `None` means that it was not passed on, and ends the connection.
    pub fn request(
        &mut self,
        request: Request,
        message: &Message,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        if !matches!(request, Request::Other | Request::CopyEnd | Request::Flush) {
            // Only the data of a COPY may come while a query is paused.
            self.pipeline.paused.is_none().then(|| self.consult_guard())?;
        }
        if self.guarding.is_on && message.tag == b'd' {
            self.transaction.copied.update(&message.body);
        }
        self.pass_on(request, message, None, out)
    }

    /// With no `clearance`, it may pause instead.
    pub fn pass_on(
        &mut self,
        request: Request,
        message: &Message,
        clearance: Option<Clearance>,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let stop = match &request {
            _ if clearance.is_some() => None,
            Request::Sync => self.stop_before(None, false),
            Request::Flush => self.holds_tags().then_some(Stop::Flush),
            Request::Execute { portal, .. }
                if self.ownership != Ownership::Untagged || self.guarding.is_of_other_database =>
            {
                let running = self.session.portals.get(*portal).cloned();
                running.and_then(|running| self.stop_before(Some(&running), false))
            }
            _ => None,
        };
        if let Some(stop) = stop {
            self.pipeline.paused = Some(Paused { stop, rest: Rest::Message(message.clone()) });
            return Some(());
        }
        if let Some(Clearance::Fail { error, ends_transaction }) = clearance {
            let probes = self.fail_with(error, ends_transaction);
            self.send_probes(probes, out);
            if !matches!(request, Request::Sync | Request::Flush) {
                return Some(());
            }
        }
        match (request, &self.pipeline.flow) {
            (Request::Terminate, _) => return None,
            (Request::Flush, Flow::Normal) if self.pipeline.held.is_some() => {
                Message::close(NAME).iter().for_each(|close| close.append_to(out));
                self.pipeline
                    .awaited
                    .extend([Awaited::Acknowledgement { hidden: true }, Awaited::Release]);
            }
            (Request::Sync, Flow::Copying(_)) | (Request::Other | Request::Flush, _) => {}
            // A Sync that comes before COPY data is swallowed, and ends nothing.
            (Request::Sync, Flow::CopyRequested(_)) => {
                self.pipeline.awaited.push_back(Awaited::Ready { sync: true })
            }
            (Request::Sync, _) => {
                let probes = self.plan.at_end();
                self.send_probes(probes, out);
                self.pipeline.flow = Flow::Normal;
                self.pipeline.awaited.push_back(Awaited::Ready { sync: true });
            }
            (request, Flow::Skipping) => {
                if let Some(skipped) = self.asked_for(request) {
                    self.record_failure(skipped);
                }
            }
            (Request::CopyEnd, _) => {
                let is_copy = |awaited: &Awaited| matches!(awaited, Awaited::Statement(it) if it.kind == Kind::CopyIn);
                if !std::mem::take(&mut self.pipeline.is_taking_copy)
                    && self.pipeline.awaited.iter().any(is_copy)
                {
                    self.pipeline.early_copy_ends += 1;
                }
                message.append_to(out);
                if let Flow::CopyRequested(probe) | Flow::Copying(Some(probe)) =
                    std::mem::take(&mut self.pipeline.flow)
                {
                    self.send_probes([probe], out);
                }
                return Some(());
            }
            (Request::Query(sql), _) => return self.simple_query(sql, out),
            (Request::Parse { name, sql, types }, _) => self.parse(name, sql, types),
            (Request::Bind { portal, statement, values }, _) => {
                self.bind(portal, statement, &values, out)
            }
            (Request::Execute { portal, has_row_limit }, _) => {
                let fetch = || Running::new(Some("FETCH".to_owned()), Kind::Other, Vec::new());
                let portal = self.session.portals.get_mut(portal).map(|portal| match portal.kind {
                    Kind::Inert => portal.clone(),
                    // A portal writes when it is first run. After that it only hands over more rows.
                    _ => std::mem::replace(portal, fetch()),
                });
                let running = portal.unwrap_or_else(|| self.as_owned(Running::unknown()));
                return self.execute(message, running, has_row_limit, out);
            }
            (Request::Close { statement }, _) => {
                statement.and_then(|name| self.session.prepared.remove(name));
                self.pipeline.awaited.push_back(Awaited::Acknowledgement { hidden: false });
            }
            (Request::Describe, _) => {
                self.pipeline.awaited.push_back(Awaited::Acknowledgement { hidden: false })
            }
            (Request::FunctionCall, _)
                if self.guarding.is_on
                    && !(self.plan.is_in_block()
                        && message.fields().u32() < Some(FIRST_USER_OID)) =>
            {
                let error = self.unreadable("this fast-path call", "Call the function in SQL.");
                return self.send_query(
                    Query::default(),
                    Some(Clearance::Fail { error, ends_transaction: false }),
                    out,
                );
            }
            // As for large objects. Nothing can follow it in its transaction.
            (Request::FunctionCall, _) => {
                lock(&self.recording).add(unfollowed(None));
                self.pipeline.awaited.push_back(Awaited::Query(Splice::default()));
                self.pipeline.awaited.push_back(Awaited::Ready { sync: false });
            }
        }
        message.append_to(out);
        Some(())
    }

    /// The statement behind a request that the server will ignore, if it stands for any.
    fn asked_for(&self, request: Request) -> Option<Running> {
        let sql = match request {
            Request::Query(sql) | Request::Parse { sql, .. } => self.decode_sql(sql),
            Request::Bind { statement, .. } => self.session.prepared.get(statement)?.sql.clone(),
            Request::Execute { portal, .. } => return self.session.portals.get(portal).cloned(),
            _ => return None,
        };
        Some(Running::new(sql, Kind::Other, Vec::new()))
    }

    fn parse(&mut self, name: &[u8], sql: &[u8], types: Vec<u32>) {
        let (kind, control) = match self.split(sql).as_deref() {
            Some([]) => (Kind::Inert, Control::Nothing),
            Some([only]) => (only.kind(), only.control()),
            _ => (Kind::Other, Control::Unknown),
        };
        let tags = self.tags_in(sql);
        let replaced = self.session.prepared.insert(
            name.to_vec(),
            Arc::new(Prepared { sql: self.decode_sql(sql), kind, control, types, tags }),
        );
        self.pipeline.awaited.push_back(Awaited::Parse { name: name.to_vec(), replaced });
    }

    fn bind(
        &mut self,
        portal: &[u8],
        name: &[u8],
        values: &[(Format, Option<&[u8]>)],
        out: &mut Vec<u8>,
    ) {
        let prepared = self.session.prepared.get(name);
        let (mut sql, kind, control) = prepared
            .map_or((None, Kind::Other, Control::Unknown), |known| {
                (known.sql.clone(), known.kind, known.control)
            });
        let mut parameters = Vec::new();
        for (position, &(format, value)) in values.iter().enumerate() {
            let type_oid =
                prepared.and_then(|prepared| prepared.types.get(position).copied()).unwrap_or(0);
            let is_binary = format == Format::Binary;
            let text = value.filter(|_| !is_binary).map(|bytes| self.decode(bytes));
            // Binary text is in the client's encoding too.
            let is_foreign = is_binary
                && self.decode("é".as_bytes()).is_none()
                && value.is_some_and(|value| !value.is_ascii());
            if text == Some(None) || is_foreign {
                sql = None;
            }
            parameters.push(Parameter {
                type_oid,
                text: text.flatten(),
                binary: value.filter(|_| is_binary).map(<[u8]>::to_vec),
            });
        }
        let running = self.as_owned(Running { control, ..Running::new(sql, kind, parameters) });
        let kind = running.kind;
        self.session.portals.insert(portal.to_vec(), running);
        // Before the Bind, because planning can run a function that writes.
        let baseline = self.probes_before(kind);
        self.send_probes(baseline, out);
        self.pipeline.awaited.push_back(Awaited::Acknowledgement { hidden: false });
    }

    /// The probes go before the client's Sync, and so into the same transaction.
    pub fn execute(
        &mut self,
        message: &Message,
        mut running: Running,
        has_row_limit: bool,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        self.count_request();
        let (marker, kind, control) = (self.arm(&mut running)?, running.kind, running.control);
        // What the relay cannot read was prepared in SQL or is a cursor, and neither begins a block.
        let control = if self.guarding.is_on && control == Control::Unknown {
            Control::Nothing
        } else {
            control
        };
        let mut before = self.probes_before(kind);
        before.extend(self.row_count_for(&mut running));
        self.send_probes(before, out);
        message.append_to(out);
        let after = self.plan.after(control);
        // node-postgres sends the Sync of a query with a row limit only once it has the tag.
        running.holds_tag |= !has_row_limit && self.holds_tags();
        self.pipeline.awaited.push_back(Awaited::Statement(Box::new(running)));
        match marker {
            Some(probe) if kind == Kind::CopyIn => self.pipeline.flow = Flow::CopyRequested(probe),
            marker => self.send_probes(marker.into_iter().chain(after), out),
        }
        Some(())
    }

    pub fn probes_before(&mut self, kind: Kind) -> Vec<Probe> {
        if kind != Kind::Routine || !self.guarding.is_on {
            return self.plan.before(kind, self.backend.process.is_some());
        }
        let mut probes = self.plan.before(Kind::Write, false);
        probes.extend(self.plan.enclose());
        probes
    }

    pub fn sql_of(&self, probe: &Probe) -> String {
        let sees_every_statement =
            self.ownership == Ownership::Whole && self.backend.process.is_some();
        probe.sql(&self.backend.catalogs, sees_every_statement)
    }

    /// The probe that goes before a statement which removes data.
    pub fn row_count_for(&self, running: &mut Running) -> Option<Probe> {
        let sql = running.statement.sql.as_deref().filter(|_| running.kind == Kind::Removal)?;
        let removals = Some(removals(sql)).filter(|all| !all.is_empty())?;
        running.row_counts = Some(RowCounts::default());
        self.backend.runs_blocks.then(|| Probe::RowCount(row_count::block(&removals)))
    }

    pub fn send_probes(&mut self, probes: impl IntoIterator<Item = Probe>, out: &mut Vec<u8>) {
        let close = Message::close(NAME);
        let mut probes = probes.into_iter().peekable();
        if self.pipeline.flow == Flow::Skipping || probes.peek().is_none() {
            return;
        }
        // Closed first too, in case the last probe was cancelled half-way.
        close.iter().for_each(|message| self.send_hidden(message, out));
        for probe in probes {
            self.send_hidden(&Message::parse(NAME, self.sql_of(&probe).as_bytes(), &[]), out);
            self.send_hidden(&Message::bind(NAME, NAME, &[], Format::Text), out);
            Message::execute(NAME).append_to(out);
            self.pipeline.awaited.push_back(Awaited::Probe(probe));
            close.iter().for_each(|message| self.send_hidden(message, out));
        }
    }

    pub fn send_hidden(&mut self, message: &Message, out: &mut Vec<u8>) {
        message.append_to(out);
        self.pipeline.awaited.push_back(Awaited::Acknowledgement { hidden: true });
    }

    /// Gives a statement its nonce, and returns its marker if it can have one.
    pub fn arm(&self, running: &mut Running) -> Option<Option<Probe>> {
        let nonce = running.kind.is_marked().then(random_hex).transpose().ok()?;
        running.nonce = nonce.map(|nonce| lock(&self.recording).key.clone() + &nonce);
        Some(
            running
                .nonce
                .clone()
                .map(|nonce| Probe::Marker { nonce, always: running.kind != Kind::Other }),
        )
    }
}
