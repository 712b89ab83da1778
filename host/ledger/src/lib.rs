//! The ledger: deeds as the leaves of an RFC 6962 tree, with their private evidence, in SQLite or Postgres.
//!
//! Deeds and the checkpoint that signs them commit together, so a deed is durable and provable at
//! the same moment: when [`Ledger::append`] returns. This crate makes proofs; the core checks them.

mod approvals;
mod error;
pub mod fork;
mod key;
mod ledger;
mod listing;
mod migration;
mod outbox;
mod postgres;
mod schema;
mod sqlite;
mod store;
#[cfg(test)]
mod tests;
mod tree;
mod view;
mod writer;

pub use approvals::StoredAnswer;
pub use error::Error;
pub use key::{KeySource, Signer};
pub use ledger::{Ledger, Place};
pub use listing::{Filter, Listing};
pub use outbox::Alert;
pub use postgres::Shared;
pub use view::{Sealed, Toucher, View};
pub use writer::{Entry, Touch, Writer};
