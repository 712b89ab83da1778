//! An issue's labels and assignees: sets that bots and people also add to.

use crate::fields::{Fields, is_same_name, not_comparable, number, time};
use crate::repo::Repo;
use crate::tools;
use crate::writer::{self, Writer};
use attestor_sdk::built_in::CLOCK_SKEW_MS;
use attestor_sdk::json::Value;
use attestor_sdk::{Call, Gap, Host, shorten};

/// Events have whole seconds, so those of one call may be this far apart.
const ONE_CALL_MS: u64 = 1000;

#[derive(Clone, Copy)]
pub enum Standard<'a> {
    /// A create: each that it names must be there.
    AtLeast,
    /// An update that keeps the others.
    Adding,
    /// An update: also, each other one that the issue had must be gone. Holds the before-look.
    Replacing(Option<&'a Value>),
}

pub struct Context<'a, 'b> {
    pub repo: &'a Repo<'a>,
    pub call: &'a Call,
    pub writer: &'a Writer<'b>,
    pub standard: Standard<'a>,
}

struct Set {
    key: &'static str,
    /// What names a member.
    name: &'static str,
    /// The event of an addition. That of a removal has `un` before it.
    addition: &'static str,
    /// Where an event holds the member.
    member: &'static str,
    /// Where it holds the account that acted. The `actor` of an assignment may be the assignee.
    actor: &'static str,
}

const SETS: [Set; 2] = [
    Set { key: "labels", name: "name", addition: "labeled", member: "label", actor: "actor" },
    Set {
        key: "assignees",
        name: "login",
        addition: "assigned",
        member: "assignee",
        actor: "assigner",
    },
];

/// The sets that an update is about to replace, and the issue's `updated_at`.
pub fn look_before(call: &Call, host: &mut dyn Host) -> Option<Value> {
    SETS.iter()
        .find(|set| tools::updates_issue(call) && call.arguments.present(set.key).is_some())?;
    let path = format!("/issues/{}", number(call.arguments.get("issue_number"))?);
    let issue = Repo::of(call)?.get(host, &path).ok()??;
    let sets = SETS.iter().map(|set| (set.key.to_owned(), sorted(&set.names_in(&issue))));
    let updated = ("updated_at".to_owned(), issue.get("updated_at")?.clone());
    Some(Value::Object(sets.chain([updated]).collect()))
}

pub fn compare(fields: &mut Fields, context: &Context, host: &mut dyn Host) -> Result<(), Gap> {
    SETS.iter().try_for_each(|set| set.compare(fields, context, host))
}

/// GitHub shows Copilot under another login than the ones that it takes for it.
pub fn is_copilot(login: &str) -> bool {
    let login = login.to_ascii_lowercase();
    matches!(
        login.trim_start_matches('@').trim_end_matches("[bot]"),
        "copilot" | "copilot-swe-agent" | "copilot-pull-request-reviewer"
    )
}

pub fn has(names: &[&str], name: &str) -> bool {
    names.iter().any(|it| is_same_name(it, name))
}

pub fn sorted(names: &[&str]) -> Value {
    let names = std::collections::BTreeSet::from_iter(names);
    Value::Array(names.into_iter().map(|it| Value::from(*it)).collect())
}

impl Set {
    fn name_of<'a>(&self, member: &'a Value) -> Option<&'a str> {
        member.as_str().or(member.text(self.name))
    }

    fn names_in<'a>(&self, issue: &'a Value) -> Vec<&'a str> {
        issue.items(self.key).iter().filter_map(|it| self.name_of(it)).collect()
    }

    fn event(&self, event: &Value) -> Option<Event> {
        let adds = match event.text("event")?.strip_suffix(self.addition)? {
            "" => true,
            "un" => false,
            _ => return None,
        };
        let by = event.get(self.actor).and_then(|it| it.text("login")).unwrap_or_default();
        let act = Act { by: by.to_owned(), at: time(event, "created_at")? };
        Some(Event { member: self.name_of(event.get(self.member)?)?.to_owned(), adds, act })
    }

    fn compare(
        &self,
        fields: &mut Fields,
        context: &Context,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        let names = |list| Value::as_array(list)?.iter().map(|it| self.name_of(it)).collect();
        let Some(sent): Option<Vec<_>> = fields.take(self.key, names) else {
            return Ok(());
        };
        if !fields.shows(self.key) {
            return Ok(());
        }
        for member in fields.arguments.items(self.key) {
            fields.comparison.only(member, &[self.name, "is_suggestion"]);
        }
        let stored = self.names_in(fields.record);
        let is_among = |names: &[&str], name: &str| {
            has(names, name)
                || (self.key == "assignees"
                    && is_copilot(name)
                    && names.iter().any(|it| is_copilot(it)))
        };
        let missing: Vec<_> = sent.iter().copied().filter(|it| !is_among(&stored, it)).collect();
        let others: Vec<_> = stored.iter().copied().filter(|it| !is_among(&sent, it)).collect();
        let is_same = if !missing.is_empty() {
            let history = History::read(self, context, fields.record, &sent, host)?;
            if history.were_taken_off(&missing, host)? {
                let (key, named) = (self.key, shown(&missing));
                let message = format!("The issue had the {key} {named}, and has lost them since.");
                fields.comparison.gap(Gap::new("changed_since", message));
                return Ok(());
            }
            false
        } else {
            others.is_empty() || self.forgives(&others, &sent, fields, context, host)?
        };
        fields.comparison.field(self.key, &sorted(&sent), Some(&sorted(&stored)), is_same);
        Ok(())
    }

    /// Whether the members that the call did not name may be someone else's doing.
    fn forgives(
        &self,
        others: &[&str],
        sent: &[&str],
        fields: &mut Fields,
        context: &Context,
        host: &mut dyn Host,
    ) -> Result<bool, Gap> {
        let also = format!("The issue also has the {} {}", self.key, shown(others));
        let doubt = match context.standard {
            Standard::Adding => None,
            Standard::Replacing(None) => Some("they were kept or added later"),
            Standard::AtLeast | Standard::Replacing(Some(_)) => {
                let history = History::read(self, context, fields.record, sent, host)?;
                if history.kept_any(others)? {
                    return Ok(false);
                }
                // Copilot's assignment may bring others with it.
                let mut additions = (others.iter().filter_map(|it| history.last(it, true)))
                    .filter(|_| !sent.iter().any(|it| is_copilot(it)));
                match history.own {
                    Some(ref own) if additions.any(|it| it.goes_with(own)) => return Ok(false),
                    Some(_) => None,
                    None => (history.is_any_the_writers(additions, host)?)
                        .then_some("this call added them, or another of the same account"),
                }
            }
        };
        match doubt {
            Some(doubt) => fields
                .comparison
                .gap(not_comparable(format!("{also}, and nothing shows whether {doubt}."))),
            None => fields.comparison.note("added_by_others", format!("{also}.")),
        }
        Ok(true)
    }
}

fn shown(names: &[&str]) -> String {
    shorten(&sorted(names).to_string(), 200)
}

/// Who did something, and when.
#[derive(Clone)]
struct Act {
    by: String,
    at: i64,
}

impl Act {
    fn goes_with(&self, other: &Self) -> bool {
        is_same_name(&self.by, &other.by) && self.at.abs_diff(other.at) <= ONE_CALL_MS
    }
}

struct Event {
    member: String,
    adds: bool,
    act: Act,
}

/// What has happened to one set since just before the call.
struct History<'a, 'b> {
    context: &'a Context<'a, 'b>,
    /// The members at the before-look.
    had: Vec<&'a str>,
    /// `None` if the reader is shown none.
    events: Option<Vec<Event>>,
    /// The call's own write, if the issue shows it.
    own: Option<Act>,
}

impl<'a, 'b> History<'a, 'b> {
    fn read(
        set: &Set,
        context: &'a Context<'a, 'b>,
        issue: &Value,
        sent: &[&str],
        host: &mut dyn Host,
    ) -> Result<Self, Gap> {
        let Context { repo, call, standard, .. } = context;
        let (earlier, since) = match *standard {
            Standard::AtLeast => (None, None),
            Standard::Replacing(Some(earlier)) => (Some(earlier), time(earlier, "updated_at")),
            _ => (None, Some(call.action.at.unwrap_or(call.now).saturating_sub(CLOCK_SKEW_MS))),
        };
        let had = earlier.map(|it| set.names_in(it)).unwrap_or_default();
        let path = format!("/issues/{}/events?", number(issue.get("number")).unwrap_or_default());
        let listed = if earlier.is_some() && since == time(issue, "updated_at") {
            Some(Vec::new())
        } else {
            repo.list(host, &path, 100, |_| false)?
        };
        let events = listed.map(|all| {
            let all = all.iter().filter_map(|it| set.event(it));
            Vec::from_iter(all.filter(|it| Some(it.act.at) > since))
        });
        let own = if let Standard::AtLeast = standard {
            let made = writer::author(issue).zip(time(issue, "created_at"));
            made.map(|(by, at)| Act { by: by.to_owned(), at })
        } else {
            let is_asked_for =
                |it: &&Event| has(sent, &it.member) == it.adds && has(&had, &it.member) != it.adds;
            events.iter().flatten().find(is_asked_for).map(|it| it.act.clone())
        };
        Ok(Self { context, had, events, own })
    }

    fn last(&self, member: &str, adds: bool) -> Option<&Act> {
        let mut events = self.events.iter().flatten();
        events.rfind(|it| it.adds == adds && is_same_name(&it.member, member)).map(|it| &it.act)
    }

    /// Whether one of `others` has been there all along. A bot may put back what the call removed.
    fn kept_any(&self, others: &[&str]) -> Result<bool, Gap> {
        let is_kept = others.iter().any(|it| has(&self.had, it) && self.last(it, false).is_none());
        if is_kept && self.events.is_none() { Err(self.context.repo.unseen()) } else { Ok(is_kept) }
    }

    /// Whether each was removed, and not by this call.
    fn were_taken_off(&self, missing: &[&str], host: &mut dyn Host) -> Result<bool, Gap> {
        for member in missing {
            let Some(removal) = self.last(member, false) else { return Ok(false) };
            let is_the_calls = match &self.own {
                _ if self.last(member, true).is_some() => false,
                Some(own) => removal.goes_with(own),
                None => self.is_any_the_writers([removal].into_iter(), host)?,
            };
            if is_the_calls {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn is_any_the_writers<'c>(
        &self,
        acts: impl Iterator<Item = &'c Act>,
        host: &mut dyn Host,
    ) -> Result<bool, Gap> {
        for act in acts {
            if self.context.writer.login(host)?.is_some_and(|it| is_same_name(it, &act.by)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
