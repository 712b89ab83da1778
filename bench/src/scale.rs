//! What a log of a million deeds costs, beside a small one.

use crate::log::export;
use crate::measure::{Target, compare, medians, peak_mib, report_memory, time};
use crate::project::{NOTES, Project, note};
use anyhow::Result;
use attestor::{Action, Attestor, Log};
use std::time::Duration;

const SMALL: usize = 10_000;
const MEDIUM: usize = 100_000;
const LARGE: usize = 1_000_000;

/// Two runs of the same command differ by less.
const NOISE_MIB: f64 = 1.0;

pub fn run() -> Result<()> {
    let (small, large) = (Project::new(NOTES)?, Project::new(NOTES)?);
    small.check(0..SMALL, note)?;
    large.check(0..MEDIUM, note)?;
    let at_medium = peak_mib(&mut export(&large)?)?;
    large.check(MEDIUM..LARGE, note)?;
    let work = format!("`log verify` of a million deeds ({at_medium:.1} MiB at 100,000)");
    report_memory(&work, peak_mib(&mut export(&large)?)?, at_medium + NOISE_MIB);

    let row = |work: &str, [large, small]: [Duration; 2]| {
        let work = format!("{work} at a million deeds");
        compare((&work, large), ("the same at 10,000", small), Target::AtMost(2.0));
    };
    let start = |project: &Project, round| project.check(LARGE + round..LARGE + round + 1, note);
    row("A `check` process", medians(100, |it| Ok([start(&large, it)?, start(&small, it)?]))?);

    let (mut of_large, mut of_small) = (large.open()?, small.open()?);
    let append = |attestor: &mut Attestor, round| {
        time(|| Ok(attestor.check(Action::parse(&note(2 * LARGE + round))?).map(drop)?))
    };
    row(
        "An append",
        medians(1000, |it| Ok([append(&mut of_large, it)?, append(&mut of_small, it)?]))?,
    );

    let (mut of_large, mut of_small) = (Log::open(&large.config()?)?, Log::open(&small.config()?)?);
    // A prime stride, so that the deeds lie all over the log.
    let prove = |log: &mut Log, size: usize, round: usize| {
        time(|| Ok(log.prove(&format!("note-{}", round * 7919 % size)).map(drop)?))
    };
    let proofs = |it| Ok([prove(&mut of_large, LARGE, it)?, prove(&mut of_small, SMALL, it)?]);
    let [of_large, of_small] = medians(1000, proofs)?;
    let work = "A proof at a million deeds";
    compare((work, of_large), ("the same at 10,000", of_small), Target::None);
    Ok(())
}
