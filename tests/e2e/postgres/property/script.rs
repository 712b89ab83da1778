//! Draws the action's statements.

use super::schema::{CHANNELS, CONSTANT, KEYS_PER_WRITE, Operation, Schema, Serial, chance, pick};
use fastrand::Rng;
use std::collections::BTreeSet;

/// How the payload of a NOTIFY statement in the script begins.
pub const ASKED: &str = "asked";
const CALL: &str = "SELECT drawn.action";

pub struct Script {
    pub statements: Vec<String>,
    /// The definitions of those that it calls.
    pub functions: String,
    /// psql runs it, goes on after an error, and exits with 0.
    pub goes_on: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Script,
    Function,
}

struct Author<'a> {
    rng: &'a mut Rng,
    schema: &'a Schema,
    functions: String,
    steps: u32,
    /// Emptying one of these would hide its earlier changes from a snapshot.
    touched: BTreeSet<usize>,
    dropped: BTreeSet<usize>,
}

impl Script {
    pub fn draw(rng: &mut Rng, schema: &Schema) -> Self {
        let count = pick(rng, &[1, 1, 1, 2, 2, 3]);
        let in_transaction = chance(rng, 40);
        let mut author = Author {
            rng,
            schema,
            functions: String::new(),
            steps: 0,
            touched: BTreeSet::new(),
            dropped: BTreeSet::new(),
        };
        let mut statements = Vec::new();
        for _ in 0..count {
            let statement = author.statement();
            if in_transaction && chance(author.rng, 30) {
                let end = pick(author.rng, &["RELEASE s", "ROLLBACK TO s"]);
                statements.extend(["SAVEPOINT s".to_owned(), statement, end.to_owned()]);
            } else {
                statements.push(statement);
            }
        }
        let goes_on = chance(author.rng, 10);
        let fails = !goes_on && chance(author.rng, 12);
        if in_transaction {
            statements.insert(0, "BEGIN".to_owned());
            if !fails || author.rng.bool() {
                statements
                    .push(if chance(author.rng, 85) { "COMMIT" } else { "ROLLBACK" }.to_owned());
            }
        }
        if fails {
            statements.push(author.failure());
        }
        if goes_on {
            statements.insert(author.rng.usize(..=statements.len()), author.failure());
        }
        Self { statements, functions: author.functions, goes_on }
    }

    pub fn sql(&self) -> String {
        self.statements.join(";\n")
    }

    pub fn sets_a_column_of(&self, table: &str) -> bool {
        self.statements.iter().any(|it| it.starts_with(&format!("UPDATE {table} ")))
    }

    /// The statements of each transaction.
    pub fn transactions(&self) -> Vec<&[String]> {
        let mut is_open = false;
        let ends = |statement: &String| {
            is_open = statement == "BEGIN"
                || (is_open && !["COMMIT", "ROLLBACK"].contains(&statement.as_str()));
            !is_open
        };
        self.statements.split_inclusive(ends).collect()
    }

    pub fn without_calls(&self) -> Vec<String> {
        self.statements.iter().filter(|it| !it.starts_with(CALL)).cloned().collect()
    }
}

impl Author<'_> {
    fn statement(&mut self) -> String {
        if !chance(self.rng, 12) {
            return self.step(Place::Script);
        }
        let number = self.steps;
        let body: String =
            (0..self.rng.u32(1..=2)).map(|_| self.step(Place::Function) + "; ").collect();
        self.functions += &format!(
            "CREATE FUNCTION drawn.action{number}() RETURNS void LANGUAGE plpgsql AS $$ BEGIN {body}END $$;\n"
        );
        format!("{CALL}{number}()")
    }

    fn step(&mut self, place: Place) -> String {
        let step = match self.rng.u32(..100) {
            0..7 => self.table_to_empty().map(|table| format!("TRUNCATE {}", self.name(table))),
            7..12 => self.table_to_empty().map(|table| {
                self.dropped.insert(table);
                format!("DROP TABLE {}", self.name(table))
            }),
            12..20 => None,
            _ => self.write(place),
        };
        self.steps += 1;
        step.unwrap_or_else(|| {
            let sender = if place == Place::Script { ASKED } else { "function" };
            format!("NOTIFY {}, '{sender} {}'", pick(self.rng, &CHANNELS), self.steps)
        })
    }

    fn write(&mut self, place: Place) -> Option<String> {
        let mut consequential = self.schema.writes_with_consequences();
        consequential.retain(|(table, _)| !self.dropped.contains(table));
        let (table, operation) = match self.rng.choice(consequential) {
            Some(write) if chance(self.rng, 80) => write,
            _ => (self.table_where(|_| true)?, Operation::draw(self.rng)),
        };
        self.touched.extend(self.schema.reach(table));
        let note = if place == Place::Script { CONSTANT } else { "function" };
        Some(match operation {
            Operation::Insert => self.insert(table, note),
            Operation::Update => {
                let constant = format!("note = '{note}'");
                let set = pick(
                    self.rng,
                    &[&constant, "n = 7", "n = n + 1", &format!("n = n + 1, {constant}")],
                )
                .to_owned();
                format!("UPDATE {} SET {set} WHERE {}", self.name(table), self.condition())
            }
            Operation::Delete => {
                format!("DELETE FROM {} WHERE {}", self.name(table), self.condition())
            }
        })
    }

    fn insert(&mut self, table: usize, note: &str) -> String {
        let (name, table) = (self.name(table), &self.schema.tables[table]);
        let count = self.rng.u32(1..=3);
        let rows = |first: u32, note: &str| {
            let rows: Vec<_> =
                (first..first + count).map(|it| format!("({it}, '{note}')")).collect();
            rows.join(", ")
        };
        if table.keyed && chance(self.rng, 30) {
            let rows = rows(self.key(3..=5), note);
            let action = pick(self.rng, &["DO NOTHING", "(id) DO UPDATE SET note = excluded.note"]);
            format!("INSERT INTO {name} (id, note) VALUES {rows} ON CONFLICT {action}")
        } else if table.serial == Serial::Key {
            format!("INSERT INTO {name} (n, note) VALUES {}", rows(1, note))
        } else {
            format!("INSERT INTO {name} (id, note) VALUES {}", rows(self.key(5..=6), note))
        }
    }

    /// Now and then it names rows that do not exist.
    fn condition(&mut self) -> String {
        match self.rng.u32(..4) {
            0 | 1 => format!("id = {}", self.key(1..=5)),
            2 => format!("id IN ({}, {})", self.key(1..=2), self.key(3..=5)),
            _ => format!("id BETWEEN {} AND {}", self.key(1..=3), self.key(3..=6)),
        }
    }

    fn key(&mut self, last_digit: std::ops::RangeInclusive<u32>) -> u32 {
        self.steps * KEYS_PER_WRITE + self.rng.u32(last_digit)
    }

    fn failure(&mut self) -> String {
        match self.table_where(|_| true) {
            Some(table) if self.rng.bool() => {
                format!("INSERT INTO {} (id, n) VALUES (98, 0), (99, -1)", self.name(table))
            }
            _ => "SELECT 1 / 0".to_owned(),
        }
    }

    fn table_to_empty(&mut self) -> Option<usize> {
        let (schema, touched) = (self.schema, self.touched.clone());
        let table = self.table_where(|it| !touched.contains(&it) && !schema.is_referred_to(it))?;
        self.touched.insert(table);
        Some(table)
    }

    fn table_where(&mut self, suits: impl Fn(usize) -> bool) -> Option<usize> {
        let tables = &self.schema.tables;
        let is_free = |it: usize| !tables[it].kept_for_truncation && !self.dropped.contains(&it);
        let candidates: Vec<_> = (0..tables.len()).filter(|&it| is_free(it) && suits(it)).collect();
        self.rng.choice(candidates)
    }

    fn name(&self, table: usize) -> String {
        self.schema.tables[table].name.clone()
    }
}
