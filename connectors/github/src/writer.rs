//! The account that the server writes as. No argument names it, and the reader may be another.

use crate::fields::is_same_name;
use crate::repo;
use attestor_sdk::json::{FieldError, Value};
use attestor_sdk::{Call, Gap, Host, Settings};
use std::cell::OnceCell;

pub const KEY: &str = "writer";

pub fn setting(settings: &Settings) -> Result<Option<&str>, FieldError> {
    Ok(settings.rule()?.text(KEY)?.or(settings.target()?.text(KEY)?))
}

pub fn author(record: &Value) -> Option<&str> {
    record.at(&["user", "login"])?.as_str()
}

/// `why` starts the sentence.
pub fn unknown(why: &str) -> Gap {
    Gap::new(
        "writer_unknown",
        format!("{why}, and `with.writer` does not name the tool's account."),
    )
}

/// Who wrote the record that was read back. The same words from someone else are no duplicate.
#[derive(Default)]
pub struct Author(OnceCell<Option<Value>>);

impl Author {
    pub fn learn(&self, record: &Value) {
        self.0.get_or_init(|| record.at(&["user", "login"]).cloned());
    }

    pub fn may_have_written(&self, record: &Value) -> bool {
        self.0.get().is_none_or(|it| it.as_ref() == record.at(&["user", "login"]))
    }
}

pub struct Writer<'a> {
    pub named: Option<&'a str>,
    reader: OnceCell<Option<String>>,
    now: i64,
}

impl<'a> Writer<'a> {
    pub fn of(call: &'a Call) -> Self {
        let named = setting(&call.settings).ok().flatten();
        Self { named, reader: OnceCell::new(), now: call.now }
    }

    /// The reader's own login. An app's token has none.
    pub fn reader(&self, host: &mut dyn Host) -> Result<Option<&str>, Gap> {
        if let Some(known) = self.reader.get() {
            return Ok(known.as_deref());
        }
        let user = match repo::get_outside(host, "/user", self.now) {
            Err(gap) if gap.code == "access_denied" => None,
            reply => reply?,
        };
        Ok(self.reader.get_or_init(|| Some(user?.text("login")?.to_owned())).as_deref())
    }

    /// The named account, or else the reader's. That guess may find a write, but never shows one missing.
    pub fn login(&self, host: &mut dyn Host) -> Result<Option<&str>, Gap> {
        if self.named.is_some() { Ok(self.named) } else { self.reader(host) }
    }

    /// Call [`login`](Self::login) first.
    pub fn wrote(&self, record: &Value) -> bool {
        let login = self.named.or_else(|| self.reader.get()?.as_deref());
        login.zip(author(record)).is_some_and(|(login, author)| is_same_name(login, author))
    }

    /// A pending review is shown only to its author.
    pub fn check_is_reader(&self, host: &mut dyn Host) -> Result<(), Gap> {
        let why = "Only its author is shown a pending review";
        let named = self.named.ok_or_else(|| unknown(why))?;
        let is_reader = self.reader(host)?.is_some_and(|reader| is_same_name(reader, named));
        let other = || format!("{why}, and the reader is not shown to be {named}.");
        is_reader.then_some(()).ok_or_else(|| Gap::new("absence_unproven", other()))
    }
}
