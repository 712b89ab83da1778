//! Values that a statement spells out or binds. Postgres itself says how each would be stored.

use crate::catalog::{Column, is_named_for_time, select};
use crate::scrubbed::is_scrubbed;
use crate::tokens::position_of;
use attestor_sdk::postgres::{Parameter, Query};
use attestor_sdk::{Gap, Host, REDACTED};
use sqlparser::ast::{DataType, Expr, UnaryOperator, Value};
use std::collections::BTreeMap;

const BOOLEAN: u32 = 16;
const NUMERIC: u32 = 1700;
const BIGINT: u32 = 20;
const INTEGER: u32 = 23;
const INTEGERS: [u32; 3] = [BIGINT, 21, INTEGER];

/// Of an expression that is followed. The parser limits parentheses, and not a chain such as `a + 1 + 1`.
pub const MAX_DEPTH: usize = 200;

/// Well below the 1,664 columns that a query may have.
const BATCH: usize = 1000;

/// Strings whose value depends on when they are read.
const MOVING_TIMES: [&str; 4] = ["now", "today", "tomorrow", "yesterday"];

/// Put back last in the query: values are read under the client's settings, and printed under the log's.
pub const AS_IN_THE_LOG: &str = "pg_catalog.set_config('TimeZone', 'UTC', true), pg_catalog.set_config('DateStyle', 'ISO', true), \
    pg_catalog.set_config('IntervalStyle', 'postgres', true)";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Constant {
    type_oid: u32,
    text: Option<String>,
    binary: Option<Vec<u8>>,
    /// Innermost first.
    casts: Vec<String>,
}

impl Constant {
    /// `None` for anything that has to be computed.
    pub fn of(expr: &Expr, parameters: &[Parameter]) -> Option<Self> {
        Self::within(MAX_DEPTH, expr, parameters)
    }

    fn within(depth: usize, expr: &Expr, parameters: &[Parameter]) -> Option<Self> {
        let of = |inner| Self::within(depth.checked_sub(1)?, inner, parameters);
        let cast = |mut constant: Self, to: &dyn ToString| {
            constant.casts.push(to.to_string());
            constant
        };
        match expr {
            Expr::Nested(inner) => of(inner),
            Expr::Cast { expr, data_type, .. } => Some(cast(of(expr)?, data_type)),
            Expr::TypedString(typed) => {
                // Unlike a cast, this form does not cut its string to a length of one.
                let to: &dyn ToString = match &typed.data_type {
                    DataType::Char(None) | DataType::Character(None) => &"bpchar",
                    DataType::Bit(None) => &"varbit",
                    other => other,
                };
                Some(cast(Self::literal(&typed.value.value, parameters)?, to))
            }
            Expr::Interval(interval) if interval.leading_field.is_none() => {
                Some(cast(of(&interval.value)?, &"interval"))
            }
            Expr::Value(value) => Self::literal(&value.value, parameters),
            // A secret that stood there as a number.
            Expr::Array(array)
                if matches!(array.elem.as_slice(), [Expr::Identifier(_)])
                    && expr.to_string() == REDACTED =>
            {
                Some(Self::text(0, REDACTED.to_owned()))
            }
            Expr::Array(array) => Self::array(&array.elem, parameters),
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => match expr.as_ref() {
                Expr::Value(value) if matches!(value.value, Value::Number(..)) => {
                    Some(Self::number(&format!("-{value}")))
                }
                _ => None,
            },
            _ => None,
        }
    }

    pub fn text(type_oid: u32, text: String) -> Self {
        Self { type_oid, text: Some(text), binary: None, casts: Vec::new() }
    }

    /// As SQL, with its value added to `parameters`.
    pub fn bound_in(&self, parameters: &mut Vec<Parameter>) -> String {
        let Self { type_oid, text, binary, casts } = self.clone();
        parameters.push(Parameter { type_oid, text, binary });
        casts
            .iter()
            .fold(format!("${}", parameters.len()), |inner, to| format!("CAST({inner} AS {to})"))
    }

    /// Whether it means the same whenever, and by whomever, it is read.
    pub fn is_fixed(&self, column: &Column) -> bool {
        !self.is_moving(column) && !self.text.as_deref().is_some_and(is_scrubbed)
    }

    /// One spelling for all that could be the same key. `None` where that is not plain.
    pub fn as_plain_key(&self) -> Option<String> {
        let text = self.text.as_deref().filter(|_| self.binary.is_none())?;
        let plain = text.replace('-', "").to_ascii_lowercase();
        let is_number = plain.bytes().all(|it| it.is_ascii_digit());
        let is_code = plain.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')
            && !text.starts_with(|it: char| it.is_ascii_digit())
            && plain.contains(|it: char| it.is_ascii_digit());
        let is_uuid = plain.len() == 32 && plain.bytes().all(|it| it.is_ascii_hexdigit());
        (is_number || is_code || is_uuid).then(|| plain.trim_start_matches('0').to_owned())
    }

    /// With the type that Postgres gives it.
    fn number(digits: &str) -> Self {
        let digits = digits.replace('_', "");
        let type_oid = match digits.parse::<i64>().map(i32::try_from) {
            Ok(Ok(_)) => INTEGER,
            Ok(Err(_)) => BIGINT,
            Err(_) => NUMERIC,
        };
        Self::text(type_oid, digits)
    }

    /// Of strings alone, or of numbers alone.
    fn array(elements: &[Expr], parameters: &[Parameter]) -> Option<Self> {
        let plain =
            |it| Self::of(it, parameters).filter(|it| it.casts.is_empty() && it.binary.is_none());
        let elements: Vec<_> = elements.iter().map(plain).collect::<Option<_>>()?;
        let are_all = |types: &[u32]| {
            elements.iter().all(|it| it.text.is_none() || types.contains(&it.type_oid))
        };
        let types = [
            ("text[]", &[0][..]),
            ("integer[]", &[INTEGER]),
            ("numeric[]", &[INTEGER, BIGINT, NUMERIC]),
        ];
        let (type_name, _) = types.into_iter().find(|(_, types)| are_all(types))?;
        let written = |it: &Self| match &it.text {
            Some(text) => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
            None => "NULL".to_owned(),
        };
        let text = format!("{{{}}}", Vec::from_iter(elements.iter().map(written)).join(","));
        Some(Self { casts: vec![type_name.to_owned()], ..Self::text(0, text) })
    }

    fn literal(value: &Value, parameters: &[Parameter]) -> Option<Self> {
        Some(match value {
            Value::Number(digits, _) => Self::number(digits),
            Value::Boolean(flag) => Self::text(BOOLEAN, flag.to_string()),
            Value::SingleQuotedString(text) => Self::text(0, text.clone()),
            Value::DollarQuotedString(quoted) => Self::text(0, quoted.value.clone()),
            // Postgres reads an escaped byte past ASCII as a byte, and the parser as a character.
            Value::EscapedStringLiteral(text) if text.is_ascii() => Self::text(0, text.clone()),
            Value::Null => Self { text: None, ..Self::text(0, String::new()) },
            Value::Placeholder(name) => {
                let Parameter { type_oid, text, binary } =
                    parameters.get(position_of(name)?)?.clone();
                Self { type_oid, text, binary, casts: Vec::new() }
            }
            _ => return None,
        })
    }

    fn is_moving(&self, column: &Column) -> bool {
        let text = self.text.as_deref().unwrap_or_default().to_ascii_lowercase();
        (column.may_hold_time || self.casts.iter().any(|it| is_named_for_time(it)))
            && text
                .split(|it: char| !it.is_ascii_alphabetic())
                .any(|word| MOVING_TIMES.contains(&word))
    }

    /// Its stored form, where that is plain without asking.
    fn obvious(&self, column: &Column) -> Option<Option<String>> {
        let is_integer = ["smallint", "integer", "bigint"].contains(&column.type_name.as_str());
        match (&self.text, &self.binary, self.casts.is_empty()) {
            (None, None, _) => Some(None),
            // A cast would refuse the mark, or make something else of it.
            (Some(text), ..) if is_scrubbed(text) => Some(Some(text.clone())),
            (_, Some(bytes), _) if str::from_utf8(bytes).is_ok_and(is_scrubbed) => {
                Some(Some(REDACTED.to_owned()))
            }
            (Some(text), _, true)
                if is_integer && text.parse::<i64>().is_ok_and(|it| it.to_string() == *text) =>
            {
                Some(Some(text.clone()))
            }
            (Some(text), _, true)
                if column.type_name == "text" && matches!(self.type_oid, 0 | 25) =>
            {
                Some(Some(text.clone()))
            }
            (_, Some(bytes), true) if is_integer && INTEGERS.contains(&self.type_oid) => {
                Some(Some(integer(bytes)?.to_string()))
            }
            _ => None,
        }
    }
}

fn integer(bytes: &[u8]) -> Option<i64> {
    let sign = -i64::from(bytes.first()? >> 7);
    Some(bytes.iter().fold(sign, |number, byte| number << 8 | i64::from(*byte)))
}

type Settings = Vec<(String, String)>;

/// Constants as the change log would print them once they were in a column.
#[derive(Default)]
pub struct Stored(BTreeMap<Settings, BTreeMap<(Constant, String), Option<String>>>);

impl Stored {
    pub fn want(&mut self, settings: &Settings, constant: &Constant, column: &Column) {
        // In an `interval hour` column `'5'` is five hours, and no cast reads it so.
        let has_fields = column.type_name.starts_with("interval ");
        // How a `regclass` or its like is printed depends on the search path.
        let is_alias = column.type_name.starts_with("reg") && !column.type_name.contains('.');
        if constant.obvious(column).is_none()
            && !constant.is_moving(column)
            && !has_fields
            && !is_alias
        {
            self.0
                .entry(settings.clone())
                .or_default()
                .insert((constant.clone(), column.type_name.clone()), None);
        }
    }

    /// Asks for all that is wanted, in few queries.
    pub fn fetch(&mut self, host: &mut dyn Host) -> Result<(), Gap> {
        for (settings, wanted) in &mut self.0 {
            let mut wanted: Vec<_> = wanted.iter_mut().collect();
            for batch in wanted.chunks_mut(BATCH) {
                let (mut columns, mut parameters) = (String::new(), Vec::new());
                for ((constant, type_name), _) in batch.iter() {
                    columns +=
                        &format!("CAST({} AS {type_name}), ", constant.bound_in(&mut parameters));
                }
                let rows = select(
                    host,
                    Query {
                        sql: format!("SELECT {columns}{AS_IN_THE_LOG}"),
                        parameters,
                        settings: settings.clone(),
                    },
                )?;
                for ((_, stored), value) in batch.iter_mut().zip(rows.into_iter().flatten()) {
                    **stored = value;
                }
            }
        }
        Ok(())
    }

    /// The outer `None` means that it is not known, and the inner one is null.
    pub fn get(
        &self,
        settings: &Settings,
        constant: &Constant,
        column: &Column,
    ) -> Option<Option<String>> {
        let fetched = || {
            self.0
                .get(settings)?
                .get(&(constant.clone(), column.type_name.clone()))?
                .clone()
                .map(Some)
        };
        constant.obvious(column).or_else(fetched)
    }
}
