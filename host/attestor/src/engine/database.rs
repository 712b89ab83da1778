//! The way to a Postgres target, and preparing one.

use super::access::{Access, resolve};
use crate::config::Setting;
use crate::{Config, Error, ErrorKind};
use attestor_postgres::{Address, Preparation, Reader};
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
    pub url_variable: Option<String>,
    pub log_url_variable: Option<String>,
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
            url_variable: url.variable().cloned(),
            log_url_variable: target.log_url_env.clone(),
        })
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

/// What it takes to prepare a Postgres target for L2.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Prepared {
    /// The SQL. It is empty when nothing is left to do.
    pub statements: Vec<String>,
    /// Tables whose changes the log will not show, each with the reason.
    pub blind_spots: Vec<String>,
    /// Lines for the target's configuration, guessed from its triggers and cascades.
    pub proposals: Vec<String>,
}

/// Works out the SQL that prepares a Postgres target and, if `apply` is set, runs it.
pub fn prepare_postgres(config: &Config, target: &str, apply: bool) -> Result<Prepared, Error> {
    let Database { address, replication, timeout, .. } = Database::of(config, target)?;
    let failed = |error| Error::new(ErrorKind::Config, format!("{}: {error}", address.origin()));
    let mut preparation = Preparation::plan(&address, &replication, timeout).map_err(failed)?;
    if apply {
        preparation.apply().map_err(failed)?;
    }
    Ok(Prepared {
        statements: preparation.statements,
        blind_spots: preparation.blind_spots,
        proposals: preparation.proposals,
    })
}
