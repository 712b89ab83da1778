//! `attestor serve`: what answers the HTTP API.

mod chores;
mod queries;
mod sealing;
mod submissions;
mod watches;
mod webhook;

use super::pool::{Engines, Parts};
use crate::components::CORE_BYTES;
use crate::evidence::random_hex;
use crate::{Attestor, Checked, Config, Error, ErrorKind};
use attestor_sandbox::Named;
use attestor_service::{Answer, Ask, Caller, Metrics, Office, Options, Problem, Server, Token};
use sealing::Sealing;
use std::io::Write;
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
    own_token: Option<String>,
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
        let (mut tokens, settings) = (tokens(&config)?, config.service.clone());
        let lacks_tokens = tokens.is_empty() && !address.ip().is_loopback();
        let needs_own = tokens.is_empty() && !lacks_tokens && !settings.is_open;
        let own_token = needs_own.then(|| own_token(&config)).transpose()?;
        tokens.extend(own_token.as_deref().map(Token::with_every_right));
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
            first.access.grants(&first.config, name, &connector.description, &Arc::default())?;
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
        Ok(Self { server, desk: Arc::new(desk), own_token })
    }

    pub fn url(&self) -> Result<String, Error> {
        Ok(format!("http://{}", self.server.address().map_err(failed)?))
    }

    /// The token from the state folder, which callers need where the configuration has none.
    pub fn own_token(&self) -> Option<&str> {
        self.own_token.as_deref()
    }

    /// By target.
    pub fn relays(&self) -> impl Iterator<Item = (&str, SocketAddr)> {
        self.desk.watches.addresses()
    }

    /// Returns after a signal to stop, once all that was accepted is sealed.
    pub fn serve(self) -> Result<(), Error> {
        let (Self { server, desk, .. }, (running, stopped)) = (self, channel::<()>());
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

/// It is made on the first start, and only its owner can read it.
fn own_token(config: &Config) -> Result<String, Error> {
    let (folder, file) = (config.state_folder(), config.token_file());
    if !file.exists() {
        let token = random_hex()? + &random_hex()?;
        let make = || {
            attestor_ledger::create_private_folder(&folder)?;
            let mut new = tempfile::NamedTempFile::new_in(&folder)?;
            writeln!(new, "{token}")?;
            new.as_file().sync_all()?;
            Ok(new.persist_noclobber(&file)?)
        };
        // Another instance may have made it meanwhile.
        if let Err::<_, std::io::Error>(error) = make()
            && !file.exists()
        {
            return Err(Error::file(&file)(error).with_lines(TOKEN_LINES.to_owned()));
        }
    }
    let is_sound = |it: &String| {
        it.len() >= MIN_TOKEN_BYTES && it.bytes().all(|it| it.is_ascii_alphanumeric())
    };
    config.stored_token().filter(is_sound).ok_or_else(|| {
        let message = format!(
            "{} cannot be read as a token; delete it, and a new one is made",
            file.display()
        );
        Error::new(ErrorKind::Config, message)
    })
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
