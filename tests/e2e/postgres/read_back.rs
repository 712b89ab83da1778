//! L1, on servers that keep no change log.

use super::{ORDERS, assert_cases, on_each_version_with, result, triggered};
use crate::service::Served;
use crate::support::{VERIFIED, gap, gist, with};
use serde_json::json;

const NO_LOG: &str = "wal_level = replica";

#[test]
fn sql_that_ran_elsewhere_is_read_back_by_its_key() {
    on_each_version_with(NO_LOG, |db| {
        db.execute(&[ORDERS, "CREATE TABLE prices (id serial PRIMARY KEY, amount numeric(6, 2), at timestamptz); INSERT INTO prices VALUES (1, 5, '2027-01-05 10:00Z')"].concat());
        let differs = "MISMATCH L1 FAILED_EFFECT row_differs";
        for (sql, params, outcome, expected) in [
            (
                "UPDATE orders SET status = $1 WHERE id = $2",
                json!(["paid", 1]),
                "success",
                VERIFIED,
            ),
            (
                "UPDATE orders SET status = $1 WHERE id = $2;",
                json!(["shipped", 1]),
                "success",
                differs,
            ),
            (
                "UPDATE orders SET status = 'shipped' WHERE id = 1",
                json!([]),
                "failure",
                "VERIFIED L1 FAILED_EFFECT",
            ),
            (
                "BEGIN; UPDATE orders SET status = 'it''s' WHERE id = 1; UPDATE orders SET status = 'paid' WHERE id = 1; COMMIT",
                json!([]),
                "success",
                VERIFIED,
            ),
            (
                "INSERT INTO prices (amount, at) VALUES ($1, '2027-01-05 11:00+01')",
                json!([4.999]),
                "success",
                VERIFIED,
            ),
            ("INSERT INTO orders VALUES (999, 'new')", json!([]), "success", differs),
            (
                "UPDATE orders SET total = 5 WHERE id = 1; UPDATE orders SET status = 'paid' WHERE id = 1",
                json!([]),
                "success",
                differs,
            ),
            (
                "UPDATE orders SET total = 5 WHERE id = 998; DELETE FROM prices WHERE id = 7",
                json!([]),
                "success",
                &gap("footprint_unknown"),
            ),
            ("DELETE FROM orders WHERE id = 999", json!([]), "success", VERIFIED),
            ("DELETE FROM orders WHERE id IN (999, 1)", json!([]), "success", differs),
            (
                "UPDATE orders SET status = 'x' WHERE id = 1 AND total = 5",
                json!([]),
                "success",
                &gap("footprint_unknown"),
            ),
            (
                "UPDATE orders SET total = total + 1 WHERE id = 1",
                json!([]),
                "success",
                &gap("footprint_unknown"),
            ),
            ("UPDATE orders SET status = 'paid'", json!([]), "success", &gap("footprint_unknown")),
            (
                "UPDATE prices SET amount = 'abc' WHERE id = 1",
                json!([]),
                "success",
                &gap("query_failed"),
            ),
            (
                "SELECT drop_everything()",
                json!([]),
                "success",
                "UNVERIFIABLE L1 UNKNOWN_EFFECT footprint_unknown",
            ),
        ] {
            let report = json!({"outcome": outcome, "output": {"rows": [{"id": 1}]}});
            let action = json!({"verb": "query", "target": "db", "arguments": {"sql": sql, "params": params}, "report": report});
            assert_eq!(db.project.gist(&action), expected, "{sql}");
        }
        db.project.run("doctor").expect(1, "ALTER SYSTEM SET wal_level = logical");
    });
}

#[test]
fn a_reported_count_must_be_one_that_the_sql_could_have_had() {
    on_each_version_with(NO_LOG, |db| {
        db.execute(ORDERS);
        let differs = "MISMATCH L1 FAILED_EFFECT row_differs";
        let action =
            |sql: &str| json!({"verb": "query", "target": "db", "arguments": {"sql": sql}});
        let report = |count: u32| json!({"outcome": "success", "output": {"rowCount": count}});
        let (keep, never_there) = (
            "UPDATE orders SET status = 'paid' WHERE id IN (1, 2)",
            "DELETE FROM orders WHERE id = 999999",
        );
        for (sql, count, expected) in [
            (keep, 2, VERIFIED),
            (keep, 500, differs),
            (never_there, 1, &gap("row_not_seen_before")),
            (never_there, 500, differs),
        ] {
            assert_eq!(
                db.project.gist(&with(action(sql), "report", report(count))),
                expected,
                "{sql}"
            );
        }

        // An attempt that is begun first looks at the row.
        let served = Served::start(&db.project);
        for (id, sql, expected) in
            [("a", "DELETE FROM orders WHERE id = 1", VERIFIED), ("b", never_there, differs)]
        {
            served.post("/v1/attempts", &with(action(sql), "id", id)).json(201);
            db.execute(sql);
            let result = served.post(&format!("/v1/attempts/{id}/report"), &report(1)).json(201);
            assert_eq!(gist(&result), expected, "{sql}");
        }
    });
}

#[test]
fn a_secret_in_a_key_or_a_value_is_a_gap() {
    const SECRET: &str = "s3cret-t0ken";
    on_each_version_with(NO_LOG, |db| {
        db.execute(&format!(
            "CREATE TABLE keys (id text PRIMARY KEY, token text);
             INSERT INTO keys VALUES ('a', '{SECRET}'), ('{SECRET}', 'b')"
        ));
        db.configure(
            "[targets.api]\nconnector = \"rest\"\nurl = \"http://127.0.0.1:1\"\ntoken_env = \"API_TOKEN\"",
        );
        for sql in [
            format!("UPDATE keys SET token = '{SECRET}' WHERE id = 'a'"),
            format!("UPDATE keys SET token = 'b' WHERE id = '{SECRET}'"),
            format!("DELETE FROM keys WHERE id = '{SECRET}'"),
        ] {
            let action = json!({"verb": "query", "target": "db", "arguments": {"sql": sql}, "report": {"outcome": "success"}});
            db.project.write("action.json", action.to_string());
            let mut command = db.project.command("check action.json --json");
            let result = result(command.env("API_TOKEN", SECRET).spawn().unwrap());
            assert_eq!(gist(&result), gap("not_comparable"), "{sql}");
        }
    });
}

#[test]
fn through_the_relay_only_our_own_version_of_a_row_counts() {
    on_each_version_with(NO_LOG, |db| {
        db.execute(
            &[ORDERS, &triggered("rewritten", "BEFORE UPDATE", "NEW.n := 0; RETURN NEW")].concat(),
        );
        let ship = "UPDATE orders SET status = 'shipped' WHERE id = 1";
        assert_eq!(db.gist(ship), "UNVERIFIABLE L2 VERIFIED_EFFECT log_unavailable");
        db.configure("verify = \"L1\"");
        assert_cases(
            db,
            &[
                (ship, "", "VERIFIED L1 VERIFIED_EFFECT log_unavailable"),
                (
                    "UPDATE rewritten SET n = 5 WHERE id = 1",
                    "",
                    "MISMATCH L1 STATE_CHANGED row_differs log_unavailable",
                ),
                (
                    "UPDATE orders SET total = 1 WHERE id = 1; SELECT 1/0",
                    "",
                    "MISMATCH L2 STATE_CHANGED committed_despite_failure log_unavailable",
                ),
                (
                    "UPDATE orders SET total = 2 WHERE id < 3",
                    r#"{"orders": {"update": 1}}"#,
                    "MISMATCH L2 STATE_CHANGED row_count_exceeded log_unavailable",
                ),
            ],
        );
        db.configure("verify = \"L1\"\nmax_rows = 1");
        assert_eq!(
            db.gist("UPDATE orders SET total = 3 WHERE id <= 200"),
            "MISMATCH L2 STATE_CHANGED row_limit_exceeded log_unavailable"
        );
        db.configure("verify = \"L1\"");
        for theirs in [
            "UPDATE orders SET status = 'returned' WHERE id = 1",
            "DELETE FROM orders WHERE id = 1",
        ] {
            let direct = format!(
                "\\! '{}' -X '{}' -c \"{theirs}\"",
                db.programs.join("psql").display(),
                db.url()
            );
            assert_eq!(
                gist(&result(db.psql(&[ship, &direct], ""))),
                "UNVERIFIABLE L2 STATE_CHANGED log_unavailable row_superseded"
            );
        }
    });
}

#[test]
fn a_later_action_on_another_row_hides_no_lie() {
    on_each_version_with(NO_LOG, |db| {
        db.execute(ORDERS);
        let action = |sql: &str| json!({"verb": "query", "target": "db", "arguments": {"sql": sql}, "report": {"outcome": "success"}});
        let lie = action("UPDATE orders SET status = 'lost' WHERE id = 1");
        for (later, verdict) in [
            ("UPDATE orders SET status = 'packed' WHERE id IN (2, '3')", "MISMATCH"),
            ("DELETE FROM orders WHERE id = 2", "MISMATCH"),
            ("INSERT INTO orders (status) VALUES ('new')", "MISMATCH"),
            ("UPDATE orders SET status = 'packed' WHERE id = '01'", "UNVERIFIABLE"),
            ("UPDATE orders SET id = 1 WHERE id = 2", "UNVERIFIABLE"),
            ("UPDATE orders SET status = 'packed' WHERE total > 0", "UNVERIFIABLE"),
        ] {
            let results = db.project.check_all(&[lie.clone(), action(later)]).lines();
            assert_eq!(results[0]["verdict"], verdict, "{later}");
        }
    });
}
