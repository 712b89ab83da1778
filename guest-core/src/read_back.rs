//! L1: what a read-back means, given the report.

use crate::api::{Case, Change, Class, Found, Level, Outcome, ReadBack, Reason};
use crate::codes::{self, Code};

/// A later look has no bound of its own on what else happened meanwhile, so without a `max_age`
/// it trusts a difference for an hour after the first.
const LATE_LOOK_MAX_AGE_MS: u64 = 3_600_000;

/// When to look again for a write that may still land.
pub(crate) const LANDING_WAIT_MS: u64 = 10_000;

/// How errors say that a request was sent and never answered, in lower case and without spaces.
const NO_ANSWER: &str = "timeout timedout deadlineexceeded connectionreset econnreset sockethangup remotedisconnected badgateway";

pub(crate) fn weigh(case: &Case, outcome: Outcome, read_back: &ReadBack, change: Change) -> Reason {
    let seen = &read_back.message;
    let as_found = |class| Reason {
        level: Level::L1,
        class,
        code: read_back.code.clone(),
        message: seen.clone(),
    };
    let adding =
        |code: Code, class, more: &str| code.reason(Level::L1, class, format!("{seen} {more}"));

    if read_back.found == Found::Other
        && let Some(why) = supersession(case)
    {
        return adding(codes::SUPERSEDED, Class::Gap, &why);
    }
    let failed = matches!(outcome, Outcome::Failure | Outcome::Refused);
    match read_back.found {
        Found::Intended if !failed && change == Change::Unchanged => adding(
            codes::ALREADY_SO,
            Class::Pass,
            "That was so before the call, which changed nothing.",
        ),
        Found::Intended | Found::IntendedByThisAction if !failed => as_found(Class::Pass),
        Found::IntendedByThisAction => adding(
            codes::CHANGED_DESPITE_FAILURE,
            Class::Violation,
            "The tool reported that the call did not go through, but it did.",
        ),
        Found::Intended if change == Change::Unchanged => adding(
            codes::CAUSE_UNKNOWN,
            Class::Gap,
            "That was so before the call too, so nothing shows whether the call failed as the tool reported.",
        ),
        Found::Intended => adding(
            codes::CAUSE_UNKNOWN,
            Class::Gap,
            "The tool reported that the call did not go through, and nothing shows whether it was so before.",
        ),
        Found::Other if outcome == Outcome::Success => as_found(Class::Violation),
        Found::Other if outcome == Outcome::Unknown => adding(
            codes::MAY_STILL_LAND,
            Class::Gap,
            "The outcome is unknown, so the write may still land.",
        ),
        Found::Other if change == Change::Changed => adding(
            codes::CAUSE_UNKNOWN,
            Class::Gap,
            "The tool reported that the call did not go through, but part of the record changed.",
        ),
        Found::Other if outcome == Outcome::Failure && tells_of_no_answer(case) => adding(
            codes::MAY_STILL_LAND,
            Class::Gap,
            "The tool's error says that it got no answer, so the write may still land.",
        ),
        Found::Other => adding(
            codes::FAILURE_CONFIRMED,
            Class::Pass,
            "The call did not go through, as the tool reported.",
        ),
    }
}

fn tells_of_no_answer(case: &Case) -> bool {
    let output = case.action.report.as_ref().and_then(|report| report.output.as_deref());
    let text = output.unwrap_or_default().to_ascii_lowercase().replace([' ', '-', '_'], "");
    // With these a database says that it has rolled the statement back itself.
    let text = text.replace("statementtimeout", "").replace("locktimeout", "");
    NO_ANSWER.split(' ').any(|words| text.contains(words))
}

/// Why a difference may not be this action's, if there is a reason.
fn supersession(case: &Case) -> Option<String> {
    if let Some(id) = &case.later_action {
        return Some(format!("A later action, `{id}`, acted on the same record."));
    }
    let older_than =
        |since: i64, limit: u64| i128::from(case.now) - i128::from(since) > i128::from(limit);
    match case.max_age_ms {
        Some(limit) => older_than(case.action.at.or(case.first_judged)?, limit)
            .then(|| "The action is older than the rule's `max_age`.".to_owned()),
        None => older_than(case.first_judged?, LATE_LOOK_MAX_AGE_MS)
            .then(|| "The action was first judged over an hour ago.".to_owned()),
    }
}
