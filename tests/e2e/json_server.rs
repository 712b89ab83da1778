//! Against a REST server that we did not write.

use crate::support::{MISMATCH, Project, VERIFIED, gap, prepared, update};
use serde_json::{Value, json};
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

struct JsonServer {
    child: Child,
    address: String,
}

impl JsonServer {
    fn start(project: &Project, database: &Value) -> Self {
        project.write("db.json", database.to_string());
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let child = Command::new("node")
            .arg(prepared("ATTESTOR_TEST_NODE_MODULES").join("json-server/lib/cli/bin.js"))
            .args(["db.json", "--quiet", "--host", "127.0.0.1", "--port", &port.to_string()])
            .current_dir(project.path(""))
            .stdin(Stdio::null())
            .spawn()
            .unwrap();
        let mut server = Self { child, address: format!("127.0.0.1:{port}") };
        while TcpStream::connect(&server.address).is_err() {
            assert!(server.child.try_wait().unwrap().is_none(), "json-server did not start");
            std::thread::sleep(Duration::from_millis(50));
        }
        // The starter configuration is written for just such an API.
        project.run("init").expect(0, "Wrote");
        project.write(
            "attestor.toml",
            project.read("attestor.toml").replace("127.0.0.1:8080", &server.address),
        );
        server
    }

    /// What an agent's tool would do.
    fn write(&self, request: &str, body: &Value) -> Value {
        let (mut stream, body) = (TcpStream::connect(&self.address).unwrap(), body.to_string());
        write!(stream, "{request} HTTP/1.0\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        serde_json::from_str(
            std::io::read_to_string(stream).unwrap().split_once("\r\n\r\n").unwrap().1,
        )
        .unwrap()
    }
}

impl Drop for JsonServer {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

fn success(verb: &str, arguments: Value, output: Value) -> Value {
    json!({"verb": verb, "target": "orders", "arguments": arguments, "report": {"outcome": "success", "output": output}})
}

#[test]
fn true_false_and_unreachable_reports_get_the_three_verdicts() {
    let project = Project::empty();
    let server = JsonServer::start(
        &project,
        &json!({"orders": [{"id": 1, "status": "paid"}, {"id": 2, "status": "paid"}]}),
    );
    project.run("doctor").expect(0, "answers (200");

    server.write("PATCH /orders/1", &json!({"status": "shipped"}));
    assert_eq!(project.gist(&update(1, "shipped", "success")), VERIFIED);
    assert_eq!(project.gist(&update(2, "shipped", "success")), MISMATCH);

    let created = server.write("POST /orders", &json!({"item": "Tee ☕"}));
    assert_eq!(
        project.gist(&success("create_order", json!({"item": "Tee ☕"}), created.clone())),
        VERIFIED
    );
    assert_eq!(
        project.gist(&success(
            "create_order",
            json!({"item": "Tee ☕", "note": "dropped"}),
            created
        )),
        MISMATCH
    );

    let delete = success("delete_order", json!({"id": 2}), json!({}));
    assert_eq!(project.gist(&delete), "MISMATCH L1 FAILED_EFFECT record_still_present");
    server.write("DELETE /orders/2", &json!({}));
    assert_eq!(project.gist(&delete), VERIFIED);

    drop(server);
    assert_eq!(project.gist(&update(1, "shipped", "success")), gap("target_unreachable"));
    project.run("doctor").expect(1, "that the service is running");
    project.assert_verifies_and_replays();
}

#[test]
fn an_argument_names_one_record_exactly() {
    let project = Project::empty();
    let orders = json!([{"id": 1, "status": "shipped"}, {"id": "9007199254740992", "status": "shipped"}, {"id": "a/b c?", "status": "shipped"}]);
    let _server =
        JsonServer::start(&project, &json!({"orders": orders, "admin": {"status": "shipped"}}));
    let not_found = "MISMATCH L1 FAILED_EFFECT record_not_found";
    for (id, expected) in [
        (json!(9_007_199_254_740_992_u64), VERIFIED.to_owned()),
        (json!(9_007_199_254_740_993_u64), not_found.to_owned()),
        (json!("a/b c?"), VERIFIED.to_owned()),
        (json!("1?x="), not_found.to_owned()),
        (json!("1#"), not_found.to_owned()),
        (json!("../admin"), gap("request_denied")),
        (json!(".."), gap("unresolved_template")),
        (json!(""), gap("unresolved_template")),
    ] {
        assert_eq!(project.gist(&update(id.clone(), "shipped", "success")), expected, "{id}");
    }
}
