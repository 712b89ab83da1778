//! L2: what the engine does with a Postgres target beyond granting it to a connector.

pub mod environment;
pub mod gateway;
pub mod guard;
pub mod relay;
mod row_budget;
pub mod setup;
pub mod shell;
pub mod sql;
pub mod unreported;
