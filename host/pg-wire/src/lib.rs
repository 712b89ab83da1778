//! The Postgres protocol: addresses, TLS, messages and a blocking connection.

mod address;
mod binary;
mod certificate;
mod cluster;
mod connection;
mod login;
mod message;
mod reply;
mod request;
mod stream;
mod tls;

pub use address::{Address, encode};
pub use binary::{Argument, BinaryRows};
pub use cluster::Cluster;
pub use connection::{
    Connection, MAX_RESULT_BYTES, PINNED_AT_LOGIN, PINNED_LATER, Rows, pins, send_cancel,
    server_error,
};
pub use message::*;
pub use postgres_protocol::escape::{escape_identifier, escape_literal};
pub use reply::Reply;
pub use request::Request;
pub use stream::{Socket, Stream};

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
    pub fn sqlstate(&self) -> Option<&str> {
        match self {
            Self::Server { code, .. } => Some(code),
            _ => None,
        }
    }
}

/// Tables and functions below this are the server's own.
pub const FIRST_USER_OID: u32 = 16384;
