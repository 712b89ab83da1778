//! The one function that decides an effect state.

use crate::api::{Effect, EffectFacts, Outcome};

/// The first row that applies wins.
pub fn effect_of(facts: EffectFacts) -> Effect {
    let Some(outcome) = facts.outcome else {
        return if facts.writes.is_some() { Effect::Intended } else { Effect::UnknownEffect };
    };
    let failed = outcome == Outcome::Failure;
    if facts.confirmed {
        Effect::VerifiedEffect
    } else if facts.changed {
        Effect::StateChanged
    } else if facts.writes == Some(false)
        || outcome == Outcome::Refused
        || (facts.unchanged && !failed)
    {
        Effect::NoEffect
    } else if failed || (outcome == Outcome::Success && facts.missing) {
        Effect::FailedEffect
    } else if facts.writes.is_none() {
        Effect::UnknownEffect
    } else if outcome == Outcome::Success {
        Effect::ReportedEffect
    } else {
        Effect::Attempted
    }
}

/// What a state does not show.
pub fn caveat(effect: Effect) -> &'static str {
    match effect {
        Effect::Intended => {
            "It does not show that the tool was never called, only that nothing records a call."
        }
        Effect::Attempted => "It does not show whether anything changed.",
        Effect::ReportedEffect => "It rests on the tool's word alone.",
        Effect::UnknownEffect => "It does not show that the verb is harmless, whatever its name.",
        Effect::FailedEffect => "It does not rule out a partial effect.",
        Effect::NoEffect => "It says nothing of systems that were not observed.",
        Effect::StateChanged => "It does not show that the change is the intended one.",
        Effect::VerifiedEffect => {
            "It says nothing of cause, authority, or whether the action was a good idea."
        }
    }
}
