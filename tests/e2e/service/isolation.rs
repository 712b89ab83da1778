//! No target and no client holds up another, and memory is bounded by bytes.

use super::Served;
use crate::support::{
    Project, Reply, Server, VERIFIED, gist, orders_config, update, wait_until, with,
};
use serde_json::{Value, json};
use std::io::Write;
use std::net::TcpStream;
use std::sync::{Arc, RwLock};

fn note(arguments: Value) -> Value {
    json!({"verb": "add", "target": "notes", "arguments": arguments, "report": {"outcome": "success"}})
}

fn shipped() -> Reply {
    Reply::new(200, json!({"status": "shipped"}))
}

#[test]
fn a_target_that_hangs_with_a_full_queue_holds_up_no_other() {
    let gate = Arc::new(RwLock::new(()));
    let passage = Arc::clone(&gate);
    let hung = Server::start(move |_, _| {
        drop(passage.read());
        shipped()
    });
    let well = Server::start(|_, _| shipped());
    let other = orders_config(&well.url, "", "").replace("targets.orders", "targets.other");
    let other =
        other.replace("target = \"orders\"", "target = \"other\"").replace("id = \"update\"", "");
    let config = orders_config(&hung.url, "timeout = \"50s\"", "");
    let project = Project::new(&format!("{config}\n{other}\n[serve]\nqueue = 32"));
    let served = Served::start(&project);
    let post = |action: &Value| served.post("/v1/actions", action);
    std::thread::scope(|scope| {
        let closed = gate.write().unwrap();
        let submit = |order| scope.spawn(move || post(&update(order, "shipped", "success")).status);
        let waiting: Vec<_> = (0..33).map(submit).collect();
        wait_until(|| hung.requests().len() == 16 && waiting.iter().any(|post| post.is_finished()));

        let elsewhere = with(update(1, "shipped", "success"), "target", "other");
        assert_eq!(gist(&post(&elsewhere).json(201)), VERIFIED);
        assert_eq!(served.get("/healthz").status, 200);
        assert_eq!(waiting.iter().filter(|post| post.is_finished()).count(), 1);
        assert_eq!(hung.requests().len(), 16);

        drop(closed);
        let mut statuses: Vec<_> = waiting.into_iter().map(|post| post.join().unwrap()).collect();
        statuses.sort_unstable();
        assert_eq!(statuses, [&[201; 32][..], &[429]].concat());
    });
}

#[test]
fn stalled_bodies_and_idle_connections_shut_nobody_out() {
    let project = Project::new("[targets.notes]\n[serve]\nopen = true\nqueue = 2");
    let served = Served::start(&project);
    let head = "POST /v1/actions HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ncontent-length: 99\r\n\r\n{";
    let connect = |number: usize| {
        let mut stream = TcpStream::connect(served.url.trim_start_matches("http://")).unwrap();
        stream.write_all(if number.is_multiple_of(2) { head.as_bytes() } else { b"" }).unwrap();
        stream
    };
    let stalled: Vec<_> = (0..600).map(connect).collect();
    assert_eq!(served.post("/v1/actions", &note(json!({}))).status, 201);
    assert_eq!(served.get("/healthz").status, 200);
    // It was answered by making room, and not by waiting until all of them had timed out.
    let is_open = |stream: &TcpStream| {
        stream.set_nonblocking(true).unwrap();
        stream.peek(&mut [0]).is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
    };
    assert_eq!(
        [is_open(&stalled[1]), is_open(&stalled[598]), is_open(&stalled[599])],
        [false, true, true]
    );
}

#[test]
fn large_actions_take_turns_within_the_memory_bound() {
    let project = Project::new("[targets.notes]");
    let served = Served::start(&project);
    // Many small objects take the most room once they are parsed.
    let action =
        note(json!({"rows": vec![json!({"id": 1, "name": "a".repeat(48)}); 6_000]})).to_string();
    assert!(action.len() > 400_000);
    std::thread::scope(|scope| {
        let post = || served.try_send("/v1/actions", &[], Some(action.clone())).unwrap().status;
        let posts: Vec<_> = (0..128).map(|_| scope.spawn(post)).collect();
        posts.into_iter().for_each(|post| assert_eq!(post.join().unwrap(), 201));
    });
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", served.process.child.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let kib: u64 = peak.trim().trim_end_matches(" kB").parse().unwrap();
    assert!(kib < 512 << 10, "the peak was {} MiB", kib >> 10);
}
