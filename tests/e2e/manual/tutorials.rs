//! What each tutorial says that its reader needs, and the files that it has them save.

use super::Page;
use super::stages::{Stage, postgres};
use crate::embedded::INSTALLED;
use crate::plugins::author;
use crate::plugins::shipping::Registry;
use crate::support::{Project, Reply, Server, prepared, python};
use attestor_pg_wire::Cluster;
use std::os::unix::fs::symlink;

pub fn guard(_: &Page) -> Stage {
    let cluster = Cluster::start(&postgres(), "").unwrap();
    let project = Project::empty().with_variable("DATABASE_URL", &cluster.url("postgres"));
    Stage { _servers: Box::new(cluster), ..Stage::of(project) }
}

/// `npx` finds them, and asks no registry.
fn with_node_packages(page: &Page) -> Project {
    let project = Project::new(page.blocks("toml")[0]).with_variable("npm_config_offline", "true");
    std::fs::create_dir(project.path("node_modules")).unwrap();
    symlink(prepared("ATTESTOR_TEST_NODE_MODULES").join(".bin"), project.path("node_modules/.bin"))
        .unwrap();
    project
}

pub fn mcp(page: &Page) -> Stage {
    Stage::of(with_node_packages(page))
}

pub fn tool(page: &Page) -> Stage {
    let project = with_node_packages(page).with_variable("PYTHONPATH", INSTALLED.to_str().unwrap());
    symlink(INSTALLED.join("node_modules/@attestor"), project.path("node_modules/@attestor"))
        .unwrap();
    symlink(python(), project.path("python3")).unwrap();
    project.write("agent.py", page.blocks("python")[0]);
    project.write("agent.mts", page.blocks("ts")[0]);
    Stage::of(project)
}

pub fn connector(page: &Page) -> Stage {
    let (project, registry) = (Project::empty(), Registry::start("", "", &[]));
    let desk = Server::start(|_, _| Reply::new(200, r#"{"state": "closed"}"#));
    let tools = author(&project, "");
    // The reader's home is the project's, and Cargo's stays where its registry is.
    let variables =
        tools.get_envs().filter(|(name, _)| *name != "HOME" && *name != "XDG_CONFIG_HOME");
    let mut variables =
        Vec::from_iter(variables.filter_map(|(name, value)| Some((name.into(), value?.into()))));
    let cargo_home = std::env::var_os("CARGO_HOME").unwrap();
    variables.push(("CARGO_HOME".into(), cargo_home));
    Stage {
        addresses: vec![
            ("registry.example", registry.host.clone()),
            ("https://desk.example/api", desk.url.clone()),
        ],
        unsaved: vec![("tickets/cases/reopened.json", page.blocks("json")[0].to_owned())],
        variables,
        _servers: Box::new((registry, desk)),
        ..Stage::of(project)
    }
}
