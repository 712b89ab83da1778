//! From the client to the server: notes what is asked, and adds the probes.

use super::probe::{self, Splice};
use super::tracker::{Awaited, Prepared, Running, Tracker};
use crate::lexer::Kind;
use crate::stream::lock;
use crate::wire::{Fields, Message};
use attestor_sandbox::api::Parameter;
use std::sync::Arc;

/// The probe's statement and portal. Having names, they leave the client's unnamed ones alone.
const NAME: &[u8] = b"attestor_probe\0";

impl Tracker<'_> {
    /// `None` for a message that cannot be read. It is not passed on, and ends the connection.
    pub fn request(&mut self, message: Message, out: &mut Vec<u8>) -> Option<()> {
        let mut fields = message.fields();
        match message.tag {
            b'S' if self.copying => {}
            b'S' => {
                self.skipping = false;
                self.awaited.push_back(Awaited::Ready { sync: true });
            }
            b'c' | b'f' => {
                self.copying = false;
                message.append_to(out);
                if let Some(probe) = self.probe_after_copy.take().filter(|_| !self.skipping) {
                    self.send_probe(&probe, out);
                }
                return Some(());
            }
            _ if self.skipping => {}
            b'Q' => return self.simple_query(fields.text()?, out),
            b'P' => self.parse(&mut fields)?,
            b'B' => self.bind(&mut fields)?,
            b'E' => {
                let portal = self.portals.get_mut(fields.text()?).map(|portal| match portal.kind {
                    Kind::Inert | Kind::RollbackTo => portal.clone(),
                    // A portal writes when it is first run. After that it only hands over more rows.
                    _ => std::mem::replace(
                        portal,
                        Running::new(Some("FETCH".to_owned()), Kind::Other, Vec::new()),
                    ),
                });
                message.append_to(out);
                return self.execute(
                    portal.unwrap_or_else(|| Running::new(None, Kind::Other, Vec::new())),
                    out,
                );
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
                lock(self.binding).add(super::tracker::unfollowed(None));
                self.awaited.push_back(Awaited::Query(Splice::default()));
                self.awaited.push_back(Awaited::Ready { sync: false });
            }
            _ => {}
        }
        message.append_to(out);
        Some(())
    }

    fn simple_query(&mut self, sql: &[u8], out: &mut Vec<u8>) -> Option<()> {
        // If the server takes what could not be split, its first tag shows that nothing followed it.
        let statements = self.split(sql).unwrap_or_default();
        lock(self.binding).connected |= !statements.is_empty();
        if let [only] = statements.as_slice()
            && only.kind() == Kind::Routine
        {
            return self.routine(sql, out);
        }
        let (mut splice, mut steps) = (Splice::default(), Vec::new());
        for (position, statement) in statements.iter().enumerate() {
            let mut running = Running::new(
                self.decode_sql(sql.get(statement.range.clone())?),
                statement.kind(),
                Vec::new(),
            );
            let probe = arm(&mut running)?;
            running.holds_tag = probe.is_some() && position + 1 == statements.len();
            steps.push(Awaited::Statement(Box::new(running)));
            if let Some(probe) = probe {
                splice.add(sql, statement, &probe);
                steps.push(Awaited::Probe);
            }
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
        self.send_hidden(&Message::new(b'P', &[b"\0", sql, b"\0\0\0"]), out);
        self.send_hidden(&Message::new(b'B', &[&[0; 8]]), out);
        self.send_hidden(&Message::new(b'D', &[b"P\0"]), out);
        Message::new(b'E', &[&[0; 5]]).append_to(out);
        self.prepared.remove(b"".as_slice());
        self.execute(
            Running {
                holds_tag: true,
                ..Running::new(self.decode_sql(sql), Kind::Routine, Vec::new())
            },
            out,
        )?;
        self.request(Message::new(b'S', &[]), out)
    }

    fn parse(&mut self, fields: &mut Fields) -> Option<()> {
        let (name, sql) = (fields.text()?, fields.text()?);
        let types = (0..fields.u16()?).map(|_| fields.u32()).collect::<Option<_>>()?;
        let kind = match self.split(sql).as_deref() {
            Some([]) => Kind::Inert,
            Some([only]) => only.kind(),
            _ => Kind::Other,
        };
        let replaced = self
            .prepared
            .insert(name.to_vec(), Arc::new(Prepared { sql: self.decode_sql(sql), kind, types }));
        self.awaited.push_back(Awaited::Parse { name: name.to_vec(), replaced });
        Some(())
    }

    fn bind(&mut self, fields: &mut Fields) -> Option<()> {
        let (portal, name) = (fields.text()?, fields.text()?);
        let formats: Vec<_> = (0..fields.u16()?).map(|_| fields.u16()).collect::<Option<_>>()?;
        let prepared = self.prepared.get(name);
        let (mut sql, kind) = prepared.map_or((None, Kind::Other), |it| (it.sql.clone(), it.kind));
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
        self.portals.insert(portal.to_vec(), Running::new(sql, kind, parameters));
        self.awaited.push_back(Awaited::Acknowledgement { hidden: false });
        Some(())
    }

    /// The probe goes before the client's Sync, and so into the same transaction.
    fn execute(&mut self, mut running: Running, out: &mut Vec<u8>) -> Option<()> {
        lock(self.binding).connected = true;
        let (probe, kind) = (arm(&mut running)?, running.kind);
        self.awaited.push_back(Awaited::Statement(Box::new(running)));
        match probe {
            Some(probe) if kind == Kind::CopyIn => self.probe_after_copy = Some(probe),
            Some(probe) => self.send_probe(&probe, out),
            None => {}
        }
        Some(())
    }

    fn send_probe(&mut self, sql: &str, out: &mut Vec<u8>) {
        let close = [Message::new(b'C', &[b"P", NAME]), Message::new(b'C', &[b"S", NAME])];
        let open = [
            Message::new(b'P', &[NAME, sql.as_bytes(), b"\0\0\0"]),
            Message::new(b'B', &[NAME, NAME, &[0; 6]]),
        ];
        // Closed first too, in case the last probe was cancelled half-way.
        close.iter().chain(&open).for_each(|message| self.send_hidden(message, out));
        Message::new(b'E', &[NAME, &[0; 4]]).append_to(out);
        self.awaited.push_back(Awaited::Probe);
        close.iter().for_each(|message| self.send_hidden(message, out));
    }

    fn send_hidden(&mut self, message: &Message, out: &mut Vec<u8>) {
        message.append_to(out);
        self.awaited.push_back(Awaited::Acknowledgement { hidden: true });
    }
}

/// Gives a statement its nonce, and returns its probe if it can have one.
fn arm(running: &mut Running) -> Option<Option<String>> {
    let nonce = crate::nonce().ok()?;
    let probe = probe::sql(running.kind, &nonce);
    running.nonce = probe.is_some().then_some(nonce);
    Some(probe)
}
