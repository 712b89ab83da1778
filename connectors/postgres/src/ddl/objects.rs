//! CREATE, ALTER, DROP and COMMENT for what is not a table's column or constraint.

use super::cursor::{Cursor, as_sql};
use super::{Aim, Ddl, Object, Property};
use crate::names::unqualified;
use crate::tokens::tokens;
use sqlparser::tokenizer::Token;

/// Each kind's keywords, and the system catalogs that are written for it besides those of any relation.
const KINDS: [(&str, Object, &[&str]); 16] = [
    ("TABLE", Object::Relation, &[]),
    ("FOREIGN TABLE", Object::Relation, &[]),
    ("VIEW", Object::Relation, &[]),
    ("MATERIALIZED VIEW", Object::Relation, &[]),
    ("INDEX", Object::Relation, &[]),
    ("SEQUENCE", Object::Relation, &[]),
    ("SCHEMA", Object::Schema, &[]),
    ("TRIGGER", Object::Trigger, &[]),
    ("POLICY", Object::Policy, &[]),
    ("FUNCTION", Object::Function, &["pg_proc"]),
    ("PROCEDURE", Object::Function, &["pg_proc"]),
    ("ROUTINE", Object::Function, &["pg_proc"]),
    ("AGGREGATE", Object::Function, &["pg_proc", "pg_aggregate"]),
    ("TYPE", Object::Type, &["pg_enum", "pg_range", "pg_proc", "pg_cast"]),
    ("DOMAIN", Object::Type, &[]),
    ("EXTENSION", Object::Extension, &[]),
];

pub(super) fn of(mut sql: Cursor) -> Option<Ddl> {
    let (whole, verb) = (sql, sql.take_any(&["CREATE", "ALTER", "DROP", "COMMENT ON"])?);
    if verb == "COMMENT ON" {
        return comment(sql);
    }
    let replaces = sql.take("OR REPLACE");
    let is_temporary = sql.take_any(&["TEMPORARY", "TEMP"]).is_some();
    let modifier = sql.take_any(&["UNIQUE", "RECURSIVE", "CONSTRAINT", "UNLOGGED"]);
    let (kind, object, catalogs) = KINDS.into_iter().find(|(kind, ..)| sql.take(kind))?;
    let is_concurrent = kind == "INDEX" && sql.take("CONCURRENTLY");
    let may_differ = sql.take("IF NOT EXISTS");
    sql.take("IF EXISTS");
    let ddl = match (verb, kind) {
        ("DROP", _) => {
            let dropped = sql.items().into_iter().map(|mut it| named(object, &mut it));
            let aims: Option<Vec<_>> =
                dropped.map(|it| Some(Aim { exists: false, ..it? })).collect();
            Ddl { cascades: sql.holds("CASCADE"), ..Ddl::aiming_at(aims?) }
        }
        (_, "TABLE" | "FOREIGN TABLE") => return None,
        ("ALTER", _) => alter(object, sql)?,
        (_, "INDEX") => Ddl::aiming_at([index(sql, modifier == Some("UNIQUE"), may_differ)?]),
        (_, "TYPE") => Ddl::aiming_at(type_and_labels(sql)?),
        _ => {
            let aim = match kind {
                "TRIGGER" => {
                    let (name, (_, mut rest)) = (sql.identifier()?, sql.split_at("ON")?);
                    let aim = Aim::part(object, &rest.name()?, name, true);
                    Aim { definition: Some(whole.0.to_vec()), ..aim }
                }
                "SCHEMA"
                    if sql.take("AUTHORIZATION") || sql.holds("CREATE") || sql.holds("GRANT") =>
                {
                    return None;
                }
                _ => defined(kind, named(object, &mut sql)?, sql, replaces || may_differ),
            };
            Ddl::aiming_at([Aim { may_differ, ..aim }])
        }
    };
    let runs_a_script = object == Object::Extension;
    Some(Ddl { catalogs, is_temporary, is_concurrent, runs_a_script, ..ddl })
}

/// For a table's statement that the parser does not know, unless it could take data away.
pub(super) fn of_table(mut sql: Cursor) -> Option<Ddl> {
    let verb = sql.take_any(&["CREATE TABLE", "CREATE UNLOGGED TABLE", "ALTER TABLE"])?;
    let may_differ = sql.take("IF NOT EXISTS");
    sql.take("IF EXISTS");
    sql.take("ONLY");
    let table = sql.name()?;
    if verb != "ALTER TABLE" {
        let definition = Some(sql.0.to_vec());
        return Some(Ddl::aiming_at([Aim {
            definition,
            ..Aim::created(&table, "table", may_differ)
        }]));
    }
    let is_plain = |mut action: Cursor| {
        action.take_any(&["ADD", "ALTER", "SET", "ENABLE", "DISABLE", "CLUSTER"]).is_some()
            && !["TYPE", "IF NOT EXISTS", "EXPRESSION"].iter().any(|it| action.holds(it))
    };
    let unread = Some(Aim::new(Object::Relation, &table, true));
    sql.items().into_iter().all(is_plain).then(|| Ddl { unread, ..Ddl::default() })
}

/// Takes an object's name, as DROP, ALTER and COMMENT write it.
pub(super) fn named(object: Object, sql: &mut Cursor) -> Option<Aim> {
    Some(match object {
        Object::Trigger | Object::Policy | Object::Constraint => {
            let part = sql.identifier()?;
            sql.expect("ON").filter(|()| !sql.take("DOMAIN"))?;
            Aim::part(object, &sql.name()?, part, true)
        }
        Object::Column => {
            let mut path = sql.path()?;
            let column = path.pop()?;
            Aim::part(object, &as_sql(&path), column, true)
        }
        Object::Function => {
            let name = sql.name()?;
            let arguments = sql.group().map(|it| it.items().len().to_string());
            Aim::part(object, &name, arguments.unwrap_or_default(), true)
        }
        _ => Aim::new(object, &sql.name()?, true),
    })
}

/// `rest` follows the name. That a view or a sequence is there shows enough, unless one `may_have_been` before.
fn defined(kind: &str, aim: Aim, rest: Cursor, may_have_been: bool) -> Aim {
    let after_as = rest.split_at("AS").map(|(_, after)| after);
    let definition = match (aim.object, kind) {
        (Object::Function, _) => {
            let body = after_as.and_then(|mut it| it.string());
            Some(body.map_or_else(|| rest.0.to_vec(), |it| vec![Token::SingleQuotedString(it)]))
        }
        (Object::Schema | Object::Extension, _) => None,
        (Object::Relation, _) if !may_have_been || rest.0.is_empty() => None,
        (_, "VIEW" | "MATERIALIZED VIEW") => Some(after_as.unwrap_or(rest).0.to_vec()),
        _ => Some(rest.0.to_vec()),
    };
    let type_name = (aim.object == Object::Relation).then(|| kind.to_lowercase());
    Aim { definition, type_name, ..aim }
}

fn index(sql: Cursor, is_unique: bool, may_differ: bool) -> Option<Aim> {
    let (mut name, mut rest) = sql.split_at("ON")?;
    rest.take("ONLY");
    let mut path = rest.path()?;
    let (table, unique) = (as_sql(&path), if is_unique { "unique " } else { "" });
    let definition = Some([tokens(unique).as_slice(), rest.0].concat());
    let Some(name) = name.identifier() else {
        return Some(Aim { definition, ..Aim::new(Object::Index, &table, true) });
    };
    *path.last_mut()? = name;
    let kind = format!("{unique}index on {}", unqualified(&table));
    Some(Aim { definition, ..Aim::created(&as_sql(&path), &kind, may_differ) })
}

fn type_and_labels(mut sql: Cursor) -> Option<Vec<Aim>> {
    let aim = named(Object::Type, &mut sql)?;
    if !sql.take("AS ENUM") {
        return Some(vec![Aim { definition: Some(sql.0.to_vec()), ..aim }]);
    }
    let label = |mut it: Cursor| {
        Some(Aim {
            is_of_new_table: true,
            ..Aim::part(Object::Label, &aim.owner, it.string()?, true)
        })
    };
    let labels: Option<Vec<_>> = sql.group()?.items().into_iter().map(label).collect();
    Some([vec![aim], labels?].concat())
}

fn alter(object: Object, mut sql: Cursor) -> Option<Ddl> {
    let aim = named(object, &mut sql)?;
    let label = |text, exists| Aim::part(Object::Label, &aim.owner, text, exists);
    if sql.take("ADD VALUE") {
        sql.take("IF NOT EXISTS");
        return Some(Ddl::aiming_at([label(sql.string()?, true)]));
    }
    if sql.take("RENAME VALUE") {
        let old = sql.string()?;
        sql.expect("TO")?;
        return Some(Ddl::aiming_at([label(old, false), label(sql.string()?, true)]));
    }
    // A composite type's attribute holds data, and an extension's update runs a script.
    let is_plain =
        !sql.holds("ATTRIBUTE") && !sql.holds("IN TABLESPACE") && object != Object::Extension;
    is_plain.then(|| Ddl { unread: Some(aim), ..Ddl::default() })
}

fn comment(mut sql: Cursor) -> Option<Ddl> {
    let parts = [("COLUMN", Object::Column), ("CONSTRAINT", Object::Constraint)];
    let mut kinds = KINDS.into_iter().map(|(kind, object, _)| (kind, object)).chain(parts);
    let (_, object) = kinds.find(|(kind, _)| sql.take(kind))?;
    let aim = named(object, &mut sql)?;
    sql.expect("IS")?;
    let text = if sql.take("NULL") { String::new() } else { sql.string()? };
    let (exists, property) = (!text.is_empty(), Some(Property::Comment(text)));
    Some(Ddl::aiming_at([Aim { exists, property, ..aim }]))
}
