//! The fuzz target of Notion's SQL, Markdown and ids.

use crate::compare::edit::select;
use crate::compare::markdown::Document;
use crate::ddl;
use crate::id::Id;

/// `line` is taken as an id, and as a selection in `page`.
pub fn texts(line: &str, page: &str) {
    let schema = ddl::parse(page);
    assert!(schema.is_partial || !schema.properties.is_empty(), "nothing is left to compare");

    let document = Document::parse(page);
    assert!(!document.lacks(&document, ""), "a page lacks its own words");
    Document::parse(line).compare(&document);

    if let Some(id) = Id::parse(line) {
        let text = id.to_string();
        assert!(text.len() == 36 && text.bytes().all(|it| it == b'-' || it.is_ascii_hexdigit()));
        assert_eq!(Id::parse(&text), Some(id));
    }
    if let Some(range) = select(page, line) {
        let (first, last) = line.split_once("...").unwrap_or((line, line));
        assert!(page.get(range).is_some_and(|it| it.starts_with(first) && it.ends_with(last)));
    }
}
