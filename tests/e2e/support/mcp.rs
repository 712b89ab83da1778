//! A plain MCP client over standard input and output.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

pub struct Session {
    pub child: Child,
    requests: Option<ChildStdin>,
    replies: BufReader<ChildStdout>,
    calls: u64,
}

impl Session {
    /// Starts `command` and says nothing yet.
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (requests, replies) =
            (child.stdin.take(), BufReader::new(child.stdout.take().unwrap()));
        Self { child, requests, replies, calls: 0 }
    }

    /// Starts `command`, makes the handshake and lists the tools. Its standard error goes to the test's.
    pub fn start(command: &mut Command) -> Self {
        let mut session = Self::spawn(command.stderr(Stdio::inherit()));
        let client = json!({"name": "test-client", "version": "1"});
        session.request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        );
        session.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        session.request("tools/list", json!({}));
        session
    }

    pub fn send(&mut self, line: impl ToString) {
        writeln!(self.requests.as_mut().unwrap(), "{}", line.to_string()).unwrap();
    }

    /// With its line break. Empty at the end.
    pub fn line(&mut self) -> String {
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        line
    }

    pub fn message(&mut self) -> Value {
        let line = self.line();
        serde_json::from_str(&line).unwrap_or_else(|_| panic!("not a message: {line:?}"))
    }

    /// Returns the whole response.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let id = self.calls;
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        std::iter::repeat_with(|| self.message())
            .find(|it| it["id"] == id && it["method"].is_null())
            .unwrap()
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// Closes its input, and returns its exit status.
    pub fn end(&mut self) -> i32 {
        self.requests = None;
        self.child.wait().unwrap().code().unwrap_or(-1)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.requests = None;
        if std::thread::panicking() {
            self.child.kill().ok();
        }
        self.child.wait().ok();
    }
}

impl super::Project {
    /// The result of the action that the proxy sealed last, as `check --json` would print it.
    pub fn last_result(&self) -> Value {
        self.run("log list --json").lines().pop().unwrap()
    }
}
