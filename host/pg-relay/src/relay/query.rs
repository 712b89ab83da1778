//! A simple query on its way to the server. It goes in parts where the relay must stop within it.

use super::probe::Probe;
use super::splice::Splice;
use super::state::{Awaited, Running};
use super::stop::{Clearance, Paused, Rest, Stop};
use super::tagging::Ownership;
use super::tracker::Tracker;
use crate::lexer::{self, Control, Kind};
use attestor_pg_wire::{Format, Message, Request};
use std::collections::VecDeque;

/// In these, the second byte of a character may look like a backslash.
const AMBIGUOUS_ENCODINGS: [&str; 7] =
    ["SJIS", "SHIFT_JIS_2004", "BIG5", "GBK", "GB18030", "UHC", "JOHAB"];

#[derive(Default)]
pub(super) struct Query {
    pub sql: Vec<u8>,
    /// Those that have not been sent.
    statements: VecDeque<lexer::Statement>,
    splice: Splice,
}

impl Tracker {
    pub fn simple_query(&mut self, sql: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let is_ambiguous = || {
            !sql.is_ascii()
                && AMBIGUOUS_ENCODINGS.iter().any(|name| self.is("client_encoding", name))
        };
        let statements = self.split(sql).filter(|_| !(self.guarding.is_on && is_ambiguous()));
        if statements.as_ref().is_none_or(|all| !all.is_empty()) {
            self.count_request();
        }
        let mut clearance = None;
        let statements = statements.unwrap_or_else(|| {
            self.plan.after(Control::Unknown);
            self.record_failure(Running::new(self.decode_sql(sql), Kind::Other, Vec::new()));
            // The server reads all of a query before it runs any, so a syntax error of its own comes first.
            // Without a guard, its first tag shows that nothing followed what could not be split.
            let error = self.unreadable("this text", "Send it in UTF-8.");
            clearance =
                self.guarding.is_on.then_some(Clearance::Fail { error, ends_transaction: false });
            Vec::new()
        });
        if let [only] = statements.as_slice()
            && only.kind() == Kind::Routine
            && self.ownership != Ownership::Untagged
            && !self.guarding.is_on
        {
            return self.routine(sql, out);
        }
        let goes_on =
            statements.iter().rev().skip(1).any(|statement| statement.control().commits());
        let query =
            Query { sql: sql.to_vec(), statements: statements.into(), splice: Splice::default() };
        if goes_on && self.guarding.is_on {
            self.pipeline.paused =
                Some(Paused { stop: Stop::Syntax, rest: Rest::Query(Box::new(query)) });
            return Some(());
        }
        self.send_query(query, clearance, out)
    }

    /// `clearance` is for what comes next in it.
    pub fn send_query(
        &mut self,
        mut query: Query,
        mut clearance: Option<Clearance>,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let mut steps = Vec::new();
        let stop = loop {
            let next =
                query.statements.front().map(|statement| self.running(&query.sql, statement));
            let stop = match clearance.take() {
                Some(Clearance::Fail { error, ends_transaction }) => {
                    let probes = self.fail_with(error, ends_transaction);
                    self.append(&mut query, probes, &mut steps);
                    query.statements.pop_front();
                    // Nothing after the error runs. Its text goes along, for the server to find fault with.
                    query.statements.drain(..).for_each(|it| {
                        steps.push(Awaited::Statement(Box::new(self.running(&query.sql, &it))))
                    });
                    break None;
                }
                Some(Clearance::Go) => {
                    let commits = next.as_ref().is_some_and(|next| next.control.commits());
                    (commits && query.statements.len() > 1).then_some(Stop::Answer)
                }
                None => match self.stop_before(next.as_ref(), query.statements.len() > 1) {
                    Some(stop) => break Some(stop),
                    None => None,
                },
            };
            let Some((statement, running)) = query.statements.pop_front().zip(next) else {
                let probes = self.plan.at_end();
                self.append(&mut query, probes, &mut steps);
                break None;
            };
            self.add_statement(&mut query, &statement, running, &mut steps)?;
            if stop.is_some() {
                break stop;
            }
        };
        if stop.is_none() {
            query.splice.copy(&query.sql, query.sql.len());
        } else if !steps.is_empty() {
            let block = self.plan.end_part();
            self.append(&mut query, block, &mut steps);
        }
        // An error at the commit takes the place of the last statement's tag.
        let is_followed = stop.is_some() || matches!(steps.last(), Some(Awaited::Probe(_)));
        if let Some(Awaited::Statement(last)) =
            steps.iter_mut().rfind(|step| matches!(step, Awaited::Statement(_)))
        {
            last.holds_tag = is_followed && query.statements.is_empty();
        }
        if stop.is_none() || !steps.is_empty() {
            let next_part = query.splice.next_part();
            let mut splice = std::mem::replace(&mut query.splice, next_part);
            Message::query(&std::mem::take(&mut splice.sql)).append_to(out);
            self.pipeline.awaited.push_back(Awaited::Query(splice));
            self.pipeline.awaited.extend(steps);
            self.pipeline.awaited.push_back(if stop.is_some() {
                Awaited::PartEnd
            } else {
                Awaited::Ready { sync: false }
            });
        }
        self.pipeline.paused = stop.map(|stop| Paused { stop, rest: Rest::Query(Box::new(query)) });
        Some(())
    }

    fn running(&self, sql: &[u8], statement: &lexer::Statement) -> Running {
        let text = sql.get(statement.range.clone()).and_then(|text| self.decode_sql(text));
        Running { control: statement.control(), ..Running::new(text, statement.kind(), Vec::new()) }
    }

    fn add_statement(
        &mut self,
        query: &mut Query,
        statement: &lexer::Statement,
        running: Running,
        steps: &mut Vec<Awaited>,
    ) -> Option<()> {
        let mut running = self.as_owned(running);
        self.doubt_what_follows_an_end(&query.sql, running.kind);
        // Beside another statement, not even a routine can commit.
        let mut before = self.probes_before(if running.kind == Kind::Routine {
            Kind::Write
        } else {
            running.kind
        });
        before.extend(self.row_count_for(&mut running));
        let mut after = Vec::from_iter(self.arm(&mut running)?);
        after.extend(self.plan.after(running.control));
        query.splice.add_before(&query.sql, statement, &self.texts_of(&before));
        query.splice.copy(&query.sql, statement.range.end);
        steps.extend(before.into_iter().map(Awaited::Probe));
        steps.push(Awaited::Statement(Box::new(running)));
        self.append(query, after, steps);
        Some(())
    }

    fn append(
        &self,
        query: &mut Query,
        probes: impl IntoIterator<Item = Probe>,
        steps: &mut Vec<Awaited>,
    ) {
        let probes = Vec::from_iter(probes);
        query.splice.add(&self.texts_of(&probes));
        steps.extend(probes.into_iter().map(Awaited::Probe));
    }

    fn texts_of(&self, probes: &[Probe]) -> Vec<String> {
        probes.iter().map(|probe| self.sql_of(probe)).collect()
    }

    /// What never ran still tells what the client meant to do.
    pub fn give_up(&mut self, query: Query) {
        for statement in &query.statements {
            self.record_failure(self.running(&query.sql, statement));
        }
    }

    /// Beside another statement in one query, a routine could not COMMIT. So it goes by the extended protocol.
    fn routine(&mut self, sql: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let baseline = self.probes_before(Kind::Routine);
        self.send_probes(baseline, out);
        self.send_hidden(&Message::parse(b"", sql, &[]), out);
        self.send_hidden(&Message::bind(b"", b"", &[], Format::Text), out);
        self.send_hidden(&Message::describe_portal(b""), out);
        self.session.prepared.remove(b"".as_slice());
        let running = Running {
            holds_tag: true,
            ..Running::new(self.decode_sql(sql), Kind::Routine, Vec::new())
        };
        self.execute(&Message::execute(b""), running, false, out)?;
        self.pass_on(Request::Sync, &Message::SYNC, Some(Clearance::Go), out)
    }
}
