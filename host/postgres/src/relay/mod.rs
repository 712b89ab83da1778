//! A Postgres server on loopback that passes everything on, and learns which transactions went through.
//!
//! Around each statement that may write, it slips in probes that mark the transaction in the change
//! log and read its counters and locks. The client sees none of that.

mod plan;
mod probe;
mod reading;
mod replies;
mod requests;
mod session;
mod splice;
mod standing;
mod tagging;
mod trace;
mod tracker;
mod watching;
mod window;

pub use standing::{StandingRelay, TaggedAction};
pub(crate) use window::Traffic;
pub use window::Window;

use crate::stream::Socket;
use crate::witness::{Relation, Witness};
use crate::{Address, Binding, Error, nonce};
use attestor_sandbox::lock;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use std::collections::HashMap;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// How a program reaches the relay. The password is made up, and is good for this action alone.
#[derive(Clone)]
pub struct Endpoint {
    port: u16,
    user: String,
    password: String,
    database: String,
}

impl Endpoint {
    pub fn url(&self) -> String {
        const RESERVED: &percent_encoding::AsciiSet =
            &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');
        let [user, database] =
            [&self.user, &self.database].map(|it| utf8_percent_encode(it, RESERVED));
        format!(
            "postgresql://{user}:{}@127.0.0.1:{}/{database}?sslmode=disable",
            self.password, self.port
        )
    }

    /// `DATABASE_URL`, and the variables that libpq reads.
    pub fn variables(&self) -> [(&'static str, String); 7] {
        [
            ("DATABASE_URL", self.url()),
            ("PGHOST", "127.0.0.1".to_owned()),
            ("PGPORT", self.port.to_string()),
            ("PGUSER", self.user.clone()),
            ("PGPASSWORD", self.password.clone()),
            ("PGDATABASE", self.database.clone()),
            ("PGSSLMODE", "disable".to_owned()),
        ]
    }
}

pub struct Relay {
    shared: Arc<Shared>,
    acceptor: JoinHandle<Vec<(JoinHandle<()>, Socket)>>,
}

struct Shared {
    upstream: Address,
    timeout: Duration,
    endpoint: Endpoint,
    binding: tagging::Bound,
    /// Present where only tagged transactions are bound, each to its own action.
    tags: Option<tagging::Tags>,
    witness: Mutex<Option<Witness>>,
    calls: Mutex<window::Calls>,
    closing: AtomicBool,
    /// To break off statements that outlast the action.
    servers: Mutex<Vec<std::sync::Weak<Socket>>>,
}

impl Relay {
    /// `timeout` is for logging in to the server.
    pub fn start(upstream: Address, timeout: Duration) -> Result<Self, Error> {
        Self::on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, upstream, timeout, nonce()?, None)
    }

    fn on(
        listener: TcpListener,
        upstream: Address,
        timeout: Duration,
        password: String,
        tags: Option<tagging::Tags>,
    ) -> Result<Self, Error> {
        let (user, database) = (upstream.user.clone(), upstream.database.clone());
        let endpoint = Endpoint { port: listener.local_addr()?.port(), user, password, database };
        let shared = Arc::new(Shared {
            upstream,
            timeout,
            endpoint,
            binding: Arc::default(),
            tags,
            witness: Mutex::default(),
            calls: Mutex::default(),
            closing: false.into(),
            servers: Mutex::default(),
        });
        let for_acceptor = Arc::clone(&shared);
        Ok(Self { shared, acceptor: std::thread::spawn(move || accept(&listener, &for_acceptor)) })
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.shared.endpoint
    }

    /// Call it before the action. `direct` reaches the same database without a pooler.
    pub fn watch(&self, direct: &Address) {
        if let Some((witness, relations)) = self.witness(direct) {
            lock(&self.shared.binding).sightings.relations = relations;
            *lock(&self.shared.witness) = Some(witness);
        }
    }

    fn witness(&self, direct: &Address) -> Option<(Witness, HashMap<u32, Relation>)> {
        [direct, &self.shared.upstream].into_iter().find_map(|address| {
            Witness::open(address, self.shared.timeout, self.shared.tags.is_none()).ok()
        })
    }

    /// Takes nothing more from clients, and waits until `deadline` for the statements that are still running.
    pub fn close(self, deadline: Instant) -> Result<Binding, Error> {
        let crashed = |_| Error::Protocol("the relay crashed".to_owned());
        self.shared.closing.store(true, Ordering::SeqCst);
        TcpStream::connect((Ipv4Addr::LOCALHOST, self.shared.endpoint.port))?;
        let sessions = self.acceptor.join().map_err(crashed)?;
        sessions.iter().for_each(|(_, client)| client.close());
        while sessions.iter().any(|(session, _)| !session.is_finished()) {
            if Instant::now() >= deadline {
                lock(&self.shared.servers)
                    .iter()
                    .filter_map(|it| it.upgrade())
                    .for_each(|server| server.close());
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        sessions.into_iter().try_for_each(|(session, _)| session.join()).map_err(crashed)?;
        let mut binding = std::mem::take(&mut *lock(&self.shared.binding));
        Witness::testify(lock(&self.shared.witness).take().as_mut(), &mut binding);
        Ok(binding)
    }
}

fn accept(listener: &TcpListener, shared: &Arc<Shared>) -> Vec<(JoinHandle<()>, Socket)> {
    let mut sessions: Vec<(JoinHandle<()>, Socket)> = Vec::new();
    for client in
        listener.incoming().take_while(|_| !shared.closing.load(Ordering::SeqCst)).flatten()
    {
        for (ended, _) in sessions.extract_if(.., |(session, _)| session.is_finished()) {
            if ended.join().is_err() {
                lock(&shared.binding).add(tracker::unfollowed(None));
            }
        }
        client.set_nodelay(true).ok();
        let (client, shared) = (Socket::Tcp(client.into()), Arc::clone(shared));
        let for_session = client.clone();
        sessions.push((std::thread::spawn(move || session::serve(&for_session, &shared)), client));
    }
    sessions
}
