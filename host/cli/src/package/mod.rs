//! `package`.

mod contents;
mod page;

use crate::arguments::{Package, PackageCommand};
use crate::render::{self, count};
use crate::status::Status;
use crate::terminal::{BOLD, DIM, PLAIN, Terminal};
use anyhow::{Context, Result};
use attestor_engine::{Config, Verdict};
use attestor_packages::{Built, Check, Gate, Means, Verified};
use contents::Contents;
use serde_json::{Map, Value, json};

/// People are shown this many findings. `--json` has them all.
const FINDINGS_SHOWN: usize = 30;

/// `has_config` is whether one was named.
pub fn run(
    command: PackageCommand,
    has_config: bool,
    config: impl Fn() -> Result<Config>,
    terminal: &mut Terminal,
) -> Result<Status> {
    let mut verify = |Package { dir, key, case, bundles, log }, keeps_documents| {
        let key = key.as_deref().map(attestor_engine::log::read_key).transpose()?;
        let means =
            Means { key, case, bundles, log, config: has_config.then(&config).transpose()? };
        let verified = attestor_packages::verify(&dir, &means, keeps_documents, |done| {
            terminal.progress(done, None)
        });
        terminal.end_progress();
        Ok::<_, anyhow::Error>(verified?)
    };
    match command {
        PackageCommand::Check { scope } => {
            Ok(show_gate(&attestor_packages::check(&config()?, &scope)?, Map::new(), terminal))
        }
        PackageCommand::Build { scope, out } => {
            Ok(show_build(attestor_packages::build(&config()?, &scope, &out)?, terminal))
        }
        PackageCommand::Verify { package, unsigned } => {
            let mut checks = verify(package, false)?.checks;
            // Whoever forges a package can make every other check pass.
            let is_owed = |check: &&mut Check| {
                !unsigned && check.name == "seal" && check.status == "not_made"
            };
            checks
                .iter_mut()
                .filter(is_owed)
                .for_each(|check| check.status = "not_judged".to_owned());
            Ok(show_checks(&checks, terminal))
        }
        PackageCommand::Show { package, html } => {
            let Verified { checks, documents } = verify(package, true)?;
            let contents = Contents::read(&documents.context("the documents were not kept")?)?;
            if html {
                terminal.document(&page::of(&contents, &checks));
                return Ok(status(&checks));
            }
            if !terminal.wants_json {
                terminal.line(&[
                    (BOLD, &contents.manifest.package.snapshot),
                    (PLAIN, &format!(" · {}", contents.revision())),
                ]);
                for row in contents.tree() {
                    terminal.line(&[
                        (PLAIN, &"  ".repeat(row.depth + 1)),
                        (BOLD, row.id),
                        (PLAIN, &format!(" {} ", row.text)),
                        (DIM, &format!("({}; {})", row.level, row.evidence)),
                    ]);
                }
            }
            Ok(show_checks(&checks, terminal))
        }
    }
}

fn show_gate(
    Gate { blocked, findings, outcomes }: &Gate,
    mut more: Map<String, Value>,
    terminal: &mut Terminal,
) -> Status {
    if terminal.wants_json {
        let findings = findings.iter().map(|finding| json!({"kind": finding.kind, "subject": finding.subject, "blocking": finding.blocking, "detail": finding.detail}));
        more.extend(
            [
                ("blocked", json!(blocked)),
                ("findings", findings.collect()),
                ("outcomes", outcomes.iter().cloned().collect()),
            ]
            .map(|(key, value)| (key.to_owned(), value)),
        );
        terminal.json(&more);
    } else {
        for finding in findings.iter().take(FINDINGS_SHOWN) {
            let mark = if finding.blocking { Verdict::Mismatch } else { Verdict::Unverifiable };
            render::outcome(
                terminal,
                mark,
                &format!("{} {}: {}", finding.kind, finding.subject, finding.detail),
            );
        }
        if findings.len() > FINDINGS_SHOWN {
            terminal.line(&[(DIM, &format!("  and {} more", findings.len() - FINDINGS_SHOWN))]);
        }
        let outcomes: Vec<_> =
            outcomes.iter().map(|(status, count)| format!("{count} {status}")).collect();
        let (mark, word) = if *blocked {
            (Verdict::Mismatch, "The scope is blocked")
        } else {
            (Verdict::Verified, "Nothing blocks the scope")
        };
        render::outcome(terminal, mark, &format!("{word}. Outcomes: {}.", outcomes.join(", ")));
        for (kind, advice) in [
            ("unready_edge", "`attestor affirm` shows what to review."),
            (
                "failing_outcome",
                "`attestor log show ID` tells why one fails, and `attestor waive` can excuse it.",
            ),
        ] {
            if findings.iter().any(|finding| finding.kind == kind) {
                terminal.line(&[(DIM, &format!("  {advice}"))]);
            }
        }
    }
    if *blocked { Status::Failed } else { Status::Passed }
}

fn show_build(Built { gate, folder, bundles, pruned }: Built, terminal: &mut Terminal) -> Status {
    let status = show_gate(
        &gate,
        Map::from_iter([
            ("package".to_owned(), json!(folder)),
            ("bundles".to_owned(), json!(bundles)),
        ]),
        terminal,
    );
    if let Some(folder) = folder {
        if !terminal.wants_json {
            terminal.say(&format!(
                "Wrote the package {}. It holds no argument or observed value.",
                folder.display()
            ));
            bundles.iter().for_each(|bundle| {
                terminal.say(&format!("Wrote the bundle {}.", bundle.display()))
            });
        }
        terminal.warn("bundles are private: they hold the actions' arguments, and what was read from the targets");
    }
    if pruned > 0 {
        terminal.warn(&format!(
            "`replay` cannot be judged, since {} had been pruned",
            count(pruned, "deed")
        ));
    }
    status
}

fn show_checks(checks: &[Check], terminal: &mut Terminal) -> Status {
    if terminal.wants_json {
        let list: Vec<_> = checks
            .iter()
            .map(
                |check| json!({"name": check.name, "status": check.status, "detail": check.detail}),
            )
            .collect();
        terminal.json(&json!({"checks": list, "summary": summary(checks)}));
        return status(checks);
    }
    for Check { name, status, detail } in checks {
        render::check(terminal, name, status, detail);
    }
    terminal.say(&summary(checks));
    status(checks)
}

fn status(checks: &[Check]) -> Status {
    let of = |check: &Check| match check.status.as_str() {
        "passed" | "not_made" => Status::Passed,
        "not_judged" => Status::NotJudged,
        _ => Status::Failed,
    };
    checks.iter().map(of).max().unwrap_or(Status::Failed)
}

fn summary(checks: &[Check]) -> String {
    let having = |status: &'static str| checks.iter().filter(move |check| check.status == status);
    let counts = ["passed", "failed", "not_judged", "not_made"]
        .map(|status| (having(status).count(), status.replace('_', " ")));
    let counts: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, status)| format!("{count} {status}"))
        .collect();
    let mut text = format!("Of {} checks: {}.", checks.len(), counts.join(", "));
    let flags = ["--key", "--case", "--bundle", "--log", "--config"]
        .into_iter()
        .filter(|flag| having("not_made").any(|check| check.detail.contains(flag)));
    if let flags @ [_, ..] = flags.collect::<Vec<_>>().as_slice() {
        text += &format!(" To make the rest, give {}.", flags.join(", "));
    }
    let lacks = |name: &str| having("not_made").any(|check| check.name == name);
    if lacks("seal") {
        text += " So far nothing shows who made this package.";
    } else if having("not_judged").any(|check| check.name == "seal") {
        text += " Nothing shows who made this package: give --key, or --unsigned to do without.";
    } else if lacks("completeness") {
        text += " So far nothing shows that it leaves no deed out.";
    }
    if having("passed").any(|check| check.detail.contains("MISMATCH")) {
        text += " The log has mismatches that the package does not cover: see `completeness`.";
    }
    text
}
