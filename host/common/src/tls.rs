//! The one TLS set-up, for HTTP targets, MCP servers and Postgres.

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::{self, PemObject};
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier};
use std::sync::Arc;

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with just a C compiler"
)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub fn client() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, rustls::Error> {
    ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()
}

/// The certificates in `ca_pem`, which replace the system's.
pub fn roots(ca_pem: Option<&[u8]>) -> Result<Vec<CertificateDer<'static>>, pem::Error> {
    let Some(ca_pem) = ca_pem else { return Ok(rustls_native_certs::load_native_certs().certs) };
    let found: Vec<_> = CertificateDer::pem_slice_iter(ca_pem).collect::<Result<_, _>>()?;
    if found.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(found) }
}

pub fn root_store(roots: Vec<CertificateDer<'static>>) -> RootCertStore {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots);
    store
}
