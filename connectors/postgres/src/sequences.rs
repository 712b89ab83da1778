//! `setval`, which no rollback undoes and no counter shows.

use crate::tokens::{is_word, tokens};
use attestor_sdk::postgres::Statement;
use sqlparser::tokenizer::Token;

/// For each call in the text, the sequence if it is spelled out.
pub fn calls_in(sql: &str) -> Vec<Option<String>> {
    let is_call =
        |[name, open, ..]: &&[Token; 4]| is_word(name, "setval") && *open == Token::LParen;
    let sequence = |window: &[Token; 4]| match window {
        [.., Token::SingleQuotedString(name), Token::Comma | Token::DoubleColon] => {
            Some(name.clone())
        }
        _ => None,
    };
    let tokens = tokens(sql);
    let defines_it = |first| ["create", "alter", "prepare"].iter().any(|it| is_word(first, it));
    if tokens.first().is_some_and(defines_it) && !tokens.iter().any(|it| is_word(it, "table")) {
        return Vec::new();
    }
    tokens.array_windows().filter(is_call).map(sequence).collect()
}

/// Whether it ran to its end and gave a row, so that a call in it was made.
pub fn has_run(statement: &Statement) -> bool {
    statement.xid.is_some()
        && statement.tag.as_ref().map_or(statement.stands, |tag| {
            !tag.ends_with(" 0") && tag.ends_with(|last: char| last.is_ascii_digit())
        })
}

/// What these statements did to sequences, in words, whether or not they committed.
pub fn phrases(statements: &[Statement]) -> Vec<String> {
    let texts = statements.iter().filter(|it| has_run(it)).flat_map(|it| &it.sql);
    let phrase = |name: Option<String>| {
        name.map_or_else(|| "set a sequence".to_owned(), |name| format!("set the sequence {name}"))
    };
    let mut phrases: Vec<_> = texts.flat_map(|sql| calls_in(sql)).map(phrase).collect();
    phrases.sort();
    phrases.dedup();
    phrases
}
