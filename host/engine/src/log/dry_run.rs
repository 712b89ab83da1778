//! Tries a new check on past evidence. Nothing is sealed.

use super::replay::replay;
use super::{Log, Proven, Trust, each_deed, find, is_latest, verify_leaves};
use crate::evaluation::Evaluation;
use crate::evidence::Evidence;
use crate::plan::guest_record;
use crate::{Checked, Error, plugins};
use std::path::Path;
use std::sync::Arc;

pub struct DryRun<'a> {
    pub check: &'a Path,
    /// Its `with` table, as JSON.
    pub settings: Option<&'a str>,
    /// Without either, every action is tried.
    pub id: Option<&'a str>,
    pub rule: Option<&'a str>,
}

pub enum DryRunResult {
    /// What the action's latest deed says, and what it would have said with the check.
    Tried(Box<[Checked; 2]>),
    Pruned,
}

impl Log {
    /// The check takes the place of any of the same name that was used then.
    pub fn dry_run(
        &mut self,
        DryRun { check, settings, id, rule }: DryRun,
        mut each: impl FnMut(DryRunResult),
    ) -> Result<(), Error> {
        let refuse = |why: String| Error::invalid(format!("{}: {why}", check.display()));
        let wasm = plugins::read_component(check).map_err(|error| refuse(error.to_string()))?;
        let check = self.components.check(&wasm).map_err(|error| refuse(error.to_string()))?;
        let settings = settings
            .map(attestor_json::parse)
            .transpose()
            .map_err(|error| refuse(format!("its settings are not JSON: {}", error.message)))?
            .map(|json| json.to_string());
        check.check_settings(settings.as_ref())?.map_err(|error| {
            let hint = if settings.is_none() { "; give its settings with --settings" } else { "" };
            refuse(error.message + hint)
        })?;

        let (core, components) = (Arc::clone(&self.components.core), &self.components);
        self.ledger.read(|view| {
            let mut attempt = |proven: Proven| {
                if !is_latest(view, &proven.deed)?
                    || rule.is_some_and(|rule| proven.deed.rule.as_deref() != Some(rule))
                {
                    return Ok(true);
                }
                let (sealed, Some(evidence)) = (
                    proven.deed.clone(),
                    proven.evidence.as_deref().map(Evidence::parse).transpose()?,
                ) else {
                    each(DryRunResult::Pruned);
                    return Ok(true);
                };
                let replayed = replay(view, components, proven)?;
                if let Some(how) = replayed.divergence {
                    return Err(Error::altered(format!(
                        "deed {} does not follow from its evidence. {how}",
                        sealed.index
                    )));
                }
                let guests = components.recorded_guests(view, &evidence)?;
                let mut evaluation = Evaluation::from_evidence(evidence, guests)?;
                let recorded_core = components.recorded_core(view, &sealed.core_digest)?;
                evaluation.recall_rulings(&recorded_core)?;
                let used = std::mem::take(&mut evaluation.guests.checks)
                    .into_iter()
                    .zip(std::mem::take(&mut evaluation.evidence.checks));
                let new = (
                    Arc::clone(&check),
                    guest_record(&check.description.name, &wasm, settings.clone()),
                );
                (evaluation.guests.checks, evaluation.evidence.checks) = used
                    .filter(|(used, _)| used.description.name != check.description.name)
                    .chain([new])
                    .unzip();
                let answers = evaluation.run_guests(None);
                let judgement = evaluation.judge(&recorded_core, answers)?;
                let deed = attestor_sandbox::api::Deed {
                    verdict: judgement.verdict,
                    level: judgement.level,
                    ..sealed
                };
                each(DryRunResult::Tried(Box::new([
                    replayed.checked,
                    Checked::new(deed, evaluation.evidence.finding),
                ])));
                Ok(true)
            };
            match id {
                Some(id) => find(view, &core, id)?
                    .into_iter()
                    .try_for_each(|proven| attempt(proven).map(drop)),
                None => verify_leaves(view, &core, Trust::any_signer(), |_| Ok(()))
                    .and_then(|_| each_deed(view, &core, attempt)),
            }
        })
    }
}
