//! URLs. Notion has several hosts, and shortens links to its own pages.

use super::Likeness;
use crate::id::Id;
use percent_encoding::percent_decode_str;

/// The path of a URL that leads into Notion.
pub fn within_notion(url: &str) -> Option<&str> {
    let Some(rest) = url.strip_prefix("https://") else {
        return url.strip_prefix('/');
    };
    let (host, path) = rest.split_once('/')?;
    ["notion.so", "notion.com"]
        .contains(&host.trim_start_matches("www.").trim_start_matches("app."))
        .then_some(path)
}

/// The same for two spellings of one address.
pub fn normal(url: &str) -> String {
    if let Some(id) = within_notion(url).and_then(Id::parse) {
        let block = url.split_once('#').map_or("", |it| it.1);
        return format!("/{id}#{block}");
    }
    match url.split_once('?') {
        // A hosted file is signed afresh on each read.
        Some((file, query)) if query.contains("X-Amz-Signature") => file.to_owned(),
        _ if url.contains("://") && url.matches('/').count() == 2 && !url.contains(['?', '#']) => {
            format!("{url}/")
        }
        _ => url.to_owned(),
    }
}

/// What no tidying of a URL would change.
pub fn essence(url: &str) -> String {
    let url = percent_decode_str(&normal(url.trim())).decode_utf8_lossy().to_lowercase();
    url.split_once("://").map_or(url.as_str(), |it| it.1).replace('/', "")
}

pub fn compare(sent: &str, stored: &str) -> Likeness {
    if normal(sent) != normal(stored) && essence(sent) == essence(stored) {
        return Likeness::Unsure("a URL is spelled differently");
    }
    Likeness::of(normal(sent) == normal(stored))
}
