//! Which of a statement's rows its SQL wrote, and which its triggers, rules and cascades brought.

use crate::catalog::{Table, over_list, select};
use crate::context::{Context, Step};
use crate::counters::touches;
use crate::ddl::Ddl;
use crate::effect::Effect;
use crate::footprint::{Footprint, Write};
use crate::names::may_mean;
use crate::reach::code_in;
use crate::statement::count_meant;
use attestor_sdk::postgres::{BoundActivity, Operation};
use attestor_sdk::{Gap, Host};

/// The tables that these texts name, or the functions and views that they lead to. Dynamic SQL may name any.
const NAMED_IN_CODE: &str = r#"
    WITH RECURSIVE code (name, text) AS (
      SELECT proname, coalesce(pg_get_function_sqlbody(oid), prosrc) FROM pg_proc WHERE oid >= 16384 AND prorettype <> 'trigger'::regtype
      UNION ALL SELECT relname, pg_get_viewdef(oid) FROM pg_class WHERE oid >= 16384 AND relkind = 'v'),
    keyed AS MATERIALIZED (SELECT lower(coalesce(substring(name FROM '\w+'), '')) AS key, text FROM code),
    reached (word) AS (SELECT word COLLATE "C" FROM json_array_elements_text($1) text, regexp_split_to_table(lower(text) || ' ', '\W+') word
      UNION SELECT next COLLATE "C" FROM reached JOIN keyed ON key = word, regexp_split_to_table(lower(text), '\W+') next)
    SELECT DISTINCT coalesce(pg_partition_root(oid)::oid, oid) FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p')
      AND (lower(coalesce(substring(relname FROM '\w+'), '')) IN (TABLE reached) OR 'execute' IN (TABLE reached))"#;

/// How one effect's rows divide. The rest were brought.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub own: u64,
    /// They may be the SQL's own.
    pub unsure: u64,
}

impl Origin {
    /// One for each of the step's effects. Rows beyond the statement's count go first to the effects that are `expected`.
    pub fn of(context: &Context, step: &Step, expected: impl Fn(&Effect) -> bool) -> Vec<Self> {
        let all = |effect: &Effect, is_own: bool, is_unsure: bool| Self {
            own: if is_own { effect.count } else { 0 },
            unsure: if is_unsure { effect.count } else { 0 },
        };
        let effects = step.effects.iter();
        if let Footprint::Ddl(ddl) = &step.footprint {
            return effects.map(|it| all(it, is_asked_by(ddl, context, step, it), false)).collect();
        }
        let Some(named) = context.tables_written(step) else {
            let is_named = |it: &Effect| step.statement.sql.is_none() || context.code_may_name(it);
            return effects.map(|it| all(it, false, is_named(it))).collect();
        };
        let is_own = |effect: &Effect| is_made_by(&named, effect);
        let changed = effects.clone().filter(|it| is_own(it)).map(|it| it.count).sum();
        let Some(meant) = count_meant(step, &named, changed) else {
            return effects.map(|it| all(it, false, is_own(it))).collect();
        };
        let mut origins: Vec<_> = effects.clone().map(|it| all(it, is_own(it), false)).collect();
        let mut in_order: Vec<_> = effects.zip(&mut origins).collect();
        in_order.sort_by_key(|(effect, _)| !expected(effect));
        let mut surplus = changed.saturating_sub(meant);
        for (_, origin) in in_order {
            let brought = surplus.min(origin.own);
            (origin.own, surplus) = (origin.own - brought, surplus - brought);
        }
        origins
    }
}

pub fn is_made_by(writes: &[(&Write, &Table)], effect: &Effect) -> bool {
    writes.iter().any(|(write, table)| {
        effect.is_within(table) && write.operations.contains(&effect.operation)
    })
}

pub fn is_asked_by(ddl: &Ddl, context: &Context, step: &Step, effect: &Effect) -> bool {
    let named = |name: &String| context.catalog.named(&step.statement.settings, name);
    match effect.operation {
        Operation::Insert => touches(step.statement).any(|it| it.created && it.name == effect.name),
        Operation::Update | Operation::Delete => false,
        Operation::Truncate | Operation::Drop => {
            let tables: Vec<_> = ddl.removed().filter_map(named).collect();
            // Emptying every partition counts as emptying the whole.
            let is_among_them = |it: &Table| {
                tables.iter().any(|table| it.descends_from(table))
                    || (it.is_partitioned && it.is_covered_by(&tables))
            };
            effect.table.is_some_and(is_among_them)
                || ddl.drops_schema_of(effect.name)
                || ddl.removed().any(|name| may_mean(name, effect.name))
        }
    }
}

/// The tables that the code behind a function call, a block or a view could write to by itself.
pub fn named_in_code(
    context: &Context,
    activity: &BoundActivity,
    host: &mut dyn Host,
) -> Result<Vec<u32>, Gap> {
    let is_opaque = |step: &&Step| {
        !step.effects.is_empty()
            && !matches!(step.footprint, Footprint::Ddl(_))
            && context.tables_written(step).is_none()
    };
    let texts = context.steps.iter().filter(is_opaque).flat_map(|it| &it.statement.sql);
    let mut seeds: Vec<_> = texts.map(|sql| code_in(sql)).collect();
    if seeds.is_empty() || context.bounds.tables().next().is_none() {
        return Ok(Vec::new());
    }
    // An EXECUTE or a FETCH runs the text of an earlier statement. If that is lost, it may be any.
    let runs_earlier_text =
        |seed: &String| seed.starts_with("EXECUTE") || seed.starts_with("FETCH");
    if let Some(earlier) =
        activity.other_sql.as_ref().filter(|_| seeds.iter().any(runs_earlier_text))
    {
        let earlier = earlier.iter().map(|sql| code_in(sql));
        let prepared: Vec<_> =
            earlier.filter(|it| it.starts_with("PREPARE") || it.starts_with("DECLARE")).collect();
        seeds.retain(|seed| prepared.is_empty() || !runs_earlier_text(seed));
        seeds.extend(prepared);
    }
    let rows = select(host, over_list(NAMED_IN_CODE, seeds, "pg_catalog"))?;
    Ok(rows.into_iter().flatten().flatten().filter_map(|oid| oid.parse().ok()).collect())
}
