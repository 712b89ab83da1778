//! The fuzz target of Slack's markup.

use crate::text::mrkdwn::{Piece, pieces};

pub fn texts(text: &str) {
    pieces(text);
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let plain = Vec::from_iter(text.replace("\r\n", "\n").chars().map(Piece::Char));
    assert_eq!(pieces(&escaped), plain, "an escaped text is not read as itself");
}
