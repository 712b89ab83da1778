//! A page's property values, as the hosted server spells them.

use super::properties::Property;
use super::{Likeness, Sheet, date, markdown, rich_text, shape};
use crate::api::Api;
use crate::id::Id;
use attestor_sdk::built_in::is_empty;
use attestor_sdk::json::{self, Number, Value};
use attestor_sdk::{Gap, Host};

/// The property's name, and the part of a date or a place that the key names.
fn split(key: &str) -> (&str, Option<&str>) {
    let expanded = key.strip_prefix("date:").or(key.strip_prefix("place:"));
    let (name, part) =
        expanded.and_then(|it| it.rsplit_once(':')).map_or((key, None), |it| (it.0, Some(it.1)));
    (name.strip_prefix("userDefined:").unwrap_or(name), part)
}

pub fn compare(
    api: Api,
    host: &mut dyn Host,
    sheet: &mut Sheet,
    (key, sent): (&str, &Value),
    page: &Value,
) -> Result<(), Gap> {
    let (name, part) = split(key);
    let Some(stored) = Property::read(api, host, page, name)? else {
        match is_dropped(key, sent, page) {
            true => sheet.field(key, sent, None, Likeness::Different),
            false => sheet.unsure(key, "the reader sees no property of that name"),
        }
        return Ok(());
    };
    let likeness = match (stored.kind, part, sent) {
        (_, Some(part), _) => of_part(part, sent, &stored),
        ("title" | "rich_text", _, Value::String(sent)) => of_text(sent, &stored.value),
        (kind, ..) => match in_rest_form(kind, sent) {
            Some(value) => stored.compare(api, host, &value)?,
            None => Likeness::UNKNOWN_FORM,
        },
    };
    let likeness = match sent {
        Value::Null => likeness.or_unsure("null may clear a value or leave it alone"),
        _ => likeness,
    };
    sheet.field(key, sent, Some(&stored.shown(&stored.value)), likeness);
    Ok(())
}

/// Outside a database the server drops every value but the title, and makes a page in place of a row.
fn is_dropped(key: &str, sent: &Value, page: &Value) -> bool {
    let place = page.get("parent").and_then(|parent| parent.text("type"));
    let all = page.get("properties").and_then(Value::as_object);
    let title = page.at(&["properties", "title", "title"]).unwrap_or(&Value::Null);
    let may_be_title = sent.as_str().is_some_and(|it| of_text(it, title) != Likeness::Different);
    matches!(place, Some("page_id" | "block_id" | "workspace"))
        && all.is_some_and(|all| all.len() == 1)
        && !(may_be_title || is_empty(sent) || ["id", "url"].contains(&key))
}

/// Text is sent as inline Markdown.
pub fn of_text(sent: &str, stored: &Value) -> Likeness {
    rich_text::render(stored, markdown::escape)
        .map_or(Likeness::UNKNOWN_FORM, |stored| markdown::inline(sent, &stored))
}

fn of_part(part: &str, sent: &Value, stored: &Property) -> Likeness {
    match (stored.kind, part) {
        ("date", "start" | "end") => {
            let sent = if sent.as_str() == Some("") { &Value::Null } else { sent };
            let likeness = date::bound(part, &Value::object([(part, sent.clone())]), &stored.value);
            // `is_datetime` may cut a time off, or add one. That key is compared by itself.
            match (sent.as_str(), stored.value.text(part)) {
                (Some(sent), Some(stored)) if stored.starts_with(sent) => {
                    likeness.or_unsure("Notion added a time to the day")
                }
                (Some(sent), Some(stored)) if sent.starts_with(stored) => {
                    likeness.or_unsure("Notion kept the day without its time")
                }
                _ => likeness,
            }
        }
        ("date", "is_datetime") => match (flag(sent), stored.value.text("start")) {
            (Some(wanted), Some(start)) => Likeness::of(wanted == start.contains('T')),
            (_, None) => Likeness::Same,
            (None, _) => Likeness::UNKNOWN_FORM,
        },
        ("place", _) if stored.value == Value::Null => Likeness::of(*sent == Value::Null),
        ("place", "latitude") => shape::member("lat", sent, &stored.value),
        ("place", "longitude") => shape::member("lon", sent, &stored.value),
        ("place", _) => shape::member(part, sent, &stored.value),
        _ => Likeness::UNKNOWN_FORM,
    }
}

fn flag(value: &Value) -> Option<bool> {
    match value.to_string().trim_matches('"') {
        "__YES__" | "true" | "1" => Some(true),
        "__NO__" | "false" | "0" | "null" => Some(false),
        _ => None,
    }
}

fn in_rest_form(kind: &str, sent: &Value) -> Option<Value> {
    let each = |item: &dyn Fn(&str) -> Option<Value>| {
        let all = match json::unpacked(sent).unwrap_or_else(|| sent.clone()) {
            Value::Array(all) => all,
            one => one.as_str()?.split(',').map(|it| it.trim().into()).collect(),
        };
        all.iter().map(|it| item(it.as_str()?)).collect::<Option<_>>().map(Value::Array)
    };
    match (kind, sent) {
        ("checkbox", _) => flag(sent).map(Value::Bool),
        (_, Value::Null) => Some(Value::Null),
        (_, Value::String(text)) if text.is_empty() => Some(Value::Null),
        ("number", Value::String(text)) => Number::parse(text).map(Value::Number),
        ("number" | "url" | "email" | "phone_number", _) => Some(sent.clone()),
        ("select" | "status", Value::String(_)) => Some(Value::object([("name", sent.clone())])),
        ("multi_select", _) => each(&|name| Some(Value::object([("name", name.into())]))),
        ("people" | "relation", _) => {
            each(&|url| Some(Value::object([("id", Value::String(Id::parse(url)?.to_string()))])))
        }
        ("date", Value::String(_)) => Some(Value::object([("start", sent.clone())])),
        _ => None,
    }
}
