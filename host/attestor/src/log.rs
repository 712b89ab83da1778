use crate::{Config, Error, OpenAttempt, Record, Replayed, Trust, VerifiedLog};
use std::path::Path;

/// A ledger, opened to read. It needs no key, target or network.
pub struct Log(attestor_engine::Log);

impl Log {
    /// Opens the configuration's ledger, which must exist.
    pub fn open(config: &Config) -> Result<Self, Error> {
        attestor_engine::Log::open(&config.0).map(Self).map_err(Error)
    }

    /// An action's deeds, first to latest. `id` is the action's, or one deed's index, as `17` or `#17`.
    pub fn show(&mut self, id: &str) -> Result<Vec<Record>, Error> {
        self.0.show(id).map_err(Error)
    }

    /// An action that has no deed yet. Nothing vouches for this, since it is not in the signed log.
    pub fn open_attempt(&mut self, id: &str) -> Result<Option<OpenAttempt>, Error> {
        self.0.open_attempt(id).map_err(Error)
    }

    /// A C2SP tlog-proof of the last deed that [`show`](Self::show) gives.
    pub fn prove(&mut self, id: &str) -> Result<String, Error> {
        self.0.prove(id).map_err(Error)
    }

    /// Checks every deed against the checkpoint, and all evidence against its deed.
    pub fn verify(&mut self, trust: Trust) -> Result<VerifiedLog, Error> {
        self.0.verify(trust, |_| ()).map_err(Error)
    }

    /// Writes the log to `folder`. An earlier export there is replaced only once this one has verified.
    pub fn export(&mut self, folder: &Path) -> Result<VerifiedLog, Error> {
        self.0.export(folder).map_err(Error)
    }

    /// Replays the deeds that [`show`](Self::show) gives.
    pub fn replay(&mut self, id: &str) -> Result<Vec<Replayed>, Error> {
        self.0.replay(id).map_err(Error)
    }

    /// Verifies the log, and replays every deed. `each` gets them in order.
    pub fn replay_all(&mut self, each: impl FnMut(Replayed)) -> Result<(), Error> {
        self.0.replay_all(each).map_err(Error)
    }
}

/// Checks an export, with nothing but its folder.
pub fn verify_export(folder: &Path, trust: Trust) -> Result<VerifiedLog, Error> {
    attestor_engine::log::verify_export(folder, trust, |_, _| ()).map_err(Error)
}
