//! One client's connection: its login, and the two threads that carry its messages.

use super::backend::Backend;
use super::bursts::{Bursts, Client};
use super::link::Link;
use super::tagging::Ownership;
use super::tracker::Tracker;
use super::{Shared, hold};
use attestor_common::lock;
use attestor_pg_wire::{
    CANCEL_REQUEST, Connection, Error, Fields, GSS_REQUEST, Message, PROTOCOL_3, Request,
    SSL_REQUEST, Socket, Stream, lossy, read_body, send_cancel, server_error,
};
use std::collections::HashSet;
use std::io::{BufReader, Read, Write};
use std::sync::Arc;
use std::thread::JoinHandle;

/// The server's own limit on what a stranger may send.
const MAX_LOGIN_BYTES: u32 = 10_000;

struct Login {
    server: Connection,
    backend: Backend,
    /// Present where each connection has actions of its own.
    client: Option<Arc<Client>>,
    is_of_target: bool,
}

pub(super) fn serve(client: &Socket, shared: &Shared) {
    let mut requests = BufReader::with_capacity(64 << 10, client.clone());
    match greet(&mut requests, client.clone(), shared) {
        Ok(Some(login)) => carry(requests, client, login, shared),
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
) -> Result<Option<Login>, Error> {
    let (version, startup) = loop {
        let body = read_body(requests, MAX_LOGIN_BYTES)?;
        match Fields(&body).u32().unwrap_or_default() {
            SSL_REQUEST | GSS_REQUEST => client.write_all(b"N")?,
            CANCEL_REQUEST => {
                let (logins, mut origins) = (lock(&shared.logins).clone(), HashSet::new());
                let all =
                    [&shared.source.database].into_iter().chain(logins.iter().map(|(_, it)| it));
                let mut all =
                    all.filter(|address| origins.insert(address.with_database("").origin()));
                return all
                    .try_for_each(|it| send_cancel(it, &body, shared.timeout))
                    .map(|()| None);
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
    let password = read_body(requests, MAX_LOGIN_BYTES)?;
    let own = (shared.endpoint.password.clone(), shared.source.database.clone());
    let mut logins = [vec![own], lock(&shared.logins).clone()].concat();
    logins.retain(|(known, _)| password.strip_suffix(b"\0") == Some(known.as_bytes()));
    if logins.is_empty() {
        return refuse("28P01", "that is not the relay's password");
    }
    let mut fields = Fields(startup.get(4..).unwrap_or_default());
    let (mut parameters, mut database) = (Vec::new(), shared.endpoint.database.clone());
    while let (Some(key), Some(value)) = (fields.text(), fields.text()) {
        match key {
            b"user" => logins.retain(|(_, address)| address.user.as_bytes() == value),
            b"database" => database = lossy(value),
            b"replication" => logins.clear(),
            _ if key.starts_with(b"_pq_.") => {}
            _ => parameters.push((key, value)),
        }
    }
    // A pooler may know the database by another name than its server does.
    let is_of_target = [&shared.source.database, &shared.source.replication]
        .iter()
        .any(|it| it.database == database);
    let is_served = database == shared.endpoint.database || shared.bursts.is_some();
    let Some((_, address)) = logins.first().filter(|_| is_served) else {
        return refuse("28000", "the relay serves only the target's own user and database");
    };
    let mut server =
        Connection::log_in(&address.with_database(&database), &parameters, shared.timeout)?;
    let backend = Backend::of(&mut server)?;
    server.stream.socket.set_timeout(None)?;
    send(&mut client, &[&[Message::new(b'R', &[&[0; 4]])], server.greeting.as_slice()].concat())?;
    let client = shared.bursts.as_ref().map(Bursts::add_client).transpose()?;
    Ok(Some(Login { server, backend, client, is_of_target }))
}

fn carry(mut requests: BufReader<Socket>, client: &Socket, login: Login, shared: &Shared) {
    let Login { server, backend, client: of_bursts, is_of_target } = login;
    let recording = of_bursts.as_ref().map_or(&shared.recording, |client| &client.recording);
    let mut tracker = Tracker::new(
        shared.tags.is_none().then(|| Arc::clone(recording)),
        &server.greeting,
        backend,
    );
    if !is_of_target {
        (tracker.ownership, tracker.guarding.is_of_other_database) = (Ownership::Untagged, true);
    }
    let Stream { reader: mut replies, writer, socket, .. } = server.stream;
    let (link, socket) = (Arc::new(Link::new(tracker, writer)), Arc::new(socket));
    let mut servers = lock(&shared.servers);
    servers.retain(|server| server.strong_count() > 0);
    servers.push(Arc::downgrade(&socket));
    drop(servers);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut reading = None;
            pump(&mut requests, &mut &*link, |message, out| {
                let Some(request) = Request::decode(&message) else { return false };
                if let Some((bursts, client)) = shared.bursts.as_ref().zip(of_bursts.as_ref())
                    && !matches!(request, Request::Terminate)
                {
                    bursts.go_on(client, shared, is_of_target);
                }
                let claimants = shared
                    .tags
                    .as_ref()
                    .and_then(|open| lock(&link.tracker).claimants(&request, open));
                if let Some(claimants) = claimants {
                    // A client that does not wait for answers is made to, where the owner may change.
                    let is_busy = lock(&link.tracker).awaits_a_statement();
                    let settled =
                        is_busy.then(|| link.wait(out, |tracker| !tracker.awaits_a_statement()));
                    settled.unwrap_or_else(|| lock(&link.tracker)).hand_to(claimants);
                }
                let mut tracker = lock(&link.tracker);
                let goes_on = tracker.request(request, &message, out).is_some();
                tracker.announce();
                let must_wait = tracker.must_wait();
                drop(tracker);
                goes_on
                    && (!must_wait || hold::see_through(&link, shared, &mut reading, out).is_some())
            });
            lock(&link.tracker).client_left();
            send(&mut &*link, &[Message::FLUSH, Message::TERMINATE]).ok();
            reading.map(JoinHandle::join);
        });
        pump(&mut replies, &mut client.clone(), |message, out| {
            link.reply(message, out);
            true
        });
        link.server_left();
        client.close();
        socket.close();
    });
    link.server_left();
    shared.side.client_left();
}

/// Reads until the source ends or `step` says to stop, even if nobody takes what it writes.
fn pump<R: Read>(
    source: &mut BufReader<R>,
    sink: &mut impl Write,
    mut step: impl FnMut(Message, &mut Vec<u8>) -> bool,
) {
    let mut out = Vec::new();
    while Message::read(source).is_ok_and(|message| step(message, &mut out)) {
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
