//! C2SP tlog-proofs: an index, an audit path and a checkpoint in one text.

use crate::api::{Checkpoint, Rejection};
use crate::{merkle, note};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

pub fn verify(proof: &str, leaf: &str, key: Option<&str>) -> Result<Checkpoint, Rejection> {
    let (index, path, note) =
        parse(proof).ok_or_else(|| Rejection::malformed("not a C2SP tlog-proof"))?;
    let checkpoint = note::open_checkpoint(note, key)?;
    let leaf_hash = merkle::leaf_hash(leaf.as_bytes());
    if !merkle::verify_inclusion(index, checkpoint.size, &leaf_hash, &path, &checkpoint.root) {
        return Err(Rejection::altered(format!("deed {index} is not the one that was signed")));
    }
    Ok(checkpoint)
}

fn parse(proof: &str) -> Option<(u64, Vec<Vec<u8>>, &str)> {
    let (head, note) = proof.strip_prefix("c2sp.org/tlog-proof@v1\n")?.split_once("\n\n")?;
    let mut lines = head.split('\n').peekable();
    lines.next_if(|line| line.starts_with("extra "));
    let index = note::parse_decimal(lines.next()?.strip_prefix("index ")?)?;
    let path = lines.map(|line| BASE64.decode(line).ok()).collect::<Option<_>>()?;
    Some((index, path, note))
}
