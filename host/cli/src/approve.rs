//! `approve` and `deny`.

use crate::arguments::Answering;
use crate::rows::{self, ROWS_AT_FIRST};
use crate::status::Status;
use crate::terminal::{BOLD, DIM, PLAIN, Terminal};
use anyhow::{Result, bail, ensure};
use attestor_engine::approvals::{self, DEFAULT_VALIDITY, Reply, Request, State};
use attestor_engine::{Config, Engine, Log, changes};
use serde_json::json;
use std::io::{IsTerminal, stdin, stdout};

pub fn run(
    config: Config,
    answering: Answering,
    approves: bool,
    terminal: &mut Terminal,
) -> Result<Status> {
    let Answering { id, by, expires } = answering;
    ensure!(
        stdin().is_terminal() && stdout().is_terminal(),
        "an answer must come from a person at a terminal, and not through a pipe or from a script; the service takes one from a token with the right `approve`"
    );
    Log::open(&config)?;
    let engine = Engine::open(config, Some(""))?;
    let request = approvals::find(&engine.store, &id)?;
    if let State::Used { used_by } = &request.state {
        bail!("`{id}` was approved, and `{used_by}` has used that");
    }
    show(&request, ROWS_AT_FIRST, terminal)?;
    if approves && !confirm(&request, terminal)? {
        terminal.say("Nothing was approved.");
        return Ok(Status::Failed);
    }
    let reply = Reply {
        approves,
        by: &by,
        validity: expires.unwrap_or(DEFAULT_VALIDITY),
        shown: Some(&request.digest),
    };
    let (sealed, until) = approvals::answer(&engine, &id, reply)?;
    if terminal.wants_json {
        terminal.json(&json!({"id": sealed.id, "deed": sealed.deed, "by": by, "expires": until}));
    } else if approves {
        terminal.say(&format!("Approved, and sealed as deed {}. The same may be sent once more until {until}, if it does no more than this.", sealed.deed));
    } else {
        terminal.say(&format!(
            "Denied, and sealed as deed {}. The same is refused without asking until {until}.",
            sealed.deed
        ));
    }
    Ok(Status::Passed)
}

fn show(request: &Request, limit: usize, terminal: &mut Terminal) -> Result<()> {
    let Request { id, target, verb, actor, submitter, asked, findings, state, evidence, .. } =
        request;
    let by = actor
        .iter()
        .map(|actor| format!(", by {actor}"))
        .chain(submitter.iter().map(|token| format!(", with the token {token}")));
    terminal.line(&[
        (BOLD, id),
        (PLAIN, &format!(" · {verb} on {target}{}, at {asked}", String::from_iter(by))),
    ]);
    findings.iter().for_each(|finding| terminal.say(finding));
    let parts = Vec::from_iter(changes::of(evidence.clone()).into_iter().filter(|part| part.asked));
    if parts.is_empty() {
        terminal.line(&[(DIM, "  │ "), (PLAIN, &evidence.action()?.call.arguments)]);
    }
    parts.iter().for_each(|part| rows::part(terminal, part, limit));
    if parts
        .iter()
        .flat_map(|it| &it.tables)
        .any(|it| it.kept == 0 && it.count > 0 && !it.is_removal())
    {
        terminal.say("Rows that are only counted bind the approval by their count, and not by their columns. `attestor pg init` sets up the change log, which shows them.");
    }
    match state {
        State::Approved { by, expires } => terminal.say(&format!("{by} has approved it until {expires}, and that has not been used. This answer takes its place.")),
        State::Denied { by, .. } => terminal.say(&format!("{by} has denied it. This answer takes the place of that.")),
        _ => {}
    }
    Ok(())
}

fn confirm(request: &Request, terminal: &mut Terminal) -> Result<bool> {
    let question = match request.findings.len() {
        0 | 1 => "Approve this once?".to_owned(),
        all => format!("These are {all} separate transactions. Approve all of them, once each?"),
    };
    loop {
        terminal.line(&[(BOLD, &format!("{question} Type yes, no, or rows to see every row."))]);
        let mut answer = String::new();
        stdin().read_line(&mut answer)?;
        match answer.trim().to_lowercase().as_str() {
            "rows" | "r" => show(request, usize::MAX, terminal)?,
            word => return Ok(word == "yes" || word == "y"),
        }
    }
}
