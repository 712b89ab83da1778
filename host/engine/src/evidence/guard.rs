//! What the guard was shown, so that its rulings can be made again.

use attestor_sandbox::Transcript;
use attestor_sandbox::api::{
    Account, Approvable, Asking, BoundActivity, ChangeLog, GuardDecision, Moment, Obstacle,
    Question, Ruling, Standing, Subject,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Guarded {
    pub is_dry_run: bool,
    /// The first refusals, and the first of the transactions that went ahead.
    pub rulings: Vec<RulingRecord>,
    /// The sum of all that went ahead, as it was foreseen.
    pub allowed: Option<Account>,
    /// Whether a refusal's alert was queued while the action was open.
    #[serde(default)]
    pub has_alerted: bool,
    /// What the connector handed on from the last transaction that committed. The tape has it.
    #[serde(skip)]
    pub earlier: Option<String>,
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
    /// Present if a person may be asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asking: Option<Asking>,
    /// Present if it did not go ahead, so that people can be shown that with no guest run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
    /// Absent until the core has made it in this process.
    #[serde(skip)]
    pub ruling: Option<Ruling>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    pub findings: String,
    pub codes: BTreeSet<String>,
    pub would: Option<Account>,
    /// Present if a person was asked.
    pub request: Option<Approvable>,
}

/// What the guard made of an action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GuardResult {
    /// One request makes it `AwaitingApproval`, and else one refusal `Refused`, whatever else went ahead.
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
            asking: None,
            stop: None,
            ruling: None,
        }
    }

    pub fn set_ruling(&mut self, ruling: Ruling) {
        let Ruling { standing, findings, would, scope, objections, .. } = &ruling;
        let stop = || Stop {
            findings: findings.clone(),
            codes: objections.iter().map(|it| it.code.clone()).collect(),
            would: would.clone(),
            request: scope.clone(),
        };
        self.stop = matches!(standing, Standing::Refused | Standing::AwaitingApproval).then(stop);
        self.ruling = Some(ruling);
    }

    pub fn is_refusal(&self) -> bool {
        self.stop.is_some()
    }

    pub fn is_approved(&self) -> bool {
        !self.is_refusal() && self.asking.as_ref().is_some_and(|asking| asking.answer.is_some())
    }

    pub fn request(&self) -> Option<&Approvable> {
        self.stop.as_ref()?.request.as_ref()
    }

    /// What was held, as the connector was told.
    pub fn activity(&self) -> Option<&BoundActivity> {
        self.connector.as_ref()?.0.activity()
    }
}

impl Guarded {
    /// Takes on what has been ruled since the tool was called.
    pub fn replace_all_but_calls(&mut self, later: &Self) {
        let earlier = std::mem::replace(self, later.clone()).rulings.into_iter();
        self.rulings.splice(..0, earlier.filter(|record| record.subject == Subject::Call));
    }

    pub fn question(&self, moment: Moment, is_undo: bool) -> Question {
        Question {
            moment,
            earlier: self.earlier.clone(),
            dry_run: self.is_dry_run,
            stopped: self.rulings.iter().any(RulingRecord::is_refusal),
            approved: self
                .rulings
                .iter()
                .any(|it| it.is_approved() && it.subject == Subject::Transaction),
            undo: is_undo,
        }
    }

    /// Whether the tool was kept from running.
    pub fn has_refused_call(&self) -> bool {
        self.rulings.iter().any(|record| record.subject == Subject::Call && record.is_refusal())
    }

    pub fn has_same_exchanges(&self, other: &Self) -> bool {
        let exchanges = |guarded: &Self| {
            Vec::from_iter(
                guarded
                    .rulings
                    .iter()
                    .map(|it| (it.connector.clone(), it.checks.clone(), it.stop.clone())),
            )
        };
        exchanges(self) == exchanges(other)
    }
}
