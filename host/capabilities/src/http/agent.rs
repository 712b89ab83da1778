//! The host's own requests, such as a webhook's. No guest reaches this.

use super::Error;
use attestor_common::tls;
use std::time::Duration;
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// Follows no redirect, and takes every status for an answer.
pub fn agent(url: &str, timeout: Duration) -> Result<Agent, Error> {
    let url =
        url::Url::parse(url).map_err(|error| Error::Url(format!("cannot be read: {error}")))?;
    let origin = super::BaseUrl::parse(&url.origin().ascii_serialization())?;
    Ok(configure(&origin, None)?.timeout_global(Some(timeout)).build().into())
}

pub(super) fn configure(
    url: &super::BaseUrl,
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
        let roots = tls::roots(ca_pem).map_err(|_| Error::NoCertificate)?;
        let roots = roots.iter().map(|der| Certificate::from_der(der).to_owned());
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(tls::provider());
        config = config.tls_config(tls.root_certs(RootCerts::from(roots)).build());
    }
    Ok(config)
}
