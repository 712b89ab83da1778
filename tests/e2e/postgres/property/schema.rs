//! Draws tables and triggers.
//!
//! A snapshot cannot count a row that changed twice, so each cause of change has keys of its own:
//! statements those below 100, each trigger a hundred above that, and cascades those from 900.

use super::settings::Kind;
use fastrand::Rng;

pub const CHANNELS: [&str; 2] = ["alerts", "jobs"];
/// Each write of a script has ten keys, of which those that end in 1 to 4 exist.
pub const KEYS_PER_WRITE: u32 = 10;
const FIRST_SERIAL_KEY: u32 = 60;
pub const STATEMENT_KEYS: usize = 100;
const FIRST_CASCADE_KEY: u32 = 900;

/// The note that a statement sets where the SQL shows the value, and what a trigger may make of it.
pub const CONSTANT: &str = "constant";
pub const REWRITTEN: &str = "rewritten";

pub const RESET: &str = "DISCARD TEMP; DROP SCHEMA IF EXISTS drawn CASCADE; CREATE SCHEMA drawn;";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Insert,
    Update,
    Delete,
}

#[derive(Clone, Copy, PartialEq)]
enum Storage {
    Logged,
    Unlogged,
    Partitioned,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Serial {
    Nowhere,
    Key,
    OtherColumn,
}

pub struct Table {
    pub name: String,
    pub keyed: bool,
    pub serial: Serial,
    /// A trigger truncates it, which would hide any other write from a snapshot.
    pub kept_for_truncation: bool,
    storage: Storage,
    full_identity: bool,
    made_after_init: bool,
    reference: Option<Reference>,
}

struct Reference {
    parent: usize,
    on_delete: &'static str,
}

struct Trigger {
    table: usize,
    event: Operation,
    timing: Timing,
    deed: Deed,
    block: Block,
}

#[derive(Clone, Copy, PartialEq)]
enum Timing {
    Before,
    After,
    Deferred,
}

#[derive(Clone, Copy)]
enum Deed {
    Write(Operation, usize),
    Truncate(usize),
    Swallow {
        every: u32,
    },
    Rewrite,
    /// Sets a column that no statement does, and no snapshot shows.
    Stamp,
    UseTemporaryTable {
        on_commit: &'static str,
    },
    Notify {
        channel: &'static str,
        count: u32,
    },
}

#[derive(Clone, Copy)]
enum Block {
    Plain,
    ExceptionKept,
    ExceptionUndone,
}

/// What each row of a cause brings.
pub struct SideEffect {
    pub kind: Kind,
    pub cause: Kind,
    pub count: u32,
}

pub struct Schema {
    pub tables: Vec<Table>,
    triggers: Vec<Trigger>,
}

pub fn chance(rng: &mut Rng, percent: u32) -> bool {
    rng.u32(..100) < percent
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

impl Operation {
    pub fn draw(rng: &mut Rng) -> Self {
        pick(rng, &[Self::Insert, Self::Update, Self::Delete])
    }
}

impl Schema {
    pub fn draw(rng: &mut Rng) -> Self {
        let mut schema = Self { tables: Vec::new(), triggers: Vec::new() };
        let ordinary_tables = rng.usize(2..=3);
        for index in 0..ordinary_tables {
            let mut table = Table::draw(rng, index);
            if index > 0 && chance(rng, 25) {
                let parent = rng.usize(..index);
                let on_delete = pick(rng, &["CASCADE", "CASCADE", "SET NULL"]);
                table.reference = table
                    .can_refer_to(&schema.tables[parent])
                    .then_some(Reference { parent, on_delete });
            }
            schema.tables.push(table);
        }
        for _ in 0..pick(rng, &[0, 0, 0, 1, 1, 1, 2, 2, 3]) {
            schema.add_trigger(rng, ordinary_tables);
        }
        schema
    }

    fn add_trigger(&mut self, rng: &mut Rng, ordinary_tables: usize) {
        let table = rng.usize(..ordinary_tables);
        let other = (table + rng.usize(1..ordinary_tables)) % ordinary_tables;
        let deed = match rng.u32(..13) {
            0..2 => Deed::Write(Operation::draw(rng), other),
            2..5 => {
                let index = self.tables.len();
                self.tables.push(Table::draw_unpublished(rng, index));
                Deed::Write(Operation::draw(rng), index)
            }
            5 => {
                let index = self.tables.len();
                self.tables.push(Table { kept_for_truncation: true, ..Table::draw(rng, index) });
                Deed::Truncate(index)
            }
            6 => Deed::Swallow { every: rng.u32(1..=2) },
            7 => Deed::Rewrite,
            12 => Deed::Stamp,
            8 => Deed::UseTemporaryTable { on_commit: pick(rng, &["DROP", "PRESERVE ROWS"]) },
            _ => Deed::Notify { channel: pick(rng, &CHANNELS), count: rng.u32(1..=3) },
        };
        let event = match deed {
            Deed::Rewrite => pick(rng, &[Operation::Insert, Operation::Update]),
            Deed::Stamp => Operation::Update,
            _ => Operation::draw(rng),
        };
        let (timing, block) = match deed {
            Deed::Swallow { .. } | Deed::Rewrite | Deed::Stamp => (Timing::Before, Block::Plain),
            _ => (
                pick(rng, &[Timing::Before, Timing::After, Timing::Deferred]),
                pick(
                    rng,
                    &[
                        Block::Plain,
                        Block::Plain,
                        Block::Plain,
                        Block::ExceptionKept,
                        Block::ExceptionUndone,
                    ],
                ),
            ),
        };
        self.triggers.push(Trigger { table, event, timing, deed, block });
    }

    /// The writes that set off a trigger or a cascade.
    pub fn writes_with_consequences(&self) -> Vec<(usize, Operation)> {
        let cascades = self.references().map(|(_, parent)| (parent, Operation::Delete));
        self.triggers.iter().map(|it| (it.table, it.event)).chain(cascades).collect()
    }

    /// The tables whose rows a write to `table` may change.
    pub fn reach(&self, table: usize) -> Vec<usize> {
        let triggered = self.triggers.iter().filter_map(|trigger| match trigger.deed {
            Deed::Write(_, target) if trigger.table == table => Some(target),
            _ => None,
        });
        let children = self.references().filter(|it| it.1 == table).map(|it| it.0);
        triggered.chain(children).chain([table]).collect()
    }

    pub fn side_effects(&self) -> Vec<SideEffect> {
        let kind = |table: usize, operation: Operation| {
            (self.tables[table].name.clone(), format!("{operation:?}").to_lowercase())
        };
        let of_triggers = self.triggers.iter().filter_map(|trigger| {
            let (effect, count) = match trigger.deed {
                Deed::Write(operation, table) => (kind(table, operation), 1),
                Deed::Notify { channel, count } => {
                    ((channel.to_owned(), "notify".to_owned()), count)
                }
                _ => return None,
            };
            Some(SideEffect { kind: effect, cause: kind(trigger.table, trigger.event), count })
        });
        let of_cascades = self.tables.iter().enumerate().filter_map(|(child, table)| {
            let Reference { parent, on_delete } = table.reference.as_ref()?;
            let operation =
                if *on_delete == "CASCADE" { Operation::Delete } else { Operation::Update };
            Some(SideEffect {
                kind: kind(child, operation),
                cause: kind(*parent, Operation::Delete),
                count: 1,
            })
        });
        of_triggers.chain(of_cascades).collect()
    }

    pub fn swallows(&self) -> bool {
        self.triggers.iter().any(|it| matches!(it.deed, Deed::Swallow { .. }))
    }

    pub fn stamps(&self, table: &str) -> bool {
        self.triggers
            .iter()
            .any(|it| matches!(it.deed, Deed::Stamp) && self.tables[it.table].name == table)
    }

    /// To the guard, before the commit.
    pub fn shows_old_rows(&self, table: &str) -> bool {
        self.tables.iter().any(|it| {
            it.name == table && (it.full_identity || it.keyed) && it.storage != Storage::Unlogged
        })
    }

    pub fn is_referred_to(&self, table: usize) -> bool {
        self.references().any(|(_, parent)| parent == table)
    }

    /// Each child with its parent.
    fn references(&self) -> impl Iterator<Item = (usize, usize)> {
        let tables = self.tables.iter().enumerate();
        tables.filter_map(|(child, table)| Some((child, table.reference.as_ref()?.parent)))
    }

    pub fn sql_before_init(&self) -> String {
        self.sql(false)
    }

    pub fn sql_after_init(&self) -> String {
        self.sql(true)
    }

    fn sql(&self, after_init: bool) -> String {
        let mut statements = Vec::new();
        for (index, table) in self.tables.iter().enumerate() {
            if table.made_after_init == after_init {
                statements.extend(table.definition(self));
                statements.extend(self.first_rows(index));
                let triggers = self.triggers.iter().enumerate().filter(|it| it.1.table == index);
                statements.extend(triggers.flat_map(|(number, it)| it.definition(number, self)));
            }
        }
        statements.iter().map(|statement| format!("{statement};\n")).collect()
    }

    fn first_rows(&self, index: usize) -> Vec<String> {
        let Table { name, reference, .. } = &self.tables[index];
        let existing = format!(
            "FROM generate_series(1, {FIRST_SERIAL_KEY}) id WHERE id % {KEYS_PER_WRITE} BETWEEN 1 AND 4"
        );
        let mut inserts = vec![format!("INSERT INTO {name} (id) SELECT id {existing}")];
        if reference.is_some() {
            inserts.push(format!(
                "INSERT INTO {name} (id, parent) SELECT {FIRST_CASCADE_KEY} + id, id {existing}"
            ));
        }
        for (number, trigger) in self.triggers.iter().enumerate() {
            if matches!(trigger.deed, Deed::Write(Operation::Update | Operation::Delete, target) if target == index)
            {
                let (first, last) = (first_key(number), first_key(number + 1) - 1);
                inserts.push(format!(
                    "INSERT INTO {name} (id) SELECT generate_series({first}, {last})"
                ));
            }
        }
        inserts
    }
}

fn first_key(trigger_number: usize) -> usize {
    (trigger_number + 1) * STATEMENT_KEYS
}

impl Table {
    fn draw(rng: &mut Rng, index: usize) -> Self {
        Self {
            name: format!("drawn.t{index}"),
            keyed: chance(rng, 85),
            serial: pick(
                rng,
                &[Serial::Nowhere, Serial::Nowhere, Serial::Key, Serial::OtherColumn],
            ),
            kept_for_truncation: false,
            storage: match rng.u32(..100) {
                0..10 => Storage::Unlogged,
                10..30 => Storage::Partitioned,
                _ => Storage::Logged,
            },
            full_identity: chance(rng, 35),
            made_after_init: chance(rng, 10),
            reference: None,
        }
    }

    /// The change log misses some or all writes to it, or would without another `pg init`.
    fn draw_unpublished(rng: &mut Rng, index: usize) -> Self {
        let table = Self::draw(rng, index);
        match rng.u32(..3) {
            0 => Self { storage: Storage::Unlogged, ..table },
            1 => Self { keyed: false, full_identity: false, ..table },
            _ => Self { made_after_init: true, ..table },
        }
    }

    fn can_refer_to(&self, parent: &Self) -> bool {
        parent.keyed
            && (self.made_after_init || !parent.made_after_init)
            && (self.storage == Storage::Unlogged || parent.storage != Storage::Unlogged)
    }

    fn definition(&self, schema: &Schema) -> Vec<String> {
        let name = &self.name;
        let id = if self.serial == Serial::Key { "serial" } else { "int" };
        let key = if self.keyed { " PRIMARY KEY" } else { "" };
        let mut columns = format!(
            "id {id}{key}, n int DEFAULT 0 CHECK (n >= 0), note text, stamp int, parent int"
        );
        if let Some(Reference { parent, on_delete }) = self.reference {
            columns += &format!(" REFERENCES {} ON DELETE {on_delete}", schema.tables[parent].name);
        }
        if self.serial == Serial::OtherColumn {
            columns += ", ticket serial";
        }
        let mut statements = vec![match self.storage {
            Storage::Logged => format!("CREATE TABLE {name} ({columns})"),
            Storage::Unlogged => format!("CREATE UNLOGGED TABLE {name} ({columns})"),
            Storage::Partitioned => {
                format!("CREATE TABLE {name} ({columns}) PARTITION BY HASH (id)")
            }
        }];
        let mut relations = vec![name.clone()];
        if self.storage == Storage::Partitioned {
            for part in 0..2 {
                relations.push(format!("{name}_{part}"));
                statements.push(format!(
                    "CREATE TABLE {name}_{part} PARTITION OF {name} FOR VALUES WITH (MODULUS 2, REMAINDER {part})"
                ));
            }
        }
        if self.full_identity {
            statements.extend(
                relations.iter().map(|it| format!("ALTER TABLE {it} REPLICA IDENTITY FULL")),
            );
        }
        if self.serial == Serial::Key {
            statements.push(format!("ALTER SEQUENCE {name}_id_seq RESTART {FIRST_SERIAL_KEY}"));
        }
        statements
    }
}

impl Trigger {
    fn definition(&self, number: usize, schema: &Schema) -> [String; 2] {
        let (event, row) = match self.event {
            Operation::Insert => ("INSERT", "NEW"),
            Operation::Update => ("UPDATE", "NEW"),
            Operation::Delete => ("DELETE", "OLD"),
        };
        let deed = self.deed.sql(number, row, schema);
        let body = match self.block {
            Block::Plain => deed,
            Block::ExceptionKept => {
                format!("BEGIN {deed}; EXCEPTION WHEN raise_exception THEN END")
            }
            Block::ExceptionUndone => {
                format!("BEGIN {deed}; RAISE 'undo'; EXCEPTION WHEN raise_exception THEN END")
            }
        };
        let (kind, timing, deferral) = match self.timing {
            Timing::Before => ("TRIGGER", "BEFORE", ""),
            Timing::After => ("TRIGGER", "AFTER", ""),
            Timing::Deferred => ("CONSTRAINT TRIGGER", "AFTER", " INITIALLY DEFERRED"),
        };
        // A write that followed from another trigger's would leave this trigger's own keys.
        let condition = match self.deed {
            Deed::Write(..) => format!(" WHEN ({row}.id < {STATEMENT_KEYS})"),
            _ => String::new(),
        };
        let (table, function) =
            (&schema.tables[self.table].name, format!("drawn.trigger{number}()"));
        [
            format!(
                "CREATE FUNCTION {function} RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN {row}; END $$"
            ),
            format!(
                "CREATE {kind} trigger{number} {timing} {event} ON {table}{deferral} FOR EACH ROW{condition} EXECUTE FUNCTION {function}"
            ),
        ]
    }
}

impl Deed {
    fn sql(self, number: usize, row: &str, schema: &Schema) -> String {
        let name = |table: usize| &schema.tables[table].name;
        let key = format!("{} + {row}.id", first_key(number));
        match self {
            Self::Write(Operation::Insert, table) => {
                format!("INSERT INTO {} (id) VALUES ({key})", name(table))
            }
            Self::Write(Operation::Update, table) => {
                format!("UPDATE {} SET n = n + 1 WHERE id = {key}", name(table))
            }
            Self::Write(Operation::Delete, table) => {
                format!("DELETE FROM {} WHERE id = {key}", name(table))
            }
            Self::Truncate(table) => format!("TRUNCATE {}", name(table)),
            // A row that is meant to fail its CHECK must get that far.
            Self::Swallow { every } => {
                format!("IF {row}.id % {every} = 0 AND {row}.n >= 0 THEN RETURN NULL; END IF")
            }
            Self::Rewrite => {
                format!("IF NEW.note = '{CONSTANT}' THEN NEW.note := '{REWRITTEN}'; END IF")
            }
            Self::Stamp => "NEW.stamp := 1".to_owned(),
            Self::UseTemporaryTable { on_commit } => format!(
                "CREATE TEMP TABLE IF NOT EXISTS scratch{number} (id int) ON COMMIT {on_commit}; \
                 INSERT INTO pg_temp.scratch{number} VALUES ({row}.id)"
            ),
            Self::Notify { channel, count } => format!(
                "PERFORM pg_notify('{channel}', concat_ws(' ', 'trigger{number}', {row}.id, copy)) \
                 FROM generate_series(1, {count}) copy"
            ),
        }
    }
}
