//! A repository's own labels.

use crate::fields::{Fields, argument};
use crate::repo::Repo;
use attestor_sdk::intent::{Comparison, Intent, Kind, Record};
use attestor_sdk::json::Value;
use attestor_sdk::read::encode;
use attestor_sdk::{Call, Gap, Host, shorten};

pub struct Label<'a> {
    repo: Repo<'a>,
    arguments: &'a Value,
    kind: Kind,
    name: &'a str,
}

impl<'a> Label<'a> {
    pub fn new(repo: Repo<'a>, call: &'a Call, kind: Kind) -> Option<Self> {
        Some(Self {
            repo,
            arguments: &call.arguments,
            kind,
            name: argument(&call.arguments, "name")?,
        })
    }

    fn named(&self, name: &str, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        self.repo.record(host, &format!("/labels/{}", encode(name.trim())))
    }
}

impl Intent for Label<'_> {
    fn kind(&self) -> Kind {
        self.kind
    }

    fn subject(&self) -> String {
        format!("Label {:?} of {}", shorten(self.name, 60), self.repo)
    }

    fn locator(&self) -> Option<String> {
        self.locators().into_iter().next()
    }

    fn locators(&self) -> Vec<String> {
        let of_name =
            |name: &str| self.repo.locator(format_args!("labels/{}", name.trim().to_lowercase()));
        [self.name].into_iter().chain(argument(self.arguments, "new_name")).map(of_name).collect()
    }

    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        // The old name first: if it still answers, the new name may be another label's.
        match (self.named(self.name, host)?, argument(self.arguments, "new_name")) {
            (None, Some(new_name)) if self.kind == Kind::Update => self.named(new_name, host),
            (found, _) => Ok(found),
        }
    }

    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        _: &mut dyn Host,
    ) -> Result<(), Gap> {
        let label = &record.value;
        let mut fields = Fields::new(self.arguments, label, comparison, &["method", "name"]);
        if let Some(name) = fields.take_text("new_name") {
            // A rename may change nothing but the case.
            fields.comparison.exact("name", &name.trim().into(), label.get("name"));
        }
        if let Some(color) = fields.take_text("color") {
            let is_same = label
                .text("color")
                .is_some_and(|it| it.eq_ignore_ascii_case(color.trim_start_matches('#')));
            fields.comparison.field("color", &color.into(), label.get("color"), is_same);
        }
        fields.prose("description");
        fields.finish();
        Ok(())
    }

    fn sees_container(&self, host: &mut dyn Host) -> Result<bool, Gap> {
        self.repo.lists(host, "labels")
    }

    /// A label has no date, and only the one of this name matters.
    fn recent(&self, _: i64, host: &mut dyn Host) -> Result<Option<Vec<Record>>, Gap> {
        Ok(Some(Vec::from_iter(self.read(host)?)))
    }
}
