//! L2: what the action's transactions committed.

use crate::catalog::{Catalog, Table};
use crate::constant::Stored;
use crate::counters::{Totals, count, holds_users_rows, touches};
use crate::effect::Effect;
use crate::findings::{Findings, phrase, rows};
use crate::footprint::{Footprint, Write, unqualified, words};
use crate::listing::{Listing, is_removal, removal};
use crate::routines::unseen_commits;
use crate::rows::{assignments, key_conditions};
use crate::settings::Bounds;
use crate::{
    claim, notifications, reach, read_back, schema_changes, schema_read_back, statement, told,
};
use attestor_sdk::postgres::{BoundActivity, Operation, Statement};
use attestor_sdk::{Call, Change, Class, Gap, Host, Level, Observation, Reason};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub struct Step<'a> {
    pub position: usize,
    pub statement: &'a Statement,
    pub footprint: Footprint,
    pub effects: Vec<Effect<'a>>,
    /// Attempts that may or may not have been undone.
    pub doubts: Vec<Effect<'a>>,
}

impl Step<'_> {
    /// The count in its command tag, if that is a count of rows written.
    pub fn reported(&self) -> Option<u64> {
        let (verb, rest) = self.statement.tag.as_deref()?.split_once(' ')?;
        rest.rsplit(' ')
            .next()?
            .parse()
            .ok()
            .filter(|_| matches!(verb, "INSERT" | "UPDATE" | "DELETE" | "MERGE" | "COPY"))
    }
}

/// What every comparison needs.
pub struct Context<'a> {
    pub bounds: &'a Bounds,
    pub catalog: &'a Catalog,
    pub steps: &'a [Step<'a>],
    pub stored: Stored,
    pub has_claim: bool,
    /// Whether the counters cover every transaction.
    pub is_watched: bool,
    /// Tables whose counters may be above or below what changed.
    inexact: BTreeSet<&'a str>,
    /// By transaction, the names of the temporary tables that it used.
    temporary: BTreeSet<(Option<u64>, &'a str)>,
    /// The words of any DDL in upper case, each with the last statement that holds it.
    pub schema_words: BTreeMap<String, usize>,
}

impl<'a> Context<'a> {
    fn new(
        bounds: &'a Bounds,
        catalog: &'a Catalog,
        steps: &'a [Step<'a>],
        has_claim: bool,
    ) -> Self {
        let (mut inexact, mut temporary, mut schema_words) =
            (BTreeSet::new(), BTreeSet::new(), BTreeMap::new());
        for step in steps {
            let statement = step.statement;
            let names = touches(statement)
                .filter(|it| it.temporary)
                .filter_map(|it| it.name.split_once('.'));
            temporary.extend(names.map(|(_, name)| (statement.xid, name)));
            inexact.extend(step.doubts.iter().map(|doubt| doubt.name));
            match &step.footprint {
                Footprint::Ddl(ddl) if ddl.aims.is_empty() || ddl.is_temporary => {}
                Footprint::Ddl(_) | Footprint::Other(_) => {
                    let words = words(statement.sql.as_deref().unwrap_or_default());
                    schema_words.extend(
                        words.iter().map(|it| (it.trim_matches('"').to_uppercase(), step.position)),
                    );
                }
                // Counters start afresh with a TRUNCATE, and go with a DROP.
                _ => inexact.extend(
                    step.effects.iter().filter(|it| is_removal(it.operation)).map(|it| it.name),
                ),
            }
        }
        let is_watched = steps.iter().all(|step| step.statement.watched);
        Self {
            bounds,
            catalog,
            steps,
            stored: Stored::default(),
            has_claim,
            is_watched,
            inexact,
            temporary,
            schema_words,
        }
    }

    /// `None` if the name may have meant another table then, or one with other columns.
    pub fn table_of(&self, step: &Step, write: &Write) -> Option<&'a Table> {
        let last_ddl = self.schema_words.get(&unqualified(&write.table).to_uppercase());
        let is_unsure =
            last_ddl.is_some_and(|position| *position > step.position || !step.statement.watched);
        self.catalog
            .named(&step.statement.settings, &write.table)
            .filter(|_| !is_unsure && !self.is_temporary(step.statement, &write.table))
    }

    /// `name` is as SQL.
    pub fn is_temporary(&self, statement: &Statement, name: &str) -> bool {
        (!name.contains("\".\"") || name.starts_with("\"pg_temp"))
            && self.temporary.contains(&(statement.xid, &unqualified(name)))
    }

    /// Whether every such change to the table is among the effects.
    pub fn sees(&self, table: &Table, operation: Operation) -> bool {
        let name = self.catalog.whole(table.oid).map_or(&table.name, |whole| &whole.name);
        table.publishes(operation) || (!table.is_foreign && self.counts_exactly(name, operation))
    }

    pub fn counts_exactly(&self, name: &str, operation: Operation) -> bool {
        let is_doubted =
            || self.steps.iter().flat_map(|step| &step.doubts).any(|it| it.name == name);
        self.is_watched
            && !(self.inexact.contains(name) && (!is_removal(operation) || is_doubted()))
    }

    /// What an effect did, for a sentence.
    pub fn phrase(&self, effect: &Effect, count: u64) -> String {
        if is_removal(effect.operation) {
            removal(self.steps, effect.name, effect.operation)
        } else {
            phrase(effect.operation, count, effect.name)
        }
    }

    /// How many rows like these `also` allows beside `base` rows that were meant.
    pub fn allowance(&self, effect: &Effect, base: u64) -> u64 {
        let applies =
            |table: &str| self.catalog.called(table).is_some_and(|table| effect.is_within(table));
        let allowed = self
            .bounds
            .also
            .iter()
            .filter(|(table, operation, _)| *operation == effect.operation && applies(table));
        allowed.map(|(.., rows)| rows.saturating_mul(base)).max().unwrap_or(0)
    }
}

pub fn observe(
    call: &Call,
    activity: &BoundActivity,
    bounds: &Bounds,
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
            let code = ["log_unavailable", "log_behind"]
                .into_iter()
                .find(|it| *it == problem.code)
                .unwrap_or("log_lost");
            let gap = Gap::new(code, format!("The change log is missing: {}.", problem.message));
            Err(if activity.may_arrive { gap.pending(Duration::from_secs(10)) } else { gap })
        }
        None => judge(call, activity, bounds, host, &mut findings, &mut observation),
    };
    if let Err(gap) = result {
        observation.look_again_ms = gap.look_again.map(|wait| wait.as_millis() as u64);
        findings.gap(gap);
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

fn judge(
    call: &Call,
    activity: &BoundActivity,
    bounds: &Bounds,
    host: &mut dyn Host,
    findings: &mut Findings,
    observation: &mut Observation,
) -> Result<(), Gap> {
    let (claim, statements) = (call.action.claim.as_ref(), &activity.statements);
    let footprints: Vec<_> = statements.iter().map(Footprint::of).collect();
    let mut catalog = Catalog::default();
    for (statement, footprint) in statements.iter().zip(&footprints).filter(|(it, _)| it.committed)
    {
        footprint
            .writes()
            .iter()
            .for_each(|write| catalog.want_named(&statement.settings, &write.table));
        if let Footprint::Ddl(ddl) = footprint {
            ddl.truncates.iter().for_each(|table| catalog.want_named(&statement.settings, table));
        }
        statement.changes.iter().for_each(|set| catalog.want(set.table_oid));
        for touch in touches(statement).filter(|it| holds_users_rows(it)) {
            if count(touch, Operation::Drop) > 0 {
                catalog.note_dropped(touch)
            } else {
                catalog.want(touch.oid)
            }
        }
    }
    let claimed = claim.iter().flat_map(|claim| &claim.changes).map(|entry| &entry.table);
    claimed
        .chain(bounds.also.iter().map(|(table, ..)| table))
        .for_each(|name| catalog.want_called(name));
    let loaded = catalog.load(host);

    let totals = Totals::of(statements);
    let step = |(position, (statement, footprint))| {
        let counted = totals.beyond_the_log(statement, &footprint, &catalog);
        let effects = Effect::of(statement, &footprint, &catalog, counted.certain);
        Step { position, statement, footprint, effects, doubts: counted.doubtful }
    };
    let (steps, undone): (Vec<_>, Vec<_>) = statements
        .iter()
        .zip(footprints)
        .enumerate()
        .map(step)
        .partition(|it| it.statement.committed);
    let channels = notifications::by_channel(activity, &steps);
    let listing = Listing::of(&steps, &channels);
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
    let caveat = told::check(call, activity, &steps, bounds, findings);
    let compared = loaded.and_then(|()| {
        let mut context = Context::new(bounds, &catalog, &steps, claim.is_some());
        let rows_meant = compare(call, &mut context, host, findings)?;
        notifications::check(activity, &channels, claim, bounds, rows_meant, findings);
        schema_changes::check(&steps, host, findings)?;
        schema_read_back::of_committed(&context, &steps, host, findings)?;
        reach::check(activity, &steps, host, findings)?;
        unseen_commits(statements, host, findings)
    });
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

/// Compares the rows, and returns how many the action meant to change, or 1 if none.
fn compare(
    call: &Call,
    context: &mut Context,
    host: &mut dyn Host,
    findings: &mut Findings,
) -> Result<u64, Gap> {
    let (claim, steps, bounds) = (call.action.claim.as_ref(), context.steps, context.bounds);
    for step in steps.iter().filter(|step| step.effects.iter().any(Effect::has_every_row)) {
        if let [write] = step.footprint.writes()
            && let Some(table) = context.table_of(step, write)
        {
            let keys = key_conditions(write, table)
                .flat_map(|(column, constants)| constants.iter().map(move |it| (column, it)));
            for (column, constant) in
                write.values.iter().flat_map(|values| assignments(write, table, values)).chain(keys)
            {
                context.stored.want(&step.statement.settings, constant, column);
            }
        }
    }
    let fetched = context.stored.fetch(host);

    let context = &*context;
    let effects: Vec<_> = steps.iter().flat_map(|step| &step.effects).collect();
    let by_claim = claim.map(|claim| claim::check(context, claim, &effects, findings));
    let mut allowances = statement::Allowances::of(steps);
    let by_statements: u64 =
        steps.iter().map(|step| statement::check(context, step, &mut allowances, findings)).sum();
    steps.iter().for_each(|step| statement::check_doubts(context, step, &mut allowances, findings));
    let (removals, writes): (Vec<&Effect>, Vec<_>) =
        effects.iter().partition(|it| is_removal(it.operation));
    let changed = writes
        .iter()
        .map(|effect| effect.count)
        .sum::<u64>()
        .saturating_sub(by_statements.max(by_claim.unwrap_or(0)));
    match (bounds.max_rows, removals.first()) {
        (Some(limit), _) if changed > limit => {
            findings.violation(
                "row_limit_exceeded",
                format!("Postgres changed {}. `max_rows` allows {limit}.", rows(changed)),
            );
        }
        (Some(_), Some(removed)) => {
            let message = format!(
                "Postgres {}, and keeps no count that `max_rows` could be held against.",
                context.phrase(removed, 1)
            );
            findings.gap(Gap::new("too_many_rows", message));
        }
        _ => {}
    }
    for step in steps.iter().filter(|_| claim.is_none()) {
        if let Footprint::Write(write) = &step.footprint
            && let Some(table) = context.table_of(step, write).filter(|table| table.intercepts)
            && step
                .reported()
                .zip(statement::rows_named(write, table))
                .is_some_and(|(reported, named)| reported < named)
        {
            read_back::find_swallowed(step.statement, bounds, host, findings)?;
        }
    }
    fetched.map(|()| changed.max(1))
}
