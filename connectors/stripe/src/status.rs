//! The status that an operation should leave its record in.

use crate::resources::Type;
use crate::tools::{Act, Operation};
use attestor_sdk::intent::{Comparison, Record};
use attestor_sdk::{Gap, shorten};
use std::time::Duration;

const LOOK_AGAIN: Duration = Duration::from_secs(60);

/// Statuses, divided by spaces. One that is in no list is new, and proves nothing.
pub struct Goal {
    reached: &'static str,
    on_the_way: &'static str,
    missed: &'static str,
}

impl Goal {
    pub fn of(operation: &Operation) -> Option<Self> {
        let paid = (
            "succeeded requires_capture",
            "processing requires_action",
            "requires_payment_method requires_confirmation canceled",
        );
        let (reached, on_the_way, missed) = match (operation.resource.of, operation.act) {
            (Type::Refund, Act::Create) => {
                ("succeeded", "pending requires_action", "failed canceled")
            }
            (Type::Refund, Act::Cancel) => {
                ("canceled", "", "pending requires_action succeeded failed")
            }
            (Type::PaymentIntent, Act::Create) if operation.flag("confirm") == Some(true) => paid,
            (Type::PaymentIntent, Act::Confirm) => paid,
            (Type::PaymentIntent, Act::Capture)
                if operation.flag("final_capture") != Some(false) =>
            {
                (
                    "succeeded",
                    "processing",
                    "requires_payment_method requires_confirmation requires_action requires_capture \
                canceled",
                )
            }
            (Type::PaymentIntent, Act::Cancel) => (
                "canceled",
                "",
                "requires_payment_method requires_confirmation requires_action requires_capture \
                processing succeeded",
            ),
            (Type::Invoice, Act::Finalize) => ("open paid uncollectible", "", "draft void"),
            (Type::Invoice, Act::Void) => ("void", "", "draft open paid uncollectible"),
            (Type::Invoice, Act::MarkUncollectible) => {
                ("uncollectible", "", "draft open paid void")
            }
            (Type::Subscription, Act::Create) => (
                "active trialing past_due unpaid paused",
                "incomplete",
                "incomplete_expired canceled",
            ),
            (Type::Subscription, Act::Cancel) => (
                "canceled incomplete_expired",
                "",
                "active trialing past_due unpaid paused incomplete",
            ),
            (Type::Dispute, Act::Close) => ("lost", "", "needs_response under_review won"),
            _ => return None,
        };
        Some(Self { reached, on_the_way, missed })
    }

    pub fn is_missed_by(&self, record: &Record) -> bool {
        is_among(self.missed, record)
    }

    pub fn compare(&self, subject: &str, record: &Record, comparison: &mut Comparison) {
        let is_reached = is_among(self.reached, record);
        let status = shorten(record.value.text("status").unwrap_or("none"), 40);
        if is_reached || self.is_missed_by(record) {
            let usual = self.reached.split(' ').next().unwrap_or_default();
            comparison.field("status", &usual.into(), record.value.get("status"), is_reached);
        } else if is_among(self.on_the_way, record) {
            comparison.gap(pending(format!("{subject} is there, but its status is {status}.")));
        } else {
            let message = format!("{subject} has the status {status}, which settles nothing.");
            comparison.gap(Gap::new("not_comparable", message));
        }
    }
}

pub fn pending(message: String) -> Gap {
    Gap::new("status_pending", message).pending(LOOK_AGAIN)
}

fn is_among(statuses: &str, record: &Record) -> bool {
    statuses.split_whitespace().any(|it| Some(it) == record.value.text("status"))
}
