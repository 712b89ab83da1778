use crate::fields::{Fields, argument, is_same_prose, not_comparable, number};
use crate::members::{self, Context, Standard};
use crate::output;
use crate::repo::{Repo, updated_since};
use crate::writer::{Author, Writer};
use attestor_sdk::intent::{Comparison, Intent, Kind, Record};
use attestor_sdk::json::Value;
use attestor_sdk::{Call, Gap, Host};

pub struct Issue<'a> {
    repo: Repo<'a>,
    call: &'a Call,
    writer: Writer<'a>,
    number: Option<u64>,
    standard: Standard<'a>,
    author: Author,
}

impl<'a> Issue<'a> {
    pub fn create(repo: Repo<'a>, call: &'a Call) -> Self {
        Self::new(repo, call, output::new_number(call, &repo), Standard::AtLeast)
    }

    pub fn update(repo: Repo<'a>, call: &'a Call, standard: Standard<'a>) -> Option<Self> {
        Some(Self::new(repo, call, Some(number(call.arguments.get("issue_number"))?), standard))
    }

    fn new(repo: Repo<'a>, call: &'a Call, number: Option<u64>, standard: Standard<'a>) -> Self {
        Self { repo, call, writer: Writer::of(call), number, standard, author: Author::default() }
    }
}

impl Intent for Issue<'_> {
    fn kind(&self) -> Kind {
        match self.standard {
            Standard::AtLeast => Kind::Create,
            Standard::Adding | Standard::Replacing(_) => Kind::Update,
        }
    }

    fn subject(&self) -> String {
        match self.number {
            Some(number) => format!("Issue {number} of {}", self.repo),
            None => format!("The new issue in {}", self.repo),
        }
    }

    fn locator(&self) -> Option<String> {
        Some(self.repo.locator(self.number?))
    }

    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        let path = format!("/issues/{}", self.number.unwrap_or_default());
        let Some(record) = self.repo.record(host, &path)? else {
            return Ok(None);
        };
        let home = record.value.text("repository_url").unwrap_or_default();
        self.repo.check_holds(host, home)?;
        Ok((self.kind() == Kind::Update || !is_pull(&record)).then_some(record))
    }

    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        self.author.learn(&record.value);
        if is_suggestion(&self.call.arguments) {
            let message = "The call lets GitHub choose between applying and suggesting the change.";
            comparison.gap(Gap::new("only_suggested", message));
            return Ok(());
        }
        let known = ["method", "issue_number", "is_suggestion"];
        let mut fields = Fields::new(&self.call.arguments, &record.value, comparison, &known);
        fields.title();
        // `issue_write` takes an empty body as left out.
        if self.call.action.verb != "issue_write"
            || is_same_prose(&self.call.arguments, &record.value, "body")
            || fields.take_text("body").is_some()
        {
            fields.prose("body");
        }
        let Self { repo, call, writer, standard, .. } = self;
        members::compare(&mut fields, &Context { repo, call, writer, standard: *standard }, host)?;
        compare_milestone(&mut fields);
        compare_type(&mut fields);
        fields.word("state", &["state"]);
        // Only a close has a reason to choose, and without a state GitHub ignores it.
        match argument(&self.call.arguments, "state") {
            Some("open") => drop(fields.take_text("state_reason")),
            Some(_) => fields.word("state_reason", &["state_reason"]),
            None => drop(fields.take("state_reason", |it| it.as_str().filter(|it| it.is_empty()))),
        }
        // These two are not read back, but ask for nothing when they are empty.
        fields.take("duplicate_of", |it| it.as_u64().filter(|it| *it == 0));
        fields.take("issue_fields", |it| it.as_array().filter(|it| it.is_empty()));
        fields.finish();
        Ok(())
    }

    fn sees_container(&self, host: &mut dyn Host) -> Result<bool, Gap> {
        // The number of an update may be a pull request's.
        Ok(self.repo.lists(host, "issues")?
            && (self.kind() == Kind::Create || self.repo.lists(host, "pulls")?))
    }

    fn recent(&self, since: i64, host: &mut dyn Host) -> Result<Option<Vec<Record>>, Gap> {
        let all =
            self.repo.newest(host, &format!("/issues?{}", updated_since(since)), 100, since)?;
        Ok(Some(all.into_iter().filter(|it| !is_pull(it)).collect()))
    }

    fn resembles(&self, record: &Record) -> bool {
        ["title", "body"].iter().all(|key| is_same_prose(&self.call.arguments, &record.value, key))
            && self.author.may_have_written(&record.value)
    }

    fn shows_other_arguments(&self, twin: &Record, own: &Record) -> bool {
        let [twin, own] = [twin, own].map(|it| &it.value);
        ["assignees", "labels"].iter().any(|key| twin.items(key).len() > own.items(key).len())
            || ["milestone", "type"]
                .iter()
                .any(|key| twin.present(key).is_some() && own.present(key).is_none())
    }
}

fn is_pull(record: &Record) -> bool {
    record.value.present("pull_request").is_some()
}

/// Either mark may be on the call, or on one of its labels or assignees.
fn is_suggestion(arguments: &Value) -> bool {
    let mut is_marked = false;
    arguments.walk(&mut |it| {
        is_marked |= it.get("is_suggestion") == Some(&Value::Bool(true))
            || argument(it, "confidence").is_some();
    });
    is_marked
}

fn compare_milestone(fields: &mut Fields) {
    let Some((sent, wanted)) = fields.take("milestone", |it| Some((it, number(Some(it))?))) else {
        return;
    };
    let stored = fields.record.at(&["milestone", "number"]);
    if wanted != 0 {
        fields.comparison.field("milestone", sent, stored, number(stored) == Some(wanted));
    } else if stored.is_some() {
        let message = "The issue has a milestone, and 0 may mean either to keep or to clear it.";
        fields.comparison.gap(not_comparable(message));
    }
}

fn compare_type(fields: &mut Fields) {
    for key in ["type", "issue_type"] {
        fields.word(key, &["type", "name"]);
        if fields.arguments.get(key) == Some(&Value::Null) {
            let stored = fields.record.at(&["type", "name"]);
            fields.comparison.field(key, &Value::Null, stored, stored.is_none());
        }
    }
}
