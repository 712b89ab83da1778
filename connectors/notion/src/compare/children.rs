//! The child pages and databases in a page's Markdown. An edit can send one to the trash.

use super::markdown::Document;
use super::{Likeness, Sheet};
use crate::api::{Api, is_trashed};
use crate::id::Id;
use attestor_sdk::json::Value;
use attestor_sdk::{Gap, Host};

/// Each takes a request, and Notion allows three a second.
const MAX_READS: usize = 25;

/// The id in the tag that `text` starts with, if that tag is a child's.
pub fn tagged(text: &str) -> Option<Id> {
    Id::in_tag(text, "page").or_else(|| Id::in_tag(text, "database"))
}

fn all_in(document: &Document) -> Vec<Id> {
    document.prose.iter().filter_map(|line| tagged(line)).collect()
}

/// Just the lines that are children.
pub fn lines(markdown: &str) -> String {
    let mut lines = Document::parse(markdown).prose;
    lines.retain(|line| tagged(line).is_some());
    lines.join("\n")
}

/// The children that are `sent`, and those to be `kept`, must be in the page and out of the trash.
/// `written` is the part of `sent` that the call spelled out.
pub fn compare(
    api: Api,
    host: &mut dyn Host,
    sheet: &mut Sheet,
    [written, sent, kept, stored]: [&Document; 4],
) -> Result<(), Gap> {
    let [written, sent, mut kept, stored] = [written, sent, kept, stored].map(all_in);
    kept.retain(|id| !sent.contains(id));
    let absent: Vec<_> = sent.iter().chain(&kept).filter(|id| !stored.contains(id)).collect();
    // Writing a child's tag again has sent it to the trash, so a tag in the page is not enough.
    let rewritten = written.iter().filter(|id| stored.contains(id));
    if absent.len() + rewritten.clone().count() > MAX_READS {
        sheet.unsure("content", "it lacks or rewrites too many child pages to read each");
    }
    for id in absent.into_iter().chain(rewritten).take(MAX_READS) {
        let (name, is_shown) = (format!("child {id}"), stored.contains(id));
        match api.page_or_database(host, id) {
            Ok(child) if is_trashed(&child.value) => {
                let found = Value::from("in the trash");
                sheet.field(&name, &"in the page".into(), Some(&found), Likeness::Different);
            }
            Err(gap) if gap.look_again.is_some() => return Err(gap),
            // The API does not read a linked view, which has a database's tag.
            _ if is_shown => {}
            _ => sheet.unsure(&name, "it is not in the page, and is not seen in the trash"),
        }
    }
    Ok(())
}
