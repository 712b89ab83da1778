//! Reads arguments under each server's name for them, and keeps track of those that were read.

use crate::message;
use attestor_sdk::intent::Comparison;
use attestor_sdk::json::Value;

/// These leave nothing in the stored message to compare.
const WITHOUT_TRACE: &[&str] = &[
    "token",
    "as_user",
    "link_names",
    "mrkdwn",
    "parse",
    "unfurl_app_links",
    "unfurl_links",
    "unfurl_media",
];

pub struct Arguments<'a> {
    all: &'a Value,
    known: Vec<&'static str>,
}

impl<'a> Arguments<'a> {
    pub fn new(all: &'a Value) -> Self {
        Self { all, known: WITHOUT_TRACE.to_vec() }
    }

    /// The first of these that is given. Servers treat an empty string as not given.
    pub fn take(&mut self, names: &[&'static str]) -> Option<&'a Value> {
        names.iter().find_map(|&name| {
            self.known.push(name);
            self.all.get(name).filter(|it| **it != Value::Null && it.as_str() != Some(""))
        })
    }

    pub fn channel(&mut self) -> Option<&'a str> {
        self.take(&["channel_id", "channel"])?.as_str()
    }

    /// Of the message that is acted on.
    pub fn timestamp(&mut self) -> Option<String> {
        message::timestamp(self.take(&["ts", "timestamp", "message_ts"])?)
    }

    pub fn are_all_read(&self) -> bool {
        let mut members = self.all.as_object().into_iter().flatten();
        members.all(|(key, value)| *value == Value::Null || self.known.contains(&key.as_str()))
    }

    pub fn report_unread(&self, comparison: &mut Comparison) {
        comparison.only(self.all, &self.known);
    }
}
