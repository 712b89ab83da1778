//! Learns of NOTIFY from the notices of `trace_notify`, and keeps from the client all that it would not have got.

use attestor_pg_wire::{FILE, Message, ROUTINE, SEVERITY};
use std::collections::BTreeMap;

/// Past this, further channels go unnamed.
const MAX_CHANNELS: usize = 1000;

/// The values of `client_min_messages`, from the one that lets most through. INFO is always sent.
const LEVELS: [&str; 5] = ["debug", "log", "notice", "warning", "error"];

#[derive(Default)]
pub(super) struct Trace {
    /// What the client has set. It is kept between transactions, since a routine or a function that
    /// saves and restores the setting leaves the session's lowered.
    pub client_level: Option<String>,
    /// What that goes back to when the transaction ends. Absent once the client has set it anew.
    session_level: Option<String>,
    /// Since the last reading.
    calls: BTreeMap<String, u64>,
    transaction: Notifying,
}

/// What the notices say of one transaction.
#[derive(Default)]
pub(super) struct Notifying {
    has_called: bool,
    /// LISTEN and UNLISTEN are queued with the notifications.
    has_listened: bool,
    has_queued: bool,
    may_have_missed: bool,
}

impl Notifying {
    pub fn has_sent(&self) -> bool {
        self.has_queued && self.has_called
    }

    pub fn may_have_unnamed_channel(&self) -> bool {
        self.has_queued && (self.may_have_missed || !(self.has_called || self.has_listened))
    }
}

impl Trace {
    /// False if the client must not see it. `channel` is the one that it names, if that can be read.
    pub fn notice(&mut self, notice: &Message, channel: Option<String>) -> bool {
        let Some(level) = &self.client_level else {
            return true;
        };
        match notice.report_field(ROUTINE).as_str() {
            "Async_Notify" => {
                self.transaction.has_called = true;
                match channel.filter(|channel| {
                    self.calls.len() < MAX_CHANNELS || self.calls.contains_key(channel)
                }) {
                    Some(channel) => *self.calls.entry(channel).or_default() += 1,
                    None => self.transaction.may_have_missed = true,
                }
            }
            "Async_Listen" | "Async_Unlisten" | "Async_UnlistenAll" => {
                self.transaction.has_listened = true
            }
            "PreCommit_Notify" => self.transaction.has_queued = true,
            _ => {}
        }
        let severity = notice.report_field(SEVERITY).to_ascii_lowercase();
        let rank = |name: &str| LEVELS.iter().position(|level| name.starts_with(level));
        let is_ours = severity == "debug" && notice.report_field(FILE) == "async.c";
        !is_ours && rank(&severity).is_none_or(|severity| Some(severity) >= rank(level))
    }

    /// A probe found `client_min_messages` at `level`, and then lowered it.
    pub fn lowered_from(&mut self, level: &str, begins_transaction: bool) {
        if level != "debug1" || self.client_level.is_none() {
            self.client_level = Some(level.to_owned());
        }
        if begins_transaction {
            self.session_level.clone_from(&self.client_level);
        }
    }

    /// The client ran a SET, RESET or DISCARD.
    pub fn was_set(&mut self, sql: &str) {
        let says = |word| crate::lexer::mentions(sql, word);
        if (says("client_min_messages") || says("all")) && !says("local") {
            self.session_level = None;
        }
    }

    /// What SHOW would have said without the probes.
    pub fn setting(&self, name: &str) -> Option<&str> {
        let level = self.client_level.as_deref()?;
        [("client_min_messages", level), ("trace_notify", "off")]
            .into_iter()
            .find(|(known, _)| name.eq_ignore_ascii_case(known))
            .map(|(_, value)| value)
    }

    /// Something turned the trace off.
    pub fn was_interrupted(&mut self) {
        self.transaction.may_have_missed = true;
    }

    pub fn has_listened(&mut self) {
        self.transaction.has_listened = true;
    }

    pub fn take_calls(&mut self) -> Vec<(String, u64)> {
        std::mem::take(&mut self.calls).into_iter().collect()
    }

    pub fn end_transaction(&mut self) -> Notifying {
        self.calls.clear();
        std::mem::take(&mut self.transaction)
    }

    /// The connection is outside any transaction, so what a probe set for one is gone.
    pub fn idle(&mut self) {
        self.client_level.clone_from(&self.session_level);
    }
}
