//! From the client to the server: notes what is asked, and adds the probes.

use super::probe::Probe;
use super::removal::removals;
use super::row_count::{self, RowCounts};
use super::splice::Splice;
use super::state::{Awaited, Flow, Prepared, Running, unfollowed};
use super::tagging::Ownership;
use super::tracker::Tracker;
use crate::lexer::{Control, Kind};
use attestor_common::{lock, random_hex};
use attestor_pg_wire::{Format, Message, Request};
use attestor_sandbox::api::Parameter;
use std::sync::Arc;

/// The probe's statement and portal. Having names, they leave the client's unnamed ones alone.
const NAME: &[u8] = b"attestor_probe";

impl Tracker {
    /// `request` is `message`, decoded. `None` means that it was not passed on, and ends the connection.
    pub fn request(
        &mut self,
        request: Request,
        message: &Message,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        match (request, &self.pipeline.flow) {
            (Request::Terminate, _) => return None,
            (Request::Sync, Flow::Copying(_)) | (Request::Other, _) => {}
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
            (Request::Execute { portal }, _) => {
                let fetch = || Running::new(Some("FETCH".to_owned()), Kind::Other, Vec::new());
                let portal = self.session.portals.get_mut(portal).map(|portal| match portal.kind {
                    Kind::Inert => portal.clone(),
                    // A portal writes when it is first run. After that it only hands over more rows.
                    _ => std::mem::replace(portal, fetch()),
                });
                let running = portal.unwrap_or_else(|| self.as_owned(Running::unknown()));
                return self.execute(message, running, out);
            }
            (Request::Close { statement }, _) => {
                statement.and_then(|name| self.session.prepared.remove(name));
                self.pipeline.awaited.push_back(Awaited::Acknowledgement { hidden: false });
            }
            (Request::Describe, _) => {
                self.pipeline.awaited.push_back(Awaited::Acknowledgement { hidden: false })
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
            Request::Execute { portal } => return self.session.portals.get(portal).cloned(),
            _ => return None,
        };
        Some(Running::new(sql, Kind::Other, Vec::new()))
    }

    fn simple_query(&mut self, sql: &[u8], out: &mut Vec<u8>) -> Option<()> {
        // If the server takes what could not be split, its first tag shows that nothing followed it.
        let statements = self.split(sql).unwrap_or_else(|| {
            self.plan.after(Control::Unknown);
            self.count_request();
            self.record_failure(Running::new(self.decode_sql(sql), Kind::Other, Vec::new()));
            Vec::new()
        });
        if !statements.is_empty() {
            self.count_request();
        }
        if let [only] = statements.as_slice()
            && only.kind() == Kind::Routine
            && self.ownership != Ownership::Untagged
        {
            return self.routine(sql, out);
        }
        let (mut splice, mut steps) = (Splice::default(), Vec::new());
        for (position, statement) in statements.iter().enumerate() {
            let text = self.decode_sql(sql.get(statement.range.clone())?);
            let mut running = self.as_owned(Running {
                control: statement.control(),
                ..Running::new(text, statement.kind(), Vec::new())
            });
            self.doubt_what_follows_an_end(sql, running.kind);
            // Beside another statement, not even a routine can commit.
            let mut before = self.probes_before(if running.kind == Kind::Routine {
                Kind::Write
            } else {
                running.kind
            });
            before.extend(self.row_count_for(&mut running));
            let mut after = Vec::from_iter(self.arm(&mut running)?);
            after.extend(self.plan.after(running.control));
            if position + 1 == statements.len() {
                after.extend(self.plan.at_end());
                running.holds_tag = !after.is_empty();
            }
            let texts =
                |probes: &[Probe]| Vec::from_iter(probes.iter().map(|probe| self.sql_of(probe)));
            splice.add_before(sql, statement, &texts(&before));
            splice.add_after(sql, statement, &texts(&after));
            steps.extend(before.into_iter().map(Awaited::Probe));
            steps.push(Awaited::Statement(Box::new(running)));
            steps.extend(after.into_iter().map(Awaited::Probe));
        }
        splice.copy(sql, sql.len());
        Message::query(&std::mem::take(&mut splice.sql)).append_to(out);
        self.pipeline.awaited.push_back(Awaited::Query(splice));
        self.pipeline.awaited.extend(steps);
        self.pipeline.awaited.push_back(Awaited::Ready { sync: false });
        Some(())
    }

    /// Beside another statement in one query, a routine could not COMMIT. So it goes by the extended protocol.
    fn routine(&mut self, sql: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let baseline = self.probes_before(Kind::Routine);
        self.send_probes(baseline, out);
        self.send_hidden(&Message::parse(b"", sql, &[]), out);
        self.send_hidden(&Message::bind(b"", b"", &[], Format::Text), out);
        self.send_hidden(&Message::describe_unnamed_portal(), out);
        self.session.prepared.remove(b"".as_slice());
        let running = Running {
            holds_tag: true,
            ..Running::new(self.decode_sql(sql), Kind::Routine, Vec::new())
        };
        self.execute(&Message::execute(b""), running, out)?;
        self.request(Request::Sync, &Message::SYNC, out)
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
    fn execute(
        &mut self,
        message: &Message,
        mut running: Running,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        self.count_request();
        let (marker, kind, control) = (self.arm(&mut running)?, running.kind, running.control);
        let mut before = self.probes_before(kind);
        before.extend(self.row_count_for(&mut running));
        self.send_probes(before, out);
        message.append_to(out);
        self.pipeline.awaited.push_back(Awaited::Statement(Box::new(running)));
        let after = self.plan.after(control);
        match marker {
            Some(probe) if kind == Kind::CopyIn => self.pipeline.flow = Flow::CopyRequested(probe),
            marker => self.send_probes(marker.into_iter().chain(after), out),
        }
        Some(())
    }

    fn probes_before(&mut self, kind: Kind) -> Vec<Probe> {
        self.plan.before(kind, self.backend.process.is_some())
    }

    fn sql_of(&self, probe: &Probe) -> String {
        let sees_every_statement =
            self.ownership == Ownership::Whole && self.backend.process.is_some();
        probe.sql(&self.backend.catalogs, sees_every_statement)
    }

    /// The probe that goes before a statement which removes data.
    fn row_count_for(&self, running: &mut Running) -> Option<Probe> {
        let sql = running.statement.sql.as_deref().filter(|_| running.kind == Kind::Removal)?;
        let removals = Some(removals(sql)).filter(|all| !all.is_empty())?;
        running.row_counts = Some(RowCounts::default());
        self.backend.runs_blocks.then(|| Probe::RowCount(row_count::block(&removals)))
    }

    fn send_probes(&mut self, probes: impl IntoIterator<Item = Probe>, out: &mut Vec<u8>) {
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

    fn send_hidden(&mut self, message: &Message, out: &mut Vec<u8>) {
        message.append_to(out);
        self.pipeline.awaited.push_back(Awaited::Acknowledgement { hidden: true });
    }

    /// Gives a statement its nonce, and returns its marker if it can have one.
    fn arm(&self, running: &mut Running) -> Option<Option<Probe>> {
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
