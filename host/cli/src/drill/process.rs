//! The services that the drill starts, and talking to them.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(60);

/// Stops the program once its input closes, which also happens if the drill is killed.
const WATCHDOG: &str = r#""$0" "$@" </dev/null & exec >&-; read -r _; kill $! 2>/dev/null; wait"#;

/// Another run of this binary.
pub struct Process {
    watchdog: Child,
    /// The first line that the process printed.
    pub greeting: Value,
}

impl Process {
    pub fn start(arguments: &str, folder: &Path, variables: &[(&str, String)]) -> Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", WATCHDOG])
            .arg(std::env::current_exe()?)
            .args(arguments.split(' '))
            .envs(variables.iter().cloned());
        let watchdog = shell
            .current_dir(folder)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut process = Self { watchdog, greeting: Value::Null };
        let line = process
            .watchdog
            .stdout
            .take()
            .and_then(|output| BufReader::new(output).lines().next()?.ok());
        process.greeting = serde_json::from_str(&line.with_context(|| {
            format!("`attestor {arguments}` did not start, for the reason above")
        })?)?;
        Ok(process)
    }

    pub fn said(&self, pointer: &str) -> &str {
        text(&self.greeting, pointer)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Waiting closes its input first.
        self.watchdog.wait().ok();
    }
}

pub fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

pub struct Client {
    agent: ureq::Agent,
    pub url: String,
    token: Option<String>,
}

impl Client {
    pub fn new(url: String, token: Option<String>) -> Result<Self> {
        Ok(Self { agent: attestor_capabilities::http::agent(&url, 2 * PATIENCE)?, url, token })
    }

    /// A reply that is not JSON comes as a string.
    pub fn ask(&self, method: &str, path: &str, body: Option<&Value>) -> Result<(u16, Value)> {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url))
            .header("content-type", "application/json");
        let request = self.token.iter().fold(request, |request, token| {
            request.header("authorization", format!("Bearer {token}"))
        });
        let reply = match body {
            Some(body) => self.agent.run(request.body(body.to_string())?),
            None => self.agent.run(request.body(())?),
        };
        let mut reply = reply.map_err(|error| anyhow!("{method} {path}: {error}"))?;
        let text = reply.body_mut().read_to_string()?;
        Ok((reply.status().as_u16(), serde_json::from_str(&text).unwrap_or(text.into())))
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        succeeded(path, self.ask("GET", path, None)?)
    }

    pub fn post(&self, path: &str, body: &Value) -> Result<Value> {
        succeeded(path, self.ask("POST", path, Some(body))?)
    }
}

fn succeeded(path: &str, (status, body): (u16, Value)) -> Result<Value> {
    ensure!(matches!(status, 200 | 201), "{path} answered {status}: {body}");
    Ok(body)
}

pub fn restart_by(command: &str) -> Result<()> {
    let status = Command::new("/bin/sh")
        .args(["-c", command])
        .stdin(Stdio::null())
        .stdout(std::io::stderr())
        .status()?;
    ensure!(status.success(), "the restart command failed ({status})");
    Ok(())
}

/// For a server that is coming back.
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(_) if started.elapsed() < PATIENCE => {
                std::thread::sleep(Duration::from_millis(100))
            }
            result => return result,
        }
    }
}
