//! Stands between an MCP client and server. It relays bytes and parses a copy, hands each tool call
//! to an [`Auditor`], and changes nothing but a call's final result. It judges nothing.

mod answer;
mod conversation;
mod events;
mod http;
mod judging;
mod message;
mod stdio;

pub use answer::{Answer, Outcome, ToolCall};
pub use conversation::Conversation;
pub use http::HttpProxy;
pub use stdio::serve_stdio;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Records tool calls. Each error is a sentence for the agent.
pub trait Auditor: Send + Sync {
    /// The call is passed on only after this returns. `None` lets it through unrecorded.
    fn begin(&self, call: Result<ToolCall, String>) -> Result<Option<Box<dyn Audit>>, String>;
}

/// A call that is on record as begun.
pub trait Audit: Send {
    /// What the result gains if `finish` is not done in time.
    fn pending(&self) -> Remark;

    fn finish(self: Box<Self>, answer: Answer) -> Remark;
}

/// What a final result gains.
#[derive(Clone)]
pub struct Remark {
    /// Goes into `_meta`, under `attestor`.
    pub meta: serde_json::Value,
    /// One more block of text for the agent.
    pub line: Option<String>,
    /// Whether even a JSON-RPC error, which otherwise passes as it is, must carry the line.
    pub is_urgent: bool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
