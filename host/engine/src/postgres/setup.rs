//! `pg init` and `pg remove`.

use crate::access::Access;
use crate::{Config, Error};
use attestor_pg_relay::LogSource;
use attestor_pg_relay::setup::{Preparation, Proposals};

/// Enough for a hand's work, and far short of a table.
const PROPOSED_MAX_ROWS: u64 = 100;

/// What it takes to prepare a Postgres target for L2, or to undo that.
#[derive(Clone, Debug, Default, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Prepared {
    /// The SQL. It is empty when nothing is left to do.
    pub statements: Vec<String>,
    /// Tables whose changes the log will not show, each with the reason.
    pub blind_spots: Vec<String>,
    /// Lines for the target's configuration, guessed from its triggers and cascades.
    pub proposals: Vec<String>,
    /// The lines that would allow each cascade that deletes. They are not proposed.
    pub deleting_cascades: Vec<String>,
}

/// What to do to a Postgres target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PostgresSetup {
    Prepare,
    /// Publishes updates and deletes even where the role cannot make the event trigger. A table that
    /// then loses its key refuses them until Attestor next acts on the database.
    PrepareWithUpdates,
    Remove,
}

/// Works out the SQL for `setup` and, if `apply` is set, runs it.
pub fn set_up(
    config: &Config,
    target: &str,
    setup: PostgresSetup,
    apply: bool,
) -> Result<Prepared, Error> {
    let database = Access::new(config, None)?.database(target)?;
    let LogSource { database: address, replication, .. } = &database.source;
    let (timeout, slot) = (database.timeout, &database.slot);
    let mut prepared = Prepared::default();
    let mut work = || {
        let mut plans = Vec::new();
        if setup == PostgresSetup::Remove {
            plans.push(Preparation::removal(address, replication, timeout)?);
            plans.extend(
                slot.as_ref()
                    .map(|slot| Preparation::slot_removal(replication, slot, timeout))
                    .transpose()?,
            );
        } else {
            let with_updates = setup == PostgresSetup::PrepareWithUpdates;
            let mut plan = Preparation::plan(address, replication, timeout, with_updates)?;
            let Proposals { lines, deleting_cascades } = plan.proposals()?;
            let limit =
                (!has_max_rows(config, target)).then(|| format!("max_rows = {PROPOSED_MAX_ROWS}"));
            prepared.proposals = limit.into_iter().chain(lines).collect();
            prepared.deleting_cascades = deleting_cascades;
            plans.push(plan);
        }
        for mut plan in plans {
            if apply {
                plan.apply()?;
            }
            prepared.statements.append(&mut plan.statements);
            prepared.blind_spots.append(&mut plan.blind_spots);
        }
        Ok(())
    };
    work().map_err(|error: attestor_pg_wire::Error| {
        Error::config(format!("{}: {error}", address.origin()))
    })?;
    Ok(prepared)
}

fn has_max_rows(config: &Config, target: &str) -> bool {
    let settings = config.targets.get(target).and_then(|target| target.with.as_deref());
    settings
        .and_then(|settings| attestor_json::parse(settings).ok())
        .is_some_and(|settings| settings.get("max_rows").is_some())
}
