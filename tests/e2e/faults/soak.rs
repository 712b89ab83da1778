//! Steady load of every kind on the service, for `ATTESTOR_SOAK_SECONDS`.

use super::{DB, NOTES, connect, database, note};
use crate::service::Served;
use crate::support::{Project, Reply, Server, gist, orders_config, setting, update};
use serde_json::json;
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

#[test]
#[expect(clippy::print_stdout, reason = "the figures of a long run")]
fn memory_descriptors_and_connections_stay_flat() {
    let (cluster, orders) =
        (database(), Server::start(|_, _| Reply::new(200, r#"{"status": "shipped"}"#)));
    let (url, relay) = (cluster.url("postgres"), "relay = \"127.0.0.1:0\"\nlate_window = \"1s\"\n");
    let config =
        [NOTES, DB, relay, &orders_config(&orders.url, "", ""), "[serve]\nworkers = 4"].concat();
    let project = Project::new(&config).with_variable("DATABASE_URL", &url);
    let served = Served::start(&project);
    let relay = served.relay_url(&url);
    let (rounds, is_over) = (AtomicU64::new(0), AtomicBool::new(false));
    let client = |client: u64| {
        let mut app = connect(&relay);
        while !is_over.load(Ordering::Relaxed) {
            let round = rounds.fetch_add(1, Ordering::Relaxed);
            served.post("/v1/actions", &note(&format!("note-{round}"))).json(201);
            served.post("/v1/actions", &update(round, "shipped", "success")).json(201);
            served
                .post("/v1/attempts", &json!({"id": round, "verb": "count", "target": "db"}))
                .json(201);
            if round % 8 == 0 {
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
    let (pause, mut server) = (
        Duration::from_secs(setting("ATTESTOR_SOAK_SECONDS").unwrap_or(15)) / SAMPLES as u32,
        connect(&url),
    );
    let sample = |_| {
        std::thread::sleep(pause);
        let backends = server.value("SELECT count(*) FROM pg_stat_activity WHERE client_port > 0");
        let [memory, descriptors, threads] = usage(served.process.child.id());
        [memory, descriptors, threads, backends.unwrap().unwrap().parse().unwrap()]
    };
    let samples: Vec<_> = std::thread::scope(|scope| {
        (0..CLIENTS).for_each(|number| drop(scope.spawn(move || client(number))));
        let samples = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            (0..SAMPLES).map(sample).collect()
        }));
        is_over.store(true, Ordering::Relaxed);
        samples.unwrap()
    });

    // The first third is for filling pools and caches.
    let peak = |third: usize, column: usize| {
        samples.chunks(SAMPLES / 3).nth(third).unwrap().iter().map(|it| it[column]).max().unwrap()
    };
    let slacks = [
        ("KiB", MEMORY_SLACK_KIB),
        ("descriptors", 3 * CONNECTION_SLACK),
        ("threads", 3 * CONNECTION_SLACK),
        ("connections", CONNECTION_SLACK),
    ];
    println!("{} actions", 3 * rounds.into_inner());
    for (column, (what, slack)) in slacks.into_iter().enumerate() {
        let peaks = [0, 1, 2].map(|third| peak(third, column));
        println!("{what}, at most, in each third: {peaks:?}");
        assert!(peaks[2] <= peaks[0] + slack, "{what}: {peaks:?}");
    }
}
