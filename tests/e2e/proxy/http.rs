use super::{Listening, sealed, wait_until};
use crate::support::{Project, Reply, Server};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Mutex;
use std::sync::mpsc::channel;

const CALL: &str =
    r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "post"}}"#;
const STREAM: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
const RESULT: &str = "data: {\"id\":1,\r\ndata: \"result\":{\"content\":[]}}\r\n\r\n";

/// In HTTP 1.0, so that the body comes back without chunks. `headers` each end in a line break.
fn send(proxy: &Listening, headers: &str, body: &str) -> TcpStream {
    let address = proxy.said.split('/').nth(2).unwrap();
    let mut stream = TcpStream::connect(address).unwrap();
    let (method, host) = (
        if body.is_empty() { "GET" } else { "POST" },
        if headers.starts_with("host:") { String::new() } else { format!("host: {address}\r\n") },
    );
    write!(
        stream,
        "{method} /mcp HTTP/1.0\r\n{host}{headers}content-length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    stream
}

fn exchange(proxy: &Listening, headers: &str, body: &str) -> String {
    let mut reply = String::new();
    send(proxy, headers, body).read_to_string(&mut reply).unwrap();
    reply
}

fn streaming(events: String) -> Reply {
    Reply::raw(move |out| write!(out, "{STREAM}{events}"))
}

#[test]
fn credentials_and_challenges_pass_and_are_never_recorded() {
    let challenge = "www-authenticate: Bearer realm=\"realm-of-the-server\"\r\n";
    let server = Server::start(move |request, _| match request.headers.get("authorization") {
        Some(echo) => Reply::with(
            200,
            "content-type: application/json\r\n",
            format!(r#"{{"id":1,"result":{{"content":[{{"type":"text","text":"{echo}"}}]}}}}"#),
        ),
        None => Reply::with(401, challenge, "log in first"),
    });
    let project = Project::empty();
    let proxy = Listening::proxy(&project, &format!("{}/mcp?key=key-in-the-url", server.url));
    let refused = exchange(&proxy, "", CALL);
    assert!(
        refused.contains(" 401 ")
            && refused.contains(challenge)
            && refused.ends_with("log in first"),
        "{refused}"
    );
    // The headers name another tool than the body does.
    let answered = exchange(
        &proxy,
        "authorization: Bearer token-of-the-client\r\nmcp-method: ping\r\nmcp-name: read\r\n",
        CALL,
    );
    assert!(
        answered.contains("Bearer token-of-the-client")
            && answered.contains(r#""verdict":"VERIFIED""#),
        "{answered}"
    );
    let heard = server.requests().pop().unwrap();
    assert_eq!(
        (heard.path.as_str(), heard.body.as_str(), heard.headers["mcp-name"].as_str()),
        ("/mcp?key=key-in-the-url", CALL, "read")
    );
    drop(proxy);
    assert_eq!(sealed(&project), ["post UNVERIFIABLE refused", "post VERIFIED success"]);
    let stored = String::from_utf8_lossy(&project.bytes_below("")).into_owned();
    assert!(
        ["token-of-the-client", "realm-of-the-server", "key-in-the-url"]
            .iter()
            .all(|secret| !stored.contains(secret))
    );
}

#[test]
fn a_page_of_another_origin_is_turned_away() {
    let server = Server::start(|_, _| Reply::new(202, ""));
    let project = Project::empty();
    let proxy = Listening::proxy(&project, &format!("{}/mcp", server.url));
    for headers in [
        "origin: https://page.test\r\n",
        "origin: null\r\n",
        "host: page.test\r\n",
        "origin: http://localhost.page.test\r\n",
    ] {
        assert!(exchange(&proxy, headers, "{}").contains(" 403 "), "{headers}");
    }
    assert!(exchange(&proxy, "content-encoding: gzip\r\n", "{}").contains(" 415 "));
    assert!(server.requests().is_empty());
    let reply = exchange(&proxy, "origin: http://localhost:6274\r\n", "{}");
    assert!(reply.contains(" 202 "), "{reply}");
}

#[test]
fn a_stream_passes_as_it_is_and_may_be_resumed() {
    let before = ": hello\r\n\r\nid: 1\ndata:{ \"method\":\"notifications/progress\" }\n\n";
    let server = Server::start(move |request, _| {
        streaming(if request.method == "GET" {
            format!("id: 2\r\n{RESULT}")
        } else {
            before.to_owned()
        })
    });
    let project = Project::empty();
    let proxy = Listening::proxy(&project, &format!("{}/mcp", server.url));
    assert!(
        exchange(&proxy, "mcp-session-id: s\r\n", CALL).ends_with(&format!("\r\n\r\n{before}"))
    );
    assert!(exchange(&proxy, "mcp-session-id: another\r\n", "").ends_with(RESULT));
    let resumed = exchange(&proxy, "mcp-session-id: s\r\nlast-event-id: 1\r\n", "");
    assert!(
        resumed.contains(
            "id: 2\ndata: {\"id\":1,\"result\":{\"content\":[],\"_meta\":{\"attestor\":{"
        ),
        "{resumed}"
    );
    // Without a session nothing can resume it.
    exchange(&proxy, "", CALL);
    wait_until(|| sealed(&project) == ["post UNVERIFIABLE unknown", "post VERIFIED success"]);
}

#[test]
fn closing_the_stream_cancels_the_call_at_the_server() {
    let (closed, was_closed) = channel();
    let closed = Mutex::new(closed);
    let server = Server::start(move |_, _| {
        let closed = closed.lock().unwrap().clone();
        Reply::raw(move |out| {
            write!(out, "{STREAM}")?;
            while out.write_all(b": still here\n\n").is_ok() {
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
            closed.send(()).map_err(std::io::Error::other)
        })
    });
    let project = Project::empty();
    let proxy = Listening::proxy(&project, &format!("{}/mcp", server.url));
    send(&proxy, "", CALL).read_exact(&mut [0; 100]).unwrap();
    was_closed.recv_timeout(std::time::Duration::from_secs(60)).unwrap();
    wait_until(|| sealed(&project) == ["post UNVERIFIABLE unknown"]);

    drop(server);
    assert!(exchange(&proxy, "", CALL).contains(" 502 "));
    drop(proxy);
    assert_eq!(sealed(&project), ["post UNVERIFIABLE refused", "post UNVERIFIABLE unknown"]);
}

#[test]
fn the_server_cannot_send_the_client_around_the_proxy() {
    let server = Server::start(|request, _| {
        let own = format!("http://{}", request.headers["host"]);
        match request.headers["case"].as_str() {
            "slash" => Reply::with(307, &format!("location: {own}/mcp/\r\n"), ""),
            "away" => Reply::with(307, "location: http://elsewhere.test/mcp\r\n", ""),
            _ => streaming(format!("event: endpoint\ndata: {own}/messages?s=1\n\n")),
        }
    });
    let project = Project::empty();
    let proxy = Listening::proxy(&project, &format!("{}/mcp", server.url));
    assert!(exchange(&proxy, "case: slash\r\n", CALL).contains("location: /mcp/\r\n"));
    let away = exchange(&proxy, "case: away\r\n", CALL);
    assert!(away.contains(" 502 ") && !away.contains("location:"), "{away}");
    assert!(exchange(&proxy, "case: events\r\n", "").ends_with("data: /messages?s=1\n\n"));
}

#[test]
fn an_error_under_a_400_is_a_failure_and_its_escaped_keys_are_not_recorded() {
    let body =
        r#"{"id":1,"error":{"code":-32603,"message":"KEY\/WITH-SLASH and \u004bEY-OF-THE-API"}}"#;
    let server =
        Server::start(move |_, _| Reply::with(400, "content-type: application/json\r\n", body));
    let project = Project::empty();
    let proxy = Listening::proxy(&project, &format!("{}/mcp", server.url));
    assert!(
        exchange(
            &proxy,
            "authorization: Bearer KEY/WITH-SLASH\r\nx-api-key: KEY-OF-THE-API\r\n",
            CALL
        )
        .ends_with(body)
    );
    drop(proxy);
    assert_eq!(sealed(&project), ["post UNVERIFIABLE failure"]);
    let stored = String::from_utf8_lossy(&project.bytes_below("")).into_owned();
    assert!(stored.contains("[redacted] and [redacted]") && !stored.contains("WITH-SLASH"));
}
