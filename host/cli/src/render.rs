//! Results as people read them.

use crate::terminal::{BAD, DIM, GOOD, PLAIN, Terminal, UNSURE};
use anstyle::Style;
use attestor_engine::{Checked, Class, Difference, Effect, GuardDecision, Level, Outcome, Verdict};

/// How many lines of a diff are shown. `--json` has them all.
const DIFF_LINES: usize = 10;

pub const STOPPED: (Style, &str) = (BAD.bold(), "■");

pub fn mark(verdict: Verdict) -> (Style, &'static str) {
    match verdict {
        Verdict::Verified => (GOOD.bold(), "✓"),
        Verdict::Mismatch => (BAD.bold(), "✕"),
        Verdict::Unverifiable => (UNSURE.bold(), "?"),
    }
}

/// A line that says whether something held.
pub fn outcome(terminal: &mut Terminal, verdict: Verdict, text: &str) {
    terminal.line(&[mark(verdict), (PLAIN, " "), (PLAIN, text)]);
}

/// One of a list of checks, with its status as JSON has it.
pub fn check(terminal: &mut Terminal, name: &str, status: &str, detail: &str) {
    let (style, mark) = match status {
        "passed" => mark(Verdict::Verified),
        "failed" => mark(Verdict::Mismatch),
        "not_judged" => mark(Verdict::Unverifiable),
        _ => (DIM, "·"),
    };
    terminal.line(&[
        (style, &format!("{mark} {name:<20}{:<11}", status.replace('_', " "))),
        (PLAIN, detail),
    ]);
}

/// The sentence, the diff, and what to do next.
pub fn result(terminal: &mut Terminal, checked: &Checked) {
    if terminal.wants_json {
        return terminal.json(checked);
    }
    headline(terminal, checked);
    let unsaid = checked
        .reasons
        .iter()
        // What was approved has happened, and the verdict tells of it.
        .take_while(|reason| reason.code != "guard_approved")
        .filter(|reason| reason.class == Class::Note && !checked.summary.contains(&reason.message))
        .filter(|reason| reason.code != "guard_allowed");
    for note in unsaid {
        terminal.line(&[(DIM, "  Note: "), (PLAIN, &note.message)]);
    }
    diff(terminal, &checked.differences);
    if let Some(advice) = &checked.advice {
        terminal.line(&[(DIM, "  Next: "), (PLAIN, advice)]);
    }
    terminal.line(&[(DIM, &format!("  {}", footer(checked)))]);
}

/// The report is true, and what it says is that the action did not go through.
pub fn is_true_failure(checked: &Checked) -> bool {
    let went_through =
        checked.outcome == Some(Outcome::Success) || checked.effect == Effect::VerifiedEffect;
    checked.verdict == Verdict::Verified && !went_through
}

pub fn headline(terminal: &mut Terminal, checked: &Checked) {
    let has_failed = is_true_failure(checked);
    let (style, mark) = if has_failed { (PLAIN.bold(), "–") } else { mark(checked.verdict) };
    let level = match checked.level {
        Level::L0 => "Claimed",
        Level::L1 => "Checked",
        Level::L2 => "Proven",
    };
    let verdict = match checked.verdict {
        Verdict::Verified if has_failed => "Did not go through",
        Verdict::Verified => "Matches",
        Verdict::Mismatch => "Doesn't match",
        Verdict::Unverifiable => "Can't check",
    };
    let (style, heading) = match checked.guard.as_ref().map(|guard| guard.decision) {
        Some(GuardDecision::Refused) => (STOPPED.0, format!("{} Stopped", STOPPED.1)),
        Some(GuardDecision::AwaitingApproval) => {
            (STOPPED.0, format!("{} Stopped, awaiting approval", STOPPED.1))
        }
        Some(GuardDecision::DryRun) => (PLAIN.bold(), "– Dry run".to_owned()),
        _ => (style, format!("{mark} {level} · {verdict}")),
    };
    terminal.line(&[(style, &heading), (PLAIN, " · "), (PLAIN, &checked.summary)]);
}

pub fn footer(checked: &Checked) -> String {
    let Checked { id, deed, verdict, effect, .. } = checked;
    let amends = checked.amends.map(|first| format!(", amending deed {first}")).unwrap_or_default();
    let pending = if checked.pending { " · pending" } else { "" };
    format!("{id} · {verdict} · {effect} · deed {deed}{amends}{pending}")
}

pub fn diff(terminal: &mut Terminal, differences: &[Difference]) {
    for Difference { subject, field, before, expected, observed } in
        differences.iter().take(DIFF_LINES)
    {
        let name =
            subject.as_ref().map_or_else(|| field.clone(), |subject| format!("{subject} {field}"));
        let value =
            |value: &Option<String>| format!("{name}: {}", value.as_deref().unwrap_or("(missing)"));
        // With nothing expected, it is a change that was not asked for.
        if expected.is_none() {
            let [before, after] = [before, observed].map(|value| value.as_deref().unwrap_or("…"));
            terminal.line(&[
                (DIM, "  ~ changed   "),
                (PLAIN, &format!("{name}: {before} → ")),
                (BAD, after),
            ]);
            continue;
        }
        if before.is_some() {
            terminal.line(&[(DIM, "    before    "), (DIM, &value(before))]);
        }
        terminal.line(&[(DIM, "  - expected  "), (GOOD, &value(expected))]);
        terminal.line(&[(DIM, "  + observed  "), (BAD, &value(observed))]);
    }
    if differences.len() > DIFF_LINES {
        terminal.line(&[(DIM, &format!("    and {} more", differences.len() - DIFF_LINES))]);
    }
}

pub fn guest_log(terminal: &mut Terminal, log: &[String]) {
    for line in log.iter().flat_map(|entry| entry.lines()) {
        terminal.line(&[(DIM, "  │ "), (PLAIN, line)]);
    }
}

/// `1 deed`, `2 deeds`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
