//! A few engines on one ledger, so that a slow read-back does not hold up other calls.

use crate::{Attestor, Config, Error};
use attestor_sandbox::lock;
use std::sync::{Condvar, Mutex, PoisonError};

/// Past this, calls wait their turn.
const MAX_ENGINES: usize = 16;

pub(super) struct Engines {
    config: Config,
    /// The idle ones, and how many there are in all.
    stock: Mutex<(Vec<Attestor>, usize)>,
    returned: Condvar,
}

impl Engines {
    pub fn new(first: Attestor) -> Self {
        Self {
            config: first.config.clone(),
            stock: Mutex::new((vec![first], 1)),
            returned: Condvar::new(),
        }
    }

    pub fn with<T>(
        &self,
        work: impl FnOnce(&mut Attestor) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let waited = self
            .returned
            .wait_while(lock(&self.stock), |(idle, all)| idle.is_empty() && *all >= MAX_ENGINES);
        let mut stock = waited.unwrap_or_else(PoisonError::into_inner);
        let idle = stock.0.pop();
        stock.1 += usize::from(idle.is_none());
        drop(stock);
        let result = idle
            .map_or_else(|| Attestor::open(self.config.clone()), Ok)
            .inspect_err(|_| lock(&self.stock).1 -= 1)
            .and_then(|mut engine| {
                let result = work(&mut engine);
                lock(&self.stock).0.push(engine);
                result
            });
        self.returned.notify_one();
        result
    }
}
