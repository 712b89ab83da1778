//! Compares blocks and attachments, and renders blocks as mrkdwn.

use super::Likeness::{self, Different, Same, Unclear};
use attestor_sdk::json::Value;

/// A reader would miss these. Slack may drop other members, such as those it does not know.
const SHOWN: &[&str] = &[
    "text",
    "elements",
    "fields",
    "accessory",
    "blocks",
    "url",
    "image_url",
    "title",
    "title_link",
    "pretext",
    "value",
];

pub struct Rendered {
    pub text: String,
    /// False if a block or an element is of a type that is not rendered.
    pub is_complete: bool,
}

/// Everything that was sent must be stored. Slack adds IDs and defaults.
pub fn compare(sent: &Value, stored: &Value) -> Likeness {
    let likeness = contains("", sent, stored);
    let [sent, stored] = [sent, stored].map(|it| it.as_array().unwrap_or_default());
    let has = |kind| sent.iter().any(|it| it.text("type") == Some(kind));
    // Slack turns `markdown` into other blocks, and may regroup the elements of `rich_text`.
    let may_be_rebuilt = (has("markdown") && !stored.is_empty())
        || (has("rich_text")
            && super::compare(&render(sent).text, &render(stored).text) != Different);
    if may_be_rebuilt { likeness.min(Unclear) } else { likeness }
}

fn contains(key: &str, sent: &Value, stored: &Value) -> Likeness {
    match (sent, stored) {
        _ if sent == stored => Same,
        (Value::Object(members), Value::Object(_)) => {
            Likeness::of_all(members.iter().map(|(key, sent)| match stored.get(key) {
                _ if *sent == Value::Null => Same,
                Some(stored) => contains(key, sent, stored),
                None if is_empty(sent) => Same,
                None if SHOWN.contains(&key.as_str()) => Different,
                None => Unclear,
            }))
        }
        (Value::Array(sent), Value::Array(stored)) if sent.len() == stored.len() => {
            Likeness::of_all(sent.iter().zip(stored).map(|(one, other)| contains(key, one, other)))
        }
        (Value::String(sent), Value::String(stored)) if key == "color" => {
            Likeness::same_or(sent.trim_start_matches('#').eq_ignore_ascii_case(stored), Unclear)
        }
        (Value::String(sent), Value::String(stored)) => super::compare(sent, stored),
        (Value::Array(_) | Value::Object(_), _) => Different,
        _ => Unclear,
    }
}

fn is_empty(value: &Value) -> bool {
    value.as_bool() == Some(false)
        || value.as_u64() == Some(0)
        || value.as_str() == Some("")
        || value.as_array().is_some_and(<[_]>::is_empty)
}

pub fn render(blocks: &[Value]) -> Rendered {
    let mut rendered = Rendered { text: String::new(), is_complete: true };
    blocks.iter().for_each(|block| rendered.add(block));
    rendered
}

impl Rendered {
    fn add(&mut self, node: &Value) {
        let member = |key| node.text(key).unwrap_or_default();
        let literal = member("text").replace('<', "&lt;").replace('>', "&gt;");
        let is_struck = node.at(&["style", "strike"]) == Some(&Value::Bool(true));
        // Neighbours that are both struck through share one pair of tildes.
        if is_struck && self.text.ends_with('~') {
            self.text.pop();
        } else if is_struck {
            self.text.push('~');
        }
        match member("type") {
            "mrkdwn" => self.text += member("text"),
            "text" | "plain_text" => self.text += &literal,
            "link" => self.text += &format!("<{}|{literal}>", member("url")),
            "emoji" => self.add_emoji(node),
            "user" => self.text += &format!("<@{}>", member("user_id")),
            "channel" => self.text += &format!("<#{}>", member("channel_id")),
            "usergroup" => self.text += &format!("<!subteam^{}>", member("usergroup_id")),
            "broadcast" => self.text += &format!("<!{}>", member("range")),
            "rich_text" => node.items("elements").iter().for_each(|it| self.add(it)),
            "rich_text_list" => self.add_list(node),
            "section"
            | "header"
            | "context"
            | "divider"
            | "rich_text_section"
            | "rich_text_quote"
            | "rich_text_preformatted" => {
                let children = node.get("text").into_iter().chain(node.items("elements"));
                children.chain(node.items("fields")).for_each(|it| self.add(it));
                self.text.push('\n');
            }
            _ => self.is_complete = false,
        }
        if is_struck {
            self.text.push('~');
        }
    }

    fn add_emoji(&mut self, emoji: &Value) {
        self.text += &format!(":{}:", emoji.text("name").unwrap_or_default());
        if let Some(tone) = emoji.get("skin_tone").and_then(Value::as_u64) {
            self.text += &format!(":skin-tone-{tone}:");
        }
    }

    fn add_list(&mut self, list: &Value) {
        let mut number = list.get("offset").and_then(Value::as_u64).unwrap_or(0);
        for item in list.items("elements") {
            number = number.saturating_add(1);
            match list.text("style") {
                Some("ordered") => self.text += &format!("{number}. "),
                _ => self.text += "• ",
            }
            self.add(item);
        }
    }
}
