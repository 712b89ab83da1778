//! What the built-in connectors share with [`intent`](crate::intent). It may change in any release.

use crate::json::Value;
use crate::postgres::{Problem, Query};
use crate::{Difference, Entry, Failure, FileProblem, GrpcReply, Host, Request, Response, shorten};
use std::time::Duration;

/// Clocks disagree, and some services keep whole minutes.
pub const CLOCK_SKEW_MS: i64 = 120_000;

/// How many fields a sentence names. The diff has them all.
const FIELDS_NAMED: usize = 3;

/// A larger record is not handed on to checks, so that it cannot use up the output cap.
const MAX_DATA: usize = 1 << 20;

/// Names the first few, and counts the rest.
pub fn list(mut clauses: impl Iterator<Item = String>, separator: &str) -> String {
    let named = clauses.by_ref().take(FIELDS_NAMED).collect::<Vec<_>>().join(separator);
    match clauses.count() {
        0 => named,
        more => format!("{named}{separator}and {more} more"),
    }
}

/// The sentence for a record that differs.
pub fn mismatch(subject: &str, differences: &[Difference]) -> String {
    let clause = |it: &Difference| {
        let expected = shorten(it.expected.as_deref().unwrap_or_default(), 80);
        match &it.observed {
            Some(observed) => format!("{} {}, not {expected}", it.field, shorten(observed, 80)),
            None => format!("no {}, which should be {expected}", it.field),
        }
    };
    format!("{subject} has {}.", list(differences.iter().map(clause), "; "))
}

/// Null, or a text, a list or an object with nothing in it.
pub fn is_empty(value: &Value) -> bool {
    ["null", "\"\"", "[]", "{}"].contains(&value.to_string().as_str())
}

/// A record as an observation's `data`.
pub fn data(record: &Value) -> Option<String> {
    Some(record.to_string()).filter(|text| text.len() <= MAX_DATA)
}

/// A host that declines a long pause, so that a long `Retry-After` becomes a pending gap.
pub struct Hurried<'a> {
    pub host: &'a mut dyn Host,
    pub longest_pause: Duration,
}

impl Host for Hurried<'_> {
    fn send(&mut self, request: &Request) -> Result<Response, Failure> {
        self.host.send(request)
    }

    fn select(&mut self, query: &Query) -> Result<Vec<Vec<Option<String>>>, Problem> {
        self.host.select(query)
    }

    fn read(&mut self, path: &str) -> Result<Option<Entry>, FileProblem> {
        self.host.read(path)
    }

    fn call(&mut self, method: &str, request: &str) -> Result<GrpcReply, Failure> {
        self.host.call(method, request)
    }

    fn folders(&mut self) -> Vec<String> {
        self.host.folders()
    }

    fn pause(&mut self, duration: Duration) -> bool {
        duration <= self.longest_pause && self.host.pause(duration)
    }
}
