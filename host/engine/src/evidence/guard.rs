//! What the guard was shown, so that its rulings can be made again.

use attestor_sandbox::Transcript;
use attestor_sandbox::api::{Account, ChangeLog, GuardDecision, Obstacle, Ruling, Subject};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Guarded {
    pub is_dry_run: bool,
    /// The first refusals, and the first of the transactions that went ahead.
    pub rulings: Vec<RulingRecord>,
    /// The sum of all that went ahead, as it was foreseen.
    pub allowed: Option<Account>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RulingRecord {
    pub subject: Subject,
    pub now: i64,
    pub obstacles: Vec<Obstacle>,
    /// Absent where the connector was not asked.
    pub connector: Option<(Transcript, ChangeLog)>,
    /// One for each of the rule's checks, or none.
    pub checks: Vec<Transcript>,
    /// Absent until the core has made it in this process.
    #[serde(skip)]
    pub ruling: Option<Ruling>,
}

/// What the guard made of an action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GuardResult {
    /// One refusal makes it `Refused`, whatever else went ahead.
    pub decision: GuardDecision,
    /// What the first refused transaction would have changed, or else all that were ruled on.
    pub would: Account,
}

impl RulingRecord {
    pub fn new(subject: Subject) -> Self {
        let now = crate::time::now_ms();
        Self {
            subject,
            now,
            obstacles: Vec::new(),
            connector: None,
            checks: Vec::new(),
            ruling: None,
        }
    }

    pub fn is_refusal(&self) -> bool {
        self.ruling.as_ref().is_some_and(|ruling| !ruling.objections.is_empty())
    }
}

impl Guarded {
    /// Whether the tool was kept from running.
    pub fn has_refused_call(&self) -> bool {
        self.rulings.iter().any(|record| record.subject == Subject::Call && record.is_refusal())
    }

    pub fn has_same_exchanges(&self, other: &Self) -> bool {
        let exchanges = |guarded: &Self| {
            Vec::from_iter(
                guarded.rulings.iter().map(|it| (it.connector.clone(), it.checks.clone())),
            )
        };
        exchanges(self) == exchanges(other)
    }
}
