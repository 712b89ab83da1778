//! The auditor's page. It has no script, and loads nothing.

use super::contents::{Contents, Outcome, Waiver};
use super::{status, summary};
use crate::status::Status;
use attestor_packages::Check;
use std::collections::BTreeSet;

/// The most rows in the table of outcomes. Those that did not pass come first.
const MAX_OUTCOMES: usize = 2000;

/// Markup. The only way from text to this is through `escape`.
struct Html(String);

fn escape(text: &str) -> Html {
    Html(
        text.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('"', "&quot;")
            .replace('\'', "&#39;"),
    )
}

fn tag(name: &'static str, class: &str, Html(inner): Html) -> Html {
    let class =
        if class.is_empty() { String::new() } else { format!(" class=\"{}\"", escape(class).0) };
    Html(format!("<{name}{class}>{inner}</{name}>"))
}

fn lines(parts: impl IntoIterator<Item = Html>) -> Html {
    Html(parts.into_iter().map(|part| part.0 + "\n").collect())
}

fn badge(word: &str) -> Html {
    tag("span", &format!("badge {}", word.to_lowercase()), escape(&word.replace('_', " ")))
}

fn table<const N: usize>(heads: [&str; N], rows: impl IntoIterator<Item = [Html; N]>) -> Html {
    let cell = |(Html(inner), head): (Html, &str)| {
        Html(format!("<td data-label=\"{}\">{inner}</td>", escape(head).0))
    };
    let row = |cells: [Html; N]| tag("tr", "", lines(cells.into_iter().zip(heads).map(cell)));
    let parts = [
        tag("thead", "", tag("tr", "", lines(heads.map(|head| tag("th", "", escape(head)))))),
        tag("tbody", "", lines(rows.into_iter().map(row))),
    ];
    tag("div", "scroll", tag("table", "", lines(parts)))
}

pub fn of(contents: &Contents, checks: &[Check]) -> String {
    let Contents { design, manifest, .. } = contents;
    let is_partial = checks.iter().any(|check| check.status == "not_made");
    let (mood, headline) = match status(checks) {
        Status::Passed if is_partial => ("not_made", "No check failed, and some were not made"),
        Status::Passed => ("passed", "Every check passed"),
        Status::NotJudged => ("not_judged", "Some checks could not be judged"),
        _ => ("failed", "This package does not verify. Do not rely on what follows"),
    };
    let mut checkpoint = manifest.checkpoint.lines();
    let (origin, size) =
        (checkpoint.next().unwrap_or_default(), checkpoint.next().unwrap_or_default());
    let parts = [
        ("snapshot", escape(&manifest.package.snapshot)),
        (
            "facts",
            escape(&format!(
                "{} · built {} · the first {size} deeds of {origin}",
                contents.revision(),
                manifest.time
            )),
        ),
        ("root", escape(&design.root)),
        (
            "banner",
            tag(
                "div",
                &format!("banner {mood}"),
                lines([
                    tag("strong", "", escape(headline)),
                    tag("p", "", escape(&summary(checks))),
                ]),
            ),
        ),
        ("requirements", requirements(contents)),
        ("outcomes", outcomes(contents)),
        ("waivers", waivers(contents)),
        (
            "checks",
            table(
                ["Check", "Status", "Detail"],
                checks.iter().map(|check| {
                    [
                        tag("code", "", escape(&check.name)),
                        badge(&check.status),
                        escape(&check.detail),
                    ]
                }),
            ),
        ),
    ];
    // The template is cut before anything goes in, so no text can pose as a placeholder.
    let fill = |(position, piece): (usize, &'static str)| {
        parts
            .iter()
            .find(|(name, _)| position % 2 == 1 && *name == piece)
            .map_or(piece, |(_, html)| &html.0)
    };
    include_str!("page.html").split("@@").enumerate().map(fill).collect()
}

fn requirements(contents: &Contents) -> Html {
    let row = |item: super::contents::Row| {
        let text = lines([tag("strong", "", escape(item.id)), tag("bdi", "", escape(item.text))]);
        [
            (0..item.depth.min(12)).fold(text, |inner, _| tag("div", "refines", inner)),
            escape(item.level),
            escape(&item.evidence),
        ]
    };
    table(
        ["Requirement", "Least level", "Rules and outcomes"],
        contents.tree().into_iter().map(row),
    )
}

fn outcomes(Contents { execution, gate, .. }: &Contents) -> Html {
    let found: BTreeSet<_> = gate.findings.iter().map(|finding| &finding.subject).collect();
    let ranking =
        |outcome: &Outcome| match (gate.excused.get(&outcome.id), outcome.verdict.as_str()) {
            (Some(waiver), _) => (1, "excused", format!("by the waiver {waiver}")),
            (None, "VERIFIED") if !found.contains(&outcome.id) => (4, "passed", String::new()),
            (None, _) => (0, "failing", String::new()),
        };
    let stale = execution.stale.iter().map(|outcome| {
        ((2, "stale", format!("another {}", outcome.stale.as_deref().unwrap_or_default())), outcome)
    });
    let skipped = execution.skipped.iter().map(|outcome| ((3, "skipped", String::new()), outcome));
    let mut all: Vec<_> = execution
        .executed
        .iter()
        .map(|outcome| (ranking(outcome), outcome))
        .chain(stale)
        .chain(skipped)
        .collect();
    all.sort_by_key(|((rank, ..), outcome)| (*rank, outcome.verdict == "VERIFIED", outcome.deed));
    let left_out = all.len().saturating_sub(MAX_OUTCOMES);
    let row = |((_, word, why), outcome): ((u8, &str, String), &Outcome)| {
        let codes: Vec<_> =
            outcome.violations.iter().chain(&outcome.gaps).map(String::as_str).collect();
        let verdict = lines([
            escape(&format!("{} at {}", outcome.verdict, outcome.level)),
            tag("small", "", escape(&codes.join(", "))),
        ]);
        [
            tag("bdi", "", escape(&outcome.id)),
            escape(&outcome.rule),
            lines([badge(word), tag("small", "", escape(&why))]),
            verdict,
            escape(&outcome.deed.to_string()),
            tag("time", "", escape(&outcome.time)),
        ]
    };
    let findings = gate.findings.iter().take(MAX_OUTCOMES).map(|finding| {
        tag("p", "finding", escape(&format!("{}: {}", finding.subject, finding.detail)))
    });
    let shown = table(
        ["Action", "Rule", "Standing", "Verdict", "Deed", "Sealed"],
        all.into_iter().take(MAX_OUTCOMES).map(row),
    );
    lines(
        findings.chain([shown]).chain(
            (left_out > 0)
                .then(|| tag("p", "", escape(&format!("{left_out} more are in execution.json.")))),
        ),
    )
}

fn waivers(Contents { gate, .. }: &Contents) -> Html {
    let row = |(id, applied): (&String, &Waiver)| {
        let codes = Some(applied.codes.join(" or ")).filter(|codes| !codes.is_empty());
        let bounds = [
            ("the action", &applied.action),
            ("the rule", &applied.rule),
            ("code", &codes),
            ("from", &applied.since),
            ("to", &applied.until),
        ];
        let covers: Vec<_> = bounds
            .iter()
            .filter_map(|(label, value)| Some(format!("{label} {}", value.as_ref()?)))
            .collect();
        let excuses = gate.excused.values().filter(|waiver| *waiver == id).count();
        [
            tag("code", "", escape(id)),
            escape(&applied.by),
            tag("bdi", "", escape(&applied.reason)),
            escape(&covers.join(", ")),
            escape(&excuses.to_string()),
            tag("time", "", escape(&applied.expires)),
        ]
    };
    if gate.waivers.is_empty() {
        tag("p", "", escape("None was needed."))
    } else {
        table(
            ["Waiver", "By", "Reason", "Covers", "Excuses", "Expires"],
            gate.waivers.iter().map(row),
        )
    }
}
