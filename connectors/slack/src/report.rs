//! What is taken from a tool's output: whether it failed, and where it says the message is.

use crate::{channel, message};
use attestor_sdk::json::Value;
use attestor_sdk::{Call, Outcome};

pub fn hides_failure(call: &Call) -> bool {
    let says_so = |output: &Value| match output.get("ok").and_then(Value::as_bool) {
        Some(ok) => !ok,
        None => output.get("error").and_then(Value::as_str).is_some_and(|it| !it.is_empty()),
    };
    call.outcome() == Some(Outcome::Success) && call.output.as_ref().is_some_and(says_so)
}

pub fn timestamp(call: &Call) -> Option<String> {
    let output = call.output.as_ref()?;
    let Some(text) = output.as_str() else {
        let paths: [&[&str]; 3] = [&["ts"], &["message_context", "message_ts"], &["message", "ts"]];
        return paths.iter().find_map(|path| message::timestamp(output.at(path)?));
    };
    let found = if text.starts_with("MsgID,") {
        text.lines().nth(1)?.split(',').next()?
    } else {
        text.rsplit_once("(ts=")?.1.split_once(')')?.0
    };
    message::timestamp(&found.into())
}

pub fn channel(call: &Call) -> Option<&str> {
    let output = call.output.as_ref()?;
    let found = match output.as_str() {
        Some(text) => text.split_once(" channel ")?.1.split_whitespace().next(),
        None => output.get("channel").or(output.at(&["message_context", "channel_id"]))?.as_str(),
    };
    found.filter(|it| channel::is_id(it, channel::KINDS))
}
