//! The public export: `deeds.jsonl` and `checkpoint` in one folder.

use super::{CHUNK_BYTES, Log, VerifiedLog, verify_leaves};
use crate::components::Components;
use crate::{Error, ErrorKind, input};
use cap_std::fs::Dir;
use std::io::{Read, Write};
use std::path::Path;
use tempfile::NamedTempFile;

const DEEDS: &str = "deeds.jsonl";
const CHECKPOINT: &str = "checkpoint";

/// Room for a note with many cosignatures.
const MAX_NOTE_BYTES: u64 = 1 << 20;

impl Log {
    /// Writes the log to `folder`. An earlier export there is replaced only once this one has verified.
    pub fn export(&mut self, folder: &Path) -> Result<VerifiedLog, Error> {
        let failed = Error::file(folder);
        std::fs::create_dir_all(folder).map_err(&failed)?;
        let (mut deeds, mut checkpoint) =
            (partial(folder).map_err(&failed)?, partial(folder).map_err(&failed)?);
        let verified = self.ledger.read(|view| {
            checkpoint.write_all(view.checkpoint()?.as_bytes()).map_err(&failed)?;
            verify_leaves(view, &self.components.core, None, |lines| {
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
fn partial(folder: &Path) -> std::io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    builder.tempfile_in(folder)
}

/// Checks an export, with nothing but its folder. `progress` hears the bytes done, and how many there are.
pub fn verify_export(
    folder: &Path,
    key: Option<&str>,
    mut progress: impl FnMut(u64, u64),
) -> Result<VerifiedLog, Error> {
    // The export may be a stranger's, and a link in it must not lead outside.
    let opened =
        Dir::open_ambient_dir(folder, cap_std::ambient_authority()).map_err(Error::file(folder))?;
    let (note_path, deeds_path) = (folder.join(CHECKPOINT), folder.join(DEEDS));
    let note = opened.open(CHECKPOINT).map_err(Error::file(&note_path))?;
    let note = input::read_text(note, MAX_NOTE_BYTES)
        .map_err(|error| Error::altered(format!("{}: {error}", note_path.display())))?;
    let failed = Error::file(&deeds_path);
    let deeds = opened.open(DEEDS).map_err(&failed)?;
    let total = deeds.metadata().map_err(&failed)?.len();
    let mut deeds = input::to_utf8(deeds).map_err(&failed)?;
    let checkpoint = Components::new()?.core.verify_export(&note, key, |feed| {
        let (mut chunk, mut done) = (Vec::with_capacity(CHUNK_BYTES), 0);
        while deeds.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk).map_err(&failed)? > 0
            && feed(&chunk)
        {
            done += chunk.len() as u64;
            progress(done, total);
            chunk.clear();
        }
        Ok::<_, Error>(())
    })??;
    Ok(checkpoint.into())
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
