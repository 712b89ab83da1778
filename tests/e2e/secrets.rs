//! What is kept out of the evidence by its name, and what is kept of a read.

use crate::support::{Project, Reply, Server, VERIFIED, gap, orders_config, update, with};
use serde_json::json;

pub fn assert_lacks(project: &Project, secrets: &[&str]) {
    let stored = String::from_utf8_lossy(&project.bytes_below(".attestor")).into_owned();
    let kept: Vec<_> = secrets.iter().filter(|it| stored.contains(**it)).collect();
    assert!(kept.is_empty(), "{kept:?}");
}

#[test]
fn secret_names_are_masked_in_any_spelling_and_at_any_depth() {
    let server = Server::start(|_, _| {
        let owner =
            json!({"Access-Token": "from-target", "ssn": "078-05-1120", "hint": "it is sent-pw-1"});
        Reply::new(200, json!({"status": "shipped", "owner": [owner]}))
    });
    let project =
        Project::new(&orders_config(&server.url, "secret_columns = [\"people.ssn\"]", ""));
    let mut action = with(update(1, "shipped", "success"), "id", "a");
    action["arguments"]["login"] =
        json!({"newPassword": "sent-pw-1", "body": r#"{"api_key": 918273645}"#});
    action["arguments"]["setup"] = "CREATE ROLE app LOGIN PASSWORD 'role-pw-2'".into();
    action["report"]["output"] =
        json!({"said": "set to sent-pw-1", "rows": [{"API_KEY": "made-key-3"}]});
    assert_eq!(project.gist(&action), VERIFIED);
    assert_eq!(project.check(&action)["deed"], 0);
    assert_lacks(
        &project,
        &["from-target", "078-05-1120", "sent-pw-1", "918273645", "role-pw-2", "made-key-3"],
    );
    project.assert_verifies_and_replays();
}

#[test]
fn a_masked_field_is_a_gap_unless_the_operator_says_that_it_is_no_secret() {
    let server =
        Server::start(|_, _| Reply::new(200, json!({"status": "shipped", "token": "EUR"})));
    let mut action = update(1, "shipped", "success");
    action["arguments"]["token"] = "EUR".into();
    for (target, expected) in
        [("", gap("not_comparable")), ("not_secret = [\"token\"]", VERIFIED.into())]
    {
        let config = orders_config(&server.url, target, "")
            .replace("{ status", "{ token = \"{arguments.token}\", status");
        assert_eq!(Project::new(&config).gist(&action), expected);
    }
}

#[test]
fn of_a_read_only_call_just_the_digest_and_the_answer_of_the_schema_are_kept() {
    let config =
        "[targets.notes]\n[[rules]]\ntarget = \"notes\"\nverb = \"read\"\nwrites = false\n";
    let read = |id: &str, pattern: &str| {
        let schema = json!({"properties": {"text": {"pattern": pattern}}});
        let report = json!({"outcome": "success", "output": {"text": "private-diary"}, "outputSchema": schema});
        json!({"id": id, "verb": "read", "target": "notes", "report": report})
    };
    let project = Project::new(config);
    assert_eq!(project.gist(&read("fits", "^p")), "VERIFIED L0 NO_EFFECT");
    assert_eq!(
        project.gist(&read("breaks", "^q")),
        "UNVERIFIABLE L0 NO_EFFECT output_breaks_schema"
    );
    assert_lacks(&project, &["private-diary"]);
    let (withheld, text) = (
        &project.run("log show fits --json").json()["evidence"]["withheld"],
        r#"{"text":"private-diary"}"#,
    );
    assert_eq!(
        (&withheld["sha256"], &withheld["bytes"]),
        (&json!(attestor_sandbox::sha256_hex(text)), &json!(text.len()))
    );
    project.run("replay --all").expect(0, "Of 2 read-only calls only the result's digest was kept");

    let mut again = read("fits", "^p");
    assert_eq!(project.check(&again)["deed"], 0);
    again["report"]["output"]["text"] = "public".into();
    project.check_all(&[again]).expect(2, "with other content");

    let project = Project::new(&format!("{config}keep_results = true"));
    project.check(&read("fits", "^p"));
    project.run("log show fits").expect(0, "private-diary");
}

#[test]
fn attestors_own_passwords_are_scrubbed_even_at_the_start_of_a_line() {
    let config = "[targets.notes]\n[targets.db]\nconnector = \"postgres\"\nurl_env = \"DB\"\n\
                  relay = \"127.0.0.1:0\"\nrelay_password_env = \"RELAY\"";
    let project = Project::new(config).with_variable("RELAY", "hunter2");
    std::fs::create_dir(project.path(".attestor")).unwrap();
    let stored =
        [("relay-password", "aStoredRelayPassword"), ("webhook-secret", "aStoredWebhookSecret")];
    stored.iter().for_each(|(name, secret)| project.write(&format!(".attestor/{name}"), secret));
    for text in ["see:\nhunter2", stored[0].1, stored[1].1] {
        let sealed = project.check(&json!({"verb": "add", "target": "notes", "arguments": [text]}));
        let shown = project.run(&format!("log show {} --json", sealed["deed"])).json();
        let kept = shown["evidence"]["action"]["arguments"][0].as_str().unwrap();
        assert_eq!(kept.trim_start_matches("see:\n"), "[redacted]");
    }
}
