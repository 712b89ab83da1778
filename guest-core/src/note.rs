//! C2SP checkpoints: signed notes that name a log, its size and its root.

use crate::api::{Checkpoint, Rejection};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ed25519_dalek::{Signature, VerifyingKey};
use sha2::{Digest, Sha256};

const ED25519: u8 = 1;

/// The format asks for room for 16. Each one from the trusted key costs a verification.
const MAX_SIGNATURES: usize = 100;

impl Rejection {
    pub(crate) fn malformed(message: impl Into<String>) -> Self {
        Self::new("malformed", message)
    }

    pub(crate) fn altered(message: impl Into<String>) -> Self {
        Self::new("altered", message)
    }

    pub(crate) fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into() }
    }
}

/// Parses and, given a key, verifies in one call, so that no caller can forget the second step.
pub fn open_checkpoint(note: &str, key: Option<&str>) -> Result<Checkpoint, Rejection> {
    let text = open(note, key, "checkpoint")?;
    let mut checkpoint = parse_body(text).ok_or_else(|| {
        Rejection::malformed("the checkpoint does not start with an origin, a size and a root")
    })?;
    if let Some(key) = key {
        if checkpoint.origin != Verifier::parse(key)?.name {
            let message =
                format!("the checkpoint is of the log {}, not of the key's", checkpoint.origin);
            return Err(Rejection::new("unknown_signer", message));
        }
        checkpoint.signature_checked = true;
    }
    Ok(checkpoint)
}

/// The text of a signed note. `what` names it in a rejection.
pub(crate) fn open<'a>(note: &'a str, key: Option<&str>, what: &str) -> Result<&'a str, Rejection> {
    let verifier = key.map(Verifier::parse).transpose()?;
    let not_a_note = || Rejection::malformed(format!("the {what} is not a signed note"));
    if note.bytes().any(|byte| byte < b' ' && byte != b'\n') {
        return Err(not_a_note());
    }
    let (text, signatures) = note.split_at(note.rfind("\n\n").ok_or_else(not_a_note)? + 1);
    let signatures = parse_signatures(signatures).ok_or_else(not_a_note)?;
    verifier.map_or(Ok(()), |it| it.verify(text, &signatures, what)).map(|()| text)
}

pub(crate) fn check_key(key: &str) -> Result<(), Rejection> {
    Verifier::parse(key).map(drop)
}

struct NoteSignature<'a> {
    name: &'a str,
    key_id: [u8; 4],
    bytes: Vec<u8>,
}

fn parse_signatures(block: &str) -> Option<Vec<NoteSignature<'_>>> {
    let parse = |line| {
        let (name, encoded) = str::strip_prefix(line, "\u{2014} ")?.split_once(' ')?;
        let decoded = BASE64.decode(encoded).ok()?;
        let (key_id, bytes) = decoded.split_first_chunk()?;
        Some(NoteSignature { name, key_id: *key_id, bytes: bytes.to_vec() })
    };
    let lines = block.strip_prefix('\n')?.strip_suffix('\n')?.split('\n');
    let signatures: Vec<_> = lines.take(MAX_SIGNATURES + 1).map(parse).collect::<Option<_>>()?;
    (signatures.len() <= MAX_SIGNATURES).then_some(signatures)
}

fn parse_body(text: &str) -> Option<Checkpoint> {
    let mut lines = text.lines();
    let origin = lines.next().filter(|origin| !origin.is_empty())?.to_owned();
    let size = parse_decimal(lines.next()?)?;
    let root = BASE64.decode(lines.next()?).ok().filter(|root| root.len() == 32)?;
    Some(Checkpoint { origin, size, root, signature_checked: false })
}

/// A decimal with no sign and no leading zero.
pub(crate) fn parse_decimal(text: &str) -> Option<u64> {
    text.parse().ok().filter(|number: &u64| number.to_string() == text)
}

struct Verifier<'a> {
    name: &'a str,
    key_id: [u8; 4],
    key: VerifyingKey,
}

impl<'a> Verifier<'a> {
    fn parse(text: &'a str) -> Result<Self, Rejection> {
        let parse = || {
            let (name, rest) = text.split_once('+')?;
            let (key_id, encoded) = rest.split_once('+')?;
            let typed_key = BASE64.decode(encoded).ok()?;
            let key = VerifyingKey::try_from(typed_key.strip_prefix(&[ED25519])?).ok()?;
            let digest =
                Sha256::new().chain_update(name).chain_update("\n").chain_update(&typed_key);
            let derived = *digest.finalize().first_chunk()?;
            let matches =
                key_id.len() == 8 && u32::from_str_radix(key_id, 16).ok()?.to_be_bytes() == derived;
            matches.then_some(Self { name, key_id: derived, key })
        };
        parse().ok_or_else(|| {
            Rejection::new("bad_key", "the key is not a verifier key such as `attestor key` prints")
        })
    }

    fn verify(
        &self,
        text: &str,
        signatures: &[NoteSignature],
        what: &str,
    ) -> Result<(), Rejection> {
        let ours: Vec<_> = signatures
            .iter()
            .filter(|it| it.name == self.name && it.key_id == self.key_id)
            .collect();
        if ours.is_empty() {
            return Err(Rejection::new(
                "unknown_signer",
                format!("the {what} was not signed by this key"),
            ));
        }
        let holds = |it: &&NoteSignature| {
            Signature::from_slice(&it.bytes)
                .is_ok_and(|it| self.key.verify_strict(text.as_bytes(), &it).is_ok())
        };
        if !ours.iter().all(holds) {
            return Err(Rejection::new(
                "bad_signature",
                format!("the {what}'s signature does not hold"),
            ));
        }
        Ok(())
    }
}
