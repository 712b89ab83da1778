//! A relay that stays open for an application, with one change log for all its tagged actions.

use super::tagging::{Bound, Tags};
use super::{Relay, Traffic};
use crate::change_log::problem;
use crate::relations::{Recent, Relations};
use crate::standing_slot::{Share, StandingSlot};
use crate::witness::Witness;
use crate::{Binding, Error, LogSource, nonce};
use attestor_sandbox::api::{BoundActivity, Problem};
use attestor_sandbox::lock;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Frameworks often commit just after they have answered.
const COMMIT_GRACE: Duration = Duration::from_secs(2);

pub struct StandingRelay {
    relay: Relay,
    pub address: SocketAddr,
    slot: Arc<StandingSlot>,
    /// Idle ones.
    witnesses: Mutex<Vec<Witness>>,
    recent: Mutex<Recent>,
}

/// Until this is dropped, statements with its tag are bound to it.
pub struct TaggedAction {
    relay: Arc<StandingRelay>,
    id: String,
    binding: Bound,
    log: Share,
}

impl StandingRelay {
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
            slot: StandingSlot::new(source),
            witnesses: Mutex::default(),
            recent: Mutex::default(),
        }))
    }

    /// Starts to read the log, or says why it cannot. Each action tries again.
    pub fn prepare(&self) -> Result<(), Problem> {
        self.slot.share("", true).map(drop)
    }

    /// With the relations as they are now. An idle one may have lost its connection.
    fn witness(&self) -> Option<(Witness, Relations)> {
        let revive = |mut witness: Witness| {
            let mut recent = lock(&self.recent).clone();
            let relations = recent.relations(&mut witness.connection).ok()?;
            *lock(&self.recent) = recent;
            self.relay.publish(&self.slot.source.replication, &relations);
            Some((witness, relations))
        };
        std::iter::from_fn(|| lock(&self.witnesses).pop())
            .find_map(revive)
            .or_else(|| self.relay.witness(&self.slot.source.replication, false))
    }

    /// `None` if that action is open already.
    pub fn open(self: &Arc<Self>, id: &str) -> Result<Option<TaggedAction>, Error> {
        let (mut binding, key) = (Binding::default(), nonce()?);
        let log = self.slot.share(&key, true);
        let (witness, relations) = self.witness().unzip();
        (binding.key, binding.sightings.relations) = (key, relations.unwrap_or_default());
        lock(&self.witnesses).extend(witness);
        let binding = Arc::new(Mutex::new(binding));
        let is_new = |tags: &Tags| {
            Arc::ptr_eq(
                lock(tags).entry(id.to_owned()).or_insert_with(|| Arc::clone(&binding)),
                &binding,
            )
        };
        Ok(self.relay.shared.tags.as_ref().is_some_and(is_new).then(|| TaggedAction {
            relay: Arc::clone(self),
            id: id.to_owned(),
            binding,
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
fn progress(binding: &Binding) -> Option<u64> {
    let Traffic { tickets, next_ticket, requests, .. } = &binding.traffic;
    // A request is counted a moment before it takes its ticket.
    tickets.is_empty().then_some(requests + next_ticket + u64::from(binding.entanglement.is_some()))
}

impl TaggedAction {
    /// A number that changes whenever more is done under the tag. `None` in the middle of that.
    pub fn progress(&self) -> Option<u64> {
        progress(&lock(&self.binding))
    }

    /// All that has been done so far, and the progress that this is of if the log had it all.
    pub fn activity(&self, scrub: &dyn Fn(&str) -> String) -> (BoundActivity, Option<u64>) {
        let (relay, started) = (&self.relay, Instant::now());
        while self.progress().is_none()
            && started.elapsed() < COMMIT_GRACE.min(relay.slot.source.timeout)
        {
            std::thread::sleep(Duration::from_millis(1));
        }
        let mut binding = lock(&self.binding).clone();
        binding.scrub(scrub);
        let progress = progress(&binding);
        let idle = lock(&relay.witnesses).pop();
        let mut witness = idle.or_else(|| Some(relay.witness()?.0));
        let read = match (binding.entanglement, progress) {
            (Some(why), _) => {
                binding.connected = true;
                Err(problem("not_attributed", why))
            }
            // What is read back now would not show its writes either.
            (_, None) => Err(problem(
                "not_attributed",
                "a tagged transaction is still open; the deed is amended once that ends",
            )),
            _ => {
                Witness::testify(witness.as_mut(), &mut binding);
                relay.slot.read(
                    &self.log,
                    &binding,
                    witness.as_mut().map(|it| &mut it.connection),
                    scrub,
                )
            }
        };
        let is_behind = read.as_ref().is_err_and(|it| it.code == "log_behind");
        lock(&relay.witnesses).extend(witness.filter(|_| read.is_ok()));
        (binding.activity(read), progress.filter(|_| !is_behind))
    }
}
