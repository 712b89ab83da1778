//! Answers the requests that the API has allowed.

use crate::api::{Answer, Caller, Operation, Problem};
use crate::metrics::Metrics;
use crate::queues::Queues;
use crate::watches::Watches;
use crate::{approvals, queries, submissions};
use attestor_common::Semaphore;
use attestor_engine::{Checked, Engine, Error, ErrorKind};
use std::sync::Arc;

/// Fewer than the ledger has readers, so that slow queries hold up no action.
const MAX_QUERIES_AT_ONCE: usize = 4;

pub struct Backend {
    pub engine: Engine,
    pub queues: Queues,
    pub watches: Watches,
    pub metrics: Metrics,
    queries: Semaphore,
}

impl Backend {
    pub fn start(engine: Engine) -> Result<Self, Error> {
        engine.open_targets()?;
        Ok(Self {
            queues: Queues::new(&engine.config)
                .map_err(|error| Error::runtime(error.to_string()))?,
            watches: Watches::start(&engine)?,
            queries: Semaphore::new(MAX_QUERIES_AT_ONCE),
            engine,
            metrics: Metrics::default(),
        })
    }

    /// It may block.
    pub fn answer(
        self: &Arc<Self>,
        operation: Operation,
        caller: Caller,
    ) -> Result<Answer, Problem> {
        let size =
            submissions::target_and_size(self, &operation).map_err(|error| self.problem(error))?;
        let (Some((target, bytes)), backend) = (size, Arc::clone(self)) else {
            return self.perform(operation, &caller);
        };
        self.queues.run(target, bytes, move || backend.perform(operation, &caller))?
    }

    fn perform(&self, operation: Operation, caller: &Caller) -> Result<Answer, Problem> {
        let answer = match operation {
            Operation::Submit { action } => submissions::submit(self, &action, caller),
            Operation::Open { .. } if self.watches.is_full() => {
                let why = "Too many attempts are being watched, and nothing was recorded.";
                return Err(Problem::new(429, why));
            }
            Operation::Open { action, lease } => submissions::open(self, &action, lease, caller),
            Operation::Report { id, report } => submissions::report(self, &id, &report, caller),
            Operation::Answer { id, approves, body } => {
                return approvals::answer(self, &id, approves, &body, caller);
            }
            query => {
                let _permit =
                    self.queries.acquire(usize::from(!matches!(query, Operation::Health)));
                queries::answer(self, query, caller)
            }
        };
        answer.map_err(|error| self.problem(error))
    }

    /// Call it for each deed that this instance seals.
    pub fn announce(&self, Checked { id, deed, verdict, level, .. }: &Checked) {
        tracing::info!("sealed deed {deed}: {id} is {verdict} at {level}");
    }

    pub fn problem(&self, error: Error) -> Problem {
        let status = match error.kind() {
            ErrorKind::Input => 400,
            ErrorKind::Refused => 403,
            ErrorKind::NotFound => 404,
            ErrorKind::Conflict => 409,
            ErrorKind::Storage => 503,
            _ => 500,
        };
        let is_altered = error.kind() == ErrorKind::Altered;
        let error = error.scrubbed(&self.engine.access.scrubber).to_string();
        if status >= 500 {
            tracing::warn!("{error}");
        }
        Problem { is_altered, ..Problem::new(status, error) }
    }
}

pub fn json(value: &impl serde::Serialize) -> Result<String, Error> {
    serde_json::to_string(value).map_err(|error| Error::runtime(error.to_string()))
}
