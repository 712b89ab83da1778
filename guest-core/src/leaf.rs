//! What can be read of a leaf of any release.

use serde::Deserialize;

#[derive(Deserialize)]
pub(crate) struct Header {
    pub index: u64,
    kind: String,
    version: u64,
}

impl Header {
    pub fn of(leaf: &[u8]) -> Option<Self> {
        serde_json::from_slice(leaf).ok()
    }

    /// What this release does not know of it, if anything.
    pub fn news(&self) -> Option<String> {
        if self.version > 1 {
            return Some(format!("has format version {}, and this release reads 1", self.version));
        }
        let is_known = ["verdict", "prune", "rotation"].contains(&self.kind.as_str());
        (!is_known).then(|| "is of a kind that this release does not know".to_owned())
    }
}
