//! Updates and deletes: the arguments name the record.

use super::{Before, Comparison, Intent, Kind, Patience, Record, prove_absence};
use crate::{Call, Change, Found, Gap, Host, Observation, Outcome};

fn look(intent: &dyn Intent, host: &mut dyn Host) -> Result<Option<(Record, Comparison)>, Gap> {
    let Some(record) = intent.read(host)? else {
        return Ok(None);
    };
    let comparison = if intent.kind() == Kind::Delete {
        Comparison::default()
    } else {
        Comparison::of(intent, &record, host)?
    };
    Ok(Some((record, comparison)))
}

fn is_intended(intent: &dyn Intent, seen: &Option<(Record, Comparison)>) -> bool {
    seen.as_ref().map_or(intent.kind() == Kind::Delete, |(_, it)| {
        intent.kind() == Kind::Update && it.differences.is_empty()
    })
}

pub(super) fn before(intent: &dyn Intent, call: &Call, host: &mut dyn Host) -> Option<Before> {
    let seen = intent.locator().and_then(|_| look(intent, host).ok())?;
    let was_intended = is_intended(intent, &seen);
    let is_unsure = was_intended && seen.as_ref().is_some_and(|(_, it)| !it.gaps.is_empty());
    let (exists, fields) = (seen.is_some(), seen.map(|(_, it)| it.fields).unwrap_or_default());
    Some(Before {
        at: call.now,
        ids: None,
        exists,
        was_intended: (!is_unsure).then_some(was_intended),
        fields,
    })
}

pub(super) fn observe(
    intent: &dyn Intent,
    call: &Call,
    before: Option<&Before>,
    patience: Patience,
    host: &mut dyn Host,
) -> Result<Observation, Gap> {
    intent.locator().ok_or_else(|| super::unknown_tool(call))?;
    let seen = patience.retry(host, |host| look(intent, host), |seen| is_intended(intent, seen))?;
    // Even one that was seen before: the reader may have lost its access since.
    if seen.is_none() {
        prove_absence(intent, host)?;
    }
    let change = match before {
        Some(before) if before.exists != seen.is_some() => Change::Changed,
        Some(before) if seen.as_ref().is_some_and(|(_, it)| it.fields != before.fields) => {
            Change::Changed
        }
        // The write may still land, or be in what was not compared.
        _ if (call.outcome() == Some(Outcome::Unknown) && !is_intended(intent, &seen))
            || seen.as_ref().is_some_and(|(_, it)| !it.gaps.is_empty() || it.is_cut) =>
        {
            Change::NotObserved
        }
        Some(_) => Change::Unchanged,
        None => Change::NotObserved,
    };
    let intended = if before.is_some_and(|it| it.was_intended == Some(false)) {
        Found::IntendedByThisAction
    } else {
        Found::Intended
    };
    let subject = intent.subject();
    let mut observation = match (seen, intent.kind()) {
        (None, Kind::Delete) => {
            Observation::found(intended, "record_gone", format!("{subject} is gone."))
        }
        (None, _) => Observation::found(
            Found::Other,
            "record_not_found",
            format!("{subject} does not exist."),
        ),
        (Some(_), Kind::Delete) => Observation::found(
            Found::Other,
            "record_still_present",
            format!("{subject} is still there."),
        ),
        (Some((record, mut comparison)), _) => {
            // With no before-look, a field that matches may be the part of a failed call that landed.
            if call.has_failed() && before.is_none() && comparison.is_mixed() {
                comparison.gap(Gap::new("not_comparable", format!("{subject} has some of what the call gave, and nothing shows whether it had that before.")));
            }
            comparison.into_observation(&subject, &record, intended)
        }
    };
    for difference in &mut observation.differences {
        difference.before =
            before.and_then(|it| it.fields.get(&difference.field)?.as_str()).map(str::to_owned);
    }
    Ok(Observation { change, ..observation })
}
