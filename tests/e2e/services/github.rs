//! The older server runs for real against `emulate`. github-mcp-server's answers are fixtures, read
//! back from Octokit's recordings of GitHub.

use crate::support::{Project, Reply, Server, Session, VERIFIED, gap, gist, prepared, repository};
use serde_json::{Value, json};
use std::path::PathBuf;
use std::process::Command;

const OWNER: &str = "octokit-fixture-org";
const DAMAGED: &str = "MISMATCH L1 STATE_CHANGED value_mismatch";
const FAILURE_CONFIRMED: &str = "VERIFIED L1 FAILED_EFFECT";

fn script(name: &str) -> PathBuf {
    repository().join("tests/services/github").join(name)
}

fn packages() -> PathBuf {
    prepared("ATTESTOR_TEST_NODE_MODULES")
}

fn project(url: &str) -> Project {
    let config = format!(
        r#"[targets.github]
connector = "github"
url = "{url}"
token_env = "ATTESTOR_GITHUB_TOKEN"
with.interval = "10ms"
"#
    );
    Project::new(&config).with_variable("ATTESTOR_GITHUB_TOKEN", "test_token_admin")
}

#[track_caller]
fn assert_call(
    project: &Project,
    session: &mut Session,
    tool: &str,
    arguments: Value,
    wanted: &str,
) {
    let response = session.call(tool, arguments);
    let result = project.last_result();
    assert_eq!(gist(&result), wanted, "{tool}: {result}");
    if let Some(answer) = response.get("result") {
        assert_eq!(answer["_meta"]["attestor"]["verdict"], result["verdict"]);
    }
}

/// Makes each call through the real server, to a repository of its own.
fn assert_emulated(calls: &[(&str, Value, &str)]) {
    let mut emulator =
        Session::spawn(Command::new("node").arg(script("emulator.mjs")).arg(packages()));
    let url = emulator.line();
    let project = project(url.trim())
        .with_variable("GITHUB_STAND_IN", url.trim())
        .with_variable("GITHUB_PERSONAL_ACCESS_TOKEN", "test_token_admin");
    let mut session = Session::start(
        project
            .command("proxy --target github -- node -r")
            .arg(script("loopback.cjs"))
            .arg(packages().join("@modelcontextprotocol/server-github/dist/index.js")),
    );
    for (tool, arguments, wanted) in calls {
        let mut arguments = arguments.clone();
        (arguments["owner"], arguments["repo"]) = ("admin".into(), "shop".into());
        assert_call(&project, &mut session, tool, arguments, wanted);
    }
    session.end();
    project.assert_verifies_and_replays();
}

#[test]
fn the_older_servers_issues_and_comments_are_read_back() {
    let issue = json!({"title": " Crash ", "body": "a\nb", "labels": ["bug", "ui"], "assignees": ["admin"]});
    assert_emulated(&[
        ("create_issue", issue.clone(), VERIFIED),
        ("create_issue", issue, "UNVERIFIABLE L1 STATE_CHANGED duplicate_effect"),
        ("create_issue", json!({"title": "Late", "milestone": 7}), FAILURE_CONFIRMED),
        ("update_issue", json!({"issue_number": 1, "state": "closed", "labels": ["ui"]}), VERIFIED),
        // This server has no such argument, and drops it without a word.
        (
            "update_issue",
            json!({"issue_number": 2, "state": "closed", "state_reason": "not_planned"}),
            DAMAGED,
        ),
        ("add_issue_comment", json!({"issue_number": 1, "body": "Fixed"}), VERIFIED),
        ("get_issue", json!({"issue_number": 1}), "VERIFIED L0 NO_EFFECT"),
    ]);
}

#[test]
fn the_older_servers_branches_files_and_merges_are_read_back() {
    let file =
        |path| json!({"branch": "docs/new", "path": path, "content": "né\n", "message": "Add"});
    assert_emulated(&[
        ("create_branch", json!({"branch": "docs/new"}), VERIFIED),
        ("create_branch", json!({"branch": "fix"}), FAILURE_CONFIRMED),
        ("create_or_update_file", file("docs/a b.md"), VERIFIED),
        // The server does not encode the path, so it writes to `C`.
        ("create_or_update_file", file("C#.md"), DAMAGED),
        (
            "create_pull_request",
            json!({"title": "Fix it", "head": "fix", "base": "main"}),
            VERIFIED,
        ),
        (
            "merge_pull_request",
            json!({"pull_number": 1, "merge_method": "squash", "commit_title": "Fixed"}),
            VERIFIED,
        ),
    ]);
}

/// The exchanges of one of Octokit's scenarios.
fn recording(scenario: &str) -> Value {
    let path =
        format!("@octokit/fixtures/scenarios/api.github.com/{scenario}/normalized-fixture.json");
    serde_json::from_slice(&std::fs::read(packages().join(path)).unwrap()).unwrap()
}

#[test]
fn the_current_servers_answers_are_read_back_from_enterprise() {
    let (labelling, labels) = (recording("add-labels-to-issue"), recording("labels"));
    let mut issue = labelling[0]["response"].clone();
    issue["labels"] = labelling[1]["response"].clone();
    let answer = json!({"id": issue["id"].to_string(), "url": issue["html_url"]});
    let is_renamed = std::sync::atomic::AtomicBool::new(false);
    let github = Server::start(move |request, _| {
        let path = request.path.strip_prefix(&format!("/api/v3/repos/{OWNER}/")).unwrap();
        // Only the before-look finds the label under its old name.
        if path == "labels/labels/test-label"
            && !is_renamed.swap(true, std::sync::atomic::Ordering::SeqCst)
        {
            return Reply::new(200, &labels[2]["response"]);
        }
        match path.split('?').next().unwrap() {
            "add-labels-to-issue/issues/1" => Reply::new(200, &issue),
            "add-labels-to-issue/issues" => Reply::new(200, json!([issue])),
            "labels/labels/test-label-updated" => Reply::new(200, &labels[3]["response"]),
            "busy/issues/1" => Reply::with(403, "x-ratelimit-remaining: 0\r\n", "{}"),
            _ => Reply::new(404, "{}"),
        }
    });
    let said = |text: &str| json!({"content": [{"type": "text", "text": text}]});
    let done = said(&answer.to_string());
    let mut form = said("A form is open.");
    (form["isError"], form["structuredContent"]) =
        (true.into(), json!({"status": "awaiting_user_submission"}));
    let limited = gap("rate_limited");
    let calls = [
        (
            "update_issue_labels",
            json!({"issue_number": 1, "labels": ["foo", {"name": "BAR"}, "baz"]}),
            &done,
            "VERIFIED L1 NO_EFFECT",
        ),
        (
            "issue_write",
            json!({"method": "update", "issue_number": 1, "assignees": ["al"]}),
            &done,
            "MISMATCH L1 NO_EFFECT value_mismatch",
        ),
        (
            "issue_write",
            json!({"method": "create", "title": "Issue without a label"}),
            &done,
            "MISMATCH L1 FAILED_EFFECT record_preexisted",
        ),
        (
            "issue_write",
            json!({"method": "create", "title": "Later"}),
            &form,
            "VERIFIED L1 NO_EFFECT",
        ),
        (
            "update_issue_title",
            json!({"repo": "busy", "issue_number": 1, "title": "A"}),
            &done,
            &limited,
        ),
        (
            "label_write",
            json!({"repo": "labels", "method": "update", "name": "test-label", "new_name": "test-label-updated", "color": "bada55"}),
            &said("label 'test-label-updated' updated successfully"),
            VERIFIED,
        ),
    ];
    let project = project(&format!("{}/api/v3", github.url));
    let results = Value::from_iter(calls.iter().map(|call| call.2.clone()));
    let mut session = Session::start(
        project
            .command("proxy --target github -- node")
            .arg(script("answers.cjs"))
            .arg(results.to_string()),
    );
    for (tool, mut arguments, _, wanted) in calls {
        arguments["owner"] = OWNER.into();
        arguments.as_object_mut().unwrap().entry("repo").or_insert("add-labels-to-issue".into());
        assert_call(&project, &mut session, tool, arguments, wanted);
    }
    session.end();
    let headers = &github.requests()[0].headers;
    assert_eq!(headers["authorization"], "Bearer test_token_admin");
    assert_eq!(headers["x-github-api-version"], "2022-11-28");
    assert!(headers.contains_key("user-agent"));
    project.assert_verifies_and_replays();
}

#[test]
fn a_duplicate_is_found_on_the_last_recorded_page() {
    let pages = recording("paginate-issues");
    let mut twin = pages[4]["response"][0].clone();
    (twin["number"], twin["created_at"]) = (14.into(), "2017-10-10T16:00:30Z".into());
    let github = Server::start(move |request, _| {
        let Some((_, page)) = request.path.split_once("&page=") else {
            return Reply::new(200, &twin);
        };
        let page = &pages[page.parse::<usize>().unwrap() - 1];
        let link = format!("link: {}\r\n", page["headers"]["link"].as_str().unwrap());
        Reply::with(200, &link, &page["response"])
    });
    let url = format!("https://github.com/{OWNER}/paginate-issues/issues/14");
    let project = project(&github.url);
    let result = project.check(&json!({
        "verb": "create_issue", "target": "github", "at": "2017-10-10T16:00:30Z",
        "arguments": {"owner": OWNER, "repo": "paginate-issues", "title": "Test issue 1"},
        "report": {"outcome": "success", "output": {"id": "1000", "url": url}},
    }));
    assert_eq!(gist(&result), "UNVERIFIABLE L1 STATE_CHANGED duplicate_effect", "{result}");
    assert_eq!(github.paths().len(), 6);
    project.assert_verifies_and_replays();
}
