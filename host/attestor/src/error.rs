use crate::{Checked, ErrorKind};
use std::fmt;

/// Why something could not be done. A verdict is never an error, not even MISMATCH.
///
/// The message may quote an action or a target, so escape it before it goes to a terminal.
#[derive(Clone, Debug)]
pub struct Error(pub(crate) attestor_engine::Error);

impl Error {
    /// What it is about.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind()
    }

    /// The result of a call that the guard stopped.
    pub fn refusal(&self) -> Option<&Checked> {
        self.0.refusal()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {}
