//! Runs a plugin's cases through the real sandbox and core. Nothing is sealed.

use super::case::Case;
use super::conformance::{FAULTS, Fault};
use super::script::Script;
use super::table::Table;
use super::{Kind, Product};
use attestor_capabilities::wants;
use attestor_common::lock;
use attestor_engine::access::Access;
use attestor_engine::components::Components;
use attestor_engine::evaluation::{Evaluation, LiveGrants};
use attestor_engine::files::Folder;
use attestor_engine::plugins::Plugins;
use attestor_engine::{Config, Error, Verdict, plan};
use attestor_sandbox::api::{Effect, Judgement, Reason};
use attestor_sandbox::{Exchange, Grants, Interpreter, Transport};
use serde::Serialize;
use std::path::Path;
use std::sync::Arc;

pub struct Trial {
    config: Config,
    kind: Kind,
    components: Components,
    plugins: Plugins,
    access: Access,
    cases: Vec<Case>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Failed,
    NotMade,
}

#[derive(Serialize)]
pub struct Outcome {
    pub name: String,
    pub status: Status,
    pub detail: String,
    /// Of a case: its effect, its reasons and when it would be looked at again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found: Option<Found>,
    /// What the guests wrote.
    pub log: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Found {
    effect: Effect,
    reasons: Vec<Reason>,
    look_again_ms: Option<u64>,
}

/// One run of one case.
struct Played {
    evaluation: Evaluation,
    judgement: Judgement,
    unrecorded: Option<String>,
}

impl Trial {
    /// `names` picks some of the cases, or is empty for all. With `source`, that is tried in place of the component.
    pub fn open(
        config: Config,
        names: &[String],
        source: Option<&Arc<Interpreter>>,
    ) -> Result<Self, Error> {
        let Product { file, table: Table { kind, .. } } =
            if source.is_some() { Product::of(&config) } else { Product::built(&config) }?;
        let folder = config.source.beside("cases");
        let listed = Folder::open(&config.source.beside("."))?.list("cases")?;
        let is_json = |name: &str| name.to_lowercase().ends_with(".json");
        let listed: Vec<_> =
            listed.into_iter().filter(|name| is_json(name) && !name.starts_with('.')).collect();
        let named = names.iter().map(|name| name.trim_start_matches("cases/")).map(|name| {
            let by_stem =
                listed.iter().find(|file| Path::new(file).file_stem() == Some(name.as_ref()));
            by_stem
                .cloned()
                .unwrap_or_else(|| name.to_owned() + if is_json(name) { "" } else { ".json" })
        });
        let files = if names.is_empty() { listed.clone() } else { named.collect() };
        let cases = files
            .iter()
            .map(|file| Case::load(&folder.join(file)))
            .collect::<Result<Vec<_>, _>>()?;
        if cases.is_empty() {
            return Err(Error::invalid(format!("there is no case in {}", folder.display())));
        }
        let components = Components::new()?;
        let plugins =
            Plugins::load_with(&config, &components, None, source.map(|it| (&*file, it)))?;
        plugins.errors().next().cloned().map_or(Ok(()), Err)?;
        Ok(Self { access: Access::new(&config, None)?, config, kind, components, plugins, cases })
    }

    /// Reads the live target, and writes what it said into the cases. Returns their names.
    pub fn record(&mut self, only_new: bool) -> Result<Vec<String>, Error> {
        let (mut cases, mut recorded) = (std::mem::take(&mut self.cases), Vec::new());
        for case in cases.iter_mut().filter(|case| !only_new || case.exchanges.is_none()) {
            let mut evaluation = self.plan(case, attestor_engine::time::now_ms(), |_| ())?.0;
            let grants = match &evaluation.guests.connector {
                Some(connector) => {
                    self.access
                        .grants(
                            &case.action.call.target,
                            &connector.description,
                            &evaluation.action.mask,
                        )?
                        .0
                }
                None => Grants::default(),
            };
            let answers = evaluation
                .run_guests(Some(LiveGrants { connector: grants, ..LiveGrants::default() }));
            let judgement = evaluation.judge(&self.components.core, answers)?;
            let complaint = match (&case.expected, &case.exchanges) {
                (Some(_), Some(_)) => case.complaint(&judgement).map(|complaint| {
                    complaint + " To record it all the same, take out its `expect`."
                }),
                (None, _) if judgement.verdict == Verdict::Unverifiable => Some(
                    "If it is meant to be UNVERIFIABLE, give it that as its `expect`.".to_owned(),
                ),
                _ => None,
            };
            if let Some(complaint) = complaint {
                let message =
                    format!("{} was left as it is. {} {complaint}", case.name(), judgement.summary);
                return Err(Error::invalid(message));
            }
            case.save(
                &evaluation.action,
                evaluation.evidence.now,
                exchanges_of(&evaluation),
                &judgement,
            )?;
            *case = Case::load(&case.file)?;
            recorded.push(case.name());
        }
        self.cases = cases;
        Ok(recorded)
    }

    /// The cases, and then the conformance suite on them.
    pub fn run(&self, mut each: impl FnMut(Outcome)) -> Result<(), Error> {
        let mut unsteady = None;
        for case in &self.cases {
            let exchanges = case.exchanges.as_deref().unwrap_or_default();
            let Played { evaluation, judgement, unrecorded } =
                self.play(case, exchanges, |_| ())?;
            let again = self
                .play(case, exchanges, |evaluation| evaluation.seed.push('+'))?
                .evaluation
                .evidence;
            if (&again.finding, &again.connector)
                != (&evaluation.evidence.finding, &evaluation.evidence.connector)
            {
                unsteady.get_or_insert(format!(
                    "With other random numbers, {} gives: {}",
                    case.name(),
                    again.finding.summary
                ));
            }
            let unrecorded = unrecorded.map(|request| {
                format!(
                    "It asked for {request}, which is not in the case; add it, or run with `--record {}`.", case.name()
                )
            });
            let complaint = unrecorded.or_else(|| case.complaint(&judgement));
            let found =
                format!("{} at {}: {}", judgement.verdict, judgement.level, judgement.summary);
            let Judgement { effect, reasons, look_again_ms, .. } = judgement;
            each(Outcome {
                log: evaluation.log,
                found: Some(Found { effect, reasons, look_again_ms }),
                ..Outcome::of(
                    case.name(),
                    complaint.map(|complaint| format!("{complaint} {found}")),
                    found,
                )
            });
        }
        let faults = if self.kind == Kind::Connector { FAULTS.as_slice() } else { &[] };
        for fault in faults {
            each(self.with_fault(fault, &self.cases)?);
        }
        each(Outcome::of(
            "deterministic".to_owned(),
            unsteady,
            "Each case gives the same answer with other random numbers.".to_owned(),
        ));
        Ok(())
    }

    fn with_fault(&self, fault: &Fault, cases: &[Case]) -> Result<Outcome, Error> {
        let (name, mut tried) = (format!("given {}", fault.name), 0);
        for (case, spoiled) in
            cases.iter().filter_map(|case| Some((case, fault.inject(case.exchanges.as_ref()?)?)))
        {
            // A check's objection would hide what the connector says.
            let Played { evaluation, judgement, .. } =
                self.play(case, &spoiled, |evaluation| evaluation.guests.checks.clear())?;
            if fault.forbids(&judgement) {
                let complaint =
                    format!("{} is {}: {}", case.name(), judgement.verdict, judgement.summary);
                return Ok(Outcome {
                    log: evaluation.log,
                    ..Outcome::of(name, Some(complaint), String::new())
                });
            }
            tried += 1;
        }
        Ok(match tried {
            0 => Outcome {
                status: Status::NotMade,
                ..Outcome::of(name, None, "No case has a request that could meet this.".to_owned())
            },
            _ => Outcome::of(name, None, "Each case stays unverified.".to_owned()),
        })
    }

    fn play(
        &self,
        case: &Case,
        exchanges: &[Exchange],
        prepare: impl FnOnce(&mut Evaluation),
    ) -> Result<Played, Error> {
        let (mut evaluation, before) = self.plan(case, case.now, prepare)?;
        let script = Arc::new(Script::new(exchanges));
        let answers = evaluation.run_guests(Some(LiveGrants {
            connector: Grants {
                history: Some(Arc::new(case.others.clone())),
                ..self.grants(&evaluation, &script)
            },
            ..LiveGrants::default()
        }));
        let judgement = evaluation.judge(&self.components.core, answers)?;
        let unrecorded = before.or(lock(&script.unrecorded).take());
        Ok(Played { evaluation, judgement, unrecorded })
    }

    /// Makes any before-look too, and gives what that asked for in vain.
    fn plan(
        &self,
        case: &Case,
        now: i64,
        prepare: impl FnOnce(&mut Evaluation),
    ) -> Result<(Evaluation, Option<String>), Error> {
        let target = &case.action.call.target;
        let Some(known) = self.config.targets.get(target) else {
            return Err(Error::invalid(format!(
                "{}: {}",
                case.file.display(),
                self.config.no_such_target(target)
            )));
        };
        let action = case
            .action
            .clone()
            .scrubbed(&self.access.scrubber, true)?
            .masked(&known.secret_names)?;
        let mut evaluation = plan::evaluation(action, &self.config, &self.plugins)?;
        plan::add_validator(&mut evaluation, &self.components)?;
        evaluation.evidence.now = now;
        prepare(&mut evaluation);
        let script = Arc::new(Script::new(case.before.as_deref().unwrap_or_default()));
        if case.before.is_some() {
            evaluation.look_before(self.grants(&evaluation, &script));
        }
        Ok((evaluation, lock(&script.unrecorded).take()))
    }

    /// What the target would grant, with the script in its place.
    fn grants(&self, evaluation: &Evaluation, script: &Arc<Script>) -> Grants {
        let connector = evaluation.guests.connector.as_ref().map(|it| &it.description);
        let wanted = |capability| connector.is_some_and(|it| wants(it, capability));
        let target = self.config.targets.get(&evaluation.action.call.target);
        let recording: Arc<dyn Transport> = script.clone();
        Grants {
            http: target.zip(connector).filter(|_| wanted("http")).map(|(target, connector)| {
                target.capabilities.http.recorded(&recording, connector, &self.access.scrubber)
            }),
            grpc: target
                .filter(|_| wanted("grpc"))
                .map(|it| it.capabilities.grpc.screened(script.clone())),
            postgres: wanted("postgres").then(|| script.clone() as _),
            files: wanted("files").then(|| script.clone() as _),
            activity: None,
            question: None,
            history: None,
            wait: wanted("wait"),
            skips_pauses: true,
        }
    }
}

fn exchanges_of(evaluation: &Evaluation) -> &[Exchange] {
    evaluation.evidence.connector.as_ref().map_or(&[], |record| &record.transcript.exchanges)
}

impl Outcome {
    fn of(name: String, complaint: Option<String>, otherwise: String) -> Self {
        let status = if complaint.is_some() { Status::Failed } else { Status::Passed };
        Self { name, status, detail: complaint.unwrap_or(otherwise), found: None, log: Vec::new() }
    }
}
