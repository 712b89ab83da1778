//! Text files, in UTF-8 or in the encoding that their byte-order mark names.

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::{self, Read};

pub const NOT_UTF8: &str =
    "the text is neither UTF-8 nor UTF-16 with a byte-order mark; save the file as UTF-8";

/// Bytes that are not UTF-8 pass through, so that the line that holds them can be refused.
pub fn to_utf8(source: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

/// Reads a small file whole, with `\n` for every kind of line end.
pub fn read_text(file: impl Read, limit: u64) -> io::Result<String> {
    let text = read_keeping_line_ends(file, limit)?;
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

pub fn too_large(limit: u64) -> io::Error {
    io::Error::other(format!("the file is larger than the limit of {} KiB", limit >> 10))
}

pub fn read_keeping_line_ends(file: impl Read, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    if to_utf8(file).take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(too_large(limit));
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = error.as_bytes().iter().take(error.utf8_error().valid_up_to());
        let line = valid.filter(|&&byte| byte == b'\n').count() + 1;
        io::Error::other(format!("line {line}: {NOT_UTF8}"))
    })
}

/// Undoes [`read_text`]: `text` in the encoding, and with the line ends, that `file` was saved with.
pub fn saved_like(file: &[u8], text: &str) -> io::Result<Vec<u8>> {
    let old = read_keeping_line_ends(file, 2 * file.len() as u64)?;
    let line_end = ["\r\n", "\n", "\r"].into_iter().find(|end| old.contains(end)).unwrap_or("\n");
    let encoding = Encoding::for_bom(file).map(|(encoding, _)| encoding.name());
    let text = encoding.map_or("", |_| "\u{feff}").to_owned() + &text.replace('\n', line_end);
    Ok(match encoding {
        Some("UTF-16LE") => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        Some("UTF-16BE") => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into_bytes(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text_and_is_kept() {
        let text = format!("a\n{}", "é😀".repeat(5000));
        let marked = format!("\u{feff}{text}");
        let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
        let (little, big) = (utf16(u16::to_le_bytes), utf16(u16::to_be_bytes));
        for file in [little, big, text.replace('\n', "\r\n").into(), marked.into_bytes()] {
            assert_eq!(read_text(file.as_slice(), 1 << 20).unwrap(), text);
            assert!(saved_like(&file, &text).unwrap() == file);
        }
    }

    #[test]
    fn text_that_is_not_utf8_is_refused_with_its_line() {
        let error = read_text(b"a\ncaf\xe9".as_slice(), 100).unwrap_err();
        assert!(error.to_string().starts_with("line 2:"));
    }
}
