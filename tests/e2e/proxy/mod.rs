//! `attestor proxy`.

mod http;
mod official;
mod stdio;

use crate::support::{Project, prepared, repository};
use serde_json::Value;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

fn script(name: &str) -> PathBuf {
    repository().join("tests/mcp").join(name)
}

fn node(project: &Project) -> Command {
    let mut node = project.program("node");
    node.env("NODE_PATH", prepared("ATTESTOR_TEST_NODE_MODULES"));
    node
}

/// A program that listens until it is dropped.
struct Listening {
    child: Child,
    /// The rest of the first line of its output that starts as was asked.
    said: String,
}

impl Listening {
    fn start(command: &mut Command, prefix: &str) -> Self {
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let said = lines.find_map(|line| line.strip_prefix(prefix).map(str::to_owned)).unwrap();
        std::thread::spawn(move || lines.for_each(drop));
        Self { child, said }
    }

    /// `said` is the URL for clients.
    fn proxy(project: &Project, url: &str) -> Self {
        Self::start(
            &mut project.command(&format!("proxy --listen 127.0.0.1:0 --url {url}")),
            "Point the client at ",
        )
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        terminate(&self.child);
        self.child.wait().unwrap();
    }
}

fn terminate(child: &Child) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
}

/// Each action's verb, verdict and outcome, sorted.
fn sealed(project: &Project) -> Vec<String> {
    let words =
        |it: &Value| ["verb", "verdict", "outcome"].map(|key| it[key].as_str().unwrap()).join(" ");
    let mut all: Vec<_> = project.run("log list --json").lines().iter().map(words).collect();
    all.sort();
    all
}

fn wait_until(mut condition: impl FnMut() -> bool) {
    assert!((0..600).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        condition()
    }));
}
