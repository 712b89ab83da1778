use super::values::SAME;
use super::{Rest, script};
use attestor_sdk::testing::{Script, call, gist};
use attestor_sdk::{Connector, Outcome};

const MISSING: &str = "other record_not_found";

/// Gives the gist, and what was asked for after the tool ran.
fn judge(
    rule: &str,
    report: (Outcome, &str),
    before: Option<&str>,
    mut host: Script,
) -> (String, Vec<String>) {
    let (arguments, rule) = (
        r#"{"title": "Tea"}"#,
        format!(r#"{{"expect": {{"title": "{{arguments.title}}"}}, "attempts": 1, {rule}}}"#),
    );
    let before = before.and_then(|list| {
        Rest::look_before(&call(arguments, None, Some(&rule)), &mut script(&[(200, list)]))
    });
    let mut call = call(arguments, Some(report), Some(&rule));
    call.action.at = Some(0);
    Rest::check_settings(&call.settings).unwrap();
    (gist::<Rest>(&call, before.as_deref(), &mut host), host.requested)
}

fn replies(bodies: &[&str]) -> Script {
    bodies.iter().fold(Script::default(), |script, body| script.reply(200, body))
}

const NAMED: (Outcome, &str) = (Outcome::Success, r#"{"id": "2"}"#);
const OLD: &str = r#"{"id": 1, "title": "Jam"}"#;
const OWN: &str = r#"{"id": 2, "title": "Tea"}"#;

#[test]
fn a_record_is_found_on_any_page_and_missing_only_from_a_whole_list() {
    let find = |more: &str, host| {
        judge(
            &format!(r#""get": "/a?x=1", "find": {{"id": "{{output.id}}"}}{more}"#),
            NAMED,
            None,
            host,
        )
    };
    let (old, own) = (&format!("[{OLD}]"), &format!("[{OWN}]"));
    let wrapped = |item: &str, next: &str| format!(r#"{{"all": [{item}], "next": "{next}"}}"#);
    for (more, host, expected, last) in [
        (
            "",
            Script::default()
                .reply_with(200, &[("link", "</b?p=2>; rel=next")], old)
                .reply(200, own),
            SAME,
            "/a?p=2",
        ),
        ("", replies(&[old]), "?absence_unproven", "/a?x=1"),
        ("", replies(&["[]"]), MISSING, "/a?x=1"),
        ("", replies(&[&format!("[{OWN}, {OWN}]")]), "?record_not_located", "/a?x=1"),
        ("", script(&[(404, "{}")]), "?absence_unproven", "/a?x=1"),
        (r#", "pages": "one""#, replies(&[old]), MISSING, "/a?x=1"),
        (r#", "pages": "one""#, replies(&[r#"[{"key": 2}]"#]), "?record_not_located", "/a?x=1"),
        (r#", "pages": {"number": "p"}"#, replies(&[old, "[]"]), MISSING, "/a?x=1&p=2"),
        (r#", "pages": {"number": "p"}"#, replies(&[old, old]), "?unreadable_reply", "/a?x=1&p=2"),
        (r#", "pages": {"offset": "from"}"#, replies(&[old, own]), SAME, "/a?x=1&from=1"),
        (
            r#", "items": "all", "pages": {"cursor": "next", "parameter": "c"}"#,
            replies(&[&wrapped("", "a&b"), &wrapped(OLD, "")]),
            MISSING,
            "/a?x=1&c=a%26b",
        ),
        (
            r#", "items": "all", "pages": {"cursor": "next"}"#,
            replies(&[&wrapped(OLD, "https://h/b?c=1"), &wrapped(OWN, "")]),
            SAME,
            "/a?c=1",
        ),
        (
            r#", "items": "all", "pages": "one""#,
            replies(&[r#"{"all": [], "ok": false}"#]),
            "?unreadable_reply",
            "/a?x=1",
        ),
        (
            r#", "items": "all", "pages": {"cursor": "after"}"#,
            replies(&[&wrapped(OLD, "b")]),
            "?unreadable_reply",
            "/a?x=1",
        ),
        (
            r#", "items": "all", "pages": {"cursor": "after"}"#,
            replies(&[&wrapped(OLD, "")]),
            MISSING,
            "/a?x=1",
        ),
        (r#", "items": "all""#, replies(&[own]), "?unreadable_reply", "/a?x=1"),
    ] {
        let (gist, asked) = find(more, host);
        assert_eq!((gist.as_str(), asked.last().unwrap().as_str()), (expected, last), "{more}");
    }
}

#[test]
fn a_list_shows_a_twin_and_a_write_that_was_reported_as_failed() {
    let rule = r#""get": "/a/{output.id}", "list": {"get": "/a", "pages": "one"}"#;
    let (old, own) = (&format!("[{OLD}]"), &format!("[{OLD}, {OWN}]"));
    let (twin, both) =
        (r#"[{"id": 3, "title": "Tea"}]"#, &format!(r#"[{OWN}, {{"id": 3, "title": "Tea"}}]"#));
    let failed = (Outcome::Failure, r#""timed out""#);
    for (report, before, after, expected) in [
        (NAMED, Some(old.as_str()), [OWN, own].as_slice(), "new record_matches"),
        (NAMED, Some(old), &[OWN, both], "new record_matches !duplicate_effect"),
        (NAMED, Some(twin), &[OWN, both], "new record_matches"),
        (NAMED, None, &[OWN, both], "intended record_matches ?duplicate_effect"),
        (NAMED, Some(own), &[OWN], "other record_preexisted"),
        (NAMED, Some(old), &[OWN, r#"[{"id": 2}]"#], "new record_matches ?duplicates_not_checked"),
        (failed, Some(old), &[own, own], "new record_matches"),
        (failed, Some(old), &[old, old], MISSING),
        (failed, None, &[own], "?record_not_located"),
    ] {
        assert_eq!(
            judge(rule, report, before, replies(after)).0,
            expected,
            "{before:?} to {after:?}"
        );
    }
}

#[test]
fn a_graphql_query_reads_a_record_back() {
    let rule = r#""query": "query ($id: ID!) { issue(id: $id) { title } }", "variables": {"id": "{output.id}"}, "not_found_error": "Entity not found""#;
    for (reply, expected) in [
        (r#"{"data": {"issue": {"title": "Tea"}}}"#, SAME),
        (r#"{"data": {"issue": {"title": "Te"}}}"#, "other value_mismatch"),
        (r#"{"data": {"issue": null}}"#, MISSING),
        (r#"{"errors": [{"message": "Entity not found: Issue"}]}"#, MISSING),
        (
            r#"{"data": {"issue": null}, "errors": [{"message": "Forbidden"}]}"#,
            "?graphql_error pending",
        ),
    ] {
        assert_eq!(
            judge(rule, NAMED, None, replies(&[reply])),
            (expected.to_owned(), vec!["/graphql".to_owned()])
        );
    }
    assert_eq!(
        judge(rule, (Outcome::Success, r#"{"id": null}"#), None, replies(&[])).0,
        "?unresolved_template"
    );
}

#[test]
fn a_second_new_record_that_only_lacks_a_value_may_be_the_calls() {
    let rule = r#"{"get": "/a/{output.id}", "list": {"get": "/a", "pages": "one"},
        "expect": {"title": "{arguments.title}", "note": "{arguments.note}"}}"#;
    let arguments = r#"{"title": "Tea", "note": "Hot"}"#;
    let own = r#"{"id": 2, "title": "Tea", "note": "Hot"}"#;
    for (other, is_old, expected) in [
        (
            r#"{"id": 3, "title": "Tea", "note": null}"#,
            false,
            "new record_matches ?duplicate_effect",
        ),
        (r#"{"id": 3, "title": "Tea", "note": ""}"#, true, "new record_matches"),
        (r#"{"id": 3, "title": "Tea", "note": "Iced"}"#, false, "new record_matches"),
        (r#"{"id": 3, "title": "", "note": null}"#, false, "new record_matches"),
    ] {
        let earlier = format!("[{}]", if is_old { other } else { "" });
        let before =
            Rest::look_before(&call(arguments, None, Some(rule)), &mut replies(&[&earlier]));
        let host = &mut replies(&[own, &format!("[{own}, {other}]")]);
        let call = call(arguments, Some(NAMED), Some(rule));
        assert_eq!(gist::<Rest>(&call, before.as_deref(), host), expected, "{other}");
    }
}
