//! The case: one small file for each review and each waiver.

use super::design::{Edge, Graph, short};
use super::documents::{VERSION, pretty, read};
use super::outcomes::Outcome;
use crate::api::packages::{self as api, Content, File, Revised, Standing};
use crate::canonical::digest_of;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Review {
    version: u64,
    edge: Edge,
    by: String,
    time: String,
    source: End,
    target: End,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct End {
    hash: String,
    /// What the reviewer saw, so that the next can be shown the difference.
    lines: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Waiver {
    version: u64,
    pub by: String,
    reason: String,
    time: String,
    pub expires: String,
    rule: Option<String>,
    action: Option<String>,
    codes: Vec<String>,
    since: Option<String>,
    until: Option<String>,
}

impl Waiver {
    pub fn id(&self) -> String {
        digest_of(self).chars().take(16).collect()
    }

    /// A waiver for one code does not excuse a violation of another.
    pub fn covers(&self, outcome: &Outcome) -> bool {
        let is_named = |code: &String| self.codes.contains(code);
        let fits_codes = self.codes.is_empty()
            || if outcome.violations.is_empty() {
                outcome.gaps.iter().any(is_named)
            } else {
                outcome.violations.iter().all(is_named)
            };
        fits_codes
            && self.rule.as_ref().is_none_or(|it| *it == outcome.rule)
            && self.action.as_ref().is_none_or(|it| *it == outcome.id)
            && self.since.as_ref().is_none_or(|it| *it <= outcome.time)
            && self.until.as_ref().is_none_or(|it| outcome.time <= *it)
    }

    fn check(&self) -> Result<(), String> {
        let times = [&self.time, &self.expires].into_iter().chain(&self.since).chain(&self.until);
        if !times.into_iter().all(|it| is_time(it)) {
            Err("a time is not written as 2027-01-05T10:00:00.000Z".to_owned())
        } else if self.rule.is_none() && self.action.is_none() {
            Err("a waiver names a rule or an action".to_owned())
        } else if self.reason.trim().is_empty() {
            Err("a waiver gives its reason".to_owned())
        } else if self
            .since
            .as_ref()
            .zip(self.until.as_ref())
            .is_some_and(|(since, until)| since > until)
        {
            Err("the waiver's span ends before it begins".to_owned())
        } else {
            Ok(())
        }
    }
}

pub(super) fn is_time(text: &str) -> bool {
    text.bytes()
        .map(|byte| if byte.is_ascii_digit() { b'0' } else { byte })
        .eq(*b"0000-00-00T00:00:00.000Z")
}

#[derive(Default)]
pub(super) struct Case {
    reviews: Vec<Review>,
    pub waivers: Vec<Waiver>,
}

impl Case {
    pub fn of(files: &[File]) -> Result<Self, String> {
        let mut case = Self::default();
        for File { name, text } in files {
            if name.starts_with("waivers/") {
                case.waivers
                    .push_mut(read(name, text)?)
                    .check()
                    .map_err(|why| format!("{name}: {why}"))?;
            } else {
                case.reviews.push(read(name, text)?);
            }
        }
        case.waivers.sort_by_cached_key(Waiver::id);
        case.waivers.dedup();
        Ok(case)
    }

    /// The edges that no review binds at both ends' hashes.
    pub fn unready(&self, graph: &Graph) -> Vec<String> {
        graph.edges.iter().filter(|edge| !self.binds(graph, edge)).map(Edge::name).collect()
    }

    fn binds(&self, graph: &Graph, edge: &Edge) -> bool {
        let is_current = |id: &str, end: &End| graph.node(id).is_some_and(|it| it.hash == end.hash);
        self.reviews.iter().any(|it| {
            it.edge == *edge
                && is_current(&edge.source, &it.source)
                && is_current(&edge.target, &it.target)
        })
    }
}

fn end(design: &api::Design, graph: &Graph, id: &str) -> End {
    let shown = design.nodes.iter().find(|it| it.id == id).map(|it| match &it.content {
        Content::Requirement((text, level)) => {
            format!("level {}\n{text}", crate::named::Named(*level))
        }
        Content::Rule((_, json)) => json.clone(),
        Content::Component(digest) => format!("sha256 {digest}"),
    });
    End {
        hash: graph.node(id).map(|it| it.hash.clone()).unwrap_or_default(),
        lines: shown.unwrap_or_default().lines().map(str::to_owned).collect(),
    }
}

pub fn standings(design: &api::Design, files: &[File]) -> Result<Vec<Standing>, String> {
    let (graph, case) = (Graph::of(design)?, Case::of(files)?);
    let standing = |edge: &Edge| {
        let ready = case.binds(&graph, edge);
        let last = case.reviews.iter().filter(|it| it.edge == *edge).max_by_key(|it| &it.time);
        let revised =
            [(&edge.source, last.map(|it| &it.source)), (&edge.target, last.map(|it| &it.target))]
                .into_iter()
                .filter_map(|(id, was)| {
                    let now = end(design, &graph, id);
                    let differs = !ready && was.is_none_or(|was| was.hash != now.hash);
                    differs.then(|| Revised {
                        node: id.clone(),
                        was: was.map(|it| it.lines.join("\n")),
                        now: now.lines.join("\n"),
                    })
                });
        Standing { edge: edge.name(), ready, revised: revised.collect() }
    };
    Ok(graph.edges.iter().map(standing).collect())
}

pub fn review(design: &api::Design, name: &str, by: &str, time: &str) -> Result<File, String> {
    let graph = Graph::of(design)?;
    let edge = graph
        .edges
        .iter()
        .find(|it| it.name() == name)
        .ok_or(format!("there is no edge `{name}`"))?;
    if by.trim().is_empty() {
        return Err("a review names its reviewer".to_owned());
    }
    let [source, target] = [&edge.source, &edge.target].map(|id| end(design, &graph, id));
    let review = Review {
        version: VERSION,
        edge: edge.clone(),
        by: by.to_owned(),
        time: time.to_owned(),
        source,
        target,
    };
    Ok(File {
        name: format!("reviews/{}-{:.8}.json", slug(name), digest_of(&review)),
        text: pretty(&review),
    })
}

pub fn waive(design: &api::Design, waiver: api::Waiver) -> Result<File, String> {
    let api::Waiver { by, reason, time, expires, rule, action, codes, since, until } = waiver;
    let waiver =
        Waiver { version: VERSION, by, reason, time, expires, rule, action, codes, since, until };
    waiver.check()?;
    if let Some(rule) = waiver.rule.as_ref().filter(|rule| {
        !design.nodes.iter().any(|it| it.id.starts_with("rule:") && short(&it.id) == *rule)
    }) {
        return Err(format!("there is no rule `{rule}` that verifies a requirement"));
    }
    if waiver.expires <= waiver.time {
        return Err("the waiver would have expired already".to_owned());
    }
    let subject =
        waiver.action.as_ref().or(waiver.rule.as_ref()).map(|it| slug(it)).unwrap_or_default();
    Ok(File { name: format!("waivers/{subject}-{}.json", waiver.id()), text: pretty(&waiver) })
}

/// Safe as part of a file's name on any system.
fn slug(text: &str) -> String {
    text.chars()
        .take(80)
        .map(|it| if it.is_ascii_alphanumeric() { it.to_ascii_lowercase() } else { '-' })
        .collect()
}
