//! The way into the relay, for a tool.

use crate::Config;
use attestor_capabilities::postgres::Database;
use attestor_pg_relay::{Endpoint, Relay};

/// With these, libpq would go around the relay, or ask of it what only the server offers.
pub(super) const OF_THE_SERVER: [&str; 7] = [
    "PGHOSTADDR",
    "PGSERVICE",
    "PGSSLROOTCERT",
    "PGSSLNEGOTIATION",
    "PGCHANNELBINDING",
    "PGREQUIREAUTH",
    "PGGSSENCMODE",
];

/// What a tool needs to reach Postgres through the relay.
pub struct Gateway {
    endpoint: Endpoint,
    url_variable: Option<String>,
    withheld: Vec<String>,
}

pub fn to(relay: &Relay, database: &Database, config: &Config) -> Gateway {
    let (endpoint, url_variable) = (relay.endpoint().clone(), database.url_variable.clone());
    Gateway { endpoint, url_variable, withheld: config.secret_variables().cloned().collect() }
}

impl std::fmt::Debug for Gateway {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Gateway").finish_non_exhaustive()
    }
}

impl Gateway {
    /// Its password is made up, and is good for this action alone.
    pub fn url(&self) -> String {
        self.endpoint.url()
    }

    /// Points `DATABASE_URL`, the target's own variable and `PG*` at the relay. The program inherits no
    /// variable that the configuration names, though it gets one that is set on `command`.
    pub fn apply_to(&self, command: &mut std::process::Command) {
        withhold(command, &self.withheld);
        OF_THE_SERVER.into_iter().for_each(|name| _ = command.env_remove(name));
        command
            .envs(self.endpoint.variables())
            .envs(self.url_variable.iter().map(|name| (name, self.url())));
    }
}

/// Keeps the program from inheriting these variables. It still gets one that is set on `command`.
pub(super) fn withhold<'a>(
    command: &mut std::process::Command,
    names: impl IntoIterator<Item = &'a String>,
) {
    for name in names {
        if !command.get_envs().any(|(set, _)| set == name.as_str()) {
            command.env_remove(name);
        }
    }
}
