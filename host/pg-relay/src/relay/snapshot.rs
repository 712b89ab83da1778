//! Reads a transaction's rows as they were, from a snapshot that was taken while it waited.

use super::tagging::Bound;
use crate::log_follower::Spool;
use crate::old_rows::{Keys, KnownRows, ask_for_snapshot};
use crate::side_connections::SideConnections;
use attestor_common::lock;
use attestor_pg_wire::Connection;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

/// A commit that waited for the disk is in the log well within this.
const USUAL_LAG: Duration = Duration::from_millis(10);
/// For so long a snapshot may keep the server from vacuuming.
const MAX_LAG: Duration = Duration::from_secs(5);

/// The action does not end while it has one.
pub(super) struct Snapshot {
    connection: Option<Connection>,
    side: Arc<SideConnections>,
    recording: Bound,
    is_confirmed: bool,
    ticket: u64,
    xid: u32,
    /// The tables that the transaction locked for DDL. A snapshot may show them empty.
    altered: BTreeSet<u32>,
}

impl Snapshot {
    /// It is taken for sure only once `confirm` has returned it.
    pub fn start(
        side: &Arc<SideConnections>,
        recording: &Bound,
        xid: u32,
        altered: BTreeSet<u32>,
    ) -> Option<Self> {
        let (connection, ()) = side.take(ask_for_snapshot).ok()?;
        let ticket = lock(recording).traffic.take_ticket();
        let (side, recording) = (Arc::clone(side), Arc::clone(recording));
        Some(Self {
            connection: Some(connection),
            side,
            recording,
            is_confirmed: false,
            ticket,
            xid,
            altered,
        })
    }

    pub fn confirm(mut self) -> Option<Self> {
        let mut connection = self.connection.take()?;
        connection.rows().inspect_err(|_| self.side.forget_idle()).ok()?;
        (self.connection, self.is_confirmed) = (Some(connection), true);
        Some(self)
    }

    /// Gives the recording the old rows of these keys, and returns them.
    pub fn read(mut self, keys: &Keys) -> Option<Arc<KnownRows>> {
        let mut connection = self.connection.take()?;
        let known = Arc::new(keys.read(&mut connection, &self.altered).ok()?);
        self.connection = Some(connection);
        lock(&self.recording).keep_old_rows(self.xid, Arc::clone(&known));
        Some(known)
    }

    /// For a transaction that has committed since. If it `ran_deferred` triggers beforehand, their rows were locked too.
    pub fn read_from(self, log: &Spool, ran_deferred: bool) {
        let mut keys = Keys::new(lock(&self.recording).binding.row_limits());
        let replayed =
            log.replay(self.xid, USUAL_LAG, |message| keys.take(message)).or_else(|_| {
                self.side.flush_log().ok();
                log.replay(self.xid, MAX_LAG, |message| keys.take(message))
            });
        if ran_deferred {
            keys.mark_all();
        }
        match replayed {
            Ok(()) => drop(self.read(&keys)),
            Err(_) => lock(&self.recording).is_log_late = true,
        }
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        lock(&self.recording).traffic.tickets.remove(&self.ticket);
        if let Some(mut connection) = self.connection.take()
            && (self.is_confirmed || connection.rows().is_ok())
            && connection.execute("ROLLBACK").is_ok()
        {
            self.side.give_back(connection);
        }
    }
}
