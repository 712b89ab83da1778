//! Finds where statements end and how they begin. What they mean is for the connector to say.

use std::ops::Range;

/// More distinct words than any rule here looks at from the front.
const LEADING_WORDS: usize = 4;

/// Parentheses and blocks are not looked into below this depth. Nothing real goes so deep, and the stack is finite.
pub(crate) const MAX_DEPTH: usize = 64;

/// The server cuts a longer name.
const MAX_NAME_BYTES: usize = 63;
/// The words that matter wherever they stand, outside parentheses.
const MARKED_WORDS: &[&str] = &["CONCURRENTLY", "HOLD", "STDIN", "TO", "FROM", "CHAIN"];

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Statement {
    /// From its first token to its semicolon, which it includes, or else to the end of the text.
    pub range: Range<usize>,
    pub terminated: bool,
    /// Its first words in upper case, then any marked ones.
    pub words: Vec<String>,
    /// It is a `DO` whose text holds no word that could end a transaction.
    pub is_plain_block: bool,
}

/// How the relay treats a statement.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// It changes no row, and may not be able to stand beside another statement.
    Inert,
    /// Its transaction is marked even if it wrote nothing, so that the log can show as much.
    Write,
    /// A write that may take data from a table with no trace of its rows.
    Removal,
    CopyIn,
    /// A `DO` or `CALL` that may commit by itself.
    Routine,
    /// Its transaction is marked if it has written.
    Other,
    /// It changes something, and cannot be followed by a probe.
    Unmarkable,
}

impl Kind {
    pub fn is_marked(self) -> bool {
        !matches!(self, Self::Inert | Self::Unmarkable)
    }
}

/// What a statement does to its transaction, or to the relay's watch on it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Control {
    Nothing,
    Begin,
    Commit,
    /// Any other end of the transaction.
    End {
        how: Ending,
        begins_another: bool,
    },
    /// It may turn the trace off, or run deferred triggers.
    Setting,
    RollbackTo,
    /// What the counters gain by it is no change.
    Upkeep,
    /// Its text is not known, so it may begin a transaction.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    Commit,
    Rollback,
    Prepare,
}

impl Control {
    pub fn commits(self) -> bool {
        matches!(self, Self::Commit | Self::End { how: Ending::Commit, .. })
    }
}

/// First words, which are also how these statements' command tags begin.
const INERT: &[&str] = &[
    "ABORT",
    "ANALYSE",
    "ANALYZE",
    "BEGIN",
    "CHECKPOINT",
    "CLOSE",
    "CLUSTER",
    "COMMIT",
    "DEALLOCATE",
    "DECLARE",
    "DISCARD",
    "END",
    "LISTEN",
    "LOAD",
    "LOCK",
    "PREPARE",
    "REINDEX",
    "RELEASE",
    "RESET",
    "ROLLBACK",
    "SAVEPOINT",
    "SET",
    "SHOW",
    "START",
    "UNLISTEN",
    "VACUUM",
];

pub(crate) fn is_inert_tag(tag: &str) -> bool {
    INERT.contains(&tag.split(' ').next().unwrap_or_default()) && tag != "COMMIT PREPARED"
}

impl Statement {
    fn new(sql: &[u8], range: Range<usize>, terminated: bool, words: Vec<String>) -> Self {
        let text = sql.get(range.clone()).unwrap_or_default();
        let holds = |word: &&str| {
            text.windows(word.len()).any(|window| window.eq_ignore_ascii_case(word.as_bytes()))
        };
        let is_plain_block = words.first().is_some_and(|word| word == "DO")
            && !["commit", "rollback", "call"].iter().any(holds);
        Self { range, terminated, words, is_plain_block }
    }

    pub fn control(&self) -> Control {
        let words: Vec<_> = self.words.iter().map(String::as_str).collect();
        let begins_another = words.contains(&"CHAIN") && !words.contains(&"NO");
        match words.as_slice() {
            ["BEGIN" | "START", ..] => Control::Begin,
            [_, "PREPARED", ..] => Control::Nothing,
            ["ROLLBACK", rest @ ..] if rest.contains(&"TO") => Control::RollbackTo,
            ["COMMIT" | "END", ..] if !begins_another => Control::Commit,
            ["COMMIT" | "END", ..] => Control::End { how: Ending::Commit, begins_another },
            ["ROLLBACK" | "ABORT", ..] => Control::End { how: Ending::Rollback, begins_another },
            ["PREPARE", "TRANSACTION", rest @ ..] if !rest.contains(&"AS") => {
                Control::End { how: Ending::Prepare, begins_another: false }
            }
            ["SET" | "RESET", ..] => Control::Setting,
            ["CLUSTER" | "REINDEX" | "DISCARD", ..] => Control::Upkeep,
            _ => Control::Nothing,
        }
    }

    pub fn kind(&self) -> Kind {
        let words: Vec<_> = self.words.iter().map(String::as_str).collect();
        match words.as_slice() {
            ["COMMIT", "PREPARED", ..]
            | [
                "CREATE" | "DROP" | "ALTER",
                "DATABASE" | "TABLESPACE" | "SUBSCRIPTION" | "SYSTEM",
                ..,
            ] => Kind::Unmarkable,
            ["CREATE" | "DROP" | "ALTER", rest @ ..] if rest.contains(&"CONCURRENTLY") => {
                Kind::Unmarkable
            }

            // Such a cursor runs its query during COMMIT.
            ["DECLARE", rest @ ..] if rest.contains(&"HOLD") => Kind::Write,
            ["COPY", rest @ ..] if rest.contains(&"FROM") && rest.contains(&"STDIN") => {
                Kind::CopyIn
            }
            ["COPY", rest @ ..] if !rest.contains(&"TO") => Kind::Write,
            ["ALTER" | "DROP" | "TRUNCATE", ..] => Kind::Removal,
            ["INSERT" | "UPDATE" | "DELETE" | "MERGE" | "NOTIFY" | "CREATE", ..] => Kind::Write,
            ["DO", ..] if self.is_plain_block => Kind::Write,
            ["DO" | "CALL", ..] => Kind::Routine,
            [first, ..] if INERT.contains(first) => Kind::Inert,
            _ => Kind::Other,
        }
    }
}

/// `None` if a quote, a comment or a parenthesis is never closed.
///
/// `standard_strings` is the server's `standard_conforming_strings`.
pub(crate) fn split(sql: &[u8], standard_strings: bool) -> Option<Vec<Statement>> {
    let (mut all, mut from) = (Vec::new(), 0);
    while let Some(statement) = next(sql, from, standard_strings)? {
        from = all.push_mut(statement).range.end;
    }
    Some(all)
}

/// Where a token is with respect to a routine's `BEGIN ATOMIC … END`. Each of those words may also be a name.
#[derive(Clone, Copy, PartialEq)]
enum Body {
    Outside,
    AfterBegin,
    BetweenStatements,
    InStatement,
}

impl Body {
    fn is_open(self) -> bool {
        matches!(self, Self::BetweenStatements | Self::InStatement)
    }

    /// For a token outside parentheses, in a statement that starts with `words`.
    fn after(self, token: &str, words: &[String]) -> Self {
        let makes_routine = || {
            let words = Vec::from_iter(words.iter().map(String::as_str));
            matches!(
                words.as_slice(),
                ["CREATE", "FUNCTION" | "PROCEDURE", ..]
                    | ["CREATE", "OR", "REPLACE", "FUNCTION" | "PROCEDURE", ..]
            )
        };
        match (self, token) {
            (Self::AfterBegin, "ATOMIC") if makes_routine() => Self::BetweenStatements,
            (Self::Outside | Self::AfterBegin, "BEGIN") => Self::AfterBegin,
            (Self::Outside | Self::AfterBegin, _) | (Self::BetweenStatements, "END") => {
                Self::Outside
            }
            (_, ";") => Self::BetweenStatements,
            _ => Self::InStatement,
        }
    }
}

/// The first statement at or after `from`, if there is one.
pub(crate) fn next(sql: &[u8], from: usize, standard_strings: bool) -> Option<Option<Statement>> {
    let (mut at, mut start) = (from, None);
    let mut words: Vec<String> = Vec::new();
    // A function's `BEGIN ATOMIC … END` holds semicolons, as a rule's parentheses do.
    let (mut parentheses, mut body) = (0_usize, Body::Outside);
    while let Some(rest @ [byte, ..]) = sql.get(at..) {
        let (mut is_token, mut keyword) = (true, String::new());
        let length = match rest {
            [b' ' | b'\t'..=b'\r', ..] | [b'-', b'-', ..] | [b'/', b'*', ..] => {
                is_token = false;
                blank_length(rest)?
            }
            [b';', ..] if parentheses == 0 && !body.is_open() => match start {
                Some(start) => {
                    return Some(Some(Statement::new(sql, start..at + 1, true, words)));
                }
                None => {
                    is_token = false;
                    1
                }
            },
            _ if let Some(length) = quoted_length(rest, standard_strings)? => length,
            _ if starts_word(*byte) => {
                let length = word_length(rest);
                let word = String::from_utf8_lossy(rest.get(..length)?).to_ascii_uppercase();
                let is_marked = MARKED_WORDS.contains(&word.as_str()) && !words.contains(&word);
                if words.is_empty()
                    || (parentheses == 0 && (words.len() < LEADING_WORDS || is_marked))
                {
                    words.push(word.clone());
                }
                keyword = word;
                length
            }
            _ => {
                parentheses = (parentheses + usize::from(*byte == b'('))
                    .checked_sub(usize::from(*byte == b')'))?;
                1
            }
        };
        if is_token && parentheses == 0 {
            body = body.after(if *byte == b';' { ";" } else { &keyword }, &words);
        }
        start = start.or(is_token.then_some(at));
        at += length;
    }
    (parentheses == 0 && !body.is_open())
        .then(|| start.map(|start| Statement::new(sql, start..sql.len(), false, words)))
}

/// The first keyword of the first statement, in upper case.
pub fn first_word(sql: &str) -> Option<String> {
    split(sql.as_bytes(), true)?.first()?.words.first().cloned()
}

/// Whether it holds nothing but statements that write only through a function.
pub fn only_selects(sql: &str) -> bool {
    let selects = |statement: &Statement| {
        statement.kind() == Kind::Inert
            || statement
                .words
                .first()
                .is_some_and(|word| ["SELECT", "TABLE", "VALUES"].contains(&word.as_str()))
    };
    split(sql.as_bytes(), true).is_some_and(|all| all.iter().all(selects))
}

/// For text that may not be SQL at all.
pub(crate) fn has_a_write(text: &str) -> bool {
    let writes = |statement: &Statement| !matches!(statement.kind(), Kind::Inert | Kind::Other);
    split(text.as_bytes(), true).is_some_and(|all| all.iter().any(writes))
}

/// Whether the word stands anywhere in the text, strings and comments included.
pub fn mentions(text: &str, word: &str) -> bool {
    text.split(|character: char| !character.is_alphanumeric() && character != '_')
        .any(|part| part.eq_ignore_ascii_case(word))
}

/// The text inside each comment of the form `/* … */`.
pub(crate) fn comments(sql: &[u8], standard_strings: bool) -> Option<Vec<&[u8]>> {
    let mut all = Vec::new();
    each_piece(sql, standard_strings, |piece| {
        all.extend(piece.strip_prefix(b"/*").and_then(|it| it.strip_suffix(b"*/")))
    })?;
    Some(all)
}

/// What two sendings of a statement share, whatever tag or trace each bears.
pub fn without_comments(sql: &str) -> String {
    let mut kept = Vec::new();
    let read = each_piece(sql.as_bytes(), true, |piece| {
        let is_comment = piece.starts_with(b"/*") || piece.starts_with(b"--");
        kept.extend_from_slice(if is_comment { b" " } else { piece });
    });
    let text = read.map_or(sql.into(), |()| String::from_utf8_lossy(&kept));
    text.trim_matches([' ', '\t', '\r', '\n', ';']).to_owned()
}

/// Each comment, quoted text, word and other byte. `None` if something is never closed.
fn each_piece<'a>(
    mut rest: &'a [u8],
    standard_strings: bool,
    mut take: impl FnMut(&'a [u8]),
) -> Option<()> {
    while let [byte, ..] = rest {
        let length = match rest {
            [b'-', b'-', ..] | [b'/', b'*', ..] => blank_length(rest)?,
            _ => quoted_length(rest, standard_strings)?
                .unwrap_or_else(|| if starts_word(*byte) { word_length(rest) } else { 1 }),
        };
        let (piece, after) = rest.split_at_checked(length)?;
        take(piece);
        rest = after;
    }
    Some(())
}

/// Where each token is, with all that stands in parentheses as one. `None` if a quote or a comment is never
/// closed, or a parenthesis never opened.
pub(crate) fn outer_tokens(sql: &[u8]) -> Option<Vec<Range<usize>>> {
    let (mut all, mut at, mut depth) = (Vec::<Range<usize>>::new(), 0, 0_usize);
    while let Some(rest @ [byte, ..]) = sql.get(at..) {
        if let [b' ' | b'\t'..=b'\r', ..] | [b'-', b'-', ..] | [b'/', b'*', ..] = rest {
            at += blank_length(rest)?;
            continue;
        }
        let is_word = starts_word(*byte) || byte.is_ascii_digit();
        let end = at
            + quoted_length(rest, true)?
                .unwrap_or_else(|| if is_word { word_length(rest) } else { 1 });
        // A doubled quote is part of its name.
        let continues_name = *byte == b'"' && at > 0 && sql.get(at - 1) == Some(byte);
        match all.last_mut() {
            Some(last) if depth > 0 || continues_name => last.end = end,
            _ => all.push(at..end),
        }
        depth = (depth + usize::from(*byte == b'(')).checked_sub(usize::from(*byte == b')'))?;
        at = end;
    }
    Some(all)
}

/// The name that a statement such as `SAVEPOINT` or `DEALLOCATE` ends in, as the server folds it.
pub(crate) fn last_name(sql: &[u8]) -> Option<Vec<u8>> {
    let (mut name, mut rest, mut follows_a_quote) = (Vec::new(), sql, false);
    while let [byte, ..] = rest {
        let length = match rest {
            [b'-', b'-', ..] | [b'/', b'*', ..] => blank_length(rest)?,
            _ if starts_word(*byte) => word_length(rest),
            _ => quoted_length(rest, true)?.unwrap_or(1),
        };
        let token = rest.split_off(..length)?;
        match token {
            [b'"', inside @ .., _] if follows_a_quote => name.extend([b"\"", inside].concat()),
            [b'"', inside @ .., _] => name = inside.to_vec(),
            _ if starts_word(*byte) => name = token.to_ascii_lowercase(),
            _ => {}
        }
        follows_a_quote = *byte == b'"';
    }
    name.truncate(MAX_NAME_BYTES);
    Some(name)
}

/// Of the string or quoted name that starts here, if one does.
fn quoted_length(text: &[u8], standard_strings: bool) -> Option<Option<usize>> {
    Some(Some(match text {
        [b'\'', ..] => string_length(text, !standard_strings)?,
        [b'e' | b'E', tail @ ..] if tail.starts_with(b"'") => 1 + string_length(tail, true)?,
        [b'"', tail @ ..] => 2 + tail.iter().position(|byte| *byte == b'"')?,
        [b'$', ..] => dollar_length(text)?,
        _ => return Some(None),
    }))
}

fn word_length(text: &[u8]) -> usize {
    text.iter()
        .take_while(|byte| starts_word(**byte) || byte.is_ascii_digit() || **byte == b'$')
        .count()
}

fn starts_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || !byte.is_ascii()
}

/// The text from its first token on.
pub(crate) fn past_blanks(mut text: &[u8]) -> &[u8] {
    while let [b' ' | b'\t'..=b'\r', ..] | [b'-', b'-', ..] | [b'/', b'*', ..] = text
        && let Some(rest) = blank_length(text).and_then(|length| text.get(length..))
    {
        text = rest;
    }
    text
}

/// One white space, or one comment.
fn blank_length(text: &[u8]) -> Option<usize> {
    if text.starts_with(b"--") {
        return Some(text.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(text.len()));
    }
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        (at, depth) = match text.get(at..)? {
            [b'/', b'*', ..] => (at + 2, depth + 1),
            [b'*', b'/', ..] => (at + 2, depth.saturating_sub(1)),
            [] => return None,
            _ => (at + 1, depth),
        };
        if depth == 0 {
            return Some(at);
        }
    }
}

fn string_length(text: &[u8], backslash_escapes: bool) -> Option<usize> {
    let mut at = 1;
    loop {
        at += match text.get(at..)? {
            [b'\\', ..] if backslash_escapes => 2,
            [b'\'', b'\'', ..] => 2,
            [b'\'', tail @ ..] => match continuation_length(tail) {
                Some(length) => 1 + length,
                None => return Some(at + 1),
            },
            [] => return None,
            _ => 1,
        };
    }
}

/// A string that opens on a later line, with nothing in between, goes on with the one before.
fn continuation_length(text: &[u8]) -> Option<usize> {
    let mut at = 0;
    while let rest @ ([b' ' | b'\t'..=b'\r', ..] | [b'-', b'-', ..]) = text.get(at..)? {
        at += blank_length(rest)?;
    }
    (text.get(at) == Some(&b'\'') && text.get(..at)?.iter().any(|byte| b"\r\n".contains(byte)))
        .then_some(at + 1)
}

/// A dollar-quoted string, or just the `$` of a parameter.
fn dollar_length(text: &[u8]) -> Option<usize> {
    let name = text
        .iter()
        .skip(1)
        .enumerate()
        .take_while(|(at, byte)| starts_word(**byte) || (*at > 0 && byte.is_ascii_digit()))
        .count();
    let Some((tag, body)) = text.split_at_checked(name + 2).filter(|(tag, _)| tag.ends_with(b"$"))
    else {
        return Some(1);
    };
    Some(2 * tag.len() + body.windows(tag.len()).position(|window| window == tag)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_semicolon_ends_a_statement_only_outside_everything() {
        for first in [
            "select 'a;''b', \"c;\"\"d\";",
            r"select E'\';', '\';",
            "select E'a'\n '\\';';",
            "select $$;$$, $x$ $$; $x$, a$b$, $1;",
            "select /* ; /* ; */ ; */ 1 -- ;\n;",
            "create rule r as on insert to t do (select 1; select 2);",
            "create function f() returns int begin atomic select case when true then 1 end; end;",
            "create or replace procedure p() begin atomic select 1 as case; select 1 end; end;",
            "create function f(begin atomic) returns int begin atomic select begin atomic; end;",
            "create function f() returns int begin atomic end;",
            "create function f() returns int return begin + atomic;",
            "create view v as select begin atomic from t;",
        ] {
            let sql = format!(" ;/* c */ {first} ; select 2 -- end");
            let texts: Vec<_> = split(sql.as_bytes(), true)
                .unwrap()
                .into_iter()
                .map(|statement| &sql[statement.range])
                .collect();
            assert_eq!(texts, [first, "select 2 -- end"]);
        }
        assert_eq!(split(br"select '\';'; select 2", false).unwrap().len(), 2);
    }

    #[test]
    fn what_is_never_closed_is_not_split() {
        for sql in [
            "select 'a",
            "select \"a",
            "select $a$ $b$",
            "select /* /* */",
            "select (1",
            "select 1)",
            "select E'\\",
        ] {
            assert_eq!(split(sql.as_bytes(), true), None, "{sql}");
        }
    }

    #[test]
    fn the_last_name_is_in_no_comment() {
        for (sql, name) in [
            ("SAVEPOINT A1 /*attestor_action='x'*/", "a1"),
            ("rollback to a -- b\n;", "a"),
            (r#"DEALLOCATE "A ""b""";"#, r#"A "b""#),
        ] {
            assert_eq!(last_name(sql.as_bytes()).unwrap(), name.as_bytes());
        }
    }

    #[test]
    fn the_kind_follows_the_words() {
        for (sql, kind) in [
            ("/* x */ update t set a = 1", Kind::Write),
            ("(select 1)", Kind::Other),
            ("with a as (delete from t) select 1", Kind::Other),
            ("copy s.t (a, b) from stdin with (format csv)", Kind::CopyIn),
            ("copy (select 1 from t) to stdout", Kind::Other),
            ("rollback work to savepoint a", Kind::Inert),
            ("vacuum", Kind::Inert),
            ("create unique index concurrently on t (a)", Kind::Unmarkable),
            ("commit prepared 'x'", Kind::Unmarkable),
            ("call p()", Kind::Routine),
            ("do $$ begin Commit; end $$", Kind::Routine),
            ("do $$ begin perform 1; end $$", Kind::Write),
        ] {
            assert_eq!(split(sql.as_bytes(), true).unwrap()[0].kind(), kind, "{sql}");
        }
    }
}
