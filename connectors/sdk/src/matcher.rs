//! Ways to compare a value that was sent with the one that is stored.

use crate::json::{Number, Value};
use jiff::Timestamp;
use regex_lite::Regex;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Matcher {
    /// The same JSON type and value. Numbers compare by exact value.
    Exact,
    /// Lists with the same members, in any order.
    Set,
    /// Strings that differ at most in letter case.
    IgnoreCase,
    /// RFC 3339 times that name the same instant, in any zone.
    Instant,
    /// The same exact value, whether written as a number or as a string.
    Number,
    /// The whole stored string fits a regular expression.
    Pattern,
    /// A string has the text in it, a list has the items, or an object has the members.
    Contains,
    /// Lists whose items pair off, in any order, as do lists inside them. A stored object may have more members.
    Items,
}

impl Matcher {
    /// The names that a configuration uses.
    pub const NAMES: &[(&str, Self)] = &[
        ("exact", Self::Exact),
        ("set", Self::Set),
        ("ignore_case", Self::IgnoreCase),
        ("instant", Self::Instant),
        ("number", Self::Number),
        ("pattern", Self::Pattern),
        ("contains", Self::Contains),
        ("items", Self::Items),
    ];

    /// The error says why the two cannot be compared this way, which is not a difference.
    pub fn matches(self, expected: &Value, observed: &Value) -> Result<bool, &'static str> {
        if *expected == Value::Null || *observed == Value::Null {
            return Ok(expected == observed);
        }
        let both = |compare: fn(&Value, &Value) -> Option<bool>, otherwise| {
            compare(expected, observed).ok_or(otherwise)
        };
        match self {
            Self::Exact => Ok(expected == observed),
            Self::Set => both(|a, b| Some(members(a)? == members(b)?), "both must be lists"),
            Self::IgnoreCase => both(|a, b| Some(folded(a)? == folded(b)?), "both must be strings"),
            Self::Instant => {
                both(|a, b| Some(instant(a)? == instant(b)?), "both must be times with an offset")
            }
            Self::Number => both(|a, b| Some(number(a)? == number(b)?), "both must be numbers"),
            Self::Contains => both(
                contains,
                "a string, a list or an object must be searched for something that is not empty",
            ),
            Self::Items => {
                both(|a, b| Some(pair_off(a.as_array()?, b.as_array()?)), "both must be lists")
            }
            Self::Pattern => both(
                |pattern, text| Some(whole_match(pattern.as_str()?).ok()?.is_match(text.as_str()?)),
                "a pattern fits only a string",
            ),
        }
    }
}

pub(crate) fn whole_match(pattern: &str) -> Result<Regex, regex_lite::Error> {
    // Alone first: `a)|(b` would otherwise slip out of the anchors.
    Regex::new(pattern)?;
    Regex::new(&format!(r"\A(?:{pattern})\z"))
}

fn contains(part: &Value, whole: &Value) -> Option<bool> {
    match (part, whole) {
        _ if ["\"\"", "[]", "{}"].contains(&part.to_string().as_str()) => None,
        (Value::String(part), Value::String(whole)) => Some(whole.contains(part)),
        (Value::Array(_), Value::Array(_)) | (Value::Object(_), Value::Object(_)) => {
            Some(is_part(part, whole))
        }
        (_, Value::Array(items)) => Some(items.iter().any(|item| is_part(part, item))),
        _ => None,
    }
}

/// Strings inside must be equal: a label `Web` is not there because `Website` is.
fn is_part(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Array(parts), Value::Array(items)) => {
            parts.iter().all(|part| items.iter().any(|item| is_part(part, item)))
        }
        (Value::Object(parts), Value::Object(members)) => {
            parts.iter().all(|(key, part)| members.get(key).is_some_and(|it| is_part(part, it)))
        }
        _ => part == whole,
    }
}

/// An object may have more members, but a list has no more items than were sent, at any depth.
fn is_item(part: &Value, item: &Value) -> bool {
    match (part, item) {
        (Value::Array(parts), Value::Array(items)) => pair_off(parts, items),
        (Value::Object(parts), Value::Object(members)) => {
            parts.iter().all(|(key, part)| members.get(key).is_some_and(|it| is_item(part, it)))
        }
        _ => part == item,
    }
}

/// A part may fit several items, so it gives its own up where a later part fits no other.
fn pair_off(parts: &[Value], items: &[Value]) -> bool {
    fn place<'a>(
        part: &'a Value,
        items: &[Value],
        held: &mut BTreeMap<usize, &'a Value>,
        tried: &mut BTreeSet<usize>,
    ) -> bool {
        let mut fitting = Vec::from_iter(
            items.iter().enumerate().filter(|it| is_item(part, it.1)).map(|it| it.0),
        );
        fitting.sort_by_key(|at| held.contains_key(at));
        let free = fitting.into_iter().find(|at| {
            tried.insert(*at)
                && held.get(at).copied().is_none_or(|other| place(other, items, held, tried))
        });
        free.map(|at| held.insert(at, part)).is_some()
    }
    let mut held = BTreeMap::new();
    parts.len() == items.len()
        && parts.iter().all(|part| place(part, items, &mut held, &mut BTreeSet::new()))
}

fn members(list: &Value) -> Option<BTreeSet<String>> {
    match list {
        Value::Array(items) => Some(items.iter().map(Value::canonical).collect()),
        _ => None,
    }
}

fn folded(text: &Value) -> Option<String> {
    // Through upper case, so that `ß` meets `SS` and both sigmas meet.
    Some(text.as_str()?.to_uppercase().to_lowercase())
}

fn instant(text: &Value) -> Option<Timestamp> {
    text.as_str()?.parse().ok()
}

fn number(value: &Value) -> Option<Number> {
    match value {
        Value::Number(number) => Some(number.clone()),
        other => Number::parse(other.as_str()?),
    }
}

#[cfg(test)]
mod tests {
    use super::Matcher::*;
    use crate::json::parse;

    #[test]
    fn each_matcher_forgives_only_its_own_kind_of_difference() {
        for (matcher, expected, observed, answer) in [
            (Exact, "1.0", "1", Some(true)),
            (Exact, "1", r#""1""#, Some(false)),
            (Exact, "[1,2]", "[2,1]", Some(false)),
            (Exact, r#"{"a":1}"#, r#"{"a":1,"b":2}"#, Some(false)),
            (Set, "[1,2,2]", "[2.0,1]", Some(true)),
            (Set, "[1,2]", "[1]", Some(false)),
            (Set, "[1]", "[1,2]", Some(false)),
            (Set, "[1]", r#""1""#, None),
            (IgnoreCase, r#""Straße""#, r#""STRASSE""#, Some(true)),
            (IgnoreCase, r#""a""#, r#""á""#, Some(false)),
            (
                Instant,
                r#""2027-01-05T10:00:00Z""#,
                r#""2027-01-05 11:00:00.000+01:00""#,
                Some(true),
            ),
            (Instant, r#""2027-01-05T10:00:00Z""#, r#""2027-01-05T10:00:00+01:00""#, Some(false)),
            (Instant, r#""2027-01-05T10:00:00Z""#, r#""2027-01-05T10:00:00""#, None),
            (Instant, r#""2027-01-05T10:00:00Z""#, "null", Some(false)),
            (Number, "19.9", r#""19.90""#, Some(true)),
            (Number, "9007199254740993", r#""9007199254740992""#, Some(false)),
            (Items, r#"[{"tags":[]}]"#, r#"[{"tags":["admin"]}]"#, Some(false)),
            (Items, r#"[{"tags":[1]}]"#, r#"[{"tags":[1,2]}]"#, Some(false)),
            (Items, r#"[{"a":[{"b":1},2]}]"#, r#"[{"a":[2,{"b":1,"id":7}]}]"#, Some(true)),
            (Contains, r#"{"tags":[1]}"#, r#"{"tags":[1,2]}"#, Some(true)),
            (Pattern, r#""a|b""#, r#""b""#, Some(true)),
            (Pattern, r#""a|b""#, r#""ab""#, Some(false)),
            (Pattern, r#""a)|(b""#, r#""ab""#, None),
        ] {
            let result = matcher.matches(&parse(expected).unwrap(), &parse(observed).unwrap());
            assert_eq!(result.ok(), answer, "{matcher:?} {expected} {observed}");
        }
    }
}
