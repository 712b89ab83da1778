//! What services and agents write: markup, headers, messages and descriptions of APIs.

use attestor_sdk::{Request, Response, read};
use attestor_suggest::{Api, Tool, suggest};
use std::time::Duration;

/// The first line is an id, a selection, a duration and a header. The rest is a page.
pub fn texts(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (line, page) = text.split_once('\n').unwrap_or((&text, ""));
    attestor_connector_notion::fuzzing::texts(line, page);
    attestor_connector_slack::fuzzing::texts(page);

    if let Some(span) = attestor_json::parse_duration(line) {
        assert!(span <= Duration::from_secs(100 * 366 * 86_400));
        assert_eq!(attestor_json::parse_duration(&format!("{}ms", span.as_millis())), Some(span));
    }
    let headers = [("link", line), ("retry-after", line), ("date", page)];
    let headers = headers.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let response = Response { status: 429, headers, body: Vec::new() };
    assert!(read::next_query(&response).is_none_or(|query| line.contains(&query)));
    // This reads `Retry-After`.
    assert!(read::answer(&Request::get("/"), &response, 0).is_err());
}

/// The input is taken as MCP's messages, and as an OpenAPI description that may list `tools` too.
pub fn messages(input: &[u8]) {
    attestor_mcp::fuzzing::messages(input);
    let text = String::from_utf8_lossy(input);
    let Ok(api) = Api::parse(&text, true) else { return };
    let found = suggest(&api, Tool::parse_list(&text).ok().as_deref(), "api");
    let rules = found.toml.parse::<toml_edit::DocumentMut>().map(|file| {
        file.get("rules").and_then(|it| it.as_array_of_tables()).map_or(0, |it| it.len())
    });
    assert_eq!(rules, Ok(found.writes.len() + found.reads.len()), "{}", found.toml);
}
