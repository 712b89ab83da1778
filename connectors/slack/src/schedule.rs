//! A message that is scheduled for later. Slack lists it only to the token that scheduled it, so
//! any other reader has to wait until it is sent.

use crate::api::{self, Api};
use crate::arguments::Arguments;
use crate::post::{HISTORY_LAG, Post};
use crate::report;
use crate::text::Likeness;
use attestor_sdk::built_in::CLOCK_SKEW_MS;
use attestor_sdk::intent::{Comparison, Intent, Kind, Record};
use attestor_sdk::json::Value;
use attestor_sdk::{Call, Gap, Host, shorten};
use std::time::Duration;

const LIST: &str = "chat.scheduledMessages.list";

/// A message that appears any later after its time is not taken for the scheduled one.
const SENT_WITHIN_MS: i64 = 60_000;

pub struct Schedule<'a> {
    call: &'a Call,
    api: Api,
    /// The message that it will become.
    post: Post<'a>,
    post_at: &'a Value,
    /// `post_at` in milliseconds.
    due: i64,
    /// As the tool reported it.
    id: Option<&'a str>,
}

impl<'a> Schedule<'a> {
    pub fn new(call: &'a Call, author: Option<&'a str>) -> Option<Self> {
        let mut arguments = Arguments::new(&call.arguments);
        let post_at = arguments.take(&["post_at"])?;
        let (mut post, due) = (Post::new(call, arguments, author)?, milliseconds(post_at)?);
        post.due = Some(due);
        Some(Self {
            call,
            api: Api::new(call.now),
            post,
            post_at,
            due,
            id: report::scheduled_id(call),
        })
    }

    /// In every channel, so that one in the wrong channel is found too.
    fn listed(&self, host: &mut dyn Host) -> Result<Vec<Record>, Gap> {
        let all =
            self.api.list(host, LIST, &[("limit", "100")], "scheduled_messages", |_| false)?;
        let records: Option<_> = all.into_iter().map(record).collect();
        records.ok_or_else(|| api::unreadable(LIST, "gave a message with no ID, channel or time"))
    }

    /// A sent message does not carry the ID, so it is known by its content and its time.
    fn sent(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        let on_time = self.due..=self.due.saturating_add(SENT_WITHIN_MS);
        let mut alike = self.post.recent(self.due, host)?.unwrap_or_default();
        alike.retain(|it| {
            it.created.is_some_and(|at| on_time.contains(&at)) && self.post.resembles(it)
        });
        if alike.len() > 1 {
            let message = format!("{} was sent {} times.", self.subject(), alike.len());
            return Err(Gap::new("duplicate_effect", message));
        }
        Ok(alike.pop())
    }

    /// One user may have tokens of many apps, but a bot belongs to one.
    fn is_reader_the_author(&self, host: &mut dyn Host) -> Result<bool, Gap> {
        let Some(author) = self.post.author else { return Ok(false) };
        let reader = self.api.call(host, "auth.test", &[])?;
        Ok(reader
            .is_some_and(|it| it.text("user_id") == Some(author) && it.text("bot_id").is_some()))
    }

    fn is_all_in_the_list(&self) -> bool {
        self.post.thread.is_none() && self.post.content.is_plain_text()
    }

    fn is_on_time(&self, listed: &Value) -> bool {
        listed.get("post_at").and_then(milliseconds) == Some(self.due)
    }

    /// How long it is until the history must show the sent message.
    fn time_left(&self) -> Option<Duration> {
        let settled = self.due.saturating_add(SENT_WITHIN_MS);
        let lag = i64::try_from(HISTORY_LAG.as_millis()).ok()?;
        let left = settled.saturating_add(lag).saturating_sub(self.call.now);
        u64::try_from(left).ok().map(Duration::from_millis)
    }

    fn until_sent(&self, why: &str) -> Gap {
        let message = format!("{} {why}. It can be read back once it is sent.", self.subject());
        Gap::new("not_settled", message).pending(self.time_left().unwrap_or(HISTORY_LAG))
    }
}

impl Intent for Schedule<'_> {
    fn kind(&self) -> Kind {
        Kind::Create
    }

    fn subject(&self) -> String {
        match self.id {
            Some(id) => format!("Scheduled message {} in {}", shorten(id, 40), self.post.channel),
            None => format!("The scheduled message in {}", self.post.channel),
        }
    }

    fn locator(&self) -> Option<String> {
        self.id.map(|id| self.post.channel.locator(id))
    }

    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        match self.listed(host)?.into_iter().find(|it| Some(it.id.as_str()) == self.id) {
            // After a failure, a sent message may be the work of a retry.
            None if self.call.now >= self.due && !self.call.has_failed() => self.sent(host),
            listed => Ok(listed),
        }
    }

    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        let listed = &record.value;
        if listed.get("post_at").is_none() {
            return self.post.compare(record, comparison, host);
        }
        let channel = self.post.channel.id(host)?;
        comparison.exact("channel", &channel.into(), listed.get("channel_id"));
        comparison.field("post_at", self.post_at, listed.get("post_at"), self.is_on_time(listed));
        let shows_text = self.post.content.is_plain_text() && listed.text("text").is_some();
        if shows_text {
            self.post.content.compare(listed, None, comparison);
        }
        if !(shows_text && self.is_all_in_the_list()) {
            comparison.gap(self.until_sent("is listed, but not with its thread or all it shows"));
        }
        self.post.arguments.report_unread(comparison);
        Ok(())
    }

    /// Once its time has come, a message that is nowhere may have been cancelled or deleted.
    fn sees_container(&self, host: &mut dyn Host) -> Result<bool, Gap> {
        let is_surely_unsent = self.call.now.saturating_add(CLOCK_SKEW_MS) < self.due;
        if is_surely_unsent && self.is_reader_the_author(host)? {
            return Ok(true);
        }
        if self.id.is_none() || self.call.has_failed() {
            return Ok(false);
        }
        if self.time_left().is_some() {
            return Err(self.until_sent("is not listed to the reader's token"));
        }
        let message = format!(
            "{} is not listed, and none like it appeared on time. It may have been cancelled.",
            self.subject()
        );
        Err(Gap::new("absence_unproven", message))
    }

    fn recent(&self, _: i64, host: &mut dyn Host) -> Result<Option<Vec<Record>>, Gap> {
        let channel = self.post.channel.id(host)?;
        let mut listed = self.listed(host)?;
        listed.retain(|it| it.value.text("channel_id") == Some(channel));
        Ok(Some(listed))
    }

    fn resembles(&self, record: &Record) -> bool {
        self.is_all_in_the_list()
            && self.is_on_time(&record.value)
            && self.post.content.likeness(&record.value) == Likeness::Same
    }
}

fn record(listed: Value) -> Option<Record> {
    // Slack's reference shows the ID as a number, without its letter.
    let id = match listed.get("id")? {
        Value::Number(number) => format!("Q{}", number.as_str()),
        id => id.as_str()?.to_owned(),
    };
    listed.text("channel_id").and(listed.get("post_at").and_then(milliseconds))?;
    Some(Record { id, created: listed.get("date_created").and_then(milliseconds), value: listed })
}

/// Of whole seconds, given as a number or as text.
fn milliseconds(seconds: &Value) -> Option<i64> {
    let seconds = seconds.as_u64().or_else(|| seconds.as_str()?.parse().ok())?;
    i64::try_from(seconds).ok()?.checked_mul(1000)
}
