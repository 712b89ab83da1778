//! Connectors and checks that others write.

mod authoring;
mod checks;
mod escape;
mod files;
mod gitea;
mod grants;
mod kits;
pub mod shipping;

use crate::support::{Project, cache_home, prepared, repository};
use attestor_sandbox::sha256_hex;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// `attestor` for an author who has the three languages' tools, and their registries.
pub fn author(project: &Project, arguments: &str) -> Command {
    let tools = [
        prepared("ATTESTOR_TEST_GUEST_RUST").join("bin"),
        prepared("ATTESTOR_TEST_NODE_MODULES").join(".bin"),
        prepared("ATTESTOR_TEST_PYTHONPATH").join("bin"),
    ];
    let path =
        env::join_paths(tools.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap())))
            .unwrap();
    let is_of_this_build = |name: &str| {
        (name.starts_with("CARGO") && name != "CARGO_HOME" && !name.starts_with("CARGO_HTTP"))
            || ["RUSTC", "LD_LIBRARY_PATH"].contains(&name)
    };
    let mut command = project.command(arguments);
    command
        .envs(env::vars().filter(|(name, _)| !is_of_this_build(name) && name != "XDG_CACHE_HOME"));
    command
        .env("PATH", path)
        .env("PYTHONPATH", prepared("ATTESTOR_TEST_PYTHONPATH"))
        .env("CARGO_TARGET_DIR", cache_home().join("plugins"));
    command
}

#[track_caller]
fn build(project: &Project) {
    crate::support::Output::from(author(project, "plugin build").output().unwrap())
        .expect(0, "pinned it");
}

/// A copy of a project in the repository.
fn copied(folder: &str) -> Project {
    let project = Project::empty();
    let copy = Command::new("cp")
        .arg("-RL")
        .arg(repository().join(folder).join("."))
        .arg(project.path(""))
        .status();
    assert!(copy.unwrap().success());
    project
}

fn built(folder: &str) -> Project {
    let project = copied(folder);
    if !project.path("wit").exists() {
        project.run("plugin upgrade").expect(0, "kit");
    }
    build_or_recall(project)
}

/// The component is kept for each version of the source, since the host takes long to compile a new one.
fn build_or_recall(project: Project) -> Project {
    let kept = cache_home().join(format!("built-{}", sha256_hex(project.bytes_below(""))));
    if let Ok(wasm) = fs::read(&kept) {
        return with_component(project, &wasm);
    }
    build(&project);
    let partial = tempfile::NamedTempFile::new_in(cache_home()).unwrap();
    fs::copy(project.path(&component_name(&project)), &partial).unwrap();
    partial.persist(kept).unwrap();
    project
}

/// A Rust example, with the component that `cargo xtask` built.
fn example(name: &str) -> Project {
    let places = [repository().join("host/attestor/components"), prepared("ATTESTOR_TEST_GUESTS")];
    let wasm =
        places.iter().find_map(|it| fs::read(Path::new(it).join(format!("{name}.wasm"))).ok());
    with_component(copied(&format!("examples/{name}")), &wasm.unwrap())
}

fn component_name(project: &Project) -> String {
    project.read("attestor.toml").split('"').find(|it| it.ends_with(".wasm")).unwrap().to_owned()
}

fn with_component(project: Project, wasm: &[u8]) -> Project {
    project.write(&component_name(&project), wasm);
    project.replace(
        "attestor.toml",
        "sha256 = \"\"",
        &format!("sha256 = \"{}\"", sha256_hex(wasm)),
    );
    project
}
