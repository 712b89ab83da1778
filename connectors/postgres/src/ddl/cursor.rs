//! Reads a statement's tokens from the front. The parser knows too few forms of Postgres's DDL.

use crate::names::quote;
use crate::tokens::name;
use sqlparser::tokenizer::Token;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub &'a [Token]);

impl<'a> Cursor<'a> {
    pub fn new(tokens: &'a [Token]) -> Self {
        Self(tokens.strip_suffix(&[Token::SemiColon]).unwrap_or(tokens))
    }

    /// Takes these keywords, if they are all there.
    pub fn take(&mut self, keywords: &str) -> bool {
        let mut rest = self.0;
        let is_next = |keyword| {
            matches!(rest.split_off_first(), Some(Token::Word(word))
                if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(keyword))
        };
        let are_there = keywords.split(' ').all(is_next);
        if are_there {
            self.0 = rest;
        }
        are_there
    }

    pub fn expect(&mut self, keywords: &str) -> Option<()> {
        self.take(keywords).then_some(())
    }

    pub fn take_any<'k>(&mut self, choices: &[&'k str]) -> Option<&'k str> {
        choices.iter().copied().find(|keywords| self.take(keywords))
    }

    /// What stands before these keywords and what after, outside parentheses.
    pub fn split_at(self, keywords: &str) -> Option<(Self, Self)> {
        self.outer_positions().find_map(|at| {
            let (before, after) = self.0.split_at(at);
            let mut after = Self(after);
            after.take(keywords).then_some((Self(before), after))
        })
    }

    pub fn holds(self, keywords: &str) -> bool {
        self.split_at(keywords).is_some()
    }

    /// What stands between commas, outside parentheses.
    pub fn items(self) -> Vec<Self> {
        let ends = self.outer_positions().filter(|at| self.0.get(*at) == Some(&Token::Comma));
        let mut start = 0;
        let item = |end| self.0.get(std::mem::replace(&mut start, end + 1)..end).map(Self);
        ends.chain([self.0.len()]).filter_map(item).filter(|it| !it.0.is_empty()).collect()
    }

    /// Takes a pair of parentheses, and returns what is inside.
    pub fn group(&mut self) -> Option<Self> {
        self.0.first().filter(|it| **it == Token::LParen)?;
        let end = self.outer_positions().nth(1).unwrap_or(self.0.len());
        self.0.split_off(..end)?.get(1..end - 1).map(Self)
    }

    /// As the catalog has it.
    pub fn identifier(&mut self) -> Option<String> {
        name(self.0.split_off_first()?)
    }

    /// The parts of a name that may have a schema.
    pub fn path(&mut self) -> Option<Vec<String>> {
        let mut parts = vec![self.identifier()?];
        while let [Token::Period, rest @ ..] = self.0 {
            self.0 = rest;
            parts.push(self.identifier()?);
        }
        Some(parts)
    }

    /// As SQL.
    pub fn name(&mut self) -> Option<String> {
        Some(as_sql(&self.path()?))
    }

    /// `None` too for one that goes on in another, or has escapes that the tokenizer reads otherwise than Postgres.
    pub fn string(&mut self) -> Option<String> {
        let text = match self.0.split_off_first()? {
            Token::SingleQuotedString(text) => text.clone(),
            Token::DollarQuotedString(quoted) => quoted.value.clone(),
            Token::EscapedStringLiteral(text) if text.is_ascii() => text.clone(),
            _ => return None,
        };
        (!matches!(self.0.first(), Some(Token::SingleQuotedString(_)))).then_some(text)
    }

    /// Of the tokens that no parenthesis or bracket encloses, with those that open one.
    fn outer_positions(self) -> impl Iterator<Item = usize> + 'a {
        let mut depth = 0_usize;
        self.0.iter().enumerate().filter_map(move |(at, token)| {
            let is_outer = depth == 0;
            match token {
                Token::LParen | Token::LBracket => depth += 1,
                Token::RParen | Token::RBracket => depth = depth.saturating_sub(1),
                _ => {}
            }
            is_outer.then_some(at)
        })
    }
}

pub(super) fn as_sql(path: &[String]) -> String {
    Vec::from_iter(path.iter().map(|part| quote(part))).join(".")
}
