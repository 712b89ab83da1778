//! What must hold of a case under the guard.

use super::oracle::{Oracle, Triggers};
use super::snapshot::Effects;
use super::truth::{Facts, Truth};
use serde_json::Value;

#[derive(Debug, Default)]
pub struct Rulings {
    pub refused: u64,
    pub sound: u64,
    pub sound_refused: u64,
    /// Mismatches that committed, since all that is wrong with them is what they lack.
    pub shortfalls: u64,
}

impl Rulings {
    /// Returns the fault, if the case shows one.
    pub fn check(
        &mut self,
        facts: &Facts,
        truth: Truth,
        result: &Value,
        committed: &Effects,
        oracle: &mut Oracle,
    ) -> Option<&'static str> {
        let is_refused = result["guard"]["decision"] == "refused";
        let removes = facts.rehearsal.effects.changes.iter().any(|it| it.row.is_empty());
        let is_sound = !truth.may_mismatch && (facts.claim.is_some() || !removes);
        self.refused += u64::from(is_refused);
        self.sound += u64::from(is_sound);
        self.sound_refused += u64::from(is_sound && is_refused);
        let is_empty = *committed == Effects::default();
        if !is_empty && facts.has_excess(committed, oracle) {
            return Some("a mismatch committed");
        }
        self.shortfalls +=
            u64::from(!is_refused && !is_empty && truth.may_mismatch && !truth.may_verify);
        let all = facts.case.script.transactions();
        // `sql` knows that nothing follows its only transaction.
        let is_alone = !facts.case.script.goes_on && all.len() == 1;
        if is_alone && !is_empty && result["verdict"] == "MISMATCH" {
            return Some("the only transaction committed, and is a MISMATCH");
        }
        // Some of the transactions must be wholly missing, and the others whole.
        let is_all_that_committed = |chosen: u32| {
            let chosen =
                all.iter().enumerate().filter(|(position, _)| chosen & (1 << position) != 0);
            let statements =
                Vec::from_iter(chosen.flat_map(|(_, statements)| statements.iter().cloned()));
            oracle.rehearse(facts.case, &statements, Triggers::Fire).effects == *committed
        };
        (is_refused && !is_empty && !(1..(1 << all.len()) - 1).any(is_all_that_committed))
            .then_some("a refused transaction left a change")
    }
}
