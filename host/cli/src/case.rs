//! `affirm` and `waive`.

use crate::arguments::Waiver;
use crate::render::{self, count};
use crate::status::Status;
use crate::terminal::{BAD, DIM, GOOD, Terminal};
use anyhow::{Result, bail, ensure};
use attestor_engine::{Config, Verdict};
use attestor_packages::{EdgeStatus, Waiving};
use serde_json::json;

pub fn affirm(
    config: &Config,
    edges: &[String],
    all: bool,
    by: Option<&str>,
    terminal: &mut Terminal,
) -> Result<Status> {
    let edge_statuses = attestor_packages::edge_statuses(config)?;
    ensure!(
        !edge_statuses.is_empty(),
        "the design has no edge: add [[requirements]], and `verifies` to a rule"
    );
    if let Some(unknown) =
        edges.iter().find(|edge| !edge_statuses.iter().any(|status| status.edge == **edge))
    {
        let near = attestor_json::nearest(
            unknown,
            edge_statuses.iter().map(|status| status.edge.as_str()),
        );
        bail!(
            "there is no edge `{unknown}`; {}",
            near.map_or("`attestor affirm` lists them".to_owned(), |edge| format!(
                "did you mean `{edge}`?"
            ))
        );
    }
    let due: Vec<_> = edge_statuses
        .iter()
        .filter(|status| !status.ready && (edges.is_empty() || edges.contains(&status.edge)))
        .collect();
    let by = by.filter(|_| all || !edges.is_empty());
    if let Some(by) = by {
        attestor_packages::affirm(
            config,
            &due.iter().map(|status| status.edge.as_str()).collect::<Vec<_>>(),
            by,
        )?;
    }
    for status in &due {
        if terminal.wants_json {
            let changes: Vec<_> = status
                .revised
                .iter()
                .map(|end| json!({"node": end.node, "was": end.was, "now": end.now}))
                .collect();
            terminal
                .json(&json!({"edge": status.edge, "affirmed": by.is_some(), "changes": changes}));
        } else {
            show(status, by.is_some(), terminal);
        }
    }
    if !terminal.wants_json {
        terminal.say(&match (by, count(due.len() as u64, "edge")) {
            _ if due.is_empty() => "Nothing has changed since its last review.".to_owned(),
            (Some(by), edges) => {
                format!("Recorded that {by} reviewed {edges}. Commit the folder `case`.")
            }
            (None, edges) => {
                format!("To review: {edges}. Then name them, or give --all, with --by NAME.")
            }
        });
    }
    Ok(if by.is_some() || due.is_empty() { Status::Passed } else { Status::Failed })
}

fn show(status: &EdgeStatus, is_affirmed: bool, terminal: &mut Terminal) {
    render::outcome(
        terminal,
        if is_affirmed { Verdict::Verified } else { Verdict::Unverifiable },
        &status.edge,
    );
    for end in &status.revised {
        terminal.line(&[(
            DIM,
            &format!(
                "  {}, {}:",
                end.node,
                if end.was.is_some() { "since the last review" } else { "first review" }
            ),
        )]);
        let was = end.was.as_deref().unwrap_or_default();
        for (style, sign, text, other) in
            [(BAD, '-', was, end.now.as_str()), (GOOD, '+', &end.now, was)]
        {
            for line in text.lines().filter(|line| !other.lines().any(|kept| kept == *line)) {
                terminal.line(&[(style, &format!("    {sign} {line}"))]);
            }
        }
    }
}

pub fn waive(config: &Config, waiver: Waiver, terminal: &mut Terminal) -> Result<Status> {
    let Waiver { action, rule, codes, from: since, to: until, by, reason, expires } = waiver;
    let excused = || {
        Ok::<_, anyhow::Error>(
            attestor_packages::check(config, &[])?
                .outcomes
                .into_iter()
                .find(|(status, _)| status == "excused")
                .map_or(0, |(_, count)| count),
        )
    };
    let before = excused()?;
    let file = attestor_packages::waive(
        config,
        Waiving { by, reason, expires, rule, action, codes, since, until },
    )?;
    let excuses = excused()?.saturating_sub(before);
    if excuses == 0 {
        terminal
            .warn("no failing outcome fits this waiver so far; check its action, rule and codes");
    }
    if terminal.wants_json {
        terminal.json(&json!({"file": file, "excuses": excuses}));
    } else {
        terminal.say(&format!(
            "Wrote {}. It excuses {}.",
            file.display(),
            count(excuses, "failing outcome")
        ));
    }
    Ok(Status::Passed)
}
