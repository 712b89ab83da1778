//! A new message, in a channel or in a thread.

use crate::arguments::Arguments;
use crate::channel::Channel;
use crate::content::{self, Content};
use crate::text::Likeness;
use crate::{credit, message, report};
use attestor_sdk::intent::{Comparison, Intent, Kind, Record};
use attestor_sdk::json::Value;
use attestor_sdk::{Call, Gap, Host, Observation};
use std::cell::{Cell, RefCell};
use std::time::Duration;

/// The history can miss a message that was posted this recently.
pub const HISTORY_LAG: Duration = Duration::from_secs(30);

/// The parts of a split message are taken to be no further apart than this.
const PARTS_WITHIN_MS: u64 = 60_000;

/// Two users do not write the same text of this many characters by chance.
const DISTINCTIVE_LENGTH: usize = 40;

pub struct Post<'a> {
    call: &'a Call,
    /// When it should have been posted.
    pub due: Option<i64>,
    pub arguments: Arguments<'a>,
    pub channel: Channel<'a>,
    pub content: Content<'a>,
    pub thread: Option<&'a Value>,
    broadcasts: bool,
    pub author: Option<&'a str>,
    /// As the tool reported it.
    ts: Option<String>,
    /// The message that this call made, once it is known.
    posted: RefCell<Option<Value>>,
    has_read_history: Cell<bool>,
    has_seen_near_miss: Cell<bool>,
}

impl<'a> Post<'a> {
    pub fn new(
        call: &'a Call,
        mut arguments: Arguments<'a>,
        author: Option<&'a str>,
    ) -> Option<Self> {
        let is_set = |it: &Value| it.as_bool() == Some(true) || it.as_str() == Some("true");
        Some(Self {
            call,
            due: call.action.at,
            channel: Channel::new(call, arguments.channel()?),
            content: Content::new(call, &mut arguments, Kind::Create)?,
            thread: arguments.take(&["thread_ts"]),
            broadcasts: arguments.take(&["reply_broadcast"]).is_some_and(is_set),
            arguments,
            author,
            ts: report::timestamp(call),
            posted: RefCell::default(),
            has_read_history: Cell::default(),
            has_seen_near_miss: Cell::default(),
        })
    }

    /// A new message with part of the text may be this one, damaged, so "nothing was posted" is not shown.
    pub fn unless_near_miss(&self, observation: Observation) -> Result<Observation, Gap> {
        let is_absent =
            observation.read_back.as_ref().is_some_and(|it| it.code == "record_not_found");
        if is_absent && self.has_seen_near_miss.get() {
            let message = format!("A new message in {} has part of the text.", self.channel);
            return Err(Gap::new("record_not_located", message));
        }
        Ok(observation)
    }

    /// For a message that was found by its content alone.
    fn require_own(&self, record: &Record, host: &mut dyn Host) -> Result<(), Gap> {
        let length = record.value.text("text").map_or(0, |it| it.chars().count());
        let times = (self.due, record.created.unwrap_or(self.call.now));
        if length >= DISTINCTIVE_LENGTH
            || credit::is_the_tools(self.call, message::author(&record.value), times, host)
        {
            return Ok(());
        }
        let (ts, channel) = (&record.id, &self.channel);
        let message =
            format!("Message {ts} in {channel} fits the call, but may be someone else's.");
        Err(Gap::new("author_unknown", message))
    }

    /// The messages that may hold the rest of a long text: its author's, next to it or in its thread.
    fn other_parts(&self, record: &Record, host: &mut dyn Host) -> Result<Vec<Value>, Gap> {
        if !self.content.may_go_on_after(&record.value) {
            return Ok(Vec::new());
        }
        let at = record.created.unwrap_or_default();
        let since = at.saturating_sub_unsigned(PARTS_WITHIN_MS);
        let mut near = self.recent(since, host)?.unwrap_or_default();
        if !near.iter().any(|it| it.id == record.id) {
            let message = "The history does not show the message yet, nor any other part of it.";
            return Err(Gap::new("not_settled", message).pending(HISTORY_LAG));
        }
        if record.value.text("thread_ts") == Some(&record.id) {
            near.extend(self.channel.recent(Some(&record.id), since, host)?);
        }
        let may_be_a_part = |other: &Record| {
            other.id != record.id
                && other.created.is_some_and(|it| it.abs_diff(at) <= PARTS_WITHIN_MS)
                && message::author(&other.value) == message::author(&record.value)
        };
        Ok(near.into_iter().filter(may_be_a_part).map(|it| it.value).collect())
    }

    fn compare_thread(
        &self,
        stored: &Value,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        let parent = message::parent(stored);
        let observed = parent.map(Value::from);
        let Some(requested) = self.thread else {
            if parent.is_some() {
                comparison.exact("thread_ts", &Value::Null, observed.as_ref());
            }
            return Ok(());
        };
        let is_same = match (message::timestamp(requested), parent) {
            (_, None) => false,
            (Some(requested), Some(parent)) if requested == parent => true,
            // A reply to a reply goes into its parent's thread.
            (Some(requested), Some(parent)) => {
                let named = self.channel.message(&requested, host)?;
                named.is_some_and(|it| message::parent(&it.value) == Some(parent))
            }
            (None, Some(_)) => {
                let message = "thread_ts is not a timestamp, so the reply may be in no thread.";
                comparison.gap(Gap::new("not_comparable", message));
                return Ok(());
            }
        };
        comparison.field("thread_ts", requested, observed.as_ref(), is_same);
        let is_broadcast = stored.text("subtype") == Some("thread_broadcast")
            || stored.get("reply_broadcast") == Some(&Value::Bool(true));
        if self.broadcasts || is_broadcast {
            let [expected, observed] = [self.broadcasts, is_broadcast].map(Value::Bool);
            comparison.exact("reply_broadcast", &expected, Some(&observed));
        }
        Ok(())
    }
}

impl Intent for Post<'_> {
    fn kind(&self) -> Kind {
        Kind::Create
    }

    fn subject(&self) -> String {
        match &self.ts {
            Some(ts) => format!("Message {ts} in {}", self.channel),
            None => format!("The new message in {}", self.channel),
        }
    }

    fn locator(&self) -> Option<String> {
        self.ts.as_deref().map(|ts| self.channel.locator(ts))
    }

    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        let Some(ts) = &self.ts else { return Ok(None) };
        match self.channel.message(ts, host) {
            // A message that is meant for no thread must be in the history.
            Err(gap) if gap.code == "access_denied" && self.thread.is_none() => {
                let listed = self.channel.in_history(ts, host).map_err(|_| gap)?;
                self.has_read_history.set(true);
                Ok(listed)
            }
            read => read,
        }
    }

    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        let is_known = self.ts.as_ref() == Some(&record.id) || self.posted.borrow().is_some();
        if !is_known && self.author.is_none() {
            self.require_own(record, host)?;
        }
        self.posted.replace(Some(record.value.clone()));
        let other_parts = self.other_parts(record, host).map_err(|gap| comparison.gap(gap)).ok();
        self.content.compare(&record.value, other_parts.as_deref(), comparison);
        if let (Some(author), Some(user)) = (self.author, record.value.get("user")) {
            comparison.exact("author", &author.into(), Some(user));
        }
        self.arguments.report_unread(comparison);
        self.compare_thread(&record.value, comparison, host)
    }

    fn sees_container(&self, host: &mut dyn Host) -> Result<bool, Gap> {
        Ok(self.has_read_history.get() || self.channel.is_seen_without(self.ts.as_deref(), host)?)
    }

    fn recent(&self, since: i64, host: &mut dyn Host) -> Result<Option<Vec<Record>>, Gap> {
        let thread = match &*self.posted.borrow() {
            Some(posted) => message::parent(posted).map(str::to_owned),
            None => self.thread.and_then(message::timestamp),
        };
        let recent = self.channel.recent(thread.as_deref(), since, host)?;
        self.has_read_history.set(thread.is_none());
        Ok(Some(recent))
    }

    fn resembles(&self, record: &Record) -> bool {
        let other = &record.value;
        if let Some(posted) = &*self.posted.borrow() {
            return message::author(posted) == message::author(other)
                && content::is_same(posted, other);
        }
        if self.author.zip(other.text("user")).is_some_and(|(author, user)| author != user) {
            return false;
        }
        let likeness = self.content.likeness(other);
        if likeness == Likeness::Unclear || self.content.may_have_become(other) {
            self.has_seen_near_miss.set(true);
        }
        likeness == Likeness::Same
    }

    fn lag(&self) -> Duration {
        if self.has_read_history.get() { HISTORY_LAG } else { Duration::ZERO }
    }

    /// Channels are busy, so only a near miss casts doubt, and `unless_near_miss` sees to that.
    fn rules_out(&self, _: &Record) -> bool {
        true
    }
}
