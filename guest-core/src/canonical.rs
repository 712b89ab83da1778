//! RFC 8785 JSON.

use serde::Serialize;
use sha2::{Digest, Sha256};

/// The largest integer that every JSON reader keeps exactly. RFC 8785 rounds larger ones, so two
/// different values could be written alike.
pub(crate) const MAX_INTEGER: u64 = (1 << 53) - 1;

pub fn to_string(value: &impl Serialize) -> Result<String, String> {
    serde_json_canonicalizer::to_string(value).map_err(|error| error.to_string())
}

/// SHA-256 in lower-case hexadecimal.
pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Of the canonical form. Only a value that JSON cannot hold has none, and the core hashes no such value.
pub(crate) fn digest_of(value: &impl Serialize) -> String {
    digest(to_string(value).unwrap_or_default())
}
