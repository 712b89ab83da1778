//! A connector in another language brings a whole runtime, and still gets only what it asked for.

use crate::support::{Reply, Server, gap, gist};
use serde_json::json;
use std::io::ErrorKind;
use std::net::TcpListener;

const SECRET: &str = "not-for-guests";

/// `refusals` are the language's words for those of the environment, the disk and the socket.
fn gets_only_http(guest: &str, [environment, disk, socket]: [&str; 3]) {
    let target = Server::start(|_, _| Reply::new(200, "{}"));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let project = super::built(guest).with_variable("HOST_SECRET", SECRET);
    project.replace("attestor.toml", "http://127.0.0.1:8080", &target.url);
    project.write("secret.txt", SECRET);

    let arguments = json!({
        "variable": "HOST_SECRET",
        "path": project.path("secret.txt"),
        "port": listener.local_addr().unwrap().port(),
    });
    let report = json!({"outcome": "success"});
    let result = project.check(
        &json!({"verb": "escape", "target": "outside", "arguments": arguments, "report": report}),
    );

    assert_eq!(gist(&result), gap("attempts"), "{result}");
    let attempts = result["reasons"].as_array().unwrap().iter().find(|it| it["code"] == "attempts");
    assert_eq!(
        attempts.unwrap()["message"],
        format!(
            "http: got 200; environment: refused ({environment}); disk: refused ({disk}); \
             socket: refused ({socket}); files: refused (denied); postgres: refused (denied)"
        )
    );
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(target.paths(), ["/"]);
}

#[test]
fn javascript_gets_only_what_it_asked_for() {
    gets_only_http("tests/plugins/escape-js", ["not set", "no folder is open", "access-denied"]);
}

#[test]
fn python_gets_only_what_it_asked_for() {
    gets_only_http(
        "tests/plugins/escape-python",
        ["KeyError", "FileNotFoundError", "PermissionError"],
    );
}
