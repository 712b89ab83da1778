//! From a design, a case and a log to the gate's findings and the four documents.

use super::case::{Case, is_time};
use super::design::{Graph, short};
use super::documents::{
    CoverageDocument, DesignDocument, Execution, Identity, Manifest, Members, VERSION, pretty,
    seal_text,
};
use super::gate::{self, Counts, Coverage, Terms};
use super::outcomes::{Outcome, Tally};
use crate::api::packages::{Design, Documents, Draft, File, Finding, Gate, Scope};
use crate::{deed, event};

pub struct Builder {
    graph: Graph,
    case: Case,
    approvers: Vec<String>,
    scope: Scope,
    tally: Tally,
    /// Once the gate has been asked.
    outcomes: Option<Vec<Outcome>>,
}

impl Builder {
    pub fn open(design: Design, case: &[File], mut scope: Scope) -> Result<Self, String> {
        let whole = Graph::of(&design)?;
        if !is_time(&scope.time) {
            return Err("the time is not written as 2027-01-05T10:00:00.000Z".to_owned());
        }
        if scope.requested.is_empty() {
            scope.requested = whole.requirements().map(|it| short(&it.id).to_owned()).collect();
        }
        scope.requested.sort();
        scope.requested.dedup();
        let graph = whole.within(&scope.requested)?;
        Ok(Self {
            tally: Tally::new(&graph, scope.revision.as_deref()),
            graph,
            case: Case::of(case)?,
            approvers: design.approvers,
            scope,
            outcomes: None,
        })
    }

    pub fn take(&mut self, leaf: &str) -> Result<bool, String> {
        match self.outcomes {
            Some(_) => Err("the gate has been asked already".to_owned()),
            None if event::is_event(leaf.as_bytes()) => event::decode(leaf).map(|_| false),
            None => Ok(self.tally.take(deed::decode(leaf)?)),
        }
    }

    fn judge(&mut self) -> (Coverage, Counts) {
        let Self { graph, case, approvers, scope, tally, outcomes } = self;
        let terms = Terms {
            graph,
            unready: case.unready(graph),
            waivers: case.waivers.iter().collect(),
            approvers: Some(approvers),
            time: &scope.time,
        };
        gate::judge(&terms, outcomes.get_or_insert_with(|| tally.take_outcomes()))
    }

    pub fn gate(&mut self) -> Gate {
        let (
            Coverage { blocked, findings, .. },
            Counts { passed, excused, failing, skipped, stale },
        ) = self.judge();
        let finding = |gate::Finding { kind, subject, blocking, detail }| Finding {
            kind,
            subject,
            blocking,
            detail,
        };
        let outcomes = [
            ("passed", passed),
            ("excused", excused),
            ("failing", failing),
            ("skipped", skipped),
            ("stale", stale),
        ];
        Gate {
            blocked,
            findings: findings.into_iter().map(finding).collect(),
            outcomes: outcomes.map(|(name, count)| (name.to_owned(), count)).into(),
        }
    }

    /// It can be called once.
    pub fn draft(&mut self, checkpoint: String, bundles: Vec<String>) -> Result<Draft, String> {
        let (coverage, _) = self.judge();
        let outcomes = self
            .outcomes
            .replace(Vec::new())
            .filter(|_| !coverage.blocked)
            .ok_or("the scope is blocked")?;
        let Scope { requested, revision, time } = self.scope.clone();
        let (root, members) = (
            self.graph.root(&requested, revision.as_deref()),
            Members::of(&self.graph, &outcomes, &coverage),
        );
        let package = Identity { snapshot: members.snapshot_id(&root, &time), requested, revision };
        let Graph { nodes, edges } = self.graph.clone();
        let documents = Documents {
            design: pretty(&DesignDocument {
                version: VERSION,
                package: package.clone(),
                root,
                nodes,
                edges,
            }),
            execution: Execution::of(package.clone(), outcomes, &coverage).write(),
            coverage: pretty(&CoverageDocument {
                version: VERSION,
                package: package.clone(),
                gate: coverage,
            }),
            manifest: pretty(&Manifest {
                version: VERSION,
                package: package.clone(),
                time,
                checkpoint,
                bundles,
                members,
            }),
        };
        Ok(Draft { snapshot: package.snapshot, seal_text: seal_text(&documents), documents })
    }
}
