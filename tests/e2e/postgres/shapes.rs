//! Statements and schemas beyond the plain ones: a wrong value must not hide in them, nor a right one look wrong.

use super::{PROVEN, assert_cases, on_each_version, triggered};
use crate::support::gist;

const WRONG_VALUE: &str = "MISMATCH L2 STATE_CHANGED value_mismatch";

#[test]
fn constants_are_compared_in_a_merge_and_in_a_cte() {
    let schema = [
        triggered("forced", "BEFORE INSERT OR UPDATE", "NEW.note := 'forced'; RETURN NEW"),
        triggered("honest", "BEFORE UPDATE", "RETURN NEW"),
    ];
    on_each_version(&schema.concat(), |db| {
        db.configure("with.max_rows = 100");
        for (table, expected) in [("honest", PROVEN), ("forced", WRONG_VALUE)] {
            let merge = format!("MERGE INTO {table} t USING");
            let (update, insert) = (
                "WHEN MATCHED THEN UPDATE SET note = 'b'",
                "WHEN NOT MATCHED THEN INSERT VALUES (s.id, 5, 'c')",
            );
            let statements = [
                format!(
                    "WITH u AS (UPDATE {table} SET note = 'a' WHERE n = 0 RETURNING *) SELECT * FROM u"
                ),
                format!(
                    "WITH u AS (UPDATE {table} SET note = 'a' WHERE n = 0) SELECT 1; {merge} (VALUES (1)) s (id) ON t.id = s.id {update}"
                ),
                format!("{merge} (VALUES (7), (8)) s (id) ON t.id = s.id {insert}"),
                format!("{merge} (VALUES (2), (9)) s (id) ON t.id = s.id {update} {insert}"),
                format!(
                    "{merge} (VALUES (1), (2)) s (id) ON t.id = s.id WHEN MATCHED AND s.id = 1 THEN UPDATE SET n = 1 {update} {insert}; UPDATE {table} SET note = 'd' WHERE id = 1"
                ),
            ];
            assert_cases(db, &statements.each_ref().map(|sql| (sql.as_str(), "", expected)));
        }
        assert_cases(
            db,
            &[
                (
                    "WITH u AS (UPDATE honest SET n = 2 WHERE id = 1) UPDATE forced SET note = 'e' WHERE id = 1",
                    "",
                    WRONG_VALUE,
                ),
                (
                    "WITH u AS (UPDATE forced SET note = 'f' WHERE n = 5 RETURNING *) SELECT * FROM u",
                    r#"{"forced": {"update": 3}}"#,
                    "UNVERIFIABLE L2 STATE_CHANGED not_comparable",
                ),
            ],
        );
    });
}

#[test]
fn constants_are_compared_in_an_upsert() {
    let schema = [
        triggered("forced", "BEFORE INSERT OR UPDATE", "NEW.note := 'forced'; RETURN NEW"),
        triggered("honest", "BEFORE UPDATE", "RETURN NEW"),
        triggered("swapped", "BEFORE UPDATE", "NEW.note := 'new'; RETURN NEW"),
        triggered("counted", "BEFORE UPDATE", "NEW.n := OLD.n + 1; RETURN NEW"),
        "CREATE TABLE prices (amount numeric PRIMARY KEY, note text); INSERT INTO prices VALUES (1.0), (2.0);
         CREATE TABLE parted (id int PRIMARY KEY, n int, note text) PARTITION BY RANGE (id);
         CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (0) TO (5);
         CREATE TABLE parted_high PARTITION OF parted DEFAULT;
         INSERT INTO parted SELECT id, 0 FROM generate_series(1, 3) id;"
            .to_owned(),
    ];
    let copy = "ON CONFLICT (id) DO UPDATE SET note = EXCLUDED.note";
    on_each_version(&schema.concat(), |db| {
        for (table, expected) in [("honest", PROVEN), ("parted", PROVEN), ("forced", WRONG_VALUE)] {
            let statements = [
                "VALUES (1, 9, 'skipped'), (7, 1, 'a'), (7, 2, 'b') ON CONFLICT DO NOTHING"
                    .to_owned(),
                "VALUES (1), (2) ON CONFLICT (id) DO UPDATE SET note = 'c'".to_owned(),
                format!("VALUES (2, 9, 'd'), (8, 9, 'e'), (1, 9, 'f') {copy}"),
                format!("(note, id) VALUES ('g', 3), ('h', 1) {copy}, n = {table}.n + 1"),
                format!("(id, note) VALUES (1, 'i'), (2, 'j') {copy} WHERE EXCLUDED.id = 2"),
                "SELECT 1 WHERE true ON CONFLICT (id) DO UPDATE SET note = 'k'".to_owned(),
            ]
            .map(|rest| format!("INSERT INTO {table} {rest}"));
            let statements =
                statements.iter().filter(|it| table != "forced" || !it.contains("WHERE EXCLUDED"));
            assert_cases(db, &Vec::from_iter(statements.map(|sql| (sql.as_str(), "", expected))));
        }
        assert_cases(
            db,
            &[
                (
                    &format!("INSERT INTO swapped VALUES (1, 0, 'old'), (9, 0, 'new') {copy}"),
                    "",
                    WRONG_VALUE,
                ),
                (
                    &format!("INSERT INTO counted VALUES (1, 1, 'a') {copy}"),
                    "",
                    "MISMATCH L2 STATE_CHANGED unexpected_column",
                ),
                (
                    "INSERT INTO prices VALUES (1.00, 'a'), (2, 'b') ON CONFLICT (amount) DO UPDATE SET note = EXCLUDED.note",
                    "",
                    PROVEN,
                ),
            ],
        );
    });
}

#[test]
fn a_row_that_may_have_been_skipped_never_verifies() {
    let schema = [
        triggered("locked", "BEFORE UPDATE OR DELETE", "RETURN CASE WHEN OLD.id = 3 THEN NEW END"),
        triggered("kept", "BEFORE DELETE", "RETURN NEW"),
        triggered("stamped", "BEFORE UPDATE OR DELETE", "-- return it\n RETURN coalesce(NEW, OLD)"),
        "CREATE TABLE ruled (id int PRIMARY KEY, n int); INSERT INTO ruled VALUES (1, 0);
         CREATE RULE r AS ON DELETE TO ruled DO INSTEAD NOTHING;"
            .to_owned(),
    ];
    on_each_version(&schema.concat(), |db| {
        db.configure("with.max_rows = 100");
        let (some, none) = (
            "UNVERIFIABLE L2 STATE_CHANGED footprint_unknown",
            "UNVERIFIABLE L2 REPORTED_EFFECT footprint_unknown",
        );
        assert_cases(
            db,
            &[
                ("UPDATE locked SET note = 'a' WHERE id IN (1, 2, 3) AND n = 0", "", some),
                ("UPDATE locked SET note = 'b' WHERE id = 3 AND n = 0", "", PROVEN),
                ("WITH u AS (UPDATE locked SET note = 'c' WHERE id IN (1, 3)) SELECT 1", "", some),
                ("WITH u AS (UPDATE locked SET note = 'd' WHERE n = 0) SELECT 1", "", some),
                ("DELETE FROM locked WHERE id = 1 AND n = 0", "", none),
                ("DELETE FROM kept WHERE n = 0", "", none),
                ("DELETE FROM ruled WHERE n = 0", "", none),
                (
                    "UPDATE stamped SET note = 'a' WHERE id = 1 AND n = 9",
                    "",
                    "VERIFIED L2 NO_EFFECT",
                ),
                ("DELETE FROM stamped WHERE n = 0", "", PROVEN),
            ],
        );
    });
}

#[test]
fn each_form_of_constant_is_compared_as_postgres_reads_it() {
    let table = |name: &str| {
        format!(
        "CREATE TABLE {name} (id int PRIMARY KEY, st candidate_status, tags text[], sizes int[], span interval, at stamp,
           c char(3), bits bit(4), flag bool, rel regclass); INSERT INTO {name} VALUES (1);"
    )
    };
    let schema = [
        "CREATE TYPE candidate_status AS ENUM ('unknown', 'now'); CREATE DOMAIN stamp AS timestamptz;",
        &table("honest"),
        &table("erased"),
        "CREATE FUNCTION erase() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN OLD; END';
         CREATE TRIGGER t BEFORE UPDATE ON erased FOR EACH ROW EXECUTE FUNCTION erase();
         CREATE SCHEMA s; CREATE TABLE s.t ();",
    ];
    on_each_version(&schema.concat(), |db| {
        for assignment in [
            "st = 'unknown'",
            "st = 'now'",
            r#"tags = ARRAY['a b', 'q"\', NULL, 'NULL', '']"#,
            "tags = ARRAY[]::text[]",
            "sizes = ARRAY[1, -2]",
            "sizes = ARRAY[1.5, 2]",
            "span = interval '1 day 90 minutes'",
            "c = char 'abc'",
            "bits = bit '1010'",
            "flag = 1::boolean",
        ] {
            let [honest, erased] =
                ["honest", "erased"].map(|it| format!("UPDATE {it} SET {assignment} WHERE id = 1"));
            assert_cases(db, &[(&honest, "", PROVEN), (&erased, "", WRONG_VALUE)]);
        }
        let result = db.sql("SET search_path = s, public; UPDATE honest SET at = 'now', rel = 't', flag = true WHERE id = 1", "");
        assert_eq!(gist(&result), PROVEN);
        assert!(result["reasons"].to_string().contains("computes them: at, rel."), "{result}");
    });
}

#[test]
fn also_covers_every_write_of_a_transaction() {
    let audited = |name| {
        triggered(name, "AFTER INSERT OR UPDATE", "INSERT INTO audit DEFAULT VALUES; RETURN NULL")
    };
    let schema = [
        "CREATE TABLE audit (id serial PRIMARY KEY); CREATE TABLE invoice (id int PRIMARY KEY, total int, state text); INSERT INTO invoice VALUES (1, 0);".to_owned(),
        audited("one"),
        audited("other"),
        triggered("line", "DEFERRED INSERT", "UPDATE invoice SET total = total + 1; RETURN NULL"),
    ];
    on_each_version(&schema.concat(), |db| {
        db.configure("with = { max_rows = 100, also.audit.insert = 1, also.invoice.update = 1 }");
        assert_cases(
            db,
            &[
                (
                    "WITH o AS (INSERT INTO one VALUES (20) RETURNING id) INSERT INTO other SELECT id FROM o",
                    "",
                    PROVEN,
                ),
                (
                    "WITH o AS (INSERT INTO one VALUES (1), (21) ON CONFLICT (id) DO UPDATE SET n = 1) SELECT 1",
                    "",
                    PROVEN,
                ),
                (
                    "BEGIN; INSERT INTO line VALUES (4), (5), (6); UPDATE invoice SET state = 'due' WHERE id = 1; COMMIT",
                    "",
                    PROVEN,
                ),
            ],
        );
    });
}

#[test]
fn unusual_keys_and_names_raise_no_false_alarm() {
    let long = "n".repeat(70);
    let schema = format!(
        "CREATE TABLE events (id serial, day date, kind text, note text, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
         CREATE TABLE events_old PARTITION OF events FOR VALUES FROM (MINVALUE) TO (current_date - 9); CREATE TABLE events_new PARTITION OF events DEFAULT;
         CREATE TABLE coded (id int PRIMARY KEY, code int NOT NULL UNIQUE); ALTER TABLE coded REPLICA IDENTITY USING INDEX coded_code_key; INSERT INTO coded VALUES (1, 1);
         CREATE TABLE parent (id int PRIMARY KEY, n int); CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (parent);
         INSERT INTO parent VALUES (1); INSERT INTO heir VALUES (1);
         CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
         CREATE TABLE tags (name text COLLATE loose PRIMARY KEY, n int); INSERT INTO tags VALUES ('Café');
         CREATE TABLE wordy (id int PRIMARY KEY, {long} int); ALTER TABLE wordy REPLICA IDENTITY FULL; INSERT INTO wordy VALUES (1);"
    );
    on_each_version(&schema, |db| {
        db.configure("with.max_rows = 100");
        assert_cases(
            db,
            &[
                (
                    "INSERT INTO events (day, kind, note) VALUES (current_date, 'in', 'a'), (current_date - 99, 'in', DEFAULT), (current_date, 'in', 'c')",
                    "",
                    PROVEN,
                ),
                ("UPDATE coded SET id = 7 WHERE id = 1", "", PROVEN),
                (
                    "WITH u AS (UPDATE parent SET n = 3 WHERE id = 1 RETURNING *) SELECT count(*) FROM u",
                    "",
                    PROVEN,
                ),
                ("UPDATE tags SET n = 2 WHERE name = 'cafe'", "", PROVEN),
                (&format!("UPDATE wordy SET {long} = 1 WHERE id = 1"), "", PROVEN),
            ],
        );
        let sql = "DELETE FROM ONLY parent WHERE id = 1";
        db.execute(sql);
        assert_eq!(db.checked(sql), "UNVERIFIABLE L1 REPORTED_EFFECT footprint_unknown");
    });
}

#[test]
fn a_type_is_read_back_with_its_modifier() {
    let schema = "CREATE TABLE t (name varchar(50), note varchar, price numeric(12, 2), at timestamp, role text);";
    on_each_version(schema, |db| {
        let (differs, unsure) = (
            "MISMATCH L1 FAILED_EFFECT schema_differs",
            "UNVERIFIABLE L1 REPORTED_EFFECT schema_not_confirmed",
        );
        for (never_run, expected) in [
            ("ALTER TABLE t ALTER name TYPE varchar", differs),
            ("ALTER TABLE t ALTER note TYPE varchar(20)", differs),
            ("ALTER TABLE t ALTER price TYPE numeric", differs),
            ("ALTER TABLE t ALTER at TYPE timestamp(0)", differs),
            ("ALTER TABLE t ADD role bigserial", differs),
            ("ALTER TABLE t ALTER role TYPE no_such_type", unsure),
            ("CREATE VIEW t AS SELECT 1", unsure),
            ("CREATE SEQUENCE t", unsure),
        ] {
            assert_eq!(db.checked(never_run), expected, "{never_run}");
        }
        let columns = "a serial, b bigserial, c char, d character[], e bit, f float(10), g float(40), h float, i numeric(5), j varchar(3)[], k time(2) with time zone, l bit varying, m \"char\"";
        assert_cases(
            db,
            &[
                (&format!("CREATE TABLE u ({columns})"), "", PROVEN),
                (
                    "CREATE VIEW v AS SELECT 1; CREATE SEQUENCE s; CREATE MATERIALIZED VIEW m AS SELECT 1 WHERE false",
                    "",
                    PROVEN,
                ),
            ],
        );
    });
}
