//! The part of a recording that is held.

use crate::binding::{Binding, Marker};
use crate::lexer::first_word;
use crate::relay::state::unfollowed;
use crate::relay::tracker::Tracker;
use attestor_common::lock;
use attestor_sandbox::api::Statement;

/// With the texts that an EXECUTE or a FETCH may run.
fn binding_of(tracker: &Tracker) -> Binding {
    let recording = lock(&tracker.recording);
    let is_kept = |sql: &&String| {
        let may_be = sql
            .as_bytes()
            .array_windows::<7>()
            .any(|it| it.eq_ignore_ascii_case(b"prepare") || it.eq_ignore_ascii_case(b"declare"));
        may_be && matches!(first_word(sql).as_deref(), Some("PREPARE" | "DECLARE"))
    };
    let other_sql = recording
        .binding
        .other_sql
        .iter()
        .filter(|_| tracker.guarding.is_on)
        .filter(is_kept)
        .cloned()
        .collect();
    Binding { connected: true, other_sql, ..Binding::default() }
}

pub(super) fn about_to_run(tracker: &Tracker, statement: &Statement) -> Binding {
    Binding { statements: vec![statement.clone()], ..binding_of(tracker) }
}

/// `None` if the transaction has written nothing.
pub(super) fn held_transaction(tracker: &Tracker) -> Option<Binding> {
    let transaction = &tracker.transaction;
    let is_entangled = lock(&tracker.recording).entanglement.is_some();
    if transaction.open.is_empty() && !transaction.is_lost && !is_entangled {
        return None;
    }
    let mut binding = binding_of(tracker);
    let mut recording = lock(&tracker.recording);
    let is_watched = transaction.readings.as_ref().is_some_and(|readings| readings.is_unbroken);
    for position in &transaction.open {
        let single = recording.single(*position).map(|it| Statement {
            stands: true,
            watched: is_watched,
            ..it.clone()
        });
        binding.statements.push(single.unwrap_or_else(|| unfollowed(None)));
    }
    binding.statements.extend((transaction.is_lost || is_entangled).then(|| unfollowed(None)));
    for (statement, nonce) in &transaction.nonces {
        let at = recording.binding.markers.get(nonce).and_then(|marker| marker.at);
        binding.markers.insert(nonce.clone(), Marker { statement: *statement, at });
    }
    Some(binding)
}
