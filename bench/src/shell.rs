//! What a program that runs under `attestor guard` feels of it.

use crate::measure::{Target, compare, medians, output};
use crate::postgres::{CONFIG, ORDERS, connect, per_transaction, programs, start_forwarder};
use crate::project::Project;
use anyhow::Result;
use attestor_pg_wire::Cluster;
use std::process::Command;

/// Each of them changes its row.
const ONE_ROW: &str =
    "\\set id random(0, 9999)\nUPDATE orders SET status = random()::text WHERE id = :id;\n";

pub fn run() -> Result<()> {
    let programs = programs()?;
    // All the work of a busy connection is one action.
    let project = Project::new(&format!("{CONFIG}max_rows = 1000000"))?;
    let cluster = Cluster::start(&programs, "fsync = on")?;
    let (direct, pgbench) = (cluster.url("postgres"), programs.join("pgbench"));
    connect(&direct)?.execute(ORDERS)?;
    // With fewer branches than clients, they would only wait for each other.
    Command::new(&pgbench).args(["--initialize", "--scale", "8", &direct]).output()?;
    output(project.command("pg init --target db --apply")?.env("DATABASE_URL", &direct))?;
    std::fs::write(project.path("one-row.sql"), ONE_ROW)?;

    let guarded = |arguments: &str| {
        let mut guard = project.command("guard --target db --json --")?;
        guard.env("DATABASE_URL", &direct).arg(&pgbench).args(arguments.split(' '));
        per_transaction(&output(&mut guard)?)
    };
    let at = |url: &str, arguments: &str| {
        let mut plain = Command::new(&pgbench);
        plain.current_dir(project.path("")).args(arguments.split(' ')).arg(url);
        per_transaction(&output(&mut plain)?)
    };

    let updates = "--no-vacuum --transactions 500 --file one-row.sql";
    let [ours, bare] = medians(9, |_| Ok([guarded(updates)?, at(&direct, updates)?]))?;
    let work = "A one-row UPDATE under `attestor guard`, as its client feels it";
    compare((work, ours), ("the bare autocommit UPDATE", bare), Target::AtMost(6.0));

    let (forwarded, writes) = (start_forwarder(&cluster)?, "--no-vacuum -c 8 -j 2 -T 3");
    let [ours, theirs] = medians(5, |_| Ok([guarded(writes)?, at(&forwarded, writes)?]))?;
    let work = "A transaction of pgbench's own write script under `attestor guard`, with 8 clients";
    compare((work, ours), ("a plain TCP forwarder", theirs), Target::AtLeast(0.3));
    Ok(())
}
