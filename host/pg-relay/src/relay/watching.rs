//! Turns the probes' readings into the watches of a transaction's statements.

use super::reading::Reading;
use super::row_count::RowCounts;
use super::tracker::{Running, Tracker};
use crate::lexer::Kind;
use crate::witness::Span;
use attestor_sandbox::api::{Touch, Watch};
use attestor_sandbox::lock;
use std::sync::Arc;

/// The readings of one transaction.
pub(super) struct Readings {
    first: Arc<Reading>,
    last: Arc<Reading>,
    /// The `next_xid` of the last reading that had every table's counts.
    whole_at: u64,
    /// No reading has been missed, or been of counters that started afresh.
    is_unbroken: bool,
    /// How many spans the binding had when it began.
    earlier_spans: usize,
    /// Its statements, once it has committed.
    committed: Option<Vec<usize>>,
}

/// A watch that is not yet any statement's.
#[derive(Clone)]
pub(super) struct Sighting {
    watch: Watch,
    /// Absent where no search for a rollback could make the counts exact.
    xids: Option<(u64, Option<u64>)>,
}

impl Sighting {
    pub fn with(mut self, row_counts: Option<RowCounts>) -> Self {
        if let Some(counts) = row_counts {
            counts.add_to(&mut self.watch.touches);
        }
        self
    }

    /// For a statement whose transaction has no id, as after a NOTIFY or a write to a foreign table.
    pub fn shows_a_write(&self) -> bool {
        !self.watch.notify_calls.is_empty()
            || self.watch.touches.iter().any(|touch| touch.kind == "foreign table")
    }
}

impl Tracker {
    pub fn has_just_committed(&self) -> bool {
        self.readings.as_ref().is_some_and(|it| it.committed.is_some())
    }

    pub fn take_baseline(&mut self, reading: Reading) {
        let last = Arc::new(reading);
        self.trace.take_calls();
        match self.readings.as_mut().filter(|it| it.committed.is_none()) {
            Some(readings) => (readings.whole_at, readings.last) = (last.next_xid, last),
            None => {
                let earlier_spans = lock(&self.binding).sightings.spans.len();
                let is_unbroken = self.open.is_empty();
                self.readings = Some(Readings {
                    first: Arc::clone(&last),
                    whole_at: last.next_xid,
                    last,
                    is_unbroken,
                    earlier_spans,
                    committed: None,
                });
            }
        }
    }

    /// What has happened since the last reading.
    pub fn sight(&mut self, mut reading: Reading) -> Option<Sighting> {
        let readings = self.readings.as_mut()?;
        readings.is_unbroken &= reading.follows(&readings.last);
        reading.fill_from(&readings.last);
        let (touches, is_exact) = reading.since(
            &readings.last,
            &readings.first,
            &lock(&self.binding).sightings.relations,
        );
        let locks_known = readings.committed.is_none();
        let is_current = reading.is_current || !locks_known;
        // A table that the last reading left out may have counts from a subtransaction undone before it.
        let is_continued =
            |touch: &Touch| touch.counts.is_empty() || readings.last.has_read(touch.oid);
        let from = if touches.iter().all(is_continued) {
            readings.last.next_xid
        } else {
            readings.whole_at
        };
        let xids = (from, is_current.then_some(reading.next_xid));
        readings.last = Arc::new(reading);
        Some(Sighting {
            xids: (is_exact && readings.is_unbroken).then_some(xids),
            watch: Watch {
                touches,
                locks_known,
                may_have_undone: true,
                notify_calls: self.trace.take_calls(),
            },
        })
    }

    pub fn attach(&self, statement: usize, Sighting { watch, xids }: Sighting) {
        let mut binding = lock(&self.binding);
        let has_counts = watch.touches.iter().any(|touch| !touch.counts.is_empty());
        let is_empty = watch.touches.is_empty() && watch.notify_calls.is_empty();
        let Some(watches) =
            binding.single(statement).filter(|_| !is_empty).map(|it| &mut it.watches)
        else {
            return;
        };
        let span = xids.filter(|_| has_counts).map(|(from, to)| Span {
            statement,
            watch: watches.len(),
            from,
            to,
        });
        watches.push(watch);
        binding.sightings.spans.extend(span);
    }

    /// `SET CONSTRAINTS` runs deferred triggers, and a savepoint around it may yet undo them.
    pub fn take_interim(&mut self, reading: Reading) {
        if let (Some(sighting), Some(&last)) = (self.sight(reading), self.open.last()) {
            self.attach(
                last,
                Sighting { xids: sighting.xids.map(|(from, _)| (from, None)), ..sighting },
            );
        }
    }

    /// The server has said that the transaction committed.
    pub fn conclude(&mut self) {
        self.readings.take_if(|it| it.committed.is_some());
        let notify_calls = self.trace.take_calls();
        if let Some(&last) = self.open.last() {
            let watch = Watch {
                touches: Vec::new(),
                locks_known: false,
                may_have_undone: true,
                notify_calls,
            };
            self.attach(last, Sighting { watch, xids: None });
        }
        let (notifying, mut readings) = (self.trace.end_transaction(), self.readings.take());
        let mut binding = lock(&self.binding);
        binding.unnamed_channel |= notifying.may_have_unnamed_channel();
        binding.sightings.senders.extend(notifying.has_sent().then_some(self.backend.process));
        for position in &self.open {
            if let Some(unmarked) =
                binding.statements.get_mut(*position).filter(|it| it.xid.is_none() && it.followed)
            {
                unmarked.committed = true;
            }
        }
        if let Some(readings) = &mut readings {
            readings.last.apply_to(&mut binding.sightings.relations);
            readings.committed = Some(self.open.clone());
        }
        drop(binding);
        self.end_transaction(true);
        self.readings = readings;
    }

    pub fn take_final(&mut self, reading: Reading) {
        let next_xid = reading.next_xid;
        let (
            Some(sighting),
            Some(Readings { committed: Some(statements), is_unbroken, earlier_spans, .. }),
        ) = (self.sight(reading), self.readings.take())
        else {
            return;
        };
        if let Some(&last) = statements.last() {
            self.attach(last, sighting);
        }
        let mut binding = lock(&self.binding);
        for span in binding
            .sightings
            .spans
            .iter_mut()
            .skip(earlier_spans)
            .filter(|it| statements.binary_search(&it.statement).is_ok())
        {
            span.to = span.to.or(Some(next_xid));
        }
        for position in statements {
            if let Some(statement) = binding.single(position) {
                statement.watched = is_unbroken;
            }
        }
    }

    /// On Postgres 15 a routine can commit what came before it in a pipeline. Its rows then follow
    /// those statements' markers, so their text no longer tells what is theirs.
    pub fn notice_inner_commit(&mut self, routine: &mut Running) {
        let (mut binding, xid) = (lock(&self.binding), routine.marked_at.map(|(xid, _)| xid));
        for position in self.open.iter().filter(|_| routine.kind == Kind::Routine) {
            if let Some(earlier) =
                binding.single(*position).filter(|it| it.xid.is_some() && it.xid != xid)
            {
                (earlier.sql, routine.sighting, routine.statement.followed) = (None, None, false);
            }
        }
    }

    pub fn miss_reading(&mut self) {
        self.readings.iter_mut().for_each(|readings| readings.is_unbroken = false);
    }
}
