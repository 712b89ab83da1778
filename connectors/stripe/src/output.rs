//! What a tool's answer says: whether the call went through, and which record it made.

use crate::resources::{Resource, Type};
use crate::tools::Operation;
use attestor_sdk::json::Value;
use attestor_sdk::{Call, Outcome};
use std::collections::BTreeSet;

/// The outcome, where an answer marked as a success says otherwise.
pub fn hidden_outcome(call: &Call, operation: Option<&Operation>) -> Option<Outcome> {
    let output = call.output.as_ref().filter(|_| call.outcome() == Some(Outcome::Success))?;
    if is_error(output) {
        return Some(Outcome::Failure);
    }
    // A write that waits for a person's approval is not claimed to have happened.
    let text = output.to_string().to_lowercase();
    let is_held = ["approval", "approve ", "confirmation"].iter().any(|it| text.contains(it));
    let operation = operation.filter(|_| is_held)?;
    let names_record =
        output.get("object").is_some_and(|it| *it == operation.resource.object.into());
    (!names_record && (operation.id.is_none() || output.get("id").is_none()))
        .then_some(Outcome::Unknown)
}

pub fn has_failed(call: &Call) -> bool {
    call.has_failed() || call.output.as_ref().is_some_and(is_error)
}

fn is_error(output: &Value) -> bool {
    match output.as_str() {
        Some(text) => {
            let text = text.trim_start().trim_start_matches('"');
            text.starts_with("Failed to ") || text.starts_with("Error: ")
        }
        None => output.get("error").is_some_and(|it| {
            matches!(it, Value::Object(_) | Value::String(_) | Value::Bool(true))
        }),
    }
}

/// An error may name a record too, such as the payment that was declined, but does not claim it.
pub fn created_id(call: &Call, resource: &Resource) -> Option<String> {
    let output = call.output.as_ref().filter(|_| !has_failed(call))?;
    let object = Value::from(resource.object);
    let has_prefix = |id: &&str| {
        resource.id_prefixes.iter().any(|it| id.strip_prefix(it).is_some_and(|it| !it.is_empty()))
    };
    let mut typed = BTreeSet::new();
    output.walk(&mut |value| {
        typed.extend(id(value).filter(|_| value.get("object") == Some(&object)));
    });
    let at_top = id(output).filter(|id| match output.get("object") {
        Some(other) => *other == object,
        None => typed.is_empty() && (has_prefix(id) || resource.of == Type::Coupon),
    });
    let in_prose = || {
        let words = output.as_str()?.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        // Stripe's ids have a digit or a capital, which a word such as `in_progress` lacks.
        let is_id = |it: &&str| it.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase());
        only(words.filter(has_prefix).filter(is_id).collect())
    };
    at_top.or_else(|| only(typed)).or_else(in_prose).map(str::to_owned)
}

fn id(value: &Value) -> Option<&str> {
    value.get("id")?.as_str().filter(|it| !it.is_empty())
}

fn only(mut ids: BTreeSet<&str>) -> Option<&str> {
    ids.pop_first().filter(|_| ids.is_empty())
}
