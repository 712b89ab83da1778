//! Judges actions and seals their deeds.

pub(crate) mod access;
mod amend;
mod attempt;
mod batch;
mod convene;
pub(crate) mod database;
pub(crate) mod files;
mod gateway;
mod history;
mod lookahead;
mod masked;
pub(crate) mod plugins;
mod pool;
mod prepare;
mod proxy;
mod relay;
mod seal;
mod service;
mod shared_ledger;
mod sql;
mod supersession;
mod upkeep;
mod withholding;

pub use amend::Amended;
pub use attempt::Attempt;
pub use gateway::Gateway;
pub use prepare::{PostgresSetup, Prepared, prepare_postgres, set_up_postgres};
pub use proxy::{Proxy, ProxyOptions};
pub use service::Service;
pub(crate) use service::tokens;
pub use upkeep::Pruned;

use crate::components::Components;
use crate::evidence::{self, Evidence, random_hex};
use crate::hearing::{Heard, Hearing};
use crate::masking::SecretNames;
use crate::{Action, Checked, Config, Error, ErrorKind, log};
use access::Access;
use attestor_ledger::Signer;
use attestor_sandbox::{Grants, lock, sha256_hex};
pub(crate) use convene::guest_record;
use history::{LedgerHistory, Timing, Unsealed};
use plugins::Plugins;
use pool::Parts;
use seal::Draft;
use shared_ledger::SharedLedger;
use std::sync::Arc;

/// Checks actions against their targets. Any number of these, in any number of processes, may
/// share one ledger.
pub struct Attestor {
    config: Config,
    components: Components,
    plugins: Plugins,
    access: Access,
    ledger: SharedLedger,
    signer: Signer,
    /// A batch's deeds that await their commit.
    unsealed: Unsealed,
}

impl Attestor {
    /// Loads the configuration's components and opens its ledger, which is made on first use with
    /// a new key. Any attempt whose lease has lapsed is sealed.
    pub fn open(config: Config) -> Result<Self, Error> {
        Self::open_for(config, None)
    }

    /// With a `target`, only the components that its actions need are loaded.
    fn open_for(config: Config, target: Option<&str>) -> Result<Self, Error> {
        let mut attestor = Parts::open(config, target)?;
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
        let draft = self.draft(hearing, heard)?;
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
        let (names, is_known) =
            (self.secret_names(&action), self.config.targets.contains_key(&action.call.target));
        action.scrubbed(&self.access.scrubber, is_known)?.masked(&names)
    }

    /// Those of its target, and of the one that its rule observes.
    fn secret_names(&self, action: &Action) -> SecretNames {
        let (targets, call) = (&self.config.targets, &action.call);
        let observed =
            self.config.rule_for(&call.target, &call.verb).and_then(|it| it.observe.as_ref());
        let all = || observed.into_iter().chain([&call.target]).filter_map(|it| targets.get(it));
        SecretNames {
            listed: all().flat_map(|it| it.secret_names.listed.clone()).collect(),
            exempt: all().flat_map(|it| it.secret_names.exempt.clone()).collect(),
        }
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
            let output = action.call.report.as_ref().and_then(|it| it.output.as_ref());
            let has_same_output = evidence.withheld.as_ref().is_some_and(|it| output.map(sha256_hex).as_ref() == Some(&it.sha256));
            let action = if has_same_output { &action.without_output()? } else { action };
            if !action.repeats(&evidence.action()?) {
                return Err(conflict(&format!("is sealed as deed {latest} with other content or from another token; give this action an id of its own")));
            }
            Ok(Checked::new(proven.deed, evidence.finding))
        })
    }

    fn prepare(&self, action: Action) -> Result<Hearing, Error> {
        Hearing::convene(action, &self.config, &self.plugins)
    }

    /// Runs the guests against the live target.
    fn hear(&mut self, hearing: &mut Hearing) -> Result<Heard, Error> {
        hearing.summon_validator(&self.components)?;
        self.mask_activity(hearing)?;
        hearing.withhold_output(&self.config)?;
        let will_read =
            hearing.action.call.report.is_some() && hearing.evidence.obstacles.is_empty();
        let grants = if will_read { self.grants(hearing)? } else { Grants::default() };
        let history = LedgerHistory {
            ledger: self.ledger.clone(),
            core: Arc::clone(&self.components.core),
            unsealed: Arc::clone(&self.unsealed),
            action: hearing.action.clone(),
            timing: Timing::of(hearing),
        };
        Ok(hearing.hear(Some(Grants { history: Some(Arc::new(history)), ..grants })))
    }

    /// The rows may show which of the action's own values are secret, so it is masked again after them.
    fn mask_activity(&self, hearing: &mut Hearing) -> Result<(), Error> {
        let binding = hearing.evidence.relay.as_mut().and_then(|it| it.binding.as_mut());
        if let Some(activity) = hearing.activity.as_mut().map(Arc::make_mut) {
            let mut mask = lock(&hearing.action.mask);
            mask.statements(
                &mut activity.statements,
                activity.other_sql.as_deref_mut().unwrap_or_default(),
            );
            binding
                .into_iter()
                .for_each(|it| it.rewrite(|statements, sql| mask.statements(statements, sql)));
            drop(mask);
            hearing.action = self.scrub(hearing.action.clone())?;
            hearing.evidence.action = evidence::raw_action(&hearing.action)?;
        }
        Ok(())
    }

    fn grants(&mut self, hearing: &mut Hearing) -> Result<Grants, Error> {
        let mut activity = hearing.activity.clone();
        if let Some((observer, name)) = hearing
            .panel
            .observer
            .as_ref()
            .zip(hearing.rule.as_ref().and_then(|it| it.observe.as_ref()))
        {
            let unbound = || attestor_postgres::Binding::default().activity(Ok(Vec::new())).into();
            let (grants, _) = self.access.grants(
                &self.config,
                name,
                &observer.description,
                &hearing.action.mask,
            )?;
            hearing.observer_grants =
                Grants { activity: Some(activity.take().unwrap_or_else(unbound)), ..grants };
        }
        let (Some(connector), Some(terms)) =
            (&hearing.panel.connector, &mut hearing.evidence.target)
        else {
            return Ok(Grants::default());
        };
        let (grants, origin) = self.access.grants(
            &self.config,
            &hearing.action.call.target,
            &connector.description,
            &hearing.action.mask,
        )?;
        terms.origin = origin;
        Ok(Grants { activity, ..grants })
    }

    /// Has the core judge.
    fn draft(&mut self, mut hearing: Hearing, heard: Heard) -> Result<Draft, Error> {
        if hearing.evidence.later_action.is_none()
            && (!hearing.keeps_read_back || hearing.read_by.is_some())
            && let Some(later) = self.superseder(&hearing, &heard)?
        {
            (hearing.evidence.later_action, hearing.evidence.later_is_open) =
                (Some(later.id), later.explanation == supersession::Explanation::Unknown);
        }
        Draft::new(hearing, heard, &self.components.core)
    }
}

pub(crate) fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
