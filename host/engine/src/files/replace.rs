//! Writes a file so that a crash leaves either the old contents or the new.

use crate::Error;
use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use tempfile::NamedTempFile;

/// Unlike other temporary files, these are to be public.
pub fn partial(folder: &Path) -> std::io::Result<NamedTempFile> {
    tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)
}

pub fn replace(file: &Path, contents: &[u8]) -> Result<(), Error> {
    let write = || {
        let mut partial = partial(&file.with_file_name("."))?;
        partial.write_all(contents)?;
        partial.as_file().sync_all()?;
        partial.persist(file).map(drop).map_err(|error| error.error)
    };
    write().map_err(Error::file(file))
}
