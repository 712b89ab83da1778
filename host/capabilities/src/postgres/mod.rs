//! The way to a Postgres target.

use super::access::{Access, resolve};
use crate::config::Setting;
use crate::{Config, Error, ErrorKind};
use attestor_postgres::{Address, LogSource, Reader};
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone)]
pub(crate) struct Database {
    pub address: Address,
    pub replication: Address,
    pub reader: Arc<Reader>,
    pub slot: Option<String>,
    pub timeout: Duration,
    pub l2_timeout: Duration,
    slot_timeout: Duration,
    pub url_variable: Option<String>,
}

impl Database {
    pub fn of(config: &Config, name: &str) -> Result<Self, Error> {
        let target = config
            .targets
            .get(name)
            .ok_or_else(|| Error::new(ErrorKind::Config, config.no_such_target(name)))?;
        let address = |setting: &Setting, key| {
            let url = resolve(config, setting, ["targets", name, key])?;
            Address::parse(&url)
                .map_err(|error| config.source.refuse(&["targets", name, key], error))
        };
        let no_url = || {
            config.source.refuse(
                &["targets", name],
                "this needs a target with `connector = \"postgres\"` and `url_env`",
            )
        };
        let url = target.url.as_ref().ok_or_else(no_url)?;
        let database = address(url, "url_env")?;
        let replication = target
            .log_url_env
            .clone()
            .map(|it| address(&Setting::Variable(it), "log_url_env"))
            .transpose()?;
        Ok(Self {
            replication: replication.unwrap_or_else(|| database.clone()),
            reader: Arc::new(Reader::new(database.clone(), target.timeout)),
            address: database,
            slot: target.slot.clone(),
            timeout: target.timeout,
            l2_timeout: target.l2_timeout,
            slot_timeout: target.slot_timeout,
            url_variable: url.variable().cloned(),
        })
    }

    pub fn log_source(&self) -> LogSource {
        LogSource {
            database: self.address.clone(),
            replication: self.replication.clone(),
            timeout: self.l2_timeout,
            slot_timeout: self.slot_timeout,
        }
    }
}

impl Access {
    pub fn database(&mut self, config: &Config, name: &str) -> Result<Database, Error> {
        if let Some(database) = self.databases.get(name) {
            return Ok(database.clone());
        }
        Ok(self.databases.entry(name.to_owned()).or_insert(Database::of(config, name)?).clone())
    }
}
