//! What is inside a folder, as far as one look can read it.

use attestor_sdk::{Entry, Host};
use sha2::{Digest, Sha256};
use std::collections::VecDeque;

/// Both ends of a move stay well within the host's caps on exchanges.
const MAX_ENTRIES: usize = 64;
const ENOUGH_BYTES: usize = 4 << 20;

pub struct Tree {
    pub digest: String,
    pub is_whole: bool,
}

impl Tree {
    /// Reads level by level, so that two equal folders are cut off at the same entry.
    pub fn read(folder: &str, names: &[String], host: &mut dyn Host) -> Self {
        let below = |folder: &str, names: &[String]| {
            Vec::from_iter(names.iter().take(MAX_ENTRIES + 1).map(|it| format!("{folder}/{it}")))
        };
        let mut waiting = VecDeque::from(below(folder, names));
        let (mut digest, mut size, mut is_whole) = (Sha256::new(), 0, true);
        let mut add = |kind: &str, bytes: &[u8]| {
            digest.update(kind);
            digest.update(Sha256::digest(bytes));
        };
        add("folder", names.join("/").as_bytes());
        for _ in 0..MAX_ENTRIES {
            let Some(path) = waiting.pop_front_if(|_| size < ENOUGH_BYTES) else { break };
            match host.read(&path) {
                Ok(Some(Entry::File(bytes))) => {
                    size += bytes.len();
                    add("file", &bytes);
                }
                Ok(Some(Entry::Folder(names))) => {
                    waiting.extend(below(&path, &names));
                    add("folder", names.join("/").as_bytes());
                }
                // A link that leads out or nowhere, or a file that is too large.
                Ok(None) | Err(_) => {
                    is_whole = false;
                    add("unread", &[]);
                }
            }
        }
        Self { digest: hex::encode(digest.finalize()), is_whole: is_whole && waiting.is_empty() }
    }
}
