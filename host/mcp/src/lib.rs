//! Stands between an MCP client and server. It relays bytes and parses a copy, hands each tool call
//! to an [`Auditor`], and adds its annotation to the call's final result. It judges nothing.

mod annotation;
mod answer;
mod conversation;
mod events;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod http;
mod judging;
mod message;
mod stdio;

pub use annotation::Annotation;
pub use answer::{Answer, Outcome, ToolCall};
pub use conversation::Conversation;
pub use http::{HttpProxy, Login, Upstream, serve_bridge};
pub use stdio::serve_stdio;

/// Records tool calls. Each error is a sentence for the agent.
pub trait Auditor: Send + Sync {
    /// The call is passed on only after this returns. `None` lets it through unrecorded.
    fn begin(&self, call: Result<ToolCall, String>) -> Result<Option<Box<dyn Audit>>, String>;

    /// The server lists a tool with an output schema.
    fn expect_schemas(&self);

    /// A server's message without the secrets in it. `None` if it has none.
    fn scrub(&self, message: &[u8]) -> Option<Vec<u8>>;
}

/// Puts an answer on record, and gives what its result gains while it has no verdict.
pub type Postponement = Box<dyn FnOnce(&Answer) -> Annotation + Send>;

/// A call that is on record as begun.
pub trait Audit: Send {
    /// It runs if `finish` is not done in time, before the result is passed on.
    fn postponement(&self) -> Postponement;

    fn finish(self: Box<Self>, answer: &Answer) -> Annotation;
}
