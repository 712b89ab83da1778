//! Whether a report is true, from snapshots and Postgres alone.

use super::case::Case;
use super::claim::Claim;
use super::listener::Listener;
use super::schema::{RESET, REWRITTEN};
use super::script::ASKED;
use super::snapshot::{Effects, Snapshot};
use crate::postgres::Db;
use attestor_postgres::Connection;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Truth {
    True,
    False,
    /// A function did something, and nothing says what it was meant to do.
    NothingAsked,
}

pub struct Rehearsal {
    pub effects: Effects,
    pub failed: bool,
}

#[derive(Clone, Copy)]
enum Triggers {
    Fire,
    /// Cascades are triggers too.
    Silenced,
}

pub struct Oracle {
    connection: Connection,
    listener: Listener,
}

impl Oracle {
    pub fn connect(db: &Db) -> Self {
        Self { connection: db.connect(), listener: Listener::start(db) }
    }

    /// Makes the case's schema anew, and gives what `action` does to it.
    pub fn observe<T>(
        &mut self,
        case: &Case,
        init: impl FnOnce(),
        action: impl FnOnce(&mut Connection) -> T,
    ) -> (Effects, T) {
        self.execute(&format!("{RESET}{}", case.schema.sql_before_init()));
        init();
        self.execute(&format!("{}{}", case.schema.sql_after_init(), case.script.functions));
        let before = Snapshot::take(&mut self.connection, &case.schema);
        let outcome = action(&mut self.connection);
        let changes = before.changes_until(&Snapshot::take(&mut self.connection, &case.schema));
        (Effects { changes, notifications: self.listener.drain() }, outcome)
    }

    /// What the script does without Attestor. A true claim must be known before the action.
    pub fn rehearse(&mut self, case: &Case) -> Rehearsal {
        self.run(case, &case.script.statements, Triggers::Fire)
    }

    pub fn truth(
        &mut self,
        case: &Case,
        claim: Option<&Claim>,
        effects: &Effects,
        failed: bool,
    ) -> Truth {
        let is_true = match claim {
            Some(claim) => claim_holds(claim, effects) && !has_wrong_constant(effects),
            None if failed => *effects == Effects::default(),
            None => return self.truth_of_statements(case, effects),
        };
        if is_true { Truth::True } else { Truth::False }
    }

    /// What statements ask for is what they do when no trigger interferes.
    fn truth_of_statements(&mut self, case: &Case, effects: &Effects) -> Truth {
        let plain = case.script.without_calls();
        let asked = self.run(case, &plain, Triggers::Silenced).effects;
        if *effects == asked {
            Truth::True
        } else if plain != case.script.statements
            && self.run(case, &plain, Triggers::Fire).effects == asked
        {
            Truth::NothingAsked
        } else {
            Truth::False
        }
    }

    fn run(&mut self, case: &Case, statements: &[String], triggers: Triggers) -> Rehearsal {
        let role = match triggers {
            Triggers::Fire => "origin",
            Triggers::Silenced => "replica",
        };
        let (effects, failed) = self.observe(
            case,
            || {},
            |connection| {
                connection.execute(&format!("SET session_replication_role = {role}")).unwrap();
                let failed =
                    statements.iter().any(|statement| connection.execute(statement).is_err());
                connection.execute("ROLLBACK; RESET session_replication_role").unwrap();
                failed
            },
        );
        Rehearsal { effects, failed }
    }

    fn execute(&mut self, sql: &str) {
        self.connection.execute(sql).unwrap_or_else(|error| panic!("{error}: {sql}"));
    }
}

fn claim_holds(claim: &Claim, effects: &Effects) -> bool {
    let mut actual = Claim::of(effects);
    actual.notifications.retain(|channel, _| {
        let mut sent = effects.notifications.iter().filter(|it| it.channel == *channel);
        claim.notifications.contains_key(channel) || sent.any(|it| !it.payload.starts_with(ASKED))
    });
    claim.changes == actual.changes && claim.notifications == actual.notifications
}

fn has_wrong_constant(effects: &Effects) -> bool {
    effects.changes.iter().any(|change| change.row.contains(REWRITTEN))
}
