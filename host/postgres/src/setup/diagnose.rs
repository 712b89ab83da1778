//! Names each setting or privilege that a target lacks.

use super::Preparation;
use crate::{Address, Connection, Error};
use std::time::Duration;

#[derive(Clone, Copy, PartialEq)]
pub enum Severity {
    Fine,
    Warning,
    /// L2 cannot be reached.
    Failure,
}

pub type Finding = (Severity, String);

/// Each query returns a sentence for every trouble that it finds.
const OF_DATABASE: &[(Severity, &str)] = &[
    (Severity::Failure, "SELECT 'Postgres 15 or later is needed' WHERE current_setting('server_version_num')::int < 150000"),
    (Severity::Failure, "SELECT 'it is a standby; give the URL of the primary' WHERE pg_is_in_recovery()"),
    (
        Severity::Failure,
        "SELECT 'wal_level is ' || current_setting('wal_level') || '; run ALTER SYSTEM SET wal_level = logical, and restart'
         WHERE current_setting('wal_level') <> 'logical'",
    ),
    (
        Severity::Failure,
        "SELECT 'every replication slot is taken; raise max_replication_slots'
         WHERE (SELECT count(*) FROM pg_replication_slots) >= current_setting('max_replication_slots')::int",
    ),
    (
        Severity::Failure,
        "SELECT format('the relay cannot mark transactions; run GRANT EXECUTE ON FUNCTION %s TO %I', oid::regprocedure, current_user)
         FROM pg_proc WHERE proname = 'pg_logical_emit_message' AND proargtypes[2] = 'text'::regtype AND NOT has_function_privilege(oid, 'EXECUTE')",
    ),
    (
        Severity::Warning,
        "SELECT format('the idle slot %s holds %s of WAL; run `attestor amend` if it is this target''s, or else SELECT pg_drop_replication_slot(%L)',
                       slot_name, pg_size_pretty(pg_current_wal_lsn() - restart_lsn), slot_name)
         FROM pg_replication_slots WHERE NOT active AND NOT temporary AND CASE WHEN NOT pg_is_in_recovery() THEN restart_lsn IS NOT NULL END",
    ),
];

pub fn diagnose(database: &Address, replication: &Address, timeout: Duration) -> Vec<Finding> {
    let mut found = Vec::new();
    if let Err(error) = look(database, replication, timeout, &mut found) {
        found.push((Severity::Failure, format!("{}: {error}", database.origin())));
    }
    if found.iter().all(|(severity, _)| *severity != Severity::Failure) {
        found.insert(
            0,
            (
                Severity::Fine,
                format!("{} answers, and its change log can be read", database.origin()),
            ),
        );
    }
    found
}

fn look(
    database: &Address,
    replication: &Address,
    timeout: Duration,
    found: &mut Vec<Finding>,
) -> Result<(), Error> {
    let mut connection = Connection::open(database, timeout)?;
    for (severity, query) in OF_DATABASE {
        found.extend(
            connection
                .execute(query)?
                .into_iter()
                .flatten()
                .flatten()
                .map(|sentence| (*severity, sentence)),
        );
    }
    let is_pooled = |it: &mut Connection| it.own_process().map(|pid| pid.is_none());
    let replicating = Connection::open_pinned(replication, &[("replication", "database")], timeout)
        .and_then(|mut it| it.execute("IDENTIFY_SYSTEM"));
    if let Err(error) = replicating {
        let fix = if Connection::open(replication, timeout)
            .and_then(|mut it| is_pooled(&mut it))
            .unwrap_or(false)
        {
            "this is a connection pooler; put a direct URL in `log_url_env`".to_owned()
        } else if error.sqlstate() == Some("42501") {
            format!(
                "run ALTER ROLE {} REPLICATION, or name such a role's URL in `log_url_env`",
                postgres_protocol::escape::escape_identifier(&replication.user)
            )
        } else {
            "check `log_url_env`, max_wal_senders and pg_hba.conf".to_owned()
        };
        found.push((Severity::Failure, format!("the change log cannot be read ({error}); {fix}")));
    }
    if is_pooled(&mut connection)? {
        found.push((
            Severity::Warning,
            "the target's URL is that of a connection pooler, behind which notifications cannot be counted exactly".to_owned(),
        ));
    }
    let Preparation { statements, blind_spots, .. } =
        Preparation::plan(database, replication, timeout)?;
    if !statements.is_empty() {
        let is_new = statements.iter().any(|it| it.starts_with("CREATE"));
        let (severity, what) = if is_new {
            (Severity::Failure, "are missing")
        } else {
            (Severity::Warning, "are out of date")
        };
        found.push((
            severity,
            format!("the publications {what}; run `attestor pg init --apply` for this target"),
        ));
    }
    found.extend(
        blind_spots.into_iter().map(|spot| {
            (Severity::Warning, format!("the log does not show every change to {spot}"))
        }),
    );
    Ok(())
}
