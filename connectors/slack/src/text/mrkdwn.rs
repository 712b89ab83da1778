//! Splits Slack's markup from the characters around it.

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Char(char),
    Link(Link),
    /// The target starts with `@`, `#` or `!`.
    Mention {
        target: String,
        label: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub url: String,
    pub label: Option<String>,
}

impl Link {
    /// The URL without its scheme.
    pub fn address(&self) -> &str {
        self.url.split_once(':').map_or(&self.url, |(_, rest)| rest.trim_start_matches('/'))
    }

    /// The label, unless it only repeats the address.
    pub fn own_label(&self) -> Option<&str> {
        self.label.as_deref().filter(|&it| !it.is_empty() && it != self.url && it != self.address())
    }
}

const ESCAPES: [(&str, char); 3] = [("&lt;", '<'), ("&gt;", '>'), ("&amp;", '&')];

/// Markup is read first, and then each escape is undone once.
pub fn pieces(text: &str) -> Vec<Piece> {
    let text = text.replace("\r\n", "\n");
    let (mut rest, mut pieces) = (text.as_str(), Vec::new());
    while let Some((piece, after)) = markup(rest).or_else(|| character(rest)) {
        pieces.push(piece);
        rest = after;
    }
    pieces
}

/// What is left once `text` is taken off the front.
pub fn strip<'a>(pieces: &'a [Piece], text: &str) -> Option<&'a [Piece]> {
    text.chars().try_fold(pieces, |rest, it| rest.strip_prefix(&[Piece::Char(it)]))
}

/// The characters at the front that `fit`, and what is left.
pub fn take_while(pieces: &[Piece], mut fits: impl FnMut(char) -> bool) -> (String, &[Piece]) {
    let (mut taken, mut rest) = (String::new(), pieces);
    while let [Piece::Char(first), others @ ..] = rest
        && fits(*first)
    {
        taken.push(*first);
        rest = others;
    }
    (taken, rest)
}

fn character(text: &str) -> Option<(Piece, &str)> {
    let escaped =
        |(escape, it): &(&str, char)| Some((Piece::Char(*it), text.strip_prefix(escape)?));
    let mut chars = text.chars();
    ESCAPES.iter().find_map(escaped).or_else(|| Some((Piece::Char(chars.next()?), chars.as_str())))
}

fn markup(text: &str) -> Option<(Piece, &str)> {
    let text = text.strip_prefix('<')?;
    let (inner, rest) = text.split_at(text.find(['<', '>'])?);
    let rest = rest.strip_prefix('>')?;
    let unescape = |it: &str| {
        ESCAPES
            .iter()
            .fold(it.to_owned(), |it, (escape, bare)| it.replace(escape, &bare.to_string()))
    };
    let (target, label) = inner.split_once('|').map_or((inner, None), |(a, b)| (a, Some(b)));
    let (target, label) = (unescape(target), label.map(unescape));
    if target.starts_with(['@', '#', '!']) {
        return Some((Piece::Mention { target, label }, rest));
    }
    let (scheme, address) = target.split_once(':')?;
    let is_link = (address.starts_with("//") || matches!(scheme, "mailto" | "tel"))
        && !target.contains(char::is_whitespace);
    is_link.then_some((Piece::Link(Link { url: target, label }), rest))
}
