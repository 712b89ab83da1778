use crate::fields::{
    Fields, PULL_NUMBER, argument, is_same_name, not_comparable, number, pull_number,
};
use crate::members::{has, is_copilot, sorted};
use crate::output;
use crate::repo::Repo;
use crate::writer::author;
use attestor_sdk::intent::{Comparison, Intent, Kind, Record};
use attestor_sdk::json::Value;
use attestor_sdk::{Call, Gap, Host, shorten};

/// Each item of the list holds two whole repositories.
const PER_PAGE: usize = 10;

pub struct Pull<'a> {
    repo: Repo<'a>,
    arguments: &'a Value,
    kind: Kind,
    number: Option<u64>,
}

impl<'a> Pull<'a> {
    pub fn create(repo: Repo<'a>, call: &'a Call) -> Self {
        let number = output::new_number(call, &repo);
        Self { repo, arguments: &call.arguments, kind: Kind::Create, number }
    }

    pub fn update(repo: Repo<'a>, call: &'a Call) -> Option<Self> {
        let arguments = &call.arguments;
        let number = pull_number(arguments)?;
        Some(Self { repo, arguments, kind: Kind::Update, number: Some(number) })
    }

    fn compare_reviewers(&self, fields: &mut Fields, host: &mut dyn Host) -> Result<(), Gap> {
        let names = |list| Value::as_array(list)?.iter().map(Value::as_str).collect();
        let Some(sent): Option<Vec<_>> = fields.take("reviewers", names) else {
            return Ok(());
        };
        let pull = fields.record;
        let listed = |key, name| -> Vec<_> {
            pull.items(key).iter().filter_map(|it| it.text(name)).collect()
        };
        let (users, teams) =
            (listed("requested_reviewers", "login"), listed("requested_teams", "slug"));
        let is_requested = |name: &str| match name.split_once('/') {
            Some((_, team)) => has(&teams, team),
            None => {
                has(&users, name) || (is_copilot(name) && users.iter().any(|it| is_copilot(it)))
            }
        };
        let missing: Vec<_> = sent.iter().filter(|it| !is_requested(it)).collect();
        let mut reviews = Vec::new();
        if !missing.is_empty() {
            let path =
                format!("/pulls/{}/reviews?", number(pull.get("number")).unwrap_or_default());
            reviews = self.repo.list(host, &path, 100, |_| false)?.ok_or(self.repo.unseen())?;
        }
        let submitted = reviews.iter().filter(|it| it.present("submitted_at").is_some());
        let reviewed: Vec<_> = submitted.filter_map(author).collect();
        let mut is_same = true;
        // A review ends its request, and a team's request may be handed on to its members.
        for name in missing {
            match (has(&reviewed, name), name.contains('/') || is_copilot(name)) {
                (true, _) if self.kind == Kind::Create => {}
                (false, false) => is_same = false,
                _ => fields.comparison.gap(not_comparable(format!(
                    "No review is awaited from {:?}, but the request may have been met.",
                    shorten(name, 60)
                ))),
            }
        }
        let stored = sorted(&[users, teams].concat());
        fields.comparison.field("reviewers", &sorted(&sent), Some(&stored), is_same);
        Ok(())
    }
}

impl Intent for Pull<'_> {
    fn kind(&self) -> Kind {
        self.kind
    }

    fn subject(&self) -> String {
        match self.number {
            Some(number) => format!("Pull request {number} of {}", self.repo),
            None => format!("The new pull request in {}", self.repo),
        }
    }

    fn locator(&self) -> Option<String> {
        Some(self.repo.locator(self.number?))
    }

    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        self.repo.record(host, &format!("/pulls/{}", self.number.unwrap_or_default()))
    }

    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        let pull = &record.value;
        let mut fields = Fields::new(self.arguments, pull, comparison, &PULL_NUMBER);
        fields.title();
        fields.prose("body");
        fields.word("state", &["state"]);
        if let Some(head) = fields.take_text("head") {
            let stored = pull.at(&["head", "label"]);
            fields.comparison.field("head", &head.into(), stored, is_at(pull, "head", head));
        }
        if let Some(base) = fields.take_text("base") {
            let stored = pull.at(&["base", "ref"]);
            fields.comparison.field("base", &base.into(), stored, is_at(pull, "base", base));
        }
        fields.flag("draft");
        compare_maintainer_access(&mut fields);
        self.compare_reviewers(&mut fields, host)?;
        fields.finish();
        Ok(())
    }

    fn sees_container(&self, host: &mut dyn Host) -> Result<bool, Gap> {
        self.repo.lists(host, "pulls")
    }

    fn recent(&self, since: i64, host: &mut dyn Host) -> Result<Option<Vec<Record>>, Gap> {
        self.repo.newest(host, "/pulls?", PER_PAGE, since).map(Some)
    }

    fn resembles(&self, record: &Record) -> bool {
        ["head", "base"].iter().all(|end| {
            argument(self.arguments, end).is_some_and(|it| is_at(&record.value, end, it))
        })
    }

    /// GitHub refuses a second one while the first is open.
    fn minds_duplicates(&self) -> bool {
        false
    }
}

/// Whether one end of the pull request is `sent`: `user:branch`, or a branch of the base's owner.
fn is_at(pull: &Value, end: &str, sent: &str) -> bool {
    let owner_of = |end| Some(pull.at(&[end, "label"]).and_then(Value::as_str)?.split_once(':')?.0);
    let (owner, branch) = match sent.split_once(':') {
        Some((owner, branch)) => (owner.split('/').next(), branch),
        None => (owner_of("base"), sent),
    };
    let is_branch = |it| it == branch || Some(it) == branch.strip_prefix("refs/heads/");
    pull.at(&[end, "ref"]).and_then(Value::as_str).is_some_and(is_branch)
        && is_same_name(owner.unwrap_or_default(), owner_of(end).unwrap_or_default())
}

/// The flag means something only for an open pull request from a fork.
fn compare_maintainer_access(fields: &mut Fields) {
    const KEY: &str = "maintainer_can_modify";
    let pull = fields.record;
    let Some(sent) = fields.take(KEY, Value::as_bool) else {
        return;
    };
    let [head, base] = ["head", "base"].map(|end| pull.at(&[end, "repo", "id"]));
    if (head.is_some() && head == base) || !fields.shows(KEY) {
        return;
    }
    if sent && pull.get(KEY) != Some(&Value::Bool(true)) {
        let message = "Maintainers cannot modify the branch, which not every fork can allow.";
        fields.comparison.gap(not_comparable(message));
    } else {
        fields.comparison.exact(KEY, &Value::Bool(sent), pull.get(KEY));
    }
}
