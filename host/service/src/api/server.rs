//! Connections, and their end.

use super::Token;
use super::gate::Gate;
use super::handler::{Handler, IdleSince, MAX_HEALTH_CHECKS, MAX_READS};
use crate::Backend;
use attestor_common::lock;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use std::convert::Infallible;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

/// Of those that are idle, or still sending a request. Past it, the one that has been so for longest is closed.
const MAX_IDLE_CONNECTIONS: usize = 512;

/// Also how long a connection may be idle.
const HEAD_TIME: Duration = Duration::from_secs(30);

/// After this a connection takes no further request, so that one that never reads is let go in the end.
const CONNECTION_TIME: Duration = Duration::from_secs(600);

pub struct Options {
    pub address: SocketAddr,
    pub tokens: Vec<Token>,
    pub hosts: Vec<String>,
    /// For one answer.
    pub timeout: Duration,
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
    pub fn serve(self, backend: Arc<Backend>) -> io::Result<()> {
        let Self { listener, mut signals, options: Options { address, tokens, hosts, timeout } } =
            self;
        let gate = Gate { tokens, hosts, is_on_loopback: address.ip().is_loopback() };
        let threads = backend.queues.places() + MAX_READS + MAX_HEALTH_CHECKS;
        let handler = Arc::new(Handler::new(backend, gate, timeout));
        let (stop, mut stopping) = watch::channel(false);
        std::thread::spawn(move || signals.forever().for_each(|_| _ = stop.send_replace(true)));
        // Dropping the runtime waits for the work whose callers have left.
        let runtime = tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(threads)
            .enable_all()
            .build()?;
        runtime.block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            let (mut connections, mut open) = (JoinSet::new(), Vec::new());
            loop {
                tokio::select! {
                    _ = stopping.changed() => break,
                    Some(_) = connections.join_next() => {}
                    accepted = listener.accept() => match accepted {
                        Ok((stream, _)) => {
                            close_idlest(&mut open, MAX_IDLE_CONNECTIONS);
                            let idle = Arc::new(Mutex::new(Some(Instant::now())));
                            let work = serve_connection(stream, handler.clone(), idle.clone(), stopping.clone());
                            open.push((connections.spawn(work), idle));
                            // Its request may be there already, and is read before the next is accepted.
                            tokio::task::yield_now().await;
                        }
                        // Most likely there is no descriptor left just now.
                        Err(_) => {
                            close_idlest(&mut open, 1);
                            sleep(Duration::from_millis(5)).await;
                        }
                    },
                }
            }
            drop(listener);
            while connections.join_next().await.is_some() {}
            Ok(())
        })
    }
}

/// Closes one connection if `limit` of them are idle.
fn close_idlest(open: &mut Vec<(AbortHandle, Arc<IdleSince>)>, limit: usize) {
    open.retain(|(task, _)| !task.is_finished());
    let idle = open.iter().enumerate().filter_map(|(at, (_, since))| Some(((*lock(since))?, at)));
    if let Some((_, at)) = idle.clone().min().filter(|_| idle.count() >= limit) {
        open.swap_remove(at).0.abort();
    }
}

async fn serve_connection(
    stream: TcpStream,
    handler: Arc<Handler>,
    idle: Arc<IdleSince>,
    mut stopping: watch::Receiver<bool>,
) {
    stream.set_nodelay(true).ok();
    let service =
        service_fn(|request| async { Ok::<_, Infallible>(handler.serve(request, &idle).await) });
    let mut builder = hyper::server::conn::http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIME)
        .half_close(true)
        .max_buf_size(64 << 10);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = stopping.changed() => {}
        () = sleep(CONNECTION_TIME) => {}
    }
    connection.as_mut().graceful_shutdown();
    timeout(handler.timeout + HEAD_TIME, connection).await.ok();
}
