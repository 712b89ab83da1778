//! The release archive, and proof that both ways to install give a binary that runs.

use crate::process::{Run, cargo, sha256, target_folder, workspace};
use anyhow::{Context, Result};
use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const SHIPPED: &[&str] = &["README.md", "LICENSE-APACHE", "LICENSE-MIT", "docs"];

fn name() -> String {
    format!("attestor-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"))
}

fn binary() -> String {
    format!("attestor{EXE_SUFFIX}")
}

pub fn archive() -> Result<PathBuf> {
    cargo().args(["build", "--release", "--locked", "--package", "attestor"]).run()?;
    let workspace = workspace()?;
    let stage = tempfile::tempdir()?;
    let contents = stage.path().join(name());
    fs::create_dir(&contents)?;
    fs::copy(target_folder()?.join("release").join(binary()), contents.join(binary()))?;
    Command::new("cp").arg("-R").args(SHIPPED).arg(&contents).current_dir(&workspace).run()?;

    let folder = workspace.join("dist");
    fs::create_dir_all(&folder)?;
    let file_name = format!("{}.tar.gz", name());
    let archive = folder.join(&file_name);
    Command::new("tar").arg("-czf").arg(&archive).arg(name()).current_dir(stage.path()).run()?;
    let checksum = format!("{}  {file_name}\n", sha256(&fs::read(&archive)?));
    fs::write(folder.join(format!("{file_name}.sha256")), checksum)?;
    eprintln!("Wrote {}", archive.display());
    Ok(archive)
}

pub fn smoke() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    Command::new("tar").arg("-xzf").arg(archive()?).current_dir(scratch.path()).run()?;
    demo(&scratch.path().join(name()).join(binary())).context("the archive's binary")?;

    let installed = scratch.path().join("installed");
    cargo()
        .args([
            "install",
            "--locked",
            "--git",
            &format!("file://{}", workspace()?.display()),
            "attestor",
        ])
        .arg("--root")
        .arg(&installed)
        .arg("--target-dir")
        .arg(target_folder()?)
        .run()?;
    demo(&installed.join("bin").join(binary())).context("the installed binary")
}

/// The demo fails by itself if a scene does not end as it should.
fn demo(binary: &Path) -> Result<()> {
    let empty = tempfile::tempdir()?;
    Command::new(binary)
        .arg("demo")
        .env_clear()
        .env("HOME", empty.path())
        .current_dir(empty.path())
        .run()
}
