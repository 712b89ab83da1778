//! The `http` capability: reads below one URL, with credentials that the guest never sees.

mod agent;
mod base;
mod client;
mod graphql;
mod guarded;
mod policy;
mod resolver;
mod scrub;
mod tls;

pub use agent::agent;
pub use base::BaseUrl;
pub use client::{Client, Credential, MAX_REPLY_BYTES, Options};
pub use guarded::Guarded;
pub use policy::Policy;
pub use scrub::Scrubber;

/// Why a target's HTTP settings cannot be used. No message holds a secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("the URL {0}")]
    Url(String),
    #[error("`{0}` is not a header's name")]
    HeaderName(String),
    #[error("the value of the header `{0}` holds a line break or another control character")]
    HeaderValue(String),
    #[error("the CA file holds no certificate in PEM form")]
    NoCertificate,
    #[error("a credential is too long to be scrubbed from replies")]
    SecretTooLong,
}
