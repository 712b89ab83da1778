//! The text of a configuration: its values as JSON, and the line that each is on.

use crate::Error;
use attestor_json::{FieldError, Number, Value, look_alike};
use std::ops::Range;
use std::path::{Path, PathBuf};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

#[derive(Clone)]
pub struct Source {
    pub file: PathBuf,
    pub text: String,
}

impl Source {
    /// Numbers keep every digit, as they do in actions.
    pub fn value(&self) -> Result<Value, Error> {
        let table = DeTable::parse(&self.text).map_err(|error| {
            // A span may be empty, or end just before the character at fault.
            let stopped_at = |span: Range<usize>| {
                self.text.get(span.start..self.text.ceil_char_boundary(span.end + 1))
            };
            let hint = error.span().and_then(stopped_at).and_then(look_alike);
            let message = hint.map(|hint| format!("{}: {hint}", error.message()));
            self.error_at(
                error.span().map(|span| span.start),
                message.as_deref().unwrap_or(error.message()),
            )
        })?;
        self.convert(&Spanned::new(table.span(), DeValue::Table(table.into_inner())))
    }

    pub fn error(&self, error: &FieldError) -> Error {
        self.error_at(self.span_of(&error.path).map(|span| span.start), &error.message)
    }

    /// An error at `path`, with a message of the caller's own.
    pub fn refuse(&self, path: &[&str], message: impl ToString) -> Error {
        self.error(&FieldError {
            path: path.iter().map(|&key| key.to_owned()).collect(),
            message: message.to_string(),
        })
    }

    pub fn has(&self, path: &[String]) -> bool {
        self.value()
            .is_ok_and(|root| path.iter().try_fold(&root, |value, key| value.get(key)).is_some())
    }

    /// Paths in a configuration start from the folder that holds it.
    pub fn beside(&self, path: impl AsRef<Path>) -> PathBuf {
        self.file.parent().unwrap_or(Path::new("")).join(path)
    }

    fn convert(&self, value: &Spanned<DeValue>) -> Result<Value, Error> {
        let number = |text: Option<String>| {
            let number =
                text.and_then(|text| Number::parse(&text.trim_start_matches('+').replace('_', "")));
            number
                .map(Value::Number)
                .ok_or_else(|| self.error_at(Some(value.span().start), "JSON has no such number"))
        };
        match value.get_ref() {
            DeValue::String(text) => Ok(Value::String(text.to_string())),
            DeValue::Boolean(flag) => Ok(Value::Bool(*flag)),
            DeValue::Datetime(time) => Ok(Value::String(time.to_string())),
            DeValue::Float(float) => number(Some(float.as_str().to_owned())),
            DeValue::Integer(integer) if integer.radix() == 10 => {
                number(Some(integer.as_str().to_owned()))
            }
            DeValue::Integer(integer) => number(
                u128::from_str_radix(integer.as_str(), integer.radix())
                    .ok()
                    .map(|number| number.to_string()),
            ),
            DeValue::Array(items) => items
                .iter()
                .map(|item| self.convert(item))
                .collect::<Result<_, _>>()
                .map(Value::Array),
            DeValue::Table(table) => {
                let members = table
                    .iter()
                    .map(|(key, value)| Ok((key.get_ref().to_string(), self.convert(value)?)));
                members.collect::<Result<_, _>>().map(Value::Object)
            }
        }
    }

    /// Where `path` is written, or as much of it as is.
    fn span_of(&self, path: &[String]) -> Option<Range<usize>> {
        let root = DeValue::Table(DeTable::parse(&self.text).ok()?.into_inner());
        let (mut value, mut span) = (&root, None);
        for key in path {
            let by_index = || value.get(key.parse::<usize>().ok()?);
            let Some(inner) = value.get(key.as_str()).or_else(by_index) else {
                break;
            };
            (value, span) = (inner.get_ref(), Some(inner.span()));
        }
        span
    }

    fn error_at(&self, offset: Option<usize>, message: &str) -> Error {
        let line = |offset| {
            format!(":{}", self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1)
        };
        Error::config(format!(
            "{}{}: {message}",
            self.file.display(),
            offset.map(line).unwrap_or_default()
        ))
    }
}
