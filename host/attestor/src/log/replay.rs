//! Runs the recorded components on the recorded exchanges. No guest has any capability here.

use super::{Log, Proven, Trust, each_deed, find, verify_leaves};
use crate::components::{Components, Shelf};
use crate::evidence::Evidence;
use crate::hearing::Hearing;
use crate::{Checked, Error};

use attestor_sandbox::api::Deed;

/// A deed, and whether it follows from its evidence.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Replayed {
    /// As it was sealed.
    pub checked: Checked,
    /// How the replay differed, if it did.
    pub divergence: Option<String>,
    /// Its evidence is gone, so it was not replayed.
    pub pruned: bool,
    /// The digest of the core that replayed it, if that came from the ledger and is not this release's.
    pub other_core: Option<String>,
    /// What its components wrote for their authors.
    pub log: Vec<String>,
}

impl Log {
    /// Replays the deeds that [`show`](Self::show) gives.
    pub fn replay(&mut self, id: &str) -> Result<Vec<Replayed>, Error> {
        let components = &mut self.components;
        self.ledger.read(|view| {
            find(view, &components.core, id)?
                .into_iter()
                .map(|proven| replay(view, components, proven))
                .collect()
        })
    }

    pub fn replay_all(&mut self, mut each: impl FnMut(Replayed)) -> Result<(), Error> {
        let components = &mut self.components;
        self.ledger.read(|view| {
            let core = std::sync::Arc::clone(&components.core);
            verify_leaves(view, &core, Trust::default(), |_| Ok(()))?;
            each_deed(view, &core, |proven| {
                each(replay(view, components, proven)?);
                Ok(true)
            })
        })
    }
}

pub(crate) fn replay(
    shelf: &impl Shelf,
    components: &mut Components,
    proven: Proven,
) -> Result<Replayed, Error> {
    let Proven { deed: sealed, evidence: Some(json), .. } = proven else {
        return Ok(Replayed {
            checked: proven.checked()?,
            divergence: None,
            pruned: true,
            other_core: None,
            log: Vec::new(),
        });
    };
    let recorded = Evidence::parse(&json)?;
    let core = components.recorded_core(shelf, &sealed.core_digest)?;
    let mut hearing =
        Hearing::from_evidence(recorded.clone(), components.recorded_panel(shelf, &recorded)?)?;
    let heard = hearing.hear(None);
    let judgement = hearing.judge(&core, heard)?;
    let Deed { index, time, revision, amends, .. } = sealed.clone();
    let deed = Deed { index, time, revision, amends, ..hearing.deed(&core, &judgement, &json) };

    let again = &hearing.evidence;
    let divergence = if (deed.verdict, deed.level, deed.effect)
        != (sealed.verdict, sealed.level, sealed.effect)
    {
        Some(format!(
            "Its evidence gives {} at {} and {}: {}",
            deed.verdict, deed.level, deed.effect, judgement.summary
        ))
    } else if (&again.before, &again.connector, &again.observer, &again.schema, &again.checks)
        != (
            &recorded.before,
            &recorded.connector,
            &recorded.observer,
            &recorded.schema,
            &recorded.checks,
        )
    {
        Some("Its components do not make the exchanges that were recorded.".to_owned())
    } else if again.finding != recorded.finding {
        Some(format!("Its evidence gives other reasons: {}", judgement.summary))
    } else if deed != sealed {
        Some("Its evidence gives another deed.".to_owned())
    } else {
        None
    };
    let other_core =
        Some(sealed.core_digest.clone()).filter(|digest| digest != components.core.wasm.digest());
    Ok(Replayed {
        checked: Checked::new(sealed, recorded.finding),
        divergence,
        pruned: false,
        other_core,
        log: hearing.log,
    })
}

/// For the demo: has this release's bundled connector judge evidence from elsewhere. Nothing is sealed.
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
