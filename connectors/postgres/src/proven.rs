//! L2: what the action's transactions committed.

use crate::allowances::Allowances;
use crate::catalog::CatalogAnswers;
use crate::context::Context;
use crate::counters::Attempts;
use crate::effect::Effect;
use crate::findings::Findings;
use crate::footprint::Footprint;
use crate::guard::Spent;
use crate::listing::{Listing, is_removal};
use crate::routines::unseen_commits;
use crate::rows::assignments;
use crate::settings::Bounds;
use crate::{
    claim, computed, failed_writes, notifications, origin, reach, read_back, reported_count,
    row_limit, schema_changes, schema_read_back, statement, steps, unlogged_rows, without_log,
};
use attestor_sdk::postgres::BoundActivity;
use attestor_sdk::{Call, Change, Class, Gap, Host, Level, Observation, Outcome, Reason};
use std::time::Duration;

pub fn observe(
    call: &Call,
    activity: &BoundActivity,
    bounds: &Bounds,
    held: CatalogAnswers,
    host: &mut dyn Host,
) -> Observation {
    let mut findings = Findings::default();
    let mut observation = Observation::default();
    let result = match &activity.log_problem {
        _ if !activity.connected => Err(Gap::new(
            "nothing_bound",
            "Nothing came through the relay, so nothing is known of what the action did.",
        )),
        Some(problem) if problem.code == "not_attributed" => {
            return Reason::new(
                Level::L2,
                Class::Gap,
                "not_attributed",
                format!("What this call committed is not known: {}.", problem.message),
            )
            .into();
        }
        Some(problem) => {
            without_log::find_breaches(
                call,
                activity,
                bounds,
                host,
                &mut findings,
                &mut observation,
            );
            let code = ["log_unavailable", "log_behind"]
                .into_iter()
                .find(|it| *it == problem.code)
                .unwrap_or("log_lost");
            let gap = Gap::new(code, format!("The change log is missing: {}.", problem.message));
            Err(if activity.may_arrive { gap.pending(Duration::from_secs(10)) } else { gap })
        }
        None => judge(call, activity, bounds, held, host, &mut findings, &mut observation),
    };
    if let Err(gap) = result {
        observation.look_again_ms = gap.look_again.map(|wait| wait.as_millis() as u64);
        findings.gap(gap);
    }
    if let Some(read) = without_log::of_sql_that_never_ran(call, activity, bounds, host) {
        (observation.read_back, findings.differences) = (read.read_back, read.differences);
    }
    let lacks_log = activity.log_problem.is_some()
        || findings.reasons.iter().any(|it| it.code == "table_not_published");
    if activity.connected && lacks_log && !findings.has(Class::Violation) {
        let read = read_back::of_bound_statements(call, &activity.statements, bounds, host)
            .unwrap_or_else(Observation::from);
        observation.read_back = read.read_back;
        observation.change =
            if read.change == Change::Changed { read.change } else { observation.change };
        findings.reasons.extend(read.reasons);
        findings.differences.extend(read.differences);
    }
    Observation { reasons: findings.reasons, differences: findings.differences, ..observation }
}

pub fn judge(
    call: &Call,
    activity: &BoundActivity,
    bounds: &Bounds,
    held: CatalogAnswers,
    host: &mut dyn Host,
    findings: &mut Findings,
    observation: &mut Observation,
) -> Result<(), Gap> {
    let sure = reach::without_rollbacks(activity, host);
    let activity = sure.as_ref().unwrap_or(activity);
    let (claim, statements) = (call.action.claim.as_ref(), &activity.statements);
    let footprints: Vec<_> = statements.iter().map(Footprint::of).collect();
    let (catalog, loaded) = steps::catalog(activity, &footprints, claim, bounds, held, host);
    let (steps, undone): (Vec<_>, Vec<_>) =
        steps::of(statements, footprints, &catalog, Attempts::AreDoubted).into_iter().partition(
            |it| it.statement.committed || (it.statement.stands && it.footprint.is_concurrent()),
        );
    let channels = notifications::by_channel(activity, &steps);
    let listing = Listing::of(statements, &steps, &channels);
    observation.observed = Some(listing.account.clone());
    if !listing.is_empty() {
        observation.change = Change::Changed;
    }

    let failed = call.has_failed();
    if failed && claim.is_none() && !listing.is_empty() {
        findings.violation(
            "committed_despite_failure",
            format!("The tool reported failure, but Postgres {}.", listing.words()),
        );
        steps.iter().flat_map(|step| &step.effects).for_each(|effect| effect.show(findings));
        return Ok(());
    }
    for step in undone.iter().filter(|it| it.statement.stands && it.statement.followed && !failed) {
        statement::check_uncommitted(step, claim.is_some(), findings);
    }
    let mut context = Context::new(bounds, &catalog, &steps, claim.is_some());
    let caveat = reported_count::check(call, activity, &context, findings);
    let compared = loaded.and_then(|()| {
        let rows_meant = compare(call, activity, &mut context, host, findings)?.rows_meant;
        let mut spent = Spent::default();
        notifications::check(
            activity, &channels, claim, &context, rows_meant, &mut spent, findings,
        );
        if claim.is_none()
            && call.outcome() == Some(Outcome::Success)
            && !findings.has(Class::Violation)
        {
            failed_writes::check(activity, host, findings)?;
        }
        schema_changes::check(&steps, host, findings)?;
        schema_changes::check_columns(&steps, host, findings)?;
        schema_read_back::of_committed(&context, &steps, host, findings)?;
        reach::check(activity, &steps, host, findings)?;
        unseen_commits(statements, host, findings)
    });
    // Such a report says that nothing changed, and a row that a trigger swallowed bears it out.
    if failed && claim.is_none() {
        findings.reasons.retain(|it| it.code != "missing_change");
        if !findings.has(Class::Violation) {
            findings.differences.clear();
        }
    }
    if compared.is_err() || findings.has(Class::Violation) || findings.has(Class::Gap) {
        findings.add(
            Class::Note,
            "observed_changes",
            format!("In all, Postgres {}.", listing.words()),
        );
    } else if listing.is_empty() {
        findings.add(
            Class::Pass,
            "nothing_committed",
            format!("Postgres committed no change.{caveat}"),
        );
    } else {
        findings.add(
            Class::Pass,
            "changes_match",
            format!("Postgres {}.{caveat}", listing.words()),
        );
    }
    // What `also` allows may have been in doubt.
    let is_sure = compared.is_ok()
        && !findings.has(Class::Gap)
        && steps.iter().all(|step| step.doubts.is_empty());
    if listing.is_empty() && is_sure && (activity.delivered.is_ok() || channels.is_empty()) {
        observation.change = Change::Unchanged;
    }
    compared
}

pub struct Compared<'a> {
    /// How many rows the action meant to change, or 1 if none.
    pub rows_meant: u64,
    pub allowances: Allowances<'a>,
    /// What counts towards the claim and `max_rows`, with what earlier transactions spent.
    pub spent: Spent,
}

/// Compares the rows.
pub fn compare<'a>(
    call: &Call,
    activity: &BoundActivity,
    context: &mut Context<'a>,
    host: &mut dyn Host,
    findings: &mut Findings,
) -> Result<Compared<'a>, Gap> {
    let (claim, steps, bounds) = (call.action.claim.as_ref(), context.steps, context.bounds);
    let has_log = activity.log_problem.is_none();
    // A held transaction's rows can be read with no log, which is worth it where a trigger may have altered them.
    let has_triggers = |it: &Effect| it.table.is_some_and(|table| !table.brings_nothing);
    let can_read = has_log
        || (context.hold.is_some() && steps.iter().flat_map(|it| &it.effects).any(has_triggers));
    let is_compared =
        |it: &Effect| can_read && (it.has_every_row() || unlogged_rows::is_worth_reading(it));
    for step in steps.iter().filter(|step| step.effects.iter().any(is_compared)) {
        let writes = step.footprint.writes().iter().flat_map(|it| it.clauses.iter().chain([it]));
        for write in writes {
            let Some(table) = context.table_of(step, write) else { continue };
            // Any condition helps to find the rows that the log does not have.
            let lacks_rows = step.effects.iter().any(|it| it.is_counted);
            let conditions = write.conditions.iter().flat_map(|(name, constants)| {
                let column = table.column(name).filter(|it| it.is_key || lacks_rows);
                constants.iter().filter_map(move |it| Some((column?, it)))
            });
            let assigned = write.values.iter().flat_map(|values| assignments(write, table, values));
            for (column, constant) in assigned.chain(conditions) {
                context.stored.want(&step.statement.settings, constant, column);
            }
        }
    }
    let fetched = context.stored.fetch(host);
    if can_read {
        context.read_rows = unlogged_rows::read(context, host);
    }
    context.computed = computed::work_out(context, host);
    context.named_in_code = origin::named_in_code(context, activity, host)?;

    let context = &*context;
    let allowances = Allowances::of(context, claim);
    let mut spent = context.hold.map(|hold| hold.spent.clone()).unwrap_or_default();
    if let Some(claim) = claim {
        claim::check(context, claim, &allowances, &mut spent, findings);
    }
    for step in steps {
        statement::check(context, step, &allowances, &mut findings.about(step.statement));
    }
    for step in steps {
        statement::check_doubts(step, &allowances, &mut findings.about(step.statement));
    }
    row_limit::check(context, &allowances, &mut spent, findings);
    for step in steps.iter().filter(|_| claim.is_none()) {
        if let Footprint::Write(write) = &step.footprint
            && let Some(table) = context.table_of(step, write).filter(|table| table.intercepts)
            && step
                .reported()
                .zip(statement::rows_named(write, table))
                .is_some_and(|(reported, named)| reported < named)
        {
            read_back::find_swallowed(
                step.statement,
                bounds,
                host,
                &mut findings.about(step.statement),
            )?;
        }
    }
    let written = steps.iter().flat_map(|it| &it.effects).filter(|it| !is_removal(it.operation));
    let written: u64 = written.map(|it| it.count).sum();
    let rows_meant = written.saturating_sub(allowances.total().excused).max(1);
    fetched.map(|()| Compared { rows_meant, allowances, spent })
}
