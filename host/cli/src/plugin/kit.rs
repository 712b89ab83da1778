//! The files of a project that are Attestor's, and not its author's.

use super::build::language_of;
use super::scaffold;
use crate::arguments::Language;
use anyhow::{Result, ensure};
use attestor_plugin_kit::Kind;
use std::fs;
use std::path::{Path, PathBuf};

/// What a release's kit has or had at the top of a project.
const PARTS: [&str; 8] = [
    "wit",
    "vendor/sdk",
    "vendor/json",
    "attestor",
    "attestor.js",
    "attestor-common.js",
    "attestor.py",
    "attestor_common.py",
];

fn files(language: Language, kind: Kind) -> Vec<(PathBuf, &'static str)> {
    let mut files = scaffold::files(language, kind);
    files.retain(|(path, _)| PARTS.iter().any(|part| path.starts_with(part)));
    files
}

/// A Rust project may depend on the SDK in another way.
fn takes_a_kit(folder: &Path, language: Language) -> bool {
    language != Language::Rust
        || fs::read_to_string(folder.join("Cargo.toml")).is_ok_and(|it| it.contains("vendor/sdk"))
}

/// Writes the kit into a project that has none, such as one that keeps it out of git.
pub fn supply(folder: &Path, kind: Kind) -> Result<()> {
    let language = language_of(folder)?;
    if takes_a_kit(folder, language) && !PARTS.iter().any(|part| folder.join(part).exists()) {
        upgrade(folder, kind)?;
    }
    Ok(())
}

/// Returns the folder that now holds the kit as it was, which its author may have changed. `None` if it was current.
pub fn upgrade(folder: &Path, kind: Kind) -> Result<Option<PathBuf>> {
    let language = language_of(folder)?;
    ensure!(takes_a_kit(folder, language), "this project does not take the SDK from vendor/sdk");
    let files = files(language, kind);
    if files
        .iter()
        .all(|(path, text)| fs::read(folder.join(path)).is_ok_and(|it| it == text.as_bytes()))
    {
        return Ok(None);
    }
    let kept = folder.join(format!(".attestor/kit-before-{}", attestor_engine::time::now_ms()));
    for part in PARTS.iter().filter(|part| folder.join(part).symlink_metadata().is_ok()) {
        attestor_common::create_private_folder(&folder.join(".attestor"))?;
        fs::create_dir_all(kept.join(part).with_file_name(""))?;
        fs::rename(folder.join(part), kept.join(part))?;
    }
    files.iter().try_for_each(|(path, text)| scaffold::write_file(&folder.join(path), text))?;
    Ok(Some(kept))
}
