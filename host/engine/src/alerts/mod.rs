//! Tells a webhook of mismatches, refusals and requests for approval, from the ledger's outbox.

mod message;
mod sender;
mod webhook;

pub use sender::Sender;
pub use webhook::Webhook;

pub(crate) const MISMATCH: &str = "mismatch";
pub(crate) const REFUSED: &str = "refused";
pub(crate) const AWAITING_APPROVAL: &str = "awaiting_approval";
