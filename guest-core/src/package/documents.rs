//! The four documents, version 1.

use super::design::{Edge, Graph, Node};
use super::gate::Coverage;
use super::outcomes::Outcome;
use crate::api::packages::Documents;
use crate::canonical::{digest, digest_of};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub(super) const VERSION: u64 = 1;

/// What each document says of its package.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Identity {
    pub snapshot: String,
    pub requested: Vec<String>,
    pub revision: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DesignDocument {
    pub version: u64,
    pub package: Identity,
    pub root: String,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Execution {
    pub version: u64,
    pub package: Identity,
    pub executed: Vec<Outcome>,
    pub skipped: Vec<Outcome>,
    pub stale: Vec<Outcome>,
    /// Each action's waiver.
    pub excused: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CoverageDocument {
    pub version: u64,
    pub package: Identity,
    pub gate: Coverage,
}

/// The fields are in the order of their names.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Members {
    pub nodes: Vec<String>,
    pub outcomes: Vec<String>,
    pub waivers: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Manifest {
    pub version: u64,
    pub package: Identity,
    pub time: String,
    pub checkpoint: String,
    pub bundles: Vec<String>,
    pub members: Members,
}

impl Members {
    pub fn of(graph: &Graph, outcomes: &[Outcome], coverage: &Coverage) -> Self {
        Self {
            nodes: graph.nodes.iter().map(|it| it.id.clone()).collect(),
            outcomes: outcomes.iter().map(|it| it.id.clone()).collect(),
            waivers: coverage.waivers.keys().cloned().collect(),
        }
    }

    /// `20270105T100000Z-` and a fingerprint of the scope.
    pub fn snapshot_id(&self, root: &str, time: &str) -> String {
        #[derive(Serialize)]
        struct Scope<'a> {
            members: &'a Members,
            root: &'a str,
        }
        format!("{}-{:.16}", stamp(time), digest_of(&Scope { members: self, root }))
    }
}

pub(super) fn stamp(time: &str) -> String {
    time.chars().take_while(|it| *it != '.').filter(|it| !"-:".contains(*it)).chain(['Z']).collect()
}

impl Execution {
    pub fn of(package: Identity, outcomes: Vec<Outcome>, coverage: &Coverage) -> Self {
        let mut execution = Self {
            version: VERSION,
            package,
            executed: outcomes,
            skipped: Vec::new(),
            stale: Vec::new(),
            excused: coverage.excused.clone(),
        };
        execution.stale = execution.executed.extract_if(.., |it| it.stale.is_some()).collect();
        execution.skipped = execution.executed.extract_if(.., |it| it.is_skipped()).collect();
        execution
    }

    /// One outcome on each line.
    pub fn write(&self) -> String {
        let mut text = format!(
            "{{\n\"version\": {},\n\"package\": {},\n\"excused\": {}",
            self.version,
            compact(&self.package),
            pretty(&self.excused).trim_end()
        );
        for (name, outcomes) in
            [("executed", &self.executed), ("skipped", &self.skipped), ("stale", &self.stale)]
        {
            text.extend([",\n\"", name, "\": ["]);
            for (position, outcome) in outcomes.iter().enumerate() {
                text.extend([if position == 0 { "\n" } else { ",\n" }, &compact(outcome)]);
            }
            text.push_str("\n]");
        }
        text + "\n}\n"
    }
}

const SEAL_START: &str = "attestor package v";

/// What the seal signs. Its first line is no log's origin, so it can never pass for a checkpoint.
pub(super) fn seal_text(documents: &Documents) -> String {
    let Documents { design, execution, coverage, manifest } = documents;
    let lines = [
        ("design", design),
        ("execution", execution),
        ("coverage", coverage),
        ("manifest", manifest),
    ]
    // Editors drop or add the last line end.
    .map(|(name, text)| {
        format!("{} {name}.json\n", digest(format!("{}\n", text.trim_end_matches(['\r', '\n']))))
    });
    format!("{SEAL_START}{VERSION}\n{}", lines.concat())
}

pub(super) fn newer_seal(seal: &str) -> Option<String> {
    let version = seal.lines().next().and_then(|it| it.strip_prefix(SEAL_START)?.parse().ok());
    version.filter(|it| *it > VERSION).map(|it| newer("seal", it))
}

fn newer(name: &str, version: u64) -> String {
    format!(
        "{name} has format version {version}, and this release reads {VERSION}; upgrade Attestor"
    )
}

fn compact(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

pub(super) fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}

/// Any file of a package or a case.
pub(super) fn read<T: DeserializeOwned>(name: &str, text: &str) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Header {
        version: u64,
    }
    let unreadable = |error: serde_json::Error| {
        format!(
            "{name} {}: {error}",
            if error.is_eof() { "is cut short" } else { "cannot be read" }
        )
    };
    match serde_json::from_str(text).map_err(unreadable)? {
        Header { version: VERSION } => serde_json::from_str(text).map_err(unreadable),
        Header { version } => Err(newer(name, version)),
    }
}
