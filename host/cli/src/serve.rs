//! `serve`.

use crate::status::Status;
use crate::terminal::Terminal;
use anyhow::Result;
use attestor_engine::Config;
use attestor_service::Service;
use serde_json::{Value, json};
use std::net::SocketAddr;

pub fn run(config: Config, address: SocketAddr, terminal: &mut Terminal) -> Result<Status> {
    let service = Service::open(config, address)?;
    let (url, token) = (service.url()?, service.own_token.as_deref());
    let page = token.map_or_else(|| url.clone(), |token| format!("{url}/#token={token}"));
    if terminal.wants_json {
        let relays: Value =
            service.relays().map(|(target, address)| (target, address.to_string())).collect();
        terminal.json(&json!({"url": url, "page": page, "token": token, "relays": relays}));
    } else {
        service.relays().for_each(|(target, address)| {
            terminal.say(&format!("The relay of {target} is at {address}"))
        });
        if token.is_some() {
            terminal.say(&format!(
                "Open {page} to log in. Callers send that token, which is kept in .attestor/token."
            ));
        }
        terminal.say(&format!("Listening at {url}"));
    }
    service.serve()?;
    Ok(Status::Passed)
}
