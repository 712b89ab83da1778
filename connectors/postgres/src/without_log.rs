//! What can still be said where the change log has nothing. It shows a breach, and never a pass.

use crate::findings::Findings;
use crate::locators;
use crate::proven::judge;
use crate::read_back::{self, written_out};
use crate::settings::Bounds;
use crate::tokens::raw_words;
use attestor_sdk::postgres::{BoundActivity, Statement};
use attestor_sdk::{Call, Change, Class, Found, Host, Observation, Outcome};

/// Judges the transactions that the relay saw commit, by their command tags and counters.
pub fn find_breaches(
    call: &Call,
    activity: &BoundActivity,
    bounds: &Bounds,
    host: &mut dyn Host,
    findings: &mut Findings,
    observation: &mut Observation,
) {
    let as_seen = |it: &Statement| Statement { committed: it.stands && it.watched, ..it.clone() };
    let statements: Vec<_> = activity.statements.iter().map(as_seen).collect();
    if !statements.iter().any(|it| it.committed) {
        return;
    }
    // What seems to be missing may be in a transaction whose end was not seen.
    let is_whole = statements.iter().all(|it| it.committed);
    let (seen, mut found, mut observed) = (
        BoundActivity { statements, ..activity.clone() },
        Findings::default(),
        Observation::default(),
    );
    judge(call, &seen, bounds, Default::default(), host, &mut found, &mut observed).ok();
    found.reasons.retain(|it| match it.class {
        Class::Violation => is_whole || it.code != "missing_change",
        class => class == Class::Note,
    });
    if observed.change == Change::Changed {
        observation.change = Change::Changed;
    }
    if found.has(Class::Violation) {
        findings.absorb(found);
    }
}

/// For a tool that answered success and sent nothing about the tables in its SQL: a read-back that differs.
pub fn of_sql_that_never_ran(
    call: &Call,
    activity: &BoundActivity,
    bounds: &Bounds,
    host: &mut dyn Host,
) -> Option<Observation> {
    let tables = locators::tables(&written_out(call)?);
    // A tool that explains or checks SQL does name them.
    let names_one = |sql: &String| {
        let first_words = tables.iter().filter_map(|table| raw_words(table).next());
        first_words.into_iter().any(|table| raw_words(sql).any(|it| it.eq_ignore_ascii_case(table)))
    };
    let ran_nothing = call.outcome() == Some(Outcome::Success)
        && call.action.claim.is_none()
        && !tables.is_empty()
        && activity.statements.is_empty()
        && !activity.other_sql.as_ref()?.iter().any(names_one)
        && activity.log_problem.as_ref().is_none_or(|it| it.code == "log_unavailable");
    let read =
        ran_nothing.then(|| read_back::of_sql_that_ran_elsewhere(call, None, bounds, host))?;
    read.ok().filter(|it| it.read_back.as_ref().is_some_and(|it| it.found == Found::Other))
}
