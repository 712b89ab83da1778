//! The fuzz target of SQL and values, as the connector reads them.

use crate::catalog::text;
use crate::footprint::Footprint;
use crate::tokens::{split, tokens};
use crate::{binary, definition, read_back, spelling};

/// What follows the first NUL is a parameter's value, and a definition that the catalog holds.
pub fn footprints(input: &[u8]) {
    let mut parts = input.splitn(2, |byte| *byte == 0);
    let (sql, bytes) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let [sql, value] = [sql, bytes].map(String::from_utf8_lossy);
    for sql in split(&sql).unwrap_or_else(|| vec![sql.to_string()]) {
        let footprint = Footprint::of(&read_back::as_given(sql, vec![text(value.to_string())]));
        assert!(!matches!(&footprint, Footprint::Joined(writes) if writes.is_empty()));
        assert!(footprint.writes().iter().all(|write| !write.table.is_empty()));
    }
    definition::is_same(&tokens(&sql), &value);
    binary::is_form_of(&sql, 0, bytes);

    let elements = spelling::elements(&value);
    let written = elements.iter().map(|element| match element {
        Some(text) => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
        None => "NULL".to_owned(),
    });
    assert_eq!(spelling::elements(&format!("{{{}}}", Vec::from_iter(written).join(","))), elements);
}
