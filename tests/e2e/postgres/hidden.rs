//! What the change log does not show: unpublished tables, NOTIFY, and writes that leave the database.

use super::pooler::Pooler;
use super::{Db, PROVEN, assert_cases, on_each_version, on_each_version_with, result, triggered};
use crate::support::gist;
use serde_json::json;

const UNEXPECTED: &str = "MISMATCH L2 STATE_CHANGED unexpected_table";
const NOTIFIED: &str = "MISMATCH L2 STATE_CHANGED unexpected_notification";
const IN_DOUBT: &str = "UNVERIFIABLE L2 STATE_CHANGED unexplained_attempt";
const NOT_COUNTED: &str = "UNVERIFIABLE L2 STATE_CHANGED notifications_not_counted";

fn after(name: &str, body: &str) -> String {
    triggered(name, "AFTER UPDATE", &format!("{body}; RETURN NULL"))
}

fn deferred(name: &str, body: &str) -> String {
    triggered(name, "DEFERRED UPDATE", &format!("{body}; RETURN NULL"))
}

fn touch(table: &str) -> String {
    format!("UPDATE {table} SET n = 1 WHERE id = 1")
}

fn schema() -> String {
    let one_of = |table| format!("DELETE FROM {table} WHERE n = (SELECT max(n) FROM {table})");
    [
        "CREATE TABLE keyless AS SELECT generate_series(1, 300) n; CREATE UNLOGGED TABLE unlogged AS TABLE keyless;
         CREATE UNLOGGED TABLE seen (id int PRIMARY KEY); CREATE TABLE raced (id int PRIMARY KEY); CREATE SEQUENCE tickets;
         CREATE TABLE serials (id serial PRIMARY KEY, n int);
         CREATE TABLE churned (id int PRIMARY KEY, n int) WITH (autovacuum_vacuum_threshold = 0, autovacuum_analyze_threshold = 0, autovacuum_vacuum_scale_factor = 0);
         INSERT INTO churned SELECT generate_series(1, 50);
         CREATE TABLE customers (id int PRIMARY KEY); INSERT INTO customers SELECT generate_series(1, 500);
         CREATE FUNCTION gate(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock(7) WHERE current_setting('application_name') = 'psql'; RETURN id; END $$;
         ALTER TABLE seen DROP CONSTRAINT seen_pkey; CREATE INDEX ON seen (gate(id)); ALTER TABLE seen ADD PRIMARY KEY (id);
         ALTER TABLE raced DROP CONSTRAINT raced_pkey; CREATE INDEX ON raced (gate(id)); ALTER TABLE raced ADD PRIMARY KEY (id);".to_owned(),
        after("purges", &one_of("keyless")),
        after("purges_unlogged", &one_of("unlogged")),
        deferred("purges_late", &one_of("keyless")),
        after("mails", "PERFORM pg_notify('mail', id::text) FROM generate_series(1, 240) id"),
        after("mails_once", "PERFORM pg_notify('mail', 'same') FROM generate_series(1, 3); PERFORM pg_advisory_xact_lock(8)"),
        after("undoes", "BEGIN DELETE FROM keyless; DELETE FROM customers; NOTIFY mail; RAISE 'no'; EXCEPTION WHEN OTHERS THEN NULL; END"),
        after("scratches", "CREATE TEMP TABLE scratch (id serial PRIMARY KEY, body text) ON COMMIT DROP; INSERT INTO scratch (body) VALUES ('a'); ANALYZE scratch; TRUNCATE scratch"),
        after("counts", "PERFORM nextval('tickets')"),
    ]
    .concat()
}

/// psql runs `sql` until it waits for the advisory lock `key`. Then `meanwhile` runs on another connection.
fn interrupted(db: &Db, sql: &str, key: u32, meanwhile: &str, claim: &str) -> String {
    let mut other = db.connect();
    other.execute(&format!("SELECT pg_advisory_lock({key})")).unwrap();
    let child = db.psql(&[sql], claim);
    db.wait_until("count(*) = 1 FROM pg_locks WHERE NOT granted AND locktype = 'advisory'");
    other.execute(meanwhile).unwrap();
    drop(other);
    gist(&result(child))
}

/// `counted` is the gist where an exact number of notifications would give `exact`.
fn assert_hidden_changes_are_seen(db: &Db, counted: impl Fn(&'static str) -> &'static str) {
    let reset = "DROP TABLE customers; CREATE TABLE customers (id int PRIMARY KEY); INSERT INTO customers VALUES (1), (2), (3)";
    assert_cases(
        db,
        &[
            (&touch("purges"), "", UNEXPECTED),
            (&touch("purges"), r#"{"purges": {"update": 1}}"#, UNEXPECTED),
            (&touch("purges"), r#"{"purges": {"update": 1}, "keyless": {"delete": 1}}"#, PROVEN),
            (
                &touch("purges"),
                r#"{"purges": {"update": 1}, "keyless": {"delete": 2}}"#,
                "MISMATCH L2 STATE_CHANGED missing_change",
            ),
            (&touch("purges_unlogged"), "", UNEXPECTED),
            (&touch("purges_late"), "", UNEXPECTED),
            (
                &format!("BEGIN ISOLATION LEVEL REPEATABLE READ; {}; COMMIT", touch("purges_late")),
                "",
                UNEXPECTED,
            ),
            (
                &format!(
                    "BEGIN; {}; SET CONSTRAINTS ALL IMMEDIATE; SAVEPOINT s; {}; ROLLBACK TO s; COMMIT",
                    touch("purges_late"),
                    touch("counts")
                ),
                "",
                IN_DOUBT,
            ),
            (
                &format!(
                    "BEGIN; SAVEPOINT s; {}; ROLLBACK TO s; {}; COMMIT",
                    touch("purges"),
                    touch("counts")
                ),
                "",
                PROVEN,
            ),
            // The first transaction's counts are still in the connection when the second begins.
            (&format!("BEGIN; {}; ROLLBACK; {}", touch("purges"), touch("counts")), "", PROVEN),
            (&touch("mails"), "", counted(NOTIFIED)),
            (&touch("undoes"), "", PROVEN),
            (&touch("scratches"), "", PROVEN),
            (
                "BEGIN; CREATE TEMP TABLE customers (id int); INSERT INTO customers VALUES (1); UPDATE customers SET id = 2; DROP TABLE customers; COMMIT",
                "",
                "VERIFIED L2 NO_EFFECT",
            ),
            (&touch("counts"), "", PROVEN),
            ("INSERT INTO serials (n) VALUES (1), (2)", "", PROVEN),
        ],
    );

    let lose = |table| {
        let sql = format!("INSERT INTO {table} VALUES (1) ON CONFLICT DO NOTHING");
        interrupted(db, &sql, 7, &format!("INSERT INTO {table} VALUES (1)"), "")
    };
    assert_eq!(lose("raced"), "VERIFIED L2 NO_EFFECT");
    assert_eq!(
        lose("seen"),
        "UNVERIFIABLE L2 REPORTED_EFFECT table_not_published unexplained_attempt footprint_unknown"
    );
    let once = r#"{"changes": {"mails_once": {"update": 1}}, "notifications": {"mail": 1}}"#;
    assert_eq!(
        interrupted(db, &touch("mails_once"), 8, "NOTIFY mail, 'theirs'", once),
        counted(PROVEN)
    );
    let waiting = "UPDATE counts SET n = 1 WHERE id = 1 AND pg_advisory_xact_lock(8) IS NOT NULL";
    assert_eq!(
        interrupted(
            db,
            waiting,
            8,
            "NOTIFY mail; DELETE FROM keyless WHERE n = 1; CREATE TABLE theirs ()",
            ""
        ),
        PROVEN
    );

    let vacuumed = "SELECT autovacuum_count FROM pg_stat_user_tables WHERE relname = 'churned'";
    let before = db.execute(vacuumed);
    let waits = "UPDATE churned SET n = 2 WHERE id = 1; SELECT pg_advisory_xact_lock(9)";
    let until_vacuumed = format!(
        "DO $$ BEGIN FOR i IN 1..600 LOOP EXIT WHEN ({vacuumed}) > {before}; PERFORM pg_sleep(0.1), pg_stat_clear_snapshot(); END LOOP; END $$"
    );
    db.execute("UPDATE churned SET n = 0");
    assert_eq!(interrupted(db, waits, 9, &until_vacuumed, ""), PROVEN);
    assert_ne!(db.execute(vacuumed), before);

    let reset = db.sql(reset, r#"{"customers": {"insert": 3}}"#);
    assert_eq!(
        (&reset["verdict"], &reset["summary"]),
        (
            &"MISMATCH".into(),
            &"Postgres dropped public.customers (500 rows), which the claim leaves out.".into()
        )
    );
}

const BUSY_AUTOVACUUM: &str = "autovacuum_naptime = 1";

impl Db {
    /// The tables belong to a role that is no superuser, and another such role reads the log.
    fn prepare_as_owner(&mut self, route: impl FnOnce(String) -> String) {
        self.execute("CREATE ROLE app LOGIN PASSWORD 'app'; CREATE ROLE reader LOGIN REPLICATION PASSWORD 'log';
            GRANT CREATE ON DATABASE postgres TO app; GRANT CREATE ON SCHEMA public TO app");
        self.execute(&format!("SET ROLE app; {}", schema()));
        let url =
            |login: &str| format!("postgres://{login}@{}", self.url().split_once('@').unwrap().1);
        self.variables =
            vec![("DATABASE_URL", route(url("app:app"))), ("LOG_URL", url("reader:log"))];
        self.configure("log_url_env = \"LOG_URL\"");
        assert!(
            self.project
                .command("pg init --target db --apply --publish-updates")
                .envs(self.variables.clone())
                .output()
                .unwrap()
                .status
                .success()
        );
    }
}

#[test]
fn as_a_superuser() {
    on_each_version_with(BUSY_AUTOVACUUM, |db| {
        db.execute(&schema());
        db.project.run("pg init --target db --apply").expect(0, "This has been run");
        assert_hidden_changes_are_seen(db, |exact| exact);
    });
}

#[test]
fn as_a_role_that_is_no_superuser() {
    on_each_version_with(BUSY_AUTOVACUUM, |db| {
        db.prepare_as_owner(|url| url);
        assert_hidden_changes_are_seen(db, |exact| exact);
    });
}

#[test]
fn behind_pgbouncer() {
    on_each_version_with(BUSY_AUTOVACUUM, |db| {
        let mut pooler = None;
        db.prepare_as_owner(|url| pooler.insert(Pooler::start(&url)).url());
        assert_hidden_changes_are_seen(db, |_| NOT_COUNTED);
        let summary = db.sql(&touch("mails"), "")["summary"].to_string();
        assert!(
            summary.contains("240 times for mail") && summary.contains("connection pooler"),
            "{summary}"
        );
    });
}

#[test]
fn notifications_are_counted_by_channel() {
    let schema = [
        after("mails", "PERFORM pg_notify('mail', id::text) FROM generate_series(1, 240) id; NOTIFY \"Audit Log\""),
        deferred("mails_late", "NOTIFY mail"),
        after("hushed", "PERFORM hush()"),
        after("muted", "SET LOCAL client_min_messages = error; EXECUTE 'NOT' || 'IFY mail'"),
        "CREATE FUNCTION send() RETURNS void LANGUAGE sql AS 'NOTIFY mail';
         CREATE FUNCTION hush() RETURNS void SET client_min_messages = error LANGUAGE sql AS 'NOTIFY secret';
         CREATE PROCEDURE post() LANGUAGE sql AS 'NOTIFY mail';".to_owned(),
    ];
    on_each_version(&schema.concat(), |db| {
        let claim = |mail: u32| {
            format!(
                r#"{{"changes": {{"mails": {{"update": 1}}}}, "notifications": {{"mail": {mail}, "Audit Log": 1}}}}"#
            )
        };
        let (none, one) =
            (r#"{"notifications": {"mail": 0}}"#, r#"{"notifications": {"mail": 1}}"#);
        let sent = db.sql(&touch("mails"), "");
        assert_eq!(sent["observed"]["notifications"], json!({"mail": 240, "Audit Log": 1}));
        assert!(
            sent["summary"]
                .to_string()
                .contains("sent 240 notifications on mail, which the SQL did not ask for"),
            "{sent}"
        );
        assert_cases(
            db,
            &[
                (&touch("mails"), &claim(240), PROVEN),
                (&touch("mails"), &claim(1), NOTIFIED),
                (&touch("mails"), &claim(241), "MISMATCH L2 STATE_CHANGED missing_change"),
                (&touch("mails_late"), "", NOTIFIED),
                (
                    &format!(
                        "SET client_min_messages = error; BEGIN; {}; SET client_min_messages = warning; COMMIT AND CHAIN",
                        touch("mails_late")
                    ),
                    "",
                    "MISMATCH L2 STATE_CHANGED unexpected_notification side_effects_not_seen",
                ),
                ("NOTIFY mail; NOTIFY MAIL, 'again'", "", PROVEN),
                ("BEGIN; NOTIFY mail; NOTIFY mail; COMMIT", one, PROVEN),
                ("NOTIFY mail", none, NOTIFIED),
                (
                    &format!(
                        "BEGIN; NOTIFY mail, 'a'; NOTIFY mail, 'a'; {}; COMMIT",
                        touch("mails_late")
                    ),
                    "",
                    "UNVERIFIABLE L2 STATE_CHANGED footprint_unknown",
                ),
                ("BEGIN; NOTIFY mail; ROLLBACK", one, "MISMATCH L2 NO_EFFECT missing_change"),
                ("BEGIN; NOTIFY mail", "", "MISMATCH L2 NO_EFFECT missing_change"),
                (
                    "NOTIFY mail; SELECT 1/0",
                    "",
                    "MISMATCH L2 STATE_CHANGED committed_despite_failure",
                ),
                ("SELECT pg_notify('mail', id::text) FROM mails", "", PROVEN),
                ("BEGIN; LISTEN mail; SELECT 1; COMMIT", "", "VERIFIED L2 NO_EFFECT"),
                ("SELECT send()", "", "UNVERIFIABLE L2 STATE_CHANGED footprint_unknown"),
                ("SELECT send()", one, PROVEN),
                ("SELECT send()", "{}", NOTIFIED),
                ("CALL post()", one, PROVEN),
                ("CALL post()", none, NOTIFIED),
                (&touch("hushed"), "", NOT_COUNTED),
                (&format!("BEGIN; NOTIFY mail; {}; COMMIT", touch("hushed")), "", NOT_COUNTED),
                (&format!("BEGIN; NOTIFY mail; {}; COMMIT", touch("muted")), "", NOT_COUNTED),
            ],
        );
        db.configure("also.mail.notify = 240\nalso.\"Audit Log\".notify = 1");
        assert_cases(db, &[(&touch("mails"), "", PROVEN), (&touch("mails"), &claim(0), PROVEN)]);
        db.configure("also.mail.notify = 239\nalso.\"Audit Log\".notify = 1");
        assert_eq!(db.gist(&touch("mails")), NOTIFIED);
    });
}

#[test]
fn an_attempt_that_may_have_been_undone_is_a_gap_at_every_level() {
    let body = "DELETE FROM keyless WHERE n = 0; BEGIN DELETE FROM keyless; RAISE 'no'; EXCEPTION WHEN OTHERS THEN NULL; END";
    let schema = [
        "CREATE TABLE keyless AS SELECT 1 n;",
        &after("retries", body),
        &after("later", "DELETE FROM fresh"),
        &triggered("swallows", "BEFORE INSERT", "RETURN NULL"),
    ];
    on_each_version(&schema.concat(), |db| {
        db.execute(
            "CREATE UNLOGGED TABLE fresh (id int PRIMARY KEY); INSERT INTO fresh VALUES (1), (2), (3)",
        );
        assert_cases(
            db,
            &[
                (&touch("retries"), "", IN_DOUBT),
                (
                    &touch("retries"),
                    r#"{"retries": {"update": 1}, "keyless": {"delete": 1}}"#,
                    "UNVERIFIABLE L2 STATE_CHANGED table_not_published unexplained_attempt",
                ),
                ("DELETE FROM fresh WHERE id > 2", "", PROVEN),
                ("DELETE FROM fresh WHERE id = 2", "", PROVEN),
                (&touch("later"), "", UNEXPECTED),
                (
                    "INSERT INTO swallows VALUES (7) ON CONFLICT (id) DO UPDATE SET n = 1",
                    "",
                    "MISMATCH L2 NO_EFFECT missing_change",
                ),
                (
                    "INSERT INTO swallows SELECT 7",
                    "",
                    "UNVERIFIABLE L2 REPORTED_EFFECT footprint_unknown",
                ),
                (
                    "BEGIN; SAVEPOINT s; INSERT INTO keyless SELECT 5 WHERE false; DELETE FROM fresh WHERE id > 9; RELEASE s; UPDATE swallows SET n = 7 WHERE id IN (1, 2); COMMIT",
                    "",
                    PROVEN,
                ),
                (
                    "INSERT INTO swallows VALUES (7) ON CONFLICT DO NOTHING",
                    "",
                    "UNVERIFIABLE L2 REPORTED_EFFECT footprint_unknown",
                ),
            ],
        );
        db.configure("verify = \"L0\"");
        assert_eq!(db.gist(&touch("retries")), IN_DOUBT);
        db.configure("also.keyless.delete = 1");
        assert_eq!(db.gist(&touch("retries")), PROVEN);
    });
}

#[test]
fn a_write_that_leaves_the_database_is_a_gap_only_where_it_could_be_reached() {
    on_each_version("", |db| {
        let url = db.url();
        let [_, _, password, _, port, ..] = url
            .split([':', '@'])
            .flat_map(|it| it.split("/postgres").next())
            .collect::<Vec<_>>()[..]
        else {
            panic!("{url}")
        };
        let remote = format!("PERFORM dblink_exec('{url}', 'INSERT INTO far VALUES (1)')");
        db.execute(&[
            &format!("CREATE EXTENSION dblink; CREATE EXTENSION postgres_fdw; CREATE TABLE far (n int);
                CREATE SERVER same FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '{port}', dbname 'postgres');
                CREATE USER MAPPING FOR postgres SERVER same OPTIONS (user 'postgres', password '{password}');
                CREATE FOREIGN TABLE abroad (n int) SERVER same OPTIONS (table_name 'far');
                CREATE FUNCTION ring() RETURNS int LANGUAGE plpgsql AS $$ BEGIN {remote}; RETURN 1; END $$; CREATE VIEW bell AS SELECT ring();
                CREATE FUNCTION export() RETURNS void LANGUAGE sql AS 'INSERT INTO abroad VALUES (1)';"),
            &after("links", "PERFORM ring()"),
            &after("exports", "INSERT INTO abroad VALUES (1)"),
            &deferred("exports_late", "INSERT INTO abroad VALUES (1)"),
            &after("imports", "PERFORM FROM abroad"),
            &after("composes", "EXECUTE 'SELECT ri' || 'ng()'"),
        ].map(String::as_str).concat());
        db.project.run("pg init --target db --apply");
        let (changed, unknown) = (
            "UNVERIFIABLE L2 STATE_CHANGED write_out_of_sight",
            "UNVERIFIABLE L2 REPORTED_EFFECT write_out_of_sight",
        );
        assert_cases(
            db,
            &[
                (&touch("links"), "", changed),
                (&touch("exports"), "", changed),
                (&touch("exports_late"), "", changed),
                (&touch("composes"), "", changed),
                ("SELECT * FROM bell", "", unknown),
                ("SELECT export()", r#"{"far": {"insert": 1}}"#, unknown),
                ("SELECT 1 / (ring() - 1)", "", "UNVERIFIABLE L2 FAILED_EFFECT write_out_of_sight"),
                ("COPY links TO PROGRAM 'cat > /dev/null'", "", unknown),
                (
                    "INSERT INTO abroad VALUES (1)",
                    "",
                    "UNVERIFIABLE L2 REPORTED_EFFECT table_not_published write_out_of_sight footprint_unknown",
                ),
                (&touch("imports"), "", PROVEN),
                ("UPDATE imports SET note = 'ring dblink_exec' WHERE id = 1", "", PROVEN),
                ("SELECT * FROM links, abroad", "", "VERIFIED L2 NO_EFFECT"),
            ],
        );
    });
}
