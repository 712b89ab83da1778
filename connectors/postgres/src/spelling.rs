//! Whether one statement is another as a driver would send it.

use crate::binary::is_form_of;
use crate::tokens::{position_of, tokens};
use attestor_sdk::json::{self, Value};
use attestor_sdk::postgres::{Parameter, Statement};
use sqlparser::tokenizer::Token;

/// A statement without its spacing, comments and letter case.
pub struct Spelling<'a> {
    tokens: Vec<Token>,
    parameters: &'a [Parameter],
}

impl<'a> Spelling<'a> {
    pub fn of(statement: &'a Statement) -> Option<Self> {
        let spell = |token| match token {
            Token::SemiColon => None,
            Token::Word(word) if word.quote_style.is_none() => {
                Some(Token::make_keyword(&word.value.to_ascii_uppercase()))
            }
            other => Some(other),
        };
        let tokens = tokens(statement.sql.as_deref()?).into_iter().filter_map(spell).collect();
        Some(Self { tokens, parameters: &statement.parameters })
    }

    pub fn may_run_as(&self, ran: &Self) -> bool {
        self.runs_as(ran, true)
    }

    /// Not if a parameter in binary cannot be compared.
    pub fn surely_runs_as(&self, ran: &Self) -> bool {
        self.runs_as(ran, false)
    }

    /// Drivers restyle and renumber placeholders, so each is compared by the value that it stands for.
    fn runs_as(&self, ran: &Self, if_unsure: bool) -> bool {
        let mut unnumbered = 0..;
        let is_same = |pair: (&Token, &Token)| {
            let (position, sent) = match pair {
                (Token::Placeholder(requested), Token::Placeholder(sent)) => {
                    (position_of(requested).or_else(|| unnumbered.next()), position_of(sent))
                }
                (Token::Question, Token::Placeholder(sent)) => {
                    (unnumbered.next(), position_of(sent))
                }
                (requested, sent) => return requested == sent,
            };
            match position.and_then(|it| self.parameters.get(it)) {
                Some(requested) => sent.and_then(|it| ran.parameters.get(it)).is_some_and(|sent| {
                    match (requested.text.as_deref(), &sent.binary) {
                        (requested, None) => is_same_value(requested, sent.text.as_deref()),
                        (None, Some(_)) => false,
                        (Some(requested), Some(bytes)) => {
                            is_form_of(requested, sent.type_oid, bytes).unwrap_or(if_unsure)
                        }
                    }
                }),
                // The tool takes its values some other way.
                None => position == sent,
            }
        };
        self.tokens.len() == ran.tokens.len() && self.tokens.iter().zip(&ran.tokens).all(is_same)
    }
}

/// `requested` is a string as it is, or any other value as JSON. `None` is null.
pub fn is_same_value(requested: Option<&str>, sent: Option<&str>) -> bool {
    let (Some(requested), Some(sent)) = (requested, sent) else {
        return requested == sent;
    };
    let is_among = |words: [&str; 3]| words.iter().any(|it| it.eq_ignore_ascii_case(sent));
    requested == sent
        || match json::parse(requested) {
            Ok(Value::Bool(true)) => is_among(["true", "t", "1"]),
            Ok(Value::Bool(false)) => is_among(["false", "f", "0"]),
            Ok(list @ Value::Array(_)) if sent.starts_with('{') => {
                let (requested, sent) = (leaves(&list), elements(sent));
                requested.len() == sent.len()
                    && requested.iter().zip(&sent).all(|(requested, sent)| {
                        is_same_value(requested.as_deref(), sent.as_deref())
                    })
            }
            Ok(value @ (Value::Array(_) | Value::Object(_))) => {
                json::parse(sent).is_ok_and(|it| it == value)
            }
            _ => false,
        }
}

/// What a list holds, at any depth of lists.
pub fn leaves(value: &Value) -> Vec<Option<String>> {
    match value {
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Null => vec![None],
        Value::String(text) => vec![Some(text.clone())],
        other => vec![Some(other.to_string())],
    }
}

/// What a Postgres array such as `{{1,NULL},{"a b",c}}` holds, at any depth.
pub fn elements(array: &str) -> Vec<Option<String>> {
    let (mut all, mut element) = (Vec::new(), String::new());
    let (mut is_in_quotes, mut has_quotes) = (false, false);
    let mut characters = array.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => element.extend(characters.next()),
            '"' => (is_in_quotes, has_quotes) = (!is_in_quotes, true),
            '{' | ',' | '}' if !is_in_quotes => {
                let text = std::mem::take(&mut element);
                if std::mem::take(&mut has_quotes) {
                    all.push(Some(text));
                } else if !text.is_empty() {
                    all.push(Some(text).filter(|it| !it.eq_ignore_ascii_case("null")));
                }
            }
            other => element.push(other),
        }
    }
    all
}
