//! A Postgres server on loopback that passes everything on, and learns which transactions went through.
//!
//! Around each statement that may write, it slips in probes that mark the transaction in the change
//! log and read its counters and locks. The client sees none of that. Before a COMMIT it may
//! hold the transaction, for a guard to rule on, or to learn how its rows were.

mod backend;
mod bursts;
mod calls;
mod endpoint;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod hold;
mod link;
mod monitors;
mod plan;
mod probe;
mod query;
mod reading;
mod removal;
mod replies;
mod requests;
mod row_count;
mod session;
mod snapshot;
mod splice;
mod state;
mod stop;
mod tag_relay;
mod tagging;
mod trace;
mod tracker;
mod watching;
mod window;

pub use bursts::{Burst, BurstRelay};
pub use calls::is_among;
pub use endpoint::Endpoint;
pub use hold::{Guard, Hold, Refusal};
pub use link::HeldConnection;
pub use tag_relay::{TagRelay, TaggedAction};
pub use window::{CallRelay, Window, Work};

use crate::monitor::Monitor;
use crate::relations::Relations;
use crate::side_connections::SideConnections;
use crate::{Binding, ChangeLog, LogSource};
use attestor_common::{lock, random_hex};
use attestor_pg_wire::{Address, Error, Socket};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// Each thread with its client's connection.
type Sessions = Vec<(JoinHandle<()>, Socket)>;

pub struct Relay {
    shared: Arc<Shared>,
    /// Absent once it has stopped.
    acceptor: Option<JoinHandle<Sessions>>,
    address: SocketAddr,
}

struct Shared {
    source: LogSource,
    timeout: Duration,
    endpoint: Endpoint,
    /// More ways in, each with the password that a client gives for it.
    logins: Mutex<Vec<(String, Address)>>,
    side: Arc<SideConnections>,
    recording: tagging::Bound,
    /// Present where only tagged transactions are bound, each to its own action.
    tags: Option<tagging::Tags>,
    /// Present where each connection has actions of its own.
    bursts: Option<bursts::Bursts>,
    monitor: Mutex<Option<Monitor>>,
    /// The relations as they were when new tables were last published.
    published: Mutex<Option<Relations>>,
    closing: AtomicBool,
    /// To break off statements that outlast the action.
    servers: Mutex<Vec<std::sync::Weak<Socket>>>,
}

impl Relay {
    /// `timeout` is for logging in to the server.
    pub fn start(source: LogSource, timeout: Duration) -> Result<Self, Error> {
        Self::on(on_any_port()?, source, timeout, random_hex()?, None, None)
    }

    fn on(
        listener: TcpListener,
        source: LogSource,
        timeout: Duration,
        password: String,
        tags: Option<tagging::Tags>,
        bursts: Option<bursts::Bursts>,
    ) -> Result<Self, Error> {
        let address = listener.local_addr()?;
        let shared = Arc::new(Shared {
            endpoint: Endpoint::new(&source.database, address, password),
            logins: Mutex::default(),
            side: Arc::new(SideConnections::new(&source, timeout)),
            source,
            timeout,
            recording: Arc::default(),
            tags,
            bursts,
            monitor: Mutex::default(),
            published: Mutex::default(),
            closing: false.into(),
            servers: Mutex::default(),
        });
        let for_acceptor = Arc::clone(&shared);
        let acceptor = Some(std::thread::spawn(move || accept(&listener, &for_acceptor)));
        Ok(Self { shared, acceptor, address })
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.shared.endpoint
    }

    /// Call it before the action.
    pub fn watch(&self, log: &mut ChangeLog, guard: Option<Arc<dyn Guard>>) -> Result<(), Error> {
        let ((key, share), monitor) = (log.follow()?, self.shared.open_monitor(true));
        let mut recording = lock(&self.shared.recording);
        (recording.key, recording.log, recording.guard) = (key, Some(share), guard);
        if let Some((monitor, relations)) = monitor {
            (recording.relations, *lock(&self.shared.monitor)) = (relations, Some(monitor));
        }
        Ok(())
    }

    /// Takes nothing more from clients, and waits until `deadline` for the statements that are still running.
    pub fn close(mut self, deadline: Instant) -> Result<Binding, Error> {
        self.drain(deadline)?;
        let mut recording = std::mem::take(&mut *lock(&self.shared.recording));
        Monitor::complete(lock(&self.shared.monitor).take().as_mut(), &mut recording);
        Ok(recording.binding)
    }

    fn drain(&mut self, deadline: Instant) -> Result<(), Error> {
        let sessions = self.stop()?;
        while sessions.iter().any(|(session, _)| !session.is_finished()) {
            if Instant::now() >= deadline {
                lock(&self.shared.servers)
                    .iter()
                    .filter_map(|server| server.upgrade())
                    .for_each(|server| server.close());
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        sessions.into_iter().try_for_each(|(session, _)| session.join()).map_err(crashed)
    }

    /// Closes the port and every client's connection, and returns their sessions.
    fn stop(&mut self) -> Result<Sessions, Error> {
        let Some(acceptor) = self.acceptor.take() else {
            return Ok(Vec::new());
        };
        self.shared.closing.store(true, Ordering::SeqCst);
        TcpStream::connect(self.address)?;
        let sessions = acceptor.join().map_err(crashed)?;
        sessions.iter().for_each(|(_, client)| client.close());
        Ok(sessions)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.stop().ok();
    }
}

fn on_any_port() -> std::io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
}

fn crashed(_: Box<dyn std::any::Any + Send>) -> Error {
    Error::Protocol("the relay crashed".to_owned())
}

fn accept(listener: &TcpListener, shared: &Arc<Shared>) -> Sessions {
    let mut sessions: Sessions = Vec::new();
    for client in
        listener.incoming().take_while(|_| !shared.closing.load(Ordering::SeqCst)).flatten()
    {
        for (ended, _) in sessions.extract_if(.., |(session, _)| session.is_finished()) {
            if ended.join().is_err() {
                lock(&shared.recording).add(state::unfollowed(None));
            }
        }
        client.set_nodelay(true).ok();
        let (client, shared) = (Socket::Tcp(client.into()), Arc::clone(shared));
        let for_session = client.clone();
        sessions.push((std::thread::spawn(move || session::serve(&for_session, &shared)), client));
    }
    sessions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relay_that_is_dropped_leaves_no_thread() {
        let upstream = Address::parse("postgres://nobody@127.0.0.1/unused").unwrap();
        let timeout = Duration::from_secs(1);
        let source = LogSource {
            database: upstream.clone(),
            replication: upstream,
            timeout,
            slot_timeout: timeout,
            hold_timeout: timeout,
            streams: false,
        };
        let relay = Relay::start(source, timeout).unwrap();
        let shared = Arc::downgrade(&relay.shared);
        drop(relay);
        assert_eq!(shared.strong_count(), 0);
    }
}
