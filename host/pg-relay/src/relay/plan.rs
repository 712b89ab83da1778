//! Decides which probes go where, from the requests alone, since a client need not wait for answers.

use super::probe::Probe;
use crate::lexer::{Control, Kind};

#[derive(Default)]
pub(super) struct Plan {
    position: Position,
    pub untagged: UntaggedWork,
    /// The transaction has had its baseline.
    is_watching: bool,
    /// A transaction has ended, and nothing since has been an action's.
    pub has_ended: bool,
    /// The client's implicit transaction is a block of the relay's.
    is_wrapped: bool,
    /// The transaction has a statement that may update or delete.
    pub may_alter_rows: bool,
}

/// Where the server will be when it takes the next statement.
#[derive(Clone, Copy, Default, PartialEq)]
enum Position {
    #[default]
    Idle,
    /// Something has run since the last Sync, or the start of the query.
    ImplicitTransaction,
    /// It may be in a transaction block, which a probe must never commit.
    Block,
    /// A block has just ended, with no probe behind it.
    AfterBlock,
    /// A probe began a transaction, which the client's next statement must not be part of.
    ProbeTransaction,
}

/// Whether the transaction has run an untagged statement, which may have written.
#[derive(Default, PartialEq)]
pub(super) enum UntaggedWork {
    #[default]
    None,
    HasRun,
    /// The transaction has been given to an action since.
    MustBeAsked,
}

impl Plan {
    pub fn is_in_transaction(&self) -> bool {
        matches!(self.position, Position::ImplicitTransaction | Position::Block)
    }

    pub fn is_in_block(&self) -> bool {
        self.position == Position::Block
    }

    /// Whether a statement of the transaction may have written.
    pub fn is_watching(&self) -> bool {
        self.is_watching
    }

    /// For where the relay ends a query or a pipeline, and the client's has not ended.
    pub fn wrap(&mut self) -> Option<Probe> {
        let needs_block = self.position == Position::ImplicitTransaction && !self.is_wrapped;
        self.is_wrapped |= needs_block;
        needs_block.then_some(Probe::Wrap)
    }

    /// The same for the end of a query, which commits what only a probe has run in.
    pub fn end_part(&mut self) -> Option<Probe> {
        if !self.is_in_transaction() {
            self.position = Position::Idle;
        }
        self.wrap()
    }

    /// For a routine that must not commit by itself.
    pub fn enclose(&mut self) -> Option<Probe> {
        if self.position != Position::Block {
            self.position = Position::ImplicitTransaction;
        }
        self.wrap()
    }

    /// The baseline waits for a statement that takes a snapshot itself, so that `SET TRANSACTION` still works.
    pub fn before(&mut self, kind: Kind, owns_session: bool) -> Vec<Probe> {
        let mut probes = Vec::new();
        if self.position == Position::ProbeTransaction {
            (self.position, probes) = (Position::Idle, vec![Probe::Begin, Probe::Release]);
        }
        self.has_ended &= !kind.is_marked();
        if self.untagged == UntaggedWork::MustBeAsked {
            self.untagged = UntaggedWork::None;
            probes.push(Probe::Untouched);
        }
        if !kind.is_marked() || std::mem::replace(&mut self.is_watching, true) {
            return probes;
        }
        // A routine can commit only if it is the first in its transaction.
        let may_hold_locks = self.position != Position::Idle;
        let stands_apart = kind == Kind::Routine && !may_hold_locks;
        probes.push(Probe::Baseline { for_session: stands_apart && owns_session, may_hold_locks });
        probes.extend([Probe::Begin, Probe::Release].into_iter().filter(|_| stands_apart));
        probes
    }

    pub fn after(&mut self, control: Control) -> Vec<Probe> {
        let was_watching = self.is_watching;
        if matches!(control, Control::Commit | Control::End { .. }) {
            (self.untagged, self.is_watching, self.has_ended) = (UntaggedWork::None, false, true);
            self.may_alter_rows = false;
        }
        self.position = match control {
            Control::Commit if was_watching => Position::ProbeTransaction,
            Control::Commit | Control::End { begins_another: false, .. } => Position::AfterBlock,
            // ROLLBACK TO revives a block whose COMMIT was skipped after an error.
            Control::Begin | Control::Unknown | Control::End { .. } | Control::RollbackTo => {
                Position::Block
            }
            _ if self.position == Position::Block => Position::Block,
            Control::Nothing | Control::Setting | Control::Upkeep => Position::ImplicitTransaction,
        };
        self.is_wrapped &= self.position == Position::ImplicitTransaction;
        match control {
            Control::Commit if was_watching => vec![Probe::Final],
            Control::Setting if was_watching => vec![Probe::Interim],
            Control::RollbackTo | Control::Upkeep if was_watching => {
                vec![Probe::Baseline { for_session: false, may_hold_locks: true }]
            }
            _ => Vec::new(),
        }
    }

    /// For a Sync or the end of a query, where an implicit transaction commits.
    pub fn at_end(&mut self) -> Vec<Probe> {
        if self.position == Position::Block {
            return Vec::new();
        }
        let (was_watching, was_wrapped) = (self.is_watching, self.is_wrapped);
        self.correct(false, false);
        let probes = [
            (Probe::Begin, was_watching && !was_wrapped),
            (Probe::Commit, was_watching || was_wrapped),
            (Probe::Final, was_watching),
        ];
        probes.into_iter().filter(|(_, is_due)| *is_due).map(|(probe, _)| probe).collect()
    }

    /// The server has answered everything, and says how things stand.
    pub fn correct(&mut self, is_in_block: bool, is_watched: bool) {
        self.position = if is_in_block { Position::Block } else { Position::Idle };
        self.is_watching = is_in_block && is_watched;
        (self.is_wrapped, self.may_alter_rows) = (false, self.may_alter_rows && is_in_block);
        if !is_in_block || self.untagged == UntaggedWork::MustBeAsked {
            self.untagged = UntaggedWork::None;
        }
    }
}
