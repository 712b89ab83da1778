//! The drill's scratch schema, on a server that it was given or on one of its own.

use anyhow::{Context, Result, ensure};
use attestor_engine::Level;
use attestor_pg_relay::{ChangeLog, LogSource};
use attestor_pg_wire::{Address, Cluster, Connection};
use std::collections::BTreeSet;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Database {
    pub url: String,
    pub log_url: String,
    pub schema: String,
    /// Why stores are only read back, if they are.
    pub why_not_proven: Option<String>,
    pub cluster: Option<Cluster>,
}

impl Database {
    /// `None` where there is no Postgres.
    pub fn open(schema: &str) -> Result<Option<Self>> {
        let configured = super::variable("DATABASE_URL");
        let cluster = Cluster::installed()
            .filter(|_| configured.is_none())
            .map(|programs| Cluster::start(&programs, ""))
            .transpose()?;
        let log_url = super::variable("CHANGELOG_URL").filter(|_| configured.is_some());
        let Some(url) = configured.or_else(|| Some(cluster.as_ref()?.url("postgres"))) else {
            return Ok(None);
        };
        let mut connection =
            connect(&Address::parse(&url)?).context("Postgres cannot be reached")?;
        if cluster.is_some() {
            connection.execute("CREATE PUBLICATION attestor_inserts WITH (publish = 'insert, truncate'); CREATE PUBLICATION attestor_changes WITH (publish = 'update, delete')")?;
        }
        connection
            .execute(&include_str!("schema.sql").replace("scratch", schema))
            .context("the scratch schema could not be made")?;
        let mut database = Self {
            log_url: log_url.unwrap_or_else(|| url.clone()),
            url,
            schema: schema.to_owned(),
            why_not_proven: None,
            cluster,
        };
        database.why_not_proven =
            database.publish(&mut connection).err().map(|error| error.to_string());
        Ok(Some(database))
    }

    /// Its tables leave the publications when the schema goes.
    fn publish(&self, connection: &mut Connection) -> Result<()> {
        let (database, replication) = (self.address()?, Address::parse(&self.log_url)?);
        ChangeLog::open(
            LogSource {
                hold_timeout: Duration::ZERO,
                streams: false,
                database,
                replication,
                timeout: TIMEOUT,
                slot_timeout: TIMEOUT,
            },
            None,
            None,
        )
        .require_available()
        .map_err(|error| anyhow::anyhow!(error.message))?;
        let (schema, mut as_log_role) = (&self.schema, connect(&Address::parse(&self.log_url)?)?);
        for name in connection.execute("SELECT pubname FROM pg_publication WHERE pubname IN ('attestor_inserts', 'attestor_changes') AND NOT puballtables")?.into_iter().flatten().flatten() {
            let add = format!("ALTER PUBLICATION {name} ADD TABLE {schema}.work_orders, {schema}.sites");
            connection.execute(&add).or_else(|_| as_log_role.execute(&add))?;
        }
        Ok(())
    }

    pub fn level(&self) -> Level {
        if self.why_not_proven.is_none() { Level::L2 } else { Level::L1 }
    }

    pub fn address(&self) -> Result<Address> {
        Ok(Address::parse(&self.url)?)
    }

    /// That the table holds just these orders.
    pub fn holds(&self, stored: &BTreeSet<u32>) -> Result<()> {
        let rows = connect(&self.address()?)?
            .execute(&format!("SELECT id FROM {}.work_orders", self.schema))?;
        let found: BTreeSet<_> =
            rows.into_iter().flatten().flatten().filter_map(|cell| cell.parse().ok()).collect();
        ensure!(
            found == *stored,
            "{} orders were stored, and the table has {}",
            stored.len(),
            found.len()
        );
        Ok(())
    }
}

pub fn connect(address: &Address) -> Result<Connection> {
    Ok(Connection::open(address, TIMEOUT)?)
}

impl Drop for Database {
    fn drop(&mut self) {
        let drop_schema = format!("DROP SCHEMA {0}, {0}_ledger CASCADE", self.schema);
        if self.cluster.is_none()
            && self
                .address()
                .and_then(|address| Ok(connect(&address)?.execute(&drop_schema)?))
                .is_err()
        {
            crate::terminal::Terminal::new(false)
                .warn(&format!("the scratch schemas are still there; run `{drop_schema}`"));
        }
    }
}
