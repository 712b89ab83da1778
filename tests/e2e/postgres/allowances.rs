//! `also` and `auto_columns` excuse only what their cause brought, and `pg init` proposes no more.

use super::{Db, ORDERS, PROVEN, assert_cases, on_each_version, triggered};

const EXCEEDED: &str = "MISMATCH L2 STATE_CHANGED row_count_exceeded";
const UNEXPECTED: &str = "MISMATCH L2 STATE_CHANGED unexpected_table";
const UNKNOWN: &str = "UNVERIFIABLE L2 STATE_CHANGED footprint_unknown";

const SHOP: &str = "CREATE TABLE customers (id int PRIMARY KEY, name text); INSERT INTO customers VALUES (1), (2);
    ALTER TABLE orders ADD customer int DEFAULT 1 REFERENCES customers ON UPDATE CASCADE; UPDATE orders SET customer = 2 WHERE id < 4;
    CREATE TABLE lines (id serial PRIMARY KEY, \"order\" int REFERENCES orders ON DELETE CASCADE); INSERT INTO lines (\"order\") VALUES (9), (9);
    CREATE TABLE audit (id serial PRIMARY KEY);";

impl Db {
    /// Makes the target's settings just what `pg init` proposes, and returns them.
    pub(super) fn accept_proposals(&self) -> Vec<String> {
        self.configure("");
        let proposed = self.project.run("pg init --target db --json").json()["proposals"].take();
        let lines: Vec<String> = serde_json::from_value(proposed).unwrap();
        self.configure(&lines.join("\n"));
        lines
    }
}

#[test]
fn an_allowance_never_covers_the_statements_own_rows() {
    on_each_version(&[ORDERS, SHOP].concat(), |db| {
        let (one, ninety) =
            (r#"{"orders": {"update": 1}}"#, "UPDATE orders SET total = total + 1 WHERE id <= 90");
        let (in_cte, in_block) =
            (format!("WITH it AS ({ninety}) SELECT 1"), format!("DO 'BEGIN {ninety}; END'"));
        let all = "UPDATE orders SET total = total + 1";
        let over = "MISMATCH L2 STATE_CHANGED row_limit_exceeded";

        db.configure("max_rows = 100\nalso.\"public.orders\".update = 100");
        assert_cases(
            db,
            &[
                (ninety, one, EXCEEDED),
                (&in_cte, one, UNKNOWN),
                (&in_block, one, UNKNOWN),
                (all, "", over),
                (all, r#"{"orders": {"update": 301}}"#, over),
                ("UPDATE customers SET id = 3 WHERE id = 2", "", PROVEN),
            ],
        );
        db.project.run("doctor").expect(0, r#"`also."public.orders".update = 100` names no cause"#);

        assert_eq!(
            db.accept_proposals(),
            [
                "max_rows = 100",
                r#"also."public.orders".update_per."public.customers".update = 100"#
            ]
        );
        let both = format!("BEGIN; UPDATE customers SET name = 'a' WHERE id = 1; {ninety}; COMMIT");
        assert_cases(
            db,
            &[
                (ninety, one, EXCEEDED),
                (&in_block, one, EXCEEDED),
                (&both, r#"{"customers": {"update": 1}}"#, UNEXPECTED),
                (all, "", over),
                ("UPDATE customers SET id = 4 WHERE id = 3", "", PROVEN),
                (
                    "UPDATE customers SET id = 5 WHERE id = 4",
                    r#"{"customers": {"update": 1}}"#,
                    PROVEN,
                ),
                ("DELETE FROM orders WHERE id = 9", "", UNEXPECTED),
            ],
        );
        assert!(!db.project.run("doctor").expect(0, "can be read").text().contains("no cause"));
        db.project
            .run("pg init --target db")
            .expect(0, "These cascades delete rows, and are not proposed")
            .expect(0, r#"also."public.lines".delete_per."public.orders".delete = 100"#);
    });
}

#[test]
fn an_allowance_covers_only_what_its_cause_brings() {
    let audits = "INSERT INTO audit DEFAULT VALUES; RETURN NULL";
    let schema = [
        ORDERS,
        SHOP,
        &triggered("audited", "AFTER UPDATE", audits),
        &triggered("other", "AFTER UPDATE", audits),
        &triggered("late", "DEFERRED UPDATE", audits),
        &triggered("mails", "AFTER UPDATE", "PERFORM pg_notify('mail', NEW.id::text); RETURN NULL"),
        "CREATE TRIGGER t AFTER DELETE ON lines FOR EACH ROW EXECUTE FUNCTION audited();
         CREATE FUNCTION touch() RETURNS void LANGUAGE sql AS 'UPDATE audited SET n = 9 WHERE id = 1';
         CREATE FUNCTION forge() RETURNS void LANGUAGE sql AS 'SELECT touch(); INSERT INTO audit DEFAULT VALUES';",
    ];
    on_each_version(&schema.concat(), |db| {
        db.configure(
            "also.audit.insert_per = { audited.update = 2, late.update = 1, lines.delete = 1 }\n\
             also.lines.delete_per.orders.delete = 2\nalso.mail.notify_per.other.update = 9",
        );
        let then = |first: &str, second: &str| {
            format!(
                "BEGIN; UPDATE {first} SET n = 1 WHERE id = 1; UPDATE {second} SET n = 1 WHERE id = 2; COMMIT"
            )
        };
        let audited = r#"{"audited": {"update": 1}}"#;
        let notified = "MISMATCH L2 STATE_CHANGED unexpected_notification";
        assert_cases(
            db,
            &[
                ("UPDATE audited SET n = 1", "", PROVEN),
                (&then("audited", "other"), "", UNEXPECTED),
                (&then("late", "audited"), "", PROVEN),
                ("DELETE FROM orders WHERE id = 9", "", PROVEN),
                ("SELECT touch()", audited, PROVEN),
                ("SELECT forge()", audited, UNKNOWN),
                (
                    "UPDATE audited SET n = 2 WHERE id = 1; INSERT INTO audit VALUES (900)",
                    audited,
                    UNEXPECTED,
                ),
                ("UPDATE mails SET n = 1", "", notified),
            ],
        );
        // The line that a mismatch suggests settles it.
        for sql in ["UPDATE other SET n = 2", "UPDATE mails SET n = 2"] {
            db.configure("");
            let reasons = db.sql(sql, "")["reasons"].take();
            let messages =
                reasons.as_array().unwrap().iter().map(|it| it["message"].as_str().unwrap());
            db.configure(
                messages.filter_map(|it| it.split_once("add to the target: ")).next().unwrap().1,
            );
            assert_eq!(db.gist(sql), PROVEN);
        }
    });
}

#[test]
fn a_column_that_the_sql_sets_to_a_constant_is_always_compared() {
    let schema = [
        &triggered("kept", "BEFORE UPDATE", "IF OLD.n = 0 THEN NEW.note := 'shipped'; END IF; RETURN NEW"),
        "CREATE TABLE pages (id int PRIMARY KEY, body text, words tsvector, at timestamptz); ALTER TABLE pages REPLICA IDENTITY FULL;
         INSERT INTO pages VALUES (1); CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.at := now(); RETURN NEW; END';
         CREATE TRIGGER a BEFORE UPDATE ON pages FOR EACH ROW EXECUTE FUNCTION stamp();
         CREATE TRIGGER b BEFORE INSERT OR UPDATE ON pages FOR EACH ROW EXECUTE FUNCTION tsvector_update_trigger(words, 'pg_catalog.english', body);",
    ];
    on_each_version(&schema.concat(), |db| {
        let proposed = db.accept_proposals();
        assert_eq!(proposed[1..], [r#"auto_columns = ["public.pages.at","public.pages.words"]"#]);
        assert_eq!(db.gist("UPDATE pages SET body = 'new words' WHERE id = 1"), PROVEN);

        db.configure("auto_columns = [\"note\"]");
        let discarded = "UPDATE kept SET note = 'cancelled' WHERE id = 1";
        let result = db.sql(discarded, "");
        assert_eq!(crate::support::gist(&result), "MISMATCH L2 STATE_CHANGED value_mismatch");
        assert!(!result.to_string().contains("auto_columns"), "{result}");
        assert_eq!(db.checked(discarded), "MISMATCH L1 FAILED_EFFECT row_differs");
        assert_eq!(db.gist("UPDATE kept SET n = 0 WHERE id = 2"), PROVEN);
    });
}
