//! A new page.

use super::{compare_properties, is_related, new_subject, sees_parent, unrelated};
use crate::api::{self, Api};
use crate::arguments::Dialect;
use crate::compare::edit::Edit;
use crate::compare::{Likeness, Sheet, blocks, flat, parent, properties, rich_text};
use crate::id::Id;
use attestor_sdk::intent::{Comparison, Intent, Kind, Record};
use attestor_sdk::json::Value;
use attestor_sdk::{Gap, Host, OtherAction};
use std::time::Duration;

/// How long a query may miss a new row. Notion names no limit.
const QUERY_LAG: Duration = Duration::from_secs(30);

pub struct NewPage {
    api: Api,
    dialect: Dialect,
    arguments: Value,
    id: Option<Id>,
    /// The properties of the other pages that the same call makes.
    siblings: Vec<Value>,
}

impl NewPage {
    pub fn single(api: Api, arguments: Value, id: Option<Id>) -> Self {
        Self { api, dialect: Dialect::Rest, arguments, id, siblings: Vec::new() }
    }

    /// The hosted server's pages, each with the arguments that they share.
    pub fn batch(api: Api, arguments: &Value, output: &Value) -> Option<Vec<Self>> {
        let pages = arguments.get("pages")?.as_array().filter(|it| !it.is_empty())?;
        let mut ids = Vec::new();
        for id in output.items("pages").iter().flat_map(|it| Id::at(it, "id").or(Id::at(it, "url")))
        {
            if !ids.contains(&id) {
                ids.push(id);
            }
        }
        let mut shared = arguments.as_object()?.clone();
        shared.remove("pages");
        let page = |(position, page): (usize, &Value)| {
            let others = pages.iter().enumerate().filter(|it| it.0 != position);
            let properties = |it: &Value| it.get("properties").cloned().unwrap_or(Value::Null);
            Some(Self {
                api,
                dialect: Dialect::Flat,
                arguments: Value::Object(
                    page.as_object()?.clone().into_iter().chain(shared.clone()).collect(),
                ),
                id: ids.get(position).filter(|_| ids.len() == pages.len()).cloned(),
                siblings: others.map(|(_, it)| properties(it)).collect(),
            })
        };
        pages.iter().enumerate().map(page).collect()
    }

    fn properties(&self) -> &Value {
        self.arguments.get("properties").unwrap_or(&Value::Null)
    }

    /// Whether a page that was sent with these properties could have the title of `page`.
    fn is_titled(&self, sent: &Value, page: &Value) -> bool {
        let stored = properties::find(page, "title");
        let mut all = sent.as_object().into_iter().flatten();
        let title = all
            .find(|(key, it)| properties::find(page, key) == stored || it.get("title").is_some());
        let stored = stored.and_then(|it| it.get("title")).unwrap_or(&Value::Null);
        match title.map(|(_, it)| it.get("title").unwrap_or(it)) {
            Some(Value::String(sent)) => flat::of_text(sent, stored) != Likeness::Different,
            Some(sent) => rich_text::plain(sent).trim() == rich_text::plain(stored).trim(),
            None => rich_text::plain(stored).is_empty(),
        }
    }

    /// Rules most of a parent's pages out by their entries in it, which saves a request for each.
    fn may_be_listed_as(&self, block: &Value) -> bool {
        let listed = block.at(&["child_page", "title"]).and_then(Value::as_str);
        let sent = self.properties().as_object().and_then(|it| it.values().next());
        let sent =
            sent.map(|it| rich_text::plain(it.get("title").unwrap_or(it))).unwrap_or_default();
        let mut words = sent.split(|it: char| !it.is_alphanumeric());
        sent.contains(['[', '<', '{', '&', ':'])
            || listed.is_none_or(|listed| words.all(|word| listed.contains(word)))
    }

    fn has_siblings_title(&self, page: &Value) -> bool {
        self.siblings.iter().any(|it| self.is_titled(it, page))
    }

    fn is_a_siblings(&self, page: &Value) -> bool {
        !self.is_titled(self.properties(), page) && self.has_siblings_title(page)
    }

    fn fill(&self, host: &mut dyn Host, sheet: &mut Sheet, page: &Value) -> Result<(), Gap> {
        let (api, arguments) = (self.api, &self.arguments);
        let mut known = vec!["parent", "properties", "icon", "cover", "allow_async"];
        sheet.trash(&Value::Null, page);
        parent::compare(sheet, arguments, page);
        compare_properties(api, host, sheet, self.dialect, (arguments, page))?;
        sheet.members(&["icon", "cover"], arguments, page);
        // A template fills the page in later, so the content is left as a gap.
        let has_template =
            arguments.present("template").or(arguments.present("template_id")).is_some();
        if let Some(id) = Id::at(page, "id").filter(|_| !has_template) {
            if let Some(Value::Array(sent)) = arguments.get("children") {
                known.push("children");
                let stored = api.children(host, &id)?;
                blocks::compare(api, host, sheet, "children", (sent, &stored))?;
            }
            let key = if self.dialect == Dialect::Flat { "content" } else { "markdown" };
            if let Some(content) = arguments.text(key) {
                known.push(key);
                Edit::Whole(content.to_owned()).compare(api, host, sheet, &id, (None, false))?;
            }
        }
        sheet.comparison.only(arguments, &known);
        Ok(())
    }

    fn has_content_not_sent(&self, host: &mut dyn Host, page: &Value) -> Result<bool, Gap> {
        let keys = ["children", "content", "markdown"];
        let is_sent = keys.iter().any(|key| self.arguments.present(key).is_some());
        let id = Id::at(page, "id").filter(|_| !is_sent);
        id.map_or(Ok(false), |id| Ok(!self.api.children(host, &id)?.is_empty()))
    }

    /// A lost page is known by its title. A duplicate must match in everything.
    fn could_have_made(&self, host: &mut dyn Host, page: &Value) -> Result<bool, Gap> {
        match (self.is_titled(self.properties(), page), self.has_siblings_title(page), &self.id) {
            (false, ..) | (true, true, Some(_)) => Ok(false),
            (true, true, None) => Err(not_located("Several pages of the call have one title.")),
            (true, false, None) => Ok(true),
            (true, false, Some(_)) => Ok(Sheet::is_clean(|sheet| self.fill(host, sheet, page))?
                && !self.has_content_not_sent(host, page)?),
        }
    }

    fn recent_rows(
        &self,
        host: &mut dyn Host,
        source: &Id,
        since: i64,
    ) -> Result<Option<Vec<Record>>, Gap> {
        let Some(rows) = self.api.rows(host, source, since)? else {
            return Ok(None);
        };
        // The query may show the row of the last such call only now, and it would pass for this one's.
        let is_fresh = |call: &OtherAction| {
            u128::from(self.api.now.abs_diff(call.ended)) < QUERY_LAG.as_millis()
        };
        if self.id.is_none() && host.same_calls().iter().any(is_fresh) {
            return Err(not_located(
                "The same call was just made, and its row may not be listed yet.",
            ));
        }
        let mut recent = Vec::new();
        for row in rows.into_iter().filter(|row| !self.is_a_siblings(row)).map(api::record) {
            let is_alike = self.could_have_made(host, &row.value)?;
            recent.push(if is_alike { row } else { unrelated(row) });
        }
        Ok(Some(recent))
    }
}

fn not_located(why: &str) -> Gap {
    Gap::new("record_not_located", why)
}

impl Intent for NewPage {
    fn kind(&self) -> Kind {
        Kind::Create
    }

    fn subject(&self) -> String {
        new_subject("page", self.id.as_ref())
    }

    fn locator(&self) -> Option<String> {
        self.id.as_ref().map(Id::to_string)
    }

    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        let page = self.id.as_ref().map_or(Ok(None), |id| self.api.record(host, "pages", id))?;
        if page.as_ref().is_some_and(|page| self.is_a_siblings(&page.value)) {
            return Err(not_located(
                "The tool's answer does not list the pages in the call's order.",
            ));
        }
        Ok(page)
    }

    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        self.fill(host, &mut Sheet::new(comparison), &record.value)
    }

    fn sees_container(&self, host: &mut dyn Host) -> Result<bool, Gap> {
        sees_parent(self.api, host, &self.arguments)
    }

    fn recent(&self, since: i64, host: &mut dyn Host) -> Result<Option<Vec<Record>>, Gap> {
        let parent = match parent::named(&self.arguments) {
            Some(("pages", parent)) => parent,
            Some(("data_sources", source)) => return self.recent_rows(host, &source, since),
            Some(("databases", database)) => {
                let source = self.api.only_source(host, &database)?;
                return source.map_or(Ok(None), |it| self.recent_rows(host, &it, since));
            }
            _ => return Ok(None),
        };
        let mut recent = Vec::new();
        for block in self.api.recent_children(host, &parent, "child_page", since)? {
            let id = Id::parse(&block.id)
                .filter(|id| self.id.as_ref() != Some(id) && self.may_be_listed_as(&block.value));
            let page = id.map_or(Ok(None), |id| self.api.record(host, "pages", &id))?;
            recent.push(match page {
                Some(page) if self.could_have_made(host, &page.value)? => page,
                _ => unrelated(block),
            });
        }
        Ok(Some(recent))
    }

    fn resembles(&self, record: &Record) -> bool {
        is_related(record)
    }

    fn lag(&self) -> Duration {
        match (parent::named(&self.arguments), &self.id) {
            (Some(("data_sources" | "databases", _)), None) => QUERY_LAG,
            _ => Duration::ZERO,
        }
    }
}
