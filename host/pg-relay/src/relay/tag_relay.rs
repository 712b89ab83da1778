//! A relay that stays open for an application, with one change log for all its tagged actions.

use super::Relay;
use super::tagging::{Bound, Tags};
use crate::LogSource;
use crate::change_log::problem;
use crate::monitor::Monitor;
use crate::recording::{Recording, Traffic};
use crate::relations::{Recent, Relations};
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
    /// Idle ones.
    monitors: Mutex<Vec<Monitor>>,
    recent: Mutex<Recent>,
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
        let upstream = source.database.clone();
        let (address, password) =
            (listener.local_addr()?, password.unwrap_or_else(|| upstream.password.clone()));
        let relay = Relay::on(listener, upstream, timeout, password, Some(Tags::default()))?;
        Ok(Arc::new(Self {
            relay,
            address,
            slot: SharedSlot::new(source),
            monitors: Mutex::default(),
            recent: Mutex::default(),
        }))
    }

    /// Starts to read the log, or says why it cannot. Each action tries again.
    pub fn prepare(&self) -> Result<(), Problem> {
        self.slot.share("", true).map(drop)
    }

    /// With the relations as they are now. An idle one may have lost its connection.
    fn monitor(&self) -> Option<(Monitor, Relations)> {
        let revive = |mut monitor: Monitor| {
            let mut recent = lock(&self.recent).clone();
            let relations = recent.relations(&mut monitor.connection).ok()?;
            *lock(&self.recent) = recent;
            self.relay.publish(&self.slot.source.replication, &relations);
            Some((monitor, relations))
        };
        std::iter::from_fn(|| lock(&self.monitors).pop())
            .find_map(revive)
            .or_else(|| self.relay.monitor(&self.slot.source.replication, false))
    }

    /// `None` if that action is open already.
    pub fn open(self: &Arc<Self>, id: &str) -> Result<Option<TaggedAction>, Error> {
        let (mut recording, key) = (Recording::default(), random_hex()?);
        let log = self.slot.share(&key, true);
        let (monitor, relations) = self.monitor().unzip();
        (recording.key, recording.relations) = (key, relations.unwrap_or_default());
        lock(&self.monitors).extend(monitor);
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
            std::thread::sleep(Duration::from_millis(1));
        }
        let mut recording = lock(&self.recording).clone();
        recording.binding.scrub(scrub);
        let progress = progress(&recording);
        let idle = lock(&relay.monitors).pop();
        let mut monitor = idle.or_else(|| Some(relay.monitor()?.0));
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
                    &recording,
                    monitor.as_mut().map(|monitor| &mut monitor.connection),
                    scrub,
                )
            }
        };
        let is_behind = read.as_ref().is_err_and(|problem| problem.code == "log_behind");
        lock(&relay.monitors).extend(monitor.filter(|_| read.is_ok()));
        (recording.binding.activity(read), progress.filter(|_| !is_behind))
    }
}
