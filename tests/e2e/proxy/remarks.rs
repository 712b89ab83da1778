//! What the agent is told and not told, and what is on record by then.

use super::sealed;
use super::stdio::{call, line_for_agent, puppet, request, response, text};
use crate::secrets::assert_lacks;
use crate::support::{Orders, Project, Reply, Server, Session, gist, orders_config, wait_until};
use serde_json::{Value, json};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

fn list(session: &mut Session, tools: Value) -> Value {
    session.send(request(1, "tools/list", json!({}), &[response(1, json!({"tools": tools}))]));
    session.message()["result"]["tools"].clone()
}

#[test]
fn the_line_goes_into_structured_content_wherever_its_schema_lets_it() {
    let orders = Orders::start();
    let project = orders.project("");
    let mut session = puppet(&project, "--target orders --budget 5m ");
    let closed = |properties: Value| json!({"type": "object", "properties": properties, "required": ["message"], "additionalProperties": false});
    let schemas = [
        closed(json!({"message": {"type": "string"}})),
        closed(json!({"message": {"type": "string", "enum": ["ok"]}})),
        json!({"allOf": [closed(json!({"message": {}}))]}),
    ];
    let tools = schemas
        .iter()
        .zip(0..)
        .map(|(it, number)| json!({"name": format!("update_{number}"), "outputSchema": it}));
    let listed = list(&mut session, tools.collect());
    assert_eq!(
        (&listed[0]["outputSchema"], &listed[2]["outputSchema"]),
        (&schemas[0], &schemas[2])
    );
    assert_eq!(listed[1]["outputSchema"]["properties"]["attestor"]["type"], "string");
    for number in 0..3 {
        let result = json!({"content": [{"type": "text", "text": "ok"}], "structuredContent": {"message": "ok"}});
        session.send(call(
            2 + number,
            &format!("update_{number}"),
            json!({"id": 2, "status": "shipped"}),
            result,
        ));
        let answer = session.message();
        let line = line_for_agent(&answer);
        let expected = [
            (json!({"message": format!("ok\n{line}")}), Value::Null),
            (json!({"message": "ok", "attestor": line}), Value::Null),
            (json!({"attestor": line}), json!(true)),
        ];
        let result = &answer["result"];
        assert_eq!(
            (result["structuredContent"].clone(), result["isError"].clone()),
            expected[number as usize]
        );
    }
}

#[test]
fn an_id_that_comes_back_in_quotes_gets_its_verdict() {
    let project = Project::empty();
    let mut session = puppet(&project, "");
    let answer = format!("{}\n", json!({"id": "7", "result": text("done")}));
    session.send(request(7, "tools/call", json!({"name": "go"}), &[answer]));
    let answer = session.message();
    assert_eq!(
        (&answer["id"], &answer["result"]["_meta"]["attestor"]["verdict"]),
        (&json!(7), &json!("VERIFIED"))
    );
}

#[test]
fn a_read_that_failed_gains_no_line_and_one_that_worked_is_not_kept() {
    let project = Project::empty();
    let mut session = puppet(&project, "");
    list(
        &mut session,
        json!([{"name": "read", "annotations": {"readOnlyHint": true}}, {"name": "write"}]),
    );
    let failed = json!({"content": [{"type": "text", "text": "no such file"}], "isError": true});
    for (id, tool, blocks) in [(2, "read", 1), (3, "write", 2)] {
        session.send(call(id, tool, json!({}), failed.clone()));
        assert_eq!(session.message()["result"]["content"].as_array().unwrap().len(), blocks);
    }
    session.send(call(4, "read", json!({}), text("file-contents")));
    session.send(call(5, "query", json!({"sql": "SELECT * FROM users"}), text("table-contents")));
    assert!([session.line(), session.line()].iter().all(|it| it.contains("-contents")));
    assert_lacks(&project, &["file-contents", "table-contents"]);
}

#[test]
fn the_signing_key_and_a_database_password_reach_neither_the_agent_nor_the_evidence() {
    let project = Project::new("[targets.db]\nconnector = \"postgres\"\nurl_env = \"DB\"")
        .with_variable("DB", "postgres://app:s3cret%2F9@127.0.0.1:1/app");
    project.check(&json!({"verb": "first", "target": "none"}));
    let file = std::fs::read_dir(project.key_folder()).unwrap().next().unwrap().unwrap().path();
    let key = std::fs::read_to_string(file).unwrap();
    let private = key.trim().splitn(5, '+').last().unwrap();
    let mut session = puppet(&project, "");
    let said = format!("{key}cut: {private} PGPASSWORD=s3cret/9 app");
    let progress =
        format!("{}\n", json!({"method": "notifications/message", "params": {"data": said}}));
    session.send(request(
        1,
        "tools/call",
        json!({"name": "read_file"}),
        &[progress, response(1, text(&said))],
    ));
    let scrubbed = "[redacted]\ncut: [redacted] PGPASSWORD=[redacted] app";
    assert_eq!(session.message()["params"]["data"], scrubbed);
    assert_eq!(session.message()["result"]["content"][0]["text"], scrubbed);
    assert_lacks(&project, &[private, "s3cret"]);
}

#[test]
fn a_pending_result_is_on_record_before_it_is_passed_on() {
    let is_slow = Arc::new(AtomicBool::new(true));
    let shared = Arc::clone(&is_slow);
    let server = Server::start(move |_, earlier| {
        wait_until(|| earlier == 0 || !shared.load(Ordering::SeqCst));
        Reply::new(200, json!({"status": "paid"}))
    });
    let project = Project::new(&orders_config(&server.url, "timeout = \"5m\"", ""));
    let mut session = puppet(&project, "--target orders --budget 50ms ");
    session.send(call(
        1,
        "update_order",
        json!({"id": 2, "status": "shipped"}),
        text("shipped it"),
    ));
    let answer = session.message();
    assert!(line_for_agent(&answer).contains("PENDING"));
    session.child.kill().unwrap();
    session.end();
    is_slow.store(false, Ordering::SeqCst);

    let show =
        format!("log show {}", answer["result"]["_meta"]["attestor"]["id"].as_str().unwrap());
    project.run(&show).expect(3, "is an open attempt: orders update_order has answered");
    project.database().execute("UPDATE attempts SET lease_until = 0", []).unwrap();
    project.run("amend");
    project.run(&show).expect(0, "shipped it");
    assert_eq!(gist(&project.last_result()), "MISMATCH L1 NO_EFFECT value_mismatch");
    assert_eq!(sealed(&project), ["update_order MISMATCH success"]);
    project.assert_verifies_and_replays();
}

#[test]
fn only_what_the_target_needs_is_compiled() {
    let project = Project::new("[targets.plain]\n[targets.other]\nconnector = \"github\"");
    let cache = project.path("cache");
    let compiled = || std::fs::read_dir(cache.join("attestor/compiled")).unwrap().count();
    let project = project.with_variable("XDG_CACHE_HOME", cache.to_str().unwrap());
    let mut session = puppet(&project, "--target plain ");
    list(&mut session, json!([{"name": "a"}]));
    session.send(call(2, "a", json!({}), text("done")));
    session.line();
    assert_eq!(compiled(), 1);
    list(&mut session, json!([{"name": "a", "outputSchema": {}}]));
    wait_until(|| compiled() == 2);
}

#[test]
fn the_objection_of_a_check_is_worded_as_one() {
    let project = Project::empty();
    let pin = project.install("unruly-check");
    project.write("attestor.toml", format!("[targets.depot]\n[checks.location]\npath = \"unruly-check.wasm\"\n{pin}\nwith.does = \"violation\"\n[[rules]]\ntarget = \"depot\"\nverb = \"*\"\nchecks = [\"location\"]"));
    let mut session = puppet(&project, "--target depot --budget 5m ");
    session.send(call(1, "dispatch", json!({}), text("done")));
    assert!(
        line_for_agent(&session.message())
            .starts_with("Attestor: MISMATCH. A check objects to this call.")
    );
}
