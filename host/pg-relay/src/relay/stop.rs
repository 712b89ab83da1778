//! Where a request must wait for a ruling, and how it then goes on. It does no I/O.

use super::probe::Probe;
use super::query::Query;
use super::state::{Awaited, Flow, Peers, Running};
use super::tagging::Ownership;
use super::tracker::Tracker;
use crate::lexer::{Control, Ending, Kind, first_word, mentions};
use attestor_common::lock;
use attestor_pg_wire::{Message, Request};
use attestor_sandbox::api::Statement;
use std::collections::HashSet;

/// An exception that a function raised, which no driver retries.
const REFUSAL_CODE: &str = "P0001";
const MAX_CLEARED: usize = 1000;
/// After one of these, a statement may reach code that was not there at login.
const ESCAPING: [&str; 7] =
    ["dblink", "dblink_exec", "lo_export", "plpython3u", "plperlu", "pltclu", "plsh"];

#[derive(Default)]
pub(super) struct Guarding {
    pub is_on: bool,
    /// Every statement is screened.
    is_strict: bool,
    /// The connection is to another database, whose clients may only not remove the target's.
    pub is_of_other_database: bool,
    wants_old_rows: bool,
    /// The texts that have passed their screening since the last one that could change what they reach.
    cleared: HashSet<String>,
}

pub(super) enum Stop {
    /// Before a statement whose writes a rollback may not take back.
    Statement(Box<Statement>),
    /// Before a query that goes on after a COMMIT. Whole, none of it would run if it had a syntax error.
    Syntax,
    Commit,
    /// The client asks for the answers of an implicit transaction. It is ruled on so far, and again at its end.
    Flush,
    /// After a COMMIT, since the server keeps its answer back until the end of the query.
    Answer,
}

pub(super) struct Paused {
    pub stop: Stop,
    pub rest: Rest,
}

pub(super) enum Rest {
    Message(Message),
    Query(Box<Query>),
}

pub(super) enum Clearance {
    Go,
    /// The client gets this error, after a rollback if it `ends_transaction`.
    Fail {
        error: Message,
        ends_transaction: bool,
    },
}

impl Tracker {
    /// A guard that is on for a part of a transaction stays on for the rest.
    pub fn consult_guard(&mut self) {
        if self.ownership == Ownership::Untagged {
            (self.guarding.is_on, self.guarding.wants_old_rows) = (false, false);
            return;
        }
        let recording = lock(&self.recording);
        let (guard, has_log) = (recording.guard.clone(), recording.log_for_old_rows().is_some());
        drop(recording);
        let goes_on = self.guarding.is_on
            && (self.plan.is_in_transaction() || !self.pipeline.awaited.is_empty());
        self.guarding.is_on = goes_on || guard.as_ref().is_some_and(|guard| guard.is_on());
        self.guarding.is_strict = guard.is_some_and(|guard| guard.screens_everything());
        self.guarding.wants_old_rows = has_log;
    }

    /// `next` is absent at the end of a query and at a Sync. Only a guard cuts a query that `goes_on` after it.
    pub fn stop_before(&mut self, next: Option<&Running>, goes_on: bool) -> Option<Stop> {
        if self.pipeline.flow != Flow::Normal {
            return None;
        }
        let commits = next.map_or(!self.plan.is_in_block(), |next| next.control.commits());
        if commits {
            let is_due = match self.guarding.is_on {
                true => self.plan.is_watching() || self.transaction.is_lost,
                false => self.guarding.wants_old_rows && self.plan.may_alter_rows && !goes_on,
            };
            return is_due.then_some(Stop::Commit);
        }
        let next = next?;
        let sql = next.statement.sql.as_deref().unwrap_or_default();
        let may_alter = || ["update", "delete", "merge"].iter().any(|word| mentions(sql, word));
        self.plan.may_alter_rows |=
            self.guarding.wants_old_rows && next.kind.is_marked() && may_alter();
        let must_screen = match self.guarding.is_of_other_database {
            true => next.kind == Kind::Unmarkable && (sql.is_empty() || mentions(sql, "database")),
            false => self.guarding.is_on && self.must_screen(next, sql),
        };
        must_screen.then(|| {
            let followed = next.kind != Kind::Unmarkable;
            Stop::Statement(Box::new(Statement { followed, ..next.statement.clone() }))
        })
    }

    /// In a pipeline, a refusal takes the place of the last statement's tag. An error after that would answer
    /// the Sync, which leaves psycopg's connection unusable.
    pub fn holds_tags(&self) -> bool {
        let is_implicit = self.plan.is_watching() && !self.plan.is_in_block();
        self.guarding.is_on
            && is_implicit
            && self.pipeline.flow == Flow::Normal
            && self.pipeline.paused.is_none()
    }

    /// Whether the guard is to be asked. It errs towards asking.
    fn must_screen(&mut self, next: &Running, sql: &str) -> bool {
        let says = |word: &str| mentions(sql, word);
        let uses_files = says("copy") && (says("program") || (says("to") && !says("stdout")));
        self.backend.may_escape |=
            uses_files || (says("create") && says("extension")) || ESCAPING.into_iter().any(says);
        let word = first_word(sql).unwrap_or_default();
        let is_plain = ["SELECT", "INSERT", "UPDATE", "DELETE", "WITH", "BEGIN", "ROLLBACK"]
            .contains(&word.as_str());
        if !is_plain {
            self.guarding.cleared.clear();
        }
        match next.kind {
            _ if matches!(next.control, Control::End { how: Ending::Prepare, .. }) => true,
            Kind::Unmarkable => true,
            Kind::Inert => false,
            Kind::Routine if !self.plan.is_in_block() => true,
            _ if word == "DECLARE" => true,
            _ => {
                (self.backend.may_escape || self.guarding.is_strict)
                    && !self.guarding.cleared.contains(sql)
            }
        }
    }

    pub fn note_cleared(&mut self, sql: Option<String>) {
        let cleared = &mut self.guarding.cleared;
        cleared.extend(sql.filter(|sql| sql.len() < 4096 && cleared.len() < MAX_CLEARED));
    }

    /// Whether the next request must wait. Under a guard it does so after each query and Sync, since a plan
    /// that went by what has yet to be answered could take a commit for none.
    pub fn must_wait(&self) -> bool {
        let has_ended = matches!(self.pipeline.awaited.back(), Some(Awaited::Ready { .. }));
        let is_in_step = self.guarding.is_on && has_ended && self.pipeline.flow == Flow::Normal;
        (self.pipeline.paused.is_some() || is_in_step)
            && !self.pipeline.is_taking_copy
            && self.peers != Peers::ServerLeft
    }

    /// Whether nothing more will come before the relay or the client sends something.
    pub fn is_settled(&self) -> bool {
        self.pipeline.awaited.is_empty()
            || self.pipeline.is_taking_copy
            || self.peers == Peers::ServerLeft
    }

    /// Has the server send the answers that it would keep until a Sync.
    pub fn flush(&self, out: &mut Vec<u8>) {
        if !matches!(
            self.pipeline.awaited.back(),
            None | Some(Awaited::Ready { .. } | Awaited::PartEnd)
        ) {
            Message::FLUSH.append_to(out);
        }
    }

    /// `None` ends the connection.
    pub fn resume(&mut self, clearance: Option<Clearance>, out: &mut Vec<u8>) -> Option<()> {
        match self.pipeline.paused.take()?.rest {
            Rest::Query(query) if self.pipeline.flow == Flow::Skipping => self.give_up(*query),
            Rest::Query(query) => self.send_query(*query, clearance, out)?,
            Rest::Message(message) => {
                self.pass_on(Request::decode(&message)?, &message, clearance, out)?
            }
        }
        Some(())
    }

    /// The probes that bring the client an error in place of what it asked for.
    pub fn fail_with(&mut self, error: Message, ends_transaction: bool) -> Vec<Probe> {
        self.pipeline.substitute = Some(error);
        if ends_transaction {
            self.plan.correct(false, false);
        }
        ends_transaction.then_some(Probe::Rollback).into_iter().chain([Probe::Fail]).collect()
    }

    pub fn refusal(&self, message: &str, hint: &str) -> Message {
        let is_unicode = self.decode("é".as_bytes()).is_some();
        let [message, hint] =
            [message, hint].map(|text| text.replace(|it: char| !is_unicode && !it.is_ascii(), "?"));
        Message::statement_error(REFUSAL_CODE, &message, &hint)
    }

    /// For what the guard cannot even read.
    pub fn unreadable(&self, what: &str, hint: &str) -> Message {
        let message = format!(
            "Attestor stopped this statement, so it did not run and nothing changed. The guard cannot follow {what}."
        );
        self.refusal(&message, hint)
    }
}
