//! The SQL that prepares a database, or undoes that, worked out from its catalog. It never makes a write fail.

use super::Proposals;
use super::event_trigger::{self, Installed};
use super::publications::{self, Changes, LEDGERS};
use crate::{CHANGES_PUBLICATION, INSERTS_PUBLICATION};
use attestor_pg_wire::{Address, Connection, Error, escape_literal};
use std::time::Duration;

/// The comment that records the operator's wish.
const WITHOUT_TRIGGER: &str = "Published without the event trigger, as the operator asked";

/// Each table takes a lock, of which a server has only so many.
const STATEMENTS_PER_TRANSACTION: usize = 500;

pub struct Preparation {
    /// Empty when nothing is left to do.
    pub statements: Vec<String>,
    /// Tables whose changes the log will not show, each with the reason.
    pub blind_spots: Vec<String>,
    /// As things stand, a table that loses its key would refuse updates and deletes.
    pub is_unguarded: bool,
    pub is_first: bool,
    connection: Connection,
}

/// What the database has of Attestor's.
struct Found {
    has_inserts: bool,
    has_changes: bool,
    is_superuser: bool,
    /// The publication of inserts is for all tables, and so for a ledger's.
    exposes_a_ledger: bool,
    publishes_changes: bool,
    accepts_the_risk: bool,
    trigger: Installed,
}

impl Found {
    fn by(connection: &mut Connection) -> Result<Self, Error> {
        let publication =
            |name| format!("SELECT FROM pg_catalog.pg_publication p WHERE pubname = '{name}'");
        let (inserts, changes) =
            (publication(INSERTS_PUBLICATION), publication(CHANGES_PUBLICATION));
        let row = connection.execute(&format!(
            "SELECT EXISTS ({inserts}), EXISTS ({changes}), current_setting('is_superuser')::bool,
               EXISTS ({inserts} AND puballtables) AND EXISTS ({LEDGERS}),
               EXISTS ({changes} AND p.oid IN (SELECT prpubid FROM pg_catalog.pg_publication_rel)),
               EXISTS ({changes} AND obj_description(oid, 'pg_publication') = '{WITHOUT_TRIGGER}')"
        ))?;
        let flag = |at: usize| row.first().and_then(|row| row.get(at)?.as_deref()) == Some("t");
        Ok(Self {
            has_inserts: flag(0),
            has_changes: flag(1),
            is_superuser: flag(2),
            exposes_a_ledger: flag(3),
            publishes_changes: flag(4),
            accepts_the_risk: flag(5),
            trigger: event_trigger::installed(connection)?,
        })
    }
}

/// As the log's role if that is a superuser, and otherwise as the tables' owner.
fn connect(
    database: &Address,
    replication: &Address,
    timeout: Duration,
) -> Result<Connection, Error> {
    let is_superuser = |connection: &mut Connection| {
        connection.value("SHOW is_superuser").is_ok_and(|value| value.as_deref() == Some("on"))
    };
    let other =
        (replication.user != database.user).then(|| Connection::open(replication, timeout).ok());
    let superuser = other.flatten().and_then(|mut other| is_superuser(&mut other).then_some(other));
    superuser.map_or_else(|| Connection::open(database, timeout), Ok)
}

impl Preparation {
    /// `accepts_the_risk` publishes updates and deletes even where the event trigger cannot be made.
    pub fn plan(
        database: &Address,
        replication: &Address,
        timeout: Duration,
        accepts_the_risk: bool,
    ) -> Result<Self, Error> {
        let mut connection = connect(database, replication, timeout)?;
        let found = Found::by(&mut connection)?;
        let installs =
            found.trigger != Installed::Yes && event_trigger::can_be_installed(&mut connection)?;
        let is_guarded = installs || found.trigger != Installed::No;
        let publishes = is_guarded || accepts_the_risk || found.accepts_the_risk;
        let changes = if publishes { Changes::Publish } else { Changes::Withdraw };
        let mut plan = Self::of_tables(connection, &found, changes)?;
        let mut first = if installs { event_trigger::statements() } else { Vec::new() };
        if !found.has_changes {
            first.push(format!(
                "CREATE PUBLICATION {CHANGES_PUBLICATION} WITH (publish = 'update, delete');"
            ));
        }
        if !is_guarded && publishes && !found.accepts_the_risk {
            first.push(format!(
                "COMMENT ON PUBLICATION {CHANGES_PUBLICATION} IS '{WITHOUT_TRIGGER}';"
            ));
        }
        plan.statements.splice(..0, first);
        plan.blind_spots.extend((!publishes).then(|| {
            "any table: this role cannot make the event trigger that keeps publishing harmless, so updates and deletes are counted and read back".to_owned()
        }));
        Ok(plan)
    }

    fn of_tables(
        mut connection: Connection,
        found: &Found,
        changes: Changes,
    ) -> Result<Self, Error> {
        let replaces = found.exposes_a_ledger && found.is_superuser;
        let is_new = replaces || !found.has_inserts;
        let tables = publications::plan(&mut connection, changes, found.is_superuser, is_new)?;
        let first = [
            replaces.then(|| format!("DROP PUBLICATION {INSERTS_PUBLICATION};")),
            is_new.then(|| {
                format!(
                    "CREATE PUBLICATION {INSERTS_PUBLICATION} WITH (publish = 'insert, truncate');"
                )
            }),
        ];
        Ok(Self {
            statements: first.into_iter().flatten().chain(tables.statements).collect(),
            blind_spots: tables.blind_spots,
            is_unguarded: found.publishes_changes && found.trigger == Installed::No,
            is_first: !found.has_inserts || !found.has_changes,
            connection,
        })
    }

    /// Takes out all that `plan` puts in.
    pub fn removal(
        database: &Address,
        replication: &Address,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let mut connection = connect(database, replication, timeout)?;
        let found = Found::by(&mut connection)?;
        let has_schema = connection.value("SELECT to_regnamespace('attestor_setup')")?.is_some();
        let statements = [
            found.has_changes.then(|| format!("DROP PUBLICATION {CHANGES_PUBLICATION};")),
            found.has_inserts.then(|| format!("DROP PUBLICATION {INSERTS_PUBLICATION};")),
            has_schema.then(|| event_trigger::REMOVAL.to_owned()),
        ];
        let statements = statements.into_iter().flatten().collect();
        Ok(Self {
            statements,
            blind_spots: Vec::new(),
            is_unguarded: false,
            is_first: false,
            connection,
        })
    }

    /// A slot is the log's role's to drop.
    pub fn slot_removal(
        replication: &Address,
        slot: &str,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let mut connection = Connection::open(replication, timeout)?;
        let query = format!(
            "SELECT format('SELECT pg_drop_replication_slot(%L);', slot_name) FROM pg_catalog.pg_replication_slots WHERE slot_name = {}",
            escape_literal(slot)
        );
        let statements = Vec::from_iter(connection.value(&query)?);
        Ok(Self {
            statements,
            blind_spots: Vec::new(),
            is_unguarded: false,
            is_first: false,
            connection,
        })
    }

    pub fn proposals(&mut self) -> Result<Proposals, Error> {
        Proposals::find(&mut self.connection)
    }

    /// It gives up rather than queue the application behind a lock for long.
    pub fn apply(&mut self) -> Result<(), Error> {
        self.run("5s")
    }

    fn run(&mut self, lock_timeout: &str) -> Result<(), Error> {
        for statements in self.statements.chunks(STATEMENTS_PER_TRANSACTION) {
            let begin = format!(
                "BEGIN; SET LOCAL lock_timeout = '{lock_timeout}'; SET LOCAL search_path = pg_catalog;"
            );
            self.connection.execute(&(begin + &statements.join("\n")))?;
            publications::withdraw_keyless(&mut self.connection)?;
            self.connection.execute("COMMIT")?;
        }
        Ok(())
    }
}

/// Keeps a prepared database's publications up to date, as far as a role has the right. An error is worth another try.
pub(crate) fn publish_new_tables(
    database: &Address,
    replication: &Address,
    timeout: Duration,
) -> Result<(), Error> {
    let mut connection = connect(database, replication, timeout)?;
    let found = Found::by(&mut connection)?;
    if !found.has_inserts || !found.has_changes {
        return Err(Error::Protocol("the database has not been prepared".to_owned()));
    }
    let is_safe = found.trigger != Installed::No || found.accepts_the_risk;
    let changes = if is_safe { Changes::Publish } else { Changes::Leave };
    match Preparation::of_tables(connection, &found, changes)?.run("100ms") {
        // Another role owns the publication.
        Err(error) if error.sqlstate() == Some("42501") => Ok(()),
        result => result,
    }
}
