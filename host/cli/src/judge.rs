//! `check` and `amend`.

use crate::render::{self, count};
use crate::status::Status;
use crate::terminal::{DIM, Terminal};
use anyhow::{Context, Result, bail};
use attestor_engine::{Config, Engine, ErrorKind, Log, amend, batch};
use indicatif::ProgressBar;
use std::fs::File;
use std::io::Read;
use std::path::Path;

pub fn check(config: Config, file: &Path, terminal: &mut Terminal) -> Result<Status> {
    let (name, input, length): (_, Box<dyn Read + Send>, _) = if file == Path::new("-") {
        ("standard input".to_owned(), Box::new(std::io::stdin()), None)
    } else {
        let name = file.display().to_string();
        let opened = File::open(file).with_context(|| name.clone())?;
        let metadata = opened.metadata().with_context(|| name.clone())?;
        if metadata.is_dir() {
            bail!("{name} is a folder, not a file of actions");
        }
        (name, Box::new(opened), metadata.is_file().then_some(metadata.len()))
    };
    let bytes_read = ProgressBar::hidden();
    let mut tally = Tally::default();
    let ended =
        batch::check_all(&Engine::open(config, None)?, bytes_read.wrap_read(input), |answer| {
            match answer {
                Ok(checked) => {
                    tally.add(checked.verdict.into());
                    render::result(terminal, &checked);
                }
                Err(error) => {
                    tally.add(Status::BadInput);
                    let line = error.line().unwrap_or(1);
                    terminal.complain(&format!("{name}:{line}: {error}"));
                    // A caller that keeps the pipe open awaits one line for each of its own.
                    if terminal.wants_json && file == Path::new("-") {
                        terminal
                            .json(&serde_json::json!({"error": error.to_string(), "line": line}));
                    }
                }
            }
            terminal.progress(length.map_or(tally.total(), |_| bytes_read.position()), length);
        });
    terminal.end_progress();
    if let Err(error) = ended {
        terminal.complain(&format!("{error}; the rest of {name} was not judged"));
        return Ok(tally.status().max(Status::BadInput));
    }
    if tally.total() == 0 {
        bail!("{name} holds no action");
    }
    if tally.total() > 1 && !terminal.wants_json {
        terminal.say("");
        terminal.say(&tally.sentence());
    }
    Ok(tally.status())
}

pub fn amend(config: Config, terminal: &mut Terminal) -> Result<Status> {
    let has_ledger = !Log::open(&config).is_err_and(|error| error.kind() == ErrorKind::NotFound);
    let engine = has_ledger.then(|| Engine::open(config, None)).transpose()?;
    let pending = engine.as_ref().map(amend::pending).transpose()?.unwrap_or_default();
    let (mut tally, mut sealed, mut still_pending) = (Tally::default(), 0, 0);
    for id in &pending {
        match amend::amend(engine.as_ref().context("there is no ledger")?, id, None) {
            Ok(amended) => {
                tally.add(amended.checked.verdict.into());
                sealed += u64::from(amended.sealed);
                still_pending += u64::from(amended.pending);
                if amended.sealed {
                    render::result(terminal, &amended.checked);
                } else if !terminal.wants_json {
                    terminal
                        .line(&[(DIM, &format!("  {id} is still {}.", amended.checked.verdict))]);
                }
            }
            Err(error) => {
                tally.add(Status::BadInput);
                still_pending += 1;
                terminal.complain(&format!("{id}: {error}"));
            }
        }
        terminal.progress(tally.total(), Some(pending.len() as u64));
    }
    terminal.end_progress();
    match (terminal.wants_json, pending.is_empty()) {
        (true, _) => {}
        (false, true) => terminal.say("No deed is pending."),
        (false, false) => terminal
            .say(&format!("Sealed {}; {still_pending} still pending.", count(sealed, "amendment"))),
    }
    Ok(tally.status())
}

/// How many lines ended in each way.
#[derive(Default)]
struct Tally(std::collections::BTreeMap<Status, u64>);

impl Tally {
    fn add(&mut self, status: Status) {
        *self.0.entry(status).or_default() += 1;
    }

    fn total(&self) -> u64 {
        self.0.values().sum()
    }

    fn status(&self) -> Status {
        self.0.keys().max().copied().unwrap_or(Status::Passed)
    }

    fn sentence(&self) -> String {
        let words = [
            (Status::Passed, "verified"),
            (Status::Failed, "mismatched"),
            (Status::NotJudged, "unverifiable"),
            (Status::BadInput, "refused"),
        ];
        let parts: Vec<_> = words
            .iter()
            .filter_map(|(status, word)| Some(format!("{} {word}", self.0.get(status)?)))
            .collect();
        format!("{}: {}.", count(self.total(), "action"), parts.join(", "))
    }
}
