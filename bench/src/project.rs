//! A working folder with a home of its own, for the release binary and the library.

use crate::measure::time_command;
use anyhow::{Context, Result};
use attestor::{Attestor, Config};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use tempfile::TempDir;

pub const NOTES: &str = "[targets.notes]\n";

/// Judged at L0.
pub fn note(number: usize) -> String {
    json!({"id": format!("note-{number}"), "verb": "add_note", "target": "notes", "actor": "support-bot",
           "arguments": {"text": format!("Called customer {number} back.")}, "report": {"outcome": "success"}})
    .to_string()
}

/// The `orders` target, with a requirement that its rule verifies.
pub fn orders(url: &str) -> String {
    format!(
        r#"revision = "bench"
[[requirements]]
id = "shipping"
text = "An order that is reported as shipped is shipped."
[targets.orders]
connector = "rest"
url = "{url}"
[[rules]]
id = "ship-order"
target = "orders"
verb = "update_order"
verifies = ["shipping"]
with.get = "/orders/{{arguments.id}}"
with.expect = {{ status = "{{arguments.status}}" }}
"#
    )
}

/// Judged at L1.
pub fn shipment(number: usize) -> String {
    json!({"id": format!("ship-{number}"), "verb": "update_order", "target": "orders", "actor": "support-bot",
           "arguments": {"id": number, "status": "shipped"}, "report": {"outcome": "success"}})
    .to_string()
}

/// What `cargo xtask bench` prepares.
pub fn prepared(variable: &str) -> Result<PathBuf> {
    let value = std::env::var_os(variable).map(PathBuf::from);
    value.with_context(|| format!("{variable} is not set; run `cargo xtask bench`"))
}

/// Not in the system's temporary folder, which may be in memory, where nothing is durable.
pub fn scratch_folder() -> Result<TempDir> {
    Ok(TempDir::new_in(prepared("ATTESTOR_BENCH_FOLDER")?)?)
}

pub struct Project(TempDir);

impl Project {
    pub fn new(config: &str) -> Result<Self> {
        let project = Self(scratch_folder()?);
        std::fs::write(project.path("attestor.toml"), config)?;
        Ok(project)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `arguments` are divided at spaces.
    pub fn command(&self, arguments: &str) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?.with_file_name("attestor"));
        command.args(arguments.split(' ')).current_dir(self.0.path());
        command.env("XDG_CONFIG_HOME", self.path("home"));
        Ok(command)
    }

    pub fn config(&self) -> Result<Config> {
        let config = Config::load(&self.path("attestor.toml"))?;
        Ok(config.with_key_folder(self.path("home/attestor/keys")))
    }

    pub fn open(&self) -> Result<Attestor> {
        Ok(Attestor::open(self.config()?)?)
    }

    /// How long one `attestor check` takes over these actions, all of which must be VERIFIED.
    pub fn check(&self, numbers: Range<usize>, action: fn(usize) -> String) -> Result<Duration> {
        let mut file = BufWriter::new(std::fs::File::create(self.path("actions.jsonl"))?);
        numbers.into_iter().try_for_each(|number| writeln!(file, "{}", action(number)))?;
        file.flush()?;
        time_command(&mut self.command("check actions.jsonl --json")?)
    }
}

/// A service that runs until it is dropped.
pub struct Service {
    child: Child,
    greeting: Value,
}

impl Service {
    pub const ARGUMENTS: &str = "serve --json --listen 127.0.0.1:0";

    pub fn start(command: &mut Command) -> Result<Self> {
        let (mut child, mut line) = (command.stdout(Stdio::piped()).spawn()?, String::new());
        BufReader::new(child.stdout.as_mut().context("no output")?).read_line(&mut line)?;
        Ok(Self { child, greeting: serde_json::from_str(&line)? })
    }

    pub fn connect(&self) -> Result<crate::http::Connection> {
        let token = self
            .greeting
            .get("token")
            .and_then(Value::as_str)
            .context("the service names no token")?;
        Ok(crate::http::Connection::open(self.address("/url")?)?.with_token(token))
    }

    /// The host and port at this JSON pointer into what it printed.
    pub fn address(&self, pointer: &str) -> Result<&str> {
        let address = self.greeting.pointer(pointer).and_then(Value::as_str);
        Ok(address.context("the service names no address")?.trim_start_matches("http://"))
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
