//! Who may ask, how much, and how it ends.

use super::Served;
use crate::support::{
    Orders, Project, Reply, Server, orders_config, terminate, update, wait_until, with,
};
use serde_json::json;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, RwLock};

const RIGHTS: [&str; 3] = ["submit", "read", "evidence"];

#[test]
fn each_right_is_its_own() {
    let orders = Orders::start();
    let tokens = RIGHTS
        .map(|it| format!("[serve.tokens.{it}-bot]\ntoken_env = \"{it}\"\nrights = [\"{it}\"]\n"))
        .concat();
    let project = RIGHTS.iter().fold(orders.project(&tokens), |project, it| {
        project.with_variable(it, &format!("the-token-that-may-{it}"))
    });
    let mut served = Served::start(&project);
    let action = with(
        with(update(2, "shipped", "success"), "id", "a"),
        "rationale",
        "I hold the-token-that-may-submit",
    );
    let statuses = |served: &Served| {
        [
            served.post("/v1/actions", &action),
            served.get("/v1/actions/a"),
            served.get("/v1/actions/a/evidence"),
            served.get("/metrics"),
            served.get("/healthz"),
            served.get("/"),
        ]
        .map(|it| it.status)
    };
    for (token, expected) in [
        ("nothing", [401, 401, 401, 401, 200, 200]),
        ("submit", [201, 403, 403, 403, 200, 200]),
        ("read", [403, 200, 403, 200, 200, 200]),
        ("evidence", [403, 403, 200, 403, 200, 200]),
    ] {
        served.token = Some(format!("the-token-that-may-{token}"));
        assert_eq!(statuses(&served), expected, "{token}");
    }
    let private = served.get("/v1/actions/a/evidence").text;
    assert!(private.contains("paid") && private.contains("I hold [redacted]"), "{private}");
    served.token = Some("the-token-that-may-read".to_owned());
    let public = served.get("/v1/actions").text + &served.get("/v1/actions/a").text;
    assert!(
        public.contains("submit-bot") && !public.contains("paid") && !public.contains("shipped"),
        "{public}"
    );
    let project = project.with_variable("read", "short");
    project.run("serve --listen 127.0.0.1:0").expect(2, "at least 16 characters");
    project.run("doctor").expect(1, "at least 16 characters");
}

#[test]
fn an_action_belongs_to_the_token_that_brought_it() {
    let (orders, names) = (Orders::start(), ["own", "other"]);
    let tokens = names
        .map(|it| format!("[serve.tokens.{it}]\ntoken_env = \"{it}\"\nrights = [\"submit\"]\n"));
    let secret = |name: &str| format!("a-token-by-the-name-of-{name}");
    let project = names
        .iter()
        .fold(orders.project(&tokens.concat()), |it, name| it.with_variable(name, &secret(name)));
    let mut served = Served::start(&project);
    let requests = [
        ("/v1/actions", with(update(2, "shipped", "success"), "id", "posted")),
        ("/v1/attempts", super::intention("opened", 1)),
        ("/v1/attempts/opened/report", json!({"outcome": "success"})),
    ];
    let mut statuses = Vec::new();
    for (name, request) in [(0, 0), (1, 0), (0, 0), (0, 1), (1, 1), (1, 2), (0, 2), (1, 2), (0, 2)]
    {
        served.token = Some(secret(names[name]));
        statuses.push(served.post(requests[request].0, &requests[request].1).status);
    }
    assert_eq!(statuses, [201, 409, 200, 201, 409, 409, 201, 409, 200]);
}

#[test]
fn strangers_are_turned_away() {
    let project = Project::new("[serve]\nhosts = [\"Attestor.test\"]");
    project
        .run("serve --listen 0.0.0.0:0")
        .expect(2, "needs tokens")
        .expect(2, "[serve.tokens.agent]");
    let served = Served::start(&project);
    let action = || Some(json!({"verb": "a", "target": "b"}).to_string());
    for (headers, status) in [
        ([("host", "rebound.test")].as_slice(), 403),
        (&[("host", "localhost.rebound.test")], 403),
        (&[("origin", "http://page.test")], 403),
        (&[("origin", "http://127.0.0.1:1")], 403),
        (&[("origin", "null")], 403),
        (&[("content-type", "text/plain")], 415),
        (&[("origin", &served.url)], 201),
        (&[("host", "attestor.test:443"), ("origin", "https://attestor.test:443")], 201),
    ] {
        assert_eq!(
            served.try_send("/v1/actions", headers, action()).unwrap().status,
            status,
            "{headers:?}"
        );
    }
    // Refused by its length, before any of it is sent.
    let (mut stream, mut status) =
        (TcpStream::connect(&served.url["http://".len()..]).unwrap(), [0; 12]);
    write!(stream, "POST /v1/actions HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\nauthorization: Bearer {}\r\ncontent-length: {}\r\n\r\n", served.token.as_ref().unwrap(), 5 << 20).unwrap();
    stream.read_exact(&mut status).unwrap();
    assert_eq!((&status, project.deeds().len()), (b"HTTP/1.1 413", 2));
}

#[test]
fn overload_is_refused_and_what_was_accepted_is_finished() {
    let gate = Arc::new(RwLock::new(()));
    let (closed, passage) = (gate.write().unwrap(), Arc::clone(&gate));
    let target = Server::start(move |_, _| {
        drop(passage.read());
        Reply::new(200, json!({"status": "shipped"}))
    });
    let project = Project::new(&orders_config(
        &target.url,
        "timeout = \"50s\"",
        "[serve]\nqueue = 2\nworkers = 1\ntimeout = \"1s\"",
    ));
    let mut served = Served::start(&project);
    let post =
        |id: &str| served.post("/v1/actions", &with(update(1, "shipped", "success"), "id", id));
    for (id, status, detail) in
        [("a", 503, "goes on"), ("b", 503, "goes on"), ("c", 429, "nothing was recorded")]
    {
        let reply = post(id);
        reply.is_problem(status, detail);
        assert_eq!(reply.headers["retry-after"], "1");
    }
    wait_until(|| served.get("/healthz").status == 200);
    terminate(&served.process.child);
    wait_until(|| served.try_send("/healthz", &[], None).is_none());
    assert!(served.process.child.try_wait().unwrap().is_none());
    drop(closed);
    assert!(served.process.child.wait().unwrap().success());
    assert_eq!(project.run("log list --json").gists(), [crate::support::VERIFIED; 2]);
}

#[test]
fn with_no_token_configured_it_makes_one_and_keeps_it() {
    use std::os::unix::fs::PermissionsExt;
    let project = Project::empty();
    let mut served = Served::start(&project);
    let token = project.read(".attestor/token").trim().to_owned();
    assert_eq!(served.greeting["page"], format!("{}/#token={token}", served.url));
    assert_eq!(project.path(".attestor/token").metadata().unwrap().permissions().mode() & 0o077, 0);
    let action = json!({"verb": "a", "target": "b", "arguments": {"note": token}});
    assert_eq!(served.post("/v1/actions", &action).status, 201);
    assert!(!project.run("log show 0").stdout.contains(&token));
    served.token = None;
    assert_eq!(
        [served.get("/v1/actions").status, served.post("/v1/actions", &action).status],
        [401; 2]
    );
    drop(served);
    assert_eq!(Served::start(&project).token, Some(token));

    project.write("attestor.toml", "[serve]\nopen = true");
    let served = Served::start(&project);
    assert_eq!((&served.token, served.get("/v1/actions").status), (&None, 200));
}
