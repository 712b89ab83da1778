//! A new comment.

use super::{is_related, new_subject, unrelated};
use crate::api::{self, Api, not_shared};
use crate::compare::markdown::{Document, letters};
use crate::compare::{Likeness, Sheet, comment, parent, rich_text};
use crate::id::Id;
use attestor_sdk::built_in::is_empty;
use attestor_sdk::intent::{Comparison, Intent, Kind, Record};
use attestor_sdk::json::Value;
use attestor_sdk::{Gap, Host};

const SELECTION: &str = "selection_with_ellipsis";
const REPLY_TO: &str = "reply_to_comment_id";

pub struct Comment {
    api: Api,
    /// With `parent` or `discussion_id` as the REST API takes them.
    arguments: Value,
    id: Option<Id>,
    /// The page that a hosted call names.
    page: Option<Id>,
}

impl Comment {
    pub fn new(api: Api, arguments: Value, id: Option<Id>) -> Self {
        Self { api, arguments, id, page: None }
    }

    pub fn hosted(api: Api, arguments: &Value, output: &Value) -> Option<Self> {
        let mut members = arguments.as_object()?.clone();
        // Some clients fill in the arguments that they do not use with empty values.
        members.retain(|_, value| !is_empty(value));
        members.get("rich_text").or(members.get("markdown"))?;
        let page = members.remove("page_id")?;
        if !["discussion_id", SELECTION, REPLY_TO].iter().any(|&key| members.contains_key(key)) {
            members.insert("parent".to_owned(), Value::object([("page_id", page.clone())]));
        }
        let id = Id::in_answer(output, &["comment_id", "id"]);
        let page = Some(Id::parse(page.as_str()?)?);
        Some(Self { api, arguments: Value::Object(members), id, page })
    }

    /// The parent's open comments. `None` if the call names no parent, as a reply does not.
    fn neighbours(&self, host: &mut dyn Host) -> Result<Option<Vec<Value>>, Gap> {
        parent::named(&self.arguments).map(|(_, id)| self.api.comments(host, &id)).transpose()
    }

    fn has_words_of(&self, comment: &Value) -> bool {
        let stored = rich_text::plain(comment.get("rich_text").unwrap_or(&Value::Null));
        match (self.arguments.get("rich_text"), self.arguments.text("markdown")) {
            (Some(sent), _) => rich_text::plain(sent).trim() == stored.trim(),
            (None, Some(sent)) => Document::parse(sent).letters() == letters(&stored),
            (None, None) => false,
        }
    }

    fn has_text_of(&self, comment: &Value) -> bool {
        let fill = |sheet: &mut Sheet| {
            comment::compare_text(sheet, &self.arguments, comment);
            Ok(())
        };
        Sheet::is_clean(fill) == Ok(true)
    }

    /// The hosted server's ways to say where a comment goes.
    fn compare_place(
        &self,
        host: &mut dyn Host,
        sheet: &mut Sheet,
        stored: &Value,
    ) -> Result<(), Gap> {
        if let Some(sent) = self.arguments.present(SELECTION) {
            let place = self.page.as_ref().zip(sent.as_str());
            let likeness = place.map(|place| comment::anchor(self.api, host, place, stored));
            let likeness = likeness.transpose()?.unwrap_or(Likeness::UNKNOWN_FORM);
            sheet.field(SELECTION, sent, stored.get("parent"), likeness);
        }
        if self.arguments.present(REPLY_TO).is_some() {
            let Some(id) = Id::at(&self.arguments, REPLY_TO) else {
                sheet.unsure(REPLY_TO, "it is not an id");
                return Ok(());
            };
            let first = self.api.comment(host, &id)?.ok_or_else(|| not_shared(&id))?;
            sheet.members(&["discussion_id"], &first.value, stored);
        }
        Ok(())
    }
}

impl Intent for Comment {
    fn kind(&self) -> Kind {
        Kind::Create
    }

    fn subject(&self) -> String {
        new_subject("comment", self.id.as_ref())
    }

    fn locator(&self) -> Option<String> {
        self.id.as_ref().map(Id::to_string)
    }

    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        self.id.as_ref().map_or(Ok(None), |id| self.api.comment(host, id))
    }

    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        let known = ["parent", "rich_text", "markdown", "discussion_id", SELECTION, REPLY_TO];
        comparison.only(&self.arguments, &known);
        let sheet = &mut Sheet::new(comparison);
        parent::compare(sheet, &self.arguments, &record.value);
        comment::compare_text(sheet, &self.arguments, &record.value);
        sheet.members(&["discussion_id"], &self.arguments, &record.value);
        self.compare_place(host, sheet, &record.value)
    }

    fn sees_container(&self, host: &mut dyn Host) -> Result<bool, Gap> {
        // The id in the hosted server's answer is undocumented, and may be the discussion's.
        let is_named =
            |comment: &Value| self.id.is_some() && Id::at(comment, "discussion_id") == self.id;
        Ok(self.neighbours(host)?.is_some_and(|all| !all.iter().any(is_named)))
    }

    fn recent(&self, _: i64, host: &mut dyn Host) -> Result<Option<Vec<Record>>, Gap> {
        if self.arguments.get("rich_text").or(self.arguments.get("markdown")).is_none() {
            return Ok(None);
        }
        let named = self.read(host)?;
        // A lost comment is known by its words. A duplicate must match in everything, and in its author.
        let is_alike = |it: &Value| match &named {
            None => self.has_words_of(it),
            Some(named) => {
                named.value.at(&["created_by", "id"]) == it.at(&["created_by", "id"])
                    && self.has_text_of(it)
            }
        };
        let sort = |it: Record| if is_alike(&it.value) { it } else { unrelated(it) };
        Ok(self.neighbours(host)?.map(|all| all.into_iter().map(api::record).map(sort).collect()))
    }

    fn resembles(&self, record: &Record) -> bool {
        is_related(record)
    }
}
