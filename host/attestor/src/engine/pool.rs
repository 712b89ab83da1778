//! A few engines on one ledger, so that a slow read-back does not hold up other actions.

use super::access::Access;
use super::plugins::Plugins;
use crate::components::Components;
use crate::{Attestor, Config, Error};
use attestor_ledger::Ledger;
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
    pub fn of(config: Config) -> Result<Self, Error> {
        let mut components = Components::new()?;
        Ok(Self {
            plugins: Plugins::load(&config, &mut components)?,
            access: Access::new(&config)?,
            config,
            components,
        })
    }

    pub fn like(Attestor { config, components, plugins, access, .. }: &Attestor) -> Self {
        Self {
            config: config.clone(),
            components: components.clone(),
            plugins: plugins.clone(),
            access: access.clone(),
        }
    }

    pub fn assemble(self) -> Result<Attestor, Error> {
        let Self { config, components, plugins, access } = self;
        let (ledger, signer) =
            Ledger::open_to_append(&config.ledger_place()?, &config.key_source()?)?;
        Ok(Attestor { config, components, plugins, access, ledger, signer })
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
