//! The fields that a record must have, and how a stored record measures up.

use crate::built_in::is_empty;
use crate::json::{FieldError, Fields, Value, unpacked};
use crate::matcher::{Matcher, whole_match};
use crate::path::FieldPath;
use crate::template::{JsonTemplate, Scope, SyntaxError};
use crate::{Difference, Gap, REDACTED, shorten};
use attestor_json::nearest;

/// How much of a value a diff keeps. The whole reply is in the evidence.
const DIFF_VALUE_LIMIT: usize = 2000;

/// A rule's `expect` table, with its `match` table.
#[derive(Default)]
pub struct Expectations(Vec<Expectation>);

struct Expectation {
    field: FieldPath,
    wanted: JsonTemplate,
    matcher: Option<Matcher>,
    clears: bool,
}

/// One expected field, with the action's values filled in.
#[non_exhaustive]
pub struct Expected {
    pub field: FieldPath,
    pub value: Value,
    pub matcher: Matcher,
    /// Agents under a strict schema give null for an optional argument that they mean to leave out.
    may_be_unmeant: bool,
    /// It is a null that means to empty the field.
    clears: bool,
    /// It is a list made by `[*]`, and the rule does not say whether its order counts.
    may_be_reordered: bool,
}

impl Expectations {
    /// Reads `expect`, `match` and `clears` from a rule's settings. A table inside `expect` is a nested path,
    /// since TOML reads an unquoted `customer.id` as one.
    pub fn read(rule: &Fields) -> Result<Self, FieldError> {
        let mut all = Vec::new();
        each_leaf(rule.object("expect")?, &FieldPath::default(), &mut |table, key, field| {
            let wanted = from_arguments(table.get(key).unwrap_or(&Value::Null));
            let wanted = wanted.map_err(|SyntaxError(message)| table.error(key, message))?;
            all.push(Expectation { field, wanted, matcher: None, clears: false });
            Ok(())
        })?;
        each_leaf(rule.object("match")?, &FieldPath::default(), &mut |table, key, field| {
            let expectation =
                named(&mut all, "match", &field).map_err(|why| table.error(key, why))?;
            expectation.matcher = table.choice(key, Matcher::NAMES)?;
            expectation.check_pattern().map_err(|SyntaxError(message)| table.error(key, message))
        })?;
        for name in rule.texts("clears")? {
            let field = FieldPath::parse(name).unwrap_or_default();
            named(&mut all, "clears", &field).map_err(|why| rule.error("clears", why))?.clears =
                true;
        }
        Ok(Self(all))
    }

    pub fn has(&self, field: &FieldPath) -> bool {
        self.0.iter().any(|it| it.field == *field)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The fields that the action gives a value for, and a gap for each that it should have.
    pub fn resolve(&self, scope: &Scope) -> (Vec<Expected>, Vec<Gap>) {
        let (mut expected, mut gaps) = (Vec::new(), Vec::new());
        for resolved in self.each(scope) {
            match resolved {
                Ok(one) => expected.push(one),
                Err(gap) => gaps.push(gap),
            }
        }
        (expected, gaps)
    }

    pub(crate) fn each(&self, scope: &Scope) -> impl Iterator<Item = Result<Expected, Gap>> {
        self.0.iter().filter_map(move |Expectation { field, wanted, matcher, clears }| {
            let value = match (wanted, matcher) {
                (JsonTemplate::Text(template), Some(Matcher::Pattern)) => template
                    .text(scope, str::to_owned, |_, text| Ok(regex_lite::escape(&text)))
                    .map(|pattern| pattern.map(Value::String)),
                _ => wanted.resolve(scope),
            };
            Some(value.transpose()?.map(|value| Expected {
                field: field.clone(),
                matcher: matcher.unwrap_or(Matcher::Exact),
                clears: *clears && value == Value::Null,
                may_be_reordered: matcher.is_none() && field.has_each(),
                may_be_unmeant: value == Value::Null
                    && !clears
                    && matches!(wanted, JsonTemplate::Text(it) if it.has_optional()),
                value,
            }))
        })
    }
}

fn named<'a>(
    all: &'a mut [Expectation],
    by: &str,
    field: &FieldPath,
) -> Result<&'a mut Expectation, String> {
    let names: Vec<_> = all.iter().map(|it| it.field.to_string()).collect();
    all.iter_mut().find(|it| it.field == *field).ok_or_else(|| {
        let near = nearest(&field.to_string(), names.iter().map(String::as_str));
        let hint = near.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
        format!("`{by}` names `{field}`, and `expect` does not{hint}")
    })
}

/// Visits each value of a table whose keys are paths.
#[doc(hidden)]
pub fn each_leaf(
    table: Option<Fields>,
    above: &FieldPath,
    visit: &mut impl FnMut(&Fields, &str, FieldPath) -> Result<(), FieldError>,
) -> Result<(), FieldError> {
    let Some(table) = table else {
        return Ok(());
    };
    for key in table.keys() {
        let field = FieldPath::parse(key)
            .ok_or_else(|| table.error(key, format!("`{key}` is not a path")))?;
        match table.get(key) {
            Some(Value::Object(members)) if !members.is_empty() => {
                each_leaf(table.object(key)?, &above.join(&field), visit)?;
            }
            _ => visit(&table, key, above.join(&field))?,
        }
    }
    Ok(())
}

impl Expectation {
    fn check_pattern(&self) -> Result<(), SyntaxError> {
        if self.matcher != Some(Matcher::Pattern) {
            return Ok(());
        }
        let JsonTemplate::Text(template) = &self.wanted else {
            return Err(SyntaxError(format!("the pattern for `{}` must be a string", self.field)));
        };
        whole_match(&template.sample("x")).map(drop).map_err(|error| {
            SyntaxError(format!("`{}` is not a regular expression: {error}", self.field))
        })
    }
}

fn from_arguments(value: &Value) -> Result<JsonTemplate, SyntaxError> {
    let template = JsonTemplate::parse(value)?;
    let from_tool = |path: &&FieldPath| path.steps().first().is_some_and(|it| it != "arguments");
    match template.placeholders().into_iter().find(from_tool) {
        Some(path) => Err(SyntaxError(format!(
            "an expected value cannot use {{{path}}}: the tool's output may echo a damaged record, so use {{arguments.…}}"
        ))),
        None => Ok(template),
    }
}

impl Expected {
    /// How `record` differs in this field, if it does.
    pub fn difference(&self, record: &Value) -> Result<Option<Difference>, Gap> {
        self.difference_of(self.field.select(record).as_deref(), record)
    }

    /// The same, with `observed` in place of what the record has there.
    pub fn difference_of(
        &self,
        observed: Option<&Value>,
        record: &Value,
    ) -> Result<Option<Difference>, Gap> {
        let not_comparable =
            |why| Gap::new("not_comparable", format!("{} cannot be compared: {why}.", self.field));
        let is_redacted = |value: &Value| value.to_string().contains(REDACTED);
        let key_is_redacted = |value: &Value| matches!(value, Value::Object(it) if it.keys().any(|key| key.contains(REDACTED)));
        let hidden = match observed {
            Some(observed) => is_redacted(observed),
            None => self.field.trail(record).last().is_some_and(key_is_redacted),
        };
        if hidden || is_redacted(&self.value) {
            return Err(not_comparable("it holds a credential, which was scrubbed"));
        }
        let is_structured = matches!(observed, Some(Value::Array(_) | Value::Object(_)));
        let unpacked = unpacked(&self.value).filter(|_| is_structured);
        let value = unpacked.as_ref().unwrap_or(&self.value);
        let is_same = match observed {
            _ if self.clears => observed.is_none_or(is_empty),
            Some(Value::Null) if self.field.has_each() && is_empty(value) => true,
            Some(observed) => self.matcher.matches(value, observed).map_err(not_comparable)?,
            None => false,
        };
        if is_same {
            return Ok(None);
        }
        if self.may_be_reordered
            && observed.is_some_and(|it| sorted(it).is_some() && sorted(it) == sorted(value))
        {
            return Err(not_comparable(
                "only its order differs, and the rule's `match` says neither `set` nor `exact`",
            ));
        }
        if self.may_be_unmeant {
            return Err(not_comparable(
                "its optional argument is null, which may mean to clear it or to leave it",
            ));
        }
        Ok(Some(Difference {
            subject: None,
            field: self.field.to_string(),
            before: None,
            expected: Some(for_diff(&self.value)),
            observed: observed.map(for_diff),
        }))
    }
}

fn sorted(list: &Value) -> Option<Vec<String>> {
    let mut items = Vec::from_iter(list.as_array()?.iter().map(Value::canonical));
    items.sort();
    Some(items)
}

/// A value as JSON text. A very long one becomes a string that holds its start.
#[doc(hidden)]
pub fn for_diff(value: &Value) -> String {
    let text = value.to_string();
    if text.len() <= DIFF_VALUE_LIMIT {
        return text;
    }
    Value::String(shorten(value.as_str().unwrap_or(&text), DIFF_VALUE_LIMIT)).to_string()
}
