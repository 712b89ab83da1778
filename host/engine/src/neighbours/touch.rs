//! Which records an action wrote to, so that the ledger can tell its neighbours.

use super::records::{self, Records};
use crate::evaluation::{Answers, Evaluation};
use attestor_ledger::Touch;
use attestor_sandbox::api::{Found, Interpretation, Level, Outcome};

impl Evaluation {
    /// The records that the action tried to write to, told without reading the target.
    pub fn foreseen_touch(&self, interpretation: &Interpretation) -> Option<Touch> {
        self.touch_of(&interpretation.locators, Some(interpretation))
    }

    pub fn touch(&self, answers: &Answers) -> Option<Touch> {
        self.touch_of(answers.locators(), answers.connector.as_ref()?.interpretation.as_ref())
    }

    /// Names the action's records when what was read of them is not what it intended.
    pub fn differing_records(&self, answers: &Answers) -> Option<Records> {
        answers.observation()?.read_back.as_ref().filter(|read| read.found == Found::Other)?;
        Some(Records::of(&self.action.call.target, answers.locators()))
            .filter(|records| !records.is_empty())
    }

    fn touch_of(
        &self,
        locators: &[String],
        interpretation: Option<&Interpretation>,
    ) -> Option<Touch> {
        let (action, intent) = (&self.action.call, self.action.intent());
        let mut records = Records::of(&action.target, locators).digests();
        // A change log tells what each action did, so its connector has no use for the same calls.
        let has_log =
            self.evidence.target.as_ref().is_some_and(|target| target.granted == Level::L2);
        records.extend(
            (interpretation.is_some() && !has_log)
                .then(|| records::same_call(&action.target, &intent)),
        );
        let is_attempt = self.evidence.before.is_some();
        let may_run =
            action.report.as_ref().map_or(is_attempt, |report| report.outcome != Outcome::Refused);
        let reported = self.evidence.first_judged.unwrap_or(self.evidence.now);
        (may_run && !records.is_empty() && self.writes(interpretation) != Some(false)).then(|| {
            Touch {
                records,
                intent,
                at: action.at.filter(|_| !is_attempt).unwrap_or(reported),
                dated: is_attempt || action.at.is_some(),
            }
        })
    }
}
