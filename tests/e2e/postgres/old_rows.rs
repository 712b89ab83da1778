//! Rows as they were, under the default replica identity and with no guard.

use super::{PROVEN, assert_cases, on_each_version, result};
use crate::support::gist;
use serde_json::json;

/// A table of accounts whose trigger runs `body` before each write.
fn accounts(name: &str, body: &str) -> String {
    format!(
        "CREATE TABLE {name} (id int PRIMARY KEY, owner text, bal numeric(8, 2), seen timestamptz);
         INSERT INTO {name} SELECT id, 'ann', 500 FROM generate_series(1, 3) id;
         CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NEW; END $$;
         CREATE TRIGGER t BEFORE INSERT OR UPDATE ON {name} FOR EACH ROW EXECUTE FUNCTION {name}();"
    )
}

#[test]
fn columns_that_were_not_set_and_computed_values_are_compared() {
    let schema = [
        accounts("zeroed", "NEW.bal := 0"),
        accounts("kept", "IF NEW.bal < OLD.bal THEN NEW.bal = OLD.bal; END IF"),
        accounts("looked_at", "IF NEW.bal = -1 THEN RAISE 'no'; END IF"),
        accounts("unlogged", "SELECT 0 INTO NEW.bal"),
        "ALTER TABLE unlogged SET UNLOGGED".to_owned(),
    ];
    on_each_version(&schema.concat(), |db| {
        let zeroed = db.sql("UPDATE zeroed SET owner = 'bob' WHERE id = 1", "");
        assert_eq!(gist(&zeroed), "MISMATCH L2 STATE_CHANGED unexpected_column");
        assert_eq!(
            zeroed["diff"],
            json!([{"subject": "public.zeroed id=1", "field": "bal", "before": "500.00", "observed": "0.00"}])
        );
        let (wrong, unknown) = (
            "MISMATCH L2 STATE_CHANGED value_mismatch",
            "UNVERIFIABLE L2 STATE_CHANGED value_not_worked_out",
        );
        assert_cases(
            db,
            &[
                ("UPDATE kept SET bal = bal - 100 WHERE id = 1", "", wrong),
                ("UPDATE kept k SET bal = greatest(k.bal - 1, 0) WHERE id < 3", "", wrong),
                (
                    "UPDATE kept SET bal = bal + 100 / 3.0, owner = upper(owner) || '!' WHERE id < 3",
                    "",
                    PROVEN,
                ),
                (
                    "BEGIN; UPDATE kept SET bal = bal + 1 WHERE id = 1; UPDATE kept SET id = 7, bal = bal * 2 WHERE id = 1; COMMIT",
                    "",
                    PROVEN,
                ),
                (
                    "BEGIN; INSERT INTO kept VALUES (8, 'cy', 1); UPDATE kept SET bal = CASE WHEN bal > 0 THEN bal + 1 END WHERE id = 8; COMMIT",
                    "",
                    PROVEN,
                ),
                ("UPDATE kept SET bal = bal + random() WHERE id = 2", "", unknown),
                ("INSERT INTO zeroed (id, bal) VALUES (9, 50 * 2)", "", unknown),
                ("UPDATE kept SET seen = now() WHERE id = 2", "", PROVEN),
                ("UPDATE looked_at SET bal = bal + random() WHERE id = 2", "", PROVEN),
                (
                    "UPDATE unlogged SET owner = 'bob' WHERE id = 1",
                    "",
                    "UNVERIFIABLE L2 STATE_CHANGED old_row_unknown",
                ),
            ],
        );

        // The row is as the last writer left it, though that one committed while the action waited.
        let mut other = db.connect();
        other.execute("SELECT pg_advisory_lock(1)").unwrap();
        let waiting = db.psql(&["BEGIN; SELECT pg_advisory_xact_lock(1); UPDATE kept SET bal = bal + 1 WHERE id = 3; COMMIT"], "");
        db.wait_until("EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'advisory')");
        other.execute("UPDATE kept SET bal = 9000, owner = 'dee' WHERE id = 3; SELECT pg_advisory_unlock(1)").unwrap();
        assert_eq!(gist(&result(waiting)), PROVEN);
    });
}

#[test]
fn a_line_that_allows_a_second_update_does_not_allow_another_column() {
    let schema = "CREATE TABLE wallets (id int PRIMARY KEY, owner text, bal int); INSERT INTO wallets VALUES (1, 'ann', 500), (2, 'bo', 500);
        CREATE FUNCTION drain() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE wallets SET bal = 0 WHERE id = NEW.id; RETURN NULL; END';
        CREATE TRIGGER t AFTER UPDATE OF owner ON wallets FOR EACH ROW EXECUTE FUNCTION drain();";
    on_each_version(schema, |db| {
        let proposed = db.accept_proposals().join("\n");
        assert!(proposed.contains("update_per"), "{proposed}");
        db.configure(&proposed);
        assert_eq!(
            db.gist("UPDATE wallets SET owner = 'cy' WHERE id = 1"),
            "MISMATCH L2 STATE_CHANGED unexpected_column"
        );
        db.configure(&format!("{proposed}\nauto_columns = [\"bal\"]"));
        assert_eq!(db.gist("UPDATE wallets SET owner = 'cy' WHERE id = 2"), PROVEN);
    });
}
