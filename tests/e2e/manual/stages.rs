//! What a page's commands need. Where the page has a configuration, that is the one they get.

use super::Page;
use crate::postgres::servers;
use crate::service::Served;
use crate::support::{Orders, Output, Project, VERIFIED, python, repository, update};
use attestor_pg_wire::{Address, Cluster, Connection};
use serde_json::json;
use std::any::Any;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

const DATABASE: &str = "[targets.db]\nconnector = \"postgres\"\nurl_env = \"DATABASE_URL\"\n";
const THREE_ORDERS: &str = "CREATE TABLE orders (id int PRIMARY KEY, status text);
    INSERT INTO orders VALUES (42, 'paid'), (43, 'paid'), (44, 'paid')";
const NOTES: &str = "[targets.notes]\n";

/// For an MCP server that is installed apart. The proxy's own tests run real ones.
const SERVER: &str = "#!/bin/sh\necho \"the server got $*\" >&2\n";

/// In the order in which they must go.
pub struct Stage {
    pub(super) _service: Option<Served>,
    pub(super) project: Project,
    /// Whatever else must keep running.
    pub(super) _servers: Box<dyn Any>,
    /// The addresses that the page gives, each with the one that stands in for it.
    pub(super) addresses: Vec<(&'static str, String)>,
    /// The files that the page has its reader save, each once its folder is there.
    pub(super) unsaved: Vec<(&'static str, String)>,
    pub(super) variables: Vec<(OsString, OsString)>,
    pub(super) folder: PathBuf,
}

impl Stage {
    pub(super) fn of(project: Project) -> Self {
        let (addresses, unsaved, variables) = Default::default();
        let folder = project.path("");
        Self {
            _service: None,
            project,
            _servers: Box::new(()),
            addresses,
            unsaved,
            variables,
            folder,
        }
    }

    /// In the folder that the last command ended in, with the project's programs, `attestor` and Postgres's first on `PATH`.
    pub fn run(&mut self, command: &str) -> Output {
        let project = &self.project;
        self.unsaved.retain(|(name, text)| fs::write(project.path(name), text).is_err());
        let own = [
            project.path(""),
            Path::new(env!("CARGO_BIN_EXE_attestor")).parent().unwrap().to_owned(),
            postgres(),
        ];
        let given = self.variables.iter().rfind(|(name, _)| name == "PATH").map(|it| it.1.clone());
        let inherited = given.or_else(|| std::env::var_os("PATH")).unwrap();
        let path = std::env::join_paths(own.into_iter().chain(std::env::split_paths(&inherited)));
        let command = self
            .addresses
            .iter()
            .fold(command.to_owned(), |text, (from, to)| text.replace(from, to));
        let (mut shell, last) = (project.program("sh"), project.path("../last-folder"));
        shell.arg("-c").arg(format!("trap 'pwd > \"$0\"' EXIT\n{command}")).arg(&last);
        shell.envs(self.variables.clone()).env("PATH", path.unwrap());
        let output = shell.current_dir(&self.folder).stdin(Stdio::null()).output().unwrap();
        self.folder = fs::read_to_string(last).unwrap().trim_end().into();
        output.into()
    }
}

pub(super) fn postgres() -> PathBuf {
    servers().remove(0)
}

fn install(project: &Project, name: &str, script: &str) {
    project.write(name, script);
    fs::set_permissions(project.path(name), fs::Permissions::from_mode(0o755)).unwrap();
}

/// A server with those settings, after that SQL.
fn cluster_with(settings: &str, sql: &str) -> Cluster {
    let cluster = Cluster::start(&postgres(), settings).unwrap();
    let address = Address::parse(&cluster.url("postgres")).unwrap();
    Connection::open(&address, Duration::from_secs(120)).unwrap().execute(sql).unwrap();
    cluster
}

pub fn empty(_: &Page) -> Stage {
    Stage::of(Project::empty())
}

pub fn guard(_: &Page) -> Stage {
    let orders =
        "CREATE TABLE orders AS SELECT id, 'paid' AS status FROM generate_series(1, 301) id";
    let cluster = cluster_with("wal_level = replica", orders);
    let project = Project::empty().with_variable("DATABASE_URL", &cluster.url("postgres"));
    Stage { _servers: Box::new(cluster), ..Stage::of(project) }
}

pub fn undo(_: &Page) -> Stage {
    let cluster = cluster_with("", THREE_ORDERS);
    let project = Project::new(DATABASE).with_variable("DATABASE_URL", &cluster.url("postgres"));
    project.run("pg init --target db --apply").expect(0, "This has been run");
    Stage { _servers: Box::new(cluster), ..Stage::of(project) }
}

pub fn readme(page: &Page) -> Stage {
    let (orders, cluster) = (Orders::start(), cluster_with("", THREE_ORDERS));
    let (api, database) = (&orders.server.url, cluster.url("postgres"));
    orders.set(42, "shipped");

    let project = Project::new(&format!(
        r#"{}{DATABASE}
[targets.github]
connector = "github"
url = "{api}"
token_env = "ATTESTOR_GITHUB_TOKEN"

[[requirements]]
id = "shipping"
text = "What is reported as shipped is shipped."
"#,
        page.blocks("toml")[0]
    ))
    .with_variable("ORDERS_TOKEN", "the-orders-token")
    .with_variable("ATTESTOR_GITHUB_TOKEN", "the-github-token")
    .with_variable("DATABASE_URL", &database);
    project.replace("attestor.toml", "http://127.0.0.1:8080", api);
    project.replace("attestor.toml", "[rules.with]", "verifies = [\"shipping\"]\n[rules.with]");

    install(&project, "github-mcp-server", SERVER);
    let sql = "UPDATE orders SET status = 'closed' WHERE id > 42";
    let migration = format!(
        "#!{}\nimport subprocess\nsubprocess.run(['psql', '-Xc', {sql:?}], check=True)\n",
        python()
    );
    install(&project, "migrate.py", &migration);
    project.write("claim.json", r#"{"changes": {"orders": {"update": 2}}}"#);
    Stage { _servers: Box::new((orders, cluster)), ..Stage::of(project) }
}

/// A folder's ledger with one deed that is about to be moved, and a second folder with none yet.
pub fn deployment(page: &Page) -> Stage {
    let (cluster, project) = (Cluster::start(&postgres(), "").unwrap(), Project::new(NOTES));
    project.check(&json!({"verb": "add_note", "target": "notes"}));
    let key_file = fs::read_dir(project.key_folder()).unwrap().next().unwrap().unwrap().path();
    let project = project
        .with_variable("LEDGER_URL", &cluster.url("postgres"))
        .with_variable("LEDGER_KEY", &fs::read_to_string(key_file).unwrap())
        .with_variable("BILLING_KEY", &"07".repeat(32));
    fs::create_dir(project.path("billing")).unwrap();
    project.write("attestor.toml", page.blocks("toml")[0]);
    project.write("billing/attestor.toml", page.blocks("toml")[1]);
    Stage { _servers: Box::new(cluster), ..Stage::of(project) }
}

/// With one passed outcome.
pub fn packages(page: &Page) -> Stage {
    let (orders, project) = (Orders::start(), Project::new(page.blocks("toml")[0]));
    project.replace("attestor.toml", "https://orders.example/api", &orders.server.url);
    assert_eq!(project.gist(&update(1, "shipped", "success")), VERIFIED);
    Stage { _servers: Box::new(orders), ..Stage::of(project) }
}

/// With a deed that the check would object to.
pub fn plugins(_: &Page) -> Stage {
    let project = Project::new(
        "[targets.orders]\n[[rules]]\nid = \"create-order\"\ntarget = \"orders\"\nverb = \"*\"\n",
    );
    let check = repository().join("host/attestor/components/check-cost.wasm");
    fs::copy(check, project.path("check-cost.wasm")).unwrap();
    project.check(&json!({
        "verb": "create_order", "target": "orders",
        "arguments": {"cost_cents": 400_000}, "report": {"outcome": "success"},
    }));
    Stage::of(project)
}

pub fn suggest(_: &Page) -> Stage {
    let project = Project::empty();
    fs::copy(repository().join("tests/targets/tasks.yaml"), project.path("api.yaml")).unwrap();
    Stage::of(project)
}

pub fn proxy(_: &Page) -> Stage {
    let cluster = Cluster::start(&postgres(), "").unwrap();
    let project = Project::new(DATABASE).with_variable("DATABASE_URL", &cluster.url("postgres"));
    // The real one would go to a registry.
    install(&project, "npx", SERVER);
    Stage { _servers: Box::new(cluster), ..Stage::of(project) }
}

pub fn service(_: &Page) -> Stage {
    let project = Project::new(NOTES);
    let service = Served::start(&project);
    let addresses = vec![("localhost:8780", service.url.clone())];
    Stage { _service: Some(service), addresses, ..Stage::of(project) }
}
