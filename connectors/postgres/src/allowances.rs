//! What `also` allows, by transaction: a deferred trigger's rows all come at its end.

use crate::context::{Context, Step};
use crate::effect::Effect;
use crate::footprint::Write;
use attestor_sdk::postgres::Operation;
use std::collections::BTreeMap;

pub struct Allowances<'a> {
    rows_meant: BTreeMap<Option<u64>, u64>,
    used: BTreeMap<(Option<u64>, &'a str, Operation), u64>,
}

impl<'a> Allowances<'a> {
    pub fn of(context: &Context) -> Self {
        let mut rows_meant = BTreeMap::new();
        for step in context.steps.iter().filter(|step| !step.footprint.writes().is_empty()) {
            let writes = step.footprint.writes();
            let is_own = |effect: &&Effect| {
                let made_it = |write: &Write| {
                    write.operations.contains(&effect.operation)
                        && context
                            .table_of(step, write)
                            .is_some_and(|table| effect.is_within(table))
                };
                writes.iter().any(made_it)
            };
            let counted = || step.effects.iter().filter(is_own).map(|effect| effect.count).sum();
            // The tag counts only the outermost of several writes.
            let reported = step.reported().filter(|_| writes.len() == 1);
            *rows_meant.entry(step.statement.xid).or_default() +=
                reported.unwrap_or_else(counted).max(1);
        }
        Self { rows_meant, used: BTreeMap::new() }
    }

    /// True if all of the effect is allowed.
    pub fn take(&mut self, context: &Context, step: &Step, effect: &Effect<'a>) -> bool {
        self.take_up_to(effect.count, context, step, effect) == effect.count
    }

    /// Returns how many it got of `rows` like the effect's.
    pub fn take_up_to(
        &mut self,
        rows: u64,
        context: &Context,
        step: &Step,
        effect: &Effect<'a>,
    ) -> u64 {
        let xid = step.statement.xid;
        let allowed = context.allowance(effect, self.rows_meant.get(&xid).copied().unwrap_or(1));
        let used = self.used.entry((xid, effect.name, effect.operation)).or_default();
        let taken = rows.min(allowed - *used);
        *used += taken;
        taken
    }
}
