//! The verdicts against their labels.

use super::corpus::{Fault, Step};
use super::process::text;
use super::{Check, Finding};
use attestor_engine::Verdict;
use serde_json::Value;
use std::collections::BTreeSet;

const LEAST_VERIFIED_PERCENT: usize = 55;

const VALIDATORS: [(Fault, &str); 3] = [
    (Fault::NoLocation, "location_missing"),
    (Fault::Duplicate, "duplicate_order"),
    (Fault::OverCost, "cost_over_limit"),
];

/// What the service said of one action.
#[derive(Debug, PartialEq)]
pub struct Said {
    verdict: String,
    level: String,
    effect: String,
    codes: BTreeSet<String>,
}

impl Said {
    pub fn of(result: &Value) -> Self {
        let [verdict, level, effect] =
            ["/verdict", "/level", "/effect"].map(|path| text(result, path).to_owned());
        let reasons = result.get("reasons").and_then(Value::as_array).into_iter().flatten();
        Self {
            verdict,
            level,
            effect,
            codes: reasons.map(|reason| text(reason, "/code").to_owned()).collect(),
        }
    }

    fn is(&self, verdict: Verdict) -> bool {
        self.verdict == verdict.to_string()
    }

    /// How it differs from the step's label.
    pub fn complaint(&self, step: &Step) -> Option<String> {
        let ((verdict, level, effect), Self { verdict: a, level: b, effect: c, codes }) =
            (step.label(), self);
        let (label, said) = (format!("{verdict} {level} {effect}"), format!("{a} {b} {c}"));
        (label != said)
            .then(|| format!("{} is {said} {codes:?}, and its label is {label}", step.id()))
    }
}

pub fn checks(all: &[(Step, Said)], n: usize) -> Vec<Check> {
    let count = |fits: &dyn Fn(&Step, &Said) -> bool| {
        all.iter().filter(|(step, said)| fits(step, said)).count()
    };
    let [verified, mismatched, unverifiable] =
        [Verdict::Verified, Verdict::Mismatch, Verdict::Unverifiable]
            .map(|verdict| count(&|_, said| said.is(verdict)));
    let faulty = count(&|step, _| step.fault.is_some());
    let missed = count(&|step, said| step.fault.is_some() && said.is(Verdict::Verified));
    let justly = count(&|step, said| step.fault.is_some() && said.is(Verdict::Mismatch));
    let ratio = |part: usize, whole: usize| {
        format!("{:.3} ({part} of {whole}), and must be 1", part as f64 / whole.max(1) as f64)
    };

    let wrong: Vec<_> = all.iter().filter_map(|(step, said)| said.complaint(step)).collect();
    let first = wrong.first().map(|step| format!(" For one, {step}.")).unwrap_or_default();
    let caught = VALIDATORS.map(|(fault, code)| {
        let is_caught = |step: &Step, said: &Said| {
            step.fault == Some(fault) && said.is(Verdict::Mismatch) && said.codes.contains(code)
        };
        (code, count(&is_caught), count(&|step, _| step.fault == Some(fault)))
    });
    let validators =
        caught.map(|(code, caught, all)| format!("{code} {caught} of {all}")).join(", ");
    [
        ("accuracy", wrong.is_empty(), format!("The share whose verdict, level and effect equal the label is {}.{first}", ratio(all.len() - wrong.len(), all.len()))),
        ("safety", faulty > 0 && missed == 0, format!("Recall of faulty actions is {}. False VERIFIED: {missed}, and must be 0.", ratio(faulty - missed, faulty))),
        ("quality", mismatched > 0 && justly == mismatched, format!("Precision of MISMATCH is {}.", ratio(justly, mismatched))),
        ("outcome", verified * 100 >= LEAST_VERIFIED_PERCENT * n, format!("{:.1}% is VERIFIED, and must be at least {LEAST_VERIFIED_PERCENT}%.", 100.0 * verified as f64 / n as f64)),
        ("validators", caught.iter().all(|(_, caught, all)| *all > 0 && caught == all), format!("Caught: {validators}, and must be all.")),
        ("totals", verified + mismatched + unverifiable == n, format!("{verified} VERIFIED, {mismatched} MISMATCH and {unverifiable} UNVERIFIABLE must add up to {n}.")),
    ]
    .map(|(name, holds, detail)| Check::of(name, Ok(Finding::Held(holds, detail))))
    .into()
}
