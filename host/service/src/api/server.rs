//! Connections, and their end.

use crate::exchange::Reception;
use crate::gate::Gate;
use crate::{Metrics, Office, Token};
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use std::convert::Infallible;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

/// Beside those of a full queue. More wait to be accepted.
const SPARE_CONNECTIONS: usize = 512;
const MAX_READS: usize = 64;

/// Also how long a connection may be idle.
const HEAD_TIME: Duration = Duration::from_secs(30);

/// After this a connection takes no further request, so that one that never reads is let go in the end.
const CONNECTION_TIME: Duration = Duration::from_secs(600);

pub struct Options {
    pub address: SocketAddr,
    pub tokens: Vec<Token>,
    pub hosts: Vec<String>,
    /// How many submissions may wait or be judged at once.
    pub queue: usize,
    /// For one answer.
    pub timeout: Duration,
    /// The component that the page verifies proofs with.
    pub core: &'static [u8],
}

pub struct Server {
    listener: TcpListener,
    signals: Signals,
    options: Options,
}

impl Server {
    pub fn bind(options: Options) -> io::Result<Self> {
        let address = options.address;
        if options.tokens.is_empty() && !address.ip().is_loopback() {
            return Err(io::Error::other(format!(
                "{address} is not loopback, so the service needs tokens"
            )));
        }
        let listener = TcpListener::bind(address)
            .map_err(|error| io::Error::other(format!("could not listen on {address}: {error}")))?;
        listener.set_nonblocking(true)?;
        Ok(Self { listener, signals: Signals::new([SIGHUP, SIGINT, SIGTERM])?, options })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Returns after a signal to stop, once all that was accepted is done.
    pub fn serve(self, office: Arc<dyn Office>, metrics: Arc<Metrics>) -> io::Result<()> {
        let Self {
            listener,
            mut signals,
            options: Options { address, tokens, hosts, queue, timeout, core },
        } = self;
        let gate = Gate { tokens, hosts, is_on_loopback: address.ip().is_loopback() };
        let [submissions, reads] =
            [queue, MAX_READS].map(|places| Arc::new(Semaphore::new(places)));
        let reception =
            Arc::new(Reception { office, gate, metrics, core, timeout, submissions, reads });
        let (stop, mut stopping) = watch::channel(false);
        std::thread::spawn(move || signals.forever().for_each(|_| _ = stop.send_replace(true)));
        // Dropping the runtime waits for the work whose callers have left.
        let runtime = tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(queue + MAX_READS)
            .enable_all()
            .build()?;
        runtime.block_on(async {
            let (listener, mut connections) = (tokio::net::TcpListener::from_std(listener)?, JoinSet::new());
            loop {
                tokio::select! {
                    _ = stopping.changed() => break,
                    Some(_) = connections.join_next() => {}
                    accepted = listener.accept(), if connections.len() < queue + SPARE_CONNECTIONS => match accepted {
                        Ok((stream, _)) => _ = connections.spawn(converse(stream, Arc::clone(&reception), stopping.clone())),
                        // Most likely there is no descriptor left just now.
                        Err(_) => sleep(Duration::from_millis(50)).await,
                    },
                }
            }
            drop(listener);
            while connections.join_next().await.is_some() {}
            Ok(())
        })
    }
}

async fn converse(
    stream: TcpStream,
    reception: Arc<Reception>,
    mut stopping: watch::Receiver<bool>,
) {
    stream.set_nodelay(true).ok();
    let service =
        service_fn(|request| async { Ok::<_, Infallible>(reception.serve(request).await) });
    let mut builder = hyper::server::conn::http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIME).half_close(true);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = stopping.changed() => {}
        () = sleep(CONNECTION_TIME) => {}
    }
    connection.as_mut().graceful_shutdown();
    timeout(reception.timeout + HEAD_TIME, connection).await.ok();
}
