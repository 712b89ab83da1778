//! Cuts a stream into the texts of its actions: one object, an array of them, or JSON Lines.
//!
//! It knows just enough JSON to find where an action ends, and to find the next one after an
//! action that is broken.

use crate::Error;
use crate::action::{MAX_ACTION_BYTES, too_large};
use attestor_common::lock;
use attestor_common::text::NOT_UTF8;
use std::collections::VecDeque;
use std::io::{self, BufRead};
use std::sync::{Arc, Mutex};

/// The text of one action, not yet parsed.
pub struct Piece {
    pub line: usize,
    pub text: String,
}

pub struct Splitter<R> {
    source: R,
    /// Bytes that were taken for part of a broken action, and must be read again.
    unread: VecDeque<u8>,
    line: usize,
    /// The line on which the array that holds the actions opened.
    array: Option<usize>,
    /// The rest of an action that was refused for its size.
    skipping: Option<Scan>,
    after_return: bool,
    ended: bool,
    stall: Stall,
}

/// The line of an action that ended there unclosed, while nothing more has come. Whoever takes it out has
/// refused that action.
pub type Stall = Arc<Mutex<Option<usize>>>;

/// Where in one value the reader is.
#[derive(Default)]
struct Scan {
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The last byte outside a string that was not white space.
    last: u8,
    /// Whether the line so far is empty, or blank.
    line_is_empty: bool,
    line_is_blank: bool,
    /// A string ran into a line end, so the depth can no longer be trusted.
    broken: bool,
}

impl Scan {
    /// True if `byte` ends the value.
    fn step(&mut self, byte: u8) -> bool {
        self.line_is_empty = byte == b'\n';
        self.line_is_blank = byte == b'\n' || (self.line_is_blank && byte.is_ascii_whitespace());
        if self.in_string {
            self.broken |= byte == b'\n';
            self.in_string = byte != b'\n' && (byte != b'"' || self.escaped);
            self.escaped = self.in_string && byte == b'\\' && !self.escaped;
            return false;
        }
        match byte {
            b'"' => self.in_string = true,
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        if !byte.is_ascii_whitespace() {
            self.last = byte;
        }
        self.depth == 0
    }

    /// Whether an object that opens now, first on its line, cannot be part of this value.
    fn ends_before_object(&self) -> bool {
        self.line_is_blank && (self.broken || !b":,[".contains(&self.last))
    }
}

impl<R: BufRead> Splitter<R> {
    pub fn new(source: R, stall: Stall) -> Self {
        Self {
            source,
            unread: VecDeque::new(),
            line: 1,
            array: None,
            skipping: None,
            after_return: false,
            ended: false,
            stall,
        }
    }

    fn split(&mut self) -> io::Result<Option<Result<Piece, Error>>> {
        if let Some(mut scan) = self.skipping.take() {
            while self.peek()?.is_some_and(|byte| byte != b'{' || !scan.line_is_empty)
                && !scan.step(self.take())
            {}
        }
        loop {
            let line = self.line;
            match (self.peek()?, self.array) {
                (None, _) => {
                    let unclosed = |line| {
                        Err(Error::input(
                            line,
                            "this list is never closed; the file may be cut short",
                        ))
                    };
                    return Ok(self.array.take().map(unclosed));
                }
                (Some(b'{'), _) | (Some(b'['), Some(_)) => match self.value()? {
                    None => continue,
                    value => return Ok(value),
                },
                (Some(b'['), None) => self.array = Some(line),
                (Some(b']'), Some(_)) => self.array = None,
                // Files that were joined end to end have byte-order marks in the middle.
                (Some(b' ' | b'\t' | b'\n' | b',' | 0xef | 0xbb | 0xbf), _) => {}
                (Some(_), _) => return self.stray_text().map(|error| Some(Err(error))),
            }
            self.take();
        }
    }

    /// `None` if it was refused while it stalled.
    fn value(&mut self) -> io::Result<Option<Result<Piece, Error>>> {
        let line = self.line;
        let (mut scan, mut bytes) = (Scan::default(), Vec::<u8>::new());
        // Where a line starts with `{`: the next action, if this one turns out to be cut short.
        let mut next_action = None;
        let mut whole = false;
        while !whole {
            // An action that is laid out over several lines has just its brace on the first.
            if self.line == line + 1
                && scan.line_is_empty
                && self.array.is_none()
                && bytes.trim_ascii().len() > 1
            {
                *lock(&self.stall) = Some(line);
                self.peek()?;
                if lock(&self.stall).take().is_none() {
                    return Ok(None);
                }
            }
            match self.peek()? {
                None => break,
                Some(b'{') if scan.ends_before_object() => break,
                Some(b'{') if scan.line_is_empty => {
                    next_action = next_action.or(Some((bytes.len(), self.line)))
                }
                Some(_) => {}
            }
            if bytes.len() == MAX_ACTION_BYTES {
                self.skipping = Some(scan);
                return Ok(Some(Err(too_large(line))));
            }
            whole = scan.step(*bytes.push_mut(self.take()));
        }
        if let (false, Some((offset, line))) = (whole, next_action) {
            self.unread = bytes.drain(offset..).chain(self.unread.drain(..)).collect();
            self.line = line;
        }
        bytes.truncate(bytes.trim_ascii_end().len());
        let piece = String::from_utf8(bytes).map(|text| Piece { line, text });
        Ok(Some(piece.map_err(|_| Error::input(line, NOT_UTF8))))
    }

    /// Skips to the end of the line, or of the item in an array.
    fn stray_text(&mut self) -> io::Result<Error> {
        let line = self.line;

        let in_array = self.array.is_some();
        while self.peek()?.is_some_and(|byte| byte != b'\n' && !(in_array && b",]".contains(&byte)))
        {
            // A file that is not text at all may have no line ends, and no end.
            if self.take() == 0 {
                self.ended = true;
                return Ok(Error::input(line, NOT_UTF8));
            }
        }
        Ok(Error::input(line, "expected an action, which is a JSON object"))
    }

    /// The next byte, with every kind of line end as one `\n`.
    fn peek(&mut self) -> io::Result<Option<u8>> {
        while self.unread.is_empty() {
            let chunk = self.source.fill_buf()?;
            if chunk.is_empty() {
                break;
            }
            for &byte in chunk {
                if byte != b'\n' || !self.after_return {
                    self.unread.push_back(if byte == b'\r' { b'\n' } else { byte });
                }
                self.after_return = byte == b'\r';
            }
            let length = chunk.len();
            self.source.consume(length);
        }
        Ok(self.unread.front().copied())
    }

    /// The byte that `peek` showed.
    fn take(&mut self) -> u8 {
        let byte = self.unread.pop_front().unwrap_or_default();
        self.line += usize::from(byte == b'\n');
        byte
    }
}

impl<R: BufRead> Iterator for Splitter<R> {
    type Item = Result<Piece, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ended {
            return None;
        }
        self.split().unwrap_or_else(|error| {
            self.ended = true;
            Some(Err(Error::input(self.line, format!("reading stopped: {error}"))))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The line of each piece, negative where it is not valid JSON.
    fn lines(text: &str) -> Vec<i64> {
        let line = |piece: Result<Piece, Error>| match piece {
            Ok(piece) if attestor_json::parse(&piece.text).is_ok() => piece.line as i64,
            Ok(piece) => -(piece.line as i64),
            Err(error) => -(error.line().unwrap() as i64),
        };
        Splitter::new(text.as_bytes(), Stall::default()).map(line).collect()
    }

    #[test]
    fn every_layout_is_cut_at_its_actions() {
        for (text, expected) in [
            ("{}\n\n{\"a\": \"}\\\"{\"}\n", vec![1, 3]),
            ("{}\r\n{}\r{}\u{feff}{}", vec![1, 2, 3, 3]),
            ("[{}, {\"a\": [{}]}]", vec![1, 1]),
            ("[\n  {\n    \"a\": [\n      {},\n      {}\n    ]\n  },\n  {}\n]\n", vec![2, 8]),
            ("{\n\"a\":\n{\n}\n}\n{}", vec![1, 6]),
        ] {
            assert_eq!(lines(text), expected, "{text}");
        }
    }

    #[test]
    fn what_is_not_an_action_is_named_and_the_rest_is_read() {
        for (text, expected) in [
            ("{}\nnot json\n{}", vec![1, -2, 3]),
            ("[1, {}]", vec![-1, 1]),
            ("[\n{},\n{}", vec![2, 3, -1]),
            ("[\n  {\"a\": \"x},\n  {}\n]", vec![-2, 3]),
        ] {
            assert_eq!(lines(text), expected, "{text}");
        }
    }

    #[test]
    fn a_line_cut_anywhere_loses_only_itself() {
        let line = r#"{"a": [{"b": "c\"d"}, [1, {}]], "e": {"f": null}}"#;
        for length in 1..line.len() {
            for whole_lines in 1..4 {
                let text = format!(
                    "{line}\n{}\n{}",
                    &line[..length],
                    format!("{line}\n").repeat(whole_lines)
                );
                assert_eq!(lines(&text), [1, -2, 3, 4, 5][..2 + whole_lines], "{text}");
            }
        }
    }

    #[test]
    fn an_action_past_the_limit_is_refused_before_it_ends() {
        let endless = io::Read::chain(b"{\"a\": \"".as_slice(), io::repeat(b'x'));
        let first = Splitter::new(io::BufReader::new(endless), Stall::default()).next().unwrap();
        assert!(first.err().unwrap().to_string().contains("4 MiB"));
        assert_eq!(
            lines(&format!("{{\"a\": \"{}\"}}\n{{}}", "x".repeat(MAX_ACTION_BYTES))),
            [-1, 2]
        );
    }
}
