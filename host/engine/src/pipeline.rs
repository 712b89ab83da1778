//! The way of an action: admit, plan, guard, look before, observe, judge, seal.

use crate::batch::Batch;
use crate::config::GuardMode;
use crate::evaluation::{Answers, Evaluation, LiveGrants, LiveRuling, Precondition, decisions};
use crate::evidence::{self, Evidence, Guarded, Relayed, RulingRecord, random_hex};
use crate::neighbours::{self, LedgerHistory, Unsealed};
use crate::store::{ATTEMPTED_BEFORE, Draft};
use crate::time::{ms_after, now_ms};
use crate::{Action, Checked, Engine, Error, approvals, log, plan, postgres, withholding};
use attestor_capabilities::masking::SecretNames;
use attestor_common::lock;
use attestor_sandbox::api::{Moment, Subject};
use attestor_sandbox::sha256_hex;
use std::sync::Arc;
use std::time::Duration;

impl Engine {
    /// Judges an action that has run. False if its id was sealed before, and this is that deed.
    pub fn check(&self, action: Action) -> Result<(Checked, bool), Error> {
        let (action, is_new) = self.admit(action)?;
        if is_new && let Some(checked) = self.complete(self.plan(action.clone())?)? {
            return Ok((checked, true));
        }
        Ok((self.recall(&action)?, false))
    }

    /// For an action that is about to run: looks at the target, and records the attempt.
    /// If the guard stops the call, the error has its deed.
    pub fn begin(
        &self,
        action: Action,
        lease: Duration,
        relay: Option<Relayed>,
    ) -> Result<Evaluation, Error> {
        if action.call.report.is_some() {
            return Err(Error::invalid("an action that has not run yet has no `report`"));
        }
        let (action, is_new) = self.admit(action)?;
        // Before the guard, which may use up an approval.
        if !is_new {
            return Err(Error::conflict(action.id(), ATTEMPTED_BEFORE));
        }
        let mut attempt = self.plan(action)?;
        if self.guard_mode(&attempt.action) != GuardMode::Off {
            attempt = self.guard_call(attempt)?;
        }
        if relay.is_some() {
            let database = self.access.database(attempt.observed_target())?;
            attempt.evidence.oldest_open_xid = database.oldest_open_xid();
        }
        attempt.evidence.relay = relay.or(attempt.evidence.relay);
        let (grants, worker) =
            (self.grants(&mut attempt)?, self.worker(&attempt.action.call.target));
        attempt.look_before(grants.connector);
        drop(worker);
        self.store.begin_attempt(&attempt, ms_after(lease))?;
        Ok(attempt)
    }

    pub(crate) fn guard_mode(&self, Action { call, undoes, .. }: &Action) -> GuardMode {
        let configured = || self.config.guard_mode(&call.target, Some(&call.verb));
        undoes.as_ref().map_or_else(configured, |_| GuardMode::Refuse)
    }

    /// Runs the rule's checks before the tool.
    fn guard_call(&self, mut attempt: Evaluation) -> Result<Evaluation, Error> {
        let mut guarded = Guarded::default();
        if !attempt.guests.checks.is_empty() {
            let live = LiveRuling { connector: None, time: Duration::from_secs(u32::MAX.into()) };
            let record = guarded.rulings.push_mut(RulingRecord::new(Subject::Call));
            if self.guard_mode(&attempt.action) == GuardMode::Ask {
                record.asking = Some(approvals::of_call(&self.store, &attempt.action));
            }
            attempt.rule(&self.components.core, record, Some(live))?;
            approvals::apply_answer(&self.store, &attempt, record, true)?;
            // A refused call is sealed at once, and its alert with it.
            if record.request().is_some() {
                self.store.record_stop(attempt.action.id(), &mut guarded)?;
            }
        }
        attempt.evidence.guard = Some(guarded);
        if !attempt.was_refused() {
            return Ok(attempt);
        }
        attempt.evidence.relay = None;
        self.add_report(&mut attempt, r#"{"outcome": "refused", "source": "attestor guard"}"#)?;
        let conflict = Error::conflict(attempt.action.id(), ATTEMPTED_BEFORE);
        Err(self.complete(attempt)?.map_or(conflict, Error::refused))
    }

    /// Judges an attempt by its report. If its lease had lapsed, the deed is an amendment.
    pub fn finish(&self, mut attempt: Evaluation, report: &str) -> Result<Checked, Error> {
        self.add_report(&mut attempt, report)?;
        let sealed = self.complete(Evaluation { precondition: Precondition::None, ..attempt })?;
        sealed.ok_or_else(|| Error::runtime("sealing failed"))
    }

    /// Evaluates and seals. `None` if the precondition no longer holds.
    pub fn complete(&self, evaluation: Evaluation) -> Result<Option<Checked>, Error> {
        self.store.seal(self.evaluate(evaluation)?)
    }

    /// Observes and judges.
    pub(crate) fn evaluate(&self, mut evaluation: Evaluation) -> Result<Draft, Error> {
        let answers = self.observe(&mut evaluation, &Unsealed::default())?;
        self.judge(evaluation, answers, None)
    }

    /// Takes out secrets, and gives the action an id if it has none. True if the ledger does not know that id.
    pub fn admit(&self, action: Action) -> Result<(Action, bool), Error> {
        let mut action = self.scrub(action)?;
        if action.id().is_empty() {
            action.set_id(random_hex()?);
            return Ok((action, true));
        }
        let id = action.id();
        let is_new =
            self.store.read(|view| Ok(view.deeds_of(id)?.is_empty() && !view.has_attempt(id)?))?;
        Ok((action, is_new))
    }

    /// Settles the rule and the components for a new action.
    pub(crate) fn plan(&self, action: Action) -> Result<Evaluation, Error> {
        plan::evaluation(action, &self.config, &self.plugins)
    }

    /// In place of `plan`, for an action that is on record: its rule and components are the recorded ones.
    pub(crate) fn resume(&self, evidence: Evidence) -> Result<Evaluation, Error> {
        let guests = self.store.read(|view| self.components.recorded_guests(view, &evidence))?;
        let mut evaluation = Evaluation::from_evidence(evidence, guests)?;
        evaluation.recall_rulings(&self.components.core)?;
        // Its secrets are not known any more, so new ones get new numbers.
        let mut mask = lock(&evaluation.action.mask);
        mask.names = self.secret_names(&evaluation.action);
        mask.go_past(&evaluation.evidence.to_json()?);
        drop(mask);
        Ok(evaluation)
    }

    pub fn add_report(&self, attempt: &mut Evaluation, report: &str) -> Result<(), Error> {
        attempt.evidence.now = now_ms();
        let action = attempt.action.with_report(report)?;
        self.replace_action(attempt, action)
    }

    /// Runs the guests against the live target. A batch's `unsealed` deeds count among the action's neighbours.
    pub(crate) fn observe(
        &self,
        evaluation: &mut Evaluation,
        unsealed: &Unsealed,
    ) -> Result<Answers, Error> {
        plan::add_validator(evaluation, &self.components)?;
        if postgres::relay::prepare_activity(evaluation)? {
            // The rows may show which of the action's own values are secret.
            self.replace_action(evaluation, evaluation.action.clone())?;
        }
        // A tool that wrote nothing may still say that it did, so the connector must see that first.
        let must_be_seen = evaluation.activity.is_some() && !evaluation.action.only_selects();
        if must_be_seen {
            let answers = self.run_live(evaluation, unsealed)?;
            if answers.has_findings() || !withholding::withhold_output(evaluation, &self.config)? {
                return Ok(answers);
            }
        } else {
            withholding::withhold_output(evaluation, &self.config)?;
        }
        self.run_live(evaluation, unsealed)
    }

    fn run_live(&self, evaluation: &mut Evaluation, unsealed: &Unsealed) -> Result<Answers, Error> {
        let (mut grants, _worker) = match decisions::is_due(evaluation) {
            true => (self.grants(evaluation)?, self.worker(&evaluation.action.call.target)),
            false => (LiveGrants::default(), None),
        };
        grants.connector.history =
            Some(Arc::new(LedgerHistory::new(self, evaluation, unsealed.clone())));
        Ok(evaluation.run_guests(Some(grants)))
    }

    /// Looks for another action that explains a difference, and has the core decide.
    pub(crate) fn judge(
        &self,
        mut evaluation: Evaluation,
        answers: Answers,
        batch: Option<&mut Batch>,
    ) -> Result<Draft, Error> {
        if let Some((id, is_open)) = neighbours::superseder(self, &evaluation, &answers, batch)? {
            (evaluation.evidence.later_action, evaluation.evidence.later_is_open) =
                (Some(id), is_open);
        }
        Draft::new(evaluation, answers, &self.components.core)
    }

    /// The latest deed of an action that was sent before.
    pub fn recall(&self, action: &Action) -> Result<Checked, Error> {
        let id = action.id();
        let conflict = |why: &str| Error::conflict(id, why);
        let proven = self.store.read(|view| {
            let open = || conflict("belongs to an attempt that is still open");
            let latest = view.deeds_of(id)?.pop().ok_or_else(open)?;
            log::proven(view, &self.components.core, &self.store.key(view)?, latest)
        })?;
        let sealed = format!("is sealed as deed {}", proven.deed.index);
        let pruned = || conflict(&format!("{sealed}, whose evidence has been pruned"));
        let evidence = Evidence::parse(proven.evidence.as_deref().ok_or_else(pruned)?)?;
        let output = action.call.report.as_ref().and_then(|report| report.output.as_ref());
        let has_same_output = evidence
            .withheld
            .as_ref()
            .zip(output)
            .is_some_and(|(withheld, output)| withheld.sha256 == sha256_hex(output));
        let action = if has_same_output { &action.without_output()? } else { action };
        if !action.repeats(&evidence.action()?) {
            let why = "with other content or from another token; give this action an id of its own";
            return Err(conflict(&format!("{sealed} {why}")));
        }
        Ok(Checked::new(proven.deed, evidence.finding))
    }

    pub fn scrub(&self, action: Action) -> Result<Action, Error> {
        let is_known = self.config.targets.contains_key(&action.call.target);
        let names = self.secret_names(&action);
        action.scrubbed(&self.access.scrubber, is_known)?.masked(&names)
    }

    pub(crate) fn replace_action(
        &self,
        evaluation: &mut Evaluation,
        action: Action,
    ) -> Result<(), Error> {
        evaluation.action = self.scrub(action)?;
        evaluation.evidence.action = evidence::raw_action(&evaluation.action)?;
        Ok(())
    }

    /// Those of the action's target, and of the one that its rule observes.
    fn secret_names(&self, Action { call, .. }: &Action) -> SecretNames {
        let observed =
            self.config.rule_for(&call.target, &call.verb).and_then(|rule| rule.observe.as_ref());
        let mut names = SecretNames::default();
        for target in observed
            .into_iter()
            .chain([&call.target])
            .filter_map(|name| self.config.targets.get(name))
        {
            names.listed.extend_from_slice(&target.secret_names.listed);
            names.exempt.extend_from_slice(&target.secret_names.exempt);
        }
        names
    }

    pub(crate) fn grants(&self, evaluation: &mut Evaluation) -> Result<LiveGrants, Error> {
        let Evaluation { action, rule, evidence, guests, activity, .. } = evaluation;
        let (mut grants, mut activity) = (LiveGrants::default(), activity.clone());
        let question =
            evidence.guard.as_ref().map(|it| it.question(Moment::End, action.undoes.is_some()));
        if let Some(observer) = &guests.observer
            && let Some(name) = rule.as_ref().and_then(|rule| rule.observe.as_ref())
        {
            (grants.observer, _) = self.access.grants(name, &observer.description, &action.mask)?;
            grants.observer.activity =
                Some(activity.take().unwrap_or_else(postgres::relay::no_activity));
        }
        if let (Some(connector), Some(terms)) = (&guests.connector, &mut evidence.target) {
            (grants.connector, terms.origin) =
                self.access.grants(&action.call.target, &connector.description, &action.mask)?;
            grants.connector.activity = activity;
        }
        (grants.observer.question, grants.connector.question) = (question.clone(), question);
        Ok(grants)
    }
}
