//! How an application says which action a statement belongs to.

use crate::lexer;
use percent_encoding::percent_decode_str;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Tag {
    Id(String),
    /// The id is the statement's first parameter.
    Parameter,
}

/// A tag inside a string is some user's text, and does not count.
pub(crate) fn tags(sql: &[u8], standard_strings: bool) -> Vec<Tag> {
    if !sql.array_windows::<8>().any(|window| window.eq_ignore_ascii_case(b"attestor")) {
        return Vec::new();
    }
    let comments = lexer::comments(sql, standard_strings)
        .into_iter()
        .flatten()
        .filter_map(|comment| std::str::from_utf8(comment).ok());
    let statements = lexer::split(sql, standard_strings).into_iter().flatten();
    let settings = statements
        .filter_map(|statement| in_setting(std::str::from_utf8(sql.get(statement.range)?).ok()?));
    comments.filter_map(in_comment).chain(settings).collect()
}

/// As sqlcommenter writes it: `key='value',…`, each percent-encoded.
fn in_comment(comment: &str) -> Option<Tag> {
    let mut pairs = comment.split(',').filter_map(|pair| pair.trim().split_once('='));
    let (_, value) = pairs.find(|(key, _)| ["attestor_action", "attestor.action"].contains(key))?;
    let value = value.strip_prefix('\'')?.strip_suffix('\'')?.replace("\\'", "'");
    Some(Tag::Id(percent_decode_str(&value).decode_utf8().ok()?.into_owned()))
}

fn in_setting(statement: &str) -> Option<Tag> {
    let after = |words: &str| {
        words.split(' ').try_fold(statement, |rest, word| {
            let (head, tail) = rest.trim_start().split_at_checked(word.len())?;
            head.eq_ignore_ascii_case(word).then_some(tail)
        })
    };
    let starts = [
        "set local attestor.action =",
        "set local attestor.action to",
        "set local \"attestor.action\" =",
        "select set_config ( 'attestor.action' ,",
        "select pg_catalog.set_config ( 'attestor.action' ,",
    ];
    let value = starts.into_iter().find_map(after)?.trim_start();
    if value.starts_with("$1") {
        return Some(Tag::Parameter);
    }
    let quoted = value.strip_prefix('\'')?.replace("''", "\0");
    Some(Tag::Id(quoted.split_once('\'')?.0.replace('\0', "'")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_counts_in_a_comment_or_a_setting_and_never_in_a_string() {
        for (sql, id) in [
            ("UPDATE t SET a = 1 /*app='x',attestor_action='a%2Cb%20c'*/", Some("a,b c")),
            ("/* attestor.action='a' */ SELECT 1", Some("a")),
            ("SELECT 1; /*attestor_action='a'*/", Some("a")),
            ("BEGIN; set  LOCAL attestor.action='it''s'; UPDATE t SET a = 1", Some("it's")),
            ("SELECT set_config('attestor.action', 'a', true)", Some("a")),
            ("INSERT INTO t VALUES ('/*attestor_action=''a''*/')", None),
            ("INSERT INTO t VALUES ($$/*attestor_action='a'*/$$)", None),
            ("INSERT INTO t VALUES (E'\\' /*attestor_action=''a''*/')", None),
            ("INSERT INTO t VALUES ($$; SET LOCAL attestor.action = 'a'$$)", None),
            ("SELECT 1 -- /*attestor_action='a'*/", None),
            ("SET attestor.action = 'a'", None),
        ] {
            assert_eq!(
                tags(sql.as_bytes(), true),
                Vec::from_iter(id.map(|id| Tag::Id(id.to_owned()))),
                "{sql}"
            );
        }
        assert_eq!(
            tags(b"SELECT set_config('attestor.action', $1::text, true)", true),
            [Tag::Parameter]
        );
    }
}
