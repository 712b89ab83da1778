//! `attestor serve`, and the drill.

mod api;
mod drill;
mod guards;
mod isolation;
mod page;
mod shared;

pub use api::intention;

use crate::support::{Listening, Project, gist, wait_until};
use serde_json::Value;
use std::process::Command;
use std::time::Duration;

/// A service that runs until it is dropped.
pub struct Served {
    pub url: String,
    /// What it printed with `--json`.
    pub greeting: Value,
    pub process: Listening,
    /// Sent with each request.
    pub token: Option<String>,
}

pub struct Reply {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub text: String,
}

impl Served {
    pub fn start(project: &Project) -> Self {
        Self::run(&mut project.command("serve --json --listen 127.0.0.1:0"))
    }

    pub fn run(command: &mut Command) -> Self {
        let process = Listening::start(command, "");
        let greeting: Value = serde_json::from_str(&process.said).unwrap();
        let token = greeting["token"].as_str().map(str::to_owned);
        Self { url: greeting["url"].as_str().unwrap().to_owned(), greeting, process, token }
    }

    /// The way through the relay of the target `db`, to the database at `direct`.
    pub fn relay_url(&self, direct: &str) -> String {
        let relay = self.greeting["relays"]["db"].as_str().unwrap();
        format!("{}@{relay}/postgres", direct.split('@').next().unwrap())
    }

    /// With a `body` it is a POST. `None` if nothing answered.
    pub fn try_send(
        &self,
        path: &str,
        headers: &[(&str, &str)],
        body: Option<String>,
    ) -> Option<Reply> {
        let mut request = ureq::http::Request::new(());
        *request.uri_mut() = format!("{}{path}", self.url).parse().unwrap();
        let bearer = self.token.as_ref().map(|it| format!("Bearer {it}"));
        let usual = [("content-type", "application/json")]
            .into_iter()
            .chain(bearer.as_deref().map(|it| ("authorization", it)));
        for (name, value) in usual.chain(headers.iter().copied()) {
            request
                .headers_mut()
                .insert(ureq::http::HeaderName::try_from(name).unwrap(), value.parse().unwrap());
        }
        let agent =
            attestor_capabilities::http::agent(&self.url, Duration::from_secs(120)).unwrap();
        let (head, mut body) = match body {
            Some(body) => {
                *request.method_mut() = ureq::http::Method::POST;
                agent.run(request.map(|()| body))
            }
            None => agent.run(request),
        }
        .ok()?
        .into_parts();
        Some(Reply {
            status: head.status.as_u16(),
            headers: head.headers,
            text: body.read_to_string().ok()?,
        })
    }

    pub fn get(&self, path: &str) -> Reply {
        self.try_send(path, &[], None).unwrap()
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.try_send(path, &[], Some(body.to_string())).unwrap()
    }

    /// Waits until the action has `count` deeds, and gives their gists.
    #[track_caller]
    pub fn deeds(&self, id: &str, count: usize) -> Vec<String> {
        let deeds = || {
            self.get(&format!("/v1/actions/{id}")).json(200)["deeds"]
                .as_array()
                .unwrap()
                .iter()
                .map(gist)
                .collect::<Vec<_>>()
        };
        wait_until(|| deeds().len() >= count);
        deeds()
    }
}

impl Reply {
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn is_problem(&self, status: u16, detail: &str) {
        assert!(self.json(status)["detail"].as_str().unwrap().contains(detail), "{}", self.text);
        assert_eq!(self.headers["content-type"], "application/problem+json");
    }
}
