use crate::fields::{Fields, argument, is_same_prose, number};
use crate::issue::Author;
use crate::output;
use crate::repo::{Repo, record, unreadable, updated_since};
use attestor_sdk::intent::{Comparison, Intent, Kind, Record};
use attestor_sdk::json::Value;
use attestor_sdk::{Call, Gap, Host};

pub struct Comment<'a> {
    repo: Repo<'a>,
    arguments: &'a Value,
    issue: u64,
    id: Option<u64>,
    author: Author,
}

impl<'a> Comment<'a> {
    /// `None` for a reaction alone, whose answer holds the reaction's id.
    pub fn new(repo: Repo<'a>, call: &'a Call) -> Option<Self> {
        let (arguments, id) = (&call.arguments, output::comment_id(call));
        argument(arguments, "body")?;
        let issue = number(arguments.get("issue_number"))?;
        Some(Self { repo, arguments, issue, id, author: Author::default() })
    }
}

impl Intent for Comment<'_> {
    fn kind(&self) -> Kind {
        Kind::Create
    }

    fn subject(&self) -> String {
        match self.id {
            Some(id) => format!("Comment {id} in {}", self.repo),
            None => format!("The new comment on issue {} of {}", self.issue, self.repo),
        }
    }

    fn locator(&self) -> Option<String> {
        Some(self.repo.locator(format_args!("comments/{}", self.id?)))
    }

    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        self.repo.record(host, &format!("/issues/comments/{}", self.id.unwrap_or_default()))
    }

    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        self.author.learn(&record.value);
        // The comment's own path does not name the issue.
        let (home, issue) = record
            .value
            .text("issue_url")
            .and_then(|it| it.rsplit_once("/issues/"))
            .ok_or_else(|| unreadable("a comment"))?;
        self.repo.check_holds(host, home)?;
        comparison.exact("issue", &Value::String(self.issue.to_string()), Some(&issue.into()));
        let mut fields = Fields::new(self.arguments, &record.value, comparison, &["issue_number"]);
        fields.prose("body");
        fields.finish();
        Ok(())
    }

    fn sees_container(&self, host: &mut dyn Host) -> Result<bool, Gap> {
        // An issue that is missing from a repository which the reader sees has no comments.
        Ok(self.repo.lists(host, &format!("issues/{}/comments", self.issue))?
            || (self.repo.lists(host, "issues")? && self.repo.lists(host, "pulls")?))
    }

    fn recent(&self, since: i64, host: &mut dyn Host) -> Result<Option<Vec<Record>>, Gap> {
        let path = format!("/issues/{}/comments?{}", self.issue, updated_since(since));
        match self.repo.list(host, &path, 100, |_| false)? {
            Some(all) => all.into_iter().map(record).collect::<Result<_, _>>().map(Some),
            None if self.sees_container(host)? => Ok(Some(Vec::new())),
            None => Err(self.repo.unseen()),
        }
    }

    fn resembles(&self, record: &Record) -> bool {
        is_same_prose(self.arguments, &record.value, "body")
            && self.author.may_have_written(&record.value)
    }
}
