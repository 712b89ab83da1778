//! `proxy`. Over stdio, standard output belongs to the protocol.

use crate::arguments::Proxied;
use crate::status::Status;
use crate::terminal::Terminal;
use anyhow::Result;
use attestor_engine::Config;
use attestor_proxy::{Proxy, ProxyOptions};

pub fn run(config: Config, proxied: Proxied, terminal: &mut Terminal) -> Result<Status> {
    let Proxied { target, url, listen, budget, allow_unrecorded, pass_env, guard, command } =
        proxied;
    let proxy = Proxy::open(
        config.with_guard(guard.mode),
        ProxyOptions { target, budget, allow_unrecorded },
    )?;
    let Some(url) = url else {
        return Ok(proxy.serve_stdio(&command, &pass_env)?.into());
    };
    proxy.serve_http(&url, listen, |url| {
        if terminal.wants_json {
            terminal.json(&serde_json::json!({ "url": url }))
        } else {
            terminal.say(&format!("Point the client at {url}"))
        }
    })?;
    Ok(Status::Passed)
}
