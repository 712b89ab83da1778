//! Runs SQL as psql does: one statement at a time, up to the first error.

use crate::lexer::{self, Kind};
use attestor_pg_wire::{Address, Connection, Error, Message, Reply, TEXT, lossy, server_error};
use std::time::Duration;

/// Something that the server said.
pub enum Event {
    Row(Vec<Option<String>>),
    /// A statement's command tag.
    Done(String),
    Notice(String),
}

pub enum ScriptEnd {
    Completed,
    /// No connection was made, so nothing ran.
    Refused(Error),
    Failed(Error),
    /// The connection broke during the last statement, which may have committed.
    Lost(Error),
}

pub fn run_script(
    address: &Address,
    sql: &str,
    timeout: Duration,
    mut on_event: impl FnMut(Event),
) -> ScriptEnd {
    // A pooler may refuse a path at login, so the usual one is left unsaid.
    let path = address.search_path.as_ref().filter(|path| path.trim_matches('"') != "public");
    let own = [("client_encoding", "UTF8"), ("application_name", "attestor")];
    let parameters = own.into_iter().chain(path.map(|path| ("search_path", path.as_str())));
    let parameters =
        Vec::from_iter(parameters.map(|(key, value)| (key.as_bytes(), value.as_bytes())));
    let opened = Connection::log_in(address, &parameters, timeout);
    let mut connection = match opened
        .and_then(|opened| Ok(opened.stream.socket.set_timeout(None).map(|()| opened)?))
    {
        Ok(connection) => connection,
        Err(error) => return ScriptEnd::Refused(error),
    };
    let mut standard_strings = !connection
        .greeting
        .iter()
        .any(|message| message.body == b"standard_conforming_strings\0off\0");
    let mut rest = sql.as_bytes();
    loop {
        rest = match past_meta_commands(rest) {
            Ok(rest) => rest,
            Err(error) => return ScriptEnd::Failed(error),
        };
        // What cannot be split is left for the server to refuse in its own words.
        let whole =
            || Some(lexer::Statement { range: 0..rest.len(), ..lexer::Statement::default() });
        let Some(statement) = lexer::next(rest, 0, standard_strings).unwrap_or_else(whole) else {
            return ScriptEnd::Completed;
        };
        let (text, after) = rest.split_at(statement.range.end);
        let (data, after) = if statement.kind() == Kind::CopyIn {
            copy_data(after)
        } else {
            ([].as_slice(), after)
        };
        rest = after;
        match run(
            &mut connection,
            text.get(statement.range.start..).unwrap_or(text),
            data,
            &mut standard_strings,
            &mut on_event,
        ) {
            Ok(None) => {}
            Ok(Some(error)) => return ScriptEnd::Failed(error),
            Err(error)
                if past_meta_commands(rest)
                    .is_ok_and(|text| lexer::next(text, 0, standard_strings) == Some(None)) =>
            {
                return ScriptEnd::Lost(error);
            }
            Err(error) => return ScriptEnd::Failed(error),
        }
    }
}

/// pg_dump's `\restrict` only forbids other backslash commands, and none is run here anyway.
fn past_meta_commands(mut script: &[u8]) -> Result<&[u8], Error> {
    while let command @ [b'\\', ..] = lexer::past_blanks(script) {
        let name = lossy(command.split(u8::is_ascii_whitespace).next().unwrap_or_default());
        if !["\\restrict", "\\unrestrict"].contains(&name.as_str()) {
            return Err(Error::Protocol(format!(
                "{name} is a command of psql; use `attestor run -- psql -f`"
            )));
        }
        script = command.splitn(2, |byte| *byte == b'\n').nth(1).unwrap_or_default();
    }
    Ok(script)
}

/// The lines after a `COPY … FROM STDIN`, up to `\.`, and then the rest of the script.
fn copy_data(script: &[u8]) -> (&[u8], &[u8]) {
    let mut lines = script.split_inclusive(|byte| *byte == b'\n');
    let (_, body) = script.split_at(lines.next().map_or(0, <[u8]>::len));
    let (data, rest) = body
        .split_at(lines.take_while(|line| line.trim_ascii_end() != b"\\.").map(<[u8]>::len).sum());
    (data, rest.get(2..).unwrap_or_default())
}

/// The inner error is the statement's, and the outer one is the connection's.
fn run(
    connection: &mut Connection,
    sql: &[u8],
    data: &[u8],
    standard_strings: &mut bool,
    on_event: &mut impl FnMut(Event),
) -> Result<Option<Error>, Error> {
    connection.send(&[Message::query(sql)])?;
    let mut failure = None;
    loop {
        let message = match connection.receive() {
            Ok(message) => message,
            Err(error) => return Err(failure.unwrap_or(error)),
        };
        match Reply::of(&message) {
            Reply::Ready => return Ok(failure),
            Reply::Error => failure = Some(server_error(message)),
            Reply::CopyIn => {
                connection.send(&[Message::new(b'd', &[data]), Message::new(b'c', &[])])?
            }
            Reply::DataRow => on_event(Event::Row(message.row().unwrap_or_default())),
            Reply::CopyData => {
                on_event(Event::Row(vec![Some(lossy(message.body.trim_ascii_end()))]))
            }
            Reply::CommandComplete => {
                on_event(Event::Done(message.fields().text().map(lossy).unwrap_or_default()))
            }
            Reply::Notice => on_event(Event::Notice(message.report_field(TEXT))),
            Reply::ParameterStatus
                if message.body.starts_with(b"standard_conforming_strings\0") =>
            {
                *standard_strings = message.body.ends_with(b"on\0")
            }
            _ => {}
        }
    }
}
