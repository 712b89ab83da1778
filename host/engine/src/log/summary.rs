//! A day at a glance: what was stopped, what did not match, and what most often kept a report from being checked.

use super::{Entry, Reader, Selection};
use crate::components::Components;
use crate::evidence::Evidence;
use crate::{Error, ErrorKind};
use attestor_ledger::Filter;
use attestor_sandbox::api::{Class, Deed};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

const MAX_LISTED: u64 = 20;
const MAX_GAPS: usize = 10;
/// The gaps are counted among this many of the latest deeds that could not be checked.
const MAX_COUNTED: u64 = 10_000;

#[derive(Serialize)]
pub struct Summary {
    /// By each of [`VERDICTS`](super::VERDICTS). What was stopped has a verdict too.
    pub counts: BTreeMap<&'static str, u64>,
    /// The ids of the actions that await approval, whenever they asked.
    pub awaiting: Vec<String>,
    pub stopped: Vec<Entry>,
    pub mismatches: Vec<Entry>,
    pub gaps: Vec<CommonGap>,
}

#[derive(Serialize)]
pub struct CommonGap {
    pub code: String,
    pub target: String,
    pub count: u64,
    /// The latest action that has it.
    pub example: String,
    pub meaning: Option<String>,
    pub advice: Option<String>,
    /// The configuration or the command that would close it, where one would.
    pub line: Option<String>,
}

impl Reader<'_> {
    pub fn summary(&self, components: &Components, filter: &Filter) -> Result<Summary, Error> {
        let with = |verdict: &str| {
            Filter::from(Selection {
                filter: Filter { verdict: Some(verdict.to_owned()), ..filter.clone() },
                code: None,
            })
        };
        let count = |verdict| Ok((verdict, self.view.count(&with(verdict))?));
        Ok(Summary {
            counts: super::VERDICTS.into_iter().map(count).collect::<Result<_, Error>>()?,
            awaiting: self.view.requests(crate::approvals::MAX_WAITING)?,
            stopped: self.entries(&with("STOPPED"), u64::MAX, MAX_LISTED)?,
            mismatches: self.entries(&with("MISMATCH"), u64::MAX, MAX_LISTED)?,
            gaps: self.gaps(components, &with("UNVERIFIABLE"))?,
        })
    }

    fn gaps(&self, components: &Components, filter: &Filter) -> Result<Vec<CommonGap>, Error> {
        let mut found = BTreeMap::<(String, String), (u64, u64)>::new();
        for index in self.view.latest(filter, u64::MAX, MAX_COUNTED)? {
            let Ok(deed) = self.core.decode(&self.view.leaf(index)?.unwrap_or_default())? else {
                continue;
            };
            let gaps = deed
                .reasons
                .into_iter()
                .filter(|it| it.class == Class::Gap && it.level as u8 >= deed.level as u8);
            for code in BTreeSet::from_iter(gaps.map(|it| it.code)) {
                found.entry((code, deed.target.clone())).or_insert((0, index)).0 += 1;
            }
        }
        let mut found = Vec::from_iter(found);
        found.sort_by_key(|(_, (count, _))| std::cmp::Reverse(*count));
        let explained = found
            .into_iter()
            .take(MAX_GAPS)
            .map(|((code, _), (count, index))| self.explain(components, code, count, index));
        explained
            .filter(|gap| !gap.as_ref().is_err_and(|error| error.kind() == ErrorKind::Altered))
            .collect()
    }

    /// In the words of the components that judged the example.
    fn explain(
        &self,
        components: &Components,
        code: String,
        count: u64,
        example: u64,
    ) -> Result<CommonGap, Error> {
        let proven = self.proven(example)?;
        let evidence = proven.evidence.as_deref().map(Evidence::parse).transpose()?;
        let guests = evidence
            .as_ref()
            .map(|it| components.recorded_guests(self.view, it))
            .transpose()?
            .unwrap_or_default();
        let connectors = guests.connector.iter().chain(&guests.observer).chain(&guests.schema);
        let descriptions = connectors
            .map(|it| &it.description)
            .chain(guests.checks.iter().map(|it| &it.description));
        let mut declared =
            self.core.codes()?.into_iter().chain(descriptions.flat_map(|it| it.codes.clone()));
        let (meaning, advice) =
            declared.find(|it| it.code == code).map(|it| (it.meaning, it.advice)).unzip();
        let reasons =
            evidence.iter().filter(|_| self.sees_evidence).flat_map(|it| &it.finding.reasons);
        let sentence = reasons.into_iter().find(|it| it.code == code).map(|it| it.message.as_str());
        Ok(CommonGap {
            line: closing_line(&code, &proven.deed, sentence.unwrap_or_default()),
            advice: advice.filter(|advice| !advice.is_empty()),
            target: proven.deed.target,
            example: proven.deed.id,
            code,
            count,
            meaning,
        })
    }
}

/// `sentence` is the example's, and may name the column.
fn closing_line(code: &str, deed: &Deed, sentence: &str) -> Option<String> {
    let quoted = |text: &str| attestor_json::Value::from(text).to_string();
    let is_bare = deed.target.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it));
    let table =
        format!("[targets.{}]", if is_bare { deed.target.clone() } else { quoted(&deed.target) });
    let word = if is_bare && !deed.target.starts_with('-') { &deed.target } else { "TARGET" };
    let rule =
        format!("[[rules]]\ntarget = {}\nverb = {}", quoted(&deed.target), quoted(&deed.verb));
    let column = || {
        let (column, rest) =
            sentence.strip_prefix("A trigger could have set ")?.split_once(" of ")?;
        Some(format!("{}.{column}", rest.split_once(", whose")?.0))
    };
    Some(match code {
        "unknown_target" => table,
        "no_rule" => format!(
            "{rule}\nwith.get = \"/PATH/{{arguments.id}}\"\nwith.expect = {{ FIELD = \"{{arguments.FIELD}}\" }}"
        ),
        "unknown_tool" | "nothing_written" => {
            format!("{rule}\nwrites = false # if the tool only reads")
        }
        "absence_unproven" => "with.container = \"/PATH\" # in the rule".to_owned(),
        "level_not_reached" => format!("{table}\nverify = \"L0\" # to take the tool's word"),
        "target_timeout" => format!("{table}\ntimeout = \"30s\""),
        "log_behind" => format!("{table}\nl2_timeout = \"120s\""),
        "footprint_unknown"
            if sentence.contains("join, CTE") || sentence.contains("how many rows") =>
        {
            format!("{table}\nmax_rows = 100")
        }
        "footprint_unknown" => format!("attestor sql --target {word} --claim claim.json SQL"),
        "value_not_worked_out" | "old_row_unknown" => {
            format!(
                "{table}\nauto_columns = [{}] # if the trigger is meant to set it",
                quoted(&column().unwrap_or("TABLE.COLUMN".to_owned()))
            )
        }
        "log_unavailable" | "table_not_published" | "unexplained_attempt" => {
            format!("attestor pg init --target {word} --apply")
        }
        "access_denied" | "target_unreachable" | "tls_failed" | "query_failed" => {
            "attestor doctor".to_owned()
        }
        "may_still_land" | "not_settled" | "other_action_open" | "check_interrupted" => {
            "attestor amend".to_owned()
        }
        _ => return None,
    })
}
