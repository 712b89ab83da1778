use crate::Checked;
use std::fmt;
use std::path::Path;

#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    line: Option<usize>,
    message: String,
    lines_to_add: Option<String>,
    refused: Option<Box<Checked>>,
}

/// What an error is about.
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
    /// The guard stopped the call, whose deed is sealed. Do not run the tool.
    Refused,
    /// The WebAssembly runtime or the core failed.
    Runtime,
}

macro_rules! constructors {
    ($($name:ident $kind:ident),*) => {$(
        pub fn $name(message: impl Into<String>) -> Self {
            Self::new(ErrorKind::$kind, message)
        }
    )*};
}

impl Error {
    constructors!(config Config, invalid Input, not_found NotFound);
    constructors!(altered Altered, storage Storage, runtime Runtime);

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The line of a batch that the error is about, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, line: None, message: message.into(), lines_to_add: None, refused: None }
    }

    pub(crate) fn refused(checked: Checked) -> Self {
        let message = crate::with_advice(&checked);
        Self { refused: Some(Box::new(checked)), ..Self::new(ErrorKind::Refused, message) }
    }

    /// The result of a call that the guard stopped.
    pub fn refusal(&self) -> Option<&Checked> {
        self.refused.as_deref()
    }

    /// Lines of configuration that would mend it.
    pub fn lines_to_add(&self) -> Option<&str> {
        self.lines_to_add.as_deref()
    }

    pub fn with_lines(self, lines: String) -> Self {
        Self { lines_to_add: Some(lines), ..self }
    }

    pub fn input(line: usize, message: impl Into<String>) -> Self {
        Self { line: Some(line), ..Self::new(ErrorKind::Input, message) }
    }

    /// Places an error about one action in the batch where that action starts on `line`.
    pub fn in_action_at(self, line: usize) -> Self {
        Self { line: Some(line + self.line.map_or(0, |within| within - 1)), ..self }
    }

    /// A message may quote the input that it refuses.
    pub fn scrubbed(self, scrubber: &attestor_capabilities::Scrubber) -> Self {
        Self { message: scrubber.text(&self.message), ..self }
    }

    pub fn file(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |error| Self::new(ErrorKind::Storage, format!("{}: {error}", path.display()))
    }

    /// A leaf that the log's key signed was not altered, so a later release must have written it.
    pub fn unreadable_leaf(index: u64, why: &str) -> Self {
        Self::new(ErrorKind::Storage, format!("deed {index} cannot be read: {why}"))
    }

    pub fn no_action(id: &str) -> Self {
        Self::not_found(format!("the ledger has no action `{id}`"))
    }

    pub(crate) fn pruned(id: &str) -> Self {
        Self::not_found(format!("the evidence of `{id}` has been pruned"))
    }

    pub fn conflict(id: &str, why: &str) -> Self {
        Self::new(ErrorKind::Conflict, format!("the id `{id}` {why}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<attestor_ledger::Error> for Error {
    fn from(error: attestor_ledger::Error) -> Self {
        let damaged = matches!(error, attestor_ledger::Error::Damaged(_));
        Self::new(if damaged { ErrorKind::Altered } else { ErrorKind::Storage }, error.to_string())
    }
}

impl From<attestor_sandbox::Error> for Error {
    fn from(error: attestor_sandbox::Error) -> Self {
        Self::new(ErrorKind::Runtime, error.to_string())
    }
}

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
