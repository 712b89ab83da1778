//! Real clients get the same results for allowed work as without the guard, and a clean error for the rest.

use crate::postgres::pooler::Pooler;
use crate::postgres::{Db, on_each_version};
use crate::support::{Output, prepared, python, repository};
use std::ffi::OsString;
use std::process::Command;

/// A row of `trapped` brings one that nothing accounts for, and one of `fine` only runs a trigger.
const SCHEMA: &str = "CREATE TABLE fine (id int PRIMARY KEY); CREATE TABLE trapped (LIKE fine INCLUDING ALL); CREATE TABLE other (id int);
    CREATE FUNCTION bring() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO other SELECT generate_series(1, TG_ARGV[0]::int); RETURN NULL; END';
    CREATE TRIGGER t AFTER INSERT ON fine FOR EACH ROW EXECUTE FUNCTION bring(0);
    CREATE TRIGGER t AFTER INSERT ON trapped FOR EACH ROW EXECUTE FUNCTION bring(1001);
    CREATE PROCEDURE add_to_fine(n int) LANGUAGE plpgsql AS 'BEGIN INSERT INTO fine VALUES (n); END';
    CREATE PROCEDURE add_to_trapped(n int) LANGUAGE plpgsql AS 'BEGIN INSERT INTO trapped VALUES (n); END';";

fn script(name: &str) -> OsString {
    repository().join("tests/clients/shapes").join(name).into()
}

/// `program` gives the command for a table.
fn compare(program: impl Fn(&Db, &str) -> Vec<OsString>) {
    on_each_version(SCHEMA, |db| {
        let pooler = Pooler::start(&db.url());
        for url in [db.url(), pooler.url()] {
            let run = |mut command: Command, table: &str| {
                db.execute("TRUNCATE fine");
                let (login, place) = url.trim_start_matches("postgres://").split_once('@').unwrap();
                let login = login.replace(':', "&password=");
                command
                    .args(program(db, table))
                    .env("PYTHONPATH", prepared("ATTESTOR_TEST_PYTHONPATH"))
                    .env("NODE_PATH", prepared("ATTESTOR_TEST_NODE_MODULES"))
                    .env(
                        "JDBC_URL",
                        format!("jdbc:postgresql://{place}?prepareThreshold=0&user={login}"),
                    )
                    .envs([("DATABASE_URL", &url), ("DIRECT_URL", &db.url())])
                    .envs((url != db.url()).then_some(("POOLED", "1")));
                Output::from(command.output().unwrap())
            };
            db.configure("log_url_env = \"DIRECT_URL\"");
            let (direct, allowed, refused) = (
                run(db.project.program("env"), "fine"),
                run(db.shell(), "fine"),
                run(db.shell(), "trapped"),
            );
            assert!(direct.status == 0 && direct.stdout.lines().count() > 3, "{direct:#?}");
            assert_eq!((allowed.status, &allowed.stdout), (0, &direct.stdout), "{allowed:#?}");
            let is_clean = |line: &str| {
                line.starts_with("P0001 Attestor stopped this transaction, so nothing changed.")
                    && line.ends_with(" IDLE 0")
            };
            assert!(refused.status == 5 && refused.stdout.lines().all(is_clean), "{refused:#?}");
            assert_eq!(
                refused.stdout.lines().count(),
                direct.stdout.lines().count(),
                "{refused:#?}"
            );
        }
    });
}

#[test]
fn psql() {
    compare(|db, table| {
        let shell = r#""$0" -XqAt -F ' ' -v table="$2" -f "$1" "$DATABASE_URL""#;
        vec![
            "sh".into(),
            "-c".into(),
            shell.into(),
            db.programs.join("psql").into(),
            script("with_psql.sql"),
            table.into(),
        ]
    });
}

#[test]
fn psycopg() {
    compare(|_, table| vec![python().into(), script("with_psycopg.py"), table.into()]);
}

#[test]
fn asyncpg() {
    compare(|_, table| vec![python().into(), script("with_asyncpg.py"), table.into()]);
}

#[test]
fn node_postgres() {
    compare(|_, table| vec!["node".into(), script("with_node.cjs"), table.into()]);
}

#[test]
fn jdbc() {
    let (java, driver) = (prepared("ATTESTOR_TEST_JAVA"), prepared("ATTESTOR_TEST_JDBC"));
    let quick = "-XX:TieredStopAtLevel=1";
    compare(|_, table| {
        vec![
            java.clone().into(),
            quick.into(),
            "-cp".into(),
            driver.clone().into(),
            script("WithJdbc.java"),
            table.into(),
        ]
    });
}
