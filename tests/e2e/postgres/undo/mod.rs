//! `attestor undo`.

mod property;

use super::guard::{CONTENTS, decision};
use super::{Db, ORDERS, PROVEN, on_each_server, on_each_version, triggered};
use crate::support::{Output, gist};
use serde_json::{Value, json};

/// It may write anywhere and read the change log, and may not switch triggers off.
const PLAIN_ROLE: &str = "CREATE ROLE plain LOGIN REPLICATION PASSWORD 'plain-password'; GRANT pg_read_all_data, pg_write_all_data TO plain;";

const SHOP: &str = r#"
    CREATE TABLE "Odd ""shop" (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, "the name" varchar(20), flag bool, address inet, price money,
        twice int GENERATED ALWAYS AS (id * 2) STORED, tags text[], doc json, spot point, raw bytea);
    INSERT INTO "Odd ""shop" ("the name", flag, address, price, tags, doc, spot, raw)
        VALUES (E'a"b\\c\n\t\\.', true, '10.0.0.1', 1.5, '{NULL,"NULL",""}', '{"a":  1}', '(1,2)', '\x00ff'), ('', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    CREATE TABLE lines (id serial PRIMARY KEY, shop int REFERENCES "Odd ""shop" ON DELETE CASCADE); INSERT INTO lines (shop) VALUES (1), (1), (2);
    CREATE TABLE audit (what text); CREATE TABLE users (id int PRIMARY KEY, name text, password text); INSERT INTO users VALUES (1, 'ann', 'secret one');
    CREATE UNLOGGED TABLE cache (id int PRIMARY KEY); CREATE TABLE other (id int);"#;

impl Db {
    fn undo(&self, action: &Value, more: &str) -> Output {
        let command = format!("undo {}{more}", action["id"].as_str().unwrap());
        self.project.command(&command).envs(self.variables.clone()).output().unwrap().into()
    }

    /// Under the guard, with a claim that declares all of it.
    fn commit(&self, sql: &str) -> Value {
        let tried =
            super::result(self.command("sql", "").args(["--dry-run", sql]).spawn().unwrap());
        let done = self.guarded(sql, &tried["guard"]["would"].to_string());
        assert_eq!(decision(&done), "allowed", "{done}");
        done
    }

    fn use_plain_role(&mut self, is_plain: bool) {
        let url =
            format!("postgres://plain:plain-password@{}", self.url().split_once('@').unwrap().1);
        self.variables = Vec::from_iter(is_plain.then_some(("DATABASE_URL", url)));
    }

    #[track_caller]
    fn assert_not_undone(&self, action: &Value, status: i32, why: &str) {
        let before = self.execute(CONTENTS);
        self.undo(action, " --apply").expect(status, why);
        assert_eq!(self.execute(CONTENTS), before);
    }
}

fn schema() -> String {
    let audited = triggered(
        "audited",
        "AFTER INSERT OR UPDATE OR DELETE",
        "INSERT INTO audit VALUES ('x'); NOTIFY mail; RETURN NULL",
    );
    let stamped = triggered("stamped", "BEFORE UPDATE", "NEW.note := random(); RETURN NEW");
    [PLAIN_ROLE, ORDERS, SHOP, &audited, &stamped, "CREATE TABLE notes (id int REFERENCES audited)"]
        .concat()
}

#[test]
fn the_rows_of_an_action_come_back_with_those_of_its_cascades_and_triggers() {
    on_each_version(&schema(), |db| {
        let before = db.execute(CONTENTS);
        let action = db.commit(
            r#"DELETE FROM "Odd ""shop"; INSERT INTO lines DEFAULT VALUES; UPDATE audited SET n = 5 WHERE id < 3;
               UPDATE orders SET id = -id, total = id WHERE id < 3; UPDATE orders SET id = 3 + id WHERE id < 0; UPDATE users SET name = 'bo' WHERE id = 1"#,
        );
        let after = db.execute(CONTENTS);
        let plan = db.undo(&action, "");
        for text in [
            "Nothing has been run",
            "Sequences stay where they are",
            "cannot be called back: 1 on mail",
            "switched off",
        ] {
            plan.expect(0, text);
        }
        let place = |text| plan.stdout.find(text).unwrap();
        assert!(
            place("shop: 2 rows to insert again") < place("lines: 3 rows to insert again"),
            "{}",
            plan.stdout
        );
        assert_eq!(db.execute(CONTENTS), after);

        let undone = db.undo(&action, " --apply --json").expect(0, "").json();
        assert_eq!((gist(&undone).as_str(), decision(&undone).as_str()), (PROVEN, "allowed"));
        assert_eq!(
            (db.execute(CONTENTS), &undone["id"]),
            (before, &json!(format!("undo-{}-1", action["deed"])))
        );
        db.assert_not_undone(&action, 1, "undone already");
        let (before, moved) =
            (db.execute(CONTENTS), db.commit("UPDATE orders SET id = 999 WHERE id = 1"));
        let after = db.execute(CONTENTS);
        let undone = db.undo(&moved, " --apply --json").json();
        assert_eq!(db.execute(CONTENTS), before);
        db.undo(&undone, " --apply").expect(0, "Proven · Matches");
        assert_eq!(db.execute(CONTENTS), after);

        // With the guard off, and for an action that was a MISMATCH.
        let unguarded = db.sql("DELETE FROM audited WHERE id = 1", "");
        assert_eq!(unguarded["verdict"], "MISMATCH");
        db.undo(&unguarded, " --apply").expect(0, "Proven · Matches");
        assert_eq!(db.execute(CONTENTS), after);
    });
}

#[test]
fn nothing_is_changed_where_others_have_written_since() {
    on_each_version(&schema(), |db| {
        for (sql, since, status, why) in [
            (
                "UPDATE orders SET total = 1 WHERE id < 4",
                "UPDATE orders SET status = 'sent' WHERE id = 2",
                1,
                "public.orders id=2 has been changed",
            ),
            (
                "UPDATE orders SET total = 2 WHERE id < 4",
                "DELETE FROM orders WHERE id = 3",
                1,
                "public.orders id=3 has been deleted",
            ),
            (
                "DELETE FROM orders WHERE id = 9",
                "INSERT INTO orders VALUES (9)",
                1,
                "public.orders id=9 has its old key taken",
            ),
            (
                "INSERT INTO users VALUES (2, 'bo', 'secret two')",
                "UPDATE users SET password = 'new' WHERE id = 2",
                1,
                "users id=2 has been changed",
            ),
            (
                "INSERT INTO audited VALUES (7)",
                "INSERT INTO notes VALUES (7)",
                1,
                "a later row of public.notes refers",
            ),
            (
                r#"INSERT INTO "Odd ""shop" OVERRIDING SYSTEM VALUE VALUES (50)"#,
                "INSERT INTO lines (shop) VALUES (50)",
                5,
                "deleted 1 row from public.lines",
            ),
            (
                "UPDATE orders SET total = 3 WHERE id = 1",
                "ALTER TABLE orders ADD more int",
                1,
                "columns of public.orders have changed",
            ),
            (
                "INSERT INTO other VALUES (1)",
                "ALTER TABLE other RENAME TO another",
                1,
                "dropped, renamed or made anew",
            ),
        ] {
            let action = db.commit(sql);
            db.execute(since);
            db.assert_not_undone(&action, status, why);
        }

        // A writer that commits only once the undo waits for its lock.
        let (action, mut writer) =
            (db.commit("UPDATE orders SET total = 4 WHERE id = 20"), db.connect());
        writer.execute("BEGIN; UPDATE orders SET status = 'late' WHERE id = 20").unwrap();
        let undoing = db
            .project
            .command(&format!("undo {} --apply", action["id"].as_str().unwrap()))
            .spawn()
            .unwrap();
        db.wait_until("EXISTS (SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE 'DO%')");
        writer.execute("COMMIT").unwrap();
        Output::from(undoing.wait_with_output().unwrap())
            .expect(1, "public.orders id=20 has been changed");
        assert_eq!(db.execute("SELECT status || total FROM orders WHERE id = 20"), "late4");
    });
}

#[test]
fn it_says_what_it_cannot_restore() {
    on_each_version(&schema(), |db| {
        for (sql, why) in [
            ("TRUNCATE lines", "truncated public.lines"),
            (
                "ALTER TABLE lines ADD note text; UPDATE orders SET total = 1 WHERE id = 1",
                "DDL cannot be restored",
            ),
            (
                "DO $$ BEGIN UPDATE orders SET total = 2 WHERE id = 1; CREATE TYPE mood AS ENUM (); END $$",
                "DDL cannot be restored",
            ),
            (
                "UPDATE users SET password = 'secret two' WHERE id = 1",
                "password of public.users id=1 is a masked column",
            ),
            (
                "INSERT INTO cache VALUES (1); UPDATE orders SET total = 3 WHERE id = 1",
                "does not have all that changed in public.cache",
            ),
            ("UPDATE orders SET total = total WHERE id = 1", "nothing to restore"),
        ] {
            db.assert_not_undone(&db.sql(sql, ""), 1, why);
        }
        db.execute(r#"ALTER TABLE "Odd ""shop" REPLICA IDENTITY FULL"#);
        let generated = db.commit(r#"UPDATE "Odd ""shop" SET flag = false WHERE id = 1"#);
        match db.execute("SHOW server_version").starts_with("18") {
            true => db.assert_not_undone(&generated, 1, "`attestor pg init` lists the tables"),
            false => drop(db.undo(&generated, " --apply").expect(0, "Proven · Matches")),
        }
        let elsewhere = db
            .project
            .check(&json!({"verb": "query", "target": "db", "report": {"outcome": "success"}}));
        db.assert_not_undone(&elsewhere, 1, "did not go through the Postgres relay");
        db.undo(&json!({"id": "absent"}), "").expect(2, "no action `absent`");

        // With triggers on, no allowance excuses what they bring.
        db.configure("also.audit.insert = 5\nalso.mail.notify = 5\nauto_columns = [\"note\"]");
        let [audited, stamped] = ["audited", "stamped"]
            .map(|table| db.guarded(&format!("UPDATE {table} SET n = 1 WHERE id = 1"), ""));
        db.use_plain_role(true);
        db.assert_not_undone(&audited, 5, "inserted 1 row into public.audit");
        db.assert_not_undone(
            &stamped,
            1,
            "a trigger, a rule or a policy kept a row of public.stamped",
        );
        db.execute("GRANT SET ON PARAMETER session_replication_role TO plain");
        db.undo(&audited, " --apply").expect(0, "Proven · Matches");
    });
}

#[test]
fn no_row_goes_back_into_a_column_that_has_been_altered() {
    on_each_version("", |db| {
        let rescale = "ALTER TABLE prices ALTER low TYPE int USING low * 100";
        let deleted = || {
            db.execute(
                "DROP TABLE IF EXISTS prices; CREATE TABLE prices (id int PRIMARY KEY, low int, high int);
                 INSERT INTO prices VALUES (1, 12, 13), (2, 30, 31)",
            );
            db.sql("DELETE FROM prices WHERE id = 1", "")
        };
        for alter in [
            rescale,
            "ALTER TABLE prices DROP high; ALTER TABLE prices ADD high int",
            "ALTER TABLE prices RENAME low TO it; ALTER TABLE prices RENAME high TO low; ALTER TABLE prices RENAME it TO high",
        ] {
            let action = deleted();
            db.execute(alter);
            db.assert_not_undone(&action, 1, "columns of public.prices have changed since");
        }

        let (action, mut migration) = (deleted(), db.connect());
        migration.execute(&format!("BEGIN; {rescale}")).unwrap();
        let command = format!("undo {} --apply", action["id"].as_str().unwrap());
        let undoing = db.project.command(&command).spawn().unwrap();
        db.wait_until("EXISTS (SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock')");
        migration.execute("COMMIT").unwrap();
        Output::from(undoing.wait_with_output().unwrap())
            .expect(1, "columns of public.prices have changed since");

        // The migration gets its transaction id before the action does, and alters the column after it.
        migration.execute("SELECT pg_advisory_lock(7)").unwrap();
        let sql = "SELECT pg_advisory_lock(7); DELETE FROM prices WHERE id = 2";
        let deleting = db.command("sql", "").arg(sql).spawn().unwrap();
        db.wait_until("EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'advisory')");
        migration
            .execute("BEGIN; SELECT pg_current_xact_id(); SELECT pg_advisory_unlock(7)")
            .unwrap();
        let action = super::result(deleting);
        migration.execute(&format!("{rescale}; COMMIT")).unwrap();
        db.assert_not_undone(&action, 1, "columns of public.prices have changed since");

        let action = deleted();
        db.execute("CREATE INDEX ON prices (low); COMMENT ON COLUMN prices.low IS 'In dollars'");
        db.execute("VACUUM FULL prices");
        db.undo(&action, " --apply").expect(0, "Proven · Matches");
    });
}

#[test]
fn an_action_whose_rows_are_not_on_record_is_not_undone() {
    on_each_server("", |db| {
        db.execute(ORDERS);
        let unlogged = db.commit("UPDATE orders SET total = 1 WHERE id = 1");
        db.assert_not_undone(&unlogged, 1, "The change log does not have it");
        db.project.run("log prune --before 2999-01-01").expect(0, "Erased");
        db.assert_not_undone(&unlogged, 1, "evidence has been pruned");
    });
}

#[test]
fn a_guarded_action_is_undone_up_to_a_hundred_thousand_rows() {
    let schema = "CREATE TABLE big (id int PRIMARY KEY, n int); INSERT INTO big SELECT id, id FROM generate_series(1, 100001) id;";
    on_each_version(schema, |db| {
        db.configure("max_rows = 200000");
        let before = db.execute(CONTENTS);
        let action = db.guarded("UPDATE big SET n = 0 WHERE id > 1", "");
        db.undo(&action, " --apply").expect(0, "updated 100000 rows");
        assert_eq!(db.execute(CONTENTS), before);
        let too_many = db.guarded("UPDATE big SET n = 0", r#"{"big": {"update": 100001}}"#);
        db.assert_not_undone(&too_many, 1, "100000 rows and 128 MiB of a guarded action");
    });
}
