//! Data that goes with no row in the change log: by DROP, TRUNCATE, a change of type, or `setval`.

use super::guard::decision;
use super::{ORDERS, PROVEN, assert_cases, on_each_version, result, triggered};
use crate::support::gist;

const OVER: &str = "MISMATCH L2 STATE_CHANGED row_limit_exceeded";

#[test]
fn rows_that_lose_data_count_against_max_rows() {
    let copies: String =
        ('a'..='h').map(|it| format!("CREATE TABLE {it} AS TABLE orders;")).collect();
    let schema = [
        ORDERS,
        &copies,
        "CREATE TABLE small AS SELECT * FROM orders WHERE id <= 10; CREATE SCHEMA old; CREATE TABLE old.kept AS TABLE orders;
         CREATE TABLE parted (n int) PARTITION BY RANGE (n); CREATE TABLE only_part PARTITION OF parted DEFAULT; INSERT INTO parted VALUES (1);",
    ];
    on_each_version(&schema.concat(), |db| {
        db.configure("max_rows = 10");
        let uncounted = "UNVERIFIABLE L2 STATE_CHANGED too_many_rows";
        assert_cases(
            db,
            &[
                ("TRUNCATE a", "", OVER),
                ("TRUNCATE a", "", PROVEN),
                ("DROP TABLE b", r#"{"b": {"drop": true}}"#, OVER),
                ("DROP SCHEMA old CASCADE", "", OVER),
                ("ALTER TABLE c DROP COLUMN status", "", OVER),
                ("ALTER TABLE d ALTER status TYPE text USING 'gone'", "", OVER),
                ("ALTER TABLE e ALTER status TYPE varchar(1) USING status::varchar(1)", "", OVER),
                (
                    "ALTER TABLE f ALTER total TYPE bigint, ALTER id TYPE text USING id::text",
                    "",
                    PROVEN,
                ),
                ("ALTER TABLE f ADD unused int; ALTER TABLE f DROP unused", "", PROVEN),
                ("ALTER TABLE small DROP total", "", PROVEN),
                ("UPDATE orders SET total = 1 WHERE id = 1; TRUNCATE small", "", OVER),
                ("DO 'BEGIN TRUNCATE g; END'", r#"{"g": {"truncate": true}}"#, uncounted),
                ("BEGIN; DROP TABLE h; ROLLBACK; DROP TABLE small", "", PROVEN),
                ("TRUNCATE only_part", "", PROVEN),
                ("TRUNCATE only_part", r#"{"only_part": {"truncate": true}}"#, PROVEN),
            ],
        );
        let summary = db.sql("DROP TABLE h", "")["summary"].take();
        assert_eq!(summary, "Postgres changed or removed 301 rows. `max_rows` allows 10.");
    });
}

#[test]
fn a_change_of_type_that_is_not_counted_in_full_passes_only_if_it_widens() {
    // With one row to a page, only the last rows lie past the first 32 MiB.
    let schema = "CREATE DOMAIN quantity AS int;
        CREATE TABLE large (id int, n quantity, code varchar(9), price numeric, ratio float8, digits text, filler char(900)) WITH (fillfactor = 10);
        INSERT INTO large SELECT id, 1, 'a', 1, 1, '7', '' FROM generate_series(1, 4200) id;
        INSERT INTO large VALUES (0, 1, 'a', 1.5, 0.1::float8 + 0.2, '007', '');
        CREATE TABLE small AS SELECT '{\"a\": 1, \"a\": 2}'::json AS doc";
    on_each_version(schema, |db| {
        let (lost, mut wrong) = ("refused data_would_be_lost", Vec::new());
        let mut expect = |sql: &str, expected: &str| {
            let found = decision(&db.guarded(sql, ""));
            wrong.extend((found != expected).then(|| format!("{sql}: {found}")));
        };
        for (change, expected) in [
            ("price TYPE bigint", lost),
            ("ratio TYPE numeric", lost),
            ("digits TYPE numeric USING digits::numeric", lost),
            ("digits TYPE text USING digits::int::text", lost),
            ("id TYPE BIGINT, ALTER n TYPE int8, ALTER code TYPE text", "allowed"),
            ("id TYPE numeric USING (id::numeric)", "allowed"),
            ("id TYPE character varying USING id::text", "allowed"),
        ] {
            expect(&format!("ALTER TABLE large ALTER {change}"), expected);
        }
        // This count fails, since `json` has no equality.
        expect("ALTER TABLE small ALTER doc TYPE text USING doc::jsonb::text", lost);
        assert!(wrong.is_empty(), "{wrong:#?}");
    });
}

#[test]
fn setting_a_sequence_is_a_change() {
    let schema = [
        "CREATE SEQUENCE tickets;",
        &triggered("rewinds", "AFTER UPDATE", "PERFORM setval('tickets', 1); RETURN NULL"),
    ];
    on_each_version(&schema.concat(), |db| {
        let set = db.sql("SELECT setval('tickets', 90)", "");
        assert_eq!(
            (gist(&set).as_str(), &set["summary"]),
            (PROVEN, &"Postgres set the sequence tickets.".into())
        );
        assert_cases(
            db,
            &[
                ("SELECT nextval('tickets')", "", "VERIFIED L2 NO_EFFECT"),
                ("BEGIN; SELECT setval('tickets', 5); ROLLBACK", "", PROVEN),
                (
                    "BEGIN; SELECT setval('tickets', 5); SELECT 1 / 0",
                    "",
                    "MISMATCH L2 STATE_CHANGED committed_despite_failure",
                ),
                (
                    "DO $$ BEGIN PERFORM setval('tickets', 7); END $$",
                    "",
                    "UNVERIFIABLE L2 REPORTED_EFFECT footprint_unknown write_out_of_sight",
                ),
                (
                    "UPDATE rewinds SET n = 1 WHERE id = 1",
                    "",
                    "UNVERIFIABLE L2 STATE_CHANGED write_out_of_sight",
                ),
            ],
        );
        db.configure("[[rules]]\ntarget = \"db\"\nverb = \"run\"\nwrites = false");
        let by_reader = result(db.psql(&["SELECT setval('tickets', 1)"], ""));
        assert_eq!(gist(&by_reader), "MISMATCH L2 STATE_CHANGED unexpected_write");
    });
}
