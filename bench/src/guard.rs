//! What the guard costs: in time to a verdict, in WAL, and in memory for a refusal.

use crate::measure::{Target, compare, medians, peak_mib_ending_with, report_memory, time};
use crate::postgres::{PACE, Stack, connect};
use anyhow::{Context, Result, ensure};
use serde_json::json;
use std::time::Instant;

const GUARDED: &str = "[targets.guarded]\nconnector = \"postgres\"\nurl_env = \"DATABASE_URL\"\n\
    relay = \"127.0.0.1:0\"\nguard = \"refuse\"\n";
const MORE: &str =
    "CREATE TABLE stamped (LIKE orders INCLUDING ALL); INSERT INTO stamped TABLE orders;
    CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TRIGGER t BEFORE UPDATE ON stamped FOR EACH ROW EXECUTE FUNCTION nothing();";
const ROUNDS: usize = 500;

pub fn run() -> Result<()> {
    let stack = Stack::start(GUARDED, MORE)?;
    let (mut direct, mut api) =
        (connect(&stack.cluster.url("postgres"))?, stack.service.connect()?);
    let mut clients = [connect(&stack.relay_url("db")?)?, connect(&stack.relay_url("guarded")?)?];
    for (table, work) in [
        ("orders", "A guarded one-row UPDATE to its verdict"),
        ("stamped", "The same on a table with a trigger"),
    ] {
        let mut wal = [Vec::new(), Vec::new()];
        let mut written = || {
            let position = direct.value("SELECT pg_current_wal_insert_lsn() - '0/0'")?;
            Ok::<i64, anyhow::Error>(position.context("no position")?.parse()?)
        };
        let [unguarded, guarded] = medians(ROUNDS, |round| {
            let mut times = [Default::default(); 2];
            let sides = clients
                .iter_mut()
                .zip([("db", round), ("guarded", 5000 + round)])
                .zip(times.iter_mut().zip(&mut wal));
            for ((client, (target, row)), (taken, wal)) in sides {
                let (started, id) = (Instant::now(), format!("{table}-{row}"));
                api.ask(
                    "POST",
                    "/v1/attempts",
                    &json!({"id": id, "verb": "ship", "target": target}).to_string(),
                )?;
                let before = written()?;
                *taken = time(|| {
                    client.execute(&format!("UPDATE {table} SET status = 'shipped' WHERE id = {row} /*attestor_action='{id}'*/"))?;
                    let answer = api.ask(
                        "POST",
                        &format!("/v1/attempts/{id}/report"),
                        r#"{"outcome": "success"}"#,
                    )?;
                    ensure!(answer.contains(r#""verdict":"VERIFIED","level":"L2""#), "{answer}");
                    ensure!(
                        answer.contains(r#""decision":"allowed""#) == (target == "guarded"),
                        "{answer}"
                    );
                    Ok(())
                })?;
                wal.push(written()? - before);
                std::thread::sleep(PACE.saturating_sub(started.elapsed()));
            }
            Ok(times)
        })?;
        let target = if table == "orders" { Target::AtMost(1.5) } else { Target::None };
        compare((work, guarded), ("the same unguarded", unguarded), target);
        let [unguarded, guarded] = wal.map(|mut bytes| *bytes.select_nth_unstable(ROUNDS / 2).1);
        println!("| Its WAL | {guarded} bytes | the same unguarded | {unguarded} bytes | | |");
    }

    direct
        .execute("INSERT INTO stamped SELECT id, 'paid' FROM generate_series(10000, 999999) id")?;
    let mut refused = stack.project.command("sql --target guarded")?;
    refused
        .arg("UPDATE stamped SET status = 'lost'")
        .env("DATABASE_URL", stack.cluster.url("postgres"));
    report_memory(
        "Refusing an UPDATE of a million rows",
        peak_mib_ending_with(&mut refused, 5)?,
        256.0,
    );
    Ok(())
}
