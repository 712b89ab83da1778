//! What `pg init` publishes makes no write fail, keeps up with new tables, and can be taken out again.

use super::{
    Db, ORDERS, PROVEN, assert_cases, on_each_server, on_each_version, on_each_version_with,
    triggered,
};

impl Db {
    fn published(&self, publication: &str) -> String {
        self.execute(&format!(
            "SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_publication_tables WHERE pubname = '{publication}'"
        ))
    }

    pub(super) fn url_of(&self, login: &str) -> String {
        format!("postgres://{login}@{}", self.url().split_once('@').unwrap().1)
    }
}

#[test]
fn a_table_that_loses_its_key_still_takes_writes() {
    let tables = ('a'..='h').map(|it| format!("CREATE TABLE {it} (id int PRIMARY KEY, n int NOT NULL); INSERT INTO {it} VALUES (1, 1);"));
    let schema = "CREATE ROLE app; CREATE DOMAIN code AS int; GRANT CREATE ON SCHEMA public TO app; SET ROLE app;".to_owned()
        + &tables.collect::<String>()
        + "CREATE UNIQUE INDEX by_n ON d (n); ALTER TABLE d REPLICA IDENTITY USING INDEX by_n; ALTER TABLE e ALTER id TYPE code;
           ALTER TABLE f REPLICA IDENTITY FULL;
           CREATE TABLE parted (id int PRIMARY KEY, n int) PARTITION BY HASH (id); CREATE TABLE part PARTITION OF parted FOR VALUES WITH (MODULUS 1, REMAINDER 0)";
    on_each_version(&schema, |db| {
        assert_eq!(db.published("attestor_changes"), "a b c d e f g h part");
        db.execute("DROP DOMAIN code CASCADE; UPDATE e SET n = 2");
        for (table, ddl) in [
            ("a", "ALTER TABLE a DROP CONSTRAINT a_pkey"),
            ("b", "ALTER TABLE b DROP COLUMN id"),
            ("c", "ALTER TABLE c REPLICA IDENTITY NOTHING"),
            ("d", "DROP INDEX by_n"),
            ("f", "ALTER TABLE f ADD twice int GENERATED ALWAYS AS (n * 2) STORED"),
            ("g", "ALTER TABLE public.\"g\" SET UNLOGGED"),
            ("parted", "ALTER TABLE parted DROP CONSTRAINT parted_pkey"),
        ] {
            db.execute(&format!(
                "SET ROLE app; {ddl}; UPDATE {table} SET n = 2; DELETE FROM {table}"
            ));
        }
        let swap = "BEGIN; ALTER TABLE h DROP CONSTRAINT h_pkey; UPDATE h SET n = 5 WHERE id = 1; ALTER TABLE h ADD PRIMARY KEY (n); COMMIT";
        assert_cases(db, &[(swap, "", PROVEN), ("UPDATE h SET id = 2 WHERE n = 5", "", PROVEN)]);
        assert!(db.published("attestor_changes").contains('h'));
    });
}

#[test]
fn new_tables_are_published_and_a_ledgers_never_are() {
    on_each_server("", |db| {
        // As release 0.1.0 left it.
        db.execute(&format!(
            "{ORDERS} CREATE PUBLICATION attestor_inserts FOR ALL TABLES WITH (publish = 'insert, truncate');
             CREATE PUBLICATION attestor_changes FOR TABLE orders WITH (publish = 'update, delete')"
        ));
        db.project.run("doctor").expect(0, "there is no event trigger");
        db.project.run("pg init --target db --apply").expect(0, "CREATE EVENT TRIGGER");
        db.execute(
            "CREATE SCHEMA late; CREATE TABLE late.parted (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
             CREATE TABLE late.part PARTITION OF late.parted DEFAULT; INSERT INTO late.parted SELECT generate_series(1, 2000)",
        );
        // Too many rows for a read-back, so only the log can show them.
        assert_eq!(db.gist("UPDATE late.parted SET n = 1"), PROVEN);

        let ledger = "[ledger]\nurl_env = \"DATABASE_URL\"";
        db.configure(ledger);
        db.project.run("log migrate").expect(0, "Moved");
        assert_eq!(db.gist("UPDATE orders SET total = 1 WHERE id = 1"), PROVEN);
        db.project.run("pg init --target db --apply").expect(0, "The database is prepared");
        for publication in ["attestor_inserts", "attestor_changes"] {
            assert_eq!(db.published(publication), "orders part");
        }

        db.configure(&format!("slot = \"kept\"\n{ledger}"));
        assert_eq!(db.gist("UPDATE orders SET total = 2 WHERE id = 1"), PROVEN);
        let left = "SELECT (SELECT count(*) FROM pg_publication) + (SELECT count(*) FROM pg_event_trigger)
            + (SELECT count(*) FROM pg_replication_slots) + (SELECT count(*) FROM pg_namespace WHERE nspname = 'attestor_setup')";
        db.project.run("pg remove --target db").expect(0, "Nothing has been run");
        assert_eq!(db.execute(left), "6");
        db.project.run("pg remove --target db --apply").expect(0, "This has been run");
        assert_eq!(db.execute(left), "0");
        db.project.run("pg remove --target db").expect(0, "nothing of Attestor's");
        db.project.assert_verifies_and_replays();
    });
}

#[test]
fn without_the_event_trigger_only_inserts_are_published_and_the_rest_is_read_back() {
    on_each_version_with("", |db| {
        db.execute(&format!(
            "CREATE ROLE app LOGIN REPLICATION PASSWORD 'app'; GRANT CREATE ON DATABASE postgres TO app; GRANT CREATE ON SCHEMA public TO app;
             SET ROLE app; {ORDERS} {}",
            triggered("kept", "BEFORE UPDATE", "NEW.n := OLD.n; RETURN NEW")
        ));
        db.variables = vec![("DATABASE_URL", db.url_of("app:app"))];
        let init = |flags: &str| {
            let mut command = db.project.command(&format!("pg init --target db --apply{flags}"));
            crate::support::Output::from(command.envs(db.variables.clone()).output().unwrap())
        };
        init("").expect(0, "cannot make the event trigger");
        assert_cases(
            db,
            &[
                ("UPDATE orders SET status = 'shipped' WHERE id = 1", "", PROVEN),
                ("UPDATE orders SET total = 5 WHERE id BETWEEN 2 AND 9", "", PROVEN),
                (
                    "BEGIN; UPDATE orders SET total = 1 WHERE id = 1; UPDATE orders SET total = 2 WHERE id = 2; COMMIT",
                    "",
                    PROVEN,
                ),
                (
                    "INSERT INTO orders VALUES (1), (400) ON CONFLICT (id) DO UPDATE SET total = 7",
                    "",
                    PROVEN,
                ),
                ("DELETE FROM orders WHERE id = 3", "", PROVEN),
                (
                    "UPDATE kept SET n = 5 WHERE id = 1",
                    "",
                    "MISMATCH L2 STATE_CHANGED value_mismatch",
                ),
                (
                    "CREATE TABLE late (id int PRIMARY KEY, n int); INSERT INTO late VALUES (1, 1)",
                    "",
                    PROVEN,
                ),
                (
                    "ALTER TABLE orders DROP CONSTRAINT orders_pkey; DELETE FROM orders WHERE id = 4",
                    "",
                    PROVEN,
                ),
            ],
        );
        let published = || ["attestor_inserts", "attestor_changes"].map(|it| db.published(it));
        assert_eq!(published(), ["kept late orders", ""]);

        init(" --publish-updates").expect(0, "ADD TABLE ONLY public.kept");
        assert_eq!(published(), ["kept late orders", "kept late"]);
        init("").expect(0, "The database is prepared");
        db.execute("ALTER TABLE late SET LOGGED; ALTER TABLE late DROP CONSTRAINT late_pkey");
        assert_eq!(db.gist("DELETE FROM late"), PROVEN);
    });
}
