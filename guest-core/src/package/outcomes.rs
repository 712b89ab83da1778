//! From deeds to outcomes: each action's latest deed, and how it stands to the design.

use super::design::{Graph, Relation, short};
use crate::api::{self, Class, Deed, Effect, Level, Verdict};
use crate::named::Named;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Staleness {
    Revision,
    Rule,
    Component,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Outcome {
    pub id: String,
    pub rule: String,
    /// These three are the first deed's, so that a late look cannot move an action into another revision.
    pub first: u64,
    pub time: String,
    pub revision: Option<String>,
    pub deed: u64,
    pub reported: Option<Named<api::Outcome>>,
    pub verdict: Named<Verdict>,
    pub level: Named<Level>,
    pub effect: Named<Effect>,
    pub gaps: Vec<String>,
    pub violations: Vec<String>,
    pub stale: Option<Staleness>,
}

impl Outcome {
    /// Never attempted, or shown to have changed nothing when it did not succeed.
    pub fn is_skipped(&self) -> bool {
        match self.reported.map(|it| it.0) {
            None => self.verdict.0 != Verdict::Mismatch,
            Some(api::Outcome::Success) => false,
            Some(_) => {
                self.verdict.0 == Verdict::Verified
                    && matches!(self.effect.0, Effect::NoEffect | Effect::FailedEffect)
            }
        }
    }
}

/// Takes deeds in any order.
pub(super) struct Tally {
    /// By rule: its hash, and those of its components.
    rules: BTreeMap<String, (String, BTreeSet<String>)>,
    revision: Option<String>,
    outcomes: BTreeMap<String, Outcome>,
}

impl Tally {
    pub fn new(graph: &Graph, revision: Option<&str>) -> Self {
        let rules = graph.nodes.iter().filter(|it| it.id.starts_with("rule:")).map(|rule| {
            let components =
                graph.sources(Relation::Implements, &rule.id).map(|it| it.hash.clone()).collect();
            (short(&rule.id).to_owned(), (rule.hash.clone(), components))
        });
        Self {
            rules: rules.collect(),
            revision: revision.map(str::to_owned),
            outcomes: BTreeMap::new(),
        }
    }

    pub fn is_in_scope(&self, deed: &Deed) -> bool {
        deed.rule.as_ref().is_some_and(|rule| self.rules.contains_key(rule))
    }

    /// False if it is not in scope.
    pub fn take(&mut self, deed: Deed) -> bool {
        let Some((rule, (hash, components))) =
            deed.rule.as_ref().and_then(|it| self.rules.get_key_value(it))
        else {
            return false;
        };
        // The schema validator belongs to the release, and not to the design.
        let used: BTreeSet<_> =
            deed.components.iter().filter(|it| it.role != "schema").map(|it| &it.digest).collect();
        let stale = [
            (deed.rule_digest.as_ref() != Some(hash), Staleness::Rule),
            (!used.into_iter().eq(components), Staleness::Component),
        ];
        let codes = |class| {
            Vec::from_iter(
                deed.reasons
                    .iter()
                    .filter(|it| it.class == class)
                    .map(|it| it.code.clone())
                    .collect::<BTreeSet<_>>(),
            )
        };
        let new = Outcome {
            rule: rule.clone(),
            first: deed.index,
            deed: deed.index,
            reported: deed.outcome.map(Named),
            verdict: Named(deed.verdict),
            level: Named(deed.level),
            effect: Named(deed.effect),
            gaps: codes(Class::Gap),
            violations: codes(Class::Violation),
            stale: stale.into_iter().find(|(applies, _)| *applies).map(|(_, why)| why),
            id: deed.id,
            time: deed.time,
            revision: deed.revision,
        };
        let merged = match self.outcomes.remove(&new.id) {
            None => new,
            Some(old) => {
                let first = if old.first <= new.first { &old } else { &new };
                let (first, time, revision) =
                    (first.first, first.time.clone(), first.revision.clone());
                Outcome { first, time, revision, ..if old.deed >= new.deed { old } else { new } }
            }
        };
        self.outcomes.insert(merged.id.clone(), merged);
        true
    }

    /// In the order of their first deeds.
    pub fn take_outcomes(&mut self) -> Vec<Outcome> {
        let mut all: Vec<_> = std::mem::take(&mut self.outcomes).into_values().collect();
        all.iter_mut()
            .filter(|it| it.revision != self.revision)
            .for_each(|it| it.stale = Some(Staleness::Revision));
        all.sort_unstable_by_key(|it| it.first);
        all
    }
}
