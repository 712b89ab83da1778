//! `pg init` and `doctor`.

use super::{ORDERS, on_each_version, on_each_version_with};
use crate::support::Output;

#[test]
fn an_owner_who_is_no_superuser_can_prepare_and_no_write_fails_after_it() {
    on_each_version_with("", |db| {
        db.execute(&format!(
            "CREATE ROLE app LOGIN PASSWORD 'p@ss'; CREATE ROLE reader LOGIN PASSWORD 'log'; CREATE TABLE foreign_owned (id int PRIMARY KEY);
             GRANT CREATE ON DATABASE postgres TO app; GRANT CREATE ON SCHEMA public TO app; SET ROLE app; {ORDERS}
             CREATE TABLE keyless (n int); CREATE TABLE deferred (n int PRIMARY KEY DEFERRABLE); CREATE UNLOGGED TABLE unlogged (n int PRIMARY KEY);
             CREATE TABLE computed (n int PRIMARY KEY, twice int GENERATED ALWAYS AS (n * 2) STORED); ALTER TABLE computed REPLICA IDENTITY FULL"
        ));
        db.configure("log_url_env = \"LOG_URL\"");
        let run = |arguments: &str| {
            Output::from(
                db.project
                    .command(arguments)
                    .env("DATABASE_URL", db.url_of("app:p%40ss"))
                    .env("LOG_URL", db.url_of("reader:log"))
                    .output()
                    .unwrap(),
            )
        };

        run("doctor")
            .expect(1, r#"ALTER ROLE "reader" REPLICATION"#)
            .expect(1, "the publications are missing");
        run("pg init --target db")
            .expect(0, "ADD TABLE ONLY public.orders;")
            .expect(0, "public.foreign_owned: another role owns it");
        assert_eq!(
            db.execute("ALTER ROLE reader REPLICATION; SELECT count(*) FROM pg_publication"),
            "0"
        );
        run("pg init --target db --apply --publish-updates")
            .expect(0, "public.keyless: it has no primary key");
        assert!(
            !run("pg init --target db --apply")
                .expect(0, "The database is prepared")
                .stdout
                .contains("PUBLICATION")
        );
        run("doctor").expect(0, "its change log can be read");

        for table in ["keyless", "deferred", "unlogged", "computed"] {
            db.execute(&format!(
                "INSERT INTO {table} VALUES (1); UPDATE {table} SET n = 2; DELETE FROM {table}"
            ));
        }
        db.project.write(
            "ship.sql",
            "\u{feff}-- ship it\r\nUPDATE orders\r\nSET status = 'shipped' WHERE id = 1;\r\n",
        );
        run("sql --target db -f ship.sql")
            .expect(0, "UPDATE 1\n✓ Proven · Matches · Postgres updated 1 row in public.orders.");
        db.project.write("claim.json", "{\n\"changes\": {\"orders\": {\n\"updates\": 1}}}");
        run("sql --target db --claim claim.json -f ship.sql")
            .expect(2, "claim.json:3: unknown key `updates`; did you mean `update`?");
    });
}

#[test]
fn a_connectors_queries_cannot_write() {
    let schema =
        [ORDERS, "CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'DELETE FROM orders'"]
            .concat();
    on_each_version(&schema, |db| {
        let timeout = std::time::Duration::from_secs(30);
        let reader = attestor_capabilities::postgres::Reader::new(
            attestor_pg_wire::Address::parse(&db.url()).unwrap(),
            timeout,
        );
        let select = |sql: &str, setting: &str| {
            let settings = vec![(setting.to_owned(), "public".to_owned())];
            reader
                .select(
                    &attestor_sandbox::api::Query {
                        sql: sql.to_owned(),
                        parameters: Vec::new(),
                        settings,
                    },
                    None,
                    timeout,
                )
                .map(|it| it.rows)
                .map_err(|problem| problem.code)
        };
        for (sql, code) in [
            ("DELETE FROM orders", "denied"),
            ("COMMIT", "denied"),
            ("SELECT 1; COMMIT; DELETE FROM orders", "42601"),
            ("WITH gone AS (DELETE FROM orders) SELECT 1", "25006"),
            ("SELECT wipe()", "25006"),
            ("SELECT set_config('transaction_read_only', 'off', true), wipe()", "25001"),
        ] {
            assert_eq!(select(sql, "search_path").unwrap_err(), code, "{sql}");
        }
        assert_eq!(select("SELECT 1", "role").unwrap_err(), "denied");
        assert_eq!(
            select("SELECT count(*) FROM orders", "search_path").unwrap(),
            [[Some("301".to_owned())]]
        );
        db.gist("SELECT 1");
    });
}

#[test]
fn a_program_gets_another_targets_secret_only_if_it_is_passed() {
    super::on_each_version("", |db| {
        db.configure("[targets.orders]\nconnector = \"rest\"\nurl = \"http://127.0.0.1\"\ntoken_env = \"TOKEN\"");
        for verb in ["run", "guard", "proxy"] {
            let printed = |flags: &str| {
                let mut command = db.project.command(&format!("{verb} --target db {flags}-- env"));
                command.envs([("TOKEN", "a-secret-token"), ("OTHER", "not-a-secret")]);
                crate::support::Output::from(command.output().unwrap()).stdout
            };
            let (plain, passing) =
                (printed(""), printed("--pass-env TOKEN --pass-env DATABASE_URL "));
            assert!(plain.contains("not-a-secret") && !plain.contains("TOKEN="), "{plain}");
            // The server has it, and the proxy keeps it from the agent.
            let passed = if verb == "proxy" { "TOKEN=[redacted]" } else { "TOKEN=a-secret-token" };
            assert!(passing.contains(passed) && !passing.contains(&db.url()), "{passing}");
        }
    });
}
