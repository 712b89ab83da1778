//! `log summary`.

use crate::render::{self, count};
use crate::terminal::{BAD, BOLD, DIM, PLAIN, Terminal};
use attestor_engine::log::{CommonGap, Entry, Summary};
use attestor_ledger::Filter;

pub fn show(summary: &Summary, period: &Filter, terminal: &mut Terminal) {
    let of = |verdict| summary.counts.get(verdict).copied().unwrap_or(0);
    let [verified, mismatched, unverifiable, stopped] = attestor_engine::log::VERDICTS.map(of);
    let bounds = period
        .since
        .iter()
        .map(|it| format!(" since {it}"))
        .chain(period.until.iter().map(|it| format!(" until {it}")));
    terminal.say(&format!(
        "{}{}: {verified} verified, {mismatched} mismatched, {unverifiable} unverifiable. The guard stopped {stopped} of them.",
        count(verified + mismatched + unverifiable, "action"),
        String::from_iter(bounds)
    ));
    if !summary.awaiting.is_empty() {
        heading(terminal, "Awaiting approval");
        summary
            .awaiting
            .iter()
            .for_each(|id| terminal.line(&[(render::STOPPED.0, "  ■ "), (PLAIN, id)]));
        terminal.line(&[(
            DIM,
            "  `attestor approve ID --by NAME` shows one, and asks before it approves.",
        )]);
    }
    for (title, entries, total) in
        [("Stopped", &summary.stopped, stopped), ("Mismatches", &summary.mismatches, mismatched)]
    {
        if total > 0 {
            heading(terminal, &format!("{title}: the latest {} of {total}", entries.len()));
            entries.iter().for_each(|it| entry(terminal, it));
        }
    }
    if !summary.gaps.is_empty() {
        heading(terminal, "The commonest gaps");
        summary.gaps.iter().for_each(|it| gap(terminal, it));
    }
}

fn heading(terminal: &mut Terminal, text: &str) {
    terminal.say("");
    terminal.line(&[(BOLD, text)]);
}

fn entry(terminal: &mut Terminal, entry: &Entry) {
    match entry {
        Entry::Altered { deed, altered } => {
            terminal.line(&[(BAD, &format!("  ✕ Deed {deed} has been altered: {altered}."))])
        }
        Entry::Listed(it) => {
            terminal.line(&[
                (DIM, &format!("  {}  ", it.time)),
                (PLAIN, &format!("{} {}  {}", it.target, it.verb, it.id)),
            ]);
            terminal.say(&format!("    {}", it.summary.as_deref().unwrap_or_default()));
        }
    }
}

fn gap(
    terminal: &mut Terminal,
    CommonGap { code, target, count, example, meaning, advice, line }: &CommonGap,
) {
    let words = Vec::from_iter(meaning.iter().chain(advice).map(String::as_str)).join(" ");
    terminal.line(&[
        (BOLD, &format!("  {count} × {code} on {target}")),
        (DIM, &format!(", such as {example}")),
    ]);
    terminal.say(&format!("    {words}"));
    line.iter()
        .flat_map(|line| line.lines())
        .for_each(|line| terminal.say(&format!("      {line}")));
}
