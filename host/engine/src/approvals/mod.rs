//! Under `guard = "ask"`: what is put to a person, what they answer, and how a retry uses that.

mod answering;
mod asking;
mod requests;

pub use answering::{DEFAULT_VALIDITY, Reply, answer};
pub(crate) use asking::{apply_answer, fingerprint, of_call, of_transaction};
pub(crate) use requests::MAX_WAITING;
pub use requests::{Request, State, find, waiting};
