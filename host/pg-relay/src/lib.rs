//! The relay that binds transactions to an action, and the reader of their change log. It hands
//! plain data to a connector, and judges nothing.

mod binding;
mod change_log;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod lexer;
mod log_follower;
mod log_transaction;
mod monitor;
mod old_rows;
mod pgoutput;
mod recording;
mod relations;
mod relay;
mod row_limits;
mod script;
pub mod secrets;
pub mod setup;
mod shared_slot;
mod side_connections;
mod slots;
mod tag;

pub use binding::Binding;
pub use change_log::{ChangeLog, Position};
pub use lexer::{first_word, mentions, only_selects, without_comments};
pub use relay::{
    Burst, BurstRelay, CallRelay, Endpoint, Guard, HeldConnection, Hold, Refusal, Relay, TagRelay,
    TaggedAction, Window, Work, is_among,
};
pub use row_limits::{LARGE_VALUE_BYTES, RowLimits};
pub use script::{Event, Script, ScriptEnd};
pub use slots::LogSource;

use attestor_pg_wire::{Error, Format};
use attestor_sandbox::api::{Parameter, Problem};

/// Every table's inserts and truncations. Publishing those never makes a write fail.
const INSERTS_PUBLICATION: &str = "attestor_inserts";

/// Updates and deletes, of the tables that have a replica identity.
const CHANGES_PUBLICATION: &str = "attestor_changes";

pub fn problem_of(error: Error) -> Problem {
    let word = if matches!(error, Error::Timeout) { "timeout" } else { "unreachable" };
    Problem { code: error.sqlstate().unwrap_or(word).to_owned(), message: error.to_string() }
}

type BoundValues<'a> = (Vec<u32>, Vec<(Format, Option<&'a [u8]>)>);

/// The types and values of a connector's parameters, as Parse and Bind take them.
pub fn bound_values<'a>(sql: &str, parameters: &'a [Parameter]) -> Result<BoundValues<'a>, Error> {
    if parameters.len() > u16::MAX.into() || sql.contains('\0') {
        return Err(Error::Protocol(
            "the query has too many parameters, or a zero byte".to_owned(),
        ));
    }
    let bound = |Parameter { type_oid, text, binary }: &'a Parameter| match binary {
        Some(bytes) => (*type_oid, (Format::Binary, Some(bytes.as_slice()))),
        None => (*type_oid, (Format::Text, text.as_deref().map(str::as_bytes))),
    };
    Ok(parameters.iter().map(bound).unzip())
}

/// Reads a position in the write-ahead log, written as `16/B374D848`.
fn parse_lsn(text: &str) -> Option<u64> {
    let (high, low) = text.split_once('/')?;
    Some(
        u64::from(u32::from_str_radix(high, 16).ok()?) << 32
            | u64::from(u32::from_str_radix(low, 16).ok()?),
    )
}

fn format_lsn(lsn: u64) -> String {
    format!("{:X}/{:X}", lsn >> 32, lsn & 0xffff_ffff)
}
