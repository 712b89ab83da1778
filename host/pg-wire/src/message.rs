//! The framing of the frontend/backend protocol, version 3.

use std::io::{self, Read};

/// The server's own limit.
const MAX_MESSAGE_BYTES: u32 = 1 << 30;

pub const PROTOCOL_3: u32 = 3 << 16;
pub const CANCEL_REQUEST: u32 = 80_877_102;
pub const SSL_REQUEST: u32 = 80_877_103;
pub const GSS_REQUEST: u32 = 80_877_104;

/// The codes of an error's or a notice's fields.
pub const SEVERITY: u8 = b'V';
pub const CODE: u8 = b'C';
pub const TEXT: u8 = b'M';
pub const POSITION: u8 = b'P';
pub const ROUTINE: u8 = b'R';
pub const FILE: u8 = b'F';

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text = 0,
    Binary = 1,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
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

    pub fn error(code: &str, message: &str) -> Self {
        Self::new(
            b'E',
            &[b"SFATAL\0VFATAL\0C", code.as_bytes(), b"\0M", message.as_bytes(), b"\0\0"],
        )
    }

    /// An error that ends a statement, and leaves the connection open.
    pub fn statement_error(code: &str, message: &str, hint: &str) -> Self {
        let [message, hint] = [message, hint].map(|text| text.replace('\0', " "));
        let fields = format!("SERROR\0VERROR\0C{code}\0M{message}\0H{hint}\0\0");
        Self { tag: b'E', body: fields.into_bytes() }
    }

    /// A data row with one value.
    pub fn row_of(value: &str) -> Self {
        Self::new(b'D', &[&[0, 1], &(value.len() as u32).to_be_bytes(), value.as_bytes()])
    }

    pub fn append_to(&self, out: &mut Vec<u8>) {
        out.push(self.tag);
        out.extend((self.body.len() as u32 + 4).to_be_bytes());
        out.extend_from_slice(&self.body);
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

    fn raw_report_field(&self, code: u8) -> Option<&[u8]> {
        self.report_fields().find(|(found, _)| *found == code).map(|(_, text)| text)
    }

    pub fn report_field(&self, code: u8) -> String {
        self.raw_report_field(code).map(lossy).unwrap_or_default()
    }

    /// The channel, if this is the notice that `trace_notify` sends for each NOTIFY. No RAISE can name its routine.
    pub fn notified_channel(&self) -> Option<&[u8]> {
        self.raw_report_field(ROUTINE)
            .filter(|routine| self.tag == b'N' && *routine == b"Async_Notify")?;
        self.raw_report_field(TEXT)?.strip_prefix(b"Async_Notify(")?.strip_suffix(b")")
    }

    /// The values of a data row.
    pub fn row(&self) -> Option<Vec<Option<String>>> {
        let mut fields = self.fields();
        (0..fields.u16()?).map(|_| Some(fields.value()?.map(lossy))).collect()
    }
}

/// A length and then that many bytes, as every message ends and as the first one begins.
pub fn frame(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

pub fn read_body(source: &mut impl Read, limit: u32) -> io::Result<Vec<u8>> {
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

pub fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Reads a message's body from the front. `None` means that it is cut short.
pub struct Fields<'a>(pub &'a [u8]);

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
