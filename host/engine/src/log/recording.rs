//! Lets the demo show a verdict on Postgres where there is none.

use crate::components::Components;
use crate::evidence::Evidence;
use crate::hearing::Hearing;
use crate::{Checked, Error};

/// Has this release's bundled connector judge evidence from elsewhere. Nothing is sealed.
pub fn judge_recording(evidence: &str) -> Result<Checked, Error> {
    let mut components = Components::new()?;
    let recorded = Evidence::parse(evidence)?;
    let is_named =
        |(name, _): &&(&str, _)| recorded.connector.as_ref().is_some_and(|it| it.name == *name);
    let bundled = crate::components::BUNDLED_CONNECTORS.iter().find(is_named);
    let connector = bundled
        .map(|(_, wasm)| components.connector(&attestor_sandbox::Wasm::new(*wasm)))
        .transpose()?;
    let mut hearing = Hearing::from_evidence(
        recorded,
        crate::components::Panel { connector, ..Default::default() },
    )?;
    let heard = hearing.hear(None);
    let judgement = hearing.judge(&components.core, heard)?;
    Ok(Checked::new(hearing.deed(&components.core, &judgement, evidence), hearing.evidence.finding))
}
