//! An action's request, as the person who answers it is shown it.

use super::asking::sealed_answer;
use crate::evidence::{Evidence, RulingRecord};
use crate::store::Store;
use crate::time::{now_ms, of_millisecond};
use crate::{Error, ErrorKind, log};
use attestor_ledger::View;
use attestor_sandbox::api::Approvable;
use attestor_sandbox::sha256_hex;
use serde::Serialize;

/// Of the queue. An older request can still be answered by its id.
pub(crate) const MAX_WAITING: u64 = 100;

#[derive(Serialize)]
pub struct Request {
    pub id: String,
    pub target: String,
    pub verb: String,
    pub actor: Option<String>,
    /// The name of the service's token that brought the action.
    pub submitter: Option<String>,
    pub asked: String,
    /// For each transaction or call: what it would have changed, and why it was stopped.
    pub findings: Vec<String>,
    #[serde(flatten)]
    pub state: State,
    /// Names all that an approval would allow, so that nobody approves more than they were shown.
    pub digest: String,
    #[serde(skip)]
    pub evidence: Evidence,
    #[serde(skip)]
    pub(super) scopes: Vec<Approvable>,
}

#[derive(Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum State {
    Waiting,
    Approved {
        by: String,
        expires: String,
    },
    Denied {
        by: String,
        expires: String,
    },
    Used {
        #[serde(rename = "usedBy")]
        used_by: String,
    },
}

/// The request of an action that is sealed or still open.
pub fn find(store: &Store, id: &str) -> Result<Request, Error> {
    store.read(|view| read(store, view, id))
}

/// The latest first. One whose evidence has been pruned is left out.
pub fn waiting(store: &Store) -> Result<Vec<Request>, Error> {
    store.read(|view| {
        let all = view.requests(MAX_WAITING)?.into_iter().map(|id| read(store, view, &id));
        let is_gone =
            |error: &Error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Altered);
        all.filter(|request| !request.as_ref().is_err_and(is_gone)).collect()
    })
}

pub(super) fn read(store: &Store, view: &View, id: &str) -> Result<Request, Error> {
    let evidence = log::latest_evidence(store, view, id)?;
    let rulings = evidence.guard.iter().flat_map(|guarded| &guarded.rulings);
    let asked = Vec::from_iter(rulings.filter(|record| record.request().is_some()));
    let last = asked
        .last()
        .ok_or_else(|| Error::not_found(format!("`{id}` did not ask for approval")))?
        .now;
    let (mut scopes, mut states) = (Vec::new(), Vec::new());
    for (record, scope) in asked.iter().filter_map(|it| Some((it, it.request()?))) {
        let state = state_of(store, view, record, scope)?;
        scopes.extend((!matches!(state, State::Used { .. })).then(|| scope.clone()));
        states.push(state);
    }
    let rank = |state: &State| match state {
        State::Waiting => 0,
        State::Approved { .. } | State::Denied { .. } => 1,
        State::Used { .. } => 2,
    };
    let call = evidence.action()?.call;
    Ok(Request {
        id: call.id,
        target: call.target,
        verb: call.verb,
        actor: call.actor,
        submitter: evidence.submitter.clone(),
        asked: of_millisecond(last),
        findings: asked.iter().flat_map(|it| &it.stop).map(|stop| stop.findings.clone()).collect(),
        state: states.into_iter().min_by_key(rank).unwrap_or(State::Waiting),
        digest: sha256_hex(serde_json::json!(scopes).to_string()),
        scopes,
        evidence,
    })
}

/// What was answered or used before it was asked does not count.
fn state_of(
    store: &Store,
    view: &View,
    record: &RulingRecord,
    scope: &Approvable,
) -> Result<State, Error> {
    let Some(stored) = view.answer(&scope.fingerprint)? else { return Ok(State::Waiting) };
    if let Some((at, used_by)) = stored.used {
        return Ok(if at >= record.now { State::Used { used_by } } else { State::Waiting });
    }
    let answer = sealed_answer(store, view, stored.position, &scope.fingerprint)?;
    Ok(match answer.filter(|(answer, at)| *at >= record.now && now_ms() < answer.expires) {
        Some((it, _)) if it.approves => {
            State::Approved { by: it.by, expires: of_millisecond(it.expires) }
        }
        Some((it, _)) => State::Denied { by: it.by, expires: of_millisecond(it.expires) },
        None => State::Waiting,
    })
}
