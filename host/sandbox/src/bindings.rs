//! Generated from the WIT.

// One world over all three, so that they share one set of Rust types. Each kind of component is
// bound by the interfaces that it exports.
wasmtime::component::bindgen!({
    path: "wit",
    inline: "
        package attestor:host;
        world all {
            import attestor:api/types@0.1.0;
            import attestor:api/http@0.1.0;
            import attestor:api/grpc@0.1.0;
            import attestor:api/postgres@0.1.0;
            import attestor:api/guard@0.1.0;
            import attestor:api/files@0.1.0;
            import attestor:api/folders@0.1.0;
            import attestor:api/history@0.1.0;
            import attestor:api/wait@0.1.0;
            import attestor:api/log@0.1.0;
            export attestor:api/judge@0.1.0;
            export attestor:api/rulings@0.1.0;
            export attestor:api/deeds@0.1.0;
            export attestor:api/proofs@0.1.0;
            export attestor:api/leaves@0.1.0;
            export attestor:api/packages@0.1.0;
            export attestor:api/observer@0.1.0;
            export attestor:api/reviewer@0.1.0;
        }
    ",
    world: "attestor:host/all",
    imports: { default: trappable },
    additional_derives: [PartialEq],
});

pub(crate) use attestor::api::{
    files, folders, grpc, guard, history, http, log, postgres, types, wait,
};
pub(crate) use exports::attestor::api::{
    deeds, judge, leaves, observer, packages, proofs, reviewer, rulings,
};

/// The version of the WIT package that this host speaks.
pub(crate) const VERSION: &str = "0.1.0";

/// The types of the WIT.
pub mod api {
    pub use super::deeds::{CodedReason, Component, Deed, Event, Happening, Pruning, Rotation};
    pub use super::files::{Entry, FileProblem};
    pub use super::grpc::Reply as GrpcReply;
    pub use super::guard::{Moment, Question};
    pub use super::history::{Order, OtherAction};
    pub use super::http::{Failure, Method, Request, Response};
    pub use super::judge::{
        Case, ChangeLog, Decision, Effect, EffectFacts, Fault, Judgement, Obstacle, Review,
        Testimony, Verdict,
    };
    pub use super::observer::Call;
    pub use super::packages::{
        Check, Content, Design, Documents, Draft, Edge, File, Finding, Gate, Node, Replay, Scope,
        Standing as EdgeStatus, Waiver,
    };
    pub use super::postgres::{
        BoundActivity, ChangeSet, Operation, Parameter, Problem, Query, Row, RowChange, Statement,
        Touch, Watch,
    };
    pub use super::proofs::{Checkpoint, Rejection};
    pub use super::rulings::{
        Answer, Approvable, Asking, GuardDecision, Ruling, Standing, Subject,
    };
    pub use super::types::{
        Account, Action, Change, Class, Description, Difference, Found, Interpretation, Level,
        Observation, Outcome, ReadBack, Reason, ReasonCode, RefusedCredential, Report, Settings,
        SettingsError, TableChanges, Verb,
    };
}
