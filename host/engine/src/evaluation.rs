//! Runs the guests on one action, and has the core judge what they say.
//!
//! A live check and a replay are this same code. They differ only in where the guests' exchanges
//! come from.

use crate::components::Panel;
use crate::config::Rule;
use crate::evidence::{BeforeLook, Evidence, Finding, GuestRecord};
use crate::records::{self, Records};
use crate::{Action, Error};
use attestor_ledger::Touch;
use attestor_sandbox::api::{
    self, Call, Case, CodedReason, Component, Deed, Description, Found, Interpretation, Judgement,
    Level, Obstacle, Outcome, Review, Settings, Testimony,
};
use attestor_sandbox::{Connector, Core, Grants, Run, Source, Transcript, sha256_hex};

pub(crate) const OTHER_ACTION_OPEN: &str = "other_action_open";

/// One action on its way to a judgement. Its evidence fills in as the guests run.
pub(crate) struct Hearing {
    pub action: Action,
    pub rule: Option<Rule>,
    pub evidence: Evidence,
    pub panel: Panel,
    /// What the action did through the relay, for a live run.
    pub activity: Option<std::sync::Arc<api::BoundActivity>>,
    /// What the observer may use, in a live run.
    pub observer_grants: Grants,
    /// In a live run too, the connector gets its recorded exchanges, and only the observer looks afresh.
    pub keeps_read_back: bool,
    /// When a read-back that is kept had ended, if another action may still be found to explain it.
    pub read_by: Option<i64>,
    /// The action's first deed, if it has one.
    pub first_deed: Option<u64>,
    /// Seeds the guests' random source. A replay must have the same.
    pub seed: String,
    /// The server says that the tool only reads. That decides what is stored, and never a verdict.
    pub is_said_to_read: bool,
    /// What the guests wrote for their authors.
    pub log: Vec<String>,
}

/// What the guests said.
#[derive(Default)]
pub(crate) struct Heard {
    connector: Option<Testimony>,
    observer: Option<Testimony>,
    schema: Option<Testimony>,
    checks: Vec<Review>,
}

impl Hearing {
    pub fn new(action: Action, rule: Option<Rule>, evidence: Evidence, panel: Panel) -> Self {
        // Not from the salt: an amendment has a salt of its own, and must recall the same before-look.
        Self {
            seed: action.id().to_owned(),
            action,
            rule,
            evidence,
            panel,
            activity: None,
            observer_grants: Grants::default(),
            keeps_read_back: false,
            is_said_to_read: false,
            read_by: None,
            first_deed: None,
            log: Vec::new(),
        }
    }

    pub fn from_evidence(evidence: Evidence, panel: Panel) -> Result<Self, Error> {
        Ok(Self::new(evidence.action()?, evidence.rule()?, evidence, panel))
    }

    /// Looks at the target before the tool runs.
    pub fn look_before(&mut self, grants: Grants) {
        let now = self.evidence.now;
        if let Some(connector) = &self.panel.connector {
            let ran =
                connector.look_before(&self.call_before(now), self.run(now, Source::Live(grants)));
            let blank =
                ran.answer == Ok(None) && ran.transcript.exchanges.is_empty() && ran.log.is_empty();
            self.evidence.before = Some(BeforeLook { now, transcript: ran.transcript, blank });
        }
    }

    /// Runs every guest: live with `grants`, or else on the recorded exchanges.
    pub fn hear(&mut self, grants: Option<Grants>) -> Heard {
        let live = grants.is_some();
        let source = |record: &mut GuestRecord, grants: Option<Grants>| {
            let recorded = std::mem::take(&mut record.transcript);
            grants.filter(|_| live).map_or(Source::Recorded(recorded), Source::Live)
        };
        let none = || Some(Grants::default());
        let now = self.evidence.now;
        let mut heard = Heard::default();
        if let (Some(connector), Some(mut record)) =
            (self.panel.connector.clone(), self.evidence.connector.clone())
        {
            let before = self.recall_before(&connector);
            let run = self.run(now, source(&mut record, grants.filter(|_| !self.keeps_read_back)));
            let (interpretation, ran) =
                connector.observe(&self.call(), before.as_deref(), run, |it| {
                    self.needs_observing(&connector, it)
                });
            let granted = self.evidence.target.as_ref().map_or(Level::L0, |terms| terms.granted);
            heard.connector =
                Some(testimony(&connector, granted, interpretation, ran.answer, &ran.transcript));
            self.log.extend(ran.log);
            self.evidence.connector = Some(GuestRecord { transcript: ran.transcript, ..record });
        }
        if let (Some(observer), Some(mut record)) =
            (&self.panel.observer, self.evidence.observer.take())
        {
            let settings = Settings {
                target: record.with.clone(),
                rule: self.rule.as_ref().and_then(|it| it.bounds.clone()),
            };
            let run = self.run(now, source(&mut record, Some(self.observer_grants.clone())));
            let is_due = self.action.call.report.is_some() && self.evidence.obstacles.is_empty();
            let (_, ran) =
                observer.observe(&Call { settings, ..self.call() }, None, run, |_| is_due);
            heard.observer =
                Some(testimony(observer, Level::L2, None, ran.answer, &ran.transcript));
            self.log.extend(ran.log);
            self.evidence.observer = Some(GuestRecord { transcript: ran.transcript, ..record });
        }
        heard.schema = self.hear_validator(live);
        for (check, mut record) in
            self.panel.checks.iter().zip(std::mem::take(&mut self.evidence.checks))
        {
            let run = self.run(now, source(&mut record, none()));
            let observations: Vec<_> = heard
                .connector
                .iter()
                .chain(&heard.observer)
                .filter_map(|it| it.answer.clone().ok()?)
                .collect();
            let ran = check.review(&self.action.call, &observations, record.with.as_ref(), run);
            heard
                .checks
                .push(Review { description: check.description.clone(), answer: ran.answer });
            self.log.extend(ran.log);
            self.evidence.checks.push(GuestRecord { transcript: ran.transcript, ..record });
        }
        heard
    }

    pub fn hear_validator(&mut self, is_live: bool) -> Option<Testimony> {
        let validator = self.panel.schema.as_ref()?;
        let record = self.evidence.schema.as_ref()?;
        if let Some(withheld) = &self.evidence.withheld {
            let answer = withheld.schema.clone()?.map(|reasons| Some(observation_of(reasons)));
            return Some(testimony(validator, Level::L0, None, answer, &record.transcript));
        }
        let call = Call { settings: Settings { target: None, rule: None }, ..self.call() };
        let source = match is_live {
            true => Source::Live(Grants::default()),
            false => Source::Recorded(record.transcript.clone()),
        };
        let run = self.run(self.evidence.now, source);
        let (_, ran) = validator.observe(&call, None, run, |_| true);
        let heard = testimony(validator, Level::L0, None, ran.answer, &ran.transcript);
        self.evidence.schema = Some(GuestRecord { transcript: ran.transcript, ..record.clone() });
        Some(heard)
    }

    /// What the connector makes of the action without reading the target.
    pub fn interpretation(&self) -> Option<Interpretation> {
        let run = self.run(self.evidence.now, Source::Live(Grants::default()));
        self.panel.connector.as_ref()?.interpret(&self.call(), run).answer.ok()
    }

    /// The records that the action tried to write to, told without reading the target.
    pub fn foreseen_touch(&self, interpretation: &Interpretation) -> Option<Touch> {
        self.touch_of(&interpretation.locators, Some(interpretation))
    }

    pub fn touch(&self, heard: &Heard) -> Option<Touch> {
        self.touch_of(heard.locators(), heard.connector.as_ref()?.interpretation.as_ref())
    }

    /// Names the action's records when what was read of them is not what it intended.
    pub fn differing_records(&self, heard: &Heard) -> Option<Records> {
        heard.observation()?.read_back.as_ref().filter(|it| it.found == Found::Other)?;
        Some(Records::of(&self.action.call.target, heard.locators())).filter(|it| !it.is_empty())
    }

    pub fn judge(&mut self, core: &Core, heard: Heard) -> Result<Judgement, Error> {
        let (rule, evidence) = (self.rule.as_ref(), &self.evidence);
        let is_tagged = evidence.relay.as_ref().is_some_and(|it| it.tagged);
        let open_action =
            evidence.later_action.as_ref().filter(|_| evidence.later_is_open).map(|id| Obstacle {
                code: OTHER_ACTION_OPEN.to_owned(),
                message: format!("Whether `{id}` wrote anything is not known yet."),
            });
        let judgement = core.judge(&Case {
            action: self.action.call.clone(),
            target_known: evidence.target.is_some(),
            verify: rule
                .and_then(|it| it.verify)
                .or(evidence.target.as_ref().and_then(|it| it.verify)),
            writes: rule.and_then(|it| it.writes).or(is_tagged.then_some(true)),
            max_age_ms: rule.and_then(|it| it.max_age_ms),
            relayed: evidence.relay.is_some(),
            now: evidence.now,
            first_judged: evidence.first_judged,
            later_action: evidence.later_action.clone(),
            obstacles: evidence.obstacles.iter().cloned().chain(open_action).collect(),
            schema: heard.schema,
            connectors: heard.connector.into_iter().chain(heard.observer).collect(),
            checks: heard.checks,
        })?;
        self.evidence.finding = Finding::from(&judgement);
        Ok(judgement)
    }

    /// The deed, but for what only the ledger can give it: its index, time, revision and what it amends.
    pub fn deed(&self, core: &Core, judgement: &Judgement, evidence_json: &str) -> Deed {
        let Evidence { connector, observer, schema, checks, rule, .. } = &self.evidence;
        let roles = connector
            .iter()
            .chain(observer)
            .map(|it| ("connector", it))
            .chain(schema.iter().map(|it| ("schema", it)));
        let component = |(role, it): (&str, &GuestRecord)| Component {
            role: role.to_owned(),
            name: it.name.clone(),
            digest: it.digest.clone(),
        };
        let coded = |it: &api::Reason| CodedReason {
            level: it.level,
            class: it.class,
            code: it.code.clone(),
        };
        let action = &self.action.call;
        Deed {
            index: 0,
            time: String::new(),
            revision: None,
            amends: None,
            id: action.id.clone(),
            actor: action.actor.clone(),
            verb: action.verb.clone(),
            target: action.target.clone(),
            rule: self.rule.as_ref().map(|rule| rule.id.clone()),
            outcome: judgement.outcome,
            verdict: judgement.verdict,
            level: judgement.level,
            required: judgement.required,
            effect: judgement.effect,
            pending: judgement.look_again_ms.is_some(),
            reasons: judgement.reasons.iter().map(coded).collect(),
            evidence_digest: sha256_hex(evidence_json),
            rule_digest: rule.as_ref().map(|rule| sha256_hex(rule.get())),
            core_digest: core.wasm.digest().to_owned(),
            components: roles.chain(checks.iter().map(|it| ("check", it))).map(component).collect(),
        }
    }

    /// What the before-look said is not stored: it is worked out again from what it read.
    fn recall_before(&mut self, connector: &Connector) -> Option<String> {
        let BeforeLook { now, transcript, blank } = self.evidence.before.take_if(|it| !it.blank)?;
        let ran = connector
            .look_before(&self.call_before(now), self.run(now, Source::Recorded(transcript)));
        self.evidence.before = Some(BeforeLook { now, transcript: ran.transcript, blank });
        self.log.extend(ran.log);
        ran.answer.ok().flatten()
    }

    /// A verb that only reads leaves nothing to read back, unless its rule says what to read.
    fn needs_observing(&self, connector: &Connector, interpretation: &Interpretation) -> bool {
        let has_settings = self.rule.as_ref().is_some_and(|rule| rule.with.is_some());
        let of_verb = || {
            connector
                .description
                .verbs
                .iter()
                .find(|it| it.name == self.action.call.verb)
                .map(|it| it.writes)
        };
        let only_reads = self.writes(Some(interpretation)).or_else(of_verb) == Some(false);
        let has_work = match self.panel.observer {
            Some(_) => of_verb().or(interpretation.writes) == Some(true),
            None => !only_reads || self.evidence.relay.is_some(),
        };
        self.action.call.report.is_some()
            && self.evidence.obstacles.is_empty()
            && (has_settings || has_work)
    }

    pub fn writes(&self, interpretation: Option<&Interpretation>) -> Option<bool> {
        self.rule.as_ref().and_then(|rule| rule.writes).or(interpretation.and_then(|it| it.writes))
    }

    fn touch_of(
        &self,
        locators: &[String],
        interpretation: Option<&Interpretation>,
    ) -> Option<Touch> {
        let (action, intent) = (&self.action.call, self.action.intent());
        let mut records = Records::of(&action.target, locators).digests();
        // A change log tells what each action did, so its connector has no use for the same calls.
        let has_log = self.evidence.target.as_ref().is_some_and(|it| it.granted == Level::L2);
        records.extend(
            (interpretation.is_some() && !has_log)
                .then(|| records::same_call(&action.target, &intent)),
        );
        let is_attempt = self.evidence.before.is_some();
        let may_run =
            action.report.as_ref().map_or(is_attempt, |it| it.outcome != Outcome::Refused);
        let reported = self.evidence.first_judged.unwrap_or(self.evidence.now);
        (may_run && !records.is_empty() && self.writes(interpretation) != Some(false)).then(|| {
            Touch {
                records,
                intent,
                at: action.at.filter(|_| !is_attempt).unwrap_or(reported),
                dated: is_attempt || action.at.is_some(),
            }
        })
    }

    fn call(&self) -> Call {
        let target = self.evidence.connector.as_ref().and_then(|record| record.with.clone());
        let settings =
            Settings { target, rule: self.rule.as_ref().and_then(|rule| rule.with.clone()) };
        Call { action: self.action.call.clone(), settings, now: self.evidence.now }
    }

    fn call_before(&self, now: i64) -> Call {
        let call = self.call();
        Call { action: api::Action { report: None, ..call.action }, now, ..call }
    }

    fn run(&self, now: i64, source: Source) -> Run {
        let limits = self.evidence.target.as_ref().map(|terms| terms.limits).unwrap_or_default();
        Run { limits, now, seed: format!("{now} {}", self.seed), source }
    }
}

impl Heard {
    /// The report's outcome, or the one that the connector read in it.
    pub fn outcome(&self, action: &Action) -> Option<Outcome> {
        let reread = self.connector.as_ref().and_then(|it| it.interpretation.as_ref()?.outcome);
        Some(reread.unwrap_or(action.call.report.as_ref()?.outcome))
    }

    /// The sentences of what the checks found.
    pub fn objections(&self) -> Vec<String> {
        let reasons = self.checks.iter().flat_map(|it| it.answer.iter().flatten());
        reasons.map(|it| it.message.clone()).collect()
    }

    pub fn observation(&self) -> Option<&api::Observation> {
        self.connector.as_ref()?.answer.as_ref().ok()?.as_ref()
    }

    fn locators(&self) -> &[String] {
        let observed = self.observation().map(|it| &it.locators).filter(|it| !it.is_empty());
        let interpreted = || Some(&self.connector.as_ref()?.interpretation.as_ref()?.locators);
        observed.or_else(interpreted).map_or(&[], Vec::as_slice)
    }
}

fn observation_of(reasons: Vec<api::Reason>) -> api::Observation {
    api::Observation {
        reasons,
        read_back: None,
        change: api::Change::NotObserved,
        locators: Vec::new(),
        look_again_ms: None,
        differences: Vec::new(),
        observed: None,
        data: None,
    }
}

fn testimony(
    connector: &Connector,
    granted: Level,
    interpretation: Option<Interpretation>,
    answer: Result<Option<api::Observation>, api::Fault>,
    transcript: &Transcript,
) -> Testimony {
    let observation = answer.as_ref().ok().and_then(Option::as_ref);
    Testimony {
        description: abridged(&connector.description, observation),
        granted,
        reads: transcript.reads(),
        change_log: transcript.change_log(),
        interpretation,
        answer,
    }
}

/// Without the codes that went unused: each string costs a call into the core.
fn abridged(description: &Description, observation: Option<&api::Observation>) -> Description {
    let is_used = |declared: &&api::ReasonCode| {
        observation.is_some_and(|it| {
            it.read_back.as_ref().is_some_and(|it| it.code == declared.code)
                || it.reasons.iter().any(|it| it.code == declared.code)
        })
    };
    Description {
        name: description.name.clone(),
        version: description.version.clone(),
        level: description.level,
        verbs: description.verbs.clone(),
        codes: description.codes.iter().filter(is_used).cloned().collect(),
        capabilities: Vec::new(),
        usual_url: None,
        refused_credentials: Vec::new(),
    }
}
