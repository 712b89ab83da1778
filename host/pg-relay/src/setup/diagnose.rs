//! Names each setting or privilege that a target lacks.

use super::Preparation;
use attestor_common::Health;
use attestor_pg_wire::{Address, Connection, Error};
use std::time::Duration;

pub type Finding = (Health, String);

/// Each query returns a sentence for every trouble that it finds.
const OF_DATABASE: &[(Health, &str)] = &[
    (Health::Failed, "SELECT 'Postgres 15 or later is needed' WHERE current_setting('server_version_num')::int < 150000"),
    (Health::Failed, "SELECT 'it is a standby; give the URL of the primary' WHERE pg_is_in_recovery()"),
    (
        Health::Failed,
        "SELECT 'wal_level is ' || current_setting('wal_level') || '; run ALTER SYSTEM SET wal_level = logical, and restart'
         WHERE current_setting('wal_level') <> 'logical'",
    ),
    (
        Health::Failed,
        "SELECT format('fewer than three %s are free, and two are left to standbys; raise %s', what, setting)
         FROM (SELECT 'replication slots', 'max_replication_slots', count(*) FROM pg_replication_slots WHERE NOT (temporary AND slot_name ^@ 'attestor_')
           UNION ALL SELECT 'WAL senders', 'max_wal_senders', count(*) FROM pg_stat_replication WHERE NOT application_name ^@ 'attestor') taken (what, setting, count)
         WHERE count + 3 > current_setting(setting)::int",
    ),
    (
        Health::Failed,
        "SELECT format('the relay cannot mark transactions; run GRANT EXECUTE ON FUNCTION %s TO %I', oid::regprocedure, current_user)
         FROM pg_proc WHERE proname = 'pg_logical_emit_message' AND proargtypes[2] = 'text'::regtype AND NOT has_function_privilege(oid, 'EXECUTE')",
    ),
    (
        Health::Warning,
        "SELECT format('the idle slot %s holds %s of WAL; run `attestor amend` if it is this target''s, or else SELECT pg_drop_replication_slot(%L)',
                       slot_name, pg_size_pretty(pg_current_wal_lsn() - restart_lsn), slot_name)
         FROM pg_replication_slots WHERE NOT active AND NOT temporary AND CASE WHEN NOT pg_is_in_recovery() THEN restart_lsn IS NOT NULL END",
    ),
];

pub fn diagnose(database: &Address, replication: &Address, timeout: Duration) -> Vec<Finding> {
    let mut found = Vec::new();
    if let Err(error) = look(database, replication, timeout, &mut found) {
        found.push((Health::Failed, format!("{}: {error}", database.origin())));
    }
    if found.iter().all(|(severity, _)| *severity != Health::Failed) {
        found.insert(
            0,
            (
                Health::Passed,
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
    let is_pooled = |connection: &mut Connection| connection.own_process().map(|pid| pid.is_none());
    let replicating = Connection::open_pinned(replication, &[("replication", "database")], timeout)
        .and_then(|mut sender| sender.execute("IDENTIFY_SYSTEM"));
    if let Err(error) = replicating {
        let fix = if Connection::open(replication, timeout)
            .and_then(|mut sender| is_pooled(&mut sender))
            .unwrap_or(false)
        {
            "this is a connection pooler; put a direct URL in `log_url_env`".to_owned()
        } else if error.sqlstate() == Some("42501") {
            format!(
                "run ALTER ROLE {} REPLICATION, or name such a role's URL in `log_url_env`",
                attestor_pg_wire::escape_identifier(&replication.user)
            )
        } else {
            "check `log_url_env`, max_wal_senders and pg_hba.conf".to_owned()
        };
        found.push((Health::Failed, format!("the change log cannot be read ({error}); {fix}")));
    }
    if is_pooled(&mut connection)? {
        found.push((
            Health::Warning,
            "the target's URL is that of a connection pooler, behind which notifications cannot be counted exactly".to_owned(),
        ));
    }
    let Preparation { statements, blind_spots, is_first, is_unguarded, .. } =
        Preparation::plan(database, replication, timeout, false)?;
    // Each action adds new tables by itself.
    let is_behind = statements.iter().any(|statement| {
        !statement.starts_with("ALTER PUBLICATION") || statement.contains(" DROP ")
    });
    let trouble = match (is_first, is_behind, is_unguarded) {
        (true, ..) => Some((Health::Failed, "the publications are missing")),
        (_, true, true) => Some((
            Health::Warning,
            "there is no event trigger, so a table that loses its key would refuse updates and deletes",
        )),
        (_, true, false) => Some((Health::Warning, "the publications are out of date")),
        _ => None,
    };
    found.extend(trouble.map(|(severity, what)| {
        (severity, format!("{what}; run `attestor pg init --apply` for this target"))
    }));
    found.extend(
        blind_spots
            .into_iter()
            .map(|spot| (Health::Warning, format!("the log does not show every change to {spot}"))),
    );
    Ok(())
}
