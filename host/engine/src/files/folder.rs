//! A folder that may be a stranger's: nothing in it leads outside, or blocks its reader.

use crate::Error;
use attestor_common::text;
use cap_std::fs::{Dir, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub struct Folder {
    dir: Dir,
    pub path: PathBuf,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self, Error> {
        Ok(Self {
            dir: Dir::open_ambient_dir(path, cap_std::ambient_authority())
                .map_err(Error::file(path))?,
            path: path.to_owned(),
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.dir.symlink_metadata(name).is_ok()
    }

    pub fn file(&self, name: &str) -> Result<File, Error> {
        let open = || {
            if self.dir.metadata(name)?.is_file() {
                self.dir.open(name)
            } else {
                Err(io::Error::other("it is not a plain file"))
            }
        };
        open().map_err(|error| self.refuse(name, error))
    }

    /// With `\n` for every kind of line end.
    pub fn text(&self, name: &str, limit: u64) -> Result<String, Error> {
        let file = self.file(name)?;
        // UTF-16 takes up to twice the room.
        if file.metadata().is_ok_and(|metadata| metadata.len() > 2 * limit + 2) {
            return Err(self.refuse(name, text::too_large(limit)));
        }
        text::read_text(file, limit).map_err(|error| self.refuse(name, error))
    }

    /// The names in the folder `below`, in order, and none if it is not there.
    pub fn list(&self, below: &str) -> Result<Vec<String>, Error> {
        let list = || {
            self.dir
                .read_dir(below)?
                .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
                .collect::<io::Result<Vec<_>>>()
        };
        let mut names = if self.has(below) {
            list().map_err(|error| self.refuse(below, error))?
        } else {
            Vec::new()
        };
        names.sort();
        Ok(names)
    }

    fn refuse(&self, name: &str, error: io::Error) -> Error {
        let leaves = error.kind() == ErrorKind::PermissionDenied && error.raw_os_error().is_none();
        Error::file(&self.path.join(name))(if leaves {
            io::Error::other("it is a link that leaves the folder")
        } else {
            error
        })
    }
}
