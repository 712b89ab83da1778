//! Whether a parameter in binary is the value that a tool was given.

use crate::spelling::{elements, is_same_value, leaves};
use attestor_sdk::json::{self, Value};
use jiff::Timestamp;
use jiff::civil::{self, DateTime, Time};
use jiff::tz::Offset;

/// From here on, types are the database's own, such as enums and domains.
const FIRST_OWN_TYPE: u32 = 16384;

/// Postgres counts time from here.
const EPOCH: DateTime = civil::datetime(2000, 1, 1, 0, 0, 0, 0);

/// `None` if the text or the bytes cannot be read as the type.
type Comparison = fn(&str, &[u8]) -> Option<bool>;

const TYPES: [(&[u32], Comparison); 11] = [
    (&[16], boolean),
    (&[17], bytea),
    (&[19, 25, 114, 1042, 1043], text),
    (&[20, 21, 23], integer),
    (&[700, 701], float),
    (&[1082], date),
    (&[1083], time),
    (&[1114, 1184], timestamp),
    (&[1700], numeric),
    (&[2950], uuid),
    (&[3802], jsonb),
];

/// `requested` is a string as it is, or any other value as JSON. `None` if the two cannot be compared.
pub fn is_form_of(requested: &str, type_oid: u32, bytes: &[u8]) -> Option<bool> {
    scalar(requested, type_oid, bytes).or_else(|| array(requested, bytes))
}

fn scalar(requested: &str, type_oid: u32, bytes: &[u8]) -> Option<bool> {
    // asyncpg leaves each type to the server, so any that fits will do, and none shows a difference.
    if type_oid == 0 || type_oid >= FIRST_OWN_TYPE {
        let fits = |(_, compare): &(_, Comparison)| compare(requested, bytes) == Some(true);
        return TYPES.iter().any(fits).then_some(true);
    }
    TYPES.iter().find(|(oids, _)| oids.contains(&type_oid))?.1(requested, bytes)
}

fn array(requested: &str, mut bytes: &[u8]) -> Option<bool> {
    let requested = match json::parse(requested) {
        Ok(list @ Value::Array(_)) => leaves(&list),
        _ => requested.starts_with('{').then(|| elements(requested))?,
    };
    let word = |bytes: &mut &[u8]| Some(u32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?));
    let (dimensions, _, type_oid) = (word(&mut bytes)?, word(&mut bytes)?, word(&mut bytes)?);
    bytes.split_off(..usize::try_from(dimensions).ok()?.checked_mul(8)?)?;
    let mut sent = Vec::new();
    while !bytes.is_empty() {
        sent.push(match word(&mut bytes)? {
            u32::MAX => None,
            length => Some(bytes.split_off(..usize::try_from(length).ok()?)?),
        });
    }
    let is_as_long = requested.len() == sent.len();
    requested.iter().zip(sent).try_fold(is_as_long, |is_same, pair| match pair {
        _ if !is_same => Some(false),
        (Some(requested), Some(sent)) => scalar(requested, type_oid, sent),
        (requested, sent) => Some(requested.is_none() && sent.is_none()),
    })
}

fn boolean(requested: &str, bytes: &[u8]) -> Option<bool> {
    let sent = match bytes {
        [0] => ["false", "f", "0"],
        [1] => ["true", "t", "1"],
        _ => return None,
    };
    Some(sent.iter().any(|word| word.eq_ignore_ascii_case(requested)))
}

fn bytea(requested: &str, bytes: &[u8]) -> Option<bool> {
    match requested.strip_prefix("\\x") {
        Some(digits) => Some(digits.eq_ignore_ascii_case(&hex(bytes))),
        // The tool may take base64, or some other encoding.
        None => (requested.as_bytes() == bytes).then_some(true),
    }
}

fn text(requested: &str, bytes: &[u8]) -> Option<bool> {
    Some(is_same_value(Some(requested), Some(str::from_utf8(bytes).ok()?)))
}

fn jsonb(requested: &str, bytes: &[u8]) -> Option<bool> {
    let sent = json::parse(str::from_utf8(bytes.strip_prefix(&[1])?).ok()?).ok()?;
    Some(sent.as_str() == Some(requested) || json::parse(requested).ok()? == sent)
}

fn uuid(requested: &str, bytes: &[u8]) -> Option<bool> {
    let digits = requested.replace(['-', '{', '}'], "");
    (digits.len() == 32).then(|| digits.eq_ignore_ascii_case(&hex(bytes)))
}

fn integer(requested: &str, bytes: &[u8]) -> Option<bool> {
    let sent = match *bytes {
        [a, b] => i16::from_be_bytes([a, b]).into(),
        [a, b, c, d] => i32::from_be_bytes([a, b, c, d]).into(),
        _ => i64::from_be_bytes(bytes.try_into().ok()?),
    };
    is_same_number(requested, &sent.to_string())
}

fn float(requested: &str, bytes: &[u8]) -> Option<bool> {
    let requested: f64 = requested.parse().ok()?;
    let (requested, sent) = match bytes.try_into() {
        Ok(single) => (f64::from(requested as f32), f32::from_be_bytes(single).into()),
        Err(_) => (requested, f64::from_be_bytes(bytes.try_into().ok()?)),
    };
    Some(requested == sent || (requested.is_nan() && sent.is_nan()))
}

/// Its digits are to the base of 10,000, and `weight` is the power of the first.
fn numeric(requested: &str, bytes: &[u8]) -> Option<bool> {
    let (words, []) = bytes.as_chunks() else { return None };
    let words = Vec::from_iter(words.iter().copied().map(i16::from_be_bytes));
    let [count, weight, sign @ (0 | 0x4000), _, digits @ ..] = words.as_slice() else {
        return None;
    };
    if usize::try_from(*count) != Ok(digits.len()) {
        return None;
    }
    let digits = String::from_iter(digits.iter().map(|digit| format!("{digit:04}")));
    let (sign, exponent) = (if *sign == 0 { "" } else { "-" }, (i32::from(*weight) + 1) * 4);
    is_same_number(requested, &format!("{sign}0.{digits}0e{exponent}"))
}

fn is_same_number(requested: &str, sent: &str) -> Option<bool> {
    Some(json::parse(requested).ok()? == json::parse(sent).ok()?)
}

fn date(requested: &str, bytes: &[u8]) -> Option<bool> {
    let days = i32::from_be_bytes(bytes.try_into().ok()?);
    Some(microseconds(requested)? == i128::from(days) * 86_400_000_000)
}

fn time(requested: &str, bytes: &[u8]) -> Option<bool> {
    let sent = i64::from_be_bytes(bytes.try_into().ok()?);
    // The parser would also take a whole timestamp, or a bare number as an hour.
    let is_clock = |it: &&str| it.contains(':') && !it.contains(['-', '+']);
    let time: Time = Some(requested).filter(is_clock)?.parse().ok()?;
    Some(time.duration_since(Time::midnight()).as_micros() == i128::from(sent))
}

fn timestamp(requested: &str, bytes: &[u8]) -> Option<bool> {
    let sent = i64::from_be_bytes(bytes.try_into().ok()?);
    // Drivers convert between time zones, each in its own way.
    (microseconds(requested)? == i128::from(sent)).then_some(true)
}

/// Since the epoch. A time with no offset is taken as UTC.
fn microseconds(text: &str) -> Option<i128> {
    let in_utc = text.parse::<Timestamp>().map(|instant| Offset::UTC.to_datetime(instant));
    Some(in_utc.or_else(|_| text.parse()).ok()?.duration_since(EPOCH).as_micros())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
