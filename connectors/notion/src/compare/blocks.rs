//! Blocks, with their children at every depth.

use super::{Likeness, Sheet, rich_text, shape};
use crate::api::Api;
use crate::id::Id;
use attestor_sdk::json::{Number, Value};
use attestor_sdk::{Gap, Host};

/// Members that a block may be sent with, and that set nothing.
const DESCRIPTIVE: &[&str] = &["object", "type", "has_children"];

/// A block's type and what it holds. A sent block need not name its type.
pub fn body(block: &Value) -> Option<(&str, &Value)> {
    if let Some(kind) = block.text("type") {
        return Some((kind, block.get(kind)?));
    }
    let mut bodies = block.as_object()?.iter().filter(|(_, it)| it.as_object().is_some());
    let (kind, body) = bodies.next()?;
    bodies.next().is_none().then_some((kind, body))
}

/// A block's type and its own text.
pub fn outline(block: &Value) -> Option<(&str, String)> {
    let (kind, body) = body(block)?;
    Some((kind, body.get("rich_text").map(rich_text::plain).unwrap_or_default()))
}

/// Every member but the children.
pub fn compare_body(sheet: &mut Sheet, prefix: &str, sent: &Value, stored: &Value) {
    let members = sent.as_object().into_iter().flatten();
    for (key, value) in members.filter(|(key, _)| !["children", "type"].contains(&key.as_str())) {
        let likeness = shape::member(key, value, stored);
        sheet.field(&format!("{prefix}{key}"), value, stored.get(key), likeness);
    }
}

pub fn compare(
    api: Api,
    host: &mut dyn Host,
    sheet: &mut Sheet,
    name: &str,
    (sent, stored): (&[Value], &[Value]),
) -> Result<(), Gap> {
    if stored.len() < sent.len() {
        let [sent, stored] = [sent, stored].map(|it| Value::Number(Number::from(it.len() as u64)));
        sheet.field(&format!("{name}.length"), &sent, Some(&stored), Likeness::Different);
    } else if stored.len() > sent.len() {
        sheet.unsure(
            name,
            "there are more blocks than were sent, which another call may have added",
        );
    }
    for (position, (sent, stored)) in sent.iter().zip(stored).enumerate() {
        let name = format!("{name}[{position}]");
        let (Some((kind, sent_body)), Some((stored_kind, stored_body))) =
            (body(sent), body(stored))
        else {
            sheet.field(&name, sent, None, Likeness::UNKNOWN_FORM);
            continue;
        };
        let likeness = match stored_kind {
            "unsupported" => Likeness::Unsure("the API does not show this type of block"),
            _ => Likeness::of(kind == stored_kind),
        };
        sheet.field(&format!("{name}.type"), &kind.into(), Some(&stored_kind.into()), likeness);
        if likeness != Likeness::Same {
            continue;
        }
        sheet.comparison.only(sent, &[&[kind, "children"], DESCRIPTIVE].concat());
        compare_body(sheet, &format!("{name}."), sent_body, stored_body);
        let owner = if sent_body.present("children").is_some() { sent_body } else { sent };
        let sent_children = owner.items("children");
        if !sent_children.is_empty() {
            let children = Id::at(stored, "id").map(|id| api.children(host, &id)).transpose()?;
            let pair = (sent_children, children.as_deref().unwrap_or_default());
            compare(api, host, sheet, &format!("{name}.children"), pair)?;
        }
    }
    Ok(())
}
