//! The signing key, in the text forms of C2SP signed notes.

use crate::Error;
use crate::tree::Hash;
use attestor_common::text::read_text;
use attestor_common::{create_private_folder, lock, random_bytes};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ed25519_dalek::{Signer as _, SigningKey};
use sha2::{Digest, Sha256};
use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

const ED25519: u8 = 1;
const PRIVATE_PREFIX: &str = "PRIVATE+KEY+";

/// Where the private key is.
pub enum KeySource {
    /// A folder with one file for each ledger. A new ledger gets a new key there.
    Folder(PathBuf),
    /// The key itself.
    Text(String),
}

#[derive(Clone)]
pub struct Signer {
    origin: String,
    key: SigningKey,
    key_id: [u8; 4],
    /// Each commit asks for the checkpoint that the one before it made.
    last_checkpoint: Arc<Mutex<Option<(u64, Hash, String)>>>,
}

impl Signer {
    /// The signer of a new ledger. Its origin is new too, so that two logs never look like a fork.
    pub(crate) fn create(source: &KeySource) -> Result<Self, Error> {
        Self::create_for(
            format!("attestor/{}", hex::encode(random_bytes::<8>().map_err(Error::Random)?)),
            source,
        )
    }

    /// The next signer of the same log.
    pub fn successor(&self, source: &KeySource) -> Result<Self, Error> {
        Self::create_for(self.origin.clone(), source)
    }

    /// Erases a key that has been handed over, if it is in a file.
    pub fn retire(self, source: &KeySource) -> Result<(), Error> {
        let KeySource::Folder(folder) = source else {
            return Ok(());
        };
        let file = key_file(folder, &self.verifier_key());
        fs::remove_file(&file).map_err(Error::at(&file))
    }

    fn create_for(origin: String, source: &KeySource) -> Result<Self, Error> {
        match source {
            KeySource::Text(text) => Ok(Self::new(origin, parse_seed(text)?)),
            KeySource::Folder(folder) => {
                let signer = Self::new(origin, random_bytes().map_err(Error::Random)?);
                let file = key_file(folder, &signer.verifier_key());
                signer.save(folder, &file).map_err(Error::at(&file))?;
                Ok(signer)
            }
        }
    }

    /// The signer of the ledger whose public key is `verifier_key`.
    pub fn load(source: &KeySource, verifier_key: &str) -> Result<Self, Error> {
        let origin = verifier_key.split('+').next().unwrap_or_default();
        let seed = match source {
            KeySource::Text(text) => parse_seed(text)?,
            KeySource::Folder(folder) => {
                let file = key_file(folder, verifier_key);
                parse_seed(&read_private(&file)?).map_err(|_| Error::KeyDamaged(file))?
            }
        };
        let signer = Self::new(origin.to_owned(), seed);
        if signer.verifier_key() != verifier_key {
            return Err(Error::WrongKey(verifier_key.to_owned()));
        }
        Ok(signer)
    }

    fn new(origin: String, seed: [u8; 32]) -> Self {
        let key = SigningKey::from_bytes(&seed);
        let named = Sha256::new().chain_update(&origin).chain_update([b'\n', ED25519]);
        let [a, b, c, d, ..]: Hash = named.chain_update(key.verifying_key()).finalize().into();
        Self { origin, key, key_id: [a, b, c, d], last_checkpoint: Arc::default() }
    }

    /// The public key, on one line.
    pub fn verifier_key(&self) -> String {
        self.encode(self.key.verifying_key().as_bytes())
    }

    /// The part of its file that is private, so that it can be taken out of texts.
    pub fn secret_text(&self) -> String {
        BASE64.encode([[ED25519].as_slice(), self.key.as_bytes()].concat())
    }

    /// The signed checkpoint. Ed25519 is deterministic, so the same tree gives the same text.
    pub(crate) fn checkpoint(&self, size: u64, root: &Hash) -> String {
        let mut last = lock(&self.last_checkpoint);
        last.take_if(|it| (it.0, it.1) != (size, *root));
        let sign = || self.sign(&format!("{}\n{size}\n{}\n", self.origin, BASE64.encode(root)));
        last.get_or_insert_with(|| (size, *root, sign())).2.clone()
    }

    pub(crate) fn vouch_for_attempt(&self, action_id: &str, evidence: &str) -> String {
        let [id, evidence] = [action_id, evidence].map(|it| BASE64.encode(Sha256::digest(it)));
        BASE64.encode(
            self.key.sign(format!("attestor attempt v1\n{id}\n{evidence}\n").as_bytes()).to_bytes(),
        )
    }

    /// A digest that only the key's holder can make, so that it confirms no guess at `bytes`.
    pub fn keyed_digest(&self, bytes: &[u8]) -> String {
        let text = format!("attestor digest v1\n{}\n", BASE64.encode(Sha256::digest(bytes)));
        hex::encode(Sha256::digest(self.key.sign(text.as_bytes()).to_bytes()))
    }

    /// A signed note of `text`, which ends in a line break.
    pub fn sign(&self, text: &str) -> String {
        let signature =
            [self.key_id.as_slice(), &self.key.sign(text.as_bytes()).to_bytes()].concat();
        format!("{text}\n\u{2014} {} {}\n", self.origin, BASE64.encode(signature))
    }

    fn encode(&self, key: &[u8; 32]) -> String {
        let typed = [[ED25519].as_slice(), key].concat();
        format!("{}+{}+{}", self.origin, hex::encode(self.key_id), BASE64.encode(typed))
    }

    /// Durable before it returns: a ledger must never name a key that a crash could lose.
    fn save(&self, folder: &Path, file: &Path) -> std::io::Result<()> {
        create_private_folder(folder)?;
        let mut file = fs::File::options().write(true).create_new(true).mode(0o600).open(file)?;
        writeln!(file, "{PRIVATE_PREFIX}{}", self.encode(self.key.as_bytes()))?;
        file.sync_all()?;
        fs::File::open(folder)?.sync_all()
    }
}

/// By origin and key id. Those come out of the ledger, so they must not be able to name a file elsewhere.
fn key_file(folder: &Path, verifier_key: &str) -> PathBuf {
    let name = verifier_key.split('+').take(2).collect::<Vec<_>>().join("-");
    folder.join(format!("{}.key", name.replace(|c: char| !c.is_ascii_alphanumeric(), "-")))
}

fn read_private(file: &Path) -> Result<String, Error> {
    let bytes = fs::read(file).map_err(|error| match error.kind() {
        ErrorKind::NotFound => Error::KeyLost(file.to_owned()),
        _ => Error::at(file)(error),
    })?;
    if fs::metadata(file).map_err(Error::at(file))?.mode() & 0o077 != 0 {
        return Err(Error::KeyExposed(file.to_owned()));
    }
    read_text(bytes.as_slice(), 1 << 20).map_err(|_| Error::KeyDamaged(file.to_owned()))
}

fn parse_seed(text: &str) -> Result<[u8; 32], Error> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let bytes = match text.strip_prefix(PRIVATE_PREFIX) {
        Some(named) => {
            let typed = named.splitn(3, '+').nth(2).and_then(|encoded| BASE64.decode(encoded).ok());
            typed.and_then(|typed| Some(typed.strip_prefix(&[ED25519])?.to_vec()))
        }
        None => hex::decode(text).ok().or_else(|| BASE64.decode(text).ok()),
    };
    bytes.and_then(|bytes| bytes.try_into().ok()).ok_or(Error::KeyMalformed)
}
