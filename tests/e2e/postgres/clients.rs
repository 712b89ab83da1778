//! Real clients get the same results through the relay as without it.

use super::proxied::gist_of;
use super::{Db, PROVEN, on_each_version};
use crate::support::{Output, Session, gist, prepared, python, repository};
use serde_json::json;
use std::ffi::OsString;
use std::process::Command;

const SCHEMA: &str = "CREATE TABLE t (id int PRIMARY KEY, name text, at timestamptz, amount numeric(8, 2), parent int REFERENCES t INITIALLY DEFERRED);
    CREATE PROCEDURE answer(INOUT n int) LANGUAGE plpgsql AS 'BEGIN COMMIT; n := 42; END'";

/// Each script goes on after writes that fail, and nothing else is amiss.
const LOST_WRITE: &str = "UNVERIFIABLE L2 STATE_CHANGED statement_not_checked";

/// Runs `program` directly, behind the service's relay with no tag, behind the guard, and behind an action's. Returns that action's gist.
fn compare(db: &Db, program: &[OsString]) -> String {
    let run = |mut command: Command| {
        db.execute("TRUNCATE t");
        command
            .env("PYTHONPATH", prepared("ATTESTOR_TEST_PYTHONPATH"))
            .env("NODE_PATH", prepared("ATTESTOR_TEST_NODE_MODULES"));
        let output = Output::from(command.output().unwrap());
        (output, db.execute("SELECT string_agg(t::text, ';' ORDER BY id) FROM t"))
    };
    let (mut direct, mut relayed) = (db.project.program(&program[0]), db.command("run", ""));
    direct.args(&program[1..]);
    relayed.arg("--").args(program);
    let ((direct, rows), (relayed, relayed_rows)) = (run(direct), run(relayed));
    db.configure(super::tagged::RELAY);
    let (served, mut untagged) =
        (crate::service::Served::start(&db.project), db.project.program(&program[0]));
    untagged.args(&program[1..]).env("DATABASE_URL", served.relay_url(&db.url()));
    let (untagged, untagged_rows) = run(untagged);
    assert_eq!((untagged.text(), &untagged_rows), (direct.text(), &rows));
    // The guard refuses a commit inside a routine, so the scripts leave theirs out.
    let [direct_part, guarded] = [db.project.program("env"), db.shell()].map(|mut command| {
        command.args(program).env("GUARDED", "1");
        run(command)
    });
    let (before_summary, _) = guarded
        .0
        .stderr
        .rsplit_once("\nAttestor guarded ")
        .unwrap_or_else(|| panic!("{guarded:#?}"));
    assert_eq!(
        (&guarded.0.stdout, before_summary, &guarded.1),
        (&direct_part.0.stdout, direct_part.0.stderr.as_str(), &direct_part.1)
    );

    let (printed, result) =
        relayed.stdout.trim_end().rsplit_once('\n').unwrap_or_else(|| panic!("{relayed:#?}"));
    assert!(
        direct.status == 0 && direct.text().contains("57014") && !rows.is_empty(),
        "{direct:#?}"
    );
    assert_eq!(
        (printed, &relayed.stderr, relayed_rows),
        (direct.stdout.as_str(), &direct.stderr, rows)
    );
    gist(&serde_json::from_str(result).unwrap())
}

fn script(name: &str) -> OsString {
    repository().join("tests/clients").join(name).into()
}

#[test]
fn psql() {
    on_each_version(SCHEMA, |db| {
        let shell = r#""$0" -X "$DATABASE_URL" -f "$1"
            "$0" -X "$DATABASE_URL" -v VERBOSITY=sqlstate -c 'SELECT pg_sleep(60)' &
            until [ "$("$0" -XAt "$DATABASE_URL" -c "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")" = 1 ]; do :; done
            kill -INT $!; wait"#;
        let program = [
            "sh".into(),
            "-c".into(),
            shell.into(),
            db.programs.join("psql").into(),
            script("client.sql"),
        ];
        assert_eq!(
            compare(db, &program),
            "UNVERIFIABLE L2 STATE_CHANGED footprint_unknown statement_not_checked notifications_not_counted side_effects_not_seen statement_not_followed"
        );
    });
}

#[test]
fn psycopg() {
    on_each_version(SCHEMA, |db| {
        assert_eq!(compare(db, &[python().into(), script("client.py")]), LOST_WRITE)
    });
}

#[test]
fn node_postgres() {
    on_each_version(SCHEMA, |db| {
        assert_eq!(
            compare(db, &["node".into(), "--no-deprecation".into(), script("client.cjs")]),
            LOST_WRITE
        )
    });
}

/// An MCP server that binds the Python value `send` in binary, whatever its `params` are.
const BINDER: &str = r#"
import asyncio, asyncpg, json, os, psycopg, sys
from datetime import *
from decimal import Decimal
from uuid import UUID
async def main():
    with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as typed:
        untyped = await asyncpg.connect(os.environ["DATABASE_URL"])
        for request in map(json.loads, sys.stdin):
            arguments = request["params"]["arguments"]
            sql, value = arguments["sql"], eval(arguments["send"])
            if arguments["driver"] == "asyncpg":
                await untyped.execute(sql, value)
            else:
                typed.execute(sql.replace("$1", "%b"), [psycopg.types.json.Jsonb(json.loads(value)) if "(doc)" in sql else value])
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": {"content": []}}), flush=True)
        await untyped.close()
asyncio.run(main())
"#;

#[test]
fn a_parameter_in_binary_is_compared_with_the_argument() {
    let schema = "CREATE TABLE t (id serial PRIMARY KEY, n bigint, name text, flag bool, ratio float8, amount numeric,
        day date, clock time, at timestamptz, local timestamp, key uuid, raw bytea, doc jsonb, list int[])";
    on_each_version(schema, |db| {
        let mut command = db.project.command("proxy --target db --budget 60s --");
        command.arg(python()).args(["-c", BINDER]);
        command.env("PYTHONPATH", prepared("ATTESTOR_TEST_PYTHONPATH"));
        let (mut session, mut wrong) = (Session::spawn(&mut command), Vec::new());
        // Each value is also sent with a 2 for its 1.
        for (column, given, send) in [
            ("n", json!(-1), "-1"),
            ("name", json!("é1"), "'é1'"),
            ("flag", json!(true), "1 < 2"),
            ("ratio", json!(0.1), "0.1"),
            ("amount", json!("70000.001"), "Decimal('70000.001')"),
            ("day", json!("1987-03-05"), "date(1987, 3, 5)"),
            ("clock", json!("10:30"), "time(10, 30)"),
            (
                "at",
                json!("2027-03-05T13:00:00+03:00"),
                "datetime(2027, 3, 5, 10, tzinfo=timezone.utc)",
            ),
            ("local", json!("2027-03-05 10:00:00.5"), "datetime(2027, 3, 5, 10, 0, 0, 500000)"),
            ("key", json!("00000000-0000-0000-0000-0000000000A1"), "UUID(int=0xa1)"),
            ("raw", json!("\\xff01"), "bytes([255, 1])"),
            ("doc", json!({"a": 1}), "json.dumps({'a': 1})"),
            ("list", json!([1, null]), "[1, None]"),
        ] {
            let other =
                (send.replace('1', "2"), "UNVERIFIABLE L2 STATE_CHANGED statement_not_checked");
            for (send, expected) in [(send.to_owned(), PROVEN), other] {
                for driver in ["psycopg", "asyncpg"] {
                    let sql = format!("INSERT INTO t ({column}) VALUES ($1)");
                    let call =
                        json!({"sql": sql, "params": [given], "send": send, "driver": driver});
                    let found = gist_of(db, &session.call("query", call));
                    wrong.extend((found != expected).then(|| format!("{driver} {send}: {found}")));
                }
            }
        }
        session.end();
        assert!(wrong.is_empty(), "{wrong:#?}");
    });
}

#[test]
fn the_relay_takes_only_its_own_password_and_database() {
    on_each_version(SCHEMA, |db| {
        let password = db.url().split([':', '@']).nth(2).unwrap().to_owned();
        let shell = r#"env; PGPASSWORD=guess "$0" -Xc 'SELECT 1'; "$0" -X template1 -c 'SELECT 1'"#;
        let output = Output::from(
            db.command("run", "")
                .args(["--", "sh", "-c", shell])
                .arg(db.programs.join("psql"))
                .output()
                .unwrap(),
        );
        output
            .expect(3, "not the relay's password")
            .expect(3, "only the target's own user and database");
        assert!(
            !(output.text() + &String::from_utf8_lossy(&db.project.bytes_below("")))
                .contains(&password)
        );
    });
}
