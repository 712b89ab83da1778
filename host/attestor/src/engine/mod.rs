//! Judges actions and seals their deeds.

pub(crate) mod access;
mod amend;
mod attempt;
mod batch;
pub(crate) mod database;
mod lookahead;
pub(crate) mod plugins;
mod proxy;
mod relay;
mod seal;
mod upkeep;

pub use amend::Amended;
pub use attempt::Attempt;
pub use database::{Prepared, prepare_postgres};
pub use proxy::{Proxy, ProxyOptions};
pub use relay::Gateway;
pub use upkeep::Pruned;

use crate::components::{Components, Panel, SCHEMA};
use crate::evidence::{self, Evidence, Finding, Terms, Witness, random_hex};
use crate::hearing::{Heard, Hearing};
use crate::{Action, Checked, Config, Error, ErrorKind, log};
use access::Access;
use attestor_ledger::{After, Ledger, Signer};
use attestor_sandbox::api::Level;
use attestor_sandbox::{Grants, Transcript, Wasm};
use plugins::Plugins;
use seal::Draft;

/// Checks actions against their targets. Any number of these, in any number of processes, may
/// share one ledger.
pub struct Attestor {
    config: Config,
    components: Components,
    plugins: Plugins,
    access: Access,
    ledger: Ledger,
    signer: Signer,
}

impl Attestor {
    /// Loads the configuration's components and opens its ledger, which is made on first use with
    /// a new key. Any attempt whose lease has lapsed is sealed.
    pub fn open(config: Config) -> Result<Self, Error> {
        let mut components = Components::new()?;
        let plugins = Plugins::load(&config, &mut components)?;
        let access = Access::new(&config)?;
        let (ledger, signer) =
            Ledger::open_to_append(&config.state_folder(), &config.key_source()?)?;
        let mut attestor = Self { config, components, plugins, access, ledger, signer };
        attestor.seal_lapsed_attempts()?;
        Ok(attestor)
    }

    /// The public key that verifies this ledger, on one line.
    pub fn verifier_key(&self) -> String {
        self.signer.verifier_key()
    }

    /// Judges an action that has already run. The deed is durable when this returns.
    ///
    /// An action whose id is already sealed is not judged again: it gets its latest deed.
    pub fn check(&mut self, action: Action) -> Result<Checked, Error> {
        let (action, is_new) = self.admit(action)?;
        if !is_new {
            return self.recall(&action);
        }
        let mut hearing = self.prepare(action)?;
        let heard = self.hear(&mut hearing)?;
        let draft = self.draft(hearing, heard, None)?;
        self.seal_one(&draft)
    }

    /// Scrubs an action and gives it an id if it has none. True if the ledger does not know that id.
    fn admit(&mut self, action: Action) -> Result<(Action, bool), Error> {
        let mut action = self.scrub(action)?;
        if action.id().is_empty() {
            action.set_id(random_hex()?);
            return Ok((action, true));
        }
        let id = action.id();
        let is_new = self
            .ledger
            .read(|view| Ok::<_, Error>(view.deeds_of(id)?.is_empty() && !view.has_attempt(id)?))?;
        Ok((action, is_new))
    }

    fn scrub(&self, action: Action) -> Result<Action, Error> {
        let target_is_known = self.config.targets.contains_key(&action.call.target);
        action.scrubbed(&self.access.scrubber, target_is_known)
    }

    /// The latest deed of an action that was given before.
    fn recall(&mut self, action: &Action) -> Result<Checked, Error> {
        let id = action.id();
        let conflict = |why: &str| Error::new(ErrorKind::Conflict, format!("the id `{id}` {why}"));
        self.follow_rotation()?;
        let (core, key) = (&self.components.core, self.signer.verifier_key());
        self.ledger.read(|view| {
            let latest = view.deeds_of(id)?.pop().ok_or_else(|| conflict("belongs to an attempt that is still open"))?;
            let proven = log::proven(view, core, &key, latest)?;
            let pruned = || conflict(&format!("is sealed as deed {latest}, whose evidence has been pruned"));
            let evidence = Evidence::parse(proven.evidence.as_deref().ok_or_else(pruned)?)?;
            if !evidence.action()?.has_same_content(action) {
                return Err(conflict(&format!("is sealed as deed {latest} with other content; give this action an id of its own")));
            }
            Ok(Checked::new(proven.deed, evidence.finding))
        })
    }

    /// Settles the rule and the components for a new action.
    fn prepare(&mut self, action: Action) -> Result<Hearing, Error> {
        let target = self.config.targets.get(&action.call.target);
        let rule = self.config.rule_for(&action.call.target, &action.call.verb).cloned();
        let connector = self.plugins.connectors.get(&action.call.target).cloned();
        let checks = rule.iter().flat_map(|rule| &rule.checks);
        let checks = checks.filter_map(|name| {
            Some((name, self.plugins.checks.get(name)?, self.config.checks.get(name)?))
        });
        let wants = |capability| {
            connector.as_ref().is_some_and(|it| access::wants(&it.description, capability))
        };
        let granted = [("postgres", Level::L2), ("http", Level::L1)]
            .into_iter()
            .find(|(it, _)| wants(it))
            .map_or(Level::L0, |(_, level)| level);
        let evidence = Evidence {
            version: evidence::VERSION,
            salt: random_hex()?,
            action: evidence::raw_action(&action)?,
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
            obstacles: Vec::new(),
            before: None,
            relay: None,
            connector: connector.as_ref().map(|it| {
                witness(&it.description.name, &it.wasm, target.and_then(|it| it.with.clone()))
            }),
            schema: None,
            checks: checks
                .clone()
                .map(|(name, check, config)| witness(name, &check.wasm, config.with.clone()))
                .collect(),
            finding: Finding::default(),
        };
        let panel = Panel {
            connector,
            schema: None,
            checks: checks.map(|(_, check, _)| check.clone()).collect(),
        };
        Ok(Hearing { action, rule, evidence, panel, activity: None })
    }

    /// Runs the guests against the live target.
    fn hear(&mut self, hearing: &mut Hearing) -> Result<Heard, Error> {
        let report = hearing.action.call.report.as_ref();
        if hearing.panel.schema.is_none() && report.is_some_and(|it| it.output_schema.is_some()) {
            let validator = self.components.connector(&SCHEMA)?;
            hearing.evidence.schema = Some(witness(&validator.description.name, &SCHEMA, None));
            hearing.panel.schema = Some(validator);
        }
        let will_read = report.is_some() && hearing.evidence.obstacles.is_empty();
        let grants = if will_read { self.grants(hearing)? } else { Grants::default() };
        Ok(hearing.hear(Some(grants)))
    }

    fn grants(&mut self, hearing: &mut Hearing) -> Result<Grants, Error> {
        let (Some(connector), Some(terms)) =
            (&hearing.panel.connector, &mut hearing.evidence.target)
        else {
            return Ok(Grants::default());
        };
        let (grants, origin) = self.access.grants(
            &self.config,
            &hearing.action.call.target,
            &connector.description,
        )?;
        terms.origin = origin;
        Ok(Grants { activity: hearing.activity.clone(), ..grants })
    }

    /// Has the core judge. `first_deed` is the action's, if it has one.
    fn draft(
        &mut self,
        mut hearing: Hearing,
        heard: Heard,
        first_deed: Option<u64>,
    ) -> Result<Draft, Error> {
        if hearing.evidence.later_action.is_none()
            && let Some(record) = hearing.differing_record(&heard)
        {
            let (intent, after) = (
                hearing.action.intent(),
                After { at: hearing.action.call.at, deed: first_deed, now: hearing.evidence.now },
            );
            hearing.evidence.later_action =
                self.ledger.read(|view| view.later_action(&record, &intent, &after))?;
        }
        Draft::new(hearing, heard, &self.components.core)
    }
}

fn witness(name: &str, wasm: &Wasm, with: Option<String>) -> Witness {
    Witness {
        name: name.to_owned(),
        digest: wasm.digest().to_owned(),
        with,
        transcript: Transcript::default(),
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
