//! `attestor guard`: a guarded relay for all that a shell, an editor or a coding agent starts.

use super::environment::Environment;
use super::relay::failed;
use super::unreported::{Origin, Unreported};
use crate::config::GuardMode;
use crate::evidence::random_hex;
use crate::{Checked, Config, Engine, Error, files};
use attestor_capabilities::Scrubber;
use attestor_pg_relay::{Burst, BurstRelay, Guard, Hold, Refusal};
use attestor_sandbox::api::BoundActivity;
use std::net::SocketAddr;
use std::process::Command;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

const VERB: &str = "guard";

pub type Sealed = Result<Checked, Error>;

pub struct Shell {
    engine: Arc<Engine>,
    target: String,
    relay: BurstRelay,
    sealed: Receiver<Sealed>,
}

struct ShellBurst {
    action: Unreported,
    scrubber: Scrubber,
    sealed: Sender<Sealed>,
}

impl Shell {
    /// At an `address`, its URL stays the same from one run to the next.
    pub fn open(
        config: Config,
        target: &str,
        actor: Option<String>,
        address: Option<SocketAddr>,
    ) -> Result<Self, Error> {
        let mode = Some(GuardMode::Refuse).filter(|_| !config.is_guarded(target, Some(VERB)));
        let engine = Arc::new(Engine::open(config.with_guard(mode), Some(target))?);
        let database = engine.access.database(target)?;
        let password = if address.is_some() {
            let password = lasting_password(&engine.config, target)?;
            // It may have been made just now.
            engine.access.scrubber.learn("relay", &password).map_err(Error::config)?;
            password
        } else {
            random_hex()?
        };
        let origin = Origin {
            engine: Arc::clone(&engine),
            target: target.to_owned(),
            verb: VERB,
            source: "attestor guard",
            trace: random_hex()?,
            actor,
        };
        let (sender, sealed) = channel();
        let new_burst = move || -> Arc<dyn Burst> {
            let scrubber = origin.engine.access.scrubber.clone();
            Arc::new(ShellBurst {
                action: Unreported::new(origin.clone()),
                scrubber,
                sealed: sender.clone(),
            })
        };
        let relay = BurstRelay::start(
            address,
            database.log_source(true),
            password,
            database.timeout,
            new_burst,
        );
        Ok(Self { relay: relay.map_err(failed)?, engine, target: target.to_owned(), sealed })
    }

    /// Why the guard has only the counters to go by, if it has.
    pub fn lack_of_log(&self) -> Option<String> {
        self.relay.prepare().err().map(|problem| self.engine.access.scrubber.text(&problem.message))
    }

    pub fn url(&self) -> String {
        self.relay.endpoint().url()
    }

    /// Points the command at the relay. Returns what the user should know of that.
    pub fn apply_to(
        &self,
        environment: &Environment,
        command: &mut Command,
    ) -> Result<Vec<String>, Error> {
        let database = self.engine.access.database(&self.target)?;
        environment.apply_to(command, &self.relay, &database, &self.engine.config)
    }

    /// Seals the bursts that have ended.
    pub fn poll(&self) -> Vec<Sealed> {
        self.relay.seal_ended();
        self.sealed.try_iter().collect()
    }

    /// Ends every connection, and seals the rest.
    pub fn close(self) -> Vec<Sealed> {
        let closed = self.relay.close().map_err(failed);
        self.engine.finish_alerts();
        self.sealed.try_iter().chain(closed.err().map(Err)).collect()
    }
}

fn lasting_password(config: &Config, target: &str) -> Result<String, Error> {
    let variable = config
        .targets
        .get(target)
        .and_then(|it| it.capabilities.postgres.relay_password_env.as_ref());
    match variable {
        Some(name) => config.required_variable(name, &["targets", target, "relay_password_env"]),
        None => files::kept_secret(&config.relay_password_file()),
    }
}

impl Guard for ShellBurst {
    fn rule(&self, hold: &mut Hold) -> Result<(), Refusal> {
        self.action.rule(hold)
    }
}

impl Burst for ShellBurst {
    fn scrub(&self, text: &str) -> String {
        self.scrubber.text(text)
    }

    fn seal(&self, activity: Option<BoundActivity>) {
        if let Some(sealed) = self.action.seal(activity).transpose() {
            self.sealed.send(sealed).ok();
        }
    }
}
