//! What goes out, and the files of the page.

use super::{Answer, Problem};
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::HeaderValue;
use hyper::{Response, StatusCode};
use include_dir::{Dir, include_dir};
use serde_json::json;

static PAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/page");

const JSON: &str = "application/json";

const ALWAYS: [(&str, &str); 5] = [
    ("cache-control", "no-store"),
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

pub(crate) type Reply = Response<Full<Bytes>>;

fn reply(status: StatusCode, kind: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()));
    *reply.status_mut() = status;
    for (name, value) in ALWAYS.into_iter().chain([("content-type", kind)]) {
        reply.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    reply
}

/// These hold nothing private.
pub(crate) fn file(path: &str) -> Option<Reply> {
    let (name, bytes) = match path {
        "/" => ("index.html", PAGE.get_file("index.html")?.contents()),
        "/core.wasm" => (path, attestor_engine::bundled::CORE_BYTES),
        "/openapi.json" => (path, include_bytes!("../openapi.json").as_slice()),
        _ => (path, PAGE.get_file(path.strip_prefix("/page/")?)?.contents()),
    };
    let kind = match name.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        "wasm" => "application/wasm",
        _ => JSON,
    };
    Some(reply(StatusCode::OK, kind, bytes))
}

impl From<Answer> for Reply {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Created(json) => reply(StatusCode::CREATED, JSON, json),
            Answer::Json(json) => reply(StatusCode::OK, JSON, json),
            Answer::Text(text) => reply(StatusCode::OK, "text/plain; charset=utf-8", text),
            Answer::Metrics(text) => reply(
                StatusCode::OK,
                "application/openmetrics-text; version=1.0.0; charset=utf-8",
                text,
            ),
        }
    }
}

impl From<Problem> for Reply {
    fn from(Problem { status, detail, is_altered, allow }: Problem) -> Self {
        let code = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let kind = if is_altered { "urn:attestor:altered" } else { "about:blank" };
        let body = json!({"type": kind, "title": code.canonical_reason(), "status": status, "detail": detail});
        let mut reply = reply(code, "application/problem+json", body.to_string());
        let header = match status {
            401 => Some(("www-authenticate", "Bearer")),
            429 | 503 => Some(("retry-after", "1")),
            _ => allow.map(|methods| ("allow", methods)),
        };
        header
            .map(|(name, value)| reply.headers_mut().insert(name, HeaderValue::from_static(value)));
        reply
    }
}
