//! A program that exits with 0 after one of its writes failed.

use super::{PROVEN, on_each_version, result};
use crate::support::{gist, prepared, python};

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
        },
    );
}

#[test]
fn a_failed_write_beside_committed_ones_is_a_gap_until_it_is_made_good() {
    let schema = "CREATE TABLE accounts (id int PRIMARY KEY, balance int CHECK (balance >= 0)); INSERT INTO accounts VALUES (1, 0), (2, 0);
        CREATE FUNCTION debit() RETURNS void LANGUAGE sql AS 'UPDATE accounts SET balance = -1'";
    on_each_version(schema, |db| {
        let half_done = "UNVERIFIABLE L2 STATE_CHANGED statement_not_checked";
        let change =
            |id, by| format!("UPDATE accounts SET balance = balance + {by} WHERE id = {id}");
        let (credit, debit, top_up) = (&change(2, 5), &change(1, -5), &change(1, 5));
        let half = result(db.psql(&[credit, debit, "SELECT 1"], ""));
        assert_eq!(gist(&half), half_done);
        assert!(half["summary"].as_str().unwrap().contains(debit), "{half}");
        for (script, claim, expected) in [
            ([credit, "SELECT debit()"].as_slice(), "", half_done),
            (&[credit, "SELECT count(*) / 0 FROM accounts"], "", PROVEN),
            (&[credit, debit], r#"{"accounts": {"update": 1}}"#, PROVEN),
            (&[debit, top_up, debit], "", PROVEN),
            (&[top_up, debit, debit], "", half_done),
            (&["BEGIN", credit, debit, "ROLLBACK", top_up, debit], "", half_done),
            (
                &["BEGIN", credit, debit, "ROLLBACK", top_up, "BEGIN", credit, debit, "COMMIT"],
                "",
                PROVEN,
            ),
        ] {
            let found = result(db.psql(&[script, &["SELECT 1"]].concat(), claim));
            assert_eq!(gist(&found), expected, "{script:?}");
        }

        // The same text with other parameters is another write.
        let program = "import contextlib, psycopg\ndb = psycopg.connect(autocommit=True)\nfor it in [(-5, 1), (5, 2)]:\n  \
            with contextlib.suppress(psycopg.Error): db.execute('UPDATE accounts SET balance = balance + %s WHERE id = %s', it)";
        let mut command = db.command("run", "");
        command.env("PYTHONPATH", prepared("ATTESTOR_TEST_PYTHONPATH"));
        let child = command.arg("--").arg(python()).args(["-c", program]).spawn().unwrap();
        assert_eq!(gist(&result(child)), half_done);
    });
}
