//! The host puts one text in place of every secret. Two values that hold it are not known to be equal, and
//! a query with it does not ask what the action meant. A masked column's values are also numbered, as in
//! `[redacted]#2`, and those with the same number are equal.

use attestor_sdk::{Gap, REDACTED};

pub fn is_scrubbed(text: &str) -> bool {
    text.contains(REDACTED)
}

/// Whether it may stand for another value than the same text elsewhere does.
pub fn is_ambiguous(text: &str) -> bool {
    text.split(REDACTED).skip(1).any(|after| !after.starts_with('#'))
}

/// Whether a secret keeps the two from being compared.
pub fn hides_whether_equal(one: Option<&str>, other: Option<&str>) -> bool {
    match one.zip(other) {
        Some((one, other)) if one == other => is_ambiguous(one),
        _ => one.into_iter().chain(other).any(is_scrubbed),
    }
}

/// `what` starts the sentence.
pub fn not_comparable(what: &str) -> Gap {
    Gap::new(
        "not_comparable",
        format!("{what} cannot be compared: it holds a credential, which was scrubbed."),
    )
}
