//! What is peculiar to a new refund.

use crate::api::{Api, number, reference};
use crate::resources::Type;
use crate::tools::Act;
use crate::write::Write;
use attestor_sdk::intent::{Comparison, Intent, Record};
use attestor_sdk::json::Value;
use attestor_sdk::read::encode;
use attestor_sdk::{Call, Class, Gap, Host, Level, Observation, Outcome, Reason};

/// A refund with no `amount` is for all that the earlier ones left.
pub fn compare_with_remainder(
    refund: &Record,
    comparison: &mut Comparison,
    api: Api,
    host: &mut dyn Host,
) {
    match remainder(refund, api, host) {
        Ok(Some(left)) => {
            comparison.exact("amount", &Value::Number(left.into()), refund.value.get("amount"));
        }
        Ok(None) => comparison.gap(Gap::new(
            "not_comparable",
            "amount cannot be compared: what was left of the charge at the time is not known.",
        )),
        // The refund's other fields are still evidence.
        Err(gap) => comparison.gap(gap),
    }
}

fn remainder(refund: &Record, api: Api, host: &mut dyn Host) -> Result<Option<u64>, Gap> {
    let Some(id) = refund.value.get("charge").and_then(reference).map(encode) else {
        return Ok(None);
    };
    let Some(charge) = api.get(host, &format!("/v1/charges/{id}"))? else {
        return Ok(None);
    };
    let mut earlier = api.list(host, &format!("/v1/refunds?charge={id}&"))?;
    earlier.retain(|it| {
        it.text("id") != Some(&refund.id)
            && number(it, "created") <= number(&refund.value, "created")
    });
    let is_undone = |it: &Value| matches!(it.text("status"), Some("failed" | "canceled"));
    let refunded = earlier
        .iter()
        .filter(|it| !is_undone(it))
        .try_fold(0_u64, |sum, it| sum.checked_add(number(it, "amount")?));
    let captured = number(&charge, "amount_captured").or(number(&charge, "amount"));
    // The part that was not captured may be listed as a refund.
    if captured != number(&charge, "amount") && !earlier.is_empty() {
        return Ok(None);
    }
    // An undone refund may still have counted then, and a dispute takes a part too.
    let is_sure =
        !earlier.iter().any(is_undone) && charge.get("disputed") != Some(&Value::Bool(true));
    let left = captured.zip(refunded).map(|(captured, refunded)| captured.saturating_sub(refunded));
    Ok(left.filter(|&left| is_sure || number(&refund.value, "amount") == Some(left)))
}

/// A refund can fail days later, when the core no longer blames an action for a difference. No
/// later action makes one fail, so this violation stands by itself.
pub fn weigh_failure(write: &Write, call: &Call, observation: &mut Observation) {
    if (write.operation.resource.of, write.operation.act) != (Type::Refund, Act::Create) {
        return;
    }
    let Some(status) = observation.differences.iter().find(|it| it.field == "status") else {
        return;
    };
    // It paid nothing, so it is no second payment.
    observation.reasons.retain(|it| it.code != "duplicate_effect");
    if status.observed.as_deref() == Some("\"failed\"") && call.outcome() == Some(Outcome::Success)
    {
        let message = format!("{} failed, so the money did not go back.", write.subject());
        observation.reasons.push(Reason::new(
            Level::L1,
            Class::Violation,
            "refund_failed",
            message,
        ));
    }
}
