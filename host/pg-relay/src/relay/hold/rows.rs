//! The rows of a held transaction, new and old.

use super::{Hold, touches};
use crate::RowLimits;
use crate::binding::{HOLD_PREFIX, Marker, PREFIX};
use crate::change_log::problem;
use crate::log_transaction::replay;
use crate::old_rows::Keys;
use crate::pgoutput::Collector;
use crate::relay::snapshot::Snapshot;
use attestor_common::{lock, random_hex};
use attestor_pg_wire::FIRST_USER_OID;
use attestor_sandbox::api::{BoundActivity, Operation, Problem, Statement};
use std::collections::BTreeSet;

/// Past the 64 kB that the log's reader lets the server keep of open transactions.
const PADDING_BYTES: usize = 66_000;

impl Hold<'_> {
    pub(super) fn is_within(&self, limits: RowLimits) -> bool {
        (1..=limits.rows as u64).contains(&self.rows_written())
    }

    fn rows_written(&self) -> u64 {
        let counts = touches(&self.binding.statements)
            .filter(|it| it.oid >= FIRST_USER_OID && !it.temporary);
        counts.flat_map(|touch| &touch.counts).map(|(_, rows)| rows).sum()
    }

    /// Whether the log can show its rows, and they are few enough to be read.
    pub fn has_rows(&self) -> bool {
        let has_log =
            matches!(lock(&self.recording).log, Some(Ok(_))) && self.shared.source.streams;
        has_log && self.is_within(RowLimits::GUARDED)
    }

    /// Without a trigger, the rows hold what the SQL gave them, and the counters tell the rest.
    pub fn needs_rows(&self) -> bool {
        self.has_triggers && self.has_rows() && self.is_within(RowLimits::COMPARED)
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
        let mut keys =
            Keys::new(RowLimits { rows: RowLimits::COMPARED.rows, ..RowLimits::GUARDED });
        replay(&mut messages, 0..u64::MAX, |message| keys.take(message))
            .map_err(|error| lost(&error))?;
        keys.mark_all();
        let old_rows = self.snapshot().and_then(|snapshot| snapshot.read(&keys));
        self.has_old_rows = self.is_within(RowLimits::COMPARED);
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

    pub(super) fn xid(&self) -> Option<u32> {
        self.binding.statements.iter().find_map(|statement| Some(statement.xid? as u32))
    }

    /// `None` if the transaction has no old rows.
    pub(super) fn snapshot(&mut self) -> Option<Snapshot> {
        // An idle connection may have been closed by the server.
        let early = self.early_snapshot.take().and_then(Snapshot::confirm);
        early.or_else(|| (0..2).find_map(|_| self.start_snapshot()?.confirm()))
    }

    pub(super) fn start_snapshot(&self) -> Option<Snapshot> {
        lock(&self.recording).log.as_ref()?.as_ref().ok()?;
        let all = || {
            touches(&self.binding.statements).filter(|it| it.oid >= FIRST_USER_OID && !it.temporary)
        };
        let altered: BTreeSet<_> =
            all().filter(|touch| touch.schema_lock).map(|touch| touch.oid).collect();
        let mut counts =
            all().filter(|touch| !altered.contains(&touch.oid)).flat_map(|touch| &touch.counts);
        counts.find(|(operation, _)| matches!(operation, Operation::Update | Operation::Delete))?;
        Snapshot::start(&self.shared.side, &self.recording, self.xid()?, altered.clone())
    }
}
