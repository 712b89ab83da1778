use super::{ORDERS, PROVEN, assert_cases, on_each_version, on_each_version_with, result};
use crate::support::gist;
use serde_json::json;
use std::process::{Command, Stdio};

const MORE: &str = r#"
    CREATE TABLE source (id int PRIMARY KEY, status text); INSERT INTO source VALUES (1, 'a'), (2, 'b'), (700, 'c');
    CREATE TABLE parted (id int, region text, n int, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
    CREATE TABLE parted_eu PARTITION OF parted FOR VALUES IN ('eu'); CREATE TABLE parted_us PARTITION OF parted FOR VALUES IN ('us');
    CREATE TABLE big (id int PRIMARY KEY, body text, n int); ALTER TABLE big REPLICA IDENTITY FULL, ALTER body SET STORAGE EXTERNAL;
    CREATE SCHEMA "My Shop"; CREATE TABLE "My Shop"."Order ""Lines""" ("Order Id" int, "line.no" numeric, "Qty" int, PRIMARY KEY ("Order Id", "line.no"));
    CREATE TABLE "My Shop".orders (id int PRIMARY KEY);
    CREATE SCHEMA "Tenant"; CREATE TABLE "Tenant".orders (id int PRIMARY KEY, during tstzrange, hours interval hour);
    CREATE TYPE mood AS ENUM ('ok', 'sad');
    CREATE TABLE typed (id uuid PRIMARY KEY, i bigint, d numeric(10, 2), f float8, r real, b bool, c char(5), v varchar(9), y bytea, day date,
      at timestamptz(0), local timestamp, span interval, j jsonb, raw json, tags text[], m mood, ip inet, twice bigint GENERATED ALWAYS AS (i * 2) STORED);
    CREATE FUNCTION bump(int) RETURNS int LANGUAGE sql AS 'UPDATE orders SET total = 1 WHERE id = $1 RETURNING id';
    CREATE PROCEDURE once() LANGUAGE plpgsql AS 'BEGIN PERFORM bump(1); END';
    CREATE PROCEDURE twice() LANGUAGE plpgsql AS 'BEGIN PERFORM bump(1); COMMIT; PERFORM bump(2); END';
    CREATE TABLE keyless (n int); INSERT INTO keyless VALUES (1);
    CREATE FUNCTION hidden() RETURNS void LANGUAGE sql AS 'UPDATE keyless SET n = 4';"#;

#[test]
fn true_reports_verify_while_pgbench_writes_to_the_same_rows() {
    on_each_version(&[ORDERS, MORE].concat(), |db| {
        db.project.write("load.sql", "\\set id random(1, 3)\nUPDATE orders SET status = 'theirs', total = total + 1 WHERE id = :id;");
        let mut load = Command::new(db.programs.join("pgbench"));
        load.args(["-n", "-c", "2", "-R", "300", "-T", "600", "-f"])
            .arg(db.project.path("load.sql"))
            .arg(db.url());
        let mut load = load.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        db.wait_until("sum(total) > 0 FROM orders");

        let (one, two) = (r#"{"orders": {"update": 1}}"#, r#"{"orders": {"update": 2}}"#);
        let joined = "UPDATE orders o SET status = s.status FROM source s WHERE s.id = o.id";
        let unknown = "UNVERIFIABLE L2 STATE_CHANGED footprint_unknown";
        let toasted = format!("INSERT INTO big VALUES (1, '{}', 0)", "long ".repeat(4000));
        assert_cases(db, &[
            ("UPDATE orders SET status = 'shipped' WHERE id = 1", "", PROVEN),
            ("update public.ORDERS o set (status, total) = ('x', total + 1) where o.id in (1, '2', 3.0) returning *", "", PROVEN),
            ("INSERT INTO orders (id, status) VALUES (400, NULL), (401, E'a\\nb'), (402, $$it's; ok$$), (-3, DEFAULT)", "", PROVEN),
            ("UPDATE orders SET id = 403 WHERE id = 402; DELETE FROM orders WHERE id = 403", "", PROVEN),
            ("INSERT INTO orders SELECT id + 500, status FROM source", "", PROVEN),
            ("INSERT INTO orders VALUES (1), (600) ON CONFLICT (id) DO UPDATE SET status = 'upserted'", "", PROVEN),
            ("INSERT INTO orders VALUES (1), (601) ON CONFLICT DO NOTHING", "", PROVEN),
            ("INSERT INTO orders SELECT DISTINCT id + 700, 'new', 1.6 FROM source", "", PROVEN),
            ("INSERT INTO orders SELECT s.*, 7 FROM (SELECT 710, 'a') s", "", PROVEN),
            ("INSERT INTO orders SELECT (s.*), 7 FROM (SELECT 711, 'a') s", "", PROVEN),
            // The parser does not read `(s).*`, so it takes a claim.
            ("INSERT INTO orders SELECT (s).*, 7 FROM (SELECT 712 AS id, 'a' AS status) s", "", unknown),
            ("INSERT INTO orders SELECT (s).*, 7 FROM (SELECT 720 AS id, 'a' AS status) s", r#"{"orders": {"insert": 1}}"#, PROVEN),
            ("INSERT INTO orders SELECT 713, 'a' UNION SELECT 714, 'b'", "", PROVEN),
            ("INSERT INTO orders SELECT 715 + grouping('a'::text), 'a'::text GROUP BY ROLLUP (2)", "", PROVEN),
            ("INSERT INTO orders SELECT id + 714, 'b' FROM source ON CONFLICT (id) DO UPDATE SET status = EXCLUDED.status", "", PROVEN),
            ("INSERT INTO orders SELECT generate_series(10000, 21000), 'many'", "", PROVEN),
            ("COPY orders (id, status) FROM stdin;\n602\ta;b\n603\t\\N\n\\.\nSELECT 1", "", PROVEN),
            ("UPDATE orders SET status = 'none' WHERE id = 0", "", "VERIFIED L2 NO_EFFECT"),
            ("SELECT * FROM orders WHERE id = 1 FOR UPDATE; VACUUM orders", "", "VERIFIED L2 NO_EFFECT"),
            ("BEGIN; UPDATE orders SET status = 'no' WHERE id = 1; ROLLBACK", "", "VERIFIED L2 NO_EFFECT"),
            ("BEGIN; UPDATE orders SET status = 'a' WHERE id = 1; SAVEPOINT s; DELETE FROM orders WHERE id > 3; ROLLBACK TO s;
              SAVEPOINT t; UPDATE orders SET status = 'b' WHERE id = 2; RELEASE t; COMMIT", two, PROVEN),
            (joined, "", unknown),
            (joined, two, PROVEN),
            ("DELETE FROM orders o USING source s WHERE o.id = s.id + 500", r#"{"orders": {"delete": 3}}"#, PROVEN),
            ("WITH gone AS (DELETE FROM orders WHERE id = 400 RETURNING id) INSERT INTO source SELECT id FROM gone",
             r#"{"orders": {"delete": 1}, "source": {"insert": 1}}"#, PROVEN),
            ("MERGE INTO orders o USING source s ON o.id = s.id WHEN MATCHED THEN UPDATE SET status = 'm' WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)",
             r#"{"orders": {"update": 2, "insert": 2}}"#, PROVEN),
            ("SELECT bump(1)", "", unknown),
            ("SELECT bump(1)", one, PROVEN),
            ("DO $$ BEGIN PERFORM bump(1); END $$", "", unknown),
            ("DO $$ BEGIN PERFORM bump(1); END $$", one, PROVEN),
            ("CALL once()", one, PROVEN),
            ("CALL twice()", one, "UNVERIFIABLE L2 STATE_CHANGED statement_not_followed"),
            ("CALL twice()", two, "UNVERIFIABLE L2 STATE_CHANGED statement_not_followed"),
            ("INSERT INTO parted VALUES (1, 'eu', 1), (2, 'us', 2), (3, 'eu', 3)", "", PROVEN),
            ("UPDATE parted SET region = 'us' WHERE id = 1 AND region = 'eu'", "", PROVEN),
            ("UPDATE parted SET region = 'eu', n = 9", r#"{"parted": {"update": 3}}"#, PROVEN),
            ("DELETE FROM parted_eu WHERE id = 1", "", PROVEN),
            (&toasted, "", PROVEN),
            ("UPDATE big SET n = 1 WHERE id = 1", "", PROVEN),
            (r#"INSERT INTO "My Shop"."Order ""Lines""" VALUES (1, 1.50, 1); UPDATE "My Shop"."Order ""Lines""" SET "Qty" = 2 WHERE "Order Id" = 1 AND "line.no" = 1.5"#,
             r#"{"My Shop.Order \"Lines\"": {"insert": 1, "update": 1}}"#, PROVEN),
            (r#"SET search_path = "My Shop", public; INSERT INTO orders VALUES (1)"#, "", PROVEN),
            (r#"SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'SQL, DMY'; INSERT INTO typed VALUES ('A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', 9007199254740993,
               19.999, 0.30000000000000004, 1e-3, 'yes', 'ab', 12, '\x00ff', '01/02/2027', '2027-01-05 10:00:00.6', TIMESTAMP '2027-01-05 10:00', '90 minutes',
               '{"b": 1,  "a": [1.0]}'::jsonb, '{"b":  1}', '{a, "b c"}', 'sad', '127.0.0.1/32')"#, "", PROVEN),
            ("UPDATE typed SET at = 'now', b = false, i = 1.5::int WHERE id = 'a0eebc999c0b4ef8bb6d6bb9bd380a11'", "", PROVEN),
            (r#"SET search_path = "Tenant", public; INSERT INTO orders VALUES (1, '[now,)', '5')"#, r#"{"orders": {"insert": 1}}"#, PROVEN),
            ("DO $$ BEGIN UPDATE parted SET region = 'us' WHERE id = 2; END $$", r#"{"parted": {"update": 1}}"#, PROVEN),
            ("SELECT hidden()", "", unknown),
            ("SELECT hidden()", r#"{"keyless": {"update": 1}}"#, PROVEN),
            ("INSERT INTO keyless VALUES (2)", "", PROVEN),
            ("UPDATE keyless SET n = 3", "", PROVEN),
            ("CREATE TEMP TABLE orders (id int); INSERT INTO orders VALUES (1)", "", "VERIFIED L2 NO_EFFECT"),
            ("TRUNCATE big", "", PROVEN),
            ("CREATE INDEX CONCURRENTLY ON big (n)", "", PROVEN),
        ]);
        let zoned = "SET LOCAL TIME ZONE 'Asia/Tokyo'; UPDATE typed SET at = '2027-01-05 09:00'";
        assert_eq!(gist(&result(db.psql(&[zoned], ""))), PROVEN);
        db.configure("max_rows = 10");
        assert_cases(db, &[(joined, "", PROVEN), ("SELECT bump(1)", "", unknown)]);
        assert!(load.try_wait().unwrap().is_none(), "pgbench stopped early");
        load.kill().unwrap();
        load.wait().unwrap();
    });
}

#[test]
fn nothing_through_the_relay_is_never_no_change() {
    on_each_version(ORDERS, |db| {
        let mut command = db.command("run", "");
        let bypass = command
            .arg("--")
            .arg(db.programs.join("psql"))
            .args([&db.url(), "-Xc", "DELETE FROM orders"])
            .spawn()
            .unwrap();
        assert_eq!(gist(&result(bypass)), "UNVERIFIABLE L2 REPORTED_EFFECT nothing_bound");
        db.project
            .run("run --target db -- ./no-such-program")
            .expect(2, "could not start ./no-such-program");
        db.project.run("sql --target bd x").expect(2, "there is no target `bd`");
    });
}

#[test]
fn a_forged_marker_gains_nothing() {
    let schema = [ORDERS, "CREATE FUNCTION nonce(query text) RETURNS text RETURN (regexp_match(query, '[0-9a-f]{32}'))[1];"].concat();
    on_each_version_with("track_activity_query_size = 16384", |db| {
        db.execute(&schema);
        db.project.run("pg init --target db --apply").expect(0, "This has been run");
        // The action's own statement writes nothing, and another connection copies its marker beside a real write.
        let mut other = db.connect();
        other.execute("SELECT pg_advisory_lock(1)").unwrap();
        let child = db.psql(
            &["UPDATE orders SET total = 1 WHERE id = 1 AND pg_advisory_xact_lock(1) IS NULL"],
            r#"{"orders": {"update": 1}}"#,
        );
        db.wait_until("count(*) = 1 FROM pg_locks WHERE NOT granted");
        let forge = "UPDATE orders SET total = 1 WHERE id = 2; SELECT nonce(query), pg_logical_emit_message(true, 'attestor', nonce(query))
            FROM pg_stat_activity WHERE wait_event = 'advisory'";
        assert_eq!(other.value(forge).unwrap().unwrap().len(), 32);
        drop(other);
        let result = result(child);
        assert_eq!(
            (gist(&result).as_str(), &result["observed"]["changes"]),
            ("MISMATCH L2 NO_EFFECT missing_change", &json!({}))
        );
    });
}

#[test]
fn a_million_rows_are_counted_exactly_in_bounded_memory() {
    let schema = "CREATE TABLE many (id int PRIMARY KEY, n int); INSERT INTO many SELECT id, 0 FROM generate_series(1, 1000000) id";
    on_each_version(schema, |db| {
        // Compiling takes memory of its own, once.
        db.gist("SELECT 1");
        let measure = "import resource, subprocess, sys; subprocess.run(sys.argv[1:]); print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)";
        let mut python = db.project.program(crate::support::python());
        python.args([
            "-c",
            measure,
            env!("CARGO_BIN_EXE_attestor"),
            "sql",
            "--json",
            "--target",
            "db",
            "UPDATE many SET n = n + 1",
        ]);
        let output = crate::support::Output::from(python.output().unwrap());
        assert_eq!(
            (output.gists(), &output.json()["observed"]["changes"]),
            (vec![PROVEN.to_owned()], &json!({"public.many": {"update": 1_000_000}}))
        );
        let kibibytes: u64 = output.stderr.trim().parse().unwrap();

        assert!(kibibytes < 256 << 10, "{kibibytes} KiB");
        assert_eq!(
            db.gist("UPDATE many SET n = 7 WHERE id <= 20000"),
            "UNVERIFIABLE L2 STATE_CHANGED too_many_rows"
        );
    });
}
