//! Of a read-only call's result, only a digest, the size and the schema's answer become evidence.

use crate::evidence::{self, Withheld};
use crate::hearing::Hearing;
use crate::{Config, Error};
use attestor_sandbox::api::{Interpretation, Observation, Outcome, Reason};
use attestor_sandbox::sha256_hex;

impl Hearing {
    /// Whether all that is known says that the call changes nothing.
    pub(super) fn only_reads(&self, interpretation: Option<&Interpretation>) -> bool {
        let verbs = self.panel.connector.iter().flat_map(|it| &it.description.verbs);
        let of_verb =
            verbs.filter(|it| it.name == self.action.call.verb).map(|it| it.writes).next();
        let has_written = self.activity.as_ref().map(|activity| {
            activity
                .statements
                .iter()
                .any(|it| it.xid.is_some() || !it.changes.is_empty() || !it.followed)
        });
        let seems_to_read = self.is_said_to_read || has_written.is_some();
        let writes =
            self.writes(interpretation).or(self.action.only_selects().then_some(false)).or(of_verb);
        has_written != Some(true) && writes.map_or(seems_to_read, |writes| !writes)
    }

    /// Unless the operator asks for it, or the rule reads it. The text of a failure is kept.
    pub(super) fn withhold_output(&mut self, config: &Config) -> Result<(), Error> {
        let (call, rule) = (&self.action.call, self.rule.as_ref());
        let report = call.report.as_ref().filter(|it| it.outcome == Outcome::Success);
        let Some(output) = report.and_then(|it| it.output.as_ref()) else { return Ok(()) };
        let asked = config.rule_for(&call.target, &call.verb).and_then(|it| it.keep_results);
        let is_kept = asked.or(config.targets.get(&call.target).map(|it| it.keep_results))
            == Some(true)
            || rule.is_some_and(|it| {
                it.with.is_some() || !it.checks.is_empty() || it.writes == Some(true)
            })
            || call.claim.is_some();
        if is_kept {
            return Ok(());
        }
        let interpretation = self.interpretation();
        if interpretation.as_ref().is_some_and(|it| it.outcome.is_some())
            || !self.only_reads(interpretation.as_ref())
        {
            return Ok(());
        }
        let (sha256, bytes) = (sha256_hex(output), output.len());
        let answer = self.hear_validator(true).map(|it| it.answer);
        let reasons = |it: Option<Observation>| {
            it.into_iter().flat_map(|it| it.reasons).map(without_value).collect()
        };
        let schema = answer.map(|it| it.map(reasons));
        self.evidence.withheld = Some(Withheld { sha256, bytes, schema });
        self.action = self.action.without_output()?;
        self.evidence.action = evidence::raw_action(&self.action)?;
        Ok(())
    }
}

/// The validator says where the output breaks its schema, and may go on to quote the value there.
fn without_value(reason: Reason) -> Reason {
    let place = reason.message.split_once("\", ").map(|(place, _)| format!("{place}\"."));
    Reason { message: place.unwrap_or(reason.message), ..reason }
}
