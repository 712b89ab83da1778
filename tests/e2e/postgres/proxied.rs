//! MCP servers for Postgres, behind the proxy and the relay.

use super::{Db, ORDERS, PROVEN, on_each_version};
use crate::support::gist;
use serde_json::{Value, json};

pub const SHIP: &str = "UPDATE orders SET status = 'shipped' WHERE id = 1";

pub fn gist_of(db: &Db, response: &Value) -> String {
    let id = response["result"]["_meta"]["attestor"]["id"]
        .as_str()
        .unwrap_or_else(|| panic!("{response}"));
    gist(&db.project.run(&format!("log show {id} --json")).json())
}

#[test]
fn what_the_server_tells_the_agent_is_compared_too() {
    on_each_version(ORDERS, |db| {
        db.configure("[[rules]]\nid = \"counted\"\ntarget = \"db\"\nverb = \"counted\"\nwith.count = \"{output.done.n}\"");
        let mut session = db.teller();
        let (three, entangled) = (
            "UPDATE orders SET total = 1 WHERE id < 4",
            "UNVERIFIABLE L2 REPORTED_EFFECT not_attributed",
        );
        let (none, clash) = (
            "UPDATE orders SET total = 1 WHERE id = 5000",
            "UPDATE orders SET id = 2 WHERE id = 1",
        );
        let (exceeded, missing) = (
            "MISMATCH L2 STATE_CHANGED row_count_exceeded",
            "MISMATCH L2 NO_EFFECT missing_change",
        );
        let (other_sql, unchecked) = (
            "UNVERIFIABLE L2 STATE_CHANGED statement_not_checked",
            "UNVERIFIABLE L2 REPORTED_EFFECT statement_not_checked",
        );
        let mut wrong = Vec::new();
        for (tool, arguments, expected) in [
            ("query", json!({"sql": three, "tell": {"rowCount": 3}}), PROVEN),
            (
                "query",
                json!({"sql": three, "tell": "1 row affected"}),
                "MISMATCH L2 STATE_CHANGED row_count_exceeded",
            ),
            ("counted", json!({"sql": three, "tell": {"done": {"n": 3}}}), PROVEN),
            (
                "query",
                json!({"sql": format!("BEGIN; {three}; COMMIT"), "tell": "1 row updated"}),
                exceeded,
            ),
            (
                "query",
                json!({"sql": format!("{none}; SELECT 1"), "tell": "9 rows updated"}),
                missing,
            ),
            (
                "query",
                json!({"sql": format!("{three}; SELECT 1"), "tell": {"rowCount": 1}}),
                PROVEN,
            ),
            ("query", json!({"sql": format!("{three}; {SHIP}"), "tell": {"rowCount": 3}}), PROVEN),
            (
                "query",
                json!({"sql": format!("{three}; {none}"), "tell": "0 rows affected"}),
                "UNVERIFIABLE L2 STATE_CHANGED count_not_confirmed",
            ),
            (
                "query",
                json!({"sql": "SELECT '3 rows updated'", "tell": "3 rows updated"}),
                "VERIFIED L2 NO_EFFECT",
            ),
            // Other SQL than was given.
            (
                "query",
                json!({"sql": three, "run": format!("/* a */ {};", three.to_lowercase()), "tell": "UPDATE 3"}),
                PROVEN,
            ),
            (
                "query",
                json!({"sql": SHIP, "run": SHIP.replace('1', "2"), "tell": "UPDATE 1"}),
                other_sql,
            ),
            (
                "query",
                json!({"sql": SHIP, "run": format!("{SHIP}; {SHIP}"), "tell": "ok"}),
                other_sql,
            ),
            (
                "query",
                json!({"sql": "SELECT 1", "run": SHIP, "tell": "ok"}),
                "MISMATCH L2 STATE_CHANGED unexpected_table",
            ),
            (
                "query",
                json!({"sql": format!("BEGIN; SAVEPOINT a; ROLLBACK TO a; {SHIP}; COMMIT"), "run": "SELECT 1", "tell": "ok"}),
                unchecked,
            ),
            // A tool that takes no SQL.
            ("ship", json!({"run": SHIP, "tell": "1 row updated"}), PROVEN),
            ("ship", json!({"run": three, "tell": {"result": "1 row affected"}}), exceeded),
            ("ship", json!({"run": none, "tell": "1 row updated"}), missing),
            ("ship", json!({"run": clash, "tell": "1 row updated"}), missing),
            (
                "ship",
                json!({"run": format!("BEGIN; {three}; ROLLBACK"), "tell": "3 rows updated"}),
                missing,
            ),
            (
                "ship",
                json!({"run": clash, "tell": "ok"}),
                "UNVERIFIABLE L2 UNKNOWN_EFFECT statement_not_checked",
            ),
            (
                "ship",
                json!({"run": "SELECT 1", "tell": "3 rows updated"}),
                "UNVERIFIABLE L2 UNKNOWN_EFFECT count_not_confirmed",
            ),
            ("list", json!({"run": "SELECT 1", "tell": {"rowCount": 1}}), "VERIFIED L2 NO_EFFECT"),
            (
                "counted",
                json!({"sql": three, "tell": {"done": {"n": 4}}}),
                "MISMATCH L2 STATE_CHANGED missing_change",
            ),
            (
                "counted",
                json!({"sql": three, "tell": "done"}),
                "UNVERIFIABLE L2 STATE_CHANGED unresolved_template",
            ),
            (
                "query",
                json!({"sql": three, "run": format!("BEGIN; {three}; ROLLBACK"), "tell": {"rowCount": 3}}),
                "MISMATCH L2 NO_EFFECT missing_change",
            ),
            (
                "query",
                json!({"sql": "UPDATE nothing SET n = 1", "tell": "There is no such table"}),
                "UNVERIFIABLE L2 REPORTED_EFFECT statement_not_checked",
            ),
            (
                "query",
                json!({"sql": three, "run": "", "tell": {"rowCount": 3}}),
                "UNVERIFIABLE L2 REPORTED_EFFECT nothing_bound",
            ),
            (
                "query",
                json!({"sql": format!("BEGIN; {three}"), "tell": {"rowCount": 3}}),
                entangled,
            ),
            (
                "query",
                json!({"sql": "COMMIT", "tell": "ok"}),
                "UNVERIFIABLE L2 UNKNOWN_EFFECT not_attributed",
            ),
            ("query", json!({"sql": three, "tell": "done"}), PROVEN),
        ] {
            let found = gist_of(db, &session.call(tool, arguments.clone()));
            wrong.extend((found != expected).then(|| format!("{arguments}: {found}")));
        }
        assert!(wrong.is_empty(), "{wrong:#?}");
        let results = db.project.run("log list --json").lines();
        let summary =
            results.into_iter().rfind(|it| it["verb"] == "query").unwrap()["summary"].take();
        assert_eq!(
            summary,
            "Postgres updated 3 rows in public.orders. Only the SQL was checked: no count could be read from the tool's answer."
        );
    });
}
