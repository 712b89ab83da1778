//! Holds one committed statement's changes against its footprint.

use crate::allowances::{Allowances, Share};
use crate::catalog::Table;
use crate::context::{Context, Step};
use crate::counters::touches;
use crate::ddl::Ddl;
use crate::effect::Effect;
use crate::findings::{Findings, count_differs, phrase, rows};
use crate::footprint::{Footprint, Write};
use crate::listing::is_removal;
use crate::origin::{is_asked_by, is_made_by};
use attestor_sdk::postgres::Operation;
use attestor_sdk::{Class, Gap};

const MAY_SKIP: &str = "A trigger or rule may have skipped rows that the SQL meant";

const UNASKED: &str = "the SQL did not ask for";

pub fn check<'a>(
    context: &Context,
    step: &Step<'a>,
    allowances: &Allowances<'a>,
    findings: &mut Findings,
) {
    let unknown = |findings: &mut Findings, why: &str| {
        if !context.has_claim {
            findings.gap(Gap::new("footprint_unknown", format!("{why}, and there is no claim.")));
        }
    };
    let is_view = |write| context.table_of(step, write).is_some_and(|table| table.is_view);
    let named = match (&step.footprint, context.tables_written(step)) {
        (Footprint::Ddl(ddl), _) => return check_ddl(context, step, ddl, allowances, findings),
        (Footprint::Other(word), _) => {
            findings.gap(Gap::new(
                "statement_not_checked",
                format!("The action ran a form of {word} whose outcome is not looked for."),
            ));
            return;
        }
        (Footprint::Read, _) if step.effects.is_empty() => return,
        (_, Some(named)) => named,
        (Footprint::Write(write), None)
            if is_view(write)
                && step.effects.is_empty()
                && step.reported() > Some(0)
                && step.doubts.is_empty()
                && context.is_watched
                && touches(step.statement).next().is_none()
                && !context.has_claim =>
        {
            findings.violation(
                "missing_change",
                "The tool reported a write through a view, and Postgres changed nothing.",
            );
            return;
        }
        _ => {
            unknown(findings, "The SQL could not be read, or does not tell which tables it writes");
            if context.has_claim {
                findings.add(
                    Class::Note,
                    "columns_not_compared",
                    "The SQL does not tell what it sets, so only counts were compared.",
                );
            }
            return;
        }
    };
    let mut is_covered = true;
    for (write, table) in named
        .iter()
        .filter(|(write, table)| !write.operations.iter().all(|it| context.sees(table, *it)))
    {
        findings.gap(unpublished(&table.name, write.operations.first().copied()));
        is_covered = false;
    }

    let (own, others): (Vec<_>, Vec<_>) =
        step.effects.iter().partition(|it| is_made_by(&named, it));
    let changed: u64 = own.iter().map(|effect| effect.count).sum();
    let meant = count_meant(step, &named, changed);
    for effect in others.into_iter().filter(|_| !context.has_claim) {
        let share = allowances.share(step, effect);
        if share.excused < effect.count {
            let is_named = named.iter().any(|(_, table)| effect.is_within(table));
            findings.unexpected(effect, is_named, &context.phrase(effect, effect.count), UNASKED);
            findings.suggest(share.suggestion);
        }
    }

    let (Some((write, table)), Some(meant)) = (named.first(), meant.filter(|_| is_covered)) else {
        if is_covered && context.bounds.max_rows.is_none() && !named.is_empty() {
            unknown(findings, "Nothing tells how many rows the SQL should change");
        }
        if is_covered {
            check_uncounted(context, step, &named, allowances, findings);
        }
        if named.iter().any(|(write, table)| may_skip(write, table)) {
            unknown(findings, MAY_SKIP);
        }
        return;
    };
    let surplus = changed.saturating_sub(meant);
    let share = own.iter().map(|it| allowances.share(step, it)).fold(Share::default(), Share::plus);
    match own.first() {
        _ if context.has_claim => {}
        Some(effect) if share.excused < surplus => {
            findings.violation(
                "row_count_exceeded",
                count_differs(&table.name, changed, "tool reported", meant),
            );
            findings.suggest(share.suggestion);
            effect.show(findings);
            return;
        }
        _ if changed < meant => findings
            .violation("missing_change", count_differs(&table.name, changed, "SQL was for", meant)),
        _ => {}
    }
    let may_lack_rows = match (write.offered, rows_named(write, table)) {
        (Some((rows, skips_none)), _) => meant < rows && (skips_none || may_skip(write, table)),
        _ if !may_skip(write, table) => false,
        // A row that the key alone names is read back, which tells.
        (None, Some(rows)) => {
            meant < rows
                && (write.is_conditional(table) || matches!(step.footprint, Footprint::Joined(_)))
        }
        (None, None) => write.values.is_empty() || write.operations != [Operation::Insert],
    };
    if may_lack_rows {
        unknown(findings, MAY_SKIP);
    }
    if matches!(step.footprint, Footprint::Joined(_)) && context.bounds.max_rows.is_none() {
        unknown(findings, "A join, CTE or MERGE does not tell which rows it means");
    }
    own.iter()
        .for_each(|effect| crate::rows::check(context, step, write, effect, surplus, findings));
}

fn may_skip(write: &Write, table: &Table) -> bool {
    write.operations.iter().any(|it| table.may_skip(*it))
}

/// Compares the rows of writes of which no tag tells the count.
fn check_uncounted<'a>(
    context: &Context,
    step: &Step<'a>,
    named: &[(&Write, &Table)],
    allowances: &Allowances<'a>,
    findings: &mut Findings,
) {
    for effect in &step.effects {
        let may_have_made_it = |(_, table): &&(&Write, &Table)| effect.is_within(table);
        let [(write, table)] = Vec::from_iter(named.iter().filter(may_have_made_it))[..] else {
            continue;
        };
        if !write.operations.contains(&effect.operation) {
            continue;
        }
        let mut found = Findings::default();
        crate::rows::check(context, step, write, effect, 0, &mut found);
        let may_be_brought = context.has_claim || allowances.share(step, effect).unsure > 0;
        if found.has(Class::Violation) && may_be_brought {
            let message = format!(
                "Some rows of {} are not as the SQL would leave them, and may be a trigger's.",
                table.name
            );
            findings.gap(Gap::new("not_comparable", message));
        } else {
            findings.absorb(found);
        }
    }
}

fn check_ddl<'a>(
    context: &Context,
    step: &Step<'a>,
    ddl: &Ddl,
    allowances: &Allowances<'a>,
    findings: &mut Findings,
) {
    let is_unexplained = |effect: &&Effect<'a>| {
        !context.has_claim
            && !is_asked_by(ddl, context, step, effect)
            && allowances.share(step, effect).excused < effect.count
    };
    for effect in step.effects.iter().filter(is_unexplained) {
        let did = context.phrase(effect, effect.count);
        if is_removal(effect.operation) && ddl.cascades {
            findings.gap(Gap::new(
                "footprint_unknown",
                format!("By CASCADE Postgres {did}, and there is no claim."),
            ));
        } else {
            findings.unexpected(effect, false, &did, UNASKED);
        }
    }
}

pub fn check_doubts<'a>(step: &Step<'a>, allowances: &Allowances<'a>, findings: &mut Findings) {
    for doubt in step.doubts.iter().filter(|doubt| !allowances.covers_doubt(step, doubt)) {
        let did = phrase(doubt.operation, doubt.count, doubt.name);
        findings.doubt(if is_removal(doubt.operation) {
            format!("The action may have {did}.")
        } else {
            format!("The counters say that Postgres {did}, and the change log cannot show whether a rollback or a conflict undid that.")
        });
    }
}

/// The client was told that the statement succeeded, and its transaction never committed.
pub fn check_uncommitted(step: &Step, has_claim: bool, findings: &mut Findings) {
    let tag = step.statement.tag.as_deref().unwrap_or_default();
    let reported = match (&step.footprint, step.reported()) {
        (Footprint::Ddl(ddl), _)
            if ddl.is_temporary
                || (has_claim
                    && ddl.unread.is_none()
                    && ddl.aims.iter().all(|aim| aim.drops())) =>
        {
            return;
        }
        (Footprint::Ddl(_) | Footprint::Other(_), _) if step.statement.xid.is_some() => {
            tag.to_owned()
        }
        _ if has_claim => return,
        (_, Some(count @ 1..)) => format!("{} as written", rows(count)),
        _ if tag == "NOTIFY" => tag.to_owned(),
        _ => return,
    };
    findings.violation(
        "missing_change",
        format!("The tool reported {reported}, and the transaction did not commit."),
    );
}

/// For a statement with one write: the rows in VALUES, or else the count in the command tag.
pub fn count_meant(step: &Step, named: &[(&Write, &Table)], changed: u64) -> Option<u64> {
    let ([(write, table)], [_]) = (named, step.footprint.writes()) else { return None };
    if write.operations == [Operation::Insert] && !write.values.is_empty() {
        return Some(write.values.len() as u64);
    }
    if let Some((rows, true)) = write.offered.filter(|_| !table.intercepts) {
        return Some(rows);
    }
    // With no tag, a whole primary key still bounds it, and where nothing brings rows they are all its own.
    let by_key = || Some(rows_named(write, table).filter(|_| !table.has_heirs())?.min(changed));
    step.reported().or_else(by_key).or(table.brings_nothing.then_some(changed))
}

/// How many rows a WHERE clause can match, if it ties down the whole primary key.
pub fn rows_named(write: &Write, table: &Table) -> Option<u64> {
    let choices = |name: &str| {
        write
            .conditions
            .iter()
            .find(|(column, _)| column == name)
            .map(|(_, values)| values.len() as u64)
    };
    table.key().map(|column| choices(&column.name)).reduce(|a, b| a?.checked_mul(b?))?
}

pub fn unpublished(table: &str, operation: Option<Operation>) -> Gap {
    let what = match operation {
        Some(Operation::Insert) => "inserts into",
        Some(Operation::Truncate | Operation::Drop) => "what became of",
        _ => "updates and deletes in",
    };
    Gap::new(
        "table_not_published",
        format!("The change log does not show {what} {table}, and the counters do not settle it."),
    )
}
