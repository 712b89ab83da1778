//! Changes to the catalog that no statement asked for. Temporary tables change it too, and do not count.

use crate::catalog::{over_list, select, text};
use crate::context::Step;
use crate::counters::{count, holds_users_rows, is_catalog, touches};
use crate::ddl::Object;
use crate::findings::Findings;
use crate::footprint::Footprint;
use crate::names::{may_mean, unqualified};
use attestor_sdk::json::Value;
use attestor_sdk::postgres::{Operation, Query, Statement, Touch, Watch};
use attestor_sdk::{Gap, Host};
use std::collections::BTreeSet;

/// What making and dropping a temporary table writes to.
const OF_TEMPORARY: &[&str] = &[
    "pg_attrdef",
    "pg_attribute",
    "pg_class",
    "pg_constraint",
    "pg_depend",
    "pg_index",
    "pg_namespace",
    "pg_sequence",
    "pg_shdepend",
    "pg_type",
];

/// What else goes with a relation or a schema.
const OF_RELATIONS: &[&str] = &[
    "pg_default_acl",
    "pg_description",
    "pg_foreign_table",
    "pg_inherits",
    "pg_init_privs",
    "pg_partitioned_table",
    "pg_policy",
    "pg_publication_namespace",
    "pg_publication_rel",
    "pg_rewrite",
    "pg_seclabel",
    "pg_statistic_ext",
    "pg_trigger",
];

/// The tables that lost a column to the transactions `$1`, or since they began if they locked it (`$2`), each with its forebears' names.
/// To a transaction that is still open, its subtransactions have a negative age.
const LOST_COLUMNS: &str = "
    SELECT DISTINCT c.oid, nspname || '.' || c.relname, (WITH RECURSIVE up (oid) AS (SELECT c.oid UNION SELECT inhparent FROM pg_inherits, up WHERE inhrelid = up.oid)
      SELECT json_agg(relname) FROM up JOIN pg_class USING (oid))::text
    FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace, json_array_elements_text($1) it
    WHERE attisdropped AND relpersistence <> 't' AND (a.xmin = it::xid OR (c.oid = ANY ($2::oid[]) AND age(a.xmin) BETWEEN -1000000 AND age(it::xid)))";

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

pub fn wrote_to_catalog(statement: &Statement) -> bool {
    statement.watches.iter().any(|watch| catalogs(watch).next().is_some())
}

fn is_of_relations(name: &str) -> bool {
    OF_TEMPORARY.contains(&name) || OF_RELATIONS.contains(&name)
}

fn fits_temporary(watch: &Watch) -> bool {
    catalogs(watch).all(|(name, _)| OF_TEMPORARY.contains(&name))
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
        let may_be_temporary = has_temporary_ddl && fits_temporary(watch) && !has_lasting_lock;
        catalogs(watch).next().is_some()
            && !may_be_temporary
            && (has_lasting_lock
                || !watch.may_have_undone
                || matches!(step.footprint, Footprint::Ddl(_)))
    })
}

pub fn check(steps: &[Step], host: &mut dyn Host, findings: &mut Findings) -> Result<(), Gap> {
    let temporary = with_temporary_ddl(steps);
    let mut taken_as_temporary = BTreeSet::new();
    for (step, watch) in
        steps.iter().flat_map(|step| step.statement.watches.iter().map(move |watch| (step, watch)))
    {
        let Some((first, _)) = catalogs(watch)
            .find(|(name, _)| !OF_TEMPORARY.contains(name))
            .or_else(|| catalogs(watch).next())
        else {
            continue;
        };
        let is_asked = |touch: &Touch| matches!(&step.footprint, Footprint::Ddl(ddl) if ddl.runs_a_script || ddl.aims.iter().any(|aim| may_mean(&aim.owner, &touch.name)));
        let created =
            watch.touches.iter().find(|it| it.created && holds_users_rows(it) && !is_asked(it));
        let has_lasting_lock = watch.touches.iter().filter(is_lasting).any(|it| it.schema_lock);
        let has_temporary_ddl = temporary.contains(&step.statement.xid);
        let fits_relations = catalogs(watch).all(|(name, _)| is_of_relations(name));
        let is_explained = match &step.footprint {
            Footprint::Other(_) => true,
            _ if created.is_some() => false,
            Footprint::Ddl(ddl) => {
                let is_asked = |name| is_of_relations(name) || ddl.catalogs.contains(&name);
                ddl.cascades || ddl.runs_a_script || catalogs(watch).all(|(name, _)| is_asked(name))
            }
            _ if !fits_relations => false,
            _ if removes(watch, Operation::Drop) => watch
                .touches
                .iter()
                .any(|it| holds_users_rows(it) && count(it, Operation::Drop) > 0),
            _ if removes(watch, Operation::Truncate) => {
                only_updates_classes(watch) || (has_temporary_ddl && fits_temporary(watch))
            }
            _ => has_temporary_ddl && fits_temporary(watch) && !has_lasting_lock,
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
        let is_certain = created.is_some()
            || !(watch.may_have_undone
                || only_updates_classes(watch)
                || (has_temporary_ddl
                    && watch.touches.iter().any(|it| it.name == "pg_catalog.pg_class")));
        if may_be_asked {
            findings.about(step.statement).gap(Gap::new(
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
    if !taken_as_temporary.is_empty()
        && select(host, with_locked(LASTING, taken_as_temporary, steps))?
            != [[Some("f".to_owned())]]
    {
        findings.doubt(
            "Something lasting changed in the catalog, and it is not known what.".to_owned(),
        );
    }
    Ok(())
}

/// A table that lost a column which no statement named.
pub struct LostColumn {
    pub oid: u32,
    pub table: String,
    may_be_asked: bool,
}

pub fn check_columns(
    steps: &[Step],
    host: &mut dyn Host,
    findings: &mut Findings,
) -> Result<(), Gap> {
    for LostColumn { table, may_be_asked, .. } in lost_columns(steps, host)? {
        let message = format!("Postgres dropped a column of {table}, which the SQL did not name.");
        if may_be_asked {
            findings.gap(Gap::new("statement_not_checked", message));
        } else {
            findings.violation("unexpected_schema_change", message);
        }
    }
    Ok(())
}

/// A dropped column takes its data along, and may hide among catalog changes that are accounted for.
pub fn lost_columns(steps: &[Step], host: &mut dyn Host) -> Result<Vec<LostColumn>, Gap> {
    let updates_columns = |step: &&Step| {
        touches(step.statement)
            .any(|it| it.name == "pg_catalog.pg_attribute" && count(it, Operation::Update) > 0)
    };
    let suspects: Vec<_> = steps.iter().filter(updates_columns).collect();
    if suspects.is_empty() {
        return Ok(Vec::new());
    }
    let (mut asked, mut may_be_asked) = (BTreeSet::new(), false);
    for step in &suspects {
        match &step.footprint {
            Footprint::Ddl(ddl) => {
                asked.extend(
                    ddl.aims
                        .iter()
                        .filter(|it| it.object == Object::Column && it.drops())
                        .map(|it| unqualified(&it.owner)),
                );
                may_be_asked |= ddl.cascades;
            }
            Footprint::Write(_) | Footprint::Joined(_) => {}
            Footprint::Read | Footprint::Opaque | Footprint::Other(_) => may_be_asked = true,
        }
    }
    let xids = suspects.iter().filter_map(|step| step.statement.xid).collect();
    let unnamed = |row: Vec<Option<String>>| {
        let [Some(oid), Some(table), Some(lineage)] = <[_; 3]>::try_from(row).ok()? else {
            return None;
        };
        let is_named =
            asked.iter().any(|name| lineage.contains(&Value::from(name.as_str()).to_string()));
        // The table may have been renamed since its column was dropped.
        let may_be_asked = may_be_asked || !asked.is_empty();
        (!is_named).then_some(LostColumn { oid: oid.parse().ok()?, table, may_be_asked })
    };
    Ok(select(host, with_locked(LOST_COLUMNS, xids, steps))?
        .into_iter()
        .filter_map(unnamed)
        .collect())
}

/// A query of these transactions, and of the relations that the action locked for DDL.
fn with_locked(sql: &str, xids: BTreeSet<u64>, steps: &[Step]) -> Query {
    let locked = steps.iter().flat_map(|step| touches(step.statement)).filter(|it| it.schema_lock);
    let locked: Vec<_> = locked.map(|it| it.oid.to_string()).collect();
    let mut query =
        over_list(sql, xids.into_iter().map(|xid| (xid as u32).to_string()), "pg_catalog");
    query.parameters.push(text(format!("{{{}}}", locked.join(","))));
    query
}
