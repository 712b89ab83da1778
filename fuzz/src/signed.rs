//! Whatever the input, only what the key did sign is accepted.

use attestor_core::api::Checkpoint;
use attestor_core::export::{ExportVerifier, hash_lines};
use attestor_core::{deed, event, note, proof};
use std::sync::LazyLock;

const KEY: &str = include_str!("../seeds/key").trim_ascii_end();
const CHECKPOINT: &str = include_str!("../seeds/notes/checkpoint");
const LEAVES: &str = include_str!("../seeds/proofs/export");

static SIGNED: LazyLock<Option<Checkpoint>> =
    LazyLock::new(|| note::open_checkpoint(CHECKPOINT, Some(KEY)).ok());

fn assert_is_signed(found: &Checkpoint) {
    let said = |it: &Checkpoint| (it.origin.clone(), it.size, it.root.clone());
    assert_eq!(Some(said(found)), SIGNED.as_ref().map(said));
}

pub fn notes(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let opened = [(&*text, KEY), (CHECKPOINT, &text)]
        .map(|(note, key)| note::open_checkpoint(note, Some(key)));
    opened.iter().flatten().for_each(assert_is_signed);
    assert!(opened.iter().any(Result::is_ok) || (text != CHECKPOINT && text != KEY));
    assert!(!note::open_checkpoint(&text, None).is_ok_and(|it| it.signature_checked));
}

/// The input is taken as a proof of each leaf, and as the lines of an export.
pub fn proofs(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let proven: Vec<_> =
        LEAVES.lines().filter_map(|it| proof::verify(&text, it, Some(KEY)).ok()).collect();
    proven.iter().for_each(assert_is_signed);
    assert!(proven.len() <= 1, "one proof holds for two leaves");

    let mut verifier = ExportVerifier::new(CHECKPOINT, None, None);
    input.chunks(input.len() % 97 + 1).for_each(|chunk| _ = verifier.feed(chunk));
    let is_the_log = text
        .split_terminator('\n')
        .map(|it| it.strip_suffix('\r').unwrap_or(it))
        .eq(LEAVES.lines());
    assert_eq!(verifier.finish().is_ok(), is_the_log);

    let mut hashed = ExportVerifier::new(CHECKPOINT, None, None);
    input
        .chunks(input.len() * 31 % 4093 + 1)
        .for_each(|it| _ = hashed.feed_hashed(it, &hash_lines(it)));
    assert_eq!(hashed.finish(), verifier.finish());
}

pub fn bundles(input: &[u8]) {
    for leaf in attestor_packages::leaves_of_bundle(input) {
        let as_deed = deed::decode(&leaf).and_then(deed::encode);
        let as_event = event::decode(&leaf).and_then(event::encode);
        assert!(as_deed.is_err() || as_event.is_err(), "a leaf is of two kinds");
        assert!(as_deed.iter().chain(&as_event).all(|it| *it == leaf), "a leaf has two spellings");
    }
}
