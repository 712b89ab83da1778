//! Counts of verdicts, and of the reasons for UNVERIFIABLE.

use crate::support::gist;
use serde_json::Value;
use std::collections::BTreeMap;
use std::fmt;

#[derive(Default)]
pub struct Tally {
    verdicts: BTreeMap<String, u64>,
    gaps: BTreeMap<String, u64>,
}

impl Tally {
    pub fn count(&mut self, result: &Value) {
        let verdict = result["verdict"].as_str().unwrap();
        *self.verdicts.entry(verdict.to_owned()).or_default() += 1;
        if verdict == "UNVERIFIABLE" {
            for code in gist(result).split(' ').skip(3) {
                *self.gaps.entry(code.to_owned()).or_default() += 1;
            }
        }
    }

    /// A checker that never commits itself is never wrong.
    pub fn is_vacuous(&self) -> bool {
        let count = |verdict| self.verdicts.get(verdict).copied().unwrap_or_default();
        count("VERIFIED") * 4 < self.total() || count("MISMATCH") * 10 < self.total()
    }

    pub fn has_too_many_gaps(&self) -> bool {
        self.verdicts.get("UNVERIFIABLE").is_some_and(|count| count * 10 > self.total())
    }

    fn total(&self) -> u64 {
        self.verdicts.values().sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (verdict, count) in &self.verdicts {
            writeln!(
                out,
                "{count:6} {verdict} ({:.1}%)",
                *count as f64 * 100.0 / self.total() as f64
            )?;
        }
        for (code, count) in &self.gaps {
            writeln!(out, "{count:6}   UNVERIFIABLE with {code}")?;
        }
        Ok(())
    }
}
