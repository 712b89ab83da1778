//! What an undo would do, and what stands in its way.

use super::catalog::{self, Table};
use super::net::{self, Cell, Image, NetRow};
use super::session::Session;
use super::{coverage, id_of};
use crate::changes::{self, ChangedRow, TableRows};
use crate::evidence::Evidence;
use crate::postgres::relay::recorded_activity;
use crate::{Effect, Engine, Error, log};
use attestor_pg_wire::Connection;
use attestor_sandbox::Named;
use attestor_sandbox::api::{Operation, Statement};
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// Each table with its rows to restore, parents first.
pub(super) type Work = Vec<(Table, Vec<NetRow>)>;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The action's.
    pub id: String,
    pub target: String,
    /// Why it cannot be undone at all.
    pub obstacles: Vec<String>,
    /// The first of the rows that have changed since.
    pub conflicts: Vec<Conflict>,
    pub conflict_count: u64,
    /// What stays as it is, even if the rows are restored.
    pub not_restored: Vec<String>,
    pub has_triggers: bool,
    pub switches_triggers_off: bool,
    /// What the server said, if applying it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    #[serde(skip)]
    pub(super) next_id: String,
    #[serde(skip)]
    pub(super) work: Work,
}

#[derive(Serialize)]
pub struct Conflict {
    pub row: String,
    pub why: &'static str,
}

pub(super) fn unreachable(error: attestor_pg_wire::Error) -> Error {
    Error::storage(format!("Postgres could not be asked: {error}"))
}

/// It reads the database, and changes nothing.
pub fn plan(engine: &Engine, id: &str) -> Result<Plan, Error> {
    let mut plan = Plan { id: id.to_owned(), ..Plan::default() };
    let Some(mut evidence) = plan.read_ledger(engine)? else { return Ok(plan) };
    let rule = evidence.rule()?;
    plan.target = rule.and_then(|rule| rule.observe).unwrap_or(evidence.action()?.call.target);
    let problem = recorded_activity(&evidence).map(|activity| activity.log_problem.clone());
    let mut statements = changes::statements(&mut evidence).unwrap_or_default();
    statements.retain(|it| it.committed || (it.stands && !it.followed));
    plan.obstacles = match (problem, &evidence.finding.observed) {
        (None, _) => {
            vec!["It did not go through the Postgres relay, so its rows are not known.".to_owned()]
        }
        (Some(Some(problem)), _) => {
            vec![format!("The change log does not have it: {}.", problem.message)]
        }
        (_, None) => vec![
            "What it changed was not counted, so the change log may lack some of it.".to_owned(),
        ],
        _ => coverage::obstacles(&statements, &evidence.finding),
    };
    if plan.obstacles.is_empty() {
        plan.read_database(engine, statements, &evidence)
            .map_err(|error| error.scrubbed(&engine.access.scrubber))?;
    }
    Ok(plan)
}

impl Plan {
    pub fn can_apply(&self) -> bool {
        self.obstacles.is_empty() && self.conflict_count == 0
    }

    /// `None` if the ledger alone shows that it cannot be undone.
    fn read_ledger(&mut self, engine: &Engine) -> Result<Option<Evidence>, Error> {
        let (store, id) = (&engine.store, self.id.clone());
        let found = store.read(|view| {
            let deeds_of = |id: &str| log::deeds_of(view, &store.core, &store.key(view)?, id);
            if view.has_attempt(&id)? {
                return Ok(Err("It is still open, and may write more.".to_owned()));
            }
            let deeds = deeds_of(&id)?;
            let (first, latest) =
                deeds.first().zip(deeds.last()).ok_or_else(|| Error::no_action(&id))?;
            self.target.clone_from(&latest.deed.target);
            for next in (1..).map(|attempt| id_of(first.deed.index, attempt)) {
                let earlier = deeds_of(&next)?.pop();
                let Some(earlier) = earlier else {
                    self.next_id = next;
                    if view.has_attempt(&self.next_id)? { continue } else { break }
                };
                let undoes = earlier
                    .evidence
                    .as_deref()
                    .map(Evidence::parse)
                    .transpose()?
                    .and_then(|it| it.undoes);
                if undoes.as_ref() == Some(&id)
                    && matches!(earlier.deed.effect, Effect::VerifiedEffect | Effect::StateChanged)
                {
                    return Ok(Err(format!("It has been undone already, by {next}.")));
                }
            }
            let pruned = || "Its evidence has been pruned, and the old rows with it.".to_owned();
            Ok(latest.evidence.as_deref().map(Evidence::parse).transpose()?.ok_or_else(pruned))
        })?;
        Ok(found.map_err(|why| self.obstacles.push(why)).ok())
    }

    fn read_database(
        &mut self,
        engine: &Engine,
        statements: Vec<Statement>,
        evidence: &Evidence,
    ) -> Result<(), Error> {
        let Some(oldest_open_xid) = evidence.oldest_open_xid else {
            self.obstacles.push(
                "Its evidence does not show whether its tables have been altered since.".to_owned(),
            );
            return Ok(());
        };
        let database = engine.access.database(&self.target)?;
        let address = &database.source.database;
        let mut connection = Connection::open(address, database.timeout).map_err(unreachable)?;
        let names = BTreeMap::from_iter(
            statements.iter().flat_map(|it| &it.changes).map(|set| (set.table_oid, &set.table)),
        );
        let tables = catalog::read(&mut connection, &Vec::from_iter(names.keys().copied()))?;
        let gone = names
            .into_iter()
            .filter(|(oid, name)| !tables.iter().any(|it| (it.oid, &it.name) == (*oid, name)));
        self.obstacles.extend(gone.map(|(_, name)| {
            format!("The table {name} has been dropped, renamed or made anew since.")
        }));
        for observed in evidence
            .finding
            .observed
            .iter()
            .filter(|_| self.obstacles.is_empty())
            .collect::<Vec<_>>()
        {
            self.obstacles = coverage::unlogged(&statements, observed, &tables);
            let sent = observed
                .notifications
                .iter()
                .map(|(channel, count)| format!("{count} on {channel}"));
            let sent = Some(Vec::from_iter(sent).join(", ")).filter(|sent| !sent.is_empty());
            self.not_restored.extend(sent.map(|sent| {
                format!("Its notifications have been delivered, and cannot be called back: {sent}.")
            }));
        }
        let sets_sequence = statements
            .iter()
            .flat_map(|it| &it.sql)
            .any(|sql| attestor_pg_relay::mentions(sql, "setval"));
        let mut sets = BTreeMap::<_, Vec<_>>::new();
        for Statement { changes, xid, .. } in statements {
            changes
                .into_iter()
                .for_each(|set| sets.entry(set.table_oid).or_default().push((set, xid)));
        }
        let mut drew_values = sets_sequence;
        for table in tables {
            let sets = sets.remove(&table.oid).unwrap_or_default();
            drew_values |= table.has_sequence
                && sets.iter().any(|(set, _)| set.operation == Operation::Insert);
            match net::of(&table, sets, oldest_open_xid) {
                Ok(rows) => self.work.extend((!rows.is_empty()).then_some((table, rows))),
                Err(why) => self.obstacles.push(why),
            }
        }
        self.not_restored.extend(drew_values.then(|| "Sequences stay where they are, so the values that it drew or set are not given back.".to_owned()));
        if self.work.is_empty() && self.obstacles.is_empty() {
            self.obstacles
                .push("It left no row changed, so there is nothing to restore.".to_owned());
        }
        if !self.obstacles.is_empty() {
            self.work.clear();
            return Ok(());
        }
        self.has_triggers = self.work.iter().any(|(table, _)| table.has_triggers);
        self.switches_triggers_off = self.has_triggers
            && self.work.iter().all(|(table, rows)| can_check_by_hand(table, rows))
            && connection
                .execute("BEGIN; SET LOCAL session_replication_role = replica; ROLLBACK")
                .is_ok();
        drop(connection);
        let conflicts = Session::begin(address, database.timeout, &self.work)
            .and_then(|mut session| session.conflicts(false));
        (self.conflicts, self.conflict_count) = conflicts.map_err(unreachable)?;
        Ok(())
    }

    /// What the undo would do to each table, parents first. `before` is a row as the action left it.
    pub fn tables(&self) -> Vec<TableRows> {
        let mut all = Vec::<TableRows>::new();
        for (table, rows) in &self.work {
            let values = |image: &Image| {
                let cells =
                    table.columns.iter().zip(image).filter(|(_, cell)| **cell != Cell::Unknown);
                let text = |cell: &Cell| {
                    if let Cell::Text(text) = cell { Some(text.clone()) } else { None }
                };
                cells.map(|(column, cell)| (column.name.clone(), text(cell))).collect()
            };
            for row in rows {
                let known = all
                    .iter()
                    .rposition(|it| (&it.table, it.operation) == (&table.whole, row.remedy()));
                let group = match known.and_then(|at| all.get_mut(at)) {
                    Some(group) => group,
                    None => all.push_mut(TableRows {
                        columns: table.columns.iter().map(|it| it.name.clone()).collect(),
                        ..TableRows::new(&table.whole, row.remedy())
                    }),
                };
                (group.count, group.kept) = (group.count + 1, group.kept + 1);
                group.rows.push(ChangedRow {
                    stray: false,
                    before: row.now.as_ref().map(values),
                    after: row.was.as_ref().map(values),
                });
            }
        }
        all
    }

    pub(super) fn claim(&self) -> Value {
        let mut changes = BTreeMap::<_, BTreeMap<_, u64>>::new();
        for (table, rows) in &self.work {
            let counts = changes.entry(&table.whole).or_default();
            rows.iter().for_each(|row| *counts.entry(row.remedy().name()).or_default() += 1);
        }
        json!({ "changes": changes })
    }
}

/// With triggers off, the server checks no foreign key and no deferrable index. The undo can check only the keys whose values it has.
fn can_check_by_hand(table: &Table, rows: &[NetRow]) -> bool {
    let is_at_hand = |at: usize| {
        rows.iter()
            .flat_map(|row| row.was.iter().chain(&row.now))
            .filter_map(|it| it.get(at))
            .all(|it| !it.is_hidden())
    };
    let mut keys = table.parents.iter().chain(&table.children);
    !table.has_deferrable_index
        && keys.all(|key| {
            table.positions(&key.own_columns).is_some_and(|all| all.into_iter().all(is_at_hand))
        })
}
