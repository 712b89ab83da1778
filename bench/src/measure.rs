//! Timing, memory, and the rows of the table.

use anyhow::{Context, Result, ensure};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub fn time(work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let started = Instant::now();
    work().map(|()| started.elapsed())
}

/// The median of each of the times that `round` gives. Taking them in turn spreads any drift of the
/// machine over all. A tenth more rounds are run first, to warm up.
pub fn medians<const N: usize>(
    rounds: usize,
    round: impl FnMut(usize) -> Result<[Duration; N]>,
) -> Result<[Duration; N]> {
    let warming = rounds.div_ceil(10);
    let all: Vec<_> = (0..warming + rounds).map(round).collect::<Result<_>>()?;
    Ok(std::array::from_fn(|column| {
        let mut times: Vec<_> = all.iter().skip(warming).filter_map(|it| it.get(column)).collect();
        times.sort();
        times.get(rounds / 2).map_or(Duration::ZERO, |it| **it)
    }))
}

/// Runs a command that must succeed, and returns what it printed.
pub fn output(command: &mut Command) -> Result<String> {
    let output =
        command.stderr(Stdio::inherit()).output().with_context(|| format!("{command:?}"))?;
    ensure!(output.status.success(), "{:?} ended with {}", command.get_program(), output.status);
    Ok(String::from_utf8(output.stdout)?)
}

pub fn time_command(command: &mut Command) -> Result<Duration> {
    time(|| output(command.stdout(Stdio::null())).map(drop))
}

/// The kernel's high-water mark of the process's resident memory, as last read before it ended.
pub fn peak_mib(command: &mut Command) -> Result<f64> {
    peak_mib_ending_with(command, 0)
}

pub fn peak_mib_ending_with(command: &mut Command, code: i32) -> Result<f64> {
    let (mut child, mut peak) = (command.stdout(Stdio::null()).spawn()?, None);
    loop {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id()))?;
        let line = status.lines().find_map(|it| it.strip_prefix("VmHWM:"));
        peak = line.and_then(|it| it.trim_end_matches("kB").trim().parse::<f64>().ok()).or(peak);
        if let Some(status) = child.try_wait()? {
            ensure!(status.code() == Some(code), "{:?} ended with {status}", command.get_args());
            return Ok(peak.context("the process was never seen")? / 1024.0);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub enum Target {
    /// The work takes at most this many times the baseline's time.
    AtMost(f64),
    /// The work's rate is at least this many times the baseline's.
    AtLeast(f64),
    /// Shown only to put another figure in its place.
    None,
}

pub fn compare(
    (work, ours): (&str, Duration),
    (baseline, theirs): (&str, Duration),
    target: Target,
) {
    let slower = ours.div_duration_f64(theirs);
    let (ratio, target) = match target {
        Target::AtMost(limit) => {
            (format!("{slower:.2} × its time"), held(format!("at most {limit}"), slower <= limit))
        }
        Target::AtLeast(limit) => (
            format!("{:.2} × its rate", slower.recip()),
            held(format!("at least {limit}"), slower.recip() >= limit),
        ),
        Target::None => (format!("{slower:.2} × its time"), String::new()),
    };
    println!("| {work} | {ours:.2?} | {baseline} | {theirs:.2?} | {ratio} | {target} |");
}

pub fn report_memory(work: &str, mib: f64, limit: f64) {
    let target = held(format!("under {limit:.0} MiB"), mib < limit);
    println!("| {work} | {mib:.1} MiB | | | | {target} |");
}

fn held(target: String, is_met: bool) -> String {
    target + if is_met { ": met" } else { ": **missed**" }
}
