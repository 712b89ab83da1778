//! The twelve checks. Each is always listed.

use super::agreement::Package;
use super::case::Case;
use super::design::{Edge, Graph};
use super::documents::{Members, newer_seal, seal_text};
use super::logged::Logged;
use super::outcomes::Tally;
use super::some_of;
use crate::api::Checkpoint;
use crate::api::packages::{Check, Design, Documents, File, Replay};
use crate::export::ExportVerifier;
use crate::{deed, merkle, note};
use std::collections::BTreeSet;

#[derive(Clone)]
enum Status {
    Passed(String),
    Failed(String),
    NotJudged(String),
    /// With what would let it be made.
    NotMade(&'static str),
}

use Status::{Failed, NotJudged, NotMade, Passed};

fn status(result: Result<(), String>, passed: impl Into<String>) -> Status {
    result.map_or_else(Failed, |()| Passed(passed.into()))
}

pub struct Verifier {
    package: Package,
    folder: String,
    seal: Option<String>,
    seal_text: String,
    key: Option<String>,
    checkpoint: Checkpoint,
    case: Option<Case>,
    /// The whole of the configuration's, with its approvers.
    design: Option<(Graph, Vec<String>)>,
    log: Option<(ExportVerifier, Logged)>,
    bundles: Option<Bundled>,
}

/// What the bundles' deeds come to.
struct Bundled {
    supplied: BTreeSet<String>,
    tally: Tally,
    indexes: BTreeSet<u64>,
    /// Deeds that are not under the package's checkpoint.
    unproven: Vec<String>,
    divergent: Vec<String>,
    replayed: u64,
    pruned: u64,
}

impl Verifier {
    pub fn open(
        folder: String,
        documents: Documents,
        seal: Option<String>,
        key: Option<String>,
    ) -> Result<Self, String> {
        key.as_deref().map_or(Ok(()), note::check_key).map_err(|it| it.message)?;

        let (seal_text, package) = (seal_text(&documents), Package::read(documents)?);
        let checkpoint = note::open_checkpoint(&package.manifest.checkpoint, None)
            .map_err(|it| format!("manifest.json cannot be read: {}", it.message))?;
        Ok(Self {
            package,
            folder,
            seal,
            seal_text,
            key,
            checkpoint,
            case: None,
            design: None,
            log: None,
            bundles: None,
        })
    }

    pub fn give_case(&mut self, files: &[File]) -> Result<(), String> {
        Case::of(files).map(|case| self.case = Some(case))
    }

    pub fn give_design(&mut self, design: Design) -> Result<(), String> {
        Graph::of(&design).map(|graph| self.design = Some((graph, design.approvers)))
    }

    pub fn give_log(&mut self, note: &str) {
        let export =
            ExportVerifier::new(note, self.key.as_deref(), Some(&self.package.manifest.checkpoint));
        self.log = Some((
            export,
            Logged::new(
                self.tally(),
                self.checkpoint.size,
                &self.package.manifest.time,
                self.package.revision(),
            ),
        ));
    }

    pub fn feed_log(&mut self, bytes: &[u8]) -> bool {
        self.log
            .as_mut()
            .is_some_and(|(export, logged)| export.feed_and(bytes, &mut |leaf| logged.take(leaf)))
    }

    pub fn give_bundle(&mut self, digest: String) -> bool {
        let (tally, is_listed) = (self.tally(), self.package.manifest.bundles.contains(&digest));
        let empty = || Bundled {
            supplied: BTreeSet::new(),
            tally,
            indexes: BTreeSet::new(),
            unproven: Vec::new(),
            divergent: Vec::new(),
            replayed: 0,
            pruned: 0,
        };
        self.bundles.get_or_insert_with(empty).supplied.insert(digest) && is_listed
    }

    pub fn give_deed(&mut self, leaf: &str, proof: &[Vec<u8>], replay: Replay) {
        let (Some(bundled), Checkpoint { size, root, .. }) = (&mut self.bundles, &self.checkpoint)
        else {
            return;
        };
        let deed = match deed::decode(leaf) {
            Ok(deed)
                if merkle::verify_inclusion(
                    deed.index,
                    *size,
                    &merkle::leaf_hash(leaf.as_bytes()),
                    proof,
                    root,
                ) =>
            {
                deed
            }
            unproven => {
                return bundled.unproven.push(
                    unproven.map_or_else(|why| why, |it| format!("deed {} ({})", it.index, it.id)),
                );
            }
        };
        let named =
            |how: &str| format!("deed {} ({}): {}", deed.index, deed.id, how.trim_end_matches('.'));
        match replay {
            Replay::Same => bundled.replayed += 1,
            Replay::Pruned => bundled.pruned += 1,
            Replay::Differs(how) => bundled.divergent.push(named(&how)),
            Replay::UnreleasedCore => bundled.divergent.push(named(&format!(
                "its core {:.16} is not one that this release lists as released",
                deed.core_digest
            ))),
        }
        bundled.indexes.insert(deed.index);
        bundled.tally.take(deed);
    }

    pub fn finish(&mut self) -> Vec<Check> {
        let (completeness, signer) = self.completeness();
        let (bundle_digests, design_guard) = (self.bundle_digests(), self.design_guard());
        let [rebuilt_evidence, snapshot_id] = self.rebuild(&bundle_digests, &design_guard);
        let package = &self.package;
        let checks = [
            ("root", status(package.root(), "The design root recomputes.")),
            (
                "identity",
                status(
                    package.identity(&self.folder),
                    "The documents and the folder name the same snapshot.",
                ),
            ),
            ("agreement", status(package.agreement(), "The documents agree with each other.")),
            (
                "unblocked",
                status(
                    package.unblocked(),
                    format!(
                        "No edge is unready, and no finding blocks. Set aside: {} excused, {} stale, {} skipped.",
                        package.coverage.excused.len(),
                        package.coverage.stale.len(),
                        package.coverage.skipped.len()
                    ),
                ),
            ),
            ("seal", self.seal(signer.as_deref().or(self.key.as_deref()))),
            ("affirmations", self.affirmations()),
            ("bundle-digests", bundle_digests),
            ("completeness", completeness),
            ("design-guard", design_guard),
            ("rebuilt-evidence", rebuilt_evidence),
            ("snapshot-id", snapshot_id),
            ("replay", self.replay()),
        ];
        let check = |(name, status): (&str, Status)| {
            let (status, detail) = match status {
                Passed(detail) => ("passed", detail),
                Failed(detail) => ("failed", detail),
                NotJudged(detail) => ("not_judged", detail),
                NotMade(needs) => ("not_made", format!("It needs {needs}.")),
            };
            Check { name: name.to_owned(), status: status.to_owned(), detail }
        };
        checks.map(check).into()
    }

    fn tally(&self) -> Tally {
        Tally::new(&self.package.graph, self.package.revision())
    }

    fn seal(&self, key: Option<&str>) -> Status {
        let (Some(_), Some(seal)) = (key, &self.seal) else {
            return if key.is_some() {
                Failed("The package has no seal.".to_owned())
            } else {
                NotMade("--key")
            };
        };
        let signed = note::open(seal, key, "seal").and_then(|text| {
            note::open_checkpoint(&self.package.manifest.checkpoint, key).map(|_| text)
        });
        match signed {
            Ok(text) if text == self.seal_text => Passed(format!(
                "The key of {} signed these four documents.",
                self.checkpoint.origin
            )),
            Ok(text) if let Some(newer) = newer_seal(text) => NotJudged(format!("The {newer}.")),
            Ok(text) => {
                let changed = self
                    .seal_text
                    .lines()
                    .filter(|line| !text.lines().any(|it| it == *line))
                    .filter_map(|line| line.rsplit(' ').next());
                Failed(format!(
                    "The seal does not cover {}.",
                    some_of(changed).unwrap_or("just these documents".to_owned())
                ))
            }
            Err(it) if it.code == "unknown_signer" && self.log.is_none() => Failed(format!(
                "It does not hold: {}. If the key has been rotated, --log shows that.",
                it.message
            )),
            Err(it) => Failed(format!("It does not hold: {}.", it.message)),
        }
    }

    fn affirmations(&self) -> Status {
        let Some(case) = &self.case else {
            return NotMade("--case");
        };
        let unfiled = self
            .package
            .coverage
            .waivers
            .iter()
            .filter(|(_, it)| !case.waivers.contains(it))
            .map(|(id, _)| id);
        match (some_of(case.unready(&self.package.graph)), some_of(unfiled)) {
            (Some(edges), _) => {
                Failed(format!("No review binds these edges at the recorded hashes: {edges}."))
            }
            (None, Some(waivers)) => {
                Failed(format!("The case does not have these waivers: {waivers}."))
            }
            (None, None) => Passed(
                "A review binds each edge. The reviewers' names are not authenticated.".to_owned(),
            ),
        }
    }

    fn missing_bundles(&self, bundled: &Bundled) -> Option<Status> {
        some_of(self.package.manifest.bundles.iter().filter(|it| !bundled.supplied.contains(*it)))
            .map(|it| NotJudged(format!("These bundles were not given: {it}.")))
    }

    fn bundle_digests(&self) -> Status {
        let Some(bundled) = &self.bundles else {
            return NotMade("--bundle");
        };
        let unlisted = some_of(
            bundled.supplied.iter().filter(|it| !self.package.manifest.bundles.contains(it)),
        );
        let unlisted = unlisted
            .map(|it| Failed(format!("The manifest lists no bundle with these digests: {it}.")));
        unlisted
            .or_else(|| self.missing_bundles(bundled))
            .unwrap_or(Passed("The bundles are the ones that the manifest lists.".to_owned()))
    }

    /// Also gives the key that signed the log when the package was made, if the log shows that.
    fn completeness(&mut self) -> (Status, Option<String>) {
        let size = self.checkpoint.size;
        let ((export, logged), key) = match (&mut self.log, &self.key) {
            (None, None) => return (NotMade("--log and --key"), None),
            (None, Some(_)) => return (NotMade("--log"), None),
            (Some(_), None) => {
                return (
                    NotJudged("Without --key, anyone could have made this log.".to_owned()),
                    None,
                );
            }
            (Some(log), Some(key)) => (log, key),
        };
        let latest = match export.finish_and(&mut |leaf| logged.take(leaf)) {
            Ok(latest) => latest,
            Err(it) if it.code == "newer_format" => {
                return (NotJudged(format!("The log cannot be read: {}.", it.message)), None);
            }
            Err(it) => return (Failed(format!("The log does not verify: {}.", it.message)), None),
        };
        let later = logged.beyond();
        let found = match (export.check_growth(&latest), &logged.unreadable) {
            (Err(it), _) if it.code == "shorter" => NotJudged(format!(
                "The export's size is {}, and the package's checkpoint covers {size}. Export the log again.",
                latest.size
            )),
            (Err(it), _) => Failed(format!(
                "The log does not lead to the package's checkpoint: {}.",
                it.message.replace("the earlier", "that")
            )),
            (Ok(()), Some(why)) => NotJudged(format!("A leaf of the log cannot be read: {why}.")),
            (Ok(()), None) if let Some(ids) = some_of(&logged.predating) => NotJudged(format!(
                "These were sealed before the package's time, and are past its checkpoint: {ids}. It was built from an older copy of the ledger, or the hosts' clocks differ."
            )),
            (Ok(()), None) => status(
                self.package.compare(&logged.tally.take_outcomes()),
                format!(
                    "The package accounts for every deed of its rules among the log's first {size}.{later}"
                ),
            ),
        };
        (found, Some(export.keys.at(size, key).to_owned()))
    }

    fn design_guard(&self) -> Status {
        let (Some(_), Some((whole, approvers))) = (&self.bundles, &self.design) else {
            return NotMade(match (&self.bundles, &self.design) {
                (None, None) => "--bundle and --config",
                (None, _) => "--bundle",
                _ => "--config",
            });
        };
        let recorded = &self.package.graph;
        let supplied = match whole.within(&self.package.manifest.package.requested) {
            Ok(supplied) => supplied,
            Err(why) => return NotJudged(format!("In the configuration, {why}.")),
        };
        let nodes = recorded
            .nodes
            .iter()
            .chain(&supplied.nodes)
            .filter(|it| recorded.node(&it.id) != supplied.node(&it.id))
            .map(|it| it.id.clone());
        let edges = recorded
            .edges
            .iter()
            .chain(&supplied.edges)
            .filter(|it| recorded.edges.contains(it) != supplied.edges.contains(it))
            .map(Edge::name);
        let unlisted = self
            .package
            .coverage
            .waivers
            .values()
            .filter(|it| !approvers.contains(&it.by))
            .map(|it| format!("the approver {}", it.by));
        match some_of(BTreeSet::from_iter(nodes.chain(edges).chain(unlisted))) {
            Some(subjects) => NotJudged(format!(
                "The configuration differs from the package's design in: {subjects}."
            )),
            None => Passed(
                "The configuration supplies every node at its hash, and every edge.".to_owned(),
            ),
        }
    }

    /// Past the design guard, the configuration's graph is the recorded one.
    fn rebuild(&mut self, bundle_digests: &Status, design_guard: &Status) -> [Status; 2] {
        let obstacle = match (design_guard, bundle_digests) {
            (NotMade(needs), _) => Some(NotMade(needs)),
            (Passed(_), Passed(_)) => None,
            (Passed(_), _) => Some(NotJudged("The bundles are not the package's.".to_owned())),
            _ => Some(NotJudged("The configuration is not the package's.".to_owned())),
        };
        let (None, Some(bundled)) = (&obstacle, &mut self.bundles) else {
            return [(); 2].map(|()| obstacle.clone().unwrap_or(NotMade("--bundle")));
        };
        let (package, outcomes) = (&self.package, bundled.tally.take_outcomes());
        let coverage = package.regate(&package.graph, &outcomes);
        let rebuilt =
            bundled.check_proofs().and_then(|()| package.compare(&outcomes)).and_then(|()| {
                let differing = coverage
                    .findings
                    .iter()
                    .zip(&package.coverage.findings)
                    .filter(|(a, b)| a != b)
                    .map(|(it, _)| &it.subject);
                let what = some_of(differing).map_or(String::new(), |it| format!(", as on {it}"));
                (coverage == package.coverage).then_some(()).ok_or(format!(
                    "The gate gives other findings or counts than coverage.json{what}."
                ))
            });
        let identity = &package.manifest.package;
        let root = package.graph.root(&identity.requested, package.revision());
        let minted = Members::of(&package.graph, &outcomes, &coverage)
            .snapshot_id(&root, &package.manifest.time);
        let same_id = (minted == identity.snapshot)
            .then_some(())
            .ok_or(format!("The rebuilt scope mints {minted}, not {}.", identity.snapshot));
        [
            status(rebuilt, "The bundles give the recorded outcomes and findings."),
            status(same_id, "The rebuilt scope mints the same id."),
        ]
    }

    fn replay(&self) -> Status {
        let Some(bundled) = &self.bundles else {
            return NotMade("--bundle");
        };
        let diverged = bundled.divergent.first().map(|first| {
            format!("{} did not replay. The first is {first}.", bundled.divergent.len())
        });
        let deeds: BTreeSet<_> =
            self.package.outcomes.iter().flat_map(|it| [it.first, it.deed]).collect();
        if let Some(why) = bundled.check_proofs().err().or(diverged) {
            Failed(why)
        } else if let Some(missing) = self.missing_bundles(bundled) {
            missing
        } else if let Some(absent) =
            some_of(deeds.difference(&bundled.indexes).map(|it| format!("deed {it}")))
        {
            Failed(format!("The bundles do not hold {absent}."))
        } else if bundled.pruned > 0 {
            NotJudged(format!(
                "The bundles have no evidence for {} of the deeds, as after `log prune`. The other {} replay.",
                bundled.pruned, bundled.replayed
            ))
        } else {
            Passed(format!("Each deed follows from its evidence ({} in all).", bundled.replayed))
        }
    }
}

impl Bundled {
    fn check_proofs(&self) -> Result<(), String> {
        some_of(&self.unproven)
            .map_or(Ok(()), |it| Err(format!("Not under the package's checkpoint: {it}.")))
    }
}
