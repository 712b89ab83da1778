//! Notion's REST API, by GET.

use crate::id::Id;
use attestor_sdk::intent::Record;
use attestor_sdk::json::Value;
use attestor_sdk::read::{self, Page};
use attestor_sdk::{Gap, Host, Request};

const VERSION: &str = "2026-03-11";

/// Three attempts at a list of this many pages stay within the host's cap on exchanges.
const MAX_PAGES: usize = 60;

#[derive(Clone, Copy)]
pub struct Api {
    pub now: i64,
}

impl Api {
    /// `None` if it is absent or is not shared with the reader: Notion does not say which.
    pub fn get(self, host: &mut dyn Host, path: &str) -> Result<Option<Value>, Gap> {
        let request = Request::get(&format!("/v1/{path}")).with_header("notion-version", VERSION);
        let response = read::send(host, request.clone(), self.now)?;
        read::answer(&request, &response, self.now)
    }

    /// A page, block, database or data source, in the trash or not.
    pub fn record(self, host: &mut dyn Host, kind: &str, id: &Id) -> Result<Option<Record>, Gap> {
        let path = format!("{kind}/{id}");
        match self.get(host, &path)? {
            Some(value) if trash_flag(&value).is_none() => {
                Err(unreadable(&path, "a partial record"))
            }
            value => Ok(value.map(record)),
        }
    }

    /// For a record that should exist already. A trashed one still reads, so a 404 shows nothing.
    pub fn shared(self, host: &mut dyn Host, kind: &str, id: &Id) -> Result<Record, Gap> {
        self.record(host, kind, id)?.ok_or_else(|| not_shared(id))
    }

    /// Every page of a list.
    pub fn list(self, host: &mut dyn Host, path: &str) -> Result<Option<Vec<Value>>, Gap> {
        let first = format!("{path}{}page_size=100", if path.contains('?') { '&' } else { '?' });
        read::pages(format_args!("GET /v1/{path}"), MAX_PAGES, |next: Option<String>| {
            let Some(page) = self.get(host, next.as_ref().unwrap_or(&first))? else {
                return Ok(Page::Absent);
            };
            let broken = || unreadable(path, "an incomplete list");
            if page.at(&["request_status", "type"]) == Some(&"incomplete".into()) {
                return Err(broken());
            }
            let items = page.get("results").and_then(Value::as_array).ok_or_else(broken)?;
            let has_more = page.get("has_more").and_then(Value::as_bool).ok_or_else(broken)?;
            let cursor =
                has_more.then(|| page.text("next_cursor").ok_or_else(broken)).transpose()?;
            let next =
                cursor.map(|cursor| format!("{first}&start_cursor={}", read::encode(cursor)));
            Ok(Page::Items(items.to_vec(), next))
        })
    }

    pub fn children(self, host: &mut dyn Host, parent: &Id) -> Result<Vec<Value>, Gap> {
        let path = format!("blocks/{parent}/children");
        let mut blocks = self.list(host, &path)?.ok_or_else(|| not_shared(parent))?;
        if blocks.iter().any(|it| it.get("type").is_none()) {
            return Err(unreadable(&path, "a partial block"));
        }
        blocks.retain(|it| !is_trashed(it));
        Ok(blocks)
    }

    /// `None` if Notion left part of the page out.
    pub fn markdown(self, host: &mut dyn Host, page: &Id) -> Result<Option<String>, Gap> {
        let path = format!("pages/{page}/markdown");
        let reply = self.get(host, &path)?.ok_or_else(|| not_shared(page))?;
        let markdown = reply.text("markdown").ok_or_else(|| unreadable(&path, "no Markdown"))?;
        let is_whole = reply.get("truncated") != Some(&Value::Bool(true))
            && reply.items("unknown_block_ids").is_empty();
        Ok(is_whole.then(|| markdown.to_owned()))
    }
}

pub fn not_shared(id: &Id) -> Gap {
    let message = format!("{id} does not exist, or is not shared with the reader's integration.");
    Gap::new("absence_unproven", message)
}

fn unreadable(path: &str, what: &str) -> Gap {
    Gap::new("unreadable_reply", format!("GET /v1/{path} answered with {what}."))
}

pub fn record(value: Value) -> Record {
    let id = Id::at(&value, "id").map(|it| it.to_string()).unwrap_or_default();
    Record { id, created: created(&value), value }
}

/// Notion keeps whole minutes.
pub fn created(value: &Value) -> Option<i64> {
    Some(value.text("created_time")?.parse::<jiff::Timestamp>().ok()?.as_millisecond())
}

fn trash_flag(value: &Value) -> Option<bool> {
    value.get("in_trash").or(value.get("archived"))?.as_bool()
}

pub fn is_trashed(value: &Value) -> bool {
    trash_flag(value) == Some(true)
}
