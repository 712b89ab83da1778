use super::{DENIED, NO_CAPABILITIES};
use crate::api::{Failure, Request, Response};
use crate::state::State;
use crate::tape::Diverged;
use crate::{Exchange, bindings};
use std::time::Duration;

/// Carries a guest's requests to its target.
pub trait Transport: Send + Sync {
    /// Must return within `budget`. A failure's `code` is `timeout`, `unreachable`, `tls`, `protocol`,
    /// `too_large` or `denied`.
    fn send(&self, request: &Request, budget: Duration) -> Result<Response, Failure>;
}

impl bindings::http::Host for State {
    fn send(&mut self, asked: Request) -> wasmtime::Result<Result<Response, Failure>> {
        let denied = |why: &str| Err(Failure { code: DENIED.to_owned(), message: why.to_owned() });
        if !self.has_capabilities {
            return Ok(denied(NO_CAPABILITIES));
        }
        let exchange = self.tape.exchange(|grants, budget| {
            let request = asked.clone();
            let absent =
                || denied("the connector did not ask for `http`, or the target has no `url`");
            match grants.http.as_ref().map_or_else(absent, |http| http.send(&request, budget)) {
                Ok(response) => Exchange::Http { request, response },
                Err(failure) => Exchange::HttpFailure { request, failure },
            }
        })?;
        Ok(match exchange {
            Exchange::Http { request, response } if *request == asked => Ok(response.clone()),
            Exchange::HttpFailure { request, failure } if *request == asked => Err(failure.clone()),
            _ => return Err(Diverged.into()),
        })
    }
}
