//! Runs the recorded components on the recorded exchanges. No guest has any capability here.

use super::events::Events;
use super::{Log, Proven, Trust, find, open, stored, verify_leaves};
use crate::components::{ComponentStore, Components};
use crate::evaluation::Evaluation;
use crate::evidence::Evidence;
use crate::{Checked, Error};
use attestor_common::lock;
use attestor_ledger::{Sealed, View};
use attestor_sandbox::api::Deed;
use std::collections::HashMap;
use std::sync::Mutex;

/// How much of the ledger is read before the threads are put to it.
const GROUP_BYTES: usize = 2 << 20;

/// Each may take all the memory that a guest is allowed.
const MAX_THREADS: usize = 8;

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
    /// A read-only call's result was not kept, so its digest and the schema's answer were taken on record.
    pub result_on_record: bool,
    /// The digest of the core that replayed it, if that came from the ledger and is not this release's.
    pub other_core: Option<String>,
    /// What its components wrote for their authors.
    pub guest_log: Vec<String>,
}

impl Log {
    pub fn replay(&mut self, id: &str) -> Result<Vec<Replayed>, Error> {
        let components = &self.components;
        self.ledger.read(|view| {
            find(view, &components.core, id)?
                .into_iter()
                .map(|proven| replay(view, components, proven))
                .collect()
        })
    }

    pub fn replay_all(&mut self, mut each: impl FnMut(Replayed)) -> Result<(), Error> {
        let components = &self.components;
        self.ledger.read(|view| {
            let core = std::sync::Arc::clone(&components.core);
            verify_leaves(view, &core, Trust::any_signer(), |_| Ok(()))?;
            let events = Events::of(view, &core)?;
            let mut indexes = (0..view.size()?).filter(|index| !events.is_event(*index));
            while let group @ [_, ..] = next_group(view, &mut indexes)?.as_slice() {
                let without_ledger = |(index, sealed): &(u64, Sealed)| {
                    replay(
                        &HashMap::new(),
                        components,
                        open(sealed.clone(), &core, &events, *index).ok()?,
                    )
                    .ok()
                };
                for ((index, sealed), done) in group.iter().zip(in_parallel(group, without_ledger))
                {
                    // It needs a component that is not loaded yet, or else this gives its error.
                    let again =
                        || replay(view, components, open(sealed.clone(), &core, &events, *index)?);
                    each(done.map_or_else(again, Ok)?);
                }
            }
            Ok(())
        })
    }
}

fn next_group(
    view: &View,
    indexes: &mut impl Iterator<Item = u64>,
) -> Result<Vec<(u64, Sealed)>, Error> {
    let (mut group, mut bytes) = (Vec::new(), 0);
    while bytes < GROUP_BYTES
        && let Some(index) = indexes.next()
    {
        let sealed = stored(view, index)?;
        bytes += sealed.leaf.len() + sealed.evidence.as_ref().map_or(0, String::len);
        group.push((index, sealed));
    }
    Ok(group)
}

/// Returns what `work` made of each item, in order.
fn in_parallel<T: Sync>(
    items: &[T],
    work: impl Fn(&T) -> Option<Replayed> + Sync,
) -> Vec<Option<Replayed>> {
    let mut results = vec![None; items.len()];
    let queue = Mutex::new(items.iter().zip(&mut results));
    let next = || lock(&queue).next();
    let worker = || {
        std::iter::from_fn(next).for_each(|(item, result)| *result = work(item));
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    std::thread::scope(|scope| {
        (1..threads).for_each(|_| drop(scope.spawn(worker)));
        worker();
    });
    results
}

pub fn replay(
    store: &impl ComponentStore,
    components: &Components,
    proven: Proven,
) -> Result<Replayed, Error> {
    let Proven { deed: sealed, evidence: Some(json), .. } = proven else {
        return Ok(Replayed {
            checked: proven.checked()?,
            divergence: None,
            pruned: true,
            result_on_record: false,
            other_core: None,
            guest_log: Vec::new(),
        });
    };
    let recorded = Evidence::parse(&json)?;
    let core = components.recorded_core(store, &sealed.core_digest)?;
    let mut evaluation =
        Evaluation::from_evidence(recorded.clone(), components.recorded_guests(store, &recorded)?)?;
    evaluation.recall_rulings(&core)?;
    let answers = evaluation.run_guests(None);
    let judgement = evaluation.judge(&core, answers)?;
    let Deed { index, time, revision, amends, .. } = sealed.clone();
    let deed = Deed { index, time, revision, amends, ..evaluation.deed(&core, &judgement, &json) };

    let again = &evaluation.evidence;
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
        || again
            .guard
            .iter()
            .zip(&recorded.guard)
            .any(|(again, was)| !again.has_same_exchanges(was))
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
        result_on_record: recorded.withheld.is_some(),
        other_core,
        guest_log: evaluation.log,
    })
}
