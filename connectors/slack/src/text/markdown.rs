//! Renders Markdown as the mrkdwn that would show the same words, links and lines.

use super::{Likeness, align, mrkdwn};
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};

// Unicode sets these aside for a program's own use.
/// Where a style starts or ends.
pub const STYLE: char = '\u{fdd0}';
/// One or more line breaks.
pub const BREAK: char = '\u{fdd1}';
/// A single line break, which Markdown allows to become a space.
pub const SOFT_BREAK: char = '\u{fdd2}';
/// Comes before the number of a list's item.
pub const NUMBER: char = '\u{fdd3}';

/// `stored` is mrkdwn.
pub fn compare(sent: &str, stored: &str) -> Likeness {
    if sent.contains([STYLE, BREAK, SOFT_BREAK, NUMBER]) {
        return Likeness::Unclear;
    }
    let sent = render(sent);
    align::align(&mrkdwn::pieces(sent.trim()), &mrkdwn::pieces(stored.trim()), true)
}

pub fn render(markdown: &str) -> String {
    let mut page = Page::default();
    let events = Parser::new_ext(markdown, Options::ENABLE_STRIKETHROUGH).into_offset_iter();
    for (event, range) in events {
        page.add(event, markdown.get(range).unwrap_or_default());
    }
    page.text.trim_end_matches(BREAK).to_owned()
}

#[derive(Default)]
struct Page {
    text: String,
    /// The next number of each open list that has numbers.
    lists: Vec<Option<u64>>,
    is_at_item_start: bool,
    is_in_code: bool,
    is_in_link: bool,
}

impl Page {
    fn add(&mut self, event: Event, source: &str) {
        match event {
            Event::Text(_) if source.starts_with('&') && !self.is_in_code => self.write(source),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.write(&text),
            Event::Code(code) => self.write(&format!("{STYLE}{code}{STYLE}")),
            Event::SoftBreak => self.text.push(SOFT_BREAK),
            Event::Start(Tag::Emphasis | Tag::Strong)
            | Event::End(TagEnd::Emphasis | TagEnd::Strong) => self.text.push(STYLE),
            // Unlike the other styles, this one changes what the words say.
            Event::Start(Tag::Strikethrough) | Event::End(TagEnd::Strikethrough) => {
                self.text.extend([STYLE, '~', STYLE]);
            }
            Event::Start(
                Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. },
            ) => {
                self.is_in_link = true;
                self.text += &match link_type {
                    LinkType::Email => "<mailto:".to_owned(),
                    LinkType::Autolink => "<".to_owned(),
                    _ => format!("<{dest_url}|"),
                };
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                self.is_in_link = false;
                self.text.push('>');
            }
            Event::Start(Tag::Item) => self.start_item(),
            block => {
                match block {
                    Event::Start(Tag::List(first)) => self.lists.push(first),
                    Event::End(TagEnd::List(_)) => drop(self.lists.pop()),
                    Event::End(TagEnd::Item) => self.is_at_item_start = false,
                    _ => {}
                }
                self.is_in_code = matches!(block, Event::Start(Tag::CodeBlock(_)));
                self.end_line();
            }
        }
    }

    fn write(&mut self, text: &str) {
        self.is_at_item_start = false;
        if self.is_in_code || self.is_in_link {
            self.text += &text.replace('<', "&lt;").replace('>', "&gt;");
        } else {
            self.text += text;
        }
    }

    fn start_item(&mut self) {
        self.end_line();
        match self.lists.last_mut() {
            Some(Some(number)) => {
                self.text += &format!("{NUMBER}{number}. ");
                *number = number.saturating_add(1);
            }
            _ => self.text += "• ",
        }
        self.is_at_item_start = true;
    }

    fn end_line(&mut self) {
        if !self.is_at_item_start {
            self.text.truncate(self.text.trim_end().len());
            if !self.text.is_empty() && !self.text.ends_with(BREAK) {
                self.text.push(BREAK);
            }
        }
    }
}
