//! The ledger in Postgres.

use super::Served;
use super::api::intention;
use crate::postgres::servers;
use crate::support::{Orders, Project, gist, update, wait_until, with};
use attestor_pg_wire::Cluster;
use serde_json::{Value, json};
use std::sync::Mutex;

const SHARED: &str = "[ledger]\nurl_env = \"LEDGER_URL\"\n";

#[test]
fn two_instances_append_at_once_while_one_is_killed() {
    for programs in servers() {
        let (cluster, orders) = (Cluster::start(&programs, "").unwrap(), Orders::start());
        let host = || {
            orders
                .project(&format!("{SHARED}key_env = \"KEY\""))
                .with_variable("LEDGER_URL", &cluster.url("postgres"))
                .with_variable("KEY", &"07".repeat(32))
        };
        let hosts = [host(), host()];
        let [doomed, survivor] = std::thread::scope(|scope| {
            hosts
                .each_ref()
                .map(|it| scope.spawn(|| Served::start(it)))
                .map(|it| it.join().unwrap())
        });
        doomed.post("/v1/attempts?lease=600", &intention("opened", 1)).json(201);
        let acknowledged = Mutex::new(Vec::<Value>::new());
        let client = |client: usize| {
            for number in 0..25 {
                let action =
                    with(update(1, "shipped", "success"), "id", format!("{client}-{number}"));
                // A client whose instance has gone sends the same to the other.
                let reply = [&doomed, &survivor][client % 2..]
                    .iter()
                    .find_map(|it| it.try_send("/v1/actions", &[], Some(action.to_string())));
                acknowledged
                    .lock()
                    .unwrap()
                    .push(serde_json::from_str(&reply.unwrap().text).unwrap());
            }
        };
        std::thread::scope(|scope| {
            (0..8).for_each(|number| drop(scope.spawn(move || client(number))));
            wait_until(|| acknowledged.lock().unwrap().len() >= 40);
            assert!(
                std::process::Command::new("sh")
                    .args(["-c", &format!("kill -9 {}", doomed.process.child.id())])
                    .status()
                    .unwrap()
                    .success()
            );
        });
        assert_eq!(
            gist(
                &survivor
                    .post("/v1/attempts/opened/report", &json!({"outcome": "success"}))
                    .json(201)
            ),
            "VERIFIED L1 NO_EFFECT"
        );

        let (logged, acknowledged) =
            (hosts[0].run("log list --all --json").lines(), acknowledged.into_inner().unwrap());
        assert_eq!((logged.len(), acknowledged.len()), (201, 200));
        acknowledged
            .iter()
            .for_each(|it| assert_eq!(*it, logged[it["deed"].as_u64().unwrap() as usize]));
        hosts[1].assert_verifies_and_replays();
    }
}

#[test]
fn a_ledger_moves_with_its_root_and_its_source_is_retired() {
    let (mut cluster, orders) = (Cluster::start(&servers()[0], "").unwrap(), Orders::start());
    let project: Project = orders.project("").with_variable("LEDGER_URL", &cluster.url("postgres"));
    let (local, action) = (project.read("attestor.toml"), update(1, "shipped", "success"));
    project.check(&with(action.clone(), "id", "old"));
    project.run("log prune --before 2999-01-01").expect(0, "Erased");
    project.run("key rotate").expect(0, "");
    project.check(&update(2, "shipped", "success"));
    project.run("log export before").expect(0, "4 deeds");
    project.run("log migrate").expect(2, "`[ledger] url_env`");
    let running = Served::start(&project);

    project.write("attestor.toml", local.clone() + SHARED);
    project.check_all(std::slice::from_ref(&action)).expect(2, "`attestor log migrate` moves it");
    cluster.crash();
    project.run("log migrate").expect(2, "could not be used");
    cluster.resume().unwrap();
    project.run("log migrate").expect(0, "Moved 4 deeds");
    project.run("log migrate").expect(2, "holds a ledger already");
    project.run("log export after").expect(0, "4 deeds");
    assert!(project.bytes_below("before") == project.bytes_below("after"));
    running.post("/v1/actions", &action).is_problem(503, "has been moved");
    assert_eq!(project.check(&action)["deed"], 4);
    project.run("log verify --since before").expect(0, "only grown");
    project.run("replay --all").expect(3, "Replayed 2 deeds offline: the evidence gives the same");
    project.run("log prune --before 2999-01-01").expect(0, "evidence of 2 deeds");

    project.write("attestor.toml", local.clone() + SHARED + "schema = \"another\"");
    project.run("log migrate").expect(2, "would fork the log");
    project.write("attestor.toml", local);
    project.check_all(&[action]).expect(2, "has been moved");
    project.run("log verify").expect(0, "its 4 deeds");
}
