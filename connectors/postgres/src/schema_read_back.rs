//! Holds what DDL aimed at against the catalog.

use crate::catalog::{over_list, plain, select};
use crate::context::{Context, Step};
use crate::counters::touches;
use crate::ddl::{Aim, Ddl, Object, Property};
use crate::findings::Findings;
use crate::footprint::Footprint;
use crate::goal::unknown;
use crate::names::{may_mean, unqualified};
use crate::schema_changes::wrote_to_catalog;
use crate::schema_objects::{OBJECTS, Shortfall, shortfall};
use crate::tokens::words;
use attestor_sdk::json::Value;
use attestor_sdk::postgres::{Operation, Query, Statement};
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

/// For each event trigger but Attestor's own: the commands that it is for, and whether it may run DDL of its own.
const EVENT_TRIGGERS: &str = r"
    SELECT array_to_string(evttags, ','), lanname NOT IN ('plpgsql', 'sql')
      OR regexp_replace(prosrc, '\x27[^\x27]*\x27', '', 'g') ~* '\m(execute|perform|call|create|alter|drop|grant|revoke|comment)\M'
    FROM pg_event_trigger JOIN pg_proc p ON p.oid = evtfoid JOIN pg_language l ON l.oid = prolang
    WHERE evtenabled <> 'D' AND evtname NOT IN ('attestor_before_ddl', 'attestor_after_ddl')";

struct Wanted<'a> {
    statement: &'a Statement,
    ddl: &'a Ddl,
    aim: &'a Aim,
    /// A later statement may have undone it without naming it.
    may_be_undone: bool,
    /// False where the statement's commit shows that the definition is its own.
    compares_definition: bool,
}

/// An aim that the catalog does not bear out.
struct Miss<'a> {
    wanted: &'a Wanted<'a>,
    has_relation: bool,
    shortfall: Shortfall,
}

impl Miss<'_> {
    /// A later drop explains what is gone, and not what is there in another shape or lacks a privilege.
    fn may_be_undone(&self) -> bool {
        let aim = self.wanted.aim;
        self.wanted.may_be_undone
            && !(self.shortfall.is_there && (aim.may_differ || aim.property.is_some()))
    }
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
    let all_ddl = steps.iter().filter_map(|step| match &step.footprint {
        Footprint::Ddl(ddl) => Some((step.statement, ddl)),
        _ => None,
    });
    let event_triggers = match all_ddl.clone().next() {
        Some(_) => select(host, plain(EVENT_TRIGGERS, "pg_catalog"))?,
        None => Vec::new(),
    };
    // Of the triggers for a statement, whether any may run DDL. `None` if there is none.
    let may_run_ddl = |statement: &Statement| {
        let is_for = |tags: &String| tags.split(',').any(|it| statement.tag.as_deref() == Some(it));
        let of_trigger = |row: &Vec<Option<String>>| match row.as_slice() {
            [tags, runs_ddl] if tags.as_ref().is_none_or(is_for) => {
                Some(runs_ddl.as_deref() == Some("t"))
            }
            _ => None,
        };
        event_triggers.iter().filter_map(of_trigger).max()
    };
    for it in &mut wanted {
        let has_run =
            !it.aim.may_differ || (!it.ddl.may_be_half_done && wrote_to_catalog(it.statement));
        it.compares_definition = !has_run || may_run_ddl(it.statement) == Some(true);
    }
    for (statement, ddl) in all_ddl {
        let may_be_skipped =
            words(statement.sql.as_deref().unwrap_or_default()).iter().any(|it| it == "IF");
        let (code, message) = match (&ddl.unread, may_run_ddl(statement)) {
            (_, Some(_)) if ddl.is_concurrent => (
                "statement_not_followed",
                "An event trigger may have written in a transaction that the relay could not mark."
                    .to_owned(),
            ),
            (Some(aim), Some(true)) => (
                "schema_not_confirmed",
                format!("An event trigger may have altered {} again.", aim.subject()),
            ),
            (Some(aim), _) if may_be_skipped && !wrote_to_catalog(statement) => (
                "schema_not_confirmed",
                format!("Nothing shows that {} was altered.", aim.subject()),
            ),
            _ => continue,
        };
        findings.about(statement).gap(Gap::new(code, message));
    }
    for miss in look(&wanted, host)?.into_iter().filter(|it| !it.may_be_undone()) {
        let (Wanted { statement, aim, .. }, shortfall) = (miss.wanted, miss.shortfall);
        let own: Vec<_> =
            touches(statement).filter(|touch| may_mean(&aim.owner, &touch.name)).collect();
        let was_dropped = own.iter().any(|touch| touch.counts.contains(&(Operation::Drop, 1)));
        let never_was = match aim.object {
            _ if shortfall.is_ambiguous || !statement.watched => false,
            // Without the right to, GRANT and REVOKE only warn.
            _ if aim.property.is_some() => shortfall.is_there && !shortfall.was_written_since,
            _ if !aim.exists => false,
            // A rename under IF EXISTS asks for nothing where there is no table.
            Object::Relation if aim.type_name.is_none() => false,
            Object::Relation | Object::Column if !miss.has_relation => own.is_empty(),
            Object::Column => !shortfall.was_written_since,
            _ => false,
        };
        if never_was {
            findings.violation("missing_change", shortfall.sentence);
        } else if !was_dropped {
            findings.about(statement).gap(Gap::new("schema_not_confirmed", shortfall.sentence));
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
    if statements.iter().any(|(_, it)| matches!(it, Footprint::Ddl(ddl) if ddl.unread.is_some())) {
        return Err(unknown("The SQL alters something that is not looked for in the catalog"));
    }
    let wanted = last_aims(statements);
    let Some(Wanted { aim: first, .. }) = wanted.first() else {
        return Ok(None);
    };
    let (unsure, sure): (Vec<_>, Vec<_>) = look(&wanted, host)?
        .into_iter()
        .partition(|it| it.shortfall.is_ambiguous || it.wanted.may_be_undone);
    let is_partial = sure.len() < wanted.len();
    Ok(Some(match (sure.into_iter().next(), unsure.into_iter().next()) {
        (Some(_), _) if is_partial && call.outcome() != Some(Outcome::Success) => {
            return Err(unknown("Only some of the catalog is as the SQL would leave it"));
        }
        (Some(miss), _) => {
            Observation::found(Found::Other, "schema_differs", miss.shortfall.sentence)
        }
        (None, Some(miss)) => {
            return Err(Gap::new("schema_not_confirmed", miss.shortfall.sentence));
        }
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
                if ddl.renames && ddl.unread.is_some() {
                    wanted.iter_mut().for_each(|earlier| earlier.may_be_undone = true);
                }
                for aim in &ddl.aims {
                    wanted.retain(|earlier| !aim.overrides(earlier.aim));
                    for earlier in wanted.iter_mut().filter(|it| {
                        aim.property.is_none() && !std::ptr::eq(it.statement, statement)
                    }) {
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
                        ddl,
                        aim,
                        may_be_undone: false,
                        compares_definition: true,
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
    let is_of_table = |Wanted { aim, .. }: &&Wanted| {
        use Object::{Column, Constraint, Default, NotNull, Relation, Schema};
        aim.property.is_none()
            && (matches!(aim.object, Schema | Relation | Column | NotNull | Default)
                || (aim.object == Constraint && !aim.part.is_empty()))
    };
    let (mut misses, mut further) =
        (Vec::new(), Vec::from_iter(wanted.iter().filter(|it| !is_of_table(it))));
    for (wanted, row) in ask(AIMS, wanted.iter().filter(is_of_table), host)? {
        let flag = |position: usize| row.get(position).is_some_and(|it| it.as_deref() == Some("t"));
        let (aim, is_there, has_relation) = (wanted.aim, flag(0), flag(2));
        let sentence = match (aim.exists, is_there, row.get(1).and_then(Option::as_ref)) {
            (true, false, _) => format!("The catalog does not have {}.", aim.subject()),
            (true, true, Some(other)) => {
                format!("The catalog has {} with the type {other}.", aim.subject())
            }
            (false, true, _) => format!("The catalog still has {}.", aim.subject()),
            _ => {
                further.extend(
                    (aim.definition.is_some() && wanted.compares_definition).then_some(wanted),
                );
                continue;
            }
        };
        let is_ambiguous = (aim.object == Object::Relation
            && (!flag(3) || (aim.exists && is_there)))
            || (is_there && flag(5))
            || (aim.may_differ && has_relation && (is_there || aim.is_of_new_table));
        let shortfall = Shortfall { sentence, is_there, is_ambiguous, was_written_since: flag(4) };
        misses.push(Miss { wanted, has_relation, shortfall });
    }
    for (wanted, row) in ask(OBJECTS, further.into_iter(), host)? {
        let (aim, found) = (wanted.aim, row.first().and_then(Option::as_deref));
        let miss = |it: Shortfall| {
            let is_ambiguous = it.is_ambiguous || (aim.may_differ && aim.is_of_new_table);
            Miss { wanted, has_relation: true, shortfall: Shortfall { is_ambiguous, ..it } }
        };
        misses.extend(shortfall(aim, wanted.compares_definition, found).map(miss));
    }
    Ok(misses)
}

type Row = Vec<Option<String>>;

/// Gives each aim its row of `sql`, which runs under the settings of the aim's statement.
fn ask<'a>(
    sql: &str,
    wanted: impl Iterator<Item = &'a Wanted<'a>>,
    host: &mut dyn Host,
) -> Result<Vec<(&'a Wanted<'a>, Row)>, Gap> {
    let mut by_settings: BTreeMap<_, Vec<&Wanted>> = BTreeMap::new();
    wanted.for_each(|it| by_settings.entry(&it.statement.settings).or_default().push(it));
    let mut answers = Vec::new();
    for (settings, group) in by_settings {
        let query = Query {
            settings: settings.clone(),
            ..over_list(sql, group.iter().map(|it| record(it)), "")
        };
        let rows = select(host, query)?;
        if rows.len() != group.len() {
            return Err(Gap::new("query_failed", "The catalog did not answer for every object."));
        }
        answers.extend(group.into_iter().zip(rows));
    }
    Ok(answers)
}

fn record(Wanted { statement, aim, .. }: &Wanted) -> String {
    let xid = statement.xid.map(|xid| (xid as u32).to_string());
    let mut fields = vec![
        ("object", Some(aim.object.name())),
        ("owner", Some(&aim.owner)),
        ("part", Some(&aim.part)),
        ("type", aim.type_name.as_deref()),
        ("xid", xid.as_deref()),
    ];
    if let Some(Property::Privilege { name, role, is_grant_option }) = &aim.property {
        let option = is_grant_option.then_some("grant");
        fields.extend([
            ("privilege", Some(name.as_str())),
            ("role", Some(role)),
            ("option", option),
        ]);
    }
    Value::object(fields.into_iter().filter_map(|(key, value)| Some((key, value?.into()))))
        .to_string()
}
