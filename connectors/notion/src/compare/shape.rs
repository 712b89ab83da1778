//! Any part of a record. Notion adds members, so only those that were sent are compared.

use super::{Likeness, date, link, rich_text};
use crate::id::Id;
use attestor_sdk::json::Value;

const NOT_SHOWN: Likeness = Likeness::Unsure("Notion does not show all of it");

pub fn compare(sent: &Value, stored: &Value) -> Likeness {
    match (sent, stored) {
        (Value::Object(members), Value::Object(_)) => {
            Likeness::of_all(members.iter().map(|(key, it)| member(key, it, stored)))
        }
        (Value::Array(sent), Value::Array(stored)) => Likeness::of_lists(sent, stored, compare),
        // The servers and Notion hold numbers as doubles.
        (Value::Number(sent), Value::Number(stored)) => {
            Likeness::of(sent.as_str().parse::<f64>() == stored.as_str().parse::<f64>())
        }
        (Value::String(sent), Value::Null) => Likeness::of(sent.is_empty()),
        (Value::String(sent), Value::String(stored)) => rich_text::words(sent, stored),
        (Value::Null, _) | (_, Value::Null) | (Value::Bool(_), Value::Bool(_)) => {
            Likeness::of(sent == stored)
        }
        _ => Likeness::UNKNOWN_FORM,
    }
}

/// Holds one member of a sent object against the stored object, `owner`.
pub fn member(key: &str, sent: &Value, owner: &Value) -> Likeness {
    let is_hosted = owner.present("file").is_some();
    let stored = match (key, owner.get(key)) {
        // These only repeat which other member is there.
        ("type" | "object" | "expiry_time", _) => return Likeness::Same,
        (_, Some(stored)) => stored,
        _ if *sent == Value::Null => return Likeness::Same,
        ("file_upload" | "external", None) if is_hosted => {
            return Likeness::Unsure("Notion hosts the file and does not say where it came from");
        }
        ("single_property" | "dual_property", None) => return Likeness::Different,
        _ => return NOT_SHOWN,
    };
    match (key, sent, stored) {
        ("rich_text" | "caption" | "title" | "description", Value::Array(_), _) => {
            rich_text::compare(sent, stored)
        }
        ("cells", Value::Array(sent), Value::Array(stored)) => {
            Likeness::of_lists(sent, stored, rich_text::compare)
        }
        ("date", ..) => date::range(sent, stored),
        ("icon" | "cover", ..) => picture(sent, stored),
        ("url", Value::String(sent), Value::String(stored)) => link::compare(sent, stored),
        ("color", Value::String(sent), Value::String(stored)) if sent.starts_with("default") => {
            Likeness::of(stored.starts_with("default"))
        }
        ("emoji", Value::String(sent), Value::String(stored)) => {
            Likeness::of(sent.replace('\u{fe0f}', "") == stored.replace('\u{fe0f}', ""))
        }
        ("name", Value::String(sent), Value::String(stored))
            if (is_hosted || owner.get("external").is_some())
                && stored.rsplit_once('.').is_some_and(|(stem, _)| stem == sent) =>
        {
            Likeness::Same
        }
        ("width_ratio", ..) => compare(sent, stored).or_unsure("Notion may scale column widths"),
        (_, Value::String(sent), Value::String(stored))
            if (key == "id" || key.ends_with("_id")) && Id::parse(sent).is_some() =>
        {
            Likeness::of(Id::parse(sent) == Id::parse(stored))
        }
        _ => compare(sent, stored),
    }
}

/// An icon or a cover. The hosted server takes one as a string.
fn picture(sent: &Value, stored: &Value) -> Likeness {
    match sent.as_str() {
        None => {}
        Some("none") => return Likeness::of(*stored == Value::Null),
        Some(url) if url.contains("://") => {
            return picture(
                &Value::object([("external", Value::object([("url", sent.clone())]))]),
                stored,
            );
        }
        Some(name) if name.is_ascii() => return Likeness::UNKNOWN_FORM,
        Some(_) => return picture(&Value::object([("emoji", sent.clone())]), stored),
    }
    let url = sent.get("external").and_then(|it| it.text("url"));
    if let (Some(path), Some(icon)) = (url.and_then(link::within_notion), stored.present("icon")) {
        let [name, colour] = ["name", "color"].map(|key| icon.text(key).unwrap_or_default());
        return Likeness::of(path.split('?').next() == Some(&format!("icons/{name}_{colour}.svg")));
    }
    let is_of_another_kind = ["emoji", "external", "custom_emoji"]
        .iter()
        .any(|kind| sent.present(kind).is_some() && stored.get(kind).is_none());
    match compare(sent, stored) {
        NOT_SHOWN if is_of_another_kind => Likeness::Different,
        likeness => likeness,
    }
}
