//! The variables from which programs take a database's URL: the environment, and the folder's `.env` files.

use super::gateway::{OF_THE_SERVER, withhold};
use super::relay::failed;
use crate::{Config, Error, files};
use attestor_capabilities::postgres::Database;
use attestor_pg_relay::{BurstRelay, LogSource};
use attestor_pg_wire::{Address, Connection, encode};
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// No program loads a file that ends in one of these.
const SAMPLES: [&str; 4] = [".example", ".sample", ".template", ".dist"];

/// How long a server that may be the target's under another name is waited for.
const PATIENCE: Duration = Duration::from_secs(3);

/// Each variable's values. One that is in the environment has just that, since loaders leave it as it is.
pub struct Environment(BTreeMap<String, Vec<String>>);

impl Environment {
    /// `.env` comes before the other files.
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let entries = std::fs::read_dir(folder).map_err(Error::file(folder))?.flatten();
        let is_loaded = |name: &String| {
            (name == ".env" || name.starts_with(".env."))
                && !SAMPLES.iter().any(|end| name.ends_with(end))
        };
        let mut names = Vec::from_iter(
            entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(is_loaded),
        );
        names.sort();
        let mut values = BTreeMap::<_, Vec<_>>::new();
        for file in names.iter().map(|name| folder.join(name)).filter(|file| file.is_file()) {
            let text = files::read(&file, MAX_FILE_BYTES).map_err(Error::file(&file))?;
            // A quote that never closes would hide the lines after it, which other loaders still take.
            let parts = text.lines().chain([text.as_str()]);
            let found: BTreeMap<_, _> =
                parts.flat_map(|part| dotenvy::from_read_iter(part.as_bytes()).flatten()).collect();
            found.into_iter().for_each(|(name, value)| values.entry(name).or_default().push(value));
        }
        let inherited = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        values.extend(inherited.map(|(name, value)| (name, vec![value])));
        Ok(Self(values))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.first().map(String::as_str)
    }

    /// Gives the configuration the variables that it names and only a file has.
    pub fn complete(&self, config: Config) -> Config {
        let names = Vec::from_iter(
            config.secret_variables().filter(|name| config.variables.get(name).is_none()).cloned(),
        );
        let found = names.iter().filter_map(|name| Some((name, self.get(name)?)));
        found.fold(config, |config, (name, value)| config.with_variable(name, value))
    }

    /// Returns a sentence for each variable that may not lead where the user expects.
    pub(super) fn apply_to(
        &self,
        command: &mut Command,
        relay: &BurstRelay,
        database: &Database,
        config: &Config,
    ) -> Result<Vec<String>, Error> {
        let LogSource { database: own, replication, .. } = &database.source;
        let is_on_server =
            |it: &Address| it.shares_a_server_with(own) || it.shares_a_server_with(replication);
        let has_its_name =
            |it: &Address| [own, replication].iter().any(|known| known.database == it.database);
        withhold(command, config.secret_variables());

        let host = self
            .get("PGHOST")
            .map(|host| format!("host='{host}' port='{}'", self.get("PGPORT").unwrap_or_default()));
        if host.is_none_or(|host| address(&host, own).is_some_and(|it| is_on_server(&it))) {
            OF_THE_SERVER
                .into_iter()
                .chain(["PGSSLMODE"])
                .for_each(|name| _ = command.env_remove(name));
            // Programs that connect elsewhere must keep their TLS, and the database that the user chose.
            let is_kept = |name: &str| {
                name == "PGSSLMODE"
                    || (name.ends_with("DATABASE") || name == "DATABASE_URL")
                        && self.get(name).is_some()
            };
            command
                .envs(relay.endpoint().variables().into_iter().filter(|(name, _)| !is_kept(name)));
        } else if self.get("DATABASE_URL").is_none() {
            command.env("DATABASE_URL", relay.endpoint().url());
        }

        let mut warnings = Vec::new();
        for (name, values) in &self.0 {
            // A pooled URL and a direct one may have neither host nor port in common.
            let mut is_alias = |it: &Address| match started_at(it)
                .and_then(|at| Ok(at == started_at(own)?))
            {
                Ok(is_same) => is_same,
                Err(error) => {
                    warnings.push(format!("{name} is not guarded; its server could not be asked whether it is the target's: {error}"));
                    false
                }
            };
            let mut leads_there =
                |it: &Address| is_on_server(it) || (has_its_name(it) && is_alias(it));
            let addresses = Vec::from_iter(
                values.iter().map(|value| address(value, own).filter(&mut leads_there)),
            );
            let is_of_target = |found: &Option<Address>| found.as_ref().is_some_and(has_its_name);
            let chosen =
                addresses.iter().position(is_of_target).or((values.len() == 1).then_some(0));
            let Some((Some(address), value)) =
                chosen.and_then(|at| addresses.get(at).zip(values.get(at)))
            else {
                continue;
            };
            if values.len() > 1 && !addresses.iter().all(is_of_target) {
                warnings.push(format!("the .env files give {name} different databases, and every program now gets the guarded one"));
            }
            // The target's own password is known to be right, however a file spells it.
            let is_own = address.user == own.user && is_on_server(address);
            let address = if is_own { address.as_user_of(own) } else { address.clone() };
            let endpoint = relay.add_login(address).map_err(failed)?;
            command.env(
                name,
                if value.trim().starts_with("jdbc:") {
                    endpoint.jdbc_url()
                } else {
                    endpoint.url()
                },
            );
        }
        Ok(warnings)
    }
}

/// To the microsecond, which tells a server from every other, its replicas and copies included.
fn started_at(address: &Address) -> Result<Option<String>, attestor_pg_wire::Error> {
    let query = "SELECT extract(epoch FROM pg_catalog.pg_postmaster_start_time())";
    Connection::open(address, PATIENCE)?.value(query)
}

/// One that names no user is taken to mean the target's.
fn address(value: &str, own: &Address) -> Option<Address> {
    let text = value.trim().trim_start_matches("jdbc:");
    let with_user = match text.split_once("://") {
        Some(_) if !text.starts_with("postgres") => return None,
        Some(_) => format!(
            "{text}{}user={}",
            if text.contains('?') { '&' } else { '?' },
            encode(&own.user)
        ),
        None if text.contains("host=") || text.contains("dbname=") => {
            format!("{text} user='{}'", own.user)
        }
        None => return None,
    };
    Address::parse(text).or_else(|_| Address::parse(&with_user)).ok()
}
