//! Which of a program's statements are one call's.

use crate::recording::Recording;
use attestor_sandbox::api::Statement;
use std::collections::{BTreeMap, BTreeSet};

/// The calls since the relay was last at rest.
#[derive(Default)]
pub(super) struct Calls {
    all: Vec<Call>,
    /// The statements that have been handed to an action.
    taken: BTreeSet<usize>,
}

struct Call {
    /// The strings among its arguments.
    texts: Vec<String>,
    first_statement: usize,
    is_running: bool,
    overlaps: Vec<usize>,
    /// A transaction was open when it began, and no call was running.
    is_entangled: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    This,
    Another,
    Unknown,
}

const SPANS_CALLS: &str = "a transaction stayed open from one call to the next";
const OVERLAPPED: &str =
    "calls overlapped, and a transaction's SQL is not in the arguments of just one";

/// Whether one of a call's `texts` holds the statement's SQL.
pub fn is_among(statement: &Statement, texts: &[String]) -> bool {
    let sql = statement.sql.as_deref().map(|sql| sql.trim_end().trim_end_matches(';').trim_end());
    sql.is_some_and(|sql| texts.iter().any(|text| text.contains(sql)))
}

impl Calls {
    pub fn are_idle(&self) -> bool {
        self.all.iter().all(|call| !call.is_running)
    }

    /// Returns the call's number.
    pub fn begin(&mut self, texts: Vec<String>, recording: &Recording) -> usize {
        let (number, mut overlaps) = (self.all.len(), Vec::new());
        let mut is_entangled = self.are_idle();
        for (other, call) in self.all.iter_mut().enumerate().filter(|(_, call)| call.is_running) {
            call.overlaps.push(number);
            overlaps.push(other);
            is_entangled |= call.is_entangled;
        }
        is_entangled &= !recording.traffic.open.is_empty();
        let first_statement = recording.binding.statements.len();
        self.all.push(Call { texts, first_statement, is_running: true, overlaps, is_entangled });
        number
    }

    pub fn is_alone(&self, number: usize) -> bool {
        self.all.get(number).is_some_and(|call| call.overlaps.is_empty())
    }

    /// Whether the end of a transaction that is still open could give the call its statements.
    pub fn has_open_transaction(&self, number: usize, recording: &Recording) -> bool {
        let is_open = |position: &usize| recording.traffic.open.contains(position);
        self.owned(number, recording).is_ok_and(|own| own.iter().any(is_open))
    }

    /// Returns the positions of the call's statements.
    pub fn end(
        &mut self,
        number: usize,
        recording: &Recording,
    ) -> Result<Vec<usize>, &'static str> {
        self.all.get_mut(number).into_iter().for_each(|call| call.is_running = false);
        if self.has_open_transaction(number, recording) {
            return Err(SPANS_CALLS);
        }
        let own = self.owned(number, recording)?;
        self.taken.extend(&own);
        Ok(own)
    }

    /// The statements that no call was given, once their transactions have ended and no call may yet claim them.
    pub fn take_the_rest(&mut self, recording: &Recording) -> Vec<usize> {
        if !self.are_idle() {
            return Vec::new();
        }
        let statements = || recording.binding.statements.iter().enumerate();
        let open = statements().filter(|(position, _)| recording.traffic.open.contains(position));
        let open: BTreeSet<_> = open.map(|(_, statement)| statement.xid).collect();
        let rest = statements()
            .filter(|(at, statement)| !self.taken.contains(at) && !open.contains(&statement.xid));
        let rest: Vec<_> = rest.map(|(position, _)| position).collect();
        self.taken.extend(&rest);
        rest
    }

    fn owned(&self, number: usize, recording: &Recording) -> Result<Vec<usize>, &'static str> {
        let this = self.all.get(number).filter(|call| !call.is_entangled).ok_or(SPANS_CALLS)?;
        let owner = |statement: &Statement| {
            let is_in = |call: &Call| is_among(statement, &call.texts);
            match (
                is_in(this),
                this.overlaps.iter().filter_map(|other| self.all.get(*other)).any(is_in),
            ) {
                _ if this.overlaps.is_empty() => Owner::This,
                (true, false) => Owner::This,
                (false, true) => Owner::Another,
                _ => Owner::Unknown,
            }
        };
        if !this.overlaps.is_empty() && recording.has_overflowed() {
            return Err(OVERLAPPED);
        }
        let (mut own, mut by_transaction) = (Vec::new(), BTreeMap::new());
        for (position, statement) in recording.binding.statements.iter().enumerate() {
            let is_earlier = position < this.first_statement;
            let owner = if is_earlier { Owner::Another } else { owner(statement) };
            let shares_transaction = statement
                .xid
                .and_then(|xid| by_transaction.insert(xid, owner))
                .is_some_and(|other| other != owner);
            match owner {
                Owner::Unknown => return Err(OVERLAPPED),
                _ if shares_transaction => return Err(SPANS_CALLS),
                Owner::This => own.push(position),
                Owner::Another => {}
            }
        }
        Ok(own)
    }
}
