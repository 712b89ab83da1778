//! Prepares a database for the change log, and says what it lacks.

mod diagnose;
mod prepare;

pub use diagnose::{Finding, Severity, diagnose};
pub use prepare::Preparation;
