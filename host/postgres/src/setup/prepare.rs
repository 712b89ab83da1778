//! The SQL that prepares a database, worked out from its catalog. It never makes a write fail.

use crate::{Address, CHANGES_PUBLICATION, Connection, Error, INSERTS_PUBLICATION};
use std::time::Duration;

/// Each ordinary table, whether this role may publish it, why its updates must not be published if
/// there is a reason, and whether it is in each publication.
const TABLES: &str = "
    SELECT format('%I.%I', n.nspname, c.relname), pg_has_role(c.relowner, 'USAGE'),
      CASE
        WHEN c.relpersistence <> 'p' THEN 'it is unlogged'
        WHEN c.relreplident = 'f' THEN CASE WHEN current_setting('server_version_num')::int >= 180000
          AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped)
          THEN 'it has REPLICA IDENTITY FULL and a generated column' END
        WHEN key.indexrelid IS NULL THEN 'it has no primary key that is checked at once; add one, or set REPLICA IDENTITY FULL'
        WHEN current_setting('server_version_num')::int >= 180000
          AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND attnum = ANY (key.indkey))
          THEN 'its key has a generated column'
      END,
      c.relpersistence <> 'p' OR EXISTS (SELECT FROM pg_publication p WHERE pubname = $1 AND (puballtables
        OR EXISTS (SELECT FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = c.oid))),
      EXISTS (SELECT FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $2 AND prrelid = c.oid)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_index key ON key.indrelid = c.oid AND key.indimmediate AND key.indisvalid
      AND CASE c.relreplident WHEN 'd' THEN key.indisprimary WHEN 'i' THEN key.indisreplident END
    WHERE c.relkind = 'r' AND c.oid >= 16384 AND c.relpersistence <> 't' AND n.nspname <> 'information_schema'
    ORDER BY 1";

/// What triggers and cascades appear to write: a table and an operation, or a column that they set.
const SIDE_EFFECTS: &str = r#"
    WITH bodies AS (SELECT tgrelid, prosrc FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid WHERE NOT tgisinternal AND tgenabled <> 'D'),
    writes AS (
      SELECT c.oid, lower(left(m[1], 6)) AS operation, 1 AS rows
      FROM bodies, regexp_matches(prosrc, '\m(insert\s+into|update|delete\s+from)\s+(?:"?(\w+)"?\.)?"?(\w+)', 'gi') m
      JOIN pg_class c ON c.relkind IN ('r', 'p') AND c.oid >= 16384 AND lower(c.relname) = lower(m[3])
      WHERE m[2] IS NULL OR lower(m[2]) = lower(c.relnamespace::regnamespace::text)
      UNION SELECT conrelid, 'delete', 100 FROM pg_constraint WHERE confdeltype = 'c' AND conparentid = 0
      UNION SELECT conrelid, 'update', 100 FROM pg_constraint WHERE (confdeltype IN ('n', 'd') OR confupdtype IN ('c', 'n', 'd')) AND conparentid = 0)
    SELECT format('also.%s.%s = %s', to_json(relnamespace::regnamespace || '.' || relname), operation, max(rows))
    FROM writes JOIN pg_class USING (oid) GROUP BY relnamespace, relname, operation
    UNION ALL
    SELECT format('auto_columns = %s', json_agg(DISTINCT relname || '.' || attname))
    FROM bodies, regexp_matches(prosrc, '(?:^|;|\mbegin|\mthen|\melse)\s*new\."?(\w+)"?\s*:?=', 'gi') m, pg_attribute, pg_class c
    WHERE attrelid = tgrelid AND c.oid = tgrelid AND NOT c.relispartition AND lower(attname) = lower(m[1]) HAVING count(*) > 0
    ORDER BY 1"#;

pub struct Preparation {
    /// Empty when the database is prepared.
    pub statements: Vec<String>,
    /// Tables whose changes the log will not show, each with the reason.
    pub blind_spots: Vec<String>,
    /// Lines for the target's configuration. They are guesses from the text of triggers.
    pub proposals: Vec<String>,
    connection: Connection,
}

impl Preparation {
    /// Acts as the log's role if that is a superuser, and otherwise as the tables' owner.
    pub fn plan(
        database: &Address,
        replication: &Address,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let is_superuser = |connection: &mut Connection| {
            connection.value("SHOW is_superuser").is_ok_and(|it| it.as_deref() == Some("on"))
        };
        let superuser = Connection::open(replication, timeout)
            .ok()
            .and_then(|mut it| is_superuser(&mut it).then_some(it));
        let mut connection = superuser.map_or_else(|| Connection::open(database, timeout), Ok)?;
        let (mut statements, mut blind_spots) = (Vec::new(), Vec::new());

        let existing =
            connection.execute("SELECT pubname FROM pg_catalog.pg_publication")?.concat();
        let is_new = |name: &str| !existing.contains(&Some(name.to_owned()));
        let takes_all = is_new(INSERTS_PUBLICATION) && is_superuser(&mut connection);
        if is_new(INSERTS_PUBLICATION) {
            let scope = if takes_all { " FOR ALL TABLES" } else { "" };
            statements.push(format!("CREATE PUBLICATION {INSERTS_PUBLICATION}{scope} WITH (publish = 'insert, truncate');"));
        }
        if is_new(CHANGES_PUBLICATION) {
            statements.push(format!(
                "CREATE PUBLICATION {CHANGES_PUBLICATION} WITH (publish = 'update, delete');"
            ));
        }
        let [inserts, changes] =
            [INSERTS_PUBLICATION, CHANGES_PUBLICATION].map(crate::escape_literal);
        for row in connection.execute(&TABLES.replace("$1", &inserts).replace("$2", &changes))? {
            let [Some(table), Some(owned), obstacle, Some(has_inserts), Some(has_changes)] =
                row.as_slice()
            else {
                continue;
            };
            let mut wanted = Vec::new();
            if has_inserts == "f" && !takes_all {
                wanted.push(format!(
                    "ALTER PUBLICATION {INSERTS_PUBLICATION} ADD TABLE ONLY {table};"
                ));
            }
            match (obstacle, has_changes == "t") {
                (None, false) => wanted.push(format!(
                    "ALTER PUBLICATION {CHANGES_PUBLICATION} ADD TABLE ONLY {table};"
                )),
                // It lost its key after it was published, and its updates fail until it is taken out.
                (Some(_), true) => wanted.push(format!(
                    "ALTER PUBLICATION {CHANGES_PUBLICATION} DROP TABLE ONLY {table};"
                )),
                _ => {}
            }
            if owned == "f" && !wanted.is_empty() {
                blind_spots.push(format!("{table}: another role owns it"));
            } else {
                statements.append(&mut wanted);
                blind_spots.extend(obstacle.as_ref().map(|why| format!("{table}: {why}")));
            }
        }
        let proposals = connection.execute(SIDE_EFFECTS)?.into_iter().flatten().flatten().collect();
        Ok(Self { statements, blind_spots, proposals, connection })
    }

    /// All or nothing. It gives up rather than queue the application behind a lock.
    pub fn apply(&mut self) -> Result<(), Error> {
        self.connection
            .execute(&format!("SET lock_timeout = '5s'; {}", self.statements.join("\n")))
            .map(drop)
    }
}
