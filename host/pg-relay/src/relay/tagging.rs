//! Gives a connection's transactions to the actions whose tags they bear, and leaves the rest untouched.

use super::plan::UntaggedWork;
use super::state::{Awaited, Flow, Running};
use super::tracker::Tracker;
use crate::lexer::Kind;
use crate::recording::Recording;
use crate::tag::{self, Tag};
use attestor_common::lock;
use attestor_pg_wire::{Request, lossy};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

pub(super) const WROTE_BEFORE: &str = "a transaction wrote before it was tagged";
const TWO_TAGS: &str = "a transaction bears the tags of two actions";
const CHAINED: &str = "a transaction with no tag began in the very query that ended a tagged one";

pub(super) type Bound = Arc<Mutex<Recording>>;

/// The open actions, by id.
pub(super) type Tags = Mutex<HashMap<String, Bound>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ownership {
    /// All that comes through is one recording's.
    Whole,
    /// From its first tag to its end, a transaction is an action's.
    Tagged,
    Untagged,
}

impl Tracker {
    pub fn tags_in(&self, sql: &[u8]) -> Vec<Tag> {
        if self.ownership == Ownership::Whole {
            Vec::new()
        } else {
            tag::tags(sql, self.has_standard_strings())
        }
    }

    /// An untagged statement is taken for one that changes nothing, and so gets no probe.
    pub fn as_owned(&mut self, running: Running) -> Running {
        let is_screened = self.guarding.is_of_other_database && running.kind == Kind::Unmarkable;
        if self.ownership != Ownership::Untagged || running.kind == Kind::Inert || is_screened {
            return running;
        }
        self.plan.untagged = UntaggedWork::HasRun;
        Running { control: running.control, ..Running::new(None, Kind::Inert, Vec::new()) }
    }

    /// For each statement of a query text, which all goes to one owner though a transaction may end in it.
    pub fn doubt_what_follows_an_end(&self, sql: &[u8], kind: Kind) {
        if self.ownership == Ownership::Tagged
            && self.plan.has_ended
            && kind.is_marked()
            && self.tags_in(sql).is_empty()
        {
            lock(&self.recording).entanglement = Some(CHAINED);
        }
    }

    pub fn awaits_a_statement(&self) -> bool {
        self.pipeline.awaited.iter().any(|awaited| {
            !matches!(awaited, Awaited::Parse { .. } | Awaited::Acknowledgement { .. })
        })
    }

    /// For a message that starts a statement: the open actions that it names, unless those are just the present owner.
    pub fn claimants(&self, request: &Request, open: &Tags) -> Option<Vec<Bound>> {
        let (tags, parameter) = match request {
            Request::Query(sql) => (self.tags_in(sql), None),
            Request::Bind { statement, values, .. } => {
                let tags =
                    self.session.prepared.get(*statement).map(|prepared| prepared.tags.clone());
                (tags.unwrap_or_default(), values.first().and_then(|(_, value)| *value))
            }
            Request::FunctionCall => (Vec::new(), None),
            _ => return None,
        };
        let id = |tag| if let Tag::Id(id) = tag { Some(id) } else { parameter.map(lossy) };
        let mut claimants: Vec<_> =
            tags.into_iter().filter_map(|tag| lock(open).get(&id(tag)?).cloned()).collect();
        claimants.dedup_by(|a, b| Arc::ptr_eq(a, b));
        let is_as_it_is = match claimants.as_slice() {
            [] => self.ownership == Ownership::Untagged,
            [only] => Arc::ptr_eq(only, &self.recording) && !self.plan.has_ended,
            _ => false,
        };
        (!is_as_it_is).then_some(claimants)
    }

    /// Call it only when no statement awaits its answer, so that it is known whether a transaction is open.
    pub fn hand_to(&mut self, mut claimants: Vec<Bound>) {
        let stays = self.ownership == Ownership::Tagged && self.plan.is_in_transaction();
        if std::mem::take(&mut self.plan.has_ended)
            && stays
            && claimants.is_empty()
            && !self.transaction.failed
        {
            lock(&self.recording).entanglement = Some(CHAINED);
        }
        claimants.retain(|claimant| !(stays && Arc::ptr_eq(claimant, &self.recording)));
        if claimants.len() + usize::from(stays) > 1 {
            claimants
                .iter()
                .chain(stays.then_some(&self.recording))
                .for_each(|claimant| lock(claimant).entanglement = Some(TWO_TAGS));
        }
        if stays || self.pipeline.flow == Flow::Skipping {
            return;
        }
        (self.ownership, self.transaction.readings) = (Ownership::Untagged, None);
        self.announce();
        self.recording = Bound::default();
        if let Some(claimant) = claimants.pop() {
            (self.ownership, self.recording) = (Ownership::Tagged, claimant);
            match (std::mem::take(&mut self.plan.untagged), self.transaction.failed) {
                // A failed transaction takes no probe.
                (UntaggedWork::HasRun, true) => {
                    lock(&self.recording).entanglement = Some(WROTE_BEFORE)
                }
                (UntaggedWork::HasRun, false) => self.plan.untagged = UntaggedWork::MustBeAsked,
                _ => {}
            }
        }
    }
}
