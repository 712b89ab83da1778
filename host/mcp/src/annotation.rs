//! Puts an annotation where the model will see it. Some clients show it only `content`, and others only
//! `structuredContent`, which they first hold against the tool's output schema.

use crate::message::{Members, items};
use attestor_json::Value as Schema;
use serde_json::{Value, json};

/// The member of `structuredContent` that carries the line where no text can.
const MEMBER: &str = "attestor";

/// The names of members that hold prose, which a line can follow.
const PROSE: [&str; 7] = ["content", "message", "result", "text", "output", "summary", "detail"];

/// What a final result gains.
#[derive(Clone)]
pub struct Annotation {
    /// Goes into `_meta`, under `attestor`.
    pub meta: Value,
    /// For the agent.
    pub line: Option<String>,
    /// Whether the line must get through even where that takes more: into a JSON-RPC error, or by `isError`.
    pub is_urgent: bool,
    /// The result is data that was read, so only an urgent line is put inside it.
    pub is_of_a_read: bool,
}

/// What is known of how a result will be read.
#[derive(Default)]
pub(crate) struct Reader {
    pub output_schema: Option<Schema>,
    pub client: Option<String>,
}

impl Reader {
    /// Given an output schema of the caller's own, it drops all that is not in that, unless the result is an
    /// error. It hands an error on to the model whole, and does not ask for a retry.
    fn drops_unknown_members(&self) -> bool {
        self.client.as_deref().is_some_and(|it| it.starts_with("ai-sdk"))
    }

    fn takes_any_text(&self, name: &str) -> bool {
        self.output_schema.as_ref().is_none_or(|it| is_plain(it) && has_free_text(it, name))
    }

    fn takes_the_member(&self) -> bool {
        self.output_schema.as_ref().is_none_or(is_plain)
    }
}

impl Annotation {
    /// `None` if the response passes as it is.
    pub(crate) fn added_to(
        &self,
        response: &Members,
        is_task: bool,
        reader: &Reader,
    ) -> Option<Members> {
        if let Some(error) = response.object("error") {
            let line = self.line.as_ref().filter(|_| self.is_urgent)?;
            let message = followed_by(&error.text("message").unwrap_or_default(), line);
            return Some(response.clone().with("error", error.with("message", message)));
        }
        let mut result = response.object("result")?;
        if is_task {
            return Some(response.clone().with("result", self.added_to(&result, false, reader)?));
        }
        if let Some(line) = &self.line {
            let block = json!({"type": "text", "text": line}).to_string();
            let mut blocks = items(result.get("content").unwrap_or_default()).unwrap_or_default();
            blocks.push(&block);
            let content = format!("[{}]", blocks.join(","));
            result = result.with("content", content);
            if self.is_urgent || !self.is_of_a_read {
                result = self.in_structured_content(result, line, reader);
            }
        }
        // A server's own `attestor` member is replaced, so that it cannot speak for the proxy.
        let meta = result.object("_meta").unwrap_or_default().with(MEMBER, &self.meta);
        Some(response.clone().with("result", result.with("_meta", meta)))
    }

    /// `isError` is the last resort, since some clients answer it by telling the model to try again.
    fn in_structured_content(&self, result: Members, line: &str, reader: &Reader) -> Members {
        const KEY: &str = "structuredContent";
        let is_urgent =
            self.is_urgent && self.meta.get("verdict").is_some_and(|it| it != "VERIFIED");
        let as_error =
            |result: Members| if is_urgent { result.with("isError", true) } else { result };
        let structured = result.object(KEY);
        let prose = PROSE
            .into_iter()
            .filter(|name| reader.takes_any_text(name))
            .find_map(|name| Some((name, structured.as_ref()?.text(name)?)));
        let result = match (structured, prose, result.get(KEY)) {
            (Some(structured), Some((name, text)), _) => {
                return result.with(KEY, structured.with(name, followed_by(&text, line)));
            }
            (Some(structured), None, _) if reader.takes_the_member() => {
                result.with(KEY, structured.with(MEMBER, Value::from(line)))
            }
            (_, _, None) => result,
            _ if is_urgent => return as_error(result.with(KEY, json!({MEMBER: line}))),
            _ => result,
        };
        if reader.drops_unknown_members() { as_error(result) } else { result }
    }
}

/// A `tools/list` response in which each closed output schema has room for the line. `None` if all had.
pub(crate) fn with_room_for_annotations(response: &Members) -> Option<Members> {
    let result = response.object("result")?;
    let widened = |tool: &str| {
        let tool = Members::parse(tool)?;
        let schema = attestor_json::parse(tool.get("outputSchema")?).ok()?;
        let is_closed = ["additionalProperties", "unevaluatedProperties"].iter().any(|key| {
            schema.get(key).is_some_and(|it| {
                *it != Schema::Bool(true) && it.as_object().is_none_or(|it| !it.is_empty())
            })
        });
        let is_required = |name: &str| schema.items("required").contains(&name.into());
        let has_prose = PROSE.iter().any(|name| is_required(name) && has_free_text(&schema, name));
        let written =
            tool.object("outputSchema").filter(|_| is_plain(&schema) && is_closed && !has_prose)?;
        let member = json!({"type": "string", "description": "What Attestor found when it checked this result."});
        let properties = written.object("properties").unwrap_or_default().with(MEMBER, member);
        Some(tool.with("outputSchema", written.with("properties", properties)).to_string())
    };
    let listed = items(result.get("tools")?)?;
    let tools: Vec<_> =
        listed.iter().map(|&it| widened(it).unwrap_or_else(|| it.to_owned())).collect();
    (tools != listed).then(|| {
        response
            .clone()
            .with("result", result.clone().with("tools", format!("[{}]", tools.join(","))))
    })
}

fn followed_by(text: &str, line: &str) -> Value {
    Value::from(format!("{text}\n{line}"))
}

/// Whether its `properties` are all that it says of an object's members.
fn is_plain(schema: &Schema) -> bool {
    let others =
        "$ref allOf anyOf oneOf not if const enum maxProperties propertyNames patternProperties";
    others.split(' ').all(|key| schema.get(key).is_none())
}

fn has_free_text(schema: &Schema, name: &str) -> bool {
    let property = schema.at(&["properties", name]).filter(|it| it.text("type") == Some("string"));
    property.and_then(Schema::as_object).is_some_and(|it| {
        it.keys().all(|key| ["type", "title", "description", "default"].contains(&key.as_str()))
    })
}
