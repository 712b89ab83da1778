//! A tool's answer that hides what became of its write, and what a server does outside its calls.

use super::proxied::{SHIP, gist_of};
use super::{ORDERS, PROVEN, on_each_version, result};
use crate::support::{Session, gist, prepared, python, repository, wait_until};
use serde_json::{Value, json};

const MISSING: &str = "MISMATCH L2 NO_EFFECT missing_change";

fn told(response: &Value) -> &str {
    response["result"]["content"][1]["text"].as_str().unwrap_or_default()
}

#[test]
fn success_is_a_mismatch_where_the_evidence_shows_that_the_write_is_lost() {
    on_each_version(ORDERS, |db| {
        db.configure("[[rules]]\ntarget = \"db\"\nverb = \"read\"\nwrites = false");
        let (mut session, mut wrong) = (db.teller(), Vec::new());
        let (open, duplicate) = (format!("BEGIN; {SHIP}"), "INSERT INTO orders VALUES (1)");
        let error = "Error: duplicate key value violates unique constraint \"orders_pkey\"";
        let hung_up = (json!({"sql": SHIP, "run": open, "hang_up": true}), MISSING);
        let cases = [
            (json!({"sql": SHIP, "run": format!("{open}; ROLLBACK")}), MISSING),
            (json!({"sql": format!("{open}; ROLLBACK")}), "VERIFIED L2 NO_EFFECT"),
            (
                json!({"sql": SHIP, "run": ""}),
                "MISMATCH L1 FAILED_EFFECT row_differs nothing_bound",
            ),
            (
                json!({"sql": SHIP, "run": "SELECT 1"}),
                "MISMATCH L1 FAILED_EFFECT row_differs statement_not_checked",
            ),
            (
                json!({"sql": SHIP, "run": format!("EXPLAIN {SHIP}")}),
                "UNVERIFIABLE L2 REPORTED_EFFECT statement_not_checked",
            ),
            (json!({"sql": duplicate, "tell": error}), "VERIFIED L2 FAILED_EFFECT"),
            (
                json!({"sql": duplicate, "tell": {"result": [{"type": "text", "text": error}]}}),
                "VERIFIED L2 FAILED_EFFECT",
            ),
            (
                json!({"sql": SHIP, "tell": error}),
                "MISMATCH L2 STATE_CHANGED committed_despite_failure",
            ),
        ];
        for (arguments, expected) in cases.into_iter().chain(std::iter::repeat_n(hung_up, 10)) {
            let found = gist_of(db, &session.call("query", arguments.clone()));
            wrong.extend((found != expected).then(|| format!("{arguments}: {found}")));
        }
        assert!(wrong.is_empty(), "{wrong:#?}");

        let mut read = |sql: &str| gist_of(db, &session.call("read", json!({"sql": sql})));
        assert_eq!(read("SELECT 1"), "VERIFIED L2 NO_EFFECT");
        assert_eq!(
            read("/* x */ DELETE FROM orders"),
            "MISMATCH L2 STATE_CHANGED unexpected_write"
        );
    });
}

#[test]
fn the_agent_is_told_what_committed_where_the_answer_does_not_say() {
    let guarded = "CREATE ROLE app; CREATE TABLE notes (id int PRIMARY KEY, body text); INSERT INTO notes VALUES (1); GRANT ALL ON notes TO app;
        ALTER TABLE notes ENABLE ROW LEVEL SECURITY";
    on_each_version(&[ORDERS, guarded].concat(), |db| {
        let mut session = db.teller();
        let mut ask =
            |sql: &str, tell: Value| session.call("query", json!({"sql": sql, "tell": tell}));
        assert_eq!(told(&ask(SHIP, json!({"rowCount": 1}))), "");
        assert_eq!(told(&ask("SELECT 1", json!("1"))), "");
        for (sql, tell, expected) in [
            (
                "UPDATE orders SET total = 1 WHERE id < 4",
                json!("Saved."),
                "updated 3 rows in public.orders",
            ),
            ("UPDATE orders SET total = 1 WHERE id = 0", json!("Saved."), "committed no change"),
            ("UPDATE orders SET total = 2; SELECT 1", json!({"rowCount": 1}), "updated 301 rows"),
            ("TRUNCATE orders", json!({"rowCount": 0}), "truncated public.orders (301 rows)"),
        ] {
            let response = ask(sql, tell);
            let line = told(&response);
            assert!(
                line.starts_with("Attestor: VERIFIED.") && line.contains(expected),
                "{sql}: {line}"
            );
        }
        let stopped = ask(
            "SET ROLE app; UPDATE notes SET body = 'new' WHERE id = 1; RESET ROLE",
            json!("Saved."),
        );
        assert_eq!(gist_of(db, &stopped), "UNVERIFIABLE L2 REPORTED_EFFECT count_not_confirmed");
        assert!(told(&stopped).contains("row security may have stopped it"), "{stopped}");
    });
}

#[test]
fn what_a_server_commits_between_calls_is_an_action_of_its_own() {
    on_each_version(ORDERS, |db| {
        let between = || {
            let all = db.project.run("log list --json").lines();
            Vec::from_iter(all.iter().filter(|it| it["verb"] == "between_calls").map(gist))
        };
        let late = |session: &mut Session, sql: &str| {
            let response = session.call("query", json!({"sql": "SELECT 1", "later": sql}));
            assert_eq!(gist_of(db, &response), "VERIFIED L2 NO_EFFECT");
            db.project.write("go", "");
            wait_until(|| !db.project.path("go").exists());
        };
        db.configure("max_rows = 10");
        let mut session = db.teller();
        late(&mut session, "DELETE FROM orders WHERE id > 100");
        wait_until(|| between().len() == 1);
        late(&mut session, "BEGIN; DELETE FROM orders; ROLLBACK; SELECT 1");
        late(&mut session, SHIP);
        assert_eq!(session.end(), 0);

        db.configure("");
        let mut session = db.teller();
        late(&mut session, "DELETE FROM orders");
        assert_eq!(session.end(), 0);
        assert_eq!(
            between(),
            [
                "MISMATCH L2 STATE_CHANGED row_limit_exceeded",
                PROVEN,
                "UNVERIFIABLE L2 STATE_CHANGED footprint_unknown"
            ]
        );
    });
}

#[test]
fn a_write_whose_client_takes_only_its_first_row_is_verified() {
    on_each_version(ORDERS, |db| {
        for (method, condition) in
            [("fetch", "id = $1"), ("fetchval", "id = $1"), ("fetchrow", "id <= $1")]
        {
            let program = format!(
                "import asyncio, asyncpg, os\nasync def main():\n  db = await asyncpg.connect(os.environ['DATABASE_URL'])\n  \
                 await db.{method}('UPDATE orders SET total = 7 WHERE {condition} RETURNING id', 3)\n  await db.close()\nasyncio.run(main())"
            );
            let mut command = db.command("run", "");
            command.env("PYTHONPATH", prepared("ATTESTOR_TEST_PYTHONPATH"));
            let found =
                result(command.arg("--").arg(python()).args(["-c", &program]).spawn().unwrap());
            assert_eq!(gist(&found), PROVEN, "{method}: {found}");
        }
    });
}

impl super::Db {
    /// The server that runs and answers what it is told to, behind the proxy.
    pub(super) fn teller(&self) -> Session {
        let mut command = self.project.command("proxy --target db --budget 60s --");
        command.arg(python()).arg(repository().join("tests/mcp/teller.py"));
        command.env("PYTHONPATH", prepared("ATTESTOR_TEST_PYTHONPATH")).env("DSN", self.url());
        Session::spawn(command.stderr(std::process::Stdio::inherit()))
    }
}
