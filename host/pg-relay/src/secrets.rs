//! Finds the values that SQL gives to secret columns, so that they can be kept out of the evidence.

use crate::lexer::{self, MAX_DEPTH};
use std::ops::Range;

const VERBS: &str = "ALTER BEGIN CALL CREATE DELETE DO INSERT MERGE SELECT SET START UPDATE WITH";

/// An expression ends before any of these.
const ENDS: &str = ", ; AND ELSE END FROM GROUP LIMIT ON OR ORDER RETURNING THEN WHEN WHERE";

/// A constant or a parameter.
#[derive(Debug, PartialEq)]
pub struct Operand {
    pub range: Range<usize>,
    pub value: Written,
    /// Whether the SQL ties it to a secret name.
    pub is_secret: bool,
}

#[derive(Debug, PartialEq)]
pub enum Written {
    Literal(String),
    /// Counted from zero.
    Parameter(usize),
}

/// In order. There are none in a text that is not SQL.
pub fn operands(sql: &str, is_secret: &dyn Fn(&str) -> bool) -> Vec<Operand> {
    let mut search = Search { sql, is_secret, found: Vec::new() };
    if starts_with_a_verb(sql) {
        search.script(0..sql.len(), 0);
    }
    search.found
}

/// Whether the text may be SQL that sets a value or writes.
pub fn may_be_sql(text: &str) -> bool {
    starts_with_a_verb(text) || lexer::has_a_write(text)
}

fn starts_with_a_verb(text: &str) -> bool {
    let start = lexer::past_blanks(text.as_bytes());
    let first =
        start.split(|byte| !byte.is_ascii_alphabetic() && *byte != b'_').next().unwrap_or_default();
    VERBS.split(' ').any(|verb| verb.as_bytes().eq_ignore_ascii_case(first))
}

struct Search<'a> {
    sql: &'a str,
    is_secret: &'a dyn Fn(&str) -> bool,
    found: Vec<Operand>,
}

/// A definition is compared with the catalog's, so only a password in it counts.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Definition,
    Ordinary,
    Secret,
}

impl Search<'_> {
    fn script(&mut self, range: Range<usize>, depth: usize) {
        let (tokens, sql) = (self.tokens(range), self.sql);
        for statement in tokens.split(|token| sql.get(token.clone()) == Some(";")) {
            let is_definition =
                statement.first().is_some_and(|first| self.is_any(first, "CREATE ALTER"));
            self.list(
                statement,
                if is_definition { Place::Definition } else { Place::Ordinary },
                depth,
            );
        }
    }

    fn list(&mut self, tokens: &[Range<usize>], place: Place, depth: usize) {
        // The columns that the rows, or the SELECT list, which follow are for.
        let (mut columns, mut item) = (Vec::new(), 0);
        let mut is_tied = false;
        for (position, token) in tokens.iter().enumerate() {
            let previous = position.checked_sub(1).and_then(|before| tokens.get(before));
            let follows = |words| previous.is_some_and(|word| self.is_any(word, words));
            let follows_name = previous.is_some_and(|word| self.names_a_secret(word));
            is_tied &= !self.is_any(token, ENDS);
            is_tied |=
                follows_name && place != Place::Definition && self.is_any(token, "= < ! : IN LIKE");
            item = if self.is_any(token, "SELECT") {
                0
            } else {
                item + usize::from(self.text(token) == ",")
            };
            let is_row = follows("VALUES , = ROW") && self.text(token).starts_with('(');
            let is_selected =
                !is_row && columns.get(item) == Some(&true) && !self.is_any(token, "VALUES");
            let here = if is_tied || is_selected { Place::Secret } else { place };
            if self.is_any(token, "FROM ON WHERE RETURNING") {
                columns.clear();
            }
            let is_block = follows("DO PLPGSQL") && place == Place::Ordinary;
            let follows_password = follows_name && !self.text(token).starts_with(char::is_numeric);
            match self.inside(token) {
                _ if depth > MAX_DEPTH => {}
                Some(inside) if is_row && !columns.is_empty() => {
                    for (values, is_secret) in self.items(inside).iter().zip(&columns) {
                        self.list(
                            values,
                            if *is_secret { Place::Secret } else { place },
                            depth + 1,
                        );
                    }
                }
                Some(inside) => {
                    let next = tokens.get(position + 1);
                    if place == Place::Ordinary
                        && next.is_some_and(|word| self.is_any(word, "VALUES SELECT OVERRIDING ="))
                    {
                        let names = self.items(inside.clone());
                        columns = names
                            .iter()
                            .map(|name| name.iter().any(|item| self.names_a_secret(item)))
                            .collect();
                        item = names.len();
                    }
                    self.list(&self.tokens(inside), here, depth + 1);
                }
                None => self.operand(
                    token,
                    tokens.get(position + 1),
                    here,
                    follows_password,
                    is_block.then_some(depth + 1),
                ),
            }
        }
    }

    fn operand(
        &mut self,
        token: &Range<usize>,
        next: Option<&Range<usize>>,
        place: Place,
        is_password: bool,
        depth_as_block: Option<usize>,
    ) {
        let (sql, mut range) = (self.sql, token.clone());
        let text = sql.get(token.clone()).unwrap_or_default();
        let touching = next.filter(|after| after.start == token.end).map(|after| self.text(after));
        let value = if text == "$" {
            let Some(number) =
                touching.and_then(|digits| digits.parse::<usize>().ok()?.checked_sub(1))
            else {
                return;
            };
            range.end = next.map_or(range.end, |token| token.end);
            Written::Parameter(number)
        } else if let Some(tag) = text.strip_prefix('$').and_then(|rest| rest.find('$')) {
            let body = token.start + tag + 2..token.end - tag - 2;
            if let Some(depth) = depth_as_block {
                return self.script(body, depth);
            }
            Written::Literal(self.text(&body).to_owned())
        } else if let Some(quoted) = text.trim_start_matches(['e', 'E']).strip_prefix('\'') {
            Written::Literal(quoted.strip_suffix('\'').unwrap_or(quoted).replace("''", "'"))
        } else if text.bytes().all(|byte| byte.is_ascii_digit()) && self.is_whole_number(token) {
            Written::Literal(text.to_owned())
        } else {
            return;
        };
        // As in a connection string, or a command that EXECUTE runs.
        let holds_one = matches!(&value, Written::Literal(it) if ["password=", "password '"].iter().any(|mark| it.to_ascii_lowercase().contains(mark)));
        let is_secret =
            place == Place::Secret || is_password || (holds_one && !text.starts_with('$'));
        if is_secret || place != Place::Definition {
            self.found.push(Operand { range, value, is_secret });
        }
    }

    /// Not a parameter's number, and not part of a fraction.
    fn is_whole_number(&self, token: &Range<usize>) -> bool {
        let before = self.sql.get(..token.start).unwrap_or_default();
        !before.ends_with(['$', '.', '-'])
            && !self.sql.get(token.end..).unwrap_or_default().starts_with('.')
    }

    fn names_a_secret(&self, token: &Range<usize>) -> bool {
        let text = self.text(token);
        !text.ends_with(['\'', ')', '$']) && (self.is_secret)(text.trim_matches('"'))
    }

    fn is_any(&self, token: &Range<usize>, words: &str) -> bool {
        words.split(' ').any(|word| word.eq_ignore_ascii_case(self.text(token)))
    }

    fn inside(&self, token: &Range<usize>) -> Option<Range<usize>> {
        self.text(token).starts_with('(').then(|| token.start + 1..token.end - 1)
    }

    fn items(&self, range: Range<usize>) -> Vec<Vec<Range<usize>>> {
        self.tokens(range).split(|token| self.text(token) == ",").map(<[_]>::to_vec).collect()
    }

    fn tokens(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let tokens = lexer::outer_tokens(self.text(&range).as_bytes()).unwrap_or_default();
        tokens.into_iter().map(|token| token.start + range.start..token.end + range.start).collect()
    }

    fn text(&self, range: &Range<usize>) -> &str {
        self.sql.get(range.clone()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_nesting_overflows_the_stack() {
        let (opening, closing) = (|it| format!("do $a{it}$ "), |it| format!(" $a{it}$"));
        let blocks = String::from_iter((0..3000).map(opening).chain((0..3000).rev().map(closing)));
        let groups = format!("SELECT {}1{}", "(".repeat(30_000), ")".repeat(30_000));
        for sql in [blocks, groups] {
            assert_eq!(operands(&sql, &|_| true), []);
        }
    }

    #[test]
    fn finds_the_values_of_secret_names_and_no_others() {
        for (sql, expected) in [
            ("CREATE ROLE a LOGIN PASSWORD 'p''w' VALID UNTIL '2030-01-01'", "'p''w'"),
            ("alter user a with encrypted password $x$pw$x$", "$x$pw$x$"),
            ("CREATE USER MAPPING FOR a SERVER s OPTIONS (user 'u', password E'pw')", "E'pw'"),
            (
                "CREATE SUBSCRIPTION s CONNECTION 'host=h password=pw' PUBLICATION p",
                "'host=h password=pw'",
            ),
            ("DO $$ BEGIN PERFORM 1; CREATE ROLE a PASSWORD 'pw'; END $$", "'pw'"),
            (
                "UPDATE u SET name = 'n', \"Password\" = crypt('pw', $2), age = 3 WHERE id = 'i'",
                "'pw' $2",
            ),
            ("SELECT 'a' FROM u WHERE u.password IN ('x', 'y') AND name = 'n'", "'x' 'y'"),
            (
                "INSERT INTO u (name, password) VALUES ('a', 'x'), (f('b', 1), 12) RETURNING 'r', 'q'",
                "'x' 12",
            ),
            (
                "INSERT INTO u (password, name) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET password = 'z'",
                "$1 'z'",
            ),
            ("INSERT INTO u (name, password) SELECT 'a', 'x' FROM t WHERE b = 'c'", "'x'"),
            ("UPDATE u SET (name, password) = ('a', 'x')", "'x'"),
            ("CREATE VIEW v AS SELECT 1 FROM u WHERE password = 'x'", ""),
            ("do $a$ BEGIN DO $b$ BEGIN CREATE ROLE a PASSWORD 'pw'; END $b$; END $a$", "'pw'"),
            ("Hello, password = 'x'", ""),
        ] {
            let found = operands(sql, &|name| name.eq_ignore_ascii_case("password"));
            let secret: Vec<_> = found
                .into_iter()
                .filter(|operand| operand.is_secret)
                .map(|operand| &sql[operand.range])
                .collect();
            assert_eq!(secret.join(" "), expected, "{sql}");
        }
    }
}
