//! RFC 8785 JSON.

use serde::Serialize;

/// The largest integer that every JSON reader keeps exactly. RFC 8785 rounds larger ones, so two
/// different values could be written alike.
pub(crate) const MAX_INTEGER: u64 = (1 << 53) - 1;

pub fn to_string(value: &impl Serialize) -> Result<String, String> {
    serde_json_canonicalizer::to_string(value).map_err(|error| error.to_string())
}
