//! What the leaves of an export come to, for one package.

use super::outcomes::Tally;
use super::some_of;
use crate::api::{Deed, Verdict};
use crate::{deed, event};
use std::collections::BTreeSet;

pub(super) struct Logged {
    pub tally: Tally,
    pub unreadable: Option<String>,
    /// In scope, past the package's checkpoint, and yet dated before the package.
    pub predating: Vec<String>,
    size: u64,
    time: String,
    revision: Option<String>,
    later: u64,
    later_mismatches: Vec<String>,
    /// At the package's revision. A rule that was renamed leaves its deeds here.
    mismatches_outside: BTreeSet<String>,
}

impl Logged {
    /// `size` is that of the package's checkpoint.
    pub fn new(tally: Tally, size: u64, time: &str, revision: Option<&str>) -> Self {
        Self {
            tally,
            unreadable: None,
            predating: Vec::new(),
            size,
            time: time.to_owned(),
            revision: revision.map(str::to_owned),
            later: 0,
            later_mismatches: Vec::new(),
            mismatches_outside: BTreeSet::new(),
        }
    }

    pub fn take(&mut self, leaf: &[u8]) {
        let text = String::from_utf8_lossy(leaf);
        let read = if event::is_event(leaf) {
            event::decode(&text).map(drop)
        } else {
            deed::decode(&text).map(|deed| self.take_deed(deed))
        };
        self.unreadable = read.err().or(self.unreadable.take());
    }

    fn take_deed(&mut self, deed: Deed) {
        let is_mismatch = deed.verdict == Verdict::Mismatch;
        match (self.tally.is_in_scope(&deed), deed.index < self.size) {
            (true, true) => _ = self.tally.take(deed),
            (true, false) if deed.time < self.time => self.predating.push(deed.id),
            (true, false) => {
                self.later += 1;
                self.later_mismatches.extend(is_mismatch.then_some(deed.id));
            }
            (false, true) if is_mismatch && deed.revision == self.revision => {
                self.mismatches_outside.extend([deed.id])
            }
            (false, true) => drop(self.mismatches_outside.take(&deed.id)),
            (false, false) => {}
        }
    }

    /// What the log shows beyond the package, as sentences that each start with a space.
    pub fn beyond(&self) -> String {
        let later = match (self.later, some_of(&self.later_mismatches)) {
            (0, _) => String::new(),
            (count, None) => {
                format!(" Since then the log has gained {count} in scope, all without a mismatch.")
            }
            (count, Some(ids)) => format!(
                " Since then the log has gained {count} in scope, with a MISMATCH for {ids}."
            ),
        };
        let outside = some_of(&self.mismatches_outside)
            .map(|ids| format!(" Under no rule in scope, this revision has a MISMATCH for {ids}."));
        later + &outside.unwrap_or_default()
    }
}
