//! An MCP server's tools, and the operations that they stand for.

use crate::api::{Operation, Schema};
use anyhow::{Context, Result, bail};
use attestor_json::words;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

/// A server that `npx` starts may have to be fetched first.
const PATIENCE: Duration = Duration::from_secs(120);
const MAX_PAGES: u32 = 100;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tool {
    pub name: String,
    #[serde(default)]
    input_schema: Value,
    #[serde(default)]
    annotations: Value,
}

impl Tool {
    /// Takes the whole response, its result, or the list alone.
    pub fn parse_list(json: &str) -> Result<Vec<Self>> {
        let value: Value = serde_json::from_str(json)?;
        let list =
            ["/result/tools", "/tools"].iter().find_map(|at| value.pointer(at)).unwrap_or(&value);
        Vec::deserialize(list).context("it is no list of tools")
    }

    pub fn ask(program: &OsStr, arguments: &[OsString]) -> Result<Vec<Self>> {
        let mut server = Command::new(program)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let tools = list(&mut server);
        server.kill().and_then(|()| server.wait()).ok();
        tools
    }

    pub(crate) fn is_said_to_read(&self) -> bool {
        self.annotations.get("readOnlyHint") == Some(&Value::Bool(true))
    }

    pub(crate) fn input(&self) -> Schema<'_> {
        Schema::new(&self.input_schema, &self.input_schema)
    }

    /// The one operation of that name, and whether that takes a guess.
    pub(crate) fn operation<'a, 'b>(
        &self,
        all: &'a [Operation<'b>],
    ) -> Option<(&'a Operation<'b>, bool)> {
        let own = words(&self.name);
        let only = |fits: &dyn Fn(Vec<String>) -> bool| match Vec::from_iter(
            all.iter().filter(|it| fits(words(&it.id))),
        )[..]
        {
            [only] => Some(only),
            _ => None,
        };
        let guessed = || {
            let after_prefix = only(&|id| own.get(1..) == Some(&id));
            after_prefix
                .or_else(|| only(&|id| BTreeSet::from_iter(&id) == BTreeSet::from_iter(&own)))
        };
        only(&|id| id.concat() == own.concat())
            .map(|it| (it, false))
            .or_else(|| Some((guessed()?, true)))
    }
}

fn list(server: &mut Child) -> Result<Vec<Tool>> {
    let (mut input, output) =
        server.stdin.take().zip(server.stdout.take()).context("it has no pipes")?;
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(output).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    let mut ask = |first: &str, id: u32, method: &str, params: Value| {
        answer_to(
            &mut input,
            &lines,
            first,
            json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}),
        )
    };
    let client = json!({"name": "attestor", "version": env!("CARGO_PKG_VERSION")});
    ask(
        "",
        0,
        "initialize",
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}),
    )?;
    let (mut tools, mut params) = (Vec::new(), json!({}));
    for page in 1..=MAX_PAGES {
        let first = if page == 1 {
            "{\"jsonrpc\": \"2.0\", \"method\": \"notifications/initialized\"}\n"
        } else {
            ""
        };
        let result = ask(first, page, "tools/list", params)?;
        tools.extend(Tool::parse_list(&result.to_string())?);
        let Some(cursor) = result.get("nextCursor").filter(|it| !it.is_null()) else {
            return Ok(tools);
        };
        params = json!({"cursor": cursor});
    }
    bail!("its list of tools has over {MAX_PAGES} pages")
}

/// `first` is sent ahead of the request.
fn answer_to(
    input: &mut impl Write,
    lines: &mpsc::Receiver<String>,
    first: &str,
    request: Value,
) -> Result<Value> {
    writeln!(input, "{first}{request}").context("it has ended")?;
    loop {
        let line = lines.recv_timeout(PATIENCE).ok().context("it gave no list of tools")?;
        let message: Value = serde_json::from_str(&line).unwrap_or_default();
        if message.get("id") == request.get("id") && message.get("method").is_none() {
            return message
                .get("result")
                .cloned()
                .with_context(|| format!("it answered {line:.300}"));
        }
    }
}
