//! `replay --with-check`.

use crate::render::{self, count};
use crate::status::Status;
use crate::terminal::Terminal;
use anyhow::{Result, ensure};
use attestor_engine::log::{DryRun, DryRunResult};
use attestor_engine::{Checked, Config, Log, Verdict};
use serde::Serialize;

#[derive(Serialize)]
struct Change<'a> {
    #[serde(flatten)]
    would_be: &'a Checked,
    was: Verdict,
}

pub fn run(config: &Config, dry_run: DryRun, terminal: &mut Terminal) -> Result<Status> {
    let (rule, mut tried, mut changed, mut pruned) = (dry_run.rule, 0, 0, 0);
    Log::open(config)?.dry_run(dry_run, |result| {
        let DryRunResult::Tried(both) = result else {
            return pruned += 1;
        };
        let [sealed, would_be] = &*both;
        tried += 1;
        terminal.progress(tried, None);
        if sealed.verdict == would_be.verdict {
            return;
        }
        changed += 1;
        if terminal.wants_json {
            terminal.json(&Change { would_be, was: sealed.verdict });
        } else {
            let Checked { id, deed, verdict, summary, .. } = would_be;
            render::outcome(
                terminal,
                *verdict,
                &format!("{id} (deed {deed}): {} → {verdict} · {summary}", sealed.verdict),
            );
        }
    })?;
    terminal.end_progress();
    let under =
        rule.map(|rule| format!(" that was sealed under the rule `{rule}`")).unwrap_or_default();
    ensure!(tried + pruned > 0, "there is no such action{under} to try the check on");
    if !terminal.wants_json {
        terminal.say(&format!(
            "The check would change {changed} of {}. Nothing was sealed.",
            count(tried, "verdict")
        ));
    }
    if pruned > 0 {
        terminal.warn(&format!(
            "it was not tried on {} whose evidence has been pruned",
            count(pruned, "deed")
        ));
    }
    Ok(if pruned > 0 { Status::NotJudged } else { Status::Passed })
}
