//! SQL as tokens and words, for what needs no grammar.

use crate::names::folded;
use sqlparser::ast::Ident;
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

/// The tokens that are not white space or comments.
pub fn tokens(sql: &str) -> Vec<Token> {
    let mut tokens = Tokenizer::new(&PostgreSqlDialect {}, sql).tokenize().unwrap_or_default();
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    tokens
}

/// The words outside strings and comments. Those without quotes are in upper case.
pub fn words(sql: &str) -> Vec<String> {
    tokens(sql).iter().filter_map(word).collect()
}

/// The [`words`] of each statement, up to any quote or comment that is never closed.
pub fn words_by_statement(sql: &str) -> Vec<Vec<String>> {
    let mut read = Vec::new();
    let _ = Tokenizer::new(&PostgreSqlDialect {}, sql).tokenize_with_location_into_buf(&mut read);
    let statements = read.split(|it| it.token == Token::SemiColon);
    statements.map(|tokens| tokens.iter().filter_map(|it| word(&it.token)).collect()).collect()
}

fn word(token: &Token) -> Option<String> {
    match token {
        Token::Word(word) if word.quote_style.is_none() => Some(word.value.to_ascii_uppercase()),
        Token::Word(word) => Some(word.to_string()),
        _ => None,
    }
}

/// The texts of a script's statements. `None` if it cannot be cut for sure.
pub fn split(sql: &str) -> Option<Vec<String>> {
    let tokens = Tokenizer::new(&PostgreSqlDialect {}, sql).with_unescape(false).tokenize().ok()?;
    let statements = tokens.split(|token| *token == Token::SemiColon);
    let statements =
        statements.filter(|it| it.iter().any(|token| !matches!(token, Token::Whitespace(_))));
    let texts: Vec<String> =
        statements.map(|it| it.iter().map(Token::to_string).collect()).collect();
    // One statement needs no cutting, and so is not at the mercy of how tokens are printed.
    Some(if texts.len() == 1 { vec![sql.to_owned()] } else { texts })
}

/// The words anywhere in a text, as they are written, with those in strings and comments.
pub fn raw_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

pub fn is_word(token: &Token, name: &str) -> bool {
    matches!(token, Token::Word(word) if word.value.eq_ignore_ascii_case(name))
}

/// The name that a word stands for, as the catalog has it.
pub fn name(token: &Token) -> Option<String> {
    let Token::Word(word) = token else { return None };
    Some(folded(&Ident { quote_style: word.quote_style, ..Ident::new(&word.value) }))
}

/// Which parameter `$n` means.
pub fn position_of(placeholder: &str) -> Option<usize> {
    placeholder.strip_prefix('$')?.parse::<usize>().ok()?.checked_sub(1)
}

/// The names that stand before a parenthesis.
pub fn called_names(sql: &str) -> Vec<String> {
    let called = |[word, next]: &[Token; 2]| name(word).filter(|_| *next == Token::LParen);
    tokens(sql).array_windows().filter_map(called).collect()
}

/// A statement from its first token on, on one line.
pub fn on_one_line(sql: &str) -> String {
    let tokens = Tokenizer::new(&PostgreSqlDialect {}, sql).with_unescape(false).tokenize();
    let shown = |token: &Token| match token {
        Token::Whitespace(_) => " ".to_owned(),
        other => other.to_string(),
    };
    let text = tokens.map_or_else(|_| sql.to_owned(), |all| all.iter().map(shown).collect());
    Vec::from_iter(text.split_whitespace()).join(" ").trim_end_matches(';').to_owned()
}
