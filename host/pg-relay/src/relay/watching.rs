//! Turns the probes' readings into the watches of a transaction's statements.

use super::reading::Reading;
use super::row_count::RowCounts;
use super::state::Running;
use super::tracker::Tracker;
use crate::lexer::Kind;
use crate::recording::Span;
use attestor_common::lock;
use attestor_sandbox::api::{Touch, Watch};
use std::sync::Arc;

/// The readings of one transaction.
pub(super) struct Readings {
    first: Arc<Reading>,
    pub last: Arc<Reading>,
    /// The `next_xid` of the last reading that had every table's counts.
    whole_at: u64,
    /// No reading has been missed, or been of counters that started afresh.
    pub is_unbroken: bool,
    /// How many spans the recording had when it began.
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
        self.transaction.readings.as_ref().is_some_and(|readings| readings.committed.is_some())
    }

    pub fn take_baseline(&mut self, reading: Reading) {
        let last = Arc::new(reading);
        self.trace.take_calls();
        match self.transaction.readings.as_mut().filter(|readings| readings.committed.is_none()) {
            Some(readings) => (readings.whole_at, readings.last) = (last.next_xid, last),
            None => {
                let earlier_spans = lock(&self.recording).spans.len();
                let is_unbroken = self.transaction.open.is_empty();
                self.transaction.readings = Some(Readings {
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
        let readings = self.transaction.readings.as_mut()?;
        readings.is_unbroken &= reading.follows(&readings.last);
        reading.fill_from(&readings.last);
        let (touches, is_exact) =
            reading.since(&readings.last, &readings.first, &lock(&self.recording).relations);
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
        let mut recording = lock(&self.recording);
        let has_counts = watch.touches.iter().any(|touch| !touch.counts.is_empty());
        let is_empty = watch.touches.is_empty() && watch.notify_calls.is_empty();
        let Some(watches) = recording
            .single(statement)
            .filter(|_| !is_empty)
            .map(|statement| &mut statement.watches)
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
        recording.spans.extend(span);
    }

    /// `SET CONSTRAINTS` runs deferred triggers, and a savepoint around it may yet undo them.
    pub fn take_interim(&mut self, reading: Reading) {
        if let (Some(sighting), Some(&last)) = (self.sight(reading), self.transaction.open.last()) {
            self.attach(
                last,
                Sighting { xids: sighting.xids.map(|(from, _)| (from, None)), ..sighting },
            );
        }
    }

    /// The relay has run the deferred triggers, just before the commit.
    pub fn take_deferred(&mut self, reading: Reading) {
        if let (Some(sighting), Some(&last)) = (self.sight(reading), self.transaction.open.last()) {
            self.attach(last, sighting);
        }
    }

    /// The server has said that the transaction committed.
    pub fn conclude(&mut self) {
        self.transaction.readings.take_if(|readings| readings.committed.is_some());
        let notify_calls = self.trace.take_calls();
        if let Some(&last) = self.transaction.open.last() {
            let watch = Watch {
                touches: Vec::new(),
                locks_known: false,
                may_have_undone: true,
                notify_calls,
            };
            self.attach(last, Sighting { watch, xids: None });
        }
        let (notifying, mut readings) =
            (self.trace.end_transaction(), self.transaction.readings.take());
        let mut recording = lock(&self.recording);
        recording.binding.unnamed_channel |= notifying.may_have_unnamed_channel();
        recording.senders.extend(notifying.has_sent().then_some(self.backend.process));
        for position in &self.transaction.open {
            if let Some(unmarked) = recording
                .binding
                .statements
                .get_mut(*position)
                .filter(|statement| statement.xid.is_none() && statement.followed)
            {
                unmarked.committed = true;
            }
        }
        if let Some(readings) = &mut readings {
            readings.last.apply_to(&mut recording.relations);
            readings.committed = Some(self.transaction.open.clone());
        }
        drop(recording);
        self.end_transaction(true);
        self.transaction.readings = readings;
    }

    pub fn take_final(&mut self, reading: Reading) {
        let next_xid = reading.next_xid;
        let (
            Some(sighting),
            Some(Readings { committed: Some(statements), is_unbroken, earlier_spans, .. }),
        ) = (self.sight(reading), self.transaction.readings.take())
        else {
            return;
        };
        if let Some(&last) = statements.last() {
            self.attach(last, sighting);
        }
        let mut recording = lock(&self.recording);
        for span in recording
            .spans
            .iter_mut()
            .skip(earlier_spans)
            .filter(|span| statements.binary_search(&span.statement).is_ok())
        {
            span.to = span.to.or(Some(next_xid));
        }
        for position in statements {
            if let Some(statement) = recording.single(position) {
                statement.watched = is_unbroken;
            }
        }
    }

    /// On Postgres 15 a routine can commit what came before it in a pipeline. Its rows then follow
    /// those statements' markers, so their text no longer tells what is theirs.
    pub fn notice_inner_commit(&mut self, routine: &mut Running) {
        let (mut recording, xid) = (lock(&self.recording), routine.marked_at.map(|(xid, _)| xid));
        for position in self.transaction.open.iter().filter(|_| routine.kind == Kind::Routine) {
            if let Some(earlier) = recording
                .single(*position)
                .filter(|earlier| earlier.xid.is_some() && earlier.xid != xid)
            {
                (earlier.sql, routine.sighting, routine.statement.followed) = (None, None, false);
            }
        }
    }

    pub fn miss_reading(&mut self) {
        self.transaction.readings.iter_mut().for_each(|readings| readings.is_unbroken = false);
    }
}
