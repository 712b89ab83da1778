//! Calls the Web API's read methods.

use attestor_sdk::built_in::Hurried;
use attestor_sdk::json::Value;
use attestor_sdk::read::{self, Page, pages};
use attestor_sdk::{Gap, Host, Method, Request, shorten};
use std::cell::Cell;
use std::time::Duration;

const MAX_PAGES: usize = 20;

/// The strictest limit is one call a minute, which is too long to hold an agent up for.
const MAX_WAIT: Duration = Duration::from_secs(5);
const LATER: Duration = Duration::from_secs(60);

pub type Parameters<'a> = [(&'a str, &'a str)];

pub struct Api {
    now: i64,
    needs_post: Cell<bool>,
}

impl Api {
    pub fn new(now: i64) -> Self {
        Self { now, needs_post: Cell::new(false) }
    }

    /// `None` if Slack knows no such message.
    pub fn call(
        &self,
        host: &mut dyn Host,
        method: &str,
        parameters: &Parameters,
    ) -> Result<Option<Value>, Gap> {
        let pairs = parameters.iter().map(|(name, it)| format!("{name}={}", read::encode(it)));
        let form = pairs.collect::<Vec<_>>().join("&");
        let mut request = Request::get(&format!("/{method}?{form}"));
        if self.needs_post.get() {
            request = Request { method: Method::Post, body: form.into(), ..request }
                .with_header("content-type", "application/x-www-form-urlencoded");
            request.path = format!("/{method}");
        }
        let hurried = &mut Hurried { host, longest_pause: MAX_WAIT };
        let response = read::send(hurried, request.clone(), self.now)?;
        if matches!(response.status, 404 | 405) && !self.needs_post.replace(true) {
            return self.call(host, method, parameters);
        }
        let reply = read::answer(&request, &response, self.now)?;
        match reply.as_ref().map(|it| (it, it.get("ok").and_then(Value::as_bool))) {
            Some((_, Some(true))) => Ok(reply),
            Some((refusal, Some(false))) => gap_in(method, refusal).map_or(Ok(None), Err),
            _ => Err(unreadable(method, "did not answer as Slack does")),
        }
    }

    /// The items under `key`, page after page, until the list ends or one of them `is_enough`.
    pub fn list(
        &self,
        host: &mut dyn Host,
        method: &str,
        parameters: &Parameters,
        key: &str,
        is_enough: impl Fn(&Value) -> bool,
    ) -> Result<Vec<Value>, Gap> {
        let all = pages(method, MAX_PAGES, |cursor: Option<String>| {
            let mut parameters = parameters.to_vec();
            parameters.extend(cursor.as_deref().map(|it| ("cursor", it)));
            let Some(reply) = self.call(host, method, &parameters)? else {
                return Ok(Page::Items(Vec::new(), None));
            };
            let page = reply.get(key).and_then(Value::as_array);
            let page = page.ok_or_else(|| unreadable(method, "gave no list"))?;
            let next = reply.at(&["response_metadata", "next_cursor"]).and_then(Value::as_str);
            let cursor = next.filter(|it| !it.is_empty()).map(str::to_owned);
            let has_more = cursor.is_some() || reply.get("has_more") == Some(&Value::Bool(true));
            let goes_on = has_more && !page.iter().any(&is_enough);
            let next = || cursor.ok_or_else(|| unreadable(method, "has more, but gave no cursor"));
            Ok(Page::Items(page.to_vec(), goes_on.then(next).transpose()?))
        });
        Ok(all?.unwrap_or_default())
    }
}

pub fn unreadable(method: &str, what: &str) -> Gap {
    Gap::new("unreadable_reply", format!("{method} {what}."))
}

fn gap_in(method: &str, refusal: &Value) -> Option<Gap> {
    let error = refusal.text("error").unwrap_or_default();
    let code = match error {
        "thread_not_found" | "message_not_found" => return None,
        "ratelimited" | "rate_limited" => "rate_limited",
        // A private channel is "not found" to those outside it.
        "channel_not_found"
        | "not_in_channel"
        | "missing_scope"
        | "no_permission"
        | "access_denied"
        | "not_authed"
        | "invalid_auth"
        | "token_expired"
        | "token_revoked"
        | "account_inactive"
        | "not_allowed_token_type" => "access_denied",
        _ => "target_error",
    };
    let needs = refusal.text("needed").map(|it| format!(": it needs {}", shorten(it, 100)));
    let message =
        format!("{method} answered `{}`{}.", shorten(error, 60), needs.unwrap_or_default());
    Some(Gap::new(code, message).pending(LATER))
}
