//! The items of a subscription or a payment link.

use crate::api::{Api, reference};
use crate::fields;
use crate::resources::Type;
use crate::tools::{Act, Operation};
use attestor_sdk::intent::{Comparison, Record};
use attestor_sdk::json::Value;
use attestor_sdk::read::encode;
use attestor_sdk::{Gap, Host};

/// The name of the parameter and of the field, and the items that were sent.
pub fn sent(operation: &Operation) -> Option<(&'static str, &[Value])> {
    let name = match operation.resource.of {
        Type::Subscription => "items",
        Type::PaymentLink => "line_items",
        _ => return None,
    };
    let items = operation.argument(name)?.as_array()?;
    items.iter().all(|it| it.as_object().is_some()).then_some((name, items))
}

/// The items that the record itself shows, if that is all of them.
fn embedded<'a>(record: &'a Record, name: &str) -> Option<&'a [Value]> {
    let list = record.value.get(name)?;
    list.get("data")?.as_array().filter(|_| list.get("has_more") == Some(&Value::Bool(false)))
}

pub fn compare(
    operation: &Operation,
    record: &Record,
    comparison: &mut Comparison,
    api: Api,
    host: &mut dyn Host,
) -> Result<(), Gap> {
    let Some((name, sent)) = sent(operation) else {
        return Ok(());
    };
    let id = encode(&record.id);
    let stored = match (embedded(record, name), operation.resource.of) {
        (Some(items), _) => items.to_vec(),
        (None, Type::PaymentLink) => {
            api.list(host, &format!("/v1/payment_links/{id}/line_items?"))?
        }
        (None, _) => api.list(host, &format!("/v1/subscription_items?subscription={id}&"))?,
    };
    if operation.act == Act::Create {
        let count = |items: &[Value]| Value::Number((items.len() as u64).into());
        comparison.exact(&format!("number of {name}"), &count(sent), Some(&count(&stored)));
    }
    // An item that the call names cannot also be one that it adds.
    let is_named = |held: &Value| sent.iter().any(|it| it.text("id") == held.text("id"));
    let mut unclaimed: Vec<_> = stored.iter().filter(|it| !is_named(it)).collect();
    for (position, item) in sent.iter().enumerate() {
        let held = match (item.text("id"), price(item)) {
            (Some(id), _) => stored.iter().find(|it| it.text("id") == Some(id)),
            (None, Some(wanted)) => {
                let found = unclaimed.iter().position(|it| price(it) == Some(wanted));
                found.map(|at| unclaimed.remove(at))
            }
            (None, None) => {
                let message = format!("Not read back: {name}.{position}, which names no price.");
                comparison.gap(Gap::new("argument_not_checked", message));
                continue;
            }
        };
        compare_item(&format!("{name}.{position}"), item, held, comparison);
    }
    Ok(())
}

fn compare_item(name: &str, sent: &Value, held: Option<&Value>, comparison: &mut Comparison) {
    comparison.only(sent, &["id", "deleted", "price", "quantity"]);
    let is_deleted = |it: &Value| *it == Value::Bool(true) || it.as_str() == Some("true");
    if sent.get("deleted").is_some_and(is_deleted) {
        let is_gone = Value::Bool(held.is_none());
        return comparison.exact(&format!("{name}.deleted"), &Value::Bool(true), Some(&is_gone));
    }
    let Some(held) = held else {
        return comparison.exact(name, sent, None);
    };
    for key in ["price", "quantity"] {
        if let Some(value) = sent.present(key) {
            let id = held.get(key).and_then(reference).map(Value::from);
            let stored = id.as_ref().or(held.get(key));
            fields::compare(&format!("{name}.{key}"), value, stored, comparison);
        }
    }
}

/// Whether a listed record has the prices that were sent, as far as it shows.
pub fn resemble(operation: &Operation, record: &Record) -> bool {
    let both = sent(operation).and_then(|(name, sent)| Some((sent, embedded(record, name)?)));
    both.is_none_or(|(sent, stored)| {
        let is_held = |wanted| stored.iter().any(|it| price(it) == Some(wanted));
        sent.len() == stored.len() && sent.iter().filter_map(price).all(is_held)
    })
}

/// Whether both are shown to have the same prices, in the same quantities.
pub fn are_repeated(operation: &Operation, record: &Record) -> bool {
    sent(operation).is_none_or(|(name, sent)| {
        let quantity = |item: &Value| item.get("quantity").map_or(Some(1), Value::as_u64);
        let stored = embedded(record, name).unwrap_or_default();
        sent.iter().all(|item| {
            stored.iter().any(|it| price(it) == price(item) && quantity(it) == quantity(item))
        })
    })
}

fn price(item: &Value) -> Option<&str> {
    reference(item.get("price")?)
}
