//! `rules suggest`.

use crate::support::{
    Gitea, Output, Project, Reply, Server, VERIFIED, gap, gist, prepared, repository, with,
};
use serde_json::{Value, json};

/// An operation, its arguments, the same with one changed, and a name for its answer's id.
/// `$name` stands for such an id. Each line runs on what those before it left.
const WRITES: &str = r##"
createCurrentUserRepo | {"name": "lab", "description": "A", "private": true} | {"private": false}
repoEdit | {"description": "B", "website": "https://shop.example"} | {"description": "C"}
issueCreateLabel | {"name": "bug", "color": "00aabb", "description": "A"} | {"name": "tea"} | label
issueEditLabel | {"id": $label, "name": "fault"} | {"name": "tea"}
issueCreateMilestone | {"title": "One", "description": "A"} | {"description": "B"} | milestone
issueEditMilestone | {"id": $milestone, "title": "Two"} | {"state": "closed"}
issueCreateIssue | {"title": "Tea", "body": "Größe", "labels": [$label], "milestone": $milestone, "assignees": null} | {"labels": [999]}
issueEditIssue | {"index": 1, "state": "closed", "title": "Milk"} | {"state": "open"}
issueCreateComment | {"index": 1, "body": "A"} | {"body": "B"} | comment
issueEditComment | {"id": $comment, "body": "C"} | {"body": "D"}
issueDeleteComment | {"id": $comment}
issueDeleteLabel | {"id": $label}
issueDeleteMilestone | {"id": $milestone}
issueDelete | {"index": 1}
repoCreateRelease | {"tag_name": "v1", "name": "One", "body": "A", "prerelease": true} | {"draft": true} | release
repoEditRelease | {"id": $release, "body": "B"} | {"prerelease": false}
repoDeleteRelease | {"id": $release}
repoDeleteTag | {"tag": "v1"}
repoCreateTagProtection | {"name_pattern": "v*", "whitelist_usernames": ["ada"]} | {"name_pattern": "w*"} | tags
repoEditTagProtection | {"id": $tags, "name_pattern": "x*"} | {"name_pattern": "y*"}
repoDeleteTagProtection | {"id": $tags}
repoEditBranchProtection | {"name": "main", "required_approvals": 3} | {"required_approvals": 4}
repoUpdateTopics | {"topics": ["tea", "milk"]} | {"topics": ["tea", "jam"]}
orgCreate | {"username": "guild", "full_name": "A", "visibility": "limited"} | {"visibility": "private"}
orgEdit | {"org": "guild", "full_name": "B", "location": "Oslo"} | {"location": "Rome"}
orgCreateLabel | {"org": "guild", "name": "bug", "color": "00aabb"} | {"color": "ffffff"} | shared
orgEditLabel | {"org": "guild", "id": $shared, "description": "A"} | {"description": "B"}
orgDeleteLabel | {"org": "guild", "id": $shared}
orgDelete | {"org": "guild"}
"##;

#[test]
fn rules_from_giteas_own_description_tell_true_reports_from_false() {
    let gitea = Gitea::start();
    gitea.call("POST /user/repos", &json!({"name": "shop", "private": true, "auto_init": true}));
    gitea.call("POST /repos/ada/shop/branch_protections", &json!({"rule_name": "main"}));
    let api = gitea.description();
    let project = Project::empty().with_variable("TOKEN", &gitea.token("writer"));
    project.write("gitea.json", api.to_string());
    let rules = project.run("rules suggest --openapi gitea.json --target gitea");
    rules.expect(0, "renderMarkdown: it is POST /markdown, and").expect(0, "Guessed: `index` in");
    let target = format!(
        "[targets.gitea]\nconnector = \"rest\"\nurl = \"{}\"\ntoken_env = \"TOKEN\"\n",
        gitea.url
    );
    project.write("attestor.toml", target + &rules.stdout);

    let mut engine = crate::renewal::Running::open(&project);
    let mut judge = |verb: &str, arguments: &Value, output: &Value| {
        engine.gist(&json!({"verb": verb, "target": "gitea", "arguments": arguments, "report": {"outcome": "success", "output": output}}))
    };
    let send = |verb: &str, arguments: &Value| {
        let mut items = api["paths"].as_object().unwrap().iter();
        let (method, path) = items
            .find_map(|(path, item)| {
                Some((item.as_object()?.iter().find(|it| it.1["operationId"] == verb)?.0, path))
            })
            .unwrap();
        let (mut line, mut body) =
            (format!("{} {path}", method.to_uppercase()), arguments.as_object().unwrap().clone());
        for name in path.split(['{', '}']).skip(1).step_by(2) {
            line = line.replace(
                &format!("{{{name}}}"),
                body.remove(name).unwrap().to_string().trim_matches('"'),
            );
        }
        gitea.call(&line, &body.into())
    };
    let (mut table, mut wrong, count) =
        (WRITES.trim().to_owned(), Vec::new(), WRITES.trim().lines().count());
    for index in 0..count {
        let parts =
            Vec::from_iter(table.lines().nth(index).unwrap().split(" | ").map(str::to_owned));
        let (verb, parse) =
            (parts[0].as_str(), |text: &String| serde_json::from_str::<Value>(text).unwrap());
        let arguments = with(with(parse(&parts[1]), "owner", "ada"), "repo", "shop");
        let mut expect = |verdict: &str, gist: String| {
            wrong.extend((!gist.starts_with(verdict)).then(|| format!("{verb}: {gist}")))
        };
        if !verb.to_lowercase().contains("create") {
            expect("MISMATCH", judge(verb, &arguments, &Value::Null));
        }
        let output = send(verb, &arguments);
        if let Some(changed) = parts.get(2).map(parse) {
            let other = changed
                .as_object()
                .unwrap()
                .iter()
                .fold(arguments.clone(), |all, (key, it)| with(all, key, it.clone()));
            expect("MISMATCH", judge(verb, &other, &output));
        }
        expect(VERIFIED, judge(verb, &arguments, &output));
        table = parts.get(3).map_or(table.clone(), |name| {
            table.replace(&format!("${name}"), &output["id"].to_string())
        });
    }
    // What Gitea rewrites, moves or does not show is never a MISMATCH.
    for (verb, arguments) in [
        ("issueCreateLabel", json!({"name": "tea", "color": "#00AABB"})),
        ("issueCreateIssue", json!({"title": " Tea ", "closed": true})),
        ("issueEditIssue", json!({"index": 2, "due_date": "2030-01-01T09:00:00Z", "title": ""})),
        (
            "repoCreateHook",
            json!({"type": "gitea", "events": ["issues"], "active": false, "config": {"url": "http://127.0.0.1:1", "content_type": "json"}}),
        ),
        ("repoCreateFile", json!({"filepath": "a.txt", "content": "YQ==", "new_branch": "side"})),
        ("repoEdit", json!({"name": "store", "description": "D"})),
    ] {
        let arguments = with(with(arguments, "owner", "ada"), "repo", "shop");
        let gist = judge(verb, &arguments, &send(verb, &arguments));
        wrong.extend((!gist.starts_with("UNVERIFIABLE")).then(|| format!("{verb}: {gist}")));
    }
    assert_eq!((wrong, count >= 20), (Vec::new(), true));
    drop((engine, gitea));
    project.assert_verifies_and_replays();
}

#[test]
fn a_list_of_tools_gives_the_verbs_and_the_places_of_the_arguments() {
    let server = Server::start(|_, _| {
        Reply::new(
            200,
            json!({"data": {"id": "7", "title": "Tea", "due": "2027-01-01T00:00:00Z", "labels": [{"id": 1, "name": "Web"}]}}),
        )
    });
    let project = Project::empty();
    let takes = |name: &str, properties: Value| json!({"name": name, "inputSchema": {"properties": properties}});
    let tools = json!([
        takes("create_task", json!({"body": {"type": "object"}, "silent": {}})),
        takes("api-list-tasks", json!({})),
        takes("delete_task", json!({"id": {}})),
        with(takes("search", json!({})), "annotations", json!({"readOnlyHint": true})),
    ]);
    project.write("tools.json", json!({"tools": tools}).to_string());
    let suggest = format!(
        "rules suggest --target t --openapi {}",
        repository().join("tests/targets/tasks.yaml").display()
    );
    let found = project.run(&format!("{suggest} --tools tools.json --json")).json();
    assert_eq!(
        (&found["writes"], &found["reads"]),
        (&json!(["create_task"]), &json!(["api-list-tasks"]))
    );
    let rules = found["toml"].as_str().unwrap();
    for text in [
        "must end in https://tasks.example/v2",
        "Guessed: this tool is the operation listTasks",
        "the tool has no argument `taskId`",
        "search: no one operation",
    ] {
        assert!(rules.contains(text), "{text}: {rules}");
    }
    let target = format!("[targets.t]\nconnector = \"rest\"\nurl = \"{}\"\n", server.url);
    project.write("attestor.toml", target.clone() + rules);
    let create = |body: Value| {
        let report = json!({"outcome": "success", "output": {"data": {"id": fastrand::u32(..)}}});
        gist(&project.check(&json!({"verb": "create_task", "target": "t", "arguments": {"body": body}, "report": report})))
    };
    let sound =
        json!({"title": "Tea", "due": "2027-01-01T01:00:00+01:00", "labels": [{"name": "Web"}]});
    assert_eq!([create(sound.clone()), create(sound.to_string().into())], [VERIFIED; 2]);
    assert!(
        create(with(sound.clone(), "labels", json!([{"name": "App"}]))).starts_with("MISMATCH")
    );
    assert_eq!(create(with(sound, "notify", true)), gap("argument_not_checked"));

    project.write("attestor.toml", target + &project.run(&suggest).stdout);
    assert!(!project.run("doctor").expect(0, "").text().contains("evil"));
    project.run("rules suggest --target t --openapi tools.json").expect(2, "it has no `paths`");
}

#[test]
fn a_real_server_is_asked_for_its_tools() {
    let (project, package) = (
        Project::empty(),
        prepared("ATTESTOR_TEST_NODE_MODULES").join("@notionhq/notion-mcp-server"),
    );
    let mut suggest = project.command("rules suggest --json --target notion --openapi");
    suggest
        .arg(package.join("scripts/notion-openapi.json"))
        .args(["--", "node"])
        .arg(package.join("bin/cli.mjs"));
    let found =
        Output::from(suggest.env("BASE_URL", "http://127.0.0.1:1").output().unwrap()).json();
    assert!(found["reads"].as_array().unwrap().contains(&json!("API-retrieve-a-page")), "{found}");
    assert!(found["unpaired"].to_string().contains("API-post-search"), "{found}");
}

#[test]
fn a_schema_that_holds_itself_is_followed_only_so_far() {
    let node = json!({"$ref": "#/components/schemas/Node"});
    let body = json!({"content": {"application/json": {"schema": node}}});
    let item = json!({
        "parameters": [{"name": "id", "in": "path"}],
        "get": {"operationId": "get", "responses": {"200": body}},
        "put": {"operationId": "put", "requestBody": body, "responses": {"200": body}},
    });
    let schema =
        json!({"type": "object", "properties": {"name": {"type": "string"}, "@parent": node}});
    let api = json!({"openapi": "3.0.0", "paths": {"/nodes/{id}": item}, "components": {"schemas": {"Node": schema}}});
    let project = Project::empty();
    project.write("api.json", api.to_string());
    project.run("rules suggest --target t --openapi api.json").expect(0, "@parent");
}
