//! Gives a connection's transactions to the actions whose tags they bear, and leaves the rest untouched.

use super::tracker::{Awaited, Running, Tracker};
use crate::Binding;
use crate::lexer::Kind;
use crate::tag::{self, Tag};
use crate::wire::{Message, lossy};
use attestor_sandbox::lock;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

pub(super) const WROTE_BEFORE: &str = "a transaction wrote before it was tagged";
const TWO_TAGS: &str = "a transaction bears the tags of two actions";
const CHAINED: &str = "a transaction with no tag began in the very query that ended a tagged one";

pub(super) type Bound = Arc<Mutex<Binding>>;

/// The open actions, by id.
pub(super) type Tags = Mutex<HashMap<String, Bound>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ownership {
    /// All that comes through is one binding's.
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
        if self.ownership != Ownership::Untagged || running.kind == Kind::Inert {
            return running;
        }
        self.plan.has_untagged_work = true;
        Running { control: running.control, ..Running::new(None, Kind::Inert, Vec::new()) }
    }

    /// For each statement of a query text, which all goes to one owner though a transaction may end in it.
    pub fn doubt_what_follows_an_end(&self, sql: &[u8], kind: Kind) {
        if self.ownership == Ownership::Tagged
            && self.plan.has_ended
            && kind.is_marked()
            && self.tags_in(sql).is_empty()
        {
            lock(&self.binding).entanglement = Some(CHAINED);
        }
    }

    pub fn awaits_a_statement(&self) -> bool {
        self.awaited
            .iter()
            .any(|it| !matches!(it, Awaited::Parse { .. } | Awaited::Acknowledgement { .. }))
    }

    /// For a message that starts a statement: the open actions that it names, unless those are just the present owner.
    pub fn claimants(&self, message: &Message, open: &Tags) -> Option<Vec<Bound>> {
        let mut fields = message.fields();
        let (tags, parameter) = match message.tag {
            b'Q' => (self.tags_in(fields.text()?), None),
            b'B' => {
                let prepared = fields.text().and_then(|_| self.prepared.get(fields.text()?));
                let formats = fields.u16()?;
                (
                    prepared.map(|it| it.tags.clone()).unwrap_or_default(),
                    fields
                        .bytes(2 * usize::from(formats) + 2)
                        .and_then(|_| fields.value())
                        .flatten(),
                )
            }
            b'F' => (Vec::new(), None),
            _ => return None,
        };
        let id = |tag| if let Tag::Id(id) = tag { Some(id) } else { parameter.map(lossy) };
        let mut claimants: Vec<_> =
            tags.into_iter().filter_map(|it| lock(open).get(&id(it)?).cloned()).collect();
        claimants.dedup_by(|a, b| Arc::ptr_eq(a, b));
        let is_as_it_is = match claimants.as_slice() {
            [] => self.ownership == Ownership::Untagged,
            [only] => Arc::ptr_eq(only, &self.binding) && !self.plan.has_ended,
            _ => false,
        };
        (!is_as_it_is).then_some(claimants)
    }

    /// Call it only when no statement awaits its answer, so that it is known whether a transaction is open.
    pub fn hand_to(&mut self, mut claimants: Vec<Bound>) {
        let stays = self.ownership == Ownership::Tagged && self.plan.is_in_transaction;
        if std::mem::take(&mut self.plan.has_ended) && stays && claimants.is_empty() && !self.failed
        {
            lock(&self.binding).entanglement = Some(CHAINED);
        }
        claimants.retain(|it| !(stays && Arc::ptr_eq(it, &self.binding)));
        if claimants.len() + usize::from(stays) > 1 {
            claimants
                .iter()
                .chain(stays.then_some(&self.binding))
                .for_each(|it| lock(it).entanglement = Some(TWO_TAGS));
        }
        if stays || self.skipping {
            return;
        }
        (self.ownership, self.readings) = (Ownership::Untagged, None);
        self.announce();
        self.binding = Bound::default();
        if let Some(claimant) = claimants.pop() {
            (self.ownership, self.binding) = (Ownership::Tagged, claimant);
            match (std::mem::take(&mut self.plan.has_untagged_work), self.failed) {
                // A failed transaction takes no probe.
                (true, true) => lock(&self.binding).entanglement = Some(WROTE_BEFORE),
                (doubts, _) => self.plan.doubts_its_start = doubts,
            }
        }
    }
}
