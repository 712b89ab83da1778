//! Runs SQL as psql does: one statement at a time, up to the first error.

use crate::lexer::{self, Control, Ending, Kind};
use attestor_pg_wire::{Address, Connection, Error, Message, Reply, TEXT, lossy, server_error};
use std::time::Duration;

/// Something that the server said.
pub enum Event {
    Row(Vec<Option<String>>),
    /// A statement's command tag.
    Done(String),
    Notice(String),
    /// The last statement is about to be sent.
    Last,
}

pub enum ScriptEnd {
    Completed,
    /// No connection was made, so nothing ran.
    Refused(Error),
    Failed(Error),
    /// The connection broke during the last statement, which may have committed.
    Lost(Error),
}

pub struct Script<'a> {
    pub sql: &'a str,
    /// For logging in.
    pub timeout: Duration,
    /// It all runs in one transaction, in which its own are savepoints. A guard must refuse the COMMIT.
    pub is_dry_run: bool,
}

impl Script<'_> {
    pub fn run(&self, address: &Address, mut on_event: impl FnMut(Event)) -> ScriptEnd {
        let Script { sql, timeout, is_dry_run } = *self;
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
        let (mut rest, mut is_in_block) = (sql.as_bytes(), false);
        if is_dry_run && let Err(error) = connection.execute("BEGIN") {
            return ScriptEnd::Refused(error);
        }
        loop {
            rest = match past_meta_commands(rest) {
                Ok(rest) => rest,
                Err(error) => return ScriptEnd::Failed(error),
            };
            // What cannot be split is left for the server to refuse in its own words.
            let whole =
                || Some(lexer::Statement { range: 0..rest.len(), ..lexer::Statement::default() });
            let Some(statement) = lexer::next(rest, 0, standard_strings).unwrap_or_else(whole)
            else {
                if is_dry_run {
                    on_event(Event::Last);
                    // A transaction that the script leaves open would have been rolled back.
                    connection
                        .execute(if is_in_block {
                            "ROLLBACK TO attestor_dry_run; COMMIT"
                        } else {
                            "COMMIT"
                        })
                        .ok();
                }
                return ScriptEnd::Completed;
            };
            let (text, after) = rest.split_at(statement.range.end);
            let (data, after) = if statement.kind() == Kind::CopyIn {
                copy_data(after)
            } else {
                ([].as_slice(), after)
            };
            rest = after;
            let is_last = past_meta_commands(rest)
                .is_ok_and(|text| lexer::next(text, 0, standard_strings) == Some(None));
            if is_last && !is_dry_run {
                on_event(Event::Last);
            }
            if is_dry_run
                && let Some((tag, sql)) = as_savepoint(statement.control(), &mut is_in_block)
            {
                if let Err(error) = connection.execute(&sql) {
                    return ScriptEnd::Failed(error);
                }
                on_event(Event::Done(tag.to_owned()));
                continue;
            }
            let text = text.get(statement.range.start..).unwrap_or(text);
            match run(&mut connection, text, data, &mut standard_strings, &mut on_event) {
                Ok(None) => {}
                Ok(Some(error)) => return ScriptEnd::Failed(error),
                Err(error) if is_last => return ScriptEnd::Lost(error),
                Err(error) => return ScriptEnd::Failed(error),
            }
        }
    }
}

/// What a dry run does in place of a statement that begins or ends a transaction, with that statement's tag.
fn as_savepoint(control: Control, is_in_block: &mut bool) -> Option<(&'static str, String)> {
    let (tag, ending, goes_on) = match control {
        Control::Begin if *is_in_block => return Some(("BEGIN", String::new())),
        Control::Begin => ("BEGIN", "", true),
        Control::Commit => ("COMMIT", "RELEASE attestor_dry_run;", false),
        Control::End { how: Ending::Commit, begins_another } => {
            ("COMMIT", "RELEASE attestor_dry_run;", begins_another)
        }
        Control::End { how: Ending::Rollback, begins_another } => {
            ("ROLLBACK", "ROLLBACK TO attestor_dry_run; RELEASE attestor_dry_run;", begins_another)
        }
        _ => return None,
    };
    let ending = if std::mem::replace(is_in_block, goes_on) { ending } else { "" };
    Some((tag, ending.to_owned() + if goes_on { "SAVEPOINT attestor_dry_run" } else { "" }))
}

/// pg_dump's `\restrict` only forbids other backslash commands, and none is run here anyway.
pub(crate) fn past_meta_commands(mut script: &[u8]) -> Result<&[u8], Error> {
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
pub(crate) fn copy_data(script: &[u8]) -> (&[u8], &[u8]) {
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
