//! Tests a configuration against the world, and says how to fix what is wrong. It seals nothing.

use crate::render;
use crate::status::Status;
use crate::terminal::Terminal;
use attestor_common::Health;
use attestor_engine::access::Access;
use attestor_engine::alerts::Webhook;
use attestor_engine::components::Components;
use attestor_engine::evidence::Rule;
use attestor_engine::plugins::Plugins;
use attestor_engine::{Config, Error, ErrorKind, Log, Verdict};
use attestor_json::Value;
use attestor_ledger::Ledger;
use attestor_sandbox::api::Level;
use serde::Serialize;

pub fn run(config: &Config, terminal: &mut Terminal) -> anyhow::Result<Status> {
    let checks = diagnose(config)?;
    if terminal.wants_json {
        terminal.json(&serde_json::json!({ "checks": checks }));
    } else {
        for check in &checks {
            let verdict = match check.status {
                Health::Passed => Verdict::Verified,
                Health::Failed => Verdict::Mismatch,
                _ => Verdict::Unverifiable,
            };
            render::outcome(terminal, verdict, &format!("{}: {}", check.name, check.detail));
        }
    }
    Ok(if checks.iter().any(|check| check.status == Health::Failed) {
        Status::Failed
    } else {
        Status::Passed
    })
}

/// One thing that `doctor` looked at.
#[derive(Serialize)]
pub struct Diagnosis {
    pub name: String,
    pub status: Health,
    /// What was found and, if it is wrong, the fix.
    pub detail: String,
}

type Finding = (Health, String);

/// Looks at the components, the ledger and its key, each target, and the order of the rules.
pub fn diagnose(config: &Config) -> Result<Vec<Diagnosis>, Error> {
    let mut all = Vec::new();
    let mut note = |name: &str, found: Result<Finding, Error>| {
        let (status, detail) = found.unwrap_or_else(|error| (Health::Failed, error.to_string()));
        all.push(Diagnosis { name: name.to_owned(), status, detail });
    };
    note("ledger", ledger(config));
    if let Some(settings) = &config.service.webhook {
        note("alerts", Webhook::open(config, settings).and_then(|_| alerts(config)));
    }
    let plugins = match Plugins::load(config, &Components::new()?, None) {
        Ok(plugins) => plugins,
        Err(error) => {
            note("configuration", Err(error));
            return Ok(all);
        }
    };
    plugins.errors().for_each(|error| note("configuration", Err(error.clone())));
    if config.targets.is_empty() {
        let detail = "there is no target; `attestor init` writes an example";
        note("configuration", Ok((Health::Warning, detail.to_owned())));
    } else if plugins.errors().next().is_none() {
        let detail = "every component loads, and takes its settings";
        note("configuration", Ok((Health::Passed, detail.to_owned())));
    }
    if !config.service.tokens.is_empty() {
        let at_hand = |_| (Health::Passed, "its tokens are at hand".to_owned());
        note("service", attestor_service::tokens(config).map(at_hand));
    }
    let access = Access::new(config, None)?;
    for (name, target) in &config.targets {
        let asks_for_more = |level: Option<Level>| level.is_some_and(|level| level != Level::L0);
        let mut rules = config.rules.iter().filter(|rule| rule.target == *name);
        let only = |health, detail: &str| Ok(vec![(health, detail.to_owned())]);
        let found = match plugins.connectors.get(name).map(|connector| &connector.description) {
            Some(connector) if target.capabilities.wanted_by(connector).next().is_none() => {
                only(Health::Passed, "its connector reads nothing")
            }
            Some(connector) => access.with_target(name, |capabilities, context| {
                let each =
                    capabilities.wanted_by(connector).map(|unit| unit.diagnose(context, connector));
                Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
            }),
            None if target.connector.is_some() => {
                only(Health::Failed, "its connector cannot be used")
            }
            None if asks_for_more(target.verify)
                || rules.any(|rule| asks_for_more(rule.verify)) =>
            {
                only(Health::Failed, "`verify` asks for more than L0, which needs a `connector`")
            }
            None => only(
                Health::Passed,
                "it has no connector, so only the tool's own answer is checked",
            ),
        };
        let found = found.unwrap_or_else(|error| vec![(Health::Failed, error.to_string())]);
        let warnings = allowances_without_cause(config, name).into_iter();
        for finding in found.into_iter().chain(warnings.map(|detail| (Health::Warning, detail))) {
            note(&format!("target {name}"), Ok(finding));
        }
    }
    for (position, rule) in config.rules.iter().enumerate() {
        if let Some(earlier) =
            config.rules.iter().take(position).find(|above| above.matches(&rule.target, &rule.verb))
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
    let own = config.targets.get(target).and_then(|target| target.with.clone());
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
    let deeds = log.verify(attestor_engine::Trust::any_signer(), |_| ())?.deeds;
    Ok((Health::Passed, format!("its key is at hand, and it verifies (deeds: {deeds})")))
}

/// It posts nothing, since that would tell someone of nothing.
fn alerts(config: &Config) -> Result<Finding, Error> {
    Ok(match Log::open(config).and_then(|mut log| log.alerts_waiting()) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        Ok(waiting @ 1..) => (
            Health::Warning,
            format!(
                "the webhook has yet to take {waiting}; `attestor amend` tries again, and says why it fails"
            ),
        ),
        _ => (Health::Passed, "the webhook's settings are at hand, and none waits".to_owned()),
    })
}
