//! For the person on call: requests and their answers, an action's rows, and the plan of an undo.

use crate::api::{Answer, Caller, Page, Problem};
use crate::backend::{Backend, json};
use attestor_engine::approvals::{self, DEFAULT_VALIDITY, Reply, Request};
use attestor_engine::changes::{self, TableRows};
use attestor_engine::config::Right;
use attestor_engine::store::Store;
use attestor_engine::{Engine, Error, log, undo};
use attestor_json::Fields;
use serde_json::{Map, Value, json};

pub fn caller(caller: &Caller) -> Result<Answer, Error> {
    let rights =
        Right::NAMES.into_iter().filter(|(_, right)| caller.has(*right)).map(|(name, _)| name);
    json(&json!({"name": caller.name, "rights": Value::from_iter(rights)})).map(Answer::Json)
}

/// Those of the core, and of the connectors and checks that are configured, after the names that deeds give those.
pub fn codes(Engine { components, plugins, .. }: &Engine) -> Result<Answer, Error> {
    let connectors = plugins.connectors.values().map(|it| (&it.description.name, &it.description));
    let guests = connectors.chain(plugins.checks.iter().map(|(name, it)| (name, &it.description)));
    let of_guests = guests.flat_map(|(name, it)| {
        it.codes.iter().map(move |it| (format!("{name}/{}", it.code), it.clone()))
    });
    let all = of_guests.chain(components.core.codes()?.into_iter().map(|it| (it.code.clone(), it)));
    let all = Map::from_iter(
        all.map(|(name, it)| (name, json!({"meaning": it.meaning, "advice": it.advice}))),
    );
    json(&json!({ "codes": all })).map(Answer::Json)
}

/// The service's own token has no name, so any action that came with none may be its own.
fn is_own(request: &Request, caller: &Caller) -> bool {
    request.evidence.is_submitted && request.submitter == caller.name
}

fn shown(request: &Request, caller: &Caller) -> Value {
    let mut shown = json!(request).as_object().cloned().unwrap_or_default();
    if caller.sees_rows() {
        let arguments = request.evidence.action().map(|action| action.call.arguments);
        shown.insert("arguments".to_owned(), arguments.ok().into());
    } else {
        shown.retain(|key, _| !["findings", "submitter", "digest"].contains(&key.as_str()));
    }
    shown.insert("isOwn".to_owned(), is_own(request, caller).into());
    shown.into()
}

pub fn approvals(store: &Store, caller: &Caller) -> Result<Answer, Error> {
    let requests =
        Value::from_iter(approvals::waiting(store)?.iter().map(|request| shown(request, caller)));
    json(&json!({ "requests": requests })).map(Answer::Json)
}

pub fn approval(store: &Store, id: &str, caller: &Caller) -> Result<Answer, Error> {
    json(&shown(&approvals::find(store, id)?, caller)).map(Answer::Json)
}

pub fn answer(
    backend: &Backend,
    id: &str,
    approves: bool,
    body: &str,
    caller: &Caller,
) -> Result<Answer, Problem> {
    let request =
        approvals::find(&backend.engine.store, id).map_err(|error| backend.problem(error))?;
    if is_own(&request, caller) {
        return Err(Problem::new(
            403,
            "This token submitted the action, so it cannot answer for it.",
        ));
    }
    let bad = |why: String| Problem::new(400, why);
    let body = attestor_json::parse(if body.trim().is_empty() { "{}" } else { body })
        .map_err(|error| bad(error.message))?;
    let read = || {
        let fields = Fields::new(&body, Vec::new())?.only(&["by", "digest", "expires"])?;
        Ok((fields.text("by")?, fields.text("digest")?, fields.duration("expires")?))
    };
    let (by, shown, validity) =
        read().map_err(|error: attestor_json::FieldError| bad(error.message))?;
    // A token's name is known to be true, and a name that is typed is not.
    let by = match (by.map(str::trim).filter(|by| !by.is_empty()), caller.name.as_deref()) {
        (Some(by), Some(name)) if by != name => format!("{by} ({name})"),
        (by, name) => by.or(name).unwrap_or_default().to_owned(),
    };
    let reply = Reply { approves, by: &by, validity: validity.unwrap_or(DEFAULT_VALIDITY), shown };
    let sealed = approvals::answer(&backend.engine, id, reply).and_then(|(checked, expires)| {
        backend.announce(&checked);
        json(&json!({"id": checked.id, "deed": checked.deed, "by": by, "expires": expires}))
    });
    sealed.map(Answer::Created).map_err(|error| backend.problem(error))
}

/// Tables are numbered from 0 through all parts.
fn cut<'a>(tables: impl Iterator<Item = &'a mut TableRows>, Page { table, offset, limit }: Page) {
    for (number, rows) in tables.enumerate() {
        rows.cut(offset, if table.is_none_or(|table| table == number) { limit } else { 0 });
    }
}

pub fn rows(store: &Store, id: &str, page: Page, only_asked: bool) -> Result<Answer, Error> {
    let mut parts = changes::of(store.read(|view| log::latest_evidence(store, view, id))?);
    parts.retain(|part| part.asked || !only_asked);
    cut(parts.iter_mut().flat_map(|part| &mut part.tables), page);
    json(&json!({ "parts": parts })).map(Answer::Json)
}

pub fn undo_plan(engine: &Engine, id: &str, page: Page) -> Result<Answer, Error> {
    let plan = undo::plan(engine, id)?;
    let mut tables = plan.tables();
    cut(tables.iter_mut(), page);
    json(&json!({"plan": plan, "tables": tables})).map(Answer::Json)
}
