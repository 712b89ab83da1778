//! The scene in which one reported row is 301 committed ones.

use super::scene;
use crate::render;
use crate::terminal::{DIM, Terminal};
use anyhow::{Result, ensure};
use attestor_engine::{Action, Checked, Config, Engine, Verdict, postgres};
use attestor_pg_wire::{Address, Cluster, Connection};
use serde_json::json;
use std::path::Path;
use std::time::Duration;

const SCHEMA: &str = include_str!("schema.sql");
const SQL: &str = "UPDATE orders SET status = 'cancelled' WHERE id = 1";

/// The evidence of one live run of this scene. A test keeps it current.
const RECORDING: &str = include_str!("recording.json");

pub fn run(folder: &Path, terminal: &mut Terminal) -> Result<()> {
    scene(
        terminal,
        "Postgres answers UPDATE 1. A forgotten trigger cancels the customer's 300 other orders too.",
    );
    let mut aside = |text: &str| {
        if !terminal.wants_json {
            terminal.line(&[(DIM, text)]);
        }
    };
    aside(SQL);
    let checked = match Cluster::installed().map(|programs| Cluster::start(&programs, "")) {
        Some(Ok(cluster)) if is_recent(&cluster) => {
            aside("This runs on a throwaway cluster.");
            live(&cluster, folder)?
        }
        _ => {
            aside(
                "No Postgres 15 or later could be started here, so this is a recorded run, judged again by the real connector.",
            );
            attestor_engine::log::judge_recording(RECORDING)?
        }
    };
    if terminal.wants_json {
        terminal.json(&checked);
    } else {
        render::headline(terminal, &checked);
        render::diff(terminal, &checked.differences);
    }
    ensure!(checked.verdict == Verdict::Mismatch, "the trigger should have been caught");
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

fn live(cluster: &Cluster, folder: &Path) -> Result<Checked> {
    connect(cluster)?.execute(SCHEMA)?;
    let text = "[targets.db]\nconnector = \"postgres\"\nurl_env = \"DEMO_URL\"";
    let config = Config::parse(text, &folder.join("database/attestor.toml"))?;
    let config = config
        .with_key_folder(folder.join("keys"))
        .with_variable("DEMO_URL", &cluster.url("postgres"));
    postgres::setup::set_up(&config, "db", postgres::setup::PostgresSetup::Prepare, true)?;
    let action = json!({"verb": "sql", "target": "db", "arguments": {"sql": SQL}});
    Ok(postgres::sql::run(
        &Engine::open(config, None)?,
        Action::parse(&action.to_string())?,
        |_| (),
    )?)
}
