//! Which tables each publication should have, and the SQL that makes it so.

use crate::{CHANGES_PUBLICATION, INSERTS_PUBLICATION};
use attestor_pg_wire::{Connection, Error};

/// The replica identity of the table `c`.
pub(super) const WITH_KEY: &str =
    "LEFT JOIN pg_index key ON key.indrelid = c.oid AND key.indimmediate AND key.indisvalid
      AND CASE c.relreplident WHEN 'd' THEN key.indisprimary WHEN 'i' THEN key.indisreplident END";

/// Why publishing the updates of the table `c` would make them fail, if it would.
pub(super) const OBSTACLE: &str = "CASE
        WHEN c.relpersistence <> 'p' THEN 'it is unlogged'
        WHEN c.relreplident <> 'f' AND key.indexrelid IS NULL THEN 'it has no primary key that is checked at once; add one, or set REPLICA IDENTITY FULL'
        WHEN current_setting('server_version_num')::int >= 180000 AND c.oid IN (SELECT attrelid FROM pg_attribute
          WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped AND (c.relreplident = 'f' OR attnum = ANY (key.indkey)))
          THEN 'its replica identity has a generated column'
      END";

/// Their rows are evidence, which a role that reads the log must not get.
pub(super) const LEDGERS: &str =
    "SELECT relnamespace FROM pg_class WHERE relname = 'attestor_format'";

/// What to do about publishing updates and deletes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Changes {
    Publish,
    Leave,
    Withdraw,
}

#[derive(Default)]
pub(super) struct Membership {
    pub statements: Vec<String>,
    pub blind_spots: Vec<String>,
}

/// With `by_schema`, which takes a superuser, a new table's inserts are published from its first moment.
/// `starts_empty` is for a publication of inserts that is about to be made.
pub(super) fn plan(
    connection: &mut Connection,
    changes: Changes,
    by_schema: bool,
    starts_empty: bool,
) -> Result<Membership, Error> {
    let (adds, withdraws) = (changes == Changes::Publish, changes == Changes::Withdraw);
    let query = format!(
        "WITH inserts AS (SELECT oid, puballtables FROM pg_publication WHERE pubname = '{INSERTS_PUBLICATION}' AND NOT {starts_empty}),
         schemas AS (SELECT oid, nspname, oid IN ({LEDGERS}) AS is_ledger, oid IN (SELECT pnnspid FROM pg_publication_namespace WHERE pnpubid = (SELECT oid FROM inserts)) AS is_in,
             {by_schema} AND (nspname = 'public' OR oid IN (SELECT relnamespace FROM pg_class WHERE relkind = 'r')) AND NOT EXISTS (SELECT FROM inserts WHERE puballtables) AS could_be
           FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$)'),
         tables AS (SELECT format('%I.%I', nspname, relname) AS name, pg_has_role(relowner, 'USAGE') AS is_own, is_ledger, {OBSTACLE} AS obstacle,
             relpersistence <> 'p' OR is_in OR could_be OR EXISTS (SELECT FROM inserts WHERE puballtables) AS needs_no_entry,
             c.oid IN (SELECT prrelid FROM pg_publication_rel WHERE prpubid = (SELECT oid FROM inserts)) AS has_inserts,
             c.oid IN (SELECT prrelid FROM pg_publication_rel WHERE prpubid = (SELECT oid FROM pg_publication WHERE pubname = '{CHANGES_PUBLICATION}')) AS has_changes
           FROM pg_class c JOIN schemas n ON n.oid = relnamespace {WITH_KEY} WHERE relkind = 'r' AND c.oid >= 16384),
         steps (name, is_own, obstacle, inserts, changes) AS (
           SELECT quote_ident(nspname), {by_schema}, NULL, CASE WHEN is_ledger AND is_in THEN 'DROP' WHEN NOT is_ledger AND NOT is_in AND could_be THEN 'ADD' END || ' TABLES IN SCHEMA', NULL FROM schemas
           UNION ALL SELECT name, is_own, CASE WHEN NOT is_ledger THEN obstacle END,
             CASE WHEN is_ledger THEN CASE WHEN has_inserts THEN 'DROP' END WHEN NOT (has_inserts OR needs_no_entry) THEN 'ADD' END || ' TABLE ONLY',
             CASE WHEN is_ledger OR obstacle IS NOT NULL OR {withdraws} THEN CASE WHEN has_changes THEN 'DROP' END WHEN {adds} AND NOT has_changes THEN 'ADD' END || ' TABLE ONLY' FROM tables)
         SELECT * FROM steps WHERE coalesce(obstacle, inserts, changes) IS NOT NULL ORDER BY 1"
    );
    let mut plan = Membership::default();
    for row in connection
        .execute(&format!("SET LOCAL search_path = pg_catalog; SET LOCAL jit = off; {query}"))?
    {
        let [Some(name), Some(is_own), obstacle, inserts, changes] = row.as_slice() else {
            continue;
        };
        let steps = [(INSERTS_PUBLICATION, inserts), (CHANGES_PUBLICATION, changes)];
        let steps = steps.into_iter().filter_map(|(publication, step)| {
            Some(format!("ALTER PUBLICATION {publication} {} {name};", step.as_ref()?))
        });
        if is_own == "f" && (inserts.is_some() || changes.is_some()) {
            plan.blind_spots.push(format!("{name}: another role owns it"));
        } else {
            plan.statements.extend(steps);
            plan.blind_spots
                .extend(obstacle.iter().filter(|_| !withdraws).map(|why| format!("{name}: {why}")));
        }
    }
    Ok(plan)
}

/// In an open transaction, whose locks keep the keys of the tables that it added as they are: takes out any that lost
/// its key since the plan was made.
pub(super) fn withdraw_keyless(connection: &mut Connection) -> Result<(), Error> {
    let keyless = connection.value(&format!(
        "SELECT string_agg('ONLY ' || c.oid::regclass, ', ') FROM pg_publication p JOIN pg_publication_rel r ON prpubid = p.oid JOIN pg_class c ON c.oid = prrelid {WITH_KEY}
         WHERE pubname = '{CHANGES_PUBLICATION}' AND r.xmin = pg_current_xact_id()::xid AND {OBSTACLE} IS NOT NULL"
    ))?;
    let withdraw = |tables| {
        connection.execute(&format!("ALTER PUBLICATION {CHANGES_PUBLICATION} DROP TABLE {tables}"))
    };
    keyless.map(withdraw).transpose().map(drop)
}
