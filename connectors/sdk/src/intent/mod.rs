//! Reads back a write that a connector understands without a rule.
//!
//! The connector says how to read and compare one kind of record, as an [`Intent`]. This module does
//! what is the same for every service: retries, proving absence, the before-look, finding a record that
//! the tool did not name, and duplicates.

mod before;
mod change;
mod comparison;
mod creation;
mod duplicates;

pub use comparison::Comparison;

use crate::built_in::Hurried;
use crate::json::{FieldError, Fields, Value};
use crate::{Call, Gap, Host, Observation, Settings};
use before::Before;
use std::time::Duration;

const DO_IT_AGAIN: &str = "Do not rely on the report: correct the record, or run the action again.";

/// The codes that [`observe`] gives. Declare them with [`Description::with_codes`](crate::Description::with_codes).
pub const CODES: &[(&str, &str, &str)] = &[
    ("record_matches", "The record is there, and each named field matches.", ""),
    ("record_gone", "The deleted record is not there.", ""),
    ("value_mismatch", "A named field is missing or has another value.", DO_IT_AGAIN),
    ("record_not_found", "The record is not there.", DO_IT_AGAIN),
    ("record_still_present", "The deleted record is still there.", DO_IT_AGAIN),
    (
        "not_settled",
        "The target may not show the write yet.",
        "Do not retry yet. Run `attestor amend` to look again.",
    ),
    (
        "record_preexisted",
        "The record that a create named is older than the action.",
        "Nothing new was made. Look at the record before you retry.",
    ),
    (
        "record_not_located",
        "The tool did not name the new record, and it could not be found another way.",
        "Look for the record before you retry.",
    ),
    (
        "duplicate_effect",
        "The same record was made twice within a short time.",
        "Do not retry. Remove one if it was not meant, or give the rule `with.allow_repeats = true`.",
    ),
    (
        "duplicates_not_checked",
        "The search for a duplicate could not be made.",
        "The record is there. Do not retry; `attestor amend` searches again.",
    ),
    ("argument_not_checked", "The call has an argument whose effect is not read back.", ""),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Create,
    Update,
    Delete,
}

/// A record as the service holds it.
#[derive(Clone, Debug)]
pub struct Record {
    /// Tells it from the others in its container.
    pub id: String,
    /// In milliseconds since the Unix epoch, by the service's clock.
    pub created: Option<i64>,
    pub value: Value,
}

/// One write, as the call's arguments describe it.
pub trait Intent {
    fn kind(&self) -> Kind;

    /// Starts a sentence about the record: `Issue 4 of octo/shop`, or `The new issue in octo/shop`.
    fn subject(&self) -> String;

    /// The same for every action on this record. For a create it comes from the tool's output, and is
    /// `None` if that names no record.
    fn locator(&self) -> Option<String>;

    /// With those of any other records that the write touches.
    fn locators(&self) -> Vec<String> {
        Vec::from_iter(self.locator())
    }

    /// Called only with a locator. `None` if the record is not there, or is in the trash.
    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap>;

    /// Holds the record against the arguments, never against the tool's output. Not called for a delete.
    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Result<(), Gap>;

    /// Whether the reader is shown to see the place where the record would be.
    fn sees_container(&self, host: &mut dyn Host) -> Result<bool, Gap>;

    /// For a create: every record of the container that was made at or after `since`, with all pages
    /// followed. Older ones do no harm. `None` if the service has no list that is complete at once.
    fn recent(&self, _since: i64, _host: &mut dyn Host) -> Result<Option<Vec<Record>>, Gap> {
        Ok(None)
    }

    /// Whether this call could have made one of the recent records, though parts of it may be lost.
    fn resembles(&self, _record: &Record) -> bool {
        false
    }

    /// Whether a new record that does not resemble it is surely no damaged work of a call that failed.
    fn rules_out(&self, _record: &Record) -> bool {
        false
    }

    /// Whether a second record that resembles it may be a fault.
    fn minds_duplicates(&self) -> bool {
        true
    }

    /// Whether `twin` shows an argument that this call did not have, and so came from another call.
    fn shows_other_arguments(&self, _twin: &Record, _own: &Record) -> bool {
        false
    }

    /// Whether a record is what this call describes, but for values that it lacks.
    #[doc(hidden)]
    fn is_damaged_twin(&self, _record: &Record) -> bool {
        false
    }

    /// How long after a write the reads that were just made may still miss it.
    fn lag(&self) -> Duration {
        Duration::ZERO
    }
}

/// `attempts`, `interval`, `duplicate_window` and `allow_repeats`, from the rule or else the target.
#[derive(Clone, Copy)]
pub struct Patience {
    attempts: u64,
    interval: Duration,
    duplicate_window: Duration,
    allows_repeats: bool,
}

impl Patience {
    /// `more` are the connector's own keys.
    pub fn read(settings: &Settings, more: &[&str]) -> Result<Self, FieldError> {
        let mut patience = Self {
            attempts: 3,
            interval: Duration::from_millis(500),
            duplicate_window: Duration::from_secs(300),
            allows_repeats: false,
        };
        for fields in [settings.target()?, settings.rule()?] {
            let own = ["attempts", "interval", "duplicate_window", "allow_repeats"];
            let fields: Fields = fields.only(&[&own, more].concat())?;
            patience = Self {
                attempts: fields.count("attempts")?.unwrap_or(patience.attempts).max(1),
                interval: fields.duration("interval")?.unwrap_or(patience.interval),
                duplicate_window: fields
                    .duration("duplicate_window")?
                    .unwrap_or(patience.duplicate_window),
                allows_repeats: fields.flag("allow_repeats")?.unwrap_or(patience.allows_repeats),
            };
        }
        Ok(patience)
    }

    /// Looks until `is_settled`, or the attempts are used up.
    fn retry<T>(
        &self,
        host: &mut dyn Host,
        mut look: impl FnMut(&mut dyn Host) -> Result<T, Gap>,
        is_settled: impl Fn(&T) -> bool,
    ) -> Result<T, Gap> {
        for attempt in 1..self.attempts {
            let result = look(host);
            // A target that asked for a longer wait is not asked again.
            if result.as_ref().map_or_else(
                |gap| gap.look_again.is_none() || gap.code == "rate_limited",
                &is_settled,
            ) {
                return result;
            }
            if !host.pause(self.interval) {
                let message = format!(
                    "Time ran out after {attempt} of {} attempts to read the record back.",
                    self.attempts
                );
                return result.and(Err(Gap::new("not_settled", message).pending(self.interval)));
            }
        }
        look(host)
    }
}

/// For [`Connector::look_before`](crate::Connector::look_before).
pub fn look_before(
    intent: &dyn Intent,
    call: &Call,
    patience: Patience,
    host: &mut dyn Host,
) -> Option<String> {
    // The tool waits for the before-look, so that does not sit out a rate limit.
    let host = &mut Hurried { host, longest_pause: Duration::from_secs(1) };
    let before = match intent.kind() {
        Kind::Create => creation::before(intent, call, patience, host),
        Kind::Update | Kind::Delete => change::before(intent, call, host)?,
    };
    Some(before.to_string())
}

/// For [`Connector::observe`](crate::Connector::observe).
pub fn observe(
    intent: &dyn Intent,
    call: &Call,
    before: Option<&str>,
    patience: Patience,
    host: &mut dyn Host,
) -> Result<Observation, Gap> {
    let before = before.and_then(Before::parse);
    match intent.kind() {
        Kind::Create => creation::observe(intent, call, before.as_ref(), patience, host),
        Kind::Update | Kind::Delete => {
            change::observe(intent, call, before.as_ref(), patience, host)
        }
    }
}

/// The gap for a verb, or a form of its arguments, that the connector does not know.
pub fn unknown_tool(call: &Call) -> Gap {
    Gap::new(
        "unknown_tool",
        format!(
            "The connector does not know how to read this call of `{}` back.",
            call.action.verb
        ),
    )
}

/// A reader without rights is also told "not found".
fn prove_absence(intent: &dyn Intent, host: &mut dyn Host) -> Result<(), Gap> {
    let unproven = || {
        Gap::new(
            "absence_unproven",
            format!(
                "{} was not found, but the reader is not shown to see where it would be.",
                intent.subject()
            ),
        )
    };
    intent.sees_container(host)?.then_some(()).ok_or_else(unproven)
}
