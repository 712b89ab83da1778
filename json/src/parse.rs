use crate::{Number, Object, Value, look_alike};
use std::fmt;

/// How deep lists and objects may nest.
pub const MAX_DEPTH: usize = 128;

/// Why a text is not JSON that can be relied on.
#[derive(Debug, PartialEq)]
pub struct ParseError {
    /// Counted from 1.
    pub line: usize,
    pub message: String,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (line {})", self.message, self.line)
    }
}

impl std::error::Error for ParseError {}

/// Parses one JSON value.
pub fn parse(text: &str) -> Result<Value, ParseError> {
    serde_json::from_str::<serde::de::IgnoredAny>(text).map_err(|error| {
        let full = error.to_string();
        let cause = full.rsplit_once(" at line ").map_or(full.as_str(), |(cause, _)| cause);
        let message = if error.is_eof() {
            "the JSON ends before it is complete".to_owned()
        } else {
            let line = text.split('\n').nth(error.line().saturating_sub(1));
            let rest = line.and_then(|it| it.get(error.column().saturating_sub(1)..));
            let hint = rest.and_then(|it| look_alike(it.get(..it.ceil_char_boundary(1))?));
            let hint = hint.map(|it| format!(": {it}")).unwrap_or_default();
            format!("not valid JSON: {cause} at column {}{hint}", error.column())
        };
        ParseError { line: error.line().max(1), message }
    })?;
    Builder { text, rest: text }.value(0)
}

/// Builds the tree of a text whose grammar is already known to be right.
struct Builder<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Builder<'a> {
    fn value(&mut self, depth: usize) -> Result<Value, ParseError> {
        match self.peek() {
            Some(b'[' | b'{') if depth == MAX_DEPTH => {
                Err(self.error(format!("nested deeper than the limit of {MAX_DEPTH}")))
            }
            Some(b'[') => self.array(depth + 1),
            Some(b'{') => self.object(depth + 1),
            Some(b'"') => self.string().map(Value::String),
            _ => self.scalar(),
        }
    }

    fn array(&mut self, depth: usize) -> Result<Value, ParseError> {
        self.take(1);
        let mut items = Vec::new();
        while self.peek().is_some_and(|next| next != b']') {
            items.push(self.value(depth)?);
        }
        self.take(1);
        Ok(Value::Array(items))
    }

    fn object(&mut self, depth: usize) -> Result<Value, ParseError> {
        self.take(1);
        let mut members = Object::new();
        while self.peek().is_some_and(|next| next != b'}') {
            let key = self.string()?;
            if members.contains_key(&key) {
                return Err(self.error(format!("the key {} appears twice", Value::String(key))));
            }
            members.insert(key, self.value(depth)?);
        }
        self.take(1);
        Ok(Value::Object(members))
    }

    fn string(&mut self) -> Result<String, ParseError> {
        let mut escaped = false;
        let length = self.rest.bytes().skip(1).position(|byte| {
            let closes = byte == b'"' && !escaped;
            escaped = byte == b'\\' && !escaped;
            closes
        });
        let token = self.take(length.map_or(self.rest.len(), |length| length + 2));
        serde_json::from_str(token)
            .map_err(|_| self.error("a string holds half of a surrogate pair".to_owned()))
    }

    fn scalar(&mut self) -> Result<Value, ParseError> {
        let length = self.rest.find([',', ']', '}', ' ', '\t', '\r', '\n']);
        match self.take(length.unwrap_or(self.rest.len())) {
            "null" => Ok(Value::Null),
            "true" => Ok(Value::Bool(true)),
            "false" => Ok(Value::Bool(false)),
            token => Number::from_token(token)
                .map(Value::Number)
                .ok_or_else(|| self.error("a number's exponent is out of range".to_owned())),
        }
    }

    /// The first byte of the next token, past white space and separators.
    fn peek(&mut self) -> Option<u8> {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\r', '\n', ',', ':']);
        self.rest.bytes().next()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (token, rest) = self.rest.split_at_checked(length).unwrap_or((self.rest, ""));
        self.rest = rest;
        token
    }

    fn error(&self, message: String) -> ParseError {
        let read = self.text.bytes().take(self.text.len() - self.rest.len());
        ParseError { line: read.filter(|&byte| byte == b'\n').count() + 1, message }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_every_digit() {
        let text = r#"{"a":[12345678901234567890123,1.50,1e400],"b":"x\\\"\\"}"#;
        assert_eq!(parse(text).unwrap().to_string(), text);
        assert_eq!(parse("[1.50, {\"a\": 1e1}]").unwrap().canonical(), "[1.5,{\"a\":10}]");
    }

    #[test]
    fn a_duplicate_key_is_refused_however_it_is_spelled() {
        let error = parse("{\"x\": {\"a\": 1,\n\"\\u0061\": 2}}").unwrap_err();
        assert_eq!((error.line, error.message.as_str()), (2, "the key \"a\" appears twice"));
    }

    #[test]
    fn nesting_stops_at_the_limit() {
        let nested = |depth: usize| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(parse(&nested(128)).is_ok());
        for depth in [129, 1_000_000] {
            assert!(parse(&nested(depth)).unwrap_err().message.contains("limit of 128"));
        }
    }

    #[test]
    fn agrees_with_serde_json_on_random_texts() {
        let tokens = [
            "{",
            "}",
            "[",
            "]",
            ",",
            ":",
            " ",
            "\n",
            "\"é\"",
            "\"\\\"]\"",
            "\"\\ud800\"",
            "-1",
            "2.5",
            "true",
            "null",
            "{\"k\":",
            "[[],",
            "\"",
            "\\",
        ];
        let mut rng = fastrand::Rng::with_seed(2);
        let mut accepted = 0;
        for _ in 0..50_000 {
            let text: String = (0..rng.usize(1..7)).map(|_| rng.choice(tokens).unwrap()).collect();
            let ours = parse(&text).map(|value| value.to_string()).ok();
            let theirs = serde_json::from_str::<serde_json::Value>(&text).ok();
            assert_eq!(ours, theirs.map(|value| value.to_string()), "{text}");
            accepted += usize::from(ours.is_some());
        }
        assert!(accepted > 1000);
    }
}
