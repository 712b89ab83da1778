use super::{DENIED, NO_CAPABILITIES};
use crate::api::{BoundActivity, Problem, Query, Question};
use crate::state::State;
use crate::tape::Diverged;
use crate::{Exchange, bindings};
use std::time::Duration;

type Rows = Vec<Vec<Option<String>>>;

/// Runs a guest's queries, and lets none of them write.
pub trait Database: Send + Sync {
    /// Must return within `budget`.
    fn select(&self, query: &Query, budget: Duration) -> Result<Rows, Problem>;
}

impl bindings::postgres::Host for State {
    fn select(&mut self, asked: Query) -> wasmtime::Result<Result<Rows, Problem>> {
        let denied = |why: &str| Err(Problem { code: DENIED.to_owned(), message: why.to_owned() });
        if !self.has_capabilities {
            return Ok(denied(NO_CAPABILITIES));
        }
        let exchange = self.tape.exchange(|grants, budget| {
            let (query, absent) =
                (asked.clone(), || denied("the connector did not ask for `postgres`"));
            match grants.postgres.as_ref().map_or_else(absent, |db| db.select(&query, budget)) {
                Ok(rows) => Exchange::Select { query, rows },
                Err(problem) => Exchange::SelectFailure { query, problem },
            }
        })?;
        Ok(match exchange {
            Exchange::Select { query, rows } if *query == asked => Ok(rows.clone()),
            Exchange::SelectFailure { query, problem } if *query == asked => Err(problem.clone()),
            _ => return Err(Diverged.into()),
        })
    }

    fn activity(&mut self) -> wasmtime::Result<Option<BoundActivity>> {
        if !self.has_capabilities {
            return Ok(None);
        }
        match self.tape.exchange(|grants, _| Exchange::Activity {
            activity: grants.activity.as_deref().cloned(),
        })? {
            Exchange::Activity { activity } => Ok(activity.clone()),
            _ => Err(Diverged.into()),
        }
    }
}

impl bindings::guard::Host for State {
    fn asked(&mut self) -> wasmtime::Result<Option<Question>> {
        if !self.has_capabilities {
            return Ok(None);
        }
        match self
            .tape
            .exchange(|grants, _| Exchange::Guard { question: grants.question.clone() })?
        {
            Exchange::Guard { question } => Ok(question.clone()),
            _ => Err(Diverged.into()),
        }
    }
}
