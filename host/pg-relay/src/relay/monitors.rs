//! Opens a relay's monitors, and keeps those that only read the catalog for the next action.

use super::Shared;
use crate::monitor::Monitor;
use crate::relations::{Recent, Relation, Relations};
use crate::setup::publish_new_tables;
use attestor_common::lock;
use std::sync::{Arc, Mutex};

#[derive(Default)]
pub(super) struct IdleMonitors {
    idle: Mutex<Vec<Monitor>>,
    recent: Mutex<Recent>,
}

impl Shared {
    /// Around any pooler, if it can.
    pub(super) fn open_monitor(&self, listens: bool) -> Option<(Monitor, Relations)> {
        let open = |address| Monitor::open(address, self.timeout, listens).ok();
        let (monitor, relations) =
            [&self.source.replication, &self.source.database].into_iter().find_map(open)?;
        self.publish(&relations);
        Some((monitor, relations))
    }

    /// Gives the change log the tables that are new since the last action. Without that, the counters stand in.
    fn publish(&self, relations: &Relations) {
        let is_same = |then: &Relations| {
            let is_unchanged = |(oid, now): (_, &Relation)| {
                then.get(oid).is_some_and(|was| was.writer == now.writer)
            };
            Arc::ptr_eq(then, relations) || relations.iter().all(is_unchanged)
        };
        let mut published = lock(&self.published);
        if published.as_ref().is_some_and(is_same)
            || publish_new_tables(&self.source.database, &self.source.replication, self.timeout)
                .is_ok()
        {
            *published = Some(Arc::clone(relations));
        }
    }
}

impl IdleMonitors {
    /// With the relations as they are now. An idle one may have lost its connection.
    fn revive(&self, shared: &Shared) -> Option<(Monitor, Relations)> {
        let revive = |mut monitor: Monitor| {
            let mut recent = lock(&self.recent).clone();
            let relations = recent.relations(&mut monitor.connection).ok()?;
            *lock(&self.recent) = recent;
            shared.publish(&relations);
            Some((monitor, relations))
        };
        std::iter::from_fn(|| lock(&self.idle).pop())
            .find_map(revive)
            .or_else(|| shared.open_monitor(false))
    }

    pub fn relations(&self, shared: &Shared) -> Relations {
        let (monitor, relations) = self.revive(shared).unzip();
        self.give_back(monitor);
        relations.unwrap_or_default()
    }

    pub fn take(&self, shared: &Shared) -> Option<Monitor> {
        let idle = lock(&self.idle).pop();
        idle.or_else(|| Some(self.revive(shared)?.0))
    }

    pub fn give_back(&self, monitor: Option<Monitor>) {
        lock(&self.idle).extend(monitor);
    }
}
