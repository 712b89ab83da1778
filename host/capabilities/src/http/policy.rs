//! What a guest's request may be, so that it stays a read.

use super::base::{screen_path, without_query};
use attestor_json::{FieldError, Fields};
use attestor_sandbox::api::{Method, Request};
use percent_encoding::percent_decode_str;

/// A list of what is allowed, because any other header could override the method or the path, or
/// fetch a reply in pieces too small for the scrubber to recognise.
const HEADERS: &[&str] = &["accept", "accept-language", "content-type", "prefer"];

/// What a target grants beyond a plain GET or HEAD.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// Where any POST only reads.
    pub read_paths: Vec<String>,
    /// Where a POST may be a GraphQL query.
    pub graphql: Option<String>,
    /// What a connector may set besides, in lower case.
    pub headers: Vec<String>,
}

/// A header with one of these in its name could change the method, the place, the caller or the framing.
const NEVER_GRANTED: &str = "method override rewrite original forward host url uri path authorization cookie proxy connection upgrade encoding length expect";

pub(super) fn needs_no_grant(header: &str) -> bool {
    HEADERS.contains(&header) || header.ends_with("-version")
}

pub(super) fn granted_headers(fields: &Fields) -> Result<Vec<String>, FieldError> {
    let grant = |name: &str| {
        let name = name.trim().to_ascii_lowercase();
        let is_unsafe = |word: &str| NEVER_GRANTED.split(' ').any(|part| word.starts_with(part));
        if name.split(['-', '_']).any(is_unsafe) || name.parse::<ureq::http::HeaderName>().is_err()
        {
            let why = format!(
                "no connector may set `{name}`; the target's `headers` can give it a fixed value"
            );
            return Err(fields.error("request_headers", why));
        }
        Ok(name)
    };
    fields.texts("request_headers")?.into_iter().map(grant).collect()
}

pub(super) fn screen(
    request: &Request,
    Policy { read_paths, graphql, headers }: &Policy,
) -> Result<(), String> {
    screen_path(&request.path)?;
    let path = without_query(&request.path);
    match request.method {
        _ if let Some(granted) = graphql.as_ref().filter(|granted| may_reach(granted, path)) => {
            super::graphql::screen(request, granted)?
        }
        Method::Post
            if path.ends_with("graphql")
                && !read_paths.iter().any(|granted| is_match(granted, path)) =>
        {
            return Err(format!(
                "POST is not granted there; to allow queries, add `graphql = \"{path}\"` to the target"
            ));
        }
        Method::Post if !read_paths.iter().any(|granted| is_match(granted, path)) => {
            return Err(format!(
                "POST is not granted there; if it only reads, add `read_paths = [\"{path}\"]` to the target"
            ));
        }
        Method::Get | Method::Head if !request.body.is_empty() => {
            return Err("only a POST has a body".to_owned());
        }
        _ => {}
    }
    let query = request.path.strip_prefix(path).unwrap_or_default();
    let mut names = query.split(['?', '&', ';']).filter_map(|pair| pair.split('=').next());
    if names
        .any(|name| percent_decode_str(name).decode_utf8_lossy().eq_ignore_ascii_case("_method"))
    {
        return Err("the parameter `_method` could turn a read into a write".to_owned());
    }
    let is_allowed =
        |name: &str| needs_no_grant(name) || headers.iter().any(|granted| granted == name);
    match request.headers.iter().find(|(name, _)| !is_allowed(&name.to_ascii_lowercase())) {
        Some((name, _)) => Err(format!(
            "a connector cannot set the header `{name}` unless it is in the target's `request_headers`"
        )),
        None => Ok(()),
    }
}

/// Whether a forgiving server could route `path` to `endpoint`, or to something below it.
fn may_reach(endpoint: &str, path: &str) -> bool {
    let segments = |path: &str| -> Vec<String> {
        let decoded = percent_decode_str(path).decode_utf8_lossy().to_lowercase();
        let names =
            decoded.split(['/', '\\']).filter_map(|segment| segment.split([';', '.']).next());
        names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
    };
    segments(path).starts_with(&segments(endpoint))
}

/// `*` stands for one segment, which must still be one after a server has decoded it.
fn is_match(granted: &str, path: &str) -> bool {
    let fits = |(granted, segment): (&str, &str)| match granted {
        "*" => !matches!(segment, "" | ".") && !segment.contains(['%', ';']),
        _ => granted == segment,
    };
    granted.split('/').count() == path.split('/').count()
        && granted.split('/').zip(path.split('/')).all(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn screened(method: Method, path: &str, header: &str) -> Result<(), String> {
        let headers = vec![(header.to_owned(), "1".to_owned())];
        screen(
            &Request { method, path: path.to_owned(), headers, body: Vec::new() },
            &Policy {
                read_paths: vec!["/tables/*/query".to_owned()],
                graphql: Some("/graphql".to_owned()),
                ..Policy::default()
            },
        )
    }

    #[test]
    fn reads_are_allowed() {
        assert_eq!(screened(Method::Get, "/a?method=1", "Accept"), Ok(()));
        assert_eq!(screened(Method::Head, "/a", "Notion-Version"), Ok(()));
        assert_eq!(screened(Method::Post, "/tables/7/query?page=2", "content-type"), Ok(()));
    }

    #[test]
    fn whatever_could_write_is_refused() {
        for path in ["/tables", "/tables/7/query/x", "/tables/7%2Fdrop%3F/query", "/tables//query"]
        {
            assert!(
                screened(Method::Post, path, "accept").unwrap_err().contains("read_paths"),
                "{path}"
            );
        }
        for path in [
            "/a?x=1&%5FMETHOD=DELETE",
            "/graphql?query=mutation",
            "/GraphQL/",
            "/./%67raphql;a",
            "/graphql.json",
        ] {
            assert!(screened(Method::Get, path, "accept").is_err(), "{path}");
        }
        for header in ["Host", "authorization", "X-HTTP-Method-Override", "x-original-url", "range"]
        {
            assert!(screened(Method::Get, "/a", header).is_err(), "{header}");
        }
    }
}
