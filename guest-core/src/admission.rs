//! Limits what an untrusted guest can say.
//!
//! A guest that breaks one rule loses all that it said, and leaves a gap at every level that it
//! could have spoken for.

use crate::api::{
    ChangeLog, Class, Description, Fault, Interpretation, Level, Observation, Outcome, Reason,
    Review, Testimony,
};
use crate::codes::{self, Code};
use crate::named::Named;

/// The longest code. Codes are public, so their shape leaves no room for free text.
const MAX_CODE_LENGTH: usize = 64;

/// What is left of a connector's testimony.
#[derive(Default)]
pub(crate) struct Admitted<'a> {
    pub interpretation: Option<&'a Interpretation>,
    pub observation: Option<&'a Observation>,
    /// The gaps that stand in place of an answer that was lost or thrown out.
    pub gaps: Vec<Reason>,
}

struct Breach {
    code: Code,
    /// Completes a sentence that starts with the guest's name.
    what: String,
}

impl Breach {
    fn gaps(&self, description: &Description, highest: Level) -> Vec<Reason> {
        self.code.gaps(highest, &format!("The component `{}` {}.", description.name, self.what))
    }
}

pub(crate) fn admit(testimony: &Testimony) -> Admitted<'_> {
    let reach = testimony.granted.min(testimony.description.level);
    let interpretation = testimony.interpretation.as_ref();
    let gaps = |breach: Breach| breach.gaps(&testimony.description, reach);
    let observation = match &testimony.answer {
        Ok(observation) => observation.as_ref(),
        Err(fault) => {
            // What it made of the call before it stopped still tells whether the verb writes.
            let interpretation = interpretation.filter(|it| it.outcome != Some(Outcome::Success));
            return Admitted { interpretation, observation: None, gaps: gaps(of_fault(fault)) };
        }
    };
    match screen(testimony, observation, reach) {
        Ok(()) => Admitted { interpretation, observation, gaps: Vec::new() },
        Err(breach) => Admitted { gaps: gaps(breach), ..Admitted::default() },
    }
}

/// A check's gap counts at every level, and the rest at the highest level that was `observed`.
pub(crate) fn admit_review(review: &Review, observed: Level) -> Vec<Reason> {
    let leveled = |reason: &Reason| match reason.class {
        Class::Gap => codes::gaps(&reason.code, Level::L2, &reason.message),
        _ => vec![Reason { level: observed, ..reason.clone() }],
    };
    match screen_review(review) {
        Ok(reasons) => reasons.iter().flat_map(leveled).collect(),
        Err(breach) => breach.gaps(&review.description, Level::L2),
    }
}

/// Before a write a check lacks the report, so its own gaps stop nothing.
pub(crate) fn objections_beforehand(review: &Review) -> Vec<Reason> {
    match screen_review(review) {
        Ok(reasons) => reasons.iter().filter(|it| it.class == Class::Violation).cloned().collect(),
        Err(breach) => breach.gaps(&review.description, Level::L0),
    }
}

fn screen_review(review: &Review) -> Result<&[Reason], Breach> {
    let reasons = review.answer.as_ref().map_err(of_fault)?;
    for reason in reasons {
        declared(&review.description, &reason.code)?;
        if reason.class == Class::Pass {
            let what = "is a check, and gave a pass".to_owned();
            return Err(Breach { code: codes::ILLEGAL_PASS, what });
        }
    }
    Ok(reasons)
}

fn screen(
    testimony: &Testimony,
    observation: Option<&Observation>,
    reach: Level,
) -> Result<(), Breach> {
    if testimony.interpretation.as_ref().is_some_and(|it| it.outcome == Some(Outcome::Success)) {
        let what = "reread the report as a success".to_owned();
        return Err(Breach { code: codes::ILLEGAL_PASS, what });
    }
    let Some(observation) = observation else {
        return Ok(());
    };
    // A read-back can turn into a pass, so it is held to the standard of one.
    let read_back = observation.read_back.iter().map(|it| (Level::L1, Class::Pass, &it.code));
    let reasons = observation.reasons.iter().map(|it| (it.level, it.class, &it.code));
    for (level, class, code) in read_back.chain(reasons) {
        declared(&testimony.description, code)?;
        if level > reach {
            let what = format!("spoke for {}, but was granted only {}", Named(level), Named(reach));
            return Err(Breach { code: codes::LEVEL_NOT_GRANTED, what });
        }
        if let Some(missing) = missing_evidence(testimony, level, class) {
            let what = format!("judged {} without {missing}", Named(level));
            return Err(Breach { code: codes::NOT_OBSERVED, what });
        }
    }
    Ok(())
}

fn missing_evidence(testimony: &Testimony, level: Level, class: Class) -> Option<&'static str> {
    match (level, class, testimony.change_log) {
        (Level::L1, Class::Pass | Class::Violation, _) if testimony.reads == 0 => {
            Some("a recorded read of the target")
        }
        (Level::L2, Class::Pass, ChangeLog::Unread | ChangeLog::Partial) => {
            Some("a complete change log")
        }
        (Level::L2, Class::Violation, ChangeLog::Unread) => Some("reading the change log"),
        _ => None,
    }
}

fn declared(description: &Description, code: &str) -> Result<(), Breach> {
    let well_formed = (1..=MAX_CODE_LENGTH).contains(&code.len())
        && code.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if well_formed && description.codes.iter().any(|known| known.code == code) {
        return Ok(());
    }
    let shown: String = code.chars().take(MAX_CODE_LENGTH).collect();
    let what = format!("used the code `{shown}`, which is not a well-formed code that it declared");
    Err(Breach { code: codes::UNDECLARED_CODE, what })
}

fn of_fault(fault: &Fault) -> Breach {
    let (code, what) = match fault.cause.as_str() {
        "fuel" => (codes::OUT_OF_FUEL, "ran out of fuel"),
        "memory" => (codes::OUT_OF_MEMORY, "ran out of memory"),
        "time" => (codes::OUT_OF_TIME, "ran out of time"),
        "exchanges" => (codes::TOO_MANY_EXCHANGES, "made too many exchanges"),
        "output" => (codes::OUTPUT_TOO_LARGE, "wrote too much output"),
        _ => (codes::GUEST_TRAPPED, "trapped"),
    };
    Breach { code, what: format!("{what} ({})", fault.detail) }
}
