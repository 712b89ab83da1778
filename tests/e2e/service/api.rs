//! The routes.

use super::Served;
use crate::support::{
    CORE, MISMATCH, Orders, Output, Project, Reply, Server, VERIFIED, gap, gist, prepared, python,
    update, wait_until, with,
};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};

fn shipping(id: &str, order: u64) -> Value {
    with(update(order, "shipped", "success"), "id", id)
}

pub fn intention(id: &str, order: u64) -> Value {
    json!({"id": id, "verb": "update_order", "target": "orders", "arguments": {"id": order, "status": "shipped"}})
}

#[test]
fn an_action_is_sealed_once_and_reads_back_with_its_proofs() {
    let orders = Orders::start();
    let project = orders.project("");
    let served = Served::start(&project);
    let first = served.post("/v1/actions", &shipping("a/é b", 1)).json(201);
    let (key, earlier) = (served.get("/v1/key").text, served.get("/v1/checkpoint").text);
    let trace = [("traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")];
    assert_eq!(
        served
            .try_send("/v1/actions", &trace, Some(shipping("a/é b", 1).to_string()))
            .unwrap()
            .json(200),
        first
    );
    served.post("/v1/actions", &shipping("a/é b", 2)).is_problem(409, "with other content");
    let at_once: Vec<_> = std::thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(|| served.post("/v1/actions", &shipping("b", 2)).status))
            .map(|it| it.join().unwrap())
            .into()
    });
    assert_eq!(at_once.iter().map(|it| u64::from(*it)).sum::<u64>(), 7 * 200 + 201, "{at_once:?}");
    (0..3).for_each(|it| {
        drop(
            served
                .post("/v1/actions", &with(shipping(&format!("c{it}"), 1), "actor", "bot"))
                .json(201),
        )
    });

    let deed = served.get("/v1/actions/a%2F%C3%A9%20b").json(200)["deeds"][0].take();
    assert_eq!((gist(&first), gist(&deed)), (VERIFIED.to_owned(), VERIFIED.to_owned()));
    let proof = served.get("/v1/proofs/inclusion/0").text;
    let latest = CORE
        .verify_proof(&proof, deed["leaf"].as_str().unwrap(), Some(key.trim()))
        .unwrap()
        .unwrap();
    let old = attestor_core::note::open_checkpoint(&earlier, Some(key.trim())).unwrap();
    let growth = served.get("/v1/proofs/consistency?from=1").json(200);
    let path: Vec<_> = growth["proof"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| BASE64.decode(it.as_str().unwrap()).unwrap())
        .collect();
    assert!(CORE.verify_consistency([1, 5], [&old.root, &latest.root], &path).unwrap());

    let page = |query: &str| {
        let page = served.get(&format!("/v1/actions?{query}")).json(200);
        (
            page["actions"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["deed"].as_u64().unwrap())
                .collect::<Vec<_>>(),
            page["next"].as_u64(),
        )
    };
    assert_eq!(
        [page("limit=2"), page("limit=2&before=3"), page("limit=2&before=1")],
        [(vec![4, 3], Some(3)), (vec![2, 1], Some(1)), (vec![0], None)]
    );
    assert_eq!(
        [
            page("verdict=MISMATCH").0,
            page("actor=bot&level=L1&limit=3").0,
            page("until=2020-01-01T00:00:00Z").0
        ],
        [vec![1], vec![4, 3, 2], vec![]]
    );
    let periods = served.get("/v1/timeline?period=day").json(200)["periods"].take();
    let total = |verdict: &str| {
        periods.as_array().unwrap().iter().map(|it| it[verdict].as_u64().unwrap()).sum::<u64>()
    };
    assert_eq!(["VERIFIED", "MISMATCH", "UNVERIFIABLE"].map(total), [4, 1, 0]);
    let metrics = served.get("/metrics").text;
    for line in [
        "attestor_deeds_total{verdict=\"MISMATCH\",level=\"L1\"} 1",
        "attestor_log_size 5",
        "attestor_requests_total{route=\"/v1/actions\",status=\"409\"} 1",
    ] {
        assert!(metrics.lines().any(|it| it == line), "{metrics}");
    }

    for (path, status, detail) in [
        ("/v1/actions?verdct=MISMATCH", 400, "no parameter `verdct`"),
        ("/v1/actions?limit=201", 400, "from 1 to 200"),
        ("/v1/actions/0", 404, "no action `0`"),
        ("/v1/proofs/inclusion/5", 404, "size is 5"),
        ("/v1/proofs/consistency?from=3&to=2", 400, "above"),
        ("/v1/attempts/a/report", 405, "only POST"),
        ("/page/../lib.rs", 404, "no such route"),
    ] {
        served.get(path).is_problem(status, detail);
    }
    served.post("/v1/actions", &json!({"verb": "a"})).is_problem(400, "target");
    project.assert_verifies_and_replays();
}

#[test]
fn an_attempt_gets_a_before_look_and_survives_a_crash() {
    let orders = Orders::start();
    let project = orders.project("");
    let mut served = Served::start(&project);
    served.post("/v1/attempts", &intention("a", 2)).json(201);
    served.post("/v1/attempts", &intention("a", 2)).json(200);
    served.post("/v1/attempts", &intention("a", 1)).is_problem(409, "other content");
    served.post("/v1/actions", &shipping("a", 2)).is_problem(409, "still open");
    assert_eq!(served.deeds("a", 0), [""; 0]);
    served.process.child.kill().unwrap();
    orders.set(2, "shipped");

    let (served, failure) = (Served::start(&project), json!({"outcome": "failure"}));
    let result = served.post("/v1/attempts/a/report", &failure).json(201);
    assert_eq!(gist(&result), "MISMATCH L1 STATE_CHANGED changed_despite_failure");
    assert_eq!(served.post("/v1/attempts/a/report", &failure).json(200), result);
    served
        .post("/v1/attempts/a/report", &json!({"outcome": "success"}))
        .is_problem(409, "other content");
    served.post("/v1/attempts", &intention("a", 2)).is_problem(409, "do not run its tool again");
    served.post("/v1/attempts/b/report", &failure).is_problem(404, "no attempt");

    orders.set(3, "paid");
    served.post("/v1/attempts?lease=1", &intention("late", 3)).json(201);
    served.post("/v1/attempts/late/report", &Value::Null).is_problem(400, "not null");
    let posing = json!({"outcome": "success", "source": "exit status"});
    served.post("/v1/attempts/late/report", &posing).is_problem(400, "own commands");
    assert!(served.deeds("late", 1)[0].ends_with("attempt_abandoned"));
    let late = served.post("/v1/attempts/late/report", &json!({"outcome": "success"})).json(201);
    assert_eq!((&late["verdict"], &late["amends"]), (&json!("MISMATCH"), &json!(1)));
    project.assert_verifies_and_replays();
}

#[test]
fn late_evidence_is_collected_unasked_and_a_mismatch_calls_the_webhook() {
    let hook = Server::start(|_, earlier| Reply::new(if earlier == 0 { 500 } else { 204 }, ""));
    let target = Server::start(|_, earlier| match earlier {
        0 => Reply::with(500, "", ""),
        _ => Reply::new(200, json!({"status": "private-status"})),
    });
    let config = crate::support::orders_config(&target.url, "", "with.attempts = 1")
        + &format!("[serve]\nwebhook_url = \"{}/hook?key=1\"", hook.url);
    let project = Project::new(&config);
    let served = Served::start(&project);
    served.post("/v1/actions", &shipping("a", 1)).json(201);
    // The connector asks for a wait that is longer than a test should be.
    project.database().execute("UPDATE pending SET look_again_at = 0", []).unwrap();
    assert_eq!(served.deeds("a", 2), [&gap("target_error"), MISMATCH]);
    wait_until(|| hook.requests().len() == 2);
    let heard = hook.requests().pop().unwrap();
    let notice: Value = serde_json::from_str(&heard.body).unwrap();
    let [proof, leaf] = [&notice["proof"], &notice["deed"]["leaf"]].map(|it| it.as_str().unwrap());
    CORE.verify_proof(proof, leaf, Some(served.get("/v1/key").text.trim())).unwrap().unwrap();
    assert!(
        heard.path == "/hook?key=1"
            && leaf.contains("MISMATCH")
            && !heard.body.contains("private-status")
    );
}

#[test]
fn schemathesis_finds_no_server_error_and_no_reply_that_breaks_the_document() {
    let orders = Orders::start();
    let project = orders.project("");
    let served = Served::start(&project);
    served.post("/v1/actions", &shipping("0", 2)).json(201);
    let mut run = project.program(python());
    run.env("PYTHONPATH", prepared("ATTESTOR_TEST_PYTHONPATH"))
        .arg(prepared("ATTESTOR_TEST_PYTHONPATH").join("bin/schemathesis"));
    run.args([
        "run",
        &format!("{}/openapi.json", served.url),
        "--header",
        &format!("authorization: Bearer {}", served.token.as_ref().unwrap()),
        "--seed",
        "1",
        "--max-examples",
        "25",
        "--phases",
        "coverage,fuzzing",
        "--checks",
    ]);
    run.arg("not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,unsupported_method");
    Output::from(run.output().unwrap()).expect(0, "Tested: 26");
    assert!(project.deeds().len() > 10);
    project.assert_verifies_and_replays();
}
