//! Builds an RFC 6962 tree and its proofs from the stored roots of complete subtrees.
//!
//! The root of every subtree that a leaf completes is stored, so any node is one
//! look-up away, and an append or a proof takes a number of them that grows with the logarithm.

use crate::Error;
use sha2::{Digest, Sha256};

pub(crate) type Hash = [u8; 32];

pub(crate) trait Subtrees {
    /// The root of the `2^height` leaves that end with the one at `last`.
    fn subtree(&self, last: u64, height: u32) -> Result<Hash, Error>;
}

fn node_hash(left: &Hash, right: &Hash) -> Hash {
    Sha256::new().chain_update([1]).chain_update(left).chain_update(right).finalize().into()
}

/// The right edge of a tree: all that is needed to append to it.
pub(crate) struct Frontier {
    pub size: u64,
    /// Largest subtree first.
    peaks: Vec<Hash>,
}

impl Frontier {
    pub fn load(store: &impl Subtrees, size: u64) -> Result<Self, Error> {
        Ok(Self { size, peaks: peaks(store, 0, size)? })
    }

    /// Returns the roots that the leaf completes, from its own hash upwards.
    pub fn push(&mut self, leaf: &[u8]) -> Vec<Hash> {
        let mut top: Hash = Sha256::new().chain_update([0]).chain_update(leaf).finalize().into();
        let mut completed = vec![top];
        let kept = self.peaks.len() - self.size.trailing_ones() as usize;
        for left in self.peaks.drain(kept..).rev() {
            top = node_hash(&left, &top);
            completed.push(top);
        }
        self.peaks.push(top);
        self.size += 1;
        completed
    }

    pub fn root(&self) -> Hash {
        fold(&self.peaks)
    }
}

/// RFC 6962's PATH: the audit path of leaf `index` in a tree of `size`.
pub(crate) fn inclusion_proof(
    store: &impl Subtrees,
    index: u64,
    size: u64,
) -> Result<Vec<Hash>, Error> {
    let mut path = Vec::new();
    let (mut start, mut end) = (0, size);
    while end - start > 1 {
        let middle = start + (1 << (end - start - 1).ilog2());
        if index < middle {
            path.push(fold(&peaks(store, middle, end)?));
            end = middle;
        } else {
            path.push(fold(&peaks(store, start, middle)?));
            start = middle;
        }
    }
    path.reverse();
    Ok(path)
}

/// RFC 6962's PROOF: that the tree of `old` leaves is the start of the tree of `new`.
pub(crate) fn consistency_proof(
    store: &impl Subtrees,
    old: u64,
    new: u64,
) -> Result<Vec<Hash>, Error> {
    let mut path = Vec::new();
    let (mut start, mut end) = (0, new);
    while 0 < old && old < end {
        let middle = start + (1 << (end - start - 1).ilog2());
        if old <= middle {
            path.push(fold(&peaks(store, middle, end)?));
            end = middle;
        } else {
            path.push(fold(&peaks(store, start, middle)?));
            start = middle;
        }
    }
    // From the very start, it would be the old root, which the verifier has.
    if start > 0 {
        path.push(fold(&peaks(store, start, end)?));
    }
    path.reverse();
    Ok(path)
}

/// The complete subtrees that make up `start..end`, where `start` is a multiple of the largest.
fn peaks(store: &impl Subtrees, mut start: u64, end: u64) -> Result<Vec<Hash>, Error> {
    let mut peaks = Vec::new();
    while start < end {
        let height = (end - start).ilog2();
        start += 1 << height;
        peaks.push(store.subtree(start - 1, height)?);
    }
    Ok(peaks)
}

fn fold(peaks: &[Hash]) -> Hash {
    let root = peaks.iter().rev().copied().reduce(|right, left| node_hash(&left, &right));
    root.unwrap_or_else(|| Sha256::digest([]).into())
}
