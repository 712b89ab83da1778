//! `pg init`.

use super::database::Database;
use crate::{Config, Error, ErrorKind};
use attestor_postgres::setup::Preparation;

/// What it takes to prepare a Postgres target for L2.
#[derive(Clone, Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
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
