//! Puts attempts on record, and renews their leases for as long as this process works on them.

use super::Store;
use crate::Error;
use crate::evaluation::Evaluation;
use crate::time::ms_after;
use attestor_common::lock;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

pub(crate) const ATTEMPTED_BEFORE: &str =
    "has been attempted before; give each try an id of its own";

const RENEWAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Leases {
    ids: BTreeSet<String>,
    has_thread: bool,
}

/// It is renewed until this is dropped.
pub struct Lease(Arc<Store>, String);

impl Lease {
    pub const LENGTH: Duration = Duration::from_secs(30);

    pub fn keep(store: &Arc<Store>, id: &str) -> Self {
        let mut leases = lock(&store.leases);
        leases.ids.insert(id.to_owned());
        if !std::mem::replace(&mut leases.has_thread, true) {
            let store = Arc::downgrade(store);
            std::thread::spawn(move || {
                loop {
                    std::thread::sleep(RENEWAL);
                    let Some(store) = store.upgrade() else { break };
                    let ids = Vec::from_iter(lock(&store.leases).ids.clone());
                    // If this fails an attempt lapses, and its report then comes as an amendment.
                    (!ids.is_empty()).then(|| store.renew(&ids, Self::LENGTH));
                }
            });
        }
        Self(Arc::clone(store), id.to_owned())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        lock(&self.0.leases).ids.remove(&self.1);
    }
}

impl Store {
    pub(crate) fn begin_attempt(
        &self,
        attempt: &Evaluation,
        lease_until: i64,
    ) -> Result<(), Error> {
        let (id, evidence) = (attempt.action.id(), attempt.evidence.to_json()?);
        let touch = attempt.interpretation().and_then(|meant| attempt.foreseen_touch(&meant));
        let begun = self.commit(|sealer| {
            sealer.keep(attempt.guests.wasm())?;
            Ok(sealer.writer.begin_attempt(id, &evidence, lease_until, touch.as_ref())?)
        })?;
        if begun { Ok(()) } else { Err(Error::conflict(id, ATTEMPTED_BEFORE)) }
    }

    pub(crate) fn revise_attempt(&self, attempt: &Evaluation) -> Result<(), Error> {
        let evidence = attempt.evidence.to_json()?;
        self.commit(|sealer| {
            sealer.keep(attempt.guests.wasm())?;
            Ok(sealer.writer.revise_attempt(attempt.action.id(), &evidence)?)
        })
    }

    /// False if one of them has been sealed.
    pub fn renew(&self, ids: &[String], lease: Duration) -> Result<bool, Error> {
        self.commit(|sealer| {
            ids.iter().try_fold(true, |all, id| {
                Ok(sealer.writer.renew_attempt(id, ms_after(lease))? && all)
            })
        })
    }
}
