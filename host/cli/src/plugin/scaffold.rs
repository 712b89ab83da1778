//! A new project, with all that it needs inside it.

use crate::arguments::Language;
use anyhow::{Context, Result, ensure};
use attestor_plugin_kit::Kind;
use include_dir::{Dir, include_dir};
use std::fs;
use std::path::Path;

/// Its `wit` and the Rust SDK's sources are symbolic links to the real ones.
static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

const PLACEHOLDER: &str = "plugin-name";

pub fn write(name: &str, language: Language, kind: Kind) -> Result<()> {
    let is_plain = |character: char| {
        character.is_ascii_lowercase() || character.is_ascii_digit() || "-_".contains(character)
    };
    ensure!(
        name.len() <= 64
            && name.starts_with(|character: char| character.is_ascii_lowercase())
            && name.chars().all(is_plain),
        "a plugin's name starts with a lower-case letter, and has up to 64 of those, digits, hyphens and underscores"
    );
    ensure!(
        Path::new(name).symlink_metadata().is_err(),
        "{name} already exists, and was left as it is"
    );
    let (language, kind) = (
        match language {
            Language::Rust => "rust",
            Language::Js => "js",
            Language::Python => "python",
        },
        kind.name(),
    );
    let staging = tempfile::Builder::new()
        .prefix(".partial")
        .tempdir_in(".")
        .context("this folder cannot be written to")?;
    let project = staging.path().join(name);
    for (source, below) in [
        (kind, ""),
        (&format!("{language}/common"), ""),
        (&format!("{language}/{kind}"), ""),
        ("wit", "wit"),
    ] {
        copy(
            TEMPLATES.get_dir(source).context("a template is missing")?,
            &project.join(below),
            name,
        )?;
    }
    Ok(fs::rename(project, name)?)
}

fn copy(source: &Dir, folder: &Path, name: &str) -> Result<()> {
    fs::create_dir_all(folder)?;
    let file_name =
        |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    for file in source.files() {
        // Without `.in`, Cargo and git would take a template for their own.
        let copy = folder.join(file_name(file.path()).trim_end_matches(".in"));
        fs::write(copy, String::from_utf8_lossy(file.contents()).replace(PLACEHOLDER, name))?;
    }
    source.dirs().try_for_each(|below| copy(below, &folder.join(file_name(below.path())), name))
}
