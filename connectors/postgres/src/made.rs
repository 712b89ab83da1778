//! What the action has made so far, and so may change or remove as it likes.

use crate::context::{Context, Step};
use crate::counters::{count, holds_users_rows, touches};
use crate::ddl::{Aim, Object};
use crate::effect::Effect;
use crate::footprint::Footprint;
use crate::names::may_mean;
use crate::schema_changes::wrote_to_catalog;
use attestor_sdk::postgres::{Operation, Touch};
use std::collections::{BTreeMap, BTreeSet};

/// Tables go by their oid, so that no rename passes one off as another.
#[derive(Clone, Default)]
pub struct Made {
    pub tables: BTreeSet<u32>,
    pub columns: BTreeSet<(u32, String)>,
    /// How many of a table's rows are surely the action's.
    pub rows: BTreeMap<u32, u64>,
}

/// The aims of a statement that are columns, each with its table.
pub fn column_aims<'a>(step: &'a Step) -> impl Iterator<Item = (&'a Touch, &'a Aim)> {
    let aims = match &step.footprint {
        Footprint::Ddl(ddl) => ddl.aims.as_slice(),
        _ => &[],
    };
    let aims = aims.iter().filter(|aim| aim.object == Object::Column && aim.property.is_none());
    aims.filter(|aim| !aim.is_of_new_table).filter_map(|aim| {
        let mut tables = touches(step.statement).filter(|it| holds_users_rows(it));
        Some((tables.find(|it| may_mean(&aim.owner, &it.name))?, aim))
    })
}

/// The tables or partitions in which the counters saw an effect.
pub fn parts_of<'a>(
    context: &'a Context,
    step: &'a Step,
    effect: &'a Effect,
) -> impl Iterator<Item = &'a Touch> {
    touches(step.statement).filter(|it| {
        count(it, effect.operation) > 0
            && context.catalog.counted_as(it.oid, &it.name, effect.operation).1 == effect.name
    })
}

impl Made {
    /// `visit` sees what had been made when each step ran.
    pub fn follow<'s, 'a>(
        &mut self,
        steps: &'s [Step<'a>],
        mut visit: impl FnMut(&Self, &'s Step<'a>),
    ) {
        for step in steps {
            let tables = || touches(step.statement).filter(|it| holds_users_rows(it));
            self.tables.extend(tables().filter(|it| it.created).map(|it| it.oid));
            visit(self, step);
            for (table, aim) in column_aims(step) {
                let Footprint::Ddl(ddl) = &step.footprint else { continue };
                let was_skipped =
                    aim.may_differ && (ddl.may_be_half_done || !wrote_to_catalog(step.statement));
                let column = (table.oid, aim.part.clone());
                if !aim.exists {
                    self.columns.remove(&column);
                } else if aim.type_name.is_some() && !ddl.retypes && !was_skipped {
                    self.columns.insert(column);
                }
            }
            // Only a command tag tells that the rows stayed, and were not just tried.
            let inserted = step.reported().filter(|_| !step.effects.is_empty());
            for table in tables() {
                let rows = self.rows.entry(table.oid).or_default();
                *rows = (*rows + count(table, Operation::Insert).min(inserted.unwrap_or(0)))
                    .saturating_sub(count(table, Operation::Delete));
            }
            self.rows.retain(|_, rows| *rows > 0);
        }
    }

    pub fn rows_in(&self, oid: u32) -> u64 {
        self.rows.get(&oid).copied().unwrap_or(0)
    }

    /// Whether the effect is on a table that the action made, or only fills columns that it added.
    pub fn covers(&self, context: &Context, step: &Step, effect: &Effect) -> bool {
        let mut parts = parts_of(context, step, effect).peekable();
        let fills = || {
            let ([write], Some(table)) = (step.footprint.writes(), effect.table) else {
                return false;
            };
            let is_new = |name: &String| self.columns.contains(&(table.oid, name.clone()));
            let is_harmless = |name| is_new(name) || context.bounds.is_automatic(&table.name, name);
            effect.operation == Operation::Update
                && may_mean(&write.table, effect.name)
                && write.columns.iter().any(is_new)
                && write.columns.iter().all(is_harmless)
        };
        (parts.peek().is_some() && parts.all(|it| self.tables.contains(&it.oid))) || fills()
    }
}
