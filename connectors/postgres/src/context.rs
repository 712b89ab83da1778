//! The statements that committed, and what is known around them.

use crate::catalog::{Catalog, Table};
use crate::computed::Computed;
use crate::constant::Stored;
use crate::counters::touches;
use crate::effect::Effect;
use crate::findings::phrase;
use crate::footprint::{Footprint, Write};
use crate::guard::Hold;
use crate::listing::{is_removal, removal};
use crate::names::unqualified;
use crate::settings::Bounds;
use crate::tokens::words;
use crate::unlogged_rows::ReadRows;
use attestor_sdk::postgres::{Operation, Statement};
use std::collections::{BTreeMap, BTreeSet};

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
    pub read_rows: ReadRows,
    pub computed: Computed,
    /// Present if the steps are one transaction that has yet to commit.
    pub hold: Option<&'a Hold>,
    /// The tables that the action's functions and blocks could write to by themselves.
    pub named_in_code: Vec<u32>,
    pub has_claim: bool,
    /// Whether the counters cover every transaction.
    pub is_watched: bool,
    /// Tables whose counters may be above or below what changed.
    inexact: BTreeSet<&'a str>,
    /// By transaction, the names of the temporary tables that it used.
    temporary: BTreeSet<(Option<u64>, &'a str)>,
    /// The names that DDL may have given another meaning, in upper case, each with the last such statement.
    pub schema_words: BTreeMap<String, usize>,
}

impl<'a> Context<'a> {
    pub fn new(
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
                Footprint::Ddl(ddl) if ddl.is_temporary => {}
                Footprint::Ddl(ddl) if !ddl.renames => schema_words.extend(
                    ddl.reshaped().map(|it| (unqualified(it).to_uppercase(), step.position)),
                ),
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
        let is_watched =
            steps.iter().all(|step| step.statement.watched || step.footprint.is_concurrent());
        Self {
            bounds,
            catalog,
            steps,
            stored: Stored::default(),
            read_rows: ReadRows::new(),
            computed: Computed::new(),
            hold: None,
            named_in_code: Vec::new(),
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

    /// The step's writes to lasting tables. `None` unless its SQL tells each table that it writes.
    pub fn tables_written<'s>(&self, step: &'s Step) -> Option<Vec<(&'s Write, &'a Table)>> {
        let writes = Some(step.footprint.writes()).filter(|writes| !writes.is_empty())?;
        let lasting = writes.iter().filter(|it| !self.is_temporary(step.statement, &it.table));
        lasting.map(|it| Some((it, self.table_of(step, it).filter(|it| !it.is_view)?))).collect()
    }

    pub fn code_may_name(&self, effect: &Effect) -> bool {
        self.bounds.tables().next().is_none()
            || effect.table.is_none_or(|table| table.is_among(&self.named_in_code))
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
}
