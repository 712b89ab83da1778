//! A small blocking client: logging in, and queries whose values are text.

use crate::stream::Stream;
use crate::wire::{self, Message, PROTOCOL_3};
use crate::{Address, Error};
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use std::io::Write;
use std::time::Duration;

/// Values are compared as text, so whatever shapes that text is pinned. A pooler keeps these for each client.
const PINNED_AT_LOGIN: &[(&str, &str)] = &[
    ("application_name", "attestor"),
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, MDY"),
    ("TimeZone", "UTC"),
    ("standard_conforming_strings", "on"),
];

/// A pooler refuses these at login, and would pass a session's on to its other clients.
pub(crate) const PINNED_LATER: [(&str, &str); 4] = [
    ("IntervalStyle", "postgres"),
    ("bytea_output", "hex"),
    ("extra_float_digits", "3"),
    ("lc_monetary", "C"),
];

pub(crate) fn pins() -> String {
    PINNED_LATER.map(|(name, value)| format!("SET SESSION {name} = '{value}';")).concat()
}

const MAX_RESULT_BYTES: usize = 16 << 20;

pub(crate) type Rows = Vec<Vec<Option<String>>>;

pub struct Connection {
    pub(crate) stream: Stream,
    /// What the server said between accepting the login and being ready.
    pub(crate) greeting: Vec<Message>,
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

    pub(crate) fn open_pinned(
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

    pub(crate) fn log_in(
        address: &Address,
        parameters: &[(&[u8], &[u8])],
        timeout: Duration,
    ) -> Result<Self, Error> {
        let mut connection = Self { stream: Stream::open(address, timeout)?, greeting: Vec::new() };
        let mut options: Vec<u8> = address.options.clone().unwrap_or_default().into();
        let mut startup = PROTOCOL_3.to_be_bytes().to_vec();
        let mut add =
            |key: &[u8], value: &[u8]| startup.extend([key, b"\0", value, b"\0"].concat());
        add(b"user", address.user.as_bytes());
        add(b"database", address.database.as_bytes());
        for &(key, value) in parameters {
            match key {
                b"options" => options.extend([b" ", value].concat()),
                _ => add(key, value),
            }
        }
        if !options.is_empty() {
            add(b"options", &options);
        }
        startup.push(0);
        connection.stream.writer.write_all(&wire::frame(&startup))?;
        connection.authenticate(address)?;
        while connection.greeting.last().is_none_or(|message| message.tag != b'Z') {
            let message = connection.expect()?;
            connection.greeting.push(message);
        }
        Ok(connection)
    }

    fn authenticate(&mut self, address: &Address) -> Result<(), Error> {
        let password = address.password.as_bytes();
        let mut scram: Option<ScramSha256> = None;
        loop {
            let message = self.expect()?;
            let mut fields = message.fields();
            let answer = match (message.tag, fields.u32(), &mut scram) {
                // A server that skips its half of SCRAM has not shown that it knows the password.
                (b'R', Some(0), None) => return Ok(()),
                (b'R', Some(3), None) => [password, b"\0"].concat(),
                (b'R', Some(5), None) => {
                    let salt = fields.0.try_into().unwrap_or_default();
                    (md5_hash(address.user.as_bytes(), password, salt) + "\0").into()
                }
                (b'R', Some(10), None) => {
                    let first = scram
                        .insert(ScramSha256::new(password, ChannelBinding::unsupported()))
                        .message();
                    [SCRAM_SHA_256.as_bytes(), b"\0", &(first.len() as u32).to_be_bytes(), first]
                        .concat()
                }
                (b'R', Some(11), Some(exchange)) => {
                    exchange.update(fields.0)?;
                    exchange.message().to_vec()
                }
                (b'R', Some(12), Some(exchange)) => {
                    exchange.finish(fields.0)?;
                    scram = None;
                    continue;
                }
                _ => {
                    return Err(Error::Protocol(
                        "the server asks for a way to log in that is not supported".to_owned(),
                    ));
                }
            };
            self.send(&[Message::new(b'p', &[&answer])])?;
        }
    }

    /// Runs any number of statements, and returns all their rows.
    pub fn execute(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>, Error> {
        self.send(&[Message::query(sql.as_bytes())])?;
        self.rows()
    }

    /// The first value of the first row.
    pub fn value(&mut self, sql: &str) -> Result<Option<String>, Error> {
        Ok(self.execute(sql)?.into_iter().flatten().next().flatten())
    }

    pub(crate) fn rows(&mut self) -> Result<Rows, Error> {
        self.rows_and(drop)
    }

    /// `hear` gets the notices, notifications and other messages that come with the rows.
    pub(crate) fn rows_and(&mut self, mut hear: impl FnMut(Message)) -> Result<Rows, Error> {
        let (mut rows, mut bytes, mut failure) = (Vec::new(), 0, None);
        loop {
            let message = match self.receive() {
                Ok(message) => message,
                Err(error) => return Err(failure.unwrap_or(error)),
            };
            match message.tag {
                b'Z' => return failure.map_or(Ok(rows), Err),
                b'E' => failure = Some(server_error(message)),
                b'D' => {
                    bytes += message.body.len() + size_of::<Vec<u8>>();
                    rows.extend(message.row());
                }
                _ => hear(message),
            }
            if bytes > MAX_RESULT_BYTES {
                return Err(Error::Protocol(format!(
                    "the result is past the limit of {} MiB",
                    MAX_RESULT_BYTES >> 20
                )));
            }
        }
    }

    pub(crate) fn send(&mut self, messages: &[Message]) -> Result<(), Error> {
        let mut bytes = Vec::new();
        messages.iter().for_each(|message| message.append_to(&mut bytes));
        Ok(self.stream.writer.write_all(&bytes)?)
    }

    pub(crate) fn receive(&mut self) -> Result<Message, Error> {
        Ok(Message::read(&mut self.stream.reader)?)
    }

    /// The next message that is not a notice. An error from the server ends the conversation.
    pub(crate) fn expect(&mut self) -> Result<Message, Error> {
        loop {
            match self.receive()? {
                message if message.tag == b'E' => return Err(server_error(message)),
                message if message.tag == b'N' => {}
                message => return Ok(message),
            }
        }
    }

    /// The server process that this connection has to itself. `None` behind a pooler, which announces a made-up one.
    pub(crate) fn own_process(&mut self) -> Result<Option<u32>, Error> {
        let announced =
            self.greeting.iter().find(|it| it.tag == b'K').and_then(|it| it.fields().u32());
        let running =
            self.value("SELECT pg_catalog.pg_backend_pid()")?.and_then(|it| it.parse().ok());
        Ok(announced.filter(|_| announced == running))
    }
}

pub(crate) fn server_error(message: Message) -> Error {
    Error::Server {
        code: message.report_field(b'C'),
        message: message.report_field(b'M'),
        raw: message.body,
    }
}
