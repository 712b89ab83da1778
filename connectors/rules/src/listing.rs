//! Reads a list, page by page.

use crate::query::{NextPage, Query, Reply, as_text, number};
use crate::rule::path;
use crate::shape;
use attestor_sdk::json::{FieldError, Fields, Value};
use attestor_sdk::path::FieldPath;
use attestor_sdk::read::{self, Page};
use attestor_sdk::template::Scope;
use attestor_sdk::{Gap, Host, shorten};

const MAX_PAGES: usize = 50;

pub const KEYS: &[&str] = &["items", "pages"];

pub struct Listing {
    items: FieldPath,
    /// Without it, a `Link` header is followed, and a list that has none may still go on.
    pages: Option<Pages>,
}

enum Pages {
    /// Until a reply has no `Link` to a next one.
    Linked,
    Numbered(String),
    Offset(String),
    /// Where the reply has its cursor, and the parameter that takes it. With none, the cursor is a URL.
    Cursor(FieldPath, Option<String>),
}

pub struct Items {
    pub all: Vec<Value>,
    is_whole: bool,
    name: String,
}

impl Items {
    pub fn require_whole(&self) -> Result<(), Gap> {
        let message = || {
            format!("{} may have more pages; the rule's `pages` says how to read them.", self.name)
        };
        self.is_whole.then_some(()).ok_or_else(|| Gap::new("absence_unproven", message()))
    }
}

impl Listing {
    pub fn read(with: &Fields) -> Result<Self, FieldError> {
        let pages = match with.get("pages") {
            Some(Value::Object(_)) => with.object("pages")?.map(Pages::read).transpose()?,
            _ => with.choice("pages", &[("one", ()), ("link", ())])?.map(|()| Pages::Linked),
        };
        Ok(Self { items: path(with, "items")?.unwrap_or_default(), pages })
    }

    /// Stops at the first page with an item that `is_sought`.
    pub fn items(
        &self,
        query: &Query,
        scope: &Scope,
        now: i64,
        host: &mut dyn Host,
        is_sought: impl Fn(&Value) -> bool,
    ) -> Result<Items, Gap> {
        let name = shorten(&query.name(scope)?, 200);
        let (mut is_whole, mut pages, mut count, mut previous) = (self.pages.is_some(), 0, 0, None);
        let all = read::pages(&name, MAX_PAGES, |next_page: Option<NextPage>| {
            let Reply { value: Some(reply), link, .. } =
                query.ask(scope, next_page.as_ref(), now, host)?
            else {
                return Ok(Page::Absent);
            };
            if shape::tells_of_error(&reply) {
                return Err(Gap::new(
                    "unreadable_reply",
                    format!("{name} was read, but the reply tells of an error."),
                ));
            }
            let not_a_list = || {
                Gap::new(
                    "unreadable_reply",
                    format!("{name} has no list where the rule's `items` says."),
                )
            };
            let items = self
                .items
                .select(&reply)
                .and_then(|it| Some(it.as_array()?.to_vec()))
                .ok_or_else(not_a_list)?;
            if !items.is_empty() && previous.replace(items.clone()).as_ref() == Some(&items) {
                return Err(Gap::new(
                    "unreadable_reply",
                    format!("{name} gave one page twice; check the rule's `pages`."),
                ));
            }
            (pages, count) = (pages + 1, count + items.len());
            is_whole |= link.is_some() || count == 0;
            let next = match &self.pages {
                _ if items.iter().any(&is_sought) => None,
                None | Some(Pages::Linked) => link.map(NextPage::WholeQuery),
                Some(Pages::Numbered(_) | Pages::Offset(_)) if items.is_empty() => None,
                Some(Pages::Numbered(key)) => {
                    Some(NextPage::Parameter(key.clone(), number(pages + 1)))
                }
                Some(Pages::Offset(key)) => Some(NextPage::Parameter(key.clone(), number(count))),
                Some(Pages::Cursor(at, key)) => {
                    if pages == 1
                        && at.find(&reply).is_none()
                        && let Some(other) = cursor_name(&reply)
                    {
                        let message = format!(
                            "{name} has `{}` and no `{at}`; check the rule's `pages`.",
                            shorten(other, 60)
                        );
                        return Err(Gap::new("unreadable_reply", message));
                    }
                    after(at.find(&reply), key.as_ref())
                }
            };
            Ok(Page::Items(items, next))
        })?;
        let all = all.ok_or_else(|| {
            Gap::new("absence_unproven", format!("The list {name} was not found."))
        })?;
        Ok(Items { all, is_whole, name })
    }
}

/// A member that seems to lead to more items. Many services leave their cursor out of a last page.
fn cursor_name(reply: &Value) -> Option<&str> {
    reply.as_object()?.iter().find_map(|(key, value)| {
        let has_any = |words: &[&str]| words.iter().any(|it| key.to_lowercase().contains(it));
        let is_set = !["null", "false", "", "0"].contains(&as_text(value).as_str());
        let leads_on =
            has_any(&["next", "cursor", "token", "after", "more"]) && !has_any(&["sync"]);
        cursor_name(value).or((is_set && leads_on).then_some(key))
    })
}

fn after(cursor: Option<&Value>, parameter: Option<&String>) -> Option<NextPage> {
    let cursor = cursor.filter(|it| **it != Value::Null && it.as_str() != Some(""))?;
    Some(match parameter {
        Some(name) => NextPage::Parameter(name.clone(), cursor.clone()),
        None => {
            NextPage::WholeQuery(as_text(cursor).split_once('?').unwrap_or_default().1.to_owned())
        }
    })
}

impl Pages {
    fn read(pages: Fields) -> Result<Self, FieldError> {
        let pages = pages.only(&["number", "offset", "cursor", "parameter"])?;
        let text = |key| Ok::<_, FieldError>(pages.text(key)?.map(str::to_owned));
        match (text("number")?, text("offset")?, path(&pages, "cursor")?, text("parameter")?) {
            (Some(name), None, None, None) => Ok(Self::Numbered(name)),
            (None, Some(name), None, None) => Ok(Self::Offset(name)),
            (None, None, Some(at), name) => Ok(Self::Cursor(at, name)),
            _ => Err(pages
                .error("cursor", "give `number`, or `offset`, or a `cursor` with its `parameter`")),
        }
    }
}
