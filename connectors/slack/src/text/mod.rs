//! Tells Slack's harmless rewriting of a text from damage to it.

mod align;
pub mod blocks;
pub mod emoji;
pub mod loss;
pub mod markdown;
pub mod mrkdwn;

use mrkdwn::Piece;

/// From best to worst, so that `max` gives the likeness of a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Same,
    /// Nothing at hand says whether Slack makes the one of the other.
    Unclear,
    Different,
}

impl Likeness {
    pub fn of_all(all: impl IntoIterator<Item = Self>) -> Self {
        all.into_iter().max().unwrap_or(Self::Same)
    }

    fn same_or(is_same: bool, otherwise: Self) -> Self {
        if is_same { Self::Same } else { otherwise }
    }
}

/// Both are mrkdwn.
pub fn compare(sent: &str, stored: &str) -> Likeness {
    align::align(&mrkdwn::pieces(sent.trim()), &mrkdwn::pieces(stored.trim()), false)
}

/// Whether the two differ in no more than spacing, punctuation, emoji and the labels of bare links.
pub fn has_same_words(one: &str, other: &str) -> bool {
    letters(one) == letters(other)
}

/// Whether `whole` has the letters of `part`, in order.
pub fn is_within(part: &str, whole: &str) -> bool {
    let whole = letters(whole);
    let mut rest = whole.chars();
    letters(part).chars().all(|letter| rest.any(|it| it == letter))
}

fn letters(text: &str) -> String {
    let pieces = mrkdwn::pieces(text);
    let (mut rest, mut all) = (pieces.as_slice(), String::new());
    while let Some((first, others)) = rest.split_first() {
        rest = others;
        match first {
            Piece::Char(':') => rest = emoji::name_before_colon(rest).map_or(rest, |it| it.1),
            Piece::Char(letter) => all.push(*letter),
            Piece::Link(link) => all.extend([link.own_label().unwrap_or_default(), link.address()]),
            Piece::Mention { target, .. } => all.push_str(target),
        }
    }
    all.replace("https://", "").replace("http://", "").replace(|it: char| !it.is_alphanumeric(), "")
}
