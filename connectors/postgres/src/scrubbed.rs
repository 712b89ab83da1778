//! The host puts one text in place of every secret. Two values that hold it are not known to be equal, and
//! a query with it does not ask what the action meant.

use attestor_sdk::{Gap, REDACTED};

pub fn is_scrubbed(text: &str) -> bool {
    text.contains(REDACTED)
}

/// `what` starts the sentence.
pub fn not_comparable(what: &str) -> Gap {
    Gap::new(
        "not_comparable",
        format!("{what} cannot be compared: it holds a credential, which was scrubbed."),
    )
}
