//! A new comment.

use super::{is_related, unrelated};
use crate::api::{self, Api, not_shared};
use crate::compare::{Likeness, Sheet, parent, rich_text};
use crate::id::Id;
use attestor_sdk::intent::{Comparison, Intent, Kind, Record};
use attestor_sdk::json::Value;
use attestor_sdk::{Gap, Host};

pub struct Comment {
    api: Api,
    arguments: Value,
    id: Option<Id>,
}

impl Comment {
    pub fn new(api: Api, arguments: Value, id: Option<Id>) -> Self {
        Self { api, arguments, id }
    }

    /// The parent's open comments. `None` for a reply, which names only its discussion.
    fn neighbours(&self, host: &mut dyn Host) -> Result<Option<Vec<Value>>, Gap> {
        let list = |(_, id): (_, Id)| {
            self.api.list(host, &format!("comments?block_id={id}"))?.ok_or_else(|| not_shared(&id))
        };
        parent::named(&self.arguments).map(list).transpose()
    }
}

impl Intent for Comment {
    fn kind(&self) -> Kind {
        Kind::Create
    }

    fn subject(&self) -> String {
        self.id.as_ref().map_or("The new comment".to_owned(), |id| format!("The new comment {id}"))
    }

    fn locator(&self) -> Option<String> {
        self.id.as_ref().map(Id::to_string)
    }

    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        let comment = self.id.as_ref().map(|id| self.api.get(host, &format!("comments/{id}")));
        match comment.transpose()?.flatten() {
            Some(it) if it.get("parent").is_none() => {
                Err(Gap::new("unreadable_reply", "Notion shows only the comment's id."))
            }
            comment => Ok(comment.map(api::record)),
        }
    }

    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        _: &mut dyn Host,
    ) -> Result<(), Gap> {
        comparison.only(&self.arguments, &["parent", "rich_text", "discussion_id"]);
        let sheet = &mut Sheet::new(comparison);
        parent::compare(sheet, &self.arguments, &record.value);
        sheet.members(&["rich_text", "discussion_id"], &self.arguments, &record.value);
        Ok(())
    }

    fn sees_container(&self, host: &mut dyn Host) -> Result<bool, Gap> {
        Ok(self.neighbours(host)?.is_some())
    }

    fn recent(&self, _: i64, host: &mut dyn Host) -> Result<Option<Vec<Record>>, Gap> {
        let Some(sent) = self.arguments.get("rich_text") else {
            return Ok(None);
        };
        let named = self.read(host)?;
        // A lost comment is known by its words. A duplicate must match in everything, and in its author.
        let is_alike = |it: &Value| {
            let stored = it.get("rich_text").unwrap_or(&Value::Null);
            named.as_ref().map_or_else(
                || rich_text::plain(sent).trim() == rich_text::plain(stored).trim(),
                |named| {
                    named.value.at(&["created_by", "id"]) == it.at(&["created_by", "id"])
                        && rich_text::compare(sent, stored) == Likeness::Same
                },
            )
        };
        let sort = |it: Record| if is_alike(&it.value) { it } else { unrelated(it) };
        Ok(self.neighbours(host)?.map(|all| all.into_iter().map(api::record).map(sort).collect()))
    }

    fn resembles(&self, record: &Record) -> bool {
        is_related(record)
    }
}
