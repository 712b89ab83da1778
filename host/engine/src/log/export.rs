//! The public export: `deeds.jsonl` and `checkpoint` in one folder.

use super::{CHUNK_BYTES, Log, Trust, VerifiedLog, verify_leaves};
use crate::Error;
use crate::components::Components;
use crate::files::{Folder, partial};
use attestor_common::text;
use std::io::{Read, Write};
use std::path::Path;

const DEEDS: &str = "deeds.jsonl";
const CHECKPOINT: &str = "checkpoint";

/// Room for a note with many cosignatures.
pub const MAX_NOTE_BYTES: u64 = 1 << 20;

impl Log {
    pub fn export(&mut self, folder: &Path) -> Result<VerifiedLog, Error> {
        let failed = Error::file(folder);
        std::fs::create_dir_all(folder).map_err(&failed)?;
        let (mut deeds, mut checkpoint) =
            (partial(folder).map_err(&failed)?, partial(folder).map_err(&failed)?);
        let verified = self.ledger.read(|view| {
            checkpoint.write_all(view.checkpoint()?.as_bytes()).map_err(&failed)?;
            verify_leaves(view, &self.components.core, Trust::any_signer(), |lines| {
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

/// `progress` is given the bytes done, and how many there are.
pub fn verify_export(
    folder: &Path,
    trust: Trust,
    progress: impl FnMut(u64, u64),
) -> Result<VerifiedLog, Error> {
    let export = Export::open(folder)?;
    let core = Components::new()?.core;
    let fill =
        |feed: &mut dyn FnMut(&[u8]) -> bool| export.feed_deeds(|bytes| Ok(feed(bytes)), progress);
    Ok(VerifiedLog::under(core.verify_export(&export.note, trust.key, trust.since, fill)??))
}

pub struct Export {
    folder: Folder,
    pub note: String,
}

impl Export {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let folder = Folder::open(path)?;
        let note = text::read_text(folder.file(CHECKPOINT)?, MAX_NOTE_BYTES);
        Ok(Self {
            note: note.map(with_one_line_end).map_err(|error| {
                Error::altered(format!("{}: {error}", path.join(CHECKPOINT).display()))
            })?,
            folder,
        })
    }

    /// Hands `deeds.jsonl` to `feed` for as long as that returns true.
    pub fn feed_deeds(
        &self,
        mut feed: impl FnMut(&[u8]) -> Result<bool, Error>,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<(), Error> {
        let (deeds, path) = (self.folder.file(DEEDS)?, self.folder.path.join(DEEDS));
        let failed = Error::file(&path);
        let total = deeds.metadata().map_err(&failed)?.len();
        let mut deeds = text::to_utf8(deeds);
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
pub fn with_one_line_end(note: String) -> String {
    note.trim_end().to_owned() + "\n"
}
