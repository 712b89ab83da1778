//! DDL, DROP and TRUNCATE.

use super::{ORDERS, PROVEN, assert_cases, on_each_version, triggered};
use crate::support::{VERIFIED, gap};
use serde_json::json;

const MISSING: &str = "MISMATCH L2 NO_EFFECT missing_change";
const UNEXPECTED: &str = "MISMATCH L2 STATE_CHANGED unexpected_table";

#[test]
fn ddl_is_held_against_the_catalog() {
    let schema = [
        ORDERS,
        &triggered("builds", "AFTER UPDATE", "CREATE TABLE built (); RETURN NULL"),
        &triggered("builds_late", "DEFERRED UPDATE", "CREATE TABLE built_late (); RETURN NULL"),
        &triggered("scratches_late", "DEFERRED UPDATE", "CREATE TEMP TABLE scratch (); RETURN NULL"),
        "CREATE TABLE wide (a int, b int, c int); CREATE TABLE spare (); CREATE SCHEMA types; CREATE TYPE types.mood AS ENUM (); ALTER TABLE wide ADD mood types.mood;
         CREATE SCHEMA bare; ALTER DEFAULT PRIVILEGES IN SCHEMA bare GRANT SELECT ON TABLES TO PUBLIC; CREATE VIEW shown AS SELECT 1 n; CREATE TABLE sized (name varchar(5));",
        &triggered("narrows", "AFTER UPDATE", "DROP TABLE spare; ALTER TABLE wide DROP a; RETURN NULL"),
        &triggered("narrows_late", "DEFERRED UPDATE", "CREATE TEMP TABLE scratch (); ALTER TABLE wide DROP b; RETURN NULL"),
        &triggered("scratches", "AFTER UPDATE", "CREATE TEMP TABLE scratch (); RETURN NULL"),
        &triggered("promotes", "AFTER UPDATE", "CREATE ROLE intruder; RETURN NULL"),
        &triggered("masks", "AFTER UPDATE", "CREATE TEMP TABLE scratch (); CREATE DOMAIN lasting int; RETURN NULL"),
        "CREATE FUNCTION undo() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
           IF to_regclass('doomed') IS NOT NULL THEN DROP TABLE doomed; END IF;
           IF EXISTS (SELECT FROM pg_attribute WHERE attname = 'doomed') THEN ALTER TABLE orders DROP COLUMN doomed; END IF; END $$;
         CREATE EVENT TRIGGER undo ON ddl_command_end EXECUTE FUNCTION undo();",
    ];
    on_each_version(&schema.concat(), |db| {
        let created = db.sql("CREATE TABLE notes (id serial PRIMARY KEY, body varchar(20) NOT NULL, \"At\" timestamp with time zone DEFAULT now())", "");
        assert_eq!(created["summary"], "Postgres created the table public.notes.");
        let other_shape = "UNVERIFIABLE L2 REPORTED_EFFECT schema_not_confirmed";
        let (not_checked, unasked) = (
            "UNVERIFIABLE L2 STATE_CHANGED statement_not_checked",
            "MISMATCH L2 STATE_CHANGED unexpected_schema_change",
        );
        assert_cases(
            db,
            &[
                (
                    "ALTER TABLE notes ADD COLUMN tags text[], ADD rank numeric(4, 1) DEFAULT random(), DROP COLUMN \"At\"",
                    "",
                    PROVEN,
                ),
                (
                    "ALTER TABLE notes RENAME body TO title; ALTER TABLE notes ALTER title TYPE text, ALTER title DROP NOT NULL, ADD CONSTRAINT few CHECK (id < 9)",
                    "{}",
                    PROVEN,
                ),
                (
                    "CREATE INDEX by_title ON notes (title); CREATE VIEW recent AS SELECT * FROM notes; DROP VIEW recent; DROP INDEX by_title",
                    "",
                    PROVEN,
                ),
                (
                    "CREATE SCHEMA \"My Shop\"; CREATE TABLE \"My Shop\".a (n int); INSERT INTO \"My Shop\".a VALUES (1); CREATE TABLE b AS TABLE orders",
                    "",
                    PROVEN,
                ),
                ("CREATE TABLE first (n int); ALTER TABLE first RENAME TO second", "", PROVEN),
                (
                    "CREATE TABLE IF NOT EXISTS orders (id int); DROP TABLE IF EXISTS nothing",
                    "",
                    "VERIFIED L2 NO_EFFECT",
                ),
                ("CREATE TABLE IF NOT EXISTS orders (id text, other int)", "", other_shape),
                ("BEGIN; CREATE TABLE lost (n int)", "", MISSING),
                ("BEGIN; ALTER TABLE orders ADD COLUMN lost int", "{}", MISSING),
                ("ALTER TABLE IF EXISTS nothing ADD COLUMN lost int", "", MISSING),
                ("CREATE TABLE doomed (n int)", "", "MISMATCH L2 NO_EFFECT missing_change"),
                (
                    "ALTER TABLE orders ADD COLUMN doomed int",
                    "",
                    "MISMATCH L2 STATE_CHANGED unexpected_schema_change missing_change",
                ),
                (
                    "CREATE TABLE half (n int); SELECT 1/0",
                    "",
                    "MISMATCH L2 STATE_CHANGED committed_despite_failure",
                ),
                ("CREATE ROLE auditor", "", not_checked),
                ("DO $$ BEGIN CREATE TABLE inside (); END $$", "{}", not_checked),
                ("UPDATE builds SET n = 1 WHERE id = 1", "", unasked),
                (
                    "UPDATE builds_late SET n = 1 WHERE id = 1",
                    "",
                    "UNVERIFIABLE L2 STATE_CHANGED unexplained_attempt",
                ),
                (
                    "BEGIN; TRUNCATE b; UPDATE scratches_late SET n = 1 WHERE id = 1; COMMIT",
                    "",
                    PROVEN,
                ),
                (
                    "UPDATE narrows SET n = 1 WHERE id = 1",
                    r#"{"narrows": {"update": 1}, "spare": {"drop": true}}"#,
                    unasked,
                ),
                (
                    "UPDATE narrows_late SET n = 1 WHERE id = 1",
                    "",
                    "MISMATCH L2 STATE_CHANGED unexpected_schema_change",
                ),
                ("DROP SCHEMA types CASCADE", "{}", not_checked),
                ("DROP SCHEMA bare", "", PROVEN),
                (
                    "BEGIN; ALTER TABLE scratches ADD more int; UPDATE scratches SET more = 1 WHERE id = 1; COMMIT",
                    "",
                    PROVEN,
                ),
                ("CREATE TABLE IF NOT EXISTS shown (n int)", "", other_shape),
                ("ALTER TABLE sized ADD IF NOT EXISTS name varchar(500)", "", other_shape),
                ("CREATE UNIQUE INDEX IF NOT EXISTS orders_pkey ON wide (c)", "", other_shape),
                ("ALTER TABLE IF EXISTS nothing RENAME TO something", "", other_shape),
                ("UPDATE promotes SET n = 1 WHERE id = 1", "", unasked),
                (
                    "UPDATE masks SET n = 1 WHERE id = 1",
                    "",
                    "UNVERIFIABLE L2 STATE_CHANGED unexplained_attempt",
                ),
            ],
        );
    });
}

#[test]
fn a_drop_or_a_truncate_is_named_and_must_be_claimed() {
    let tables: String =
        ('a'..='h').map(|name| format!("CREATE TABLE {name} AS TABLE orders;")).collect();
    let schema = [
        ORDERS,
        &tables,
        "CREATE UNLOGGED TABLE cache AS TABLE orders; CREATE TABLE lines (id int PRIMARY KEY REFERENCES orders); ANALYZE;
         CREATE TABLE parted (n int) PARTITION BY LIST (n); CREATE TABLE parted_1 PARTITION OF parted FOR VALUES IN (1); CREATE TABLE parted_2 PARTITION OF parted DEFAULT;
         CREATE SCHEMA old; CREATE TABLE old.kept (n int);",
        &triggered("empties", "AFTER UPDATE", "TRUNCATE cache; RETURN NULL"),
        &triggered("empties_late", "DEFERRED UPDATE", "TRUNCATE cache; RETURN NULL"),
        &triggered("drops", "AFTER UPDATE", "DROP TABLE g; RETURN NULL"),
        &triggered("drops_late", "DEFERRED UPDATE", "DROP TABLE h; RETURN NULL"),
    ];
    on_each_version(&schema.concat(), |db| {
        let named = db.sql("TRUNCATE cache; DROP TABLE a", "");
        assert_eq!(
            (&named["summary"], &named["observed"]["changes"]),
            (
                &"Postgres dropped public.a (301 rows), truncated public.cache (301 rows).".into(),
                &json!({"public.a": {"drop": true}, "public.cache": {"truncate": true}})
            )
        );
        let (left_out, cascade) =
            ("MISMATCH L2 STATE_CHANGED unexpected_operation", "TRUNCATE orders CASCADE");
        assert_cases(
            db,
            &[
                ("DROP TABLE b", r#"{"b": {"drop": true}}"#, PROVEN),
                ("DROP TABLE c", "{}", UNEXPECTED),
                (
                    "DROP TABLE d; CREATE TABLE d (n int); INSERT INTO d VALUES (1)",
                    r#"{"d": {"drop": true, "insert": 1}}"#,
                    PROVEN,
                ),
                ("TRUNCATE e; INSERT INTO e VALUES (1)", r#"{"e": {"insert": 1}}"#, left_out),
                (
                    "TRUNCATE e; INSERT INTO e VALUES (1)",
                    r#"{"e": {"insert": 1, "truncate": true}}"#,
                    PROVEN,
                ),
                ("SELECT 1", r#"{"f": {"drop": true}, "cache": {"truncate": true}}"#, MISSING),
                (
                    "BEGIN; DROP TABLE f; TRUNCATE cache; ROLLBACK; BEGIN; SAVEPOINT s; DROP TABLE f; ROLLBACK TO s; COMMIT",
                    "{}",
                    "VERIFIED L2 NO_EFFECT",
                ),
                (
                    "ALTER TABLE cache ALTER total TYPE bigint; VACUUM FULL cache; ALTER TABLE cache ADD COLUMN n int",
                    "{}",
                    PROVEN,
                ),
                ("TRUNCATE parted_1", r#"{"parted_1": {"truncate": true}}"#, PROVEN),
                (
                    "TRUNCATE parted",
                    r#"{"parted_1": {"truncate": true}, "parted_2": {"truncate": true}}"#,
                    PROVEN,
                ),
                (
                    "TRUNCATE parted_1; TRUNCATE parted_2",
                    r#"{"parted": {"truncate": true}}"#,
                    PROVEN,
                ),
                (
                    "TRUNCATE parted",
                    r#"{"parted_1": {"truncate": true}}"#,
                    "MISMATCH L2 STATE_CHANGED unexpected_operation missing_change",
                ),
                (
                    "TRUNCATE parted_1",
                    r#"{"parted": {"truncate": true}}"#,
                    "MISMATCH L2 STATE_CHANGED missing_change unexpected_table",
                ),
                (
                    "TRUNCATE parted_2",
                    r#"{"parted_1": {"truncate": true}}"#,
                    "MISMATCH L2 STATE_CHANGED missing_change unexpected_table",
                ),
                (
                    "TRUNCATE parted; DROP TABLE parted_2",
                    r#"{"parted": {"truncate": true}, "parted_2": {"drop": true}}"#,
                    PROVEN,
                ),
                ("DROP TABLE parted", r#"{"parted": {"drop": true}}"#, PROVEN),
                ("DROP SCHEMA old CASCADE", "", PROVEN),
                (cascade, "", "UNVERIFIABLE L2 STATE_CHANGED footprint_unknown"),
                (cascade, r#"{"orders": {"truncate": true}}"#, UNEXPECTED),
                ("UPDATE empties SET n = 1 WHERE id = 1", "", UNEXPECTED),
                (
                    "UPDATE empties SET n = 1 WHERE id = 1",
                    r#"{"empties": {"update": 1}, "cache": {"truncate": true}}"#,
                    PROVEN,
                ),
                ("UPDATE empties_late SET n = 1 WHERE id = 1", "", UNEXPECTED),
                ("UPDATE drops SET n = 1 WHERE id = 1", "", UNEXPECTED),
                (
                    "UPDATE drops_late SET n = 1 WHERE id = 1",
                    "",
                    "UNVERIFIABLE L2 STATE_CHANGED unexplained_attempt",
                ),
            ],
        );
    });
}

#[test]
fn ddl_that_ran_elsewhere_is_read_back() {
    on_each_version(ORDERS, |db| {
        let differs = "MISMATCH L1 FAILED_EFFECT schema_differs";
        for (sql, expected) in [
            ("CREATE TABLE orders (id integer PRIMARY KEY, status text)", VERIFIED),
            (
                "ALTER TABLE public.orders ADD COLUMN total int; UPDATE orders SET status = 'paid' WHERE id = 1",
                VERIFIED,
            ),
            ("CREATE TABLE gone (n int); DROP TABLE gone", VERIFIED),
            ("CREATE TABLE notes (id int)", differs),
            ("ALTER TABLE orders ADD COLUMN note text", differs),
            ("ALTER TABLE orders ADD COLUMN IF NOT EXISTS note text", differs),
            ("ALTER TABLE orders ADD COLUMN total text", differs),
            ("DROP TABLE orders", differs),
            ("TRUNCATE orders", &gap("footprint_unknown")),
        ] {
            let action = json!({"verb": "sql", "target": "db", "arguments": {"sql": sql}, "report": {"outcome": "success", "output": {"rowCount": sql.contains("UPDATE").then_some(1)}}});
            assert_eq!(db.project.gist(&action), expected, "{sql}");
        }
    });
}
