//! What is done to the log itself, and sealed in it: pruning evidence, and changing the key.

use super::Store;
use crate::time::{self, Day};
use crate::{Config, Error, ErrorKind};
use attestor_common::lock;
use attestor_ledger::KeySource;
use attestor_sandbox::api::{Happening, Pruning, Rotation};
use std::sync::Arc;

#[derive(Clone, Debug, serde::Serialize)]
pub struct Pruned {
    /// The index of the leaf that records it.
    pub deed: u64,
    /// How many deeds lost their evidence.
    pub erased: u64,
    /// False if the old pages are still on disk: another process was reading, or the ledger is in Postgres.
    pub vacuumed: bool,
}

impl Store {
    /// Erases the evidence of the deeds that were sealed before a date or a time, except those of pending actions.
    pub fn prune(&self, before: &str) -> Result<Pruned, Error> {
        let before = time::parse(before, Day::Start)?.min(time::now());
        let (deed, erased) = self.commit(|sealer| {
            let erased = sealer.writer.erase_evidence(&before)?;
            Ok((sealer.push_event(Happening::Prune(Pruning { before, erased }))?, erased))
        })?;
        Ok(Pruned {
            deed,
            erased,
            vacuumed: self.connected(&self.writer, |ledger| Ok(ledger.vacuum()?))?,
        })
    }

    /// Hands the log over to a new key, and returns its public line. Where the key comes from a variable,
    /// `variable` names the one that holds the new key.
    pub fn rotate_key(&self, config: &Config, variable: Option<&str>) -> Result<String, Error> {
        let refuse = |why: &str| Error::invalid(why);
        let (old, source) = (self.read(|view| self.signer(view))?, config.key_source()?);
        let new = match (&source, variable) {
            (KeySource::Folder(_), None) => old.successor(&source)?,
            (KeySource::Text(_), Some(name)) => {
                old.successor(&KeySource::Text(config.variables.get(name).ok_or_else(|| {
                    refuse(&format!("the environment variable {name} is not set"))
                })?))?
            }
            (KeySource::Text(_), None) => {
                return Err(refuse(
                    "the key comes from `[ledger] key_env`; put the new one in another variable, and name that with --new-key-env",
                ));
            }
            (KeySource::Folder(_), Some(_)) => {
                return Err(refuse("--new-key-env is for a ledger with `[ledger] key_env`"));
            }
        };
        if new.verifier_key() == old.verifier_key() {
            return Err(refuse("the new key is the one that signs now"));
        }
        self.commit(|sealer| {
            if sealer.writer.verifier_key()? != old.verifier_key() {
                return Err(Error::new(
                    ErrorKind::Conflict,
                    "another process has just changed the key",
                ));
            }
            let handover =
                old.sign(&self.core.handover(sealer.writer.next_index(), &new.verifier_key())?);
            sealer.push_event(Happening::Rotation(Rotation {
                old: old.verifier_key(),
                new: new.verifier_key(),
                handover,
            }))?;
            Ok(sealer.writer.hand_over(&new)?)
        })?;
        *lock(&self.signer) = Arc::new(new);
        Arc::unwrap_or_clone(old).retire(&source)?;
        Ok(self.known_signer().verifier_key())
    }
}
