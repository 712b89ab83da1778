use crate::Files;
use attestor_sdk::json::parse;
use attestor_sdk::testing::{call, gist};
use attestor_sdk::{Connector, Entry, Failure, FileProblem, Host, Outcome, Request, Response};
use std::time::Duration;

/// Files as `path=text`, with a space between them, below the folders `/a` and `/b`.
struct Disk<'a>(&'a str);

impl Host for Disk<'_> {
    fn read(&mut self, path: &str) -> Result<Option<Entry>, FileProblem> {
        let files = || self.0.split(' ').filter_map(|file| file.split_once('='));
        let below = files().filter_map(|(name, _)| name.strip_prefix(path)?.strip_prefix('/'));
        let names = Vec::from_iter(below.map(str::to_owned));
        let file =
            files().find(|(name, _)| *name == path).map(|(_, text)| Entry::File(text.into()));
        Ok(file.or((!names.is_empty()).then_some(Entry::Folder(names))))
    }

    fn folders(&mut self) -> Vec<String> {
        vec!["/a".to_owned(), "/b".to_owned()]
    }

    fn send(&mut self, _: &Request) -> Result<Response, Failure> {
        unreachable!()
    }

    fn pause(&mut self, _: Duration) -> bool {
        unreachable!()
    }
}

const NEW: &str = "new file_state";
const OTHER: &str = "other file_state";
const UNSURE: &str = "?not_comparable";
const UNSEEN: &str = "-";

/// Each case is the disk before the call, the disk after it, and the gist.
#[track_caller]
fn assert_cases(verb: &str, arguments: &str, settings: &str, cases: &[(&str, &str, &str)]) {
    let (mut call, settings) =
        (call(arguments, Some((Outcome::Success, "null")), None), parse(settings).unwrap());
    call.action.verb = verb.to_owned();
    (call.settings.target, call.settings.rule) =
        (settings.get("target").cloned(), settings.get("rule").cloned());
    Files::check_settings(&call.settings).unwrap();
    for &(was, now, expected) in cases {
        let before = Files::look_before(&call, &mut Disk(was)).filter(|_| was != UNSEEN);
        assert_eq!(
            gist::<Files>(&call, before.as_deref(), &mut Disk(now)),
            expected,
            "{was} to {now}"
        );
    }
}

#[test]
fn a_relative_path_starts_from_the_first_folder_unless_another_was_written() {
    let arguments = r#"{"path": "./x", "content": "1"}"#;
    assert_cases(
        "write_file",
        arguments,
        "{}",
        &[
            ("/b/x=0", "/a/x=1 /b/x=0", NEW),
            ("/a/x=1", "/a/x=1", "intended file_state"),
            ("/b/x=1", "/b/x=1", OTHER),
            ("", "/a/x=12", OTHER),
            ("", "/a/x/y=1", OTHER),
            ("", "/b/x=1", "?path_unsure"),
            (UNSEEN, "/b/x=1", "?path_unsure"),
            (UNSEEN, "/b/x=0", OTHER),
            ("", "/a/x=[redacted]", UNSURE),
        ],
    );
    assert_cases(
        "write_file",
        arguments,
        r#"{"target": {"base": "../b"}}"#,
        &[("", "/b/x=1", NEW), ("", "/a/x=1", OTHER)],
    );
    assert_cases(
        "write_file",
        r#"{"path": "../b/x", "content": "1"}"#,
        "{}",
        &[("", "/b/x=1", NEW), ("", "", "?path_unsure")],
    );
    assert_cases(
        "write_file",
        r#"{"path": "~/x", "content": "1"}"#,
        "{}",
        &[("", "/a/~/x=1", "?path_unsure")],
    );
    assert_cases(
        "write_file",
        r#"{"path": "/a/é", "content": "1"}"#,
        "{}",
        &[("", "/a/e\u{301}=1", "?path_unsure"), ("", "/a/e=1", OTHER)],
    );
}

#[test]
fn an_edit_is_held_to_what_was_there() {
    assert_cases(
        "edit_file",
        r#"{"path": "/a/x", "edits": [{"oldText": "o", "newText": "n"}]}"#,
        "{}",
        &[
            ("/a/x=o\r\no", "/a/x=n\r\no", NEW),
            ("/a/x=o\r\no", "/a/x=n\no", NEW),
            ("/a/x=on", "/a/x=on", OTHER),
            ("/a/x=o", "/a/x=", OTHER),
            ("/a/x=p", "/a/x=p", OTHER),
            ("/a/x=oo", "/a/x=nn", UNSURE),
            ("/a/x=p", "/a/x=n", UNSURE),
            (UNSEEN, "/a/x=n", "?no_before_look"),
            (UNSEEN, "/a/x=o", OTHER),
        ],
    );
    let all = r#"{"file_path": "/a/x", "old_string": "o", "new_string": "n", "replace_all": true}"#;
    assert_cases("Edit", all, "{}", &[("/a/x=oo", "/a/x=nn", NEW), ("/a/x=oo", "/a/x=no", UNSURE)]);
}

#[test]
fn an_append_must_add_its_text() {
    assert_cases(
        "write_file",
        r#"{"file_path": "/a/x", "text": "1", "append": true}"#,
        "{}",
        &[
            ("/a/x=0", "/a/x=01", NEW),
            ("", "/a/x=1", NEW),
            ("/a/x=1", "/a/x=1", OTHER),
            ("/a/x=0", "/a/x=1", UNSURE),
            (UNSEEN, "/a/x=01", "?no_before_look"),
        ],
    );
}

#[test]
fn a_move_leaves_nothing_behind_and_a_copy_does() {
    let arguments = r#"{"source": "/a/x", "destination": "/b/y"}"#;
    assert_cases(
        "move_file",
        arguments,
        "{}",
        &[
            ("/a/x=1", "/b/y=1", NEW),
            ("/a/x/z=1", "/b/y/z=1", NEW),
            ("/a/x/z=1", "/b/y/z=1 /b/y/w=1", UNSURE),
            ("", "/b/y=1", UNSURE),
            ("/a/x=1", "/a/x=1 /b/y=1", OTHER),
            ("/a/x=1", "/b/y=2", OTHER),
            ("/a/x=1", "", OTHER),
            ("/b/y=1", "/b/y=1", OTHER),
            ("/a/x=1 /b/y/z=0", "/b/y/x=1 /b/y/z=0", UNSURE),
            (UNSEEN, "/b/y=1", "?no_before_look"),
        ],
    );
    assert_cases(
        "copy_file",
        arguments,
        "{}",
        &[
            ("/a/x=1", "/a/x=1 /b/y=1", NEW),
            ("/a/x=1", "/a/x=1 /b/y=", OTHER),
            ("/a/x/z=1 /b/y/z=0", "/a/x/z=1 /b/y/z=0", UNSURE),
        ],
    );
}

#[test]
fn another_tool_needs_a_rule() {
    let arguments = r#"{"name": "x", "mode": "hard"}"#;
    assert_cases("shred", arguments, "{}", &[("/a/x=1", "", "?unknown_tool")]);
    assert_cases("delete_file", arguments, "{}", &[("/a/x=1", "", "?argument_not_checked")]);
    let rule = r#"{"rule": {"does": "delete", "path": "/a/{arguments.name}"}}"#;
    assert_cases("shred", arguments, rule, &[("/a/x=1", "", NEW), ("/a/x=1", "/a/x=", OTHER)]);
}

#[test]
fn what_never_ran_does_not_pass_for_lack_of_a_difference() {
    let unsure = |disk| [(disk, disk, "?path_unsure"), (UNSEEN, disk, "?path_unsure")];
    assert_cases("delete_file", r#"{"path": "x"}"#, "{}", &unsure("/b/x=1"));
    assert_cases("delete_file", r#"{"path": "/a/é"}"#, "{}", &unsure("/a/e\u{301}=1"));
    assert_cases(
        "delete_file",
        r#"{"path": "x"}"#,
        "{}",
        &[("/a/x=1 /b/x=1", "/b/x=1", NEW), (UNSEEN, "", "intended file_state")],
    );
    let to_crlf =
        r#"{"path": "/a/x", "edits": "[{\"oldText\": \"\\n\", \"newText\": \"\\r\\n\"}]"}"#;
    assert_cases(
        "edit_file",
        to_crlf,
        "{}",
        &[("/a/x=1\n", "/a/x=1\n", OTHER), ("/a/x=1\n", "/a/x=1\r\n", NEW)],
    );
}

#[test]
fn a_dry_run_of_another_tool_than_edit_file_must_change_nothing() {
    let arguments = r#"{"path": "x", "content": "1", "dryRun": true}"#;
    let mut call = call(arguments, None, None);
    call.action.verb = "write_file".to_owned();
    assert_eq!(Files::interpret(&call).writes, Some(true));
    assert_cases(
        "write_file",
        arguments,
        "{}",
        &[
            ("/a/x=0", "/a/x=1", OTHER),
            ("/a/x=0", "/a/x=0", "intended file_state"),
            ("", "/b/x=1", "?path_unsure"),
            (UNSEEN, "/a/x=1", "?no_before_look"),
        ],
    );
}

#[test]
fn only_a_success_is_reread_as_a_failure() {
    for (outcome, expected) in [
        (Outcome::Success, Some(Outcome::Failure)),
        (Outcome::Unknown, None),
        (Outcome::Refused, None),
    ] {
        let report = Some((outcome, r#""Error: timed out""#));
        let mut call = call(r#"{"path": "x", "content": "1"}"#, report, None);
        call.action.verb = "write_file".to_owned();
        assert_eq!(Files::interpret(&call).outcome, expected);
    }
}

#[test]
fn the_files_of_a_moved_folder_are_compared() {
    let many =
        |folder: &str| Vec::from_iter((0..300).map(|it| format!("{folder}/{it}=1"))).join(" ");
    assert_cases(
        "move_file",
        r#"{"source": "/a/x", "destination": "/b/y"}"#,
        "{}",
        &[
            ("/a/x/z=1", "/b/y/z=", UNSURE),
            ("/a/x/d/z=1", "/b/y/d/z=2", UNSURE),
            ("/a/x/d/z=1", "/b/y/d/z=1", NEW),
            (&many("/a/x"), &many("/b/y"), NEW),
        ],
    );
}

#[test]
fn only_edit_file_may_change_the_line_ends() {
    assert_cases(
        "Edit",
        r#"{"file_path": "/a/x", "old_string": "o\np", "new_string": "n\np"}"#,
        "{}",
        &[
            ("/a/x=o\r\np\r\nq", "/a/x=n\np\nq", UNSURE),
            ("/a/x=o\r\np\r\nq", "/a/x=n\r\np\r\nq", NEW),
            ("/a/x=o\np\nq", "/a/x=n\r\np\r\nq", UNSURE),
        ],
    );
}
