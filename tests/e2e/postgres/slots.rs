//! Waiting for a replication slot stalls no action, and crowds out no standby.

use super::proxied::{SHIP, gist_of};
use super::{ORDERS, PROVEN, on_each_version, result};
use crate::support::gist;
use serde_json::json;

#[test]
fn an_open_transaction_elsewhere_holds_nothing_up() {
    on_each_version(ORDERS, |db| {
        db.execute("CREATE DATABASE other");
        let other = attestor_pg_wire::Address::parse(&db.cluster.url("other")).unwrap();
        let mut other =
            attestor_pg_wire::Connection::open(&other, std::time::Duration::from_secs(600))
                .unwrap();
        let hold = "BEGIN; SELECT pg_backend_pid(), pg_current_xact_id()";
        let blocker = other.value(hold).unwrap().unwrap();

        // Were any of these to wait for the transaction, it would be for good.
        db.configure("max_rows = 1\nl2_timeout = \"1h\"\nslot_timeout = \"1h\"");
        assert_eq!(db.gist("SELECT count(*) FROM orders"), "VERIFIED L2 NO_EFFECT");
        let mut proxy = db.teller();
        let mut ask =
            |sql: &str| gist_of(db, &proxy.call("query", json!({"sql": sql, "tell": "ok"})));
        assert_eq!(ask("SELECT 1"), "VERIFIED L2 NO_EFFECT");

        db.configure("max_rows = 1\nl2_timeout = \"1h\"");
        let blocked = db.sql(SHIP, "");
        assert_eq!(gist(&blocked), "UNVERIFIABLE L2 VERIFIED_EFFECT log_unavailable");
        let named =
            format!("the open transaction of process {blocker} (role postgres, database other");
        assert!(blocked["summary"].as_str().unwrap().contains(&named), "{blocked}");
        assert_eq!(
            db.gist("UPDATE orders SET total = 1 WHERE id <= 200"),
            "MISMATCH L2 STATE_CHANGED row_limit_exceeded log_unavailable"
        );

        // Once the proxy has its slot, a later transaction is in nobody's way: commands copy that slot.
        other.execute("COMMIT").unwrap();
        assert_eq!(ask(SHIP), PROVEN);
        other.execute(hold).unwrap();
        assert_eq!([ask(SHIP), db.gist(SHIP)], [PROVEN; 2]);
        db.wait_until("count(*) = 1 FROM pg_replication_slots");
    });
}

#[test]
fn parallel_runs_take_turns_and_leave_room_for_a_standby() {
    on_each_version(ORDERS, |db| {
        db.configure("l2_timeout = \"10m\"");
        let mut gate = db.connect();
        gate.execute("SELECT pg_advisory_lock(1)").unwrap();
        let start = |id| {
            let write = format!("UPDATE orders SET total = 1 WHERE id = {id}");
            db.psql(&["BEGIN", &write, "SELECT pg_advisory_xact_lock_shared(1)", "COMMIT"], "")
        };
        let runs: Vec<_> = (1..=14).map(start).collect();
        db.wait_until("count(*) = 8 FROM pg_locks WHERE NOT granted AND objid = 1");
        db.wait_until("count(*) >= 6 FROM pg_stat_activity WHERE application_name = 'attestor' AND backend_type = 'client backend' AND query = 'COMMIT'");
        let taken = "SELECT count(*) || ' ' || (SELECT count(*) FROM pg_replication_slots) FROM pg_stat_replication";
        assert_eq!(db.execute(taken), "8 8");
        drop(gate);
        let gists: Vec<_> = runs.into_iter().map(|run| gist(&result(run))).collect();
        assert_eq!(gists, [PROVEN; 14]);
    });
}
