//! Creates: the record must be there, and new.

use super::{Before, Comparison, Intent, Patience, Record, prove_absence};
use crate::built_in::CLOCK_SKEW_MS;
use crate::gap::milliseconds;
use crate::{Call, Change, Found, Gap, Host, Observation, Outcome};
use std::time::Duration;

/// No skew explains a record that is this much older than its action.
const SURELY_OLDER_MS: i64 = 3_600_000;

pub(super) struct Creation<'a> {
    pub intent: &'a dyn Intent,
    pub call: &'a Call,
    /// The recent records that were there before the tool ran.
    pub earlier: Option<&'a [String]>,
    /// When the tool ran, if that is known.
    pub began: Option<i64>,
    pub patience: Patience,
}

pub(super) fn listed_from(began: i64, patience: Patience) -> i64 {
    began
        .saturating_sub_unsigned(milliseconds(patience.duplicate_window))
        .saturating_sub(CLOCK_SKEW_MS)
}

pub(super) fn before(
    intent: &dyn Intent,
    call: &Call,
    patience: Patience,
    host: &mut dyn Host,
) -> Before {
    let recent = intent.recent(listed_from(call.now, patience), host).ok().flatten();
    Before {
        at: call.now,
        ids: recent.map(|all| all.into_iter().map(|it| it.id).collect()),
        ..Before::default()
    }
}

pub(super) fn observe(
    intent: &dyn Intent,
    call: &Call,
    before: Option<&Before>,
    patience: Patience,
    host: &mut dyn Host,
) -> Result<Observation, Gap> {
    let (earlier, began) =
        (before.and_then(|it| it.ids.as_deref()), before.map(|it| it.at).or(call.action.at));
    let creation = Creation { intent, call, earlier, began, patience };
    if intent.locator().is_some() {
        creation.of_named_record(host)
    } else {
        creation.of_unnamed_record(host)
    }
}

impl Creation<'_> {
    fn of_named_record(&self, host: &mut dyn Host) -> Result<Observation, Gap> {
        let look = |host: &mut dyn Host| {
            let record = self.intent.read(host)?;
            record
                .map(|record| Comparison::of(self.intent, &record, host).map(|it| (record, it)))
                .transpose()
        };
        let Some((record, comparison)) = self.patience.retry(host, look, |seen| {
            seen.as_ref().is_some_and(|(_, it)| it.differences.is_empty())
        })?
        else {
            prove_absence(self.intent, host)?;
            // After a failure, the name may be wrong and the record there under another.
            if self.call.has_failed() {
                return self.of_unnamed_record(host);
            }
            return self.missing();
        };
        let older_by = self
            .began
            .zip(record.created)
            .map_or(0, |(began, created)| began.saturating_sub(created));
        let preexisted = format!("{} was there before the action.", self.intent.subject());
        if self.earlier.is_some_and(|ids| ids.contains(&record.id)) || older_by > SURELY_OLDER_MS {
            return Ok(Observation::found(Found::Other, "record_preexisted", preexisted));
        }
        if older_by > CLOCK_SKEW_MS {
            return Err(Gap::new(
                "record_preexisted",
                format!("By its date, {}", preexisted.replacen("The ", "the ", 1)),
            ));
        }
        // Within the skew it may be the very record that made the call fail.
        let is_new_by_date =
            self.began.is_some() && record.created.is_some() && !self.call.has_failed();
        let is_shown_new = self.earlier.is_some() || is_new_by_date;
        Ok(self.conclude(&record, comparison, is_shown_new, host))
    }

    fn of_unnamed_record(&self, host: &mut dyn Host) -> Result<Observation, Gap> {
        let not_located = |why: &str| {
            Gap::new("record_not_located", format!("The tool's answer names no record, and {why}."))
        };
        let began =
            self.began.ok_or_else(|| not_located("the action has no `at` to search from"))?;
        let is_new = |it: &Record| {
            it.created.is_none_or(|created| created >= began.saturating_sub(CLOCK_SKEW_MS))
                && self.earlier.is_none_or(|ids| !ids.contains(&it.id))
        };
        let look = |host: &mut dyn Host| {
            let recent = self.intent.recent(listed_from(began, self.patience), host)?;
            Ok(recent
                .ok_or_else(|| not_located("the service has no list to find it in"))?
                .into_iter()
                .filter(is_new)
                .collect::<Vec<_>>())
        };
        let new = self
            .patience
            .retry(host, look, |new| new.iter().any(|it| self.intent.resembles(it)))?;
        let Some(record) =
            new.iter().filter(|it| self.intent.resembles(it)).max_by_key(|it| it.created)
        else {
            prove_absence(self.intent, host)?;
            // One of them may be this call's, damaged past recognition.
            let is_cleared = |it| self.call.has_failed() && self.intent.rules_out(it);
            if !new.iter().all(is_cleared) {
                return Err(not_located("no new one is as the call described it")
                    .pending(self.patience.interval));
            }
            let is_complete = self.earlier.is_some()
                && new.is_empty()
                && self.call.outcome() != Some(Outcome::Unknown);
            return Ok(Observation {
                change: if is_complete { Change::Unchanged } else { Change::NotObserved },
                ..self.missing()?
            });
        };
        if self.earlier.is_none() {
            return Err(not_located(
                "one like it is there, but nothing shows that this call made it",
            ));
        }
        let comparison = Comparison::of(self.intent, record, host)?;
        Ok(self.conclude(record, comparison, true, host))
    }

    fn conclude(
        &self,
        record: &Record,
        comparison: Comparison,
        is_shown_new: bool,
        host: &mut dyn Host,
    ) -> Observation {
        let subject = self.intent.subject();
        let found = if is_shown_new { Found::IntendedByThisAction } else { Found::Intended };
        let mut observation = comparison.into_observation(&subject, record, found);
        if self.call.has_failed() {
            // Even a damaged record is more than a failure leaves.
            observation.read_back =
                Observation::found(found, "record_matches", format!("{subject} is there."))
                    .read_back;
        }
        if is_shown_new {
            observation.change = Change::Changed;
        }
        if self.intent.minds_duplicates() && !self.patience.duplicate_window.is_zero() {
            match self.duplicate_of(record, host) {
                Ok(reason) => observation.reasons.extend(reason),
                Err(gap) => {
                    let message = format!("No search for a duplicate was made. {}", gap.message);
                    let wait = gap.look_again.map(milliseconds);
                    observation.look_again_ms = observation.look_again_ms.or(wait);
                    observation.reasons.push(Gap::new("duplicates_not_checked", message).into());
                }
            }
        }
        observation
    }

    /// An absence counts only once the service has had time to show the write.
    fn missing(&self) -> Result<Observation, Gap> {
        let (subject, lag) = (self.intent.subject(), self.intent.lag());
        let left = self
            .began
            .and_then(|it| lag.checked_sub(Duration::from_millis(self.call.now.abs_diff(it))));
        if let Some(left) = left.filter(|it| !it.is_zero()) {
            let message = format!("{subject} is not there yet, and the service may be lagging.");
            return Err(Gap::new("not_settled", message).pending(left));
        }
        Ok(Observation::found(
            Found::Other,
            "record_not_found",
            format!("{subject} does not exist."),
        ))
    }
}
