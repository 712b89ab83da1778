//! Facts about a stored message.

use attestor_sdk::intent::Record;
use attestor_sdk::json::Value;

/// In Slack's form, with six decimals. A number may have lost its last zeros.
pub fn timestamp(value: &Value) -> Option<String> {
    let (seconds, fraction) = match value {
        Value::Number(number) => number.as_str(),
        other => other.as_str()?,
    }
    .split_once('.')?;
    let has_digits = |part: &str, most| {
        (1..=most).contains(&part.len()) && part.bytes().all(|it| it.is_ascii_digit())
    };
    (has_digits(seconds, 12) && has_digits(fraction, 6))
        .then(|| format!("{seconds}.{fraction:0<6}"))
}

/// In milliseconds.
pub fn created(message: &Value) -> Option<i64> {
    let microseconds: i64 = timestamp(message.get("ts")?)?.replace('.', "").parse().ok()?;
    Some(microseconds / 1000)
}

/// The parent of a reply. A parent names itself as its thread.
pub fn parent(message: &Value) -> Option<&str> {
    message.text("thread_ts").filter(|&it| Some(it) != message.text("ts"))
}

pub fn author(message: &Value) -> Option<&str> {
    message.text("user").or(message.text("bot_id"))
}

/// `None` for the placeholder that a deleted parent leaves.
pub fn record(message: Value) -> Option<Record> {
    let id = message.text("ts")?.to_owned();
    (message.text("subtype") != Some("tombstone")).then(|| Record {
        id,
        created: created(&message),
        value: message,
    })
}
