//! `attestor serve`: the HTTP API, its background work and its page.

mod about;
mod api;
mod approvals;
mod backend;
mod background;
mod metrics;
mod queries;
mod queues;
mod rows;
mod submissions;
mod tokens;
mod watches;

pub use tokens::tokens;

use api::{Options, Server, Token};
use attestor_engine::alerts::Webhook;
use attestor_engine::{Config, Engine, Error};
use backend::Backend;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::mpsc::channel;
use tokens::{TOKEN_LINES, own_token};

pub struct Service {
    server: Server,
    backend: Arc<Backend>,
    /// From the state folder. Callers need it where the configuration has no token.
    pub own_token: Option<String>,
}

impl Service {
    /// Whatever is wrong with a target, a token or the ledger is an error now.
    pub fn open(config: Config, address: SocketAddr) -> Result<Self, Error> {
        let (mut tokens, settings) = (tokens(&config)?, config.service.clone());
        let lacks_tokens = tokens.is_empty() && !address.ip().is_loopback();
        let needs_own = tokens.is_empty() && !lacks_tokens && !settings.is_open;
        let own_token = needs_own.then(|| own_token(&config)).transpose()?;
        tokens.extend(own_token.as_deref().map(Token::with_every_right));
        let options = Options { address, tokens, hosts: settings.hosts, timeout: settings.timeout };
        let server = Server::bind(options).map_err(|error| match failed(error) {
            error if lacks_tokens => error.with_lines(TOKEN_LINES.to_owned()),
            error => error,
        })?;
        // Other commands leave the alerts to whoever can send them. Here that would be nobody.
        settings.webhook.as_ref().map(|webhook| Webhook::open(&config, webhook)).transpose()?;
        let backend = Arc::new(Backend::start(Engine::open(config, None)?)?);
        let service = Self { server, backend, own_token };
        let page = settings.public_url.map_or_else(|| service.url(), Ok)?;
        service.backend.engine.alerts.iter().for_each(|alerts| alerts.serve(page.clone()));
        Ok(service)
    }

    pub fn url(&self) -> Result<String, Error> {
        Ok(format!("http://{}", self.server.address().map_err(failed)?))
    }

    /// Each target's relay.
    pub fn relays(&self) -> impl Iterator<Item = (&str, SocketAddr)> {
        self.backend.watches.addresses()
    }

    /// Returns after a signal to stop, once all that was accepted is sealed.
    pub fn serve(self) -> Result<(), Error> {
        let (backend, (running, stopped)) = (&self.backend, channel::<()>());
        let served = std::thread::scope(|scope| {
            scope.spawn(move || background::run_until(backend, &stopped));
            let _running = running;
            self.server.serve(Arc::clone(backend))
        });
        background::collect_late_commits(backend);
        backend.engine.finish_alerts();
        served.map_err(failed)
    }
}

fn failed(error: std::io::Error) -> Error {
    Error::config(error.to_string())
}
