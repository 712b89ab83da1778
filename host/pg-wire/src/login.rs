//! Finds a server that will do, and logs in.

use crate::address::{ChannelBinding, Server, Wanted};
use crate::message::{self, Message, PROTOCOL_3};
use crate::stream::Stream;
use crate::{Address, Connection, Error, Reply};
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{
    self, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256,
};
use std::io::Write;
use std::time::Duration;

/// The server is starting or stopping.
const CANNOT_CONNECT_NOW: &str = "57P03";

impl Connection {
    /// As in libpq, a server that refuses the login ends the search.
    pub fn log_in(
        address: &Address,
        parameters: &[(&[u8], &[u8])],
        timeout: Duration,
    ) -> Result<Self, Error> {
        let mut failure = Error::Protocol(
            "no server is of the kind that `target_session_attrs` asks for".to_owned(),
        );
        for (position, server) in address.servers() {
            match Self::log_in_to(server, address, parameters, timeout) {
                Ok(connection) if connection.is(address.wanted) => {
                    address.stay_with(position);
                    return Ok(connection);
                }
                Ok(_) => {}
                Err(error) if error.sqlstate().is_some_and(|code| code != CANNOT_CONNECT_NOW) => {
                    return Err(error);
                }
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    fn is(&self, wanted: Wanted) -> bool {
        let is_on = |name: &str| {
            self.greeting.iter().any(|message| {
                Reply::of(message) == Reply::ParameterStatus
                    && message.body == format!("{name}\0on\0").as_bytes()
            })
        };
        let is_primary = !is_on("in_hot_standby");
        match wanted {
            Wanted::Any => true,
            Wanted::Primary(wanted) => wanted == is_primary,
            Wanted::Writable(wanted) => {
                wanted == (is_primary && !is_on("default_transaction_read_only"))
            }
        }
    }

    fn log_in_to(
        server: &Server,
        address: &Address,
        parameters: &[(&[u8], &[u8])],
        timeout: Duration,
    ) -> Result<Self, Error> {
        let stream = Stream::open(server, address, timeout)?;
        let mut connection = Self { stream, greeting: Vec::new() };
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
        connection.stream.writer.write_all(&message::frame(&startup))?;
        connection.authenticate(address)?;
        while connection.greeting.last().is_none_or(|message| Reply::of(message) != Reply::Ready) {
            let message = connection.expect()?;
            connection.greeting.push(message);
        }
        Ok(connection)
    }

    fn authenticate(&mut self, address: &Address) -> Result<(), Error> {
        let refuse = |why: &str| Err(Error::Protocol(why.to_owned()));
        let (password, mut scram) = (address.password.as_bytes(), None::<ScramSha256>);
        let mut must_bind = address.channel_binding == ChannelBinding::Require;
        let hash = (self.stream.certificate_hash.clone())
            .filter(|_| address.channel_binding != ChannelBinding::Disable);
        loop {
            let message = self.expect()?;
            let mut fields = message.fields();
            let request = fields.u32().filter(|_| Reply::of(&message) == Reply::Authentication);
            let offers_binding = request == Some(10)
                && fields
                    .0
                    .split(|byte| *byte == 0)
                    .any(|mechanism| mechanism == SCRAM_SHA_256_PLUS.as_bytes());
            let answer = match (request, &mut scram) {
                (_, None) if must_bind && !(offers_binding && hash.is_some()) => {
                    return refuse(
                        "`channel_binding` is required, and the server does not offer it over SCRAM and TLS",
                    );
                }
                // A server that skips its half of SCRAM has not shown that it knows the password.
                (Some(0), None) => return Ok(()),
                (Some(3), None) => [password, b"\0"].concat(),
                (Some(5), None) => {
                    let salt = fields.0.try_into().unwrap_or_default();
                    (md5_hash(address.user.as_bytes(), password, salt) + "\0").into()
                }
                (Some(10), None) => {
                    let (mechanism, binding) = match hash.clone().filter(|_| offers_binding) {
                        Some(hash) => {
                            (SCRAM_SHA_256_PLUS, sasl::ChannelBinding::tls_server_end_point(hash))
                        }
                        None => (SCRAM_SHA_256, sasl::ChannelBinding::unsupported()),
                    };
                    let first = scram.insert(ScramSha256::new(password, binding)).message();
                    [mechanism.as_bytes(), b"\0", &(first.len() as u32).to_be_bytes(), first]
                        .concat()
                }
                (Some(11), Some(exchange)) => {
                    exchange.update(fields.0)?;
                    exchange.message().to_vec()
                }
                (Some(12), Some(exchange)) => {
                    exchange.finish(fields.0)?;
                    (scram, must_bind) = (None, false);
                    continue;
                }
                _ => return refuse("the server asks for a way to log in that is not supported"),
            };
            self.send(&[Message::new(b'p', &[&answer])])?;
        }
    }
}
