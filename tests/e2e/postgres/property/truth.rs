//! Which verdicts would be right for what a case did.

use super::case::Case;
use super::claim::Claim;
use super::oracle::{Oracle, Rehearsal, Triggers};
use super::schema::{REWRITTEN, STATEMENT_KEYS};
use super::script::ASKED;
use super::settings::{Excuse, Kind, Settings};
use super::snapshot::{Change, Effects};

/// UNVERIFIABLE is never wrong.
#[derive(Clone, Copy, Debug)]
pub struct Truth {
    pub may_verify: bool,
    pub may_mismatch: bool,
}

pub struct Facts<'a> {
    pub case: &'a Case,
    pub settings: &'a Settings,
    pub claim: Option<&'a Claim>,
    pub rehearsal: &'a Rehearsal,
}

impl Facts<'_> {
    /// Judges twice: with all that the settings may excuse, and with only what they must.
    pub fn truth(&self, oracle: &mut Oracle) -> Truth {
        let Rehearsal { effects, failed, lost_a_write } = self.rehearsal;
        let [lenient, strict] = [&[Excuse::Must, Excuse::May][..], &[Excuse::Must]];
        let [is_within, is_surely_within] = [lenient, strict].map(|it| self.is_within_bounds(it));
        let (may_verify, must_not_mismatch) = match self.claim {
            Some(claim) => (self.claim_holds(claim, lenient), self.claim_holds(claim, strict)),
            None if *failed => (*effects == Effects::default(), *effects == Effects::default()),
            None => {
                // What statements ask for is what they do when no trigger interferes.
                let (script, plain) = (&self.case.script, self.case.script.without_calls());
                let asked = oracle.rehearse(self.case, &plain, Triggers::Silenced).effects;
                // A function did something, and nothing says what it was meant to do.
                let of_plain = (plain != script.statements)
                    .then(|| oracle.rehearse(self.case, &plain, Triggers::Fire).effects);
                (
                    self.unexcused(effects, lenient) == asked && !lost_a_write,
                    [Some(effects), of_plain.as_ref()]
                        .into_iter()
                        .flatten()
                        .any(|it| self.unexcused(it, strict) == asked),
                )
            }
        };
        Truth {
            may_verify: may_verify && is_within,
            may_mismatch: !(must_not_mismatch && is_surely_within),
        }
    }

    /// Whether `committed` holds what no reading of the SQL, the claim and the settings allows. What is
    /// merely missing is left out, since a later transaction could have brought it.
    pub fn has_excess(&self, committed: &Effects, oracle: &mut Oracle) -> bool {
        let (lenient, Case { schema, script, .. }) = (&[Excuse::Must, Excuse::May], self.case);
        let mut rest = self.unexcused(committed, lenient);
        let mut seen = committed.clone();
        seen.changes.retain(|it| {
            it.operation != "update"
                || !schema.stamps(&it.table)
                || schema.shows_old_rows(&it.table)
        });
        let seen = Rehearsal { effects: seen, ..*self.rehearsal };
        if !(Facts { rehearsal: &seen, ..*self }).is_within_bounds(lenient)
            || rest.changes.iter().any(|it| it.row.contains(REWRITTEN))
        {
            return true;
        }
        if let Some(claim) = self.claim {
            rest.notifications.retain(|it| {
                claim.notifications.contains_key(&it.channel) || !it.payload.starts_with(ASKED)
            });
            let Claim { changes, notifications } = Claim::of(&rest);
            return changes.iter().any(|(key, count)| claim.changes.get(key) < Some(count))
                || notifications
                    .iter()
                    .any(|(key, count)| claim.notifications.get(key) < Some(count));
        }
        // Nothing says what a function was meant to do.
        let [asked, done] = [Triggers::Silenced, Triggers::Fire]
            .map(|it| oracle.rehearse(self.case, &script.without_calls(), it).effects);
        rest.changes.iter().any(|it| {
            it.rows > 0 && it.row.is_empty()
                || (done.changes.contains(it) && !asked.changes.contains(it))
        }) || rest
            .notifications
            .iter()
            .any(|it| done.notifications.contains(it) && !asked.notifications.contains(it))
    }

    pub fn unexcused(&self, effects: &Effects, excuses: &[Excuse]) -> Effects {
        let statements = format!("{} {}", self.case.script.sql(), self.case.script.functions);
        let happened = |(table, operation): &Kind| {
            let changes = &self.rehearsal.effects.changes;
            changes.iter().any(|it| (&it.table, it.operation) == (table, operation))
                || (statements.contains(table) && statements.contains(&operation.to_uppercase()))
        };
        let is_excused = |name: &str, operation: &str| {
            let kind = (name.to_owned(), operation.to_owned());
            excuses.contains(&self.settings.excuse(&self.case.schema, &kind, happened))
        };
        let mut rest = effects.clone();
        rest.changes.retain(|it| it.key < STATEMENT_KEYS || !is_excused(&it.table, it.operation));
        // Nothing tells a function's notification from a trigger's, so a line for its channel may cover either.
        let is_brought = |payload: &str| {
            payload.starts_with("trigger")
                || (payload.starts_with("function") && excuses.contains(&Excuse::May))
        };
        rest.notifications
            .retain(|it| !is_brought(&it.payload) || !is_excused(&it.channel, "notify"));
        rest
    }

    /// Of `max_rows`, and of the columns that the SQL did not set.
    fn is_within_bounds(&self, excuses: &[Excuse]) -> bool {
        let (is_lenient, Case { schema, writer_seeds, .. }) =
            (excuses.contains(&Excuse::May), self.case);
        let changes = self.unexcused(&self.rehearsal.effects, excuses).changes;
        let rows: usize = changes.iter().map(|it| it.rows).sum();
        // Other clients add rows that a removal then takes.
        let may_be_more = !writer_seeds.is_empty() && changes.iter().any(|it| it.row.is_empty());
        let is_stamped = |it: &Change| {
            let is_by_sql = self.case.script.sets_a_column_of(&it.table)
                && it.row.contains(super::schema::CONSTANT);
            it.operation == "update"
                && schema.stamps(&it.table)
                && !self.settings.is_stamp_automatic(&it.table)
                && (!is_lenient || is_by_sql)
        };
        self.settings.max_rows().is_none_or(|limit| rows <= limit && (is_lenient || !may_be_more))
            && !changes.iter().any(is_stamped)
    }

    /// It may leave out what is excused, and what a NOTIFY statement sent on a channel that it does not name.
    fn claim_holds(&self, claim: &Claim, excuses: &[Excuse]) -> bool {
        let effects = &self.rehearsal.effects;
        let mut both = [self.unexcused(effects, excuses), effects.clone()];
        for it in &mut both {
            it.notifications.retain(|it| {
                claim.notifications.contains_key(&it.channel) || !it.payload.starts_with(ASKED)
            });
        }
        let [least, most] = both.map(|it| Claim::of(&it));
        fn is_between<K: Ord>(claimed: &Counts<K>, least: &Counts<K>, most: &Counts<K>) -> bool {
            let count = |counts: &Counts<K>, key| counts.get(key).copied().unwrap_or(0);
            (claimed.keys().chain(least.keys()))
                .all(|key| (count(least, key)..=count(most, key)).contains(&count(claimed, key)))
        }
        is_between(&claim.changes, &least.changes, &most.changes)
            && is_between(&claim.notifications, &least.notifications, &most.notifications)
            && !effects.changes.iter().any(|change| change.row.contains(REWRITTEN))
    }
}

type Counts<K> = std::collections::BTreeMap<K, u32>;
