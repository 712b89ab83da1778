//! Runs the fuzz targets under libFuzzer, on the stable toolchain.

use crate::process::{Run, cargo, target_folder, workspace};
use anyhow::{Context, Result};
use std::fs;
use std::process::Command;

/// `names` picks some of the targets, or is empty for all.
pub fn run(seconds: &str, names: &[&str]) -> Result<()> {
    let seconds: u32 = seconds.parse().context("give the seconds for each target")?;
    let (source, work) = (workspace()?.join("fuzz"), target_folder()?.join("fuzz"));
    cargo()
        .args(["build", "--release", "--locked", "-p", "attestor-fuzz", "-F", "libfuzzer-sys"])
        .env("RUSTC_WORKSPACE_WRAPPER", source.join("instrument"))
        .run()?;
    let folders = source.join("seeds").read_dir()?.flatten().filter(|it| it.path().is_dir());
    let mut all: Vec<_> = folders.filter_map(|it| it.file_name().into_string().ok()).collect();
    all.sort();
    for name in
        if names.is_empty() { all.iter().map(String::as_str).collect() } else { names.to_vec() }
    {
        let (seeds, corpus) = (source.join("seeds").join(name), work.join(name));
        fs::create_dir_all(&corpus)?;
        eprintln!("Fuzzing {name}");
        Command::new(target_folder()?.join("release/libfuzzer"))
            .env("ATTESTOR_FUZZ_TARGET", name)
            .args([&corpus, &seeds])
            .args([
                "-timeout=10",
                "-max_len=8192",
                "-verbosity=0",
                "-print_funcs=0",
                "-print_final_stats=1",
            ])
            .arg(format!("-max_total_time={seconds}"))
            // An input that fails lands among the seeds, where the tests run it.
            .arg(format!("-artifact_prefix={}/", seeds.display()))
            .run()?;
    }
    Ok(())
}
