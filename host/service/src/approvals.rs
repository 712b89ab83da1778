//! Requests for approval, and their answers.

use crate::api::{Answer, Caller, Problem};
use crate::backend::{Backend, json};
use attestor_engine::Error;
use attestor_engine::approvals::{self, DEFAULT_VALIDITY, Reply, Request};
use attestor_engine::store::Store;
use attestor_json::Fields;
use serde_json::{Value, json};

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

pub fn list(store: &Store, caller: &Caller) -> Result<Answer, Error> {
    let requests =
        Value::from_iter(approvals::waiting(store)?.iter().map(|request| shown(request, caller)));
    json(&json!({ "requests": requests })).map(Answer::Json)
}

pub fn show(store: &Store, id: &str, caller: &Caller) -> Result<Answer, Error> {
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
