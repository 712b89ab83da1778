//! The guard fails closed. `ATTESTOR_KILLS` says how many times it is killed during a hold.

use super::decision;
use crate::postgres::{Db, ORDERS, on_each_version, result, triggered};
use crate::support::setting;
use std::process::{Child, Command};
use std::time::Duration;

const HELD: &str = "EXISTS (SELECT FROM pg_stat_activity WHERE backend_xid IS NOT NULL AND state = 'idle in transaction' AND backend_type = 'client backend')";
const NOTHING_LEFT: &str = "NOT EXISTS (SELECT FROM pg_replication_slots)
    AND NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'transactionid' OR relation = 'orders'::regclass)";
const WRONG: &str = "UPDATE spreading SET n = 1 WHERE id = 1";

fn schema() -> String {
    ORDERS.to_owned()
        + &triggered(
            "spreading",
            "AFTER UPDATE",
            "UPDATE orders SET total = total + 1; RETURN NULL",
        )
        + &triggered("quiet", "AFTER UPDATE", "PERFORM pg_advisory_xact_lock(7); RETURN NULL")
}

fn signal(name: &str, process: impl std::fmt::Display) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -{name} {process}")])
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn a_kill_during_the_hold_commits_nothing_and_leaves_nothing() {
    on_each_version(&schema(), |db| {
        let (mut random, mut watcher) = (fastrand::Rng::with_seed(17), db.connect());
        let mut is_held =
            || watcher.value(&format!("SELECT {HELD}")).unwrap().as_deref() == Some("t");
        let mut kills = 0;
        while kills < setting("ATTESTOR_KILLS").unwrap_or(4) {
            let mut child = db.command("sql", "").args(["--guard", WRONG]).spawn().unwrap();
            while !is_held() && child.try_wait().unwrap().is_none() {}
            std::thread::sleep(Duration::from_micros(random.u64(..40_000)));
            kills += u64::from(is_held());
            child.kill().and_then(|()| child.wait()).unwrap();
            db.wait_until(NOTHING_LEFT);
            assert_eq!(db.execute("SELECT sum(total) FROM orders"), "0");
        }
        db.assert_refused(&[(WRONG, "", "unexpected_table every_row_hit")]);
    });
}

/// A sound write that is held, while `break_log` has kept its rows from coming. It gets the sender's process.
fn held_without_log(db: &Db, break_log: impl Fn(&str)) -> (Child, String) {
    let mut gate = db.connect();
    gate.execute("SELECT pg_advisory_lock(7)").unwrap();
    let child = db
        .command("sql", "")
        .args(["--guard", "UPDATE quiet SET n = 1 WHERE id = 1"])
        .spawn()
        .unwrap();
    db.wait_until("EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'advisory')");
    let sender = db.execute("SELECT active_pid FROM pg_replication_slots");
    break_log(&sender);
    (child, sender)
}

#[test]
fn what_cannot_be_judged_in_time_does_not_commit() {
    on_each_version(&schema(), |db| {
        db.configure("hold_timeout = \"1s\"");
        let (child, _) = held_without_log(db, |sender| {
            drop(db.execute(&format!("SELECT pg_terminate_backend({sender}, 9000)")))
        });
        assert_eq!(decision(&result(child)), "refused guard_failed");
        db.wait_until(NOTHING_LEFT);

        let (child, sender) = held_without_log(db, |sender| signal("STOP", sender));
        let late = result(child);
        signal("CONT", sender);
        assert!(
            decision(&late) == "refused guard_failed"
                && late["summary"].as_str().unwrap().contains("hold_timeout"),
            "{late}"
        );
        db.wait_until(NOTHING_LEFT);

        // The server itself ends the hold of a relay that hangs.
        db.configure("hold_timeout = \"3s\"");
        let (mut child, sender) = held_without_log(db, |sender| signal("STOP", sender));
        db.wait_until("EXISTS (SELECT FROM pg_stat_activity WHERE query LIKE '%attestor\\_hold%' AND state = 'idle in transaction')");
        signal("STOP", child.id());
        signal("CONT", sender);
        db.wait_until(&format!("NOT {HELD}"));
        child.kill().and_then(|()| child.wait()).unwrap();

        db.configure("limits.fuel = 300000");
        assert_eq!(
            decision(&db.guarded("UPDATE quiet SET n = 1 WHERE id = 1", "")),
            "refused out_of_fuel"
        );
        assert_eq!(db.execute("SELECT sum(n) FROM quiet"), "0");
    });
}
