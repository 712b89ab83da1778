//! The design graph, and the part of it that a scope takes in.

use crate::api::Level;
use crate::api::packages::{self as api, Content};
use crate::canonical::digest_of;
use crate::named::Named;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeSet;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Node {
    pub id: String,
    pub hash: String,
    /// A requirement's.
    pub text: Option<String>,
    pub level: Option<Named<Level>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Relation {
    Implements,
    Refines,
    Verifies,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Edge {
    pub kind: Relation,
    pub source: String,
    pub target: String,
}

/// Nodes are in the order of their ids, and edges in that of their fields.
#[derive(Clone, PartialEq)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

/// An id without its kind, for requirements and rules.
pub(super) fn short(id: &str) -> &str {
    id.strip_prefix("requirement:").or(id.strip_prefix("rule:")).unwrap_or(id)
}

impl Node {
    fn requirement_hash(&self) -> String {
        digest_of(&json!({"id": self.id, "level": self.level, "text": self.text}))
    }

    fn is_requirement(&self) -> bool {
        self.id.starts_with("requirement:")
    }
}

impl Edge {
    /// `ship-order/verifies/R1`.
    pub fn name(&self) -> String {
        let kind = match self.kind {
            Relation::Implements => "implements",
            Relation::Refines => "refines",
            Relation::Verifies => "verifies",
        };
        format!("{}/{kind}/{}", short(&self.source), short(&self.target))
    }
}

impl Graph {
    pub fn of(design: &api::Design) -> Result<Self, String> {
        let node = |api::Node { id, content }: &api::Node| {
            let mut node = Node { id: id.clone(), hash: String::new(), text: None, level: None };
            match content {
                Content::Requirement((text, level)) => {
                    (node.text, node.level) = (Some(text.clone()), Some(Named(*level)));
                    node.hash = node.requirement_hash();
                }
                Content::Rule((hash, _)) | Content::Component(hash) => node.hash.clone_from(hash),
            }
            node
        };
        let edge = |it: &api::Edge| {
            let kind = serde_json::from_value(json!(it.kind))
                .map_err(|_| format!("there is no kind of edge `{}`", it.kind))?;
            Ok(Edge { kind, source: it.source.clone(), target: it.target.clone() })
        };
        let edges = design.edges.iter().map(edge).collect::<Result<BTreeSet<_>, String>>()?;
        let mut graph = Self {
            nodes: design.nodes.iter().map(node).collect(),
            edges: edges.into_iter().collect(),
        };
        graph.nodes.sort_by(|a, b| a.id.cmp(&b.id));
        graph.check().map(|()| graph)
    }

    /// Whether it is a graph that `of` could have made.
    pub fn check(&self) -> Result<(), String> {
        if !self.nodes.is_sorted_by(|a, b| a.id < b.id) || !self.edges.is_sorted_by(|a, b| a < b) {
            return Err("the nodes or the edges are out of order, or one is there twice".to_owned());
        }
        let is_sound = |it: &&Node| {
            if it.is_requirement() {
                it.level.is_some() && it.hash == it.requirement_hash()
            } else {
                it.text.is_none() && it.level.is_none()
            }
        };
        if let Some(node) = self.nodes.iter().find(|it| !is_sound(it)) {
            return Err(format!("{} does not have the hash of its content", node.id));
        }
        let joins = |edge: &&Edge| {
            let ends =
                [&edge.source, &edge.target].map(|id| self.node(id).and(id.split(':').next()));
            matches!(
                (edge.kind, ends),
                (Relation::Refines, [Some("requirement"), Some("requirement")])
                    | (Relation::Verifies, [Some("rule"), Some("requirement")])
                    | (Relation::Implements, [Some("connector" | "check"), Some("rule")])
            )
        };
        if let Some(edge) = self.edges.iter().find(|it| !joins(it)) {
            return Err(format!("the edge {} does not join nodes of its kind", edge.name()));
        }
        let refines_itself = |edge: &&Edge| self.below([&edge.source]).contains(&edge.target);
        match self.edges.iter().filter(|it| it.kind == Relation::Refines).find(refines_itself) {
            Some(edge) => Err(format!(
                "the requirements refine each other in a cycle, through {}",
                edge.name()
            )),
            None => Ok(()),
        }
    }

    pub fn node(&self, id: &str) -> Option<&Node> {
        self.nodes.get(self.nodes.binary_search_by(|it| it.id.as_str().cmp(id)).ok()?)
    }

    pub fn requirements(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|it| it.is_requirement())
    }

    pub fn sources<'a>(
        &'a self,
        kind: Relation,
        target: &'a str,
    ) -> impl Iterator<Item = &'a Node> {
        self.edges
            .iter()
            .filter(move |it| it.kind == kind && it.target == target)
            .filter_map(|it| self.node(&it.source))
    }

    /// These nodes, and all that lead to them.
    fn below<'a>(&'a self, tops: impl IntoIterator<Item = &'a String>) -> BTreeSet<&'a String> {
        let (mut members, mut waiting) = (BTreeSet::new(), Vec::from_iter(tops));
        while let Some(id) = waiting.pop() {
            if members.insert(id) {
                waiting
                    .extend(self.edges.iter().filter(|it| it.target == *id).map(|it| &it.source));
            }
        }
        members
    }

    /// The requested requirements, those that refine them, their rules and those rules' components.
    pub fn within(&self, requested: &[String]) -> Result<Self, String> {
        let top = |id: &String| {
            self.node(&format!("requirement:{id}"))
                .map(|it| &it.id)
                .ok_or(format!("there is no requirement `{id}`"))
        };
        let members = self.below(requested.iter().map(top).collect::<Result<Vec<_>, _>>()?);
        Ok(Self {
            nodes: self.nodes.iter().filter(|it| members.contains(&it.id)).cloned().collect(),
            edges: self.edges.iter().filter(|it| members.contains(&it.target)).cloned().collect(),
        })
    }

    pub fn root(&self, requested: &[String], revision: Option<&str>) -> String {
        let nodes: Vec<_> =
            self.nodes.iter().map(|it| json!({"hash": it.hash, "id": it.id})).collect();
        digest_of(
            &json!({"edges": self.edges, "nodes": nodes, "requested": requested, "revision": revision}),
        )
    }
}
