//! Blocks that are added to a page or to another block. The record is the run of new blocks.

use super::{is_related, unrelated};
use crate::api::{self, Api};
use crate::compare::{Likeness, Sheet, blocks};
use crate::id::Id;
use attestor_sdk::intent::{Comparison, Intent, Kind, Record};
use attestor_sdk::json::Value;
use attestor_sdk::{Gap, Host};

pub struct Append {
    api: Api,
    arguments: Value,
    parent: Id,
    /// The answer lists older blocks after the new ones, so only the first says where to look.
    first: Option<Id>,
    /// As many of the answer's blocks as were sent.
    named: Vec<Id>,
}

fn position_of(id: &Id, blocks: &[Value]) -> Option<usize> {
    blocks.iter().position(|it| Id::at(it, "id").as_ref() == Some(id))
}

impl Append {
    pub fn new(api: Api, arguments: Value, output: &Value) -> Option<Self> {
        arguments.items("children").first()?;
        let first = output.items("results").first().and_then(|it| Id::at(it, "id"));
        let results = output.items("results").iter().take(arguments.items("children").len());
        let named = results.filter_map(|it| Id::at(it, "id")).collect();
        Some(Self { api, parent: Id::at(&arguments, "block_id")?, arguments, first, named })
    }

    fn sent(&self) -> &[Value] {
        self.arguments.items("children")
    }

    /// As many blocks as were sent, short of any that is older than the first.
    fn run_from(&self, start: usize, siblings: &[Value]) -> Option<Record> {
        let first = api::record(siblings.get(start)?.clone());
        let run = siblings.iter().skip(start).take(self.sent().len());
        let run = run.take_while(|it| api::created(it) >= first.created).cloned().collect();
        Some(Record { value: Value::Array(run), ..first })
    }

    fn compare_run(&self, host: &mut dyn Host, sheet: &mut Sheet, run: &Record) -> Result<(), Gap> {
        let stored = run.value.as_array().unwrap_or_default();
        blocks::compare(self.api, host, sheet, "children", (self.sent(), stored))
    }

    fn compare_place(&self, sheet: &mut Sheet, run: &Record, siblings: &[Value]) {
        let start = Id::parse(&run.id).and_then(|id| position_of(&id, siblings)).unwrap_or(0);
        let previous = start.checked_sub(1).and_then(|it| siblings.get(it)?.get("id"));
        let any_is_older =
            |blocks: &[Value]| blocks.iter().any(|it| api::created(it) < run.created);
        let Some(after) = self.arguments.present("after") else {
            let later = siblings.get(start + self.sent().len()..).unwrap_or_default();
            if self.arguments.present("position").is_none() && any_is_older(later) {
                let observed = "before older blocks".into();
                sheet.field("position", &"last".into(), Some(&observed), Likeness::Different);
            }
            return;
        };
        let anchor = after.as_str().and_then(Id::parse).and_then(|id| position_of(&id, siblings));
        let likeness = match anchor.map(|it| siblings.get(it + 1..start)) {
            None => Likeness::Unsure("that block is not among the parent's children"),
            Some(Some([])) => Likeness::Same,
            Some(Some(between)) if !any_is_older(between) => {
                Likeness::Unsure("blocks that another call may have added stand between")
            }
            Some(_) => Likeness::Different,
        };
        sheet.field("after", after, previous, likeness);
    }
}

impl Intent for Append {
    fn kind(&self) -> Kind {
        Kind::Create
    }

    fn subject(&self) -> String {
        format!("The new content of {}", self.parent)
    }

    fn locator(&self) -> Option<String> {
        self.first.as_ref().map(Id::to_string)
    }

    fn locators(&self) -> Vec<String> {
        self.named.iter().map(Id::to_string).collect()
    }

    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        let siblings = self.api.children(host, &self.parent)?;
        Ok(self.first.as_ref().and_then(|id| self.run_from(position_of(id, &siblings)?, &siblings)))
    }

    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        comparison.only(&self.arguments, &["block_id", "children", "after"]);
        let sheet = &mut Sheet::new(comparison);
        self.compare_place(sheet, record, &self.api.children(host, &self.parent)?);
        self.compare_run(host, sheet, record)
    }

    fn sees_container(&self, host: &mut dyn Host) -> Result<bool, Gap> {
        self.api.children(host, &self.parent).map(|_| true)
    }

    fn recent(&self, since: i64, host: &mut dyn Host) -> Result<Option<Vec<Record>>, Gap> {
        let siblings = self.api.children(host, &self.parent)?;
        let named = self.first.as_ref().and_then(|id| position_of(id, &siblings));
        let outline = self.sent().first().and_then(blocks::outline);
        // If the call repeats its first block, that block alone does not show where the run starts.
        let is_repeated = self.sent().iter().skip(1).any(|it| blocks::outline(it) == outline);
        let mut recent = Vec::new();
        for (start, block) in siblings.iter().enumerate() {
            let is_recent = api::created(block).is_none_or(|at| at >= since);
            let Some(run) = is_recent.then(|| self.run_from(start, &siblings)).flatten() else {
                continue;
            };
            let is_alike = match named {
                // A page may well repeat a block. A retry puts its copy right beside the first.
                Some(named) => {
                    named.abs_diff(start) == self.sent().len()
                        && Sheet::is_clean(|sheet| self.compare_run(host, sheet, &run))?
                }
                None => {
                    let run = run.value.as_array().unwrap_or_default();
                    run.iter().map(blocks::outline).eq(self.sent().iter().map(blocks::outline))
                        || (!is_repeated && blocks::outline(block) == outline)
                }
            };
            recent.push(if is_alike { run } else { unrelated(run) });
        }
        Ok(Some(recent))
    }

    fn resembles(&self, record: &Record) -> bool {
        is_related(record)
    }

    /// Two empty lines or dividers in a row are only spacing.
    fn minds_duplicates(&self) -> bool {
        let mut outlines = self.sent().iter().filter_map(blocks::outline);
        outlines.any(|(kind, text)| !text.is_empty() || !["paragraph", "divider"].contains(&kind))
    }
}
