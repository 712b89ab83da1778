//! Lines for a target's configuration, guessed from the database's triggers and foreign keys.

use crate::lexer;
use attestor_pg_wire::{Connection, Error};
use std::collections::BTreeSet;

/// Each user's trigger once, with the whole table that it is on.
macro_rules! triggers {
    () => {
        r"triggers AS (SELECT t.oid, coalesce(pg_partition_root(tgrelid), tgrelid)::oid AS whole, tgrelid, tgtype, tgqual, tgattr, tgargs, proname,
            regexp_replace(prosrc, '--[^\n]*', '', 'g') AS body
          FROM pg_trigger t JOIN pg_proc p ON p.oid = tgfoid WHERE NOT tgisinternal AND tgenabled <> 'D' AND tgparentid = 0)"
    };
}

/// What is written or notified, how, by which change to which table, and how often. A foreign key's count is a guess.
const SIDE_EFFECTS: &str = concat!(
    "WITH ",
    triggers!(),
    r#", names AS (SELECT c.oid, relname, nspname, to_json(nspname || '.' || relname)::text AS name FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p') AND c.oid >= 16384 AND NOT relispartition),
    by_triggers AS (
      SELECT DISTINCT t.oid, tgrelid, whole, tgtype, name, lower(left(m[1], 6)) AS operation
        FROM triggers t, regexp_matches(body, '\m(insert\s+into|update|delete\s+from)\s+(?:only\s+)?(?:"?(\w+)"?\.)?"?(\w+)', 'gi') m
        JOIN names ON lower(relname) = lower(m[3]) AND lower(nspname) = lower(coalesce(m[2], nspname))
      UNION SELECT t.oid, tgrelid, whole, tgtype, name, 'update'
        FROM triggers t, regexp_matches(body, '\minsert\s+into\s+(?:"?(\w+)"?\.)?"?(\w+)[^;]*\mdo\s+update\M', 'gi') m
        JOIN names ON lower(relname) = lower(m[2]) AND lower(nspname) = lower(coalesce(m[1], nspname))
      UNION SELECT t.oid, tgrelid, whole, tgtype, to_json(coalesce(m[1], lower(m[2])))::text, 'notify'
        FROM triggers t, regexp_matches(body, '\mpg_notify\s*\(\s*''([^'']+)''\s*,|\mnotify\s+(\w+)', 'gi') m),
    effects (name, operation, cause, event, source, count) AS (
      SELECT name, operation, whole, event, tgrelid, count(*) FROM by_triggers
        JOIN (VALUES (4, 'insert'), (8, 'delete'), (16, 'update'), (32, 'truncate')) events (bit, event) ON tgtype & bit <> 0 GROUP BY 1, 2, 3, 4, 5
      UNION ALL SELECT name, CASE WHEN (event, action) = ('delete', 'c') THEN 'cascade' ELSE 'update' END, coalesce(pg_partition_root(confrelid), confrelid)::oid, event, 0, 100
        FROM pg_constraint JOIN names ON names.oid = coalesce(pg_partition_root(conrelid), conrelid),
          LATERAL (VALUES ('update', confupdtype), ('delete', confdeltype)) actions (event, action) WHERE action IN ('c', 'n', 'd'))
    SELECT effects.name, operation, names.name, event, max(count) FROM effects JOIN names ON names.oid = cause GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4"#
);

/// For each trigger that may set a column of a row that is updated: its table, its function, that function's first
/// argument, whether it runs for every row, its body, and the table's columns.
const COLUMN_SETTERS: &str = concat!(
    "WITH ",
    triggers!(),
    r" SELECT nspname || '.' || relname, proname, split_part(encode(tgargs, 'escape'), '\000', 1), tgqual IS NULL AND tgattr::text = '', body,
        (SELECT json_agg(attname) FROM pg_attribute WHERE attrelid = whole AND attnum > 0)
      FROM triggers JOIN pg_class c ON c.oid = whole JOIN pg_namespace n ON n.oid = relnamespace WHERE tgtype & 19 = 19"
);

#[derive(Default)]
pub struct Proposals {
    pub lines: Vec<String>,
    /// The lines that would let cascades delete. Nobody should accept those unread.
    pub deleting_cascades: Vec<String>,
}

impl Proposals {
    pub(super) fn find(connection: &mut Connection) -> Result<Self, Error> {
        let mut found = Self::default();
        for row in connection.execute(SIDE_EFFECTS)? {
            let [Some(name), Some(operation), Some(cause), Some(event), Some(count)] =
                row.as_slice()
            else {
                continue;
            };
            let (list, operation) = match operation.as_str() {
                "cascade" => (&mut found.deleting_cascades, "delete"),
                other => (&mut found.lines, other),
            };
            list.push(format!("also.{name}.{operation}_per.{cause}.{event} = {count}"));
        }
        let mut columns = BTreeSet::new();
        for row in connection.execute(COLUMN_SETTERS)? {
            let [
                Some(table),
                Some(function),
                Some(argument),
                Some(always_runs),
                Some(body),
                Some(known),
            ] = row.as_slice()
            else {
                continue;
            };
            let set = match function.as_str() {
                "tsvector_update_trigger" | "tsvector_update_trigger_column" => {
                    vec![argument.clone()]
                }
                _ if always_runs == "f" => Vec::new(),
                "moddatetime" => vec![argument.clone()],
                _ => always_set(body),
            };
            let known: Vec<String> = serde_json::from_str(known).unwrap_or_default();
            columns.extend(
                set.iter()
                    .filter(|column| known.contains(column))
                    .map(|column| format!("{table}.{column}")),
            );
        }
        found.lines.extend(
            (!columns.is_empty()).then(|| format!("auto_columns = {}", serde_json::json!(columns))),
        );
        Ok(found)
    }
}

/// The columns of NEW that a PL/pgSQL body assigns outside any branch, loop or inner block, and before any RETURN.
fn always_set(body: &str) -> Vec<String> {
    let ranges = lexer::outer_tokens(body.as_bytes()).unwrap_or_default();
    let tokens: Vec<_> = ranges.into_iter().filter_map(|range| body.get(range)).collect();
    let (mut depth, mut columns) = (0_usize, Vec::new());
    let mut previous = String::new();
    for (at, token) in tokens.iter().enumerate() {
        let word = token.to_ascii_uppercase();
        match (previous.as_str(), word.as_str()) {
            (_, "RETURN") | (";", "EXCEPTION") => break,
            (_, "END") => depth = depth.saturating_sub(1),
            ("END", _) => {}
            (_, "BEGIN" | "IF" | "CASE" | "LOOP") => depth += 1,
            (";" | "BEGIN", "NEW") if depth == 1 => {
                if let Some([_, ".", column, ":" | "=", ..]) = tokens.get(at..) {
                    columns.extend(
                        lexer::last_name(column.as_bytes())
                            .and_then(|name| String::from_utf8(name).ok()),
                    );
                }
            }
            _ => {}
        }
        previous = word;
    }
    columns
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_column_that_is_always_set_is_proposed() {
        for (body, expected) in [
            (
                r#"BEGIN NEW.At = now(); new."B" := CASE WHEN x THEN 1 END; NEW.c := 1; RETURN NEW; END"#,
                "at B c",
            ),
            (
                "BEGIN IF a THEN x := 1; NEW.status := 'kept'; END IF; NEW.at := now(); RETURN NEW; END",
                "at",
            ),
            ("BEGIN IF NEW.n = 1 THEN RETURN NEW; END IF; NEW.at := now(); RETURN NEW; END", ""),
            ("BEGIN CASE a WHEN 1 THEN f(); NEW.a := 1; END CASE; RAISE 'x; NEW.b := 1'; END", ""),
            ("BEGIN PERFORM f(); EXCEPTION WHEN others THEN f(); NEW.a := 1; END", ""),
        ] {
            assert_eq!(super::always_set(body).join(" "), expected, "{body}");
        }
    }
}
