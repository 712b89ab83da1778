//! Tests a configuration against the world, and says how to fix what is wrong. It seals nothing.

use crate::components::Components;
use crate::config::Rule;
use crate::engine::access::{Access, Link, wants};
use crate::engine::files::GrantedFolder;
use crate::engine::plugins::Plugins;
use crate::{Config, Error, ErrorKind, Log};
use attestor_json::Value;
use attestor_ledger::Ledger;
use attestor_postgres::setup::{Severity, diagnose};
use attestor_sandbox::Transport;
use attestor_sandbox::api::{Level, Method, Request};
use serde::Serialize;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Health {
    Passed,
    Warning,
    Failed,
}

/// One thing that [`doctor`] looked at.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    pub name: String,
    pub status: Health,
    /// What was found and, if it is wrong, the fix.
    pub detail: String,
}

type Finding = (Health, String);

/// Looks at the components, the ledger and its key, each target, and the order of the rules.
pub fn doctor(config: &Config) -> Result<Vec<Diagnosis>, Error> {
    let mut all = Vec::new();
    let mut note = |name: &str, found: Result<Finding, Error>| {
        let (status, detail) = found.unwrap_or_else(|error| (Health::Failed, error.to_string()));
        all.push(Diagnosis { name: name.to_owned(), status, detail });
    };
    note("ledger", ledger(config));
    let plugins = match Plugins::load(config, &mut Components::new()?, None) {
        Ok(plugins) => plugins,
        Err(error) => {
            note("configuration", Err(error));
            return Ok(all);
        }
    };
    note(
        "configuration",
        Ok(if config.targets.is_empty() {
            (Health::Warning, "there is no target; `attestor init` writes an example".to_owned())
        } else {
            (Health::Passed, "every component loads, and takes its settings".to_owned())
        }),
    );
    if !config.service.tokens.is_empty() {
        let at_hand = |_| (Health::Passed, "its tokens are at hand".to_owned());
        note("service", crate::engine::tokens(config).map(at_hand));
    }
    let mut access = Access::new(config, None)?;
    for (name, target) in &config.targets {
        if plugins.connectors.get(name).is_some_and(|it| wants(&it.description, "postgres")) {
            match access.database(config, name) {
                Ok(it) => {
                    for (severity, detail) in diagnose(&it.address, &it.replication, it.timeout) {
                        note(&format!("target {name}"), Ok((health(severity), detail)));
                    }
                }
                Err(error) => note(&format!("target {name}"), Err(error)),
            }
            for warning in allowances_without_cause(config, name) {
                note(&format!("target {name}"), Ok((Health::Warning, warning)));
            }
            continue;
        }
        let asks_for_more = |level: Option<Level>| level.is_some_and(|level| level != Level::L0);
        let mut rules = config.rules.iter().filter(|rule| rule.target == *name);
        note(
            &format!("target {name}"),
            match plugins.connectors.get(name) {
                Some(_) if config.transports.0.contains_key(name) => {
                    Ok((Health::Passed, "it has a transport of its own".to_owned()))
                }
                Some(connector) if target.url_for(&connector.description).is_some() => {
                    access.link(config, name, &connector.description).map(|link| probe(&link))
                }
                Some(connector) if wants(&connector.description, "files") => {
                    GrantedFolder::of(config, name, access.scrubber.clone())
                        .map(|it| (Health::Passed, format!("{} can be read", it.origin())))
                }
                Some(_) => Ok((Health::Passed, "its connector reads nothing".to_owned())),
                None if asks_for_more(target.verify)
                    || rules.any(|rule| asks_for_more(rule.verify)) =>
                {
                    Ok((
                        Health::Failed,
                        "`verify` asks for more than L0, which needs a `connector`".to_owned(),
                    ))
                }
                None => Ok((
                    Health::Passed,
                    "it has no connector, so only the tool's own answer is checked".to_owned(),
                )),
            },
        );
    }
    for (position, rule) in config.rules.iter().enumerate() {
        if let Some(earlier) =
            config.rules.iter().take(position).find(|it| it.matches(&rule.target, &rule.verb))
        {
            let detail =
                format!("the rule `{}` above it matches first; move this one up", earlier.id);
            note(&format!("rule {}", rule.id), Ok((Health::Warning, detail)));
        }
    }
    Ok(all)
}

/// Such a line lets any write at all bring those updates or deletes.
fn allowances_without_cause(config: &Config, target: &str) -> Vec<String> {
    let of_rule = |rule: &'_ Rule| match &rule.observe {
        Some(observed) => rule.bounds.clone().filter(|_| observed == target),
        None => rule.with.clone().filter(|_| rule.target == target),
    };
    let own = config.targets.get(target).and_then(|it| it.with.clone());
    let mut warnings = Vec::new();
    for settings in own.into_iter().chain(config.rules.iter().filter_map(of_rule)) {
        let settings = attestor_json::parse(&settings).unwrap_or(Value::Null);
        for (table, allowed) in
            settings.get("also").and_then(Value::as_object).into_iter().flatten()
        {
            let table = Value::from(table.as_str());
            let warning = |operation| {
                let rows = allowed.get(operation)?;
                Some(format!(
                    "`also.{table}.{operation} = {rows}` names no cause, so any write may bring those rows; write it as `also.{table}.{operation}_per.TABLE.OPERATION = {rows}`"
                ))
            };
            warnings.extend(["update", "delete"].into_iter().filter_map(warning));
        }
    }
    warnings
}

fn health(severity: Severity) -> Health {
    match severity {
        Severity::Fine => Health::Passed,
        Severity::Warning => Health::Warning,
        Severity::Failure => Health::Failed,
    }
}

fn ledger(config: &Config) -> Result<Finding, Error> {
    let key = config.key_source()?;
    let mut log = match Log::open(config) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Ok((
                Health::Passed,
                "there is none yet; the first check makes it, with its key".to_owned(),
            ));
        }
        log => log?,
    };
    Ledger::open_to_append(&config.ledger_place()?, &key)?;
    let deeds = log.verify(crate::Trust::any_signer())?.deeds;
    Ok((Health::Passed, format!("its key is at hand, and it verifies (deeds: {deeds})")))
}

fn probe(link: &Link) -> Finding {
    let request = Request {
        method: Method::Get,
        path: "/".to_owned(),
        headers: Vec::new(),
        body: Vec::new(),
    };
    let origin = link.url.origin();
    let status = match link.client.send(&request, Duration::MAX) {
        Ok(response) => response.status,
        Err(failure) => {
            let fix = match failure.code.as_str() {
                "tls" => "if it has a private CA, set `ca_file`",
                "timeout" => "check the `url`, or raise `timeout`",
                _ => "check the `url`, and that the service is running",
            };
            return (Health::Failed, format!("{origin}: {}; {fix}", failure.message));
        }
    };
    let (health, more) = match status {
        401 if link.has_credential => (Health::Failed, "; it does not accept the credential"),
        401 => (Health::Failed, "; give the target a credential with `token_env`"),
        403 => (Health::Warning, "; check that the credential may read the rules' paths"),
        500.. => (Health::Failed, "; the service is failing"),
        _ if link.has_credential && !link.url.is_https() && !link.url.is_loopback() => {
            (Health::Warning, ", but the credential travels unencrypted; use https")
        }
        _ => (Health::Passed, ""),
    };
    (health, format!("{origin} answers ({status} at its URL){more}"))
}
