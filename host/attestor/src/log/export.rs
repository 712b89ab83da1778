//! The public export: `deeds.jsonl` and `checkpoint` in one folder.

use super::{CHUNK_BYTES, Log, Trust, VerifiedLog, verify_leaves};
use crate::components::Components;
use crate::input::Folder;
use crate::{Error, ErrorKind, input};
use std::io::{Read, Write};
use std::path::Path;
use tempfile::NamedTempFile;

const DEEDS: &str = "deeds.jsonl";
const CHECKPOINT: &str = "checkpoint";

/// Room for a note with many cosignatures.
pub(crate) const MAX_NOTE_BYTES: u64 = 1 << 20;

impl Log {
    /// Writes the log to `folder`. An earlier export there is replaced only once this one has verified.
    pub fn export(&mut self, folder: &Path) -> Result<VerifiedLog, Error> {
        let failed = Error::file(folder);
        std::fs::create_dir_all(folder).map_err(&failed)?;
        let (mut deeds, mut checkpoint) =
            (partial(folder).map_err(&failed)?, partial(folder).map_err(&failed)?);
        let verified = self.ledger.read(|view| {
            checkpoint.write_all(view.checkpoint()?.as_bytes()).map_err(&failed)?;
            verify_leaves(view, &self.components.core, Trust::default(), |lines| {
                deeds.write_all(lines).map_err(&failed)
            })
        })?;
        for (file, name) in [(deeds, DEEDS), (checkpoint, CHECKPOINT)] {
            file.as_file().sync_all().map_err(&failed)?;
            file.persist(folder.join(name)).map_err(|error| failed(error.error))?;
        }
        Ok(verified)
    }
}

/// Unlike other temporary files, these are to be public.
pub(crate) fn partial(folder: &Path) -> std::io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    builder.tempfile_in(folder)
}

/// Leaves either the old contents or the new.
pub fn replace(file: &Path, contents: &[u8]) -> Result<(), Error> {
    let write = || {
        let mut partial = partial(&file.with_file_name("."))?;
        partial.write_all(contents)?;
        partial.persist(file).map(drop).map_err(|it| it.error)
    };
    write().map_err(Error::file(file))
}

/// Checks an export, with nothing but its folder. `progress` hears the bytes done, and how many there are.
pub fn verify_export(
    folder: &Path,
    trust: Trust,
    progress: impl FnMut(u64, u64),
) -> Result<VerifiedLog, Error> {
    let export = Export::open(folder)?;
    let core = Components::new()?.core;
    Ok(core
        .verify_export(&export.note, trust.key, trust.since, |feed| {
            export.pour(|bytes| Ok(feed(bytes)), progress)
        })??
        .into())
}

pub(crate) struct Export {
    folder: Folder,
    pub note: String,
}

impl Export {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let folder = Folder::open(path)?;
        let note = input::read_text(folder.file(CHECKPOINT)?, MAX_NOTE_BYTES);
        Ok(Self {
            note: note.map(with_one_line_end).map_err(|error| {
                Error::altered(format!("{}: {error}", path.join(CHECKPOINT).display()))
            })?,
            folder,
        })
    }

    /// Hands `deeds.jsonl` to `feed` for as long as that returns true.
    pub fn pour(
        &self,
        mut feed: impl FnMut(&[u8]) -> Result<bool, Error>,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<(), Error> {
        let (deeds, path) = (self.folder.file(DEEDS)?, self.folder.path.join(DEEDS));
        let failed = Error::file(&path);
        let total = deeds.metadata().map_err(&failed)?.len();
        let mut deeds = input::to_utf8(deeds).map_err(&failed)?;
        let (mut chunk, mut done) = (Vec::with_capacity(CHUNK_BYTES), 0);
        while deeds.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk).map_err(&failed)? > 0
            && feed(&chunk)?
        {
            done += chunk.len() as u64;
            progress(done, total);
            chunk.clear();
        }
        Ok(())
    }
}

/// Editors drop or add the last line end, which no signature covers.
pub(crate) fn with_one_line_end(note: String) -> String {
    note.trim_end().to_owned() + "\n"
}

/// Reads a checkpoint that was kept: its file, or the export that holds it.
pub fn read_checkpoint(path: &Path) -> Result<String, Error> {
    if path.is_dir() {
        return Ok(Export::open(path)?.note);
    }
    std::fs::File::open(path)
        .and_then(|it| input::read_text(it, MAX_NOTE_BYTES))
        .map(with_one_line_end)
        .map_err(Error::file(path))
}

/// Takes a verifier key as it is, or reads it from the file that `key_or_file` names.
pub fn read_key(key_or_file: &str) -> Result<String, Error> {
    let file = Path::new(key_or_file);
    // What looks like a key is one, so that a file of that name cannot stand in for it.
    let key = if key_or_file.matches('+').count() < 2 && file.exists() {
        std::fs::File::open(file)
            .and_then(|it| input::read_text(it, MAX_NOTE_BYTES))
            .map_err(Error::file(file))?
    } else {
        key_or_file.to_owned()
    };
    if key.trim().starts_with("PRIVATE+") {
        return Err(Error::new(
            ErrorKind::Input,
            "that is the private key; `attestor key` prints the public one",
        ));
    }
    Ok(key.trim().to_owned())
}
