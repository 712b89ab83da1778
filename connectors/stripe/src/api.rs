//! Reads records and lists from Stripe.

use crate::account;
use attestor_sdk::intent::Record;
use attestor_sdk::json::Value;
use attestor_sdk::read::{self, Page, encode, pages};
use attestor_sdk::{Gap, Host, Request, shorten};

/// Records take the shape of the version that reads them, whichever one wrote them.
const VERSION: &str = "2025-02-24.acacia";

/// A read-back may go through a list several times, all within the host's cap on exchanges.
const MAX_PAGES: usize = 20;

#[derive(Clone, Copy)]
pub struct Api {
    pub now: i64,
}

impl Api {
    /// `None` if Stripe has nothing there.
    pub fn get(self, host: &mut dyn Host, path: &str) -> Result<Option<Value>, Gap> {
        let request = Request::get(path).with_header("stripe-version", VERSION);
        let response = read::send(host, request.clone(), self.now)?;
        let value = read::answer(&request, &response, self.now)?;
        let is_live = match &value {
            Some(value) => value.get("livemode") == Some(&Value::Bool(true)),
            None => String::from_utf8_lossy(&response.body).contains("exists in live mode"),
        };
        if is_live {
            return Err(account::live_mode(&format!("{} is", shorten(path, 200))));
        }
        Ok(value)
    }

    /// Every page. `path` ends in `?` or `&`.
    pub fn list(self, host: &mut dyn Host, path: &str) -> Result<Vec<Value>, Gap> {
        let label = shorten(path.trim_end_matches(['?', '&']), 200);
        let unreadable = || Gap::new("unreadable_reply", format!("{label} is not a whole list."));
        let all = pages(&label, MAX_PAGES, |cursor: Option<String>| {
            let cursor = cursor.unwrap_or_default();
            let page = self.get(host, &format!("{path}limit=100{cursor}"))?.ok_or_else(|| {
                Gap::new("absence_unproven", format!("The reader does not see {label}."))
            })?;
            let data = page.get("data").and_then(Value::as_array).ok_or_else(unreadable)?;
            let has_more = page.get("has_more").and_then(Value::as_bool).ok_or_else(unreadable)?;
            let last = || data.last().and_then(|last| last.text("id")).ok_or_else(unreadable);
            let next = has_more
                .then(last)
                .transpose()?
                .map(|id| format!("&starting_after={}", encode(id)));
            Ok(Page::Items(data.to_vec(), next))
        });
        Ok(all?.unwrap_or_default())
    }
}

pub fn number(value: &Value, key: &str) -> Option<u64> {
    value.get(key)?.as_u64()
}

/// A reference is an id, or the record itself.
pub fn reference(value: &Value) -> Option<&str> {
    value.as_str().or_else(|| value.text("id"))
}

pub fn record(value: Value) -> Option<Record> {
    // A test clock dates its records by a time that the user chose.
    let seconds = number(&value, "created")
        .or_else(|| number(&value, "date"))
        .filter(|_| value.present("test_clock").is_none());
    let created = seconds.and_then(|it| i64::try_from(it).ok()?.checked_mul(1000));
    Some(Record { id: value.text("id")?.to_owned(), created, value })
}
