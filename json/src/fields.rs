//! Reads objects that people wrote, with errors that say where and what.

use crate::{Object, Value, nearest, parse_duration};
use std::fmt;
use std::time::Duration;

/// Trouble with one field.
#[derive(Debug, PartialEq)]
pub struct FieldError {
    /// The keys and list indexes that lead to the field.
    pub path: Vec<String>,
    /// A whole sentence, which names the field.
    pub message: String,
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for FieldError {}

/// An object and the way to it. A member that is null counts as absent.
#[derive(Clone, Debug)]
pub struct Fields<'a> {
    members: &'a Object,
    path: Vec<String>,
}

impl<'a> Fields<'a> {
    /// Starts reading at `value`, which `path` leads to.
    pub fn new(value: &'a Value, path: Vec<String>) -> Result<Self, FieldError> {
        match value {
            Value::Object(members) => Ok(Self { members, path }),
            other => {
                let message = match path.last() {
                    Some(key) => format!("`{key}` must hold keys and values, not {}", other.kind()),
                    None => format!("expected an object, found {}", other.kind()),
                };
                Err(FieldError { path, message })
            }
        }
    }

    /// Refuses any key but these, and names the nearest right one.
    pub fn only(self, known: &[&str]) -> Result<Self, FieldError> {
        let Some(stranger) = self.keys().find(|key| !known.contains(key)) else {
            return Ok(self);
        };
        let hint = match nearest(stranger, known.iter().copied()) {
            Some(key) => format!("; did you mean `{key}`?"),
            None if known.is_empty() => "; none is taken here".to_owned(),
            None => format!("; the keys here are {}", known.join(", ")),
        };
        Err(self.error(stranger, format!("unknown key `{stranger}`{hint}")))
    }

    pub fn keys(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.members.keys().map(String::as_str)
    }

    pub fn get(&self, key: &str) -> Option<&'a Value> {
        self.members.get(key).filter(|value| **value != Value::Null)
    }

    /// An error at `key`, with a message of the caller's own.
    pub fn error(&self, key: &str, message: impl Into<String>) -> FieldError {
        FieldError { path: self.path_to(key), message: message.into() }
    }

    /// Demands a value that one of the other methods read.
    pub fn required<T>(&self, key: &str, value: Option<T>) -> Result<T, FieldError> {
        value.ok_or_else(|| self.error(key, format!("`{key}` is missing")))
    }

    /// Reads `key` with `convert`, and says that it must be `wanted` if that gives nothing.
    pub fn read<T>(
        &self,
        key: &str,
        wanted: &str,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, FieldError> {
        let Some(value) = self.get(key) else {
            return Ok(None);
        };
        let converted = convert(value).ok_or_else(|| {
            let written = value.to_string();
            let found = if written.len() <= 48 { written.as_str() } else { value.kind() };
            self.error(key, format!("`{key}` must be {wanted}, not {found}"))
        });
        converted.map(Some)
    }

    pub fn text(&self, key: &str) -> Result<Option<&'a str>, FieldError> {
        self.read(key, "a string", Value::as_str)
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>, FieldError> {
        self.read(key, "true or false", Value::as_bool)
    }

    pub fn count(&self, key: &str) -> Result<Option<u64>, FieldError> {
        self.read(key, "a whole number that is not negative", Value::as_u64)
    }

    /// A span such as `"250ms"` or `"1h 30m"`. A bare number is refused, since its unit is a guess.
    pub fn duration(&self, key: &str) -> Result<Option<Duration>, FieldError> {
        let wanted = r#"a time with its unit, such as "250ms", "10s", "5m", "2h" or "7d""#;
        self.read(key, wanted, |value| parse_duration(value.as_str()?))
    }

    /// One of several words, in any letter case.
    pub fn choice<T: Copy>(
        &self,
        key: &str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, FieldError> {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        self.read(key, &format!("one of {}", names.join(", ")), |value| {
            let word = value.as_str()?.trim();
            choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|(_, item)| *item)
        })
    }

    /// A list of strings, empty when the key is absent.
    pub fn texts(&self, key: &str) -> Result<Vec<&'a str>, FieldError> {
        let texts = self.read(key, "a list of strings", |value| {
            value.as_array()?.iter().map(Value::as_str).collect()
        });
        Ok(texts?.unwrap_or_default())
    }

    pub fn object(&self, key: &str) -> Result<Option<Self>, FieldError> {
        self.get(key).map(|value| Self::new(value, self.path_to(key))).transpose()
    }

    /// The objects inside the object at `key`, each with its name.
    pub fn named_objects(&self, key: &str) -> Result<Vec<(&'a str, Self)>, FieldError> {
        let Some(group) = self.object(key)? else {
            return Ok(Vec::new());
        };
        let read = |(name, value): (&'a String, &'a Value)| {
            Ok((name.as_str(), Self::new(value, group.path_to(name))?))
        };
        group.members.iter().map(read).collect()
    }

    /// The objects in the list at `key`.
    pub fn objects(&self, key: &str) -> Result<Vec<Self>, FieldError> {
        let items = self.read(key, "a list", Value::as_array)?;
        let read = |(index, item): (usize, &'a Value)| {
            Self::new(item, [self.path_to(key), vec![index.to_string()]].concat())
        };
        items.unwrap_or_default().iter().enumerate().map(read).collect()
    }

    fn path_to(&self, key: &str) -> Vec<String> {
        self.path.iter().cloned().chain([key.to_owned()]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_key_names_the_nearest_right_one() {
        let value = crate::parse(r#"{"outer": {"tokn_env": 1}}"#).unwrap();
        let outer = Fields::new(&value, vec![]).unwrap().object("outer").unwrap().unwrap();
        let error = outer.only(&["url", "token_env", "token_header"]).unwrap_err();
        assert_eq!(error.path, ["outer", "tokn_env"]);
        assert_eq!(error.message, "unknown key `tokn_env`; did you mean `token_env`?");
    }
}
