//! Draws the target's `also` and `auto_columns`, and says what they must and may excuse.

use super::schema::{CHANNELS, Schema, chance, pick};
use fastrand::Rng;

const OPERATIONS: [&str; 3] = ["insert", "update", "delete"];

/// A table and an operation, or a channel and `notify`.
pub type Kind = (String, String);

#[derive(Default)]
pub struct Settings {
    pub lines: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Excuse {
    Must,
    May,
    Never,
}

struct Line {
    allowed: Kind,
    cause: Option<Kind>,
    count: u32,
}

impl Settings {
    /// `None` stands for those that `pg init` proposes.
    pub fn draw(rng: &mut Rng, schema: &Schema) -> Option<Self> {
        match rng.u32(..100) {
            0..35 => return Some(Self::default()),
            35..60 => return None,
            _ => {}
        }
        let any = |rng: &mut Rng| {
            (rng.choice(&schema.tables).unwrap().name.clone(), pick(rng, &OPERATIONS).to_owned())
        };
        let mut pairs: Vec<_> =
            schema.side_effects().into_iter().map(|it| (it.kind, it.cause)).collect();
        pairs.retain(|_| chance(rng, 80));
        pairs.extend((0..rng.u32(..4)).map(|_| (any(rng), any(rng))));
        pairs.extend(
            chance(rng, 20)
                .then(|| ((pick(rng, &CHANNELS).to_owned(), "notify".to_owned()), any(rng))),
        );
        let key = |((name, operation), cause): (Kind, Kind)| {
            let (table, event) = if chance(rng, 15) { any(rng) } else { cause };
            match chance(rng, 25) {
                true => format!("also.\"{name}\".{operation}"),
                false => format!("also.\"{name}\".{operation}_per.\"{table}\".{event}"),
            }
        };
        let keys: std::collections::BTreeSet<_> = pairs.into_iter().map(key).collect();
        let mut lines: Vec<_> =
            keys.iter().map(|key| format!("{key} = {}", pick(rng, &[1, 100, 100]))).collect();
        lines.extend(chance(rng, 50).then(|| r#"auto_columns = ["note", "stamp"]"#.to_owned()));
        Some(Self { lines })
    }

    pub fn max_rows(&self) -> Option<usize> {
        self.lines.iter().find_map(|line| line.strip_prefix("max_rows = ")?.parse().ok())
    }

    pub fn is_stamp_automatic(&self, table: &str) -> bool {
        let names = ["\"stamp\"".to_owned(), format!("\"{table}.stamp\"")];
        self.lines.iter().any(|line| names.iter().any(|name| line.contains(name)))
    }

    /// For what triggers and cascades brought. `happened` tells whether a cause may have been among the action's writes.
    pub fn excuse(&self, schema: &Schema, kind: &Kind, happened: impl Fn(&Kind) -> bool) -> Excuse {
        let lines: Vec<_> = self
            .lines
            .iter()
            .filter_map(|it| Line::parse(it))
            .filter(|it| it.allowed == *kind)
            .collect();
        let sources: Vec<_> =
            schema.side_effects().into_iter().filter(|it| it.kind == *kind).collect();
        let is_covered = |cause: &Kind| {
            let most: u32 = sources.iter().filter(|it| it.cause == *cause).map(|it| it.count).sum();
            lines.iter().any(|line| line.cause.as_ref() == Some(cause) && line.count >= most)
        };
        if !lines.iter().any(|line| line.cause.as_ref().is_none_or(&happened)) {
            Excuse::Never
        // A row that is swallowed may have set off another trigger first.
        } else if sources.iter().all(|it| is_covered(&it.cause)) && !schema.swallows() {
            Excuse::Must
        } else {
            Excuse::May
        }
    }
}

impl Line {
    fn parse(line: &str) -> Option<Self> {
        let (key, count) = line.strip_prefix("also.")?.split_once(" = ")?;
        let parts: Vec<_> = key.split('"').skip(1).map(|it| it.trim_matches('.')).collect();
        let kind = |name: &str, operation: &str| {
            (name.to_owned(), operation.trim_end_matches("_per").to_owned())
        };
        let cause = parts.get(2).zip(parts.get(3)).map(|(table, event)| kind(table, event));
        Some(Self { allowed: kind(parts[0], parts[1]), cause, count: count.parse().unwrap() })
    }
}
