//! The guard behind the proxy and the service, and the checks before a call.

use super::decision;
use crate::postgres::tagged::RELAY;
use crate::postgres::{ORDERS, on_each_version};
use crate::service::Served;
use crate::support::{Project, Session, gist, wait_until};
use attestor::{Action, ErrorKind};
use serde_json::json;
use std::time::Duration;

const ALL: &str = "UPDATE orders SET total = 1";
const STOPPED: &str = "Attestor stopped this transaction, so nothing changed. It would have updated 301 rows in public.orders.";

#[test]
fn the_agent_behind_the_proxy_gets_the_same_words() {
    on_each_version(ORDERS, |db| {
        let rule = |verb: &str, line: &str| {
            format!("[[rules]]\ntarget = \"db\"\nverb = \"{verb}\"\n{line}\n")
        };
        db.configure(
            &[
                "guard = \"refuse\"\n",
                &rule("read", "writes = false"),
                &rule("trusted", "guard = \"off\""),
            ]
            .concat(),
        );
        let mut session = db.teller();
        let answer = session.call("query", json!({"sql": ALL, "tell": "301 rows updated"}));
        assert!(answer["result"]["content"].to_string().contains(STOPPED), "{answer}");
        assert_eq!(answer["result"]["_meta"]["attestor"]["guard"]["decision"], "refused");
        assert_eq!(db.project.last_result()["verdict"], "MISMATCH");
        let one = "UPDATE orders SET total = 2 WHERE id = 1";
        for (tool, arguments, expected) in [
            ("read", json!({"sql": one}), "refused unexpected_write"),
            (
                "query",
                json!({"sql": one, "run": "CREATE TABLE t (id int); INSERT INTO t VALUES (1)"}),
                "refused unexpected_table",
            ),
            ("query", json!({"sql": one, "later": ALL}), "allowed"),
        ] {
            session.call(tool, arguments);
            assert_eq!(decision(&db.project.last_result()), expected);
        }
        db.project.write("go", "");
        wait_until(|| db.project.last_result()["verb"] == "between_calls");
        assert_eq!(decision(&db.project.last_result()), "refused every_row_hit");
        assert_eq!(db.execute("SELECT sum(total) FROM orders"), "2");
        db.teller().call("trusted", json!({"sql": ALL}));
        assert_eq!(db.execute("SELECT sum(total) FROM orders"), "301");
    });
}

#[test]
fn tagged_transactions_are_guarded_and_others_are_not() {
    on_each_version(ORDERS, |db| {
        db.configure(&format!("{RELAY}guard = \"refuse\""));
        let served = Served::start(&db.project);
        let mut application = served.connect(db);
        served.post("/v1/attempts", &json!({"id": "a", "verb": "ship", "target": "db"})).json(201);
        application
            .execute("UPDATE orders SET total = 5 WHERE id = 1 /*attestor_action='a'*/")
            .unwrap();
        let first = served.post("/v1/attempts/a/report", &json!({"outcome": "success"})).json(201);
        assert_eq!(
            (decision(&first).as_str(), gist(&first).as_str()),
            ("allowed", crate::postgres::PROVEN)
        );
        let late = application.execute(&format!("{ALL} /*attestor_action='a'*/")).unwrap_err();
        assert!(late.to_string().starts_with(STOPPED), "{late}");
        served.deeds("a", 2);
        assert_eq!(db.project.last_result()["guard"]["decision"], "refused");
        application.execute(ALL).unwrap();
    });
}

#[test]
fn a_check_runs_before_the_call_and_can_stop_it() {
    let project = Project::empty();
    let pin = project.install("unruly-check");
    let checked = |name: &str, does: &str, more: &str| {
        format!(
            "[checks.{name}]\npath = \"unruly-check.wasm\"\n{pin}\nwith.does = \"{does}\"\n{more}\n\
            [[rules]]\ntarget = \"notes\"\nverb = \"{name}\"\nchecks = [\"{name}\"]\n"
        )
    };
    let tables = [
        checked("objects", "violation", ""),
        checked("traps", "trap", ""),
        checked("doubts", "gap", ""),
        checked("starved", "note", "limits.memory_mib = 0"),
    ];
    project.write(
        "attestor.toml",
        format!("[targets.notes]\nguard = \"refuse\"\n{}", tables.concat()),
    );
    let mut attestor = project.open();
    let mut begin = |verb: &str| {
        let action = Action::parse(&json!({"verb": verb, "target": "notes"}).to_string()).unwrap();
        attestor.begin(action, Duration::from_secs(600))
    };
    for (verb, code) in
        [("objects", "objected"), ("traps", "guest_trapped"), ("starved", "out_of_memory")]
    {
        let error = begin(verb).unwrap_err();
        let result = serde_json::to_value(error.refusal().unwrap()).unwrap();
        assert_eq!(
            (error.kind(), decision(&result), gist(&result)),
            (ErrorKind::Refused, format!("refused {code}"), "VERIFIED L0 NO_EFFECT".to_owned())
        );
    }
    assert!(begin("doubts").is_ok());

    let mut proxy = project.command("proxy --target notes --");
    let mut session = Session::spawn(
        proxy.args(["sh", "-c", "cat > reached"]).stderr(std::process::Stdio::null()),
    );
    assert!(
        session
            .call("objects", json!({}))
            .to_string()
            .contains("Attestor stopped this call, so it did not run")
    );
    session.end();
    assert_eq!(project.read("reached"), "");
    Served::start(&project)
        .post("/v1/attempts", &json!({"verb": "traps", "target": "notes"}))
        .is_problem(403, "Attestor stopped this call");
    project.assert_verifies_and_replays();
}
