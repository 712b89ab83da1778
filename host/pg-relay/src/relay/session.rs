//! One client's connection: its login, and the two threads that carry its messages.

use super::Shared;
use super::backend::Backend;
use super::state::Peers;
use super::tracker::Tracker;
use attestor_common::lock;
use attestor_pg_wire::{
    CANCEL_REQUEST, Connection, Error, Fields, GSS_REQUEST, Message, PROTOCOL_3, Request,
    SSL_REQUEST, Socket, Stream, read_body, send_cancel, server_error,
};
use std::io::{BufReader, Read, Write};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

/// The server's own limit on what a stranger may send.
const MAX_LOGIN_BYTES: u32 = 10_000;

pub(super) fn serve(client: &Socket, shared: &Shared) {
    let mut requests = BufReader::with_capacity(64 << 10, client.clone());
    match greet(&mut requests, client.clone(), shared) {
        Ok(Some((server, backend))) => carry(requests, client, server, backend, shared),
        Ok(None) => {}
        Err(error) => {
            let refusal = match error {
                Error::Server { raw, .. } => Message { tag: b'E', body: raw },
                other => {
                    Message::error("08006", &format!("attestor could not reach Postgres: {other}"))
                }
            };
            send(&mut client.clone(), &[refusal]).ok();
        }
    }
    client.close();
}

/// The relay logs in by itself, so the client needs no TLS and never learns the real password.
fn greet(
    requests: &mut impl Read,
    mut client: Socket,
    shared: &Shared,
) -> Result<Option<(Connection, Backend)>, Error> {
    let (version, startup) = loop {
        let body = read_body(requests, MAX_LOGIN_BYTES)?;
        match Fields(&body).u32().unwrap_or_default() {
            SSL_REQUEST | GSS_REQUEST => client.write_all(b"N")?,
            CANCEL_REQUEST => {
                return send_cancel(&shared.upstream, &body, shared.timeout).map(|()| None);
            }
            version => break (version, body),
        }
    };
    let refuse = |code, message: &str| Err(server_error(Message::error(code, message)));
    if version >> 16 != 3 {
        return refuse("0A000", "the relay speaks version 3 of the protocol");
    }
    if version != PROTOCOL_3 {
        send(&mut client, &[Message::new(b'v', &[&PROTOCOL_3.to_be_bytes(), &[0; 4]])])?;
    }
    send(&mut client, &[Message::new(b'R', &[&3_u32.to_be_bytes()])])?;
    requests.read_exact(&mut [0])?;
    if read_body(requests, MAX_LOGIN_BYTES)?.strip_suffix(b"\0")
        != Some(shared.endpoint.password.as_bytes())
    {
        return refuse("28P01", "that is not the relay's password");
    }

    let mut fields = Fields(startup.get(4..).unwrap_or_default());
    let mut parameters = Vec::new();
    while let (Some(key), Some(value)) = (fields.text(), fields.text()) {
        match key {
            b"user" if value == shared.endpoint.user.as_bytes() => {}
            b"database" if value == shared.endpoint.database.as_bytes() => {}
            b"user" | b"database" | b"replication" => {
                return refuse("28000", "the relay serves only the target's own user and database");
            }
            _ if key.starts_with(b"_pq_.") => {}
            _ => parameters.push((key, value)),
        }
    }
    let mut server = Connection::log_in(&shared.upstream, &parameters, shared.timeout)?;
    let backend = Backend::of(&mut server)?;
    server.stream.socket.set_timeout(None)?;
    send(&mut client, &[&[Message::new(b'R', &[&[0; 4]])], server.greeting.as_slice()].concat())?;
    Ok(Some((server, backend)))
}

fn carry(
    mut requests: BufReader<Socket>,
    client: &Socket,
    server: Connection,
    backend: Backend,
    shared: &Shared,
) {
    let tracker = Mutex::new(Tracker::new(
        shared.tags.is_none().then(|| Arc::clone(&shared.recording)),
        &server.greeting,
        backend,
    ));
    let answered = Condvar::new();
    let Stream { reader: mut replies, mut writer, socket, .. } = server.stream;
    let socket = Arc::new(socket);
    let mut servers = lock(&shared.servers);
    servers.retain(|server| server.strong_count() > 0);
    servers.push(Arc::downgrade(&socket));
    drop(servers);

    std::thread::scope(|scope| {
        scope.spawn(|| {
            pump(&mut requests, &mut writer, |message, out, server| {
                let Some(request) = Request::decode(&message) else { return false };
                let claimants =
                    shared.tags.as_ref().and_then(|open| lock(&tracker).claimants(&request, open));
                if let Some(claimants) = claimants {
                    // A client that does not wait for answers is made to, where the owner may change.
                    if lock(&tracker).awaits_a_statement() {
                        Message::FLUSH.append_to(out);
                        server.write_all(&std::mem::take(out)).ok();
                    }
                    let settled = answered.wait_while(lock(&tracker), |tracker| {
                        tracker.awaits_a_statement() && tracker.peers != Peers::ServerLeft
                    });
                    settled.unwrap_or_else(PoisonError::into_inner).hand_to(claimants);
                }
                let mut tracker = lock(&tracker);
                let goes_on = tracker.request(request, &message, out).is_some();
                tracker.announce();
                goes_on
            });
            lock(&tracker).client_left();
            send(&mut writer, &[Message::FLUSH, Message::TERMINATE]).ok();
        });
        pump(&mut replies, &mut client.clone(), |message, out, _| {
            let mut tracker = lock(&tracker);
            tracker.reply(message, out);
            tracker.announce();
            if shared.tags.is_some() && !tracker.awaits_a_statement() {
                answered.notify_one();
            }
            true
        });
        lock(&tracker).server_left();
        answered.notify_one();
        client.close();
        socket.close();
    });
    lock(&tracker).server_left();
}

/// Reads until the source ends or `step` says to stop, even if nobody takes what it writes.
fn pump<R: Read>(
    source: &mut BufReader<R>,
    sink: &mut impl Write,
    mut step: impl FnMut(Message, &mut Vec<u8>, &mut dyn Write) -> bool,
) {
    let mut out = Vec::new();
    while Message::read(source).is_ok_and(|message| step(message, &mut out, sink)) {
        let mut next = Fields(source.buffer());
        let next_is_here =
            next.u8().and(next.u32()).is_some_and(|length| next.0.len() + 4 >= length as usize);
        if !next_is_here {
            sink.write_all(&out).ok();
            out.clear();
        }
    }
    sink.write_all(&out).ok();
}

fn send(sink: &mut impl Write, messages: &[Message]) -> std::io::Result<()> {
    let mut bytes = Vec::new();
    messages.iter().for_each(|message| message.append_to(&mut bytes));
    sink.write_all(&bytes)
}
