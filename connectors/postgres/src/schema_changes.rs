//! Changes to the catalog that no statement asked for. Temporary tables change it too, and do not count.

use crate::catalog::{over_list, select, text};
use crate::counters::{count, holds_users_rows, is_catalog, touches};
use crate::findings::Findings;
use crate::footprint::{Footprint, may_mean};
use crate::proven::Step;
use attestor_sdk::postgres::{Operation, Touch, Watch};
use attestor_sdk::{Gap, Host};
use std::collections::BTreeSet;

/// What making, altering or dropping a table writes to.
const OF_RELATIONS: &[&str] = &[
    "pg_attrdef",
    "pg_attribute",
    "pg_class",
    "pg_constraint",
    "pg_depend",
    "pg_description",
    "pg_foreign_table",
    "pg_index",
    "pg_inherits",
    "pg_init_privs",
    "pg_namespace",
    "pg_partitioned_table",
    "pg_policy",
    "pg_publication_rel",
    "pg_rewrite",
    "pg_sequence",
    "pg_shdepend",
    "pg_statistic_ext",
    "pg_trigger",
    "pg_type",
];

/// Whether the transactions `$1` wrote the entry of a type, a schema, or a relation besides `$2`, that is not temporary.
const LASTING: &str = "
    WITH ours AS (SELECT it::xid FROM json_array_elements_text($1) it), lasting AS (SELECT oid, xmin FROM pg_namespace WHERE nspname !~ '^pg_(toast|temp_)')
    SELECT EXISTS (SELECT FROM lasting WHERE xmin IN (TABLE ours))
      OR EXISTS (SELECT FROM pg_class c JOIN lasting ON lasting.oid = relnamespace WHERE c.xmin IN (TABLE ours) AND c.oid <> ALL ($2::oid[]))
      OR EXISTS (SELECT FROM pg_type t JOIN lasting ON lasting.oid = typnamespace WHERE t.xmin IN (TABLE ours) AND typrelid = 0 AND typelem = 0)";

fn catalogs(watch: &Watch) -> impl Iterator<Item = (&str, &Touch)> {
    let named = watch
        .touches
        .iter()
        .filter(|it| is_catalog(it))
        .map(|it| (it.name.trim_start_matches("pg_catalog."), it));
    // ANALYZE writes these.
    named.filter(|(name, _)| !matches!(*name, "pg_statistic" | "pg_statistic_ext_data"))
}

fn is_of_relations(watch: &Watch) -> bool {
    catalogs(watch).all(|(name, _)| OF_RELATIONS.contains(&name))
}

fn is_lasting(touch: &&Touch) -> bool {
    !touch.temporary && !is_catalog(touch)
}

fn removes(watch: &Watch, operation: Operation) -> bool {
    watch.touches.iter().any(|it| is_lasting(&it) && count(it, operation) > 0)
}

fn only_updates_classes(watch: &Watch) -> bool {
    catalogs(watch).all(|(name, touch)| {
        name == "pg_class" && touch.counts.iter().all(|(it, _)| *it == Operation::Update)
    })
}

/// The transactions that made, altered or dropped a temporary relation, or may have during their commit.
pub fn with_temporary_ddl(steps: &[Step]) -> BTreeSet<Option<u64>> {
    let has_some = |watch: &Watch| {
        watch.touches.iter().any(|it| {
            if watch.locks_known {
                it.temporary && it.schema_lock
            } else {
                it.name == "pg_catalog.pg_class"
            }
        })
    };
    steps
        .iter()
        .filter(|step| step.statement.watches.iter().any(has_some))
        .map(|step| step.statement.xid)
        .collect()
}

/// Whether the catalog changed in a way that temporary relations do not explain, and that is not in doubt.
pub fn is_certain(step: &Step, has_temporary_ddl: bool) -> bool {
    step.statement.watches.iter().any(|watch| {
        let has_lasting_lock = watch.touches.iter().filter(is_lasting).any(|it| it.schema_lock);
        let may_be_temporary = has_temporary_ddl && is_of_relations(watch) && !has_lasting_lock;
        catalogs(watch).next().is_some()
            && !may_be_temporary
            && (has_lasting_lock || !watch.may_have_undone)
    })
}

pub fn check(steps: &[Step], host: &mut dyn Host, findings: &mut Findings) -> Result<(), Gap> {
    let temporary = with_temporary_ddl(steps);
    let mut taken_as_temporary = BTreeSet::new();
    for (step, watch) in
        steps.iter().flat_map(|step| step.statement.watches.iter().map(move |watch| (step, watch)))
    {
        let Some((first, _)) = catalogs(watch)
            .find(|(name, _)| !OF_RELATIONS.contains(name))
            .or_else(|| catalogs(watch).next())
        else {
            continue;
        };
        let is_asked = |touch: &Touch| matches!(&step.footprint, Footprint::Ddl(ddl) if ddl.aims.iter().any(|aim| may_mean(&aim.owner, &touch.name)));
        let created =
            watch.touches.iter().find(|it| it.created && holds_users_rows(it) && !is_asked(it));
        let has_lasting_lock = watch.touches.iter().filter(is_lasting).any(|it| it.schema_lock);
        let has_temporary_ddl = temporary.contains(&step.statement.xid);
        let is_explained = match &step.footprint {
            Footprint::Other(_) => true,
            _ if created.is_some() => false,
            Footprint::Ddl(ddl) => ddl.cascades || is_of_relations(watch),
            _ if !is_of_relations(watch) => false,
            _ if removes(watch, Operation::Drop) => watch
                .touches
                .iter()
                .any(|it| holds_users_rows(it) && count(it, Operation::Drop) > 0),
            _ if removes(watch, Operation::Truncate) => {
                only_updates_classes(watch) || has_temporary_ddl
            }
            _ => has_temporary_ddl && !has_lasting_lock,
        };
        if is_explained {
            let is_direct = matches!(step.footprint, Footprint::Ddl(_) | Footprint::Other(_));
            taken_as_temporary
                .extend(step.statement.xid.filter(|_| has_temporary_ddl && !is_direct));
            continue;
        }
        let what = created.map_or_else(
            || format!("changed the catalog ({first})"),
            |touch| format!("created {}", touch.name),
        );
        // A function, a block or a large object's call may be asking for just this.
        let may_be_asked = matches!(step.footprint, Footprint::Read | Footprint::Opaque)
            || first.starts_with("pg_largeobject");
        let is_certain =
            created.is_some() || !(watch.may_have_undone || only_updates_classes(watch));
        if may_be_asked {
            findings.gap(Gap::new(
                "statement_not_checked",
                format!(
                    "A function or a block {what}, and the SQL does not tell whether it should."
                ),
            ));
        } else if is_certain {
            findings.violation(
                "unexpected_schema_change",
                format!("Postgres {what}, which the SQL did not ask for."),
            );
        } else {
            findings.doubt(format!("Postgres may have {what}, which the SQL did not ask for."));
        }
    }
    if taken_as_temporary.is_empty() {
        return Ok(());
    }
    let accounted =
        steps.iter().flat_map(|step| touches(step.statement)).filter(|it| it.schema_lock);
    let accounted: Vec<_> = accounted.map(|it| it.oid.to_string()).collect();
    let mut query = over_list(
        LASTING,
        taken_as_temporary.iter().map(|xid| (*xid as u32).to_string()),
        "pg_catalog",
    );
    query.parameters.push(text(format!("{{{}}}", accounted.join(","))));
    if select(host, query)? != [[Some("f".to_owned())]] {
        findings.doubt(
            "Something lasting changed in the catalog, and it is not known what.".to_owned(),
        );
    }
    Ok(())
}
