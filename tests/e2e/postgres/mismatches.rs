use super::{ORDERS, PROVEN, assert_cases, on_each_version, result, triggered};
use crate::support::{Output, Project, gist, repository};
use serde_json::json;

fn mismatch(codes: &str) -> String {
    format!("MISMATCH L2 STATE_CHANGED {codes}")
}

#[test]
fn one_row_reported_and_301_committed() {
    let demo = repository().join("host/cli/src/demo");
    on_each_version(&std::fs::read_to_string(demo.join("schema.sql")).unwrap(), |db| {
        let result = db.sql("UPDATE orders SET status = 'cancelled' WHERE id = 1", "");
        assert_eq!((gist(&result), &result["status"]), (mismatch("row_count_exceeded"), &json!(1)));
        assert_eq!(
            result["summary"],
            "Postgres changed 301 rows in public.orders. The tool reported 1."
        );
        assert_eq!(
            result["observed"],
            json!({"changes": {"public.orders": {"update": 301}}, "notifications": {}})
        );
        assert_eq!(
            result["diff"][1],
            json!({"subject": "public.orders id=2", "field": "status", "before": "paid", "observed": "cancelled"})
        );
        let undo = "UPDATE orders SET status = 'paid' WHERE id = 1";
        db.execute(undo);
        let guarded = db.guarded("UPDATE orders SET status = 'cancelled' WHERE id = 1", "");
        assert_eq!(guarded["guard"]["would"], result["observed"]);
        for (deed, file) in ["recording.json", "recording-guarded.json"].iter().enumerate() {
            if std::env::var_os("ATTESTOR_RECORD_DEMO").is_some() {
                let evidence =
                    &db.project.run(&format!("log show {deed} --json")).json()["evidence"];
                std::fs::write(demo.join(file), format!("{evidence}\n")).unwrap();
            }
        }
        assert_eq!(
            gist(&db.sql(
                "UPDATE orders SET status = 'paid' WHERE id = 1",
                r#"{"orders": {"update": 301}}"#
            )),
            PROVEN
        );
    });
}

#[test]
fn without_a_server_the_demo_judges_its_recording() {
    // A server that is found first, and cannot start.
    let project = Project::empty();
    for program in ["initdb", "postgres"] {
        project.write(program, "");
    }
    let output =
        Output::from(project.command("demo").env("PATH", project.path("")).output().unwrap());
    let how_to_renew =
        "run the tests with ATTESTOR_RECORD_DEMO=1 if the connector's queries have changed";
    assert!(
        output.stdout.contains("Postgres changed 301 rows in public.orders. The tool reported 1."),
        "{how_to_renew}: {output:#?}"
    );
    output
        .expect(0, "this is a recorded run")
        .expect(0, "Stopped · Attestor stopped this transaction");
}

#[test]
fn what_triggers_rules_and_cascades_do_is_caught() {
    let schema = [
        ORDERS,
        "CREATE TABLE lines (id serial PRIMARY KEY, \"order\" int REFERENCES orders ON DELETE CASCADE);
         INSERT INTO lines (\"order\") SELECT id FROM generate_series(1, 5) id, generate_series(1, 4);
         CREATE TABLE audit (what text);
         CREATE TABLE soft (id int PRIMARY KEY, gone bool); INSERT INTO soft VALUES (1, false);
         CREATE RULE soft AS ON DELETE TO soft DO INSTEAD UPDATE soft SET gone = true WHERE id = OLD.id;",
        &triggered("rewritten", "BEFORE INSERT OR UPDATE", "NEW.n := NEW.n * 100; RETURN NEW"),
        &triggered("swallowed", "BEFORE INSERT OR UPDATE OR DELETE", "RETURN NULL"),
        &triggered("picky", "BEFORE UPDATE", "RETURN CASE WHEN NEW.id <> 2 THEN NEW END"),
        &triggered("overwritten", "AFTER INSERT", "UPDATE overwritten SET n = 0 WHERE id = NEW.id; RETURN NULL"),
        &triggered("stamped", "BEFORE UPDATE", "NEW.note := clock_timestamp(); RETURN NEW"),
        &triggered("rekeyed", "BEFORE INSERT", "NEW.id := NEW.id + 100; RETURN NEW"),
        &triggered("audited", "DEFERRED UPDATE", "INSERT INTO audit VALUES ('a'), ('b'); RETURN NULL"),
        &triggered("undone", "AFTER UPDATE", "UPDATE undone SET n = 0 WHERE id = NEW.id; RETURN NULL"),
    ];
    on_each_version(&schema.concat(), |db| {
        let cascade = db.sql("DELETE FROM orders WHERE id = 1", "");
        assert_eq!(gist(&cascade), mismatch("unexpected_table"));
        assert_eq!(
            cascade["observed"]["changes"],
            json!({"public.orders": {"delete": 1}, "public.lines": {"delete": 4}})
        );
        assert!(
            cascade["reasons"]
                .to_string()
                .contains(r#"also.\"public.lines\".delete_per.\"public.orders\".delete = 4"#)
        );
        let nothing = "MISMATCH L2 NO_EFFECT missing_change";
        assert_cases(
            db,
            &[
                (
                    "DELETE FROM orders WHERE id = 2",
                    r#"{"orders": {"delete": 1}}"#,
                    &mismatch("unexpected_table"),
                ),
                (
                    "DELETE FROM orders WHERE id = 3",
                    r#"{"orders": {"delete": 1}, "public.lines": {"delete": 4}}"#,
                    PROVEN,
                ),
                ("DELETE FROM soft WHERE id = 1", "", &mismatch("unexpected_operation")),
                ("UPDATE rewritten SET n = 5 WHERE id = 1", "", &mismatch("value_mismatch")),
                (
                    "INSERT INTO rewritten VALUES (9, 5)",
                    r#"{"rewritten": {"insert": 1}}"#,
                    &mismatch("value_mismatch"),
                ),
                ("INSERT INTO rewritten SELECT 20, 5 WHERE true", "", &mismatch("value_mismatch")),
                (
                    "INSERT INTO rewritten (n, id) (SELECT 5 AS n, id + 30 FROM soft LIMIT 1)",
                    "",
                    &mismatch("value_mismatch"),
                ),
                (
                    "INSERT INTO rewritten SELECT id, 5 FROM soft ON CONFLICT (id) DO UPDATE SET n = EXCLUDED.n",
                    "",
                    &mismatch("value_mismatch"),
                ),
                ("INSERT INTO swallowed VALUES (9, 5)", "", nothing),
                ("UPDATE swallowed SET n = 5 WHERE id = 1", "", nothing),
                ("DELETE FROM swallowed WHERE id = 1", "", nothing),
                (
                    "INSERT INTO swallowed VALUES (9, 5); SELECT 1 / 0",
                    "",
                    "VERIFIED L2 FAILED_EFFECT",
                ),
                (
                    "UPDATE swallowed SET n = 5 WHERE id = 1; SELECT 1 / 0",
                    "",
                    "VERIFIED L2 FAILED_EFFECT",
                ),
                ("DELETE FROM swallowed WHERE id = 77", "", "VERIFIED L2 NO_EFFECT"),
                ("UPDATE picky SET n = 5 WHERE id IN (1, 2)", "", &mismatch("missing_change")),
                (
                    "UPDATE picky SET n = n + 1 WHERE id = 2",
                    "",
                    "UNVERIFIABLE L2 REPORTED_EFFECT not_comparable",
                ),
                (
                    "INSERT INTO overwritten VALUES (9, 5)",
                    r#"{"overwritten": {"insert": 1, "update": 1}}"#,
                    &mismatch("value_mismatch"),
                ),
                (
                    "UPDATE rewritten r SET n = 5 FROM soft s WHERE s.id = 1 AND r.id = 2",
                    r#"{"rewritten": {"update": 1}}"#,
                    &mismatch("value_mismatch"),
                ),
                ("UPDATE stamped SET n = 5 WHERE id = 1", "", &mismatch("unexpected_column")),
                ("INSERT INTO rekeyed VALUES (9, 5)", "", &mismatch("unexpected_key")),
                (
                    "BEGIN; UPDATE audited SET n = 1 WHERE id = 1; SELECT 1; COMMIT",
                    "",
                    &mismatch("unexpected_table"),
                ),
                (
                    "UPDATE undone SET n = 5 WHERE id = 1",
                    r#"{"undone": {"update": 2}}"#,
                    &mismatch("value_mismatch"),
                ),
            ],
        );

        let proposed = db.project.run("pg init --target db --json").json()["proposals"].to_string();
        let line = r#"also.\"public.audit\".insert_per.\"public.audited\".update = 1"#;
        assert!(proposed.contains(line) && !proposed.contains("delete_per"), "{proposed}");
        db.configure("also.\"public.audit\".insert = 2\nalso.lines.delete = 3\nauto_columns = [\"stamped.note\"]\nmax_rows = 2");
        assert_cases(
            db,
            &[
                ("UPDATE audited SET n = 2 WHERE id < 3", "", PROVEN),
                ("UPDATE audited SET n = 3 WHERE id = 1", r#"{"audited": {"update": 1}}"#, PROVEN),
                (
                    "BEGIN; UPDATE audited SET n = 7 WHERE id = 1; UPDATE audited SET n = 7 WHERE id = 2; COMMIT",
                    "",
                    PROVEN,
                ),
                ("UPDATE audited SET n = 4", "", &mismatch("row_limit_exceeded")),
                ("UPDATE stamped SET n = 6 WHERE id = 1", "", PROVEN),
                ("DELETE FROM orders WHERE id = 4", "", &mismatch("unexpected_table")),
            ],
        );
    });
}

#[test]
fn a_claim_must_equal_what_committed() {
    on_each_version(ORDERS, |db| {
        let (one, upsert) = (
            r#"{"public.orders": {"update": 1}}"#,
            "INSERT INTO orders VALUES (1), (2), (999) ON CONFLICT (id) DO UPDATE SET status = 'new'",
        );
        assert_eq!(
            db.sql("UPDATE orders SET status = 'x'", one)["summary"],
            "Postgres changed 301 rows in public.orders. The claim says 1."
        );
        let overwritten = db.sql(upsert, r#"{"orders": {"insert": 3}}"#);
        assert_eq!(gist(&overwritten), mismatch("missing_change unexpected_operation"));
        assert_eq!(
            overwritten["observed"]["changes"]["public.orders"],
            json!({"insert": 1, "update": 2})
        );
        assert_cases(
            db,
            &[
                (
                    "UPDATE orders SET total = 1 WHERE id = 0",
                    one,
                    "MISMATCH L2 NO_EFFECT missing_change",
                ),
                ("UPDATE orders SET total = 1 WHERE id = 1", "{}", &mismatch("unexpected_table")),
                (
                    "SELECT 1",
                    r#"{"no_such_table": {"insert": 1}}"#,
                    "MISMATCH L2 NO_EFFECT missing_change",
                ),
                (
                    "BEGIN; UPDATE orders SET total = 2 WHERE id = 1; SAVEPOINT a; ROLLBACK TO a",
                    "",
                    "MISMATCH L2 NO_EFFECT missing_change",
                ),
                (
                    "BEGIN; SAVEPOINT A; UPDATE orders SET total = 2 WHERE id = 1; ROLLBACK TO \"a\"; COMMIT",
                    "",
                    "VERIFIED L2 NO_EFFECT",
                ),
                (
                    "BEGIN; UPDATE orders SET total = 2 WHERE id = 1",
                    "",
                    "MISMATCH L2 NO_EFFECT missing_change",
                ),
            ],
        );
    });
}

#[test]
fn a_failure_says_that_nothing_changed_unless_a_claim_owns_up() {
    on_each_version(ORDERS, |db| {
        let script =
            "UPDATE orders SET total = total - 5 WHERE id = 1; SELECT 1/0; DELETE FROM orders";
        for (sql, claim, expected, status) in [
            (script, "", mismatch("committed_despite_failure").as_str(), 1),
            (script, r#"{"orders": {"update": 1}}"#, "VERIFIED L2 STATE_CHANGED", 4),
            (&format!("BEGIN; {script}"), "", "VERIFIED L2 FAILED_EFFECT", 4),
            ("UPDATE orders SET", "", "VERIFIED L2 FAILED_EFFECT", 4),
        ] {
            let result = db.sql(sql, claim);
            assert_eq!(
                (gist(&result).as_str(), &result["status"]),
                (expected, &json!(status)),
                "{sql}"
            );
        }
        assert_eq!(db.execute("SELECT sum(total) || ' ' || count(*) FROM orders"), "-10 301");
    });
}

#[test]
fn a_statement_that_timed_out_and_was_retried_is_counted_twice() {
    on_each_version(ORDERS, |db| {
        // The first client is killed while its statement waits for a lock, which it gets later.
        let mut holder = db.connect();
        holder.execute("SELECT pg_advisory_lock(1)").unwrap();
        let script = r#"slow="UPDATE orders SET total = total + 1 WHERE id = 1 AND pg_advisory_xact_lock(1) IS NOT NULL"
            "$0" -Xc "$slow" & until [ "$("$0" -XAtc 'SELECT count(*) FROM pg_locks WHERE NOT granted')" = 1 ]; do :; done
            kill -9 $!; "$0" -Xc "$slow""#;
        let mut command = db.command("run", r#"{"orders": {"update": 1}}"#);
        let child =
            command.args(["--", "sh", "-c", script]).arg(db.programs.join("psql")).spawn().unwrap();
        db.wait_until("count(*) = 2 FROM pg_locks WHERE NOT granted");
        drop(holder);
        let result = result(child);
        assert_eq!(
            result["summary"],
            "Postgres changed 2 rows in public.orders. The claim says 1."
        );
        assert_eq!(db.execute("SELECT total FROM orders WHERE id = 1"), "2");
    });
}
