//! A change to a page: its properties, pictures, place, content, or whether it is in the trash.

use super::compare_properties;
use crate::api::Api;
use crate::arguments::Dialect;
use crate::compare::edit::Edit;
use crate::compare::{Sheet, children, parent};
use crate::id::Id;
use attestor_sdk::built_in::is_empty;
use attestor_sdk::intent::{Comparison, Intent, Kind, Record};
use attestor_sdk::json::Value;
use attestor_sdk::{Gap, Host};

/// The members that are stored under their own names.
const PLAIN: &[&str] = &["icon", "cover", "is_locked", "is_archived"];

fn may_delete(arguments: &Value) -> bool {
    arguments.present("allow_deleting_content").is_some_and(|flag| *flag != Value::Bool(false))
}

pub struct PageChange {
    api: Api,
    dialect: Dialect,
    id: Id,
    /// The arguments that set something on the page itself.
    settings: Value,
    /// The arguments that are not read back.
    unread: Value,
    edit: Option<Edit>,
    original: Option<String>,
    /// The edit is allowed to delete child pages.
    may_delete: bool,
}

impl PageChange {
    /// `settings` are the arguments to compare, and `taken` those that need no more attention.
    fn new(api: Api, arguments: &Value, settings: &[&str], taken: &[&str]) -> Option<Self> {
        let is_taken =
            |key: &str| ["page_id", "allow_async"].contains(&key) || taken.contains(&key);
        let members = arguments.as_object()?.clone().into_iter().filter(|(key, _)| !is_taken(key));
        let (settings, unread) = members.partition(|(key, _)| settings.contains(&key.as_str()));
        Some(Self {
            api,
            dialect: Dialect::Rest,
            id: Id::at(arguments, "page_id")?,
            settings: Value::Object(settings),
            unread: Value::Object(unread),
            edit: None,
            original: None,
            may_delete: may_delete(arguments),
        })
    }

    pub fn patch(api: Api, arguments: Value) -> Option<Self> {
        Self::new(api, &arguments, &[PLAIN, &["properties", "in_trash", "archived"]].concat(), &[])
    }

    pub fn movement(api: Api, arguments: Value) -> Option<Self> {
        arguments.get("parent")?;
        Self::new(api, &arguments, &["parent"], &[])
    }

    pub fn markdown(api: Api, arguments: Value) -> Option<Self> {
        let command = arguments.text("type")?;
        let details = arguments.get(command)?;
        let (edit, taken) = Edit::parse(command, details)?;
        let mut change = Self::new(api, &arguments, &[], &["type", command, "Notion-Version"])?;
        if let Value::Object(unread) = &mut change.unread {
            let details = details.as_object()?.clone().into_iter();
            unread.extend(details.filter(|(key, _)| !taken.contains(&key.as_str())));
        }
        Some(Self { edit: Some(edit), may_delete: may_delete(details), ..change })
    }

    /// The hosted server's one tool for all of these.
    pub fn command(api: Api, arguments: Value) -> Option<Self> {
        let (edit, mut taken, settings): (_, _, &[&str]) = match arguments.text("command")? {
            "update_properties" => (None, vec!["allow_deleting_content"], &["properties"]),
            command => {
                let (edit, taken) = Edit::parse(command, &arguments)?;
                (Some(edit), taken, &[])
            }
        };
        // The tool takes a request for the trash, does nothing, and reports a success.
        let settings = &[settings, &["icon", "cover", "in_trash", "archived"]].concat();
        // Some clients fill in the other commands' arguments with empty values.
        let empty = arguments.as_object()?.iter().filter(|(_, it)| is_empty(it));
        taken.push("command");
        let taken: Vec<&str> =
            empty.map(|(key, _)| key.as_str()).chain(taken.iter().copied()).collect();
        Some(Self { dialect: Dialect::Flat, edit, ..Self::new(api, &arguments, settings, &taken)? })
    }

    /// The page's Markdown as it is now. Only its children matter to a call that replaces it all.
    pub fn original(&self, host: &mut dyn Host) -> Option<String> {
        let replaces_all = matches!(self.edit.as_ref()?, Edit::Whole(_));
        let (markdown, is_whole) = self.api.shown_markdown(host, &self.id).ok()?;
        if replaces_all { Some(children::lines(&markdown)) } else { is_whole.then_some(markdown) }
    }

    pub fn starting_from(self, original: Option<&str>) -> Self {
        Self { original: original.map(str::to_owned), ..self }
    }
}

impl Intent for PageChange {
    fn kind(&self) -> Kind {
        Kind::Update
    }

    fn subject(&self) -> String {
        format!("Page {}", self.id)
    }

    fn locator(&self) -> Option<String> {
        Some(self.id.to_string())
    }

    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        self.api.shared(host, "pages", &self.id).map(Some)
    }

    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        comparison.only(&self.unread, &[]);
        let (sheet, settings, page) = (&mut Sheet::new(comparison), &self.settings, &record.value);
        sheet.trash(settings, page);
        parent::compare(sheet, settings, page);
        compare_properties(self.api, host, sheet, self.dialect, (settings, page))?;
        sheet.members(PLAIN, settings, page);
        let original = (self.original.as_deref(), self.may_delete);
        self.edit.iter().try_for_each(|it| it.compare(self.api, host, sheet, &self.id, original))
    }

    fn sees_container(&self, _: &mut dyn Host) -> Result<bool, Gap> {
        Ok(false)
    }
}
