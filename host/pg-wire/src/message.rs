//! The framing of the frontend/backend protocol, version 3.

use std::io::{self, Read};

/// The server's own limit.
const MAX_MESSAGE_BYTES: u32 = 1 << 30;

pub(crate) const PROTOCOL_3: u32 = 3 << 16;
pub(crate) const CANCEL_REQUEST: u32 = 80_877_102;
pub(crate) const SSL_REQUEST: u32 = 80_877_103;
pub(crate) const GSS_REQUEST: u32 = 80_877_104;

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Text = 0,
    Binary = 1,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Message {
    pub tag: u8,
    pub body: Vec<u8>,
}

impl Message {
    pub fn new(tag: u8, parts: &[&[u8]]) -> Self {
        Self { tag, body: parts.concat() }
    }

    pub fn read(source: &mut impl Read) -> io::Result<Self> {
        let mut tag = [0];
        source.read_exact(&mut tag)?;
        Ok(Self { tag: tag[0], body: read_body(source, MAX_MESSAGE_BYTES)? })
    }

    pub fn query(sql: &[u8]) -> Self {
        Self::new(b'Q', &[sql, b"\0"])
    }

    /// An empty `name` is the unnamed statement's. `types` has at most 65,535 oids.
    pub fn parse(name: &[u8], sql: &[u8], types: &[u32]) -> Self {
        let oids: Vec<u8> = types.iter().flat_map(|oid| oid.to_be_bytes()).collect();
        Self::new(b'P', &[name, b"\0", sql, b"\0", &(types.len() as u16).to_be_bytes(), &oids])
    }

    /// `results` is the format of every column.
    pub fn bind(
        portal: &[u8],
        statement: &[u8],
        values: &[(Format, Option<&[u8]>)],
        results: Format,
    ) -> Self {
        let count = (values.len() as u16).to_be_bytes();
        let mut body = [portal, b"\0", statement, b"\0", &count].concat();
        body.extend(values.iter().flat_map(|(format, _)| [0, *format as u8]));
        body.extend(count);
        for (_, value) in values {
            body.extend(value.map_or(u32::MAX, |bytes| bytes.len() as u32).to_be_bytes());
            body.extend(value.unwrap_or_default());
        }
        body.extend([0, 1, 0, results as u8]);
        Self { tag: b'B', body }
    }

    /// For all of the portal's rows.
    pub fn execute(portal: &[u8]) -> Self {
        Self::new(b'E', &[portal, &[0; 5]])
    }

    pub fn error(code: &str, message: &str) -> Self {
        Self::new(
            b'E',
            &[b"SFATAL\0VFATAL\0C", code.as_bytes(), b"\0M", message.as_bytes(), b"\0\0"],
        )
    }

    pub fn append_to(&self, out: &mut Vec<u8>) {
        out.push(self.tag);
        out.extend(frame(&self.body));
    }

    pub fn fields(&self) -> Fields<'_> {
        Fields(&self.body)
    }

    /// The fields of an error or a notice, each with its one-letter code.
    pub fn report_fields(&self) -> impl Iterator<Item = (u8, &[u8])> {
        self.body
            .split(|byte| *byte == 0)
            .filter_map(|field| field.split_first().map(|(code, text)| (*code, text)))
    }

    pub fn report_field(&self, code: u8) -> String {
        self.report_fields()
            .find(|(it, _)| *it == code)
            .map(|(_, text)| lossy(text))
            .unwrap_or_default()
    }

    /// The channel, if this is the notice that `trace_notify` sends for each NOTIFY. No RAISE can name its routine.
    pub fn notified_channel(&self) -> Option<&[u8]> {
        let field = |code| self.report_fields().find(|(it, _)| *it == code).map(|(_, text)| text);
        field(b'R').filter(|routine| self.tag == b'N' && *routine == b"Async_Notify")?;
        field(b'M')?.strip_prefix(b"Async_Notify(")?.strip_suffix(b")")
    }

    /// The values of a data row.
    pub fn row(&self) -> Option<Vec<Option<String>>> {
        let mut fields = self.fields();
        (0..fields.u16()?).map(|_| Some(fields.value()?.map(lossy))).collect()
    }
}

/// A length and then that many bytes, as every message ends and as the first one begins.
pub(crate) fn frame(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

pub(crate) fn read_body(source: &mut impl Read, limit: u32) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    source.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length).checked_sub(4).filter(|length| *length <= limit);
    let length = length
        .ok_or_else(|| io::Error::other("the other side does not speak the Postgres protocol"))?;
    // Grown as the bytes come, so that a false length allocates nothing.
    let mut body = Vec::with_capacity(length.min(8192) as usize);
    if source.take(length.into()).read_to_end(&mut body)? < length as usize {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(body)
}

pub(crate) fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Reads a message's body from the front. `None` means that it is cut short.
pub(crate) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    pub fn u8(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub fn u16(&mut self) -> Option<u16> {
        self.bytes(2)?.try_into().ok().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.bytes(4)?.try_into().ok().map(u32::from_be_bytes)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.bytes(8)?.try_into().ok().map(u64::from_be_bytes)
    }

    /// Up to a zero byte.
    pub fn text(&mut self) -> Option<&'a [u8]> {
        let text = self.bytes(self.0.iter().position(|byte| *byte == 0)?)?;
        self.u8().map(|_| text)
    }

    /// A length and its bytes, or null.
    pub fn value(&mut self) -> Option<Option<&'a [u8]>> {
        match self.u32()? {
            u32::MAX => Some(None),
            length => self.bytes(length as usize).map(Some),
        }
    }
}
