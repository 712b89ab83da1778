//! A package as it was read, and the four checks that need nothing else.

use super::case::is_time;
use super::design::{Edge, Graph, short};
use super::documents::{
    CoverageDocument, DesignDocument, Execution, Identity, Manifest, Members, read, stamp,
};
use super::gate::{self, Coverage, Terms};
use super::outcomes::Outcome;
use super::some_of;
use crate::api::packages::Documents;
use std::collections::BTreeSet;

pub(super) struct Package {
    /// Of the design, the execution and the coverage.
    identities: [Identity; 3],
    root: String,
    pub graph: Graph,
    /// In the order of their first deeds.
    pub outcomes: Vec<Outcome>,
    /// The ids of those that the execution files under another heading than their own fields give.
    misfiled: Vec<String>,
    excused: std::collections::BTreeMap<String, String>,
    pub coverage: Coverage,
    pub manifest: Manifest,
}

fn refuse(what: &str, subjects: impl IntoIterator<Item = impl AsRef<str>>) -> Result<(), String> {
    some_of(subjects).map_or(Ok(()), |subjects| Err(format!("{what}: {subjects}.")))
}

/// What is in just one of the two.
fn differing<T: Ord + Clone>(
    a: impl IntoIterator<Item = T>,
    b: impl IntoIterator<Item = T>,
) -> Vec<T> {
    BTreeSet::from_iter(a).symmetric_difference(&BTreeSet::from_iter(b)).cloned().collect()
}

impl Package {
    pub fn read(documents: Documents) -> Result<Self, String> {
        let DesignDocument { package: of_design, root, nodes, edges, .. } =
            read("design.json", &documents.design)?;
        let Execution { package: of_execution, executed, skipped, stale, excused, .. } =
            read("execution.json", &documents.execution)?;
        let CoverageDocument { package: of_coverage, gate, .. } =
            read("coverage.json", &documents.coverage)?;
        let is_set_aside =
            |it: &Outcome| (it.stale.is_some(), it.stale.is_none() && it.is_skipped());
        let headings =
            [(&executed, (false, false)), (&skipped, (false, true)), (&stale, (true, false))];
        let misfiled = headings
            .into_iter()
            .flat_map(|(all, heading)| all.iter().filter(move |it| is_set_aside(it) != heading))
            .map(|it| it.id.clone())
            .collect();
        let mut outcomes = executed;
        outcomes.extend(skipped.into_iter().chain(stale));
        outcomes.sort_unstable_by_key(|it| it.first);
        let manifest = read("manifest.json", &documents.manifest)?;
        Ok(Self {
            identities: [of_design, of_execution, of_coverage],
            root,
            graph: Graph { nodes, edges },
            outcomes,
            misfiled,
            excused,
            coverage: gate,
            manifest,
        })
    }

    pub fn revision(&self) -> Option<&str> {
        self.manifest.package.revision.as_deref()
    }

    /// The gate on these outcomes, with the recorded edges taken as affirmed, and the recorded waivers and time.
    pub fn regate(&self, graph: &Graph, outcomes: &[Outcome]) -> Coverage {
        let terms = Terms {
            graph,
            unready: Vec::new(),
            waivers: self.coverage.waivers.values().collect(),
            approvers: None,
            time: &self.manifest.time,
        };
        gate::judge(&terms, outcomes).0
    }

    pub fn root(&self) -> Result<(), String> {
        let [Identity { requested, revision, .. }, ..] = &self.identities;
        if self.graph.root(requested, revision.as_deref()) != self.root {
            return Err("The design does not hash to its root.".to_owned());
        }
        self.graph.check().map_err(|why| format!("In the design, {why}."))?;
        let within =
            self.graph.within(requested).map_err(|why| format!("In the design, {why}."))?;
        refuse(
            "Not within the requested scope",
            self.graph.nodes.iter().filter(|it| within.node(&it.id).is_none()).map(|it| &it.id),
        )
    }

    pub fn identity(&self, folder: &str) -> Result<(), String> {
        let Manifest { package, time, .. } = &self.manifest;
        for (name, it) in
            ["design.json", "execution.json", "coverage.json"].iter().zip(&self.identities)
        {
            let fields = [
                ("snapshot", it.snapshot != package.snapshot),
                ("requested scope", it.requested != package.requested),
                ("revision", it.revision != package.revision),
            ];
            refuse(
                &format!("{name} and manifest.json differ in"),
                fields.iter().filter(|(_, differs)| *differs).map(|(field, _)| field),
            )?;
        }
        if !is_time(time) || !package.snapshot.starts_with(&(stamp(time) + "-")) {
            return Err(format!(
                "The snapshot id {} is not of the package's time, {time}.",
                package.snapshot
            ));
        }
        (folder == package.snapshot).then_some(()).ok_or(format!(
            "The folder is named {folder}, and the snapshot id is {}.",
            package.snapshot
        ))
    }

    pub fn agreement(&self) -> Result<(), String> {
        let Self { graph, outcomes, coverage, manifest, .. } = self;
        let ids = |fits: &dyn Fn(&Outcome) -> bool| {
            outcomes.iter().filter(|it| fits(it)).map(|it| it.id.as_str()).collect::<Vec<_>>()
        };
        refuse(
            "An outcome's rule is not in scope",
            ids(&|it| graph.node(&format!("rule:{}", it.rule)).is_none()),
        )?;
        let mut known = BTreeSet::new();
        refuse(
            "An action has two outcomes",
            outcomes.iter().map(|it| it.id.as_str()).filter(|id| !known.insert(*id)),
        )?;
        let edges: Vec<_> = graph.edges.iter().map(Edge::name).collect();
        known.extend(
            edges.iter().map(String::as_str).chain(graph.requirements().map(|it| short(&it.id))),
        );
        refuse(
            "A finding is not in scope",
            coverage.findings.iter().map(|it| it.subject.as_str()).filter(|it| !known.contains(it)),
        )?;
        refuse(
            "An outcome that is not stale has another revision",
            ids(&|it| it.stale.is_none() && it.revision.as_deref() != self.revision()),
        )?;
        refuse("An outcome is filed as what it is not", &self.misfiled)?;
        refuse("An outcome is later than the package", ids(&|it| it.time > manifest.time))?;
        refuse(
            "A waiver is not the one that its id names",
            coverage.waivers.iter().filter(|(id, it)| **id != it.id()).map(|(id, _)| id),
        )?;

        let again = self.regate(graph, outcomes);
        refuse(
            "Execution and coverage differ on what is stale",
            differing(&again.stale, &coverage.stale),
        )?;
        refuse(
            "Execution and coverage differ on what is skipped",
            differing(&again.skipped, &coverage.skipped),
        )?;
        refuse(
            "Execution and coverage differ on what is excused",
            differing(&self.excused, &coverage.excused).iter().map(|(id, _)| id),
        )?;
        refuse(
            "The waivers do not excuse just what is listed as excused",
            differing(&again.excused, &coverage.excused).iter().map(|(id, _)| id),
        )?;
        let miscounted = again
            .requirements
            .keys()
            .chain(coverage.requirements.keys())
            .filter(|id| again.requirements.get(*id) != coverage.requirements.get(*id));
        refuse("The outcomes do not add up to the counts of", BTreeSet::from_iter(miscounted))?;
        refuse(
            "A stale MISMATCH is not among the findings",
            again.findings.iter().filter(|it| !it.blocking).map(|it| &it.subject).filter({
                let listed: BTreeSet<_> = coverage.findings.iter().map(|it| &it.subject).collect();
                move |it| !listed.contains(it)
            }),
        )?;
        let due: BTreeSet<_> =
            again.findings.iter().map(|it| (&it.kind, &it.subject, &it.detail)).collect();
        let invented = coverage
            .findings
            .iter()
            .filter(|it| !it.blocking && !due.contains(&(&it.kind, &it.subject, &it.detail)));
        refuse("A finding does not follow from the outcomes", invented.map(|it| &it.subject))?;
        let (members, listed) = (Members::of(graph, outcomes, &again), &manifest.members);
        for (found, listed) in [
            (&members.nodes, &listed.nodes),
            (&members.outcomes, &listed.outcomes),
            (&members.waivers, &listed.waivers),
        ] {
            refuse("The manifest's members are not the documents'", differing(found, listed))?;
        }
        refuse("A waiver excuses nothing", differing(&members.waivers, coverage.waivers.keys()))?;
        (members == *listed)
            .then_some(())
            .ok_or("The manifest's members are out of order, or one is there twice.".to_owned())
    }

    pub fn unblocked(&self) -> Result<(), String> {
        refuse("An edge is unready", &self.coverage.unready)?;
        // What the outcomes show counts too, even if coverage keeps quiet about it.
        let again = self.regate(&self.graph, &self.outcomes);
        let blocking =
            self.coverage.findings.iter().chain(&again.findings).filter(|it| it.blocking);
        refuse(
            "A finding blocks",
            BTreeSet::from_iter(blocking.map(|it| format!("{} {}", it.kind, it.subject))),
        )?;
        (!self.coverage.blocked)
            .then_some(())
            .ok_or("Coverage says that the scope is blocked.".to_owned())
    }

    /// How outcomes that were made anew differ from the recorded ones.
    pub fn compare(&self, found: &[Outcome]) -> Result<(), String> {
        let by_id = |all: &'_ [Outcome]| {
            all.iter()
                .enumerate()
                .map(|(at, it)| (it.id.clone(), at))
                .collect::<std::collections::BTreeMap<_, _>>()
        };
        if found == self.outcomes {
            return Ok(());
        }
        let (recorded, again) = (by_id(&self.outcomes), by_id(found));
        let describe = |it: &Outcome| format!("{} ({}, deed {})", it.id, it.verdict, it.deed);
        refuse(
            "The package leaves out",
            found.iter().filter(|it| !recorded.contains_key(&it.id)).map(describe),
        )?;
        refuse(
            "The package has outcomes that no deed bears out",
            self.outcomes.iter().filter(|it| !again.contains_key(&it.id)).map(|it| &it.id),
        )?;
        refuse(
            "The package misstates",
            found
                .iter()
                .filter(|it| recorded.get(&it.id).and_then(|at| self.outcomes.get(*at)) != Some(it))
                .map(describe),
        )?;
        Err("The package has an outcome twice.".to_owned())
    }
}
