use std::fmt;
use std::path::Path;

/// Why something could not be done. A verdict is never an error, not even MISMATCH.
///
/// The message may quote an action or a target, so escape it before it goes to a terminal.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    line: Option<usize>,
    message: String,
    lines_to_add: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The configuration, or a component or variable that it names, cannot be used.
    Config,
    /// An action or a key cannot be read.
    Input,
    /// The action's id is taken by other content.
    Conflict,
    /// There is no such ledger, action or deed.
    NotFound,
    /// A log did not verify.
    Altered,
    /// A file, the ledger or its key cannot be used.
    Storage,
    /// The WebAssembly runtime or the core failed.
    Runtime,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The line of a batch that the error is about, counted from 1.
    #[doc(hidden)]
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, line: None, message: message.into(), lines_to_add: None }
    }

    /// Lines of configuration that would mend it.
    #[doc(hidden)]
    pub fn lines_to_add(&self) -> Option<&str> {
        self.lines_to_add.as_deref()
    }

    pub(crate) fn with_lines(self, lines: String) -> Self {
        Self { lines_to_add: Some(lines), ..self }
    }

    pub(crate) fn input(line: usize, message: impl Into<String>) -> Self {
        Self { line: Some(line), ..Self::new(ErrorKind::Input, message) }
    }

    /// Places an error about one action in the batch where that action starts on `line`.
    pub(crate) fn in_action_at(self, line: usize) -> Self {
        Self { line: Some(line + self.line.map_or(0, |within| within - 1)), ..self }
    }

    /// A message may quote the input that it refuses.
    pub(crate) fn scrubbed(self, scrubber: &attestor_http::Scrubber) -> Self {
        Self { message: scrubber.text(&self.message), ..self }
    }

    pub(crate) fn file(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |error| Self::new(ErrorKind::Storage, format!("{}: {error}", path.display()))
    }

    /// A leaf that the log's key signed was not altered, so a later release must have written it.
    pub(crate) fn unreadable_leaf(index: u64, why: &str) -> Self {
        Self::new(ErrorKind::Storage, format!("deed {index} cannot be read: {why}"))
    }

    pub(crate) fn altered(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Altered, message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

#[doc(hidden)]
impl From<attestor_ledger::Error> for Error {
    fn from(error: attestor_ledger::Error) -> Self {
        let damaged = matches!(error, attestor_ledger::Error::Damaged(_));
        Self::new(if damaged { ErrorKind::Altered } else { ErrorKind::Storage }, error.to_string())
    }
}

#[doc(hidden)]
impl From<attestor_sandbox::Error> for Error {
    fn from(error: attestor_sandbox::Error) -> Self {
        Self::new(ErrorKind::Runtime, error.to_string())
    }
}

#[doc(hidden)]
impl From<attestor_sandbox::api::Rejection> for Error {
    fn from(rejection: attestor_sandbox::api::Rejection) -> Self {
        let kind = match rejection.code.as_str() {
            "bad_key" | "bad_since" => ErrorKind::Input,
            "newer_format" => ErrorKind::Storage,
            _ => ErrorKind::Altered,
        };
        Self::new(kind, rejection.message)
    }
}
