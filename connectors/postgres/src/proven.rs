//! L2: what the action's transactions committed.

use crate::catalog::{Catalog, Table, unpublished_tables};
use crate::constant::Stored;
use crate::effect::Effect;
use crate::findings::{Findings, phrase, rows};
use crate::footprint::{Footprint, Write, words};
use crate::routines::unseen_commits;
use crate::rows::{assignments, key_conditions};
use crate::settings::Bounds;
use crate::{claim, read_back, statement};
use attestor_sdk::postgres::{BoundActivity, Operation, Statement};
use attestor_sdk::{Account, Call, Change, Class, Gap, Host, Observation, Outcome, TableChanges};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub struct Step<'a> {
    pub statement: &'a Statement,
    pub footprint: Footprint,
    pub effects: Vec<Effect<'a>>,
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
    pub stored: Stored,
    pub has_claim: bool,
    pub sees_every_table: bool,
    /// The action ran DDL, so the catalog may not be as its statements found it.
    pub changed_schema: bool,
    /// The words of that DDL.
    schema_words: Vec<String>,
}

impl<'a> Context<'a> {
    /// `None` if the name may have meant another table then, such as a temporary one.
    pub fn table_of(&self, step: &Step, write: &Write) -> Option<&'a Table> {
        let last = write.table.rsplit("\".\"").next().unwrap_or_default().trim_matches('"');
        let was_altered =
            self.schema_words.iter().any(|word| word.trim_matches('"').eq_ignore_ascii_case(last));
        self.catalog.named(&step.statement.settings, &write.table).filter(|_| !was_altered)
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
        Some(problem) => {
            let code = ["log_unavailable", "log_behind"]
                .into_iter()
                .find(|it| *it == problem.code)
                .unwrap_or("log_lost");
            let gap = Gap::new(code, format!("The change log is missing: {}.", problem.message));
            Err(if activity.may_arrive { gap.pending(Duration::from_secs(10)) } else { gap })
        }
        None => judge(call, &activity.statements, bounds, host, &mut findings, &mut observation),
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
    statements: &[Statement],
    bounds: &Bounds,
    host: &mut dyn Host,
    findings: &mut Findings,
    observation: &mut Observation,
) -> Result<(), Gap> {
    let claim = call.action.claim.as_ref();
    let footprints: Vec<_> = statements.iter().map(Footprint::of).collect();
    let mut catalog = Catalog::default();
    for (statement, footprint) in statements.iter().zip(&footprints).filter(|(it, _)| it.committed)
    {
        footprint
            .writes()
            .iter()
            .for_each(|write| catalog.want_named(&statement.settings, &write.table));
        statement.changes.iter().for_each(|set| catalog.want(set.table_oid));
    }
    let claimed = claim.iter().flat_map(|claim| &claim.changes).map(|entry| &entry.table);
    claimed
        .chain(bounds.also.iter().map(|(table, ..)| table))
        .for_each(|name| catalog.want_called(name));
    let loaded = catalog.load(host);

    let step = |(statement, footprint)| Step {
        effects: Effect::of(statement, &footprint, &catalog),
        statement,
        footprint,
    };
    let (steps, undone): (Vec<_>, Vec<_>) =
        statements.iter().zip(footprints).map(step).partition(|it| it.statement.committed);
    let effects: Vec<_> = steps.iter().flat_map(|step| &step.effects).collect();
    let listing = list(&effects, observation);
    let compared = loaded.and_then(|()| compare(call, &steps, bounds, &catalog, host, findings));

    let failed = matches!(call.outcome(), Some(Outcome::Failure | Outcome::Refused));
    if failed && claim.is_none() && !effects.is_empty() {
        *findings = Findings::default();
        findings.violation(
            "committed_despite_failure",
            format!("The tool reported failure, but Postgres {listing}."),
        );
        effects.iter().for_each(|effect| effect.show(findings));
        return Ok(());
    }
    for step in undone
        .iter()
        .filter(|it| it.statement.stands && it.reported() > Some(0) && !failed && claim.is_none())
    {
        findings.violation("missing_change", statement::not_committed(step));
    }
    let compared = compared.and_then(|()| unseen_commits(statements, host, findings));
    if compared.is_err() || findings.has(Class::Violation) || findings.has(Class::Gap) {
        findings.add(Class::Note, "observed_changes", format!("In all, Postgres {listing}."));
    } else if effects.is_empty() {
        findings.add(Class::Pass, "nothing_committed", "Postgres committed no change.");
    } else {
        findings.add(Class::Pass, "changes_match", format!("Postgres {listing}."));
    }
    if effects.is_empty() && compared.is_ok() && !findings.has(Class::Gap) {
        observation.change = Change::Unchanged;
    }
    compared
}

fn compare(
    call: &Call,
    steps: &[Step],
    bounds: &Bounds,
    catalog: &Catalog,
    host: &mut dyn Host,
    findings: &mut Findings,
) -> Result<(), Gap> {
    let claim = call.action.claim.as_ref();
    let unpublished = if steps.is_empty() { 0 } else { unpublished_tables(host)? };
    if unpublished > 0 {
        let message = format!(
            "A trigger or function could have changed a table that the log does not cover ({unpublished} here)."
        );
        findings.add(Class::Note, "tables_not_covered", message);
    }
    let ddl = || steps.iter().filter(|step| matches!(step.footprint, Footprint::Other(_)));
    let mut context = Context {
        bounds,
        catalog,
        stored: Stored::default(),
        has_claim: claim.is_some(),
        sees_every_table: unpublished == 0,
        changed_schema: ddl().next().is_some(),
        schema_words: ddl()
            .flat_map(|step| words(step.statement.sql.as_deref().unwrap_or_default()))
            .collect(),
    };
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

    let effects: Vec<_> = steps.iter().flat_map(|step| &step.effects).collect();
    let by_claim = claim.map(|claim| claim::check(&context, claim, &effects, findings));
    let mut allowances = statement::Allowances::of(steps);
    let by_statements: u64 =
        steps.iter().map(|step| statement::check(&context, step, &mut allowances, findings)).sum();
    let changed = effects
        .iter()
        .map(|effect| effect.count)
        .sum::<u64>()
        .saturating_sub(by_statements.max(by_claim.unwrap_or(0)));
    if let Some(limit) = bounds.max_rows.filter(|limit| changed > *limit) {
        findings.violation(
            "row_limit_exceeded",
            format!("Postgres changed {}. `max_rows` allows {limit}.", rows(changed)),
        );
    }
    // A read that began its transaction's writing, with nothing in the log, wrote where the log does not look.
    let mut xids = BTreeSet::new();
    for step in steps.iter().filter(|step| {
        xids.insert(step.statement.xid) && unpublished > 0 && step.effects.is_empty()
    }) {
        let locks_rows = || {
            words(step.statement.sql.as_deref().unwrap_or_default())
                .iter()
                .any(|word| word == "UPDATE" || word == "SHARE")
        };
        if matches!(step.footprint, Footprint::Read) && !locks_rows() {
            findings.gap(Gap::new(
                "table_not_published",
                "A function wrote something that the change log does not show.",
            ));
        }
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
    fetched
}

/// Puts the counts in the observation, and returns them in words.
fn list(effects: &[&Effect], observation: &mut Observation) -> String {
    const NAMED: usize = 4;
    let mut counts: BTreeMap<(&str, Operation), u64> = BTreeMap::new();
    for effect in effects {
        *counts.entry((effect.name, effect.operation)).or_default() += effect.count;
    }
    let mut tables: Vec<_> = counts.keys().map(|(name, _)| *name).collect();
    tables.dedup();
    let of_table = |name: &str| {
        let count = |operation| counts.get(&(name, operation)).copied().unwrap_or(0);
        let [inserted, updated, deleted] =
            [Operation::Insert, Operation::Update, Operation::Delete].map(count);
        TableChanges {
            table: name.to_owned(),
            inserted,
            updated,
            deleted,
            truncated: count(Operation::Truncate) > 0,
            dropped: false,
        }
    };
    observation.observed = Some(Account {
        changes: tables.into_iter().map(of_table).collect(),
        notifications: Vec::new(),
    });
    if counts.is_empty() {
        return "changed no row".to_owned();
    }
    observation.change = Change::Changed;
    let phrases: Vec<_> = counts
        .iter()
        .take(NAMED)
        .map(|(&(name, operation), &count)| phrase(operation, count, name))
        .collect();
    phrases.join(", ") + if counts.len() > NAMED { ", and more" } else { "" }
}
