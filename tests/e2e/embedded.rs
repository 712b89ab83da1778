//! The engine in Python and Node. The cases are in `tests/embedded`, and `cargo xtask smoke` tries the real archives.

use crate::postgres::{ORDERS, servers};
use crate::support::{Output, Project, prepared, python, repository};
use attestor_pg_wire::{Address, Cluster, Connection};
use serde_json::json;
use std::env::consts::DLL_SUFFIX;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

/// The cases, beside both packages as they are installed, with this build's native modules.
pub static INSTALLED: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("embedded");
    let run = |command: &mut Command| assert!(command.status().unwrap().success());
    let copy =
        |from: &str| run(Command::new("cp").arg("-R").arg(repository().join(from)).arg(&folder));
    fs::remove_dir_all(&folder).ok();
    copy("tests/embedded");
    copy("bindings/engine-python/src/attestor_engine");
    let scope = folder.join("node_modules/@attestor");
    run(Command::new(repository().join("bindings/engine-js/build")).arg(scope.join("engine")));

    let platform =
        Command::new("node").args(["--print", "`${process.platform}-${process.arch}`"]).output();
    let native = scope.join(format!("engine-{}", Output::from(platform.unwrap()).stdout.trim()));
    let built = |name| {
        std::env::current_exe().unwrap().with_file_name(format!("libattestor_{name}{DLL_SUFFIX}"))
    };
    fs::create_dir(&native).unwrap();
    symlink(prepared("ATTESTOR_TEST_NODE_MODULES").join("ai-6"), folder.join("node_modules/ai"))
        .unwrap();
    // Node would follow a symbolic link, and then not know the file by its ending.
    fs::hard_link(built("node"), native.join("attestor.node")).unwrap();
    symlink(built("python"), folder.join("attestor_engine/_native.abi3.so")).unwrap();
    folder
});

fn with_plugins(project: Project) -> Project {
    let pin = project.install("unruly-connector");
    let check = fs::read(repository().join("host/attestor/components/check-cost.wasm")).unwrap();
    project.write("cost.wasm", &check);
    let plugins = format!(
        r#"[targets.unruly]
connector = "../unruly-connector.wasm"
{pin}
url_env = "ORDERS_URL"
limits = {{ fuel = 9_000_000_000_000_000, time = "2s" }}
[targets.shop]
[checks.cost]
path = "../cost.wasm"
sha256 = "{}"
with.limit_cents = 100
[[rules]]
target = "shop"
verb = "create_order"
checks = ["cost"]
"#,
        attestor_sandbox::sha256_hex(check)
    );
    project.write("plugins.toml", plugins);
    project
}

fn run_python(project: &Project, arguments: &[&str]) -> Output {
    let path = std::env::join_paths([INSTALLED.clone(), prepared("ATTESTOR_TEST_PYTHONPATH")]);
    project
        .program(python())
        .args(arguments)
        .env("PYTHONPATH", path.unwrap())
        .output()
        .unwrap()
        .into()
}

fn run_node(project: &Project, script: &str) -> Output {
    project.node().arg(INSTALLED.join(script)).output().unwrap().into()
}

#[track_caller]
fn assert_passes(output: &Output, last_words: &str) {
    assert!(output.status == 0 && output.text().contains(last_words), "{}", output.text());
}

fn python_cases(project: Project, module: &str) {
    assert_passes(&run_python(&with_plugins(project), &["-m", "unittest", module]), "\nOK\n");
}

fn node_cases(project: Project, name: &str) {
    assert_passes(&run_node(&with_plugins(project), &format!("{name}.test.mjs")), "fail 0");
}

#[test]
fn python_tools() {
    python_cases(Project::empty(), "test_tools");
}

#[test]
fn python_threads_and_forks() {
    python_cases(Project::empty(), "test_processes");
}

#[test]
fn python_frameworks() {
    python_cases(Project::empty(), "test_agents");
}

#[test]
fn node_tools() {
    node_cases(Project::empty(), "tools");
}

#[test]
fn the_ai_sdk() {
    node_cases(Project::empty(), "agents");
}

#[test]
fn guarded_scopes() {
    let cluster = Cluster::start(&servers().pop().unwrap(), "").unwrap();
    let url = cluster.url("postgres");
    let connection = Connection::open(&Address::parse(&url).unwrap(), Duration::from_secs(120));
    connection.unwrap().execute(ORDERS).unwrap();
    let project = || {
        Project::new("[targets.db]\nconnector = \"postgres\"\nurl_env = \"DATABASE_URL\"")
            .with_variable("DATABASE_URL", &url)
    };
    project().run("pg init --target db --apply").expect(0, "This has been run");
    python_cases(project(), "test_postgres");
    node_cases(project(), "postgres");
}

#[test]
fn python_node_and_the_command_line_share_one_ledger() {
    let project = Project::empty();
    project.check(&json!({"verb": "add_note", "target": "notes"}));
    let python = || run_python(&project, &["-m", "first_use"]);
    python().expect(0, "\n3 3\n");
    run_node(&project, "first-use.mjs").expect(0, "5 5\n");
    python().expect(0, "\n7 7\n");
    assert_eq!(project.run("log list --verdict MISMATCH --json").lines().len(), 3);
    project.assert_verifies_and_replays();
}
