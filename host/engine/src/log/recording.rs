//! Lets the demo show a verdict on Postgres where there is none.

use crate::components::Components;
use crate::evaluation::Evaluation;
use crate::evidence::Evidence;
use crate::{Checked, Error};

/// Has this release's bundled connector judge evidence from elsewhere. Nothing is sealed.
pub fn judge_recording(evidence: &str) -> Result<Checked, Error> {
    let components = Components::new()?;
    let recorded = Evidence::parse(evidence)?;
    let is_named = |(name, _): &&(&str, _)| {
        recorded.connector.as_ref().is_some_and(|connector| connector.name == *name)
    };
    let bundled = crate::bundled::BUNDLED_CONNECTORS.iter().find(is_named);
    let connector = bundled
        .map(|(_, wasm)| components.connector(&attestor_sandbox::Wasm::new(*wasm)))
        .transpose()?;
    let mut evaluation = Evaluation::from_evidence(
        recorded,
        crate::components::Guests { connector, ..Default::default() },
    )?;
    evaluation.recall_rulings(&components.core)?;
    let answers = evaluation.run_guests(None);
    let judgement = evaluation.judge(&components.core, answers)?;
    Ok(Checked::new(
        evaluation.deed(&components.core, &judgement, evidence),
        evaluation.evidence.finding,
    ))
}
