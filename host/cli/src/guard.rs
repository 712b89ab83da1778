//! `guard`. The command keeps the terminal, so nothing is said until it has ended.

use crate::arguments::Guarded;
use crate::render::{self, count};
use crate::status::Status;
use crate::terminal::Terminal;
use anyhow::{Context, Result, ensure};
use attestor_engine::postgres::environment::Environment;
use attestor_engine::postgres::shell::{Sealed, Shell};
use attestor_engine::{Config, Verdict, was_stopped};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

const POLL: Duration = Duration::from_millis(25);
/// Of the actions that need a look. The ledger has them all.
const MAX_SHOWN: usize = 20;

pub fn run(config: Config, guarded: Guarded, terminal: &mut Terminal) -> Result<Status> {
    let Guarded { target, listen, actor, pass_env, command } = guarded;
    ensure!(
        listen.is_none_or(|address| address.ip().is_loopback()),
        "the relay has no TLS, so it listens only on loopback"
    );
    let environment = Environment::read(Path::new("."))?;
    let shell = Shell::open(environment.complete(config), &target, actor, listen)?;
    if let Some(why) = shell.lack_of_log() {
        terminal
            .note(&format!("the guard goes by the server's counters, with no change log: {why}"));
    }
    if !command.is_empty() && !terminal.wants_json {
        terminal.use_standard_error();
    }
    match listen.map(|_| shell.url()) {
        Some(url) if terminal.wants_json => terminal.json(&serde_json::json!({ "url": url })),
        Some(url) => terminal.say(&format!("Connect to {url}")),
        None => {}
    }

    let mut signals = Signals::new([SIGINT, SIGQUIT, SIGTERM])?;
    let (mut summary, mut own_status) = (Summary::default(), None);
    if let Some((program, arguments)) = command.split_first() {
        let mut child = Command::new(program);
        // First, so that one which names the database is then pointed at the relay.
        child.envs(pass_env.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        shell
            .apply_to(&environment, child.args(arguments))?
            .iter()
            .for_each(|warning| terminal.warn(warning));
        let mut child =
            child.spawn().with_context(|| format!("could not start {}", program.display()))?;
        // Only now, so that under nohup the command still ignores it.
        signals.add_signal(SIGHUP)?;
        while own_status.is_none() {
            summary.add(shell.poll(), terminal.wants_json);
            std::thread::sleep(POLL);
            // The command decides whether a signal ends it. The terminal sends it the other two.
            for signal in signals
                .pending()
                .filter(|it| [SIGHUP, SIGTERM].contains(it))
                .filter_map(Signal::from_named_raw)
            {
                kill_process(Pid::from_child(&child), signal).ok();
            }
            own_status = child.try_wait()?;
        }
    } else {
        signals.add_signal(SIGHUP)?;
        while signals.pending().next().is_none() {
            summary.add(shell.poll(), true);
            summary.show(terminal);
            std::thread::sleep(POLL);
        }
    }
    summary.add(shell.close(), terminal.wants_json || command.is_empty());
    // The command may have left a line unfinished.
    if !command.is_empty() {
        terminal.say("");
    }
    summary.show(terminal);
    if !terminal.wants_json {
        terminal.say(&summary.sentence());
    }
    Ok(match own_status.filter(|status| !status.success()) {
        _ if summary.stopped > 0 => Status::Stopped,
        Some(status) => status.into(),
        None if summary.mismatched > 0 => Status::Failed,
        None if summary.unsealed > 0 => Status::BadInput,
        None => Status::Passed,
    })
}

#[derive(Default)]
struct Summary {
    verified: u64,
    stopped: u64,
    mismatched: u64,
    unverifiable: u64,
    unsealed: u64,
    unshown: Vec<Sealed>,
}

impl Summary {
    fn add(&mut self, sealed: Vec<Sealed>, shows_all: bool) {
        for result in sealed {
            let (counter, needs_a_look) = match &result {
                Ok(checked) if was_stopped(checked) => (&mut self.stopped, true),
                Ok(checked) => match checked.verdict {
                    Verdict::Verified => (&mut self.verified, false),
                    Verdict::Unverifiable => (&mut self.unverifiable, false),
                    Verdict::Mismatch => (&mut self.mismatched, true),
                },
                Err(_) => (&mut self.unsealed, true),
            };
            *counter += 1;
            if shows_all || (needs_a_look && self.unshown.len() < MAX_SHOWN) {
                self.unshown.push(result);
            }
        }
    }

    fn show(&mut self, terminal: &mut Terminal) {
        for result in self.unshown.drain(..) {
            match result {
                Ok(checked) => render::result(terminal, &checked),
                Err(error) => terminal.complain(&format!("an action could not be sealed: {error}")),
            }
        }
    }

    fn sentence(&self) -> String {
        let counts = [
            (self.stopped, "stopped"),
            (self.verified, "verified"),
            (self.mismatched, "mismatched"),
            (self.unverifiable, "unverifiable"),
            (self.unsealed, "not sealed"),
        ];
        let parts = counts
            .iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, word)| format!("{number} {word}"));
        match counts.iter().map(|(number, _)| number).sum() {
            0 => "Attestor saw no write.".to_owned(),
            total => format!(
                "Attestor guarded {}: {}. `attestor log list` shows them.",
                count(total, "action"),
                Vec::from_iter(parts).join(", ")
            ),
        }
    }
}
