//! Postgres for the host: the relay that binds transactions to an action, the reader of the change
//! log, and read-only queries. It hands plain data to a connector, and judges nothing.

mod address;
mod binary;
mod binding;
mod certificate;
mod change_log;
mod cluster;
mod connection;
mod database;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod lexer;
mod login;
mod pgoutput;
mod relations;
mod relay;
mod script;
pub mod secrets;
pub mod setup;
mod slots;
mod standing_log;
mod standing_slot;
mod stream;
mod tag;
mod tls;
mod wire;
mod witness;

pub use address::Address;
pub use binary::{Argument, BinaryRows};
pub use binding::Binding;
pub use change_log::{ChangeLog, Position};
pub use cluster::Cluster;
pub use connection::Connection;
pub use database::{Reader, Selected};
pub use lexer::only_selects;
pub use postgres_protocol::escape::{escape_identifier, escape_literal};
pub use relay::{CallRelay, Endpoint, Relay, StandingRelay, TaggedAction, Window, Work};
pub use script::{Event, ScriptEnd, run_script};
pub use slots::LogSource;

use attestor_sandbox::api::Problem;

/// Every table's inserts and truncations. Publishing those never makes a write fail.
const INSERTS_PUBLICATION: &str = "attestor_inserts";

/// Updates and deletes, of the tables that have a replica identity.
const CHANGES_PUBLICATION: &str = "attestor_changes";

/// No message holds a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("the Postgres URL {0}")]
    Url(String),
    #[error("{0}")]
    Io(std::io::Error),
    #[error("Postgres did not answer in time")]
    Timeout,
    #[error("{message}")]
    Server { code: String, message: String, raw: Vec<u8> },
    #[error("{0}")]
    Protocol(String),
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::{TimedOut, UnexpectedEof, WouldBlock};
        match error.kind() {
            TimedOut | WouldBlock => Self::Timeout,
            UnexpectedEof => {
                Self::Io(std::io::Error::other("the connection to Postgres was closed"))
            }
            _ => Self::Io(error),
        }
    }
}

impl Error {
    fn sqlstate(&self) -> Option<&str> {
        match self {
            Self::Server { code, .. } => Some(code),
            _ => None,
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let word = if matches!(error, Error::Timeout) { "timeout" } else { "unreachable" };
        Self { code: error.sqlstate().unwrap_or(word).to_owned(), message: error.to_string() }
    }
}

/// 128 random bits in hexadecimal.
fn nonce() -> Result<String, Error> {
    Ok(hex::encode(attestor_sandbox::random_bytes::<16>()?))
}

/// Reads a position in the write-ahead log, written as `16/B374D848`.
fn parse_lsn(text: &str) -> Option<u64> {
    let (high, low) = text.split_once('/')?;
    Some(
        u64::from(u32::from_str_radix(high, 16).ok()?) << 32
            | u64::from(u32::from_str_radix(low, 16).ok()?),
    )
}

fn format_lsn(lsn: u64) -> String {
    format!("{:X}/{:X}", lsn >> 32, lsn & 0xffff_ffff)
}
