use crate::support::{Orders, Project, Reply, Server, VERIFIED, gap, orders_config, update, with};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};

const SECRET: &str = "s3cr3t/Zq81+xWvT0kEn";

#[test]
fn each_kind_of_credential_is_sent_and_never_kept() {
    let basic = |user: &str, password: &str| {
        format!("Basic {}", BASE64.encode(format!("{user}:{password}")))
    };
    for (lines, header, sent) in [
        ("token_env = \"SECRET\"", "authorization", format!("Bearer {SECRET}")),
        ("token_env = \"SECRET\"\ntoken_header = \"X-Api-Key\"", "x-api-key", SECRET.to_owned()),
        ("username = \"bot\"\npassword_env = \"SECRET\"", "authorization", basic("bot", SECRET)),
        ("username_env = \"SECRET\"", "authorization", basic(SECRET, "")),
    ] {
        let server = Server::start(move |request, _| {
            let echo = &request.headers[header];
            let headers = format!(
                "x-echo: {echo}\r\nlocation: /?key={}\r\n",
                SECRET.replace('/', "%2F").replace('+', "%2B")
            );
            let status = if request.path == "/orders/1" { "shipped" } else { SECRET };
            let body = json!({"status": status, "echo": echo, SECRET: BASE64.encode(format!("x{SECRET}"))});
            Reply::with(
                if request.path == "/orders/3" { 302 } else { 200 },
                &headers,
                body.to_string().replace('/', "\\/"),
            )
        });
        let project = Project::new(&orders_config(&server.url, lines, ""))
            .with_variable("SECRET", &format!("{SECRET}\n"));
        let echoed_by_tool = with(
            update(1, "shipped", ""),
            "report",
            json!({"outcome": "success", "output": format!("used {SECRET}")}),
        );
        let checked = project.check_all(&[
            echoed_by_tool,
            update(2, "shipped", "success"),
            update(3, "shipped", "success"),
        ]);
        assert_eq!(
            checked.gists(),
            [VERIFIED.to_owned(), gap("not_comparable"), gap("redirect_not_followed")]
        );
        assert_eq!(server.requests()[0].headers[header], sent);

        let commands = [
            "log list --json",
            "log show 0 --json",
            "log show 1",
            "log show 2 --json",
            "replay --all --json",
            "doctor",
            "log export out",
        ];
        let printed: String =
            commands.iter().map(|command| project.run(command).expect(0, "").text()).collect();
        let everything =
            checked.text() + &printed + &String::from_utf8_lossy(&project.bytes_below(""));
        assert!(everything.contains("[redacted]"));
        for trace in ["Zq81", "xWvT0kEn", &sent, &BASE64.encode(format!("x{SECRET}"))[4..24]] {
            assert!(!everything.contains(trace), "{trace} under {lines}");
        }
    }
}

#[test]
fn a_missing_variable_stops_only_its_targets_actions() {
    let orders = Orders::start();
    let project = Project::new(&orders_config(
        &orders.server.url,
        "token_env = \"UNSET\"",
        "[targets.notes]",
    ));
    let output = project.check_all(&[
        update(1, "shipped", "success"),
        with(update(1, "", "success"), "target", "notes"),
    ]);
    output
        .expect(2, "standard input:1: attestor.toml:4: the environment variable UNSET is not set");
    assert_eq!(
        (output.lines()[1]["target"].as_str(), orders.server.paths().len()),
        (Some("notes"), 0)
    );
    project.run("doctor").expect(1, "UNSET is not set");
}

#[test]
fn a_deed_holds_no_argument_observed_value_or_free_text() {
    let orders = Orders::start();
    orders.set(90210, "PRIVATE-observed");
    let project = orders.project("").with_variable("ATTESTOR_REVISION", "r7");
    let mut action = update(90210, "PRIVATE-argument", "success");
    for key in ["rationale", "authorityBasis", "proposedAction", "trace"] {
        action[key] = "PRIVATE-text".into();
    }
    action["report"] =
        json!({"outcome": "success", "source": "PRIVATE-source", "output": "PRIVATE-output"});
    project
        .check_all(&[action.clone(), with(action, "actor", "bot")])
        .expect(1, "PRIVATE-observed");

    let deeds = project.deeds();
    assert!(!deeds.concat().contains("PRIVATE") && !deeds.concat().contains("/90210"));
    let deeds: Vec<Value> = deeds.iter().map(|deed| serde_json::from_str(deed).unwrap()).collect();
    let keys: Vec<_> = deeds[1].as_object().unwrap().keys().map(String::as_str).collect();
    assert_eq!(
        keys.join(" "),
        "actor amends digests effect id index kind level outcome pending reasons required revision rule target time verb verdict version"
    );
    assert_eq!(
        [&deeds[1]["actor"], &deeds[1]["revision"], &deeds[1]["rule"]],
        ["bot", "r7", "update"]
    );
    assert_eq!(deeds[0]["digests"]["rule"], deeds[1]["digests"]["rule"]);
}

#[test]
fn a_secret_in_any_field_or_bad_line_is_neither_printed_nor_kept() {
    let orders = Orders::start();
    let config = orders_config(&orders.server.url, "token_env = \"SECRET\"", "");
    let project = Project::new(&config).with_variable("SECRET", SECRET);
    let keys = ["id", "verb", "target", "actor", "trace", "at", "arguments", "report", SECRET];
    let mut lines: Vec<_> = keys
        .iter()
        .map(|key| with(update(1, "shipped", "success"), key, format!("a {SECRET}")))
        .collect();
    lines.push(update(1, "shipped", SECRET));
    lines.push(with(update(1, "shipped", "success"), "claim", json!({"changes": {SECRET: {}}})));
    lines.push(format!("Bearer {SECRET}").into());
    let output = project.check_all(&lines);
    assert_eq!((output.lines().len(), output.stderr.lines().count()), (12, 6));
    assert!(!(output.text() + &String::from_utf8_lossy(&project.bytes_below(""))).contains("Zq81"));
}
