//! Tells a record that was made twice by accident from one that was repeated on purpose.

use super::creation::{Creation, listed_from};
use super::{Comparison, Record};
use crate::built_in::CLOCK_SKEW_MS;
use crate::gap::milliseconds;
use crate::{Class, Gap, Host, Level, Order, OtherAction, Outcome, Reason};

const CODE: &str = "duplicate_effect";

impl Creation<'_> {
    pub(super) fn duplicate_of(
        &self,
        record: &Record,
        host: &mut dyn Host,
    ) -> Result<Option<Reason>, Gap> {
        let began = self.began.or(record.created).unwrap_or(self.call.now);
        let since = listed_from(record.created.map_or(began, |it| it.min(began)), self.patience);
        let Some(recent) = self.intent.recent(since, host)? else {
            return Ok(record.created.map(|_| self.by_the_ledger_alone(host)));
        };
        let twin = match record.created {
            Some(created) => self.dated_twin_of(record, created, &recent, host)?,
            None => self.undated_twin_of(record, &recent, host)?,
        };
        Ok(twin.or_else(|| self.damaged_twin_of(record, &recent)))
    }

    fn dated_twin_of(
        &self,
        record: &Record,
        created: i64,
        recent: &[Record],
        host: &mut dyn Host,
    ) -> Result<Option<Reason>, Gap> {
        let window = milliseconds(self.patience.duplicate_window);
        let mut twins = Vec::new();
        for other in recent.iter().filter(|it| it.id != record.id && self.intent.resembles(it)) {
            if other.created.is_some_and(|it| it.abs_diff(created) <= window)
                && Comparison::of(self.intent, other, host)?.differences.is_empty()
            {
                twins.push(other);
            }
        }
        if twins.is_empty() {
            return Ok(None);
        }
        let calls = self.same_calls(host);
        // A bot may have added to a twin, so the ledger's word on its arguments counts for more.
        twins.retain(|it| !calls.is_empty() || !self.intent.shows_other_arguments(it, record));
        twins.sort_by_key(|it| it.created);
        Ok(self.weigh(record, &twins, &calls))
    }

    /// With no dates, only a before-look tells a new twin from an old one.
    fn undated_twin_of(
        &self,
        record: &Record,
        recent: &[Record],
        host: &mut dyn Host,
    ) -> Result<Option<Reason>, Gap> {
        let (mut old, mut new) = (Vec::new(), Vec::new());
        for other in recent.iter().filter(|it| it.id != record.id && self.intent.resembles(it)) {
            if Comparison::of(self.intent, other, host)?.differences.is_empty() {
                if self.was_listed_before(other) { &mut old } else { &mut new }.push(&other.id);
            }
        }
        let Some(twin) = new.first().or(old.first()) else { return Ok(None) };
        let fact = format!("{} is the same as {twin}", self.intent.subject());
        let unexplained = format!("{fact}, and nothing shows whether that was meant.");
        if self.earlier.is_none() {
            return Ok(Some(self.repeat(unexplained)));
        }
        let calls = self.same_calls(host);
        let later = calls.iter().filter(|it| it.order == Order::Later && !left_nothing(it)).count();
        let violation = |message| Reason::new(Level::L1, Class::Violation, CODE, message);
        if new.len() > later {
            return Ok(Some(violation(format!("{fact}, and both appeared during this call."))));
        }
        // Only the ledger shows that an old twin may be recent.
        let others = || calls.iter().filter(|it| it.order != Order::Later && !old.is_empty());
        Ok(others().find(|it| !left_nothing(it)).or(others().next()).map(|other| {
            let repeats = format!("{fact}, and this call repeats `{}`", other.id);
            if other.order == Order::Earlier && other.outcome == Some(Outcome::Success) {
                self.repeat(unexplained)
            } else if has_landed(other) {
                violation(format!("{repeats}, which had made its record."))
            } else {
                Gap::new(CODE, format!("{repeats}, which may have made that one.")).into()
            }
        }))
    }

    /// Someone else may have made it, so it is no violation.
    fn damaged_twin_of(&self, record: &Record, recent: &[Record]) -> Option<Reason> {
        self.earlier?;
        let is_new = |it: &&Record| it.id != record.id && !self.was_listed_before(it);
        let twin = recent.iter().filter(is_new).find(|it| self.intent.is_damaged_twin(it))?;
        Some(self.repeat(format!(
            "{} is like {}, which is new too and only lacks some of its values.",
            self.intent.subject(),
            twin.id
        )))
    }

    /// `twins` are in order, oldest first.
    fn weigh(&self, record: &Record, twins: &[&Record], calls: &[OtherAction]) -> Option<Reason> {
        let count =
            |order| calls.iter().filter(|it| it.order == order && !left_nothing(it)).count();
        let seen_before = twins.iter().filter(|it| self.was_listed_before(it)).count();
        // A later twin is the later call's to answer for.
        let later = twins.iter().filter(|it| it.created > record.created).count();
        let is_prompt = self.began.is_some_and(|it| self.call.now - it <= CLOCK_SKEW_MS);
        let of_later_calls = match self.earlier {
            Some(_) if is_prompt => later.min(count(Order::Later)),
            _ => later,
        };
        let twins = twins.get(..twins.len() - of_later_calls)?;
        let twin = twins.last()?;
        let apart = twin.created?.abs_diff(record.created?) / 1000;
        let fact = format!(
            "{} is the same as {}, made within {} s of it",
            self.intent.subject(),
            twin.id,
            apart.max(1)
        );
        // A list that lags may have hidden an earlier call's record from the before-look.
        let is_unaccounted =
            self.earlier.is_some() && twins.len() > seen_before.max(count(Order::Earlier));
        let fault = if let Some(other) =
            calls.iter().find(|it| it.order == Order::Overlapping && !left_nothing(it))
        {
            format!("and the same call, `{}`, ran at the same time", other.id)
        } else if let Some(other) = retried(calls) {
            format!("and this call repeats `{}`, which failed or went unanswered", other.id)
        } else if is_unaccounted {
            "and both appeared during this call".to_owned()
        } else {
            return Some(self.repeat(format!("{fact}, and nothing shows whether that was meant.")));
        };
        Some(Reason::new(Level::L1, Class::Violation, CODE, format!("{fact}, {fault}.")))
    }

    /// For a service that has no list of the container.
    fn by_the_ledger_alone(&self, host: &mut dyn Host) -> Reason {
        let calls = self.same_calls(host);
        let is_whole = |it: &OtherAction| !it.codes.iter().any(|code| code == "value_mismatch");
        let mut others =
            calls.iter().filter(|it| it.order != Order::Later && !left_nothing(it) && is_whole(it));
        let Some(other) = others.next() else {
            let message =
                "The service has no list to search, and the ledger has no call like this.";
            return Reason::new(Level::L1, Class::Note, "duplicates_not_checked", message);
        };
        let subject = self.intent.subject();
        let message =
            format!("{subject} may be the same as what the same call, `{}`, made.", other.id);
        if other.order == Order::Earlier && other.outcome == Some(Outcome::Success) {
            self.repeat(message)
        } else {
            Gap::new(CODE, message).into()
        }
    }

    fn repeat(&self, message: String) -> Reason {
        let class = if self.patience.allows_repeats { Class::Note } else { Class::Gap };
        Reason::new(Level::L1, class, CODE, message)
    }

    fn same_calls(&self, host: &mut dyn Host) -> Vec<OtherAction> {
        let since = listed_from(self.began.unwrap_or(self.call.now), self.patience) + CLOCK_SKEW_MS;
        host.same_calls().into_iter().filter(|it| it.ended >= since).collect()
    }

    fn was_listed_before(&self, record: &Record) -> bool {
        self.earlier.is_some_and(|ids| ids.contains(&record.id))
    }
}

/// Its own read-back found no record.
fn left_nothing(call: &OtherAction) -> bool {
    call.codes.iter().any(|it| ["failure_confirmed", "record_not_found"].contains(&it.as_str()))
}

/// Its own read-back found its record.
fn has_landed(call: &OtherAction) -> bool {
    call.codes.iter().any(|it| ["record_matches", "changed_despite_failure"].contains(&it.as_str()))
}

/// The earlier call that this one is a retry of. One that seemed to leave nothing may have landed
/// late, which is the likeliest story only if no other call accounts for the twin.
fn retried(calls: &[OtherAction]) -> Option<&OtherAction> {
    let earlier = || calls.iter().filter(|it| it.order == Order::Earlier);
    let has_failed = |it: &&OtherAction| it.outcome != Some(Outcome::Success);
    earlier().find(|it| !left_nothing(it)).or(earlier().next()).filter(has_failed)
}
