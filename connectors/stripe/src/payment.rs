//! How much of a payment was captured.

use crate::fields;
use crate::tools::Operation;
use attestor_sdk::Gap;
use attestor_sdk::intent::{Comparison, Record};

pub fn compare_capture(operation: &Operation, payment: &Record, comparison: &mut Comparison) {
    // Nothing is received until then, and the status speaks for itself.
    if payment.value.text("status") != Some("succeeded") {
        return;
    }
    let received = payment.value.get("amount_received");
    match operation.argument("amount_to_capture") {
        Some(sent) => fields::compare("amount_received", sent, received, comparison),
        None if received.is_some() && received == payment.value.get("amount") => {}
        None => comparison.gap(Gap::new(
            "not_comparable",
            "Not the whole amount was received, and what could be captured is no longer shown.",
        )),
    }
}
