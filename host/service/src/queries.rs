//! Reading the log. Each deed is proven under the signer's own key before it is given out.

use crate::Backend;
use crate::api::{Answer, Caller, Operation};
use crate::backend::json;
use attestor_engine::log::{self, Proven};
use attestor_engine::store::Store;
use attestor_engine::{Checked, Error};
use attestor_ledger::{Filter, View};
use attestor_sandbox::Core;
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

const MAX_PERIODS: usize = 500;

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

struct Reading<'a> {
    view: &'a View<'a>,
    core: &'a Core,
    key: &'a str,
    sees_evidence: bool,
}

fn reading<T>(
    store: &Store,
    sees_evidence: bool,
    read: impl FnOnce(&Reading) -> Result<T, Error>,
) -> Result<T, Error> {
    let core = &store.core;
    store.read(|view| read(&Reading { view, core, key: &store.key(view)?, sees_evidence }))
}

pub fn answer(backend: &Backend, query: Operation, caller: &Caller) -> Result<Answer, Error> {
    let store = &backend.engine.store;
    if let Operation::Metrics = query {
        // They matter most while the ledger is down.
        if let Ok(size) = store.read(|view| Ok(view.size()?)) {
            backend.metrics.log_size.set(size.cast_signed());
        }
        return Ok(Answer::Metrics(backend.metrics.text()));
    }
    reading(store, caller.sees_evidence, |reading| reading.answer(query))
}

/// What a webhook gets: nothing private, and all that it takes to verify that.
pub fn notice_of(store: &Store, index: u64) -> Result<String, Error> {
    reading(store, false, |reading| {
        let mut proven = reading.proven(index)?;
        let proof = proven.proof.take();
        json(&json!({"deed": reading.public(proven)?, "proof": proof}))
    })
}

impl Reading<'_> {
    fn answer(&self, operation: Operation) -> Result<Answer, Error> {
        let (view, size) = (self.view, self.view.size()?);
        let beyond = || Error::not_found(format!("the log's size is {size}"));
        Ok(match operation {
            Operation::List { filter, before, limit } => {
                Answer::Json(json(&self.list(&filter, before, limit)?)?)
            }
            Operation::Timeline { filter, length } => {
                Answer::Json(json(&self.timeline(&filter, length)?)?)
            }
            Operation::Deeds { id } => self.trail(&id, |proven| self.public(proven))?,
            Operation::Evidence { id } => self.trail(&id, |proven| {
                Ok(Private { checked: proven.as_it_stands(view)?, evidence: proven.evidence })
            })?,
            Operation::Key => Answer::Text(format!("{}\n", self.key)),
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

    fn proven(&self, index: u64) -> Result<Proven, Error> {
        log::proven(self.view, self.core, self.key, index)
    }

    fn public(&self, proven: Proven) -> Result<Value, Error> {
        let summary = self
            .sees_evidence
            .then(|| proven.checked())
            .transpose()?
            .map(|checked| checked.summary);
        let Proven { deed: it, leaf, .. } = proven;
        let reasons: Value = it
            .reasons
            .iter()
            .map(
                |reason| json!({"level": reason.level, "class": reason.class, "code": reason.code}),
            )
            .collect();
        let mut public = json!({
            "id": it.id, "deed": it.index, "verdict": it.verdict, "level": it.level, "required": it.required, "effect": it.effect,
            "outcome": it.outcome, "pending": log::is_pending(self.view, &it)?, "amends": it.amends, "verb": it.verb, "target": it.target, "actor": it.actor,
            "time": it.time, "reasons": reasons, "caveat": self.core.caveat(it.effect)?, "leaf": leaf,
        });
        summary
            .zip(public.as_object_mut())
            .map(|(summary, members)| members.insert("summary".to_owned(), summary.into()));
        Ok(public)
    }

    fn trail<T: Serialize>(
        &self,
        id: &str,
        show: impl Fn(Proven) -> Result<T, Error>,
    ) -> Result<Answer, Error> {
        let deeds = log::deeds_of(self.view, self.core, self.key, id)?;
        if deeds.is_empty() && !self.view.has_attempt(id)? {
            return Err(Error::not_found(format!("the ledger has no action `{id}`")));
        }
        json(&Trail { id, deeds: deeds.into_iter().map(show).collect::<Result<_, _>>()? })
            .map(Answer::Json)
    }

    fn list(&self, filter: &Filter, before: u64, limit: u64) -> Result<Value, Error> {
        let mut indexes = self.view.latest(filter, before, limit + 1)?;
        let has_more = indexes.len() as u64 > limit && indexes.pop().is_some();
        let actions: Vec<_> = indexes
            .iter()
            .map(|index| self.public(self.proven(*index)?))
            .collect::<Result<_, _>>()?;
        Ok(json!({"actions": actions, "next": indexes.last().filter(|_| has_more)}))
    }

    fn timeline(&self, filter: &Filter, length: usize) -> Result<Value, Error> {
        const VERDICTS: [&str; 3] = ["VERIFIED", "MISMATCH", "UNVERIFIABLE"];
        let mut periods = BTreeMap::<_, serde_json::Map<_, _>>::new();
        for (start, verdict, count) in
            self.view.tally(filter, length, (MAX_PERIODS * VERDICTS.len()) as u64)?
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
