//! Server-sent events, cut from a stream without changing a byte.

#[derive(Default)]
pub(crate) struct Events {
    buffer: Vec<u8>,
    /// No event ends before this.
    searched: usize,
}

/// With the blank line that ends it.
pub(crate) struct Event(pub Vec<u8>);

impl Events {
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend(bytes);
    }

    /// A line ends in CR, LF or both. An LF that comes after its CR was cut off begins the next event.
    pub fn pop(&mut self) -> Option<Event> {
        let is_blank_line = |pair: &[u8; 2]| matches!(pair, b"\n\n" | b"\n\r" | b"\r\r");
        let Some(found) = self.buffer.get(self.searched..)?.array_windows().position(is_blank_line)
        else {
            self.searched = self.buffer.len().saturating_sub(1);
            return None;
        };
        let end = std::mem::take(&mut self.searched) + found + 2;
        let end = end + usize::from(self.buffer.get(end - 1..=end) == Some(b"\r\n"));
        Some(Event(self.buffer.drain(..end).collect()))
    }

    pub fn into_rest(self) -> Vec<u8> {
        self.buffer
    }
}

impl Event {
    fn lines(&self) -> impl Iterator<Item = &[u8]> {
        self.0
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&self.0)
            .split(|byte| b"\r\n".contains(byte))
            .filter(|line| !line.is_empty())
    }

    /// The lines of that name, joined.
    pub fn field(&self, name: &str) -> Option<Vec<u8>> {
        let values: Vec<_> = self.lines().filter_map(|line| value(line, name)).collect();
        (!values.is_empty()).then(|| values.join(&b'\n'))
    }

    pub fn with_data(&self, data: &str) -> Vec<u8> {
        let others = self
            .lines()
            .filter(|line| value(line, "data").is_none())
            .map(|line| [line, b"\n"].concat());
        let data = data.split(['\r', '\n']).map(|line| format!("data: {line}\n").into_bytes());
        others.chain(data).flatten().chain([b'\n']).collect()
    }
}

fn value<'a>(line: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let rest = line.strip_prefix(name.as_bytes())?.strip_prefix(b":")?;
    Some(rest.strip_prefix(b" ").unwrap_or(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_gives_the_same_events_and_bytes_wherever_it_is_cut() {
        let stream = b": hello\n\nid: 1\r\ndata: a\r\ndata:b\r\n\r\ndata: c\r\rdata: half";
        for size in 1..stream.len() {
            let (mut events, mut bytes, mut data) = (Events::default(), Vec::new(), Vec::new());
            for chunk in stream.chunks(size) {
                events.push(chunk);
                while let Some(event) = events.pop() {
                    data.extend(event.field("data"));
                    bytes.extend(event.0);
                }
            }
            bytes.extend(events.into_rest());
            assert_eq!(
                (bytes.as_slice(), data),
                (stream.as_slice(), vec![b"a\nb".to_vec(), b"c".to_vec()]),
                "{size}"
            );
        }
    }
}
