//! A batch of L1 checks against a target that is slow to answer.

use crate::http::start_slow_orders;
use crate::measure::{Target, compare, output, time};
use crate::project::{Project, orders, shipment};
use anyhow::{Result, ensure};
use attestor::{Action, Verdict};
use serde_json::Value;
use std::time::{Duration, Instant};

const DELAY: Duration = Duration::from_millis(50);
const IN_BATCH: u32 = 1000;
const SINGLY: u32 = 100;

pub fn run() -> Result<()> {
    let project = Project::new(&orders(&format!("http://{}", start_slow_orders(DELAY)?)))?;
    let mut attestor = project.open()?;
    let singly = time(|| {
        (IN_BATCH..IN_BATCH + SINGLY).try_for_each(|number| {
            let checked = attestor.check(Action::parse(&shipment(number as usize))?)?;
            ensure!(checked.verdict == Verdict::Verified);
            Ok(())
        })
    })?;

    let lines = Vec::from_iter((0..IN_BATCH as usize).map(shipment));
    std::fs::write(project.path("actions.jsonl"), lines.join("\n"))?;
    let started = Instant::now();
    let answers = output(&mut project.command("check actions.jsonl --json")?)?;
    let in_batch = started.elapsed();
    let id = |line: &str| Some(serde_json::from_str::<Value>(line).ok()?.get("id")?.clone());
    ensure!(answers.lines().map(id).eq(lines.iter().map(|it| id(it))), "they are out of order");

    let work = "An L1 check in a live batch, against a target that takes 50 ms";
    compare((work, in_batch / IN_BATCH), ("one at a time", singly / SINGLY), Target::AtLeast(10.0));
    Ok(())
}
