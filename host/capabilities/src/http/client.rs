//! Sends a guest's request: policy first, credentials last.

use super::{BaseUrl, Error, Policy, policy};
use crate::Scrubber;
use attestor_sandbox::api::{Failure, Request, Response};
use attestor_sandbox::{Named, Transport};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use std::io::{ErrorKind, Read};
use std::time::Duration;
use ureq::http::{self, HeaderMap, HeaderName, HeaderValue};
use ureq::{Agent, Body};

pub const MAX_REPLY_BYTES: u64 = 16 << 20;

/// It has no `Debug`, so that it cannot end up in a message.
pub enum Credential {
    Bearer(String),
    Basic { username: String, password: String },
    Header { name: String, value: String },
}

impl Credential {
    /// Every form in which a target could echo it.
    pub fn secrets(&self) -> Vec<String> {
        match self {
            Self::Bearer(token) => vec![token.clone()],
            // A value such as `Token abc` has a scheme in front, and the rest may come back alone.
            Self::Header { value, .. } => [value.as_str()]
                .into_iter()
                .chain(value.split_once(' ').map(|parts| parts.1))
                .map(str::to_owned)
                .collect(),
            // Some services take an API key as the user, with no password.
            Self::Basic { username, password } => {
                vec![
                    if password.is_empty() { username } else { password }.clone(),
                    basic(username, password),
                ]
            }
        }
    }

    fn header(&self) -> (&str, String) {
        match self {
            Self::Bearer(token) => ("authorization", format!("Bearer {token}")),
            Self::Basic { username, password } => {
                ("authorization", format!("Basic {}", basic(username, password)))
            }
            Self::Header { name, value } => (name, value.clone()),
        }
    }
}

fn basic(username: &str, password: &str) -> String {
    BASE64.encode(format!("{username}:{password}"))
}

pub struct Options {
    pub url: BaseUrl,
    pub credential: Option<Credential>,
    /// Must know the credential's secrets.
    pub scrubber: Scrubber,
    /// Sent with every request.
    pub headers: Vec<(String, String)>,
    pub ca_pem: Option<Vec<u8>>,
    pub policy: Policy,
    /// For one request, from connecting to the reply's last byte.
    pub timeout: Duration,
}

pub struct Client {
    agent: Agent,
    url: BaseUrl,
    headers: HeaderMap,
    scrubber: Scrubber,
    policy: Policy,
    timeout: Duration,
}

impl Client {
    pub fn new(options: Options) -> Result<Self, Error> {
        let Options { url, credential, scrubber, headers, ca_pem, policy, timeout } = options;
        // The scrubber cannot see into a compressed reply.
        let config = super::agent::configure(&url, ca_pem.as_deref())?.accept_encoding("identity");
        // A cache on the way could answer with the record as it was before the action.
        let fresh = ("cache-control", "no-cache".to_owned());
        let configured = headers.iter().map(|(name, value)| (name.as_str(), value.clone()));
        let mut headers = HeaderMap::new();
        for (name, value) in
            [fresh].into_iter().chain(configured).chain(credential.as_ref().map(Credential::header))
        {
            let value =
                HeaderValue::try_from(value).map_err(|_| Error::HeaderValue(name.to_owned()))?;
            headers.insert(
                HeaderName::try_from(name).map_err(|_| Error::HeaderName(name.to_owned()))?,
                value,
            );
        }
        Ok(Self {
            agent: super::resolver::agent(config.build()),
            url,
            headers,
            scrubber,
            policy,
            timeout,
        })
    }

    fn exchange(&self, request: &Request, timeout: Duration) -> Result<Response, Failure> {
        let denied = |why: String| failure("denied", why);
        let url = self.url.join(&request.path).map_err(|why| denied(why.to_owned()))?;
        policy::screen(request, &self.policy).map_err(denied)?;
        let builder = http::Request::builder().method(request.method.name()).uri(&url);
        let builder = request
            .headers
            .iter()
            .fold(builder, |builder, (name, value)| builder.header(name, value));
        let mut outgoing = builder.body(()).map_err(|error| denied(error.to_string()))?;
        outgoing.headers_mut().extend(self.headers.clone());

        let run = || match request.body.as_slice() {
            [] => self.run(outgoing.clone(), timeout),
            body => self.run(outgoing.clone().map(|()| body), timeout),
        };
        let reply = match run() {
            // The target may have closed a kept connection just as it was reused. A read is safe to repeat.
            Err(ureq::Error::Io(error)) if is_hang_up(error.kind()) => run(),
            reply => reply,
        };
        self.read(&url, reply.map_err(|error| of_error(error, timeout))?, timeout)
    }

    fn run(
        &self,
        request: http::Request<impl ureq::AsSendBody>,
        timeout: Duration,
    ) -> Result<http::Response<Body>, ureq::Error> {
        self.agent.run(self.agent.configure_request(request).timeout_global(Some(timeout)).build())
    }

    fn read(
        &self,
        url: &str,
        reply: http::Response<Body>,
        timeout: Duration,
    ) -> Result<Response, Failure> {
        let (head, body) = reply.into_parts();
        if head.headers.get_all("content-encoding").iter().any(|encoding| encoding != "identity") {
            return Err(failure(
                "protocol",
                "the reply is compressed, though that was not asked for",
            ));
        }
        if body.content_length().is_some_and(|length| length > MAX_REPLY_BYTES) {
            return Err(too_large());
        }
        let mut bytes = Vec::new();
        let read = body.into_reader().take(MAX_REPLY_BYTES + 1).read_to_end(&mut bytes);
        if read.map_err(|error| of_error(error.into(), timeout))? as u64 > MAX_REPLY_BYTES {
            return Err(too_large());
        }
        // A cookie is a credential too, and no read needs one.
        let headers =
            head.headers.iter().filter(|(name, _)| *name != "set-cookie").map(|(name, value)| {
                let value = self.scrubber.text(&String::from_utf8_lossy(value.as_bytes()));
                let value = if name == "location" { self.url.relative(url, &value) } else { value };
                (self.scrubber.text(name.as_str()), value)
            });
        Ok(Response {
            status: head.status.as_u16(),
            headers: headers.collect(),
            body: self.scrubber.bytes(&bytes).into_owned(),
        })
    }
}

impl Transport for Client {
    fn send(&self, request: &Request, budget: Duration) -> Result<Response, Failure> {
        let scrubbed =
            |failure: Failure| Failure { message: self.scrubber.text(&failure.message), ..failure };
        self.exchange(request, self.timeout.min(budget)).map_err(scrubbed)
    }
}

fn is_hang_up(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe)
}

pub(super) fn failure(code: &str, message: impl Into<String>) -> Failure {
    Failure { code: code.to_owned(), message: message.into() }
}

fn of_error(error: ureq::Error, timeout: Duration) -> Failure {
    match error {
        ureq::Error::Timeout(_) => {
            failure("timeout", format!("no full answer within {} ms", timeout.as_millis()))
        }
        ureq::Error::HostNotFound => failure("unreachable", "the host's name was not found"),
        ureq::Error::ConnectionFailed | ureq::Error::ConnectProxyFailed(_) => {
            failure("unreachable", error.to_string())
        }
        ureq::Error::Rustls(_) | ureq::Error::Tls(_) => failure("tls", error.to_string()),
        ureq::Error::Io(io) if io.get_ref().is_some_and(|inner| inner.is::<rustls::Error>()) => {
            failure("tls", io.to_string())
        }
        ureq::Error::Io(io) if is_hang_up(io.kind()) => {
            failure("protocol", "the connection closed before the reply was complete")
        }
        ureq::Error::Io(io) if io.kind() == ErrorKind::ConnectionRefused => {
            failure("unreachable", "connection refused")
        }
        ureq::Error::Io(io) => failure("unreachable", io.to_string()),
        other => failure("protocol", other.to_string()),
    }
}

pub(super) fn too_large() -> Failure {
    failure("too_large", format!("the reply is past the limit of {} MiB", MAX_REPLY_BYTES >> 20))
}
