//! The private record of one judgement, from which it can be made again. A stored format.

use crate::config::Rule;
use crate::{Action, Error, ErrorKind};
use attestor_sandbox::api::{
    Account, BoundActivity, Difference, Fault, Judgement, Level, Obstacle, Reason,
};
use attestor_sandbox::{Exchange, Limits, Transcript};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub(crate) const VERSION: u32 = 1;

/// Times are milliseconds since the Unix epoch.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Evidence {
    pub version: u32,
    /// Keeps the public digest from confirming a guess at the contents.
    pub salt: String,
    pub action: Box<RawValue>,
    /// The name of the service's token that brought the action.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub submitter: Option<String>,
    /// Absent when the configuration did not have it.
    pub target: Option<Terms>,
    pub rule: Option<Box<RawValue>>,
    pub now: i64,
    pub first_judged: Option<i64>,
    pub later_action: Option<String>,
    /// The later action had not ended, so it may yet turn out to have written nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub later_is_open: bool,
    /// Stands in for the output of a read-only call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withheld: Option<Withheld>,
    pub obstacles: Vec<Obstacle>,
    pub before: Option<BeforeLook>,
    /// Present if the action went through the Postgres relay.
    pub relay: Option<Relayed>,
    pub connector: Option<GuestRecord>,
    /// The connector of the target that the rule's `observe` names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observer: Option<GuestRecord>,
    pub schema: Option<GuestRecord>,
    pub checks: Vec<GuestRecord>,
    pub finding: Finding,
}

/// What the configuration said of the target.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Terms {
    /// The scheme, host and port that were read.
    pub origin: Option<String>,
    pub verify: Option<Level>,
    pub granted: Level,
    pub limits: Limits,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct BeforeLook {
    pub now: i64,
    pub transcript: Transcript,
    /// The connector read nothing and said nothing, so there is nothing to work out again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub blank: bool,
}

/// What is kept of an output that is not.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Withheld {
    /// Of the output as compact JSON, once its secrets were taken out.
    pub sha256: String,
    pub bytes: usize,
    /// What the validator said of it. Absent if it had no schema, or was not held against that.
    pub schema: Option<Result<Vec<Reason>, Fault>>,
}

/// What a later look needs to find the action in a durable slot.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Relayed {
    pub binding: Option<attestor_postgres::Binding>,
    pub position: Option<attestor_postgres::Position>,
    /// It was opened for an application to tag its SQL with, and so is taken to write.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tagged: bool,
}

/// One component's part.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct GuestRecord {
    pub name: String,
    pub digest: String,
    /// The `with` table of the target or the check, as JSON text.
    pub with: Option<String>,
    pub transcript: Transcript,
}

/// The part of a judgement that is too revealing for the deed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub summary: String,
    pub advice: Option<String>,
    pub reasons: Vec<Reason>,
    pub differences: Vec<Difference>,
    pub observed: Option<Account>,
}

impl Evidence {
    pub fn parse(json: &str) -> Result<Self, Error> {
        read(json)
    }

    pub fn action(&self) -> Result<Action, Error> {
        let mut action = Action::from_evidence(self.action.get())?;
        action.submitter.clone_from(&self.submitter);
        Ok(action)
    }

    /// What the action had done through the relay, as a connector was told.
    pub fn activity(&self) -> Option<&BoundActivity> {
        let records = self.connector.iter().chain(&self.observer);
        records.flat_map(|it| &it.transcript.exchanges).find_map(|it| match it {
            Exchange::Activity { activity } => activity.as_ref(),
            _ => None,
        })
    }

    pub fn rule(&self) -> Result<Option<Rule>, Error> {
        self.rule
            .as_ref()
            .map(|rule| serde_json::from_str(rule.get()).map_err(unreadable))
            .transpose()
    }

    pub fn to_json(&self) -> Result<String, Error> {
        serde_json::to_string(self).map_err(unreadable)
    }
}

/// Reads when an attempt began, and skips all else.
#[derive(Deserialize)]
pub(crate) struct BeforeTime {
    now: i64,
}

impl BeforeTime {
    pub fn of(evidence: &str) -> Option<i64> {
        #[derive(Deserialize)]
        struct Partial {
            before: Option<BeforeTime>,
        }
        Some(serde_json::from_str::<Partial>(evidence).ok()?.before?.now)
    }
}

impl Finding {
    /// Skips the exchanges, which may be large.
    pub fn from_evidence(json: &str) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Partial {
            finding: Finding,
        }
        read::<Partial>(json).map(|partial| partial.finding)
    }
}

impl From<&Judgement> for Finding {
    fn from(judgement: &Judgement) -> Self {
        Self {
            summary: judgement.summary.clone(),
            advice: judgement.advice.clone(),
            reasons: judgement.reasons.clone(),
            differences: judgement.differences.clone(),
            observed: judgement.observed.clone(),
        }
    }
}

pub(crate) fn raw_action(action: &Action) -> Result<Box<RawValue>, Error> {
    RawValue::from_string(action.to_json()).map_err(unreadable)
}

pub(crate) fn raw_rule(rule: &Rule) -> Result<Box<RawValue>, Error> {
    serde_json::value::to_raw_value(rule).map_err(unreadable)
}

/// 128 random bits in hexadecimal.
pub(crate) fn random_hex() -> Result<String, Error> {
    let bytes = attestor_sandbox::random_bytes::<16>();
    bytes.map(hex::encode).map_err(|error| Error::new(ErrorKind::Runtime, error.to_string()))
}

fn read<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    match serde_json::from_str(json).map_err(unreadable)? {
        Header { version: VERSION } => serde_json::from_str(json).map_err(unreadable),
        Header { version } => {
            let message = format!(
                "the evidence has format version {version}, and this release reads {VERSION}; upgrade Attestor"
            );
            Err(Error::new(ErrorKind::Storage, message))
        }
    }
}

fn unreadable(error: serde_json::Error) -> Error {
    Error::new(ErrorKind::Storage, format!("the evidence is not in its format: {error}"))
}
