//! `init`, `doctor` and `key`.

use crate::render;
use crate::status::Status;
use crate::terminal::Terminal;
use anyhow::{Context, Result, bail};
use attestor_common::Health;
use attestor_engine::postgres::environment::Environment;
use attestor_engine::{Config, Engine, ErrorKind, Log, Verdict};
use attestor_pg_wire::Address;
use serde_json::json;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

pub fn init(file: &Path, terminal: &mut Terminal) -> Result<Status> {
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

pub fn doctor(config: &Config, terminal: &mut Terminal) -> Result<Status> {
    let checks = crate::doctor::diagnose(config)?;
    if terminal.wants_json {
        terminal.json(&json!({ "checks": checks }));
    } else {
        for check in &checks {
            let verdict = match check.status {
                Health::Passed => Verdict::Verified,
                Health::Failed => Verdict::Mismatch,
                _ => Verdict::Unverifiable,
            };
            render::outcome(terminal, verdict, &format!("{}: {}", check.name, check.detail));
        }
    }
    Ok(if checks.iter().any(|check| check.status == Health::Failed) {
        Status::Failed
    } else {
        Status::Passed
    })
}

/// Where the private key is at hand, the line comes from that. The ledger's own word for it could
/// have been rewritten by whoever can write to the working folder.
pub fn key(config: Config, terminal: &mut Terminal) -> Result<Status> {
    let is_new = Log::open(&config).is_err_and(|error| error.kind() == ErrorKind::NotFound);
    let key = match Engine::open(config.clone(), None) {
        Ok(engine) => {
            if is_new {
                terminal
                    .warn("there was no ledger here, so this is the key of a new and empty one");
            }
            engine.store.known_signer().verifier_key()
        }
        Err(error) if matches!(error.kind(), ErrorKind::Storage | ErrorKind::Config) => {
            let Ok(key) = Log::open(&config).and_then(|mut log| log.verifier_key()) else {
                return Err(error.into());
            };
            terminal.warn(&format!(
                "this is the key that the ledger names, and it could not be confirmed: {error}"
            ));
            key
        }
        Err(error) => return Err(error.into()),
    };
    if terminal.wants_json {
        terminal.json(&json!({ "key": key }));
    } else {
        terminal.say(&key);
    }
    Ok(Status::Passed)
}

pub fn rotate(config: Config, variable: Option<&str>, terminal: &mut Terminal) -> Result<Status> {
    // A mistyped folder must not get a ledger of its own.
    Log::open(&config)?;
    let key = Engine::open(config.clone(), None)?.store.rotate_key(&config, variable)?;
    if terminal.wants_json {
        terminal.json(&json!({ "key": key }));
    } else {
        terminal.say(&key);
    }
    terminal.warn(match variable {
        Some(_) => "the variable that `key_env` names must now hold the new key",
        None => "the old private key has been erased; back up the new one",
    });
    Ok(Status::Passed)
}
