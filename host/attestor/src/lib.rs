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

mod action;
mod checked;
mod components;
mod config;
mod doctor;
mod engine;
mod error;
mod evidence;
mod hearing;
mod input;
mod log;
#[doc(hidden)]
pub mod package;
#[doc(hidden)]
pub mod plugin;
mod time;
mod user_folders;

pub use action::Action;
pub use attestor_sandbox::api::{
    Account, Class, Difference, Effect, Level, Outcome, Reason, TableChanges, Verdict,
};
pub use checked::Checked;

/// For a program that brings its own HTTP client: see [`Config::with_transport`].
pub mod http {
    pub use attestor_sandbox::Transport;
    pub use attestor_sandbox::api::{Failure, Method, Request, Response};
}

pub use config::Config;
pub use doctor::{Diagnosis, Health, doctor};
pub use engine::{Amended, Attempt, Attestor, Gateway, Prepared, Pruned, prepare_postgres};
#[doc(hidden)]
pub use engine::{Proxy, ProxyOptions, Service};
pub use error::{Error, ErrorKind};
#[doc(hidden)]
pub use input::read_file;
pub use log::{
    Log, Record, Replayed, Trust, VerifiedLog, read_checkpoint, read_key, verify_export,
};
#[doc(hidden)]
pub use log::{Rehearsal, Rehearsed, judge_recording};
