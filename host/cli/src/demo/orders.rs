//! A small orders API on loopback, with two faults of the kind that real ones have.

use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::thread::JoinHandle;
use std::time::Duration;

/// The API accepts a write to this order, and loses it.
pub const LOSES_WRITES: u32 = 43;

/// The API accepts a write to this order, and fails every read of it.
pub const FAILS_READS: u32 = 44;

const MAX_REQUEST_BYTES: u64 = 64 << 10;

pub struct OrdersApi {
    pub address: SocketAddr,
    server: JoinHandle<()>,
}

impl OrdersApi {
    pub fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = listener.local_addr()?;
        let server = std::thread::spawn(move || {
            let mut orders = (42..=44).map(|id| (id, "paid".to_owned())).collect();
            // A client that breaks off is no reason to stop.
            while listener
                .accept()
                .and_then(|(stream, _)| serve(&stream, &mut orders))
                .unwrap_or(true)
            {}
        });
        Ok(Self { address, server })
    }

    /// The agent's tool: it ships an order, and reports what the API answered.
    pub fn ship(&self, id: u32) -> io::Result<Value> {
        let reply = self.send(&format!("POST /orders/{id}/ship"))?;
        let output: Value =
            serde_json::from_str(reply.split("\r\n\r\n").last().unwrap_or_default())?;
        Ok(
            json!({"outcome": if reply.starts_with("HTTP/1.1 200") { "success" } else { "failure" }, "output": output}),
        )
    }

    /// Returns once the port is closed.
    pub fn stop(self) -> io::Result<()> {
        self.send("POST /stop")?;
        self.server.join().map_err(|_| io::Error::other("the orders API crashed"))
    }

    fn send(&self, request: &str) -> io::Result<String> {
        let mut stream = TcpStream::connect(self.address)?;
        stream.write_all(format!("{request} HTTP/1.1\r\n\r\n").as_bytes())?;
        io::read_to_string(stream)
    }
}

/// Answers one request, which has no body. False when asked to stop.
fn serve(mut stream: &TcpStream, orders: &mut BTreeMap<u32, String>) -> io::Result<bool> {
    stream.set_read_timeout(Some(Duration::from_secs(5)))?;
    let lines = BufReader::new(Read::take(stream, MAX_REQUEST_BYTES)).lines();
    let head = Vec::from_iter(lines.map_while(Result::ok).take_while(|line| !line.is_empty()));
    let mut words = head.iter().take(1).flat_map(|line| line.split(' '));
    let (method, path) = words.next().zip(words.next()).unwrap_or_default();
    let (status, body) = answer(method, &Vec::from_iter(path.split('/').skip(1)), orders);
    let body = body.to_string();
    stream.write_all(format!("HTTP/1.1 {status} \r\nconnection: close\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    Ok(path != "/stop")
}

fn answer(method: &str, path: &[&str], orders: &mut BTreeMap<u32, String>) -> (u16, Value) {
    let id = path.get(1).and_then(|id| id.parse::<u32>().ok());
    match (method, path, id.and_then(|id| Some((id, orders.get_mut(&id)?)))) {
        ("POST", ["orders", _, "ship"], Some((id, status))) => {
            if id != LOSES_WRITES {
                "shipped".clone_into(status);
            }
            (200, json!({"id": id, "status": "shipped"}))
        }
        ("GET", _, Some((FAILS_READS, _))) => (503, json!({})),
        ("GET", ["orders", _], Some((id, status))) => (200, json!({"id": id, "status": status})),
        _ => (404, json!({})),
    }
}
