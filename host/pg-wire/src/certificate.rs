//! What TLS needs of a server's certificate when nothing vouches for it. rustls reads only version 3.

use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::{CertificateError, DigitallySignedStruct};
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};
use x509_cert::Certificate;
use x509_cert::der::Decode;

/// That the server holds the key of its certificate.
pub fn check_signature(
    message: &[u8],
    certificate: &[u8],
    signed: &DigitallySignedStruct,
    algorithms: &WebPkiSupportedAlgorithms,
) -> Result<(), CertificateError> {
    let certificate =
        Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    let key = certificate.tbs_certificate.subject_public_key_info.subject_public_key;
    let of_scheme = algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
    of_scheme
        .flat_map(|(_, algorithms)| *algorithms)
        .find_map(|algorithm| {
            algorithm.verify_signature(key.raw_bytes(), message, signed.signature()).ok()
        })
        .ok_or(CertificateError::BadSignature)
}

/// The `tls-server-end-point` of RFC 5929: the certificate under the hash of its own signature, and at least SHA-256.
pub fn hash(certificate: &[u8]) -> Option<Vec<u8>> {
    let algorithm = Certificate::from_der(certificate).ok()?.signature_algorithm.oid.to_string();
    let (rsa, ecdsa) = ("1.2.840.113549.1.1.", "1.2.840.10045.4.");
    Some(match (algorithm.strip_prefix(rsa), algorithm.strip_prefix(ecdsa)) {
        (Some("4" | "5" | "11"), _) | (_, Some("1" | "3.2")) => {
            Sha256::digest(certificate).to_vec()
        }
        (Some("14"), _) | (_, Some("3.1")) => Sha224::digest(certificate).to_vec(),
        (Some("12"), _) | (_, Some("3.3")) => Sha384::digest(certificate).to_vec(),
        (Some("13"), _) | (_, Some("3.4")) => Sha512::digest(certificate).to_vec(),
        _ => return None,
    })
}
