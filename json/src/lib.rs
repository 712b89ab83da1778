//! JSON as evidence needs it: numbers keep every digit, and a duplicate key is an error.
//!
//! `serde_json` checks the grammar. Its own `Value` is not used, because that rounds big numbers
//! and keeps the last of two equal keys, and its `arbitrary_precision` feature would change how
//! every other crate in an embedding program parses.

mod duration;
mod fields;
mod look_alike;
mod nearest;
mod number;
mod parse;
mod value;
mod words;

pub use duration::parse_duration;
pub use fields::{FieldError, Fields};
pub use look_alike::look_alike;
pub use nearest::nearest;
pub use number::Number;
pub use parse::{MAX_DEPTH, ParseError, parse};
pub use value::{Object, Value};
pub use words::words;
