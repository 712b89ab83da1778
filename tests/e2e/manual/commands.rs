//! Each command in an `sh` block is run as it is written, or is named here with why it is not.

#[allow(dead_code, reason = "the command line is only parsed here")]
#[path = "../../../host/cli/src/arguments.rs"]
mod arguments;

use super::stages::{self, Stage};
use super::{Page, tutorials};
use Fate::{Exits, NotRun};
use clap::Parser;
use std::process::Command;

enum Fate {
    /// With this status, having printed this text.
    Exits(i32, &'static str),
    /// For this reason.
    NotRun(&'static str),
}

struct Script {
    page: &'static str,
    stage: fn(&Page) -> Stage,
    /// How each of the page's commands starts, in order.
    commands: &'static [(&'static str, Fate)],
}

const BUILDS_THE_WORKSPACE: Fate = NotRun("it builds the workspace");
const NEEDS_A_BUILT_PLUGIN: Fate = NotRun("it takes a compiled plugin, as the tutorial makes one");
const NEEDS_A_REGISTRY: Fate = NotRun("it takes a registry, as the tutorial has one");
const NEEDS_A_TERMINAL: Fate = NotRun("it takes a terminal; see `postgres::guard::approvals`");
const INSTALLS_A_PACKAGE: Fate =
    NotRun("the stage has the package; `cargo xtask smoke` installs ours");

const SCRIPTS: &[Script] = &[
    Script {
        page: "README.md",
        stage: stages::readme,
        commands: &[
            ("cargo run", BUILDS_THE_WORKSPACE),
            ("cargo xtask test", BUILDS_THE_WORKSPACE),
            ("attestor guard", Exits(0, "Attestor saw no write")),
            ("attestor proxy --target github", Exits(0, "the server got stdio")),
            ("echo", Exits(0, "Checked · Matches")),
            ("attestor replay", Exits(0, "the same reasons and verdicts")),
            ("attestor log export", Exits(0, "Wrote 1 deed")),
            ("attestor log verify", Exits(0, "signed by the key")),
            ("attestor pg init", Exits(0, "This has been run")),
            ("attestor sql", Exits(0, "Proven · Matches")),
            ("attestor run", Exits(0, "Proven · Matches")),
            ("attestor plugin new", Exits(0, "Wrote tickets")),
            ("cd tickets && attestor plugin build", NEEDS_A_BUILT_PLUGIN),
            ("attestor affirm", Exits(0, "reviewed 2 edges")),
            ("attestor package build", Exits(0, "bundles are private")),
            ("attestor key", Exits(0, "")),
            ("attestor package verify", Exits(0, "5 passed, 7 not made")),
        ],
    },
    Script {
        page: "docs/approvals.md",
        stage: stages::empty,
        commands: &[("attestor approve", NEEDS_A_TERMINAL), ("attestor deny", NEEDS_A_TERMINAL)],
    },
    Script {
        page: "docs/deployment.md",
        stage: stages::deployment,
        commands: &[
            ("attestor log migrate", Exits(0, "Moved 1 deed")),
            ("attestor key", Exits(0, "")),
            ("attestor log export", Exits(0, "Wrote 0 deeds")),
            ("attestor log verify", Exits(0, "signed by the key")),
            ("attestor log prune", Exits(0, "Erased the evidence")),
            ("pg_dump", Exits(0, "")),
            ("attestor log export", Exits(0, "Wrote 2 deeds")),
            ("attestor log verify --since", Exits(0, "only grown")),
        ],
    },
    Script {
        page: "docs/guard.md",
        stage: stages::guard,
        commands: &[
            ("attestor init", Exits(0, "For a guarded shell")),
            (
                "attestor guard",
                Exits(5, "That is every row of public.orders, and no claim declares it."),
            ),
            ("attestor sql", Exits(0, "It would have updated 1 row in public.orders.")),
        ],
    },
    Script {
        page: "docs/packages.md",
        stage: stages::packages,
        commands: &[
            ("attestor waive", Exits(0, "Wrote case/waivers")),
            ("attestor affirm", Exits(0, "reviewed 3 edges")),
            ("attestor package build", Exits(0, "bundles are private")),
            ("attestor log export", Exits(0, "Wrote 1 deed")),
            ("attestor key", Exits(0, "")),
            ("attestor package verify", Exits(0, "12 passed")),
        ],
    },
    Script {
        page: "docs/plugins.md",
        stage: stages::plugins,
        commands: &[
            ("attestor plugin new", Exits(0, "Wrote tickets")),
            ("cd tickets", NEEDS_A_BUILT_PLUGIN),
            ("attestor plugin test --watch", NotRun("it never ends; see `plugins::authoring`")),
            ("attestor plugin build", NEEDS_A_BUILT_PLUGIN),
            ("attestor plugin test", NEEDS_A_BUILT_PLUGIN),
            ("attestor replay --with-check", Exits(0, "would change 1 of 1 verdict")),
        ],
    },
    Script {
        page: "docs/proxy.md",
        stage: stages::proxy,
        commands: &[
            ("claude mcp add", NotRun("it configures Claude Code")),
            ("attestor login", NotRun("it takes a hosted server; see `proxy::hosted`")),
            ("attestor proxy --target db", Exits(0, "--dsn postgres")),
        ],
    },
    Script {
        page: "docs/service.md",
        stage: stages::service,
        commands: &[("curl localhost:8780/", Exits(0, r#""verdict":"VERIFIED""#))],
    },
    Script {
        page: "docs/shipping.md",
        stage: stages::empty,
        commands: &[
            ("attestor plugin install", NEEDS_A_REGISTRY),
            ("attestor plugin list", NEEDS_A_REGISTRY),
            ("attestor plugin update", NEEDS_A_REGISTRY),
            ("attestor plugin sign", NEEDS_A_BUILT_PLUGIN),
            ("attestor plugin push", NEEDS_A_REGISTRY),
        ],
    },
    Script {
        page: "docs/suggest.md",
        stage: stages::suggest,
        commands: &[("attestor rules suggest", Exits(0, "2 writes have a rule"))],
    },
    Script {
        page: "docs/tutorial-guard.md",
        stage: tutorials::guard,
        commands: &[
            ("psql", Exits(0, "INSERT 0 300")),
            ("attestor init", Exits(0, "Wrote attestor.toml")),
            ("attestor guard", Exits(5, "It would have updated 300 rows in public.orders.")),
            ("attestor pg init", Exits(0, "This has been run")),
            ("attestor guard", Exits(0, "Attestor guarded 1 action: 1 verified.")),
            ("echo", Exits(0, "")),
            ("attestor sql", Exits(0, "Proven · Matches")),
            ("attestor undo", Exits(0, "Proven · Matches")),
            ("attestor log list", Exits(0, "STOPPED")),
            ("attestor replay", Exits(0, "the same reasons and verdicts")),
        ],
    },
    Script {
        page: "docs/tutorial-mcp.md",
        stage: tutorials::mcp,
        commands: &[
            ("npm install", INSTALLS_A_PACKAGE),
            ("mkdir", Exits(0, "")),
            ("echo", Exits(0, r#""verdict":"VERIFIED""#)),
            ("echo", Exits(1, "There is a file of 7 bytes (2fc460dd)")),
            ("attestor log list", Exits(0, "MISMATCH")),
        ],
    },
    Script {
        page: "docs/tutorial-tool.md",
        stage: tutorials::tool,
        commands: &[
            ("pip install", INSTALLS_A_PACKAGE),
            ("python3", Exits(0, "saved\nThere is a file of 10 bytes")),
            ("npm install", INSTALLS_A_PACKAGE),
            ("npx tsx", Exits(0, "saved\nThere is a file of 10 bytes")),
            ("attestor log list", Exits(0, "MISMATCH")),
        ],
    },
    Script {
        page: "docs/tutorial-connector.md",
        stage: tutorials::connector,
        commands: &[
            ("attestor plugin new", Exits(0, "Wrote tickets")),
            ("cd tickets", Exits(0, "")),
            ("attestor plugin build", Exits(0, "pinned it")),
            ("attestor plugin test", Exits(0, " 0 failed")),
            ("attestor plugin test cases", Exits(0, " 0 failed")),
            ("attestor plugin sign", Exits(0, "ed25519:")),
            ("attestor plugin push", Exits(0, "attestor plugin install oci://")),
            ("mkdir", Exits(0, "")),
            ("attestor plugin install", Exits(0, "Installed tickets")),
            ("echo", Exits(0, "Checked · Matches · /tickets/7 is closed.")),
        ],
    },
    Script {
        page: "docs/undo.md",
        stage: stages::undo,
        commands: &[
            ("attestor sql", Exits(0, "Proven · Matches")),
            ("attestor undo", Exits(0, "1 row to insert again")),
            ("attestor undo", Exits(0, "Proven · Matches")),
        ],
    },
];

#[test]
fn every_command_in_the_manual_is_run_or_named() {
    let pages = Page::all();
    for script in SCRIPTS {
        assert!(pages.iter().any(|it| it.name == script.page), "there is no {}", script.page);
    }
    for page in &pages {
        let script = SCRIPTS.iter().find(|it| it.page == page.name);
        let (written, named) = (commands(page), script.map_or(&[][..], |it| it.commands));
        assert!(
            written.len() == named.len()
                && written.iter().zip(named).all(|(it, (start, _))| it.starts_with(start)),
            "SCRIPTS must name these commands of {}, in order: {written:#?}",
            page.name
        );
        let Some(mut stage) = script.map(|it| (it.stage)(page)) else {
            continue;
        };
        for (command, (_, fate)) in written.iter().zip(named) {
            match fate {
                Exits(status, text) => {
                    let output = stage.run(command);
                    assert!(
                        output.status == *status && output.text().contains(text),
                        "{}: {command}wanted {status} and {text:?}: {output:#?}",
                        page.name
                    );
                }
                NotRun(why) => {
                    let parsed = parse(command);
                    assert!(
                        parsed.is_ok(),
                        "{}: {command}not run, as {why}: {parsed:?}",
                        page.name
                    );
                }
            }
        }
    }
}

/// A command goes on for as long as the shell would ask for another line.
fn commands(page: &Page) -> Vec<String> {
    let is_whole = |text: &str| {
        !text.ends_with("\\\n")
            && Command::new("sh").args(["-nc", text]).output().unwrap().status.success()
    };
    for other in ["bash", "shell", "console"] {
        assert!(page.blocks(other).is_empty(), "{}: write `sh` in place of `{other}`", page.name);
    }
    let mut commands = Vec::new();
    for block in page.blocks("sh") {
        let mut command = String::new();
        for line in block.split_inclusive('\n').filter(|it| !it.trim().is_empty()) {
            command += line;
            if is_whole(&command) {
                commands.push(std::mem::take(&mut command));
            }
        }
        assert!(command.is_empty(), "{}: this is not a whole command: {command}", page.name);
    }
    commands
}

/// Gives each use of `attestor` in a command to the real parser. It knows nothing of quotes.
fn parse(command: &str) -> Result<(), String> {
    let words = command.split_whitespace().take_while(|it| *it != "#").filter(|it| *it != "\\");
    for part in words.collect::<Vec<_>>().split(|it| *it == "&&") {
        if let Some(start) = part.iter().position(|it| *it == "attestor") {
            arguments::Arguments::try_parse_from(&part[start..]).map_err(|it| it.to_string())?;
        }
    }
    Ok(())
}
