//! The `files` capability: reads below one folder.

use crate::http::MAX_REPLY_BYTES;
use crate::masking::SharedMask;
use crate::settings::refusal;
use crate::{Capability, Context, Diagnosis, Scrubber};
use attestor_common::{Health, lock};
use attestor_json::{FieldError, Fields};
use attestor_sandbox::Grants;
use attestor_sandbox::api::{Description, Entry, FileProblem, Level};
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MAX_NAMES: usize = 100_000;

pub(crate) const KEYS: &[&str] = &["folder"];

#[derive(Clone, Default)]
pub(crate) struct Files {
    folder: Option<PathBuf>,
}

impl Files {
    pub fn read(fields: &Fields) -> Result<Self, FieldError> {
        Ok(Self { folder: fields.text("folder")?.map(PathBuf::from) })
    }
}

impl Capability for Files {
    fn name(&self) -> &'static str {
        "files"
    }

    fn level(&self) -> Level {
        Level::L1
    }

    fn is_granted(&self, _: &Description) -> bool {
        self.folder.is_some()
    }

    fn granting_line(&self, _: &Description) -> String {
        "folder = \"…\"".to_owned()
    }

    fn grant(
        &self,
        context: &Context,
        _: &Description,
        mask: SharedMask,
        grants: &mut Grants,
    ) -> Result<Option<String>, FieldError> {
        let folder = GrantedFolder::open(self, context, mask)?;
        let origin = folder.path.display().to_string();
        grants.files = Some(Arc::new(folder));
        Ok(Some(origin))
    }

    fn diagnose(&self, context: &Context, _: &Description) -> Result<Diagnosis, FieldError> {
        let folder = GrantedFolder::open(self, context, SharedMask::default())?;
        Ok(vec![(Health::Passed, format!("{} can be read", folder.path.display()))])
    }
}

struct GrantedFolder {
    /// The folder, with its links resolved.
    path: PathBuf,
    /// As the configuration has it, which is how a tool may name it too.
    written: PathBuf,
    /// The ledger's folder, which holds other targets' evidence.
    state: PathBuf,
    scrubber: Scrubber,
    mask: SharedMask,
}

impl GrantedFolder {
    fn open(files: &Files, context: &Context, mask: SharedMask) -> Result<Self, FieldError> {
        let refuse = |why: String| refusal("folder", why);
        let missing = || refuse(format!("the target `{}` has no `folder`", context.target));
        let folder = context.folder.join(files.folder.as_ref().ok_or_else(missing)?);
        let resolve = || {
            let path = folder.canonicalize()?;
            Dir::open_ambient_dir(&path, cap_std::ambient_authority())?;
            Ok((path, std::path::absolute(&folder)?))
        };
        let (path, written) = resolve()
            .map_err(|error: io::Error| refuse(format!("{}: {error}", folder.display())))?;
        if let Some(keys) = &context.key_folder
            && keys.canonicalize().is_ok_and(|keys| keys.starts_with(&path))
        {
            return Err(refuse(format!(
                "{} holds the ledger's private key; grant a folder below it",
                path.display()
            )));
        }
        let state = context.state_folder.canonicalize().unwrap_or_default();
        Ok(Self { path, written, state, scrubber: context.scrubber.clone(), mask })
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
        Ok(Some(Entry::File(lock(&self.mask).bytes(self.scrubber.bytes(&bytes).into_owned()))))
    }
}

impl attestor_sandbox::Files for GrantedFolder {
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
