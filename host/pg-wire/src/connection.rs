//! A small blocking client, for queries whose values are text.

use crate::message::{self, CANCEL_REQUEST, CODE, Message, TEXT};
use crate::stream::Stream;
use crate::{Address, Error, Reply};
use std::io::{Read, Write};
use std::time::Duration;

/// Values are compared as text, so whatever shapes that text is pinned. A pooler keeps these for each client.
pub const PINNED_AT_LOGIN: &[(&str, &str)] = &[
    ("application_name", "attestor"),
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, MDY"),
    ("TimeZone", "UTC"),
    ("standard_conforming_strings", "on"),
];

/// A pooler refuses these at login, and would pass a session's on to its other clients.
pub const PINNED_LATER: [(&str, &str); 4] = [
    ("IntervalStyle", "postgres"),
    ("bytea_output", "hex"),
    ("extra_float_digits", "3"),
    ("lc_monetary", "C"),
];

pub fn pins() -> String {
    PINNED_LATER.map(|(name, value)| format!("SET SESSION {name} = '{value}';")).concat()
}

pub const MAX_RESULT_BYTES: usize = 16 << 20;

pub type Rows = Vec<Vec<Option<String>>>;

pub struct Connection {
    pub stream: Stream,
    /// What the server said between accepting the login and being ready.
    pub greeting: Vec<Message>,
}

impl Connection {
    /// `timeout` holds for each wait on the server.
    pub fn open(address: &Address, timeout: Duration) -> Result<Self, Error> {
        Self::open_pinned(address, &[], timeout)
    }

    /// With another timeout for each wait.
    pub fn waiting(self, timeout: Duration) -> Result<Self, Error> {
        self.stream.socket.set_timeout(Some(timeout))?;
        Ok(self)
    }

    pub fn open_pinned(
        address: &Address,
        more: &[(&str, &str)],
        timeout: Duration,
    ) -> Result<Self, Error> {
        let parameters: Vec<_> = PINNED_AT_LOGIN
            .iter()
            .chain(more)
            .map(|(key, value)| (key.as_bytes(), value.as_bytes()))
            .collect();
        Self::log_in(address, &parameters, timeout)
    }

    /// Runs any number of statements, and returns all their rows.
    pub fn execute(&mut self, sql: &str) -> Result<Rows, Error> {
        self.send(&[Message::query(sql.as_bytes())])?;
        self.rows()
    }

    /// The first value of the first row.
    pub fn value(&mut self, sql: &str) -> Result<Option<String>, Error> {
        Ok(self.execute(sql)?.into_iter().flatten().next().flatten())
    }

    pub fn rows(&mut self) -> Result<Rows, Error> {
        self.rows_and(drop)
    }

    /// `on_other` gets the notices, notifications and other messages that come with the rows.
    pub fn rows_and(&mut self, mut on_other: impl FnMut(Message)) -> Result<Rows, Error> {
        let (mut rows, mut bytes, mut failure) = (Vec::new(), 0, None);
        loop {
            let message = match self.receive() {
                Ok(message) => message,
                Err(error) => return Err(failure.unwrap_or(error)),
            };
            match Reply::of(&message) {
                Reply::Ready => return failure.map_or(Ok(rows), Err),
                Reply::Error => failure = Some(server_error(message)),
                Reply::DataRow => {
                    bytes += message.body.len() + size_of::<Vec<u8>>();
                    rows.extend(message.row());
                }
                _ => on_other(message),
            }
            if bytes > MAX_RESULT_BYTES {
                return Err(Error::Protocol(format!(
                    "the result is past the limit of {} MiB",
                    MAX_RESULT_BYTES >> 20
                )));
            }
        }
    }

    pub fn send(&mut self, messages: &[Message]) -> Result<(), Error> {
        let mut bytes = Vec::new();
        messages.iter().for_each(|message| message.append_to(&mut bytes));
        Ok(self.stream.writer.write_all(&bytes)?)
    }

    pub fn receive(&mut self) -> Result<Message, Error> {
        Ok(Message::read(&mut self.stream.reader)?)
    }

    /// The next message that is not a notice. An error from the server ends the conversation.
    pub fn expect(&mut self) -> Result<Message, Error> {
        loop {
            match self.receive()? {
                message if Reply::of(&message) == Reply::Error => {
                    return Err(server_error(message));
                }
                message if Reply::of(&message) == Reply::Notice => {}
                message => return Ok(message),
            }
        }
    }

    /// Asks the server to give up what this connection is running. It returns once the server has acted.
    pub fn cancel(&self, address: &Address, timeout: Duration) -> Result<(), Error> {
        let key = self
            .greeting
            .iter()
            .filter(|message| Reply::of(message) == Reply::BackendKey)
            .flat_map(|message| message.body.clone());
        let request = Vec::from_iter(CANCEL_REQUEST.to_be_bytes().into_iter().chain(key));
        send_cancel(address, &request, timeout)
    }

    /// The server process that this connection has to itself. `None` behind a pooler, which announces a made-up one.
    pub fn own_process(&mut self) -> Result<Option<u32>, Error> {
        let announced = self
            .greeting
            .iter()
            .find(|message| Reply::of(message) == Reply::BackendKey)
            .and_then(|message| message.fields().u32());
        let running =
            self.value("SELECT pg_catalog.pg_backend_pid()")?.and_then(|pid| pid.parse().ok());
        Ok(announced.filter(|_| announced == running))
    }
}

pub fn send_cancel(address: &Address, request: &[u8], timeout: Duration) -> Result<(), Error> {
    if let Some((_, current)) = address.servers().next() {
        let mut server = Stream::open(current, address, timeout)?;
        server.writer.write_all(&message::frame(request))?;
        // The server closes the connection once it has acted.
        server.reader.read_exact(&mut [0]).ok();
    }
    Ok(())
}

pub fn server_error(message: Message) -> Error {
    Error::Server {
        code: message.report_field(CODE),
        message: message.report_field(TEXT),
        raw: message.body,
    }
}
