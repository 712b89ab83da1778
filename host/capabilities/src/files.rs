//! The `files` capability: reads below one folder.

use crate::{Config, Error};
use attestor_http::{MAX_REPLY_BYTES, Scrubber};
use attestor_ledger::KeySource;
use attestor_sandbox::Files;
use attestor_sandbox::api::{Entry, FileProblem};
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

const MAX_NAMES: usize = 100_000;

pub(crate) struct GrantedFolder {
    /// With its links resolved.
    path: PathBuf,
    /// As the configuration has it, which is how a tool may name it too.
    written: PathBuf,
    /// The ledger's folder, which holds other targets' evidence.
    state: PathBuf,
    scrubber: Scrubber,
}

impl GrantedFolder {
    pub fn of(config: &Config, target: &str, scrubber: Scrubber) -> Result<Self, Error> {
        let refuse = |why: String| config.source.refuse(&["targets", target, "folder"], why);
        let folder = config.targets.get(target).and_then(|it| it.folder.as_ref());
        let folder = config.source.beside(
            folder.ok_or_else(|| refuse(format!("the target `{target}` has no `folder`")))?,
        );
        let resolve = || {
            let path = folder.canonicalize()?;
            Dir::open_ambient_dir(&path, cap_std::ambient_authority())?;
            Ok((path, std::path::absolute(&folder)?))
        };
        let (path, written) = resolve()
            .map_err(|error: io::Error| refuse(format!("{}: {error}", folder.display())))?;
        if let Ok(KeySource::Folder(keys)) = config.key_source()
            && keys.canonicalize().is_ok_and(|keys| keys.starts_with(&path))
        {
            return Err(refuse(format!(
                "{} holds the ledger's private key; grant a folder below it",
                path.display()
            )));
        }
        Ok(Self {
            path,
            written,
            state: config.state_folder().canonicalize().unwrap_or_default(),
            scrubber,
        })
    }

    pub fn origin(&self) -> String {
        self.path.display().to_string()
    }

    fn entry(&self, asked: &Path) -> io::Result<Option<Entry>> {
        let below = asked
            .strip_prefix(&self.path)
            .or_else(|_| asked.strip_prefix(&self.written))
            .unwrap_or(asked);
        let below = if below.as_os_str().is_empty() { Path::new(".") } else { below };
        // Opened each time: in a folder that was replaced, everything would seem to be missing.
        let dir = Dir::open_ambient_dir(&self.path, cap_std::ambient_authority())?;
        let resolved = match dir.canonicalize(below) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(None);
            }
            resolved => resolved?,
        };
        if self.state.is_absolute() && self.path.join(&resolved).starts_with(&self.state) {
            return Err(ErrorKind::PermissionDenied.into());
        }
        // A named pipe would otherwise hold the host until someone wrote to it.
        let no_waiting = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
        let opened =
            dir.open_with(&resolved, OpenOptions::new().read(true).custom_flags(no_waiting))?;
        let metadata = opened.metadata()?;
        if metadata.is_dir() {
            let name = |entry: io::Result<cap_std::fs::DirEntry>| {
                Ok(self.scrubber.text(&entry?.file_name().to_string_lossy()))
            };
            let mut names = dir
                .read_dir(&resolved)?
                .take(MAX_NAMES + 1)
                .map(name)
                .collect::<io::Result<Vec<_>>>()?;
            names.sort();
            return if names.len() > MAX_NAMES {
                Err(ErrorKind::FileTooLarge.into())
            } else {
                Ok(Some(Entry::Folder(names)))
            };
        }
        if !metadata.is_file() {
            return Err(io::Error::other("it is neither a file nor a folder"));
        }
        let mut bytes = Vec::new();
        if metadata.len() > MAX_REPLY_BYTES
            || opened.take(MAX_REPLY_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_REPLY_BYTES
        {
            return Err(ErrorKind::FileTooLarge.into());
        }
        Ok(Some(Entry::File(self.scrubber.bytes(&bytes).into_owned())))
    }
}

impl Files for GrantedFolder {
    fn read(&self, path: &str) -> Result<Option<Entry>, FileProblem> {
        self.entry(Path::new(path)).map_err(|error| {
            let (code, why) = match error.kind() {
                ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
                    ("denied", "it is outside what `folder` grants".to_owned())
                }
                ErrorKind::FileTooLarge => (
                    "too_large",
                    format!(
                        "it is past the limit of {} MiB, or of {MAX_NAMES} names",
                        MAX_REPLY_BYTES >> 20
                    ),
                ),
                _ => ("unreadable", error.to_string()),
            };
            FileProblem { code: code.to_owned(), message: format!("{path}: {why}") }
        })
    }
}
