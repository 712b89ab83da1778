//! Holds someone else's transport to the same policy, limit and scrubbing as the client.

use super::client::{failure, too_large};
use super::{MAX_REPLY_BYTES, Policy, policy};
use crate::Scrubber;
use attestor_sandbox::Transport;
use attestor_sandbox::api::{Failure, Request, Response};
use std::sync::Arc;
use std::time::Duration;

pub struct Guarded {
    pub transport: Arc<dyn Transport>,
    pub policy: Policy,
    pub scrubber: Scrubber,
    pub timeout: Duration,
}

impl Transport for Guarded {
    fn send(&self, request: &Request, budget: Duration) -> Result<Response, Failure> {
        policy::screen(request, &self.policy).map_err(|why| failure("denied", why))?;
        let scrub = |text: &str| self.scrubber.text(text);
        let Response { status, headers, body } = self
            .transport
            .send(request, self.timeout.min(budget))
            .map_err(|error| failure(&error.code, scrub(&error.message)))?;
        if body.len() as u64 > MAX_REPLY_BYTES {
            return Err(too_large());
        }
        let headers = headers.iter().map(|(name, value)| (name.to_ascii_lowercase(), scrub(value)));
        Ok(Response {
            status,
            headers: headers.filter(|(name, _)| name != "set-cookie").collect(),
            body: self.scrubber.bytes(&body).into_owned(),
        })
    }
}
