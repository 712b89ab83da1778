//! A change to a page's Markdown.

use super::markdown::Document;
use super::{Likeness, Sheet, children, table};
use crate::api::Api;
use crate::id::Id;
use attestor_sdk::json::Value;
use attestor_sdk::{Gap, Host};
use std::ops::Range;

/// Replacing every match, again and again, could otherwise outgrow the sandbox.
const MAX_EDITED: usize = 4 << 20;

pub struct Replacement {
    old: String,
    new: String,
    is_everywhere: bool,
}

pub enum Edit {
    Whole(String),
    Replace(Vec<Replacement>),
    Prepend(String),
    Append(String),
    InsertAfter { selection: String, content: String },
    ReplaceRange { selection: String, content: String },
}

impl Edit {
    /// Reads either server's form. Also gives the members of `details` that it took.
    pub fn parse(command: &str, details: &Value) -> Option<(Self, Vec<&'static str>)> {
        let mut taken = vec!["allow_deleting_content"];
        let mut take = |keys: &[&'static str]| {
            let (key, value) = keys.iter().find_map(|&key| Some((key, details.text(key)?)))?;
            taken.push(key);
            Some(value.to_owned())
        };
        let edit = match command {
            "replace_content" => Self::Whole(take(&["new_str"])?),
            "replace_content_range" => Self::ReplaceRange {
                selection: take(&["content_range", "selection_with_ellipsis"])?,
                content: take(&["content", "new_str"])?,
            },
            "insert_content" | "insert_content_after" => {
                let content = take(&["content", "new_str"])?;
                let selection = take(&["after", "selection_with_ellipsis"]);
                taken.push("position");
                let position = details.present("position").map(|it| it.get("type").unwrap_or(it));
                match (selection, position.map(Value::as_str)) {
                    (Some(selection), None) => Self::InsertAfter { selection, content },
                    (None, Some(Some("start"))) => Self::Prepend(content),
                    (None, None | Some(Some("end"))) => Self::Append(content),
                    _ => return None,
                }
            }
            "update_content" => {
                taken.push("content_updates");
                let replacement = |it: &Value| {
                    Some(Replacement {
                        old: it.text("old_str")?.to_owned(),
                        new: it.text("new_str")?.to_owned(),
                        is_everywhere: it.get("replace_all_matches") == Some(&Value::Bool(true)),
                    })
                };
                let all = details.items("content_updates").iter().map(replacement);
                Self::Replace(all.collect::<Option<Vec<_>>>().filter(|it| !it.is_empty())?)
            }
            _ => return None,
        };
        Some((edit, taken))
    }

    /// What the page should become. `None` if it lacks the text that the edit looks for.
    fn apply(&self, original: &str) -> Option<String> {
        match self {
            Self::Whole(content) => Some(content.clone()),
            Self::Prepend(content) => Some(format!("{content}\n{original}")),
            Self::Append(content) => Some(format!("{original}\n{content}")),
            Self::Replace(all) => all.iter().try_fold(original.to_owned(), |page, it| {
                let count = if it.is_everywhere { usize::MAX } else { 1 };
                let matches = page.matches(&it.old).take(count).count();
                let size = matches.saturating_mul(it.new.len()).saturating_add(page.len());
                (matches > 0 && size <= MAX_EDITED).then(|| page.replacen(&it.old, &it.new, count))
            }),
            Self::InsertAfter { selection, content } => {
                let (head, tail) = original.split_at_checked(select(original, selection)?.end)?;
                let (rest_of_line, tail) = tail.split_once('\n').unwrap_or((tail, ""));
                Some(format!("{head}{rest_of_line}\n{content}\n{tail}"))
            }
            Self::ReplaceRange { selection, content } => {
                let Range { start, end } = select(original, selection)?;
                Some(format!("{}{content}{}", original.get(..start)?, original.get(end..)?))
            }
        }
    }

    /// Text that is in the page afterwards, whatever it held before.
    fn last_written(&self) -> &str {
        match self {
            Self::Replace(all) => all.last().map_or("", |it| &it.new),
            Self::Whole(content)
            | Self::Prepend(content)
            | Self::Append(content)
            | Self::InsertAfter { content, .. }
            | Self::ReplaceRange { content, .. } => content,
        }
    }

    /// `original` is the page's Markdown before the call. `may_delete` lets its children go.
    pub fn compare(
        &self,
        api: Api,
        host: &mut dyn Host,
        sheet: &mut Sheet,
        page: &Id,
        (original, may_delete): (Option<&str>, bool),
    ) -> Result<(), Gap> {
        let Some(stored) = api.markdown(host, page)? else {
            sheet.unsure("content", "Notion left part of the page out of its Markdown");
            return Ok(());
        };
        let edited = original.and_then(|it| self.apply(it));
        let sent = Document::parse(edited.as_deref().unwrap_or(self.last_written()));
        let (stored, before) = (Document::parse(&stored), Document::parse(original.unwrap_or("")));
        let likeness = match (self, original.filter(|_| edited.is_some())) {
            _ if table::is_collapsed(&sent, &stored, &before) => Likeness::Different,
            (Self::Whole(_), _) => sent.compare(&stored),
            (_, Some(_)) if sent.is_like(&stored) => Likeness::Same,
            // Someone else may have edited the rest, so only this edit's own part can be a mismatch.
            (_, Some(original))
                if stored.lacks(&sent, original)
                    || (stored.is_like(&before) && stored.letters() != sent.letters()) =>
            {
                Likeness::Different
            }
            (_, Some(_)) => Likeness::Unsure("the page is not just what the edit would make of it"),
            (_, None) if stored.lacks(&sent, "") => Likeness::Different,
            (_, None) => Likeness::Unsure("no look before the call shows where the edit belongs"),
        };
        sheet.content(&sent, &stored, likeness);
        let kept = if may_delete { &sent } else { &before };
        let written = Document::parse(self.last_written());
        children::compare(api, host, sheet, [&written, &sent, kept, &stored])
    }
}

/// A selection is its text, or `its start...its end`.
pub fn select(page: &str, selection: &str) -> Option<Range<usize>> {
    let (first, last) = selection.split_once("...").unwrap_or((selection, ""));
    let start = page.find(first)?;
    let middle = start + first.len();
    Some(start..middle + page.get(middle..)?.find(last)? + last.len())
}
