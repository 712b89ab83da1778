//! Keeps compiled components on disk, since compiling one takes seconds.
//!
//! The files are native code that the host will run, so they are used only from a folder that
//! nobody else can write to. Any trouble with the cache just costs a compilation.

use crate::Wasm;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use wasmtime::Engine;
use wasmtime::component::Component;

pub(crate) struct Cache {
    pub folder: PathBuf,
    pub is_writable: bool,
}

pub(crate) fn compile(
    engine: &Engine,
    wasm: &Wasm,
    cache: Option<&Cache>,
) -> wasmtime::Result<Component> {
    let file = cache.and_then(|cache| file_for(engine, wasm, cache).ok());
    if let Some(component) = file.as_deref().and_then(|file| load(engine, wasm, file)) {
        return Ok(component);
    }
    let component = Component::from_binary(engine, wasm.bytes())?;
    if let Some(file) = file.filter(|_| cache.is_some_and(|it| it.is_writable))
        && let Ok(compiled) = component.serialize()
    {
        store(wasm, &file, &compiled).ok();
    }
    Ok(component)
}

fn file_for(engine: &Engine, wasm: &Wasm, cache: &Cache) -> io::Result<PathBuf> {
    let folder = &cache.folder;
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    if cache.is_writable {
        builder.recursive(true).create(folder)?;
    }
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let metadata = fs::metadata(folder)?;
        if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
    }
    let mut hasher = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut hasher);
    Ok(folder.join(format!("{}-{:016x}", wasm.digest(), hasher.finish())))
}

/// Covers the digest too, so that a file under another's name is damage like any other.
fn checksum(wasm: &Wasm, compiled: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(wasm.digest().as_bytes());
    hasher.update(compiled);
    hasher.finalize().to_le_bytes()
}

#[expect(unsafe_code, reason = "loading compiled code cannot be checked by wasmtime")]
fn load(engine: &Engine, wasm: &Wasm, file: &Path) -> Option<Component> {
    let contents = fs::read(file).ok()?;
    let (compiled, recorded) = contents.split_last_chunk()?;
    if *recorded != checksum(wasm, compiled) {
        return None;
    }
    // SAFETY: these bytes came from `Component::serialize`. Only this user can write to their
    // folder, and the checksum shows that they have not been damaged since.
    unsafe { Component::deserialize(engine, compiled) }.ok()
}

fn store(wasm: &Wasm, file: &Path, compiled: &[u8]) -> io::Result<()> {
    let mut partial = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    partial.write_all(compiled)?;
    partial.write_all(&checksum(wasm, compiled))?;
    partial.persist(file)?;
    Ok(())
}
