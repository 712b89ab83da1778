//! The one function that decides a verdict.

use crate::api::{Class, Decision, Level, Reason, Verdict};

pub(crate) const LEVELS: [Level; 3] = [Level::L0, Level::L1, Level::L2];

/// A gap never becomes a mismatch, and only a clean pass verifies.
pub fn decide(reasons: &[Reason], required: Level) -> Decision {
    let has = |level, class| has(reasons, level, class);
    if let Some(level) = highest(|level| has(level, Class::Violation)) {
        return Decision { verdict: Verdict::Mismatch, level };
    }
    match highest(|level| is_clean(reasons, level)) {
        Some(level) if level >= required => Decision { verdict: Verdict::Verified, level },
        _ => Decision {
            verdict: Verdict::Unverifiable,
            level: highest(|level| has(level, Class::Pass) || has(level, Class::Gap))
                .unwrap_or(Level::L0),
        },
    }
}

pub(crate) fn is_clean(reasons: &[Reason], level: Level) -> bool {
    has(reasons, level, Class::Pass) && !has(reasons, level, Class::Gap)
}

fn has(reasons: &[Reason], level: Level, class: Class) -> bool {
    reasons.iter().any(|reason| reason.level == level && reason.class == class)
}

fn highest(holds: impl Fn(Level) -> bool) -> Option<Level> {
    LEVELS.into_iter().rfind(|level| holds(*level))
}
