//! Queries whose values go both ways as bytes, for a caller that knows their types.

use crate::connection::server_error;
use crate::wire::{Message, lossy};
use crate::{Connection, Error};

pub type BinaryRows = Vec<Vec<Option<Vec<u8>>>>;

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Number(Option<i64>),
    Text(Option<&'a str>),
    Bytes(&'a [u8]),
}

impl From<i64> for Argument<'_> {
    fn from(number: i64) -> Self {
        Self::Number(Some(number))
    }
}

/// A database's integers are signed. Nothing is counted that high, so saturating finds nothing.
impl From<u64> for Argument<'_> {
    fn from(number: u64) -> Self {
        i64::try_from(number).unwrap_or(i64::MAX).into()
    }
}

impl<'a> From<&'a str> for Argument<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(Some(text))
    }
}

impl Connection {
    /// Also returns the count in the command tag.
    pub fn query_binary(
        &mut self,
        sql: &str,
        arguments: &[Argument],
    ) -> Result<(BinaryRows, u64), Error> {
        const ALL_BINARY: &[u8] = &[0, 1, 0, 1];
        let (mut types, mut values) = (Vec::new(), Vec::new());
        for argument in arguments {
            let number;
            let (oid, bytes): (u32, _) = match *argument {
                Argument::Number(it) => {
                    number = it.map(i64::to_be_bytes);
                    (20, number.as_ref().map(<[u8; 8]>::as_slice))
                }
                Argument::Text(it) => (25, it.map(str::as_bytes)),
                Argument::Bytes(it) => (17, Some(it)),
            };
            types.extend(oid.to_be_bytes());
            values.extend(bytes.map_or(u32::MAX, |it| it.len() as u32).to_be_bytes());
            values.extend_from_slice(bytes.unwrap_or_default());
        }
        let count = (arguments.len() as u16).to_be_bytes();
        self.send(&[
            Message::new(b'P', &[b"\0", sql.as_bytes(), b"\0", &count, &types]),
            Message::new(b'B', &[b"\0\0", ALL_BINARY, &count, &values, ALL_BINARY]),
            Message::new(b'E', &[&[0; 5]]),
            Message::new(b'S', &[]),
        ])?;
        let (mut rows, mut changed, mut failure) = (Vec::new(), 0, None);
        loop {
            let message = self.receive().map_err(|error| failure.take().unwrap_or(error))?;
            let mut fields = message.fields();
            match message.tag {
                b'Z' => return failure.map_or(Ok((rows, changed)), Err),
                b'D' => rows.push(
                    (0..fields.u16().unwrap_or(0))
                        .map(|_| fields.value().flatten().map(<[u8]>::to_vec))
                        .collect(),
                ),
                b'C' => {
                    changed = fields
                        .text()
                        .and_then(|tag| lossy(tag).rsplit(' ').next()?.parse().ok())
                        .unwrap_or(0)
                }
                b'E' => failure = Some(server_error(message)),
                _ => {}
            }
        }
    }
}
