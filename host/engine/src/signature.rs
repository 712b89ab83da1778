//! An author's signature on a component. A stored format.
//!
//! It is a custom section at the end of the file, so it travels with the component however that is copied.

use crate::{Error, files, user_folders};
use attestor_capabilities::Variables;
use attestor_sandbox::sha256_hex;
use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};
use std::fmt;
use std::path::PathBuf;

/// The section's id and size, and its name with that name's length. The key and the signature follow.
const HEADER: &[u8; 23] = b"\x00\x75\x14attestor-signature-1";
const PREFIX: &str = "ed25519:";

/// An author's public key.
#[derive(Clone, Copy, PartialEq)]
pub struct Signer(VerifyingKey);

impl Signer {
    pub fn parse(text: &str) -> Result<Self, String> {
        let bytes = text.trim().strip_prefix(PREFIX).and_then(|it| hex::decode(it).ok());
        let key = bytes.and_then(|it| VerifyingKey::try_from(it.as_slice()).ok());
        key.map(Self).ok_or_else(|| format!("a signer is `{PREFIX}` and 64 hexadecimal digits, as `attestor plugin sign` prints it"))
    }

    /// `None` if the component is not signed.
    pub fn of(component: &[u8]) -> Result<Option<Self>, String> {
        let Some((signed, key, signature)) = split(component) else { return Ok(None) };
        let is_right = |key: &VerifyingKey| {
            key.verify_strict(&message(signed), &Signature::from_bytes(signature)).is_ok()
        };
        let key = VerifyingKey::from_bytes(key).ok().filter(is_right);
        Ok(Some(Self(
            key.ok_or("its signature does not hold: it was altered after it was signed")?,
        )))
    }

    /// Fails unless this key signed the component.
    pub fn require(&self, component: &[u8]) -> Result<(), String> {
        match Self::of(component)? {
            Some(found) if found == *self => Ok(()),
            Some(found) => {
                Err(format!("it has the wrong signer: {found} signed it, and {self} is pinned"))
            }
            None => Err(format!("it is not signed, and the signer {self} is pinned")),
        }
    }
}

impl fmt::Display for Signer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{}", hex::encode(self.0))
    }
}

pub struct AuthorKey(SigningKey);

impl AuthorKey {
    pub fn file() -> Result<PathBuf, Error> {
        let homeless =
            || Error::config("there is no home folder to keep the key in; give --key-env");
        Ok(user_folders::keys().ok_or_else(homeless)?.join("author.key"))
    }

    /// From that variable, or else from the user's file, which is made on first use.
    pub fn load(variable: Option<&str>) -> Result<Self, Error> {
        let text = match variable {
            Some(name) => {
                Variables::default().require(name, "").map_err(|it| Error::config(it.message))?
            }
            None => files::kept_secret(&Self::file()?)?,
        };
        let seed = hex::decode(text).ok().and_then(|bytes| bytes.try_into().ok());
        let seed = seed.ok_or_else(|| Error::config("an author's key is 64 hexadecimal digits"))?;
        Ok(Self(SigningKey::from_bytes(&seed)))
    }

    pub fn signer(&self) -> Signer {
        Signer(self.0.verifying_key())
    }

    /// The component with this signature in place of any that it had.
    pub fn sign(&self, component: &[u8]) -> Vec<u8> {
        let bare = split(component).map_or(component, |(signed, ..)| signed);
        [bare, HEADER, self.0.verifying_key().as_bytes(), &self.0.sign(&message(bare)).to_bytes()]
            .concat()
    }
}

fn split(component: &[u8]) -> Option<(&[u8], &[u8; 32], &[u8; 64])> {
    let (rest, signature) = component.split_last_chunk()?;
    let (rest, key) = rest.split_last_chunk()?;
    Some((rest.strip_suffix(HEADER)?, key, signature))
}

fn message(signed: &[u8]) -> Vec<u8> {
    format!("attestor component v1\n{}\n", sha256_hex(signed)).into_bytes()
}
