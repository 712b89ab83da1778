//! What the ledger, and a batch's deeds that are not in it yet, know of an action's neighbours.

use super::records;
use crate::evaluation::{Evaluation, Precondition};
use crate::store::{Draft, Store};
use crate::{Action, Engine, Error, evidence};
use attestor_common::lock;
use attestor_ledger::{Toucher, View};
use attestor_sandbox::api::{Deed, Order, OtherAction, Outcome};
use attestor_sandbox::{Core, History};
use std::sync::{Arc, Mutex};

/// As the WIT promises.
const MAX_LISTED: u32 = 32;

/// A batch's drafts that await their commit.
pub type Unsealed = Arc<Mutex<Vec<Arc<Draft>>>>;

/// Another action that tried to write.
pub(super) struct Neighbour {
    pub toucher: Toucher,
    /// Absent while it is open.
    pub deed: Option<Deed>,
    /// Absent once it has been pruned.
    pub evidence: Option<String>,
}

impl Neighbour {
    pub fn load(view: &View, core: &Core, toucher: Toucher) -> Result<Self, Error> {
        let Some(index) = view.deeds_of(&toucher.action_id)?.pop() else {
            let evidence = view.unsigned_attempt(&toucher.action_id)?;
            return Ok(Self { toucher, deed: None, evidence });
        };
        let sealed = crate::log::stored(view, index)?;
        let deed = core.decode(&sealed.leaf)?.map_err(|why| Error::unreadable_leaf(index, &why))?;
        Ok(Self { toucher, deed: Some(deed), evidence: sealed.evidence })
    }

    pub fn of_draft(draft: &Draft) -> Option<Self> {
        let touch = draft.touch.as_ref()?;
        let toucher = Toucher {
            action_id: draft.deed.id.clone(),
            position: None,
            intent: touch.intent.clone(),
            at: touch.at,
            dated: touch.dated,
        };
        Some(Self {
            toucher,
            deed: Some(draft.deed.clone()),
            evidence: Some(draft.evidence.clone()),
        })
    }

    /// When its attempt began, if it had one.
    pub fn began(&self) -> Option<i64> {
        evidence::began(self.evidence.as_deref()?)
    }
}

/// When the action that is being judged ran, as far as that is known.
#[derive(Clone, Copy)]
pub(super) struct Timing {
    /// The start of its attempt, and its report.
    pub attempt: Option<(i64, i64)>,
    pub at: Option<i64>,
    pub first_deed: Option<u64>,
}

impl Timing {
    pub fn of(evaluation: &Evaluation) -> Self {
        let evidence = &evaluation.evidence;
        let reported = evidence.first_judged.unwrap_or(evidence.now);
        let attempt = evidence.before.as_ref().map(|look| (look.now, reported));
        let first_deed = match &evaluation.precondition {
            Precondition::Deeds(deeds) => deeds.first().copied(),
            _ => None,
        };
        Self { attempt, at: evaluation.action.call.at, first_deed }
    }

    /// The first and the last moment at which it may have begun. An `at` in whole seconds stands for all of its second.
    pub fn start(&self) -> Option<(i64, i64)> {
        let of_at = |at: i64| (at, if at % 1000 == 0 { at + 999 } else { at });
        self.attempt.map(|(began, _)| (began, began)).or(self.at.map(of_at))
    }

    pub fn is_sealed_before(&self, other: &Toucher) -> bool {
        self.first_deed.is_some_and(|own| other.position.is_none_or(|position| position > own))
    }

    fn order_of(&self, other: &Neighbour) -> Order {
        let Toucher { at, dated, .. } = other.toucher;
        let is_open = other.deed.is_none();
        match (self.attempt, other.began(), self.start()) {
            (Some((_, ended)), Some(other_began), _) if other_began >= ended => Order::Later,
            (Some((began, _)), Some(_), _) if is_open || at > began => Order::Overlapping,
            _ if is_open => Order::Later,
            (_, _, Some((first, _))) if dated && at < first => Order::Earlier,
            (_, _, Some((_, last))) if dated && at > last => Order::Later,
            _ if self.is_sealed_before(&other.toucher) => Order::Later,
            _ => Order::Earlier,
        }
    }
}

/// The `history` capability, for one action.
pub struct LedgerHistory {
    store: Arc<Store>,
    unsealed: Unsealed,
    action: Action,
    timing: Timing,
}

impl LedgerHistory {
    pub fn new(engine: &Engine, evaluation: &Evaluation, unsealed: Unsealed) -> Self {
        let (store, action) = (Arc::clone(&engine.store), evaluation.action.clone());
        Self { store, unsealed, action, timing: Timing::of(evaluation) }
    }

    fn neighbours(&self, record: &str) -> Result<Vec<Neighbour>, Error> {
        let has_record = |draft: &&Arc<Draft>| {
            draft.touch.as_ref().is_some_and(|touch| touch.records.contains(record))
        };
        let unsealed = lock(&self.unsealed);
        let unsealed =
            unsealed.iter().rev().filter(has_record).filter_map(|draft| Neighbour::of_draft(draft));
        self.store.read(|view| {
            let open =
                view.open_touchers()?.into_iter().filter(|(_, theirs)| theirs.contains(record));
            let sealed = view.touchers(record, i64::MIN, None, MAX_LISTED + 1)?;
            let load = |toucher| Neighbour::load(view, &self.store.core, toucher);
            let stored = open.map(|(toucher, _)| toucher).chain(sealed).map(load);
            unsealed.map(Ok).chain(stored).take(MAX_LISTED as usize + 1).collect()
        })
    }

    /// An action without an id, which someone has checked before.
    fn is_itself(&self, other: &Neighbour) -> bool {
        let Toucher { action_id, intent, at, dated, .. } = &other.toucher;
        let is_given_again = self.action.was_anonymous
            && self.timing.attempt.is_none()
            && other.began().is_none()
            && other.deed.as_ref().is_some_and(|deed| deed.outcome == Some(Outcome::Success))
            && (intent, dated.then_some(*at)) == (&self.action.intent(), self.timing.at);
        action_id == self.action.id() || is_given_again
    }
}

impl History for LedgerHistory {
    fn other_actions(&self, locator: Option<&str>) -> Result<Vec<OtherAction>, String> {
        let target = &self.action.call.target;
        let record = locator.map_or_else(
            || records::same_call(target, &self.action.intent()),
            |locator| records::digest(target, locator),
        );
        let listed = |neighbour: &Neighbour| OtherAction {
            id: neighbour.toucher.action_id.clone(),
            verb: neighbour.deed.as_ref().map(|deed| deed.verb.clone()).unwrap_or_default(),
            order: self.timing.order_of(neighbour),
            ended: neighbour.toucher.at,
            outcome: neighbour.deed.as_ref().and_then(|deed| deed.outcome),
            codes: neighbour
                .deed
                .iter()
                .flat_map(|deed| &deed.reasons)
                .map(|reason| reason.code.clone())
                .collect(),
        };
        let all = self.neighbours(&record).map_err(|error| error.to_string())?;
        Ok(all
            .iter()
            .filter(|other| !self.is_itself(other))
            .take(MAX_LISTED as usize)
            .map(listed)
            .collect())
    }
}
