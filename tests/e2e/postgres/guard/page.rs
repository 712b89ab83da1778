//! The page for the person on call, in Chromium, on a real database. The cases are in `tests/service/page/on-call.cjs`.

use crate::postgres::{ORDERS, on_each_version};
use crate::service::Served;
use crate::support::{Output, prepared, python, repository};

const TRIGGER: &str = "CREATE FUNCTION spread() RETURNS trigger LANGUAGE plpgsql AS
      'BEGIN UPDATE orders SET status = ''=1+1'' WHERE id <> NEW.id; RETURN NULL; END';
    CREATE TRIGGER spread AFTER UPDATE OF total ON orders FOR EACH ROW EXECUTE FUNCTION spread();";

const TOKENS: [(&str, &str); 4] = [
    ("operator", r#""submit", "read", "evidence", "approve""#),
    ("auditor", r#""read""#),
    ("approver", r#""approve""#),
    ("agent", r#""submit""#),
];

#[test]
fn a_person_asks_approves_retries_and_reads_every_row_in_the_page() {
    on_each_version(&[ORDERS, TRIGGER].concat(), |db| {
        let table = |(name, rights)| {
            format!("[serve.tokens.{name}]\ntoken_env = \"{name}\"\nrights = [{rights}]\n")
        };
        db.configure(&format!("guard = \"ask\"\n{}", TOKENS.map(table).concat()));
        let secrets = TOKENS.map(|(name, _)| (name, format!("the-token-of-{name}")));
        let served =
            Served::run(db.project.command("serve --json --listen 127.0.0.1:0").envs(secrets));
        let mut node = db.project.node();
        node.env("ATTESTOR_TEST_CHROMIUM", prepared("ATTESTOR_TEST_CHROMIUM"));
        node.env("PYTHON", python());
        node.envs(
            std::env::var_os("ATTESTOR_SCREENSHOTS").map(|folder| ("ATTESTOR_SCREENSHOTS", folder)),
        );
        node.arg(repository().join("tests/service/page/run.cjs")).arg(&served.url);
        node.args([
            "--token",
            "the-token-of-operator",
            "--attestor",
            env!("CARGO_BIN_EXE_attestor"),
        ]);
        Output::from(node.output().unwrap()).expect(0, "ok: ");
    });
}
