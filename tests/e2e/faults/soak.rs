//! Steady load on the service, and on the guard, for `ATTESTOR_SOAK_SECONDS`.

use super::{DB, NOTES, connect, database, note};
use crate::service::Served;
use crate::support::{Listening, Project, Reply, Server, gist, orders_config, setting, update};
use attestor_pg_wire::{Address, Connection};
use serde_json::json;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

const CLIENTS: u64 = 4;
const SAMPLES: usize = 30;

/// The caches of SQLite's pages, 2 MiB on each connection, and the allocator's arenas fill slowly.
const MEMORY_SLACK_KIB: u64 = 32 << 10;

/// A connection for each client may be opening, or closing, at any moment.
const CONNECTION_SLACK: u64 = CLIENTS;

/// Resident KiB, descriptors and threads.
fn usage(process: u32) -> [u64; 3] {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let field = |name| {
        status.split(name).nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    let descriptors = std::fs::read_dir(format!("/proc/{process}/fd")).unwrap().count();
    [field("VmRSS:"), descriptors as u64, field("Threads:")]
}

/// A slot keeps the log from the server's last record of its open transactions, which it writes every 15 seconds.
const WAL_SLACK_KIB: u64 = 64 << 10;

const OF_THE_SERVER: &str = "SELECT (SELECT count(*) FROM pg_stat_activity WHERE client_port > 0),
    (SELECT coalesce(max(pg_current_wal_lsn() - restart_lsn), 0)::bigint / 1024 FROM pg_replication_slots)";

/// Runs the clients until they are told to stop, and samples the process and the server. `before` gets each sample's number.
#[expect(clippy::print_stdout, reason = "the figures of a long run")]
fn assert_flat(
    process: u32,
    url: &str,
    client: impl Fn(u64, &AtomicBool) + Sync,
    mut before: impl FnMut(usize),
) {
    let seconds = setting("ATTESTOR_SOAK_SECONDS").unwrap_or(15);
    let sample = |number| {
        before(number);
        std::thread::sleep(Duration::from_secs(seconds) / SAMPLES as u32);
        let of_server = connect(url).execute(OF_THE_SERVER).unwrap().concat();
        let of_server = of_server.into_iter().map(|it| it.unwrap().parse().unwrap());
        Vec::from_iter(usage(process).into_iter().chain(of_server))
    };
    let (client, is_over) = (&client, &AtomicBool::new(false));
    let samples: Vec<_> = std::thread::scope(|scope| {
        (0..CLIENTS).for_each(|number| drop(scope.spawn(move || client(number, is_over))));
        let samples = catch_unwind(AssertUnwindSafe(|| (0..SAMPLES).map(sample).collect()));
        is_over.store(true, Ordering::Relaxed);
        samples.unwrap()
    });

    // The first third is for filling pools and caches.
    let peak = |third: usize, column: usize| {
        samples.chunks(SAMPLES / 3).nth(third).unwrap().iter().map(|it| it[column]).max().unwrap()
    };
    let slacks = [
        ("KiB of memory", MEMORY_SLACK_KIB),
        ("descriptors", 3 * CONNECTION_SLACK),
        ("threads", 3 * CONNECTION_SLACK),
        ("connections", CONNECTION_SLACK),
        ("KiB of retained WAL", WAL_SLACK_KIB),
    ];
    for (column, (what, slack)) in slacks.into_iter().enumerate() {
        let peaks = [0, 1, 2].map(|third| peak(third, column));
        println!("{what}, at most, in each third: {peaks:?}");
        assert!(peaks[2] <= peaks[0] + slack, "{what}: {peaks:?}");
    }
}

#[test]
#[expect(clippy::print_stdout, reason = "the figures of a long run")]
fn the_service_stays_flat() {
    let (cluster, orders) =
        (database(), Server::start(|_, _| Reply::new(200, r#"{"status": "shipped"}"#)));
    let (url, relay) = (cluster.url("postgres"), "relay = \"127.0.0.1:0\"\nlate_window = \"1s\"\n");
    let config =
        [NOTES, DB, relay, &orders_config(&orders.url, "", ""), "[serve]\nworkers = 4"].concat();
    let project = Project::new(&config).with_variable("DATABASE_URL", &url);
    let served = Served::start(&project);
    let relay = served.relay_url(&url);
    let rounds = AtomicU64::new(0);
    let client = |client: u64, is_over: &AtomicBool| {
        let mut app = connect(&relay);
        while !is_over.load(Ordering::Relaxed) {
            let round = rounds.fetch_add(1, Ordering::Relaxed);
            served.post("/v1/actions", &note(&format!("note-{round}"))).json(201);
            served.post("/v1/actions", &update(round, "shipped", "success")).json(201);
            served
                .post("/v1/attempts", &json!({"id": round, "verb": "count", "target": "db"}))
                .json(201);
            if round.is_multiple_of(8) {
                app = connect(&relay);
            }
            app.execute(&format!(
                "UPDATE counts SET n = n + 1 WHERE id = {client} /*attestor_action='{round}'*/"
            ))
            .unwrap();
            let result = served
                .post(&format!("/v1/attempts/{round}/report"), &json!({"outcome": "success"}));
            assert_eq!(gist(&result.json(201)), "VERIFIED L2 VERIFIED_EFFECT");
            served.get(&format!("/v1/actions/{round}/evidence")).json(200);
            served.get("/v1/actions?limit=3").json(200);
            assert_eq!(served.post("/v1/actions", &json!({})).status, 400);
        }
    };
    assert_flat(served.process.child.id(), &url, client, |_| ());
    println!("{} actions", 3 * rounds.into_inner());
}

#[test]
#[expect(clippy::print_stdout, reason = "the figures of a long run")]
fn the_guard_stays_flat_beside_schema_changes_and_a_restart() {
    let mut cluster = database();
    let url = cluster.url("postgres");
    let project = Project::new(DB).with_variable("DATABASE_URL", &url);
    let guard = Listening::start(
        &mut project.command("guard --target db --listen 127.0.0.1:0"),
        "Connect to ",
    );
    let [rounds, committed, refused] = [0; 3].map(AtomicU64::new);
    let open =
        |url: &str| Connection::open(&Address::parse(url).unwrap(), Duration::from_secs(120));
    let burst = |client: u64| {
        let (mut app, round) = (open(&guard.said)?, rounds.fetch_add(1, Ordering::Relaxed));
        for _ in 0..10 {
            app.execute(&format!("UPDATE counts SET n = n + 1 WHERE id = {client}"))?;
            committed.fetch_add(1, Ordering::Relaxed);
        }
        if client == 0 {
            let refusal = app.execute("UPDATE counts SET n = -1").expect_err("it was let through");
            refused.fetch_add(u64::from(refusal.sqlstate() == Some("P0001")), Ordering::Relaxed);
        } else if client == 1 {
            app.execute(&format!(
                "CREATE TABLE t{round} (id int PRIMARY KEY); INSERT INTO t{round} VALUES (1)"
            ))?;
            app.execute(&format!("ALTER TABLE t{round} ADD note text"))?;
            // Past the guard.
            let mut other = open(&url)?;
            other.execute(&format!("DROP TABLE t{round}"))?;
            other.execute(&format!("ALTER TABLE counts ALTER n SET DEFAULT {round}"))?;
        }
        Ok::<_, attestor_pg_wire::Error>(())
    };
    // Only a client that the restart has caught may get an error.
    let restarts = AtomicU64::new(0);
    let client = |client: u64, is_over: &AtomicBool| {
        while !is_over.load(Ordering::Relaxed) {
            let before = restarts.load(Ordering::SeqCst);
            if let Err(error) = burst(client) {
                assert!(before == 1 || restarts.load(Ordering::SeqCst) != before, "{error}");
                std::thread::sleep(Duration::from_millis(50));
            }
        }
    };
    let restart = |sample| {
        if sample == SAMPLES / 2 {
            restarts.store(1, Ordering::SeqCst);
            cluster.crash();
            cluster.resume().unwrap();
            restarts.store(2, Ordering::SeqCst);
        }
    };
    assert_flat(guard.child.id(), &url, client, restart);
    burst(0).unwrap();
    drop(guard);

    let (committed, refused) = (committed.into_inner(), refused.into_inner());
    println!("{committed} UPDATEs committed, and {refused} were refused");
    let value = |sql| connect(&url).value(sql).unwrap().unwrap().parse::<u64>().unwrap();
    assert_eq!((value("SELECT count(*) FROM counts WHERE n < 0"), refused > 0), (0, true));
    assert!((committed..=committed + CLIENTS).contains(&value("SELECT sum(n) FROM counts")));
    let listed = project.run("log list --all --json").lines();
    let verdicts = ["VERIFIED", "UNVERIFIABLE", "MISMATCH"]
        .map(|verdict| listed.iter().filter(|it| it["verdict"] == verdict).count());
    println!("verified, unverifiable, mismatched: {verdicts:?}");
    assert_eq!(
        (verdicts[2], &listed[0]["verdict"]),
        (0, &json!("VERIFIED")),
        "{:?}",
        listed.iter().find(|it| it["verdict"] == "MISMATCH")
    );
    project.run("log verify").expect(0, "");
}
