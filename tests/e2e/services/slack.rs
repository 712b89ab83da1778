//! The reference server and korotovsky's, against `emulate`.

use crate::support::{Project, Session, VERIFIED, gap, gist, prepared, repository};
use serde_json::{Value, json};
use std::process::Command;

const DAMAGED: &str = "MISMATCH L1 STATE_CHANGED value_mismatch";
const GENERAL: &str = "C000000001";
const READ_PATHS: &str = r#"read_paths = ["/conversations.history", "/conversations.replies",
    "/conversations.info", "/conversations.list", "/reactions.get"]"#;

struct Workspace {
    url: String,
    /// Answers for slack.com with `certificate`, and refuses other hosts.
    https_proxy: String,
    certificate: String,
    _emulator: Session,
}

impl Workspace {
    fn start() -> Self {
        let hosts = ["slack.com", "emulate.slack.com"].map(str::to_owned);
        let identity = rcgen::generate_simple_self_signed(hosts).unwrap();
        let certificate = identity.cert.pem();
        let mut emulator = Session::spawn(
            Command::new("node")
                .arg(repository().join("tests/services/slack/emulator.mjs"))
                .arg(prepared("ATTESTOR_TEST_NODE_MODULES"))
                .env("CERT", &certificate)
                .env("KEY", identity.signing_key.serialize_pem()),
        );
        let line = emulator.line();
        let (url, https_proxy) = line.trim().split_once(' ').unwrap();
        Self { url: url.into(), https_proxy: https_proxy.into(), certificate, _emulator: emulator }
    }

    /// `more` is more lines for the target.
    fn project(&self, more: &str) -> Project {
        Project::new(&format!(
            "[targets.slack]\nconnector = \"slack\"\nurl = \"{}/api\"\n\
             token_env = \"ATTESTOR_SLACK_TOKEN\"\nwith.interval = \"20ms\"\n{more}\n",
            self.url
        ))
        .with_variable("ATTESTOR_SLACK_TOKEN", "xoxb-reader")
    }

    fn reference_server(&self, project: &Project) -> Session {
        let server = "@modelcontextprotocol/server-slack/dist/index.js";
        Session::start(
            project
                .command("proxy --target slack -- node --require")
                .arg(repository().join("tests/services/slack/loopback.cjs"))
                .arg(prepared("ATTESTOR_TEST_NODE_MODULES").join(server))
                .env("SLACK_STAND_IN", &self.url)
                .envs([("SLACK_BOT_TOKEN", "xoxb-writer"), ("SLACK_TEAM_ID", "T000000001")]),
        )
    }
}

fn judged(project: &Project, session: &mut Session, tool: &str, arguments: Value) -> String {
    let response = session.call(tool, arguments);
    let result = project.last_result();
    assert_eq!(response["result"]["_meta"]["attestor"]["verdict"], result["verdict"], "{response}");
    gist(&result)
}

#[test]
fn the_reference_server() {
    let workspace = Workspace::start();
    let project = workspace.project(READ_PATHS);
    let mut session = workspace.reference_server(&project);

    let post = json!({"channel_id": GENERAL, "text": "Shipped *v2* & <https://example.com|notes>"});
    let response = session.call("slack_post_message", post.clone());
    assert_eq!(gist(&project.last_result()), VERIFIED, "{response}");
    let text = response["result"]["content"][0]["text"].as_str().unwrap();
    let ts = serde_json::from_str::<Value>(text).unwrap()["ts"].take();

    let mut judge = |tool, arguments| judged(&project, &mut session, tool, arguments);
    let reply = json!({"channel_id": GENERAL, "thread_ts": ts, "text": "Thanks"});
    assert_eq!(judge("slack_reply_to_thread", reply), VERIFIED);
    let reaction = json!({"channel_id": GENERAL, "timestamp": ts, "reaction": "tada"});
    assert_eq!(judge("slack_add_reaction", reaction), VERIFIED);
    assert_eq!(judge("slack_post_message", post), "UNVERIFIABLE L1 STATE_CHANGED duplicate_effect");
    // The server passes Slack's `message_not_found` on as a success.
    let astray = json!({"channel_id": GENERAL, "timestamp": "1.000001", "reaction": "tada"});
    assert_eq!(judge("slack_add_reaction", astray), "VERIFIED L1 FAILED_EFFECT");
    drop(session);
    project.assert_verifies_and_replays();
}

#[test]
fn no_post_is_sent_without_read_paths() {
    let workspace = Workspace::start();
    let project = workspace.project("");
    let mut session = workspace.reference_server(&project);
    let post = json!({"channel_id": GENERAL, "text": "Shipped"});
    assert_eq!(judged(&project, &mut session, "slack_post_message", post), gap("request_denied"));
    drop(session);
    project.assert_verifies_and_replays();
}

#[test]
#[cfg_attr(
    not(all(target_os = "linux", target_arch = "x86_64")),
    ignore = "only this platform's build of the server is pinned"
)]
fn korotovskys_server() {
    let workspace = Workspace::start();
    let project = workspace.project(READ_PATHS);
    project.write("slack.pem", &workspace.certificate);
    let server = "slack-mcp-server-linux-amd64/bin/slack-mcp-server-linux-amd64";
    let mut session = Session::start(
        project
            .command("proxy --target slack --")
            .arg(prepared("ATTESTOR_TEST_NODE_MODULES").join(server))
            .args(["--transport", "stdio"])
            .envs(["SLACK_MCP_PROXY", "HTTPS_PROXY"].map(|name| (name, &workspace.https_proxy)))
            .envs([
                ("SLACK_MCP_SERVER_CA", "slack.pem"),
                ("SLACK_MCP_USERS_CACHE", "users.json"),
                ("SLACK_MCP_CHANNELS_CACHE", "channels.json"),
                ("SLACK_MCP_XOXB_TOKEN", "xoxb-writer"),
                ("SLACK_MCP_ADD_MESSAGE_TOOL", "true"),
                ("SLACK_MCP_REACTION_TOOL", "true"),
                ("SLACK_MCP_LOG_LEVEL", "error"),
            ]),
    );

    let plain = json!({"channel_id": "#general", "text": "a\n**b**", "content_type": "text/plain"});
    let response = session.call("conversations_add_message", plain);
    assert_eq!(gist(&project.last_result()), VERIFIED, "{response}");
    let text = response["result"]["content"][0]["text"].as_str().unwrap();
    let ts = text.split_once("(ts=").unwrap().1.trim_end_matches(')');

    let mut judge = |tool, arguments| judged(&project, &mut session, tool, arguments);
    let report = "# Release **2**\n\n**Bold**, *italic*, `a_b`, ~~old~~, 2\\*3 & [notes](https://example.com/?a=1&b=2) \
        for <@U000000001> ✅\n\n- one `x`\n  - **two** [y](https://example.com)\n\n1. first\n2. second\n\n---\n\n\
        > quoted\n> *twice*\n\n```rust\nif a < b {\n    c\n}\n```\n\nSee https://example.com/a_b_c.";
    for (text, expected) in [
        (report, VERIFIED),
        ("The line break\nvanishes", DAMAGED),
        ("The link <https://example.com|notes> is deleted", DAMAGED),
        ("The type Vec<String> is cut", DAMAGED),
    ] {
        let arguments = json!({"channel_id": GENERAL, "thread_ts": ts, "text": text});
        assert_eq!(judge("conversations_add_message", arguments), expected, "{text}");
    }
    let blocks = json!([{"type": "section", "text": {"type": "mrkdwn", "text": "*Done*"}}]);
    let arguments =
        json!({"channel_id": GENERAL, "text": "**Done**", "blocks": blocks.to_string()});
    assert_eq!(judge("conversations_add_message", arguments), VERIFIED);
    for tool in ["reactions_add", "reactions_remove"] {
        let arguments = json!({"channel_id": "#general", "timestamp": ts, "emoji": ":eyes:"});
        assert_eq!(judge(tool, arguments), VERIFIED, "{tool}");
    }
    drop(session);
    project.assert_verifies_and_replays();
}
