//! Gathers reasons, and keeps them few enough to read.

use crate::effect::Effect;
use crate::tokens::on_one_line;
use attestor_sdk::postgres::{Operation, Statement};
use attestor_sdk::{Class, Difference, Gap, Level, Reason, shorten};
use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};

const SENTENCES_PER_CODE: usize = 3;
const DIFF_LINES: usize = 20;
const QUOTED_CHARACTERS: usize = 60;

#[derive(Default)]
pub struct Findings {
    pub reasons: Vec<Reason>,
    pub differences: Vec<Difference>,
}

impl Findings {
    pub fn add(&mut self, class: Class, code: &str, message: impl Into<String>) {
        self.push(Reason::new(Level::L2, class, code, message));
    }

    fn push(&mut self, reason: Reason) {
        let alike =
            self.reasons.iter().filter(|it| (&it.code, it.level) == (&reason.code, reason.level));
        if alike.count() < SENTENCES_PER_CODE && !self.reasons.contains(&reason) {
            self.reasons.push(reason);
        }
    }

    pub fn absorb(&mut self, other: Self) {
        other.reasons.into_iter().for_each(|it| self.push(it));
        other.differences.into_iter().for_each(|it| self.show(it));
    }

    pub fn violation(&mut self, code: &str, message: impl Into<String>) {
        self.add(Class::Violation, code, message);
    }

    pub fn gap(&mut self, gap: Gap) {
        self.add(Class::Gap, gap.code, gap.message);
    }

    /// The action may have done damage, so no lower level may verify it either.
    pub fn doubt(&mut self, message: String) {
        for level in [Level::L2, Level::L1, Level::L0] {
            self.push(Reason::new(level, Class::Gap, "unexplained_attempt", &message));
        }
    }

    /// Something may have happened out of sight, and the rows that seem to be missing may be there.
    pub fn unseen(&mut self, gap: Gap) {
        self.reasons.retain(|reason| reason.code != "missing_change");
        self.gap(gap);
    }

    /// A change that nothing accounts for. `did` words it, and `which` ends the sentence.
    pub fn unexpected(&mut self, effect: &Effect, is_of_named_table: bool, did: &str, which: &str) {
        let code = if is_of_named_table { "unexpected_operation" } else { "unexpected_table" };
        self.violation(code, format!("Postgres {did}, which {which}."));
        effect.show(self);
    }

    /// For findings about one statement, whose start each gap then quotes.
    pub fn about<'a>(&'a mut self, statement: &'a Statement) -> About<'a> {
        About { found: Self::default(), statement, all: self }
    }

    pub fn computed<'a>(&mut self, columns: impl Iterator<Item = &'a str>, level: Level) {
        let columns = Vec::from_iter(columns.collect::<BTreeSet<_>>()).join(", ");
        if !columns.is_empty() {
            let note = format!("Not compared, since the SQL computes them: {columns}.");
            self.push(Reason::new(level, Class::Note, "columns_not_compared", note));
        }
    }

    pub fn suggest(&mut self, line: Option<String>) {
        if let Some(line) = line {
            let message = format!("If that is as it should be, add to the target: {line}");
            self.add(Class::Note, "setting_would_settle", message);
        }
    }

    pub fn show(&mut self, difference: Difference) {
        if self.has_room() {
            self.differences.push(difference);
        }
    }

    fn has_room(&self) -> bool {
        self.differences.len() < DIFF_LINES
    }

    pub fn has(&self, class: Class) -> bool {
        self.reasons.iter().any(|reason| reason.class == class)
    }
}

/// It hands its findings on when it is dropped.
pub struct About<'a> {
    found: Findings,
    statement: &'a Statement,
    all: &'a mut Findings,
}

impl Deref for About<'_> {
    type Target = Findings;

    fn deref(&self) -> &Findings {
        &self.found
    }
}

impl DerefMut for About<'_> {
    fn deref_mut(&mut self) -> &mut Findings {
        &mut self.found
    }
}

impl Drop for About<'_> {
    fn drop(&mut self) {
        let gaps = self.found.reasons.iter_mut().filter(|it| it.class == Class::Gap);
        for (gap, sql) in gaps.zip(self.statement.sql.iter().cycle()) {
            let start = shorten(&on_one_line(sql), QUOTED_CHARACTERS);
            gap.message = format!("{} (in `{start}`).", gap.message.trim_end_matches('.'));
        }
        self.all.absorb(std::mem::take(&mut self.found));
    }
}

pub fn rows(count: u64) -> String {
    format!("{count} row{}", if count == 1 { "" } else { "s" })
}

/// `updated 3 rows in public.orders`.
pub fn phrase(operation: Operation, count: u64, table: &str) -> String {
    match operation {
        Operation::Insert => format!("inserted {} into {table}", rows(count)),
        Operation::Update => format!("updated {} in {table}", rows(count)),
        Operation::Delete => format!("deleted {} from {table}", rows(count)),
        Operation::Truncate => format!("truncated {table}"),
        Operation::Drop => format!("dropped {table}"),
    }
}

pub fn notified(count: u64, channel: &str) -> String {
    format!("sent {count} notification{} on {channel}", if count == 1 { "" } else { "s" })
}

pub fn count_differs(table: &str, changed: u64, reporter: &str, reported: u64) -> String {
    format!("Postgres changed {} in {table}. The {reporter} {reported}.", rows(changed))
}
