//! `plugin`.

mod build;
mod scaffold;

use crate::arguments::PluginCommand;
use crate::render;
use crate::status::Status;
use crate::terminal::{BOLD, DIM, PLAIN, Terminal};
use anyhow::Result;
use attestor_engine::{Config, Verdict};
use attestor_plugin_kit::{Inspection, Kind, Outcome, Product, Status as CaseStatus, Trial};
use serde_json::{Value, json};
use std::path::Path;

/// `file` is the configuration's.
pub fn run(
    command: PluginCommand,
    file: &Path,
    config: impl Fn() -> Result<Config>,
    terminal: &mut Terminal,
) -> Result<Status> {
    match command {
        PluginCommand::New { name, lang, check } => {
            scaffold::write(&name, lang, if check { Kind::Check } else { Kind::Connector })?;
            if terminal.wants_json {
                terminal.json(&json!({"folder": name}));
            } else {
                terminal.say(&format!("Wrote {name}/. Next:"));
                let steps = [
                    &format!("cd {name}"),
                    build::install_command(lang),
                    "attestor plugin build",
                    "attestor plugin test",
                ];
                steps.iter().for_each(|step| terminal.say(&format!("  {step}")));
            }
        }
        PluginCommand::Build => {
            let (config, folder) = (config()?, file.with_file_name("."));
            let product = Product::of(&config)?;
            attestor_engine::files::replace(
                &product.file,
                &build::component(&folder, product.kind)?,
            )?;
            terminal.note("Compiling it for this machine, once.");
            let digest = attestor_plugin_kit::inspect(&product.file)?.digest;
            product.pin(&config, &digest)?;
            if terminal.wants_json {
                terminal.json(&json!({"file": product.file, "sha256": digest}));
            } else {
                terminal.say(&format!(
                    "Wrote {}, and pinned it in {} as {digest}.",
                    product.file.display(),
                    file.display()
                ));
            }
        }
        PluginCommand::Test { cases, record } => {
            return test(
                Trial::open(config()?, &cases)?,
                record.then_some(cases.is_empty()),
                terminal,
            );
        }
        PluginCommand::Inspect { file } => {
            let built = || anyhow::Ok(Product::built(&config()?)?.file);
            let file = file.map_or_else(built, Ok)?;
            describe(&attestor_plugin_kit::inspect(&file)?, terminal);
        }
    }
    Ok(Status::Passed)
}

/// `recording` is present with --record, and says whether that is only for new cases.
fn test(mut trial: Trial, recording: Option<bool>, terminal: &mut Terminal) -> Result<Status> {
    if let Some(source) = trial.newer_source() {
        terminal.warn(&format!("{} has changed since `attestor plugin build`", source.display()));
    }
    match recording.map(|only_new| trial.record(only_new)).transpose()?.as_deref() {
        Some([]) => terminal.warn("every case has its `exchanges`; name those to record again"),
        Some(names) => terminal.warn(&format!(
            "recorded {}, with any credential taken out; look for private data before you share them",
            names.join(", ")
        )),
        None => {}
    }
    let mut outcomes = Vec::new();
    trial.run(|outcome| {
        let Outcome { name, status, detail, log } = &outcome;
        if !terminal.wants_json {
            let mark = match status {
                CaseStatus::Passed => render::mark(Verdict::Verified),
                CaseStatus::Failed => render::mark(Verdict::Mismatch),
                CaseStatus::NotMade => (DIM, "·"),
            };
            terminal.line(&[mark, (BOLD, &format!(" {name}")), (PLAIN, " · "), (PLAIN, detail)]);
            render::guest_log(terminal, log);
        }
        outcomes.push(outcome);
    })?;
    let [passed, failed, not_made] = [CaseStatus::Passed, CaseStatus::Failed, CaseStatus::NotMade]
        .map(|status| outcomes.iter().filter(|outcome| outcome.status == status).count());
    if terminal.wants_json {
        terminal.json(&json!({"checks": outcomes}));
    } else {
        terminal.say(&format!("{passed} passed, {failed} failed, {not_made} not made."));
    }
    Ok(if failed > 0 { Status::Failed } else { Status::Passed })
}

fn describe(
    Inspection { kind, digest, description: it, grants }: &Inspection,
    terminal: &mut Terminal,
) {
    if terminal.wants_json {
        let verbs: Value =
            it.verbs.iter().map(|verb| json!({"name": verb.name, "writes": verb.writes})).collect();
        let codes: Value = it
            .codes
            .iter()
            .map(|code| json!({"code": code.code, "meaning": code.meaning}))
            .collect();
        return terminal.json(&json!({
            "kind": kind.name(), "name": it.name, "version": it.version, "sha256": digest, "level": it.level,
            "capabilities": it.capabilities, "verbs": verbs, "codes": codes,
        }));
    }
    terminal.line(&[
        (BOLD, &format!("{} {}", it.name, it.version)),
        (PLAIN, &format!(" · a {}", kind.name())),
    ]);
    let mut row =
        |label: &str, text: &str| terminal.line(&[(BOLD, &format!("  {label:<8}")), (PLAIN, text)]);
    row("sha256", digest);
    if *kind == Kind::Connector {
        row("Level", &format!("up to {}", it.level));
    }
    for (capability, line) in grants {
        row(
            "Wants",
            &line.as_ref().map_or_else(
                || capability.clone(),
                |line| format!("{capability}, granted by `{line}`"),
            ),
        );
    }
    it.verbs.iter().for_each(|verb| row(if verb.writes { "Writes" } else { "Reads" }, &verb.name));
    it.codes.iter().for_each(|code| row("Code", &format!("{}: {}", code.code, code.meaning)));
}
