//! `demo`: the real product on a throwaway API, in a throwaway folder. It fails if a scene ends
//! otherwise than it should.

mod database;
mod orders;

use crate::status::Status;
use crate::terminal::{BOLD, Terminal};
use crate::{log, render, replay};
use anyhow::{Context, Result, ensure};
use attestor_engine::log::verify_export;
use attestor_engine::{Action, Config, Engine, Log, Verdict};
use orders::{FAILS_READS, LOSES_WRITES, OrdersApi};
use serde_json::json;
use std::fs;

const RULE: &str = r#"
[[rules]]
id = "ship-order"
target = "orders"
verb = "ship_order"
[rules.with]
get = "/orders/{arguments.id}"
expect = { status = "{arguments.status}" }
"#;

const REPORTS: [(u32, &str, Verdict); 3] = [
    (42, "A true report. The tool says that order 42 shipped, and it did.", Verdict::Verified),
    (
        LOSES_WRITES,
        "A false report. The tool says that order 43 shipped, but the API lost the write.",
        Verdict::Mismatch,
    ),
    (
        FAILS_READS,
        "A report that can't be checked. The tool says that order 44 shipped, and reads are failing.",
        Verdict::Unverifiable,
    ),
];

pub fn run(terminal: &mut Terminal) -> Result<Status> {
    let folder = tempfile::tempdir().context("making a temporary folder")?;
    let api = OrdersApi::start().context("starting the orders API on loopback")?;
    let text =
        format!("[targets.orders]\nconnector = \"rest\"\nurl = \"http://{}\"\n{RULE}", api.address);
    let config = Config::parse(&text, &folder.path().join("attestor.toml"))?
        .with_key_folder(folder.path().join("keys"));
    let engine = Engine::open(config.clone(), None)?;
    narrate(
        terminal,
        &format!(
            "An agent ships orders through an API at http://{}. Attestor reads each one back.",
            api.address
        ),
    );

    for (id, story, expected) in REPORTS {
        scene(terminal, story);
        let action = json!({
            "id": format!("ship-{id}"), "verb": "ship_order", "target": "orders", "actor": "support-bot",
            "arguments": {"id": id, "status": "shipped"}, "report": api.ship(id)?,
        });
        let (checked, _) = engine.check(Action::parse(&action.to_string())?)?;
        render::result(terminal, &checked);
        ensure!(checked.verdict == expected, "order {id} should have been {expected}");
    }

    scene(
        terminal,
        "Each verdict is a deed in a signed log. Anyone with the public key can verify an export.",
    );
    let (export, key) = (folder.path().join("export"), engine.store.known_signer().verifier_key());
    Log::open(&config)?.export(&export)?;
    let verify = |terminal: &mut Terminal| {
        log::verification(
            verify_export(&export, attestor_engine::Trust::key(&key), |_, _| ()),
            false,
            terminal,
        )
    };
    ensure!(verify(terminal)? == Status::Passed, "the log should have verified");

    api.stop()?;
    scene(
        terminal,
        "The API is gone now. Replay recomputes each verdict from the recorded evidence.",
    );
    ensure!(
        replay::run(&config, None, terminal)? == Status::Passed,
        "the log should have replayed"
    );

    scene(terminal, "Someone edits a copy of the log, to turn the MISMATCH into a VERIFIED.");
    let deeds = export.join("deeds.jsonl");
    fs::write(&deeds, fs::read_to_string(&deeds)?.replace("MISMATCH", "VERIFIED"))?;
    ensure!(verify(terminal)? == Status::Failed, "the altered log should have been caught");

    database::run(folder.path(), terminal)?;

    narrate(terminal, "");
    narrate(
        terminal,
        "To guard your own database or check your own API, start with `attestor init`.",
    );
    Ok(Status::Passed)
}

fn scene(terminal: &mut Terminal, story: &str) {
    if !terminal.wants_json {
        terminal.say("");
        terminal.line(&[(BOLD, story)]);
    }
}

fn narrate(terminal: &mut Terminal, text: &str) {
    if !terminal.wants_json {
        terminal.say(text);
    }
}
