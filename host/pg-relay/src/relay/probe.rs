//! The statements that the relay adds to a client's.

use super::reading::{self, Scope};
use crate::binding::PREFIX;

/// The settings that decide what a constant means. The server announces a change only at the end of
/// a query or a pipeline, so the probe asks.
pub(super) const SHAPING: [&str; 3] = ["TimeZone", "DateStyle", "IntervalStyle"];

/// The name of a probe's statement and portal. Having one, they leave the client's unnamed ones alone.
pub(super) const NAME: &[u8] = b"attestor_probe";
/// The SQLSTATE of `Probe::Fail`.
pub(super) const FAIL_CODE: &str = "22P02";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Probe {
    /// Reads the counters, which may hold what earlier transactions left, and turns the trace on.
    Baseline {
        for_session: bool,
        may_hold_locks: bool,
    },
    /// Follows a statement, and marks its transaction: `always`, or else if it has written.
    Marker {
        nonce: String,
        always: bool,
    },
    /// Goes before a statement that removes data, with the block that counts the rows.
    RowCount(String),
    /// Follows a SET.
    Interim,
    /// Follows a commit. The counters last until the server is next idle, so this sees what deferred triggers did.
    Final,
    /// Asks whether a transaction wrote before its tag.
    Untouched,
    /// Lets a COMMIT end an implicit transaction without a warning.
    Begin,
    /// Commits the client's implicit transaction, as the end of its query was about to.
    Commit,
    /// Ends a transaction that holds only a probe.
    Release,
    /// Makes a block of the client's implicit transaction, so that only the relay's COMMIT can end it.
    Wrap,
    Rollback,
    /// Raises an error, in whose place the client gets another.
    Fail,
}

impl Probe {
    pub fn scope(&self) -> Scope {
        match self {
            Self::Baseline { may_hold_locks, .. } => Scope::Start { with_locks: *may_hold_locks },
            Self::Final => Scope::Committed,
            _ => Scope::Locked,
        }
    }

    /// Every name and operator is qualified, so a client's `search_path` cannot bend it.
    pub fn sql(&self, catalogs: &[u32], sees_every_statement: bool) -> String {
        let trace = |is_local: bool| {
            format!(
                "@set_config('trace_notify', 'on', {is_local}), @set_config('client_min_messages', \
                 COALESCE(@substring(@current_setting('client_min_messages'), 'debug.'), 'debug1'), {is_local})"
            )
        };
        let reading = reading::expression(self.scope(), catalogs, sees_every_statement);
        let sql = match self {
            Self::Baseline { for_session, .. } => {
                format!("SELECT {reading}, {}, @pg_stat_force_next_flush()", trace(!for_session))
            }
            Self::Interim => format!("SELECT {reading}, {}", trace(true)),
            Self::Final => format!("SELECT {reading}"),
            Self::Marker { nonce, always } => {
                let emit = |text: &str| {
                    format!(
                        "CASE WHEN {always} OR @pg_current_xact_id_if_assigned() IS NOT NULL THEN @pg_logical_emit_message(true, '{PREFIX}'::@text, '{text}'::@text) END"
                    )
                };
                let settings = SHAPING.map(|name| format!("@current_setting('{name}'), ")).concat();
                // A message is placed where it ends, which is where the next change begins. Across a
                // savepoint the log puts those two in either order, so an empty message keeps them apart.
                format!(
                    "SELECT {reading}, {}, {}, @pg_current_xact_id_if_assigned(), @current_schemas(false), {settings}{}",
                    trace(true),
                    emit(nonce),
                    emit("")
                )
            }
            Self::RowCount(block) => block.clone(),
            Self::Untouched => "SELECT @pg_current_xact_id_if_assigned()".to_owned(),
            Self::Begin | Self::Wrap => "BEGIN".to_owned(),
            Self::Rollback => "ROLLBACK".to_owned(),
            Self::Fail => "SELECT 'stopped by Attestor'::@int4".to_owned(),
            Self::Commit | Self::Release => "COMMIT".to_owned(),
        };
        sql.replace('@', "pg_catalog.")
    }
}

/// Turns an array such as `{Tenant,"a,b"}` into a `search_path`, where a name without quotes would be folded.
pub(super) fn search_path(array: &str) -> String {
    let mut characters = array.get(1..array.len().saturating_sub(1)).unwrap_or_default().chars();
    let (mut path, mut quoted) = (String::new(), false);
    while let Some(character) = characters.next() {
        match character {
            '"' => quoted = !quoted,
            ',' if !quoted => path.push_str("\",\""),
            '\\' => path
                .extend(characters.next().map(|escaped| escaped.to_string().replace('"', "\"\""))),
            other => path.push(other),
        }
    }
    format!("\"{path}\"")
}
