//! A connection to the server as two halves, so that one thread can read while another writes.

use crate::address::SslMode;
use crate::wire::{self, SSL_REQUEST};
use crate::{Address, Error};
use attestor_sandbox::lock;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) struct Stream {
    pub reader: BufReader<Box<dyn Read + Send>>,
    pub writer: Box<dyn Write + Send>,
    pub socket: Socket,
}

#[derive(Clone)]
pub(crate) enum Socket {
    Tcp(Arc<TcpStream>),
    Unix(Arc<UnixStream>),
}

impl Stream {
    pub fn open(address: &Address, timeout: Duration) -> Result<Self, Error> {
        let mut socket = Socket::connect(address, timeout)?;
        socket.set_timeout(Some(timeout))?;
        let mut offered = [b'N'];
        if address.ssl_mode != SslMode::Disable && matches!(socket, Socket::Tcp(_)) {
            socket.write_all(&wire::frame(&SSL_REQUEST.to_be_bytes()))?;
            socket.read_exact(&mut offered)?;
            if offered != *b"S" && address.ssl_mode >= SslMode::Require {
                return Err(Error::Protocol(
                    "the server does not offer TLS, and `sslmode` requires it".to_owned(),
                ));
            }
        }
        let (reader, writer): (Box<dyn Read + Send>, Box<dyn Write + Send>) = if offered == *b"S" {
            let mut session = tls_session(address)?;
            while session.is_handshaking() {
                session.complete_io(&mut socket)?;
            }
            let half = Tls {
                session: Arc::new(Mutex::new(session)),
                socket: socket.clone(),
                undecrypted: Vec::new(),
            };
            (Box::new(half.clone()), Box::new(half))
        } else {
            (Box::new(socket.clone()), Box::new(socket.clone()))
        };
        Ok(Self { reader: BufReader::with_capacity(64 << 10, reader), writer, socket })
    }
}

impl Socket {
    fn connect(address: &Address, timeout: Duration) -> io::Result<Self> {
        if address.host.starts_with('/') {
            return Ok(Self::Unix(
                UnixStream::connect(format!("{}/.s.PGSQL.{}", address.host, address.port))?.into(),
            ));
        }
        let mut result = Err(io::Error::other("the host has no address"));
        for candidate in (address.host.as_str(), address.port).to_socket_addrs()? {
            result = result.or_else(|_| TcpStream::connect_timeout(&candidate, timeout));
        }
        let stream = result?;
        stream.set_nodelay(true)?;
        Ok(Self::Tcp(stream.into()))
    }

    pub fn set_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        // Zero would be refused.
        let timeout = timeout.map(|it| it.max(Duration::from_millis(1)));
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

/// The session is never locked while the socket is waited on.
#[derive(Clone)]
struct Tls {
    session: Arc<Mutex<ClientConnection>>,
    socket: Socket,
    undecrypted: Vec<u8>,
}

impl Read for Tls {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match lock(&self.session).reader().read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                result => return result,
            }
            if self.undecrypted.is_empty() {
                let mut chunk = [0; 16 << 10];
                match self.socket.read(&mut chunk)? {
                    0 => return Ok(0),
                    length => self.undecrypted.extend(chunk.iter().take(length)),
                }
            }
            let mut session = lock(&self.session);
            let taken = session.read_tls(&mut self.undecrypted.as_slice())?;
            self.undecrypted.drain(..taken);
            session.process_new_packets().map_err(io::Error::other)?;
        }
    }
}

impl Write for Tls {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut encrypted = Vec::new();
        let mut session = lock(&self.session);
        let taken = session.writer().write(bytes)?;
        while session.wants_write() {
            session.write_tls(&mut encrypted)?;
        }
        drop(session);
        self.socket.write_all(&encrypted).map(|()| taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with just a C compiler"
)]
fn tls_session(address: &Address) -> Result<ClientConnection, Error> {
    let failed = |error: &dyn std::fmt::Display| {
        Error::Protocol(format!("TLS could not be set up: {error}"))
    };
    let certificates = match &address.root_certificate {
        Some(file) => Some(
            CertificateDer::pem_file_iter(file)
                .and_then(Iterator::collect)
                .map_err(|error| failed(&format!("{}: {error}", file.display())))?,
        ),
        None => (address.ssl_mode >= SslMode::VerifyCa)
            .then(|| rustls_native_certs::load_native_certs().certs),
    };
    let roots = certificates.map(|certificates: Vec<_>| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates);
        roots
    });
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = Verifier {
        roots,
        checks_name: address.ssl_mode == SslMode::VerifyFull,
        provider: Arc::clone(&provider),
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| failed(&error))?;
    let config = builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    let name = ServerName::try_from(address.host.clone()).map_err(|error| failed(&error))?;
    ClientConnection::new(config.into(), name).map_err(|error| failed(&error))
}

/// Checks as much as `sslmode` asks for. As in libpq, `require` alone encrypts and trusts anyone.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    checks_name: bool,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let certificate = ParsedCertificate::try_from(certificate)?;
            let algorithms = self.provider.signature_verification_algorithms.all;
            rustls::client::verify_server_cert_signed_by_trust_anchor(
                &certificate,
                roots,
                intermediates,
                now,
                algorithms,
            )?;
            if self.checks_name {
                rustls::client::verify_server_name(&certificate, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(
            message,
            certificate,
            signed,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(
            message,
            certificate,
            signed,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
