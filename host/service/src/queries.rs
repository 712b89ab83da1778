//! Reading the log. Each deed is proven under the signer's own key before it is given out.

use crate::api::{Answer, Caller, Operation};
use crate::backend::json;
use crate::{Backend, about, approvals, rows};
use attestor_engine::components::Components;
use attestor_engine::config::Right;
use attestor_engine::log::{self, Entry, OpenAttempt, Proven, Reader};
use attestor_engine::{Checked, Engine, Error};
use attestor_ledger::Filter;
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

const MAX_PERIODS: usize = 500;

/// A filter's known values are the commonest among the latest deeds.
const MAX_KNOWN: u64 = 200;
const KNOWN_AMONG: u64 = 100_000;

#[derive(Serialize)]
struct Private {
    #[serde(flatten)]
    checked: Checked,
    evidence: Option<String>,
}

#[derive(Serialize)]
struct Trail<'a, T> {
    id: &'a str,
    deeds: Vec<T>,
}

pub fn answer(backend: &Backend, query: Operation, caller: &Caller) -> Result<Answer, Error> {
    let Engine { store, components, .. } = &backend.engine;
    match query {
        Operation::Metrics => {
            // They matter most while the ledger is down.
            backend.metrics.catch_up(&backend.engine).ok();
            Ok(Answer::Metrics(backend.metrics.text()))
        }
        Operation::Caller => about::caller(caller),
        Operation::Codes => about::codes(&backend.engine),
        Operation::Approvals => approvals::list(store, caller),
        Operation::Approval { id } => approvals::show(store, &id, caller),
        Operation::Rows { id, page, only_asked } => rows::of_action(store, &id, page, only_asked),
        Operation::Undo { id, page } => rows::of_undo(&backend.engine, &id, page),
        query => store.read(|view| {
            let reader = Reader {
                view,
                core: &store.core,
                key: &store.key(view)?,
                sees_evidence: caller.has(Right::Evidence),
            };
            Reading(reader).answer(components, query)
        }),
    }
}

struct Reading<'a>(Reader<'a>);

impl Reading<'_> {
    fn answer(&self, components: &Components, operation: Operation) -> Result<Answer, Error> {
        let Self(reader @ Reader { view, .. }) = self;
        let size = view.size()?;
        let beyond = || Error::not_found(format!("the log's size is {size}"));
        Ok(match operation {
            Operation::List { filter, before, limit } => {
                Answer::Json(json(&self.list(&filter, before, limit)?)?)
            }
            Operation::Timeline { filter, length } => {
                Answer::Json(json(&self.timeline(&filter, length)?)?)
            }
            Operation::Summary { filter } => {
                Answer::Json(json(&reader.summary(components, &filter)?)?)
            }
            Operation::Filters => {
                let [targets, verbs, actors] =
                    view.known_values(size.saturating_sub(KNOWN_AMONG), MAX_KNOWN)?;
                Answer::Json(json(&json!({"target": targets, "verb": verbs, "actor": actors}))?)
            }
            Operation::Attempts => {
                let listed = |(it, lease_until): (OpenAttempt, String)| json!({"id": it.id, "verb": it.verb, "target": it.target, "reported": it.reported, "leaseUntil": lease_until});
                let attempts =
                    Value::from_iter(reader.open_attempts(MAX_KNOWN)?.into_iter().map(listed));
                Answer::Json(json(&json!({ "attempts": attempts }))?)
            }
            Operation::Rotations => {
                Answer::Json(json(&json!({"rotations": log::rotations(view, reader.core)?}))?)
            }
            Operation::Deeds { id } => self.trail(&id, |proven| reader.listed(&proven))?,
            Operation::Evidence { id } => self.trail(&id, |proven| {
                Ok(Private { checked: proven.as_it_stands(view)?, evidence: proven.evidence })
            })?,
            Operation::Key => Answer::Text(format!("{}\n", reader.key)),
            Operation::Checkpoint => Answer::Text(view.checkpoint()?),
            Operation::Inclusion { index } if index >= size => return Err(beyond()),
            Operation::Inclusion { index } => Answer::Text(view.proof(index)?),
            Operation::Consistency { from, to } => match to.unwrap_or(size) {
                to if to > size || from > size => return Err(beyond()),
                to if from > to => {
                    return Err(Error::invalid("`from` is above `to`"));
                }
                to => Answer::Json(json(
                    &json!({"from": from, "to": to, "proof": view.consistency_proof(from, to)?, "checkpoint": view.checkpoint()?}),
                )?),
            },
            _ => Answer::Text("ok\n".to_owned()),
        })
    }

    fn trail<T: Serialize>(
        &self,
        id: &str,
        show: impl Fn(Proven) -> Result<T, Error>,
    ) -> Result<Answer, Error> {
        let Reader { view, core, key, .. } = self.0;
        let deeds = log::deeds_of(view, core, key, id)?;
        if deeds.is_empty() && !view.has_attempt(id)? {
            return Err(Error::no_action(id));
        }
        json(&Trail { id, deeds: deeds.into_iter().map(show).collect::<Result<_, _>>()? })
            .map(Answer::Json)
    }

    fn list(&self, filter: &Filter, before: u64, limit: u64) -> Result<Value, Error> {
        let mut entries = self.0.entries(filter, before, limit + 1)?;
        let has_more = entries.len() as u64 > limit && entries.pop().is_some();
        let next = entries.last().filter(|_| has_more).map(Entry::index);
        let (altered, actions): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|it| matches!(it, Entry::Altered { .. }));
        Ok(json!({"actions": actions, "altered": altered, "next": next}))
    }

    fn timeline(&self, filter: &Filter, length: usize) -> Result<Value, Error> {
        const VERDICTS: [&str; 3] = ["VERIFIED", "MISMATCH", "UNVERIFIABLE"];
        let mut periods = BTreeMap::<_, serde_json::Map<_, _>>::new();
        for (start, verdict, count) in
            self.0.view.tally(filter, length, (MAX_PERIODS * VERDICTS.len()) as u64)?
        {
            let start = start + "0000-00-00T00:00:00.000Z".get(length..).unwrap_or_default();
            let empty = || {
                VERDICTS
                    .map(|verdict| (verdict.to_owned(), 0.into()))
                    .into_iter()
                    .chain([("start".to_owned(), start.as_str().into())])
                    .collect()
            };
            periods.entry(start.clone()).or_insert_with(empty).insert(verdict, count.into());
        }
        let surplus = periods.len().saturating_sub(MAX_PERIODS);
        Ok(json!({"periods": periods.into_values().skip(surplus).collect::<Vec<_>>()}))
    }
}
