//! What a guest's request may be, so that it stays a read.

use crate::base::without_query;
use attestor_sandbox::api::{Method, Request};
use percent_encoding::percent_decode_str;

/// A list of what is allowed, because any other header could override the method or the path, or
/// fetch a reply in pieces too small for the scrubber to recognise.
const HEADERS: &[&str] = &["accept", "accept-language", "content-type", "prefer"];

pub(crate) fn screen(request: &Request, read_paths: &[String]) -> Result<(), String> {
    let path = without_query(&request.path);
    match request.method {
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
    let is_allowed = |name: &str| HEADERS.contains(&name) || name.ends_with("-version");
    match request.headers.iter().find(|(name, _)| !is_allowed(&name.to_ascii_lowercase())) {
        Some((name, _)) => {
            Err(format!("a connector cannot set the header `{name}`; the target's `headers` can"))
        }
        None => Ok(()),
    }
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
            &["/tables/*/query".to_owned()],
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
        assert!(screened(Method::Get, "/a?x=1&%5FMETHOD=DELETE", "accept").is_err());
        for header in ["Host", "authorization", "X-HTTP-Method-Override", "x-original-url", "range"]
        {
            assert!(screened(Method::Get, "/a", header).is_err(), "{header}");
        }
    }
}
