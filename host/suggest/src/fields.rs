//! The fields that a write sends and its record shows.

use crate::Draft;
use crate::api::{Operation, Schema, last_placeholder};
use crate::arguments::{Arguments, is_nameable, step};
use attestor_json::words;

const MAX_DEPTH: usize = 3;

/// On an update these say which state the caller saw, and the record then has others.
const PRECONDITIONS: [&str; 7] =
    ["sha", "version", "etag", "revision", "rev", "lockversion", "updatedat"];

/// What a record may be known by, where its path does not have an id.
pub const NAMES: [&str; 6] = ["name", "username", "login", "slug", "key", "title"];

pub fn is_id(parameter: &str) -> bool {
    words(parameter)
        .last()
        .is_some_and(|it| ["id", "uuid", "gid", "number", "index"].contains(&it.as_str()))
}

pub fn compare(
    write: &Operation,
    record: Schema,
    is_update: bool,
    arguments: &Arguments,
    draft: &mut Draft,
) {
    let (held, own_name) =
        (record.properties(), last_placeholder(write.path).map(|it| it.1).filter(|_| is_update));
    let of_form = write.placed("formData").map(|it| (it.name, it.schema));
    for (name, sent) in write
        .body
        .into_iter()
        .flat_map(Schema::properties)
        .chain(of_form)
        .filter(|it| !it.1.is("readOnly"))
    {
        let Some(argument) = arguments.field(name) else { continue };
        let is_in_path =
            write.placed("path").any(|it| arguments.parameter(it.name).as_ref() == Some(&argument));
        if is_update && PRECONDITIONS.contains(&words(name).concat().as_str()) {
            draft.guess(format!("`{name}` is a precondition, and is not compared"));
        } else if !is_in_path && NAMES.contains(&name) && own_name.is_some_and(|it| !is_id(it)) {
            draft.guess(format!("`{name}` may move the record to another path"));
            draft.unchecked.push(argument);
        } else if !is_in_path || held.contains_key(name) {
            pair(&step(name), &argument, sent, held.get(name).copied(), 1, draft);
        }
    }
}

fn pair(
    field: &str,
    argument: &str,
    sent: Schema,
    held: Option<Schema>,
    depth: usize,
    draft: &mut Draft,
) {
    let mut expect = |below: &str, of_argument: &str, matcher| {
        draft.expect.push((
            format!("{field}{below}"),
            format!("{{arguments{argument}{of_argument}?}}"),
            matcher,
        ))
    };
    let Some(held) = held.filter(|it| {
        !it.is("writeOnly") && !sent.is("writeOnly") && sent.text("format") != Some("binary")
    }) else {
        return draft.unchecked.push(argument.to_owned());
    };
    let (inner, is_time) =
        (sent.properties(), [sent, held].iter().any(|it| it.text("format") == Some("date-time")));
    let items = sent.items().zip(held.items());
    if is_alike(sent, held) {
        expect("", "", is_time.then_some("instant"));
    } else if items.is_some_and(|(sent, held)| is_alike(sent, held)) {
        expect("", "", Some("set"));
    } else if let Some(key) = key_for(sent, held) {
        expect(&step(key), "", None);
        draft.guess(format!("`{}` is the stored one's `{key}`", field.trim_start_matches('.')));
    } else if let Some(key) = items.and_then(|(sent, held)| key_for(sent, held)) {
        expect(&format!("[*]{}", step(key)), "", Some("set"));
        draft.guess(format!(
            "each of `{}` is a stored one's `{key}`",
            field.trim_start_matches('.')
        ));
    } else if items.is_some_and(|(sent, held)| is_within(sent, held)) {
        expect("", "", Some("items"));
    } else if sent.kind() == "object" && held.kind() == "object" && inner.is_empty() {
        expect("", "", None);
    } else if !inner.is_empty() && held.kind() == "object" && depth < MAX_DEPTH {
        for (name, sent) in
            inner.into_iter().filter(|(name, it)| is_nameable(name) && !it.is("readOnly"))
        {
            pair(
                &(field.to_owned() + &step(name)),
                &(argument.to_owned() + &step(name)),
                sent,
                held.properties().get(name).copied(),
                depth + 1,
                draft,
            );
        }
    } else {
        draft.unchecked.push(argument.to_owned());
    }
}

fn is_alike(sent: Schema, held: Schema) -> bool {
    sent.is_scalar() && sent.kind() == held.kind()
}

/// Whether the stored object has every member of the one that is sent.
fn is_within(sent: Schema, held: Schema) -> bool {
    let (sent, held) = (sent.properties(), held.properties());
    !sent.is_empty()
        && sent.iter().all(|(name, it)| held.get(name).is_some_and(|held| is_alike(*it, *held)))
}

/// A write often names by one value what the record holds as an object.
fn key_for(sent: Schema, held: Schema) -> Option<&'static str> {
    let held = held.properties();
    let mut fitting = ["id", "login", "name"]
        .into_iter()
        .filter(|key| held.get(key).is_some_and(|it| is_alike(sent, *it)));
    fitting.next().filter(|_| fitting.next().is_none())
}
