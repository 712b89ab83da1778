//! Reads what people saved, however they saved it.

mod decode;
mod split;

pub(crate) use decode::{read_text, to_utf8};
pub(crate) use split::{Piece, Splitter};

const NOT_UTF8: &str = "the text is neither UTF-8 nor UTF-16; save the file as UTF-8";
