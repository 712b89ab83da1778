//! Ordinary DDL, by hand and by the tools that people migrate with.

use super::{Db, ORDERS, PROVEN, assert_cases, on_each_version, result};
use crate::support::{Output, VERIFIED, gap, gist, prepared, python};

const OTHER_SHAPE: &str = "UNVERIFIABLE L2 REPORTED_EFFECT schema_not_confirmed";
const NOTHING: &str = "VERIFIED L2 NO_EFFECT";

/// Each can be read back once it has run, and is not there before.
const READ_BACK: &[&str] = &[
    "CREATE INDEX ON orders (status)",
    "CREATE UNIQUE INDEX CONCURRENTLY by_total ON orders (total DESC, id) WHERE status = 'paid'",
    "CREATE INDEX CONCURRENTLY ON docs USING gin (j)",
    "ALTER TABLE docs ALTER a SET DEFAULT '{}'",
    "ALTER TABLE docs ADD FOREIGN KEY (id) REFERENCES orders",
    "CREATE VIEW paid AS SELECT id FROM orders",
    "CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NEW; END $$",
    "CREATE TRIGGER stamp BEFORE UPDATE ON docs FOR EACH ROW EXECUTE FUNCTION stamp()",
    "CREATE TYPE mood AS ENUM ('sad', 'it''s ok')",
    "ALTER TYPE mood ADD VALUE 'glad' AFTER 'sad'",
    "ALTER TYPE mood RENAME VALUE 'sad' TO 'low'",
    "COMMENT ON TABLE orders IS 'What was bought'",
    "COMMENT ON COLUMN public.orders.total IS 'In cents'",
    "COMMENT ON FUNCTION stamp() IS 'Does nothing'",
    "GRANT SELECT, UPDATE (status) ON orders TO clerk",
    "GRANT ALL ON docs TO clerk WITH GRANT OPTION",
    "GRANT INSERT ON ALL TABLES IN SCHEMA public TO PUBLIC",
    "GRANT CREATE ON SCHEMA public TO clerk",
    "REVOKE EXECUTE ON FUNCTION stamp() FROM PUBLIC",
    "REVOKE ALL ON docs FROM clerk",
    "GRANT pg_monitor TO clerk",
    "COMMENT ON TABLE orders IS NULL",
    "DROP INDEX CONCURRENTLY by_total",
    "DROP TRIGGER stamp ON docs",
    "DROP FUNCTION stamp()",
    "DROP TYPE mood",
];

const MORE: &str = "CREATE ROLE clerk; CREATE TABLE docs (id int PRIMARY KEY, j jsonb, a int[]); INSERT INTO docs VALUES (1, '{}', '{1}');";

#[test]
fn ordinary_ddl_is_verified_behind_the_relay_and_by_read_back() {
    on_each_version(&[ORDERS, MORE].concat(), |db| {
        let mut wrong = Vec::new();
        for sql in READ_BACK {
            let found = [db.checked(sql), db.gist(sql), db.checked(sql)];
            let is_right = !found[0].starts_with("VERIFIED") && found[1..] == [PROVEN, VERIFIED];
            wrong.extend((!is_right).then(|| format!("{sql}: {found:?}")));
        }
        assert!(wrong.is_empty(), "{wrong:#?}");

        let unread = "ALTER TABLE docs ENABLE ROW LEVEL SECURITY";
        let cases = [
            "UPDATE docs SET j['k'] = '1', a[1] = 5, j['l']['m'] = '2' WHERE id = 1",
            "CREATE OR REPLACE VIEW paid AS SELECT id, total FROM orders WHERE status IN ('paid', 'sent')",
            "CREATE OR REPLACE FUNCTION twice(n int) RETURNS int LANGUAGE sql RETURN n * 2",
            "CREATE SEQUENCE s AS integer START WITH 5 NO MAXVALUE; ALTER SEQUENCE s OWNED BY docs.id",
            "ALTER TABLE orders ALTER total SET DEFAULT -1, ADD CHECK (total >= 0) NOT VALID, ALTER status SET STATISTICS 9",
            "CREATE POLICY own ON docs USING (id = 1); CREATE DOMAIN cents AS int CHECK (VALUE > 0)",
            "CREATE TABLE a (id int); INSERT INTO a VALUES (1); CREATE INDEX ON a (id); GRANT SELECT ON a TO clerk",
            "BEGIN; REVOKE ALL ON a FROM clerk; GRANT UPDATE ON a TO clerk; ALTER INDEX a_id_idx RENAME TO by_id; COMMIT",
            "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO clerk; CREATE EXTENSION IF NOT EXISTS citext",
            unread,
        ];
        assert_cases(db, &cases.map(|sql| (sql, "", PROVEN)));
        assert_eq!(db.checked(unread), gap("footprint_unknown"));

        let unchecked = db.sql("/* why */ CREATE   ROLE\nauditor", "");
        assert!(
            unchecked["summary"].as_str().unwrap().ends_with("(in `CREATE ROLE auditor`)."),
            "{unchecked}"
        );
        // Without the right to, Postgres only warns.
        let in_vain = db.gist("SET ROLE clerk; GRANT DELETE ON orders TO PUBLIC");
        assert_eq!(in_vain, "MISMATCH L2 STATE_CHANGED missing_change");
    });
}

#[test]
fn if_not_exists_does_not_pass_for_something_else_of_that_name() {
    let schema = "CREATE TABLE t (a int PRIMARY KEY, b int, c varchar(9) NOT NULL DEFAULT 'x'); CREATE INDEX ix ON t (a); CREATE INDEX spare ON t (a);
        CREATE INDEX low ON t (lower(c)); CREATE SEQUENCE s; CREATE MATERIALIZED VIEW m AS SELECT a FROM t; INSERT INTO t VALUES (1), (2);";
    on_each_version(schema, |db| {
        assert!(db.connect().execute("CREATE UNIQUE INDEX CONCURRENTLY broken ON t (c)").is_err());
        let other = "CREATE INDEX IF NOT EXISTS ix ON t (b)";
        let with_change = "UNVERIFIABLE L2 STATE_CHANGED schema_not_confirmed";
        assert_cases(
            db,
            &[
                ("CREATE INDEX IF NOT EXISTS ix ON t (a)", "", NOTHING),
                ("CREATE INDEX IF NOT EXISTS low ON t (lower(c))", "", NOTHING),
                (
                    "CREATE TABLE IF NOT EXISTS t (a int PRIMARY KEY, b int, c varchar(9) NOT NULL DEFAULT 'x')",
                    "",
                    NOTHING,
                ),
                (other, "", OTHER_SHAPE),
                (&format!("{other}; DROP INDEX spare"), "", with_change),
                ("CREATE INDEX IF NOT EXISTS ix ON t (a) WHERE b > 0", "", OTHER_SHAPE),
                ("CREATE INDEX IF NOT EXISTS low ON t (upper(c))", "", OTHER_SHAPE),
                ("CREATE UNIQUE INDEX IF NOT EXISTS broken ON t (c)", "", OTHER_SHAPE),
                ("CREATE TABLE IF NOT EXISTS t (a int, b int UNIQUE)", "", OTHER_SHAPE),
                ("CREATE TABLE IF NOT EXISTS t AS SELECT 1 z", "", OTHER_SHAPE),
                ("ALTER TABLE t ADD IF NOT EXISTS b int NOT NULL", "", OTHER_SHAPE),
                ("ALTER TABLE t ADD IF NOT EXISTS c varchar(9) DEFAULT 'y'", "", OTHER_SHAPE),
                ("CREATE SEQUENCE IF NOT EXISTS s START 100", "", OTHER_SHAPE),
                ("CREATE MATERIALIZED VIEW IF NOT EXISTS m AS SELECT b FROM t", "", OTHER_SHAPE),
                ("CREATE INDEX IF NOT EXISTS new ON t (b) WHERE b IN (1, -2)", "", PROVEN),
            ],
        );
        assert_eq!(db.checked(other), gap("schema_not_confirmed"));
    });
}

impl Db {
    fn python(&self, is_relayed: bool, arguments: &str) -> std::process::Child {
        let mut command =
            if is_relayed { self.command("run", "") } else { self.project.program("env") };
        let path = format!("{}:.", prepared("ATTESTOR_TEST_PYTHONPATH").display());
        command.env("PYTHONPATH", path).envs(self.variables.clone());
        command.arg("--").arg(python()).args(arguments.split(' ')).spawn().unwrap()
    }

    fn assert_python_is_proven(&self, arguments: &str) {
        let result = result(self.python(true, arguments));
        assert_eq!(gist(&result), PROVEN, "{result:#}");
    }
}

const DJANGO_MODELS: &str = r#"
from django.db import models

class Author(models.Model):
    email = models.EmailField(unique=True)
    age = models.PositiveIntegerField(null=True, db_comment="In years")

class Book(models.Model):
    title = models.CharField(max_length=80, db_index=True)
    price = models.DecimalField(max_digits=6, decimal_places=2, db_default=0)
    author = models.ForeignKey(Author, on_delete=models.CASCADE)
    readers = models.ManyToManyField(Author, related_name="read")
"#;

pub(super) fn write_django_project(db: &Db) {
    let settings = "INSTALLED_APPS = ['django.contrib.contenttypes', 'django.contrib.auth', 'shop']\n\
            DEFAULT_AUTO_FIELD = 'django.db.models.BigAutoField'\n\
            DATABASES = {'default': {'ENGINE': 'django.db.backends.postgresql', 'NAME': 'postgres'}}";
    db.project.write("settings.py", settings);
    std::fs::create_dir(db.project.path("shop")).unwrap();
    db.project.write("shop/__init__.py", "");
    db.project.write("shop/models.py", DJANGO_MODELS);
}

#[test]
fn the_first_migration_of_django() {
    on_each_version("", |db| {
        write_django_project(db);
        let drafted = db.python(true, "-m django makemigrations shop --settings settings");
        assert_eq!(gist(&result(drafted)), NOTHING);
        db.assert_python_is_proven("-m django migrate shop --settings settings");
        db.assert_python_is_proven("-m django migrate --settings settings");
        assert_eq!(db.execute("SELECT count(*) > 0 FROM auth_permission"), "t");
    });
}

pub const ALEMBIC_REVISION: &str = r#"
import sqlalchemy as sa
from alembic import op

revision, down_revision = "first", None

def upgrade():
    op.create_table(
        "account",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("email", sa.String(80), nullable=False, unique=True, comment="To log in"),
        sa.Column("plan", sa.Enum("free", "paid", name="plan"), server_default="free"),
        sa.Column("made", sa.DateTime(timezone=True), server_default=sa.func.now()),
        sa.Column("parent", sa.Integer, sa.ForeignKey("account.id")),
    )
    op.create_index("ix_account_made", "account", ["made"])
"#;

#[test]
fn the_first_migration_of_alembic() {
    on_each_version("", |db| {
        db.variables =
            vec![("DATABASE_URL", db.url().replace("postgres://", "postgresql+psycopg://"))];
        Output::from(db.python(false, "-m alembic init steps").wait_with_output().unwrap())
            .expect(0, "");
        let from_variable = "config = context.config\nimport os\nconfig.set_main_option('sqlalchemy.url', os.environ['DATABASE_URL'])";
        db.project.replace("steps/env.py", "config = context.config", from_variable);
        db.project.write("steps/versions/first.py", ALEMBIC_REVISION);
        db.assert_python_is_proven("-m alembic upgrade head");
        assert_eq!(db.execute("TABLE alembic_version"), "first");
    });
}
