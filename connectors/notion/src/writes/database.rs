//! The hosted server's new database, and its change to a data source.

use super::{is_related, new_subject, sees_parent, unrelated};
use crate::api::{Api, is_trashed};
use crate::compare::markdown::letters;
use crate::compare::{Likeness, Sheet, flat, parent, rich_text, schema, shape};
use crate::ddl;
use crate::id::Id;
use attestor_sdk::built_in::is_empty;
use attestor_sdk::intent::{Comparison, Intent, Kind, Record};
use attestor_sdk::json::Value;
use attestor_sdk::{Gap, Host};

/// A database and its data source each have these, and the tools do not say which they set.
const SHARED: [&str; 3] = ["title", "description", "is_inline"];

pub struct Database {
    api: Api,
    kind: Kind,
    arguments: Value,
    /// Of the data source.
    id: Option<Id>,
}

impl Database {
    pub fn create(api: Api, arguments: Value, output: &Value) -> Self {
        let answer = output.text("result").or(output.as_str()).unwrap_or_default();
        let tag = answer.find("<data-source ").and_then(|start| answer.get(start..));
        let id = tag.and_then(|tag| Id::in_tag(tag, "data-source"));
        Self { api, kind: Kind::Create, arguments, id }
    }

    pub fn update(api: Api, arguments: Value) -> Option<Self> {
        let id = Some(Id::at(&arguments, "data_source_id")?);
        Some(Self { api, kind: Kind::Update, arguments, id })
    }

    fn only_source(&self, host: &mut dyn Host, database: &Id) -> Result<Record, Gap> {
        let record = self.api.shared(host, "databases", database)?;
        let id = match record.value.items("data_sources") {
            [source] => Id::at(source, "id"),
            _ => None,
        };
        let message = format!("Database {database} does not have just one data source.");
        self.api.shared(host, "data_sources", &id.ok_or(Gap::new("record_not_located", message))?)
    }

    fn compare_columns(&self, sheet: &mut Sheet, key: &str, source: &Value) {
        // Older calls give the properties as the REST API does.
        schema::properties(sheet, self.arguments.present("properties"), source);
        let Some(sql) = self.arguments.present(key).filter(|sql| !is_empty(sql)) else {
            return;
        };
        let columns = ddl::parse(sql.as_str().unwrap_or_default());
        if columns.is_partial {
            sheet.unsure(key, "the connector does not understand all of the SQL");
        }
        schema::properties(sheet, Some(&Value::Object(columns.properties)), source);
    }
}

fn member(key: &str, sent: &Value, owner: &Value) -> Likeness {
    match (sent.as_str(), owner.get(key)) {
        (Some(sent), Some(stored)) => flat::of_text(sent, stored),
        _ => shape::member(key, sent, owner),
    }
}

impl Intent for Database {
    fn kind(&self) -> Kind {
        self.kind
    }

    fn subject(&self) -> String {
        match (self.kind, &self.id) {
            (Kind::Update, Some(id)) => format!("Data source {id}"),
            (_, id) => new_subject("data source", id.as_ref()),
        }
    }

    fn locator(&self) -> Option<String> {
        self.id.as_ref().map(Id::to_string)
    }

    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        let Some(id) = &self.id else {
            return Ok(None);
        };
        match self.api.record(host, "data_sources", id)? {
            // Agents often give the database's id in its place.
            None if self.kind == Kind::Update => self.only_source(host, id).map(Some),
            source => Ok(source),
        }
    }

    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        let (arguments, source) = (&self.arguments, &record.value);
        let own @ [sql, _] = match self.kind {
            Kind::Create => ["schema", "parent"],
            _ => ["statements", "data_source_id"],
        };
        comparison.only(arguments, &[&own[..], &SHARED, &["properties", "in_trash"]].concat());
        let database = source.get("parent").and_then(|parent| Id::at(parent, "database_id"));
        let database = database.map(|id| self.api.shared(host, "databases", &id)).transpose()?;
        let database = database.as_ref().map_or(source, |database| &database.value);
        let sheet = &mut Sheet::new(comparison);
        sheet.trash(arguments, if is_trashed(database) { database } else { source });
        parent::compare(sheet, arguments, database);
        let is_only_source = database.items("data_sources").len() == 1;
        for (key, sent) in SHARED.iter().filter_map(|&key| Some((key, arguments.present(key)?))) {
            let [own, outer] = [source, database].map(|owner| (member(key, sent, owner), owner));
            let (likeness, owner) = if outer.0 < own.0 && is_only_source { outer } else { own };
            sheet.field(key, sent, owner.get(key), likeness);
        }
        self.compare_columns(sheet, sql, source);
        Ok(())
    }

    fn sees_container(&self, host: &mut dyn Host) -> Result<bool, Gap> {
        sees_parent(self.api, host, &self.arguments)
    }

    /// A lost database is known by its title.
    fn recent(&self, since: i64, host: &mut dyn Host) -> Result<Option<Vec<Record>>, Gap> {
        let Some(("pages", parent)) = parent::named(&self.arguments) else {
            return Ok(None);
        };
        let title = |title: &Value| letters(&rich_text::plain(title));
        let sent = self.arguments.present("title").map(title);
        let blocks = self.api.recent_children(host, &parent, "child_database", since)?;
        let source = |block: Record| {
            let listed = block.value.at(&["child_database", "title"]).map(title);
            match Id::parse(&block.id).filter(|_| sent.is_none() || sent == listed) {
                Some(id) => self.only_source(host, &id),
                None => Ok(unrelated(block)),
            }
        };
        blocks.into_iter().map(source).collect::<Result<_, _>>().map(Some)
    }

    fn resembles(&self, record: &Record) -> bool {
        is_related(record)
    }
}
