//! A new message, in a channel or in a thread.

use crate::arguments::Arguments;
use crate::channel::Channel;
use crate::content::{self, Content};
use crate::text::Likeness;
use crate::{message, report};
use attestor_sdk::intent::{Comparison, Intent, Kind, Record};
use attestor_sdk::json::Value;
use attestor_sdk::{Call, Gap, Host, Observation};
use std::cell::{Cell, RefCell};
use std::time::Duration;

/// The history can miss a message that was posted this recently.
const HISTORY_LAG: Duration = Duration::from_secs(30);

pub struct Post<'a> {
    arguments: Arguments<'a>,
    channel: Channel<'a>,
    content: Content<'a>,
    thread: Option<&'a Value>,
    broadcasts: bool,
    author: Option<&'a str>,
    /// As the tool reported it.
    ts: Option<String>,
    /// The message that this call made, once it is known.
    posted: RefCell<Option<Value>>,
    has_read_history: Cell<bool>,
    has_seen_near_miss: Cell<bool>,
}

impl<'a> Post<'a> {
    pub fn new(call: &'a Call, author: Option<&'a str>) -> Option<Self> {
        let mut arguments = Arguments::new(&call.arguments);
        let is_set = |it: &Value| it.as_bool() == Some(true) || it.as_str() == Some("true");
        Some(Self {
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
        self.posted.replace(Some(record.value.clone()));
        self.content.compare(&record.value, comparison);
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
