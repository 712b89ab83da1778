//! What may come in, and what does not go on.

use super::text;
use hyper::Uri;
use hyper::header::{CONNECTION, HOST, HeaderMap, ORIGIN};
use std::net::IpAddr;

/// A web page must not reach the proxy, whether directly or by a name that it has pointed at loopback.
pub(super) fn screen(headers: &HeaderMap, is_on_loopback: bool) -> Result<(), &'static str> {
    let is_local = |name: &str| {
        let uri = text(headers, name).and_then(|it| it.parse::<Uri>().ok()).unwrap_or_default();
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost")
            || host.parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
    };
    if headers.contains_key(ORIGIN) && !is_local(ORIGIN.as_str()) {
        return Err("The proxy takes no request from a page of another origin.");
    }
    if is_on_loopback && !is_local(HOST.as_str()) {
        return Err("The proxy answers only to localhost.");
    }
    Ok(())
}

pub(super) fn drop_hop_headers(headers: &mut HeaderMap) {
    let named = text(headers, CONNECTION.as_str()).unwrap_or_default().to_owned();
    for name in named.split(',').map(str::trim).chain([
        "connection",
        "keep-alive",
        "proxy-connection",
        "te",
        "transfer-encoding",
        "upgrade",
        "expect",
    ]) {
        headers.remove(name);
    }
}
