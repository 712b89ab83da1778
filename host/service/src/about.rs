//! What the page needs to know of the service: the caller's rights, and the meaning of each code.

use crate::api::{Answer, Caller};
use crate::backend::json;
use attestor_engine::config::Right;
use attestor_engine::{Engine, Error};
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
