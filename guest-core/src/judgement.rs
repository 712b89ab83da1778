//! From a case to a judgement: gathers the reasons that may count, then decides.

use crate::admission::{self, Admitted};
use crate::api::{
    Case, Change, ChangeLog, Class, Decision, EffectFacts, Found, Judgement, Level, Observation,
    Outcome, Reason, Testimony, Verdict,
};
use crate::verdict::{decide, is_clean};
use crate::{codes, effect, read_back, report};

pub fn judge(case: &Case) -> Judgement {
    let admitted: Vec<_> = case.connectors.iter().map(admission::admit).collect();
    let outcome = report::outcome(case, admitted.first().and_then(|it| it.interpretation));
    let writes = writes(case, admitted.first());
    let required = required_level(case, writes);

    let mut findings = Findings::default();
    for (position, (testimony, admitted)) in case.connectors.iter().zip(&admitted).enumerate() {
        if position > 0 {
            findings.raise_gaps();
        }
        findings.reasons.extend(admitted.gaps.iter().cloned());
        if let (Some(observation), Some(outcome)) = (admitted.observation, outcome) {
            let read = testimony.reads > 0 || testimony.change_log != ChangeLog::Unread;
            findings.add(case, outcome, observation, read);
        }
    }
    if findings.wrote_nothing(case, outcome) {
        let message =
            "The verb writes and the tool reported success, but Postgres committed no change.";
        findings.reasons.push(codes::NOTHING_WRITTEN.reason(Level::L2, Class::Gap, message));
    }
    if case.writes == Some(false) && case.relayed && findings.changed {
        let message =
            "The rule says that the verb does not write, but Postgres committed a change.";
        findings.reasons.push(codes::UNEXPECTED_WRITE.reason(Level::L2, Class::Violation, message));
    }
    let effect = effect::effect_of(findings.facts(outcome, writes));

    let mut reasons = report::reasons(case, outcome);
    reasons.extend(obstacles(case));
    reasons.append(&mut findings.reasons);
    let observed = highest_observed(&reasons);
    reasons.extend(case.checks.iter().flat_map(|review| admission::admit_review(review, observed)));
    reasons.extend(shortfalls(case, &reasons, required));
    let reasons = within_reach(reasons, reach(case));

    let decision = decide(&reasons, required);
    let deciding = deciding_reasons(&reasons, decision);
    let observations = || findings.observations.iter();
    let can_look_past_obstacles = !case.obstacles.is_empty() && !case.connectors.is_empty();
    Judgement {
        verdict: decision.verdict,
        level: decision.level,
        required,
        effect,
        outcome,
        summary: summary(&deciding),
        advice: deciding.iter().find_map(|reason| advice(case, reason)),
        look_again_ms: if can_look_past_obstacles { Some(0) } else { findings.look_again_ms },
        differences: observations().flat_map(|it| it.differences.clone()).collect(),
        observed: observations().find_map(|it| it.observed.clone()),
        reasons,
    }
}

/// What the connectors found, before the report's own reasons and the checks join in.
#[derive(Default)]
struct Findings<'a> {
    reasons: Vec<Reason>,
    observations: Vec<&'a Observation>,
    changed: bool,
    unchanged: bool,
    missing: bool,
    was_so_already: bool,
    look_again_ms: Option<u64>,
}

impl<'a> Findings<'a> {
    fn add(&mut self, case: &Case, outcome: Outcome, observation: &'a Observation, read: bool) {
        let change = if read { observation.change } else { Change::NotObserved };
        let mut look_again = observation.look_again_ms;
        let mut superseded = false;
        if let Some(read_back) = &observation.read_back {
            let reason = read_back::weigh(case, outcome, read_back, change);
            superseded = reason.code == codes::SUPERSEDED.name;
            self.was_so_already |= reason.code == codes::ALREADY_SO.name;
            self.missing |= read_back.found == Found::Other && !superseded;
            if reason.code == codes::MAY_STILL_LAND.name {
                look_again = look_again.or(Some(read_back::LANDING_WAIT_MS));
            }
            self.reasons.push(reason);
        }
        self.changed |= change == Change::Changed && !superseded;
        self.unchanged |= change == Change::Unchanged && !superseded;
        self.look_again_ms = self.look_again_ms.into_iter().chain(look_again).min();
        self.reasons.extend(observation.reasons.iter().cloned());
        self.observations.push(observation);
    }

    /// A change log shows that SQL did what it said, so it cannot make up for a read-back that was asked for.
    fn raise_gaps(&mut self) {
        let gaps = self.reasons.iter().filter(|it| it.class == Class::Gap && it.level == Level::L1);
        let raised: Vec<_> = gaps.map(|it| Reason { level: Level::L2, ..it.clone() }).collect();
        self.reasons.extend(raised);
    }

    /// A claim may say that nothing was to change.
    fn wrote_nothing(&self, case: &Case, outcome: Option<Outcome>) -> bool {
        case.writes == Some(true)
            && case.action.claim.is_none()
            && outcome == Some(Outcome::Success)
            && self.unchanged
            && !self.changed
            && is_clean(&self.reasons, Level::L2)
    }

    fn facts(&self, outcome: Option<Outcome>, writes: Option<bool>) -> EffectFacts {
        // After a failure, or with a change log that is empty, a clean pass confirms that there was no effect.
        let confirmed = matches!(outcome, Some(Outcome::Success | Outcome::Unknown))
            && (is_clean(&self.reasons, Level::L1)
                || (is_clean(&self.reasons, Level::L2) && !self.unchanged))
            && (self.changed || !self.was_so_already)
            && self.reasons.iter().all(|reason| reason.class != Class::Violation);
        let Self { changed, unchanged, missing, .. } = *self;
        EffectFacts { outcome, writes, confirmed, changed, unchanged, missing }
    }
}

/// The rule's word, else what the connector made of this call, else what it knows of the verb.
fn writes(case: &Case, connector: Option<&Admitted>) -> Option<bool> {
    let of_verb = || {
        let verbs = &case.connectors.first()?.description.verbs;
        verbs.iter().find(|verb| verb.name == case.action.verb).map(|verb| verb.writes)
    };
    case.writes.or_else(|| connector?.interpretation?.writes).or_else(of_verb)
}

fn required_level(case: &Case, writes: Option<bool>) -> Level {
    case.verify.unwrap_or(if case.relayed || case.action.claim.is_some() {
        Level::L2
    } else if writes == Some(false) || case.connectors.is_empty() {
        Level::L0
    } else {
        Level::L1
    })
}

fn obstacles(case: &Case) -> Vec<Reason> {
    let mut gaps = Vec::new();
    if !case.target_known {
        let message = format!("The configuration has no target `{}`.", case.action.target);
        gaps = codes::UNKNOWN_TARGET.gaps(Level::L2, &message);
    }
    gaps.extend(case.obstacles.iter().flat_map(|it| codes::gaps(&it.code, Level::L2, &it.message)));
    gaps
}

/// The highest level at which anything could have been observed.
fn reach(case: &Case) -> Level {
    let of_connector = |it: &Testimony| {
        let has_log = case.relayed || it.change_log != ChangeLog::Unread;
        it.granted.min(it.description.level).min(if has_log { Level::L2 } else { Level::L1 })
    };
    case.connectors.iter().map(of_connector).max().unwrap_or(Level::L0)
}

/// Brings each gap down to `reach`, since a deed takes its level from them.
fn within_reach(reasons: Vec<Reason>, reach: Level) -> Vec<Reason> {
    let mut kept: Vec<Reason> = Vec::new();
    for reason in reasons {
        if reason.class != Class::Gap || reason.level <= reach {
            kept.push(reason);
            continue;
        }
        let lowered = Reason { level: reach, ..reason };
        if !kept.contains(&lowered) {
            kept.push(lowered);
        }
    }
    kept
}

fn highest_observed(reasons: &[Reason]) -> Level {
    let observed = reasons.iter().filter(|it| matches!(it.class, Class::Pass | Class::Violation));
    observed.map(|reason| reason.level).max().unwrap_or(Level::L0)
}

/// Names what is missing where no other reason does. It never changes the verdict.
fn shortfalls(case: &Case, reasons: &[Reason], required: Level) -> Vec<Reason> {
    let spoken_from = |level| reasons.iter().any(|it| it.level >= level && it.class != Class::Note);
    if case.action.report.is_none() {
        Vec::new()
    } else if !spoken_from(required) && decide(reasons, required).verdict != Verdict::Mismatch {
        let message = match required {
            Level::L2 => "L2 is required, and no change log was read.",
            Level::L0 | Level::L1 => "L1 is required, and nothing was read back from the target.",
        };
        vec![codes::LEVEL_NOT_REACHED.reason(required, Class::Gap, message)]
    } else if case.action.claim.is_some() && !spoken_from(Level::L2) {
        let message = "The claim was not compared with a change log.";
        vec![codes::CLAIM_UNCHECKED.reason(Level::L2, Class::Note, message)]
    } else {
        Vec::new()
    }
}

/// The reasons that the verdict rests on, highest level first, each sentence once.
fn deciding_reasons(reasons: &[Reason], decision: Decision) -> Vec<&Reason> {
    let decides = |reason: &&Reason| match decision.verdict {
        Verdict::Verified => reason.class == Class::Pass && reason.level == decision.level,
        Verdict::Mismatch => reason.class == Class::Violation,
        Verdict::Unverifiable => reason.class == Class::Gap,
    };
    let mut deciding: Vec<_> = reasons.iter().filter(decides).collect();
    deciding.sort_by_key(|reason| std::cmp::Reverse(reason.level));
    let mut seen = std::collections::BTreeSet::new();
    deciding.retain(|reason| seen.insert(&reason.message));
    deciding
}

fn summary(deciding: &[&Reason]) -> String {
    const SENTENCES: usize = 3;
    let level = deciding.first().map(|reason| reason.level);
    let foremost = deciding.iter().filter(|reason| Some(reason.level) == level).take(SENTENCES);
    foremost.map(|reason| reason.message.as_str()).collect::<Vec<_>>().join(" ")
}

fn advice(case: &Case, reason: &Reason) -> Option<String> {
    if reason.class == Class::Pass {
        return None;
    }
    let of_core = codes::ALL.iter().map(|code| (code.name, code.advice));
    let observers = case.connectors.iter().chain(&case.schema).map(|it| &it.description);
    let of_guests = observers
        .chain(case.checks.iter().map(|it| &it.description))
        .flat_map(|description| &description.codes)
        .map(|code| (code.code.as_str(), code.advice.as_str()));
    let (_, advice) = of_core.chain(of_guests).find(|(code, _)| *code == reason.code)?;
    (!advice.is_empty()).then(|| advice.to_owned())
}
