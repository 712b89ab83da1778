//! Notion's REST API, read only.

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
        self.ask(host, Request::get(&format!("/v1/{path}")))
    }

    fn ask(self, host: &mut dyn Host, request: Request) -> Result<Option<Value>, Gap> {
        read::ask(host, &request.with_header("notion-version", VERSION), self.now)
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

    /// For an id that may be either's. Notion answers 400 when it is asked for the wrong kind.
    pub fn page_or_database(self, host: &mut dyn Host, id: &Id) -> Result<Record, Gap> {
        self.shared(host, "pages", id).or_else(|gap| match gap.code {
            "unreadable_reply" | "absence_unproven" => self.shared(host, "databases", id),
            _ => Err(gap),
        })
    }

    pub fn comment(self, host: &mut dyn Host, id: &Id) -> Result<Option<Record>, Gap> {
        let path = format!("comments/{id}");
        match self.get(host, &path)? {
            Some(value) if value.get("parent").is_none() => {
                Err(unreadable(&path, "a partial record"))
            }
            value => Ok(value.map(record)),
        }
    }

    /// The open comments on a page or a block.
    pub fn comments(self, host: &mut dyn Host, parent: &Id) -> Result<Vec<Value>, Gap> {
        self.list(host, &format!("comments?block_id={parent}"))?.ok_or_else(|| not_shared(parent))
    }

    /// The data source that a database's rows go into, if it has just one.
    pub fn only_source(self, host: &mut dyn Host, database: &Id) -> Result<Option<Id>, Gap> {
        let database = match self.get(host, &format!("databases/{database}")) {
            // The id may be another kind's.
            Err(gap) if gap.look_again.is_none() => None,
            reply => reply?,
        };
        Ok(match database.as_ref().map(|it| it.items("data_sources")) {
            Some([only]) => Id::at(only, "id"),
            _ => None,
        })
    }

    /// The rows made at or after `since`. `None` unless the target's `read_paths` allow the query.
    pub fn rows(
        self,
        host: &mut dyn Host,
        source: &Id,
        since: i64,
    ) -> Result<Option<Vec<Value>>, Gap> {
        let path = format!("data_sources/{source}/query");
        // A whole minute, as Notion's own times are.
        let since = jiff::Timestamp::from_second(since / 60_000 * 60).unwrap_or_default();
        let bound = Value::object([("on_or_after", Value::String(since.to_string()))]);
        let filter = Value::object([("timestamp", "created_time".into()), ("created_time", bound)]);
        let rows = self.pages(host, &path, |cursor| {
            let cursor = cursor.map(|cursor| ("start_cursor", cursor.into()));
            let body = Value::object(cursor.into_iter().chain([("filter", filter.clone())]));
            Request::post(&format!("/v1/{path}"), &body)
        });
        rows.or_else(|gap| if gap.code == "request_denied" { Ok(None) } else { Err(gap) })
    }

    /// Every page of a list.
    pub fn list(self, host: &mut dyn Host, path: &str) -> Result<Option<Vec<Value>>, Gap> {
        let first = format!("{path}{}page_size=100", if path.contains('?') { '&' } else { '?' });
        self.pages(host, path, |cursor| {
            let cursor = cursor.map(|cursor| format!("&start_cursor={}", read::encode(cursor)));
            Request::get(&format!("/v1/{first}{}", cursor.unwrap_or_default()))
        })
    }

    /// `request` asks for the page at a cursor.
    fn pages(
        self,
        host: &mut dyn Host,
        path: &str,
        request: impl Fn(Option<&str>) -> Request,
    ) -> Result<Option<Vec<Value>>, Gap> {
        read::pages(format_args!("/v1/{path}"), MAX_PAGES, |cursor: Option<String>| {
            let Some(page) = self.ask(host, request(cursor.as_deref()))? else {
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
            Ok(Page::Items(items.to_vec(), cursor.map(str::to_owned)))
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

    /// The blocks of one `kind` that were made at or after `since`.
    pub fn recent_children(
        self,
        host: &mut dyn Host,
        parent: &Id,
        kind: &str,
        since: i64,
    ) -> Result<Vec<Record>, Gap> {
        let blocks = self.children(host, parent)?.into_iter();
        let blocks = blocks.filter(|block| block.text("type") == Some(kind)).map(record);
        Ok(blocks.filter(|block| block.created.is_none_or(|made| made >= since)).collect())
    }

    /// `None` if Notion left part of the page out.
    pub fn markdown(self, host: &mut dyn Host, page: &Id) -> Result<Option<String>, Gap> {
        let (markdown, is_whole) = self.shown_markdown(host, page)?;
        Ok(is_whole.then_some(markdown))
    }

    /// What Notion shows of a page, and whether that is all of it.
    pub fn shown_markdown(self, host: &mut dyn Host, page: &Id) -> Result<(String, bool), Gap> {
        let path = format!("pages/{page}/markdown");
        let reply = self.get(host, &path)?.ok_or_else(|| not_shared(page))?;
        let markdown = reply.text("markdown").ok_or_else(|| unreadable(&path, "no Markdown"))?;
        let is_whole = reply.get("truncated") != Some(&Value::Bool(true))
            && reply.items("unknown_block_ids").is_empty();
        Ok((markdown.to_owned(), is_whole))
    }
}

pub fn not_shared(id: &Id) -> Gap {
    let message = format!("{id} does not exist, or is not shared with the reader's integration.");
    Gap::new("absence_unproven", message)
}

fn unreadable(path: &str, what: &str) -> Gap {
    Gap::new("unreadable_reply", format!("/v1/{path} answered with {what}."))
}

pub fn record(value: Value) -> Record {
    let id = Id::at(&value, "id").map(|it| it.to_string()).unwrap_or_default();
    Record { id, created: created(&value), value }
}

/// Notion keeps whole minutes.
pub fn created(value: &Value) -> Option<i64> {
    read::instant(value.text("created_time")?)
}

fn trash_flag(value: &Value) -> Option<bool> {
    value.get("in_trash").or(value.get("archived"))?.as_bool()
}

pub fn is_trashed(value: &Value) -> bool {
    trash_flag(value) == Some(true)
}
