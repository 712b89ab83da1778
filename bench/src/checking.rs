//! How long one L1 check takes.

use crate::http::{Connection, start_orders};
use crate::measure::{Target, compare, medians, time, time_command};
use crate::project::{Project, orders, shipment};
use anyhow::{Result, ensure};
use attestor::{Action, Level, Verdict};
use std::process::Command;

pub fn run() -> Result<()> {
    let address = start_orders()?;
    let config = orders(&format!("http://{address}"));
    in_process(&Project::new(&config)?, &address)?;
    as_a_process(&Project::new(&config)?, &address)
}

fn in_process(project: &Project, address: &str) -> Result<()> {
    let (mut attestor, mut target) = (project.open()?, Connection::open(address)?);
    let database = rusqlite::Connection::open(project.path("baseline.sqlite"))?;
    database.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE replies (body TEXT)",
    )?;
    let mut insert = database.prepare("INSERT INTO replies VALUES (?1)")?;
    let [check, bare] = medians(3000, |number| {
        let action = shipment(number);
        let check = time(|| {
            let checked = attestor.check(Action::parse(&action)?)?;
            ensure!((checked.verdict, checked.level) == (Verdict::Verified, Level::L1));
            Ok(())
        })?;
        let mut get = || target.ask("GET", &format!("/orders/{number}"), "");
        Ok([check, time(|| Ok(insert.execute([get()?]).map(drop)?))?])
    })?;
    let baseline = ("the bare GET and one durable SQLite insert", bare);
    compare(("An L1 REST check, warm", check), baseline, Target::AtMost(2.0));
    Ok(())
}

fn as_a_process(project: &Project, address: &str) -> Result<()> {
    let [check, curl] = medians(200, |number| {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--fail", "--noproxy", "*"]);
        curl.arg(format!("http://{address}/orders/{number}"));
        Ok([project.check(number..number + 1, shipment)?, time_command(&mut curl)?])
    })?;
    let baseline = ("`curl` of the same URL", curl);
    compare(("One `attestor check` process", check), baseline, Target::AtMost(4.0));
    Ok(())
}
