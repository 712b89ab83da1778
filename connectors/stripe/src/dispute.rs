//! Whether a dispute's evidence went to the bank.

use crate::tools::Operation;
use attestor_sdk::Gap;
use attestor_sdk::intent::{Comparison, Record};
use attestor_sdk::json::Value;

pub fn compare_submission(operation: &Operation, dispute: &Record, comparison: &mut Comparison) {
    // Evidence is submitted unless the call says otherwise.
    let Some(submit) = operation.flag("submit").or(operation.argument("evidence").map(|_| true))
    else {
        return;
    };
    let count = dispute.value.at(&["evidence_details", "submission_count"]).and_then(Value::as_u64);
    let is_awaited = dispute.value.text("status").is_none_or(|it| it.ends_with("needs_response"));
    let was_submitted = match count {
        Some(0) => false,
        Some(_) if submit && !is_awaited => true,
        _ => {
            let message = "submit cannot be compared: any submission may be an earlier one.";
            return comparison.gap(Gap::new("not_comparable", message));
        }
    };
    comparison.exact("submit", &Value::Bool(submit), Some(&Value::Bool(was_submitted)));
}
