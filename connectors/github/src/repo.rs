//! Reads below `/repos/{owner}/{repo}`.

use crate::fields::{argument, number, time};
use attestor_sdk::built_in::CLOCK_SKEW_MS;
use attestor_sdk::intent::Record;
use attestor_sdk::json::Value;
use attestor_sdk::read::{self, Page, encode, pages};
use attestor_sdk::{Call, Gap, Host, Request, Response, shorten};
use std::fmt;
use std::time::Duration;

/// The later version drops `merge_commit_sha`.
const API_VERSION: &str = "2022-11-28";

/// Leaves room for every attempt within the host's cap on exchanges.
const MAX_PAGES: usize = 20;

/// What GitHub asks for when it names no time.
const RATE_LIMIT_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct Repo<'a> {
    pub owner: &'a str,
    pub name: &'a str,
    now: i64,
}

impl fmt::Display for Repo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", shorten(self.owner, 100), shorten(self.name, 100))
    }
}

impl<'a> Repo<'a> {
    pub fn new(owner: &'a str, name: &'a str, now: i64) -> Self {
        Self { owner, name, now }
    }

    pub fn of_record(repository: &'a Value, now: i64) -> Result<Self, Gap> {
        let names = repository.text("full_name").and_then(|name| name.split_once('/'));
        names
            .map(|(owner, name)| Self { owner, name, now })
            .ok_or_else(|| unreadable("a repository"))
    }

    pub fn of(call: &'a Call) -> Option<Self> {
        let (owner, name) =
            (argument(&call.arguments, "owner")?, argument(&call.arguments, "repo")?);
        Some(Self { owner, name, now: call.now })
    }

    pub fn is_named(&self, full_name: &str) -> bool {
        full_name.eq_ignore_ascii_case(&self.to_string())
    }

    pub fn locator(&self, rest: impl fmt::Display) -> String {
        format!("{}/{rest}", self.to_string().to_lowercase())
    }

    pub fn get(&self, host: &mut dyn Host, path: &str) -> Result<Option<Value>, Gap> {
        Ok(self.exchange(host, path)?.0)
    }

    /// Anything that has a number or an id.
    pub fn record(&self, host: &mut dyn Host, path: &str) -> Result<Option<Record>, Gap> {
        self.get(host, path)?.map(record).transpose()
    }

    /// Whether the reader may list `collection`. To see the repository is not enough, since a
    /// fine-grained token has a right for each kind of record.
    pub fn lists(&self, host: &mut dyn Host, collection: &str) -> Result<bool, Gap> {
        let first = self.get(host, &format!("/{collection}?per_page=1"))?;
        Ok(first.is_some_and(|it| it.as_array().is_some()))
    }

    /// Pages by number, because `Link` holds absolute addresses, up to the page with an item that
    /// `is_last`. `path` ends in `?` or `&`.
    pub fn list(
        &self,
        host: &mut dyn Host,
        path: &str,
        per_page: usize,
        is_last: impl Fn(&Value) -> bool,
    ) -> Result<Option<Vec<Value>>, Gap> {
        pages(format_args!("A list in {self}"), MAX_PAGES, |page| {
            let page = page.unwrap_or(1);
            let (items, has_next) =
                match self.exchange(host, &format!("{path}per_page={per_page}&page={page}"))? {
                    (Some(Value::Array(items)), has_next) => (items, has_next),
                    (None, _) if page == 1 => return Ok(Page::Absent),
                    _ => return Err(unreadable("a list")),
                };
            let is_done = (!has_next && items.len() < per_page) || items.iter().any(&is_last);
            Ok(Page::Items(items, (!is_done).then_some(page + 1)))
        })
    }

    /// Issues or pull requests, newest first, back to `since`.
    pub fn newest(
        &self,
        host: &mut dyn Host,
        path: &str,
        per_page: usize,
        since: i64,
    ) -> Result<Vec<Record>, Gap> {
        let path = format!("{path}state=all&sort=created&direction=desc&");
        let is_older = |it: &Value| time(it, "created_at").is_some_and(|it| it < since);
        let all = self.list(host, &path, per_page, is_older)?.ok_or_else(|| self.unseen())?;
        all.into_iter().map(record).collect()
    }

    pub fn unseen(&self) -> Gap {
        Gap::new("absence_unproven", format!("The reader is not shown to see into {self}."))
    }

    /// GitHub redirects to a transferred issue as it does into a renamed repository. `url` is the
    /// API address of the repository that the record says it is in.
    pub fn check_holds(&self, host: &mut dyn Host, url: &str) -> Result<(), Gap> {
        let home = url.rsplitn(3, '/').nth(2).and_then(|it| url.get(it.len() + 1..));
        let home = home.ok_or_else(|| unreadable("a record of a repository"))?;
        let is_home = self.is_named(home)
            || self.get(host, "")?.is_some_and(|it| {
                it.text("full_name").is_some_and(|it| it.eq_ignore_ascii_case(home))
            });
        let moved = || format!("The record is in {}, not in {self}.", shorten(home, 140));
        is_home.then_some(()).ok_or_else(|| Gap::new("record_moved", moved()))
    }

    /// The branch's ref, with its tip as the id.
    pub fn branch(&self, host: &mut dyn Host, name: &str) -> Result<Option<Record>, Gap> {
        let found = self.get(host, &format!("/git/ref/heads/{}", encode_path(name)))?;
        let of_ref = |value: Value| {
            let id = value
                .at(&["object", "sha"])
                .and_then(Value::as_str)
                .ok_or_else(|| unreadable("a ref"))?
                .into();
            Ok(Record { id, created: None, value })
        };
        found.map(of_ref).transpose()
    }

    pub fn has_branch(&self, host: &mut dyn Host) -> Result<bool, Gap> {
        match self.get(host, "/branches?per_page=1")? {
            Some(Value::Array(first)) => Ok(!first.is_empty()),
            _ => Err(self.unseen()),
        }
    }

    /// For a branch that is not there. A merge often deletes one, so a pull request that has closed since `call` is a gap.
    pub fn shows_no_branch(
        &self,
        host: &mut dyn Host,
        name: &str,
        call: &Call,
    ) -> Result<bool, Gap> {
        if !self.lists(host, "branches")? {
            return Ok(false);
        }
        let name = name.strip_prefix("refs/heads/").unwrap_or(name);
        let path =
            format!("/pulls?state=closed&head={}&", encode(&format!("{}:{name}", self.owner)));
        let since = call.action.at.map(|at| at.saturating_sub(CLOCK_SKEW_MS));
        let took_it = |pull: &Value| {
            pull.at(&["head", "ref"]) == Some(&name.into())
                && time(pull, "closed_at").is_some_and(|it| Some(it) >= since)
        };
        if self.list(host, &path, 100, took_it)?.iter().flatten().any(took_it) {
            let message = format!(
                "Branch {:?} is gone, and may have gone with its pull request.",
                shorten(name, 100)
            );
            return Err(Gap::new("changed_since", message));
        }
        Ok(true)
    }

    pub fn commit(&self, host: &mut dyn Host, sha: &str) -> Result<Value, Gap> {
        let commit = self.get(host, &format!("/git/commits/{}", encode(sha)))?;
        let commit = commit.ok_or_else(|| self.unseen().pending(Duration::from_secs(5)))?;
        if commit.text("message").is_some() { Ok(commit) } else { Err(unreadable("a commit")) }
    }

    /// Whether `commit` is `tip` or one of its ancestors.
    pub fn reaches(&self, host: &mut dyn Host, tip: &str, commit: &str) -> Result<bool, Gap> {
        if tip == commit {
            return Ok(true);
        }
        let path = format!("/compare/{}...{}?per_page=1", encode(commit), encode(tip));
        match self.get(host, &path)?.as_ref().map(|it| it.text("status")) {
            Some(Some("ahead" | "identical")) => Ok(true),
            Some(Some("behind" | "diverged")) | None => Ok(false),
            Some(_) => Err(unreadable("a comparison")),
        }
    }

    fn exchange(&self, host: &mut dyn Host, path: &str) -> Result<(Option<Value>, bool), Gap> {
        let base = format!("/repos/{}/{}", encode(self.owner), encode(self.name));
        exchange(host, &base, path, self.now)
    }
}

/// Reads what is in no repository, such as an account.
pub fn get_outside(host: &mut dyn Host, path: &str, now: i64) -> Result<Option<Value>, Gap> {
    Ok(exchange(host, "", path, now)?.0)
}

/// The reply, and whether it has a next page.
fn exchange(
    host: &mut dyn Host,
    base: &str,
    path: &str,
    now: i64,
) -> Result<(Option<Value>, bool), Gap> {
    let mut request = Request::get(&format!("{base}{path}"))
        .with_header("accept", "application/vnd.github+json")
        .with_header("x-github-api-version", API_VERSION);
    let mut response = read::send(host, request.clone(), now)?;
    // A renamed repository is found by its id.
    if let Some(location) = response.header("location")
        && response.status == 301
        && let Some(rest) = location.strip_prefix("/repositories/")
        && rest.strip_suffix(path).is_some_and(|id| id.parse::<u64>().is_ok())
    {
        request.path = location.to_owned();
        response = read::send(host, request.clone(), now)?;
    }
    if let Some(wait) = rate_limit(&response, now) {
        let message = format!("GitHub's rate limit is used up for {} s.", wait.as_secs());
        return Err(Gap::new("rate_limited", message).pending(wait));
    }
    // A repository with no commit answers so for any ref.
    if response.status == 409 && path.starts_with("/git/ref/") && says(&response, "is empty") {
        return Ok((None, false));
    }
    let has_next = read::next_query(&response).is_some();
    if response.is_not_found_page() {
        let message =
            "The target answered with a web page. For Enterprise, its `url` must end in /api/v3.";
        return Err(Gap::new("unreadable_reply", message));
    }
    Ok((read::answer(&request, &response, now)?, has_next))
}

/// How long a limit lasts that `Retry-After` does not tell of.
fn rate_limit(response: &Response, now: i64) -> Option<Duration> {
    if !matches!(response.status, 403 | 429) || response.header("retry-after").is_some() {
        return None;
    }
    if response.header("x-ratelimit-remaining") != Some("0") {
        return says(response, "rate limit").then_some(RATE_LIMIT_WAIT);
    }
    let reset = response.header("x-ratelimit-reset").and_then(|it| it.parse::<i64>().ok());
    let left = |reset: i64| reset.saturating_sub(now / 1000).max(1).unsigned_abs();
    Some(reset.map(left).map_or(RATE_LIMIT_WAIT, Duration::from_secs))
}

fn says(response: &Response, words: &str) -> bool {
    String::from_utf8_lossy(&response.body).contains(words)
}

pub fn record(value: Value) -> Result<Record, Gap> {
    let id = match number(value.get("number")) {
        Some(number) => format!("#{number}"),
        None => number(value.get("id")).ok_or_else(|| unreadable("a record"))?.to_string(),
    };
    // A review is dated by its submission.
    Ok(Record { id, created: time(&value, "created_at").or(time(&value, "submitted_at")), value })
}

pub fn unreadable(what: &str) -> Gap {
    Gap::new("unreadable_reply", format!("GitHub's reply is not {what}."))
}

pub fn encode_path(path: &str) -> String {
    path.split('/').map(encode).collect::<Vec<_>>().join("/")
}

/// The query for what was updated at or after `since`, which takes in all that was made since.
pub fn updated_since(since: i64) -> String {
    let time = jiff::Timestamp::from_second((since / 1000).max(0)).unwrap_or_default();
    format!("since={}&", encode(&time.to_string()))
}
