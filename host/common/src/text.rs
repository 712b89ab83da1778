//! UTF-8 out of UTF-8 or UTF-16, with or without a byte-order mark.

use std::io::{self, BufRead, BufReader, Cursor, Read};

/// Stands in for broken UTF-16. It is never valid in UTF-8, so the line that holds it is refused,
/// where a replacement character would silently change a value.
const INVALID: u8 = 0xff;

#[derive(Clone, Copy)]
enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    fn read(self, pair: [u8; 2]) -> u16 {
        match self {
            Self::Little => u16::from_le_bytes(pair),
            Self::Big => u16::from_be_bytes(pair),
        }
    }
}

/// The length of a file's byte-order mark, and the order of its bytes if it is UTF-16.
fn encoding(file: &[u8]) -> (usize, Option<ByteOrder>) {
    // Every file that Attestor reads starts with ASCII, so a zero byte gives UTF-16 away.
    match file {
        [0xef, 0xbb, 0xbf, ..] => (3, None),
        [0xff, 0xfe, ..] => (2, Some(ByteOrder::Little)),
        [0xfe, 0xff, ..] => (2, Some(ByteOrder::Big)),
        [1..=0x7f, 0, ..] => (0, Some(ByteOrder::Little)),
        [0, 1..=0x7f, ..] => (0, Some(ByteOrder::Big)),
        _ => (0, None),
    }
}

/// Undoes [`read_text`]: `text` in the encoding, and with the line ends, that `file` was saved with.
pub(crate) fn saved_like(file: &[u8], text: &str) -> io::Result<Vec<u8>> {
    let old = read_keeping_line_ends(file, 2 * file.len() as u64)?;
    let line_end = ["\r\n", "\n", "\r"].into_iter().find(|it| old.contains(it)).unwrap_or("\n");
    let (mark, order) = encoding(file);
    let text = if mark > 0 { "\u{feff}" } else { "" }.to_owned() + &text.replace('\n', line_end);
    Ok(match order {
        Some(ByteOrder::Little) => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        Some(ByteOrder::Big) => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        None => text.into_bytes(),
    })
}

/// Reads a small file whole, with `\n` for every kind of line end.
pub(crate) fn read_text(file: impl Read, limit: u64) -> io::Result<String> {
    let text = read_keeping_line_ends(file, limit)?;
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

pub(super) fn too_large(limit: u64) -> io::Error {
    io::Error::other(format!("the file is larger than the limit of {} KiB", limit >> 10))
}

pub(super) fn read_keeping_line_ends(file: impl Read, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    if to_utf8(file)?.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(too_large(limit));
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = error.as_bytes().iter().take(error.utf8_error().valid_up_to());
        io::Error::other(format!(
            "line {}: {}",
            valid.filter(|&&byte| byte == b'\n').count() + 1,
            super::NOT_UTF8
        ))
    })
}

pub(crate) fn to_utf8<'a>(mut source: impl Read + 'a) -> io::Result<Box<dyn BufRead + 'a>> {
    let mut start = Vec::new();
    source.by_ref().take(3).read_to_end(&mut start)?;
    let (mark, order) = encoding(&start);
    let mut start = Cursor::new(start);
    start.set_position(mark as u64);
    let rest = start.chain(source);
    Ok(match order {
        Some(order) => Box::new(BufReader::new(Utf16 {
            source: rest,
            order,
            undecoded: Vec::new(),
            decoded: Cursor::default(),
        })),
        None => Box::new(BufReader::with_capacity(64 << 10, rest)),
    })
}

struct Utf16<R> {
    source: R,
    order: ByteOrder,
    undecoded: Vec<u8>,
    decoded: Cursor<Vec<u8>>,
}

impl<R: Read> Utf16<R> {
    /// False at the end of the source.
    fn refill(&mut self) -> io::Result<bool> {
        let mut chunk = [0; 8192];
        let length = self.source.read(&mut chunk)?;
        if length == 0 {
            let cut_short = !std::mem::take(&mut self.undecoded).is_empty();
            self.decoded = Cursor::new(if cut_short { vec![INVALID] } else { Vec::new() });
            return Ok(cut_short);
        }
        self.undecoded.extend(chunk.iter().take(length));
        let mut units: Vec<u16> =
            self.undecoded.as_chunks().0.iter().map(|pair| self.order.read(*pair)).collect();
        // The first half of a pair waits for the second.
        units.pop_if(|unit| (0xd800..0xdc00).contains(unit));
        self.undecoded.drain(..units.len() * 2);
        let mut decoded = Vec::new();
        for character in char::decode_utf16(units) {
            match character {
                Ok(character) => decoded.extend(character.encode_utf8(&mut [0; 4]).bytes()),
                Err(_) => decoded.push(INVALID),
            }
        }
        self.decoded = Cursor::new(decoded);
        Ok(true)
    }
}

impl<R: Read> Read for Utf16<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoded.fill_buf()?.is_empty() && self.refill()? {}
        self.decoded.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text_and_is_kept() {
        // Long enough that pairs of surrogates fall across chunks.
        let text = format!("a\n{}", "é😀".repeat(5000));
        let utf16 = |mark: &str, bytes: fn(u16) -> [u8; 2]| {
            format!("{mark}{text}").encode_utf16().flat_map(bytes).collect()
        };
        let files: [Vec<u8>; 6] = [
            format!("\u{feff}{text}").into(),
            text.replace('\n', "\r\n").into(),
            utf16("\u{feff}", u16::to_le_bytes),
            utf16("\u{feff}", u16::to_be_bytes),
            utf16("", u16::to_le_bytes),
            utf16("", u16::to_be_bytes),
        ];
        for file in files {
            assert_eq!(read_text(file.as_slice(), 1 << 20).unwrap(), text);
            assert!(saved_like(&file, &text).unwrap() == file);
        }
    }

    #[test]
    fn broken_text_is_refused_with_its_line() {
        for file in [b"a\ncaf\xe9".as_slice(), b"\xff\xfea\0\n\0\x00\xd8b\0", b"\xff\xfea\0\n\0b"] {
            assert!(
                read_text(file, 100).unwrap_err().to_string().starts_with("line 2:"),
                "{file:?}"
            );
        }
    }
}
