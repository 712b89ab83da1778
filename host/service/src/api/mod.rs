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

use attestor_engine::config::Right;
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
    Rows {
        id: String,
        page: Page,
        /// Just those that a person was asked to approve.
        only_asked: bool,
    },
    Undo {
        id: String,
        page: Page,
    },
    Approvals,
    Approval {
        id: String,
    },
    Answer {
        id: String,
        approves: bool,
        body: String,
    },
    Attempts,
    Summary {
        filter: Filter,
    },
    Filters,
    Codes,
    Caller,
    Key,
    Rotations,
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
    pub rights: Vec<Right>,
}

impl Caller {
    pub fn has(&self, right: Right) -> bool {
        self.rights.contains(&right)
    }

    /// Whoever approves must see what that is.
    pub fn sees_rows(&self) -> bool {
        self.has(Right::Evidence) || self.has(Right::Approve)
    }
}

/// Which rows of which table. With no `table`, those of each.
#[derive(Clone, Copy)]
pub struct Page {
    pub table: Option<usize>,
    pub offset: usize,
    pub limit: usize,
}

pub enum Answer {
    Created(String),
    Json(String),
    Text(String),
    Metrics(String),
}
