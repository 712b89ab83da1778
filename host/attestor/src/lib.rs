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
//! What this reference shows keeps working in later releases. Hidden items serve the command line, and may change, as may
//! the wasmtime traits of its types and the other `attestor-*` crates of the host. Of all that serialises, only [`Checked`] has a promised shape.

mod action;
mod checked;
mod components;
mod config;
mod doctor;
mod engine;
mod error;
mod evidence;
mod files;
mod hearing;
mod input;
mod log;
mod masking;
#[doc(hidden)]
pub mod package;
#[doc(hidden)]
pub mod plugin;
mod records;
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
pub use engine::{Amended, Attempt, Attestor, Gateway};
pub use error::{Error, ErrorKind};
pub use log::{Log, OpenAttempt, Record, Replayed, Trust, VerifiedLog, verify_export};

// For the command line, which is another crate.
#[doc(hidden)]
pub use {
    doctor::{Diagnosis, Health, doctor},
    engine::{
        PostgresSetup, Prepared, Proxy, ProxyOptions, Pruned, Service, prepare_postgres,
        set_up_postgres,
    },
    input::read_file,
    log::{
        Rehearsal, Rehearsed, judge_recording, read_checkpoint, read_key,
        verify_export_with_progress,
    },
};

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

debug_by_name!(Attempt, Attestor, Gateway, Log);
