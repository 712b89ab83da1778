//! TLS to the server, as `sslmode` asks for it.

use crate::address::SslMode;
use crate::certificate::check_signature;
use crate::stream::Socket;
use crate::{Address, Error};
use attestor_common::{lock, tls};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConnection, DigitallySignedStruct, RootCertStore, SignatureScheme};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

/// The session is never locked while the socket is waited on.
#[derive(Clone)]
pub struct Tls {
    pub session: Arc<Mutex<ClientConnection>>,
    pub socket: Socket,
    pub undecrypted: Vec<u8>,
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

pub fn tls_session(host: &str, address: &Address) -> Result<ClientConnection, Error> {
    let failed = |error: &dyn std::fmt::Display| {
        Error::Protocol(format!("TLS could not be set up: {error}"))
    };
    let in_file = |file: &PathBuf| {
        let unusable =
            |error: &dyn std::fmt::Display| failed(&format!("{}: {error}", file.display()));
        let pem = std::fs::read(file).map_err(|error| unusable(&error))?;
        tls::roots(Some(&pem)).map_err(|error| unusable(&error))
    };
    let roots = match &address.root_certificate {
        None if address.ssl_mode >= SslMode::VerifyCa => Some(tls::roots(None).unwrap_or_default()),
        file => file.as_ref().map(in_file).transpose()?,
    };
    let (roots, provider) = (roots.map(tls::root_store), tls::provider());
    let verifier = Verifier {
        roots,
        checks_name: address.ssl_mode == SslMode::VerifyFull,
        provider: Arc::clone(&provider),
    };
    let own = address.client_certificate.as_ref().map(|files| own_certificate(files, &provider));
    let own = own.transpose().map_err(|error| failed(&error))?;
    let builder = tls::client().map_err(|error| failed(&error))?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let config = match own {
        Some(own) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own))),
        None => builder.with_no_client_auth(),
    };
    let name = ServerName::try_from(host.to_owned()).map_err(|error| failed(&error))?;
    ClientConnection::new(config.into(), name).map_err(|error| failed(&error))
}

/// The certificate is not parsed, so it may be of version 1, as the recipe in Postgres's manual makes it.
fn own_certificate(
    [certificate, key]: &[PathBuf; 2],
    provider: &CryptoProvider,
) -> Result<CertifiedKey, String> {
    let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
    let chain = chain.map_err(|error| format!("{}: {error}", certificate.display()))?;
    let unusable = |error: &dyn std::fmt::Display| {
        format!("{} must hold a private key in PEM with no passphrase: {error}", key.display())
    };
    let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unusable(&error))?;
    let key = provider.key_provider.load_private_key(key).map_err(|error| unusable(&error))?;
    Ok(CertifiedKey::new(chain, key))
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
        let algorithms = &self.provider.signature_verification_algorithms;
        if self.roots.is_some() {
            return verify_tls12_signature(message, certificate, signed, algorithms);
        }
        check_signature(message, certificate, signed, algorithms)?;
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        if self.roots.is_some() {
            return verify_tls13_signature(message, certificate, signed, algorithms);
        }
        check_signature(message, certificate, signed, algorithms)?;
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
