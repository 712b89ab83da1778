//! The HTTP side. It decides who may ask what, and how much at once.

mod gate;
mod handler;
mod problem;
mod reply;
mod route;
mod server;

pub use gate::Token;
pub use problem::Problem;
pub use server::{Options, Server};

use attestor_ledger::Filter;
use std::time::Duration;

/// A request that has been allowed. Bodies are JSON text that has not been read yet.
pub enum Operation {
    Submit {
        action: String,
    },
    Open {
        action: String,
        lease: Duration,
    },
    Report {
        id: String,
        report: String,
    },
    List {
        filter: Filter,
        before: u64,
        limit: u64,
    },
    /// Periods are told apart by the first `length` characters of a time.
    Timeline {
        filter: Filter,
        length: usize,
    },
    Deeds {
        id: String,
    },
    Evidence {
        id: String,
    },
    Key,
    Checkpoint,
    Inclusion {
        index: u64,
    },
    Consistency {
        from: u64,
        to: Option<u64>,
    },
    Health,
    Metrics,
}

pub struct Caller {
    /// The name of the token that sent the request.
    pub name: Option<String>,
    /// From W3C trace context.
    pub trace: Option<String>,
    pub sees_evidence: bool,
}

pub enum Answer {
    Created(String),
    Json(String),
    Text(String),
    Metrics(String),
}
