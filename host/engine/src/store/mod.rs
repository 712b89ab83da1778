//! The ledger as threads share it: its connections, its key, sealing and leases.

mod group_commit;
mod leases;
mod sealer;
mod stops;
mod upkeep;

pub(crate) use leases::ATTEMPTED_BEFORE;
pub use leases::Lease;
pub use sealer::{Draft, Sealer};
pub use upkeep::Pruned;

use crate::{Config, Error, time};
use attestor_common::{Semaphore, lock};
use attestor_ledger::{KeySource, Ledger, Place, Signer, View};
use attestor_sandbox::Core;
use std::sync::{Arc, Mutex, OnceLock};

const MAX_READERS: usize = 8;

/// Neither `read` nor `commit` may be called within one of them.
pub struct Store {
    pub core: Arc<Core>,
    place: Place,
    key_source: KeySource,
    revision: Option<String>,
    signer: Mutex<Arc<Signer>>,
    idle: Mutex<Vec<Ledger>>,
    readers: Semaphore,
    /// Apart from the readers, so that sealing and leases always get a connection.
    writer: Semaphore,
    queue: Mutex<group_commit::Queue>,
    leases: Mutex<leases::Leases>,
    /// Called once a commit has queued or completed an alert.
    pub(crate) on_alert: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

impl Store {
    pub(crate) fn open(config: &Config, core: Arc<Core>) -> Result<Arc<Self>, Error> {
        let (place, key_source) = (config.ledger_place()?, config.key_source()?);
        let (ledger, signer) = Ledger::open_to_append(&place, &key_source)?;
        Ok(Arc::new(Self {
            core,
            place,
            key_source,
            revision: config.revision(),
            signer: Mutex::new(Arc::new(signer)),
            idle: Mutex::new(vec![ledger]),
            readers: Semaphore::new(MAX_READERS),
            writer: Semaphore::new(1),
            queue: Mutex::default(),
            leases: Mutex::default(),
            on_alert: OnceLock::new(),
        }))
    }

    pub fn read<T>(&self, read: impl FnOnce(&View) -> Result<T, Error>) -> Result<T, Error> {
        self.connected(&self.readers, |ledger| ledger.read(read))
    }

    /// Commits all that `write` does under one checkpoint.
    pub fn commit<T>(
        &self,
        write: impl FnOnce(&mut Sealer) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (written, has_alert) = self.connected(&self.writer, |ledger| {
            ledger.append(
                |view| self.signer(view),
                |writer| {
                    let mut sealer = Sealer {
                        writer,
                        store: self,
                        time: time::now(),
                        kept: Vec::new(),
                        has_alert: false,
                    };
                    Ok((write(&mut sealer)?, sealer.has_alert))
                },
            )
        })?;
        self.on_alert.get().filter(|_| has_alert).into_iter().for_each(|tell| tell());
        Ok(written)
    }

    /// Takes up the new key if another process has rotated it.
    pub fn signer(&self, view: &View) -> Result<Arc<Signer>, Error> {
        let (named, mut signer) = (view.verifier_key()?, lock(&self.signer));
        if named != signer.verifier_key() {
            *signer = Arc::new(Signer::load(&self.key_source, &named)?);
        }
        Ok(Arc::clone(&signer))
    }

    /// The public key, once its private half has been found.
    pub fn key(&self, view: &View) -> Result<String, Error> {
        Ok(self.signer(view)?.verifier_key())
    }

    pub fn known_signer(&self) -> Arc<Signer> {
        Arc::clone(&lock(&self.signer))
    }

    /// They are opened again as they are needed.
    pub fn close_idle_connections(&self) {
        lock(&self.idle).clear();
    }

    fn connected<T>(
        &self,
        limit: &Semaphore,
        work: impl FnOnce(&mut Ledger) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (_permit, idle) = (limit.acquire(1), lock(&self.idle).pop());
        let gone = || Error::storage("the ledger is no longer there");
        let mut ledger = idle.map_or_else(|| Ledger::open(&self.place)?.ok_or_else(gone), Ok)?;
        let result = work(&mut ledger);
        if !attestor_ledger::fork::is_paused() {
            lock(&self.idle).push(ledger);
        }
        result
    }
}
