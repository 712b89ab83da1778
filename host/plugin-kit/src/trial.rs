//! Runs a plugin's cases through the real sandbox and core. Nothing is sealed.

use super::case::Case;
use super::conformance::{MISHAPS, Mishap};
use super::script::Script;
use super::{Kind, Product};
use crate::components::Components;
use crate::engine::access::{Access, wants};
use crate::engine::plugins::Plugins;
use crate::hearing::Hearing;
use crate::input::Folder;
use crate::{Config, Error, ErrorKind, Verdict};
use attestor_sandbox::api::Judgement;
use attestor_sandbox::{Exchange, Grants, lock};
use serde::Serialize;
use std::path::{Path, PathBuf};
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
pub enum Standing {
    Passed,
    Failed,
    NotMade,
}

#[derive(Serialize)]
pub struct Outcome {
    pub name: String,
    pub status: Standing,
    pub detail: String,
    /// What the guests wrote.
    pub log: Vec<String>,
}

/// One run of one case.
struct Played {
    hearing: Hearing,
    judgement: Judgement,
    unrecorded: Option<String>,
}

impl Trial {
    /// `names` picks some of the cases, or is empty for all.
    pub fn open(config: Config, names: &[String]) -> Result<Self, Error> {
        let kind = Product::built(&config)?.kind;
        let folder = config.source.beside("cases");
        let listed = Folder::open(&config.source.beside("."))?.list("cases")?;
        let is_json = |name: &str| name.to_lowercase().ends_with(".json");
        let listed: Vec<_> =
            listed.into_iter().filter(|it| is_json(it) && !it.starts_with('.')).collect();
        let named = names.iter().map(|it| it.trim_start_matches("cases/")).map(|name| {
            let by_stem = listed.iter().find(|it| Path::new(it).file_stem() == Some(name.as_ref()));
            by_stem
                .cloned()
                .unwrap_or_else(|| name.to_owned() + if is_json(name) { "" } else { ".json" })
        });
        let files = if names.is_empty() { listed.clone() } else { named.collect() };
        let cases =
            files.iter().map(|it| Case::load(&folder.join(it))).collect::<Result<Vec<_>, _>>()?;
        if cases.is_empty() {
            return Err(Error::new(
                ErrorKind::Input,
                format!("there is no case in {}", folder.display()),
            ));
        }
        let mut components = Components::new()?;
        let plugins = Plugins::load(&config, &mut components, None)?;
        Ok(Self { access: Access::new(&config, None)?, config, kind, components, plugins, cases })
    }

    /// A source that has changed since the component was built.
    pub fn newer_source(&self) -> Option<PathBuf> {
        let changed = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
        let built = changed(&Product::of(&self.config).ok()?.file)?;
        let below_src = self.config.source.beside("src").read_dir().into_iter().flatten().flatten();
        let scripts = ["plugin.js", "plugin.py"].map(|it| self.config.source.beside(it));
        below_src.map(|it| it.path()).chain(scripts).find(|it| changed(it) > Some(built))
    }

    /// Reads the live target, and writes what it said into the cases. Returns their names.
    pub fn record(&mut self, only_new: bool) -> Result<Vec<String>, Error> {
        let (mut cases, mut recorded) = (std::mem::take(&mut self.cases), Vec::new());
        for case in cases.iter_mut().filter(|it| !only_new || it.exchanges.is_none()) {
            let mut hearing = self.convene(case, crate::engine::now(), |_| ())?.0;
            let grants = match &hearing.panel.connector {
                Some(it) => {
                    self.access
                        .grants(
                            &self.config,
                            &case.action.call.target,
                            &it.description,
                            &hearing.action.mask,
                        )?
                        .0
                }
                None => Grants::default(),
            };
            let heard = hearing.hear(Some(grants));
            let judgement = hearing.judge(&self.components.core, heard)?;
            let complaint = match (&case.expected, &case.exchanges) {
                (Some(_), Some(_)) => case
                    .complaint(&judgement)
                    .map(|it| it + " To record it all the same, take out its `expect`."),
                (None, _) if judgement.verdict == Verdict::Unverifiable => Some(
                    "If it is meant to be UNVERIFIABLE, give it that as its `expect`.".to_owned(),
                ),
                _ => None,
            };
            if let Some(complaint) = complaint {
                let message =
                    format!("{} was left as it is. {} {complaint}", case.name(), judgement.summary);
                return Err(Error::new(ErrorKind::Input, message));
            }
            case.save(&hearing.action, hearing.evidence.now, exchanges_of(&hearing), &judgement)?;
            *case = Case::load(&case.file)?;
            recorded.push(case.name());
        }
        self.cases = cases;
        Ok(recorded)
    }

    /// The cases, and then the conformance suite on them.
    pub fn run(mut self, mut each: impl FnMut(Outcome)) -> Result<(), Error> {
        let (cases, mut unsteady) = (std::mem::take(&mut self.cases), None);
        for case in &cases {
            let exchanges = case.exchanges.as_deref().unwrap_or_default();
            let Played { hearing, judgement, unrecorded } = self.play(case, exchanges, |_| ())?;
            let again = self.play(case, exchanges, |it| it.seed.push('+'))?.hearing.evidence;
            if (&again.finding, &again.connector)
                != (&hearing.evidence.finding, &hearing.evidence.connector)
            {
                unsteady.get_or_insert(format!(
                    "With other random numbers, {} gives: {}",
                    case.name(),
                    again.finding.summary
                ));
            }
            let unrecorded = unrecorded.map(|it| {
                format!(
                    "It asked for {it}, which is not in the case; add it, or run with `--record {}`.", case.name()
                )
            });
            let complaint = unrecorded.or_else(|| case.complaint(&judgement));
            let found =
                format!("{} at {}: {}", judgement.verdict, judgement.level, judgement.summary);
            each(Outcome {
                log: hearing.log,
                ..Outcome::of(case.name(), complaint.map(|it| format!("{it} {found}")), found)
            });
        }
        let mishaps = if self.kind == Kind::Connector { MISHAPS.as_slice() } else { &[] };
        for mishap in mishaps {
            each(self.withstands(mishap, &cases)?);
        }
        each(Outcome::of(
            "deterministic".to_owned(),
            unsteady,
            "Each case gives the same answer with other random numbers.".to_owned(),
        ));
        Ok(())
    }

    fn withstands(&mut self, mishap: &Mishap, cases: &[Case]) -> Result<Outcome, Error> {
        let (name, mut tried) = (format!("given {}", mishap.name), 0);
        for (case, spoiled) in
            cases.iter().filter_map(|it| Some((it, mishap.befall(it.exchanges.as_ref()?)?)))
        {
            // A check's objection would hide what the connector says.
            let Played { hearing, judgement, .. } =
                self.play(case, &spoiled, |it| it.panel.checks.clear())?;
            if mishap.forbids(&judgement) {
                let complaint =
                    format!("{} is {}: {}", case.name(), judgement.verdict, judgement.summary);
                return Ok(Outcome {
                    log: hearing.log,
                    ..Outcome::of(name, Some(complaint), String::new())
                });
            }
            tried += 1;
        }
        Ok(match tried {
            0 => Outcome {
                status: Standing::NotMade,
                ..Outcome::of(name, None, "No case has a request that could meet this.".to_owned())
            },
            _ => Outcome::of(name, None, "Each case stays unverified.".to_owned()),
        })
    }

    fn play(
        &mut self,
        case: &Case,
        exchanges: &[Exchange],
        prepare: impl FnOnce(&mut Hearing),
    ) -> Result<Played, Error> {
        let (mut hearing, before) = self.convene(case, case.now, prepare)?;
        let script = Arc::new(Script::new(exchanges));
        let heard = hearing.hear(Some(self.grants(&hearing, &script)));
        let judgement = hearing.judge(&self.components.core, heard)?;
        let unrecorded = before.or(lock(&script.unrecorded).take());
        Ok(Played { hearing, judgement, unrecorded })
    }

    /// Makes any before-look too, and gives what that asked for in vain.
    fn convene(
        &mut self,
        case: &Case,
        now: i64,
        prepare: impl FnOnce(&mut Hearing),
    ) -> Result<(Hearing, Option<String>), Error> {
        let target = &case.action.call.target;
        let Some(known) = self.config.targets.get(target) else {
            return Err(Error::new(
                ErrorKind::Input,
                format!("{}: {}", case.file.display(), self.config.no_such_target(target)),
            ));
        };
        let action = case
            .action
            .clone()
            .scrubbed(&self.access.scrubber, true)?
            .masked(&known.secret_names)?;
        let mut hearing = Hearing::convene(action, &self.config, &self.plugins)?;
        hearing.summon_validator(&self.components)?;
        hearing.evidence.now = now;
        prepare(&mut hearing);
        let script = Arc::new(Script::new(case.before.as_deref().unwrap_or_default()));
        if case.before.is_some() {
            hearing.look_before(self.grants(&hearing, &script));
        }
        Ok((hearing, lock(&script.unrecorded).take()))
    }

    /// What the target would grant, with the script in its place.
    fn grants(&self, hearing: &Hearing, script: &Arc<Script>) -> Grants {
        let wanted = |capability| {
            hearing.panel.connector.as_ref().is_some_and(|it| wants(&it.description, capability))
        };
        Grants {
            http: self
                .access
                .guard(&self.config, &hearing.action.call.target, script.clone())
                .filter(|_| wanted("http")),
            postgres: wanted("postgres").then(|| script.clone() as _),
            files: wanted("files").then(|| script.clone() as _),
            activity: None,
            history: None,
            wait: wanted("wait"),
            skips_pauses: true,
        }
    }
}

fn exchanges_of(hearing: &Hearing) -> &[Exchange] {
    hearing.evidence.connector.as_ref().map_or(&[], |it| &it.transcript.exchanges)
}

impl Outcome {
    fn of(name: String, complaint: Option<String>, otherwise: String) -> Self {
        let status = if complaint.is_some() { Standing::Failed } else { Standing::Passed };
        Self { name, status, detail: complaint.unwrap_or(otherwise), log: Vec::new() }
    }
}
