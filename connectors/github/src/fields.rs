//! Reads values out of arguments and records, and compares text as GitHub stores it.

use attestor_sdk::intent::Comparison;
use attestor_sdk::json::Value;
use attestor_sdk::{Gap, read};

/// As each of the two servers spells them.
pub const PULL_NUMBER: [&str; 2] = ["pullNumber", "pull_number"];
pub const EXPECTED_HEAD: [&str; 2] = ["expectedHeadSha", "expected_head_sha"];

/// An argument that cannot be empty, so that the servers take an empty one as left out.
pub fn argument<'a>(arguments: &'a Value, key: &str) -> Option<&'a str> {
    arguments.text(key).filter(|it| !it.is_empty())
}

/// github-mcp-server gives ids as strings, and takes numbers as strings.
pub fn number(value: Option<&Value>) -> Option<u64> {
    value?.as_u64().or_else(|| value?.as_str()?.parse().ok())
}

pub fn pull_number(arguments: &Value) -> Option<u64> {
    number(PULL_NUMBER.iter().find_map(|key| arguments.get(key)))
}

pub fn time(value: &Value, key: &str) -> Option<i64> {
    read::instant(value.text(key)?)
}

pub fn is_same_name(one: &str, other: &str) -> bool {
    one.trim().to_lowercase() == other.trim().to_lowercase()
}

/// Forgives outer white space, CRLF for LF, and null for nothing.
pub fn is_same_prose(arguments: &Value, record: &Value, key: &str) -> bool {
    let plain = |it: &Value| it.text(key).unwrap_or_default().trim().replace("\r\n", "\n");
    plain(arguments) == plain(record)
}

/// A commit message without the blank lines and the white space that git may tidy away.
pub fn tidy(message: &str) -> String {
    let lines = message.trim().lines().map(str::trim_end).filter(|it| !it.is_empty());
    lines.collect::<Vec<_>>().join("\n")
}

pub fn not_comparable(message: impl Into<String>) -> Gap {
    Gap::new("not_comparable", message)
}

/// One call's arguments against one record. It remembers which it has looked at, so that
/// [`finish`](Self::finish) makes a gap of each of the others, and of any of the wrong type.
pub struct Fields<'a> {
    pub arguments: &'a Value,
    pub record: &'a Value,
    pub comparison: &'a mut Comparison,
    known: Vec<&'static str>,
}

impl<'a> Fields<'a> {
    /// `known` are the arguments that find the record, or leave nothing in it.
    pub fn new(
        arguments: &'a Value,
        record: &'a Value,
        comparison: &'a mut Comparison,
        known: &[&'static str],
    ) -> Self {
        let known = [&["owner", "repo", "_ui_submitted"], known].concat();
        Self { arguments, record, comparison, known }
    }

    /// The argument, if `read` understands it. The caller then answers for it.
    pub fn take<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Option<T> {
        let value = read(self.arguments.get(key)?)?;
        self.known.push(key);
        Some(value)
    }

    /// An empty text counts as left out.
    pub fn take_text(&mut self, key: &'static str) -> Option<&'a str> {
        self.take(key, Value::as_str).filter(|it| !it.is_empty())
    }

    pub fn prose(&mut self, key: &'static str) {
        let Some(sent) = self.take(key, Value::as_str) else { return };
        let is_same = is_same_prose(self.arguments, self.record, key);
        if is_same || !sent.is_empty() {
            self.comparison.field(key, &sent.into(), self.record.get(key), is_same);
        } else {
            let message = format!(
                "The {key} is still there, and an empty one may mean either to keep or to clear it."
            );
            self.comparison.gap(not_comparable(message));
        }
    }

    pub fn title(&mut self) {
        if self.take_text("title").is_some() {
            self.prose("title");
        }
    }

    /// A name or a keyword, in any case, that the record holds at `path`.
    pub fn word(&mut self, key: &'static str, path: &[&str]) {
        if let Some(sent) = self.take_text(key)
            && path.first().is_some_and(|it| self.shows(it))
        {
            let is_same = self
                .record
                .at(path)
                .and_then(Value::as_str)
                .is_some_and(|it| is_same_name(it, sent));
            self.comparison.field(key, &sent.into(), self.record.at(path), is_same);
        }
    }

    pub fn flag(&mut self, key: &'static str) {
        if let Some(sent) = self.take(key, Value::as_bool)
            && self.shows(key)
        {
            self.comparison.exact(key, &Value::Bool(sent), self.record.get(key));
        }
    }

    /// A commit's hash, which may be sent cut short.
    pub fn commit(&mut self, key: &'static str, stored: Option<&Value>) {
        let Some(sent) = self.take_text(key) else { return };
        match stored.and_then(Value::as_str).map(|sha| sha.starts_with(&sent.to_lowercase())) {
            Some(is_same) => self.comparison.field(key, &sent.into(), stored, is_same),
            None => self
                .comparison
                .gap(not_comparable(format!("No commit was seen to compare {key} with."))),
        }
    }

    /// Lists, and older Enterprise releases, leave some fields out. That is a gap.
    pub fn shows(&mut self, key: &str) -> bool {
        let is_shown = self.record.get(key).is_some();
        if !is_shown {
            self.comparison.gap(not_comparable(format!("GitHub's reply does not show {key}.")));
        }
        is_shown
    }

    pub fn finish(self) {
        only(self.comparison, self.arguments, &self.known);
    }
}

/// The servers' own arguments that leave every compared field as it is.
const WITHOUT_BEARING: &[&str] =
    &["comment_id", "duplicate_of", "issue_fields", "rationale", "reaction", "state_reason"];

/// A gap for each argument that is not `known`, and for each difference that it could explain: one in
/// a text that it may encode or add to, or in a field that its name mentions.
pub fn only(comparison: &mut Comparison, arguments: &Value, known: &[&str]) {
    comparison.only(arguments, known);
    for (key, value) in arguments.as_object().into_iter().flatten() {
        if *value != Value::Null && ![known, WITHOUT_BEARING].concat().contains(&key.as_str()) {
            comparison.doubt(key, |field| {
                field == "body"
                    || field.starts_with("content of ")
                    || key.to_lowercase().contains(field.trim_end_matches('s'))
            });
        }
    }
}
