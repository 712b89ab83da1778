//! Runs Attestor's components in wasmtime: the core, and the connectors and checks, none of which
//! is trusted.
//!
//! A guest reaches the world only through its tape, which records each exchange when live and
//! plays it back on replay.

mod bindings;
mod compile_cache;
mod core;
mod engine;
mod error;
mod limits;
mod packages;
mod plugin;
mod runtime;
mod state;
mod tape;
mod transcript;
mod wasi;
mod written;

pub use self::core::Core;
pub use bindings::api;
pub use error::Error;
pub use limits::{Limits, MAX_RUNS_AT_ONCE};
pub use packages::{PackageBuilder, PackageVerifier, Packages};
pub use plugin::{Check, Connector, Ran, Run};
pub use runtime::{Sandbox, Wasm, sha256_hex};
pub use tape::{Database, Files, Grants, History, Source, Transport};
pub use transcript::{Exchange, Transcript};
pub use written::Named;

/// Nothing that the host keeps under a lock is left half changed by a panic.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// From the system's source.
pub fn random_bytes<const N: usize>() -> std::io::Result<[u8; N]> {
    let mut bytes = [0; N];
    let failed = |error| std::io::Error::other(format!("the system gave no random bytes: {error}"));
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(failed)
}
