//! The scene in which one reported row is 301 committed ones, and the one in which they are stopped.

use super::scene;
use crate::render;
use crate::terminal::{DIM, Terminal};
use anyhow::{Result, ensure};
use attestor_engine::config::GuardMode;
use attestor_engine::{Action, Checked, Config, Engine, Verdict, postgres, was_stopped};
use attestor_pg_wire::{Address, Cluster, Connection};
use serde_json::json;
use std::path::Path;
use std::time::Duration;

const SCHEMA: &str = include_str!("schema.sql");
const SQL: &str = "UPDATE orders SET status = 'cancelled' WHERE id = 1";

/// The evidence of one live run of each scene. A test keeps them current.
const RECORDINGS: [&str; 2] =
    [include_str!("recording.json"), include_str!("recording-guarded.json")];
const STORIES: [&str; 2] = [
    "Postgres answers UPDATE 1. A forgotten trigger cancels the customer's 300 other orders too.",
    "The same statement with the guard on. Attestor judges it before it commits, and rolls it back.",
];

pub fn run(folder: &Path, terminal: &mut Terminal) -> Result<()> {
    let cluster = Cluster::installed()
        .and_then(|programs| Cluster::start(&programs, "").ok())
        .filter(is_recent);
    for ((story, recording), is_guarded) in STORIES.into_iter().zip(RECORDINGS).zip([false, true]) {
        scene(terminal, story);
        let how = match cluster {
            Some(_) => "This runs on a throwaway cluster.",
            None => {
                "No Postgres 15 or later could be started here, so this is a recorded run, judged again by the real connector."
            }
        };
        let checked = match &cluster {
            Some(cluster) => live(cluster, folder, is_guarded)?,
            None => attestor_engine::log::judge_recording(recording)?,
        };
        if terminal.wants_json {
            terminal.json(&checked);
        } else {
            [SQL, how].into_iter().for_each(|text| terminal.line(&[(DIM, text)]));
            render::headline(terminal, &checked);
            render::diff(terminal, &checked.differences);
        }
        let is_caught =
            if is_guarded { was_stopped(&checked) } else { checked.verdict == Verdict::Mismatch };
        ensure!(is_caught, "the trigger should have been caught");
    }
    Ok(())
}

fn connect(cluster: &Cluster) -> Result<Connection> {
    Ok(Connection::open(&Address::parse(&cluster.url("postgres"))?, Duration::from_secs(30))?)
}

fn is_recent(cluster: &Cluster) -> bool {
    let version = connect(cluster).and_then(|mut connection| {
        Ok(connection.value("SELECT current_setting('server_version_num')::int >= 150000")?)
    });
    version.is_ok_and(|version| version.as_deref() == Some("t"))
}

fn live(cluster: &Cluster, folder: &Path, is_guarded: bool) -> Result<Checked> {
    let mut database = connect(cluster)?;
    database.execute(&format!("DROP SCHEMA public CASCADE; CREATE SCHEMA public; {SCHEMA}"))?;
    let text = "[targets.db]\nconnector = \"postgres\"\nurl_env = \"DEMO_URL\"";
    let config = Config::parse(text, &folder.join("database/attestor.toml"))?
        .with_key_folder(folder.join("keys"))
        .with_variable("DEMO_URL", &cluster.url("postgres"))
        .with_guard(is_guarded.then_some(GuardMode::Refuse));
    postgres::setup::set_up(&config, "db", postgres::setup::PostgresSetup::Prepare, true)?;
    let action = Action::parse(
        &json!({"verb": "sql", "target": "db", "arguments": {"sql": SQL}}).to_string(),
    )?;
    let checked = postgres::sql::run(&Engine::open(config, None)?, action, false, |_| ())?;
    let cancelled = database.value("SELECT count(*) FROM orders WHERE status = 'cancelled'")?;
    let expected = if is_guarded { "0" } else { "301" };
    ensure!(cancelled.as_deref() == Some(expected), "{expected} orders should be cancelled");
    Ok(checked)
}
