//! The one door between a guest and the world. Live, it records; on replay, it plays back.

use crate::api::{
    BoundActivity, Entry, Failure, FileProblem, OtherAction, Problem, Query, Request, Response,
};
use crate::limits::{Cap, MAX_RECORDED_BYTES};
use crate::{Exchange, Transcript};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Carries a guest's requests to its target.
pub trait Transport: Send + Sync {
    /// Must return within `budget`. A failure's `code` is `timeout`, `unreachable`, `tls`, `protocol`,
    /// `too_large` or `denied`.
    fn send(&self, request: &Request, budget: Duration) -> Result<Response, Failure>;
}

pub(crate) type Rows = Vec<Vec<Option<String>>>;

/// Runs a guest's queries, and lets none of them write.
pub trait Database: Send + Sync {
    /// Must return within `budget`.
    fn select(&self, query: &Query, budget: Duration) -> Result<Rows, Problem>;
}

/// Reads below one folder.
pub trait Files: Send + Sync {
    fn read(&self, path: &str) -> Result<Option<Entry>, FileProblem>;
}

/// Tells of other actions in the ledger.
pub trait History: Send + Sync {
    /// Those that gave `locator`, or without one, those with the same verb and arguments.
    fn other_actions(&self, locator: Option<&str>) -> Result<Vec<OtherAction>, String>;
}

/// The capabilities that a guest asked for and its target grants.
#[derive(Clone, Default)]
pub struct Grants {
    pub http: Option<Arc<dyn Transport>>,
    pub postgres: Option<Arc<dyn Database>>,
    /// What the action did through the relay.
    pub activity: Option<Arc<BoundActivity>>,
    pub files: Option<Arc<dyn Files>>,
    /// Without it, there are no other actions.
    pub history: Option<Arc<dyn History>>,
    pub wait: bool,
    /// For a target that is only a recording.
    pub skips_pauses: bool,
}

/// Where a run's answers come from.
pub enum Source {
    Live(Grants),
    Recorded(Transcript),
}

/// Ends a replayed guest that asks for something other than what was recorded.
#[derive(Debug, thiserror::Error)]
#[error("the guest asked for something that was not recorded")]
pub(crate) struct Diverged;

pub(crate) struct Tape {
    grants: Grants,
    playback: Option<std::vec::IntoIter<Exchange>>,
    pub recorded: Vec<Exchange>,
    recorded_bytes: usize,
    max_exchanges: u64,
    deadline: Instant,
}

impl Tape {
    pub fn new(source: Source, max_exchanges: u64, deadline: Instant) -> Self {
        let (grants, playback) = match source {
            Source::Live(grants) => (grants, None),
            Source::Recorded(transcript) => {
                (Grants::default(), Some(transcript.exchanges.into_iter()))
            }
        };
        Self { grants, playback, recorded: Vec::new(), recorded_bytes: 0, max_exchanges, deadline }
    }

    pub fn send(&mut self, asked: Request) -> wasmtime::Result<Result<Response, Failure>> {
        let exchange = self.exchange(|grants, budget| {
            let request = asked.clone();
            let not_granted =
                || Err(denied("the connector did not ask for `http`, or the target has no `url`"));
            match grants.http.as_ref().map_or_else(not_granted, |http| http.send(&request, budget))
            {
                Ok(response) => Exchange::Http { request, response },
                Err(failure) => Exchange::HttpFailure { request, failure },
            }
        })?;
        match exchange {
            Exchange::Http { request, response } if *request == asked => Ok(Ok(response.clone())),
            Exchange::HttpFailure { request, failure } if *request == asked => {
                Ok(Err(failure.clone()))
            }
            _ => Err(Diverged.into()),
        }
    }

    pub fn select(&mut self, asked: Query) -> wasmtime::Result<Result<Rows, Problem>> {
        let exchange = self.exchange(|grants, budget| {
            let query = asked.clone();
            let not_granted = || Err(denied_query("the connector did not ask for `postgres`"));
            match grants.postgres.as_ref().map_or_else(not_granted, |it| it.select(&query, budget))
            {
                Ok(rows) => Exchange::Select { query, rows },
                Err(problem) => Exchange::SelectFailure { query, problem },
            }
        })?;
        match exchange {
            Exchange::Select { query, rows } if *query == asked => Ok(Ok(rows.clone())),
            Exchange::SelectFailure { query, problem } if *query == asked => {
                Ok(Err(problem.clone()))
            }
            _ => Err(Diverged.into()),
        }
    }

    pub fn read(&mut self, asked: String) -> wasmtime::Result<Result<Option<Entry>, FileProblem>> {
        let exchange = self.exchange(|grants, _| {
            let path = asked.clone();
            let not_granted = || Err(denied_file("the connector did not ask for `files`"));
            match grants.files.as_ref().map_or_else(not_granted, |it| it.read(&path)) {
                Ok(Some(Entry::File(body))) => Exchange::File { path, body },
                Ok(Some(Entry::Folder(names))) => Exchange::Folder { path, names },
                Ok(None) => Exchange::NoFile { path },
                Err(problem) => Exchange::FileFailure { path, problem },
            }
        })?;
        let (path, answer) = match exchange {
            Exchange::File { path, body } => (path, Ok(Some(Entry::File(body.clone())))),
            Exchange::Folder { path, names } => (path, Ok(Some(Entry::Folder(names.clone())))),
            Exchange::NoFile { path } => (path, Ok(None)),
            Exchange::FileFailure { path, problem } => (path, Err(problem.clone())),
            _ => return Err(Diverged.into()),
        };
        if *path == asked { Ok(answer) } else { Err(Diverged.into()) }
    }

    pub fn activity(&mut self) -> wasmtime::Result<Option<BoundActivity>> {
        match self.exchange(|grants, _| Exchange::Activity {
            activity: grants.activity.as_deref().cloned(),
        })? {
            Exchange::Activity { activity } => Ok(activity.clone()),
            _ => Err(Diverged.into()),
        }
    }

    /// A ledger that cannot be read stops the guest, which would take an empty list for an answer.
    pub fn other_actions(&mut self, asked: Option<String>) -> wasmtime::Result<Vec<OtherAction>> {
        let exchange = self.exchange(|grants, _| {
            let locator = asked.clone();
            let history = grants.history.as_ref();
            match history.map_or(Ok(Vec::new()), |it| it.other_actions(locator.as_deref())) {
                Ok(actions) => Exchange::History { locator, actions },
                Err(message) => Exchange::HistoryFailure { message },
            }
        })?;
        match exchange {
            Exchange::History { locator, actions } if *locator == asked => Ok(actions.clone()),
            Exchange::HistoryFailure { message } => Err(wasmtime::Error::msg(message.clone())),
            _ => Err(Diverged.into()),
        }
    }

    pub fn pause(&mut self, asked: u64) -> wasmtime::Result<bool> {
        let exchange = self.exchange(|grants, budget| {
            let granted = grants.wait && Duration::from_millis(asked) < budget;
            if granted && !grants.skips_pauses {
                std::thread::sleep(Duration::from_millis(asked));
            }
            Exchange::Pause { milliseconds: asked, granted }
        })?;
        match exchange {
            Exchange::Pause { milliseconds, granted } if *milliseconds == asked => Ok(*granted),
            _ => Err(Diverged.into()),
        }
    }

    fn exchange(
        &mut self,
        live: impl FnOnce(&Grants, Duration) -> Exchange,
    ) -> wasmtime::Result<&Exchange> {
        if self.recorded.len() as u64 >= self.max_exchanges {
            return Err(Cap::Exchanges.into());
        }
        if self.recorded_bytes > MAX_RECORDED_BYTES {
            return Err(Cap::Recording.into());
        }
        let exchange = match &mut self.playback {
            Some(playback) => playback.next().ok_or(Diverged)?,
            None => live(
                &self.grants,
                self.deadline.checked_duration_since(Instant::now()).ok_or(Cap::Time)?,
            ),
        };
        self.recorded_bytes += exchange.size();
        Ok(self.recorded.push_mut(exchange))
    }
}

pub(crate) fn denied(message: &str) -> Failure {
    Failure { code: "denied".to_owned(), message: message.to_owned() }
}

pub(crate) fn denied_query(message: &str) -> Problem {
    Problem { code: "denied".to_owned(), message: message.to_owned() }
}

pub(crate) fn denied_file(message: &str) -> FileProblem {
    FileProblem { code: "denied".to_owned(), message: message.to_owned() }
}
