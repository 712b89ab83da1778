//! Which rule and components an action gets.

use super::plugins::Plugins;
use super::{access, now};
use crate::components::{Components, Panel, SCHEMA};
use crate::evidence::{self, Evidence, Finding, GuestRecord, Relayed, Terms, random_hex};
use crate::hearing::Hearing;
use crate::{Action, Config, Error};
use attestor_sandbox::api::Level;
use attestor_sandbox::{Transcript, Wasm};

impl Hearing {
    /// Settles the rule and the components for a new action.
    pub fn convene(action: Action, config: &Config, plugins: &Plugins) -> Result<Self, Error> {
        let target = config.targets.get(&action.call.target);
        let rule = config.rule_for(&action.call.target, &action.call.verb).cloned();
        let connector = plugins.connectors.get(&action.call.target).cloned();
        let checks = rule.iter().flat_map(|rule| &rule.checks);
        let checks = checks
            .filter_map(|name| Some((name, plugins.checks.get(name)?, config.checks.get(name)?)));
        let wants = |capability| {
            connector.as_ref().is_some_and(|it| access::wants(&it.description, capability))
        };
        let granted = [("postgres", Level::L2), ("http", Level::L1), ("files", Level::L1)]
            .into_iter()
            .find(|(it, _)| wants(it))
            .map_or(Level::L0, |(_, level)| level);
        let observed = rule.as_ref().and_then(|it| it.observe.as_ref());
        let observer = observed.and_then(|name| {
            Some((plugins.connectors.get(name)?.clone(), config.targets.get(name)?))
        });
        let evidence = Evidence {
            version: evidence::VERSION,
            salt: random_hex()?,
            action: evidence::raw_action(&action)?,
            submitter: action.submitter.clone(),
            target: target.map(|it| Terms {
                origin: None,
                verify: it.verify,
                granted,
                limits: it.limits,
            }),
            rule: rule.as_ref().map(evidence::raw_rule).transpose()?,
            now: now(),
            first_judged: None,
            later_action: None,
            later_is_open: false,
            withheld: None,
            obstacles: Vec::new(),
            before: None,
            relay: observed.map(|_| Relayed::default()),
            observer: observer.as_ref().map(|(it, target)| {
                guest_record(&it.description.name, &it.wasm, target.with.clone())
            }),
            connector: connector.as_ref().map(|it| {
                guest_record(&it.description.name, &it.wasm, target.and_then(|it| it.with.clone()))
            }),
            schema: None,
            checks: checks
                .clone()
                .map(|(name, check, config)| guest_record(name, &check.wasm, config.with.clone()))
                .collect(),
            finding: Finding::default(),
        };
        let panel = Panel {
            connector,
            observer: observer.map(|(it, _)| it),
            schema: None,
            checks: checks.map(|(_, check, _)| check.clone()).collect(),
        };
        Ok(Self::new(action, rule, evidence, panel))
    }

    pub fn summon_validator(&mut self, components: &Components) -> Result<(), Error> {
        if self.panel.schema.is_none()
            && self.action.call.report.as_ref().is_some_and(|it| it.output_schema.is_some())
        {
            let validator = components.validator()?;
            self.evidence.schema = Some(guest_record(&validator.description.name, &SCHEMA, None));
            self.panel.schema = Some(validator);
        }
        Ok(())
    }
}

pub(crate) fn guest_record(name: &str, wasm: &Wasm, with: Option<String>) -> GuestRecord {
    GuestRecord {
        name: name.to_owned(),
        digest: wasm.digest().to_owned(),
        with,
        transcript: Transcript::default(),
    }
}
