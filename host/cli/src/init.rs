//! `init`.

use crate::status::Status;
use crate::terminal::Terminal;
use anyhow::{Context, Result, bail};
use attestor_engine::postgres::environment::Environment;
use attestor_pg_wire::Address;
use serde_json::json;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

pub fn run(file: &Path, terminal: &mut Terminal) -> Result<Status> {
    let name = file.display();
    let environment = Environment::read(Path::new("."))?;
    let has_database =
        environment.get("DATABASE_URL").is_some_and(|url| Address::parse(url).is_ok());
    let (starter, next) = match has_database {
        true => (
            include_str!("starter-postgres.toml"),
            "For a guarded shell, run `attestor guard --target db -- sh`.",
        ),
        false => {
            (include_str!("starter.toml"), "Point it at your API, then run `attestor doctor`.")
        }
    };
    match File::create_new(file).and_then(|mut created| created.write_all(starter.as_bytes())) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            bail!("{name} already exists, and was left as it is")
        }
        written => written.with_context(|| name.to_string())?,
    }
    if terminal.wants_json {
        terminal.json(&json!({ "file": name.to_string() }));
    } else {
        terminal.say(&format!("Wrote {name}. {next}"));
    }
    Ok(Status::Passed)
}
