//! Verifying, replaying and packaging 100,000 L1 deeds.

use crate::http::start_orders;
use crate::measure::{Target, compare, medians, output, peak_mib, report_memory, time_command};
use crate::peer;
use crate::project::{Project, orders, shipment};
use anyhow::Result;
use std::process::Command;

const DEEDS: u32 = 100_000;

pub fn run() -> Result<()> {
    let project = Project::new(&orders(&format!("http://{}", start_orders()?)))?;
    project.check(0..1, shipment)?;
    let live = project.check(1..DEEDS as usize, shipment)?;
    let replay = time_command(&mut project.command("replay --all")?)?;
    let baseline = ("judging them live", live);
    compare(("Replay of 100,000 L1 deeds", replay), baseline, Target::AtLeast(3.0));
    verify(&project)?;
    package(&project)
}

/// Exports the log, and returns the command that verifies that under the key.
pub fn export(project: &Project) -> Result<Command> {
    output(&mut project.command("log export export")?)?;
    project.command(&format!("log verify export --key {}", key(project)?))
}

fn key(project: &Project) -> Result<String> {
    Ok(output(&mut project.command("key")?)?.trim().to_owned())
}

fn verify(project: &Project) -> Result<()> {
    let (mut verify, mut hash) = (export(project)?, Command::new("sha256sum"));
    hash.arg(project.path("export/deeds.jsonl"));
    let [ours, theirs] =
        medians(9, |_| Ok([time_command(&mut verify)?, time_command(&mut hash)?]))?;
    let baseline = ("`sha256sum` of the export", theirs);
    compare(("`log verify` of 100,000 deeds", ours), baseline, Target::AtMost(1.2));
    report_memory("Its memory", peak_mib(&mut verify)?, 128.0);
    let baseline = ("obsigna's `verify_chain`", peer::measure()?.verify);
    compare(("The same, per record", ours / DEEDS), baseline, Target::AtLeast(50.0));
    Ok(())
}

fn package(project: &Project) -> Result<()> {
    output(&mut project.command("affirm --all --by bench")?)?;
    let memory = peak_mib(&mut project.command("package build --out audit")?)?;
    report_memory("`package build` of 100,000 outcomes", memory, 512.0);
    let built: Vec<_> = project.path("audit").read_dir()?.flatten().map(|it| it.path()).collect();
    let (bundles, folders): (Vec<_>, Vec<_>) = built.iter().partition(|it| it.is_file());
    let means = format!("--key {} --case case --log export --config attestor.toml", key(project)?);
    let mut verify = project.command(&format!("package verify {means}"))?;
    verify.args(folders).arg("--bundle").args(bundles);
    report_memory("`package verify` of it, with all twelve checks", peak_mib(&mut verify)?, 512.0);
    Ok(())
}
