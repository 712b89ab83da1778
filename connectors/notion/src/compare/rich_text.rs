//! Rich text. Notion merges runs of one style, fills in defaults, and renames mentions.

use super::{Likeness, link, shape};
use crate::id::Id;
use attestor_sdk::json::Value;

#[derive(Default)]
struct Run<'a> {
    /// The annotations that are on, and any colour.
    style: Vec<&'a str>,
    link: Option<&'a str>,
    content: String,
    /// A mention or an equation.
    embedded: Option<&'a Value>,
}

fn style(item: &Value) -> Vec<&str> {
    let annotations = item.get("annotations").and_then(Value::as_object).into_iter().flatten();
    annotations
        .filter_map(|(name, value)| match value {
            Value::Bool(true) => Some(name.as_str()),
            Value::String(colour) if !colour.starts_with("default") => Some(colour.as_str()),
            _ => None,
        })
        .collect()
}

/// `None` unless it is rich text.
fn runs(value: &Value) -> Option<Vec<Run<'_>>> {
    let mut runs: Vec<Run> = Vec::new();
    for item in value.as_array()? {
        let style = style(item);
        if let embedded @ Some(_) = item.present("mention").or(item.present("equation")) {
            runs.push(Run { style, embedded, ..Run::default() });
            continue;
        }
        let content = item.at(&["text", "content"])?.as_str()?;
        let link = item.at(&["text", "link", "url"]).and_then(Value::as_str);
        match runs.last_mut() {
            _ if content.is_empty() => {}
            Some(last) if last.embedded.is_none() && last.style == style && last.link == link => {
                last.content += content;
            }
            _ => runs.push(Run { style, link, content: content.to_owned(), embedded: None }),
        }
    }
    Some(runs)
}

/// The user, page or database that a mention points to.
fn mentioned(mention: &Value) -> Option<Id> {
    mention.as_object()?.values().find_map(|it| Id::at(it, "id"))
}

fn compare_runs(sent: &Run, stored: &Run) -> Likeness {
    let content = match (sent.embedded, stored.embedded) {
        (None, None) => words(&sent.content, &stored.content),
        (Some(sent), Some(stored)) => match mentioned(sent) {
            Some(id) => Likeness::of(mentioned(stored) == Some(id)),
            None => shape::compare(sent, stored),
        },
        _ => Likeness::Different,
    };
    let link = match (sent.link, stored.link) {
        (Some(sent), Some(stored)) => link::compare(sent, stored),
        (sent, stored) => Likeness::of(sent == stored),
    };
    content.max(link).max(Likeness::of(sent.style == stored.style))
}

pub fn words(sent: &str, stored: &str) -> Likeness {
    let tidy = |it: &str| it.trim().replace("\r\n", "\n");
    if sent != stored && tidy(sent) == tidy(stored) {
        return Likeness::Unsure("it differs only in outer white space or line endings");
    }
    Likeness::of(sent == stored)
}

pub fn compare(sent: &Value, stored: &Value) -> Likeness {
    match (runs(sent), runs(stored)) {
        (Some(sent), Some(stored)) => Likeness::of_lists(&sent, &stored, compare_runs),
        _ => Likeness::UNKNOWN_FORM,
    }
}

/// The text alone, or a string as it is.
pub fn plain(value: &Value) -> String {
    let joined = || runs(value).into_iter().flatten().map(|it| it.content).collect();
    value.as_str().map_or_else(joined, str::to_owned)
}

/// As inline Markdown. `escape` is applied to the text outside code.
pub fn render(value: &Value, escape: fn(&str) -> String) -> Option<String> {
    let render = |run: Run| {
        let mut text = match run.embedded {
            Some(it) => mentioned(it).map_or(format!("<{it}>"), |id| format!("<mention {id}>")),
            None if run.style.contains(&"code") => format!("`{}`", run.content),
            None => escape(&run.content),
        };
        for name in run.style {
            text = match name {
                "code" => text,
                "bold" => format!("**{text}**"),
                "italic" => format!("*{text}*"),
                "strikethrough" => format!("~~{text}~~"),
                _ => format!("<span {name}>{text}</span>"),
            };
        }
        run.link.map(|url| format!("[{text}]({url})")).unwrap_or(text)
    };
    Some(runs(value)?.into_iter().map(render).collect())
}

/// For the diff: rich text as one string, and anything else as it is.
pub fn shown(value: &Value) -> Value {
    let is_text = value.get("0").is_some_and(|it| it.text("name").is_none());
    render(value, str::to_owned).filter(|_| is_text).map_or_else(|| value.clone(), Value::String)
}
