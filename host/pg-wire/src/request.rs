//! What a client sends.

use crate::{Fields, Format, Message};

type Value<'a> = (Format, Option<&'a [u8]>);

pub enum Request<'a> {
    Query(&'a [u8]),
    Parse {
        name: &'a [u8],
        sql: &'a [u8],
        types: Vec<u32>,
    },
    Bind {
        portal: &'a [u8],
        statement: &'a [u8],
        values: Vec<Value<'a>>,
    },
    Describe,
    Execute {
        portal: &'a [u8],
        has_row_limit: bool,
    },
    /// Without a statement, it closes a portal.
    Close {
        statement: Option<&'a [u8]>,
    },
    Sync,
    Flush,
    /// CopyDone or CopyFail.
    CopyEnd,
    FunctionCall,
    Terminate,
    Other,
}

impl<'a> Request<'a> {
    /// `None` if the message is cut short.
    pub fn decode(message: &'a Message) -> Option<Self> {
        let mut fields = message.fields();
        Some(match message.tag {
            b'Q' => Self::Query(fields.text()?),
            b'P' => Self::Parse {
                name: fields.text()?,
                sql: fields.text()?,
                types: (0..fields.u16()?).map(|_| fields.u32()).collect::<Option<_>>()?,
            },
            b'B' => Self::Bind {
                portal: fields.text()?,
                statement: fields.text()?,
                values: values(fields)?,
            },
            b'D' => Self::Describe,
            b'E' => Self::Execute { portal: fields.text()?, has_row_limit: fields.u32()? != 0 },
            b'C' => Self::Close { statement: (fields.u8()? == b'S').then_some(fields.text()?) },
            b'S' => Self::Sync,
            b'H' => Self::Flush,
            b'c' | b'f' => Self::CopyEnd,
            b'F' => Self::FunctionCall,
            b'X' => Self::Terminate,
            _ => Self::Other,
        })
    }
}

fn values(mut fields: Fields<'_>) -> Option<Vec<Value<'_>>> {
    let formats: Vec<_> = (0..fields.u16()?).map(|_| fields.u16()).collect::<Option<_>>()?;
    let format = |position| match formats.get(position).or(formats.first()) {
        Some(1) => Format::Binary,
        _ => Format::Text,
    };
    (0..fields.u16()?.into()).map(|position| Some((format(position), fields.value()?))).collect()
}

impl Message {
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

    pub fn describe_portal(name: &[u8]) -> Self {
        Self::new(b'D', &[b"P", name, b"\0"])
    }

    /// Closes the portal and the statement of this name.
    pub fn close(name: &[u8]) -> [Self; 2] {
        [b"P", b"S"].map(|kind| Self::new(b'C', &[kind, name, b"\0"]))
    }

    pub const SYNC: Self = Self { tag: b'S', body: Vec::new() };
    pub const FLUSH: Self = Self { tag: b'H', body: Vec::new() };
    pub const TERMINATE: Self = Self { tag: b'X', body: Vec::new() };
}
