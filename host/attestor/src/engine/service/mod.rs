//! `attestor serve`: what answers the HTTP API.

mod chores;
mod queries;
mod sealing;
mod submissions;
mod watches;
mod webhook;

use super::pool::{Engines, Parts};
use crate::components::CORE_BYTES;
use crate::{Attestor, Checked, Config, Error, ErrorKind};
use attestor_sandbox::Named;
use attestor_service::{Answer, Ask, Caller, Metrics, Office, Options, Problem, Server, Token};
use sealing::Sealing;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::mpsc::channel;
use watches::Watches;
use webhook::Webhook;

const READERS: usize = 4;
const MIN_TOKEN_BYTES: usize = 16;

const TOKEN_LINES: &str =
    "[serve.tokens.agent]\ntoken_env = \"ATTESTOR_AGENT_TOKEN\"\nrights = [\"submit\"]";

pub struct Service {
    server: Server,
    desk: Arc<Desk>,
}

struct Desk {
    judges: Engines,
    /// Apart, so that slow targets do not hold up reading.
    readers: Engines,
    sealing: Sealing,
    watches: Watches,
    webhook: Option<Webhook>,
    metrics: Arc<Metrics>,
    scrubber: attestor_http::Scrubber,
    warn: fn(&str),
}

impl Service {
    /// Whatever is wrong with a target, a token or the ledger is an error now. `warn` hears what goes wrong later.
    pub fn open(config: Config, address: SocketAddr, warn: fn(&str)) -> Result<Self, Error> {
        let (tokens, settings) = (tokens(&config)?, config.service.clone());
        let lacks_tokens = tokens.is_empty() && !address.ip().is_loopback();
        let options = Options {
            address,
            tokens,
            hosts: settings.hosts,
            queue: settings.queue,
            timeout: settings.timeout,
            core: CORE_BYTES,
        };
        let server = Server::bind(options).map_err(|error| match failed(error) {
            error if lacks_tokens => error.with_lines(TOKEN_LINES.to_owned()),
            error => error,
        })?;
        let mut first = Attestor::open(config)?;
        for (name, connector) in &first.plugins.connectors {
            first.access.grants(&first.config, name, &connector.description)?;
        }
        let (parts, metrics) = (Parts::like(&first), Arc::<Metrics>::default());
        let desk = Desk {
            watches: Watches::start(&mut first, warn)?,
            webhook: Webhook::start(&parts.config, &metrics, warn)?,
            sealing: Sealing::new(first),
            scrubber: parts.access.scrubber.clone(),
            judges: Engines::new(parts.clone(), settings.workers),
            readers: Engines::new(parts, READERS),
            metrics,
            warn,
        };
        Ok(Self { server, desk: Arc::new(desk) })
    }

    pub fn url(&self) -> Result<String, Error> {
        Ok(format!("http://{}", self.server.address().map_err(failed)?))
    }

    /// By target.
    pub fn relays(&self) -> impl Iterator<Item = (&str, SocketAddr)> {
        self.desk.watches.addresses()
    }

    /// Returns after a signal to stop, once all that was accepted is sealed.
    pub fn serve(self) -> Result<(), Error> {
        let (Self { server, desk }, (running, stopped)) = (self, channel::<()>());
        let served = std::thread::scope(|scope| {
            let chores = &desk;
            scope.spawn(move || chores.do_chores_until(&stopped));
            let served = server.serve(desk.clone(), Arc::clone(&desk.metrics));
            drop(running);
            served
        });
        desk.collect_late_commits();
        desk.webhook.iter().for_each(Webhook::finish);
        served.map_err(failed)
    }
}

fn failed(error: std::io::Error) -> Error {
    Error::new(ErrorKind::Config, error.to_string())
}

pub(crate) fn tokens(config: &Config) -> Result<Vec<Token>, Error> {
    let (mut tokens, mut secrets) = (Vec::new(), std::collections::HashSet::new());
    for it in &config.service.tokens {
        let at = ["serve", "tokens", &it.name, "token_env"];
        let secret = config.required_variable(&it.token_env, &at)?;
        tokens.push(Token::new(&it.name, &secret, &it.rights));
        if secret.len() < MIN_TOKEN_BYTES || !secrets.insert(secret) {
            return Err(config.source.refuse(&at, format!("each token must be its own, and at least {MIN_TOKEN_BYTES} characters long; `openssl rand -hex 32` makes one")));
        }
    }
    Ok(tokens)
}

impl Desk {
    /// Call it for each deed that this instance seals.
    fn announce(&self, checked: &Checked) {
        self.metrics.count_deed(checked.verdict.name(), checked.level.name());
        if let Some(webhook) =
            self.webhook.as_ref().filter(|_| checked.verdict == crate::Verdict::Mismatch)
        {
            webhook.tell(self.readers.with(|engine| engine.notice_of(checked.deed)));
        }
    }
}

impl Office for Desk {
    fn answer(&self, ask: Ask, caller: &Caller) -> Result<Answer, Problem> {
        let answer = match ask {
            Ask::Submit { action } => self.submit(&action, caller),
            Ask::Open { .. } if self.watches.is_full() => {
                return Err(Problem::new(
                    429,
                    "Too many attempts are being watched, and nothing was recorded.",
                ));
            }
            Ask::Open { action, lease } => self.open(&action, lease, caller),
            Ask::Report { id, report } => self.report(&id, &report, caller),
            query => self.readers.with(|engine| engine.query(query, caller, &self.metrics)),
        };
        answer.map_err(|error| {
            let status = match error.kind() {
                ErrorKind::Input => 400,
                ErrorKind::NotFound => 404,
                ErrorKind::Conflict => 409,
                ErrorKind::Storage => 503,
                ErrorKind::Config | ErrorKind::Altered | ErrorKind::Runtime => 500,
            };
            let error = error.scrubbed(&self.scrubber).to_string();
            if status >= 500 {
                (self.warn)(&error);
            }
            Problem::new(status, error)
        })
    }
}

fn json(value: &impl serde::Serialize) -> Result<String, Error> {
    serde_json::to_string(value).map_err(|error| Error::new(ErrorKind::Runtime, error.to_string()))
}
