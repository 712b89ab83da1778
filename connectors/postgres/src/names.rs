//! The names of tables and columns, as SQL writes them and as people read them.

use sqlparser::ast::{Ident, ObjectName};

/// Postgres cuts a longer name.
const MAX_NAME_BYTES: usize = 63;

pub fn folded(name: &Ident) -> String {
    let (kept, _) = name.value.split_at(name.value.floor_char_boundary(MAX_NAME_BYTES));
    if name.quote_style.is_some() { kept.to_owned() } else { kept.to_ascii_lowercase() }
}

pub fn quoted(name: &ObjectName) -> Option<String> {
    let parts = name.0.iter().map(|part| Some(quote(&folded(part.as_ident()?))));
    Some(parts.collect::<Option<Vec<_>>>()?.join("."))
}

pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The last part of a name that `quoted` wrote, as people read it.
pub fn unqualified(name: &str) -> String {
    let last = name.rsplit("\".\"").next().unwrap_or_default();
    let last = last.strip_prefix('"').unwrap_or(last);
    last.strip_suffix('"').unwrap_or(last).replace("\"\"", "\"")
}

/// Whether `full`, a schema and a name as people read them, can be what `name` from `quoted` means.
pub fn may_mean(name: &str, full: &str) -> bool {
    let plain = unqualified(&name.replace("\".\"", "."));
    full == plain || full.ends_with(&format!(".{plain}"))
}
