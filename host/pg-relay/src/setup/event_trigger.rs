//! The event triggers that take a table out of a publication before that could make a client's write fail.

use super::publications::{OBSTACLE, WITH_KEY};
use crate::{CHANGES_PUBLICATION, INSERTS_PUBLICATION};
use attestor_pg_wire::{Connection, Error, escape_literal};

/// Its own schema outlives a reset of `public`. Dropping it takes the triggers along.
pub(super) const REMOVAL: &str = "DROP SCHEMA IF EXISTS attestor_setup CASCADE;";

/// SET UNLOGGED is refused before the end of its command, so that one is told by its text.
fn body() -> String {
    format!(
        r#"
DECLARE
  is_at_start bool := tg_event = 'ddl_command_start';
  leaving record;
BEGIN
  IF tg_tag !~ '^(DROP|ALTER (TABLE|TYPE|INDEX))' OR (is_at_start AND current_query() !~* '\mset\s+unlogged\M') THEN RETURN; END IF;
  FOR leaving IN SELECT pubname, string_agg('ONLY ' || c.oid::regclass, ', ') AS tables
    FROM pg_publication p JOIN pg_publication_rel ON prpubid = p.oid JOIN pg_class c ON c.oid = prrelid {WITH_KEY}
    WHERE pubname IN ('{INSERTS_PUBLICATION}', '{CHANGES_PUBLICATION}') AND CASE
      WHEN is_at_start THEN pg_has_role(session_user, relowner, 'MEMBER')
        AND (lower(relname) = ANY (regexp_split_to_array(lower(current_query()), '[\s."*;]+')) OR strpos(current_query(), '"' || relname || '"') > 0)
      WHEN pubname = '{CHANGES_PUBLICATION}' AND c.oid IN (SELECT relation FROM pg_locks WHERE pid = pg_backend_pid()) THEN {OBSTACLE} IS NOT NULL END
    GROUP BY pubname
  LOOP
    EXECUTE format('ALTER PUBLICATION %I DROP TABLE %s', leaving.pubname, leaving.tables);
  END LOOP;
EXCEPTION WHEN insufficient_privilege THEN
  RAISE WARNING 'attestor could not take a table out of its publication: %', SQLERRM;
END "#
    )
}

pub(super) fn statements() -> Vec<String> {
    let function = "attestor_setup.keep_writes_working()";
    let trigger = |name: &str, event: &str| {
        [
            format!("CREATE EVENT TRIGGER {name} ON {event} EXECUTE FUNCTION {function};"),
            format!("ALTER EVENT TRIGGER {name} ENABLE ALWAYS;"),
        ]
    };
    let definition = format!(
        "CREATE FUNCTION {function} RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $${}$$;",
        body()
    );
    let first = [REMOVAL.to_owned(), "CREATE SCHEMA attestor_setup;".to_owned(), definition];
    let before = trigger("attestor_before_ddl", "ddl_command_start WHEN TAG IN ('ALTER TABLE')");
    first
        .into_iter()
        .chain(before)
        .chain(trigger("attestor_after_ddl", "ddl_command_end"))
        .collect()
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Installed {
    No,
    /// Another release installed it.
    Otherwise,
    Yes,
}

pub(super) fn installed(connection: &mut Connection) -> Result<Installed, Error> {
    let query = format!(
        "SELECT bool_and(prosrc = {}) FROM pg_catalog.pg_event_trigger JOIN pg_catalog.pg_proc p ON p.oid = evtfoid
         WHERE evtname IN ('attestor_before_ddl', 'attestor_after_ddl') AND evtenabled IN ('A', 'O') HAVING count(*) = 2",
        escape_literal(&body())
    );
    Ok(match connection.value(&query)?.as_deref() {
        None => Installed::No,
        Some("t") => Installed::Yes,
        Some(_) => Installed::Otherwise,
    })
}

/// Hosts give the right to roles that are no superusers, so it is tried.
pub(super) fn can_be_installed(connection: &mut Connection) -> Result<bool, Error> {
    let trial = connection
        .execute(&format!("BEGIN; SET LOCAL lock_timeout = '5s'; {}", statements().concat()));
    connection.execute("ROLLBACK")?;
    match trial {
        Err(error) if error.sqlstate() == Some("42501") => Ok(false),
        other => other.map(|_| true),
    }
}
