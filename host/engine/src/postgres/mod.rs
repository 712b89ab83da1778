//! L2: what the engine does with a Postgres target beyond granting it to a connector.

pub mod gateway;
pub mod relay;
pub mod setup;
pub mod sql;
