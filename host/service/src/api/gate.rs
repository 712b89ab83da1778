//! Host names, origins and tokens.

use super::{Caller, Problem};
use attestor_engine::config::Right;
use hyper::HeaderMap;
use hyper::http::uri::Authority;
use sha2::{Digest, Sha256};
use std::net::IpAddr;

pub struct Token {
    name: Option<String>,
    /// Digests are compared, so that the time taken tells nothing of the secret.
    digest: [u8; 32],
    rights: Vec<Right>,
}

impl Token {
    pub fn new(name: &str, secret: &str, rights: &[Right]) -> Self {
        Self {
            name: Some(name.to_owned()),
            rights: rights.to_vec(),
            ..Self::with_every_right(secret)
        }
    }

    /// It names no caller.
    pub fn with_every_right(secret: &str) -> Self {
        let rights = Right::NAMES.map(|(_, right)| right).to_vec();
        Self { name: None, digest: Sha256::digest(secret).into(), rights }
    }
}

pub(crate) struct Gate {
    /// With none, every caller has every right but `approve`.
    pub tokens: Vec<Token>,
    /// The names that it answers to, beside loopback's.
    pub hosts: Vec<String>,
    pub is_on_loopback: bool,
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|header| header.to_str().unwrap_or_default())
}

impl Gate {
    /// A web page must not reach the service, whether directly or by a name that it has pointed here.
    pub fn screen(&self, headers: &HeaderMap) -> Result<(), Problem> {
        let written = header(headers, "host").unwrap_or_default();
        let name = |authority: &str| {
            Some(
                authority
                    .parse::<Authority>()
                    .ok()?
                    .host()
                    .trim_matches(['[', ']'])
                    .to_ascii_lowercase(),
            )
        };
        let is_listed = |name: &str| self.hosts.iter().any(|host| host.eq_ignore_ascii_case(name));
        // An address cannot be pointed anywhere, and health checks come by one.
        let is_ours = |name: String| {
            name == "localhost"
                || name.parse::<IpAddr>().is_ok()
                || is_listed(&name)
                || (self.hosts.is_empty() && !self.is_on_loopback)
        };
        if !name(written).is_some_and(is_ours) {
            return Err(Problem::new(
                403,
                "The service does not answer to this host name; `[serve] hosts` lists more.",
            ));
        }
        let is_own_page = |origin: &str| {
            origin.split_once("://").is_some_and(|(_, host)| host.eq_ignore_ascii_case(written))
        };
        match header(headers, "origin").is_none_or(is_own_page) {
            true => Ok(()),
            false => Err(Problem::new(
                403,
                "The service takes no request from a page of another origin.",
            )),
        }
    }

    /// The caller must have one of the rights `needed`, if that names any.
    pub fn admit(&self, headers: &HeaderMap, needed: &[Right]) -> Result<Caller, Problem> {
        let bearer = header(headers, "authorization")
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let digest = bearer.map(|(_, secret)| <[u8; 32]>::from(Sha256::digest(secret.trim())));
        let token = self.tokens.iter().find(|token| Some(token.digest) == digest);
        let rights = match token {
            // With no tokens, nothing tells the agent from the person who approves.
            _ if self.tokens.is_empty() => vec![Right::Submit, Right::Read, Right::Evidence],
            token => token.map(|token| token.rights.clone()).unwrap_or_default(),
        };
        let lacking = needed.first().filter(|_| !needed.iter().any(|right| rights.contains(right)));
        if let Some((name, _)) = Right::NAMES.into_iter().find(|(_, right)| Some(right) == lacking)
        {
            return Err(match token {
                Some(_) => Problem::new(403, format!("This token lacks the right `{name}`.")),
                None if self.tokens.is_empty() => Problem::new(
                    403,
                    "A service that is `open` approves nothing. Use `attestor approve`, or give it tokens.",
                ),
                None => {
                    Problem::new(401, "Send a token of this service as `Authorization: Bearer`.")
                }
            });
        }
        let trace = header(headers, "traceparent")
            .and_then(|value| value.split('-').nth(1))
            .filter(|id| id.len() == 32);
        Ok(Caller {
            name: token.and_then(|token| token.name.clone()),
            trace: trace.map(str::to_owned),
            rights,
        })
    }
}
