//! Checks of RFC 6962 Merkle trees. They take only hashes and sizes; the ledger makes the proofs.

use sha2::{Digest, Sha256};

pub type Hash = [u8; 32];

pub fn leaf_hash(leaf: &[u8]) -> Hash {
    Sha256::new().chain_update([0]).chain_update(leaf).finalize().into()
}

fn node_hash(left: &Hash, right: &Hash) -> Hash {
    Sha256::new().chain_update([1]).chain_update(left).chain_update(right).finalize().into()
}

/// The Merkle Tree Hash of leaves that come one at a time.
#[derive(Default)]
pub(crate) struct Accumulator {
    size: u64,
    /// The roots of the complete subtrees so far, largest first.
    peaks: Vec<Hash>,
}

impl Accumulator {
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn push_hash(&mut self, leaf_hash: Hash) {
        let merged = self.peaks.len() - self.size.trailing_ones() as usize;
        let peak =
            self.peaks.drain(merged..).rfold(leaf_hash, |right, left| node_hash(&left, &right));
        self.peaks.push(peak);
        self.size += 1;
    }

    pub fn root(&self) -> Hash {
        let root = self.peaks.iter().rev().copied().reduce(|right, left| node_hash(&left, &right));
        root.unwrap_or_else(|| Sha256::digest([]).into())
    }
}

/// Checks a Merkle audit path.
pub fn verify_inclusion(
    index: u64,
    size: u64,
    leaf_hash: &[u8],
    proof: &[Vec<u8>],
    root: &[u8],
) -> bool {
    let (Ok(leaf_hash), Some(proof)) = (Hash::try_from(leaf_hash), hashes(proof)) else {
        return false;
    };
    index < size && root_over_leaf(index, size, leaf_hash, &proof).is_some_and(|it| it == root)
}

/// Checks a Merkle consistency proof. An empty tree proves nothing, so it is refused.
pub fn verify_consistency(
    old_size: u64,
    new_size: u64,
    old_root: &[u8],
    new_root: &[u8],
    proof: &[Vec<u8>],
) -> bool {
    if old_size == 0 || old_size > new_size {
        return false;
    }
    if old_size == new_size {
        return proof.is_empty() && old_root == new_root;
    }
    let (Ok(old_root), Some(proof)) = (Hash::try_from(old_root), hashes(proof)) else {
        return false;
    };
    both_roots(old_size, new_size, Some(old_root), &proof)
        .is_some_and(|(old, new)| old == old_root && new == new_root)
}

/// Undoes RFC 6962's PATH, whose last hash is always the sibling nearest the root.
fn root_over_leaf(index: u64, size: u64, leaf_hash: Hash, proof: &[Hash]) -> Option<Hash> {
    if size == 1 {
        return proof.is_empty().then_some(leaf_hash);
    }
    let (sibling, below) = proof.split_last()?;
    let left = left_size(size);
    Some(if index < left {
        node_hash(&root_over_leaf(index, left, leaf_hash, below)?, sibling)
    } else {
        node_hash(sibling, &root_over_leaf(index - left, size - left, leaf_hash, below)?)
    })
}

/// Undoes RFC 6962's SUBPROOF. `known` is the old root while the old tree lies whole in this one.
fn both_roots(old: u64, new: u64, known: Option<Hash>, proof: &[Hash]) -> Option<(Hash, Hash)> {
    if old == new {
        return match (known, proof) {
            (Some(root), []) | (None, &[root]) => Some((root, root)),
            _ => None,
        };
    }
    let (sibling, below) = proof.split_last()?;
    let left = left_size(new);
    if old <= left {
        let (old_root, new_root) = both_roots(old, left, known, below)?;
        Some((old_root, node_hash(&new_root, sibling)))
    } else {
        let (old_root, new_root) = both_roots(old - left, new - left, None, below)?;
        Some((node_hash(sibling, &old_root), node_hash(sibling, &new_root)))
    }
}

/// The largest power of two below `size`, which is at least 2.
fn left_size(size: u64) -> u64 {
    1 << (size - 1).ilog2()
}

fn hashes(proof: &[Vec<u8>]) -> Option<Vec<Hash>> {
    proof.iter().map(|hash| Hash::try_from(hash.as_slice()).ok()).collect()
}
