//! Builds the guests as components, reproducibly.

use crate::process::{Run, target_folder, workspace};
use crate::toolchain::{GUEST_TARGET, guest_sysroot};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const COMMITTED_IN: &str = "host/attestor/components";

/// Each package, and the name of its component.
const BUNDLED: &[(&str, &str)] = &[
    ("attestor-core", "core"),
    ("attestor-connector-files", "files"),
    ("attestor-connector-github", "github"),
    ("attestor-connector-grpc", "grpc"),
    ("attestor-connector-notion", "notion"),
    ("attestor-connector-postgres", "postgres"),
    ("attestor-connector-rest", "rest"),
    ("attestor-connector-schema", "schema"),
    ("attestor-connector-slack", "slack"),
    ("attestor-connector-stripe", "stripe"),
    // The drill uses these examples.
    ("check-cost", "check-cost"),
    ("check-duplicate", "check-duplicate"),
    ("check-location", "check-location"),
];

const TEST_GUESTS: &[&str] = &[
    "unruly-connector",
    "unruly-check",
    "prying-connector",
    "lenient-core",
    "graphql-tickets",
    "kit-probe",
];

/// `names` picks some of them, or is empty for all.
pub fn rebuild(names: &[&str]) -> Result<()> {
    let is_known = |name: &&str| BUNDLED.iter().any(|(_, it)| it == name);
    ensure!(names.iter().all(is_known), "there is no such component among {names:?}");
    fs::create_dir_all(workspace()?.join(COMMITTED_IN))?;
    for (file, built) in outdated(names)? {
        fs::write(&file, built)?;
        eprintln!("Wrote {}", file.display());
    }
    Ok(())
}

pub fn check() -> Result<()> {
    let files: Vec<_> =
        outdated(&[])?.into_iter().map(|(file, _)| file.display().to_string()).collect();
    ensure!(
        files.is_empty(),
        "run `cargo xtask components`: these differ from their source: {}",
        files.join(", ")
    );
    eprintln!("The committed components match their source.");
    Ok(())
}

/// Returns the folder that holds them.
pub fn build_test_guests() -> Result<PathBuf> {
    let builder = Builder::new()?;
    for package in TEST_GUESTS {
        fs::write(builder.target.join(format!("{package}.wasm")), builder.build(package)?)?;
    }
    Ok(builder.target)
}

fn outdated(names: &[&str]) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let builder = Builder::new()?;
    let mut outdated = Vec::new();
    for (package, name) in
        BUNDLED.iter().filter(|(_, name)| names.is_empty() || names.contains(name))
    {
        let file = workspace()?.join(COMMITTED_IN).join(format!("{name}.wasm"));
        let built = builder.build(package)?;
        if fs::read(&file).ok().as_ref() != Some(&built) {
            outdated.push((file, built));
        }
    }
    Ok(outdated)
}

struct Builder {
    sysroot: PathBuf,
    target: PathBuf,
    flags: Vec<String>,
}

impl Builder {
    fn new() -> Result<Self> {
        let sysroot = guest_sysroot()?;
        let target = target_folder()?.join("guests");
        let mut flags = vec![r#"--cfg=getrandom_backend="custom""#.to_owned()];
        let remapped = machine_paths(&sysroot, &target)?;
        flags.extend(
            remapped
                .iter()
                .map(|(from, to)| format!("--remap-path-prefix={}={to}", from.display())),
        );
        Ok(Self { sysroot, target, flags })
    }

    /// One package at a time, so that no guest's features leak into another's bytes.
    fn build(&self, package: &str) -> Result<Vec<u8>> {
        let mut cargo = self.cargo()?;
        cargo.args([
            "rustc",
            // Beside an `rlib`, Cargo would not optimise it at link time.
            "--crate-type=cdylib",
            "--lib",
            "--quiet",
            "--locked",
            "--profile",
            "guest",
            "--target",
            GUEST_TARGET,
            "--package",
            package,
        ]);
        cargo.env("CARGO_ENCODED_RUSTFLAGS", self.flags.join("\x1f")).run()?;
        let module = self
            .target
            .join(GUEST_TARGET)
            .join("guest")
            .join(format!("{}.wasm", package.replace('-', "_")));
        let module = fs::read(&module).with_context(|| format!("reading {}", module.display()))?;
        wit_component::ComponentEncoder::default().validate(true).module(&module)?.encode()
    }

    fn cargo(&self) -> Result<Command> {
        let mut cargo = Command::new(self.sysroot.join("bin/cargo"));
        for (name, _) in env::vars_os() {
            let shapes_the_build = |name: &str| {
                ["CARGO_PROFILE_", "CARGO_BUILD_", "CARGO_INCREMENTAL", "RUSTC", "LD_LIBRARY_PATH"]
                    .iter()
                    .any(|it| name.starts_with(it))
            };
            if name.to_str().is_some_and(shapes_the_build) {
                cargo.env_remove(name);
            }
        }
        cargo
            .current_dir(workspace()?)
            .env("RUSTC", self.sysroot.join("bin/rustc"))
            .env("CARGO_TARGET_DIR", &self.target);
        Ok(cargo)
    }
}

/// The paths that would otherwise end up in panic messages. The workspace's own are relative.
fn machine_paths(sysroot: &Path, target: &Path) -> Result<Vec<(PathBuf, String)>> {
    let version = Command::new(sysroot.join("bin/rustc")).arg("-vV").read()?;
    let commit = version
        .lines()
        .find_map(|line| line.strip_prefix("commit-hash: "))
        .context("rustc names no commit")?;
    let mut paths = vec![
        (target.to_owned(), "/target".to_owned()),
        // With the rust-src component installed, the standard library's paths point there.
        (sysroot.join("lib/rustlib/src/rust"), format!("/rustc/{commit}")),
    ];
    let home = || env::home_dir().map(|home| home.join(".cargo"));
    let cargo_home =
        env::var_os("CARGO_HOME").map(PathBuf::from).or_else(home).context("HOME is not set")?;
    for registry in fs::read_dir(cargo_home.join("registry/src"))? {
        paths.push((registry?.path(), "/crates".to_owned()));
    }
    paths.sort();
    Ok(paths)
}
