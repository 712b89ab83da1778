//! What the host decides for a live evaluation. A replay takes these from the evidence.

use super::{Evaluation, OTHER_ACTION_OPEN};
use crate::evidence::Decisions;
use attestor_sandbox::api::{Interpretation, Obstacle};

/// Whether the target is to be read at all.
pub fn is_due(evaluation: &Evaluation) -> bool {
    evaluation.action.call.report.is_some()
        && evaluation.evidence.obstacles.is_empty()
        && !evaluation.was_refused()
}

/// A verb that only reads leaves nothing to read back, unless its rule says what to read.
pub(super) fn needs_observing(evaluation: &Evaluation, interpretation: &Interpretation) -> bool {
    let (declared, is_relayed) = (evaluation.verb_writes(), evaluation.evidence.relay.is_some());
    let has_work = match evaluation.guests.observer {
        Some(_) => declared.or(interpretation.writes) == Some(true),
        None => is_relayed || evaluation.writes(Some(interpretation)).or(declared) != Some(false),
    };
    is_due(evaluation)
        && (has_work || evaluation.rule.as_ref().is_some_and(|rule| rule.with.is_some()))
}

/// Adds what the core is told beside the guests' answers.
pub(super) fn complete(Evaluation { evidence, rule, .. }: &Evaluation, decisions: &mut Decisions) {
    let is_tagged = evidence.relay.as_ref().is_some_and(|relay| relay.tagged);
    let (verify, writes) = rule.as_ref().map(|rule| (rule.verify, rule.writes)).unwrap_or_default();
    decisions.verify = verify.or_else(|| evidence.target.as_ref()?.verify);
    decisions.writes = writes.or((is_tagged || !evidence.answers.is_empty()).then_some(true));
    if let Some(id) = evidence.later_action.as_ref().filter(|_| evidence.later_is_open) {
        let message = format!("Whether `{id}` wrote anything is not known yet.");
        decisions.obstacles.push(Obstacle { code: OTHER_ACTION_OPEN.to_owned(), message });
    }
}
