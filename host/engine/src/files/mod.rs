//! Reading and writing users' files.

mod folder;
mod replace;
mod secret;

pub use folder::Folder;
pub use replace::{partial, replace};
pub use secret::kept_secret;

use attestor_common::text::{read_keeping_line_ends, read_text};
use std::fs::File;
use std::io;
use std::path::Path;

/// With `\n` for every kind of line end.
pub fn read(path: &Path, limit: u64) -> io::Result<String> {
    read_text(File::open(path)?, limit)
}

/// SQL or a claim, from `-` too. Its line ends stay as they are: in a string they are data.
pub fn read_input(path: &Path) -> Result<String, crate::Error> {
    let limit = crate::action::MAX_ACTION_BYTES as u64;
    let text = match path.as_os_str() == "-" {
        true => read_keeping_line_ends(io::stdin(), limit),
        false => File::open(path).and_then(|file| read_keeping_line_ends(file, limit)),
    };
    text.map_err(crate::Error::file(path))
}
