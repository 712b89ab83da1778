//! The reason codes that the core gives by itself.

use crate::api::{Class, Level, Reason, ReasonCode};
use crate::verdict::LEVELS;

pub(crate) struct Code {
    pub name: &'static str,
    meaning: &'static str,
    pub advice: &'static str,
}

impl Code {
    pub fn reason(&self, level: Level, class: Class, message: impl Into<String>) -> Reason {
        Reason { level, class, code: self.name.to_owned(), message: message.into() }
    }

    /// A gap at every level up to `highest`.
    pub fn gaps(&self, highest: Level, message: &str) -> Vec<Reason> {
        gaps(self.name, highest, message)
    }

    pub fn describe(&self) -> ReasonCode {
        ReasonCode {
            code: self.name.to_owned(),
            meaning: self.meaning.to_owned(),
            advice: self.advice.to_owned(),
        }
    }
}

pub(crate) fn gaps(code: &str, highest: Level, message: &str) -> Vec<Reason> {
    let gap = |level| Reason {
        level,
        class: Class::Gap,
        code: code.to_owned(),
        message: message.to_owned(),
    };
    LEVELS.into_iter().filter(|level| *level <= highest).map(gap).collect()
}

macro_rules! codes {
    ($($constant:ident $name:literal: $meaning:literal, $advice:expr;)*) => {
        $(pub(crate) const $constant: Code = Code { name: $name, meaning: $meaning, advice: $advice };)*
        pub(crate) const ALL: &[Code] = &[$($constant),*];
    };
}

const RAISE_CAP: &str = "Fix the component, or raise the cap under the target's `limits`.";
const TELL_AUTHOR: &str = "Report this to the component's author.";

codes! {
    REPORTED_SUCCESS "reported_success": "The tool reported success.", "";
    REPORTED_FAILURE "reported_failure": "The tool reported failure.", "";
    REPORTED_REFUSAL "reported_refusal": "The call was turned away before anything ran.", "";
    OUTCOME_UNKNOWN "outcome_unknown": "The tool's outcome is not known.", "";
    NO_REPORT "no_report": "Nothing shows that the tool was called.",
        "Add the tool's answer as `report`.";
    REPORT_REREAD "report_reread": "The connector read another outcome in the tool's answer.", "";
    SCHEMA_UNCHECKED "schema_unchecked": "The output was not held against its schema.", "";
    UNKNOWN_TARGET "unknown_target": "The configuration does not have the action's target.",
        "Add the target to attestor.toml; `attestor init` writes an example.";
    LEVEL_NOT_REACHED "level_not_reached": "Nothing was observed at the required level.",
        "Give the target a connector that reaches that level, or lower `verify`.";
    CLAIM_UNCHECKED "claim_unchecked": "The claim was not compared with a change log.", "";
    NOTHING_WRITTEN "nothing_written": "A verb that writes was reported to succeed, and nothing committed.",
        "Give the action a claim, which says what should have changed.";
    UNEXPECTED_WRITE "unexpected_write": "The rule says that the verb does not write, and a change committed.",
        "These changes are committed. Do not retry before you have looked at them.";
    ALREADY_SO "already_so": "The intended state was there before the call, which changed nothing.", "";
    FAILURE_CONFIRMED "failure_confirmed": "A failure was reported, and the intended state is not there.", "";
    CHANGED_DESPITE_FAILURE "changed_despite_failure": "A failure was reported, but the action took effect.",
        "Do not retry: the write is there.";
    CAUSE_UNKNOWN "cause_unknown": "A failure was reported, and what is there may be this action's doing.",
        "Look at the record before you retry.";
    MAY_STILL_LAND "may_still_land": "The outcome is unknown or the tool got no answer, and the intended state is not there yet.",
        "Do not retry yet. Run `attestor amend` to look again.";
    SUPERSEDED "superseded": "The record differs, but it may have changed since the action.",
        "Check each action soon after it runs.";
    OTHER_ACTION_OPEN "other_action_open": "Another action on the record has not ended, and may explain the difference.",
        "Once it has ended, run `attestor amend`.";
    ATTEMPT_ABANDONED "attempt_abandoned": "The tool was called, and no report came.",
        "Look at the record before you retry.";
    CHECK_INTERRUPTED "check_interrupted": "The tool's report is on record, and the target was not read.",
        "Run `attestor amend` where the target's credential is set.";
    GUARD_ALLOWED "guard_allowed": "The action was guarded, and no refusal is on record.", "";
    GUARD_REFUSED "guard_refused": "The guard stopped a call, a statement or a transaction. The notes after this one say why.", "";
    GUARD_AWAITING_APPROVAL "guard_awaiting_approval": "The guard stopped a call or a transaction, and asked for a person's approval. The notes after this one say why.", "";
    GUARD_APPROVED "guard_approved": "A person approved what the guard would have stopped. The notes after this one say what that was.", "";
    GUARD_DRY_RUN "guard_dry_run": "The action was tried, and rolled back.", "";
    GUARD_FAILED "guard_failed": "The guard could not judge a write, or not in time, and so stopped it.", "";
    OUT_OF_FUEL "out_of_fuel": "A component computed past its cap.", RAISE_CAP;
    OUT_OF_MEMORY "out_of_memory": "A component asked for memory past its cap.", RAISE_CAP;
    OUT_OF_TIME "out_of_time": "A component ran past its deadline.", RAISE_CAP;
    TOO_MANY_EXCHANGES "too_many_exchanges": "A component used the host past its cap.", RAISE_CAP;
    OUTPUT_TOO_LARGE "output_too_large": "A component wrote past its cap.", TELL_AUTHOR;
    GUEST_TRAPPED "guest_trapped": "A component crashed.", TELL_AUTHOR;
    UNDECLARED_CODE "undeclared_code": "A component used a reason code that it had not declared.", TELL_AUTHOR;
    LEVEL_NOT_GRANTED "level_not_granted": "A connector spoke for a level that it was not granted.", TELL_AUTHOR;
    NOT_OBSERVED "not_observed": "A connector judged a level without reading the target.", TELL_AUTHOR;
    ILLEGAL_PASS "illegal_pass": "A check gave a pass, or a connector reread a report as a success.", TELL_AUTHOR;
}
