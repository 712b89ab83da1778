//! GRANT, REVOKE and ALTER DEFAULT PRIVILEGES.

use super::cursor::Cursor;
use super::objects::named;
use super::{Aim, Ddl, Object, Property};

/// With no keyword it is a table.
const KINDS: [(&str, Object); 13] = [
    ("ALL TABLES IN SCHEMA", Object::TablesOfSchema),
    ("ALL SEQUENCES IN SCHEMA", Object::SequencesOfSchema),
    ("ALL FUNCTIONS IN SCHEMA", Object::FunctionsOfSchema),
    ("TABLE", Object::Relation),
    ("SEQUENCE", Object::Relation),
    ("SCHEMA", Object::Schema),
    ("DATABASE", Object::Database),
    ("FUNCTION", Object::Function),
    ("PROCEDURE", Object::Function),
    ("ROUTINE", Object::Function),
    ("TYPE", Object::Type),
    ("DOMAIN", Object::Type),
    ("", Object::Relation),
];

/// One statement may name this many privileges in all.
const MAX_AIMS: usize = 2000;

pub(super) fn of(mut sql: Cursor) -> Option<Ddl> {
    if sql.take("ALTER DEFAULT PRIVILEGES") {
        let subject = Aim::new(Object::DefaultPrivileges, "", true);
        return Some(Ddl { unread: Some(subject), ..Ddl::default() });
    }
    let exists = sql.take_any(&["GRANT", "REVOKE"])? == "GRANT";
    let is_grant_option = sql.take("GRANT OPTION FOR") || sql.holds("WITH GRANT OPTION");
    let (what, to) = sql.split_at(if exists { "TO" } else { "FROM" })?;
    let roles: Vec<_> = to.items().into_iter().map(role).collect::<Option<_>>()?;
    let Some((privileges, mut on)) = what.split_at("ON") else {
        return (!sql.holds("WITH") && !sql.holds("OPTION FOR"))
            .then(|| members(what, &roles, exists))?;
    };
    let (_, object) = KINDS.into_iter().find(|(kind, _)| kind.is_empty() || on.take(kind))?;
    let mut aims = Vec::new();
    for mut item in on.items() {
        let whole = named(object, &mut item).filter(|_| item.0.is_empty())?;
        for (name, column) in each_privilege(privileges)? {
            let aim = column.map_or_else(
                || whole.clone(),
                |column| Aim::part(Object::Column, &whole.owner, column, true),
            );
            let of_role = |role: &String| {
                let (name, role) = (name.clone(), role.clone());
                let property = Some(Property::Privilege { name, role, is_grant_option });
                Aim { exists, property, ..aim.clone() }
            };
            aims.extend(roles.iter().map(of_role));
        }
        (aims.len() <= MAX_AIMS).then_some(())?;
    }
    Some(Ddl { catalogs: &["pg_proc", "pg_database"], ..Ddl::aiming_at(aims) })
}

/// Each with the column that it is for.
fn each_privilege(list: Cursor) -> Option<Vec<(String, Option<String>)>> {
    let mut all = Vec::new();
    for mut item in list.items() {
        let name = item.identifier()?.to_uppercase();
        let name = if name == "TEMP" { "TEMPORARY".to_owned() } else { name };
        item.take("PRIVILEGES");
        let Some(columns) = item.group() else {
            all.push((name, None));
            continue;
        };
        for mut column in columns.items() {
            all.push((name.clone(), Some(column.identifier()?)));
        }
    }
    Some(all)
}

/// `None` for the session's own, which the connection that reads back cannot tell.
fn role(mut item: Cursor) -> Option<String> {
    item.take("GROUP");
    let is_own = item.take_any(&["CURRENT_USER", "CURRENT_ROLE", "SESSION_USER"]).is_some();
    item.identifier().filter(|_| !is_own)
}

fn members(granted: Cursor, members: &[String], exists: bool) -> Option<Ddl> {
    let roles: Vec<_> =
        granted.items().into_iter().map(|mut it| it.name()).collect::<Option<_>>()?;
    let aims = roles.iter().flat_map(|role| {
        members.iter().map(move |member| Aim::part(Object::Member, role, member.clone(), exists))
    });
    Some(Ddl { catalogs: &["pg_auth_members"], ..Ddl::aiming_at(aims) })
}
