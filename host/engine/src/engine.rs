//! What every action of one configuration shares.

use crate::access::Access;
use crate::alerts::Sender;
use crate::components::Components;
use crate::plugins::Plugins;
use crate::store::Store;
use crate::{Config, Error, attempt};
use attestor_common::Semaphore;
use std::collections::HashMap;
use std::sync::Arc;

/// Any number of threads may share one, and any number of processes its ledger.
pub struct Engine {
    pub config: Config,
    pub components: Arc<Components>,
    pub plugins: Plugins,
    pub access: Access,
    pub store: Arc<Store>,
    /// Present if a webhook is configured. Dropping it sends what waits.
    pub alerts: Option<Sender>,
    /// By target, so that one that hangs holds up no other.
    pub(crate) workers: HashMap<String, Semaphore>,
}

impl Engine {
    /// Seals any attempt whose lease has lapsed. With `only`, it loads just what that target's actions need,
    /// and fails if any of that is missing.
    pub fn open(config: Config, only: Option<&str>) -> Result<Self, Error> {
        let components = Arc::new(Components::new()?);
        let plugins = Plugins::load(&config, &components, only)?;
        if let Some(error) = only.and(plugins.errors().next()) {
            return Err(error.clone());
        }
        let store = Store::open(&config, Arc::clone(&components.core))?;
        let access = Access::new(&config, Some(&store.known_signer()))?;
        let workers = |name: &String| (name.clone(), Semaphore::new(config.service.workers));
        let workers = config.targets.keys().map(workers).collect();
        let alerts = Sender::start(&config, &store)?;
        let engine = Self { config, components, plugins, access, store, alerts, workers };
        attempt::seal_lapsed(&engine)?;
        Ok(engine)
    }

    /// Finds a missing credential now, and not at the first action. A missing component is only told of.
    pub fn open_targets(&self) -> Result<(), Error> {
        for error in self.plugins.errors() {
            tracing::warn!("actions that need this component are refused: {error}");
        }
        self.plugins.connectors.iter().try_for_each(|(name, connector)| {
            self.access.grants(name, &connector.description, &Arc::default()).map(drop)
        })
    }

    /// For a process that ends while threads still share the engine.
    pub fn finish_alerts(&self) {
        self.alerts.iter().for_each(Sender::finish);
    }

    /// Hold it while waiting on the target.
    pub fn worker(&self, target: &str) -> Option<attestor_common::Permit<'_>> {
        self.workers.get(target).map(|workers| workers.acquire(1))
    }
}
