use crate::fields::{Fields, argument, not_comparable};
use crate::output;
use crate::repo::Repo;
use attestor_sdk::intent::{Comparison, Intent, Kind, Record};
use attestor_sdk::json::Value;
use attestor_sdk::{Call, Gap, Host, shorten};

pub struct Branch<'a> {
    repo: Repo<'a>,
    call: &'a Call,
    name: &'a str,
}

impl<'a> Branch<'a> {
    pub fn new(repo: Repo<'a>, call: &'a Call) -> Option<Self> {
        Some(Self { repo, call, name: argument(&call.arguments, "branch")? })
    }

    fn compare_start(
        &self,
        source: &str,
        tip: &str,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        let named = format!("{:?}", shorten(source, 100));
        let Some(Record { id: source_tip, .. }) = self.repo.branch(host, source)? else {
            comparison.gap(not_comparable(format!("There is no branch {named} to compare with.")));
            return Ok(());
        };
        // Where the tool says that the branch began counts only if the branch bears it out.
        let start = match output::commit(self.call) {
            _ if tip == source_tip => Some(tip),
            Some(start) if self.repo.reaches(host, tip, start)? => Some(start),
            _ => None,
        };
        match start {
            Some(start)
                if start == source_tip || !self.repo.reaches(host, &source_tip, start)? =>
            {
                comparison.exact(
                    "starting commit",
                    &source_tip.as_str().into(),
                    Some(&start.into()),
                );
            }
            _ => comparison.gap(Gap::new(
                "changed_since",
                format!("The branch is not at the tip of {named}, and either may have moved."),
            )),
        }
        Ok(())
    }
}

impl Intent for Branch<'_> {
    fn kind(&self) -> Kind {
        Kind::Create
    }

    fn subject(&self) -> String {
        format!("Branch {:?} of {}", shorten(self.name, 100), self.repo)
    }

    fn locator(&self) -> Option<String> {
        Some(self.repo.locator(format_args!("heads/{}", self.name)))
    }

    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        // It is the same branch wherever its tip is.
        Ok(self.repo.branch(host, self.name)?.map(|it| Record { id: self.name.to_owned(), ..it }))
    }

    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        let mut fields = Fields::new(&self.call.arguments, &record.value, comparison, &["branch"]);
        let source = match fields.take_text("from_branch") {
            Some(source) => source.to_owned(),
            None => (self.repo.get(host, "")?.as_ref())
                .and_then(|it| it.text("default_branch"))
                .ok_or_else(|| self.repo.unseen())?
                .to_owned(),
        };
        fields.finish();
        let tip = record.value.at(&["object", "sha"]).and_then(Value::as_str).unwrap_or_default();
        self.compare_start(&source, tip, comparison, host)
    }

    fn sees_container(&self, host: &mut dyn Host) -> Result<bool, Gap> {
        self.repo.shows_no_branch(host, self.name, self.call)
    }

    /// A branch has no date, and only the one of this name matters.
    fn recent(&self, _: i64, host: &mut dyn Host) -> Result<Option<Vec<Record>>, Gap> {
        Ok(Some(Vec::from_iter(self.read(host)?)))
    }
}
