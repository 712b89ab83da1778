//! A review that a call starts, submits, or makes in one step.

use crate::fields::{Fields, PULL_NUMBER, argument, is_same_prose, not_comparable};
use crate::repo::{Repo, unreadable};
use crate::reviews::{Reviews, is_pending};
use crate::writer::Author;
use crate::{output, place, writer};
use attestor_sdk::built_in::CLOCK_SKEW_MS;
use attestor_sdk::intent::{Comparison, Intent, Kind, Record};
use attestor_sdk::json::Value;
use attestor_sdk::{Call, Gap, Host};

const PENDING: &str = "PENDING";

pub struct Review<'a> {
    reviews: Reviews<'a>,
    call: &'a Call,
    state: &'static str,
    /// Submitting keeps the pending review's body, unless it gives another.
    keeps_body: bool,
    /// Only the older server names the review.
    id: Option<u64>,
    author: Author,
}

impl<'a> Review<'a> {
    pub fn create(repo: Repo<'a>, call: &'a Call) -> Option<Self> {
        let state = match call.arguments.present("event").map_or(Some(""), Value::as_str)? {
            "" => PENDING,
            "APPROVE" => "APPROVED",
            "COMMENT" => "COMMENTED",
            "REQUEST_CHANGES" => "CHANGES_REQUESTED",
            _ => return None,
        };
        let (reviews, id) = (Reviews::of(repo, call)?, output::id(call));
        Some(Self { reviews, call, state, keeps_body: false, id, author: Author::default() })
    }

    pub fn submit(repo: Repo<'a>, call: &'a Call) -> Option<Self> {
        let keeps_body = argument(&call.arguments, "body").is_none();
        Self::create(repo, call)
            .filter(|it| it.state != PENDING)
            .map(|it| Self { keeps_body, ..it })
    }

    fn has_body(&self) -> bool {
        self.call.arguments.text("body").is_some_and(|body| !body.trim().is_empty())
    }

    /// Whoever wrote it. Without a body, only the state tells it from another.
    fn is_like(&self, review: &Record) -> bool {
        let is_same_body = is_same_prose(&self.call.arguments, &review.value, "body");
        let is_same_state = review.value.text("state") == Some(self.state);
        match self.state {
            PENDING => is_same_state,
            _ if self.has_body() => is_same_body,
            _ => is_same_state && (is_same_body || self.keeps_body),
        }
    }

    fn compare_comments(
        &self,
        review: &Record,
        fields: &mut Fields,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        let Some(sent) = fields.take("comments", Value::as_array).filter(|it| !it.is_empty())
        else {
            return Ok(());
        };
        let mut stored = self.reviews.comments_of(review, host)?;
        for (index, comment) in sent.iter().enumerate() {
            let name = format!("comment {}", index + 1);
            fields.comparison.only(comment, &["body", "path", "line", "position"]);
            // Each stored comment answers for one that was sent.
            let found = stored.iter().position(|it| place::may_be(comment, &it.value));
            match found.map(|index| stored.swap_remove(index)) {
                Some(found) => place::confirm(&name, comment, &found.value, fields.comparison),
                None => fields.comparison.field(&name, comment, None, false),
            }
        }
        Ok(())
    }
}

impl Intent for Review<'_> {
    fn kind(&self) -> Kind {
        Kind::Create
    }

    fn subject(&self) -> String {
        self.reviews.subject(&self.id.map_or("The new review".into(), |id| format!("Review {id}")))
    }

    fn locator(&self) -> Option<String> {
        Some(self.reviews.repo.locator(format_args!("reviews/{}", self.id?)))
    }

    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        self.reviews.one(self.id.unwrap_or_default(), host)
    }

    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        let review = &record.value;
        self.author.learn(review);
        if let Some(named) = self.reviews.writer.named {
            let (stored, is_same) =
                (review.at(&["user", "login"]), self.reviews.writer.wrote(review));
            comparison.field("author", &named.into(), stored, is_same);
        }
        match review.text("state").ok_or_else(|| unreadable("a review"))? {
            "DISMISSED" => comparison.gap(not_comparable("The review has been dismissed since.")),
            state => comparison.exact("state", &self.state.into(), Some(&state.into())),
        }
        let known = [&PULL_NUMBER[..], &["method", "event"]].concat();
        let mut fields = Fields::new(&self.call.arguments, review, comparison, &known);
        if fields.take_text("body").is_some() {
            fields.prose("body");
        }
        for key in ["commitID", "commit_id"] {
            fields.commit(key, review.get("commit_id"));
        }
        fields.take("threadId", |it| it.as_str().filter(|id| id.is_empty()));
        self.compare_comments(record, &mut fields, host)?;
        fields.finish();
        Ok(())
    }

    fn sees_container(&self, host: &mut dyn Host) -> Result<bool, Gap> {
        if !self.reviews.are_seen(host)? {
            return Ok(false);
        }
        let writer = &self.reviews.writer;
        let since = self.call.action.at.map(|at| at.saturating_sub(CLOCK_SKEW_MS));
        let may_be_it =
            |it: &Record| it.created >= since && self.is_like(it) && !writer.wrote(&it.value);
        if self.state == PENDING {
            writer.check_is_reader(host)?;
        } else if self.id.is_none() && self.reviews.all(host)?.iter().any(may_be_it) {
            return Err(writer::unknown("A review like it is there from another than the reader"));
        }
        Ok(true)
    }

    /// To submit a review makes a new record of it, so a pending one is not listed beforehand.
    fn recent(&self, _: i64, host: &mut dyn Host) -> Result<Option<Vec<Record>>, Gap> {
        let mut all = self.reviews.all(host)?;
        all.retain(|review| self.state == PENDING || !is_pending(review));
        Ok(Some(all))
    }

    fn resembles(&self, record: &Record) -> bool {
        self.is_like(record)
            && match self.id {
                Some(_) => self.author.may_have_written(&record.value),
                None => self.reviews.writer.wrote(&record.value),
            }
    }

    /// Reviews without a body may differ in their comments, and each reply makes one.
    fn minds_duplicates(&self) -> bool {
        self.has_body()
    }
}
