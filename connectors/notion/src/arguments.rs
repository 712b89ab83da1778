//! Clients often send an object or a list as JSON in a string, and the servers decode it.

use attestor_sdk::json::{self, Value};

/// How many times over the local server decodes one string.
const MAX_ENCODINGS: usize = 3;

/// These hold a person's text, even when it looks like JSON.
const TEXTS: &[&str] = &["content", "description", "expression", "name", "new_str", "old_str"];

/// So do these, in the hosted server's tools.
const HOSTED_TEXTS: &[&str] = &["description", "markdown", "selection_with_ellipsis", "title"];

/// How a server's tools spell a page's properties.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// As the REST API does.
    Rest,
    /// As the hosted server does: each value is a string or a number.
    Flat,
}

fn unwrapped(value: &Value) -> Option<Value> {
    let unquoted = |text: &Value| json::parse(text.as_str()?.trim()).ok();
    let layers = std::iter::successors(Some(value.clone()), unquoted);
    layers.take(MAX_ENCODINGS).find_map(|layer| json::unpacked(&layer))
}

pub fn decoded(arguments: &Value, dialect: Dialect) -> Value {
    let mut arguments = decode(arguments, "", dialect, 0);
    // The hosted server once took everything inside `data`.
    if let (Dialect::Flat, Value::Object(members)) = (dialect, &mut arguments)
        && let Some(Value::Object(data)) = members.get("data").cloned()
    {
        members.remove("data");
        members.extend(data);
    }
    arguments
}

fn decode(value: &Value, key: &str, dialect: Dialect, depth: usize) -> Value {
    if depth > json::MAX_DEPTH {
        return value.clone();
    }
    let inner = |value: &Value, key: &str| decode(value, key, dialect, depth + 1);
    match value {
        Value::String(_) => unwrapped(value).map_or_else(|| value.clone(), |it| inner(&it, key)),
        Value::Array(items) => Value::Array(items.iter().map(|it| inner(it, "")).collect()),
        Value::Object(_) if key == "properties" && dialect == Dialect::Flat => value.clone(),
        Value::Object(members) => {
            let member = |(name, it): (&String, &Value)| {
                let is_text = match (key, name.as_str()) {
                    (_, name) if dialect == Dialect::Flat && HOSTED_TEXTS.contains(&name) => {
                        it.as_str().is_some()
                    }
                    ("properties", _) | ("", "description") => false,
                    (_, name) => it.as_str().is_some() && TEXTS.contains(&name),
                };
                let it = if is_text { it.clone() } else { inner(it, name) };
                (name.clone(), it)
            };
            Value::Object(members.iter().map(member).collect())
        }
        _ => value.clone(),
    }
}
