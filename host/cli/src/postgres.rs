//! `sql`, `run` and `pg`.

use crate::arguments::Relayed;
use crate::render;
use crate::status::Status;
use crate::terminal::{DIM, Terminal};
use anyhow::{Context, Result, ensure};
use attestor_engine::postgres::setup::PostgresSetup;
use attestor_engine::{Action, Checked, Config, Engine, GuardDecision, Outcome, postgres};
use serde_json::{Value, json};
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

pub fn sql(
    config: Config,
    relayed: &Relayed,
    sql: &str,
    is_dry_run: bool,
    terminal: &mut Terminal,
) -> Result<Status> {
    ensure!(!sql.trim().is_empty(), "there is no SQL to run");
    // SQL may start with `--`, so a mistyped flag arrives here, and would be sealed as a comment.
    ensure!(!sql.starts_with('-') || sql.contains(char::is_whitespace), "there is no flag `{sql}`");
    let action = action("sql", relayed, json!({ "sql": sql }))?;
    let engine = Engine::open(config.with_guard(relayed.guard.mode), None)?;
    let checked = postgres::sql::run(&engine, action, is_dry_run, |line| {
        match line.strip_prefix("ERROR: ") {
            Some(error) if terminal.wants_json => terminal.complain(error),
            _ if terminal.wants_json => {}
            // The result says it.
            Some(error) if error.starts_with("Attestor stopped this ") => {}
            _ => terminal.line(&[(DIM, line)]),
        }
    })?;
    Ok(conclude(&checked, terminal))
}

pub fn run(
    config: Config,
    relayed: &Relayed,
    passed: &[String],
    command: &[OsString],
    terminal: &mut Terminal,
) -> Result<Status> {
    let (program, arguments) = command.split_first().context("there is no program to run")?;
    let action = action(
        "run",
        relayed,
        json!({"command": command.iter().map(|word| word.to_string_lossy()).collect::<Vec<_>>()}),
    )?;
    let mut not_started = None;
    let engine = Engine::open(config.with_guard(relayed.guard.mode), None)?;
    let checked = postgres::relay::run(&engine, action, |gateway| {
        let mut child = Command::new(program);
        child.envs(passed.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        gateway.apply_to(child.args(arguments));
        let (outcome, output) = match child.status() {
            Ok(status) => (
                if status.success() { "success" } else { "failure" },
                json!({"status": status.code()}),
            ),
            Err(error) => ("refused", json!({"error": not_started.insert(error).to_string()})),
        };
        json!({"outcome": outcome, "source": "exit status", "output": output}).to_string()
    })?;
    // The program may have left a line unfinished, and the result must be a line of its own.
    terminal.say("");
    let status = conclude(&checked, terminal);
    not_started.map_or(Ok(status), |error| {
        Err(error).with_context(|| format!("could not start {}", program.display()))
    })
}

pub fn set_up(
    config: &Config,
    target: &str,
    setup: PostgresSetup,
    apply: bool,
    terminal: &mut Terminal,
) -> Result<Status> {
    let prepared = postgres::setup::set_up(config, target, setup, apply)?;
    if terminal.wants_json {
        terminal.json(&prepared);
        return Ok(Status::Passed);
    }
    prepared
        .statements
        .iter()
        .flat_map(|statement| statement.lines())
        .for_each(|line| terminal.say(line));
    let mut comment = |text: &str| terminal.line(&[(DIM, "-- "), (DIM, text)]);
    comment(match (prepared.statements.is_empty(), apply) {
        (true, _) if setup == PostgresSetup::Remove => "The database has nothing of Attestor's.",
        (true, _) => "The database is prepared.",
        (false, true) => "This has been run.",
        (false, false) => "Nothing has been run. Add --apply to run it.",
    });
    prepared
        .blind_spots
        .iter()
        .for_each(|spot| comment(&format!("The log will not show every change to {spot}.")));
    let lists = [
        (
            &prepared.proposals,
            "These lines are proposed for the target. Copy those that you expect:",
        ),
        (
            &prepared.deleting_cascades,
            "These cascades delete rows, and are not proposed. Each is a MISMATCH until a claim or its line allows it:",
        ),
    ];
    for (lines, heading) in lists.into_iter().filter(|(lines, _)| !lines.is_empty()) {
        comment(heading);
        lines.iter().for_each(|line| comment(&format!("  {line}")));
    }
    Ok(Status::Passed)
}

fn action(verb: &str, relayed: &Relayed, arguments: Value) -> Result<Action> {
    let Relayed { target, claim, id, actor, .. } = relayed;
    let mut action =
        json!({"verb": verb, "target": target, "arguments": arguments, "id": id, "actor": actor});
    action
        .as_object_mut()
        .into_iter()
        .for_each(|members| members.retain(|_, value| !value.is_null()));
    let action = Action::parse(&action.to_string())?;
    let with_claim = |file: &Path, action: Action| {
        let claim = attestor_engine::files::read_input(file)?;
        action.with_claim(&claim).map_err(|error| {
            anyhow::anyhow!("{}:{}: {error}", file.display(), error.line().unwrap_or(1))
        })
    };
    match claim {
        Some(file) => with_claim(file, action),
        None => Ok(action),
    }
}

/// A failure that is truly reported is VERIFIED, and still must not look like success to a script.
fn conclude(checked: &Checked, terminal: &mut Terminal) -> Status {
    render::result(terminal, checked);
    match checked.guard.as_ref().map(|guard| guard.decision) {
        Some(GuardDecision::Refused | GuardDecision::AwaitingApproval) => Status::Stopped,
        Some(GuardDecision::DryRun) if checked.outcome == Some(Outcome::Refused) => Status::Passed,
        Some(GuardDecision::DryRun) => Status::TrueFailure,
        _ if render::is_true_failure(checked) => Status::TrueFailure,
        _ => checked.verdict.into(),
    }
}
