//! An engine's connection to the ledger, which its connector may also ask through.

use crate::Error;
use attestor_ledger::{Ledger, Signer, View, Writer};
use attestor_sandbox::lock;
use std::sync::{Arc, Mutex};

/// No guest that has capabilities may run within `read` or `append`.
#[derive(Clone)]
pub(super) struct SharedLedger(Arc<Mutex<Ledger>>);

impl SharedLedger {
    pub fn new(ledger: Ledger) -> Self {
        Self(Arc::new(Mutex::new(ledger)))
    }

    pub fn read<T, E: From<attestor_ledger::Error>>(
        &self,
        read: impl FnOnce(&View) -> Result<T, E>,
    ) -> Result<T, E> {
        lock(&self.0).read(read)
    }

    pub fn append<T>(
        &self,
        signer: &Signer,
        write: impl FnOnce(&mut Writer) -> Result<T, Error>,
    ) -> Result<T, Error> {
        lock(&self.0).append(signer, write)
    }

    pub fn vacuum(&self) -> Result<bool, Error> {
        Ok(lock(&self.0).vacuum()?)
    }
}
