//! Has the core verify an export, while other instances of it hash the lines ahead.

use super::{Core, Worker, bound};
use crate::Error;
use crate::api::{Checkpoint, Rejection};
use crate::bindings::{leaves, proofs};
use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, channel};

/// The verifier itself cannot keep up with more.
const MAX_THREADS: usize = 4;

/// Some bytes of the export, and the hashes of their lines.
type Hashed = (Vec<u8>, Vec<u8>);

impl Core {
    /// `fill` hands the export's bytes to its argument, for as long as that returns true.
    pub fn verify_export<E: From<Error>>(
        &self,
        note: &str,
        key: Option<&str>,
        since: Option<&str>,
        fill: impl FnOnce(&mut dyn FnMut(&[u8]) -> bool) -> Result<(), E>,
    ) -> Result<Result<Checkpoint, Rejection>, E> {
        let mut filled = Ok(());
        let result = self.call(|Worker { store, instance, proofs, leaves, .. }| {
            let proofs = bound(proofs, || {
                proofs::GuestIndices::new(&self.pre)?.load(&mut *store, instance)
            })?;
            let leaves = bound(leaves, || {
                leaves::GuestIndices::new(&self.pre)?.load(&mut *store, instance)
            })?;
            let verifier = proofs.export_verifier();
            let handle = verifier.call_constructor(&mut *store, note, key, since)?;
            let mut fed = Ok(true);
            filled = self.hash_ahead(fill, |(bytes, hashes)| {
                fed = leaves.call_feed_hashed(&mut *store, handle, &bytes, &hashes);
                matches!(fed, Ok(true))
            })?;
            fed?;
            let result = verifier.call_finish(&mut *store, handle)?;
            handle.resource_drop(store)?;
            Ok(result)
        });
        filled?;
        Ok(result?)
    }

    /// Gives `feed` all that comes from `fill`, in order, until it returns false. Returns what `fill` does.
    fn hash_ahead<T>(
        &self,
        fill: impl FnOnce(&mut dyn FnMut(&[u8]) -> bool) -> T,
        mut feed: impl FnMut(Hashed) -> bool,
    ) -> wasmtime::Result<T> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        let (mut waiting, mut goes_on) = (VecDeque::<Receiver<Hashed>>::new(), true);
        let mut feed_all_but = |waiting: &mut VecDeque<Receiver<Hashed>>, kept| {
            while goes_on
                && waiting.len() > kept
                && let Some(next) = waiting.pop_front()
            {
                goes_on = next.recv().is_ok_and(&mut feed);
            }
            goes_on
        };
        Ok(pool.in_place_scope(|scope| {
            let filled = fill(&mut |bytes| {
                let ((sender, hashed), bytes) = (channel(), bytes.to_vec());
                scope.spawn(move |_| {
                    // The verifier hashes for itself any line that it has no hash of.
                    let hashes = self.hash_lines(&bytes).unwrap_or_default();
                    sender.send((bytes, hashes)).ok();
                });
                waiting.push_back(hashed);
                feed_all_but(&mut waiting, 2 * threads)
            });
            feed_all_but(&mut waiting, 0);
            filled
        }))
    }

    fn hash_lines(&self, bytes: &[u8]) -> Result<Vec<u8>, Error> {
        self.call(|Worker { store, instance, leaves, .. }| {
            let load = || leaves::GuestIndices::new(&self.pre)?.load(&mut *store, instance);
            bound(leaves, load)?.call_hash_lines(store, bytes)
        })
    }
}
