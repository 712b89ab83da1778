//! From the client to the server: notes what is asked, and adds the probes.

use super::probe::Probe;
use super::removal::removals;
use super::row_count::{self, RowCounts};
use super::splice::Splice;
use super::tagging::Ownership;
use super::tracker::{Awaited, Prepared, Running, Tracker};
use crate::lexer::{Control, Kind};
use crate::wire::{Fields, Format, Message};
use attestor_sandbox::api::Parameter;
use attestor_sandbox::lock;
use std::sync::Arc;

/// The probe's statement and portal. Having names, they leave the client's unnamed ones alone.
const NAME: &[u8] = b"attestor_probe";

impl Tracker {
    /// `None` for a message that cannot be read. It is not passed on, and ends the connection.
    pub fn request(&mut self, message: Message, out: &mut Vec<u8>) -> Option<()> {
        let mut fields = message.fields();
        match message.tag {
            b'S' if self.copying => {}
            b'S' => {
                // A Sync that comes before COPY data is swallowed, and ends nothing.
                if self.probe_after_copy.is_none() {
                    let probes = self.plan.at_end();
                    self.send_probes(probes, out);
                }
                self.skipping = false;
                self.awaited.push_back(Awaited::Ready { sync: true });
            }
            b'c' | b'f' => {
                self.copying = false;
                message.append_to(out);
                let probe = self.probe_after_copy.take();
                self.send_probes(probe, out);
                return Some(());
            }
            tag if self.skipping => {
                if let Some(skipped) = self.asked_for(tag, &mut fields) {
                    self.record_failure(skipped);
                }
            }
            b'Q' => return self.simple_query(fields.text()?, out),
            b'P' => self.parse(&mut fields)?,
            b'B' => self.bind(&mut fields, out)?,
            b'E' => {
                let portal = self.portals.get_mut(fields.text()?).map(|portal| match portal.kind {
                    Kind::Inert => portal.clone(),
                    // A portal writes when it is first run. After that it only hands over more rows.
                    _ => std::mem::replace(
                        portal,
                        Running::new(Some("FETCH".to_owned()), Kind::Other, Vec::new()),
                    ),
                });
                let running = portal.unwrap_or_else(|| self.as_owned(Running::unknown()));
                return self.execute(&message, running, out);
            }
            b'C' => {
                if let (b'S', name) = (fields.u8()?, fields.text()?) {
                    self.prepared.remove(name);
                }
                self.awaited.push_back(Awaited::Acknowledgement { hidden: false });
            }
            b'D' => self.awaited.push_back(Awaited::Acknowledgement { hidden: false }),
            // A function called by its oid, as for large objects. Nothing can follow it in its transaction.
            b'F' => {
                lock(&self.binding).add(super::tracker::unfollowed(None));
                self.awaited.push_back(Awaited::Query(Splice::default()));
                self.awaited.push_back(Awaited::Ready { sync: false });
            }
            _ => {}
        }
        message.append_to(out);
        Some(())
    }

    /// The statement behind a message that the server will ignore, if it stands for any.
    fn asked_for(&self, tag: u8, fields: &mut Fields) -> Option<Running> {
        let sql = match (tag, fields.text()?) {
            (b'Q', sql) => self.decode_sql(sql),
            (b'P', _) => self.decode_sql(fields.text()?),
            (b'B', _) => self.prepared.get(fields.text()?)?.sql.clone(),
            (b'E', portal) => return self.portals.get(portal).cloned(),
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
            let mut before = self.plan.before(if running.kind == Kind::Routine {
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
            let texts = |probes: &[Probe]| Vec::from_iter(probes.iter().map(|it| self.sql_of(it)));
            splice.add_before(sql, statement, &texts(&before));
            splice.add_after(sql, statement, &texts(&after));
            steps.extend(before.into_iter().map(Awaited::Probe));
            steps.push(Awaited::Statement(Box::new(running)));
            steps.extend(after.into_iter().map(Awaited::Probe));
        }
        splice.copy(sql, sql.len());
        Message::query(&std::mem::take(&mut splice.sql)).append_to(out);
        self.awaited.push_back(Awaited::Query(splice));
        self.awaited.extend(steps);
        self.awaited.push_back(Awaited::Ready { sync: false });
        Some(())
    }

    /// Beside another statement in one query, a routine could not COMMIT. So it goes by the extended protocol.
    fn routine(&mut self, sql: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let baseline = self.plan.before(Kind::Routine);
        self.send_probes(baseline, out);
        self.send_hidden(&Message::parse(b"", sql, &[]), out);
        self.send_hidden(&Message::bind(b"", b"", &[], Format::Text), out);
        self.send_hidden(&Message::new(b'D', &[b"P\0"]), out);
        self.prepared.remove(b"".as_slice());
        let running = Running {
            holds_tag: true,
            ..Running::new(self.decode_sql(sql), Kind::Routine, Vec::new())
        };
        self.execute(&Message::execute(b""), running, out)?;
        self.request(Message::new(b'S', &[]), out)
    }

    fn parse(&mut self, fields: &mut Fields) -> Option<()> {
        let (name, sql) = (fields.text()?, fields.text()?);
        let types = (0..fields.u16()?).map(|_| fields.u32()).collect::<Option<_>>()?;
        let (kind, control) = match self.split(sql).as_deref() {
            Some([]) => (Kind::Inert, Control::Nothing),
            Some([only]) => (only.kind(), only.control()),
            _ => (Kind::Other, Control::Unknown),
        };
        let tags = self.tags_in(sql);
        let replaced = self.prepared.insert(
            name.to_vec(),
            Arc::new(Prepared { sql: self.decode_sql(sql), kind, control, types, tags }),
        );
        self.awaited.push_back(Awaited::Parse { name: name.to_vec(), replaced });
        Some(())
    }

    fn bind(&mut self, fields: &mut Fields, out: &mut Vec<u8>) -> Option<()> {
        let (portal, name) = (fields.text()?, fields.text()?);
        let formats: Vec<_> = (0..fields.u16()?).map(|_| fields.u16()).collect::<Option<_>>()?;
        let prepared = self.prepared.get(name);
        let (mut sql, kind, control) = prepared
            .map_or((None, Kind::Other, Control::Unknown), |it| {
                (it.sql.clone(), it.kind, it.control)
            });
        let mut parameters = Vec::new();
        for position in 0..usize::from(fields.u16()?) {
            let type_oid = prepared.and_then(|it| it.types.get(position).copied()).unwrap_or(0);
            let is_binary = formats.get(position).or(formats.first()) == Some(&1);
            let value = fields.value()?;
            let text = value.filter(|_| !is_binary).map(|bytes| self.decode(bytes));
            // Binary text is in the client's encoding too.
            let is_foreign = is_binary
                && self.decode("é".as_bytes()).is_none()
                && value.is_some_and(|it| !it.is_ascii());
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
        self.portals.insert(portal.to_vec(), running);
        // Before the Bind, because planning can run a function that writes.
        let baseline = self.plan.before(kind);
        self.send_probes(baseline, out);
        self.awaited.push_back(Awaited::Acknowledgement { hidden: false });
        Some(())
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
        let mut before = self.plan.before(kind);
        before.extend(self.row_count_for(&mut running));
        self.send_probes(before, out);
        message.append_to(out);
        self.awaited.push_back(Awaited::Statement(Box::new(running)));
        let after = self.plan.after(control);
        if kind == Kind::CopyIn {
            self.probe_after_copy = marker;
        } else {
            self.send_probes(marker.into_iter().chain(after), out);
        }
        Some(())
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
        let close = [b"P", b"S"].map(|kind| Message::new(b'C', &[kind, NAME, b"\0"]));
        let mut probes = probes.into_iter().peekable();
        if self.skipping || probes.peek().is_none() {
            return;
        }
        // Closed first too, in case the last probe was cancelled half-way.
        close.iter().for_each(|message| self.send_hidden(message, out));
        for probe in probes {
            self.send_hidden(&Message::parse(NAME, self.sql_of(&probe).as_bytes(), &[]), out);
            self.send_hidden(&Message::bind(NAME, NAME, &[], Format::Text), out);
            Message::execute(NAME).append_to(out);
            self.awaited.push_back(Awaited::Probe(probe));
            close.iter().for_each(|message| self.send_hidden(message, out));
        }
    }

    fn send_hidden(&mut self, message: &Message, out: &mut Vec<u8>) {
        message.append_to(out);
        self.awaited.push_back(Awaited::Acknowledgement { hidden: true });
    }

    /// Gives a statement its nonce, and returns its marker if it can have one.
    fn arm(&self, running: &mut Running) -> Option<Option<Probe>> {
        let nonce = running.kind.is_marked().then(crate::nonce).transpose().ok()?;
        running.nonce = nonce.map(|it| lock(&self.binding).key.clone() + &it);
        Some(
            running
                .nonce
                .clone()
                .map(|nonce| Probe::Marker { nonce, always: running.kind != Kind::Other }),
        )
    }
}
