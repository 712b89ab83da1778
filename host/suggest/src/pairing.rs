//! Finds the GET that shows a write.

use crate::api::{Operation, Schema, last_placeholder, placeholders};
use crate::arguments::{Arguments, step};
use crate::{Draft, fields};
use attestor_json::words;
use std::collections::HashMap;
use toml_edit::InlineTable;

/// The members in which APIs wrap their one record.
const ENVELOPES: [&str; 3] = ["data", "result", "record"];

pub struct Reads<'a, 'b> {
    /// Those that need no query, by their paths with the placeholders' names left out.
    by_shape: HashMap<String, &'a Operation<'b>>,
}

fn shape(path: &str) -> String {
    placeholders(path).iter().fold(path.trim_end_matches('/').to_owned(), |path, name| {
        path.replace(&format!("{{{name}}}"), "{}")
    })
}

/// The record in a reply, and the steps to it.
fn unwrapped(reply: Schema<'_>) -> Option<(String, Schema<'_>)> {
    let members = reply.properties();
    let inner = ENVELOPES.into_iter().find_map(|key| {
        Some((step(key), *members.get(key).filter(|it| !it.properties().is_empty())?))
    });
    inner
        .filter(|_| !members.contains_key("id"))
        .or((!members.is_empty()).then_some((String::new(), reply)))
}

impl<'a, 'b> Reads<'a, 'b> {
    pub fn of(all: &'a [Operation<'b>]) -> Self {
        let plain = all
            .iter()
            .filter(|it| it.method == "GET" && !it.placed("query").any(|it| it.is_required));
        Self { by_shape: plain.map(|it| (shape(it.path), it)).collect() }
    }

    fn at(&self, path: &str) -> Option<&'a Operation<'b>> {
        self.by_shape.get(&shape(path)).copied()
    }

    fn record_at(&self, path: &str) -> Option<(&'a Operation<'b>, String, Schema<'b>)> {
        let read = self.at(path)?;
        unwrapped(read.reply?).map(|(steps, record)| (read, steps, record))
    }

    /// The error says why there is no rule.
    pub fn pair(
        &self,
        write: &Operation,
        arguments: &Arguments,
        draft: &mut Draft,
    ) -> Result<(), String> {
        let template = |path: &str| {
            placeholders(path).into_iter().try_fold(path.to_owned(), |path, name| {
                let argument = arguments
                    .parameter(name)
                    .ok_or(format!("the tool has no argument `{name}`"))?;
                Ok::<_, String>(
                    path.replace(&format!("{{{name}}}"), &format!("{{arguments{argument}}}")),
                )
            })
        };
        let (path, is_item) = (template(write.path)?, last_placeholder(write.path).is_some());
        let is_update = write.method != "POST" || is_item;
        let (steps, record) = if is_update {
            let (_, steps, record) =
                self.record_at(write.path).ok_or("no GET of its path answers with a record")?;
            draft.set("get", path);
            (steps, record)
        } else {
            self.locate_new(write, &path, draft)?
        };
        if !steps.is_empty() {
            draft.set("record", steps.trim_start_matches('.'));
        }
        // Its container shows that "not found" is no lack of rights.
        let mut above = std::iter::successors(Some(write.path.trim_end_matches('/')), |it| {
            Some(it.rsplit_once('/')?.0)
        })
        .skip(usize::from(is_update));
        match above.find_map(|path| Some((path, self.at(path).filter(|it| it.reply.is_some())?))) {
            Some((path, read)) => draft.set(
                "container",
                template(path)? + if read.path.ends_with('/') { "/" } else { "" },
            ),
            None if write.method == "DELETE" => draft
                .notes
                .push("It has no container, so only a before-look lets it pass.".to_owned()),
            None => {}
        }
        draft.unchecked.extend(
            write
                .placed("query")
                .filter_map(|it| arguments.parameter(it.name))
                .chain(arguments.strangers(write)),
        );
        if write.method == "DELETE" {
            draft.set("absent", true);
            draft.unchecked.extend(
                write
                    .body
                    .into_iter()
                    .flat_map(|it| it.properties().into_keys())
                    .filter_map(|it| arguments.field(it)),
            );
            return is_item
                .then_some(())
                .ok_or("what it deletes is no record with a path of its own".to_owned());
        }
        fields::compare(write, record, is_update, arguments, draft);
        let only_adds = write.method == "PUT" && is_item && write.body.is_none();
        if draft.expect.is_empty() && !only_adds {
            return Err("it sends no field that the record shows".to_owned());
        }
        Ok(())
    }

    /// By its own path, or else in the list that it joins.
    fn locate_new(
        &self,
        write: &Operation,
        path: &str,
        draft: &mut Draft,
    ) -> Result<(String, Schema<'b>), String> {
        let (output, made) =
            write.reply.and_then(unwrapped).ok_or("its answer does not name a new record")?;
        let has = |key: &&str| made.properties().get(key).is_some_and(|it| it.is_scalar());
        // A short answer has only some of the record's fields.
        let is_of = |record: Schema| {
            made.properties().keys().filter(|key| record.properties().contains_key(*key)).count()
                * 2
                > made.properties().len()
        };
        let below = self
            .record_at(&format!("{}/{{}}", write.path.trim_end_matches('/')))
            .filter(|it| is_of(it.2));
        if let Some((read, steps, record)) = below
            && let Some((_, name)) = last_placeholder(read.path)
        {
            let likely: &[&str] = match words(name).last().map(String::as_str) {
                Some("number" | "index") => &["number"],
                _ if fields::is_id(name) => &["id"],
                _ => &fields::NAMES,
            };
            if let Some(key) = [name].iter().chain(likely).copied().find(has) {
                if key != name {
                    draft.guess(format!("`{name}` in {} is the answer's `{key}`", read.path));
                }
                draft.set(
                    "get",
                    format!(
                        "{}/{{output{output}{}}}{}",
                        path.trim_end_matches('/'),
                        step(key),
                        if read.path.ends_with('/') { "/" } else { "" }
                    ),
                );
                draft.set("creates", true);
                return Ok((steps, record));
            }
        }
        let unseen = "no GET shows the record that it makes";
        let list = self.at(write.path).ok_or(unseen)?;
        let record = list
            .reply
            .and_then(Schema::items)
            .filter(|it| is_of(*it) && has(&"id"))
            .ok_or(unseen)?;
        draft.set("get", path);
        draft.set("find", InlineTable::from_iter([("id", format!("{{output{output}.id}}"))]));
        draft.set("creates", true);
        let mut query = list.placed("query").peekable();
        if query.peek().is_none() {
            draft.set("pages", "one");
        } else if let Some(page) = query.find(|it| it.name == "page") {
            draft.set("pages", InlineTable::from_iter([("number", page.name)]));
            draft.guess("`page` counts from 1".to_owned());
        }
        if list.placed("query").any(|it| it.schema.get("enum").is_some()) {
            draft.set("on_not_found", "gap");
            draft.guess(
                "the list may leave some records out unless it is asked for them".to_owned(),
            );
        }
        Ok((String::new(), record))
    }
}
