//! The host's own requests, such as a webhook's. No guest reaches this.

use crate::{Error, tls};
use std::time::Duration;
use ureq::Agent;

/// Follows no redirect, and takes every status for an answer.
pub fn agent(url: &str, timeout: Duration) -> Result<Agent, Error> {
    let url =
        url::Url::parse(url).map_err(|error| Error::Url(format!("cannot be read: {error}")))?;
    let origin = crate::BaseUrl::parse(&url.origin().ascii_serialization())?;
    Ok(configure(&origin, None)?.timeout_global(Some(timeout)).build().into())
}

pub(crate) fn configure(
    url: &crate::BaseUrl,
    ca_pem: Option<&[u8]>,
) -> Result<ureq::config::ConfigBuilder<ureq::typestate::AgentScope>, Error> {
    let mut config = Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .user_agent(concat!("attestor/", env!("CARGO_PKG_VERSION")));
    if url.is_loopback() {
        config = config.proxy(None);
    }
    if url.is_https() {
        config = config.tls_config(tls::config(ca_pem)?);
    }
    Ok(config)
}
