//! Evidence packages. The host reads and writes the files, and runs replays; the core decides.

mod build;
mod bundle;
mod case;
mod design;
mod verify;

pub use attestor_sandbox::api::{Check, Documents, EdgeStatus, Gate};
pub use build::{Built, build, check};
#[cfg(feature = "fuzzing")]
pub use bundle::leaves_of_bundle;
pub use case::{Waiving, affirm, edge_statuses, waive};
pub use verify::{Means, Verified, verify};

const DOCUMENTS: [&str; 4] = ["design.json", "execution.json", "coverage.json", "manifest.json"];
const SEAL: &str = "seal";

/// Room for about half a million outcomes.
const MAX_DOCUMENT_BYTES: u64 = 192 << 20;
