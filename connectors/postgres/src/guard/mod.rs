//! Judges a write before it commits, or before it runs.

pub mod data_loss;
mod every_row;
mod screening;
mod spent;

pub use spent::Spent;

use crate::catalog::{plain, select};
use crate::context::Context;
use crate::counters::{Attempts, touches};
use crate::findings::Findings;
use crate::footprint::Footprint;
use crate::listing::Listing;
use crate::proven::{Compared, compare};
use crate::requested_sql::RequestedSql;
use crate::settings::Bounds;
use crate::{notifications, schema_changes, schema_read_back, steps};
use attestor_sdk::postgres::{BoundActivity, Moment, Question};
use attestor_sdk::{Call, Change, Class, Gap, Host, Level, Observation, Reason};

/// These say that a report could not be confirmed in full. The counts are known all the same, and were in bounds.
const HARMLESS_GAPS: &str = "footprint_unknown statement_not_checked schema_not_confirmed table_not_published \
    too_many_rows not_comparable notifications_not_counted old_row_unknown value_not_worked_out row_superseded";

const SEQUENCES_USED: &str = "SELECT pg_catalog.string_agg(DISTINCT relation::pg_catalog.regclass::pg_catalog.text, ', ')
  FROM pg_catalog.pg_locks JOIN pg_catalog.pg_sequence ON seqrelid = relation WHERE pid = pg_catalog.pg_backend_pid() AND mode = 'RowExclusiveLock'";

/// A transaction that waits before its COMMIT.
pub struct Hold {
    /// By the action's earlier transactions.
    pub spent: Spent,
    pub is_last: bool,
}

pub fn observe(
    call: &Call,
    question: &Question,
    activity: &BoundActivity,
    bounds: &Bounds,
    host: &mut dyn Host,
) -> Result<Observation, Gap> {
    let mut findings = Findings::default();
    let observation = match question.moment {
        Moment::Statement => {
            screening::check(activity, question.dry_run, host, &mut findings)?;
            Observation::default()
        }
        _ => judge(call, question, activity, bounds, host, &mut findings)?,
    };
    let is_harmless = |it: &Reason| match it.class {
        Class::Gap => HARMLESS_GAPS.split(' ').any(|code| code == it.code),
        // No setting and no other claim applies to an undo.
        _ => {
            it.code == "columns_not_compared"
                || (question.undo && it.code == "setting_would_settle")
        }
    };
    let reasons = observation.reasons.into_iter().chain(findings.reasons);
    let reasons = reasons.filter(|it| !is_harmless(it));
    let reasons = reasons.map(|it| Reason { message: as_foreseen(&it.message), ..it }).collect();
    Ok(Observation { reasons, differences: findings.differences, ..observation })
}

fn judge(
    call: &Call,
    question: &Question,
    activity: &BoundActivity,
    bounds: &Bounds,
    host: &mut dyn Host,
    findings: &mut Findings,
) -> Result<Observation, Gap> {
    let (claim, statements) = (call.action.claim.as_ref(), &activity.statements);
    let footprints: Vec<_> = statements.iter().map(Footprint::of).collect();
    let (catalog, loaded) =
        steps::catalog(activity, &footprints, claim, bounds, Default::default(), host);
    loaded?;
    let steps = steps::of(statements, footprints, &catalog, Attempts::Count);
    let mut channels = notifications::by_channel(activity, &steps);
    channels.values_mut().for_each(notifications::Channel::take_calls_as_sent);
    let mut listing = Listing::of(statements, &steps, &channels);
    let hold = Hold {
        spent: question.earlier.as_deref().map(Spent::parse).transpose()?.unwrap_or_default(),
        is_last: question.moment == Moment::LastCommit,
    };
    let mut context = Context::new(bounds, &catalog, &steps, claim.is_some());
    context.hold = Some(&hold);

    let Compared { rows_meant, allowances, mut spent } =
        compare(call, activity, &mut context, host, findings)?;
    notifications::check(activity, &channels, claim, &context, rows_meant, &mut spent, findings);
    if let Some(requested) = RequestedSql::of(call).filter(|_| call.action.verb != "sql") {
        requested.compare(statements, &steps, bounds, claim.is_some(), findings);
    }
    schema_changes::check(&steps, host, findings)?;
    schema_read_back::of_committed(&context, &steps, host, findings)?;
    check_sight(activity, findings);
    let was_sound = !findings.has(Class::Violation);
    let columns = data_loss::check(&context, &hold.spent.made, claim, host, findings)?;
    every_row::check(&context, &hold.spent.made, claim, &allowances, host, findings)?;
    for column in columns {
        spent.add_dropped(&column.table);
        listing.account.changes.push(column);
    }
    if was_sound && findings.has(Class::Violation) && claim.is_none() {
        let message =
            "To declare it, run it under `attestor sql` or `attestor run` with `--claim`.";
        findings.add(Class::Note, "setting_would_settle", message);
    }
    if findings.reasons.iter().any(|it| it.code == "row_limit_exceeded") {
        findings.suggest(Some(format!("max_rows = {}", spent.rows)));
        // It commits only if a person approves it, and then leaves the limit to the rest of the action.
        spent.rows = hold.spent.rows;
    }

    spent.catalog.clone_from(&catalog.answers);

    let mut note = format!("Postgres {}.", listing.words());
    if let Some(problem) = activity.log_problem.as_ref().filter(|it| it.code == "log_unavailable") {
        note += &format!(
            " This rests on the server's counters, with no change log: {}.",
            problem.message
        );
    }
    if question.dry_run {
        let query = plain(SEQUENCES_USED, "");
        if let Some(Some(names)) = select(host, query)?.concat().first() {
            note += &format!(
                " A rollback does not give back the values that it drew from these sequences: {names}."
            );
        }
    }
    if (question.dry_run || findings.has(Class::Violation)) && findings.differences.is_empty() {
        steps.iter().flat_map(|step| &step.effects).for_each(|effect| effect.show(findings));
    }
    Ok(Observation {
        reasons: vec![Reason::new(Level::L2, Class::Note, "observed_changes", note)],
        change: if listing.is_empty() { Change::Unchanged } else { Change::Changed },
        observed: Some(listing.account),
        data: Some(spent.to_json()),
        ..Observation::default()
    })
}

/// The counts are whole only if every statement was watched, and wrote where there are counters.
fn check_sight(activity: &BoundActivity, findings: &mut Findings) {
    for statement in &activity.statements {
        let is_inert = statement.tag.as_deref().is_some_and(|tag| tag.ends_with(" DATABASE"));
        if !(statement.watched && (statement.followed || is_inert)) {
            let message = "The server's counters could not be read for a statement.";
            findings.about(statement).gap(Gap::new("side_effects_not_seen", message));
        }
        for table in touches(statement).filter(|it| it.kind == "foreign table" && !it.schema_lock) {
            let message = format!(
                "It writes to the foreign table {}, whose rows cannot be seen.",
                table.name
            );
            findings.gap(Gap::new("write_out_of_sight", message));
        }
    }
}

/// The comparisons word what Postgres did, and here it has yet to.
fn as_foreseen(sentence: &str) -> String {
    let verbs = [
        "changed",
        "inserted",
        "updated",
        "deleted",
        "truncated",
        "dropped",
        "sent",
        "created",
        "altered",
        "set",
    ];
    let mut sentence = sentence.replace("The tool reported ", "The statement reported ");
    for (lead, would) in [
        ("Postgres now has ", "It would have made "),
        ("Postgres no longer has ", "It would have removed "),
    ] {
        sentence = sentence.replacen(lead, would, 1);
    }
    match sentence.strip_prefix("Postgres ") {
        Some(rest) if verbs.iter().any(|verb| rest.starts_with(verb)) => {
            format!("It would have {rest}")
        }
        _ => sentence,
    }
}
