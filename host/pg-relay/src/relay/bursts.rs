//! A relay for a shell, an editor or a coding agent. Each connection's burst of work is an action.

use super::monitors::IdleMonitors;
use super::tagging::Bound;
use super::{Endpoint, Guard, Relay, Shared};
use crate::LogSource;
use crate::monitor::Monitor;
use crate::recording::Recording;
use crate::shared_slot::SharedSlot;
use attestor_common::{lock, random_hex};
use attestor_pg_wire::{Address, Error};
use attestor_sandbox::api::{BoundActivity, Problem};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// A migration tool may think for this long between two of its steps.
const QUIET: Duration = Duration::from_secs(2);

pub trait Burst: Guard {
    /// Takes credentials out of what is kept.
    fn scrub(&self, text: &str) -> String;

    /// The burst has ended. One that wrote nothing has no `activity`.
    fn seal(&self, activity: Option<BoundActivity>);
}

pub struct BurstRelay(Relay);

pub(super) struct Bursts {
    slot: Arc<SharedSlot>,
    monitors: IdleMonitors,
    new_burst: Box<dyn Fn() -> Arc<dyn Burst> + Send + Sync>,
    clients: Mutex<Vec<Arc<Client>>>,
}

pub(super) struct Client {
    pub recording: Bound,
    /// With the time of its last request.
    burst: Mutex<Option<(Arc<dyn Burst>, Instant)>>,
}

impl Bursts {
    pub fn add_client(&self) -> Result<Arc<Client>, Error> {
        let mut recording = Recording::default();
        recording.key = random_hex()?;
        let client = Client { recording: Arc::new(Mutex::new(recording)), burst: Mutex::default() };
        Ok(Arc::clone(lock(&self.clients).push_mut(Arc::new(client))))
    }

    /// Call it before each request. The client of another database needs only the guard.
    pub fn go_on(&self, client: &Client, shared: &Shared, is_of_target: bool) {
        let mut burst = lock(&client.burst);
        if let Some((_, last_request)) = &mut *burst {
            *last_request = Instant::now();
            return;
        }
        let key = lock(&client.recording).key.clone();
        let terms =
            is_of_target.then(|| (self.slot.share(&key, true), self.monitors.relations(shared)));
        let (log, relations) = terms.unzip();
        let (guard, _) = burst.insert(((self.new_burst)(), Instant::now()));
        let mut recording = lock(&client.recording);
        (recording.guard, recording.log) = (Some(Arc::clone(guard) as Arc<dyn Guard>), log);
        recording.relations = relations.unwrap_or_default();
    }

    /// Seals the bursts of the clients that have been quiet for long enough, or have left.
    fn seal_ended(&self, shared: &Shared) {
        let mut ended = Vec::new();
        lock(&self.clients).retain(|client| {
            let has_left = Arc::strong_count(client) == 1;
            let Ok(mut burst) = client.burst.try_lock() else { return true };
            let mut recording = lock(&client.recording);
            let is_quiet = |(_, last): &mut (_, Instant)| {
                last.elapsed() >= QUIET && recording.traffic.is_at_rest()
            };
            if let Some((burst, _)) = burst.take_if(|burst| has_left || is_quiet(burst)) {
                ended.push((burst, recording.clone()));
                recording.clear();
                (recording.guard, recording.log) = (None, None);
            }
            !has_left
        });
        for (burst, recording) in ended {
            let has_written = recording
                .binding
                .statements
                .iter()
                .any(|it| it.tag.is_some() || it.xid.is_some() || !it.followed);
            burst.seal(
                has_written
                    .then(|| self.collect(recording, shared, &|text| burst.scrub(text)))
                    .flatten(),
            );
        }
    }

    fn collect(
        &self,
        mut recording: Recording,
        shared: &Shared,
        scrub: &dyn Fn(&str) -> String,
    ) -> Option<BoundActivity> {
        let log = recording.log.take()?;
        recording.binding.scrub(scrub);
        let mut monitor = self.monitors.take(shared);
        Monitor::complete(monitor.as_mut(), &mut recording);
        let database = monitor.as_mut().map(|monitor| &mut monitor.connection);
        let read = self.slot.read(&log, &recording.binding, &recording.key, database, scrub);
        self.monitors.give_back(monitor.filter(|_| read.is_ok()));
        Some(recording.binding.activity(read))
    }
}

impl BurstRelay {
    /// Clients log in with `password`. Without an address, it takes any port on loopback.
    pub fn start(
        address: Option<SocketAddr>,
        source: LogSource,
        password: String,
        timeout: Duration,
        new_burst: impl Fn() -> Arc<dyn Burst> + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let bursts = Bursts {
            slot: SharedSlot::new(source.clone()),
            monitors: IdleMonitors::default(),
            new_burst: Box::new(new_burst),
            clients: Mutex::default(),
        };
        let listener = address.map_or_else(super::on_any_port, TcpListener::bind)?;
        Relay::on(listener, source, timeout, password, None, Some(bursts)).map(Self)
    }

    pub fn endpoint(&self) -> &Endpoint {
        self.0.endpoint()
    }

    /// Starts to read the log, or says why it cannot. Each burst tries again.
    pub fn prepare(&self) -> Result<(), Problem> {
        self.0.shared.bursts.iter().try_for_each(|bursts| bursts.slot.share("", true).map(drop))
    }

    /// A way in that leads to `address`.
    pub fn add_login(&self, address: Address) -> Result<Endpoint, Error> {
        let password = random_hex()?;
        let endpoint = Endpoint::new(&address, self.0.address, password.clone());
        let mut logins = lock(&self.0.shared.logins);
        // A program may keep its password apart from its URL.
        logins.extend(address.has_password().then(|| (address.password.clone(), address.clone())));
        logins.push((password, address));
        Ok(endpoint)
    }

    pub fn seal_ended(&self) {
        self.0.shared.bursts.iter().for_each(|bursts| bursts.seal_ended(&self.0.shared));
    }

    /// Closes every connection, and seals the rest.
    pub fn close(mut self) -> Result<(), Error> {
        let drained = self.0.drain(Instant::now() + self.0.shared.source.timeout);
        self.seal_ended();
        drained
    }
}
