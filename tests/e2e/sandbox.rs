//! Guests that break the rules.

use crate::support::{Orders, Project, Reply, Server, VERIFIED, gist, orders_config, update};
use serde_json::{Value, json};

fn unruly(server: &Server, more: &str) -> Project {
    let project = Project::empty();
    let pin = project.install("unruly-connector");
    let config = format!(
        "[targets.t]\nconnector = \"unruly-connector.wasm\"\n{pin}\nurl = \"{}/api\"\n{more}",
        server.url
    );
    project.write("attestor.toml", config);
    project
}

fn agreeable() -> Server {
    Server::start(|_, _| Reply::new(200, "{}"))
}

fn doing(verb: &str, arguments: Value) -> Value {
    json!({"verb": verb, "target": "t", "arguments": arguments, "report": {"outcome": "success"}})
}

#[test]
fn each_breach_ends_as_a_gap_with_its_cause_and_the_host_goes_on() {
    let server = agreeable();
    // With L0 required, a gap that was missing at any level would let the tool's word verify.
    let project = unruly(
        &server,
        "verify = \"L0\"\nlimits = { fuel = 300_000_000, memory_mib = 128, exchanges = 20 }",
    );
    let cases = [
        ("loop", "out_of_fuel", "300000000 units"),
        ("allocate", "out_of_memory", "128 MiB"),
        ("recurse", "guest_trapped", "call stack exhausted"),
        ("trap", "guest_trapped", "on purpose"),
        ("flood_log", "output_too_large", "64 KiB"),
        ("flood_message", "output_too_large", "4 MiB"),
        ("flood_reasons", "output_too_large", "256 reasons"),
        ("flood_requests", "too_many_exchanges", "the cap is 20"),
        ("claim_l2", "level_not_granted", "granted only L1"),
        ("pass_unread", "not_observed", "without a recorded read"),
        ("raw_pass_unread", "not_observed", "without a recorded read"),
        ("accuse_unread", "not_observed", "without a recorded read"),
        ("leak_in_code", "undeclared_code", "card_4242"),
        ("reread_as_success", "illegal_pass", "as a success"),
    ];
    let verbs = cases.iter().map(|(verb, ..)| *verb).chain(["behave"]);
    let results =
        project.check_all(&verbs.map(|verb| doing(verb, json!({}))).collect::<Vec<_>>()).lines();
    for ((verb, code, cause), result) in cases.iter().zip(&results) {
        assert_eq!(gist(result), format!("UNVERIFIABLE L1 UNKNOWN_EFFECT {code}"), "{verb}");
        assert!(result["summary"].as_str().unwrap().contains(cause), "{result}");
    }
    assert_eq!(gist(&results[cases.len()]), VERIFIED);
    assert!(!project.deeds().concat().contains("card_4242"));
    project.assert_verifies_and_replays();
}

#[test]
fn a_time_out_replays_as_recorded() {
    let server = agreeable();
    let project = unruly(&server, "limits = { fuel = 9_000_000_000_000_000, time = \"100ms\" }");
    assert_eq!(
        project.gist(&doing("loop", json!({}))),
        "UNVERIFIABLE L1 UNKNOWN_EFFECT out_of_time"
    );
    assert_eq!(project.check(&doing("pause_for_a_day", json!({})))["summary"], "false");
    project.assert_verifies_and_replays();
}

#[test]
fn an_error_from_the_target_is_not_a_read() {
    let server = Server::start(|_, _| Reply::new(500, "{}"));
    assert_eq!(
        unruly(&server, "").gist(&doing("behave", json!({}))),
        "UNVERIFIABLE L1 UNKNOWN_EFFECT not_observed"
    );
}

#[test]
fn a_guest_reads_only_below_the_targets_url() {
    let (server, second) = (agreeable(), agreeable());
    let project = unruly(&server, "read_paths = [\"/search\"]");
    let other = second.url.trim_start_matches("http://");
    let requests = [
        (json!({"path": "/a?b=c"}), "200"),
        (json!({"path": "/search", "method": "POST"}), "200"),
        (json!({"path": "/orders", "method": "POST"}), "denied"),
        (json!({"path": second.url}), "denied"),
        (json!({"path": format!("//{other}/")}), "denied"),
        (json!({"path": format!("@{other}/")}), "denied"),
        (json!({"path": "/../admin"}), "denied"),
        (json!({"path": "/%2e%2e/admin"}), "denied"),
        (json!({"header": "X-HTTP-Method-Override"}), "denied"),
        (json!({"header": "host"}), "denied"),
    ];
    let results =
        project.check_all(&requests.clone().map(|(request, _)| doing("request", request))).lines();
    assert_eq!(
        results.iter().map(|it| &it["summary"]).collect::<Vec<_>>(),
        requests.map(|(_, answer)| answer)
    );
    let received: Vec<_> =
        server.requests().iter().map(|it| format!("{} {}", it.method, it.path)).collect();
    assert_eq!(received, ["GET /api/a?b=c", "POST /api/search"]);
    assert!(second.paths().is_empty());
}

#[test]
fn wasi_has_no_environment_and_a_clock_and_random_source_that_replay() {
    let server = agreeable();
    let project = unruly(&server, "");
    let results =
        project.check_all(&[doing("use_wasi", json!({})), doing("use_wasi", json!({}))]).lines();
    let [first, second] =
        [0, 1].map(|index| results[index]["summary"].as_str().unwrap().split_once("drew").unwrap());
    assert!(
        first.0.starts_with("0 variables, slept 1 h") && first.1 != second.1,
        "{first:?} {second:?}"
    );
    project.assert_verifies_and_replays();
}

#[test]
fn a_connector_knows_its_verbs_and_can_reread_a_report() {
    let server = agreeable();
    let project = unruly(&server, "");
    assert_eq!(project.gist(&doing("list_things", json!({}))), "VERIFIED L0 NO_EFFECT");
    assert!(server.paths().is_empty());
    assert_eq!(
        project.gist(&doing("reread_as_failure", json!({}))),
        "UNVERIFIABLE L1 FAILED_EFFECT cause_unknown"
    );
}

#[test]
fn a_credential_that_the_connector_refuses_is_never_sent() {
    let server = agreeable();
    let project = unruly(&server, "token_env = \"KEY\"").with_variable("KEY", "live_0123456789");
    project.check_all(&[doing("behave", json!({}))]).expect(2, "only test keys are taken");
    assert!(server.paths().is_empty());
}

#[test]
fn a_component_loads_only_if_it_is_pinned_and_of_the_right_kind() {
    let project = Project::empty();
    let (connector, check) = (project.install("unruly-connector"), project.install("unruly-check"));
    project.write("text.wasm", "hello");
    let text = format!("sha256 = \"{}\"", attestor_sandbox::sha256_hex("hello"));
    for (file, pin, complaint) in [
        ("unruly-connector", "", connector.as_str()),
        ("unruly-connector", &check, "`sha256` pins"),
        ("unruly-connector", &connector, "wants `http`; to grant it, add `url = "),
        ("unruly-check", &check, "it is not a connector"),
        ("text", &text, "not a WebAssembly component"),
        ("missing", &text, "missing.wasm: No such file"),
    ] {
        project.write("attestor.toml", format!("[targets.t]\nconnector = \"{file}.wasm\"\n{pin}"));
        project
            .check_all(&[doing("behave", json!({}))])
            .expect(2, "attestor.toml:2: ")
            .expect(2, complaint);
    }
}

#[test]
fn a_check_can_stop_a_verified_and_never_produce_one() {
    let orders = Orders::start();
    orders.set(3, Orders::BROKEN);
    for (does, order, expected) in [
        ("note", 1, VERIFIED),
        ("gap", 1, "UNVERIFIABLE L1 VERIFIED_EFFECT objected"),
        ("trap", 1, "UNVERIFIABLE L1 VERIFIED_EFFECT guest_trapped"),
        ("violation", 1, "MISMATCH L1 VERIFIED_EFFECT objected"),
        ("gap", 2, "MISMATCH L1 FAILED_EFFECT value_mismatch objected"),
        ("note", 3, "UNVERIFIABLE L1 REPORTED_EFFECT target_error"),
    ] {
        let project = Project::empty();
        let pin = project.install("unruly-check");
        let check = format!(
            "checks = [\"c\"]\n[checks.c]\npath = \"unruly-check.wasm\"\n{pin}\nwith.does = \"{does}\""
        );
        project.write("attestor.toml", orders_config(&orders.server.url, "", &check));
        let result = project.check(&update(order, "shipped", "success"));
        assert_eq!(gist(&result), expected, "{does}");
        assert!(
            does != "violation"
                || result["summary"] == r#"{"path":"/orders/1","status":"shipped"}"#,
            "{result}"
        );
        std::fs::remove_file(project.path("unruly-check.wasm")).unwrap();
        project.run("replay --all").expect(0, "1 deed");
    }
}
