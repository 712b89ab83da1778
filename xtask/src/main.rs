//! The project's build and test entry points: `cargo xtask`.
#![allow(clippy::print_stderr, reason = "progress lines for a developer")]

mod components;
mod dist;
mod process;
mod toolchain;

use anyhow::{Context, Result, bail};
use process::{Run, cache_folder, cargo, workspace};
use std::process::{Command, ExitCode};
use std::{env, fs};

const USAGE: &str = "usage: cargo xtask COMMAND

  test [ARGS]           install what the tests need, and run them; ARGS go to `cargo test`
  components [NAME…]    rebuild the committed components
  components --check    fail if one differs from its source
  dist                  make the release archive in dist/
  smoke                 run the demo from the release archive, and from `cargo install` of HEAD";

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["test", rest @ ..] => test(rest),
        ["components", "--check"] => components::check(),
        ["components", names @ ..] => components::rebuild(names),
        ["dist"] => dist::archive().map(drop),
        ["smoke"] => dist::smoke(),
        _ => bail!("{USAGE}"),
    }
}

fn test(arguments: &[&str]) -> Result<()> {
    let guests = components::build_test_guests()?;
    let path = toolchain::path_with_node()?;
    let packages = install_node_packages(&path)?;
    cargo()
        .args(["test", "--workspace", "--locked"])
        .args(arguments)
        .env("PATH", path)
        .env("ATTESTOR_TEST_GUESTS", guests)
        .env("ATTESTOR_TEST_POSTGRES", toolchain::postgres_servers()?)
        .env("ATTESTOR_TEST_PGBOUNCER", toolchain::pgbouncer()?)
        .env("ATTESTOR_TEST_PYTHONPATH", toolchain::python_packages()?)
        .env("ATTESTOR_TEST_NODE_MODULES", packages)
        .env("ATTESTOR_TEST_GUEST_RUST", toolchain::guest_sysroot()?)
        .env("ATTESTOR_TEST_CHROMIUM", toolchain::chromium()?)
        .run()
}

/// Installs the pinned packages once for each version of the lock file.
fn install_node_packages(path: &std::ffi::OsStr) -> Result<std::path::PathBuf> {
    let source = workspace()?.join("tests");
    let lock =
        fs::read(source.join("package-lock.json")).context("reading tests/package-lock.json")?;
    let folder = cache_folder()?.join(format!("node-{:.16}", process::sha256(&lock)));
    let finished = folder.join("installed");
    if !finished.exists() {
        fs::create_dir_all(&folder)?;
        for file in ["package.json", "package-lock.json"] {
            fs::copy(source.join(file), folder.join(file))?;
        }
        Command::new("npm")
            .args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"])
            .env("PATH", path)
            .current_dir(&folder)
            .run()?;
        fs::write(finished, "")?;
    }
    Ok(folder.join("node_modules"))
}
