//! Where a record is.

use super::{Likeness, Sheet};
use crate::id::Id;
use attestor_sdk::json::Value;

/// Each key that names a parent, and where the API keeps that kind.
const KINDS: [(&str, &str); 4] = [
    ("data_source_id", "data_sources"),
    ("database_id", "databases"),
    ("page_id", "pages"),
    ("block_id", "blocks"),
];

/// The kind and the id of the parent in a call's arguments.
pub fn named(arguments: &Value) -> Option<(&'static str, Id)> {
    let parent = arguments.get("parent")?;
    KINDS.iter().find_map(|&(key, kind)| Some((kind, Id::at(parent, key)?)))
}

pub fn compare(sheet: &mut Sheet, arguments: &Value, record: &Value) {
    let Some(sent) = arguments.present("parent") else {
        return;
    };
    let stored = record.get("parent").unwrap_or(&Value::Null);
    // A row names its data source and its database, and a data source its database and that one's page.
    let holds = |id: &Id| {
        let places = [stored].into_iter().chain(record.get("database_parent"));
        places
            .flat_map(|it| KINDS.map(|(key, _)| Id::at(it, key)))
            .any(|it| it.as_ref() == Some(id))
    };
    let mut properties = record.get("properties").and_then(Value::as_object).into_iter().flatten();
    let may_be_deeper = stored.text("type") == Some("block_id")
        || properties.any(|(_, it)| it.text("type") == Some("verification"));
    let likeness = match named(arguments) {
        Some((_, id)) if holds(&id) => Likeness::Same,
        Some(("pages", _)) if may_be_deeper => {
            Likeness::Unsure("Notion names a block or a wiki, and not the page around it")
        }
        Some(_) => Likeness::Different,
        None if sent.text("type") == Some("workspace") || sent.get("workspace").is_some() => {
            Likeness::of(stored.text("type") == Some("workspace"))
        }
        None => Likeness::UNKNOWN_FORM,
    };
    sheet.field("parent", sent, Some(stored), likeness);
}
