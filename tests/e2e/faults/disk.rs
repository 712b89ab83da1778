//! The state folder on a real file system that is full or read-only, mounted in a namespace of the test's own.

use super::{DB, NOTES, connect, database, note};
use crate::support::{Output, Project, python, repository};
use serde_json::json;

/// Moves the state onto a file system with `$0` as its options for one command, and back.
const ON_A_DISK: &str = r#"
    mkdir -p .attestor; mv .attestor state; mkdir .attestor
    mount -t tmpfs none .attestor && cp -a state/. .attestor && mount -o "remount,$0" .attestor || exit 99
    "$@" < input; status=$?
    rm -r state; cp -a .attestor state; umount .attestor; rmdir .attestor; mv state .attestor
    exit $status"#;

/// `arguments` are divided at `|`.
fn on_a_disk(project: &Project, options: &str, arguments: &str, input: &str) -> Output {
    project.write("input", input);
    let mut command = project.program("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", ON_A_DISK, options]);
    command.arg(env!("CARGO_BIN_EXE_attestor")).args(arguments.split('|')).output().unwrap().into()
}

fn room_for(project: &Project, kib: usize) -> String {
    format!("size={}k", project.bytes_below(".attestor").len() / 1024 + 8 + kib)
}

fn notes(count: usize) -> String {
    (0..count).map(|number| format!("{}\n", note(&format!("n{number}")))).collect()
}

#[test]
fn a_full_disk_ends_a_batch_and_what_was_answered_stays() {
    for kib in [0, 40, 150, 600, 1500] {
        let project = Project::new(NOTES);
        project.check(&note("first"));
        let cut = on_a_disk(&project, &room_for(&project, kib), "check|-|--json", &notes(1000));
        let answered = cut.expect(2, "the ledger could not be used").lines();
        assert!(cut.stderr.contains("disk") && answered.len() < 1000, "{}", cut.stderr);
        let again = project.feed("check - --json", notes(answered.len() + 1)).expect(0, "").lines();
        assert_eq!(again[..answered.len()], answered);
        project.run("log verify").expect(0, &format!("its {} deeds", again.len() + 1));
    }
}

#[test]
fn a_ledger_that_could_not_be_made_is_made_later() {
    for options in ["size=4k", "size=64k", "size=400k", "ro"] {
        let project = Project::new(NOTES);
        assert_eq!(
            on_a_disk(&project, options, "check|-|--json", &notes(1)).expect(2, "error: ").stdout,
            ""
        );
        assert_eq!(project.check(&note("n0"))["deed"], 0);
    }
}

#[test]
fn no_tool_runs_while_its_attempt_cannot_be_recorded() {
    let cluster = database();
    let url = cluster.url("postgres");
    let project = Project::new(&[NOTES, DB].concat()).with_variable("DATABASE_URL", &url);
    project.check(&note("first"));
    let params = json!({"name": "add_note", "arguments": {"label": "x".repeat(200_000)}});
    let call = format!(
        "{}\n",
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    );
    let proxy =
        format!("proxy|--|{}|{}", python(), repository().join("tests/mcp/diarist.py").display());
    for options in [room_for(&project, 100), "ro".to_owned()] {
        on_a_disk(&project, &options, "sql|--target|db|UPDATE counts SET n = 1", "")
            .expect(2, "ledger");
        let refused = on_a_disk(&project, &options, &proxy, &call).text();
        assert!(refused.contains("ledger") && !refused.contains("VERIFIED"), "{refused}");
    }
    assert_eq!(connect(&url).value("SELECT sum(n) FROM counts").unwrap().unwrap(), "0");
    assert_eq!(std::fs::read(project.path("started")).unwrap_or_default(), b"");
    project.assert_verifies_and_replays();
}

#[test]
fn a_read_only_ledger_takes_nothing_and_can_still_be_audited() {
    let project = Project::new(NOTES);
    project.check(&note("first"));
    assert_eq!(
        on_a_disk(&project, "ro", "check|-|--json", &notes(1)).expect(2, "read-only").stdout,
        ""
    );
    on_a_disk(&project, "ro", "log|verify", "").expect(0, "its 1 deed");
    on_a_disk(&project, "ro", "replay|--all", "").expect(0, "the same reasons");
}
