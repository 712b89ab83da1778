//! A reaction that is added to a message or removed from it.

use crate::arguments::Arguments;
use crate::channel::Channel;
use crate::credit;
use crate::text::{Likeness, emoji};
use attestor_sdk::intent::{Comparison, Intent, Kind, Record};
use attestor_sdk::json::Value;
use attestor_sdk::{Call, Gap, Host, shorten};
use std::cell::RefCell;

pub struct Reaction<'a> {
    call: &'a Call,
    arguments: Arguments<'a>,
    channel: Channel<'a>,
    ts: String,
    name: &'a str,
    adds: bool,
    author: Option<&'a str>,
    /// Who had this reaction at the before-look, and who had it at the last read.
    earlier_users: Option<Vec<String>>,
    last_users: RefCell<Option<Vec<String>>>,
}

impl<'a> Reaction<'a> {
    pub fn new(call: &'a Call, author: Option<&'a str>, adds: bool) -> Option<Self> {
        let mut arguments = Arguments::new(&call.arguments);
        Some(Self {
            call,
            channel: Channel::new(call, arguments.channel()?),
            ts: arguments.timestamp()?,
            name: arguments.take(&["name", "reaction", "emoji"])?.as_str()?.trim_matches(':'),
            arguments,
            adds,
            author,
            earlier_users: None,
            last_users: RefCell::default(),
        })
    }

    /// Puts the users on a line above what the before-look saw.
    pub fn add_users_to(&self, before: &str) -> String {
        match &*self.last_users.borrow() {
            Some(users) => format!("{}\n{before}", users.join(" ")),
            None => before.to_owned(),
        }
    }

    pub fn take_users_from<'b>(&mut self, before: &'b str) -> &'b str {
        let Some((users, rest)) = before.split_once('\n') else {
            return before;
        };
        self.earlier_users = Some(users.split_whitespace().map(str::to_owned).collect());
        rest
    }

    /// The users of the reactions that are this much like the one named. `None` if a list is cut short.
    fn users(&self, message: &Value, likeness: Likeness) -> Option<Vec<String>> {
        let mut all = Vec::new();
        for reaction in message.items("reactions") {
            if emoji::compare_names(self.name, reaction.text("name")?) == likeness {
                let users = reaction.items("users");
                if reaction.get("count").and_then(Value::as_u64) > Some(users.len() as u64) {
                    return None;
                }
                all.extend(users.iter().filter_map(Value::as_str).map(str::to_owned));
            }
        }
        Some(all)
    }

    /// Whether the tool's user is among them. With no `author`, that may be whoever came or went meanwhile.
    fn has_author(&self, users: &[String], host: &mut dyn Host) -> Option<bool> {
        if users.is_empty() || self.author.is_some() {
            return Some(users.iter().any(|it| Some(it.as_str()) == self.author));
        }
        let earlier = self.earlier_users.as_deref()?;
        let (more, fewer) = if self.adds { (users, earlier) } else { (earlier, users) };
        let mut moved = more.iter().filter(|it| !fewer.contains(it));
        let user = moved.next().filter(|_| moved.next().is_none())?;
        let times = (self.call.action.at, self.call.now);
        credit::is_the_tools(self.call, Some(user), times, host).then_some(self.adds)
    }
}

impl Intent for Reaction<'_> {
    fn kind(&self) -> Kind {
        Kind::Update
    }

    fn subject(&self) -> String {
        format!("Message {} in {}", self.ts, self.channel)
    }

    fn locator(&self) -> Option<String> {
        Some(self.channel.locator(&self.ts))
    }

    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        self.channel.with_reactions(&self.ts, host)
    }

    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        self.arguments.report_unread(comparison);
        let name = format!(":{}:", shorten(self.name, 100));
        let users = self.users(&record.value, Likeness::Same);
        let has_reacted = users.as_deref().and_then(|it| self.has_author(it, host));
        let was_seen_to_go = !self.adds && self.earlier_users.iter().flatten().next().is_some();
        self.last_users.replace(users);
        let may_be_under_alias = || {
            self.users(&record.value, Likeness::Unclear).is_none_or(|users| {
                users.iter().any(|it| self.author.is_none_or(|author| author == it))
            })
        };
        match has_reacted {
            None => comparison.gap(Gap::new(
                "author_unknown",
                format!("{} has {name}, but nothing shows whose it is.", self.subject()),
            )),
            Some(false) if !was_seen_to_go && may_be_under_alias() => comparison.gap(Gap::new(
                "rewriting_unclear",
                format!("{} has a reaction that may be {name} by another name.", self.subject()),
            )),
            Some(has_reacted) => {
                let state = |is_there| Value::from(if is_there { "present" } else { "absent" });
                let field = format!("reaction {name}");
                comparison.exact(&field, &state(self.adds), Some(&state(has_reacted)));
            }
        }
        Ok(())
    }

    fn sees_container(&self, host: &mut dyn Host) -> Result<bool, Gap> {
        self.channel.is_seen_without(Some(&self.ts), host)
    }
}
