//! Reads back the messages, scheduled messages, edits, deletes and reactions that Slack's tools write.

mod api;
mod arguments;
mod channel;
mod content;
mod credit;
mod edit;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod message;
mod post;
mod reaction;
mod report;
mod schedule;
#[cfg(test)]
mod tests;
mod text;
mod tools;

use arguments::Arguments;
use attestor_sdk::intent::{self, Intent, Patience};
use attestor_sdk::json::FieldError;
use attestor_sdk::{
    Call, Connector, Description, Gap, Host, Interpretation, Level, Observation, Outcome, Settings,
};
use edit::Edit;
use post::Post;
use reaction::Reaction;
use schedule::Schedule;
use tools::Tool;

pub struct Slack;

#[cfg(target_arch = "wasm32")]
attestor_sdk::export_connector!(Slack);

const CODES: &[(&str, &str, &str)] = &[
    (
        "channel_unresolved",
        "The channel is given by a name or a user, and its ID could not be established.",
        "Give the tool the channel's ID, or add the reader to the channel.",
    ),
    (
        "rewriting_unclear",
        "The message differs from the call in a way that may be Slack's own rewriting.",
        "Look at the message before you retry.",
    ),
    (
        "author_unknown",
        "Such a message or reaction is there, but nothing shows that it is the tool's.",
        "Set the target's `with.author` to the ID of the user that the tool acts as.",
    ),
];

enum Write<'a> {
    Post(Post<'a>),
    Schedule(Schedule<'a>),
    Edit(Edit<'a>),
    Reaction(Reaction<'a>),
}

impl<'a> Write<'a> {
    fn of(call: &'a Call) -> Option<Self> {
        let author = author(&call.settings).ok()?;
        Some(match Tool::named(&call.action.verb)? {
            Tool::Post => Self::Post(Post::new(call, Arguments::new(&call.arguments), author)?),
            Tool::Schedule => Self::Schedule(Schedule::new(call, author)?),
            Tool::Edit => Self::Edit(Edit::update(call)?),
            Tool::Delete => Self::Edit(Edit::delete(call)?),
            Tool::React => Self::Reaction(Reaction::new(call, author, true)?),
            Tool::Unreact => Self::Reaction(Reaction::new(call, author, false)?),
            Tool::Read | Tool::OtherWrite => return None,
        })
    }

    fn intent(&self) -> &dyn Intent {
        match self {
            Self::Post(it) => it,
            Self::Schedule(it) => it,
            Self::Edit(it) => it,
            Self::Reaction(it) => it,
        }
    }
}

/// The user that the tool acts as, who need not be the reader.
fn author(settings: &Settings) -> Result<Option<&str>, FieldError> {
    let mut author = None;
    for fields in [settings.target()?, settings.rule()?] {
        author = fields.text("author")?.or(author);
        if author.is_some_and(|it| !channel::is_id(it, &['U', 'W'])) {
            return Err(fields.error("author", "must be a user's ID, such as \"U012AB3CD\""));
        }
    }
    Ok(author)
}

fn patience(settings: &Settings) -> Result<Patience, FieldError> {
    Patience::read(settings, &["author"])
}

impl Connector for Slack {
    fn describe() -> Description {
        let description = Description::new("slack", env!("CARGO_PKG_VERSION"), Level::L1)
            .wanting(&["http", "wait"])
            .usually_at("https://slack.com/api")
            .with_codes(intent::CODES)
            .with_codes(CODES);
        Tool::all().fold(description, |it, (name, tool)| it.with_verb(name, tool != Tool::Read))
    }

    fn check_settings(settings: &Settings) -> Result<(), FieldError> {
        patience(settings).and(author(settings)).map(drop)
    }

    fn interpret(call: &Call) -> Interpretation {
        Interpretation {
            outcome: report::hides_failure(call).then_some(Outcome::Failure),
            writes: Tool::named(&call.action.verb).map(|tool| tool != Tool::Read),
            locators: Write::of(call).map(|write| write.intent().locators()).unwrap_or_default(),
        }
    }

    fn look_before(call: &Call, host: &mut dyn Host) -> Option<String> {
        let write = Write::of(call)?;
        let seen = intent::look_before(write.intent(), call, patience(&call.settings).ok()?, host)?;
        let seen = match write {
            Write::Reaction(reaction) => reaction.add_users_to(&seen),
            _ => seen,
        };
        Some(format!("{}@{seen}", call.now))
    }

    fn observe(call: &Call, before: Option<&str>, host: &mut dyn Host) -> Result<Observation, Gap> {
        let patience = patience(&call.settings)?;
        // The before-look starts with its time, which dates the action best.
        let (mut call, mut before) = (call.clone(), before);
        if let Some((at, seen)) = before.and_then(|it| it.split_once('@'))
            && let Ok(at) = at.parse()
        {
            (call.action.at, before) = (Some(at), Some(seen));
        }
        let call = &call;
        let mut write = Write::of(call).ok_or_else(|| intent::unknown_tool(call))?;
        let before = match &mut write {
            Write::Reaction(reaction) => before.map(|it| reaction.take_users_from(it)),
            _ => before,
        };
        let observation = intent::observe(write.intent(), call, before, patience, host)?;
        match write {
            Write::Post(post) => post.unless_near_miss(observation),
            _ => Ok(observation),
        }
    }
}
