//! A relay for a program that outlives its actions, such as an MCP server. Each call has a window of time.

use super::Relay;
use super::calls::Calls;
use crate::change_log::problem;
use crate::standing_slot::{Share, StandingSlot};
use crate::witness::Witness;
use crate::{Binding, Error, LogSource, lexer, nonce};
use attestor_sandbox::api::{BoundActivity, Problem};
use attestor_sandbox::lock;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// A tool may answer just before it commits, or before the relay has seen it hang up.
const END_GRACE: Duration = Duration::from_secs(1);

pub struct CallRelay {
    pub relay: Relay,
    slot: Arc<StandingSlot>,
    key: String,
    /// With the log since the relay was last at rest.
    calls: Mutex<(Calls, Share)>,
}

/// The time of one call.
pub struct Window {
    call: usize,
    first_request: u64,
    witness: Option<Witness>,
    log: Share,
}

/// Statements whose transactions have ended.
pub struct Work {
    pub binding: Binding,
    witness: Option<Witness>,
    log: Share,
}

impl CallRelay {
    /// `timeout` is for logging in to the server.
    pub fn start(source: LogSource, timeout: Duration) -> Result<Self, Error> {
        let (relay, key) = (Relay::start(source.database.clone(), timeout)?, nonce()?);
        let slot = StandingSlot::new(source);
        let calls = Mutex::new((Calls::default(), slot.share(&key, false)));
        let relations = relay.witness(&slot.source.replication, false).map(|(_, it)| it);
        let mut binding = lock(&relay.shared.binding);
        (binding.key, binding.sightings.relations) = (key.clone(), relations.unwrap_or_default());
        drop(binding);
        Ok(Self { relay, slot, key, calls })
    }

    /// Call it before the call is passed on. `texts` are the strings among its arguments. It also returns
    /// what the program has done since the last call.
    pub fn open_window(&self, texts: Vec<String>) -> (Window, Option<Work>) {
        let log = self.slot.share(&self.key, texts.iter().any(|it| lexer::has_a_write(it)));
        let (witness, relations) = self.relay.witness(&self.slot.source.replication, true).unzip();
        let (mut calls, mut binding) = (lock(&self.calls), lock(&self.relay.shared.binding));
        let between = take_the_rest(&mut calls, &binding);
        if calls.0.are_idle() && binding.traffic.is_at_rest() {
            (*calls, binding.sightings.relations) =
                ((Calls::default(), log.clone()), Arc::default());
            binding.clear();
        }
        if binding.sightings.relations.is_empty() {
            binding.sightings.relations = relations.unwrap_or_default();
        }
        let (call, first_request) = (calls.0.begin(texts, &binding), binding.traffic.requests);
        (Window { call, first_request, witness, log }, between)
    }

    /// Call it once the call is answered. It waits for what is still running.
    pub fn close_window(&self, window: Window) -> Result<Work, Problem> {
        let Window { call, first_request, mut witness, log } = window;
        let (binding, answered) = (&self.relay.shared.binding, Instant::now());
        let issued = lock(binding).traffic.next_ticket;
        let (mut calls, whole, is_running) = loop {
            let (calls, whole) = (lock(&self.calls), lock(binding));
            let oldest = whole.traffic.tickets.first().copied();
            let is_running = oldest.is_some_and(|it| it < issued);
            let waited = answered.elapsed();
            let may_end = !is_running
                && (waited < END_GRACE || oldest.is_some())
                && !whole.traffic.open.is_empty()
                && calls.0.has_open_transaction(call, &whole);
            if !(is_running || may_end) || waited >= self.slot.source.timeout {
                break (calls, whole, is_running);
            }
            drop((calls, whole));
            std::thread::sleep(Duration::from_millis(1));
        };
        let (is_alone, own) = (calls.0.is_alone(call), calls.0.end(call, &whole));
        if is_running {
            return Err(problem(
                "log_behind",
                "a statement was still running when `l2_timeout` passed",
            ));
        }
        let mut binding = whole.only(&own.map_err(|why| problem("not_attributed", why))?);
        binding.connected = whole.traffic.requests > first_request;
        drop((calls, whole));
        Witness::testify(witness.as_mut(), &mut binding);
        if !is_alone {
            binding.delivered = Some(Err("calls overlapped".to_owned()));
        }
        Ok(Work { binding, witness, log })
    }

    /// What the program has done that is no call's, if no call is running.
    pub fn between_calls(&self) -> Option<Work> {
        let is_worth_it =
            |binding: &Binding| !binding.statements.is_empty() && binding.traffic.is_at_rest();
        // A share is asked for without the locks, since opening the slot takes time.
        let has_work =
            is_worth_it(&lock(&self.relay.shared.binding)) && lock(&self.calls).0.are_idle();
        let log = has_work.then(|| self.slot.share(&self.key, false));
        let (mut calls, mut binding) = (lock(&self.calls), lock(&self.relay.shared.binding));
        let work = take_the_rest(&mut calls, &binding);
        if let Some(log) = log.filter(|_| calls.0.are_idle() && binding.traffic.is_at_rest()) {
            let relations = std::mem::take(&mut binding.sightings.relations);
            binding.clear();
            (*calls, binding.sightings.relations) = ((Calls::default(), log), relations);
        }
        work
    }

    /// For when the program has ended: waits for the statements that it left running.
    pub fn settle(&self) {
        let deadline = Instant::now() + self.slot.source.timeout;
        let is_running = || !lock(&self.relay.shared.binding).traffic.tickets.is_empty();
        while is_running() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// What the statements committed. `scrub` is applied to each value.
    pub fn collect(&self, work: Work, scrub: &dyn Fn(&str) -> String) -> BoundActivity {
        let Work { mut binding, mut witness, log } = work;
        binding.scrub(scrub);
        if binding.delivered.is_none() {
            witness = self.relay.witness(&self.slot.source.replication, false).map(|(it, _)| it);
            Witness::testify(witness.as_mut(), &mut binding);
        }
        let database = witness.as_mut().and_then(Witness::out_of_transaction);
        binding.activity(self.slot.read(&log, &binding, database, scrub))
    }
}

fn take_the_rest((calls, log): &mut (Calls, Share), binding: &Binding) -> Option<Work> {
    let rest = Some(calls.take_the_rest(binding)).filter(|rest| !rest.is_empty())?;
    Some(Work { binding: binding.only(&rest), witness: None, log: log.clone() })
}
