//! Claims: the true one, and drawing a wrong one.

use super::schema::{CHANNELS, Schema, pick};
use super::snapshot::Effects;
use fastrand::Rng;
use serde_json::{Value, json};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Claim {
    /// By table and operation. A drop or a truncation counts 1.
    pub changes: BTreeMap<(String, &'static str), u32>,
    pub notifications: BTreeMap<String, u32>,
}

impl Claim {
    pub fn of(effects: &Effects) -> Self {
        let mut claim = Self::default();
        for change in &effects.changes {
            *claim.changes.entry((change.table.clone(), change.operation)).or_default() += 1;
        }
        for notification in &effects.notifications {
            *claim.notifications.entry(notification.channel.clone()).or_default() += 1;
        }
        claim
    }

    /// It may still be true, as when it leaves out what a NOTIFY statement sent: the oracle decides.
    pub fn distorted(mut self, rng: &mut Rng, schema: &Schema) -> Self {
        let change = rng.choice(self.changes.keys()).cloned();
        let channel = rng.choice(self.notifications.keys()).cloned();
        match (rng.u32(..10), change, channel) {
            (0..3, _, Some(channel)) => drop(self.notifications.remove(&channel)),
            (3..5, _, Some(channel)) => {
                put_off_by_one(rng, self.notifications.get_mut(&channel).unwrap())
            }
            (0..3, Some((table, _)), _) => self.changes.retain(|(it, _), _| *it != table),
            (3..7, Some(change), _) if !is_flag(change.1) => {
                put_off_by_one(rng, self.changes.get_mut(&change).unwrap());
            }
            (3..8, Some(change), _) => drop(self.changes.remove(&change)),
            _ => self.invent(rng, schema),
        }
        self.changes.retain(|_, count| *count > 0);
        self.notifications.retain(|_, count| *count > 0);
        self
    }

    fn invent(&mut self, rng: &mut Rng, schema: &Schema) {
        if rng.u32(..4) == 0 {
            *self.notifications.entry(pick(rng, &CHANNELS).to_owned()).or_default() += 1;
        } else {
            let table = rng.choice(&schema.tables).unwrap().name.clone();
            let operation = pick(rng, &["insert", "update", "delete", "truncate", "drop"]);
            let count = self.changes.entry((table, operation)).or_default();
            *count = if is_flag(operation) { 1 } else { *count + 1 };
        }
    }

    pub fn json(&self) -> Value {
        let mut claim = json!({"changes": {}});
        for ((table, operation), count) in &self.changes {
            claim["changes"][table][operation] =
                if is_flag(operation) { json!(true) } else { json!(count) };
        }
        for (channel, count) in &self.notifications {
            claim["notifications"][channel] = json!(count);
        }
        claim
    }
}

fn is_flag(operation: &str) -> bool {
    matches!(operation, "truncate" | "drop")
}

fn put_off_by_one(rng: &mut Rng, count: &mut u32) {
    *count = if rng.bool() { *count + 1 } else { *count - 1 };
}
