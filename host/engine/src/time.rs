//! Times as deeds and packages write them: in UTC with milliseconds, so that they compare as text.

use crate::Error;
use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;

pub fn now() -> String {
    written(Timestamp::now())
}

pub fn of_millisecond(time: i64) -> String {
    written(Timestamp::from_millisecond(time).unwrap_or(Timestamp::MAX))
}

fn written(time: Timestamp) -> String {
    format!("{time:.3}")
}

/// What a date alone stands for, in UTC.
#[derive(Clone, Copy)]
pub enum Day {
    Start,
    End,
}

pub fn parse(text: &str, day: Day) -> Result<String, Error> {
    let of_date = || {
        let date: Date = text.trim().parse().ok().filter(|_| !text.contains(':'))?;
        TimeZone::UTC
            .to_timestamp(date.to_datetime(match day {
                Day::Start => Time::MIN,
                Day::End => Time::MAX,
            }))
            .ok()
            // The last hours of the year 9999 are past the range.
            .or((date.year() == 9999).then_some(Timestamp::MAX))
    };
    let time = text
        .trim()
        .parse()
        .ok()
        .or_else(of_date)
        .filter(|timestamp: &Timestamp| timestamp.as_second() >= 0);
    time.map(written).ok_or_else(|| {
        Error::invalid(format!(
            "`{text}` is neither a date such as 2027-01-05, nor a time with its offset"
        ))
    })
}

/// Also takes a length of time, counted from now.
pub fn parse_deadline(text: &str) -> Result<String, Error> {
    attestor_json::parse_duration(text)
        .and_then(|length| Timestamp::now().checked_add(length).ok())
        .map_or_else(|| parse(text, Day::End), |deadline| Ok(written(deadline)))
}

/// For a filter: `today` or a date, which begin at local midnight, a time, or how long ago.
pub fn parse_past(text: &str) -> Result<String, Error> {
    let zone = TimeZone::system();
    let date = match text.trim().to_lowercase().as_str() {
        "today" => Some(zone.to_datetime(Timestamp::now()).date()),
        text => text.parse::<Date>().ok().filter(|_| !text.contains(':')),
    };
    let midnight = date.and_then(|date| zone.to_timestamp(date.into()).ok());
    let ago = || Timestamp::now().checked_sub(attestor_json::parse_duration(text.trim())?).ok();
    midnight.or_else(ago).map_or_else(|| parse(text, Day::Start), |time| Ok(written(time)))
}

/// In milliseconds since the Unix epoch, as evidence and leases have it.
pub fn now_ms() -> i64 {
    Timestamp::now().as_millisecond()
}

pub fn ms_after(length: std::time::Duration) -> i64 {
    now_ms().saturating_add(length.as_millis().try_into().unwrap_or(i64::MAX))
}
