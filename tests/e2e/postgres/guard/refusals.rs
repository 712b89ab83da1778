//! What is stopped.

use super::decision;
use crate::postgres::{ORDERS, on_each_server, on_each_version, result, triggered};
use crate::support::{Output, gist};
use serde_json::json;

const MORE: &str = "CREATE TABLE lines (id serial PRIMARY KEY, \"order\" int REFERENCES orders ON DELETE CASCADE);
    INSERT INTO lines (\"order\") VALUES (1), (1); CREATE TABLE audit (what text);
    CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE people (id int PRIMARY KEY, name text, mood mood);
    INSERT INTO people SELECT id, 'somebody', 'sad' FROM generate_series(1, 11) id;
    CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM people';";

/// The counters are enough for each of these.
const BY_COUNTS: &[(&str, &str, &str)] = &[
    ("DELETE FROM orders WHERE id = 1", "", "unexpected_table"),
    ("UPDATE audited SET n = 1 WHERE id = 1", "", "unexpected_table"),
    ("UPDATE deferred SET n = 1 WHERE id = 1", "", "unexpected_table"),
    ("UPDATE noisy SET n = 1 WHERE id = 1", "", "unexpected_notification"),
    ("UPDATE rewritten SET n = 1 WHERE id = 1", "", "value_mismatch"),
    (
        "UPDATE orders SET total = 1 WHERE id < 4",
        r#"{"orders": {"update": 1}}"#,
        "row_count_exceeded",
    ),
    ("UPDATE orders SET total = 1 WHERE id < 4", r#"{"orders": {"update": 5}}"#, "missing_change"),
    ("UPDATE orders SET total = 1", "", "every_row_hit"),
    ("UPDATE orders SET total = 1 WHERE id = id", "", "every_row_hit"),
    ("DELETE FROM people WHERE id > 0", "", "every_row_hit"),
    ("BEGIN; DELETE FROM people WHERE true; DROP TABLE people; COMMIT", "", "every_row_hit"),
    (
        "WITH gone AS (DELETE FROM people RETURNING 1) SELECT count(*) FROM gone",
        "",
        "every_row_hit",
    ),
    ("SELECT wipe()", "", "every_row_hit"),
    ("INSERT INTO audit SELECT generate_series(1, 1001)", "", "row_limit_exceeded"),
    ("TRUNCATE people", "", "data_would_be_lost"),
    ("DROP TABLE people", "", "data_would_be_lost"),
    ("DROP SCHEMA public CASCADE", "", "data_would_be_lost"),
    ("DO $$ BEGIN DROP TABLE people; END $$", "", "data_would_be_lost"),
    ("DO $$ BEGIN TRUNCATE people; END $$", "", "data_would_be_lost"),
    (
        "DO $$ BEGIN ALTER TABLE people DROP name; EXCEPTION WHEN division_by_zero THEN END $$",
        "",
        "data_would_be_lost",
    ),
    ("DROP TYPE mood CASCADE", "", "data_would_be_lost"),
    ("ALTER TABLE people DROP COLUMN name", "", "data_would_be_lost"),
    (
        "ALTER TABLE people ALTER name TYPE varchar(2) USING name::varchar(2)",
        "",
        "data_would_be_lost",
    ),
    (
        "BEGIN; ALTER TABLE people RENAME TO spare; CREATE TABLE people (id int); DROP TABLE spare; COMMIT",
        "",
        "data_would_be_lost",
    ),
    (
        "BEGIN; ALTER TABLE people ADD IF NOT EXISTS name text; UPDATE people SET name = NULL; COMMIT",
        "",
        "every_row_hit",
    ),
    ("DROP DATABASE postgres", "", "data_would_be_lost"),
];

fn schema() -> String {
    [
        ORDERS,
        MORE,
        &triggered("audited", "AFTER UPDATE", "INSERT INTO audit VALUES ('x'); RETURN NULL"),
        &triggered("deferred", "DEFERRED UPDATE", "INSERT INTO audit VALUES ('x'); RETURN NULL"),
        &triggered("noisy", "AFTER UPDATE", "NOTIFY mail; RETURN NULL"),
        &triggered("rewritten", "BEFORE UPDATE", "NEW.n := 99; RETURN NEW"),
        &triggered("stamped", "BEFORE UPDATE", "NEW.note := 'stamp'; RETURN NEW"),
        &triggered("swallowed", "BEFORE UPDATE", "RETURN NULL"),
        "ALTER TABLE stamped REPLICA IDENTITY DEFAULT",
    ]
    .concat()
}

#[test]
fn a_wrong_or_destructive_write_is_stopped() {
    on_each_version(&schema(), |db| {
        db.assert_refused(BY_COUNTS);
        db.assert_refused(&[
            ("UPDATE stamped SET n = 1 WHERE id = 1", "", "unexpected_column"),
            ("UPDATE swallowed SET n = 1 WHERE id = 1", "", "missing_change"),
        ]);
        let stopped = db.guarded("DELETE FROM orders WHERE id = 1", "");
        let would = json!({"changes": {"public.lines": {"delete": 2}, "public.orders": {"delete": 1}}, "notifications": {}});
        assert_eq!(stopped["guard"], json!({"decision": "refused", "would": would}));
        assert_eq!(gist(&stopped), "VERIFIED L2 FAILED_EFFECT");
        assert!(db.project.deeds().last().unwrap().contains(r#""code":"guard_refused""#));
        let said = db
            .project
            .command("sql --target db --guard refuse")
            .arg("UPDATE orders SET total = 1")
            .output();
        Output::from(said.unwrap())
            .expect(5, "Stopped · Attestor stopped this transaction, so nothing changed. It would have updated 301 rows in public.orders.")
            .expect(5, "--claim");

        // What was refused says how to declare it.
        for sql in [
            "ALTER TABLE people DROP COLUMN name",
            "DROP TYPE mood CASCADE",
            "UPDATE orders SET total = 1",
            "DROP TABLE people",
        ] {
            db.assert_allowed(&[(sql, &db.guarded(sql, "")["guard"]["would"].to_string())]);
        }
    });
}

#[test]
fn a_refusal_under_a_claim_is_a_true_failure() {
    on_each_version(ORDERS, |db| {
        let stopped =
            db.guarded("UPDATE orders SET total = 1 WHERE id < 4", r#"{"orders": {"update": 1}}"#);
        assert_eq!(gist(&stopped), "VERIFIED L2 FAILED_EFFECT");
    });
}

#[test]
fn a_stock_server_is_guarded_by_its_counters() {
    on_each_server("wal_level = replica", |db| {
        db.execute(&schema());
        db.assert_refused(BY_COUNTS);
        db.assert_allowed(&[("UPDATE orders SET total = 2 WHERE id < 300", "")]);
        let stopped = db.guarded("TRUNCATE people", "");
        assert!(
            stopped["summary"].as_str().unwrap().contains("counters, with no change log"),
            "{stopped}"
        );
        db.project.assert_verifies_and_replays();
    });
}

#[test]
fn a_claim_and_max_rows_are_budgets_across_transactions() {
    on_each_version(
        &[ORDERS, &triggered("noisy", "AFTER UPDATE", "NOTIFY mail; RETURN NULL")].concat(),
        |db| {
            let pay = "UPDATE orders SET total = total + 5 WHERE id = 1";
            db.configure("guard = \"refuse\"\nmax_rows = 3");
            let retried = result(db.psql(&[pay, pay], r#"{"orders": {"update": 1}}"#));
            assert_eq!(
                (decision(&retried), &retried["status"]),
                ("refused row_count_exceeded".to_owned(), &json!(5))
            );
            assert_eq!(
                (gist(&retried).as_str(), db.execute("SELECT sum(total) FROM orders").as_str()),
                ("VERIFIED L2 STATE_CHANGED", "5")
            );

            assert_eq!(decision(&result(db.psql(&[pay; 4], ""))), "refused row_limit_exceeded");
            assert_eq!(db.execute("SELECT sum(total) FROM orders"), "20");

            let (notify, claim) = (
                "UPDATE noisy SET n = 1 WHERE id = 1",
                r#"{"changes": {"noisy": {"update": 2}}, "notifications": {"mail": 1}}"#,
            );
            assert_eq!(
                decision(&result(db.psql(&[notify, notify], claim))),
                "refused unexpected_notification"
            );

            // A transaction that fails at its commit spends nothing.
            db.execute("ALTER TABLE orders ADD parent int REFERENCES orders INITIALLY DEFERRED");
            let orphan = "UPDATE orders SET parent = -1 WHERE id = 1";
            assert_eq!(
                decision(&result(db.psql(&[orphan, pay], r#"{"orders": {"update": 1}}"#))),
                "allowed"
            );

            let off =
                db.command("sql", "").args(["--guard=off", "UPDATE orders SET total = 0"]).spawn();
            assert_eq!(decision(&result(off.unwrap())), "unguarded");
        },
    );
}

#[test]
fn what_no_rollback_takes_back_never_runs() {
    let schema = "CREATE EXTENSION dblink; CREATE TABLE t (id serial PRIMARY KEY);
        CREATE PROCEDURE inner_one() LANGUAGE plpgsql AS 'BEGIN INSERT INTO t DEFAULT VALUES; COMMIT; END';
        CREATE PROCEDURE outer_one() LANGUAGE plpgsql AS 'BEGIN CALL inner_one(); END';
        CREATE PROCEDURE harmless() LANGUAGE plpgsql AS 'BEGIN INSERT INTO t DEFAULT VALUES; /* no COMMIT; here */ END';";
    on_each_version(schema, |db| {
        let escape = format!("dblink_exec('{}', 'INSERT INTO t DEFAULT VALUES')", db.url());
        db.execute(&triggered("linked", "AFTER UPDATE", &format!("PERFORM {escape}; RETURN NULL")));
        let held = "cannot_be_held";
        db.assert_refused(&[
            ("DO $$ BEGIN INSERT INTO t DEFAULT VALUES; COMMIT; END $$", "", held),
            ("CALL outer_one()", "", held),
            (&format!("SELECT {escape}"), "", held),
            (&format!("PREPARE p AS SELECT {escape}; EXECUTE p"), "", held),
            (&format!("BEGIN; CREATE FUNCTION late() RETURNS text LANGUAGE sql AS $$ SELECT {escape} $$; SELECT late()"), "", held),
            ("UPDATE linked SET n = 1 WHERE id = 1", "", held),
            ("BEGIN; INSERT INTO linked VALUES (9); PREPARE TRANSACTION 'x'", "", held),
            ("ALTER SYSTEM SET work_mem = '1MB'", "", held),
        ]);
        assert_eq!(db.execute("SELECT is_called FROM t_id_seq"), "f");
        db.assert_allowed(&[
            ("CALL harmless()", ""),
            ("VACUUM t", ""),
            ("CREATE INDEX CONCURRENTLY ON t (id)", ""),
            ("CREATE DATABASE shadow; DROP DATABASE shadow", ""),
        ]);

        // In the middle of one query, and with the connection usable afterwards.
        db.configure("guard = \"refuse\"");
        let both = format!("INSERT INTO t VALUES (50); SELECT {escape}");
        assert_eq!(
            decision(&result(db.psql(&[&both, "INSERT INTO t VALUES (51)"], ""))),
            "refused cannot_be_held"
        );
        assert_eq!(db.execute("SELECT string_agg(id::text, ' ' ORDER BY id) FROM t"), "1 51");
    });
}

#[test]
fn a_dry_run_shows_the_true_rows_and_changes_nothing() {
    on_each_version(&schema(), |db| {
        let dry =
            |sql: &str| result(db.command("sql", "").args(["--dry-run", sql]).spawn().unwrap());
        let before = db.execute(super::CONTENTS);
        let script = dry("INSERT INTO lines (\"order\") VALUES (2); BEGIN; UPDATE stamped SET n = 4 WHERE id = 1; COMMIT;
            BEGIN; DELETE FROM people; ROLLBACK; DELETE FROM orders WHERE id = 2; BEGIN; TRUNCATE people");
        let changes = json!({"public.lines": {"insert": 1, "delete": 1}, "public.orders": {"delete": 1}, "public.stamped": {"update": 1}});
        assert_eq!(
            (&script["guard"]["decision"], &script["guard"]["would"]["changes"], &script["status"]),
            (&json!("dry_run"), &changes, &json!(0))
        );
        let summary = script["summary"].as_str().unwrap();
        assert!(
            summary.contains("The guard would stop it")
                && summary.contains("sequences: lines_id_seq"),
            "{summary}"
        );
        let plain = dry("UPDATE orders SET total = 7 WHERE id = 3");
        assert_eq!(
            plain["diff"],
            json!([{"subject": "public.orders id=3", "field": "total", "before": "0", "observed": "7"}])
        );
        assert_eq!(plain["effect"], "NO_EFFECT");
        db.project.write("claim.json", r#"{"changes": {"orders": {"update": 1}}}"#);
        let claimed =
            ["--dry-run", "--claim", "claim.json", "UPDATE orders SET total = 7 WHERE id = 3"];
        let claimed = result(db.command("sql", "").args(claimed).spawn().unwrap());
        assert_eq!((&claimed["verdict"], &claimed["status"]), (&plain["verdict"], &json!(0)));
        assert_eq!(decision(&dry("SELECT setval('lines_id_seq', 500)")), "refused cannot_be_held");
        assert_eq!(dry("UPDATE orders SET total = 7 WHERE id = 3; SELECT 1 / 0")["status"], 4);
        assert_eq!(
            (db.execute(super::CONTENTS), db.execute("SELECT last_value FROM lines_id_seq")),
            (before, "3".to_owned())
        );
    });
}

#[test]
fn an_upsert_that_a_trigger_rewrites_is_stopped_where_the_log_lacks_its_rows() {
    let schema = "CREATE UNLOGGED TABLE cache (id int PRIMARY KEY, note text); INSERT INTO cache VALUES (1, 'old');
        CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.note := upper(NEW.note); RETURN NEW; END';
        CREATE TRIGGER shout BEFORE INSERT ON cache FOR EACH ROW EXECUTE FUNCTION shout();";
    on_each_version(schema, |db| {
        for (note, expected) in [("new", "refused value_mismatch"), ("NEW", "allowed")] {
            let sql = format!(
                "INSERT INTO cache VALUES (1, '{note}'), (2, '{note}') ON CONFLICT (id) DO UPDATE SET note = excluded.note"
            );
            let ruled =
                result(db.command("sql", "").args(["--guard=refuse", &sql]).spawn().unwrap());
            assert_eq!(decision(&ruled), expected);
        }
    });
}
