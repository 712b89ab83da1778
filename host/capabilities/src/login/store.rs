//! Keeps a login between runs, in a file that only its user can read. A stored format.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

const VERSION: u32 = 1;

pub struct Store(PathBuf);

#[derive(Serialize, Deserialize)]
struct Kept<T> {
    version: u32,
    login: T,
}

impl Store {
    pub fn new(folder: &Path, name: &str) -> Self {
        Self(folder.join(format!("{:.32}.json", attestor_sandbox::sha256_hex(name))))
    }

    fn failed(&self, why: impl std::fmt::Display) -> String {
        format!("{}: {why}", self.0.display())
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<Option<T>, String> {
        match fs::read(&self.0).map(|bytes| serde_json::from_slice::<Kept<T>>(&bytes)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.failed(error)),
            Ok(Ok(Kept { version: VERSION, login })) => Ok(Some(login)),
            Ok(_) => {
                Err(self
                    .failed("this release cannot read it as a login; delete it, and log in again"))
            }
        }
    }

    /// Other processes wait meanwhile.
    pub fn update<T: Serialize + DeserializeOwned>(
        &self,
        renew: impl FnOnce(Option<T>) -> Result<T, String>,
    ) -> Result<T, String> {
        let folder = self.0.with_file_name("");
        let prepare = || {
            attestor_common::create_private_folder(&folder)?;
            let turn = File::create(self.0.with_extension("lock"))?;
            turn.lock()?;
            // Before the renewal, which may use up the old login.
            io::Result::Ok((turn, tempfile::NamedTempFile::new_in(&folder)?))
        };
        let (_turn, new) = prepare().map_err(|error| self.failed(error))?;
        let kept = Kept { version: VERSION, login: renew(self.read()?)? };
        let write = || {
            serde_json::to_writer(&new, &kept)?;
            new.as_file().sync_all()?;
            new.persist(&self.0)?;
            File::open(&folder)?.sync_all()
        };
        write().map(|()| kept.login).map_err(|error| self.failed(error))
    }

    /// False if there was none.
    pub fn remove(&self) -> Result<bool, String> {
        self.0
            .exists()
            .then(|| fs::remove_file(&self.0))
            .transpose()
            .map(|it| it.is_some())
            .map_err(|error| self.failed(error))
    }
}
