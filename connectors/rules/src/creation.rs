//! A create that only the tool's answer locates has no before-look, so the ledger tells whether its record is new.

use crate::query::as_text;
use crate::rule::Rule;
use crate::source::Source;
use attestor_json::words;
use attestor_sdk::expect::Expected;
use attestor_sdk::matcher::Matcher;
use attestor_sdk::{Call, Found, Gap, Host, Observation, Order, OtherAction, Outcome};

const CREATING: &[&str] =
    &["create", "add", "new", "insert", "make", "place", "post", "send", "submit", "register"];
const CHANGING: &[&str] = &[
    "update", "upsert", "edit", "set", "patch", "put", "save", "sync", "ensure", "modify",
    "change", "replace", "get", "find",
];

/// What is found in place of a match, if another action has shown the same record to be there already.
pub fn named_before(
    rule: &Rule,
    call: &Call,
    name: &str,
    host: &mut dyn Host,
) -> Result<Option<Observation>, Gap> {
    let creates = rule.creates.or_else(|| seems_to_create(rule, call));
    let locator = rule.locator(call);
    let Some(locator) = locator.filter(|_| creates != Some(false) && !rule.absent) else {
        return Ok(None);
    };
    let has = |action: &OtherAction, code| action.codes.iter().any(|it| it == code);
    let others = host.actions_on(&locator);
    // A record that was deleted may have left its id free.
    let mut since_deleted = others
        .iter()
        .filter(|it| it.order != Order::Later)
        .take_while(|it| !has(it, "record_gone"));
    let Some(first) = since_deleted.find(|it| {
        it.outcome == Some(Outcome::Success)
            && has(it, "record_matches")
            && it.verb == call.action.verb
    }) else {
        return Ok(None);
    };
    let message = format!("{name} is not new: the action `{}` had named it already", first.id);
    if creates.is_none() {
        let message = message + ", and the rule does not say whether this verb `creates`.";
        return Err(Gap::new("record_preexisted", message));
    }
    Ok(Some(Observation::found(Found::Other, "record_preexisted", message + ".")))
}

/// Whether the verb adds something that the rule knows by its content alone, so that an older one fits too.
pub fn may_add_twin(rule: &Rule, call: &Call, expected: &[Expected]) -> bool {
    let words = words(&call.action.verb);
    let adds = has_any(&words, CREATING) || has_any(&words, &["append"]);
    let is_by_content = |it: &Expected| {
        it.matcher == Matcher::Contains || it.field.steps().iter().any(|step| step == "-1")
    };
    rule.creates.is_none()
        && !rule.absent
        && adds
        && !has_any(&words, CHANGING)
        && (expected.iter().any(is_by_content)
            || rule.source.as_ref().is_some_and(Source::is_in_list))
}

fn has_any(words: &[String], list: &[&str]) -> bool {
    words.iter().any(|it| list.contains(&it.as_str()))
}

/// `None` if neither the rule's path nor the verb's name tells.
fn seems_to_create(rule: &Rule, call: &Call) -> Option<bool> {
    let Some(source) = rule.source.as_ref().filter(|it| it.is_named_by_tool()) else {
        return Some(false);
    };
    let mut words = words(&call.action.verb);
    // `add_tag_to_order` answers with the order.
    if words.iter().any(|it| it == "to") {
        words.retain(|it| it != "add");
    }
    let mut requested = Vec::new();
    call.arguments.walk(&mut |it| requested.push(as_text(it)));
    // A quantity may equal an id by chance, so the arguments speak only where the verb does not.
    let names_it = || source.names(&rule.scope(call)).iter().all(|it| requested.contains(it));
    match (has_any(&words, CREATING), has_any(&words, CHANGING)) {
        (_, true) => Some(false),
        (true, false) => Some(true),
        (false, false) => names_it().then_some(false),
    }
}
