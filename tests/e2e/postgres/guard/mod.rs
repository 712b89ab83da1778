//! The guard: a wrong write is stopped before it commits, and ordinary work passes.

mod approvals;
mod clients;
mod faults;
mod front_doors;
mod ordinary;
mod page;
mod refusals;
mod shell;

use super::Db;
use serde_json::Value;
use std::process::Command;

/// Every table's rows and columns.
pub(super) const CONTENTS: &str = "SELECT md5(string_agg(relname || query_to_xml(format('SELECT t::text FROM %s t ORDER BY 1', oid::regclass), true, true, ''), '' ORDER BY relname))
    FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace";

/// The decision, and the codes of the reasons for a refusal.
pub(super) fn decision(result: &Value) -> String {
    let reasons =
        result["reasons"].as_array().unwrap().iter().map(|it| it["code"].as_str().unwrap());
    let mut words = vec![result["guard"]["decision"].as_str().unwrap_or("unguarded")];
    words.extend(reasons.skip_while(|code| !code.starts_with("guard_")).skip(1));
    words.dedup();
    words.join(" ")
}

impl Db {
    /// Each must end with status 5 for these reasons, and change nothing.
    #[track_caller]
    fn assert_refused(&self, cases: &[(&str, &str, &str)]) {
        let run = |&(sql, claim, codes): &(&str, &str, &str)| {
            let (before, result) = (self.execute(CONTENTS), self.guarded(sql, claim));
            let is_right = decision(&result) == format!("refused {codes}") && result["status"] == 5;
            (!is_right || self.execute(CONTENTS) != before).then(|| {
                format!(
                    "{sql} {claim}\n  wanted {codes}\n  got {}: {}",
                    decision(&result),
                    result["summary"]
                )
            })
        };
        let wrong = Vec::from_iter(cases.iter().filter_map(run));
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }

    /// Each must commit, and be no MISMATCH.
    #[track_caller]
    fn assert_allowed(&self, cases: &[(&str, &str)]) {
        let run = |&(sql, claim): &(&str, &str)| {
            let result = self.guarded(sql, claim);
            (decision(&result) != "allowed"
                || result["outcome"] != "success"
                || result["verdict"] == "MISMATCH")
                .then(|| {
                    format!(
                        "{sql} {claim}\n  got {} {}: {}",
                        decision(&result),
                        result["outcome"],
                        result["summary"]
                    )
                })
        };
        let wrong = Vec::from_iter(cases.iter().filter_map(run));
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }

    /// `attestor guard`, for the command to be added.
    pub(super) fn shell(&self) -> Command {
        let mut command = self.project.command("guard --target db --");
        command.envs(self.variables.clone());
        command
    }
}
