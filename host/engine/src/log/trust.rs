//! What an auditor brings to a log.

use super::export::{Export, MAX_NOTE_BYTES, with_one_line_end};
use crate::{Error, files};
use std::path::Path;

/// What a log is verified against.
#[derive(Clone, Copy, Debug)]
pub struct Trust<'a> {
    pub(crate) key: Option<&'a str>,
    pub(crate) since: Option<&'a str>,
}

impl<'a> Trust<'a> {
    /// A verifier key that the log has, or once had.
    pub fn key(key: &'a str) -> Self {
        Self { key: Some(key), since: None }
    }

    /// Shows only that the deeds fit their checkpoint, which a forger can arrange.
    pub fn any_signer() -> Self {
        Self { key: None, since: None }
    }

    /// The log must also only have grown since this earlier checkpoint.
    pub fn since(self, checkpoint: &'a str) -> Self {
        Self { since: Some(checkpoint), ..self }
    }
}

/// Reads a checkpoint that was kept: its file, or the export that holds it.
pub fn read_checkpoint(path: &Path) -> Result<String, Error> {
    if path.is_dir() {
        return Ok(Export::open(path)?.note);
    }
    files::read(path, MAX_NOTE_BYTES).map(with_one_line_end).map_err(Error::file(path))
}

/// Takes a verifier key as it is, or reads it from the file that `key_or_file` names.
pub fn read_key(key_or_file: &str) -> Result<String, Error> {
    let file = Path::new(key_or_file);
    // What looks like a key is one, so that a file of that name cannot stand in for it.
    let key = if !key_or_file.trim().is_empty() && key_or_file.matches('+').count() < 2 {
        files::read(file, MAX_NOTE_BYTES)
            .map_err(|error| {
                let message = format!("`{}` is not a verifier key such as `attestor key` prints, and no file to read one from: {error}", file.display());
                Error::invalid(message)
            })?
    } else {
        key_or_file.to_owned()
    };
    if key.trim().starts_with("PRIVATE+") {
        return Err(Error::invalid(
            "that is the private key; `attestor key` prints the public one",
        ));
    }
    Ok(key.trim().to_owned())
}
