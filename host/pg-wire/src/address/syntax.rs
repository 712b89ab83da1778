//! The two ways to write a connection string: a URL, and keywords with values.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

pub(super) struct Written {
    /// SQLAlchemy's `+psycopg`, or empty.
    pub driver: String,
    /// A later one replaces an earlier one.
    pub parameters: Vec<Parameter>,
}

pub(super) struct Parameter {
    pub key: String,
    pub value: String,
    /// `key=value`, as a URL's query has it.
    pub encoded: String,
}

impl Parameter {
    fn new(key: &str, value: String) -> Self {
        Self { encoded: format!("{}={}", encode(key), encode(&value)), key: key.to_owned(), value }
    }
}

pub fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

pub(super) fn read(text: &str) -> Result<Written, &'static str> {
    const NEITHER: &str =
        "must start with postgres:// or postgresql://, or be keywords such as `host=db user=app`";
    let Some((scheme, rest)) = text.split_once("://").filter(|(scheme, _)| !scheme.contains('='))
    else {
        return Ok(Written { driver: String::new(), parameters: keywords(text).ok_or(NEITHER)? });
    };
    let (scheme, driver) = scheme.split_at(scheme.find('+').unwrap_or(scheme.len()));
    if !["postgres", "postgresql"].contains(&scheme) {
        return Err(NEITHER);
    }
    Ok(Written { driver: driver.to_owned(), parameters: url(rest) })
}

fn url(text: &str) -> Vec<Parameter> {
    let (rest, query) = text.split_once('?').unwrap_or((text, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (login, places) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = places
        .split(',')
        .map(|place| {
            place.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((place, ""))
        })
        .map(|(host, port)| (host.trim_matches(['[', ']']), port))
        .unzip();
    let in_place = [
        ("host", hosts.join(",")),
        ("port", ports.join(",")),
        ("user", user.to_owned()),
        ("password", password.to_owned()),
        ("dbname", database.to_owned()),
    ];
    let in_query = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        Parameter { key: decode(key), value: decode(value), encoded: pair.to_owned() }
    });
    in_place.iter().map(|(key, value)| Parameter::new(key, decode(value))).chain(in_query).collect()
}

/// A value may be in single quotes, and a backslash keeps the character after it.
fn keywords(text: &str) -> Option<Vec<Parameter>> {
    let (mut all, mut rest) = (Vec::new(), text);
    loop {
        let (key, after) = rest.split_once('=')?;
        let key = Some(key.trim()).filter(|key| {
            key.chars().all(|character| character.is_alphanumeric() || character == '_')
        })?;
        let after = after.trim_start();
        let is_quoted = after.starts_with('\'');
        let (mut characters, mut value) = (after.chars(), String::new());
        if is_quoted {
            characters.next();
        }
        loop {
            match characters.next() {
                Some('\\') => value.extend(characters.next()),
                Some('\'') if is_quoted => break,
                Some(it) if is_quoted || !it.is_whitespace() => value.push(it),
                _ if is_quoted => return None,
                _ => break,
            }
        }
        all.push(Parameter::new(key, value));
        rest = characters.as_str().trim_start();
        if rest.is_empty() {
            return Some(all);
        }
    }
}
