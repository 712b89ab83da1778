//! The relays that stay open, and the actions whose tags they are looking for.

use attestor_capabilities::Scrubber;
use attestor_common::lock;
use attestor_engine::postgres::guard::ActionGuard;
use attestor_engine::postgres::relay;
use attestor_engine::{Action, Config, Engine, Error};
use attestor_pg_relay::{TagRelay, TaggedAction};
use attestor_sandbox::api::BoundActivity;
use std::collections::{BTreeMap, HashMap};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

const MAX_WATCHES: usize = 50_000;

/// How long past its time an action is watched for a transaction that is still open.
const MAX_OVERTIME: Duration = Duration::from_secs(3600);

pub struct Watches {
    /// Each target's relay.
    relays: BTreeMap<String, TargetRelay>,
    /// The watched actions, by id.
    open: Mutex<HashMap<String, Arc<Watch>>>,
}

pub struct TargetRelay {
    relay: Arc<TagRelay>,
    late_window: Duration,
}

pub struct Watch {
    action: TaggedAction,
    pub guard: Option<Arc<ActionGuard>>,
    judged: Mutex<Judged>,
}

pub struct Judged {
    is_reported: bool,
    /// How far the action had come at the last whole look.
    progress: Option<u64>,
    until: Instant,
    late_window: Duration,
}

impl Judged {
    pub fn reported(&mut self, progress: Option<u64>) {
        (self.is_reported, self.progress, self.until) =
            (true, progress, Instant::now() + self.late_window);
    }
}

impl TargetRelay {
    /// `None` if it is being opened by another request.
    pub fn watch(
        &self,
        engine: &Engine,
        action: &Action,
        lease: Duration,
    ) -> Result<Option<Watch>, Error> {
        let guard = ActionGuard::if_due(engine, action)?;
        let judged = Judged {
            is_reported: false,
            progress: None,
            until: Instant::now() + lease + self.late_window,
            late_window: self.late_window,
        };
        Ok(self
            .relay
            .open(action.id(), guard.clone().map(|guard| guard as _))
            .map_err(relay::failed)?
            .map(|action| Watch { action, guard, judged: Mutex::new(judged) }))
    }
}

impl Watch {
    pub fn judged(&self) -> MutexGuard<'_, Judged> {
        lock(&self.judged)
    }

    pub fn activity(&self, scrubber: &Scrubber) -> (BoundActivity, Option<u64>) {
        self.action.activity(&|text| scrubber.text(text))
    }

    /// Has `amend` look at whatever came after the report. False once the action need not be watched.
    fn follow_up(&self, scrubber: &Scrubber, amend: impl FnOnce(BoundActivity) -> bool) -> bool {
        let Ok(mut judged) = self.judged.try_lock() else {
            return true;
        };
        let is_due = judged.until < Instant::now();
        match self.action.progress() {
            Some(progress) if judged.is_reported && judged.progress != Some(progress) => {
                let (activity, progress) = self.activity(scrubber);
                // A look that was cut short must not replace a whole one.
                if progress.is_some() && amend(activity) {
                    judged.progress = progress;
                }
            }
            Some(_) => return !is_due,
            None => {}
        }
        judged.until.elapsed() < MAX_OVERTIME
    }
}

impl Watches {
    pub fn start(Engine { config, access, .. }: &Engine) -> Result<Self, Error> {
        let mut relays = BTreeMap::new();
        for (name, target) in &config.targets {
            let target = &target.capabilities.postgres;
            let Some(address) = target.relay else { continue };
            let (database, at) = (access.database(name)?, ["targets", name, "relay"]);
            let password = target
                .relay_password_env
                .as_ref()
                .map(|name| config.required_variable(name, &at))
                .transpose()?;
            if password.is_none() && !database.source.database.has_password() {
                return Err(config.source.refuse(&at, "the target's URL has no password for the relay to ask for; set `relay_password_env`"));
            }
            let listener = TcpListener::bind(address).map_err(|error| {
                config.source.refuse(&at, format!("could not listen on {address}: {error}"))
            })?;
            let relay = TagRelay::start(
                listener,
                database.log_source(config.may_guard(name)),
                password,
                database.timeout,
            )
            .map_err(relay::failed)?;
            if let Err(problem) = relay.prepare() {
                tracing::warn!(
                    "the change log of `{name}` cannot be read so far: {}",
                    problem.message
                );
            }
            relays.insert(name.clone(), TargetRelay { relay, late_window: target.late_window });
        }
        Ok(Self { relays, open: Mutex::default() })
    }

    pub fn addresses(&self) -> impl Iterator<Item = (&str, SocketAddr)> {
        self.relays.iter().map(|(name, target)| (name.as_str(), target.relay.address))
    }

    pub fn relay_for(&self, config: &Config, action: &Action) -> Option<&TargetRelay> {
        let observed = config
            .rule_for(&action.call.target, &action.call.verb)
            .and_then(|rule| rule.observe.as_ref());
        self.relays.get(observed.unwrap_or(&action.call.target))
    }

    pub fn is_full(&self) -> bool {
        lock(&self.open).len() >= MAX_WATCHES
    }

    pub fn keep(&self, id: &str, watch: Watch) {
        lock(&self.open).insert(id.to_owned(), Arc::new(watch));
    }

    pub fn get(&self, id: &str) -> Option<Arc<Watch>> {
        lock(&self.open).get(id).cloned()
    }

    pub fn extend(&self, id: &str, lease: Duration) {
        if let Some(watch) = self.get(id) {
            let mut judged = watch.judged();
            judged.until = Instant::now() + lease + judged.late_window;
        }
    }

    /// `amend` returns whether it could look.
    pub fn follow_up(
        &self,
        scrubber: &Scrubber,
        amend: impl Fn(&str, BoundActivity, Option<&ActionGuard>) -> bool,
    ) {
        let all: Vec<_> =
            lock(&self.open).iter().map(|(id, watch)| (id.clone(), Arc::clone(watch))).collect();
        for (id, watch) in all {
            if !watch.follow_up(scrubber, |activity| amend(&id, activity, watch.guard.as_deref())) {
                lock(&self.open).remove(&id);
            }
        }
    }
}
