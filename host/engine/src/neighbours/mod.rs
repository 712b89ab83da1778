//! Other actions on the same records: what a connector is told of them, and whether one explains a difference.

mod history;
pub mod records;
mod supersession;
mod touch;

pub use history::{LedgerHistory, Unsealed};
pub use supersession::{Explanation, explanation, superseder};
