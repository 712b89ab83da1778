//! Crashes, failing disks, a wrong clock, and long load.

mod clock;
mod disk;
mod kills;
mod power;
mod soak;

use crate::postgres::servers;
use crate::support::{Output, Project, repository};
use attestor_pg_wire::{Address, Cluster, Connection};
use serde_json::{Value, json};
use std::path::PathBuf;
use std::time::Duration;

const NOTES: &str = "[targets.notes]\n";
const DB: &str = "[targets.db]\nconnector = \"postgres\"\nurl_env = \"DATABASE_URL\"\n";

fn note(id: &str) -> Value {
    json!({"id": id, "verb": "add_note", "target": "notes", "report": {"outcome": "success"}})
}

/// Builds `tests/faults/NAME.c` in the project, for `LD_PRELOAD`.
fn preloaded(project: &Project, name: &str) -> PathBuf {
    let library = project.path(&format!("{name}.so"));
    if !library.exists() {
        let mut compiler = project.program("cc");
        compiler.args(["-shared", "-fPIC", "-o"]).arg(&library);
        compiler.arg(repository().join(format!("tests/faults/{name}.c")));
        Output::from(compiler.output().unwrap()).expect(0, "");
    }
    library
}

fn connect(url: &str) -> Connection {
    Connection::open(&Address::parse(url).unwrap(), Duration::from_secs(120)).unwrap()
}

/// A prepared database with the table `counts`, of rows 0 to 99, and the empty `marks`.
fn database() -> Cluster {
    let cluster = Cluster::start(&servers().pop().unwrap(), "").unwrap();
    let url = cluster.url("postgres");
    let schema = "CREATE TABLE counts (id int PRIMARY KEY, n int); INSERT INTO counts SELECT generate_series(0, 99), 0;
        CREATE TABLE marks (id serial PRIMARY KEY, label text)";
    connect(&url).execute(schema).unwrap();
    Project::new(DB)
        .with_variable("DATABASE_URL", &url)
        .run("pg init --target db --apply")
        .expect(0, "been run");
    cluster
}
