//! A change to one block, or its deletion.

use crate::api::{Api, is_trashed};
use crate::compare::{Likeness, Sheet, blocks};
use crate::id::Id;
use attestor_sdk::intent::{Comparison, Intent, Kind, Record};
use attestor_sdk::json::Value;
use attestor_sdk::{Gap, Host};

pub struct BlockChange {
    api: Api,
    kind: Kind,
    id: Id,
    arguments: Value,
}

impl BlockChange {
    pub fn update(api: Api, arguments: Value) -> Option<Self> {
        Some(Self { api, kind: Kind::Update, id: Id::at(&arguments, "block_id")?, arguments })
    }

    pub fn delete(api: Api, arguments: Value) -> Option<Self> {
        Some(Self { kind: Kind::Delete, ..Self::update(api, arguments)? })
    }
}

impl Intent for BlockChange {
    fn kind(&self) -> Kind {
        self.kind
    }

    fn subject(&self) -> String {
        format!("Block {}", self.id)
    }

    fn locator(&self) -> Option<String> {
        Some(self.id.to_string())
    }

    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        let block = self.api.shared(host, "blocks", &self.id)?;
        Ok(Some(block).filter(|it| self.kind == Kind::Update || !is_trashed(&it.value)))
    }

    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        _: &mut dyn Host,
    ) -> Result<(), Gap> {
        let (kind, stored) = blocks::body(&record.value).unwrap_or(("", &Value::Null));
        comparison.only(&self.arguments, &["block_id", "type", "archived", "in_trash", kind]);
        let sheet = &mut Sheet::new(comparison);
        sheet.trash(&self.arguments, &record.value);
        // The tool's schema puts the content under `type`, and the API wants it beside that.
        let nested = match self.arguments.present("type") {
            Some(sent @ Value::String(name)) => {
                sheet.field("type", sent, Some(&kind.into()), Likeness::of(name == kind));
                None
            }
            Some(sent) if sent.get(kind).is_some() => {
                sheet.comparison.only(sent, &["type", kind]);
                sent.get(kind)
            }
            sent => sent,
        };
        for sent in nested.into_iter().chain(self.arguments.present(kind)) {
            if sent.as_object().is_none() || sent.at(&["children", "0"]).is_some() {
                sheet.field(kind, sent, None, Likeness::UNKNOWN_FORM);
            }
            blocks::compare_body(sheet, "", sent, stored);
        }
        Ok(())
    }

    /// A block is only taken for gone once it has been read in the trash.
    fn sees_container(&self, _: &mut dyn Host) -> Result<bool, Gap> {
        Ok(true)
    }
}
