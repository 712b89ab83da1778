//! What this user has compiled. Past its bound, the files that were used longest ago go.

use super::{WRITABLE_BY_MORE, file_in, load, store};
use crate::Wasm;
use std::cmp::Reverse;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use wasmtime::Engine;
use wasmtime::component::Component;

pub struct Cache {
    pub folder: PathBuf,
    pub max_bytes: u64,
    pub is_writable: bool,
}

impl Cache {
    pub(crate) fn load(&self, engine: &Engine, wasm: &Wasm) -> Option<Component> {
        let path = file_in(&self.folder, engine, wasm);
        let component = load(engine, wasm, &path, &is_own)?;
        if self.is_writable {
            File::open(path).and_then(|file| file.set_modified(SystemTime::now())).ok();
        }
        Some(component)
    }

    pub(crate) fn store(&self, wasm: &Wasm, component: &Component) -> io::Result<()> {
        if !self.is_writable {
            return Ok(());
        }
        attestor_common::create_private_folder(&self.folder)?;
        if !is_own(&fs::metadata(&self.folder)?) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        store(wasm, component, &file_in(&self.folder, component.engine(), wasm))?;
        trim(&self.folder, self.max_bytes)
    }
}

fn is_own(metadata: &Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & WRITABLE_BY_MORE == 0
}

/// Other processes may be at it too, so a file that has gone is no error.
fn trim(folder: &Path, max_bytes: u64) -> io::Result<()> {
    let described = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some((Reverse(metadata.modified().ok()?), metadata.len(), entry.path()))
    };
    let mut files = Vec::from_iter(fs::read_dir(folder)?.flatten().filter_map(described));
    files.sort();
    let mut room = max_bytes;
    for (_, bytes, path) in files {
        match room.checked_sub(bytes) {
            Some(left) => room = left,
            None => drop(fs::remove_file(path)),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn trimming_keeps_what_was_used_last_and_fits() {
        let folder = tempfile::tempdir().unwrap();
        for (name, bytes, second) in
            [("old", 40, 1), ("mid", 40, 2), ("new", 40, 3), ("huge", 101, 4)]
        {
            let file = File::create(folder.path().join(name)).unwrap();
            file.set_len(bytes).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(second)).unwrap();
        }
        trim(folder.path(), 100).unwrap();
        let is_kept = ["old", "mid", "new", "huge"].map(|name| folder.path().join(name).exists());
        assert_eq!(is_kept, [false, true, true, false]);
    }
}
