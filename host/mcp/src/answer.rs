//! What a tool call and its final answer say.

use crate::message::Members;
use attestor_json::{Object, Value};

/// A larger output is passed on, and not recorded.
const MAX_OUTPUT_BYTES: usize = 4 << 20;

pub struct ToolCall {
    pub name: String,
    pub arguments: Value,
    pub client: Option<String>,
    /// From W3C trace context.
    pub trace: Option<String>,
    /// The server lists the tool with `readOnlyHint`.
    pub is_said_to_read: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Success,
    Failure,
    /// Turned away before anything ran.
    Refused,
    Unknown,
}

pub struct Answer {
    pub outcome: Outcome,
    pub output: Option<Value>,
    pub output_schema: Option<Value>,
    /// Its name and version.
    pub server: Option<String>,
}

/// The client's own credentials, which must not be recorded even if a tool echoes them.
#[derive(Clone, Default)]
pub(crate) struct Secret(pub Vec<String>);

impl Secret {
    /// JSON is respelled first, since an escape would hide a credential.
    fn scrub(&self, text: &str) -> String {
        let respelled = (!self.0.is_empty()).then(|| attestor_json::parse(text).ok()).flatten();
        let text = respelled.map_or_else(|| text.to_owned(), |it| it.to_string());
        self.0.iter().fold(text, |text, secret| {
            let in_nested_json = [r"\/", r"\\/"].map(|slash| secret.replace('/', slash));
            in_nested_json
                .iter()
                .chain([secret])
                .fold(text, |text, it| text.replace(it, "[redacted]"))
        })
    }
}

impl ToolCall {
    /// Refuses whatever the server could read otherwise than the auditor does.
    pub(crate) fn read(request: &Members, secret: &Secret) -> Result<Self, String> {
        let params = request.object("params").ok_or("it has no `params`")?;
        let is_plain = |object: &Members, key| {
            object
                .readings(key)
                .map(|it| Some(it).filter(|it| *it != "null"))
                .eq(object.readings(key).take(1).map(|_| object.get(key)))
        };
        if !(is_plain(request, "method")
            && is_plain(request, "params")
            && is_plain(&params, "name")
            && is_plain(&params, "arguments"))
        {
            return Err("a key is given twice, or in another letter case".to_owned());
        }
        let arguments =
            params.get("arguments").map(|it| attestor_json::parse(&secret.scrub(it))).transpose();
        let meta = params.object("_meta").unwrap_or_default();
        Ok(Self {
            name: params.text("name").ok_or("it names no tool")?,
            arguments: arguments
                .map_err(|error| format!("its arguments cannot be read: {}", error.message))?
                .unwrap_or(Value::Object(Object::new())),
            client: meta
                .object("io.modelcontextprotocol/clientInfo")
                .and_then(|it| it.text("name")),
            is_said_to_read: false,
            trace: meta.text("traceparent").and_then(|it| it.split('-').nth(1).map(str::to_owned)),
        })
    }
}

impl Answer {
    /// For a call that the server never answered. `why` is the proxy's own account.
    pub(crate) fn missing(outcome: Outcome, why: &str) -> Self {
        let output = Value::object([("proxy", why.into())]);
        Self { outcome, output: Some(output), output_schema: None, server: None }
    }

    /// `holder` has the `result` or the `error`.
    pub(crate) fn read(holder: &Members, secret: &Secret) -> Self {
        let result = holder.object("result");
        let (outcome, output) = match (holder.object("error"), &result) {
            (Some(error), _) => {
                // Invalid parameters are not among these: servers also say that of a result that breaks its schema.
                let was_refused = matches!(error.get("code"), Some("-32700" | "-32600" | "-32601"));
                (
                    if was_refused { Outcome::Refused } else { Outcome::Failure },
                    Some(error.to_string()),
                )
            }
            (None, Some(result)) => {
                let failed = result.get("isError").is_some_and(|it| it != "false");
                (
                    if failed { Outcome::Failure } else { Outcome::Success },
                    result.get("structuredContent").map(str::to_owned).or_else(|| text_of(result)),
                )
            }
            (None, None) => (Outcome::Unknown, None),
        };
        let output = output.filter(|it| it.len() <= MAX_OUTPUT_BYTES).map(|it| secret.scrub(&it));
        let server =
            result.and_then(|it| it.object("_meta")?.object("io.modelcontextprotocol/serverInfo"));
        Self {
            outcome,
            output: output.map(|it| attestor_json::parse(&it).unwrap_or(Value::String(it))),
            output_schema: None,
            server: server.as_ref().and_then(name_and_version),
        }
    }
}

fn text_of(result: &Members) -> Option<String> {
    // Text that was cut inside a character is kept in its escaped form.
    let text = |block: &Members| {
        block.text("text").or_else(|| block.get("text").map(|it| it.trim_matches('"').to_owned()))
    };
    let texts: Vec<_> = result.objects("content").iter().filter_map(text).collect();
    let is_json = |text: &&String| attestor_json::parse(text).is_ok();
    texts.first().filter(is_json).cloned().or_else(|| (!texts.is_empty()).then(|| texts.join("\n")))
}

pub(crate) fn name_and_version(implementation: &Members) -> Option<String> {
    Some(
        format!(
            "{} {}",
            implementation.text("name")?,
            implementation.text("version").unwrap_or_default()
        )
        .trim()
        .to_owned(),
    )
}
