use crate::Error;
use crate::http::Transport;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Targets, the rules for their verbs, and where the ledger is.
#[derive(Clone)]
pub struct Config(pub(crate) attestor_engine::Config);

impl Config {
    /// Reads a file. State is kept beside it.
    pub fn load(file: &Path) -> Result<Self, Error> {
        attestor_engine::Config::load(file).map(Self).map_err(Error)
    }

    /// Reads `text` as if it were in `file`, which need not exist. State is kept beside that.
    pub fn parse(text: &str, file: &Path) -> Result<Self, Error> {
        attestor_engine::Config::parse(text, file).map(Self).map_err(Error)
    }

    /// Keeps the private key in `folder`, and not in the user's configuration folder.
    pub fn with_key_folder(self, folder: PathBuf) -> Self {
        Self(self.0.with_key_folder(folder))
    }

    /// Gives a `*_env` variable its value, in place of the environment's.
    pub fn with_variable(self, name: &str, value: &str) -> Self {
        Self(self.0.with_variable(name, value))
    }

    /// Has `transport` carry a target's requests, in place of Attestor's own client. The target then needs no `url`,
    /// and the transport adds any credential itself. It is still given only the requests that the target's grants allow.
    pub fn with_transport(
        self,
        target: &str,
        transport: impl Transport + 'static,
    ) -> Result<Self, Error> {
        self.0.with_transport(target, Arc::new(transport)).map(Self).map_err(Error)
    }
}
