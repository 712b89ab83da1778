use crate::support::{Orders, Output, Project, Reply, Server, orders_config, update, with};
use serde_json::json;
use std::time::Duration;

/// Runs the binary on a real terminal, which `script` provides.
fn on_terminal(project: &Project, arguments: &str) -> String {
    let command = format!("'{}' {arguments}", env!("CARGO_BIN_EXE_attestor"));
    let mut script = project.program("script");
    if cfg!(target_os = "linux") {
        script.args(["-qec", &command, "/dev/null"]);
    } else {
        script.args(["-q", "/dev/null", "sh", "-c", &command]);
    }
    Output::from(script.env("TERM", "xterm").output().unwrap()).stdout
}

#[test]
fn people_get_a_sentence_a_diff_and_a_next_step() {
    let orders = Orders::start();
    let output = orders
        .project("")
        .feed("check -", with(update(2, "shipped", "success"), "id", "ship-2").to_string());
    let expected = r#"✕ Checked · Doesn't match · /orders/2 has status "paid", not "shipped".
  - expected  status: "shipped"
  + observed  status: "paid"
  Next: Do not rely on the report: correct the record, or run the action again.
  ship-2 · MISMATCH · FAILED_EFFECT · deed 0
"#;
    assert_eq!((output.stdout.as_str(), output.stderr.as_str()), (expected, ""));
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let project = Project::new("[targets.t]");
    project.write(
        "a.json",
        json!({"verb": "v", "target": "t", "report": {"outcome": "success"}}).to_string(),
    );
    assert!(on_terminal(&project, "check a.json").contains("\x1b[32m✓ Claimed"));
    assert!(!project.run("check a.json").expect(0, "✓ Claimed").text().contains('\x1b'));
    assert!(
        on_terminal(&project.with_variable("NO_COLOR", "1"), "check a.json")
            .starts_with("✓ Claimed · Matches")
    );
}

#[test]
fn long_work_shows_a_bar_on_a_terminal_only() {
    let server = Server::start(|_, _| {
        std::thread::sleep(Duration::from_millis(300));
        Reply::new(200, r#"{"status": "shipped"}"#)
    });
    let project = Project::new(&orders_config(&server.url, "", ""));
    project.write("a.json", json!(vec![update(1, "shipped", "success"); 4]).to_string());
    assert!(on_terminal(&project, "check a.json").contains("% · "));
    assert_eq!(project.run("check a.json").expect(0, "4 actions: 4 verified.").stderr, "");
}

#[test]
fn text_from_a_tool_or_target_cannot_act_on_the_terminal() {
    const HOSTILE: &str = "\x1b]0;title\x07\x1b[2J\u{9b}31m\r\n✓ Proven\u{202e}\x7f\x08";
    let orders = Orders::start();
    orders.set(2, HOSTILE);
    let project = orders.project("").with_variable("NO_COLOR", "1");
    let hostile = |key| with(update(2, "shipped", "success"), key, HOSTILE);
    project.write(
        "a.json",
        json!([
            hostile("id"),
            hostile("verb"),
            hostile("target"),
            hostile("actor"),
            hostile("at"),
            hostile(HOSTILE)
        ])
        .to_string(),
    );
    for command in [
        "check a.json",
        "check a.json --json",
        "log list",
        "log list --json",
        "log show 0",
        "log show 3 --json",
        "replay 0",
    ] {
        let shown = on_terminal(&project, &format!("{command} 2>&1 | cat")).replace("\r\n", "\n");
        assert!(shown.contains("title"), "{command}: {shown}");
        assert!(
            !shown.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}')
                && !shown.contains("\n✓ Proven"),
            "{command}: {shown:?}"
        );
    }
    assert_eq!(project.run("log show 0 --json").json()["id"], HOSTILE);
}

#[test]
fn a_closed_pipe_stops_the_output_and_not_the_work() {
    let project = Project::new("[targets.t]");
    project.write("a.json", json!(vec![json!({"verb": "v", "target": "t"}); 200]).to_string());
    for (command, status) in [
        ("check a.json", 3),
        ("log list", 0),
        ("log prove 0", 0),
        ("replay --all --json", 0),
        ("completions zsh", 0),
        ("--help", 0),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = Output::from(project.command(command).stdout(writer).output().unwrap());
        assert_eq!((output.status, output.stderr.as_str()), (status, ""), "{command}");
    }
    assert_eq!(project.deeds().len(), 200);
}

#[test]
fn completions_load_in_bash() {
    let project = Project::empty();
    project.write("completions", project.run("completions bash").stdout);
    let script = "source ./completions; COMP_WORDS=(attestor log ve); COMP_CWORD=2; _attestor attestor ve log; echo $COMPREPLY";
    assert_eq!(
        Output::from(project.program("bash").args(["-c", script]).output().unwrap()).stdout,
        "verify\n"
    );
}

#[test]
fn the_demo_shows_every_scene_and_leaves_nothing_behind() {
    let project = Project::empty();
    let path = std::env::join_paths(crate::postgres::servers()).unwrap();
    let output = Output::from(project.command("demo").env("PATH", path).output().unwrap());
    let mut rest = output.expect(0, "").stdout.as_str();
    for scene in [
        "✓ Checked · Matches",
        "✕ Checked · Doesn't match",
        "? Checked · Can't check",
        "✓ It is signed",
        "✓ Replayed 3 deeds",
        "✕ The log does not verify",
        "throwaway cluster",
        "✕ Proven · Doesn't match · Postgres changed 301 rows in public.orders. The tool reported 1.",
    ] {
        rest = rest.split_once(scene).unwrap_or_else(|| panic!("{scene} in {output:#?}")).1;
    }
    assert!(project.bytes_below("").is_empty() && !project.key_folder().exists());
}
