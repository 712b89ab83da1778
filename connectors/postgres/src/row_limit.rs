//! Holds all that an action changed or removed against `max_rows`.

use crate::allowances::Allowances;
use crate::context::{Context, Step};
use crate::counters::touches;
use crate::effect::Effect;
use crate::findings::{Findings, rows};
use crate::footprint::Footprint;
use crate::guard::Spent;
use crate::listing::is_removal;
use crate::origin::is_asked_by;
use attestor_sdk::Gap;
use attestor_sdk::postgres::Touch;

/// The rows of one table that lost data to a statement, and whether those are all.
pub fn rows_lost(touch: &Touch) -> Option<(u64, bool)> {
    let is_count = matches!(touch.kind.as_str(), "rows" | "first rows");
    is_count.then(|| (touch.rows_before.unwrap_or(0), touch.kind == "rows"))
}

pub fn check<'a>(
    context: &Context<'a>,
    allowances: &Allowances<'a>,
    spent: &mut Spent,
    findings: &mut Findings,
) {
    let (Some(limit), steps) = (context.bounds.max_rows, context.steps) else { return };
    let mut allowed = allowances.total();
    let written: u64 = steps.iter().map(|step| rows_written(context, step)).sum();
    // The guard's own limit leaves what the action made to the action, and removals to the claim.
    let (is_default, mut own) = (context.bounds.is_default_limit, 0);
    spent.made.follow(steps, |made, step| {
        let effects = step.effects.iter().filter(|it| is_default && !is_removal(it.operation));
        let effects = effects.filter(|it| made.covers(context, step, it));
        own += effects.map(|it| it.count - allowances.share(step, it).excused).sum::<u64>();
    });
    let lost = steps.iter().flat_map(|step| touches(step.statement)).filter_map(rows_lost);
    let lost: u64 = lost.filter(|_| !is_default).map(|(rows, _)| rows).sum();
    spent.rows += written.saturating_sub(allowed.excused + own) + lost;
    let changed = spent.rows;
    if context.hold.is_some() {
        allowed.unsure = 0;
    }
    let did = if lost > 0 { "changed or removed" } else { "changed" };
    let sentence = format!("Postgres {did} {}. `max_rows` allows {limit}", rows(changed));
    if changed.saturating_sub(allowed.unsure) > limit {
        return findings.violation("row_limit_exceeded", sentence + ".");
    }
    if changed > limit {
        let message = sentence + ", and the SQL does not tell which of them `also` covers.";
        findings.gap(Gap::new("footprint_unknown", message));
    }
    for step in steps.iter().filter(|step| !is_default && has_uncounted_loss(context, step)) {
        let message = "Not every row that lost data could be counted, to hold against `max_rows`.";
        findings.about(step.statement).gap(Gap::new("too_many_rows", message));
    }
}

/// Where the counters are in doubt, the command tag still tells.
fn rows_written(context: &Context, step: &Step) -> u64 {
    let effects = step.effects.iter().filter(|it| !is_removal(it.operation));
    let is_plain = context.tables_written(step).is_some_and(|named| {
        named.len() == step.footprint.writes().len()
            && named.iter().all(|(_, table)| !table.intercepts && !table.is_foreign)
    });
    effects.map(|it| it.count).sum::<u64>().max(step.reported().filter(|_| is_plain).unwrap_or(0))
}

/// The relay counts ahead of a statement that says what it removes, so not within a routine or a trigger.
fn has_uncounted_loss(context: &Context, step: &Step) -> bool {
    let counts = || touches(step.statement).filter(|it| rows_lost(it).is_some());
    let is_counted = |effect: &Effect| match &step.footprint {
        Footprint::Ddl(ddl) if is_asked_by(ddl, context, step, effect) => step.statement.watched,
        _ => counts().any(|it| it.name == effect.name),
    };
    counts().filter_map(rows_lost).any(|(_, are_all)| !are_all)
        || step.effects.iter().any(|it| is_removal(it.operation) && !is_counted(it))
}
