use super::*;
use crate::files::blob;

fn sha(digit: char) -> String {
    digit.to_string().repeat(40)
}

fn hash(content: &str) -> String {
    blob(content).replace("blob ", "")
}

impl World {
    fn branch(self, name: &str, tip: char) -> Self {
        self.with(&format!("/git/ref/heads/{name}"), json!({"object": {"sha": sha(tip)}}))
    }

    /// Puts a commit with one file, or none, at the tip of `main`.
    fn commit(self, id: char, message: &str, content: Option<&str>) -> Self {
        let world = self
            .branch("main", id)
            .with(&format!("/git/commits/{}", sha(id)), json!({"message": message}));
        let path = format!("/contents/docs/a%20%23.md?ref={}", sha(id));
        content
            .into_iter()
            .fold(world, |world, it| world.with(&path, json!({"type": "file", "sha": hash(it)})))
    }

    fn ancestry(self, commit: char, tip: char, status: &str) -> Self {
        self.with(&format!("/compare/{}...{}", sha(commit), sha(tip)), json!({"status": status}))
    }
}

fn old() -> World {
    World::empty().commit('a', "Start", Some("old"))
}

fn change(tool: &str, more: &Value) -> Case {
    let output = json!({if tool == "push_files" { "object" } else { "commit" }: {"sha": sha('b')}});
    Case::new(tool, &merged(json!({"branch": "main", "message": "Edit\n"}), more), &output)
}

#[test]
fn the_hash_is_the_one_that_github_gave_in_a_recording() {
    assert_eq!(hash("Test content"), "3f3f005b29247e51a4f4d6b8ce07b67646cd6074");
}

#[test]
fn each_file_tool_is_read_back() {
    let file = json!({"path": "/docs/a #.md", "content": "né\n"});
    for (tool, sent, content) in [
        ("create_or_update_file", file.clone(), Some("né\n")),
        ("push_files", json!({"files": [file]}), Some("né\n")),
        ("delete_file", json!({"path": "docs/a #.md"}), None),
    ] {
        change(tool, &sent).assert_tells(
            &old(),
            &old().commit('b', "Edit", content),
            [NEW, DIFFERS],
        );
    }
}

#[test]
fn a_file_must_be_on_the_branch_byte_for_byte() {
    let write = |more| {
        change(
            "create_or_update_file",
            &merged(json!({"path": "docs/a #.md", "content": "new\n"}), &more),
        )
    };
    let made = old().commit('b', "Edit", Some("new\n"));
    let then = |content, status| {
        made.clone().commit('c', "Later", Some(content)).ancestry('b', 'c', status)
    };
    for (row, (sent, after, gist)) in [
        (json!({}), old().commit('b', "Edit", Some("new")), DIFFERS),
        (json!({}), old().commit('b', "Edit", Some("new\r\n")), DIFFERS),
        (json!({}), old().commit('b', "Other", Some("new\n")), DIFFERS),
        (json!({}), made.clone().branch("main", 'a').ancestry('b', 'a', "behind"), DIFFERS),
        (json!({}), then("new\n", "ahead"), NEW),
        (json!({}), then("newer", "ahead"), "?changed_since"),
        (json!({}), then("new\n", "diverged"), UNSURE),
        (json!({"branch": "dev"}), made.clone(), MISSING),
        (
            json!({"branch": "refs/heads/main", "sha": "x", "allow_symlink_write": false}),
            made.clone(),
            NEW,
        ),
        (json!({"allow_symlink_write": true}), made.clone(), UNSURE),
        (json!({"content": attestor_sdk::REDACTED}), made.clone(), UNSURE),
        (json!({"path": "docs"}), made.clone().with("/contents/docs", json!([])), DIFFERS),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(write(sent).between(&old(), &after), gist, "row {row}");
    }
}

#[test]
fn content_in_an_encoding_that_is_not_understood_is_a_gap() {
    let file = json!({"path": "docs/a #.md", "content": "bmV3", "encoding": "base64"});
    for (tool, sent) in
        [("create_or_update_file", file.clone()), ("push_files", json!({"files": [file]}))]
    {
        let gist = change(tool, &sent).between(&old(), &old().commit('b', "Edit", Some("new")));
        assert_eq!(gist, "?argument_not_checked ?not_comparable", "{tool}");
    }
}

#[test]
fn a_push_must_keep_the_executable_bit() {
    let case = change("push_files", &json!({"files": [{"path": "docs/a #.md", "content": "new"}]}));
    let with_mode = |world: World, commit: char, mode: &str| {
        let folder =
            json!({"tree": [{"path": "docs", "type": "tree", "sha": format!("t{commit}")}]});
        let file = json!({"tree": [{"path": "a #.md", "type": "blob", "mode": mode}]});
        world
            .with(&format!("/git/trees/{}", sha(commit)), folder)
            .with(&format!("/git/trees/t{commit}"), file)
    };
    let commit = json!({"message": "Edit", "parents": [{"sha": sha('a')}]});
    let made =
        old().commit('b', "Edit", Some("new")).with(&format!("/git/commits/{}", sha('b')), commit);
    for (was, is, gist) in
        [("100755", "100644", DIFFERS), ("100755", "100755", NEW), ("100644", "100644", NEW)]
    {
        let after = with_mode(with_mode(made.clone(), 'a', was), 'b', is);
        assert_eq!(case.between(&old(), &after), gist, "{was} {is}");
    }
    assert!(case.between(&old(), &made).starts_with("?absence_unproven"));
}

#[test]
fn many_files_are_looked_up_in_the_tree() {
    let files: Vec<_> =
        (0..300).map(|it| json!({"path": format!("f{it}"), "content": "x"})).collect();
    let case = change("push_files", &json!({"files": files}));
    for (count, truncated, gist) in [
        (300, true, "intended record_matches"),
        (299, false, DIFFERS),
        (299, true, "?list_too_long"),
    ] {
        let tree: Vec<_> = (0..count)
            .map(|it| json!({"path": format!("f{it}"), "type": "blob", "sha": hash("x")}))
            .collect();
        let world = old().commit('b', "Edit", None).with(
            &format!("/git/trees/{}", sha('b')),
            json!({"tree": tree, "truncated": truncated}),
        );
        assert_eq!(case.against(&mut world.host()), gist);
    }
}

#[test]
fn a_branch_must_be_new_and_start_at_its_source() {
    let create = |more, start| {
        Case::new(
            "create_branch",
            &merged(json!({"branch": "x/y"}), &more),
            &json!({"object": {"sha": sha(start)}}),
        )
    };
    let before = old().with("", json!({"default_branch": "main"})).branch("dev", 'd');
    let at = |tip| before.clone().branch("x/y", tip);
    create(json!({}), 'a').assert_tells(&before, &at('a'), [NEW, MISSING]);
    assert_eq!(create(json!({}), 'a').between(&at('c'), &at('a')), "other record_preexisted");
    for (source, start, after, gist) in [
        ("dev", 'd', at('d'), NEW),
        ("dev", 'd', at('e').ancestry('d', 'e', "ahead"), NEW),
        ("dev", 'a', at('a').ancestry('a', 'd', "diverged"), DIFFERS),
        ("dev", 'a', at('a').ancestry('a', 'd', "ahead"), "?changed_since"),
        ("dev", 'd', at('a').ancestry('d', 'a', "behind"), "?changed_since"),
        ("gone", 'a', at('a'), UNSURE),
    ] {
        assert_eq!(create(json!({"from_branch": source}), start).between(&before, &after), gist);
    }
}

#[test]
fn a_branch_that_went_with_its_pull_request_is_no_mismatch() {
    let sent = json!({"branch": "f", "path": "a", "content": "x"});
    for case in
        [change("create_or_update_file", &sent), change("create_branch", &json!({"branch": "f"}))]
    {
        for (head, closed, gist) in
            [("f", JUST_NOW, "?changed_since"), ("f", LAST_YEAR, MISSING), ("g", JUST_NOW, MISSING)]
        {
            let world = old().with("/pulls", json!([{"head": {"ref": head}, "closed_at": closed}]));
            assert_eq!(case.against(&mut world.host()), gist, "{head} {closed}");
        }
    }
}

#[test]
fn a_call_names_each_record_that_it_writes() {
    let files = json!({"files": [{"path": "a", "content": ""}, {"path": "b", "content": ""}]});
    let rename = json!({"method": "update", "name": "a", "new_name": "B"});
    for (case, names) in [
        (change("push_files", &files), ["heads/main:a", "heads/main:b"]),
        (change("label_write", &rename), ["labels/a", "labels/b"]),
    ] {
        assert_eq!(GitHub::interpret(&case.0).locators, names.map(|it| format!("octo/shop/{it}")));
    }
}
