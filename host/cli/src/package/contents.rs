//! What the documents say, for showing. The core has read them already, and has judged them.

use attestor_packages::Documents;
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};

pub struct Contents {
    pub design: Design,
    pub execution: Execution,
    pub gate: Gate,
    pub manifest: Manifest,
}

#[derive(Deserialize)]
pub struct Design {
    pub root: String,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
}

#[derive(Deserialize)]
struct Node {
    id: String,
    text: Option<String>,
    level: Option<String>,
}

#[derive(Deserialize)]
struct Edge {
    kind: String,
    source: String,
    target: String,
}

#[derive(Deserialize)]
pub struct Execution {
    pub executed: Vec<Outcome>,
    pub skipped: Vec<Outcome>,
    pub stale: Vec<Outcome>,
}

#[derive(Deserialize)]
pub struct Outcome {
    pub id: String,
    pub rule: String,
    pub time: String,
    pub deed: u64,
    pub verdict: String,
    pub level: String,
    pub gaps: Vec<String>,
    pub violations: Vec<String>,
    pub stale: Option<String>,
}

#[derive(Deserialize)]
pub struct Gate {
    pub findings: Vec<Finding>,
    requirements: BTreeMap<String, BTreeMap<String, u64>>,
    pub excused: BTreeMap<String, String>,
    pub waivers: BTreeMap<String, Waiver>,
}

#[derive(Deserialize)]
pub struct Finding {
    pub subject: String,
    pub detail: String,
}

#[derive(Deserialize)]
pub struct Waiver {
    pub by: String,
    pub reason: String,
    pub expires: String,
    pub rule: Option<String>,
    pub action: Option<String>,
    pub codes: Vec<String>,
    pub since: Option<String>,
    pub until: Option<String>,
}

#[derive(Deserialize)]
pub struct Manifest {
    pub package: Identity,
    pub time: String,
    pub checkpoint: String,
}

#[derive(Deserialize)]
pub struct Identity {
    pub snapshot: String,
    revision: Option<String>,
}

/// A requirement in its place in the tree.
pub struct Row<'a> {
    pub depth: usize,
    pub id: &'a str,
    pub text: &'a str,
    pub level: &'a str,
    pub evidence: String,
}

impl Contents {
    pub fn read(documents: &Documents) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Coverage {
            gate: Gate,
        }
        Ok(Self {
            design: serde_json::from_str(&documents.design)?,
            execution: serde_json::from_str(&documents.execution)?,
            gate: serde_json::from_str::<Coverage>(&documents.coverage)?.gate,
            manifest: serde_json::from_str(&documents.manifest)?,
        })
    }

    pub fn revision(&self) -> String {
        self.manifest
            .package
            .revision
            .as_ref()
            .map_or("no revision".to_owned(), |revision| format!("revision {revision}"))
    }

    /// One that refines several is shown under each, and what refines it only under the first.
    pub fn tree(&self) -> Vec<Row<'_>> {
        let Design { nodes, edges, .. } = &self.design;
        let sources = |kind: &'static str, id: &str| {
            edges
                .iter()
                .filter(|edge| edge.kind == kind && edge.target == id)
                .map(|edge| edge.source.as_str())
                .collect::<Vec<_>>()
        };
        let tops = nodes
            .iter()
            .filter(|node| node.text.is_some() && !edges.iter().any(|edge| edge.source == node.id));
        let mut waiting: Vec<_> = tops.rev().map(|top| (0, top)).collect();
        let (mut rows, mut seen) = (Vec::new(), BTreeSet::new());
        while let Some((depth, node)) = waiting.pop() {
            let (id, refiners) = (
                node.id.strip_prefix("requirement:").unwrap_or(&node.id),
                sources("refines", &node.id),
            );
            let rules: Vec<_> = sources("verifies", &node.id)
                .into_iter()
                .map(|id| id.strip_prefix("rule:").unwrap_or(id))
                .collect();
            let count = |status| {
                Some(format!(
                    "{} {status}",
                    self.gate.requirements.get(id)?.get(status).filter(|count| **count > 0)?
                ))
            };
            let counts: Vec<_> = ["passed", "excused", "failing", "skipped", "stale"]
                .into_iter()
                .filter_map(count)
                .collect();
            let evidence = match (rules.is_empty(), counts.is_empty()) {
                (true, _) if refiners.is_empty() => "no rule".to_owned(),
                (true, _) => "through those that refine it".to_owned(),
                (false, true) => format!("{}: no outcome", rules.join(", ")),
                (false, false) => format!("{}: {}", rules.join(", "), counts.join(", ")),
            };
            rows.push(Row {
                depth,
                id,
                text: node.text.as_deref().unwrap_or_default(),
                level: node.level.as_deref().unwrap_or_default(),
                evidence,
            });
            if seen.insert(id) {
                waiting.extend(
                    nodes
                        .iter()
                        .rev()
                        .filter(|node| refiners.contains(&node.id.as_str()))
                        .map(|node| (depth + 1, node)),
                );
            }
        }
        rows
    }
}
