//! A new comment on an issue, or a reply in a review's thread.

use crate::fields::{Fields, argument, is_same_prose, number, pull_number};
use crate::output;
use crate::repo::{Repo, record, unreadable, updated_since};
use crate::writer::Author;
use attestor_sdk::intent::{Comparison, Intent, Kind, Record};
use attestor_sdk::json::Value;
use attestor_sdk::{Call, Gap, Host};

pub struct Comment<'a> {
    repo: Repo<'a>,
    arguments: &'a Value,
    issue: u64,
    /// The review comment that it replies to.
    parent: Option<u64>,
    id: Option<u64>,
    author: Author,
}

impl<'a> Comment<'a> {
    pub fn new(repo: Repo<'a>, call: &'a Call) -> Option<Self> {
        Self::on(repo, call, number(call.arguments.get("issue_number"))?, None)
    }

    pub fn reply(repo: Repo<'a>, call: &'a Call) -> Option<Self> {
        let parent = number(call.arguments.get("commentId"))?;
        Self::on(repo, call, pull_number(&call.arguments)?, Some(parent))
    }

    /// `None` for a reaction alone, whose answer holds the reaction's id.
    fn on(repo: Repo<'a>, call: &'a Call, issue: u64, parent: Option<u64>) -> Option<Self> {
        let (arguments, id) = (&call.arguments, output::id(call));
        argument(arguments, "body")?;
        Some(Self { repo, arguments, issue, parent, id, author: Author::default() })
    }

    fn collection(&self) -> &'static str {
        if self.parent.is_some() { "pulls" } else { "issues" }
    }

    /// Every reply points to the first comment of its thread, and `parent` may be a later one.
    fn compare_thread(
        &self,
        parent: u64,
        fields: &mut Fields,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        let Some(sent) = fields.take("commentId", Some) else { return Ok(()) };
        let stored = fields.record.get("in_reply_to_id");
        let mut first = Some(parent);
        if number(stored) != first {
            let parent = self.repo.get(host, &format!("/pulls/comments/{parent}"))?;
            first = parent.and_then(|it| number(it.get("in_reply_to_id"))).or(first);
        }
        fields.comparison.field("commentId", sent, stored, number(stored) == first);
        Ok(())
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
        // The two kinds are numbered apart.
        let kind = if self.parent.is_some() { "review-comments" } else { "comments" };
        Some(self.repo.locator(format_args!("{kind}/{}", self.id?)))
    }

    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        let path = format!("/{}/comments/{}", self.collection(), self.id.unwrap_or_default());
        self.repo.record(host, &path)
    }

    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        self.author.learn(&record.value);
        let (link, key) = match self.parent {
            Some(_) => ("pull_request_url", "pullNumber"),
            None => ("issue_url", "issue_number"),
        };
        // The comment's own path does not name the issue.
        let (home, issue) = record
            .value
            .text(link)
            .and_then(|it| it.rsplit_once(&format!("/{}/", self.collection())))
            .ok_or_else(|| unreadable("a comment"))?;
        self.repo.check_holds(host, home)?;
        comparison.exact("issue", &Value::String(self.issue.to_string()), Some(&issue.into()));
        let mut fields = Fields::new(self.arguments, &record.value, comparison, &[key]);
        if let Some(parent) = self.parent {
            self.compare_thread(parent, &mut fields, host)?;
        }
        fields.prose("body");
        fields.finish();
        Ok(())
    }

    fn sees_container(&self, host: &mut dyn Host) -> Result<bool, Gap> {
        // An issue that is missing from a repository which the reader sees has no comments.
        Ok(self.repo.lists(host, &format!("{}/{}/comments", self.collection(), self.issue))?
            || (self.repo.lists(host, "issues")? && self.repo.lists(host, "pulls")?))
    }

    fn recent(&self, since: i64, host: &mut dyn Host) -> Result<Option<Vec<Record>>, Gap> {
        let path =
            format!("/{}/{}/comments?{}", self.collection(), self.issue, updated_since(since));
        match self.repo.list(host, &path, 100, |_| false)? {
            Some(all) => all.into_iter().map(record).collect::<Result<_, _>>().map(Some),
            None if self.sees_container(host)? => Ok(Some(Vec::new())),
            None => Err(self.repo.unseen()),
        }
    }

    fn resembles(&self, record: &Record) -> bool {
        is_same_prose(self.arguments, &record.value, "body")
            && number(record.value.get("in_reply_to_id")) == self.parent
            && self.author.may_have_written(&record.value)
    }
}
