//! Attestor's core: the verdict, the effect state, the deed format and the proofs.
//!
//! Every function here depends on its arguments alone. The crate builds as a component with no
//! imports, and is linked natively only by tests.

mod admission;
pub mod canonical;
mod codes;
mod component;
pub mod deed;
pub mod effect;
pub mod export;
pub mod judgement;
pub mod merkle;
pub mod note;
pub mod proof;
mod read_back;
mod report;
pub mod verdict;

/// The types of the `core` world.
pub mod api {
    pub use crate::component::exports::attestor::api::deeds::{CodedReason, Component, Deed};
    pub use crate::component::exports::attestor::api::judge::{
        Case, ChangeLog, Decision, Effect, EffectFacts, Fault, Judgement, Obstacle, Review,
        Testimony, Verdict,
    };
    pub use crate::component::exports::attestor::api::proofs::{Checkpoint, Rejection};
    pub use crate::component::exports::attestor::api::types::{
        Account, Action, Change, Class, Description, Difference, Found, Interpretation, Level,
        Observation, Outcome, ReadBack, Reason, ReasonCode, Report, Verb,
    };
}
