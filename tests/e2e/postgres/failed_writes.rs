//! A program that exits with 0 after one of its writes failed.

use super::{PROVEN, on_each_version, result};
use crate::support::{gist, prepared, python};
use serde_json::json;

const LOST_WRITE: &str = "UNVERIFIABLE L2 REPORTED_EFFECT statement_not_checked";

#[test]
fn a_write_that_fails_before_it_runs_is_a_failed_write() {
    on_each_version("CREATE TABLE t (id int PRIMARY KEY, n int)", |db| {
        // The first fails at its Parse, and the second at its Bind.
        for sql in ["UPDATE t SET missing = %s", "UPDATE t SET n = %s"] {
            let program = format!(
                "import contextlib, psycopg\n\
                 with contextlib.suppress(psycopg.Error), psycopg.connect() as db:\n  \
                 db.execute('{sql}', ['one'])"
            );
            let mut command = db.command("run", "");
            command.env("PYTHONPATH", prepared("ATTESTOR_TEST_PYTHONPATH"));
            let child = command.arg("--").arg(python()).args(["-c", &program]).spawn().unwrap();
            assert_eq!(gist(&result(child)), LOST_WRITE, "{sql}");
        }
    });
}

#[test]
fn a_program_that_goes_on_after_a_failed_write_is_not_taken_at_its_word() {
    on_each_version(
        "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1);",
        |db| {
            let (update, duplicate) =
                ("UPDATE t SET n = 1 WHERE id = 1", "INSERT INTO t VALUES (1)");
            let after_a_failed_read = format!("SELECT 1 / 0; {update}");
            for script in [
                ["BEGIN", update, duplicate, "COMMIT"].as_slice(),
                &["BEGIN", update, "SELECT 1 / 0", "COMMIT"],
                &["BEGIN", "SELECT 1 / 0", update, "COMMIT"],
                &["BEGIN", "SELECT lo_create(0)", "SELECT 1 / 0", "ROLLBACK"],
                &[&after_a_failed_read],
                &["UPDATE t SETT n = 1"],
                &["UDPATE t SET n = 1"],
                &["REFRESH MATERIALIZED VIEW missing"],
                &["COMMENT ON TABLE missing IS 'gone'"],
                &["UPDATE t SET n = '1"],
                &["WITH it AS (INSERT INTO t VALUES (1)) SELECT 1"],
                &["ALTER TABLE t ADD n int"],
                &["DO 'BEGIN INSERT INTO t VALUES (1); END'"],
            ] {
                let lost = result(db.psql(&[script, &["SELECT 1"]].concat(), ""));
                assert_eq!(gist(&lost), LOST_WRITE, "{script:?}");
            }
            for script in [
                ["BEGIN", update, "ROLLBACK"].as_slice(),
                &["SELECT 1 / 0", "SELECT '1"],
                &["WITH it AS (SELECT id FROM t WHERE false FOR UPDATE) SELECT 1 FROM it"],
                &["DELETE FROM t WHERE false", "COPY t TO STDOUT"],
                &["SET work_mem = '8MB'", "SHOW work_mem", "(TABLE t)", "EXPLAIN DELETE FROM t"],
            ] {
                let idle = result(db.psql(&[script, &["SELECT 1"]].concat(), ""));
                assert_eq!(gist(&idle), "VERIFIED L2 NO_EFFECT", "{script:?}");
            }
            let half = result(db.psql(&[duplicate, update], ""));
            assert_eq!(gist(&half), PROVEN);
            assert_eq!(
                half["summary"],
                json!(
                    "Postgres updated 1 row in public.t. Another write failed, and the program went on."
                )
            );
        },
    );
}
