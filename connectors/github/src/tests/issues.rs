use super::*;

fn update(tool: &str, more: &Value) -> Case {
    Case::new(tool, &merged(json!({"issue_number": 4}), more), &json!({"id": "9004"}))
}

fn labels(names: &[&str]) -> Value {
    json!({"labels": names.iter().map(|it| json!({"name": it})).collect::<Vec<_>>()})
}

#[test]
fn a_new_issue_is_found_from_either_servers_answer() {
    let older = Case::new("create_issue", &json!({"title": "Crash"}), &issue(&json!({})));
    for case in [create_issue(&json!({})), older] {
        case.assert_tells(&World::empty(), &with_issue(&json!({})), [NEW, MISSING]);
    }
}

#[test]
fn each_update_tool_is_read_back() {
    let closed = json!({"state": "closed", "state_reason": "not_planned"});
    for (tool, sent, stored) in [
        (
            "issue_write",
            json!({"method": "update", "title": "B", "issue_number": "4"}),
            json!({"title": "B"}),
        ),
        ("update_issue", json!({"state": "closed"}), closed.clone()),
        ("update_issue_title", json!({"title": "B"}), json!({"title": "B"})),
        ("update_issue_body", json!({"body": "B"}), json!({"body": "B"})),
        ("update_issue_labels", json!({"labels": ["a", {"name": "b"}]}), labels(&["b", "a"])),
        (
            "update_issue_assignees",
            json!({"assignees": [{"login": "al"}]}),
            json!({"assignees": [{"login": "Al"}]}),
        ),
        ("update_issue_milestone", json!({"milestone": 2}), json!({"milestone": {"number": 2}})),
        ("update_issue_type", json!({"issue_type": "bug"}), json!({"type": {"name": "Bug"}})),
        ("update_issue_state", closed.clone(), closed.clone()),
    ] {
        update(tool, &sent).assert_tells(
            &with_issue(&json!({})),
            &with_issue(&stored),
            [NEW, DIFFERS],
        );
    }
}

#[test]
fn rewriting_is_forgiven_and_loss_is_not() {
    for (sent, stored, gist) in [
        (json!({"labels": ["BUG", "é"]}), labels(&["É", "bug"]), NEW),
        (json!({"labels": ["bug"]}), labels(&["bug", "triage"]), NEW),
        (json!({"labels": ["bug", "ui"]}), labels(&["bug", "triage"]), DIFFERS),
        (json!({"labels": "bug"}), json!({}), UNCHECKED),
        (json!({"labels": [{"name": "a", "rationale": "why"}]}), labels(&["a"]), UNCHECKED),
        (json!({"labels": [{"name": "a", "is_suggestion": true}]}), json!({}), "?only_suggested"),
        (json!({"assignees": ["al"]}), json!({}), DIFFERS),
        (
            json!({"assignees": ["copilot-swe-agent[bot]"]}),
            json!({"assignees": [{"login": "Copilot"}]}),
            NEW,
        ),
        (json!({"milestone": 2}), json!({}), DIFFERS),
        (
            json!({"milestone": 0, "duplicate_of": 0, "issue_fields": [], "type": ""}),
            json!({}),
            NEW,
        ),
        (json!({"milestone": 0}), json!({"milestone": {"number": 2}}), UNSURE),
        (json!({"type": "Bug"}), json!({}), DIFFERS),
        (json!({"type": null}), json!({"type": {"name": "Bug"}}), DIFFERS),
        (json!({"issue_fields": [{"field_name": "Size", "value": "L"}]}), json!({}), UNCHECKED),
        (json!({"body": ""}), json!({}), NEW),
        (json!({"body": "a\nb\n", "title": " Crash\n"}), json!({"body": "a\r\nb"}), NEW),
        (json!({"body": "a\nb"}), json!({"body": "a b"}), DIFFERS),
        (json!({"body": "\"a\""}), json!({"body": "&#34;a&#34;"}), DIFFERS),
        (json!({"state": "open", "state_reason": "completed"}), json!({}), NEW),
        (json!({"state_reason": "completed"}), json!({}), UNCHECKED),
        (json!({}), json!({"pull_request": {}}), MISSING),
    ] {
        assert_eq!(
            create_issue(&sent).between(&World::empty(), &with_issue(&stored)),
            gist,
            "{sent}"
        );
    }
}

#[test]
fn an_update_that_was_silently_ignored_differs() {
    let closed = |reason| json!({"state": "closed", "state_reason": reason});
    for (sent, stored) in [
        (json!({"body": "New"}), json!({"body": "Old"})),
        (json!({"labels": []}), labels(&["old"])),
        (json!({"assignees": []}), json!({"assignees": [{"login": "al"}]})),
        (closed("not_planned"), closed("completed")),
    ] {
        let world = with_issue(&stored);
        assert_eq!(update("update_issue", &sent).between(&world, &world), DIFFERS, "{sent}");
    }
}

#[test]
fn an_empty_body_or_an_unknown_argument_is_no_mismatch() {
    let world = with_issue(&json!({"body": "Old"}));
    for (tool, sent, gist) in [
        (
            "issue_write",
            json!({"method": "update", "title": "Crash", "body": ""}),
            "intended record_matches",
        ),
        ("update_issue", json!({"body": ""}), UNSURE),
        (
            "update_issue",
            json!({"body": "T2xk", "encoding": "base64"}),
            "?argument_not_checked ?not_comparable",
        ),
        (
            "update_issue",
            json!({"title": "Other", "encoding": "base64"}),
            "other value_mismatch ?argument_not_checked",
        ),
        (
            "update_issue",
            json!({"body": "New", "rationale": "Why"}),
            "other value_mismatch ?argument_not_checked",
        ),
    ] {
        assert_eq!(update(tool, &sent).between(&world, &world), gist, "{sent}");
    }
}

#[test]
fn a_label_that_was_added_later_is_told_from_one_that_was_kept() {
    let case = update("update_issue_labels", &json!({"labels": ["bug"]}));
    let before = with_issue(&merged(labels(&["old"]), &json!({"updated_at": A_MINUTE_AGO})));
    let removed = |at| json!([{"event": "unlabeled", "label": {"name": "old"}, "created_at": at}]);
    for (other, events, gist) in [
        ("triage", json!([]), NEW),
        ("old", json!([]), DIFFERS),
        ("old", removed(LAST_YEAR), DIFFERS),
        ("old", removed(JUST_NOW), NEW),
    ] {
        let after = with_issue(&labels(&["bug", other])).with("/issues/4/events", events);
        assert_eq!(case.between(&before, &after), gist, "{other}");
        assert_eq!(case.against(&mut after.host()), UNSURE);
    }
}

#[test]
fn an_old_issue_is_not_credited_and_a_twin_is_a_duplicate() {
    let (case, there) = (create_issue(&json!({})), with_issue(&json!({})));
    assert_eq!(case.between(&there, &there), "other record_preexisted");
    assert_eq!(
        case.against(&mut with_issue(&json!({"created_at": LAST_YEAR})).host()),
        "other record_preexisted"
    );
    for (twin, gist) in [
        (json!({}), "new record_matches ?duplicate_effect"),
        (json!({"user": {"login": "someone"}}), NEW),
        (json!({"body": "Another"}), NEW),
        (json!({"assignees": [{"login": "al"}]}), NEW),
        (json!({"pull_request": {}}), NEW),
    ] {
        let twin = issue(&merged(json!({"number": 3, "created_at": A_MINUTE_AGO}), &twin));
        let before = World::empty().with("/issues", json!([twin]));
        let after = there.clone().with("/issues", json!([issue(&json!({})), twin]));
        assert_eq!(case.between(&before, &after), gist, "{twin}");
    }
    let assigned = |login| json!({"assignees": [{"login": login}]});
    let twin = issue(&merged(json!({"number": 3, "created_at": A_MINUTE_AGO}), &assigned("al")));
    let after = with_issue(&assigned("bo")).with("/issues", json!([issue(&assigned("bo")), twin]));
    assert_eq!(create_issue(&json!({"assignees": ["bo"]})).against(&mut after.host()), NEW);
}

#[test]
fn an_issue_in_another_repository_does_not_count() {
    let output = json!({"url": "https://github.com/octo/other/issues/4"});
    let case = Case::new("create_issue", &json!({"title": "Crash"}), &output);
    let world = World::empty().with("/issues/4", issue(&json!({})));
    assert_eq!(case.between(&world, &world), MISSING);
}

#[test]
fn a_comment_must_be_on_its_issue() {
    let comment = |id, number, at| {
        let url = format!("https://api.github.com/repos/octo/shop/issues/{number}");
        json!({"id": id, "body": "Done", "issue_url": url, "created_at": at})
    };
    let holding = |number| {
        let it = comment(7, number, JUST_NOW);
        World::empty().with("/issues/4/comments", json!([it])).with("/issues/comments/7", it)
    };
    let add = |more, output| {
        Case::new("add_issue_comment", &merged(json!({"issue_number": 4}), &more), &output)
    };
    let (case, empty) = (add(json!({"body": "Done"}), json!({"id": "7"})), World::empty());
    case.assert_tells(&empty, &holding(4), [NEW, MISSING]);
    assert_eq!(case.between(&empty, &holding(5)), DIFFERS);
    assert_eq!(
        add(json!({"body": "Gone"}), json!({"id": 7})).between(&empty, &holding(4)),
        DIFFERS
    );

    let both = add(json!({"body": "Done", "reaction": "+1"}), json!({"comment": {"id": "7"}}));
    assert_eq!(both.against(&mut holding(4).host()), UNCHECKED);
    let reaction = add(json!({"reaction": "+1"}), json!({"id": "7"}));
    assert_eq!(reaction.against(&mut holding(4).host()), "?unknown_tool");

    let twice = holding(4).with("/issues/4/comments", json!([comment(6, 4, A_MINUTE_AGO)]));
    assert_eq!(case.against(&mut twice.host()), "new record_matches ?duplicate_effect");
}

#[test]
fn labels_are_made_changed_and_deleted() {
    let write = |more| {
        Case::new("label_write", &merged(json!({"name": "a/b c"}), &more), &json!("label done"))
    };
    let label = |name, color| json!({"id": 1, "name": name, "color": color, "description": null});
    let (none, red) =
        (World::empty(), World::empty().with("/labels/a%2Fb%20c", label("a/b c", "ff0000")));
    let renamed = World::empty().with("/labels/d", label("d", "ff0000"));
    let create = write(json!({"method": "create", "color": "FF0000"}));
    let rename = write(json!({"method": "update", "new_name": "d"}));
    create.assert_tells(&none, &red, [NEW, MISSING]);
    rename.assert_tells(&red, &renamed, [NEW, DIFFERS]);
    write(json!({"method": "delete"})).assert_tells(
        &red,
        &none,
        ["new record_gone", "other record_still_present"],
    );
    assert_eq!(create.between(&red, &red), "other record_preexisted");
    assert_eq!(rename.between(&red, &red.clone().with("/labels/d", label("d", "000000"))), DIFFERS);
    for lost in [json!({"color": "00ff00"}), json!({"description": "Urgent"})] {
        assert_eq!(write(merged(json!({"method": "update"}), &lost)).between(&red, &red), DIFFERS);
    }
}

#[test]
fn with_no_before_look_a_failure_is_not_confirmed_by_what_may_be_part_of_it() {
    let create = create_issue(&json!({"body": "The whole text"})).failed();
    assert_eq!(create.against(&mut World::empty().host()), MISSING);
    let cut = with_issue(&json!({"body": "The who"}));
    assert_eq!(create.against(&mut cut.host()), "?record_not_located pending");

    let label = update("update_issue_labels", &json!({"labels": ["Bug", "p1"]})).failed();
    assert_eq!(label.against(&mut with_issue(&labels(&["old"])).host()), DIFFERS);
    let half = label.against(&mut with_issue(&labels(&["bug"])).host());
    assert_eq!(half, format!("{DIFFERS} {UNSURE}"));
}

#[test]
fn with_no_before_look_a_recent_record_is_not_blamed_on_a_failure() {
    let mut case = create_issue(&json!({}));
    case.0.action.report.as_mut().unwrap().outcome = Outcome::Failure;
    let world = with_issue(&json!({"created_at": A_MINUTE_AGO}));
    assert_eq!(case.against(&mut world.host()), "intended record_matches");
}

#[test]
fn an_edited_comment_is_compared() {
    let saying = |body| World::empty().with("/issues/comments/7", json!({"id": 7, "body": body}));
    let edit = Case::new(
        "update_issue_comment",
        &json!({"comment_id": 7, "body": "New"}),
        &json!({"id": "8"}),
    );
    edit.assert_tells(&saying("Old"), &saying("New"), [NEW, DIFFERS]);
}

#[test]
fn copilot_joins_the_other_assignees() {
    let assign = |more| {
        Case::new("assign_copilot_to_issue", &merged(json!({"issue_number": 4}), &more), &json!({}))
    };
    let before = with_issue(&json!({"assignees": [{"login": "al"}]}));
    let after = with_issue(&json!({"assignees": [{"login": "al"}, {"login": "Copilot"}]}));
    assign(json!({})).assert_tells(&before, &after, [NEW, DIFFERS]);
    assert_eq!(assign(json!({"base_ref": "dev"})).between(&before, &after), UNCHECKED);
}

#[test]
fn a_list_may_come_as_json_in_a_string() {
    let after = with_issue(&json!({"labels": [{"name": "bug"}]}));
    for (labels, gist) in [(r#"["bug"]"#, NEW), (r#"["ui"]"#, DIFFERS), ("bug", UNCHECKED)] {
        assert_eq!(create_issue(&json!({"labels": labels})).between(&World::empty(), &after), gist);
    }
}

#[test]
fn an_empty_description_that_kept_the_old_one_is_a_gap() {
    let label = |color| json!({"id": 1, "name": "a", "color": color, "description": "Old"});
    let [red, green] = ["ff0000", "00ff00"].map(|it| World::empty().with("/labels/a", label(it)));
    let sent = json!({"method": "update", "name": "a", "color": "00ff00", "description": ""});
    assert_eq!(Case::new("label_write", &sent, &json!("done")).between(&red, &green), UNSURE);
}

const SOON_AFTER: &str = "2027-01-15T08:00:09Z";
const UNDONE: &str = "?changed_since";

fn event(kind: &str, label: &str, by: &str, at: &str) -> Value {
    json!({"event": kind, "label": {"name": label}, "actor": {"login": by}, "created_at": at})
}

#[test]
fn the_events_show_whether_the_call_added_another_label() {
    let sent = json!({"labels": ["bug"]});
    let (create, change) = (create_issue(&sent), update("update_issue_labels", &sent));
    let before = with_issue(&json!({"updated_at": A_MINUTE_AGO}));
    let own = event("labeled", "bug", "agent", JUST_NOW);
    let after = |events| with_issue(&labels(&["bug", "p1"])).with("/issues/4/events", events);
    for (by, at, gist) in
        [("agent", JUST_NOW, DIFFERS), ("bot", JUST_NOW, NEW), ("agent", SOON_AFTER, NEW)]
    {
        let after = after(json!([own, event("labeled", "p1", by, at)]));
        assert_eq!(create.between(&World::empty(), &after), gist, "{by} {at}");
        assert_eq!(change.between(&before, &after), gist, "{by} {at}");
    }
    // The call had nothing to add, so no event dates it.
    let before = with_issue(&merged(labels(&["bug"]), &json!({"updated_at": A_MINUTE_AGO})));
    for (by, gist) in [("agent", UNSURE), ("bot", "intended record_matches")] {
        let after = after(json!([event("labeled", "p1", by, JUST_NOW)]));
        assert_eq!(change.clone().by("agent").between(&before, &after), gist, "{by}");
    }
}

#[test]
fn an_assignee_is_the_work_of_the_assigner_and_not_of_the_actor() {
    let [al, bo] = ["al", "bo"].map(|login| json!({"login": login}));
    for (by, gist) in [("agent", DIFFERS), ("bot", NEW)] {
        let assigned = json!({
            "event": "assigned", "actor": bo, "assignee": bo, "assigner": {"login": by},
            "created_at": JUST_NOW,
        });
        let after =
            with_issue(&json!({"assignees": [al, bo]})).with("/issues/4/events", json!([assigned]));
        let case = create_issue(&json!({"assignees": ["al"]}));
        assert_eq!(case.between(&World::empty(), &after), gist, "{by}");
    }
}

#[test]
fn a_label_that_someone_took_off_again_is_no_mismatch() {
    let sent = json!({"labels": ["bug"]});
    let (create, change) = (create_issue(&sent), update("update_issue_labels", &sent).by("agent"));
    let had = |names| with_issue(&merged(labels(names), &json!({"updated_at": A_MINUTE_AGO})));
    let after = |events| with_issue(&json!({})).with("/issues/4/events", events);
    let removal = |by, at| event("unlabeled", "bug", by, at);
    let undone =
        after(json!([event("labeled", "bug", "agent", JUST_NOW), removal("bot", JUST_NOW)]));
    assert_eq!(create.between(&World::empty(), &undone), UNDONE);
    assert_eq!(change.between(&had(&[]), &undone), UNDONE);
    assert_eq!(change.against(&mut undone.host()), UNDONE);
    for (names, by, at, gist) in [
        (["bug"].as_slice(), "bot", JUST_NOW, UNDONE),
        (&["bug"], "agent", JUST_NOW, DIFFERS),
        (&[], "bot", A_MINUTE_AGO, DIFFERS),
    ] {
        assert_eq!(
            change.between(&had(names), &after(json!([removal(by, at)]))),
            gist,
            "{by} {at}"
        );
    }
}
