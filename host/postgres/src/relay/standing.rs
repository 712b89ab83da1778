//! A relay that stays open for an application, with one change log for all its tagged actions.

use super::tagging::{Bound, Tags};
use super::{Relay, Traffic};
use crate::change_log::{emit_fence, problem};
use crate::relations::{Recent, Relations};
use crate::standing_log::{Spool, StandingLog};
use crate::witness::Witness;
use crate::{Address, Binding, ChangeLog, Error, nonce};
use attestor_sandbox::api::{BoundActivity, Problem, Statement};
use attestor_sandbox::lock;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Frameworks often commit just after they have answered.
const COMMIT_GRACE: Duration = Duration::from_secs(2);

/// A commit reaches the log well within this. Past it, a fence settles the matter.
const USUAL_LAG: Duration = Duration::from_millis(100);

pub struct StandingRelay {
    relay: Relay,
    pub address: SocketAddr,
    replication: Address,
    l2_timeout: Duration,
    log: Mutex<Option<Arc<StandingLog>>>,
    /// Idle ones.
    witnesses: Mutex<Vec<Witness>>,
    recent: Mutex<Recent>,
}

/// Until this is dropped, statements with its tag are bound to it.
pub struct TaggedAction {
    relay: Arc<StandingRelay>,
    id: String,
    binding: Bound,
    spool: Result<Arc<Spool>, Problem>,
}

impl StandingRelay {
    /// Clients log in with `password`, or else with the server's own.
    pub fn start(
        listener: TcpListener,
        [upstream, replication]: [Address; 2],
        password: Option<String>,
        [timeout, l2_timeout]: [Duration; 2],
    ) -> Result<Arc<Self>, Error> {
        let (address, password) =
            (listener.local_addr()?, password.unwrap_or_else(|| upstream.password.clone()));
        let relay = Relay::on(listener, upstream, timeout, password, Some(Tags::default()))?;
        Ok(Arc::new(Self {
            relay,
            address,
            replication,
            l2_timeout,
            log: Mutex::default(),
            witnesses: Mutex::default(),
            recent: Mutex::default(),
        }))
    }

    /// Starts to read the log, or says why it cannot. Each action tries again.
    pub fn prepare(&self) -> Result<(), Problem> {
        self.spool("").map(drop)
    }

    fn spool(&self, key: &str) -> Result<Arc<Spool>, Problem> {
        let mut log = lock(&self.log);
        if let Some(spool) = log.as_ref().and_then(|it| it.spool(key)) {
            return Ok(spool);
        }
        let slot = ChangeLog::open(
            self.relay.shared.upstream.clone(),
            self.replication.clone(),
            None,
            &[],
            self.l2_timeout,
        );
        log.insert(StandingLog::follow(slot.into_stream()?))
            .spool(key)
            .ok_or_else(|| problem("log_unavailable", "it ended at once"))
    }

    /// With the relations as they are now. An idle one may have lost its connection.
    fn witness(&self) -> Option<(Witness, Relations)> {
        let revive = |mut witness: Witness| {
            let mut recent = lock(&self.recent).clone();
            let relations = recent.relations(&mut witness.connection).ok()?;
            *lock(&self.recent) = recent;
            Some((witness, relations))
        };
        std::iter::from_fn(|| lock(&self.witnesses).pop())
            .find_map(revive)
            .or_else(|| self.relay.witness(&self.replication))
    }

    /// `None` if that action is open already.
    pub fn open(self: &Arc<Self>, id: &str) -> Result<Option<TaggedAction>, Error> {
        let (mut binding, key) = (Binding::default(), nonce()?);
        let spool = self.spool(&key);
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
            spool,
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
        while self.progress().is_none() && started.elapsed() < COMMIT_GRACE.min(relay.l2_timeout) {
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
                self.read(&binding, witness.as_mut(), scrub)
            }
        };
        let is_behind = read.as_ref().is_err_and(|it| it.code == "log_behind");
        lock(&relay.witnesses).extend(witness.filter(|_| read.is_ok()));
        (binding.activity(read), progress.filter(|_| !is_behind))
    }

    fn read(
        &self,
        binding: &Binding,
        witness: Option<&mut Witness>,
        scrub: &dyn Fn(&str) -> String,
    ) -> Result<Vec<Statement>, Problem> {
        let (spool, patience) = (self.spool.as_ref().map_err(Clone::clone)?, self.relay.l2_timeout);
        let all_stand = binding.statements.iter().all(|it| it.stands);
        if !spool.has_all(binding, if all_stand { USUAL_LAG } else { Duration::ZERO }) {
            let witness =
                witness.ok_or_else(|| problem("log_lost", "the server cannot be reached"))?;
            let fence =
                emit_fence(&mut witness.connection, binding, Instant::now() + patience, |error| {
                    problem("log_lost", error.to_string())
                })?;
            spool.await_fence(&fence, patience)?;
        }
        spool.read(binding, scrub)
    }
}
