//! Passwords in SQL, in rows and in results.

use super::proxied::gist_of;
use super::{PROVEN, on_each_version};
use crate::secrets::assert_lacks;
use crate::support::gist;
use serde_json::json;

const USERS: &str = "CREATE TABLE users (id int PRIMARY KEY, name text, password_hash varchar(60), ssn text);
    ALTER TABLE users REPLICA IDENTITY FULL; INSERT INTO users VALUES (1, 'ada', 'stored-hash', 'stored-ssn')";

#[test]
fn a_secret_column_is_compared_and_not_kept() {
    on_each_version(USERS, |db| {
        db.configure("secret_columns = [\"public.users.ssn\"]");
        for sql in [
            "INSERT INTO users (id, password_hash, ssn) VALUES (2, 'pw2', 'named-ssn')",
            "INSERT INTO users VALUES (3, 'bo', 'by-position', NULL)",
            "UPDATE users SET name = 'Ada' WHERE id = 1",
            "UPDATE users SET password_hash = 'changed-hash' WHERE id = 1",
            "DELETE FROM users WHERE id = 2",
        ] {
            assert_eq!(db.gist(sql), PROVEN, "{sql}");
        }
        let checked =
            |hash| db.checked(&format!("UPDATE users SET password_hash = '{hash}' WHERE id = 1"));
        assert_eq!(checked("changed-hash"), "VERIFIED L1 VERIFIED_EFFECT");
        assert!(checked("never-set").contains("not_comparable"));

        db.execute("CREATE FUNCTION reset() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.password_hash = 'by-trigger'; RETURN NEW; END $$;
            CREATE TRIGGER reset BEFORE UPDATE ON users FOR EACH ROW EXECUTE FUNCTION reset()");
        assert_eq!(
            db.gist("UPDATE users SET name = 'Bo' WHERE id = 3"),
            "MISMATCH L2 STATE_CHANGED unexpected_column"
        );
        assert!(
            db.gist("UPDATE users SET password_hash = 'discarded' WHERE id = 1")
                .contains("not_comparable")
        );
        db.gist("CREATE ROLE app LOGIN PASSWORD 'role-password'");
        assert_eq!(
            db.execute("SELECT rolpassword IS NOT NULL FROM pg_authid WHERE rolname = 'app'"),
            "t"
        );
        let secrets = "stored-hash stored-ssn 'pw2' named-ssn by-position changed-hash never-set by-trigger discarded' role-password";
        assert_lacks(&db.project, &Vec::from_iter(secrets.split(' ')));
        db.project.assert_verifies_and_replays();
    });
}

#[test]
fn a_query_through_the_proxy_leaves_no_result_and_a_write_keeps_its_answer() {
    on_each_version(USERS, |db| {
        let mut session = db.teller();
        let read = session.call("query", json!({"sql": "SELECT * FROM users", "tell": "rows"}));
        assert_eq!(gist_of(db, &read), "VERIFIED L2 NO_EFFECT");
        let report = |id: u64| {
            db.project.run(&format!("log show {id} --json")).json()["evidence"]["action"]["report"]
                .clone()
        };
        assert!(report(0).get("output").is_none());

        let sql = "UPDATE users SET password_hash = 'set-by-tool' WHERE id = 1";
        session.call("query", json!({"sql": sql, "tell": {"rowCount": 1}}));
        assert_eq!(
            (gist(&db.project.last_result()), &report(1)["output"]),
            (PROVEN.to_owned(), &json!({"rowCount": 1}))
        );
        assert_lacks(&db.project, &["set-by-tool", "stored-hash"]);
        db.project.assert_verifies_and_replays();
    });
}

#[test]
fn an_env_file_in_a_column_is_masked_alike_in_the_sql_and_in_the_row() {
    on_each_version(USERS, |db| {
        db.configure("guard = \"refuse\"");
        let mut session = db.teller();
        for (sql, params) in [
            ("UPDATE users SET name = 'A=1\nAPI_KEY=in-literal' WHERE id = 1", json!([])),
            ("UPDATE users SET name = $1 WHERE id = 1", json!(["A=1\nAPI_KEY=in-parameter\n"])),
        ] {
            let result = session.call(
                "query",
                json!({"sql": sql, "params": params, "bind": params, "tell": {"rowCount": 1}}),
            );
            assert_eq!(gist_of(db, &result), PROVEN, "{sql}");
        }
        // Here only the row has the line.
        for value in [r"E'A=1\nAPI_KEY=escaped'", "'API_' || 'KEY=computed'"] {
            let result = db.sql(&format!("UPDATE users SET name = {value} WHERE id = 1"), "");
            assert!(result["outcome"] == "success" && result["verdict"] != "MISMATCH", "{result}");
        }
        assert_lacks(&db.project, &["in-literal", "in-parameter"]);
    });
}
