//! What a before-look hands to the read-back.

use crate::json::{self, Object, Value};
use std::fmt;

#[derive(Default)]
pub(super) struct Before {
    pub at: i64,
    /// For a create: the recent records of its container, if they could be listed.
    pub ids: Option<Vec<String>>,
    pub exists: bool,
    /// Absent if that could not be told.
    pub was_intended: Option<bool>,
    /// Each compared field, as the diff shows it.
    pub fields: Object,
}

impl Before {
    pub fn parse(text: &str) -> Option<Self> {
        let Ok(Value::Array(parts)) = json::parse(text) else {
            return None;
        };
        let [at, ids, exists, was_intended, Value::Object(fields)] =
            <[Value; 5]>::try_from(parts).ok()?
        else {
            return None;
        };
        let ids = ids
            .as_array()
            .map(|ids| ids.iter().filter_map(Value::as_str).map(str::to_owned).collect());
        Some(Self {
            at: at.as_str()?.parse().ok()?,
            ids,
            exists: exists.as_bool()?,
            was_intended: was_intended.as_bool(),
            fields,
        })
    }
}

impl fmt::Display for Before {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ids = self.ids.as_ref().map_or(Value::Null, |ids| {
            Value::Array(ids.iter().cloned().map(Value::String).collect())
        });
        let was_intended = self.was_intended.map_or(Value::Null, Value::Bool);
        Value::Array(vec![
            Value::String(self.at.to_string()),
            ids,
            Value::Bool(self.exists),
            was_intended,
            Value::Object(self.fields.clone()),
        ])
        .fmt(f)
    }
}
