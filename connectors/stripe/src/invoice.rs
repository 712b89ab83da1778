//! An invoice keeps the date that it is due, not the days until then.

use crate::api::number;
use attestor_sdk::Gap;
use attestor_sdk::intent::{Comparison, Record};
use attestor_sdk::json::Value;

const HOUR: u64 = 3600;

/// Stripe does not say what moment it counts from, so another date is only a gap.
pub fn compare_days_until_due(sent: &Value, invoice: &Record, comparison: &mut Comparison) {
    let days = sent.as_u64().or_else(|| sent.as_str()?.parse().ok());
    let start = number(&invoice.value, "due_date")
        .zip(days)
        .and_then(|(due, days)| due.checked_sub(days.checked_mul(24 * HOUR)?));
    let finalized = invoice.value.at(&["status_transitions", "finalized_at"]);
    let moments = [number(&invoice.value, "created"), finalized.and_then(Value::as_u64)];
    if start.is_some_and(|start| moments.into_iter().flatten().any(|it| it.abs_diff(start) < HOUR))
    {
        comparison.exact("days_until_due", sent, Some(sent));
    } else {
        comparison.gap(Gap::new(
            "not_comparable",
            "days_until_due cannot be confirmed: the invoice's due_date is not that many days on.",
        ));
    }
}
