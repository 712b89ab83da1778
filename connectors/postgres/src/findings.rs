//! Gathers reasons, and keeps them few enough to read.

use attestor_sdk::postgres::Operation;
use attestor_sdk::{Class, Difference, Gap, Level, Reason};

const SENTENCES_PER_CODE: usize = 3;
const DIFF_LINES: usize = 20;

#[derive(Default)]
pub struct Findings {
    pub reasons: Vec<Reason>,
    pub differences: Vec<Difference>,
}

impl Findings {
    pub fn add(&mut self, class: Class, code: &str, message: impl Into<String>) {
        let reason = Reason::new(Level::L2, class, code, message);
        if !self.reasons.contains(&reason)
            && self.reasons.iter().filter(|it| it.code == code).count() < SENTENCES_PER_CODE
        {
            self.reasons.push(reason);
        }
    }

    pub fn violation(&mut self, code: &str, message: impl Into<String>) {
        self.add(Class::Violation, code, message);
    }

    pub fn gap(&mut self, gap: Gap) {
        self.add(Class::Gap, gap.code, gap.message);
    }

    pub fn suggest(&mut self, line: &str) {
        self.add(
            Class::Note,
            "setting_would_settle",
            format!("If that is as it should be, add to the target: {line}"),
        );
    }

    pub fn show(&mut self, difference: Difference) {
        if self.has_room() {
            self.differences.push(difference);
        }
    }

    pub fn has_room(&self) -> bool {
        self.differences.len() < DIFF_LINES
    }

    pub fn has(&self, class: Class) -> bool {
        self.reasons.iter().any(|reason| reason.class == class)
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
    }
}

pub fn exceeded(table: &str, changed: u64, reporter: &str, reported: u64) -> String {
    format!("Postgres changed {} in {table}. The {reporter} {reported}.", rows(changed))
}
