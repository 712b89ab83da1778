//! Markdown, which Notion stores as blocks and renders afresh.
//!
//! Two texts are the same if they parse alike, and different if words or links are lost or gained.
//! Anything between may be Notion's doing. Notion makes a block of each line, so each is parsed alone.

use super::{Likeness, children, link};
use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use std::collections::BTreeSet;

const REFORMATTED: Likeness =
    Likeness::Unsure("no words are shown to be lost, but Notion renders it differently");

#[derive(Default)]
struct Line<'a> {
    source: &'a str,
    depth: usize,
    /// The same for every spelling of the line.
    meaning: String,
    /// The letters, digits and ticks that a reader sees.
    letters: String,
    links: Vec<String>,
    /// It has syntax that Notion may turn into other words.
    is_special: bool,
}

pub fn letters(text: &str) -> String {
    text.chars().filter(|it| it.is_alphanumeric()).collect()
}

impl<'a> Line<'a> {
    fn literal(source: &'a str, text: &str) -> Self {
        let meaning = format!("\0code {text}");
        Self { source, meaning, letters: letters(text), ..Self::default() }
    }

    /// `text` is the source without its indent.
    fn parse(source: &'a str, text: &str) -> Self {
        let is_emoji_code =
            |word: &str| word.len() > 2 && word.matches(':').count() > 1 && word.starts_with(':');
        let is_special = text.contains(['<', '{', '|', '$'])
            || ["![", "[^", "[!", "]:", "]["].iter().any(|it| text.contains(it))
            || text.split(' ').any(is_emoji_code);
        let mut line = Self { source, is_special, ..Self::default() };
        let mut open_link = (0, String::new());
        for event in
            Parser::new_ext(text, Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS)
        {
            let mark = match event {
                Event::Text(text) => {
                    line.letters += &letters(&text);
                    line.meaning += &text;
                    continue;
                }
                Event::Start(Tag::Link { dest_url, .. }) => {
                    open_link = (line.meaning.len(), dest_url.to_string());
                    continue;
                }
                Event::End(TagEnd::Link) => {
                    line.close_link(open_link.0, &open_link.1);
                    continue;
                }
                Event::Code(code) => {
                    line.letters += &letters(&code);
                    format!("code {code}")
                }
                Event::TaskListMarker(is_ticked) => {
                    line.letters.push(if is_ticked { '☑' } else { '☐' });
                    is_ticked.to_string()
                }
                Event::Start(Tag::Heading { level, .. }) => format!("h{}", (level as u8).min(4)),
                Event::Start(Tag::List(first)) => {
                    if first.is_some() { "1." } else { "-" }.to_owned()
                }
                Event::Start(Tag::Image { dest_url, .. }) => {
                    format!("image {}", link::normal(&dest_url))
                }
                Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => "*".to_owned(),
                Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => "**".to_owned(),
                Event::Start(Tag::Strikethrough) | Event::End(TagEnd::Strikethrough) => {
                    "~".to_owned()
                }
                Event::Start(Tag::BlockQuote(_)) => ">".to_owned(),
                Event::Rule => "---".to_owned(),
                Event::Html(tag) | Event::InlineHtml(tag) => match children::tagged(&tag) {
                    // A child's URL has several spellings.
                    Some(id) => {
                        let parts = tag.split(' ').filter(|part| !part.starts_with("url="));
                        format!("{id} {}", parts.collect::<String>())
                    }
                    None => tag.to_string(),
                },
                _ => continue,
            };
            line.meaning += &format!("\0{mark}\0");
        }
        // A link definition gives no events, and must not pass for any other.
        if line.meaning.is_empty() {
            line.meaning = text.to_owned();
        }
        line
    }

    fn close_link(&mut self, start: usize, url: &str) {
        // Notion makes a link of a bare address.
        if self.meaning.get(start..).is_some_and(|it| link::essence(it) == link::essence(url)) {
            return;
        }
        self.meaning.insert_str(start, "\0[\0");
        self.meaning += &format!("\0]{}\0", link::normal(url));
        if url.starts_with("http") && link::within_notion(url).is_none() {
            self.links.push(link::essence(url));
        } else {
            self.is_special = true;
        }
    }
}

pub struct Document<'a> {
    source: &'a str,
    lines: Vec<Line<'a>>,
    /// Every line that is not code, trimmed.
    pub prose: Vec<&'a str>,
}

impl<'a> Document<'a> {
    pub fn parse(source: &'a str) -> Self {
        let (mut lines, mut indents, mut prose) = (Vec::new(), Vec::new(), Vec::new());
        let mut fence: Option<(&str, &str)> = None;
        for line in source.lines() {
            let text = line.trim();
            let indent = line.strip_suffix(line.trim_start()).unwrap_or_default();
            if let Some((mark, outer)) = fence {
                if text.starts_with(mark) && text.trim_matches(['`', '~']).is_empty() {
                    fence = None;
                } else {
                    lines.push(Line::literal(line, line.strip_prefix(outer).unwrap_or(line)));
                }
                continue;
            }
            prose.push(text);
            if text.is_empty() || text == "<empty-block/>" {
                continue;
            }
            let width = indent.replace('\t', "    ").len();
            indents.retain(|&it| it < width);
            let depth = indents.len();
            indents.push(width);
            let language = text.trim_start_matches(['`', '~']);
            let mark = text.strip_suffix(language).unwrap_or_default();
            let parsed = if mark.len() >= 3 && !language.contains(['`', '~']) {
                fence = Some((mark, indent));
                Line { source: line, meaning: format!("\0fence {language}"), ..Line::default() }
            } else {
                Line::parse(line, text)
            };
            lines.push(Line { depth, ..parsed });
        }
        Self { source, lines, prose }
    }

    fn shared_lines(&self, other: &Self) -> usize {
        let pairs = self.lines.iter().zip(&other.lines);
        pairs.take_while(|(a, b)| a.depth == b.depth && a.meaning == b.meaning).count()
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.lines.len() == other.lines.len() && self.shared_lines(other) == self.lines.len()
    }

    /// For the diff: from the first line that `other` does not share, or all if there is none.
    pub fn past_agreement(&self, other: &Self) -> String {
        let skipped = if self.is_like(other) { 0 } else { self.shared_lines(other) };
        self.lines.iter().skip(skipped).map(|it| it.source).collect::<Vec<_>>().join("\n")
    }

    pub fn letters(&self) -> String {
        self.lines.iter().map(|it| it.letters.as_str()).collect()
    }

    /// Whether words or links of `sent` are nowhere in this text. Lines of `original` do not count.
    pub fn lacks(&self, sent: &Self, original: &str) -> bool {
        let (seen, written) = (self.letters(), letters(self.source));
        let addresses =
            letters(&percent_decode_str(self.source).decode_utf8_lossy().to_lowercase());
        // The source may write an address with entities, such as `&amp;`.
        let links: BTreeSet<_> = self.lines.iter().flat_map(|line| &line.links).collect();
        let has_link = |url: &String| links.contains(url) || addresses.contains(&letters(url));
        let is_lost = |line: &Line| {
            !(seen.contains(&line.letters) || written.contains(&line.letters))
                || !line.links.iter().all(has_link)
        };
        let original: BTreeSet<_> = original.lines().collect();
        // Notion may take a leading top heading for the page's title.
        let lines = sent.lines.iter().skip(usize::from(sent.starts_with_title()));
        lines.filter(|it| !it.is_special && !original.contains(it.source)).any(is_lost)
    }

    fn starts_with_title(&self) -> bool {
        self.lines.first().is_some_and(|it| it.source.starts_with("# "))
    }

    pub fn compare(&self, stored: &Self) -> Likeness {
        if self.is_like(stored) {
            return Likeness::Same;
        }
        let is_plain = |it: &Self| it.lines.iter().all(|line| !line.is_special);
        let (sent_letters, stored_letters) = (self.letters(), stored.letters());
        let title = self.lines.first().filter(|_| self.starts_with_title());
        let untitled = title.and_then(|it| sent_letters.strip_prefix(&it.letters));
        let has_other_words = if is_plain(stored) {
            sent_letters != stored_letters
                && untitled != Some(&stored_letters)
                && letters(self.source) != letters(stored.source)
        } else {
            self.lacks(stored, "")
        };
        let is_emptied = stored.lines.is_empty() && untitled != Some("");
        if is_emptied || stored.lacks(self, "") || (is_plain(self) && has_other_words) {
            Likeness::Different
        } else {
            REFORMATTED
        }
    }
}

pub fn escape(text: &str) -> String {
    let escaped = |it: char| "\\*_~`[]<&".contains(it).then_some('\\').into_iter().chain([it]);
    text.chars().flat_map(escaped).collect()
}

/// For a property's text, in which nothing starts a block.
pub fn inline(sent: &str, stored: &str) -> Likeness {
    let [sent, stored] =
        [sent, stored].map(|it| format!("· {} ·", it.replace("<br>", "\n").replace('\n', " ¶ ")));
    let has_markup =
        |it: &str| it.contains(['\\', '*', '_', '~', '`', '[', '<', '&', '$', '{', ':']);
    if !has_markup(&sent) && !has_markup(&stored) {
        return super::rich_text::words(sent.trim_matches('·'), stored.trim_matches('·'));
    }
    Document::parse(&sent).compare(&Document::parse(&stored))
}
