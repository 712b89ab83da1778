//! `attestor guard`, in front of shells and the tools that people migrate with.

use super::CONTENTS;
use crate::alerts::Receiver;
use crate::postgres::migrations::{ALEMBIC_REVISION, write_django_project};
use crate::postgres::pooler::Pooler;
use crate::postgres::{Db, ORDERS, on_each_server, on_each_version};
use crate::support::{Listening, Output, prepared, python, terminate, wait_until};
use attestor_pg_wire::{Address, Cluster, Connection};
use serde_json::json;
use std::time::Duration;

impl Db {
    fn in_shell(&self, script: &str) -> Output {
        let modules = prepared("ATTESTOR_TEST_NODE_MODULES");
        let path = format!(
            "{}:{}:{}",
            self.programs.display(),
            modules.join(".bin").display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = self.shell();
        command.env("PATH", path).env("PYTHON", python()).env("NODE_PATH", modules);
        command.env("PYTHONPATH", format!("{}:.", prepared("ATTESTOR_TEST_PYTHONPATH").display()));
        // An empty value stands for a variable that is not set.
        self.variables
            .iter()
            .filter(|(_, value)| value.is_empty())
            .for_each(|(name, _)| _ = command.env_remove(name));
        command.args(["sh", "-ec", script]).output().unwrap().into()
    }

    #[track_caller]
    fn assert_passes(&self, script: &str) {
        assert!(!self.in_shell(script).expect(0, "Attestor guarded").text().contains("stopped"));
    }

    #[track_caller]
    fn assert_stopped(&self, script: &str) {
        let before = self.execute(CONTENTS);
        self.in_shell(script).expect(5, "Stopped · Attestor stopped this");
        assert_eq!(self.execute(CONTENTS), before);
    }
}

#[test]
fn a_name_that_is_also_a_keyword_hides_no_commit() {
    on_each_version(ORDERS, |db| {
        for first in [
            "CREATE TEMP VIEW v AS SELECT begin atomic FROM (SELECT 1 AS begin) t",
            "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1 AS case; END",
        ] {
            db.assert_stopped(&format!("psql -c '{first}; DELETE FROM orders; END'"));
        }
    });
}

#[test]
fn two_commands_give_a_guarded_shell_on_a_stock_server() {
    on_each_server("wal_level = replica", |db| {
        db.execute(ORDERS);
        std::fs::remove_file(db.project.path("attestor.toml")).unwrap();
        db.project.run("init").expect(0, "attestor guard --target db -- sh");
        assert!(db.project.read("attestor.toml").contains("\nguard = \"refuse\""));
        let script = r#"psql -c 'DELETE FROM orders' || echo refused
            psql "$DATABASE_URL" -c "UPDATE orders SET status = 'shipped' WHERE id = 1"; psql -c 'TABLE orders' >/dev/null"#;
        let output = db.in_shell(script);
        output.expect(5, "counters").expect(5, "Attestor guarded 2 actions: 1 stopped");
        assert_eq!(output.stdout, "refused\nUPDATE 1\n");
        assert_eq!(db.execute("SELECT count(*) || ' ' || max(status) FROM orders"), "301 shipped");
        db.in_shell("exit 7").expect(7, "Attestor saw no write");
        db.project.assert_verifies_and_replays();
    });
}

#[test]
fn every_url_of_the_database_leads_to_the_relay_and_other_databases_pass() {
    on_each_version(ORDERS, |db| {
        db.execute("CREATE ROLE owner SUPERUSER LOGIN PASSWORD 'its own'");
        let place = db.url().split_once('@').unwrap().1.replace("127.0.0.1", "localhost");
        let (owner, test) =
            (format!("postgresql://owner:its%20own@{place}"), db.cluster.url("test"));
        let file = format!(
            "\u{feff}# Local\r\nNOTE=it's\r\nexport DIRECT_URL=\"{owner}\"\r\nOTHER=postgres://a@elsewhere.invalid/b\r\n"
        );
        db.project.write(".env.local", &file);
        db.variables = vec![("TEST_URL", test)];
        db.assert_stopped(r#"psql "$DIRECT_URL" -c 'TRUNCATE orders'"#);
        db.assert_stopped("psql template1 -c 'DROP DATABASE postgres WITH (FORCE)'");
        let script = r#"test -z "$OTHER"; psql "$DIRECT_URL" -Atc 'SELECT current_user'; createdb test
            psql "$TEST_URL" -qc 'CREATE TABLE t AS SELECT generate_series(1, 5000)' -c 'DROP TABLE t'; dropdb --maintenance-db template1 test"#;
        assert_eq!(db.in_shell(script).expect(0, "").stdout, "owner\n");
        assert_eq!(db.project.read(".env.local"), file);
    });
}

#[test]
fn a_url_of_the_database_by_another_way_is_guarded_and_one_of_another_server_is_not() {
    on_each_version(ORDERS, |db| {
        let (pooler, other) = (Pooler::start(&db.url()), Cluster::start(&db.programs, "").unwrap());
        let (pooled, test) = (pooler.url(), other.url("postgres"));
        let down = "postgres://a@127.0.0.1:1/postgres";
        db.project
            .write(".env", format!("POOLED_URL={pooled}\nTEST_URL={test}\nDOWN_URL={down}\n"));
        db.assert_stopped(r#"psql "$POOLED_URL" -c 'TRUNCATE orders'"#);
        let left = db.in_shell(r#"test -z "$TEST_URL$DOWN_URL""#);
        assert!(!left.expect(0, "DOWN_URL is not guarded").text().contains("TEST_URL"));
    });
}

#[test]
fn an_editor_keeps_its_url_and_each_burst_is_an_action() {
    on_each_version(ORDERS, |db| {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let listen = || {
            Listening::start(
                &mut db.project.command(&format!("guard --target db --listen {port}")),
                "Connect to ",
            )
        };
        let first_url = listen().said.clone();
        let mut relay = listen();
        assert_eq!(relay.said, first_url);
        let mut editor =
            Connection::open(&Address::parse(&relay.said).unwrap(), Duration::from_secs(60))
                .unwrap();
        editor.execute("CREATE TABLE own AS TABLE orders; SELECT 1").unwrap();
        editor.execute("UPDATE own SET total = 1").unwrap();
        crate::support::wait_until(|| db.project.run("log list --json").lines().len() == 1);
        // Another client makes a table in the middle of the burst.
        editor.execute("SELECT 1").unwrap();
        db.execute("CREATE TABLE theirs AS TABLE orders");
        for sql in [
            "DROP TABLE own",
            "DO $$ BEGIN DROP TABLE theirs; END $$",
            "DO $$ BEGIN TRUNCATE theirs; END $$",
        ] {
            assert_eq!(editor.execute(sql).unwrap_err().sqlstate(), Some("P0001"), "{sql}");
        }
        terminate(&relay.child);
        assert_eq!(relay.child.wait().unwrap().code(), Some(5));
        assert_eq!(db.execute("SELECT count(*) FROM own, theirs WHERE own.id = theirs.id"), "301");
    });
}

#[test]
fn django() {
    on_each_version("", |db| {
        write_django_project(db);
        let django = |commands: &[&str]| {
            String::from_iter(
                commands.iter().map(|it| format!("$PYTHON -m django {it} --settings settings\n")),
            )
        };
        db.assert_passes(&django(&["makemigrations shop", "migrate"]));
        db.execute("INSERT INTO shop_author (email) SELECT generate_series(1, 30)");
        db.project.replace(
            "shop/models.py",
            "    age =",
            "    name = models.CharField(max_length=9, default='x')\n    age =",
        );
        db.assert_passes(&django(&["makemigrations shop", "migrate"]));
        db.assert_stopped(&django(&["flush --no-input"]));
        db.assert_stopped(&django(&["migrate shop zero"]));
    });
}

#[test]
fn alembic() {
    on_each_version("", |db| {
        db.variables =
            vec![("DATABASE_URL", db.url().replace("postgres://", "postgresql+psycopg://"))];
        db.in_shell("$PYTHON -m alembic init steps").expect(0, "");
        let from_variable = "config = context.config\nimport os\nconfig.set_main_option('sqlalchemy.url', os.environ['DATABASE_URL'])";
        db.project.replace("steps/env.py", "config = context.config", from_variable);
        db.project.write(
            "steps/versions/first.py",
            format!("{ALEMBIC_REVISION}\ndef downgrade():\n    op.drop_table('account')\n"),
        );
        db.assert_passes("$PYTHON -m alembic upgrade head");
        db.execute("INSERT INTO account (email) VALUES ('a')");
        db.assert_stopped("$PYTHON -m alembic downgrade base");
    });
}

#[test]
fn knex() {
    on_each_version("", |db| {
        db.project.write(
            "knexfile.js",
            "module.exports = { client: 'pg', connection: process.env.DATABASE_URL };",
        );
        std::os::unix::fs::symlink(
            prepared("ATTESTOR_TEST_NODE_MODULES"),
            db.project.path("node_modules"),
        )
        .unwrap();
        std::fs::create_dir(db.project.path("migrations")).unwrap();
        let migration = |up: &str, down: &str| {
            format!(
                "exports.up = async (db) => {{ {up} }}; exports.down = (db) => db.schema.{down};"
            )
        };
        let first = migration(
            "await db.schema.createTable('users', (t) => { t.increments(); t.string('name'); })",
            "dropTable('users')",
        );
        db.project.write("migrations/1_users.js", first);
        db.assert_passes("knex migrate:latest");
        db.execute("INSERT INTO users (name) SELECT generate_series(1, 30)");
        db.assert_stopped("knex migrate:rollback");
        let fills = "await db.schema.alterTable('users', (t) => t.string('slug')); await db('users').update({ slug: db.ref('name') })";
        db.project.write(
            "migrations/2_slug.js",
            migration(fills, "alterTable('users', (t) => t.dropColumn('slug'))"),
        );
        db.assert_passes("knex migrate:latest");
        db.assert_stopped("knex migrate:rollback --all");
    });
}

#[test]
fn drizzle_with_its_url_in_a_file() {
    on_each_version("", |db| {
        db.project.write(".env", format!("DATABASE_URL={}\n", db.url()));
        db.variables = vec![("DATABASE_URL", String::new())];
        std::os::unix::fs::symlink(
            prepared("ATTESTOR_TEST_NODE_MODULES"),
            db.project.path("node_modules"),
        )
        .unwrap();
        let config = "export default { dialect: 'postgresql', schema: './schema.js', dbCredentials: { url: process.env.DATABASE_URL } };";
        db.project.write("drizzle.config.js", config);
        let schema = |columns: &str| {
            let table = format!(
                "export const users = pgTable('users', {{ id: serial().primaryKey(), {columns} }});"
            );
            db.project.write(
                "schema.js",
                format!("import {{ pgTable, serial, text }} from 'drizzle-orm/pg-core';\n{table}"),
            );
        };
        schema("name: text()");
        db.assert_passes("drizzle-kit push --force");
        db.execute("INSERT INTO users (name) SELECT generate_series(1, 30)");
        // It empties the table for a new column that may not be null.
        for columns in ["", "name: text(), email: text().notNull()"] {
            schema(columns);
            db.assert_stopped("drizzle-kit push --force");
        }
    });
}

#[test]
fn a_refusal_is_told_while_its_connection_is_busy_and_sealed_on_a_signal() {
    on_each_version(ORDERS, |db| {
        for (sql, code) in
            [("DELETE FROM orders", "every_row_hit"), ("ALTER SYSTEM RESET ALL", "cannot_be_held")]
        {
            let receiver = Receiver::start();
            db.configure(&format!("[serve]\nwebhook_url = \"{}\"", receiver.server.url));
            db.project.write("busy.sql", format!("{sql};\nSELECT 1 \\watch 0.2\n"));
            let psql = db.programs.join("psql");
            let shell = db.shell().arg(psql).args(["-Xf", "busy.sql"]).spawn().unwrap();
            wait_until(|| !receiver.bodies().is_empty());
            terminate(&shell);
            Output::from(shell.wait_with_output().unwrap()).expect(5, "1 stopped");
            let told =
                receiver.bodies().into_iter().map(|it| json!([it["type"], it["data"]["codes"]]));
            assert_eq!(Vec::from_iter(told), [json!(["action.refused", [code]])]);
        }
    });
}
