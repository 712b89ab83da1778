//! Reads what people saved, however they saved it.

mod decode;
mod folder;
mod split;

pub(crate) use decode::{read_text, saved_like, to_utf8};
pub(crate) use folder::Folder;
pub(crate) use split::{Piece, Splitter, Stall};

const NOT_UTF8: &str = "the text is neither UTF-8 nor UTF-16; save the file as UTF-8";

/// Reads a file of SQL or a claim, for the command line. Its line ends stay as they are: in a string they are data.
pub fn read_file(path: &std::path::Path) -> Result<String, crate::Error> {
    let opened: std::io::Result<Box<dyn std::io::Read>> = if path.as_os_str() == "-" {
        Ok(Box::new(std::io::stdin()))
    } else {
        std::fs::File::open(path).map(|file| Box::new(file) as _)
    };
    opened
        .and_then(|file| {
            decode::read_keeping_line_ends(file, crate::action::MAX_ACTION_BYTES as u64)
        })
        .map_err(crate::Error::file(path))
}
