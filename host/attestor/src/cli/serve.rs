//! `serve`.

use crate::status::Status;
use crate::terminal::Terminal;
use anyhow::Result;
use attestor::{Config, Service};
use serde_json::{Value, json};
use std::net::SocketAddr;

pub fn run(config: Config, address: SocketAddr, terminal: &mut Terminal) -> Result<Status> {
    let service = Service::open(config, address, |message| Terminal::new(false).warn(message))?;
    if terminal.wants_json {
        let relays: Value =
            service.relays().map(|(target, address)| (target, address.to_string())).collect();
        terminal.json(&json!({"url": service.url()?, "relays": relays}));
    } else {
        service.relays().for_each(|(target, address)| {
            terminal.say(&format!("The relay of {target} is at {address}"))
        });
        terminal.say(&format!("Listening at {}", service.url()?));
    }
    service.serve()?;
    Ok(Status::Passed)
}
