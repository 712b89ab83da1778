//! For a program that outlives its actions, such as an MCP server: which of its transactions are one call's.

use super::Relay;
use crate::witness::Witness;
use crate::{Address, Binding};
use attestor_sandbox::api::{Problem, Statement};
use attestor_sandbox::lock;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

/// What the connections are in the middle of.
#[derive(Clone, Debug, Default)]
pub(crate) struct Traffic {
    /// How many statements have come through.
    pub requests: u64,
    /// One for each connection that awaits an answer, numbered in order.
    pub tickets: BTreeSet<u64>,
    pub next_ticket: u64,
    /// The statements whose transactions have not ended.
    pub open: BTreeSet<usize>,
}

/// The calls since the relay was last at rest.
#[derive(Default)]
pub(super) struct Calls {
    all: Vec<Call>,
    /// A transaction was left open between two calls.
    has_loose_end: bool,
}

struct Call {
    /// The strings among its arguments.
    texts: Vec<String>,
    is_running: bool,
    overlaps: Vec<usize>,
}

/// The time of one call.
pub struct Window {
    call: usize,
    first_statement: usize,
    first_request: u64,
    witness: Option<Witness>,
    /// Known from the start to share a transaction with an earlier call.
    pub is_entangled: bool,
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

impl Relay {
    /// Call it before the call is passed on. `texts` are the strings among its arguments.
    pub fn open_window(&self, direct: &Address, texts: Vec<String>) -> Window {
        let (witness, relations) = self.witness(direct).unzip();
        let (mut calls, mut binding) = (lock(&self.shared.calls), lock(&self.shared.binding));
        let overlaps: Vec<_> = (0..calls.all.len())
            .filter(|it| calls.all.get(*it).is_some_and(|it| it.is_running))
            .collect();
        if overlaps.is_empty()
            && binding.traffic.open.is_empty()
            && binding.traffic.tickets.is_empty()
        {
            (*calls, binding.sightings.relations) = Default::default();
            binding.clear();
        } else if overlaps.is_empty() {
            calls.has_loose_end |= !binding.traffic.open.is_empty();
        }
        if binding.sightings.relations.is_empty() {
            binding.sightings.relations = relations.unwrap_or_default();
        }
        let call = calls.all.len();
        calls.all.iter_mut().filter(|it| it.is_running).for_each(|it| it.overlaps.push(call));
        calls.all.push(Call { texts, is_running: true, overlaps });
        let is_entangled = calls.has_loose_end && !binding.traffic.open.is_empty();
        Window {
            call,
            first_statement: binding.statements.len(),
            first_request: binding.traffic.requests,
            witness,
            is_entangled,
        }
    }

    /// Call it once the call is answered. It waits until `deadline` for what is still running.
    pub fn close_window(&self, window: Window, deadline: Instant) -> Result<Binding, Problem> {
        let issued = lock(&self.shared.binding).traffic.next_ticket;
        let is_busy =
            || lock(&self.shared.binding).traffic.tickets.first().is_some_and(|it| *it < issued);
        while is_busy() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        let was_busy = is_busy();
        let (mut calls, whole) = (lock(&self.shared.calls), lock(&self.shared.binding));
        let own = calls.share_of(&window, &whole);
        let is_alone = calls.all.get(window.call).is_some_and(|it| it.overlaps.is_empty());
        calls.has_loose_end |= own == Err(SPANS_CALLS);
        calls.all.get_mut(window.call).into_iter().for_each(|call| call.is_running = false);
        let problem =
            |code: &str, why: &str| Problem { code: code.to_owned(), message: why.to_owned() };
        if was_busy {
            return Err(problem(
                "log_behind",
                "a statement was still running when `l2_timeout` passed",
            ));
        }
        let mut binding = whole.only(&own.map_err(|why| problem("not_attributed", why))?);
        binding.connected = whole.traffic.requests > window.first_request;
        drop((calls, whole));
        Witness::testify({ window.witness }.as_mut(), &mut binding);
        if !is_alone {
            binding.delivered = Some(Err("calls overlapped".to_owned()));
        }
        Ok(binding)
    }
}

impl Calls {
    /// The positions of a call's statements.
    fn share_of(&self, window: &Window, binding: &Binding) -> Result<Vec<usize>, &'static str> {
        let this = self.all.get(window.call).filter(|_| !window.is_entangled).ok_or(SPANS_CALLS)?;
        let owner = |statement: &Statement| {
            let sql =
                statement.sql.as_deref().map(|it| it.trim_end().trim_end_matches(';').trim_end());
            let is_in = |call: &Call| {
                sql.is_some_and(|sql| call.texts.iter().any(|text| text.contains(sql)))
            };
            match (is_in(this), this.overlaps.iter().filter_map(|it| self.all.get(*it)).any(is_in))
            {
                _ if this.overlaps.is_empty() => Owner::This,
                (true, false) => Owner::This,
                (false, true) => Owner::Another,
                _ => Owner::Unknown,
            }
        };
        if !this.overlaps.is_empty() && binding.has_overflowed() {
            return Err(OVERLAPPED);
        }
        let (mut own, mut by_transaction) = (Vec::new(), BTreeMap::new());
        for (position, statement) in binding.statements.iter().enumerate() {
            let is_earlier = position < window.first_statement;
            let owner = if is_earlier { Owner::Another } else { owner(statement) };
            let shares_transaction = statement
                .xid
                .and_then(|xid| by_transaction.insert(xid, owner))
                .is_some_and(|other| other != owner);
            match owner {
                Owner::Unknown => return Err(OVERLAPPED),
                _ if shares_transaction => return Err(SPANS_CALLS),
                Owner::This if binding.traffic.open.contains(&position) => return Err(SPANS_CALLS),
                Owner::This => own.push(position),
                Owner::Another => {}
            }
        }
        Ok(own)
    }
}
