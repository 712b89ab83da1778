//! A connection to the server as two halves, so that one thread can read while another writes.

use crate::address::{Server, SslMode};
use crate::message::{self, SSL_REQUEST};
use crate::tls::{Tls, tls_session};
use crate::{Address, Error, certificate};
use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub struct Stream {
    pub reader: BufReader<Box<dyn Read + Send>>,
    pub writer: Box<dyn Write + Send>,
    pub socket: Socket,
    /// For channel binding.
    pub certificate_hash: Option<Vec<u8>>,
}

#[derive(Clone)]
pub enum Socket {
    Tcp(Arc<TcpStream>),
    Unix(Arc<UnixStream>),
}

impl Stream {
    pub fn open(server: &Server, address: &Address, timeout: Duration) -> Result<Self, Error> {
        let mut socket = Socket::connect(server, timeout)?;
        socket.set_timeout(Some(timeout))?;
        let mut offered = [b'N'];
        if address.ssl_mode != SslMode::Disable && matches!(socket, Socket::Tcp(_)) {
            socket.write_all(&message::frame(&SSL_REQUEST.to_be_bytes()))?;
            socket.read_exact(&mut offered)?;
            if offered != *b"S" && address.ssl_mode >= SslMode::Require {
                return Err(Error::Protocol(
                    "the server does not offer TLS, and `sslmode` requires it".to_owned(),
                ));
            }
        }
        let mut certificate_hash = None;
        let (reader, writer): (Box<dyn Read + Send>, Box<dyn Write + Send>) = if offered == *b"S" {
            let mut session = tls_session(&server.host, address)?;
            while session.is_handshaking() {
                session.complete_io(&mut socket)?;
            }
            certificate_hash =
                session.peer_certificates().and_then(|all| certificate::hash(all.first()?));
            let half = Tls {
                session: Arc::new(Mutex::new(session)),
                socket: socket.clone(),
                undecrypted: Vec::new(),
            };
            (Box::new(half.clone()), Box::new(half))
        } else {
            (Box::new(socket.clone()), Box::new(socket.clone()))
        };
        Ok(Self {
            reader: BufReader::with_capacity(64 << 10, reader),
            writer,
            socket,
            certificate_hash,
        })
    }
}

impl Socket {
    fn connect(server: &Server, timeout: Duration) -> io::Result<Self> {
        let (host, port) = (server.ip.as_ref().unwrap_or(&server.host), server.port);
        if host.starts_with('/') {
            return Ok(Self::Unix(UnixStream::connect(format!("{host}/.s.PGSQL.{port}"))?.into()));
        }
        let mut result = Err(io::Error::other("the host has no address"));
        for candidate in (host.as_str(), port).to_socket_addrs()? {
            result = result.or_else(|_| TcpStream::connect_timeout(&candidate, timeout));
        }
        let stream = result?;
        stream.set_nodelay(true)?;
        Ok(Self::Tcp(stream.into()))
    }

    pub fn set_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        // Zero would be refused.
        let timeout = timeout.map(|timeout| timeout.max(Duration::from_millis(1)));
        match self {
            Self::Tcp(stream) => {
                stream.set_read_timeout(timeout).and(stream.set_write_timeout(timeout))
            }
            Self::Unix(stream) => {
                stream.set_read_timeout(timeout).and(stream.set_write_timeout(timeout))
            }
        }
    }

    /// Wakes any thread that is waiting on it.
    pub fn close(&self) {
        match self {
            Self::Tcp(stream) => stream.shutdown(Shutdown::Both).ok(),
            Self::Unix(stream) => stream.shutdown(Shutdown::Both).ok(),
        };
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Tcp(stream) => stream.as_ref().read(buffer),
            Self::Unix(stream) => stream.as_ref().read(buffer),
        }
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Tcp(stream) => stream.as_ref().write(bytes),
            Self::Unix(stream) => stream.as_ref().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
