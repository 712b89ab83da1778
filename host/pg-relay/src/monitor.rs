//! A direct connection that stays open during an action, for what the relay cannot ask on the client's:
//! the relations as they were before, the notifications that were delivered, and whether anything was rolled back.

use crate::recording::{Recording, Span};
use crate::relations::{Relations, relations};
use attestor_common::random_hex;
use attestor_pg_wire::{Address, Connection, Error, Message, Reply, escape_identifier, lossy};
use attestor_sandbox::api::{Operation, Touch};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// A longer run of transaction ids is not searched for a rollback.
const MAX_SPAN: u64 = 200_000;

pub(crate) const PG_CLASS: u32 = 1259;

impl Span {
    fn clear_doubt(&self, recording: &mut Recording) {
        if let Some(watch) = recording
            .single(self.statement)
            .and_then(|statement| statement.watches.get_mut(self.watch))
        {
            watch.may_have_undone = false;
        }
    }
}

pub(crate) struct Monitor {
    pub connection: Connection,
    /// Absent behind a pooler, which cannot listen.
    own_channel: Option<String>,
    traces_notify: bool,
}

impl Monitor {
    /// One that listens is good for one action.
    pub fn open(
        address: &Address,
        timeout: Duration,
        listens: bool,
    ) -> Result<(Self, Relations), Error> {
        let mut connection = Connection::open(address, timeout)?;
        let relations = relations(&mut connection)?;
        // The trace is a developer's option, so it is tried before it is relied on.
        let mut traces_notify = false;
        let trial = "BEGIN; SET LOCAL trace_notify = on; SET LOCAL client_min_messages = debug1; NOTIFY trial; ROLLBACK";
        connection.send(&[Message::query(trial.as_bytes())])?;
        connection
            .rows_and(|message| traces_notify |= message.notified_channel() == Some(b"trial"))?;
        let own_channel =
            connection.own_process()?.filter(|_| listens).map(|_| random_hex()).transpose()?;
        if let Some(channel) = &own_channel {
            // The server keeps every notification for a listener that is inside a transaction, and picks
            // them by channel only when that ends. So channels can be added once they are known.
            connection.execute(&format!(
                "BEGIN; SELECT pg_catalog.set_config(name, '0', false) FROM pg_catalog.pg_settings
                 WHERE name IN ('idle_in_transaction_session_timeout', 'transaction_timeout'); LISTEN \"{channel}\"; COMMIT; BEGIN"
            ))?;
        }
        Ok((Self { connection, own_channel, traces_notify }, relations))
    }

    /// Its connection, for a query that must commit.
    pub fn out_of_transaction(&mut self) -> Option<&mut Connection> {
        if self.own_channel.take().is_some() {
            self.connection.execute("ROLLBACK").ok()?;
        }
        Some(&mut self.connection)
    }

    /// What it fails to learn stays as doubtful as the relay left it.
    pub fn complete(monitor: Option<&mut Self>, recording: &mut Recording) {
        let Some(monitor) = monitor else {
            return recording.binding.statements.iter_mut().for_each(|statement| {
                (statement.watches, statement.watched) = (Vec::new(), false)
            });
        };
        recording.binding.unnamed_channel |= !monitor.traces_notify;
        recording.binding.delivered = Some(monitor.deliveries(recording));
        monitor.rule_out_rollbacks(recording).ok();
        if monitor.find_late_removals(recording).is_err() {
            recording.binding.statements.iter_mut().for_each(|statement| statement.watched = false);
        }
    }

    fn deliveries(&mut self, recording: &Recording) -> Result<Vec<(String, u64)>, String> {
        let senders = &recording.senders;
        if senders.is_empty() {
            return Ok(Vec::new());
        }
        let own = self.own_channel.as_ref().filter(|_| !senders.contains(&None));
        let own = own.ok_or(
            "nothing listened for them, or a connection pooler hides which client sent one",
        )?;
        let calls = recording
            .binding
            .statements
            .iter()
            .flat_map(|statement| &statement.watches)
            .flat_map(|watch| &watch.notify_calls);
        let channels: BTreeSet<_> = calls.map(|(channel, _)| escape_identifier(channel)).collect();
        let listen: String = channels.iter().map(|channel| format!("LISTEN {channel};")).collect();
        let (mut counts, mut is_whole) = (BTreeMap::new(), false);
        let count = |message: Message| {
            let mut fields = message.fields();
            if let (Reply::Notification, Some(pid), Some(channel)) =
                (Reply::of(&message), fields.u32(), fields.text())
            {
                is_whole |= channel == own.as_bytes();
                if senders.contains(&Some(pid)) {
                    *counts.entry(lossy(channel)).or_default() += 1;
                }
            }
        };
        // They come in commit order, so the monitor's own is the last.
        let sql = format!("{listen} NOTIFY \"{own}\"; COMMIT");
        let delivered = self
            .connection
            .send(&[Message::query(sql.as_bytes())])
            .and_then(|()| self.connection.rows_and(count));
        delivered
            .map_err(|error| format!("the connection that listened for them failed: {error}"))?;
        if !is_whole || counts.is_empty() {
            return Err("the server did not hand them to the connection that listened".to_owned());
        }
        Ok(counts.into_iter().collect())
    }

    /// A subtransaction that wrote has an id of its own. Other clients' rollbacks can only add doubt.
    fn rule_out_rollbacks(&mut self, recording: &mut Recording) -> Result<(), Error> {
        // Where no id was given out but its own transaction's, which committed, there is nothing to ask.
        let is_plain = |span: &Span| {
            let own = recording
                .binding
                .statements
                .get(span.statement)
                .filter(|statement| statement.stands)
                .and_then(|statement| statement.xid);
            span.to.is_some_and(|to| (span.from..to).all(|xid| Some(xid) == own))
        };
        let (plain, spans): (Vec<_>, Vec<_>) =
            std::mem::take(&mut recording.spans).into_iter().partition(is_plain);
        plain.iter().for_each(|span| span.clear_doubt(recording));
        let bounds = |(position, span): (usize, &Span)| {
            let to = span.to.filter(|to| to.saturating_sub(span.from) <= MAX_SPAN)?;
            Some(format!("({position}, {}, {to})", span.from))
        };
        let bounds: Vec<_> = spans.iter().enumerate().filter_map(bounds).collect();
        if bounds.is_empty() {
            return Ok(());
        }
        let clean = self.connection.execute(&format!(
            "SELECT n FROM (VALUES {}) span (n, first, next) WHERE NOT EXISTS
             (SELECT FROM pg_catalog.generate_series(first::bigint, next::bigint - 1) x WHERE pg_catalog.pg_xact_status(x::text::xid8) = 'aborted')",
            bounds.join(",")
        ))?;
        for span in clean
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|cell| spans.get(cell.parse::<usize>().ok()?))
        {
            span.clear_doubt(recording);
        }
        Ok(())
    }

    /// What a deferred trigger drops or truncates leaves no lock to name it by.
    fn find_late_removals(&mut self, recording: &mut Recording) -> Result<(), Error> {
        let mut suspects: Vec<_> = recording
            .binding
            .statements
            .iter_mut()
            .filter_map(|statement| {
                let watch = statement.watches.last_mut().filter(|watch| !watch.locks_known)?;
                watch
                    .touches
                    .iter()
                    .any(|touch| touch.oid == PG_CLASS)
                    .then_some((statement.xid.map(|xid| xid as u32), watch))
            })
            .collect();
        if suspects.is_empty() {
            return Ok(());
        }
        let now = relations(&mut self.connection)?;
        for (oid, was) in recording.relations.iter() {
            let (operation, writer) = match now.get(oid) {
                None => (Operation::Drop, None),
                Some(is) if is.file != was.file => (Operation::Truncate, is.writer),
                Some(_) => continue,
            };
            // Only the writer's id shows that it was not another client's doing.
            let culprit = suspects.iter().position(|(xid, _)| writer.is_some() && *xid == writer);
            let touch = Touch {
                counts: vec![(operation, 1)],
                schema_lock: culprit.is_some(),
                ..was.touch(*oid)
            };
            if let Some((_, watch)) =
                suspects.get_mut(culprit.unwrap_or(0)).filter(|_| !touch.temporary)
            {
                watch.touches.push(touch);
            }
        }
        Ok(())
    }
}
