//! Holds what DDL aimed at against the catalog.

use crate::catalog::{over_list, select};
use crate::context::{Context, Step};
use crate::counters::touches;
use crate::ddl::{Aim, Object};
use crate::findings::Findings;
use crate::footprint::Footprint;
use crate::goal::unknown;
use crate::names::{may_mean, unqualified};
use attestor_sdk::json::Value;
use attestor_sdk::postgres::{Operation, Statement};
use attestor_sdk::{Call, Found, Gap, Host, Observation, Outcome};
use std::collections::BTreeMap;

/// For each aim: whether it is there, its type if that is another, whether its relation is there, whether a name
/// without a schema found it in the first of the path, whether a later transaction has written its relation's columns,
/// and whether its type is unknown by that name.
const AIMS: &str = "
    SELECT coalesce(CASE object WHEN 'schema' THEN to_regnamespace(owner) IS NOT NULL WHEN 'relation' THEN c.oid IS NOT NULL
        WHEN 'column' THEN attnum IS NOT NULL WHEN 'NOT NULL on' THEN attnotnull WHEN 'default of' THEN atthasdef
        ELSE EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND conname = part::name) END, false),
      CASE WHEN object = 'relation' THEN CASE WHEN type <> kind THEN kind END
        WHEN type IS NOT NULL AND (atttypid IS DISTINCT FROM to_regtype(type) OR lower(replace(translate(substring(type FROM '[(].*[)]'), ' ', ''), ',0)', ')'))
          IS DISTINCT FROM lower(replace(substring(format_type(atttypid, atttypmod) FROM '[(].*[)]'), ',0)', ')'))) THEN format_type(atttypid, atttypmod) END,
      c.oid IS NOT NULL,
      owner LIKE '%\".\"%' OR c.oid IS NULL OR relnamespace = to_regnamespace(quote_ident(current_schema())),
      EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND age(a.xmin) < age(xid::xid)),
      CASE WHEN object = 'column' AND type IS NOT NULL THEN to_regtype(type) IS NULL END
    FROM json_array_elements_text($1) WITH ORDINALITY aim (text, n)
      CROSS JOIN json_to_record(text::json) it (object text, owner text, part text, type text, xid text)
      LEFT JOIN pg_class c ON c.oid = to_regclass(owner)
      LEFT JOIN coalesce((SELECT CASE WHEN indisunique THEN 'unique ' ELSE '' END || 'index on ' || t.relname FROM pg_index JOIN pg_class t ON t.oid = indrelid
        WHERE indexrelid = c.oid), (pg_identify_object(1259, c.oid, 0)).type) kind ON true
      LEFT JOIN pg_attribute ON attrelid = c.oid AND attname = part::name AND NOT attisdropped
    ORDER BY n";

struct Wanted<'a> {
    statement: &'a Statement,
    aim: &'a Aim,
    /// A later statement may have undone it without naming it.
    may_be_undone: bool,
}

/// An aim that the catalog does not bear out.
struct Miss<'a> {
    wanted: &'a Wanted<'a>,
    sentence: String,
    has_relation: bool,
    /// A name may have led to another relation or type, or IF NOT EXISTS may have left an older one.
    is_ambiguous: bool,
    was_written_since: bool,
}

/// L2: the statements committed, so what is missing has been undone, by the action or by someone else.
pub fn of_committed(
    context: &Context,
    steps: &[Step],
    host: &mut dyn Host,
    findings: &mut Findings,
) -> Result<(), Gap> {
    let mut wanted =
        last_aims(&steps.iter().map(|step| (step.statement, &step.footprint)).collect::<Vec<_>>());
    wanted.retain(|it| !context.is_temporary(it.statement, &it.aim.owner));
    for miss in look(&wanted, host)?.into_iter().filter(|it| !it.wanted.may_be_undone) {
        let Wanted { statement, aim, .. } = miss.wanted;
        let own: Vec<_> =
            touches(statement).filter(|touch| may_mean(&aim.owner, &touch.name)).collect();
        let was_dropped = own.iter().any(|touch| touch.counts.contains(&(Operation::Drop, 1)));
        let never_was = match aim.object {
            _ if !aim.exists || miss.is_ambiguous || !statement.watched => false,
            // A rename under IF EXISTS asks for nothing where there is no table.
            Object::Relation if aim.type_name.is_none() => false,
            Object::Relation | Object::Column if !miss.has_relation => own.is_empty(),
            Object::Column => !miss.was_written_since,
            _ => false,
        };
        if never_was {
            findings.violation("missing_change", miss.sentence);
        } else if !was_dropped {
            findings.gap(Gap::new("schema_not_confirmed", miss.sentence));
        }
    }
    Ok(())
}

/// L1: `None` if there is no DDL among the statements.
pub fn observe(
    call: &Call,
    statements: &[(&Statement, &Footprint)],
    host: &mut dyn Host,
) -> Result<Option<Observation>, Gap> {
    if statements.iter().any(|(_, it)| matches!(it, Footprint::Ddl(ddl) if ddl.is_temporary || !ddl.truncates.is_empty())) {
        return Err(unknown("A read-back cannot show a TRUNCATE or a temporary table"));
    }
    let wanted = last_aims(statements);
    let Some(Wanted { aim: first, .. }) = wanted.first() else {
        return Ok(None);
    };
    let (unsure, sure): (Vec<_>, Vec<_>) =
        look(&wanted, host)?.into_iter().partition(|it| it.is_ambiguous || it.wanted.may_be_undone);
    let is_partial = sure.len() < wanted.len();
    Ok(Some(match (sure.into_iter().next(), unsure.into_iter().next()) {
        (Some(_), _) if is_partial && call.outcome() != Some(Outcome::Success) => {
            return Err(unknown("Only some of the catalog is as the SQL would leave it"));
        }
        (Some(miss), _) => Observation::found(Found::Other, "schema_differs", miss.sentence),
        (None, Some(miss)) => return Err(Gap::new("schema_not_confirmed", miss.sentence)),
        (None, None) => {
            let state = if first.exists { "has" } else { "does not have" };
            let more = if wanted.len() > 1 { ", and all else is as the SQL left it" } else { "" };
            Observation::found(
                Found::Intended,
                "schema_matches",
                format!("The catalog {state} {}{more}.", first.subject()),
            )
        }
    }))
}

/// The aims that no later statement overrides.
fn last_aims<'a>(statements: &[(&'a Statement, &'a Footprint)]) -> Vec<Wanted<'a>> {
    let mut wanted: Vec<Wanted> = Vec::new();
    for &(statement, footprint) in statements {
        match footprint {
            Footprint::Ddl(ddl) => {
                for aim in &ddl.aims {
                    wanted.retain(|earlier| !aim.overrides(earlier.aim));
                    for earlier in
                        wanted.iter_mut().filter(|it| !std::ptr::eq(it.statement, statement))
                    {
                        // A drop takes along indexes, constraints and whatever it cascades to.
                        let is_dependent = earlier.aim.exists
                            && !aim.exists
                            && (ddl.cascades || earlier.aim.object != Object::Column);
                        let is_namesake = unqualified(&aim.owner)
                            == unqualified(&earlier.aim.owner)
                            && aim.exists != earlier.aim.exists;
                        earlier.may_be_undone |= is_dependent
                            || (is_namesake
                                && (aim.owner != earlier.aim.owner || aim.part.is_empty()));
                    }
                    wanted.extend((!ddl.is_temporary).then_some(Wanted {
                        statement,
                        aim,
                        may_be_undone: false,
                    }));
                }
            }
            Footprint::Other(_) => {
                wanted.iter_mut().for_each(|earlier| earlier.may_be_undone = true)
            }
            _ => {}
        }
    }
    wanted
}

fn look<'a>(wanted: &'a [Wanted<'a>], host: &mut dyn Host) -> Result<Vec<Miss<'a>>, Gap> {
    let mut by_settings: BTreeMap<_, Vec<&Wanted>> = BTreeMap::new();
    wanted.iter().for_each(|it| by_settings.entry(&it.statement.settings).or_default().push(it));
    let mut misses = Vec::new();
    for (settings, group) in by_settings {
        let record = |Wanted { statement, aim, .. }: &&Wanted| {
            let xid = statement.xid.map(|xid| (xid as u32).to_string());
            let fields = [
                ("object", Some(aim.object.name())),
                ("owner", Some(&aim.owner)),
                ("part", Some(&aim.part)),
                ("type", aim.type_name.as_deref()),
                ("xid", xid.as_deref()),
            ];
            Value::object(fields.into_iter().filter_map(|(key, value)| Some((key, value?.into()))))
                .to_string()
        };
        let query = attestor_sdk::postgres::Query {
            settings: settings.clone(),
            ..over_list(AIMS, group.iter().map(record), "")
        };
        let rows = select(host, query)?;
        if rows.len() != group.len() {
            return Err(Gap::new("query_failed", "The catalog did not answer for every object."));
        }
        for (wanted, row) in group.into_iter().zip(rows) {
            let flag =
                |position: usize| row.get(position).is_some_and(|it| it.as_deref() == Some("t"));
            let (aim, has_relation) = (wanted.aim, flag(2));
            let sentence = match (aim.exists, flag(0), row.get(1).and_then(Option::as_ref)) {
                (true, false, _) => format!("The catalog does not have {}.", aim.subject()),
                (true, true, Some(other)) => {
                    format!("The catalog has {} with the type {other}.", aim.subject())
                }
                (false, true, _) => format!("The catalog still has {}.", aim.subject()),
                _ => continue,
            };
            let is_ambiguous = (aim.object == Object::Relation
                && (!flag(3) || (aim.exists && flag(0))))
                || (flag(0) && flag(5))
                || (aim.may_differ && has_relation && (flag(0) || aim.is_of_new_table));
            misses.push(Miss {
                wanted,
                sentence,
                has_relation,
                is_ambiguous,
                was_written_since: flag(4),
            });
        }
    }
    Ok(misses)
}
