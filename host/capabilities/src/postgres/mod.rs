//! The `postgres` capability: read-only queries, and the settings of the relay and the change log.

mod reader;

pub use reader::Reader;

use crate::masking::SharedMask;
use crate::settings::{self, refusal};
use crate::{Capability, Context, Diagnosis, Scrubber, Setting, Variables, variable_name};
use attestor_common::lock;
use attestor_json::{FieldError, Fields};
use attestor_pg_relay::{HeldConnection, LogSource};
use attestor_pg_wire::{Address, Rows};
use attestor_sandbox::Grants;
use attestor_sandbox::api::{Description, Level, Problem, Query};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

pub(crate) const KEYS: &[&str] = &[
    "log_url_env",
    "slot",
    "l2_timeout",
    "slot_timeout",
    "hold_timeout",
    "relay",
    "relay_password_env",
    "late_window",
];

#[derive(Clone, Default)]
pub struct Postgres {
    url: Option<Setting>,
    log_url_env: Option<String>,
    slot: Option<String>,
    timeout: Duration,
    l2_timeout: Duration,
    slot_timeout: Duration,
    hold_timeout: Duration,
    /// Where `serve` keeps a relay open.
    pub relay: Option<SocketAddr>,
    pub relay_password_env: Option<String>,
    pub late_window: Duration,
}

/// A target's database, with its variables resolved.
pub struct Database {
    pub source: LogSource,
    pub slot: Option<String>,
    /// For a login, and for a connector's query.
    pub timeout: Duration,
    pub url_variable: Option<String>,
    reader: Reader,
}

/// Whether a `url` is meant for Postgres.
pub(crate) fn is_address(url: &str) -> bool {
    let has_keywords = url.split("://").next().is_some_and(|start| start.contains('='));
    has_keywords || url.trim().starts_with("postgres")
}

/// The URL and its password, if it has one.
pub fn secrets_in(url: String) -> Vec<String> {
    let address = Address::parse(&url).ok().filter(Address::has_password);
    let password = address.map(|address| address.distinct_password().map(str::to_owned));
    password.map_or_else(Vec::new, |password| password.into_iter().chain([url]).collect())
}

impl Postgres {
    pub(crate) fn read(fields: &Fields) -> Result<Self, FieldError> {
        let url = Setting::read(fields, "url")?;
        if let Some(Setting::Written(url)) = &url
            && is_address(url)
            && Address::parse(url)
                .map_err(|error| fields.error("url", error.to_string()))?
                .has_password()
        {
            return Err(
                fields.error("url", "a URL with a password comes from a variable: use `url_env`")
            );
        }
        let is_slot = |name: &&str| {
            (1..64).contains(&name.len())
                && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        };
        let seconds =
            |key, default| Ok(fields.duration(key)?.unwrap_or(Duration::from_secs(default)));
        Ok(Self {
            url,
            log_url_env: variable_name(fields, "log_url_env")?,
            slot: fields.read(
                "slot",
                "up to 63 lower-case letters, digits and underscores",
                |value| value.as_str().filter(is_slot).map(str::to_owned),
            )?,
            timeout: settings::timeout(fields)?,
            l2_timeout: seconds("l2_timeout", 30)?,
            slot_timeout: seconds("slot_timeout", 2)?,
            hold_timeout: seconds("hold_timeout", 10)?,
            relay: fields.read(
                "relay",
                r#"an address on loopback, such as "127.0.0.1:6432""#,
                |value| {
                    value.as_str()?.parse().ok().filter(|at: &SocketAddr| at.ip().is_loopback())
                },
            )?,
            relay_password_env: variable_name(fields, "relay_password_env")?,
            late_window: seconds("late_window", 60)?,
        })
    }

    pub fn database(&self, context: &Context) -> Result<Arc<Database>, FieldError> {
        let address = |url: String, key| Address::parse(&url).map_err(|error| refusal(key, error));
        let missing = "this needs a target with `connector = \"postgres\"` and `url_env`";
        context.once("", || {
            let url = self.url.as_ref().ok_or_else(|| refusal("", missing))?;
            let database = address(url.resolve(&context.variables, "url_env")?, "url_env")?;
            let replication = match &self.log_url_env {
                Some(name) => {
                    address(context.variables.require(name, "log_url_env")?, "log_url_env")?
                }
                None => database.clone(),
            };
            let Self { l2_timeout, slot_timeout, hold_timeout, timeout, .. } = *self;
            Ok(Database {
                reader: Reader::new(database.clone(), timeout),
                source: LogSource {
                    database,
                    replication,
                    timeout: l2_timeout,
                    slot_timeout,
                    hold_timeout,
                    streams: false,
                },
                slot: self.slot.clone(),
                timeout,
                url_variable: url.variable().cloned(),
            })
        })
    }

    fn url_variables(&self) -> impl Iterator<Item = &String> {
        self.url.iter().filter_map(Setting::variable).chain(&self.log_url_env)
    }
}

impl Capability for Postgres {
    fn name(&self) -> &'static str {
        "postgres"
    }

    fn level(&self) -> Level {
        Level::L2
    }

    fn is_granted(&self, _: &Description) -> bool {
        self.url.is_some()
    }

    fn granting_line(&self, _: &Description) -> String {
        "url_env = \"DATABASE_URL\"".to_owned()
    }

    fn grant(
        &self,
        context: &Context,
        _: &Description,
        mask: SharedMask,
        grants: &mut Grants,
    ) -> Result<Option<String>, FieldError> {
        let database = self.database(context)?;
        let origin = database.source.database.origin();
        grants.postgres = Some(database.for_connector(context.scrubber.clone(), mask, None));
        Ok(Some(origin))
    }

    fn diagnose(&self, context: &Context, _: &Description) -> Result<Diagnosis, FieldError> {
        let LogSource { database, replication, .. } = &self.database(context)?.source;
        Ok(attestor_pg_relay::setup::diagnose(database, replication, self.timeout))
    }

    fn secret_variables(&self) -> Vec<&String> {
        self.url_variables().chain(&self.relay_password_env).collect()
    }

    fn secrets(&self, variables: &Variables) -> Vec<(String, bool)> {
        let urls = self.url_variables().filter_map(|name| variables.get(name));
        let of_relay = self.relay_password_env.iter().filter_map(|name| variables.get(name));
        urls.flat_map(secrets_in).chain(of_relay).map(|secret| (secret, true)).collect()
    }
}

impl Database {
    /// With `held`, its queries see what that transaction does.
    pub fn for_connector(
        self: Arc<Self>,
        scrubber: Scrubber,
        mask: SharedMask,
        held: Option<HeldConnection>,
    ) -> Arc<dyn attestor_sandbox::Database> {
        Arc::new(Masked(self, scrubber, mask, held))
    }

    /// Every transaction with a lower id has ended. `None` if the server cannot be asked.
    pub fn oldest_open_xid(&self) -> Option<u64> {
        let query = Query {
            sql: "SELECT pg_snapshot_xmin(pg_current_snapshot())".to_owned(),
            parameters: Vec::new(),
            settings: vec![("search_path".to_owned(), "pg_catalog".to_owned())],
        };
        self.reader.select(&query, None, self.timeout).ok()?.rows.pop()?.pop()??.parse().ok()
    }

    /// A guard needs the log of open transactions too.
    pub fn log_source(&self, is_guarded: bool) -> LogSource {
        LogSource { streams: is_guarded, ..self.source.clone() }
    }
}

/// A row, or an error that quotes one, may also hold a credential.
struct Masked(Arc<Database>, Scrubber, SharedMask, Option<HeldConnection>);

impl attestor_sandbox::Database for Masked {
    fn select(&self, query: &Query, budget: Duration) -> Result<Rows, Problem> {
        let Self(database, scrubber, mask, held) = self;
        let scrubbed =
            |Problem { code, message }| Problem { code, message: scrubber.text(&message) };
        let mut selected =
            database.reader.select(query, held.as_ref(), budget).map_err(scrubbed)?;
        let mut mask = lock(mask);
        for row in &mut selected.rows {
            row.iter_mut().flatten().for_each(|value| *value = scrubber.text(value));
            for (position, column) in &selected.stored_columns {
                if let Some(Some(value)) = row.get_mut(*position) {
                    mask.cell(Some(column), value);
                }
            }
        }
        Ok(selected.rows)
    }
}
