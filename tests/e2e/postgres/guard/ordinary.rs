//! What passes untouched.

use crate::postgres::{ORDERS, PROVEN, on_each_version, result, triggered};
use crate::support::gist;
use serde_json::json;

#[test]
fn ordinary_work_passes() {
    let schema = [
        ORDERS,
        "CREATE TABLE few (id int PRIMARY KEY, n int); INSERT INTO few SELECT generate_series(1, 10);
         CREATE TABLE empty (id int); CREATE TABLE audit (what text);
         CREATE TABLE many (id int PRIMARY KEY, unused text, n int); INSERT INTO many SELECT generate_series(1, 2000);
         CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF parts DEFAULT;
         CREATE MATERIALIZED VIEW totals AS SELECT id FROM orders;",
        &triggered("audited", "AFTER UPDATE", "INSERT INTO audit VALUES ('x'); RETURN NULL"),
        &triggered("careful", "AFTER UPDATE", "BEGIN INSERT INTO few VALUES (99), (1); EXCEPTION WHEN unique_violation THEN END; RETURN NULL"),
    ];
    on_each_version(&schema.concat(), |db| {
        db.configure("also.audit.insert_per.audited.update = 1");
        let joined =
            db.guarded("UPDATE orders SET total = few.id FROM few WHERE few.id = orders.id", "");
        assert_eq!(
            (gist(&joined).as_str(), &joined["guard"]),
            (PROVEN, &json!({"decision": "allowed", "would": joined["observed"]}))
        );
        let cases = [
            "WITH moved AS (DELETE FROM orders WHERE id > 299 RETURNING id) INSERT INTO audit SELECT id FROM moved",
            "UPDATE few SET n = 1",
            "UPDATE orders SET total = 2 WHERE id > 1",
            "UPDATE audited SET n = n + 1",
            "UPDATE careful SET n = 1 WHERE id = 1",
            "BEGIN; UPDATE audited SET n = 5 WHERE id = 1; SAVEPOINT s; DELETE FROM many; UPDATE audited SET n = 6; ROLLBACK TO s; COMMIT",
            "BEGIN; DROP TABLE orders CASCADE; ROLLBACK",
            "COPY audit FROM STDIN;\none\ntwo\n\\.\n",
            "INSERT INTO few VALUES (1, 2), (11, 2) ON CONFLICT (id) DO UPDATE SET n = excluded.n",
            "NOTIFY mail",
            "TRUNCATE empty, parts; DROP TABLE empty, parts",
            "REFRESH MATERIALIZED VIEW totals; DROP MATERIALIZED VIEW totals",
            "ALTER TABLE many DROP unused; ALTER TABLE many ALTER id TYPE bigint",
            "ALTER TABLE many ADD twice int; UPDATE many SET twice = id * 2; ALTER TABLE many ALTER twice SET NOT NULL",
            "BEGIN; ALTER TABLE many ADD passing int DEFAULT 1; ALTER TABLE many DROP passing; COMMIT",
            "CREATE TABLE copy AS TABLE many; UPDATE copy SET n = 1; DELETE FROM copy WHERE id > 5; TRUNCATE copy; INSERT INTO copy VALUES (1); DROP TABLE copy",
            "CREATE TEMP TABLE scratch AS TABLE many; DELETE FROM scratch; DROP TABLE scratch",
            "ALTER TABLE many RENAME n TO m; ALTER TABLE many RENAME TO plenty; COMMENT ON TABLE plenty IS 'x'; CREATE ROLE clerk; GRANT SELECT ON plenty TO clerk",
            "BEGIN ISOLATION LEVEL SERIALIZABLE; UPDATE audited SET n = 7 WHERE id = 2; COMMIT",
            "SET client_encoding = 'LATIN1'; SET TimeZone = 'Asia/Tokyo'; UPDATE audited SET n = 8 WHERE id = 2",
        ];
        db.assert_allowed(&cases.map(|sql| (sql, "")));

        // Postgres runs none of a query that has a syntax error.
        db.configure("guard = \"refuse\"");
        result(db.psql(&["BEGIN; DELETE FROM few WHERE id = 1; COMMIT; SELEC"], ""));
        assert_eq!(db.execute("SELECT count(*) FROM few"), "11");
    });
}
