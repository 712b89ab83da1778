//! What each release stored still opens. `tests/released/` has an archive of each one's working folder.
//!
//! `ATTESTOR_KEEP_RELEASE=1` makes this version's. Those of earlier releases are never made again.

use crate::postgres::servers;
use crate::support::{
    Orders, Output, Project, Reply, Server, VERIFIED, orders_config, repository, update, with,
};
use attestor::Action;
use attestor_pg_wire::Cluster;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

/// The archives' ledgers were begun with the first, and handed over to the second.
const KEYS: [&str; 2] = [
    "0101010101010101010101010101010101010101010101010101010101010101",
    "0202020202020202020202020202020202020202020202020202020202020202",
];

fn tickets() -> Server {
    Server::start(|_, _| Reply::new(200, json!({"data": {"ticket": {"state": "CLOSED"}}})))
}

fn close(id: &str) -> Value {
    json!({"id": id, "verb": "close_ticket", "target": "tickets", "arguments": {"id": 1}, "report": {"outcome": "success"}})
}

fn tar(project: &Project, mode: &str, archive: &Path, files: &[&str]) {
    Output::from(project.program("tar").arg(mode).arg(archive).args(files).output().unwrap())
        .expect(0, "");
}

/// A ledger with each kind of leaf and of evidence, its export, a package, and a stranger's connector.
fn keep(archive: &Path) {
    let (orders, tickets) = (Orders::start(), tickets());
    let cluster = Cluster::start(&servers()[0], "").unwrap();
    let project = Project::empty()
        .with_variable("KEY", KEYS[0])
        .with_variable("NEW_KEY", KEYS[1])
        .with_variable("TICKETS_URL", &tickets.url)
        .with_variable("DATABASE_URL", &cluster.url("postgres"));
    let pin = project.install("graphql-tickets");
    let config = format!(
        r#"revision = "r1"
approvers = ["compliance"]
ledger.key_env = "KEY"
[[requirements]]
id = "closing"
text = "A ticket that is reported as closed is closed."
[[requirements]]
id = "shipping"
text = "An order that is reported as shipped is shipped."
[targets.db]
connector = "postgres"
url_env = "DATABASE_URL"
[targets.tickets]
connector = "graphql-tickets.wasm"
{pin}
url_env = "TICKETS_URL"
graphql = "/graphql"
[[rules]]
id = "close"
target = "tickets"
verb = "close_ticket"
verifies = ["closing"]
"#
    );
    let rule = "with.attempts = 1\nverifies = [\"shipping\"]";
    project.write("attestor.toml", config + &orders_config(&orders.server.url, "", rule));
    project.check(&with(update(1, "shipped", "success"), "verb", "outside_the_package"));
    project.run("log prune --before 2999-01-01").expect(0, "evidence of 1 deed");
    project.write("first-key", project.run("key").stdout);
    project.run("key rotate --new-key-env NEW_KEY").expect(0, "");
    let project = project.with_variable("KEY", KEYS[1]);

    orders.set(2, "shipped");
    orders.set(3, Orders::BROKEN);
    project.check_all(&[
        update(2, "shipped", "success"),
        update(3, "shipped", "success"),
        close("passed"),
    ]);
    project.check(&with(close("excused"), "arguments", json!({})));
    orders.set(3, "shipped");
    assert_eq!(project.run("amend --json").gists(), [VERIFIED]);
    project.run("pg init --target db --apply").expect(0, "");
    let sql = "CREATE TABLE notes (id int PRIMARY KEY); INSERT INTO notes VALUES (1)";
    project.feed("sql --target db -f -", sql).expect(0, "Proven");
    let empty_notes = |id: &str| {
        project.feed(&format!("sql --target db --guard=ask --id {id} -f -"), "TRUNCATE notes")
    };
    project
        .feed("sql --target db --guard=refuse --id edit -f -", "UPDATE notes SET id = 2")
        .expect(0, "Proven");
    project.run("undo edit --apply").expect(0, "Proven");
    empty_notes("asked").expect(5, "approve asked");
    project.at_terminal("approve asked --by Ann", "y\n").expect(0, "Approved");
    empty_notes("approved").expect(0, "TRUNCATE");

    project.run("affirm --all --by reviewer").expect(0, "");
    project.run("waive excused --by compliance --reason known --expires 1d").expect(0, "excuses 1");
    project
        .write("built.json", &project.run("package build --out audit --json").expect(0, "").stdout);
    project.run("log export export").expect(0, "");
    project.write("listed.jsonl", project.run("log list --all --json").stdout);
    let config = attestor::Config::load(&project.path("attestor.toml")).unwrap();
    let config = config.with_variable("KEY", KEYS[1]).with_variable("TICKETS_URL", &tickets.url);
    let open = Action::parse(&with(close("open"), "report", Value::Null).to_string()).unwrap();
    drop(attestor::Attestor::open(config).unwrap().begin(open, Duration::ZERO).unwrap());
    tar(&project, "-cJf", archive, &["--owner=0", "--group=0", "."]);
}

fn assert_opens_whole(archive: &Path) {
    let tickets = tickets();
    let project =
        Project::empty().with_variable("KEY", KEYS[1]).with_variable("TICKETS_URL", &tickets.url);
    tar(&project, "-xf", archive, &[]);
    for log in ["", " export"] {
        project.run(&format!("log verify{log} --key first-key")).expect(0, "signed by the key");
    }
    let listed = project.run("log list --all --json").lines();
    assert_eq!(listed.len(), project.read("listed.jsonl").lines().count());
    for (then, now) in project.read("listed.jsonl").lines().zip(listed) {
        let then: Value = serde_json::from_str(then).unwrap();
        assert!(
            then.as_object().unwrap().iter().all(|(key, it)| now[key] == *it),
            "{then} is now {now}"
        );
    }
    let replayed = project.run("replay --all --json").lines();
    assert!(
        replayed.len() > 5 && replayed.iter().all(|it| it["replayed"] != it["pruned"]),
        "{replayed:?}"
    );

    let built: Value = serde_json::from_str(&project.read("built.json")).unwrap();
    let [package, bundle] =
        [&built["package"], &built["bundles"][0]].map(|it| it.as_str().unwrap());
    let means = format!(
        "--key first-key --case case --log export --config attestor.toml --bundle {bundle}"
    );
    let checks =
        project.run(&format!("package verify {package} --json {means}")).json()["checks"].take();
    assert!(checks.as_array().unwrap().iter().all(|it| it["status"] == "passed"), "{checks}");

    // Nothing has upgraded the ledger so far.
    let webhook = format!("\n[serve]\nwebhook_url = \"{}\"\n", tickets.url);
    project.write("hooked.toml", "ledger.key_env = \"KEY\"".to_owned() + &webhook);
    project.run("doctor --config hooked.toml").expect(0, "");

    assert_eq!(project.gist(&close("new")), VERIFIED);
    project.run("log show open").expect(0, "attempt_abandoned");
    project.run("log verify --key first-key --since export").expect(0, "only grown");

    assert_components_are_listed(&project);
}

/// A later release knows this one's core and connectors by that list alone.
fn assert_components_are_listed(project: &Project) {
    let list = repository().join("host/attestor/components/released");
    let list = std::fs::read_to_string(list).unwrap();
    let export = project.read("export/deeds.jsonl");
    let deeds = export.lines().map(|it| serde_json::from_str::<Value>(it).unwrap());
    let mut seen = BTreeSet::new();
    for deed in deeds.filter(|it| it["target"] == "orders" || it["target"] == "db") {
        let components = deed["digests"]["components"].as_array().unwrap().iter();
        let components = components.map(|it| (it["name"].as_str().unwrap(), &it["digest"]));
        for (name, digest) in components.chain([("core", &deed["digests"]["core"])]) {
            let line = format!("{}  {name}.wasm", digest.as_str().unwrap());
            assert!(
                list.lines().any(|it| it == line),
                "the list of released components lacks {line}"
            );
            seen.insert(name.to_owned());
        }
    }
    assert_eq!(Vec::from_iter(seen), ["core", "postgres", "rest"]);
}

#[test]
fn what_each_release_stored_opens_verifies_replays_and_loads() {
    let folder = repository().join("tests/released");
    if std::env::var_os("ATTESTOR_KEEP_RELEASE").is_some() {
        keep(&folder.join(concat!(env!("CARGO_PKG_VERSION"), ".tar.xz")));
    }
    let archives: Vec<_> = folder.read_dir().unwrap().map(|it| it.unwrap().path()).collect();
    assert!(!archives.is_empty());
    archives.iter().for_each(|archive| assert_opens_whole(archive));
}
