//! Which data a statement is about to remove: that of a TRUNCATE, a DROP, or a change of a column's type.

use crate::lexer;
use serde::Serialize;

/// Names are as the SQL writes them.
#[derive(Debug, Default, PartialEq, Serialize)]
pub(super) struct Removal {
    table: Option<String>,
    /// All of its tables.
    schema: Option<String>,
    /// Without partitions and heirs.
    alone: bool,
    /// With the tables that refer to it.
    cascades: bool,
    /// Absent where whole rows go.
    column: Option<String>,
    /// What the column's values become, if that is only a chain of casts. Absent where they go.
    casts: Option<String>,
    is_retyped: bool,
}

/// `sql` is one statement.
pub(super) fn removals(sql: &str) -> Vec<Removal> {
    let mut tokens = tokens(sql);
    tokens.pop_if(|token| *token == ";");
    let mut rest = tokens.as_slice();
    let cascades = tokens.last().is_some_and(|token| token.eq_ignore_ascii_case("cascade"));
    if take(&mut rest, "truncate") {
        take(&mut rest, "table");
        items(rest).filter_map(|mut item| Some(Removal { cascades, ..table(&mut item)? })).collect()
    } else if take(&mut rest, "drop table") {
        take(&mut rest, "if exists");
        items(rest).filter_map(|mut item| table(&mut item)).collect()
    } else if take(&mut rest, "drop schema") {
        take(&mut rest, "if exists");
        items(rest)
            .map(|mut item| Removal { schema: name(&mut item), ..Removal::default() })
            .collect()
    } else if take(&mut rest, "alter table") {
        take(&mut rest, "if exists");
        let Removal { table, alone, .. } = table(&mut rest).unwrap_or_default();
        let of_table = |removal| Removal { table: table.clone(), alone, ..removal };
        items(rest).filter_map(of_column).map(of_table).collect()
    } else {
        Vec::new()
    }
}

/// One action of an ALTER TABLE.
fn of_column(mut action: &[&str]) -> Option<Removal> {
    let rest = &mut action;
    let drops = take(rest, "drop");
    if !(drops || take(rest, "alter")) || take(rest, "constraint") {
        return None;
    }
    take(rest, "column");
    take(rest, "if exists");
    let column = name(rest)?;
    if drops {
        return Some(Removal { column: Some(column), ..Removal::default() });
    }
    if !(take(rest, "set data type") || take(rest, "type")) {
        return None;
    }
    let before = |tokens: &[&str], word: &str| {
        tokens.iter().position(|token| token.eq_ignore_ascii_case(word)).unwrap_or(tokens.len())
    };
    let (declared, using) = rest.split_at(before(rest, "using"));
    let new_type = declared.get(..before(declared, "collate"))?.join(" ");
    let value = match using {
        [_, expression @ ..] => casts_of(&column, expression, lexer::MAX_DEPTH),
        [] => Some(column.clone()),
    };
    Some(Removal {
        casts: value.map(|value| format!("CAST({value} AS {new_type})")),
        column: Some(column),
        is_retyped: true,
        ..Removal::default()
    })
}

/// The expression, if it only casts the column. Any other is not run twice, since it may do anything.
fn casts_of(column: &str, expression: &[&str], depth_left: usize) -> Option<String> {
    let depth_left = depth_left.checked_sub(1)?;
    let is_type = |tokens: &[&str]| {
        let is_modifier =
            |token: &str| token.chars().all(|character| "0123456789(), ".contains(character));
        let is_part = |token: &&str| is_name(token) || is_modifier(token) || "[.]".contains(token);
        let continues = ["precision", "varying", "with", "without", "time", "zone"];
        let ends_name = |[first, second]: &[&str; 2]| {
            *first != "." && is_name(second) && !continues.contains(&&*second.to_ascii_lowercase())
        };
        tokens.iter().all(is_part) && !tokens.array_windows().any(ends_name)
    };
    let inside = |group: &str| Some(group.strip_prefix('(')?.strip_suffix(')')?.to_owned());
    let mut parts = expression.split(|token| *token == ":").step_by(2);
    let value = match parts.next()? {
        [word] if is_name(word) => {
            let folded = |name: &str| lexer::last_name(name.as_bytes());
            (folded(word) == folded(column)).then(|| column.to_owned())?
        }
        [group] => casts_of(column, &tokens(&inside(group)?), depth_left)?,
        [cast, group] if cast.eq_ignore_ascii_case("cast") => {
            let inside = inside(group)?;
            let tokens = tokens(&inside);
            let position = tokens.iter().position(|token| token.eq_ignore_ascii_case("as"))?;
            let (value, to) = (tokens.get(..position)?, tokens.get(position + 1..)?);
            format!("CAST({} AS {})", casts_of(column, value, depth_left)?, to.join(" "))
        }
        _ => return None,
    };
    parts.try_fold(value, |value, to| {
        is_type(to).then(|| format!("CAST({value} AS {})", to.join(" ")))
    })
}

fn table(rest: &mut &[&str]) -> Option<Removal> {
    let alone = take(rest, "only");
    let table = name(rest)?;
    take(rest, "*");
    Some(Removal { table: Some(table), alone, ..Removal::default() })
}

/// Takes a name off the front, with its schema. `ONLY (name)` has it in parentheses.
fn name(rest: &mut &[&str]) -> Option<String> {
    let first = rest.split_off_first()?;
    let mut name = first.trim_matches(['(', ')']).to_owned();
    while take(rest, ".") {
        name = format!("{name}.{}", rest.split_off_first()?);
    }
    Some(name)
}

fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| first == '"' || first == '_' || first.is_alphabetic())
}

/// Takes these words off the front, if they are all there.
fn take(rest: &mut &[&str], words: &str) -> bool {
    let mut after = *rest;
    let is_next =
        |word| after.split_off_first().is_some_and(|token| token.eq_ignore_ascii_case(word));
    let are_there = words.split(' ').all(is_next);
    if are_there {
        *rest = after;
    }
    are_there
}

fn items<'a>(list: &'a [&'a str]) -> impl Iterator<Item = &'a [&'a str]> {
    list.split(|token| *token == ",")
}

/// What stands in parentheses is one token.
fn tokens(sql: &str) -> Vec<&str> {
    let ranges = lexer::outer_tokens(sql.as_bytes()).unwrap_or_default();
    ranges.into_iter().filter_map(|range| sql.get(range)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gist(sql: &str) -> Vec<String> {
        let words = |removal: Removal| {
            let flags = [(removal.alone, "alone"), (removal.cascades, "cascades")];
            let flags = flags.map(|(is_set, word)| is_set.then(|| word.to_owned()));
            let names = [removal.schema, removal.table, removal.column, removal.casts];
            names.into_iter().chain(flags).flatten().collect::<Vec<_>>().join(" ")
        };
        removals(sql).into_iter().map(words).collect()
    }

    #[test]
    fn finds_what_loses_data_and_nothing_else() {
        for (sql, expected) in [
            (
                r#"TRUNCATE /* , c */ ONLY s . "a""b", b * RESTART IDENTITY CASCADE;"#,
                [r#"s."a""b" alone cascades"#, "b cascades"].as_slice(),
            ),
            ("drop table if exists a, b cascade", &["a", "b"]),
            ("DROP SCHEMA s CASCADE", &["s"]),
            (
                "ALTER TABLE t DROP a, DROP CONSTRAINT k, ADD c numeric(1, 2), DROP COLUMN IF EXISTS b",
                &["t a", "t b"],
            ),
            ("ALTER TABLE t ALTER a DROP DEFAULT, ALTER type SET NOT NULL", &[]),
            ("ALTER TABLE t ALTER a TYPE text COLLATE \"C\"", &["t a CAST(a AS text)"]),
            (
                r#"ALTER TABLE t ALTER a SET DATA TYPE e USING ("a"::text::s.e)"#,
                &["t a CAST(CAST(CAST(a AS text) AS s . e) AS e)"],
            ),
            (
                "ALTER TABLE t ALTER a TYPE int USING CAST(a AS int)",
                &["t a CAST(CAST(a AS int) AS int)"],
            ),
            ("ALTER TABLE t ALTER a TYPE int USING b::int", &["t a"]),
            ("ALTER TABLE t ALTER a TYPE int USING a::int * f()", &["t a"]),
            ("ALTER TABLE t ALTER a TYPE bool USING a::bool OR f(1)", &["t a"]),
            ("DROP INDEX a", &[]),
            (
                &format!(
                    "ALTER TABLE t ALTER a TYPE int USING {}a{}",
                    "(".repeat(30_000),
                    ")".repeat(30_000)
                ),
                &["t a"],
            ),
        ] {
            assert_eq!(gist(sql), expected, "{sql}");
        }
    }
}
