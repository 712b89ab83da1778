//! L0: the tool's own answer.

use crate::admission::admit;
use crate::api::{Case, Class, Interpretation, Level, Outcome, Reason};
use crate::codes;

/// The report's outcome, or the one that the connector read in it.
pub(crate) fn outcome(case: &Case, interpretation: Option<&Interpretation>) -> Option<Outcome> {
    let reported = case.action.report.as_ref()?.outcome;
    Some(interpretation.and_then(|it| it.outcome).unwrap_or(reported))
}

pub(crate) fn reasons(case: &Case, outcome: Option<Outcome>) -> Vec<Reason> {
    let gap = |code: codes::Code, message: &str| code.reason(Level::L0, Class::Gap, message);
    let (Some(report), Some(outcome)) = (&case.action.report, outcome) else {
        return vec![gap(codes::NO_REPORT, "There is no report, so nothing shows an attempt.")];
    };
    let mut reasons = vec![match outcome {
        Outcome::Success => {
            codes::REPORTED_SUCCESS.reason(Level::L0, Class::Pass, "The tool reported success.")
        }
        Outcome::Failure => gap(codes::REPORTED_FAILURE, "The tool reported failure."),
        Outcome::Refused => gap(codes::REPORTED_REFUSAL, "The tool refused the call."),
        Outcome::Unknown => gap(codes::OUTCOME_UNKNOWN, "The outcome of the call is unknown."),
    }];
    if outcome != report.outcome {
        let message = "The tool's answer tells of another outcome than the one it came with.";
        reasons.push(codes::REPORT_REREAD.reason(Level::L0, Class::Note, message));
    }
    if outcome == Outcome::Success && report.output_schema.is_some() {
        let validated = schema_reasons(case);
        if validated.iter().all(|reason| reason.class == Class::Note) {
            reasons.push(gap(codes::SCHEMA_UNCHECKED, "The output's schema was not checked."));
        }
        reasons.extend(validated);
    }
    reasons
}

/// An output that breaks its schema is a gap, whatever the validator calls it.
fn schema_reasons(case: &Case) -> Vec<Reason> {
    let admitted = case.schema.as_ref().map(admit).unwrap_or_default();
    let said = admitted.observation.iter().flat_map(|observation| observation.reasons.clone());
    let at_l0 = |reason: Reason| Reason {
        level: Level::L0,
        class: if reason.class == Class::Violation { Class::Gap } else { reason.class },
        ..reason
    };
    said.chain(admitted.gaps).map(at_l0).collect()
}
