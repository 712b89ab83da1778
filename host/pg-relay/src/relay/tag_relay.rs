//! A relay that stays open for an application, with one change log for all its tagged actions.

use super::monitors::IdleMonitors;
use super::tagging::{Bound, Tags};
use super::{Guard, Relay};
use crate::LogSource;
use crate::change_log::problem;
use crate::monitor::Monitor;
use crate::recording::{Recording, Traffic};
use crate::shared_slot::{Share, SharedSlot};
use attestor_common::{lock, random_hex};
use attestor_pg_wire::Error;
use attestor_sandbox::api::{BoundActivity, Problem};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Frameworks often commit just after they have answered.
const COMMIT_GRACE: Duration = Duration::from_secs(2);

pub struct TagRelay {
    relay: Relay,
    pub address: SocketAddr,
    slot: Arc<SharedSlot>,
    monitors: IdleMonitors,
}

/// Until this is dropped, statements with its tag are bound to it.
pub struct TaggedAction {
    relay: Arc<TagRelay>,
    id: String,
    recording: Bound,
    log: Share,
}

impl TagRelay {
    /// Clients log in with `password`, or else with the server's own.
    pub fn start(
        listener: TcpListener,
        source: LogSource,
        password: Option<String>,
        timeout: Duration,
    ) -> Result<Arc<Self>, Error> {
        let address = listener.local_addr()?;
        let password = password.unwrap_or_else(|| source.database.password.clone());
        let relay =
            Relay::on(listener, source.clone(), timeout, password, Some(Tags::default()), None)?;
        Ok(Arc::new(Self {
            relay,
            address,
            slot: SharedSlot::new(source),
            monitors: IdleMonitors::default(),
        }))
    }

    /// Starts to read the log, or says why it cannot. Each action tries again.
    pub fn prepare(&self) -> Result<(), Problem> {
        self.slot.share("", true).map(drop)
    }

    /// `None` if that action is open already.
    pub fn open(
        self: &Arc<Self>,
        id: &str,
        guard: Option<Arc<dyn Guard>>,
    ) -> Result<Option<TaggedAction>, Error> {
        let (mut recording, key) = (Recording::default(), random_hex()?);
        let log = self.slot.share(&key, true);
        (recording.key, recording.relations) = (key, self.monitors.relations(&self.relay.shared));
        (recording.log, recording.guard) = (Some(log.clone()), guard);
        let recording = Arc::new(Mutex::new(recording));
        let is_new = |tags: &Tags| {
            Arc::ptr_eq(
                lock(tags).entry(id.to_owned()).or_insert_with(|| Arc::clone(&recording)),
                &recording,
            )
        };
        Ok(self.relay.shared.tags.as_ref().is_some_and(is_new).then(|| TaggedAction {
            relay: Arc::clone(self),
            id: id.to_owned(),
            recording,
            log,
        }))
    }
}

impl Drop for TaggedAction {
    fn drop(&mut self) {
        self.relay.relay.shared.tags.as_ref().map(|tags| lock(tags).remove(&self.id));
    }
}

/// `None` while a statement is running or a transaction is open.
fn progress(recording: &Recording) -> Option<u64> {
    let Traffic { tickets, next_ticket, requests, .. } = &recording.traffic;
    // A request is counted a moment before it takes its ticket.
    tickets
        .is_empty()
        .then_some(requests + next_ticket + u64::from(recording.entanglement.is_some()))
}

impl TaggedAction {
    /// A number that changes whenever more is done under the tag. `None` in the middle of that.
    pub fn progress(&self) -> Option<u64> {
        progress(&lock(&self.recording))
    }

    /// All that has been done so far, and the progress that this is of if the log had it all.
    pub fn activity(&self, scrub: &dyn Fn(&str) -> String) -> (BoundActivity, Option<u64>) {
        let (relay, started) = (&self.relay, Instant::now());
        while self.progress().is_none()
            && started.elapsed() < COMMIT_GRACE.min(relay.slot.source.timeout)
        {
            // Old rows are usually read within a fraction of a millisecond.
            std::thread::sleep((started.elapsed() / 8).max(Duration::from_micros(20)));
        }
        let mut recording = lock(&self.recording).clone();
        recording.binding.scrub(scrub);
        let progress = progress(&recording);
        let mut monitor = relay.monitors.take(&relay.relay.shared);
        let read = match (recording.entanglement, progress) {
            (Some(why), _) => {
                recording.binding.connected = true;
                Err(problem("not_attributed", why))
            }
            // What is read back now would not show its writes either.
            (_, None) => Err(problem(
                "not_attributed",
                "a tagged transaction is still open; the deed is amended once that ends",
            )),
            _ => {
                Monitor::complete(monitor.as_mut(), &mut recording);
                relay.slot.read(
                    &self.log,
                    &recording.binding,
                    &recording.key,
                    monitor.as_mut().map(|monitor| &mut monitor.connection),
                    scrub,
                )
            }
        };
        let is_behind = read.as_ref().is_err_and(|problem| problem.code == "log_behind");
        relay.monitors.give_back(monitor.filter(|_| read.is_ok()));
        (recording.binding.activity(read), progress.filter(|_| !is_behind))
    }
}
