//! `key` and `key rotate`.

use crate::status::Status;
use crate::terminal::Terminal;
use anyhow::Result;
use attestor_engine::{Config, Engine, ErrorKind, Log};
use serde_json::json;

/// Where the private key is at hand, the line comes from that. The ledger's own word for it could
/// have been rewritten by whoever can write to the working folder.
pub fn show(config: Config, terminal: &mut Terminal) -> Result<Status> {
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
    print(&key, terminal);
    Ok(Status::Passed)
}

pub fn rotate(config: Config, variable: Option<&str>, terminal: &mut Terminal) -> Result<Status> {
    // A mistyped folder must not get a ledger of its own.
    Log::open(&config)?;
    let key = Engine::open(config.clone(), None)?.store.rotate_key(&config, variable)?;
    print(&key, terminal);
    terminal.warn(match variable {
        Some(_) => "the variable that `key_env` names must now hold the new key",
        None => "the old private key has been erased; back up the new one",
    });
    Ok(Status::Passed)
}

fn print(key: &str, terminal: &mut Terminal) {
    if terminal.wants_json {
        terminal.json(&json!({ "key": key }));
    } else {
        terminal.say(key);
    }
}
