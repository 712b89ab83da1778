//! Prepares a database for the change log, and says what it lacks.

mod diagnose;
mod event_trigger;
mod prepare;
mod proposals;
mod publications;

pub use diagnose::diagnose;
pub use prepare::Preparation;
pub(crate) use prepare::publish_new_tables;
pub use proposals::Proposals;
