//! Seals a person's answer as a deed of its own.

use super::requests::{self, State};
use crate::evidence::random_hex;
use crate::time::{ms_after, of_millisecond};
use crate::{Action, Checked, Engine, Error, plan};
use attestor_sandbox::api::Answer;
use serde_json::json;
use std::time::Duration;

pub const DEFAULT_VALIDITY: Duration = Duration::from_secs(3600);
const MAX_VALIDITY: Duration = Duration::from_secs(7 * 86_400);

pub struct Reply<'a> {
    pub approves: bool,
    pub by: &'a str,
    pub validity: Duration,
    /// The request's `digest`, as it was shown.
    pub shown: Option<&'a str>,
}

/// Returns the answer's deed, and when it expires.
pub fn answer(engine: &Engine, id: &str, reply: Reply) -> Result<(Checked, String), Error> {
    let Reply { approves, by, validity, shown } = reply;
    if by.trim().is_empty() {
        return Err(Error::invalid("an answer needs the name of who gives it"));
    }
    if validity.is_zero() || validity > MAX_VALIDITY {
        return Err(Error::invalid(
            "an answer lasts for more than no time, and for at most 7 days",
        ));
    }
    let (request, expires) = (requests::find(&engine.store, id)?, ms_after(validity));
    let verb = if approves { "approve" } else { "deny" };
    // The id is the deed's public link to the request.
    let own_id = format!("{verb}-{}-{:.8}", String::from_iter(id.chars().take(64)), random_hex()?);
    let action = json!({
        "id": own_id, "verb": verb, "target": request.target, "actor": by.trim(),
        "arguments": {"action": id, "expires": of_millisecond(expires)},
        "report": {"outcome": "success", "source": "attestor"},
    });
    let action = engine.scrub(Action::parse(&action.to_string())?)?;
    let mut evaluation = plan::own_evaluation(action, &engine.config)?;
    let answer = |scope| Answer { approves, by: by.trim().to_owned(), expires, scope };
    evaluation.evidence.answers = request.scopes.iter().cloned().map(answer).collect();
    let draft = engine.evaluate(evaluation)?;
    let sealed = engine.store.commit(|sealer| {
        let current = requests::read(&engine.store, sealer.writer, id)?;
        if let State::Used { used_by } = current.state {
            return Err(Error::conflict(
                id,
                &format!("was approved, and `{used_by}` has used that"),
            ));
        }
        if current.digest != request.digest || shown.is_some_and(|shown| shown != current.digest) {
            return Err(Error::conflict(
                id,
                "now asks for something else than was shown; look at it again",
            ));
        }
        let sealed = sealer.push(&draft)?.ok_or_else(|| Error::runtime("sealing failed"))?;
        request
            .scopes
            .iter()
            .try_for_each(|it| sealer.writer.set_answer(&it.fingerprint, sealed.deed))?;
        Ok(sealed)
    })?;
    Ok((sealed, of_millisecond(expires)))
}
