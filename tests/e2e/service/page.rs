//! The web page, in Chromium. The cases are in `tests/service/page/`.

use super::Served;
use crate::support::{Orders, Output, Project, orders_config, prepared, repository, update, with};

const OPERATOR_TOKEN: &str = "a-token-with-every-right";
const AUDITOR_TOKEN: &str = "a-token-that-only-reads";

const SETTINGS: &str = r#"
[targets.notes]

[serve.tokens.operator]
token_env = "OPERATOR_TOKEN"
rights = ["submit", "read", "evidence"]

[serve.tokens.auditor]
token_env = "AUDITOR_TOKEN"
rights = ["read"]
"#;

#[test]
fn the_page_shows_actions_and_passes_only_proofs_that_hold() {
    let orders = Orders::start();
    let project = Project::new(&(orders_config(&orders.server.url, "", "") + SETTINGS))
        .with_variable("OPERATOR_TOKEN", OPERATOR_TOKEN)
        .with_variable("AUDITOR_TOKEN", AUDITOR_TOKEN);
    orders.set(3, "paid");
    project.check(&with(update(3, "shipped", "unknown"), "id", "late"));
    orders.set(3, "shipped");
    project.run("amend").expect(0, "amending deed 0");

    let served = Served::start(&project);
    let mut node = project.node();
    node.env("ATTESTOR_TEST_CHROMIUM", prepared("ATTESTOR_TEST_CHROMIUM"));
    node.arg(repository().join("tests/service/page/run.cjs")).arg(&served.url);
    node.args(["--token", OPERATOR_TOKEN, "--public-token", AUDITOR_TOKEN]);
    Output::from(node.output().unwrap()).expect(0, "ok: ");
}
