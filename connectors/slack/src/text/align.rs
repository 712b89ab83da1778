//! Walks a sent text and a stored one side by side.

use super::Likeness::{self, Different, Same, Unclear};
use super::emoji;
use super::markdown::{BREAK, NUMBER, SOFT_BREAK, STYLE};
use super::mrkdwn::{self, Link, Piece, strip, take_while};

/// How alike the fronts of the two are, and what is left of each.
type Step<'a> = Option<(Likeness, &'a [Piece], &'a [Piece])>;

/// `is_markdown` if `sent` was rendered from Markdown, and so has marks for its layout.
pub fn align<'a>(mut sent: &'a [Piece], mut stored: &'a [Piece], is_markdown: bool) -> Likeness {
    let mut likeness = Same;
    // The characters that a style or a line's start may have left at this point of `stored`.
    let mut spare = "";
    while !(sent.is_empty() && stored.is_empty()) {
        if let Some(rest) = sent.strip_prefix(&[Piece::Char(STYLE)]).filter(|_| is_markdown) {
            (sent, spare) = (rest, if spare.contains('•') { spare } else { "*_~`" });
            continue;
        }
        let step = layout(sent, stored)
            .filter(|_| is_markdown)
            .or_else(|| emoji::step(sent, stored))
            .or_else(|| markup(sent, stored, is_markdown))
            .or_else(|| match (sent, stored) {
                ([one, sent @ ..], [other, stored @ ..]) if one == other => {
                    Some((Same, sent, stored))
                }
                _ => None,
            });
        match (step, stored) {
            (Some((found, sent_rest, stored_rest)), _) => {
                let starts_line = matches!(sent, [Piece::Char(BREAK), ..]);
                spare = if starts_line && is_markdown { "• *_~`" } else { "" };
                (likeness, sent, stored) = (likeness.max(found), sent_rest, stored_rest);
            }
            (None, [Piece::Char(it), rest @ ..]) if spare.contains(*it) => stored = rest,
            // A Markdown escape that was passed on as it stood.
            (None, [Piece::Char('\\'), rest @ ..]) if is_markdown && is_punctuation(rest) => {
                stored = rest;
            }
            (None, _) => return Different,
        }
    }
    likeness
}

fn is_punctuation(pieces: &[Piece]) -> bool {
    matches!(pieces, [Piece::Char(it), ..] if it.is_ascii_punctuation())
}

fn layout<'a>(sent: &'a [Piece], stored: &'a [Piece]) -> Step<'a> {
    match sent {
        [Piece::Char(mark @ (BREAK | SOFT_BREAK)), sent @ ..] => {
            let (space, _) = take_while(stored, char::is_whitespace);
            // A line of code keeps its indentation.
            let indentation = take_while(sent, char::is_whitespace).0;
            let space = space.strip_suffix(&indentation)?;
            let likeness = Likeness::same_or(space.contains('\n'), Unclear);
            let counts = likeness == Same || (*mark == SOFT_BREAK && !space.is_empty());
            counts.then_some((likeness, sent, strip(stored, space)?))
        }
        // Whether Slack counts on after a list is interrupted is up to its clients.
        [Piece::Char(NUMBER), sent @ ..] => {
            let [(one, sent), (other, stored)] =
                [sent, stored].map(|it| take_while(it, |it| it.is_ascii_digit()));
            (!other.is_empty()).then_some((Likeness::same_or(one == other, Unclear), sent, stored))
        }
        _ => None,
    }
}

fn markup<'a>(sent: &'a [Piece], stored: &'a [Piece], is_markdown: bool) -> Step<'a> {
    match (sent, stored) {
        ([Piece::Link(one), sent @ ..], [Piece::Link(other), stored @ ..]) => {
            Some((compare_links(one, other, is_markdown), sent, stored))
        }
        (
            [Piece::Mention { target: one, .. }, sent @ ..],
            [Piece::Mention { target: other, .. }, stored @ ..],
        ) => {
            let is_a_name = one.starts_with(['@', '#']) && one.contains(char::is_lowercase);
            let otherwise = if is_a_name { Unclear } else { Different };
            Some((Likeness::same_or(one == other, otherwise), sent, stored))
        }
        (_, [Piece::Link(link), stored @ ..]) => {
            linked(sent, link).map(|(it, sent)| (it, sent, stored))
        }
        ([Piece::Char('@' | '#'), sent @ ..], [Piece::Mention { target, label }, stored @ ..]) => {
            let name = label.as_deref().unwrap_or(target).trim_start_matches(['@', '#', '!']);
            let (word, _) = take_while(sent, |it| it.is_alphanumeric() || "._-".contains(it));
            let word = word.trim_end_matches(['.', '_']);
            Some((Likeness::same_or(word == name, Unclear), strip(sent, word)?, stored))
        }
        ([Piece::Link(link), sent @ ..], _) => {
            if let Some(stored) = strip(stored, &link.url).filter(|_| link.own_label().is_none()) {
                return Some((Same, sent, stored));
            }
            spelled_out(stored, &link.url).map(|stored| (Unclear, sent, stored))
        }
        ([Piece::Mention { target, .. }, sent @ ..], _) => {
            spelled_out(stored, target).map(|stored| (Unclear, sent, stored))
        }
        _ => None,
    }
}

fn compare_links(sent: &Link, stored: &Link, is_markdown: bool) -> Likeness {
    match (sent.own_label(), stored.own_label()) {
        _ if sent.url != stored.url => Different,
        (None, None) => Same,
        (None, Some(label)) if label.contains('…') => Unclear,
        (Some(one), Some(other)) => {
            align(&mrkdwn::pieces(one), &mrkdwn::pieces(other), is_markdown)
        }
        _ => Different,
    }
}

/// Takes off `sent` the bare address that Slack made this link of.
fn linked<'a>(sent: &'a [Piece], link: &Link) -> Option<(Likeness, &'a [Piece])> {
    match link.own_label() {
        None => strip(sent, &link.url).or_else(|| strip(sent, link.address())).map(|it| (Same, it)),
        Some(label) if label.contains('…') => Some((Unclear, strip(sent, &link.url)?)),
        Some(label) if link.url.starts_with("tel:") => Some((Unclear, strip(sent, label)?)),
        Some(_) => None,
    }
}

/// Takes off markup that was stored as plain text: `<target|label>` or `[label](target)`.
fn spelled_out<'a>(stored: &'a [Piece], target: &str) -> Option<&'a [Piece]> {
    if let Some(rest) = strip(stored, "<") {
        return strip(take_while(strip(rest, target)?, |it| it != '>').1, ">");
    }
    strip(take_while(strip(stored, "[")?, |it| it != ']').1, &format!("]({target})"))
}
