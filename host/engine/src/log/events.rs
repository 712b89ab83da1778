//! The leaves that are no deeds: prunes and new keys.

use crate::Error;
use attestor_ledger::View;
use attestor_sandbox::Core;
use attestor_sandbox::api::{Deed, Event, Happening};

/// The log's events, each shown to be under its checkpoint.
pub(super) struct Events(Vec<Event>);

impl Events {
    pub fn of(view: &View, core: &Core) -> Result<Self, Error> {
        let read = |index| {
            let leaf = view.leaf(index)?.unwrap_or_default();
            core.verify_proof(&view.proof(index)?, &leaf, Some(&view.verifier_key()?))??;
            match core.decode_event(&leaf)? {
                Err(_) if core.decode(&leaf)?.is_ok() => {
                    Err(Error::altered(format!("the ledger files deed {index} under no action")))
                }
                event => event.map_err(|why| Error::unreadable_leaf(index, &why)),
            }
        };
        Ok(Self(view.events()?.into_iter().map(read).collect::<Result<_, _>>()?))
    }

    pub fn is_event(&self, index: u64) -> bool {
        self.0.iter().any(|event| event.index == index)
    }

    pub fn rotations(&self) -> impl Iterator<Item = u64> {
        self.0
            .iter()
            .filter(|event| matches!(event.what, Happening::Rotation(_)))
            .map(|event| event.index)
    }

    pub fn has_pruned(&self, deed: &Deed) -> bool {
        self.0.iter().any(|event| matches!(&event.what, Happening::Prune(it) if deed.index < event.index && deed.time < it.before))
    }
}
