//! Decides which probes go where, from the requests alone, since a client need not wait for answers.

use super::probe::Probe;
use crate::lexer::{Control, Kind};

#[derive(Default)]
pub(super) struct Plan {
    /// False only when the client surely has no live transaction block, which a probe must never commit.
    may_be_in_block: bool,
    /// The transaction has had its baseline.
    is_watching: bool,
    /// Something has run since the last Sync, or the start of the query.
    has_run: bool,
    /// The last probe began a transaction, which the client's next statement must not be part of.
    has_own_transaction: bool,
    /// Whether the server's session is this client's alone.
    owns_session: bool,
    /// The next statement will share a transaction with an earlier one.
    pub is_in_transaction: bool,
    /// That transaction has run an untagged statement, which may have written.
    pub has_untagged_work: bool,
    /// It has been given to an action since, so whether it did write must be asked.
    pub doubts_its_start: bool,
    /// A transaction has ended, and nothing since has been an action's.
    pub has_ended: bool,
}

impl Plan {
    pub fn new(owns_session: bool) -> Self {
        Self { owns_session, ..Self::default() }
    }

    /// The baseline waits for a statement that takes a snapshot itself, so that `SET TRANSACTION` still works.
    pub fn before(&mut self, kind: Kind) -> Vec<Probe> {
        let mut probes = self.release();
        self.has_ended &= !kind.is_marked();
        probes.extend(std::mem::take(&mut self.doubts_its_start).then_some(Probe::Untouched));
        if !kind.is_marked() || std::mem::replace(&mut self.is_watching, true) {
            return probes;
        }
        // A routine can commit only if it is the first in its transaction.
        let may_hold_locks = self.may_be_in_block || self.has_run;
        let stands_apart = kind == Kind::Routine && !may_hold_locks;
        probes.push(Probe::Baseline {
            for_session: stands_apart && self.owns_session,
            may_hold_locks,
        });
        self.has_own_transaction = stands_apart;
        probes.append(&mut self.release());
        probes
    }

    fn release(&mut self) -> Vec<Probe> {
        if std::mem::take(&mut self.has_own_transaction) {
            vec![Probe::Begin, Probe::Release]
        } else {
            Vec::new()
        }
    }

    pub fn after(&mut self, control: Control) -> Vec<Probe> {
        let was_watching = self.is_watching;
        self.has_run = true;
        self.is_in_transaction =
            !matches!(control, Control::Commit | Control::End { begins_another: false });
        let ends = matches!(control, Control::Commit | Control::End { .. });
        self.has_untagged_work &= !ends;
        self.has_ended |= ends;
        match control {
            Control::Begin | Control::Unknown => self.may_be_in_block = true,
            Control::Commit => (self.may_be_in_block, self.is_watching) = (false, false),
            Control::End { begins_another } => {
                (self.may_be_in_block, self.is_watching) = (begins_another, false)
            }
            // It revives a block whose COMMIT was skipped after an error.
            Control::RollbackTo => self.may_be_in_block = true,
            Control::Nothing | Control::Setting | Control::Upkeep => {}
        }
        match control {
            Control::Commit if was_watching => {
                (self.has_own_transaction, self.has_run) = (true, false);
                vec![Probe::Final]
            }
            Control::Setting if was_watching => vec![Probe::Interim],
            Control::RollbackTo | Control::Upkeep if was_watching => {
                vec![Probe::Baseline { for_session: false, may_hold_locks: true }]
            }
            _ => Vec::new(),
        }
    }

    /// For a Sync or the end of a query, where an implicit transaction commits.
    pub fn at_end(&mut self) -> Vec<Probe> {
        (self.has_run, self.has_own_transaction) = (false, false);
        self.is_in_transaction = self.may_be_in_block;
        self.has_untagged_work &= self.may_be_in_block;
        if self.may_be_in_block || !std::mem::take(&mut self.is_watching) {
            return Vec::new();
        }
        vec![Probe::Begin, Probe::Commit, Probe::Final]
    }

    /// The server has answered everything, and says how things stand.
    pub fn correct(&mut self, is_in_block: bool, is_watched: bool) {
        *self = Self {
            may_be_in_block: is_in_block,
            is_watching: is_in_block && is_watched,
            is_in_transaction: is_in_block,
            has_untagged_work: is_in_block && self.has_untagged_work,
            has_ended: self.has_ended,
            ..Self::new(self.owns_session)
        };
    }
}
