//! What a case does, from snapshots and Postgres alone.

use super::case::Case;
use super::listener::Listener;
use super::schema::RESET;
use super::snapshot::{Effects, Snapshot};
use crate::postgres::Db;
use attestor_pg_wire::Connection;

pub struct Rehearsal {
    pub effects: Effects,
    /// Whether that is what gets reported.
    pub failed: bool,
    /// A write failed, or an error undid one, and the script went on.
    pub lost_a_write: bool,
}

#[derive(Clone, Copy)]
pub enum Triggers {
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

    /// What statements do without Attestor.
    pub fn rehearse(
        &mut self,
        case: &Case,
        statements: &[String],
        triggers: Triggers,
    ) -> Rehearsal {
        let role = match triggers {
            Triggers::Fire => "origin",
            Triggers::Silenced => "replica",
        };
        let (effects, (failed, lost_a_write)) = self.observe(
            case,
            || {},
            |connection| {
                connection.execute(&format!("SET session_replication_role = {role}")).unwrap();
                let outcome = match case.script.goes_on {
                    true => (false, loses_a_write(connection, statements)),
                    false => (statements.iter().any(|it| connection.execute(it).is_err()), false),
                };
                connection.execute("ROLLBACK; RESET session_replication_role").unwrap();
                outcome
            },
        );
        Rehearsal { effects, failed, lost_a_write }
    }

    fn execute(&mut self, sql: &str) {
        self.connection.execute(sql).unwrap_or_else(|error| panic!("{error}: {sql}"));
    }
}

/// Runs every statement, whatever came of the last.
fn loses_a_write(connection: &mut Connection, statements: &[String]) -> bool {
    // The writes of the open transaction, and how many of them came before its savepoint.
    let (mut open, mut kept, mut has_lost) = (None::<u32>, 0, false);
    for statement in statements {
        let writes = ["INSERT", "UPDATE", "DELETE", "TRUNCATE", "DROP", "SELECT drawn"];
        let is_write = writes.iter().any(|it| statement.starts_with(it));
        if connection.execute(statement).is_err() {
            has_lost |= is_write || open > Some(0);
        }
        match statement.as_str() {
            "BEGIN" => open = Some(0),
            "COMMIT" | "ROLLBACK" => open = None,
            "SAVEPOINT s" => kept = open.unwrap_or(0),
            "ROLLBACK TO s" => open = Some(kept),
            _ => open = open.map(|it| it + u32::from(is_write)),
        }
    }
    has_lost
}
