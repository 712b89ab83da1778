//! The gate: a pure function of a scope's graph and outcomes, the waivers and the time.

use super::case::Waiver;
use super::design::{Graph, Relation, short};
use super::outcomes::Outcome;
use super::some_of;
use crate::api::{Level, Verdict};
use crate::named::Named;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Finding {
    pub kind: String,
    /// An edge, a requirement or an action.
    pub subject: String,
    pub blocking: bool,
    pub detail: String,
}

/// The outcomes of the rules that verify one requirement.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Counts {
    pub passed: u64,
    pub excused: u64,
    pub failing: u64,
    pub skipped: u64,
    pub stale: u64,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Coverage {
    pub blocked: bool,
    pub unready: Vec<String>,
    pub findings: Vec<Finding>,
    pub requirements: BTreeMap<String, Counts>,
    pub stale: Vec<String>,
    pub skipped: Vec<String>,
    /// Each action's waiver.
    pub excused: BTreeMap<String, String>,
    /// Those that excuse something, by id.
    pub waivers: BTreeMap<String, Waiver>,
}

pub(super) struct Terms<'a> {
    pub graph: &'a Graph,
    pub unready: Vec<String>,
    /// In the order of their ids.
    pub waivers: Vec<&'a Waiver>,
    /// `None` takes every waiver's name as an approver's.
    pub approvers: Option<&'a [String]>,
    pub time: &'a str,
}

impl Terms<'_> {
    fn flaw(&self, waiver: &Waiver) -> Option<String> {
        if self.approvers.is_some_and(|all| !all.contains(&waiver.by)) {
            return Some(format!(
                " A waiver by {} does not count, since that name is not among the `approvers`.",
                waiver.by
            ));
        }
        (waiver.expires.as_str() < self.time)
            .then(|| format!(" Its waiver expired at {}.", waiver.expires))
    }
}

/// Also returns the counts over all outcomes.
pub(super) fn judge(terms: &Terms, outcomes: &[Outcome]) -> (Coverage, Counts) {
    let Terms { graph, unready, .. } = terms;
    let mut coverage = Coverage { unready: unready.clone(), ..Coverage::default() };
    let mut findings = Vec::new();
    let mut find = |kind: &str, subject: &str, blocking, detail: String| {
        findings.push(Finding {
            kind: kind.to_owned(),
            subject: subject.to_owned(),
            blocking,
            detail,
        })
    };
    if graph.requirements().next().is_none() {
        find("empty_design", "", true, "There is no requirement in scope.".to_owned());
    }
    unready.iter().for_each(|edge| {
        find("unready_edge", edge, true, "No review binds it as it is now.".to_owned())
    });

    // A rule's outcomes are held to the highest level among the requirements that it verifies.
    let mut rules: BTreeMap<&str, (Level, Counts)> = BTreeMap::new();
    for requirement in graph.requirements() {
        for rule in graph.sources(Relation::Verifies, &requirement.id) {
            let (level, _) = rules.entry(short(&rule.id)).or_insert((Level::L0, Counts::default()));
            *level = requirement.level.map_or(*level, |it| it.0.max(*level));
        }
    }
    let waivers: Vec<_> = terms.waivers.iter().map(|it| (it.id(), *it, terms.flaw(it))).collect();
    for outcome in outcomes {
        let Some((needed, counts)) = rules.get_mut(outcome.rule.as_str()) else {
            continue;
        };
        let covering = || waivers.iter().filter(|(_, it, _)| it.covers(outcome));
        if outcome.stale.is_some() {
            counts.stale += 1;
            coverage.stale.push(outcome.id.clone());
            if outcome.verdict.0 == Verdict::Mismatch {
                find(
                    "stale_mismatch",
                    &outcome.id,
                    false,
                    format!("Deed {} is a MISMATCH, and is set aside as stale.", outcome.deed),
                );
            }
        } else if outcome.is_skipped() {
            counts.skipped += 1;
            coverage.skipped.push(outcome.id.clone());
        } else if outcome.verdict.0 == Verdict::Verified && outcome.level.0 >= *needed {
            counts.passed += 1;
        } else if let Some((id, waiver, _)) = covering().find(|(.., flaw)| flaw.is_none()) {
            counts.excused += 1;
            coverage.excused.insert(outcome.id.clone(), id.clone());
            coverage.waivers.entry(id.clone()).or_insert_with(|| (*waiver).clone());
        } else {
            counts.failing += 1;
            let why = match outcome.verdict.0 {
                Verdict::Verified => format!("{} is required", Named(*needed)),
                Verdict::Mismatch => some_of(&outcome.violations).unwrap_or_default(),
                Verdict::Unverifiable => some_of(&outcome.gaps).unwrap_or_default(),
            };
            let flaw = covering().find_map(|(.., flaw)| flaw.as_deref()).unwrap_or_default();
            let Outcome { deed, rule, verdict, level, .. } = outcome;
            find(
                "failing_outcome",
                &outcome.id,
                true,
                format!("Deed {deed} of the rule {rule} is {verdict} at {level}: {why}.{flaw}"),
            );
        }
    }
    for requirement in graph.requirements() {
        let counts = sum(graph
            .sources(Relation::Verifies, &requirement.id)
            .filter_map(|rule| rules.get(short(&rule.id)))
            .map(|(_, counts)| counts));
        if counts.passed == 0 && graph.sources(Relation::Refines, &requirement.id).next().is_none()
        {
            let detail =
                match (graph.sources(Relation::Verifies, &requirement.id).next(), counts.stale) {
                    (None, _) => "No rule verifies it.".to_owned(),
                    (_, 0) => "None of its rules has a passed outcome.".to_owned(),
                    (_, stale) => {
                        format!("None of its rules has a passed outcome; {stale} are stale.")
                    }
                };
            find("no_passed_outcome", short(&requirement.id), true, detail);
        }
        coverage.requirements.insert(short(&requirement.id).to_owned(), counts);
    }
    coverage.blocked = findings.iter().any(|it| it.blocking);
    (Coverage { findings, ..coverage }, sum(rules.values().map(|(_, counts)| counts)))
}

fn sum<'a>(all: impl Iterator<Item = &'a Counts>) -> Counts {
    all.fold(Counts::default(), |sum, it| Counts {
        passed: sum.passed + it.passed,
        excused: sum.excused + it.excused,
        failing: sum.failing + it.failing,
        skipped: sum.skipped + it.skipped,
        stale: sum.stale + it.stale,
    })
}
