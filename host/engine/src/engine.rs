//! A few engines on one ledger, so that a slow read-back does not hold up other actions.

use super::access::Access;
use super::plugins::Plugins;
use super::shared_ledger::SharedLedger;
use crate::components::Components;
use crate::{Attestor, Config, Error};
use attestor_ledger::{Ledger, Signer};
use attestor_sandbox::lock;
use std::sync::{Condvar, Mutex, PoisonError};

/// All that engines can share. Each has its own connection to the ledger.
#[derive(Clone)]
pub(super) struct Parts {
    pub config: Config,
    components: Components,
    plugins: Plugins,
    pub access: Access,
}

impl Parts {
    /// The first engine. With a `target`, it has only the components that this one's actions need.
    pub fn open(config: Config, target: Option<&str>) -> Result<Attestor, Error> {
        let mut components = Components::new()?;
        let plugins = Plugins::load(&config, &mut components, target)?;
        let (ledger, signer) =
            Ledger::open_to_append(&config.ledger_place()?, &config.key_source()?)?;
        let access = Access::new(&config, Some(&signer))?;
        Ok(Self { config, components, plugins, access }.engine(ledger, signer))
    }

    pub fn like(Attestor { config, components, plugins, access, .. }: &Attestor) -> Self {
        Self {
            config: config.clone(),
            components: components.clone(),
            plugins: plugins.clone(),
            access: access.clone(),
        }
    }

    fn assemble(self) -> Result<Attestor, Error> {
        let (ledger, signer) =
            Ledger::open_to_append(&self.config.ledger_place()?, &self.config.key_source()?)?;
        Ok(self.engine(ledger, signer))
    }

    fn engine(self, ledger: Ledger, signer: Signer) -> Attestor {
        let Self { config, components, plugins, access } = self;
        let (ledger, unsealed) = (SharedLedger::new(ledger), Default::default());
        Attestor { config, components, plugins, access, ledger, signer, unsealed }
    }
}

pub(super) struct Engines {
    parts: Parts,
    /// Past this many, work waits its turn.
    limit: usize,
    /// The idle ones, and how many are out.
    stock: Mutex<(Vec<Attestor>, usize)>,
    returned: Condvar,
}

/// Gives its place back even if the work panics.
struct Loan<'a>(&'a Engines);

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        lock(&self.0.stock).1 -= 1;
        self.0.returned.notify_one();
    }
}

impl Engines {
    pub fn new(parts: Parts, limit: usize) -> Self {
        Self { parts, limit, stock: Mutex::default(), returned: Condvar::new() }
    }

    pub fn with<T>(
        &self,
        work: impl FnOnce(&mut Attestor) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let waited = self.returned.wait_while(lock(&self.stock), |(_, out)| *out >= self.limit);
        let mut stock = waited.unwrap_or_else(PoisonError::into_inner);
        stock.1 += 1;
        let (idle, _loan) = (stock.0.pop(), Loan(self));
        drop(stock);
        let mut engine = idle.map_or_else(|| self.parts.clone().assemble(), Ok)?;
        let result = work(&mut engine);
        lock(&self.stock).0.push(engine);
        result
    }
}
