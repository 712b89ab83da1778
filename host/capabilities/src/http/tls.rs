//! Which certificates a target may show.

use crate::Error;
use std::sync::Arc;
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, parse_pem};

/// A given CA replaces the system's roots.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with just a C compiler"
)]
pub(crate) fn config(ca_pem: Option<&[u8]>) -> Result<TlsConfig, Error> {
    let roots = match ca_pem {
        Some(pem) => certificates(pem)?,
        None => system_roots(),
    };
    Ok(TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(RootCerts::Specific(Arc::new(roots)))
        .build())
}

fn certificates(pem: &[u8]) -> Result<Vec<Certificate<'static>>, Error> {
    let certificate = |item| match item {
        PemItem::Certificate(certificate) => Some(certificate),
        _ => None,
    };
    let found: Vec<_> = parse_pem(pem).map_while(Result::ok).filter_map(certificate).collect();
    if found.is_empty() { Err(Error::NoCertificate) } else { Ok(found) }
}

fn system_roots() -> Vec<Certificate<'static>> {
    let found = rustls_native_certs::load_native_certs().certs;
    found.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
}
