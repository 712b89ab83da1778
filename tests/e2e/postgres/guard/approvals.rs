//! Under `guard = "ask"`: asking, answering, and what an approval is good for.

use super::decision;
use crate::postgres::tagged::RELAY;
use crate::postgres::{Db, ORDERS, PROVEN, on_each_version, result, triggered};
use crate::service::Served;
use crate::support::{Project, gist, with};
use attestor::{Action, ErrorKind};
use serde_json::{Value, json};
use std::time::Duration;

const ALL: &str = "UPDATE orders SET total = total + 1";
const AWAITS: &str = "awaiting_approval every_row_hit";

impl Db {
    fn approve(&self, asked: &Value, more: &str) {
        let command = format!("approve {} --by Ann{more}", asked["id"].as_str().unwrap());
        self.project.at_terminal(&command, "yes\n").expect(0, "Approved, and sealed");
    }

    fn total(&self) -> String {
        self.execute("SELECT sum(total) FROM orders")
    }
}

fn says(result: &Value, text: &str) -> bool {
    result["summary"].as_str().unwrap().contains(text)
}

#[test]
fn an_approval_is_good_once_for_the_same_sql_until_it_expires() {
    on_each_version(ORDERS, |db| {
        db.configure("guard = \"ask\"");
        let asked = db.sql(ALL, "");
        let id = asked["id"].as_str().unwrap();
        assert_eq!((decision(&asked).as_str(), &asked["status"]), (AWAITS, &json!(5)));
        assert!(says(&asked, "try again once it is approved"), "{asked}");
        assert_eq!(
            db.execute("SELECT count(*) FROM pg_locks WHERE relation = 'orders'::regclass"),
            "0"
        );

        for verb in ["approve", "deny"] {
            db.project
                .feed(&format!("{verb} {id} --by Ann"), "yes\n")
                .expect(2, "a person at a terminal");
        }
        db.project
            .at_terminal(&format!("approve {id} --by Ann"), "rows\n\n")
            .expect(1, ALL)
            .expect(1, "id=301  status=paid  total=0 → 1")
            .expect(1, "Nothing was approved");
        // A deed that only looks like an answer is none.
        db.project.check(&json!({"verb": "approve", "target": "db", "arguments": {"action": id}, "report": {"outcome": "success"}}));
        let again = db.sql(ALL, "");
        assert_eq!(decision(&again), AWAITS);

        db.approve(&asked, "");
        assert_eq!(decision(&db.sql("UPDATE orders SET total = total + 2", "")), AWAITS);
        let racing = [(); 3]
            .map(|()| db.command("sql", "").arg(format!("{ALL} /* a trace */;")).spawn().unwrap())
            .map(result);
        let [passed] = &Vec::from_iter(racing.iter().filter(|it| it["status"] == 0))[..] else {
            panic!("{racing:?}")
        };
        assert_eq!(
            (decision(passed).as_str(), gist(passed).as_str()),
            ("allowed guard_approved every_row_hit", PROVEN)
        );
        assert!(says(passed, "It was approved by Ann."));
        assert_eq!(db.total(), "301");
        for used in [&asked, &again] {
            let command = format!("approve {} --by Ann", used["id"].as_str().unwrap());
            db.project.at_terminal(&command, "yes\n").expect(2, "has used that");
        }

        db.approve(&db.sql(ALL, ""), " --expires 1ms");
        let late = db.sql(ALL, "");
        assert!(decision(&late) == AWAITS && says(&late, "approval has expired"), "{late}");

        db.approve(&late, "");
        db.project
            .at_terminal(&format!("deny {} --by Bo", late["id"].as_str().unwrap()), "")
            .expect(0, "Denied, and sealed");
        let denied = db.sql(ALL, "");
        assert!(
            decision(&denied) == "refused every_row_hit" && says(&denied, "It was denied by Bo."),
            "{denied}"
        );
        assert_eq!(db.total(), "301");
        assert_eq!(
            decision(&db.sql("ALTER SYSTEM SET work_mem = '1MB'", "")),
            "refused cannot_be_held"
        );
    });
}

#[test]
fn an_effect_that_has_grown_is_asked_about_again() {
    let schema = [
        ORDERS,
        "CREATE TABLE spare AS SELECT 1 AS id; CREATE TABLE keys (id int PRIMARY KEY, password text);
         INSERT INTO keys SELECT generate_series(1, 11); CREATE TABLE many (id int PRIMARY KEY); CREATE TABLE last (id int);
         CREATE TABLE cache AS SELECT 1 AS id; ANALYZE cache; CREATE TABLE notes (id int PRIMARY KEY, note text);",
        &triggered("stamped", "BEFORE UPDATE", "NEW.note := 'stamp'; RETURN NEW"),
        "ALTER TABLE stamped ADD other int",
    ];
    on_each_version(&schema.concat(), |db| {
        db.configure("guard = \"ask\"");
        let wider = "CREATE OR REPLACE FUNCTION stamped() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.note := ''stamp''; NEW.other := 1; RETURN NEW; END'";
        for (sql, growth) in [
            (ALL, "INSERT INTO orders VALUES (302)"),
            ("DROP TABLE spare", "INSERT INTO spare VALUES (2)"),
            ("UPDATE stamped SET n = 1 WHERE id = 1", wider),
        ] {
            db.approve(&db.sql(sql, ""), "");
            db.execute(growth);
            let grown = db.sql(sql, "");
            assert!(grown["status"] == 5 && says(&grown, "more than was approved"), "{grown}");
            db.approve(&grown, "");
            assert_eq!(db.sql(sql, "")["guard"]["decision"], "allowed", "{sql}");
        }

        db.approve(&db.sql(ALL, ""), "");
        db.execute("DELETE FROM orders WHERE id > 300");
        assert_eq!(db.gist(ALL), PROVEN);

        // The evidence has the same mark for both.
        db.approve(&db.sql("UPDATE keys SET password = 'first one'", ""), "");
        assert_eq!(decision(&db.sql("UPDATE keys SET password = 'other one'", "")), AWAITS);

        // No count is taken of what a block removes, so the server's estimate is the bound.
        let empty = "DO $$ BEGIN TRUNCATE cache; END $$";
        db.approve(&db.sql(empty, ""), "");
        db.execute("INSERT INTO cache SELECT generate_series(2, 5000); ANALYZE cache");
        assert!(says(&db.sql(empty, ""), "more than was approved"));

        let copy = |note: &str| {
            let rows = String::from_iter((1..=1001).map(|id| format!("{id}\t{note}\n")));
            db.project.write("copy.sql", format!("COPY notes FROM STDIN;\n{rows}\\.\n"));
            result(db.command("sql", "").args(["-f", "copy.sql"]).spawn().unwrap())
        };
        db.approve(&copy("good"), "");
        assert_eq!(copy("bad")["guard"]["decision"], "awaiting_approval");
        assert_eq!(copy("good")["guard"]["decision"], "allowed");

        // Its text is the same whatever was prepared.
        let prepared = db.sql(&format!("PREPARE it AS {ALL}; EXECUTE it"), "");
        assert_eq!(decision(&prepared), "refused every_row_hit");

        // What was approved does not count towards `max_rows`.
        let load = "INSERT INTO many SELECT generate_series(1, 1500); INSERT INTO last VALUES (1)";
        db.approve(&db.sql(load, ""), "");
        assert_eq!(db.gist(load), PROVEN);
    });
}

#[test]
fn the_service_takes_an_answer_from_any_token_but_the_submitter() {
    on_each_version(ORDERS, |db| {
        let tokens = [
            ("agent", r#""submit", "approve", "read""#),
            ("boss", r#""approve""#),
            ("auditor", r#""read""#),
        ];
        let table = |(name, rights)| {
            format!("[serve.tokens.{name}]\ntoken_env = \"{name}\"\nrights = [{rights}]\n")
        };
        db.configure(&format!("{RELAY}guard = \"ask\"\n{}", tokens.map(table).concat()));
        let secret = |name: &str| format!("the-token-of-{name}");
        let mut served = Served::run(
            db.project
                .command("serve --json --listen 127.0.0.1:0")
                .envs(tokens.map(|(name, _)| (name, secret(name)))),
        );
        let mut application = served.connect(db);
        served.token = Some(secret("agent"));
        served.post("/v1/attempts", &json!({"id": "a", "verb": "ship", "target": "db"})).json(201);
        let error = application.execute(&format!("{ALL} /*attestor_action='a'*/")).unwrap_err();
        assert!(error.to_string().contains("try again once it is approved"), "{error}");
        served.post("/v1/approvals/a/approve", &json!({})).is_problem(403, "submitted the action");

        served.token = Some(secret("auditor"));
        let listed = served.get("/v1/approvals").json(200);
        assert_eq!(
            (&listed["requests"][0]["id"], &listed["requests"][0]["findings"]),
            (&json!("a"), &Value::Null)
        );
        served.get("/v1/approvals/a/rows").is_problem(403, "`approve`");
        served.post("/v1/approvals/a/approve", &json!({})).is_problem(403, "`approve`");

        // The attempt is still open.
        served.token = Some(secret("boss"));
        let table =
            &served.get("/v1/approvals/a/rows?offset=300").json(200)["parts"][0]["tables"][0];
        assert_eq!(
            (&table["count"], &table["rows"][0]["after"]["id"]),
            (&json!(301), &json!("301"))
        );
        served
            .post("/v1/approvals/a/approve", &json!({"digest": "another"}))
            .is_problem(409, "than was shown");
        let digest = served.get("/v1/approvals/a").json(200)["digest"].clone();
        assert_eq!(
            served
                .post("/v1/approvals/a/approve", &json!({"by": "Ann", "digest": digest}))
                .json(201)["by"],
            "Ann (boss)"
        );
        assert_eq!(served.get("/v1/approvals").json(200)["requests"], json!([]));

        served.token = Some(secret("agent"));
        served.post("/v1/attempts", &json!({"id": "b", "verb": "ship", "target": "db"})).json(201);
        application.execute(&format!("{ALL} /*attestor_action='b'*/")).unwrap();
        let report = |id: &str, outcome| {
            served
                .post(&format!("/v1/attempts/{id}/report"), &json!({"outcome": outcome}))
                .json(201)
        };
        assert_eq!(decision(&report("a", "failure")), AWAITS);
        assert_eq!((gist(&report("b", "success")).as_str(), db.total().as_str()), (PROVEN, "301"));
        assert_eq!(served.get("/v1/approvals/a").json(200)["usedBy"], "b");
    });
}

#[test]
fn a_call_that_a_check_objects_to_can_be_approved() {
    let project = Project::empty();
    let pin = project.install("unruly-check");
    let config = format!(
        "[targets.notes]\nguard = \"ask\"\n[checks.objects]\npath = \"unruly-check.wasm\"\n{pin}\nwith.does = \"violation\"\n\
         [[rules]]\ntarget = \"notes\"\nverb = \"*\"\nchecks = [\"objects\"]\n"
    );
    project.write("attestor.toml", &config);
    let call = |id: &str, amount: u32| json!({"id": id, "verb": "refund", "target": "notes", "arguments": {"amount": amount}});
    let served = Served::start(&project);
    served.post("/v1/attempts", &call("a", 900)).is_problem(403, "attestor approve a --by NAME");
    // The service's own token has every right, and is no exception.
    served
        .post("/v1/approvals/a/approve", &json!({"by": "me"}))
        .is_problem(403, "submitted the action");
    project.at_terminal("approve a --by Ann", "y\n").expect(0, r#"{"amount":900}"#);
    let mut attestor = project.open();
    let mut begin = |action: Value| {
        attestor
            .begin(Action::parse(&action.to_string()).unwrap(), Duration::from_secs(600))
            .map(drop)
            .map_err(|it| it.kind())
    };
    let refused = Err(ErrorKind::Refused);
    assert_eq!(
        [call("a", 900), call("b", 901), call("c", 900), call("d", 900)].map(&mut begin),
        [Err(ErrorKind::Conflict), refused, Ok(()), refused]
    );

    let with_secret =
        |id: &str, secret: &str| with(call(id, 0), "arguments", json!({"password": secret}));
    served.post("/v1/attempts", &with_secret("e", "first-secret")).is_problem(403, "approve e");
    project.at_terminal("approve e --by Ann", "y\n").expect(0, "[redacted]");
    let retries = [with_secret("f", "other-secret"), with_secret("g", "first-secret")];
    assert_eq!(retries.map(begin), [refused, Ok(())]);

    project.write("attestor.toml", config + "[serve]\nopen = true");
    Served::start(&project)
        .post("/v1/approvals/d/approve", &json!({"by": "me"}))
        .is_problem(403, "approves nothing");
    project.assert_verifies_and_replays();
}
