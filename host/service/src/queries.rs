//! Reading the log. Each deed is proven under the signer's own key before it is given out.

use super::json;
use crate::log::{self, Proven};
use crate::{Attestor, Checked, Error, ErrorKind};
use attestor_ledger::{Filter, View};
use attestor_sandbox::Core;
use attestor_service::{Answer, Ask, Caller, Metrics};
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

impl Attestor {
    fn reading<T>(
        &mut self,
        sees_evidence: bool,
        read: impl FnOnce(&Reading) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.follow_rotation()?;
        let (core, key) = (&self.components.core, &self.signer.verifier_key());
        self.ledger.read(|view| read(&Reading { view, core, key, sees_evidence }))
    }

    pub(super) fn query(
        &mut self,
        ask: Ask,
        caller: &Caller,
        metrics: &Metrics,
    ) -> Result<Answer, Error> {
        if let Ask::Metrics = ask {
            // They matter most while the ledger is down.
            if let Ok(size) = self.ledger.read(|view| view.size()) {
                metrics.log_size.set(size.cast_signed());
            }
            return Ok(Answer::Metrics(metrics.text()));
        }
        self.reading(caller.sees_evidence, |it| it.answer(ask))
    }

    /// What a webhook gets: nothing private, and all that it takes to verify that.
    pub(super) fn notice_of(&mut self, index: u64) -> Result<String, Error> {
        self.reading(false, |it| {
            let mut proven = it.proven(index)?;
            let proof = proven.proof.take();
            json(&json!({"deed": it.public(proven)?, "proof": proof}))
        })
    }
}

impl Reading<'_> {
    fn answer(&self, ask: Ask) -> Result<Answer, Error> {
        let (view, size) = (self.view, self.view.size()?);
        let beyond = || Error::new(ErrorKind::NotFound, format!("the log's size is {size}"));
        Ok(match ask {
            Ask::List { filter, before, limit } => {
                Answer::Json(json(&self.list(&filter, before, limit)?)?)
            }
            Ask::Timeline { filter, length } => {
                Answer::Json(json(&self.timeline(&filter, length)?)?)
            }
            Ask::Deeds { id } => self.trail(&id, |it| self.public(it))?,
            Ask::Evidence { id } => self.trail(&id, |it| {
                Ok(Private { checked: it.as_it_stands(view)?, evidence: it.evidence })
            })?,
            Ask::Key => Answer::Text(format!("{}\n", self.key)),
            Ask::Checkpoint => Answer::Text(view.checkpoint()?),
            Ask::Inclusion { index } if index >= size => return Err(beyond()),
            Ask::Inclusion { index } => Answer::Text(view.proof(index)?),
            Ask::Consistency { from, to } => match to.unwrap_or(size) {
                to if to > size || from > size => return Err(beyond()),
                to if from > to => {
                    return Err(Error::new(ErrorKind::Input, "`from` is above `to`"));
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
        let summary =
            self.sees_evidence.then(|| proven.checked()).transpose()?.map(|it| it.summary);
        let Proven { deed: it, leaf, .. } = proven;
        let reasons: Value = it
            .reasons
            .iter()
            .map(|it| json!({"level": it.level, "class": it.class, "code": it.code}))
            .collect();
        let mut public = json!({
            "id": it.id, "deed": it.index, "verdict": it.verdict, "level": it.level, "required": it.required, "effect": it.effect,
            "outcome": it.outcome, "pending": log::is_pending(self.view, &it)?, "amends": it.amends, "verb": it.verb, "target": it.target, "actor": it.actor,
            "time": it.time, "reasons": reasons, "caveat": self.core.caveat(it.effect)?, "leaf": leaf,
        });
        summary
            .zip(public.as_object_mut())
            .map(|(summary, it)| it.insert("summary".to_owned(), summary.into()));
        Ok(public)
    }

    fn trail<T: Serialize>(
        &self,
        id: &str,
        show: impl Fn(Proven) -> Result<T, Error>,
    ) -> Result<Answer, Error> {
        let deeds = log::deeds_of(self.view, self.core, self.key, id)?;
        if deeds.is_empty() && !self.view.has_attempt(id)? {
            return Err(Error::new(
                ErrorKind::NotFound,
                format!("the ledger has no action `{id}`"),
            ));
        }
        json(&Trail { id, deeds: deeds.into_iter().map(show).collect::<Result<_, _>>()? })
            .map(Answer::Json)
    }

    fn list(&self, filter: &Filter, before: u64, limit: u64) -> Result<Value, Error> {
        let mut indexes = self.view.latest(filter, before, limit + 1)?;
        let has_more = indexes.len() as u64 > limit && indexes.pop().is_some();
        let actions: Vec<_> =
            indexes.iter().map(|it| self.public(self.proven(*it)?)).collect::<Result<_, _>>()?;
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
                    .map(|it| (it.to_owned(), 0.into()))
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
