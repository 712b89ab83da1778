//! Queries whose values go both ways as bytes, for a caller that knows their types.

use crate::connection::server_error;
use crate::message::{Format, Message, lossy};
use crate::{Connection, Error, Reply};
use std::borrow::Cow;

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
    pub fn query_binary<'a>(
        &mut self,
        sql: &str,
        arguments: &[Argument<'a>],
    ) -> Result<(BinaryRows, u64), Error> {
        let typed = |argument: &Argument<'a>| match *argument {
            Argument::Number(it) => (20, it.map(|number| Cow::Owned(number.to_be_bytes().into()))),
            Argument::Text(it) => (25, it.map(|text| Cow::Borrowed(text.as_bytes()))),
            Argument::Bytes(it) => (17, Some(Cow::Borrowed(it))),
        };
        let (types, bytes): (Vec<u32>, Vec<_>) = arguments.iter().map(typed).unzip();
        let values: Vec<_> = bytes.iter().map(|byte| (Format::Binary, byte.as_deref())).collect();
        self.send(&[
            Message::parse(b"", sql.as_bytes(), &types),
            Message::bind(b"", b"", &values, Format::Binary),
            Message::execute(b""),
            Message::SYNC,
        ])?;
        let (mut rows, mut changed, mut failure) = (Vec::new(), 0, None);
        loop {
            let message = self.receive().map_err(|error| failure.take().unwrap_or(error))?;
            let mut fields = message.fields();
            match Reply::of(&message) {
                Reply::Ready => return failure.map_or(Ok((rows, changed)), Err),
                Reply::DataRow => rows.push(
                    (0..fields.u16().unwrap_or(0))
                        .map(|_| fields.value().flatten().map(<[u8]>::to_vec))
                        .collect(),
                ),
                Reply::CommandComplete => {
                    changed = fields
                        .text()
                        .and_then(|tag| lossy(tag).rsplit(' ').next()?.parse().ok())
                        .unwrap_or(0)
                }
                Reply::Error => failure = Some(server_error(message)),
                _ => {}
            }
        }
    }
}
