//! Attestor's core: the verdict, the effect state, the deed format, the proofs and evidence packages.
//!
//! Every function here depends on its arguments alone. The crate builds as a component with no
//! imports, and is linked natively only by tests.

mod admission;
mod approval;
pub mod canonical;
mod codes;
mod component;
pub mod deed;
mod effect;
pub mod event;
pub mod export;
mod judgement;
mod keys;
mod leaf;
pub mod merkle;
mod named;
pub mod note;
pub mod package;
pub mod proof;
mod read_back;
mod report;
mod ruling;
pub mod verdict;

/// The types of the `core` world.
pub mod api {
    pub use crate::component::exports::attestor::api::deeds::{
        CodedReason, Component, Deed, Event, Happening, Pruning, Rotation,
    };
    pub use crate::component::exports::attestor::api::judge::{
        Case, ChangeLog, Decision, Effect, EffectFacts, Fault, Judgement, Obstacle, Review,
        Testimony, Verdict,
    };
    pub use crate::component::exports::attestor::api::packages;
    pub use crate::component::exports::attestor::api::proofs::{Checkpoint, Rejection};
    pub use crate::component::exports::attestor::api::rulings::{
        Answer, Approvable, Asking, GuardDecision, Ruling, Standing, Subject,
    };
    pub use crate::component::exports::attestor::api::types::{
        Account, Action, Change, Class, Description, Difference, Found, Interpretation, Level,
        Observation, Outcome, ReadBack, Reason, ReasonCode, Report, Verb,
    };
}
