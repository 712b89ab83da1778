//! A relay for a program that outlives its actions, such as an MCP server. Each call has a window of time.

use super::calls::Calls;
use super::{Guard, Relay};
use crate::change_log::problem;
use crate::monitor::Monitor;
use crate::recording::Recording;
use crate::shared_slot::{Share, SharedSlot};
use crate::{Binding, LogSource, lexer};
use attestor_common::{lock, random_hex};
use attestor_pg_wire::Error;
use attestor_sandbox::api::{BoundActivity, Problem};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// A tool may answer just before it commits, or before the relay has seen it hang up.
const END_GRACE: Duration = Duration::from_secs(1);

pub struct CallRelay {
    pub relay: Relay,
    slot: Arc<SharedSlot>,
    key: String,
    /// With the log since the relay was last at rest.
    calls: Mutex<(Calls, Share)>,
}

/// The time of one call.
pub struct Window {
    call: usize,
    first_request: u64,
    monitor: Option<Monitor>,
    log: Share,
}

/// Statements whose transactions have ended.
pub struct Work {
    recording: Recording,
    monitor: Option<Monitor>,
    log: Share,
}

impl Work {
    pub fn into_binding(self) -> Binding {
        self.recording.binding
    }
}

impl CallRelay {
    /// `timeout` is for logging in to the server.
    pub fn start(source: LogSource, timeout: Duration) -> Result<Self, Error> {
        let (relay, key) = (Relay::start(source.clone(), timeout)?, random_hex()?);
        let slot = SharedSlot::new(source);
        let log = slot.share(&key, false);
        let calls = Mutex::new((Calls::default(), log.clone()));
        let relations = relay.shared.open_monitor(false).map(|(_, relations)| relations);
        let mut recording = lock(&relay.shared.recording);
        (recording.key, recording.relations) = (key.clone(), relations.unwrap_or_default());
        recording.log = Some(log);
        drop(recording);
        Ok(Self { relay, slot, key, calls })
    }

    /// Call it before the program starts.
    pub fn guard_with(&self, guard: Arc<dyn Guard>) {
        lock(&self.relay.shared.recording).guard = Some(guard);
    }

    /// Call it before the call is passed on. `texts` are the strings among its arguments. It also returns
    /// what the program has done since the last call.
    pub fn open_window(&self, texts: Vec<String>) -> (Window, Option<Work>) {
        let log = self.slot.share(&self.key, texts.iter().any(|text| lexer::has_a_write(text)));
        let (monitor, relations) = self.relay.shared.open_monitor(true).unzip();
        let (mut calls, mut recording) = (lock(&self.calls), lock(&self.relay.shared.recording));
        let between = take_the_rest(&mut calls, &recording);
        if calls.0.are_idle() && recording.traffic.is_at_rest() {
            (*calls, recording.relations) = ((Calls::default(), log.clone()), Arc::default());
            recording.clear();
        }
        recording.log = Some(log.clone());
        if recording.relations.is_empty() {
            recording.relations = relations.unwrap_or_default();
        }
        let (call, first_request) = (calls.0.begin(texts, &recording), recording.traffic.requests);
        (Window { call, first_request, monitor, log }, between)
    }

    /// Call it once the call is answered. It waits for what is still running.
    pub fn close_window(&self, window: Window) -> Result<Work, Problem> {
        let Window { call, first_request, mut monitor, log } = window;
        let (recording, answered) = (&self.relay.shared.recording, Instant::now());
        let issued = lock(recording).traffic.next_ticket;
        let (mut calls, whole, is_running) = loop {
            let (calls, whole) = (lock(&self.calls), lock(recording));
            let oldest = whole.traffic.tickets.first().copied();
            let is_running = oldest.is_some_and(|ticket| ticket < issued);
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
        let mut recording = whole.only(&own.map_err(|why| problem("not_attributed", why))?);
        recording.binding.connected = whole.traffic.requests > first_request;
        drop((calls, whole));
        Monitor::complete(monitor.as_mut(), &mut recording);
        if !is_alone {
            recording.binding.delivered = Some(Err("calls overlapped".to_owned()));
        }
        Ok(Work { recording, monitor, log })
    }

    /// What the program has done that is no call's, if no call is running.
    pub fn between_calls(&self) -> Option<Work> {
        let is_worth_it = |recording: &Recording| {
            !recording.binding.statements.is_empty() && recording.traffic.is_at_rest()
        };
        // A share is asked for without the locks, since opening the slot takes time.
        let has_work =
            is_worth_it(&lock(&self.relay.shared.recording)) && lock(&self.calls).0.are_idle();
        let log = has_work.then(|| self.slot.share(&self.key, false));
        let (mut calls, mut recording) = (lock(&self.calls), lock(&self.relay.shared.recording));
        let work = take_the_rest(&mut calls, &recording);
        if let Some(log) = log.filter(|_| calls.0.are_idle() && recording.traffic.is_at_rest()) {
            let relations = std::mem::take(&mut recording.relations);
            recording.clear();
            recording.log = Some(log.clone());
            (*calls, recording.relations) = ((Calls::default(), log), relations);
        }
        work
    }

    /// For when the program has ended: waits for the statements that it left running.
    pub fn settle(&self) {
        let deadline = Instant::now() + self.slot.source.timeout;
        let is_running = || !lock(&self.relay.shared.recording).traffic.tickets.is_empty();
        while is_running() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// What the statements committed. `scrub` is applied to each value.
    pub fn collect(&self, work: Work, scrub: &dyn Fn(&str) -> String) -> BoundActivity {
        let Work { mut recording, mut monitor, log } = work;
        recording.binding.scrub(scrub);
        if recording.binding.delivered.is_none() {
            monitor = self.relay.shared.open_monitor(false).map(|(monitor, _)| monitor);
            Monitor::complete(monitor.as_mut(), &mut recording);
        }
        let database = monitor.as_mut().and_then(Monitor::out_of_transaction);
        recording.binding.activity(self.slot.read(
            &log,
            &recording.binding,
            &self.key,
            database,
            scrub,
        ))
    }
}

fn take_the_rest((calls, log): &mut (Calls, Share), recording: &Recording) -> Option<Work> {
    let rest = Some(calls.take_the_rest(recording)).filter(|rest| !rest.is_empty())?;
    Some(Work { recording: recording.only(&rest), monitor: None, log: log.clone() })
}
