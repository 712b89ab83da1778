//! Finds the objects that aims are about, with their definitions, comments and privileges.

use crate::ddl::{Aim, Object, Property};
use crate::definition::is_same;
use attestor_sdk::json::{self, Value};

/// For each aim, a list of the objects that it may mean. Each has its definition, its comment, whether the role holds
/// all of the privileges, whether it holds any, and whether a later transaction has written its entry.
pub const OBJECTS: &str = r#"
    SELECT (SELECT json_agg(json_build_array(definition,
        (SELECT description FROM pg_description WHERE (classoid, objoid, objsubid) = (class, id, sub)),
        wanted <@ held, wanted && held, age(writer) < age(xid::xid)))
      FROM (SELECT 'pg_class'::regclass::oid, oid, 0, xmin, CASE WHEN relkind IN ('v', 'm') THEN pg_get_viewdef(oid, true) ELSE (SELECT CASE WHEN indisunique THEN 'unique' ELSE '' END
              || substring(pg_get_indexdef(indexrelid, 0, true) FROM ' USING .*') FROM pg_index WHERE indexrelid = c.oid AND indisvalid) END,
            relacl, CASE relkind WHEN 'S' THEN 's' ELSE 'r' END, relowner FROM pg_class c
          WHERE oid = ANY (CASE object WHEN 'relation' THEN ARRAY[relation] WHEN 'index on' THEN ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = relation)
            WHEN 'tables of' THEN ARRAY(SELECT oid FROM pg_class WHERE relnamespace = schema AND relkind IN ('r', 'p', 'v', 'm', 'f'))
            WHEN 'sequences of' THEN ARRAY(SELECT oid FROM pg_class WHERE relnamespace = schema AND relkind = 'S') END)
        UNION ALL SELECT 'pg_class'::regclass, attrelid, attnum, xmin, (SELECT pg_get_expr(adbin, adrelid, true) FROM pg_attrdef WHERE (adrelid, adnum) = (attrelid, attnum)), attacl, 'c', 10
          FROM pg_attribute WHERE object IN ('column', 'default of') AND attrelid = relation AND attname = part::name
        UNION ALL SELECT tableoid, oid, 0, xmin, pg_get_constraintdef(oid, true), NULL, NULL, NULL FROM pg_constraint WHERE object = 'constraint' AND conrelid = relation AND part::name IN ('', conname)
        UNION ALL SELECT tableoid, oid, 0, xmin, pg_get_triggerdef(oid, true), NULL, NULL, NULL FROM pg_trigger WHERE object = 'trigger' AND tgrelid = relation AND tgname = part::name
        UNION ALL SELECT tableoid, oid, 0, xmin, NULL, NULL, NULL, NULL FROM pg_policy WHERE object = 'policy' AND polrelid = relation AND polname = part::name
        UNION ALL SELECT tableoid, oid, 0, xmin, prosrc, proacl, 'f', proowner FROM pg_proc WHERE object = 'function' AND proname = last AND pronamespace = ANY (schemas)
          AND part IN ('', pronargs::text, cardinality(proallargtypes)::text)
        UNION ALL SELECT tableoid, oid, 0, xmin, NULL, proacl, 'f', proowner FROM pg_proc WHERE object = 'functions of' AND pronamespace = schema AND prokind <> 'p'
        UNION ALL SELECT tableoid, oid, 0, xmin, NULL, typacl, 'T', typowner FROM pg_type WHERE object = 'type' AND typname = last AND typnamespace = ANY (schemas)
        UNION ALL SELECT e.tableoid, e.oid, 0, e.xmin, NULL, NULL, NULL, NULL FROM pg_enum e JOIN pg_type t ON t.oid = enumtypid
          WHERE object = 'label' AND typname = last AND typnamespace = ANY (schemas) AND enumlabel = part::name
        UNION ALL SELECT tableoid, oid, 0, xmin, NULL, nspacl, 'n', nspowner FROM pg_namespace WHERE object = 'schema' AND oid = schema
        UNION ALL SELECT tableoid, oid, 0, xmin, NULL, datacl, 'd', datdba FROM pg_database WHERE object = 'database' AND datname = last
        UNION ALL SELECT tableoid, oid, 0, xmin, NULL, NULL, NULL, NULL FROM pg_extension WHERE object = 'extension' AND extname = last
        UNION ALL SELECT tableoid, roleid, 0, xmin, NULL, NULL, NULL, NULL FROM pg_auth_members WHERE object = 'member' AND pg_get_userbyid(roleid) = last AND pg_get_userbyid(member) = part::name
      ) found (class, id, sub, writer, definition, acl, acl_kind, acl_owner),
      LATERAL (SELECT acldefault(acl_kind::"char", acl_owner) AS usual) defaults,
      LATERAL (SELECT ARRAY(SELECT privilege_type FROM aclexplode(nullif(coalesce(acl, usual), '{}')) WHERE (is_grantable OR option IS NULL)
          AND CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END = role::name) AS held,
        CASE WHEN privilege <> 'ALL' THEN ARRAY[privilege] WHEN acl_kind = 'c' THEN '{SELECT,INSERT,UPDATE,REFERENCES}'
          ELSE ARRAY(SELECT privilege_type FROM aclexplode(nullif(usual, '{}'))) END AS wanted) privileges)::text
    FROM json_array_elements_text($1) WITH ORDINALITY aim (text, n)
      CROSS JOIN json_to_record(text::json) it (object text, owner text, part text, xid text, privilege text, role text, option text)
      CROSS JOIN parse_ident(owner) path
      CROSS JOIN LATERAL (SELECT to_regclass(owner)::oid AS relation, path[cardinality(path)]::name AS last, (SELECT oid FROM pg_namespace WHERE nspname = path[1]::name) AS schema,
        ARRAY(SELECT oid FROM pg_namespace WHERE CASE cardinality(path) WHEN 1 THEN nspname = ANY (current_schemas(false)) ELSE nspname = path[cardinality(path) - 1]::name END) AS schemas OFFSET 0) names
    ORDER BY n"#;

/// How the catalog differs from an aim.
pub struct Shortfall {
    pub sentence: String,
    /// The object is there, and is not as the aim has it.
    pub is_there: bool,
    /// Another object may have been found, or a definition that is only spelt otherwise.
    pub is_ambiguous: bool,
    pub was_written_since: bool,
}

/// `row` is the aim's answer to `OBJECTS`. Its definition counts only if it `compares` that.
pub fn shortfall(aim: &Aim, compares: bool, row: Option<&str>) -> Option<Shortfall> {
    let found = row.and_then(|it| json::parse(it).ok());
    let found = found.as_ref().and_then(Value::as_array).unwrap_or_default();
    let flag = |object: &Value, at| object.get(at).and_then(Value::as_bool) == Some(true);
    let has_it = |object: &Value| match &aim.property {
        None => true,
        Some(Property::Comment(text)) => (object.get("1").and_then(Value::as_str))
            .is_some_and(|stored| !aim.exists || stored == text),
        Some(Property::Privilege { .. }) => flag(object, if aim.exists { "2" } else { "3" }),
    };
    let is_defined_so = |object: &Value| {
        let stored = object.get("0").and_then(Value::as_str);
        (aim.definition.as_ref().filter(|_| compares))
            .is_none_or(|requested| stored.is_some_and(|stored| is_same(requested, stored)))
    };
    let (subject, is_there) = (aim.subject(), !found.is_empty());
    let differs = is_there && !found.iter().any(is_defined_so);
    let sentence = match aim.exists {
        true if differs => format!("The catalog does not show {subject} as the SQL defines it."),
        true if !found.iter().all(has_it) || !(is_there || aim.object.is_many()) => {
            format!("The catalog does not have {subject}.")
        }
        false if found.iter().any(has_it) => format!("The catalog still has {subject}."),
        _ => return None,
    };
    // A name may be that of several functions, and a schema may have gained a table since.
    let is_one = found.len() <= 1 && (aim.object != Object::Function || !aim.drops());
    let is_all_alike = found.iter().all(|it| has_it(it) != aim.exists) && aim.object.is_many();
    Some(Shortfall {
        sentence,
        is_there,
        is_ambiguous: differs || !(is_one || is_all_alike),
        was_written_since: found.iter().any(|it| flag(it, "4")),
    })
}
