//! The JavaScript and Python packages, installed from their archives, answer as the product does.

#[path = "../conformance/runners/wasmtime.rs"]
mod in_wasmtime;

use crate::support::{cache_home, prepared, repository};
use serde_json::{Map, Value};
use std::fs;
use std::process::Command;
use tempfile::TempDir;

/// With the inherited environment, which knows the registries and the cache of tools.
fn script(name: &str) -> Command {
    let mut command = Command::new("python3");
    command.arg("-B").arg(repository().join("tests/conformance").join(name));
    command
}

#[track_caller]
fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    let said = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&said));
}

#[test]
fn installed_packages_give_the_same_answers_as_wasmtime() {
    let folder = TempDir::new().unwrap();
    succeed(script("variants.py").arg(folder.path()));
    let cases: Vec<Value> =
        serde_json::from_slice(&fs::read(folder.path().join("cases.json")).unwrap()).unwrap();
    let answers: Map<_, _> = cases
        .iter()
        .filter_map(|it| Some((it["name"].as_str().unwrap().to_owned(), in_wasmtime::answer(it)?)))
        .collect();
    let answers_file = folder.path().join("wasmtime.json");
    fs::write(&answers_file, Value::Object(answers).to_string()).unwrap();

    let mut run = script("run.py");
    run.args(["--attestor", env!("CARGO_BIN_EXE_attestor")]);
    run.arg("--attestor-cache").arg(cache_home());
    run.arg("--node-modules").arg(prepared("ATTESTOR_TEST_NODE_MODULES"));
    run.arg("--chromium").arg(prepared("ATTESTOR_TEST_CHROMIUM"));
    succeed(run.arg("--wasmtime-answers").arg(answers_file));
}
