//! Checks what an AI agent reports against the system it touched, and seals a signed deed that
//! anyone can recompute offline.
//!
//! ```
//! use attestor::{Action, Attestor, Config, Effect, Verdict};
//!
//! # let folder = tempfile::tempdir()?;
//! # let folder = folder.path();
//! let config = Config::parse("[targets.notes]", &folder.join("attestor.toml"))?;
//! let mut attestor = Attestor::open(config.with_key_folder(folder.join("keys")))?;
//!
//! let action = r#"{"verb": "add_note", "target": "notes", "report": {"outcome": "success"}}"#;
//! let checked = attestor.check(Action::parse(action)?)?;
//! assert_eq!((checked.verdict, checked.effect), (Verdict::Verified, Effect::UnknownEffect));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! What this reference shows keeps working in later releases. The wasmtime traits of its types and the other
//! `attestor-*` crates of the host may change. Of all that serialises, only [`Checked`] has a promised shape.
#![deny(missing_docs)]

mod attestor;
mod config;
mod error;
mod log;

pub use attestor::{Action, Attempt, Attestor};
pub use attestor_engine::amend::Amended;
pub use attestor_engine::evidence::GuardResult;
pub use attestor_engine::log::{OpenAttempt, Record, Replayed, Trust, VerifiedLog};
pub use attestor_engine::postgres::gateway::Gateway;
pub use attestor_engine::{Checked, ErrorKind};
pub use attestor_sandbox::api::{
    Account, Class, Difference, Effect, GuardDecision, Level, Outcome, Reason, TableChanges,
    Verdict,
};
pub use config::Config;
pub use error::Error;
pub use log::{Log, verify_export};

/// For a program that brings its own HTTP client: see [`Config::with_transport`].
pub mod http {
    pub use attestor_sandbox::Transport;
    pub use attestor_sandbox::api::{Failure, Method, Request, Response};
}

/// What these hold is private, and some of it secret.
macro_rules! debug_by_name {
    ($($name:ident),*) => {$(
        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

debug_by_name!(Action, Attempt, Attestor, Config, Log);
