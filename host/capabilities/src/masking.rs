//! Keeps the values of fields and columns with secret names out of the evidence.
//!
//! Each becomes `[redacted]#N`. Within one action the same value gets the same number, so a connector can
//! still tell that a column holds what the SQL gave it.

use crate::Scrubber;
use attestor_json::Value;
use attestor_pg_relay::secrets::{Operand, Written, may_be_sql, operands};
use attestor_sandbox::api::{Parameter, Statement};
use regex::Regex;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

const MARK: &str = "[redacted]#";

/// A name is secret if, in lower case and without its punctuation, it ends in one of these.
const ENDINGS: &str = "password passwd passphrase pwd secret apikey secretkey privatekey accesskey \
    accesstoken refreshtoken authtoken apitoken bearertoken idtoken sessiontoken resettoken";

/// As in `password_hash`.
const SUFFIXES: &str = "hash digest confirmation confirm s";

/// Any other name that ends in `token` is secret. With one of these it marks a place in a list, or a request.
const PUBLIC_TOKENS: &str = "page next prev cursor continu pagination marker scroll skip delta sync \
    resume start client request idempotency version";

/// A line of a `.env` file, and a private key in PEM.
static IN_PLAIN_TEXT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let variable = r#"(?mR)^(?:export )?(?<name>[A-Z][A-Z0-9_]*)=["']?(?<value>[^\s"'$][^\r\n]*?)["']?[ \t]*$"#;
    let key = r"-----BEGIN [A-Z ]*PRIVATE KEY-----\r?\n(?<key>(?s:.)*?)\r?\n-----END";
    Regex::new(&format!("{variable}|{key}")).ok()
});

/// Spares most texts the pattern, and most processes its compilation.
fn may_hold_plain_secret(text: &str) -> bool {
    let ends_a_name = |[last, sign]: &[u8; 2]| {
        *sign == b'=' && (last.is_ascii_uppercase() || last.is_ascii_digit())
    };
    text.contains("PRIVATE KEY") || text.as_bytes().array_windows().any(ends_a_name)
}

/// A shorter value turns up by chance, so it is masked only where a name points to it.
const DISTINCT_LENGTH: usize = 6;

/// How many of an action's own secrets are also searched for in free text.
const MAX_ECHOES: usize = 32;

/// A target's `secret_columns` and `not_secret`.
#[derive(Clone, Default)]
pub struct SecretNames {
    pub listed: Vec<String>,
    pub exempt: Vec<String>,
}

impl SecretNames {
    fn has(&self, name: &str) -> bool {
        let plain = |name: &str| -> String {
            name.chars()
                .filter(|character| character.is_alphanumeric())
                .flat_map(char::to_lowercase)
                .collect()
        };
        let name = plain(name);
        // A column's table is not always known, so its name counts in every table.
        let is_among = |list: &[String]| {
            list.iter().any(|entry| plain(entry.rsplit('.').next().unwrap_or(entry)) == name)
        };
        let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
        let stems =
            SUFFIXES.split(' ').filter_map(|suffix| stem.strip_suffix(suffix)).chain([stem]);
        let is_token =
            stem.ends_with("token") && !PUBLIC_TOKENS.split(' ').any(|word| stem.contains(word));
        let is_usual = is_token
            || stem == "authorization"
            || stems
                .into_iter()
                .any(|stem| ENDINGS.split(' ').any(|ending| stem.ends_with(ending)));
        is_among(&self.listed) || (is_usual && !is_among(&self.exempt))
    }
}

/// One action's secrets. It is never stored.
#[derive(Clone, Default)]
pub struct Mask {
    pub names: SecretNames,
    numbers: HashMap<String, u64>,
    /// The highest number that is in use, here or in what was masked before.
    highest: u64,
}

pub type SharedMask = Arc<Mutex<Mask>>;

impl Mask {
    /// Keeps new numbers clear of those in `text`, whose values may not be known here.
    pub fn go_past(&mut self, text: &str) {
        let number = |after: &str| {
            after.split(|character: char| !character.is_ascii_digit()).next()?.parse::<u32>().ok()
        };
        let numbers = text.split(MARK).skip(1).filter_map(number).map(u64::from);
        self.highest = numbers.fold(self.highest, u64::max);
    }

    pub fn has_secrets(&self) -> bool {
        !self.numbers.is_empty()
    }

    /// Finds the values that have been masked so far. `None` if there are none.
    pub fn echoes(&self) -> Option<Scrubber> {
        let mut known: Vec<_> = self
            .numbers
            .iter()
            .filter(|number| (DISTINCT_LENGTH..=4096).contains(&number.0.len()))
            .collect();
        known.sort_by_key(|(_, number)| **number);
        known.first()?;
        Scrubber::new(known.into_iter().take(MAX_ECHOES).map(|(value, _)| value.as_str())).ok()
    }

    pub fn json(&mut self, value: &mut Value) {
        self.within(value, false);
    }

    /// JSON, SQL, or the lines of a `.env` or PEM file. Any other text stays as it is.
    pub fn text(&mut self, text: &mut String) {
        let is_json = text.trim_start_matches('\u{feff}').trim_start().starts_with(['{', '[']);
        match is_json
            .then(|| attestor_json::parse(text.trim_start_matches('\u{feff}')).ok())
            .flatten()
        {
            Some(value) => {
                let mut masked = value.clone();
                self.json(&mut masked);
                if masked != value {
                    *text = masked.to_string();
                }
            }
            None => {
                self.sql(text);
                self.plain_text(text);
            }
        }
    }

    fn plain_text(&mut self, text: &mut String) {
        let Some(pattern) = may_hold_plain_secret(text).then(|| IN_PLAIN_TEXT.as_ref()).flatten()
        else {
            return;
        };
        let (mut masked, mut copied) = (String::new(), 0);
        for found in pattern.captures_iter(text) {
            let is_secret = found.name("name").is_some_and(|name| self.names.has(name.as_str()));
            if let Some(place) = found.name("key").or(found.name("value").filter(|_| is_secret)) {
                let mut value = place.as_str().to_owned();
                self.secret(&mut value);
                masked.extend([text.get(copied..place.start()).unwrap_or_default(), &value]);
                copied = place.end();
            }
        }
        text.replace_range(..copied, &masked);
    }

    /// A reply's body or a file.
    pub(crate) fn bytes(&mut self, bytes: Vec<u8>) -> Vec<u8> {
        let echoes = self.echoes();
        let masked = |mut text| {
            self.text(&mut text);
            text.into_bytes()
        };
        let bytes = String::from_utf8(bytes).map_or_else(|error| error.into_bytes(), masked);
        echoes.map(|echoes| echoes.bytes(&bytes).into_owned()).unwrap_or(bytes)
    }

    pub fn cell(&mut self, column: Option<&str>, value: &mut String) {
        // A flag such as `has_password` tells nothing, and SQL spells it otherwise.
        if column.is_some_and(|name| self.names.has(name)) && !["t", "f"].contains(&value.as_str())
        {
            self.secret(value);
        } else if let Some(mark) = self.known(value) {
            *value = mark;
        } else if value.starts_with(['{', '[']) {
            self.text(value);
        } else {
            self.plain_text(value);
        }
    }

    pub fn statements(&mut self, statements: &mut [Statement], other_sql: &mut [String]) {
        statements
            .iter()
            .flat_map(|statement| &statement.sql)
            .chain(&*other_sql)
            .for_each(|sql| self.go_past(sql));
        // The rows come first, since they name the columns that an INSERT may fill just by position.
        for only_named in [true, false] {
            for set in statements.iter_mut().flat_map(|statement| &mut statement.changes) {
                let is_secret: Vec<_> =
                    set.columns.iter().map(|column| self.names.has(column)).collect();
                for row in
                    set.rows.iter_mut().flat_map(|row| row.old.iter_mut().chain(&mut row.new))
                {
                    let cells = row.values.iter_mut().zip(set.columns.iter().zip(&is_secret));
                    for (value, (column, _)) in
                        cells.filter(|(_, (_, is_secret))| **is_secret == only_named)
                    {
                        value
                            .iter_mut()
                            .for_each(|cell| self.cell(only_named.then_some(column), cell));
                    }
                }
            }
            for Statement { sql, parameters, .. } in statements.iter_mut() {
                let secret = sql.as_mut().map(|sql| self.sql(sql)).unwrap_or_default();
                for (position, parameter) in parameters.iter_mut().enumerate() {
                    self.parameter(parameter, secret.contains(&position));
                }
            }
        }
        other_sql.iter_mut().for_each(|sql| drop(self.sql(sql)));
    }

    fn parameter(&mut self, parameter: &mut Parameter, is_secret: bool) {
        let binary =
            parameter.binary.as_deref().map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        let Some(sent) = binary.or_else(|| parameter.text.clone()) else { return };
        let mut value = sent.clone();
        match is_secret && !["\0", "\u{1}", "t", "f", "true", "false"].contains(&sent.as_str()) {
            true => self.secret(&mut value),
            false => self.cell(None, &mut value),
        }
        if value != sent {
            (parameter.text, parameter.binary) = (Some(value), None);
        }
    }

    fn within(&mut self, value: &mut Value, is_secret: bool) {
        match value {
            Value::String(text) if is_secret => self.secret(text),
            Value::String(text) => self.text(text),
            Value::Number(number) if is_secret => {
                let mut text = number.as_str().to_owned();
                self.secret(&mut text);
                *value = Value::String(text);
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.within(item, is_secret)),
            Value::Object(members) => {
                let mut secret_parameters = Vec::new();
                for (key, member) in members.iter_mut().filter(|(key, _)| *key != "params") {
                    if let (Value::String(sql), "sql" | "query" | "statement") =
                        (&mut *member, key.as_str())
                    {
                        secret_parameters.extend(self.sql(sql));
                        // It is compared with what ran, so only its constants may be masked.
                        if !is_secret && may_be_sql(sql) && !self.names.has(key) {
                            continue;
                        }
                    }
                    self.within(member, (is_secret && key != "type") || self.names.has(key));
                }
                match members.get_mut("params") {
                    Some(Value::Array(items)) => {
                        for (position, item) in items.iter_mut().enumerate() {
                            self.within(item, is_secret || secret_parameters.contains(&position));
                            if let Some(mark) = item.as_str().and_then(|text| self.known(text)) {
                                *item = Value::String(mark);
                            }
                        }
                    }
                    other => other.into_iter().for_each(|member| self.within(member, is_secret)),
                }
            }
            _ => {}
        }
    }

    /// Returns the positions of its secret parameters.
    fn sql(&mut self, sql: &mut String) -> Vec<usize> {
        let (mut masked, mut copied, mut parameters) = (String::new(), 0, Vec::new());
        for Operand { range, value, is_secret } in operands(sql, &|name| self.names.has(name)) {
            let written = match value {
                Written::Literal(written) => written,
                Written::Parameter(position) => {
                    parameters.extend(is_secret.then_some(position));
                    continue;
                }
            };
            let mut value = written.clone();
            if is_secret {
                self.secret(&mut value)
            } else {
                self.cell(None, &mut value)
            }
            if value != written {
                masked += sql.get(copied..range.start).unwrap_or_default();
                masked += &format!("'{}'", value.replace('\'', "''"));
                copied = range.end;
            }
        }
        if copied > 0 {
            *sql = masked + sql.get(copied..).unwrap_or_default();
        }
        parameters
    }

    fn secret(&mut self, value: &mut String) {
        let is_mark = value.strip_prefix(MARK).is_some_and(|number| number.parse::<u64>().is_ok());
        if !value.is_empty() && !is_mark && value != "[redacted]" {
            let number = self.numbers.entry(std::mem::take(value)).or_insert_with(|| {
                self.highest += 1;
                self.highest
            });
            *value = format!("{MARK}{number}");
        }
    }

    fn known(&self, value: &str) -> Option<String> {
        let number = self.numbers.get(value).filter(|_| value.len() >= DISTINCT_LENGTH)?;
        Some(format!("{MARK}{number}"))
    }
}

/// Takes what `scrubber` finds out of every string, key and number.
pub fn scrub(value: &Value, scrubber: &Scrubber) -> Value {
    match value {
        Value::String(text) => Value::String(scrubber.text(text)),
        Value::Number(number) if scrubber.finds(number.as_str()) => {
            Value::String(scrubber.text(number.as_str()))
        }
        Value::Array(items) => {
            Value::Array(items.iter().map(|item| scrub(item, scrubber)).collect())
        }
        Value::Object(members) => Value::Object(
            members
                .iter()
                .map(|(key, member)| (scrubber.text(key), scrub(member, scrubber)))
                .collect(),
        ),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_name_is_known_in_any_spelling() {
        let names =
            SecretNames { listed: vec!["public.people.SSN".into()], exempt: vec!["token".into()] };
        for name in [
            "Password",
            "db_passwd",
            "new-password2",
            "passwordHash",
            "X-API-Key",
            "apiKeys",
            "ACCESS_TOKEN",
            "client_secret",
            "github_token",
            "botToken",
            "ssn",
        ] {
            assert!(names.has(name), "{name}");
        }
        for name in [
            "password_changed_at",
            "key",
            "next_page_token",
            "max_tokens",
            "ClientToken",
            "secretary",
            "token",
            "people",
        ] {
            assert!(!names.has(name), "{name}");
        }
    }

    #[test]
    fn the_secrets_of_an_env_file_and_a_private_key_are_masked() {
        let file = |[first, second, third]: [&str; 3]| {
            format!(
                "PORT=80\r\nexport DB_PASSWORD=\"{first}\"\r\nGH_TOKEN={second}\nAPI_KEY=$OTHER\nSECRET=\npassword=input()\n\
                 -----BEGIN EC PRIVATE KEY-----\n{third}\n-----END EC PRIVATE KEY-----\n"
            )
        };
        let mut text = file(["a b", "c", "AAAA\nBBBB="]);
        Mask::default().text(&mut text);
        assert_eq!(text, file(["[redacted]#1", "[redacted]#2", "[redacted]#3"]));

        let mut prose = "Set this:\nGH_TOKEN=abc".to_owned();
        Mask::default().text(&mut prose);
        assert_eq!(prose, "Set this:\nGH_TOKEN=[redacted]#1");
    }

    #[test]
    fn equal_values_get_equal_numbers_that_were_not_in_use() {
        let text = r#"{"a": [{"password": "x"}], "b": "{\"apiKey\": [\"y\", \"x\"]}", "params": [1, "y"], "secret": "[redacted]#4", "sql": "UPDATE t SET n = $1, pwd = $2"}"#;
        let (mut mask, mut value) = (Mask::default(), attestor_json::parse(text).unwrap());
        mask.go_past(text);
        mask.json(&mut value);
        let expected =
            text.replace(r#""x""#, r#""[redacted]#5""#).replace(r#""y""#, r#""[redacted]#6""#);
        let expected =
            expected.replace(r#": [\"y\", \"x\"]"#, r#":[\"[redacted]#6\",\"[redacted]#5\"]"#);
        assert_eq!(value, attestor_json::parse(&expected).unwrap());
    }
}
