//! `proxy`. Over stdio, standard output belongs to the protocol.

use crate::arguments::Proxied;
use crate::status::Status;
use crate::terminal::Terminal;
use anyhow::Result;
use attestor_engine::Config;
use attestor_proxy::{Proxy, ProxyOptions};
use std::os::unix::process::ExitStatusExt;

pub fn run(config: Config, proxied: Proxied, terminal: &mut Terminal) -> Result<Status> {
    let Proxied { target, url, listen, budget, allow_unrecorded, pass_env, command } = proxied;
    crate::logging::start("attestor: ");
    let proxy = Proxy::open(config, ProxyOptions { target, budget, allow_unrecorded })?;
    let Some(url) = url else {
        let status = proxy.serve_stdio(&command, &pass_env)?;
        // A shell gives 128 and the signal's number.
        let code = status.code().or(status.signal().map(|signal| 128 + signal));
        return Ok(Status::Of(code.and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX)));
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
