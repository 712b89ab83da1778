//! A log that is behind, connections that break, and servers that restart.

use super::{Db, ORDERS, PROVEN, on_each_version, result};
use crate::support::gist;
use attestor_engine::postgres::relay::ActionRelay;
use attestor_engine::{Action, Config, Engine};
use attestor_pg_wire::{Address, Connection};
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;

const SHIP: &str = "UPDATE orders SET status = 'shipped' WHERE id = 1";
const DURABLE: &str = "slot = \"kept\"";

/// The relay cannot read the counters after such a commit.
const ONLY_IN_THE_LOG: &str = "BEGIN; UPDATE orders SET total = 1; COMMIT AND CHAIN; ROLLBACK";

/// Makes the slot with a first action, and then keeps it busy without acknowledging anything.
fn occupy_slot(db: &Db) -> Reader {
    db.configure(DURABLE);
    assert_eq!(db.gist(SHIP), PROVEN);
    db.configure(&format!("{DURABLE}\nl2_timeout = \"1s\""));
    let mut reader = Command::new(db.programs.join("pg_recvlogical"));
    reader.args([
        "-d",
        &db.url(),
        "--slot=kept",
        "--start",
        "--no-loop",
        "--file=-",
        "--fsync-interval=0",
        "--status-interval=0",
    ]);
    let reader = reader
        .args(["-o", "proto_version=1", "-o", "publication_names=attestor_inserts"])
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let reader = Reader(reader.spawn().unwrap());
    db.wait_until("count(*) = 1 FROM pg_stat_replication WHERE state = 'streaming'");
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -STOP {}", reader.0.id())])
            .status()
            .unwrap()
            .success()
    );
    reader
}

struct Reader(std::process::Child);

impl Drop for Reader {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn a_log_that_is_held_back_is_amended_even_after_a_restart() {
    on_each_version(ORDERS, |db| {
        let reader = occupy_slot(db);
        let behind = db.sql("UPDATE orders SET status = 'late' WHERE id = 2", "");
        assert_eq!(
            (gist(&behind).as_str(), &behind["pending"]),
            ("UNVERIFIABLE L2 VERIFIED_EFFECT log_behind", &true.into())
        );
        assert_eq!(
            gist(&db.sql(ONLY_IN_THE_LOG, r#"{"orders": {"update": 1}}"#)),
            "UNVERIFIABLE L2 REPORTED_EFFECT log_behind footprint_unknown"
        );
        let first = db.project.deeds();
        db.project.run("amend").expect(3, "2 still pending");
        db.cluster.crash();
        drop(reader);
        db.project.run("amend").expect(3, "2 still pending");
        db.cluster.resume().unwrap();

        // A later action must not acknowledge what the earlier ones still need.
        db.configure(DURABLE);
        assert_eq!(db.gist(SHIP), PROVEN);
        let mut amended = db.project.run("amend --json").expect(1, "").gists();
        amended.sort();
        assert_eq!(amended, ["MISMATCH L2 STATE_CHANGED row_count_exceeded", PROVEN]);
        assert_eq!(db.project.deeds()[..3], first);

        let before = db.execute("SELECT pg_current_wal_lsn()");
        db.gist(SHIP);
        assert_eq!(
            db.execute(&format!(
                "SELECT confirmed_flush_lsn > '{before}' FROM pg_replication_slots"
            )),
            "t"
        );
        db.project.run("doctor").expect(0, "the idle slot kept holds");
    });
}

#[test]
fn an_action_on_another_target_is_amended_from_the_log_that_its_rule_observes() {
    on_each_version(ORDERS, |db| {
        let reader = occupy_slot(db);
        let shop = "relay = \"127.0.0.1:0\"\n[targets.shop]\n[[rules]]\ntarget = \"shop\"\nverb = \"*\"\nobserve = \"db\"";
        db.configure(&format!("{DURABLE}\nl2_timeout = \"1s\"\n{shop}"));
        let config = Config::load(&db.project.path("attestor.toml")).unwrap();
        let config = config.with_key_folder(db.project.key_folder());
        let engine = Engine::open(config.with_variable("DATABASE_URL", &db.url()), None).unwrap();
        let action = Action::parse(r#"{"verb": "ship", "target": "shop"}"#).unwrap();
        let mut attempt = engine.begin(action, Duration::MAX, None).unwrap();
        let relay = ActionRelay::guarded(&engine, &mut attempt, None).unwrap();
        let address = Address::parse(&relay.endpoint().url()).unwrap();
        Connection::open(&address, Duration::from_secs(60)).unwrap().execute(SHIP).unwrap();
        let behind = relay.finish(&engine, attempt, r#"{"outcome": "success"}"#).unwrap();
        assert!(behind.pending, "{}", behind.summary);
        drop(reader);
        db.wait_until("NOT EXISTS (SELECT FROM pg_stat_replication)");
        assert_eq!(db.project.run("amend --json").gists(), [PROVEN]);
    });
}

#[test]
fn an_action_that_ran_while_nothing_could_replicate_is_amended() {
    on_each_version(ORDERS, |db| {
        db.execute("CREATE ROLE reader LOGIN REPLICATION PASSWORD 'log'; CREATE ROLE app LOGIN PASSWORD 'app'; GRANT ALL ON orders TO app");
        db.configure(&format!("{DURABLE}\nlog_url_env = \"LOG_URL\""));
        let url =
            |login: &str| format!("postgres://{login}@{}", db.url().split_once('@').unwrap().1);
        let run = |command: &mut Command| {
            result(
                command
                    .env("DATABASE_URL", url("app:app"))
                    .env("LOG_URL", url("reader:log"))
                    .spawn()
                    .unwrap(),
            )
        };
        assert_eq!(gist(&run(db.command("sql", "").arg(SHIP))), PROVEN);
        db.execute("ALTER ROLE reader NOLOGIN");
        assert_eq!(
            gist(&run(db.command("sql", "").arg(SHIP))),
            "UNVERIFIABLE L2 VERIFIED_EFFECT log_behind"
        );
        db.execute("ALTER ROLE reader LOGIN");
        assert_eq!(gist(&run(&mut db.project.command("amend --json"))), PROVEN);
    });
}

#[test]
fn a_slot_that_was_moved_on_is_never_read_as_no_change() {
    on_each_version(ORDERS, |db| {
        let reader = occupy_slot(db);
        db.sql(&format!("{ONLY_IN_THE_LOG}; SELECT 1/0"), "");
        drop(reader);
        db.wait_until("NOT active FROM pg_replication_slots");
        db.execute("SELECT pg_replication_slot_advance('kept', pg_current_wal_lsn())");
        db.configure(DURABLE);
        db.project
            .run("amend")
            .expect(3, "no longer holds the start")
            .expect(3, "Sealed 1 amendment; 0 still pending");
    });
}

#[test]
fn actions_share_a_durable_slot_by_turns_and_a_temporary_one_leaves_nothing() {
    on_each_version(ORDERS, |db| {
        for (target, slots) in [("", 0), ("slot = \"kept\"", 1)] {
            db.configure(target);
            let start = |id| {
                db.command("sql", "")
                    .arg(format!("UPDATE orders SET total = 1 WHERE id = {id}"))
                    .spawn()
                    .unwrap()
            };
            for child in (1..=4).map(start).collect::<Vec<_>>() {
                assert_eq!(gist(&result(child)), PROVEN);
            }
            db.wait_until(&format!("count(*) = {slots} FROM pg_replication_slots"));
        }
    });
}

/// A URL for the server through a proxy that breaks off the one connection that sends `cue`, just
/// after or just before it passes that on.
fn breaking_at(db: &Db, cue: &'static str, passes_it_on: bool) -> String {
    let (listener, url) = (TcpListener::bind("127.0.0.1:0").unwrap(), db.url());
    let server = url.split(['@', '/']).nth(3).unwrap().to_owned();
    let proxied = url.replace(&server, &listener.local_addr().unwrap().to_string());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut upstream = TcpStream::connect(&server).unwrap();
            let (mut from, mut to) = (upstream.try_clone().unwrap(), client.try_clone().unwrap());
            std::thread::spawn(move || {
                (std::io::copy(&mut from, &mut to).ok(), to.shutdown(Shutdown::Both).ok())
            });
            std::thread::spawn(move || {
                let mut chunk = [0; 8192];
                while let Ok(length @ 1..) = client.read(&mut chunk) {
                    let is_cue = String::from_utf8_lossy(&chunk[..length]).contains(cue);
                    if is_cue {
                        client.shutdown(Shutdown::Both).unwrap();
                    }
                    if !is_cue || passes_it_on {
                        upstream.write_all(&chunk[..length]).ok();
                    }
                }
                upstream.shutdown(Shutdown::Write).ok();
            });
        }
    });
    proxied
}

#[test]
fn a_connection_that_drops_at_commit_gets_the_true_answer_from_the_log() {
    on_each_version(ORDERS, |db| {
        let bump = "UPDATE orders SET total = total + 1 WHERE id = 1";
        for (sql, cue) in
            [(format!("BEGIN; {bump}; commit work"), "commit work"), (bump.to_owned(), "COMMIT;")]
        {
            for (arrives, expected, status) in
                [(true, PROVEN, 0), (false, "VERIFIED L2 NO_EFFECT", 4)]
            {
                db.execute("UPDATE orders SET total = 0");
                let result = result(
                    db.command("sql", "")
                        .arg(&sql)
                        .env("DATABASE_URL", breaking_at(db, cue, arrives))
                        .spawn()
                        .unwrap(),
                );
                assert_eq!(
                    (gist(&result).as_str(), &result["outcome"], &result["status"]),
                    (expected, &"unknown".into(), &status.into()),
                    "{sql}"
                );
                assert_eq!(
                    db.execute("SELECT sum(total) FROM orders"),
                    u8::from(arrives).to_string()
                );
            }
        }
    });
}

#[test]
fn a_restart_in_the_middle_of_an_action_never_gives_a_wrong_verdict() {
    on_each_version(ORDERS, |db| {
        for (target, expected) in [
            ("", "MISMATCH L2 STATE_CHANGED committed_despite_failure log_lost"),
            ("slot = \"kept\"", "MISMATCH L2 STATE_CHANGED committed_despite_failure"),
        ] {
            db.configure(target);
            let script = r#""$0" -Xc "$1" -c 'BEGIN' -c 'DELETE FROM orders' -c 'SELECT pg_sleep(60)'; read -r restarted; exit 1"#;
            let mut child = db
                .command("run", "")
                .args(["--", "sh", "-c", script])
                .arg(db.programs.join("psql"))
                .arg(SHIP)
                .spawn()
                .unwrap();
            db.wait_until("count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
            db.cluster.crash();
            db.cluster.resume().unwrap();
            // This may be given the id of the transaction that the crash undid.
            db.execute("UPDATE orders SET total = 9");
            drop(child.stdin.take());
            let result = result(child);
            assert_eq!(gist(&result), expected);
            assert!(
                target.is_empty()
                    || result["observed"]["changes"]
                        == serde_json::json!({"public.orders": {"update": 1}}),
                "{result}"
            );
        }
    });
}
