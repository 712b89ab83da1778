//! DBHub as it is published, behind the proxy and the relay.

use super::proxied::{SHIP, gist_of};
use super::{ORDERS, PROVEN, on_each_version, triggered};
use crate::support::{Session, prepared};
use serde_json::json;

#[test]
fn dbhub_unmodified() {
    let schema =
        [ORDERS, &triggered("spreads", "AFTER UPDATE", "UPDATE orders SET total = 1; RETURN NULL")]
            .concat();
    on_each_version(&schema, |db| {
        let dbhub = prepared("ATTESTOR_TEST_NODE_MODULES").join("@bytebase/dbhub/dist/index.js");
        let mut command = db.project.command("proxy --target db --budget 60s -- node");
        let mut session = Session::start(command.arg(dbhub).args([
            "--transport",
            "stdio",
            "--dsn",
            "{DATABASE_URL}",
        ]));
        for (sql, expected) in [
            (SHIP, PROVEN),
            ("SELECT * FROM orders WHERE id < 3", "VERIFIED L2 NO_EFFECT"),
            ("UPDATE orders SET total = 2 WHERE id = 2; DELETE FROM orders WHERE id > 299", PROVEN),
            ("CREATE TABLE copied AS SELECT * FROM orders WHERE id < 6", PROVEN),
            ("UPDATE nothing SET n = 1", "VERIFIED L2 FAILED_EFFECT"),
            ("UPDATE spreads SET n = 1 WHERE id = 1", "MISMATCH L2 STATE_CHANGED unexpected_table"),
        ] {
            let response = session.call("execute_sql", json!({"sql": sql}));
            assert_eq!(gist_of(db, &response), expected, "{sql}: {response}");
            assert_eq!(
                response.to_string().contains("A write did commit. Do not retry"),
                expected.starts_with("MISMATCH")
            );
        }

        // The first call waits in the middle of its write, while two more come and go.
        let mut other = db.connect();
        other.execute("SELECT pg_advisory_lock(1)").unwrap();
        let call = |id: u64, sql: &str| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": "execute_sql", "arguments": {"sql": sql}}});
        let waiting =
            "UPDATE orders SET total = 3 WHERE id = 3 RETURNING pg_advisory_xact_lock(1)::text";
        let twice = "UPDATE orders SET total = total + 1 WHERE id = 4";
        session.send(call(101, waiting));
        db.wait_until("count(*) = 1 FROM pg_locks WHERE NOT granted");
        [(102, "UPDATE spreads SET n = 0 WHERE id = 9"), (103, SHIP)]
            .into_iter()
            .for_each(|(id, sql)| session.send(call(id, sql)));
        // Each call has a connection that listens for its notifications.
        db.wait_until("count(*) = 3 FROM pg_stat_activity WHERE query LIKE '%LISTEN%' AND state = 'idle in transaction'");
        drop(other);
        let mut responses = [(); 3].map(|()| session.message());
        responses.sort_by_key(|it| it["id"].as_u64());
        assert_eq!(responses.map(|it| gist_of(db, &it)), [PROVEN, "VERIFIED L2 NO_EFFECT", PROVEN]);

        let mut other = db.connect();
        other.execute("BEGIN; LOCK orders").unwrap();
        [104, 105].into_iter().for_each(|id| session.send(call(id, twice)));
        db.wait_until("count(*) = 2 FROM pg_locks WHERE NOT granted");
        drop(other);
        assert_eq!(
            [(); 2].map(|()| gist_of(db, &session.message())),
            ["UNVERIFIABLE L2 REPORTED_EFFECT not_attributed"; 2]
        );
        assert_eq!(gist_of(db, &session.call("execute_sql", json!({"sql": twice}))), PROVEN);
    });
}
